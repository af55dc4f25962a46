"""The properties of an Examples artifact."""

from collections.abc import Iterable, Sequence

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


def set_span(examples: Artifact, span: int, version: int | None) -> None:
    """Some of TFX's resolvers read the declared properties, and others the custom ones."""
    for name, value in (("span", span), ("version", version)):
        if value is not None:
            setattr(examples, name, value)
            examples.set_int_custom_property(name, value)


def span_of(examples: Artifact) -> tuple[int, int | None]:
    """And the version. Stock ExampleGen sets only the custom properties."""
    span, version = (examples.get_int_custom_property(it) or getattr(examples, it) for it in ("span", "version"))
    return span, version if version or examples.has_custom_property("version") else None


def latest(examples: Iterable[Artifact]) -> Artifact:
    """By span, and then the last that was made. An old span may have been made again."""
    return max(examples, key=lambda artifact: (span_of(artifact)[0], artifact.id))


def set_source(made: Artifact, raw: Artifact) -> None:
    """Record which examples these were made from."""
    set_span(made, *span_of(raw))
    made.set_string_custom_property("source_id", str(raw.id))


def in_order_of(raw: Sequence[Artifact], made: Sequence[Artifact]) -> list[Artifact]:
    """Two channels need not list their artifacts in the same order."""
    places = {str(artifact.id): at for at, artifact in enumerate(raw)}
    return sorted(made, key=lambda artifact: places.get(artifact.get_string_custom_property("source_id"), 0))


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
