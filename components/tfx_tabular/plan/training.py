"""Fit a plan to data."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from tfx_tabular.engines import Engine, LocalEngine
from tfx_tabular.engines.base import Feed
from tfx_tabular.plan.applying import Applier, collect, write
from tfx_tabular.plan.fitted import FittedPlan
from tfx_tabular.plan.fitting import Fitting, most_rounds
from tfx_tabular.plan.labels import Locate
from tfx_tabular.plan.plan import Plan
from tfx_tabular.tables import files
from tfx_tabular.tables.column import Batch
from tfx_tabular.tables.dataset import Dataset, Rows
from tfx_tabular.tables.layout import Expected
from tfx_tabular.tables.reading import Reading
from tfx_tabular.tables.writing import check_output

Result = TypeVar("Result")


def open_training(plan: Plan, data: Any) -> Dataset:
    dataset = Dataset.open(data, plan.source, Expected(list(plan.needs)))
    dataset.require(plan.needs)
    return dataset


def run_rounds(fitting: Fitting, measure: Callable[[Fitting], Any], locate: Locate) -> Fitting:
    while not fitting.done:
        fitting = fitting.advance(measure(fitting), locate)
    return fitting


def train(
    plan: Plan,
    dataset: Dataset,
    then: Callable[[Applier, Feed[Batch], Engine], Result] | None,
    skip_unlabeled: bool = False,
    cache: "files.PathLike | None" = None,
    engine: Engine | None = None,
) -> tuple[FittedPlan, Result | None]:
    """Fit, and hand the training rows to `then`."""
    runner = engine or LocalEngine()

    def finish(fitting: Fitting, rows: Rows, feed: Feed[Batch]) -> tuple[FittedPlan, Result | None]:
        fitted = FittedPlan.of(fitting, Reading.of(rows))
        applier = Applier(plan.wiring, fitted.program, skip_unlabeled, fitting)
        return fitted, then(applier, feed, runner) if then else None

    def job(rows: Rows) -> tuple[FittedPlan, Result | None]:
        feed = runner.keep(rows) if then or most_rounds(plan) > 1 else rows
        start = Fitting.start(plan, rows.types, skip_unlabeled)
        fitting = run_rounds(start, lambda it: runner.reduce(feed, it.measure, "Fitting"), dataset.place)
        return finish(fitting, rows, feed)

    if cache is None:
        return runner.typed(dataset, list(plan.needs), plan.needs, job)
    from tfx_tabular.plan.incremental import StatisticsCache

    dataset.check_declared()
    kept = StatisticsCache(dataset, runner, os.fspath(cache))
    rows = Rows(dataset, dataset.decide(kept.evidence(list(plan.needs)), plan.needs), False, plan.needs)
    start = Fitting.start(plan, rows.types, skip_unlabeled)
    return finish(run_rounds(start, lambda it: kept.measure(it, rows), dataset.place), rows, rows)


def fit(plan: Plan, data: Any, *, transformed: "files.PathLike | None" = None, **options: Any) -> FittedPlan:
    """With `transformed`, the training features are written there too."""
    dataset = open_training(plan, data)
    if transformed is None:
        return train(plan, dataset, None, **options)[0]
    out = os.fspath(transformed)
    check_output(out, dataset.paths)
    return train(plan, dataset, lambda applier, feed, engine: write(applier, feed, engine, out), **options)[0]


def fit_apply(plan: Plan, data: Any, **options: Any) -> tuple[FittedPlan, Any]:
    dataset = open_training(plan, data)
    return train(plan, dataset, lambda applier, feed, _: collect(applier, feed, dataset), **options)
