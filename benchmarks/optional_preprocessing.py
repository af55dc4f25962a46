"""The Census preprocessing_fn for a schema in which, as for a plan, any feature may be absent."""

from typing import Any

import tensorflow as tf

from pipelines.census import preprocessing


def preprocessing_fn(inputs: dict[str, Any]) -> dict[str, tf.Tensor]:
    dense = dict(inputs)
    for name in (*preprocessing.NUMERIC, *preprocessing.CATEGORICAL):
        column = inputs[name]
        dense[name] = tf.sparse.to_dense(
            tf.SparseTensor(column.indices, column.values, [column.dense_shape[0], 1]), validate_indices=False
        )
    return preprocessing.preprocessing_fn(dense)
