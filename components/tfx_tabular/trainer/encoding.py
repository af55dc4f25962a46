"""Turn transformed features into the network's inputs. Training and serving run the same TensorFlow code."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfx_tabular.tables.arrays import Array
from tfx_tabular.trainer.data import Tensors
from tfx_tabular.trainer.features import Feature

_INDEX, _WEIGHT = "_vocab_index", "_tfidf_weight"

# An id gets an embedding of its own if it is this frequent in the sample. The rest of a feature's ids share one.
_LEAST_COUNT, _MOST_IDS = 3, 50_000
# Integers with no domain may be ids, so they are embedded too, unless they are more varied than this.
_MOST_PLAIN_IDS = 1000


class Encoder:
    """Gathers all numbers into one matrix, and gives ids their rows in one embedding table."""

    def __init__(self, features: Sequence[Feature], sample: Tensors) -> None:
        names = {feature.name for feature in features}
        self._weights = {
            name: name.removesuffix(_INDEX) + _WEIGHT
            for name in sorted(names)
            if name.endswith(_INDEX) and name.removesuffix(_INDEX) + _WEIGHT in names
        }
        self._numeric, self._single, self._bags = list[Feature](), list[Feature](), list[Feature]()
        for feature in features:
            if feature.name in self._weights.values():
                continue
            integers, is_ids = feature.dtype == tf.int64, feature.categorical or feature.name in self._weights
            if not is_ids or feature.width is None:
                self._numeric.append(feature)
            if integers and feature.width == 1:
                if is_ids or 2 < len(np.unique(sample[feature.name])) <= _MOST_PLAIN_IDS:
                    self._single.append(feature)
            elif integers and (is_ids or feature.width is None):
                self._bags.append(feature)
        self.singles, self.bags = len(self._single), len(self._bags)
        self._slots = self.singles + self.bags
        self._known = self._frequent(sample)
        self.table_rows = self._slots + len(self._known)

    def _key(self, ids: tf.Tensor, slot: Any) -> tf.Tensor:
        """One number for a feature and its id, so that one search serves all features."""
        return ids * self._slots + slot

    def _frequent(self, sample: Tensors) -> Array:
        keys = [np.zeros(0, np.int64)]
        for slot, feature in enumerate([*self._single, *self._bags]):
            keys.append(self._key(_ragged(sample[feature.name]).values, slot).numpy())
        found, counts = np.unique(np.concatenate(keys), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_IDS]
        return np.sort(found[commonest[counts[commonest] >= _LEAST_COUNT]])

    def _table_rows(self, ids: tf.Tensor, slot: Any) -> tf.Tensor:
        """The first rows of the table are the shared ones, one for each feature."""
        keys, known = self._key(ids, slot), tf.constant(np.append(self._known, np.iinfo(np.int64).max))
        at = tf.reshape(tf.searchsorted(known, tf.reshape(keys, [-1]), out_type=tf.int64), tf.shape(keys))
        return tf.where((tf.gather(known, at) == keys) & (at < len(self._known)), at + self._slots, slot)

    def __call__(self, features: Tensors) -> Tensors:
        """`numbers` and `ids` are matrices. The lists of ids in a row are joined in three ragged `bag_` tensors."""
        first = next(iter(features.values()))
        rows = first.nrows(tf.int32) if isinstance(first, tf.RaggedTensor) else tf.shape(first)[0]
        numbers = [_numbers(feature, features[feature.name]) for feature in self._numeric]
        encoded = {"numbers": tf.concat([tf.zeros([rows, 0]), *numbers], axis=1)}
        if self._single:
            ids = tf.concat([features[feature.name] for feature in self._single], axis=1)
            encoded["ids"] = self._table_rows(ids, tf.range(self.singles, dtype=tf.int64))
        if self._bags:
            bags = [self._bag(features, number) for number in range(self.bags)]
            for key, pieces in zip(("bag_ids", "bag_weights", "bag_numbers"), zip(*bags, strict=True), strict=True):
                encoded[key] = tf.concat(list(pieces), axis=1)
        return encoded

    def _bag(self, features: Tensors, number: int) -> list[tf.RaggedTensor]:
        name = self._bags[number].name
        ids = _ragged(features[name])
        weights = tf.ones_like(ids.values, tf.float32)
        if name in self._weights:
            weights = _ragged(features[self._weights[name]]).values
            weights = tf.where(tf.math.is_finite(weights), weights, 0.0)
        # Each list's weights get length 1, so that a long text is no louder than a short one.
        row = ids.value_rowids()
        lengths = tf.sqrt(tf.math.unsorted_segment_sum(weights**2, row, ids.nrows()))
        weights = tf.math.divide_no_nan(weights, tf.gather(lengths, row))
        found = self._table_rows(ids.values, tf.constant(self.singles + number, tf.int64))
        return [ids.with_values(values) for values in (found, weights, tf.zeros_like(found) + number)]


def _ragged(rows: Any) -> tf.RaggedTensor:
    return rows if isinstance(rows, tf.RaggedTensor) else tf.RaggedTensor.from_tensor(rows)


def _numbers(feature: Feature, rows: Any) -> tf.Tensor:
    """A matrix as it is. Lists give their length and, unless they hold ids, their mean and extremes."""
    rows = tf.cast(rows, tf.float32)
    if feature.width is not None:
        return rows
    present = tf.math.is_finite(rows.values)
    values, row, count = tf.boolean_mask(rows.values, present), rows.value_rowids()[present], rows.nrows()
    lengths = tf.math.unsorted_segment_sum(tf.ones_like(values), row, count)
    if feature.categorical or feature.name.endswith(_INDEX):
        return lengths[:, None]
    reductions = tf.math.unsorted_segment_mean, tf.math.unsorted_segment_min, tf.math.unsorted_segment_max
    summaries = [tf.where(lengths > 0, reduce(values, row, count), np.nan) for reduce in reductions]
    return tf.stack([lengths, *summaries], axis=1)
