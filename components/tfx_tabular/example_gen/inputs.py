"""Which files an execution reads: patterns, spans and content hashes."""

import json
import os
import re
from typing import Any

from tfx.components.example_gen import utils
from tfx.proto import example_gen_pb2, range_config_pb2
from tfx.utils import proto_utils

from tfx_tabular.artifacts.execution import ContentDriver, Properties
from tfx_tabular.engines import LocalEngine
from tfx_tabular.errors import DataError
from tfx_tabular.tables import files

_PLACEHOLDER = re.compile(r"\{(SPAN|VERSION)(:\w*)?\}|\{(YYYY|MM|DD)\}")


def find_inputs(properties: Properties) -> dict[str, Any]:
    """The span, the version, and for each input split its files with their SHA-256."""
    splits = proto_utils.json_to_proto(properties["input_config"], example_gen_pb2.Input()).splits
    for split in splits:
        base = properties["input_base"]
        split.pattern = (
            split.pattern if files.is_remote(split.pattern) else os.path.join(base, split.pattern).rstrip("/")
        )
    span, version = 0, None
    if any(_PLACEHOLDER.search(split.pattern) for split in splits):
        wanted = properties.get("range_config")
        wanted = proto_utils.json_to_proto(wanted, range_config_pb2.RangeConfig()) if wanted else None
        try:
            _, span, version = utils.calculate_splits_fingerprint_span_and_version("", splits, wanted)
        except ValueError as error:
            raise DataError(f"{', '.join(split.pattern for split in splits)}: {error}") from None
    found = {split.name: files.expand([split.pattern]) for split in splits}
    engine = LocalEngine()
    digests = {name: dict(zip(paths, engine.each(files.digest, paths), strict=True)) for name, paths in found.items()}
    return {"span": span, "version": version, "files": digests}


class Driver(ContentDriver):
    def content(self, properties: Properties) -> dict[str, str]:
        return {"inputs": json.dumps(find_inputs(properties))}
