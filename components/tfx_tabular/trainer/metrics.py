"""Metrics of predictions, from tallies that merge. The Trainer and the release gate both use them."""

import zlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from tfx_tabular.tables.arrays import Array

# AUC needs every row's probabilities. Beyond this many in all, it comes from a uniform sample of the rows.
AUC_CELLS = 1 << 24
_LEAST_PROBABILITY = float(np.finfo(np.float32).eps)


@dataclass
class Tally:
    rows: int = 0
    sums: Counter[str] = field(default_factory=Counter)
    mean: float = 0.0
    spread: float = 0.0
    """The sum of the squared distances of a regression's labels from their mean."""
    scored: list[tuple[Array, Array, Array]] = field(default_factory=list)
    """Class ids, probabilities, and a random rank by which rows are sampled."""
    cells: int = 0

    @classmethod
    def of(cls, labels: Array, predicted: Array) -> "Tally":
        """Class ids with a row of probabilities each, or numbers with numbers.

        A class that the model does not know has the id -1, and counts as a miss. A NaN label is left out.
        """
        if predicted.ndim == 2:
            return cls._of_classes(labels, predicted)
        known = np.isfinite(labels)
        truth = labels[known].astype(np.float64)
        if not len(truth):
            return cls()
        errors = predicted[known] - truth
        sums = Counter({"loss": (errors**2).sum(), "absolute": np.abs(errors).sum()})
        return cls(len(truth), sums, truth.mean(), truth.var() * len(truth))

    @classmethod
    def _of_classes(cls, labels: Array, probabilities: Array) -> "Tally":
        given = np.where(labels < 0, 0.0, probabilities[np.arange(len(labels)), labels].astype(np.float64))
        loss = -np.log(np.maximum(given, _LEAST_PROBABILITY)).sum()
        sums = Counter({"loss": loss, "correct": (probabilities.argmax(axis=1) == labels).sum()})
        ranks = np.random.default_rng(zlib.crc32(probabilities.tobytes())).random(len(labels), np.float32)
        return cls(len(labels), sums, scored=[(labels, probabilities, ranks)], cells=probabilities.size)

    def add(self, other: "Tally") -> "Tally":
        if not other.rows:
            return self
        rows, gap = self.rows + other.rows, other.mean - self.mean
        self.spread += other.spread + gap**2 * self.rows * other.rows / rows
        self.mean += gap * other.rows / rows
        self.rows = rows
        self.sums.update(other.sums)
        self.scored += other.scored
        self.cells += other.cells
        if self.cells > 2 * AUC_CELLS:
            self._sample()
        return self

    def _sample(self) -> tuple[Array, Array]:
        labels, probabilities, ranks = map(np.concatenate, zip(*self.scored, strict=True))
        if probabilities.size > AUC_CELLS:
            kept = np.argsort(ranks)[: AUC_CELLS // probabilities.shape[1]]
            labels, probabilities, ranks = labels[kept], probabilities[kept], ranks[kept]
        self.scored, self.cells = [(labels, probabilities, ranks)], probabilities.size
        return labels, probabilities

    @property
    def loss(self) -> float:
        """Log loss, or mean squared error."""
        return float(self.sums["loss"] / self.rows)

    def metrics(self) -> dict[str, float]:
        """AUC and R2 are left out where all labels are the same, since they then have no value."""
        if not self.rows:
            return {}
        found: dict[str, float | None]
        if self.scored:
            found = {"accuracy": self.sums["correct"] / self.rows, "auc": _auc(*self._sample()), "log_loss": self.loss}
        else:
            r2 = 1 - self.sums["loss"] / self.spread if self.spread else None
            found = {"rmse": self.loss**0.5, "mae": self.sums["absolute"] / self.rows, "r2": r2}
        return {name: float(value) for name, value in found.items() if value is not None}


def _auc(labels: Array, probabilities: Array) -> float | None:
    """Each class against the rest, averaged over the classes that occur."""
    areas = []
    for number in [1] if probabilities.shape[1] == 2 else np.unique(labels[labels >= 0]):
        positive = labels == number
        if positive.any() and not positive.all():
            others, own = np.sort(probabilities[~positive, number]), probabilities[positive, number]
            beaten = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
            areas.append(beaten.mean() / 2 / len(others))
    return float(np.mean(areas)) if areas else None
