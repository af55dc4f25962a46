"""Which files an execution reads, and their content hashes."""

import json
import os
import uuid
from typing import Any

from tfx.proto import example_gen_pb2, range_config_pb2

from tfx_tabular.artifacts.execution import ContentDriver, Properties
from tfx_tabular.engines import LocalEngine
from tfx_tabular.errors import PlanError, TabularError
from tfx_tabular.example_gen.spans import find_files
from tfx_tabular.example_gen.splits import read_config
from tfx_tabular.tables import files


def find_inputs(properties: Properties) -> dict[str, Any]:
    """The span, the version, and for each input split its files with their SHA-256."""

    def located(pattern: str) -> str:
        return pattern if files.is_remote(pattern) else os.path.join(properties["input_base"], pattern).rstrip("/")

    splits = read_config(properties["input_config"], example_gen_pb2.Input()).splits
    patterns = {split.name: list(map(located, split.pattern.split("\n"))) for split in splits}
    span, found = find_files(patterns, _wanted_span(properties.get("range_config")))
    engine = LocalEngine()
    digests = {name: dict(zip(paths, engine.each(files.digest, paths), strict=True)) for name, paths in found.items()}
    return {"span": span.number, "version": span.version, "files": digests}


def _wanted_span(given: str | None) -> int | None:
    """None for the latest."""
    config, hint = read_config(given or "{}", range_config_pb2.RangeConfig()), "Gather spans with a Resolver."
    if config.HasField("static_range"):
        first, last = config.static_range.start_span_number, config.static_range.end_span_number
        if first != last:
            raise PlanError(f"range_config runs from span {first} to {last}, but one execution reads one span.", hint)
        return first
    if config.rolling_range.num_spans > 1 or config.rolling_range.start_span_number:
        raise PlanError("range_config's rolling_range must be of one span, the latest, with no start.", hint)
    return None


class Driver(ContentDriver):
    def content(self, properties: Properties) -> dict[str, str]:
        try:
            return {"inputs": json.dumps(find_inputs(properties))}
        except TabularError:
            # TFX leaves an execution running for ever if its driver raises. So miss the cache, and let the executor
            # meet the same error.
            return {"attempt": uuid.uuid4().hex}
