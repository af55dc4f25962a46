"""Raw columns on their way into the graph: as parsed tf.Example features, or as named dense tensors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from tfx_tabular.errors import quote
from tfx_tabular.graph.tensors import Tensors, checked, masked, splits_of
from tfx_tabular.ops.base import Flow
from tfx_tabular.ops.dates import DAY, calendar, days_of
from tfx_tabular.tables.convert import sentinel_numbers
from tfx_tabular.tables.types import BOOLEAN, DATE, INTEGER, NUMBER, TEXT, ColumnType

_EXAMPLE_TYPES = {TEXT: tf.string, DATE: tf.string, INTEGER: tf.int64, BOOLEAN: tf.int64, NUMBER: tf.float32}
_ABSENT = {tf.string: "", tf.int64: np.int64(0), tf.float64: np.float64("nan")}
_ISO = r"^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:\.\d+)?)?)? ?(?:Z|([+-])(\d\d):?(\d\d)?)?$"
# Eight numbers, each with a leading zero in case its group is empty. The sign goes on both parts of the zone.
_FIELDS = r"0\1,0\2,0\3,0\4,0\5,0\6,\70\8,\70\9"


def feature_spec(found: ColumnType) -> tf.SparseTensorSpec:
    return tf.SparseTensorSpec([None, None], _EXAMPLE_TYPES[found.kind])


def label_feature(x: tf.SparseTensor, may_shrink: bool) -> tf.SparseTensor:
    """Serving leaves the label out. With `may_shrink`, one missing row then stands for all, to spare the work."""
    # For an input that is left out, tf.Transform feeds entries that lie outside the tensor's shape.
    inside = (x.indices[:, 0] < x.dense_shape[0]) & (x.dense_shape[1] > 0)
    shape = (
        tf.where(tf.reduce_any(inside), x.dense_shape, tf.minimum(x.dense_shape, 1)) if may_shrink else x.dense_shape
    )
    return tf.SparseTensor(masked(x.indices, inside), masked(x.values, inside), shape)


def from_feature(name: str, x: tf.SparseTensor, found: ColumnType) -> Flow:
    single = x.dtype == tf.float32
    values = tf.cast(x.values, tf.float64) if single else x.values
    if found.is_list:
        return Flow(values, None, splits_of(x.indices[:, 0], x.dense_shape[0]), single)
    # Where no row is empty, this op hands the values on without copying them, unlike SparseToDense.
    filled = tf.raw_ops.SparseFillEmptyRows(
        indices=x.indices, values=values, dense_shape=x.dense_shape, default_value=_ABSENT[values.dtype]
    )
    missing = filled.empty_row_indicator
    problem = f"column {quote(name)} holds single values, but a row has several"
    values = checked(filled.output_values, tf.size(filled.output_values) == tf.size(missing), problem)
    return Flow(values, missing if values.dtype == tf.int64 else None, None, single)


def column_spec(found: ColumnType, wide: bool) -> tf.TensorSpec:
    return tf.TensorSpec(
        [None, None] if found.is_list else [None], tf.string if wide or found.kind in (TEXT, DATE) else tf.float64
    )


def from_column(g: Tensors, x: Any, found: ColumnType, wide: bool) -> Flow:
    """Lists are padded at the end with missing values."""
    flow = Flow(x)
    if found.is_list:
        shape = tf.shape(x, tf.int64)
        padded = Flow(tf.reshape(x, [-1]), None, tf.range(shape[0] + 1) * shape[1])
        present = tf.reshape(tf.cast(~g.missing(padded), tf.int32), shape)
        flow = g.keep(padded, tf.reshape(tf.cumsum(present, axis=1, reverse=True) > 0, [-1]))
    if wide:
        absent = g.missing(flow)
        return flow.with_values(tf.strings.to_number(tf.where(absent, "0", flow.values), tf.int64), absent)
    if found.float32:
        return replace(flow, values=g.rounded(flow.values), float32=True)
    return flow


def without_sentinels(g: Tensors, x: Flow, sentinels: Sequence[str]) -> Flow:
    """The values that `source: missing` lists become missing, as they do when a table is read."""
    if not sentinels:
        return x
    if x.values.dtype == tf.string:
        return replace(x, values=tf.where(tf.reduce_any(x.values[:, None] == list(sentinels), axis=1), "", x.values))
    listed = tf.constant(sentinel_numbers(sentinels), tf.float64)
    found = tf.reduce_any(g.numbers(x)[:, None] == (g.rounded(listed) if x.float32 else listed), axis=1)
    if x.values.dtype == tf.int64:
        return replace(x, missing=g.missing(x) | found)
    return replace(x, values=tf.where(found, np.float64("nan"), x.values))


def as_seconds(g: Tensors, x: Flow) -> Flow:
    """ISO 8601 text as seconds since 1970."""
    absent = g.missing(x)
    texts = tf.where(absent, "1970-01-01", x.values)
    problem = "is not a date in ISO 8601, such as 2024-01-31 or 2024-01-31T09:30:00Z"
    texts = g.refuse(texts, ~tf.strings.regex_full_match(texts, _ISO), problem)
    pieces = tf.raw_ops.StringSplitV2(input=tf.strings.regex_replace(texts, _ISO, _FIELDS), sep=",").values
    fields = tf.reshape(tf.strings.to_number(pieces, tf.int64), [-1, 8])
    year, month, day, hour, minute, second, zone_hour, zone_minute = tf.unstack(fields, axis=1)
    days = days_of(year, month, day)
    unreal = (calendar(days)[1] != month) | (year < 1) | (hour > 23) | (minute > 59) | (second > 60)
    seconds = days * DAY + (hour - zone_hour) * 3600 + (minute - zone_minute) * 60 + second
    return x.with_values(g.refuse(seconds, unreal, problem, shown=texts), absent)
