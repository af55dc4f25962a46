"""The one pass that transforms each shard, writes it, and measures it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from tfx_tabular.errors import DataError, PlanError, nearest, quote
from tfx_tabular.statistics_gen.measure import Totals, measure
from tfx_tabular.stats.base import Partial
from tfx_tabular.tables.examples import Examples, boxed, write_examples
from tfx_tabular.transform.label import Label
from tfx_tabular.transform.preprocessing import Applied, Fitted

BEFORE, AFTER = "before", "after"
ANALYZED, WRITTEN = "analyzed", "written"
"""The keys of two counts: (ANALYZED,) of rows, and (WRITTEN, folder) of files."""


class Route(NamedTuple):
    """What becomes of one part's rows."""

    split: str
    form: str
    analyzed: bool
    transformed: bool
    folder: str | None
    """Where they are written, if they are."""


@dataclass(frozen=True)
class Apply:
    fitted: Fitted
    routes: Sequence[Route]
    """One for each part of the dataset."""
    label: Label | None
    statistics: bool

    def transform(self, loaded: Examples) -> tuple[Route, Applied, int]:
        """Also the number of rows that come out, since a preprocessing_fn may leave some out."""
        route = self.routes[loaded.key >> 32]
        applied = self.fitted.apply(loaded, route.split, route.analyzed)
        return route, applied, len(next(iter(applied.features.values())).lengths)

    def __call__(self, loaded: Examples) -> dict[Any, Partial]:
        route, (raw, features), rows = self.transform(loaded)
        found: dict[Any, Partial] = {}
        if route.folder:
            write_examples(route.folder, loaded.key, route.form, features, rows)
            found[WRITTEN, route.folder] = Totals().partial(files=1)
        if not loaded.rows:
            return found
        if route.analyzed:
            found[ANALYZED,] = Totals().partial(rows=loaded.rows)
        if label := self.label:
            if label.column not in raw:
                raise DataError(f"The label {quote(label.column)} is not in the schema. {nearest(label.column, raw)}")
            if label.feature not in features:
                problem = f"Preprocessing has no output for the label {quote(label.feature)}."
                raise PlanError(f"{problem} {nearest(label.feature, features)}")
            found.update(label.measure(raw[label.column], features[label.feature], route.split, route.analyzed))
        if self.statistics and route.analyzed:
            found.update(measure(raw, loaded.rows, BEFORE))
        if self.statistics and route.transformed and rows:
            found.update(measure(features, rows, AFTER))
        return found


def record_batches(apply: Apply, loaded: Examples) -> dict[str, list[pa.RecordBatch]]:
    """A shard before and after, in the form that TFDV reads."""
    route, applied, _ = apply.transform(loaded)
    sides = {BEFORE: (applied.raw, route.analyzed), AFTER: (applied.features, route.transformed)}
    return {
        side: [pa.record_batch({name: boxed(column) for name, column in columns.items()})] if wanted else []
        for side, (columns, wanted) in sides.items()
    }
