"""The properties of an Examples artifact."""

from collections.abc import Iterable

from tfx.types import Artifact, artifact_utils

from tfx_tabular import stored
from tfx_tabular.errors import DataError
from tfx_tabular.tables.dataset import Dataset
from tfx_tabular.tables.examples import PARQUET, TF_EXAMPLE, open_examples
from tfx_tabular.tables.reading import Reading

_PROPERTIES = {
    PARQUET: ("FORMAT_PARQUET", "FILE_FORMAT_PARQUET"),
    TF_EXAMPLE: ("FORMAT_TF_EXAMPLE", "tfrecords_gzip"),
}


def form_of(examples: Artifact) -> str:
    payload = examples.get_string_custom_property("payload_format") or _PROPERTIES[TF_EXAMPLE][0]
    for form, (name, _) in _PROPERTIES.items():
        if name == payload:
            return form
    raise DataError(f"The examples in {examples.uri} are {payload}; only Parquet and tf.Example can be read.")


def describe(examples: Artifact, form: str, splits: Iterable[str]) -> None:
    examples.split_names = artifact_utils.encode_split_names(list(splits))
    examples.set_string_custom_property("payload_format", _PROPERTIES[form][0])
    examples.set_string_custom_property("file_format", _PROPERTIES[form][1])


def splits_of(artifact: Artifact) -> list[str]:
    return artifact_utils.decode_split_names(artifact.split_names)


def split_folder(artifact: Artifact, split: str) -> str:
    return artifact_utils.get_split_uri([artifact], split)


def open_split(examples: Artifact, split: str) -> Dataset:
    return open_examples(split_folder(examples, split), form_of(examples))


def set_reading(examples: Artifact, reading: Reading) -> None:
    examples.set_string_custom_property("reading", stored.dump(reading.to_dict()))


def reading_of(examples: Artifact) -> Reading | None:
    """How the raw files were read. None unless TabularExampleGen made the artifact."""
    content = examples.get_string_custom_property("reading")
    return Reading.from_dict(stored.load(content, examples.uri)) if content else None
