"""The five outputs that describe the examples before and after the transform."""

import functools
import json
from collections.abc import Mapping
from typing import Any

import apache_beam as beam
import pyarrow as pa
import tensorflow_data_validation as tfdv
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from tfx_tabular.artifacts.schemas import read_schema
from tfx_tabular.engines.base import Engine
from tfx_tabular.engines.beam.engine import BeamEngine
from tfx_tabular.engines.beam.shards import MapShards
from tfx_tabular.errors import PlanError
from tfx_tabular.statistics_gen.proto import statistics_proto
from tfx_tabular.tables import files
from tfx_tabular.tables.examples import Stored
from tfx_tabular.transform.apply import AFTER, BEFORE, Apply, record_batches
from tfx_tabular.transform.code import UserFunction

_STATISTICS, _SCHEMA, _ANOMALIES = "FeatureStats.pb", "schema.pbtxt", "SchemaDiff.pb"
_OUTPUTS = {BEFORE: "pre_transform", AFTER: "post_transform"}


class Statistics:
    def __init__(self, folders: Mapping[str, str], graph: str, schema: Any) -> None:
        """`folders` holds the URI of each output by its key."""
        self._folders, self._graph = folders, graph
        self._schemas = {BEFORE: schema, AFTER: read_schema(f"{graph}/transformed_metadata")}

    def _path(self, side: str) -> str:
        return f"{self._folders[f'{_OUTPUTS[side]}_stats']}/{_STATISTICS}"

    def write(self, results: Mapping[Any, pa.Table]) -> None:
        for side, schema in self._schemas.items():
            found = statistics_proto(results, side, schema)
            files.write(self._path(side), found.SerializeToString())
            self._finish(side, found, schema)

    def write_with_tfdv(self, updater: UserFunction, engine: Engine, feed: Stored, apply: Apply) -> None:
        """An updater may set any of TFDV's options, so TFDV computes these statistics, in a pass of its own."""
        options = {side: self._options(updater, side) for side in self._schemas}

        def build(pipeline: beam.Pipeline) -> None:
            shards = pipeline | MapShards(feed, functools.partial(record_batches, apply)) | beam.Values()
            for side in options:
                pick = beam.FlatMap(lambda found, side: found[side], side).with_output_types(pa.RecordBatch)
                measured = (
                    shards | f"Pick[{side}]" >> pick | f"Measure[{side}]" >> tfdv.GenerateStatistics(options[side])
                )
                measured | f"Write[{side}]" >> tfdv.WriteStatisticsToBinaryFile(self._path(side))

        (engine if isinstance(engine, BeamEngine) else BeamEngine([])).run(build)
        for side in options:
            self._finish(side, tfdv.load_stats_binary(self._path(side)), options[side].schema)

    def _options(self, updater: UserFunction, side: str) -> Any:
        # This loads every stock component, and with them tf.Transform.
        from tfx.components.transform.stats_options_util import StatsType

        schema = schema_pb2.Schema.FromString(self._schemas[side].SerializeToString())
        asset_map, vocabularies = f"{self._graph}/transformed_metadata/asset_map", None
        if side == AFTER and files.exists(asset_map):
            assets = json.loads(files.read(asset_map))
            vocabularies = {key: f"{self._graph}/transform_fn/assets/{name}" for key, name in assets.items()}
        given = tfdv.StatsOptions(
            schema=schema, vocab_paths=vocabularies, experimental_use_sketch_based_topk_uniques=True
        )
        options = updater(StatsType.PRE_TRANSFORM if side == BEFORE else StatsType.POST_TRANSFORM, given)
        if not isinstance(options, tfdv.StatsOptions):
            raise PlanError(f"The stats_options_updater_fn must return StatsOptions; found {type(options).__name__}.")
        return options

    def _finish(self, side: str, found: Any, schema: Any) -> None:
        if schema is None:
            return
        folder = self._folders[f"{_OUTPUTS[side]}_schema"]
        files.write(f"{folder}/{_SCHEMA}", text_format.MessageToString(schema).encode())
        if side == AFTER:
            anomalies = tfdv.validate_statistics(found, schema)
            files.write(f"{self._folders['post_transform_anomalies']}/{_ANOMALIES}", anomalies.SerializeToString())
