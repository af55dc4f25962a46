"""Time the Census plan's graph beside tf.Transform's, and print seconds a row and rows a second: FOLDER ROUNDS."""

import json
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_transform as tft
from tfx import v1 as tfx

import tfx_tabular as tt
from benchmarks import tables
from benchmarks.pipeline import MODULE_FILE
from tfx_tabular.orchestration.local import run_steps
from tfx_tabular.tables import tf_example
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.examples import example_column

BATCH = 1024


def graphs(folder: Path) -> dict[str, Path]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    plan = tt.Plan.load(tables.CENSUS_PLAN)
    examples = tt.TabularExampleGen(tables.ROOT / "census_data", splits={"train": "adult.data"}, source=plan.source)
    schema = tfx.components.ImportSchemaGen(str(tables.ROOT / "census_data/schema.pbtxt"))
    channels = examples.outputs["examples"], schema.outputs["schema"]
    steps = [
        examples,
        schema,
        tt.TabularTransform(*channels, MODULE_FILE).with_id("function"),
        tt.TabularTransform(*channels, plan=plan).with_id("plan"),
    ]
    store = tfx.orchestration.metadata.sqlite_metadata_connection_config(str(folder / "metadata.sqlite"))
    run_steps(tfx.dsl.Pipeline("bench", str(folder), store, steps))
    return {
        name: next(folder.glob(f"{step}/transform_graph/*"))
        for name, step in (("tf.Transform", "function"), ("Plan", "plan"))
    }


def _spec(graph: Path) -> dict[str, Any]:
    spec = tft.TFTransformOutput(str(graph)).raw_feature_spec()
    return {name: it for name, it in spec.items() if name not in ("label", "fnlwgt")}


def from_examples(graph: Path, records: Any) -> Callable[[], Any]:
    """From serialized tf.Example to features, as TFX's tutorials serve them."""
    layer, spec = tft.TFTransformOutput(str(graph)).transform_features_layer(), _spec(graph)
    return _bound(lambda given: layer(tf.io.parse_example(given, spec)), records)


def from_parsed(graph: Path, records: Any) -> Callable[[], Any]:
    layer = tft.TFTransformOutput(str(graph)).transform_features_layer()
    return _bound(layer, tf.io.parse_example(records, _spec(graph)))


def from_columns(graph: Path, records: Any) -> Callable[[], Any]:
    loaded = tf.saved_model.load(str(graph / "transform_fn"))
    parsed = {name: it.values for name, it in tf.io.parse_example(records, _spec(graph)).items()}
    columns = {name: it if it.dtype == tf.string else tf.cast(it, tf.float64) for name, it in parsed.items()}
    return _bound(lambda given: loaded.transform_columns(given), columns)


def _bound(function: Callable[[Any], Any], given: Any) -> Callable[[], Any]:
    concrete = tf.function(lambda it: function(it)).get_concrete_function(given)
    return lambda: concrete(given)


def seconds(call: Callable[[], Any], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


if __name__ == "__main__":
    rows = tables.adult("adult.test").slice(0, BATCH)
    columns = {name: example_column(Column.of(rows[name])) for name in rows.column_names}
    batch = tf.constant(tf_example.encode(columns, BATCH).to_pylist())
    theirs, ours = graphs(Path(sys.argv[1])).values()
    ways = {
        "tf.Transform, from tf.Example": (from_examples, theirs),
        "Plan, from tf.Example": (from_examples, ours),
        "tf.Transform, from tensors": (from_parsed, theirs),
        "Plan, from named columns": (from_columns, ours),
    }
    servers = {name: (serve(graph, batch[:1]), serve(graph, batch)) for name, (serve, graph) in ways.items()}
    expected, *others = (many() for _, many in servers.values())
    for features in others:
        for name in tt.Plan.load(tables.CENSUS_PLAN).outputs.keys() - {"label"}:
            np.testing.assert_allclose(np.ravel(features[name]), np.ravel(expected[name]), atol=1e-6)
    found: dict[str, list[tuple[float, float]]] = {name: [] for name in servers}
    for _ in range(int(sys.argv[2])):
        for name, (one, many) in servers.items():
            found[name].append((seconds(one, 200), BATCH / seconds(many, 30)))
    print(json.dumps({name: list(map(statistics.median, zip(*pairs, strict=True))) for name, pairs in found.items()}))
