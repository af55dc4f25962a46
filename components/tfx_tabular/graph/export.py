"""Write a fitted plan as a standard TransformGraph."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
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
from tfx_tabular.ops.program import Node, Program, ancestry, columns_of
from tfx_tabular.tables import files
from tfx_tabular.tables.arrays import matches
from tfx_tabular.tables.types import BOOLEAN, DATE, NUMBER, TEXT


def export(
    program: Program, wide: Collection[str], sentinels: Sequence[str], vocabularies: Mapping[str, pa.Array], folder: str
) -> None:
    """The SavedModel has two functions. `transform_fn` takes parsed tf.Example features, as tf.Transform's does;
    `transform_columns` takes the raw columns as dense tensors, and leaves the label out."""
    if files.exists(folder) and (not files.is_folder(folder) or files.children(folder)):
        raise TabularError(f"{folder} already holds something.", "Export into a new or empty folder.")
    g, module, served, types = Tensors(), tf.Module(), program.without_label(), program.columns

    def from_features(features: Mapping[str, Any]) -> dict[str, Any]:
        given, shrunk = dict(features), _label_outputs(program, served)
        if program.label in given:
            given[program.label] = inputs.label_feature(given[program.label], bool(shrunk))
        flows = {name: inputs.from_feature(name, it, types[name]) for name, it in given.items()}
        outputs = _trace(g, program, flows, sentinels)
        for name in shrunk:
            rows = features[program.outputs[name].column].dense_shape[0]
            outputs[name] = tf.broadcast_to(outputs[name], [rows, *outputs[name].shape[1:]])
        return outputs

    def from_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
        flows = {name: inputs.from_column(g, it, types[name], name in wide) for name, it in columns.items()}
        return _trace(g, served, flows, sentinels)

    specs = {name: inputs.feature_spec(types[name]) for name in columns_of(program.outputs.values())}
    module.transform_fn = _traced(from_features, specs)
    specs = {name: inputs.column_spec(types[name], name in wide) for name in columns_of(served.outputs.values())}
    module.transform_columns = _traced(from_columns, specs)
    module.tables = list(g.tables.values())
    with tempfile.TemporaryDirectory() as scratch:
        # No vocabulary file has a name like this one.
        staged = Path(scratch, "_graph")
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


def _label_outputs(program: Program, served: Program) -> list[str]:
    """The outputs that need the label, if each is dense and needs no other column."""
    needy = {name: node for name, node in program.outputs.items() if name not in served.outputs}
    dense = all(node.op and not program.types[node].is_list for node in needy.values())
    return list(needy) if dense and columns_of(needy.values()) == [program.label] else []


def _traced(function: Callable[[Mapping[str, Any]], dict[str, Any]], specs: Mapping[str, Any]) -> Any:
    """A concrete function, since saving would trace any other kind a second time."""
    return tf.function(function, autograph=False).get_concrete_function(specs)


def _trace(g: Tensors, program: Program, columns: Mapping[str, Flow], sentinels: Sequence[str]) -> dict[str, Any]:
    flows: dict[Node, Flow] = {}
    raw: dict[Node, Flow] = {}
    for node in ancestry(program.outputs.values(), training=False):
        g.where, g.may_be_absent = node.where or f"column {quote(node.column)}", node.column == program.label
        if node.op:
            flows[node] = node.op.graph(g, program.fits[node.key], *(flows[before] for before in node.inputs))
        else:
            kind = program.types[node].kind
            raw[node] = inputs.without_sentinels(g, columns[node.column], () if kind == BOOLEAN else sentinels)
            flows[node] = inputs.as_seconds(g, raw[node]) if kind == DATE else raw[node]
    outputs = {}
    for name, node in program.outputs.items():
        found, flow = program.types[node], raw.get(node) or flows[node]
        if node.op is None:
            flow = g.keep(flow, ~g.missing(flow))
        elif found.kind == NUMBER:
            absent = np.float64(0) if node.column == program.label else None
            values = tf.cast(g.numbers(flow, missing_as=absent), tf.float32)
            problem = f"feature {quote(name)} is missing or too large"
            flow = flow.with_values(tf.debugging.check_numerics(values, problem))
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
        words = re.findall(r"[A-Za-z0-9]+", feature[:60])
        name = "-".join([*words, hashlib.sha256(feature.encode()).hexdigest()[:12]])
    values = [token.encode() for token in tokens.to_pylist()]
    if values and not matches(tokens, r"[\r\n]").any():
        Path(folder, name).write_bytes(b"\n".join([*values, b""]))
        return name
    # A text file cannot hold a token with a line break. tf.Transform's other format can.
    with tf.io.TFRecordWriter(f"{folder}/{name}.tfrecord.gz", "GZIP") as writer:
        for value in values:
            writer.write(value)
    return f"{name}.tfrecord.gz"
