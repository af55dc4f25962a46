"""Train the default model on transformed examples, and score it. This needs TensorFlow, and no TFX."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfx_tabular.errors import DataError, PlanError, listing, plural, quote
from tfx_tabular.tables.arrays import Array
from tfx_tabular.trainer.data import Pool, read_tables, tensors
from tfx_tabular.trainer.features import Feature, read_features
from tfx_tabular.trainer.fit import fit
from tfx_tabular.trainer.metrics import Tally
from tfx_tabular.trainer.model import Model
from tfx_tabular.trainer.raw import RawGraph
from tfx_tabular.trainer.settings import Settings
from tfx_tabular.trainer.target import Target, infer_label, label_feature
from tfx_tabular.transform.label import read_label

_SCORED_AT_ONCE = 4096


@dataclass(frozen=True)
class Trained:
    model: Model
    graph: RawGraph
    report: dict[str, Any]
    """The fields of metrics.json."""


def train(graph_folder: str, train_files: Sequence[str], eval_files: Sequence[str], settings: Settings) -> Trained:
    outputs = read_features(graph_folder)
    target = _target(graph_folder, outputs, train_files, settings)
    graph = RawGraph(graph_folder, target.description["column"], target.feature.name)
    if leaks := sorted(set(outputs) - {*graph.features, target.feature.name}):
        logging.warning("The model leaves out %s, which cannot be computed without the label.", listing(leaks))
    features = [outputs[name] for name in graph.features if outputs[name].dtype != tf.string]
    if not features:
        hint = "Text is passed through, and not learned from. Give it a vocabulary."
        raise PlanError("The preprocessing has no numeric output besides the label.", hint)
    wanted, labels = [*features, target.feature], _Labels(target)
    with tempfile.TemporaryDirectory() as scratch:
        pool = Pool(map(labels.keep_known, read_tables(train_files, wanted)), f"{scratch}/rows", settings.seed)
        labels.check(pool.rows)
        sample = next(pool.chunks(np.random.default_rng(settings.seed)))
        model = Model(features, target, tensors(sample[0], wanted), labels.total / pool.rows, settings.seed)
        history = fit(model, pool, sample, settings)
    own, trivial = Tally(), Tally()
    for truth, predicted in _predictions(model, eval_files):
        own.add(Tally.of(truth, predicted))
        trivial.add(Tally.of(truth, np.broadcast_to(model.trivial, predicted.shape)))
    if not own.rows:
        raise DataError("The eval split has no labelled rows.")
    report = {
        "task": target.task,
        "metrics": own.metrics(),
        "baseline": trivial.metrics(),
        "epochs": len(history),
        "best_epoch": min(history, key=lambda losses: losses["held_out_loss"])["epoch"],
        "history": history,
        "rows": {"train": pool.rows, "eval": own.rows, "unlabeled": labels.unknown},
    }
    return Trained(model, graph, report)


def _target(graph_folder: str, outputs: dict[str, Feature], train_files: Sequence[str], settings: Settings) -> Target:
    description = read_label(graph_folder)
    feature = label_feature(description["feature"] if description else settings.label, outputs)

    def shards() -> Iterator[Any]:
        for table in read_tables(train_files, [feature]):
            yield tensors(table, [feature])[feature.name]

    description = description or infer_label(feature, shards(), settings, graph_folder)
    for name, count in Counter(description.get("classes", ())).items():
        if count > 1:
            hint = "Strip the label before it is turned into an id."
            raise PlanError(f"The label has {count} classes that are all called {quote(name)}.", hint)
    return Target(description, feature)


class _Labels:
    """Counts the training labels as they pass."""

    def __init__(self, target: Target) -> None:
        self._target, self.unknown = target, 0
        self.total = np.zeros(len(target.classes) or ())

    def keep_known(self, table: pa.Table) -> pa.Table:
        target = self._target
        truth = target.truth(tensors(table, [target.feature])[target.feature.name]).numpy()
        known = target.is_known(truth)
        self.unknown += int((~known).sum())
        self.total += np.bincount(truth[known], minlength=len(self.total)) if target.classes else truth[known].sum()
        return table.filter(known)

    def check(self, rows: int) -> None:
        name = quote(self._target.description["column"])
        if rows < 2:
            raise DataError(f"The train split has {plural(rows, 'row')} with a usable label {name}; that is too few.")
        if self._target.classes and np.count_nonzero(self.total) < 2:
            only = quote(self._target.classes[self.total.argmax()])
            raise DataError(f"The label {name} is {only} in every training row, so there is nothing to learn.")
        if self.unknown:
            logging.warning(
                "Left out %s in which the label %s is no class or number.", plural(self.unknown, "row"), name
            )


def _predictions(model: Model, eval_files: Sequence[str]) -> Iterator[tuple[Array, Array]]:
    wanted = [*model.features, model.target.feature]
    for table in read_tables(eval_files, wanted):
        for start in range(0, len(table), _SCORED_AT_ONCE):
            features = tensors(table.slice(start, _SCORED_AT_ONCE), wanted)
            yield model.target.truth(features[model.target.feature.name]).numpy(), model(features).numpy()
