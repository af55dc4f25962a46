"""The transformed features, as the schema of a TransformGraph describes them."""

import math
import re
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2

from tfx_tabular.artifacts.schemas import read_schema

_DTYPES = {schema_pb2.BYTES: tf.string, schema_pb2.INT: tf.int64, schema_pb2.FLOAT: tf.float32}
PADDING = {tf.string: "", tf.int64: -1, tf.float32: math.nan}

# tf.Transform stores a ragged or sparse output as several columns. Only its values are of use here.
_VALUES, _POSITIONS = re.compile(r"\$(ragged|sparse)_values$"), re.compile(r"\$(row_lengths|sparse_indices)_\d+$")


@dataclass(frozen=True)
class Feature:
    name: str
    """The graph's output."""
    column: str
    """Where the transformed examples hold its values."""
    dtype: tf.DType
    width: int | None
    """The number of values in a row, or None where that varies."""
    categorical: bool = False

    def rows(self, tensor: Any) -> tf.Tensor | tf.RaggedTensor:
        """Any kind of tensor as a matrix of this width, or as ragged rows where there is no width."""
        tensor = tf.cast(flat_rows(tensor), self.dtype)
        if isinstance(tensor, tf.RaggedTensor):
            return tensor if self.width is None else tensor.to_tensor(PADDING[self.dtype], shape=[None, self.width])
        return tf.RaggedTensor.from_tensor(tensor) if self.width is None else tf.reshape(tensor, [-1, self.width])


def flat_rows(tensor: Any) -> tf.Tensor | tf.RaggedTensor:
    """Two dimensions: the rows, and all the values of each."""
    if isinstance(tensor, tf.SparseTensor):
        rows = tensor.dense_shape[0]
        return tf.RaggedTensor.from_value_rowids(tensor.values, tensor.indices[:, 0], rows, validate=False)
    if isinstance(tensor, tf.RaggedTensor):
        return tensor.merge_dims(1, -1)
    shape = tf.shape(tensor)
    return tf.reshape(tensor, [shape[0], tf.reduce_prod(shape[1:])])


def read_features(graph_folder: str) -> dict[str, Feature]:
    features = [
        Feature(
            _VALUES.sub("", found.name),
            found.name,
            _DTYPES[found.type],
            math.prod(dimension.size for dimension in found.shape.dim) if found.HasField("shape") else None,
            found.int_domain.is_categorical,
        )
        for found in read_schema(f"{graph_folder}/transformed_metadata").feature
        if not _POSITIONS.search(found.name)
    ]
    return {feature.name: feature for feature in sorted(features, key=lambda feature: feature.name)}
