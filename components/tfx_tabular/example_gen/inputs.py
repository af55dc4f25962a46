"""Which files an execution reads: patterns, spans and content hashes."""

import json
import os
import uuid
from typing import Any

from tfx.components.example_gen import utils
from tfx.proto import example_gen_pb2, range_config_pb2
from tfx.utils import proto_utils

from tfx_tabular.artifacts.execution import ContentDriver, Properties
from tfx_tabular.engines import LocalEngine
from tfx_tabular.errors import DataError, PlanError, TabularError
from tfx_tabular.tables import files


def find_inputs(properties: Properties) -> dict[str, Any]:
    """The span, the version, and for each input split its files with their SHA-256."""
    given, base = (
        proto_utils.json_to_proto(properties["input_config"], example_gen_pb2.Input()).splits,
        properties["input_base"],
    )
    splits = [
        example_gen_pb2.Input.Split(
            name=split.name, pattern=it if files.is_remote(it) else os.path.join(base, it).rstrip("/")
        )
        for split in given
        for it in split.pattern.split("\n")
    ]
    wanted = proto_utils.json_to_proto(properties.get("range_config") or "{}", range_config_pb2.RangeConfig())
    first, last = wanted.static_range.start_span_number, wanted.static_range.end_span_number
    if first != last:
        problem = f"range_config runs from span {first} to {last}, but one execution reads one span."
        raise PlanError(problem, "Give the same number twice, and gather spans with a Resolver.")
    span, version = 0, None
    if spanned := [split for split in splits if files.any_span(split.pattern) != split.pattern]:
        try:
            _, span, version = utils.calculate_splits_fingerprint_span_and_version("", spanned, wanted)
        except ValueError as error:
            raise DataError(f"{', '.join(split.pattern for split in splits)}: {error}") from None
    elif first:
        raise PlanError(f"range_config asks for span {first}, but no input pattern holds {{SPAN}} or a date.")
    found = {one.name: files.expand(split.pattern for split in splits if split.name == one.name) for one in given}
    engine = LocalEngine()
    digests = {name: dict(zip(paths, engine.each(files.digest, paths), strict=True)) for name, paths in found.items()}
    return {"span": span, "version": version, "files": digests}


class Driver(ContentDriver):
    def content(self, properties: Properties) -> dict[str, str]:
        try:
            return {"inputs": json.dumps(find_inputs(properties))}
        except TabularError:
            # TFX leaves an execution running for ever if its driver raises. So miss the cache, and let the executor
            # meet the same error.
            return {"attempt": uuid.uuid4().hex}
