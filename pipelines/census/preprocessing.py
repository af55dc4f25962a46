"""The Census features, as an ordinary tf.Transform module file."""

from typing import Any

import tensorflow as tf
import tensorflow_transform as tft

CATEGORICAL = [
    "workclass",
    "education",
    "marital-status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "native-country",
]
NUMERIC = ["age", "capital-gain", "capital-loss", "hours-per-week"]
OPTIONAL_NUMERIC = ["education-num"]
LABEL = "label"
CLASSES = [">50K", "<=50K"]


def preprocessing_fn(inputs: dict[str, Any]) -> dict[str, tf.Tensor]:
    outputs = {name: tft.scale_to_0_1(inputs[name]) for name in NUMERIC}
    for name in OPTIONAL_NUMERIC:
        outputs[name] = tft.scale_to_0_1(_dense(inputs[name]))
    for name in CATEGORICAL:
        stripped = tf.strings.strip(inputs[name])
        outputs[name] = tft.compute_and_apply_vocabulary(stripped, num_oov_buckets=1, vocab_filename=name)
    outputs[LABEL] = _one_hot_label(inputs[LABEL])
    return outputs


def _dense(column: tf.SparseTensor | tf.Tensor) -> tf.Tensor:
    """One value a row, and 0 where there is none. An inferred schema gives a column without gaps as dense."""
    if not isinstance(column, tf.SparseTensor):
        return column
    return tf.sparse.to_dense(tf.SparseTensor(column.indices, column.values, [column.dense_shape[0], 1]), 0)


def _one_hot_label(raw: tf.Tensor) -> tf.Tensor:
    label = tf.strings.strip(tf.strings.regex_replace(tf.reshape(raw, [-1]), r"\.", ""))
    with tf.init_scope():
        ids = tf.lookup.KeyValueTensorInitializer(CLASSES, list(range(len(CLASSES))), tf.string, tf.int64)
        table = tf.lookup.StaticHashTable(ids, default_value=-1)
    found = table.lookup(label)
    # Serving feeds an absent label as the empty string. The pipeline rejects blank labels before they get here.
    unknown = tf.boolean_mask(label, (found < 0) & (tf.reshape(raw, [-1]) != ""))
    check = tf.debugging.Assert(tf.size(unknown) == 0, [f"Unknown label; expected one of {CLASSES}:", unknown[:1]])
    with tf.control_dependencies([check]):
        return tf.one_hot(found, len(CLASSES))
