"""The model as a whole: transformed features in, predictions out."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfx_tabular.tables.arrays import Array
from tfx_tabular.trainer.data import Tensors
from tfx_tabular.trainer.encoding import Encoder
from tfx_tabular.trainer.features import Feature
from tfx_tabular.trainer.network import Network
from tfx_tabular.trainer.ramps import Ramps
from tfx_tabular.trainer.target import Target


class Model:
    def __init__(self, features: Sequence[Feature], target: Target, sample: Tensors, trivial: Array, seed: int) -> None:
        """`trivial` is the prediction that looks at no feature: each class's share of the rows, or the mean label."""
        self.features, self.target, self.trivial, self._seed = features, target, trivial, seed
        self.encoder = Encoder(features, sample)
        self._ramps = Ramps(self.encoder(sample)["numbers"].numpy())
        if not target.classes:
            labels = target.learned(sample[target.feature.name]).numpy()
            self._mean, self._deviation = labels.mean(), labels.std()
        self.network = self.untrained()

    def untrained(self) -> Network:
        start = np.log(np.maximum(self.trivial, 1e-6)) if self.target.classes else np.zeros(1)
        return Network(self.encoder, self._ramps, start, self._seed)

    def goals(self, features: Tensors) -> tf.Tensor:
        """What the network is to learn for each row: a class id, or the transformed label in deviations."""
        labels = self.target.learned(features[self.target.feature.name])
        return labels if self.target.classes else tf.cast((labels - self._mean) / (self._deviation or 1.0), tf.float32)

    def losses(self, outputs: tf.Tensor, goals: tf.Tensor) -> tf.Tensor:
        """As [member, row]."""
        if not self.target.classes:
            return (outputs[:, :, 0] - goals) ** 2
        return -tf.reduce_sum(tf.nn.log_softmax(outputs) * tf.one_hot(goals, len(self.target.classes)), axis=2)

    def __call__(self, features: Tensors) -> tf.Tensor:
        """A row of probabilities for each row, or a number in the label's own units."""
        outputs = self.network.members(self.encoder(features))
        if self.target.classes:
            return tf.reduce_mean(tf.nn.softmax(outputs), axis=0)
        mean = tf.cast(tf.reduce_mean(outputs[:, :, 0], axis=0), tf.float64)
        return self.target.in_units(mean * self._deviation + self._mean)
