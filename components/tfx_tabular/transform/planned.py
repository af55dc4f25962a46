"""A plan as the preprocessing of TabularTransform."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from tfx_tabular.errors import DataError, PlanError, quote
from tfx_tabular.ops.categories import Listed
from tfx_tabular.ops.program import columns_of
from tfx_tabular.ops.vectors import OneHot
from tfx_tabular.plan.applying import Applier
from tfx_tabular.plan.fitted import FittedPlan
from tfx_tabular.plan.fitting import Fitting
from tfx_tabular.plan.incremental import StatisticsCache
from tfx_tabular.plan.plan import Plan
from tfx_tabular.plan.training import run_rounds
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.dataset import Dataset, Rows
from tfx_tabular.tables.examples import Examples, example_column
from tfx_tabular.tables.part import Cells
from tfx_tabular.tables.reading import Reading
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.types import DATE, INTEGER, NUMBER, TEXT, ColumnType
from tfx_tabular.transform.preprocessing import Applied, FitRequest

FOLDER = "plan"
"""Where a TransformGraph keeps its fitted plan."""


class Planned:
    def __init__(self, text: str) -> None:
        self._plan = Plan.from_yaml(text)

    def fit(self, request: FitRequest) -> "_Fitted":
        plan, engine = self._plan, request.engine
        # TabularExampleGen has already applied the reading settings; another ExampleGen has not.
        dataset = replace(request.dataset, source=Source() if request.reading else plan.source)
        dataset.require(plan.needs)
        rows = Rows(dataset, self._types(request, dataset))
        splits = [split.name for split in request.analyzed for _ in split.dataset.parts]
        cache = request.cache_out and StatisticsCache(
            dataset, engine, request.cache_out, [*filter(None, [request.cache_in])]
        )
        feed = engine.keep(rows)
        state = run_rounds(
            Fitting.start(plan, rows.types),
            lambda it: cache.measure(it, rows) if cache else engine.reduce(feed, it.measure, "Fitting"),
            lambda key, _: f"split {quote(splits[key >> 32])}",
        )
        fitted = FittedPlan.of(state, replace(request.reading or Reading(plan.source, {}), types=rows.types))
        fitted.export(request.graph)
        fitted.save(f"{request.graph}/{FOLDER}")
        return _Fitted(Applier(plan.wiring, fitted.program, training=state), dataset.source, request.fractional)

    def _types(self, request: FitRequest, dataset: Dataset) -> dict[str, ColumnType]:
        needs = self._plan.needs
        if request.reading is None or not needs.keys() <= request.reading.types.keys():
            return dataset.decide(request.engine.survey(dataset, list(needs)), needs)
        types = {}
        for name, need in needs.items():
            found = request.reading.types[name]
            if need in (TEXT, DATE) and found.kind != need:
                found = ColumnType(need, found.is_list)
            types[name] = replace(found, stored="float") if found.kind == NUMBER else found
        return types


@dataclass(frozen=True)
class _Fitted:
    applier: Applier
    source: Source
    fractional: frozenset[str] = frozenset()

    def require(self, dataset: Dataset) -> None:
        dataset.require(self.applier.program.columns)

    def apply(self, loaded: Examples, split: str, analyzed: bool) -> Applied:
        applier = self.applier if analyzed else replace(self.applier, training=None)
        rows = Rows(Dataset((), self.source), applier.program.columns)
        cells = Cells(loaded.columns, loaded.rows)
        batch, count = applier.prepare(rows.convert(loaded.shard, cells, lambda _: f"Split {quote(split)}"))
        if count.unlabeled:
            raise count.error(applier.wiring, applier.program, lambda *_: f"split {quote(split)}")
        features = {name: example_column(column) for name, column in applier.program.run(batch).items()}
        for name, node in applier.program.outputs.items():
            if applier.program.types[node].kind == INTEGER and features[name].values.type == pa.float32():
                problem = f"Split {quote(split)}: feature {quote(name)} has fractions here, but not in the latest span."
                raise DataError(problem, "Declare its column a number under the `types` of the plan's `source`.")
        return Applied(dict(self._raw(loaded)), features)

    def _raw(self, loaded: Examples) -> Iterator[tuple[str, Column]]:
        """For statistics, which need a column to be of one type wherever it has values."""
        for name, array in loaded.columns.items():
            column = Column.of(array)
            if pa.types.is_integer(column.values.type) and name in self.fractional:
                column = column.with_values(column.values.cast(pa.float32(), safe=False))
            if not pa.types.is_nested(column.values.type):
                yield name, column if pa.types.is_null(column.values.type) else example_column(column)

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
