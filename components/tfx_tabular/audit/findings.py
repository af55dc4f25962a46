"""Run the audit's checks, and put what they find into words. Problems block the push; warnings do not."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from tfx_tabular.audit import scans, skew
from tfx_tabular.audit.subject import TRAIN, Audited, Subject
from tfx_tabular.engines import Engine
from tfx_tabular.errors import plural, quote
from tfx_tabular.plan.fitted import FittedPlan
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.dataset import Rows
from tfx_tabular.trainer.features import read_features

# The share of a split that may repeat training rows, beyond what chance explains.
MOST_REPEATS = 0.01


def audit(audited: Audited, engine: Engine, sample_rows: int) -> tuple[dict[str, Any], FittedPlan]:
    """The findings, and the fitted plan that holds the training distributions."""
    checks = _Checks(audited, engine, sample_rows)
    splits = {split: checks.of_split(split) for split in audited.raw}
    found = {"problems": checks.problems, "warnings": checks.warnings, "splits": splits}
    return {**found, "sources": checks.subject.sources}, checks.subject.baseline


class _Checks:
    """Each check adds its sentences to `problems` or `warnings`, and gives its figures."""

    def __init__(self, audited: Audited, engine: Engine, sample_rows: int) -> None:
        self._audited, self._engine, self._sample_rows = audited, engine, sample_rows
        self.subject, self._replay = Subject(audited, engine), skew.Replay(audited.model)
        # tf.Transform stores a ragged or sparse output under other names than its own.
        self._outputs = {feature.column: name for name, feature in read_features(audited.graph).items()}
        self.problems: list[str] = []
        self.warnings: list[str] = []

    def of_split(self, split: str) -> dict[str, Any]:
        label = self.subject.label
        stored_as = next((column for column, name in self._outputs.items() if name == label["feature"]), None)
        before = scans.scan(self._audited.raw[split], self._engine)
        after = scans.scan(self._audited.transformed[split], self._engine, stored_as, len(label.get("classes", ())))
        if not before.total:
            self.warnings.append(f"The {split} split has no rows.")
        return {
            "rows": before.total,
            **self._values(split, after),
            **self._skew(split, before, after),
            "features": self._drift(split) if before.total else [],
            **self._repeats(split, before.total),
        }

    def _values(self, split: str, scan: scans.Scan) -> dict[str, Any]:
        not_finite = {self._outputs.get(name, name): rows for name, rows in sorted(scan.not_finite.items())}
        self.problems += [
            f"Feature {quote(name)} is NaN or infinite in {plural(rows, 'row')} in the {split} split."
            for name, rows in not_finite.items()
        ]
        if scan.classless:
            label, rows = quote(self.subject.label["feature"]), plural(scan.classless, "row")
            self.problems.append(f"The label {label} has no class in {rows} in the {split} split.")
        return {"not_finite": not_finite, "classless": scan.classless}

    def _skew(self, split: str, before: scans.Scan, after: scans.Scan) -> dict[str, Any]:
        nothing = {"replayed": 0, "skew": [], "sigmoids": {}}
        if before.total != after.total:
            self.problems.append(
                f"Preprocessing turned {plural(before.total, 'row')} into {after.total:,} in the {split} split, "
                "so they cannot be replayed."
            )
        if before.total != after.total or not before.total:
            return nothing
        raw, count = self._audited.raw[split], min(self._sample_rows, before.total)
        rows = np.sort(np.random.default_rng(0).choice(before.total, count, replace=False))
        sample = scans.pick(raw, self._engine, before, rows)
        sample.pop(self.subject.label["column"], None)
        picked = scans.pick(self._audited.transformed[split], self._engine, after, rows)
        features = {name: picked[column] for column, name in self._outputs.items() if column in picked}
        features |= self.subject.serving_values(raw, sample, count)
        try:
            served = self._replay(sample, count)
        except skew.Refused as refusal:
            self.problems.append(f"The model refuses raw rows of the {split} split: {refusal}")
            return nothing
        found = skew.compare(sorted({*self.subject.served, *served}), features, served, count)
        self.problems += [
            f"Skew: feature {quote(it.feature)} differs in {it.rows:,} of {plural(count, 'row')} replayed from the "
            f"{split} split, first with {quote(it.trained)} in training and {quote(it.served)} in serving."
            for it in found
        ]
        sigmoids = self._sigmoids(sample, features) if split == TRAIN and not self.subject.is_plan else {}
        return {"replayed": count, "skew": list(map(asdict, found)), "sigmoids": sigmoids}

    def _sigmoids(self, sample: Mapping[str, Column], features: Mapping[str, Column]) -> dict[str, str]:
        """Only a column without a range falls into it, so a sigmoid of any other is meant."""
        profiles = self.subject.baseline.profiles
        rangeless = {name for name, it in profiles.items() if it["missing"] or it.get("min") == it.get("max")}
        found = {
            name: column
            for name, feature in features.items()
            for column in self.subject.sources.get(name, ())
            if column in rangeless and column in sample and skew.is_sigmoid(sample[column], feature)
        }
        self.warnings += [
            f"Feature {quote(name)} is the sigmoid of column {quote(column)}. tf.Transform's min-max scalers give "
            "that for a column that is constant or holds NaN."
            for name, column in found.items()
        ]
        return found

    def _drift(self, split: str) -> list[dict[str, Any]]:
        found = self.subject.baseline.check_rows(self.subject.rows(self._audited.raw[split]), self._engine)
        self.warnings += [
            f"Drift in the {split} split: {quote(it.feature)}: {alarm}." for it in found for alarm in it.alarms
        ]
        return list(map(asdict, found))

    def _repeats(self, split: str, rows: int) -> dict[str, Any]:
        if split == TRAIN or not rows:
            return {"repeated": None, "too_many_repeats": False}
        types = {name: it for name, it in self.subject.reading.types.items() if name != self.subject.label["column"]}
        found = scans.repeats(Rows(self._audited.raw[TRAIN], types), self._audited.raw[split], self._engine)
        # Where columns have few values, a fresh row finds its like in training as often as a training row does.
        trained = self.subject.baseline.rows
        share, usual = found.rows / rows, min(found.twins / trained, 1)
        chance = 4 * math.sqrt(usual * (1 - usual) * (1 / rows + 2 / trained))
        if too_many := share - usual > max(MOST_REPEATS, chance):
            self.warnings.append(
                f"In the {split} split, {found.rows:,} of {plural(rows, 'row')} ({share:.1%}) repeat training rows, "
                "which may make its metrics look better than they are."
            )
        return {"repeated": found.rows, "too_many_repeats": too_many}
