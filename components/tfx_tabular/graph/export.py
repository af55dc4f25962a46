"""Write a fitted plan as a standard TransformGraph."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from google.protobuf import text_format

from tfx_tabular.errors import TabularError, quote
from tfx_tabular.graph import inputs, schemas
from tfx_tabular.graph.tensors import Tensors
from tfx_tabular.ops.base import Flow
from tfx_tabular.ops.program import Program, ancestry, columns_of
from tfx_tabular.tables import files
from tfx_tabular.tables.arrays import matches
from tfx_tabular.tables.types import DATE, NUMBER, TEXT


def export(program: Program, wide: Collection[str], vocabularies: Mapping[str, pa.Array], folder: str) -> None:
    """The SavedModel has two functions. `transform_fn` takes parsed tf.Example features, as tf.Transform's does;
    `transform_columns` takes the raw columns as dense tensors, and leaves the label out."""
    if files.exists(folder) and (not files.is_folder(folder) or files.children(folder)):
        raise TabularError(f"{folder} already holds something.", "Export into a new or empty folder.")
    g, module, served = Tensors(), tf.Module(), program.without_label()

    def from_features(features: Mapping[str, Any]) -> dict[str, Any]:
        return _trace(
            g, program, lambda name: inputs.from_feature(features[name], program.columns[name], name == program.label)
        )

    def from_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
        return _trace(g, served, lambda name: inputs.from_column(g, columns[name], program.columns[name], name in wide))

    kinds = {name: inputs.EXAMPLE_TYPES[program.columns[name].kind] for name in columns_of(program.outputs.values())}
    module.transform_fn = _traced(
        from_features, {name: tf.SparseTensorSpec([None, None], it) for name, it in kinds.items()}
    )
    specs = {
        name: inputs.column_spec(program.columns[name], name in wide) for name in columns_of(served.outputs.values())
    }
    module.transform_columns = _traced(from_columns, specs)
    module.tables = list(g.tables.values())
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch, "graph")
        assets = {name: _write_vocabulary(scratch, name, tokens) for name, tokens in vocabularies.items()}
        module.vocabularies = [tf.saved_model.Asset(f"{scratch}/{name}") for name in assets.values()]
        tf.saved_model.save(module, str(staged / "transform_fn"), signatures={})
        described = {
            "metadata": schemas.raw_schema(program),
            "transformed_metadata": schemas.transformed_schema(program),
        }
        for name, schema in described.items():
            (staged / name).mkdir()
            (staged / name / "schema.pbtxt").write_text(text_format.MessageToString(schema, as_utf8=False), "ascii")
        (staged / "transformed_metadata/asset_map").write_text(json.dumps(assets))
        with files.scratch_beside(folder) as beside:
            files.upload(os.fspath(staged), beside)
            files.move(beside, folder)


def _traced(function: Callable[[Mapping[str, Any]], dict[str, Any]], specs: Mapping[str, Any]) -> Any:
    traced = tf.function(function, input_signature=[specs], autograph=False)
    traced.get_concrete_function()
    return traced


def _trace(g: Tensors, program: Program, read: Callable[[str], Flow]) -> dict[str, Any]:
    flows, raw = {}, {}
    for node in ancestry(program.outputs.values(), training=False):
        g.where, g.may_be_absent = node.where or f"column {quote(node.column)}", node.column == program.label
        if node.op:
            flows[node] = node.op.graph(g, program.fits[node.key], *(flows[before] for before in node.inputs))
        else:
            raw[node] = read(node.column)
            flows[node] = inputs.as_seconds(g, raw[node]) if program.types[node].kind == DATE else raw[node]
    outputs = {}
    for name, node in program.outputs.items():
        found, flow = program.types[node], raw.get(node) or flows[node]
        if node.op is None:
            flow = g.keep(flow, ~g.missing(flow))
        elif found.kind == NUMBER:
            values = tf.cast(
                g.numbers(flow, missing_as=np.float64(0) if node.column == program.label else None), tf.float32
            )
            flow = flow.with_values(
                tf.debugging.check_numerics(values, f"feature {quote(name)} is missing or too large")
            )
        elif found.kind != TEXT and flow.missing is not None:
            flow = flow.with_values(tf.where(flow.missing, np.int64(node.op.last_resort or 0), flow.values))
        flow = flow.with_values(tf.cast(flow.values, tf.float32)) if flow.values.dtype == tf.float64 else flow
        if found.is_list or node.op is None:
            outputs[name] = g.ragged(flow).to_sparse()
        else:
            outputs[name] = tf.reshape(flow.values, [-1, found.width] if found.vector else [-1])
    return outputs


def _write_vocabulary(folder: str, feature: str, tokens: pa.Array) -> str:
    """Gives the file's name, which is the feature's unless that would not be safe as one."""
    name = feature
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}", feature):
        name = (
            f"{re.sub(r'[^A-Za-z0-9]+', '-', feature)[:60]}-{hashlib.sha256(feature.encode()).hexdigest()[:12]}".lstrip(
                "-"
            )
        )
    values = [token.encode() for token in tokens.to_pylist()]
    if values and not matches(tokens, r"[\r\n]").any():
        Path(folder, name).write_bytes(b"\n".join([*values, b""]))
        return name
    # A text file cannot hold a token with a line break. tf.Transform's other format can.
    with tf.io.TFRecordWriter(f"{folder}/{name}.tfrecord.gz", "GZIP") as writer:
        for value in values:
            writer.write(value)
    return f"{name}.tfrecord.gz"
