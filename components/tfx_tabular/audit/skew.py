"""Replay raw rows through an exported model's own preprocessing, and compare with the training features."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfx_tabular.tables import tf_example
from tfx_tabular.tables.arrays import Array, numbers, ranges, to_numpy
from tfx_tabular.tables.column import Column

# Both sides are float32, and may round their last bits differently.
TOLERANCE = 1e-5


@dataclass(frozen=True)
class Skew:
    feature: str
    rows: int
    trained: str
    served: str
    """The values in the first row that differs."""


class Replay:
    def __init__(self, model_folder: str) -> None:
        self._model = tf.saved_model.load(model_folder)

    def __call__(self, raw: Mapping[str, Column], rows: int) -> dict[str, Array]:
        """A matrix for each feature, padded at the end. It raises ValueError if the model refuses the rows."""
        records = tf.constant(tf_example.encode(raw, rows).to_pylist())
        try:
            served = self._model.signatures["transform_examples"](examples=records)
        except tf.errors.OpError as error:
            raise ValueError(error.message.partition("[[")[0].strip().splitlines()[-1]) from None
        return {name: tensor.numpy().reshape(rows, -1 if tf.size(tensor) else 0) for name, tensor in served.items()}


def _padded(column: Column, width: int, like: Array) -> Array:
    padding = {"f": np.nan, "i": -1}.get(like.dtype.kind, b"")
    elements = to_numpy(column.elements())
    matrix = np.full(
        (len(column.lengths), width), padding, like.dtype if like.dtype.kind != "i" else np.result_type(like, elements)
    )
    matrix[column.row_ids, ranges(np.zeros_like(column.lengths), column.lengths)] = elements
    return matrix


def compare(trained: Mapping[str, Column], served: Mapping[str, Array], rows: int) -> list[Skew]:
    found = []
    for name in sorted({*trained, *served}):
        if name not in served:
            found.append(Skew(name, rows, "present", "absent"))
            continue
        # A feature that no row has a value of is not stored.
        column = trained.get(name) or Column(pa.array([], pa.int64()), None, np.zeros(rows + 1, np.int64))
        after = served[name]
        width = max(after.shape[1], int(column.lengths.max(initial=0)))
        before = _padded(column, width, after)
        after = np.hstack(
            [
                after,
                _padded(
                    Column(pa.array([], pa.int64()), None, np.zeros(rows + 1, np.int64)), width - after.shape[1], after
                ),
            ]
        )
        close = (
            np.isclose(before, after, TOLERANCE, TOLERANCE, equal_nan=True)
            if after.dtype.kind == "f"
            else before == after
        )
        if len(differing := np.flatnonzero(~close.all(axis=1))):
            at = differing[0], np.argmin(close[differing[0]])
            found.append(Skew(name, len(differing), str(before[at]), str(after[at])))
    return found


def sigmoids(raw: Mapping[str, Column], features: Mapping[str, Column]) -> dict[str, str]:
    """Features that equal the sigmoid of a raw column, as tf.Transform's 0-1 scaler gives where it finds no range."""

    def single(column: Column) -> Array | None:
        numeric = pa.types.is_floating(column.values.type) or pa.types.is_integer(column.values.type)
        if not numeric or column.lengths.max(initial=0) != 1:
            return None
        values = np.full(len(column.lengths), np.nan)
        values[column.row_ids] = column.spread(numbers(column.values))
        return values

    with np.errstate(over="ignore"):
        curves = {name: 1 / (1 + np.exp(-values)) for name, it in raw.items() if (values := single(it)) is not None}
    found = {}
    for feature, column in features.items():
        values = single(column) if pa.types.is_floating(column.values.type) else None
        for name, curve in curves.items() if values is not None else ():
            known = ~np.isnan(curve)
            # Any large number has a sigmoid of 1, so there only the name can tell.
            telling = name in feature or ((curve[known] > 1e-4) & (curve[known] < 1 - 1e-4)).any()
            if known.any() and values is not None and np.allclose(values[known], curve[known], 0, 1e-6) and telling:
                found[feature] = name
    return found
