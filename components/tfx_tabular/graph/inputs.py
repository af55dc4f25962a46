"""Raw columns on their way into the graph: as parsed tf.Example features, or as named dense tensors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from tfx_tabular.graph.tensors import Tensors, masked, splits_of
from tfx_tabular.ops.base import Flow
from tfx_tabular.ops.dates import DAY, calendar, days_of
from tfx_tabular.tables.convert import sentinel_numbers
from tfx_tabular.tables.types import BOOLEAN, DATE, INTEGER, NUMBER, TEXT, ColumnType

_EXAMPLE_TYPES = {TEXT: tf.string, DATE: tf.string, INTEGER: tf.int64, BOOLEAN: tf.int64, NUMBER: tf.float32}
_ISO = r"^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:\.\d+)?)?)? ?(?:Z|([+-])(\d\d):?(\d\d)?)?$"
# Eight numbers, each with a leading zero in case its group is empty. The sign goes on both parts of the zone.
_FIELDS = r"0\1,0\2,0\3,0\4,0\5,0\6,\70\8,\70\9"


def feature_spec(found: ColumnType) -> tf.SparseTensorSpec:
    return tf.SparseTensorSpec([None, None], _EXAMPLE_TYPES[found.kind])


def from_feature(x: tf.SparseTensor, found: ColumnType, may_be_absent: bool) -> Flow:
    indices, values, shape = x.indices, x.values, x.dense_shape
    if may_be_absent:
        # For an input that is left out, tf.Transform feeds entries that lie outside the tensor's shape.
        inside = (indices[:, 0] < shape[0]) & (shape[1] > 0)
        indices, values = masked(indices, inside), masked(values, inside)
    single = values.dtype == tf.float32
    values = tf.cast(values, tf.float64) if single else values
    if found.is_list:
        return Flow(values, None, splits_of(indices[:, 0], shape[0]), single)
    one_wide = tf.where([True, False], shape, np.int64(1))

    def dense(entries: Any, default: Any) -> Any:
        # Even without validating their order, the op refuses indices outside the shape, such as a row's second value.
        spread = tf.raw_ops.SparseToDense(
            sparse_indices=indices,
            output_shape=one_wide,
            sparse_values=entries,
            default_value=default,
            validate_indices=False,
        )
        return tf.reshape(spread, [-1])

    if values.dtype == tf.int64:
        return Flow(dense(values, np.int64(0)), dense(False, True))
    return Flow(dense(values, np.float64("nan") if single else ""), None, None, single)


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
