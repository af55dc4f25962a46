"""The training loop.

Each member of the network leaves out a different slice of the training rows. The loss on those slices decides when to
stop, and yet every row is learned from. What is judged and kept is a moving average of the weights.
"""

import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf
from tqdm import tqdm

from tfx_tabular.errors import PlanError
from tfx_tabular.tables.arrays import Array
from tfx_tabular.trainer.data import Pool, Tensors, tensors
from tfx_tabular.trainer.model import Model
from tfx_tabular.trainer.network import MEMBERS
from tfx_tabular.trainer.settings import Settings

_HELD_OUT_ROWS = 3000
# Training ends after this many batches, and at least two epochs, that do not lower the held-out loss by this much.
_PATIENCE, _LEAST_GAIN = 300, 2e-4
_WEIGHT_DECAY, _AVERAGING = 0.01, 0.99
_JUDGED_AT_ONCE = 2048


class _Chunk(NamedTuple):
    encoded: Tensors
    goals: tf.Tensor
    folds: tf.Tensor
    """For each row, the member that leaves it out. A larger number means none."""


def _take(chunk: _Chunk, rows: tf.Tensor) -> _Chunk:
    return tf.nest.map_structure(lambda column: tf.gather(column, rows), chunk)


def _held_out(chunk: _Chunk) -> tf.Tensor:
    return tf.transpose(tf.one_hot(chunk.folds, MEMBERS))


class _Training:
    def __init__(self, model: Model, pool: Pool, sample: tuple[pa.Table, Array], settings: Settings) -> None:
        self._model, self._pool, self._random = model, pool, np.random.default_rng(settings.seed)
        self._folds = max(MEMBERS, len(sample[0]) // _HELD_OUT_ROWS)
        self._sample = self._chunk(*sample)
        self._held = np.flatnonzero(self._sample.folds.numpy() < MEMBERS)
        self.batch_size = settings.batch_size or int(np.clip(2 ** round(math.log2(2 * pool.rows**0.5)), 16, 1024))
        self.steps, self._most_steps = 0, settings.steps or sys.maxsize
        self._learner = model.untrained()
        self._optimizer = keras.optimizers.AdamW(settings.learning_rate, weight_decay=_WEIGHT_DECAY)
        self._optimizer.build(self._learner.trainable_variables)
        chunk = tf.nest.map_structure(_any_rows, self._sample)
        self._learn = tf.function(self._learn_batches, autograph=False).get_concrete_function(
            chunk, tf.TensorSpec([None], tf.int64)
        )
        self._judge = tf.function(self._judge_rows, autograph=False).get_concrete_function(
            chunk, tf.TensorSpec([None], tf.int64)
        )

    def _chunk(self, table: pa.Table, lots: Array) -> _Chunk:
        model = self._model
        features = tensors(table, [*model.features, model.target.feature])
        return _Chunk(model.encoder(features), model.goals(features), tf.constant(lots * self._folds // 1, tf.int32))

    def _chunks(self) -> Iterator[_Chunk]:
        if self._pool.is_one_chunk:
            return iter([self._sample])
        return (self._chunk(*found) for found in self._pool.chunks(self._random))

    def _step(self, batch: _Chunk) -> tf.Tensor:
        weights, seen = self._learner.trainable_variables, 1 - _held_out(batch)
        with tf.GradientTape() as tape:
            losses = self._model.losses(self._learner.members(batch.encoded, training=True), batch.goals) * seen
            # A short last batch counts for less, and not each of its rows for more.
            loss = tf.reduce_sum(losses) / self.batch_size
        gradients = tape.gradient(loss, [weight.value for weight in weights], unconnected_gradients="zero")
        self._optimizer.apply([tf.convert_to_tensor(gradient) for gradient in gradients], weights)
        step = tf.cast(self._optimizer.iterations, tf.float32)
        share = tf.maximum(1 - _AVERAGING, 9 / (8 + step))
        for average, weight in zip(self._model.network.trainable_variables, weights, strict=True):
            average.assign_add((weight - average) * share)
        return tf.stack([tf.reduce_sum(losses), tf.reduce_sum(seen)])

    def _learn_batches(self, chunk: _Chunk, order: tf.Tensor) -> tf.Tensor:
        def advance(start: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            end = start + self.batch_size
            return end, sums + self._step(_take(chunk, order[start:end]))

        first = tf.constant(0, tf.int64), tf.zeros(2)
        rows = tf.size(order, tf.int64)
        return tf.while_loop(lambda start, _: start < rows, advance, first, parallel_iterations=1)[1]

    def _judge_rows(self, chunk: _Chunk, rows: tf.Tensor) -> tf.Tensor:
        batch, model = _take(chunk, rows), self._model
        return tf.reduce_sum(model.losses(model.network.members(batch.encoded), batch.goals) * _held_out(batch))

    @property
    def is_capped(self) -> bool:
        return self.steps >= self._most_steps

    def epoch(self) -> dict[str, float]:
        sums = np.zeros(2)
        for chunk in self._chunks():
            order = self._random.permutation(len(chunk.folds))[: (self._most_steps - self.steps) * self.batch_size]
            sums += self._learn(chunk, order).numpy()
            self.steps += -(-len(order) // self.batch_size)
            if self.is_capped:
                break
        pieces = np.array_split(self._held, -(-len(self._held) // _JUDGED_AT_ONCE))
        held_out = sum(float(self._judge(self._sample, rows)) for rows in pieces) / len(self._held)
        return {"loss": float(sums[0] / sums[1]), "held_out_loss": held_out}


def _any_rows(column: Any) -> tf.TypeSpec:
    if isinstance(column, tf.RaggedTensor):
        return tf.RaggedTensorSpec([None, None], column.dtype)
    return tf.TensorSpec([None, *column.shape[1:]], column.dtype)


def fit(model: Model, pool: Pool, sample: tuple[pa.Table, Array], settings: Settings) -> list[dict[str, float]]:
    """Leave the model with the weights of its best epoch, and return each epoch's losses."""
    training, history = _Training(model, pool, sample, settings), list[dict[str, float]]()
    patience = max(2, math.ceil(_PATIENCE / math.ceil(pool.rows / training.batch_size)))
    best, best_weights, mark, last_gain = math.inf, None, math.inf, 0
    # The command line sends sys.stderr to a log file while a pipeline runs.
    hidden = not (sys.__stderr__ and sys.__stderr__.isatty())
    with tqdm(desc="Training", unit=" epochs", file=sys.__stderr__, disable=hidden, leave=False) as bar:
        for epoch in range(1, settings.epochs + 1):
            losses = training.epoch()
            if not all(map(math.isfinite, losses.values())):
                raise PlanError(f"Training diverged in epoch {epoch}.", "Lower the learning rate.")
            history.append({"epoch": epoch, **losses})
            loss = losses["held_out_loss"]
            bar.set_postfix_str(f"held-out loss {loss:.4f}", refresh=False)
            bar.update()
            if loss < best:
                best, best_weights = loss, model.network.get_weights()
            if loss < mark - _LEAST_GAIN:
                mark, last_gain = loss, epoch
            if epoch - last_gain >= patience or training.is_capped:
                break
    model.network.set_weights(best_weights)
    return history
