"""A plan as the preprocessing of TabularTransform."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tfx_tabular.errors import PlanError, quote
from tfx_tabular.ops.categories import Listed
from tfx_tabular.ops.program import columns_of
from tfx_tabular.ops.vectors import OneHot
from tfx_tabular.plan import fitting as rounds
from tfx_tabular.plan.applying import Applier
from tfx_tabular.plan.fitted import FittedPlan
from tfx_tabular.plan.incremental import StatisticsCache
from tfx_tabular.plan.plan import Plan
from tfx_tabular.tables.arrays import whole
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.dataset import Dataset, Rows
from tfx_tabular.tables.examples import example_column
from tfx_tabular.tables.part import Cells, Part, Shard
from tfx_tabular.tables.reading import Reading
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.types import DATE, NUMBER, TEXT, ColumnType
from tfx_tabular.transform.preprocessing import Applied, Fitting

FOLDER = "plan"
"""Where a TransformGraph keeps its fitted plan."""


class Planned:
    def __init__(self, text: str) -> None:
        self._plan = Plan.from_yaml(text)

    def fit(self, fitting: Fitting) -> "_Fitted":
        plan, engine = self._plan, fitting.engine
        # TabularExampleGen has already applied the reading settings; another ExampleGen has not.
        dataset = replace(fitting.dataset, source=Source() if fitting.reading else plan.source)
        dataset.require(plan.needs)
        rows = Rows(dataset, self._types(fitting, dataset))
        splits = [split.name for split in fitting.analyzed for _ in split.dataset.parts]
        cache = fitting.cache_out and StatisticsCache(
            dataset, engine, fitting.cache_out, [*filter(None, [fitting.cache_in])]
        )
        feed, state = engine.keep(rows), rounds.Fitting.start(plan, rows.types)
        while not state.done:
            results = cache.measure(state, rows) if cache else engine.reduce(feed, state.measure, "Fitting")
            state = state.advance(results, lambda key, _: f"split {quote(splits[key >> 32])}")
        fitted = FittedPlan.of(state, replace(fitting.reading or Reading(plan.source, {}), types=rows.types))
        fitted.export(fitting.graph)
        fitted.save(f"{fitting.graph}/{FOLDER}")
        return _Fitted(Applier(plan.wiring, fitted.program, training=state), dataset.source)

    def _types(self, fitting: Fitting, dataset: Dataset) -> dict[str, ColumnType]:
        needs = self._plan.needs
        if fitting.reading is None or not needs.keys() <= fitting.reading.types.keys():
            return dataset.decide(fitting.engine.survey(dataset, list(needs)), needs)
        types = {}
        for name, need in needs.items():
            found = fitting.reading.types[name]
            if need in (TEXT, DATE) and found.kind != need:
                found = ColumnType(need, found.is_list)
            types[name] = replace(found, stored="float") if found.kind == NUMBER else found
        return types


class _Loaded(NamedTuple):
    shard: Shard
    cells: Cells

    @property
    def key(self) -> int:
        return self.shard.key

    @property
    def rows(self) -> int:
        return self.cells.rows


@dataclass(frozen=True)
class _Feed:
    parts: Sequence[Part]

    def load(self, shard: Shard) -> _Loaded:
        cells = shard.part.read(shard.payload, None)
        return _Loaded(shard, Cells({name: whole(array) for name, array in cells.columns.items()}, cells.rows))


@dataclass(frozen=True)
class _Fitted:
    applier: Applier
    source: Source

    def feed(self, dataset: Dataset) -> _Feed:
        dataset.require(self.applier.program.columns)
        return _Feed(dataset.parts)

    def apply(self, loaded: _Loaded, split: str, analyzed: bool) -> Applied:
        applier = self.applier if analyzed else replace(self.applier, training=None)
        rows = Rows(Dataset((), self.source), applier.program.columns)
        batch, count = applier.prepare(rows.convert(loaded.shard, loaded.cells, lambda _: f"Split {quote(split)}"))
        if count.unlabeled:
            raise count.error(applier.wiring, applier.program, lambda *_: f"split {quote(split)}")
        raw = {name: Column.of(array) for name, array in loaded.cells.columns.items()}
        return Applied(_stored(raw), _stored(applier.program.run(batch)))

    def feature_of(self, label: str) -> str:
        wiring = self.applier.wiring
        made = [name for name, node in wiring.outputs.items() if label in columns_of([node])]
        if len(made) != 1:
            problem = f"Exactly one of the plan's features must come from the label {quote(label)}; {len(made)} do."
            raise PlanError(problem, "A served model has no label to compute others from.")
        return made[0]

    def classes_of(self, feature: str) -> list[str]:
        node = self.applier.wiring.outputs[feature]
        node = node.inputs[0] if isinstance(node.op, OneHot) else node
        return self.applier.program.fits[node.key].index.tokens.to_pylist() if isinstance(node.op, Listed) else []


def _stored(columns: Mapping[str, Column]) -> dict[str, Column]:
    return {name: example_column(column) for name, column in columns.items()}
