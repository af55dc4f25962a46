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


def server(graph: Path) -> Callable[[Any], Any]:
    """From serialized tf.Example to features, as TFX's tutorials serve them."""
    output = tft.TFTransformOutput(str(graph))
    layer = output.transform_features_layer()
    spec = {name: it for name, it in output.raw_feature_spec().items() if name not in ("label", "fnlwgt")}
    return tf.function(lambda records: layer(tf.io.parse_example(records, spec))).get_concrete_function(
        tf.TensorSpec([None], tf.string)
    )


def seconds(call: Callable[[Any], Any], records: Any, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        call(records)
    return (time.perf_counter() - start) / calls


if __name__ == "__main__":
    rows = tables.adult("adult.test").slice(0, BATCH)
    columns = {name: example_column(Column.of(rows[name])) for name in rows.column_names}
    batch = tf.constant(tf_example.encode(columns, BATCH).to_pylist())
    servers = {name: server(graph) for name, graph in graphs(Path(sys.argv[1])).items()}
    theirs, ours = (call(batch) for call in servers.values())
    for name, values in ours.items():
        np.testing.assert_allclose(np.ravel(values), np.ravel(theirs[name]), atol=1e-6)
    found: dict[str, list[tuple[float, float]]] = {name: [] for name in servers}
    for _ in range(int(sys.argv[2])):
        for name, call in servers.items():
            found[name].append((seconds(call, batch[:1], 200), BATCH / seconds(call, batch, 30)))
    print(json.dumps({name: list(map(statistics.median, zip(*pairs, strict=True))) for name, pairs in found.items()}))
