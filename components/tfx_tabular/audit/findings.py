"""Run the audit's checks, and put what they find into words. Problems block the push; warnings do not."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfx_tabular import stored
from tfx_tabular.audit import scans, skew
from tfx_tabular.engines import Engine
from tfx_tabular.errors import DataError, listing, plural, quote
from tfx_tabular.ops.program import ancestry
from tfx_tabular.plan.fitted import FittedPlan
from tfx_tabular.plan.fitting import Fitting
from tfx_tabular.plan.plan import Plan
from tfx_tabular.plan.training import run_rounds
from tfx_tabular.tables import files
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.dataset import Dataset, Rows
from tfx_tabular.tables.examples import example_column
from tfx_tabular.tables.part import Cells, Shard
from tfx_tabular.tables.reading import Reading
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.types import TEXT
from tfx_tabular.transform.planned import FOLDER

TRAIN = "train"
MOST_REPEATS, MOST_TOKENS = 0.01, 100_000


@dataclass(frozen=True)
class Audited:
    raw: Mapping[str, Dataset]
    transformed: Mapping[str, Dataset]
    reading: Reading | None
    graph: str
    model: str

    def about(self, name: str) -> dict[str, Any]:
        path = f"{self.model}/assets.extra/{name}"
        if not files.exists(path):
            raise DataError(f"{self.model} is not a model that tfx-tabular exported, so it cannot be audited.")
        return stored.load(files.read(path), path)


def audit(audited: Audited, engine: Engine, sample_rows: int) -> tuple[dict[str, Any], FittedPlan]:
    """The findings, and the fitted plan that holds the training distributions."""
    if TRAIN not in audited.raw:
        raise DataError(f"The audit needs a split called {TRAIN}; found {listing(audited.raw)}.")
    label, is_plan = audited.about("label.json"), files.exists(f"{audited.graph}/{FOLDER}")
    train = audited.raw[TRAIN]
    reading = audited.reading or Reading(Source(), train.decide(engine.survey(train, None), {}))
    baseline = FittedPlan.load(f"{audited.graph}/{FOLDER}") if is_plan else _describe(audited, reading, engine)
    unlabeled = Rows(train, {name: it for name, it in reading.types.items() if name != label["column"]})
    replay, splits = skew.Replay(audited.model), {}
    problems: list[str] = []
    warnings: list[str] = []
    for split, raw in audited.raw.items():
        made, where = audited.transformed[split], f"in the {split} split"
        before, after = (
            scans.scan(raw, engine),
            scans.scan(made, engine, label["feature"] if "classes" in label else None),
        )
        problems += [
            f"Feature {quote(name)} is NaN or infinite in {plural(it, 'row')} {where}."
            for name, it in after.not_finite.items()
        ]
        if after.classless:
            problems.append(
                f"The label {quote(label['feature'])} has no class in {plural(after.classless, 'row')} {where}."
            )
        rows = np.sort(np.random.default_rng(0).choice(before.total, min(sample_rows, before.total), replace=False))
        skewed: list[skew.Skew] = []
        if before.total != after.total:
            problems.append(
                f"Preprocessing turned {before.total:,} rows into {after.total:,} {where}, so they cannot be replayed."
            )
        else:
            sample, features = scans.pick(raw, engine, before, rows), scans.pick(made, engine, after, rows)
            features.pop(label["feature"], None)
            features |= _serving_values(baseline, raw, sample, len(rows))
            try:
                skewed = skew.compare(features, replay(sample, len(rows)), len(rows))
            except ValueError as error:
                problems.append(f"The model refuses raw rows {where}: {error}")
            problems += [
                f"Skew: feature {quote(it.feature)} differs in {it.rows:,} of {plural(len(rows), 'row')} replayed {where}, "
                f"first with {quote(it.trained)} in training and {quote(it.served)} in serving."
                for it in skewed
            ]
            for feature, column in skew.sigmoids(sample, features).items() if split == TRAIN and not is_plan else ():
                warnings.append(
                    f"Feature {quote(feature)} is the sigmoid of column {quote(column)}. tf.Transform's min-max "
                    "scalers give that for a column that is constant or holds NaN."
                )
        drift = baseline.check_rows(Rows(raw, baseline.reading.types), engine)
        warnings += [f"Drift {where}: {quote(it.feature)}: {alarm}." for it in drift for alarm in it.alarms]
        repeated = None if split == TRAIN else scans.repeated_rows(unlabeled, raw, engine)
        if repeated and repeated > MOST_REPEATS * before.total:
            share = f"{plural(repeated, 'row')} ({repeated / before.total:.1%})"
            warnings.append(
                f"{share} {where} repeat training rows, which may make its metrics look better than they are."
            )
        splits[split] = {
            "rows": before.total,
            "replayed": len(rows),
            "skew": list(map(dataclasses.asdict, skewed)),
            "not_finite": dict(after.not_finite),
            "classless": after.classless,
            "repeated": repeated,
            "features": list(map(dataclasses.asdict, drift)),
        }
    return {"problems": problems, "warnings": warnings, "splits": splits}, baseline


def _describe(audited: Audited, reading: Reading, engine: Engine) -> FittedPlan:
    """For a preprocessing_fn: a plan that only learns the distributions of the columns that the model reads."""
    train = audited.raw[TRAIN]
    types = {name: reading.types[name] for name in audited.about("inputs.json")["columns"] if name in reading.types}
    plain = Plan(dict.fromkeys(types, []), source=reading.source)
    rows = Rows(train, types)

    def fit(plan: Plan) -> Fitting:
        return run_rounds(Fitting.start(plan, types), train, lambda it: engine.reduce(rows, it.measure, "Describing"))

    filled = {name for name, profile in fit(plain).profiles.items() if profile["count"]}
    listed = [{"vocabulary": {"top_k": MOST_TOKENS}}]
    steps = {name: listed if found.kind == TEXT and name in filled else [] for name, found in types.items()}
    return FittedPlan.of(fit(Plan(steps, source=reading.source)), replace(reading, types=types))


def _serving_values(fitted: FittedPlan, raw: Dataset, sample: Mapping[str, Column], rows: int) -> dict[str, Column]:
    """Training rows hold out-of-fold target encodings, so the model is held to the plan's serving values."""
    outputs = fitted.program.outputs
    folded = {name: node for name, node in outputs.items() if any(it.training_inputs for it in ancestry([node]))}
    if not folded:
        return {}
    cells = Cells({name: column.to_arrow() for name, column in sample.items()}, rows)
    batch = Rows(Dataset(()), fitted.reading.types).convert(
        Shard(raw.parts[0], 0, 0, None), cells, lambda _: "A sampled row"
    )
    return {name: example_column(it) for name, it in replace(fitted.program, outputs=folded).run(batch).items()}
