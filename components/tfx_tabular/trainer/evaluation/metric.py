"""One TFMA metric for every task, so that a pipeline can be compiled before its task is known."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.metrics import metric_types

from tfx_tabular.trainer.metrics import Tally

ROWS, UNSCORED, SKILL = "example_count", "unscored_count", "skill"


@dataclass
class Scores:
    """How one model did on some rows."""

    tally: Tally = field(default_factory=Tally)
    trivial_loss: float = 0.0
    """The summed loss of the trivial predictor on the same rows."""
    unscored: int = 0

    def add(self, other: "Scores") -> "Scores":
        self.tally.add(other.tally)
        self.trivial_loss += other.trivial_loss
        self.unscored += other.unscored
        return self

    def metrics(self) -> dict[str, float]:
        """Skill is the share of the trivial predictor's loss that the model removes: 0 is none, and 1 is all."""
        if self.unscored:
            # Any model beats one that cannot answer.
            return {UNSCORED: self.unscored, SKILL: -math.inf}
        skill = 1 - self.tally.sums["loss"] / self.trivial_loss if self.trivial_loss else 0.0
        # TFMA fails a model if any slice lacks a metric that has a threshold, even one for all rows together.
        undefined = dict.fromkeys(["auc"] if self.tally.scored else ["rmse", "mae", "r2"], math.nan)
        return {ROWS: self.tally.rows, **undefined, **self.tally.metrics(), SKILL: float(skill)}


class TabularMetrics(metric_types.Metric):
    def __init__(self, name: str = "tabular_metrics") -> None:
        super().__init__(_computations, name=name)


def _computations(name: str, model_names: list[str]) -> list[metric_types.MetricComputation]:
    return [
        metric_types.MetricComputation([tfma.metrics.MetricKey(name, model)], [_Pick(model)], _Sum(model))
        for model in model_names
    ]


class _Pick(metric_types.Preprocessor):
    def __init__(self, model: str) -> None:
        super().__init__(name=f"scores_{model}")
        self._model = model

    def process(self, extracts: tfma.Extracts) -> Iterator[Scores]:
        yield extracts[tfma.constants.PREDICTIONS_KEY][self._model]


class _Sum(beam.CombineFn):
    def __init__(self, model: str) -> None:
        self._model = model

    def create_accumulator(self) -> Scores:
        return Scores()

    def add_input(self, total: Scores, scores: Scores) -> Scores:
        return total.add(scores)

    def merge_accumulators(self, totals: Iterable[Scores]) -> Scores:
        merged = Scores()
        for total in totals:
            merged.add(total)
        return merged

    def extract_output(self, total: Scores) -> dict[Any, float]:
        return {
            tfma.metrics.MetricKey(name, self._model, example_weighted=None): value
            for name, value in total.metrics().items()
        }
