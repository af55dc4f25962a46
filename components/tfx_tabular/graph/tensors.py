"""What the steps' TensorFlow sides are written with."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfx_tabular.ops.base import Fit, Flow


def masked(values: Any, kept: Any) -> Any:
    """tf.boolean_mask of a vector, in two ops instead of twenty."""
    return tf.gather_nd(values, tf.where(kept))


def checked(values: Any, condition: Any, *message: Any) -> Any:
    """`values`, but only once it is sure that the condition holds."""
    # The plain op, since tf.debugging.Assert wraps it in a slower conditional.
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=message, summarize=1)]):
        return tf.identity(values)


def splits_of(row_ids: Any, rows: Any) -> Any:
    """Where each row starts among elements that are in row order, and the end."""
    return tf.searchsorted(row_ids, tf.range(rows + 1), out_type=tf.int64)


class Tensors:
    tf = tf
    masked, splits_of = staticmethod(masked), staticmethod(splits_of)

    def __init__(self) -> None:
        self.tables: dict[tuple[int, int], Any] = {}
        """Look-up tables, which the exported module has to own."""
        self.where = ""
        """The feature and step being traced, for error messages."""
        self.may_be_absent = False
        """Whether that step works on the label, which serving leaves out."""

    def missing(self, x: Flow) -> Any:
        if x.values.dtype == tf.string:
            return x.values == ""
        if x.values.dtype.is_floating:
            return tf.math.is_nan(x.values)
        return tf.zeros_like(x.values, tf.bool) if x.missing is None else x.missing

    def numbers(self, x: Flow, missing_as: Any = None) -> Any:
        values = tf.cast(x.values, tf.float64)
        if x.missing is None and (missing_as is None or not x.values.dtype.is_floating):
            return values
        return tf.where(self.missing(x), np.float64("nan") if missing_as is None else missing_as, values)

    def rounded(self, values: Any) -> Any:
        """To the nearest float32, but still as float64."""
        return tf.cast(tf.cast(values, tf.float32), tf.float64)

    def ids(self, x: Flow) -> Any:
        return x.values if x.missing is None else tf.where(x.missing, np.int64(-1), x.values)

    def tokens(self, x: Flow) -> Any:
        """The twin of tables.arrays.tokens."""
        values = x.values
        if values.dtype == tf.string:
            return values
        if values.dtype.is_floating:
            exact = (values == tf.floor(values)) & (tf.abs(values) < 2.0**63)
            whole = tf.strings.as_string(tf.cast(tf.where(exact, values, np.float64(0)), tf.int64))
            spelled = tf.where(
                exact, whole, tf.strings.as_string(tf.cast(values, tf.float32), precision=7, shortest=True)
            )
        else:
            spelled = tf.strings.as_string(values)
        return tf.where(self.missing(x), "", spelled)

    def find(self, fit: Fit, tokens: Any, default: int) -> Any:
        """Each token's position in the fit's table."""
        known = fit.index.tokens
        if not len(known):
            return tf.fill(tf.shape(tokens), np.int64(default))
        if (id(fit), default) not in self.tables:
            with tf.init_scope():
                keys = tf.constant(known.to_numpy(zero_copy_only=False), tf.string)
                pairs = tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(known), dtype=tf.int64))
                self.tables[id(fit), default] = tf.lookup.StaticHashTable(pairs, default)
        return self.tables[id(fit), default].lookup(tokens)

    def refuse(self, values: Any, bad: Any, problem: str, shown: Any = None) -> Any:
        """`values`, but only once it is sure that none is marked as bad."""
        found = masked(values if shown is None else shown, bad)
        return checked(values, tf.size(found) == 0, f"{self.where}:", found, problem)

    def rows(self, x: Flow) -> Any:
        return tf.size(x.values, tf.int64) if x.splits is None else tf.size(x.splits, tf.int64) - 1

    def ragged(self, x: Flow) -> Any:
        splits = tf.range(self.rows(x) + 1) if x.splits is None else x.splits
        return tf.RaggedTensor.from_row_splits(x.values, splits, validate=False)

    def row_ids(self, x: Flow) -> Any:
        elements = tf.range(tf.size(x.values, tf.int64))
        return elements if x.splits is None else tf.searchsorted(x.splits[1:], elements, "right", tf.int64)

    def per_element(self, per_row: Any, x: Flow) -> Any:
        return per_row if x.splits is None else tf.gather(per_row, self.row_ids(x))

    def keep(self, x: Flow, kept: Any) -> Flow:
        """Only some of the elements, as lists."""
        before = tf.concat([tf.zeros(1, tf.int64), tf.cumsum(tf.cast(kept, tf.int64))], 0)
        return Flow(masked(x.values, kept), None, before if x.splits is None else tf.gather(before, x.splits))

    def vectors(self, x: Flow, matrix: Any, width: int) -> Flow:
        """A row of `matrix` in the place of each element."""
        return Flow(tf.reshape(matrix, [-1]), None, self.ragged(x).row_splits * width)
