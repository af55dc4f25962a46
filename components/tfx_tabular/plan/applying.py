"""Apply a fitted plan to batches, and gather or write the features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tfx_tabular.engines import Engine, LocalEngine
from tfx_tabular.engines.base import Feed
from tfx_tabular.errors import DataError
from tfx_tabular.ops.program import Program
from tfx_tabular.plan.fitting import Fitting
from tfx_tabular.plan.labels import RowCount, labeled
from tfx_tabular.plan.wiring import Wiring
from tfx_tabular.tables.column import Batch, Column
from tfx_tabular.tables.dataset import Dataset
from tfx_tabular.tables.frames import Frame
from tfx_tabular.tables.part import Part
from tfx_tabular.tables.turns import turn
from tfx_tabular.tables.types import IN_MEMORY
from tfx_tabular.tables.writing import Output

# Wide vectors are made for this many numbers at a time.
PIECE_NUMBERS = 1 << 24


@dataclass(frozen=True, eq=False)
class Applier:
    wiring: Wiring
    program: Program
    skip_unlabeled: bool = False
    training: Fitting | None = None
    """Set where the batches are those that the plan was fitted on."""

    def prepare(self, batch: Batch) -> tuple[Batch, RowCount]:
        return labeled(self.wiring, self.program, self.training.as_training(batch) if self.training else batch)

    def tables(self, batch: Batch) -> Iterator[pa.Table]:
        width = sum(self.program.types[node].width or 0 for node in self.program.outputs.values())
        step = max(1, PIECE_NUMBERS // max(width, 1))
        for start in range(0, batch.rows or 1, step):
            piece = batch if batch.rows <= step else batch.take(np.arange(start, min(start + step, batch.rows)))
            with turn(len(piece.columns)):
                tables = self.program.tables(self.program.run(piece))
            yield from tables

    def empty_table(self) -> pa.Table:
        columns = {
            name: Column(pa.nulls(0, IN_MEMORY[found.kind]), None, np.zeros(1, np.int64) if found.is_list else None)
            for name, found in self.program.columns.items()
        }
        return next(self.tables(Batch(columns, 0)))

    def check(self, count: RowCount, parts: Sequence[Part]) -> RowCount:
        if count.unlabeled and not self.skip_unlabeled:
            error = count.error(self.wiring, self.program, Dataset(tuple(parts)).place if parts else None)
            raise error if count.rows else DataError(f"{error} If the rows have no labels yet, remove that column.")
        return count


def stream(
    applier: Applier,
    feed: Feed[Batch],
    engine: LocalEngine,
    sink: Callable[[Any], object],
    render: Callable[[pa.Table], Any],
) -> RowCount:
    """Hand the features to `sink` in row order. After a row without a label, rows are only counted."""

    def work(batch: Batch) -> tuple[list[Any], RowCount]:
        batch, count = applier.prepare(batch)
        return list(map(render, applier.tables(batch))), count

    total = RowCount()
    for pieces, count in engine.map(feed, work, "Applying"):
        total += count
        for piece in pieces if applier.skip_unlabeled or not total.unlabeled else ():
            sink(piece)
    return applier.check(total, feed.parts)


def collect(applier: Applier, feed: Feed[Batch], dataset: Dataset) -> Any:
    """The features, as the kind of table that the data came in."""
    tables: list[pa.Table] = []
    stream(applier, feed, LocalEngine(), tables.append, lambda table: table)
    table = pa.concat_tables(tables or [applier.empty_table()], promote_options="permissive")
    if not isinstance(frame := dataset.parts[0], Frame):
        return table
    # Reading knows few types, so a column that no step or setting touches is handed back as it came.
    passed = {
        name: node.column
        for name, node in applier.program.outputs.items()
        if not (node.op or dataset.source.missing or dataset.declared(node.column))
    }
    return frame.like_original(table, passed)


@dataclass(frozen=True)
class _WritePart:
    applier: Applier
    output: Output

    def __call__(self, batch: Batch) -> dict[str, Any]:
        batch, count = self.applier.prepare(batch)
        if batch.rows and (self.applier.skip_unlabeled or not count.unlabeled):
            self.output.write_part(batch.key, self.applier.tables(batch))
        return vars(count)


def write(applier: Applier, feed: Feed[Batch], engine: Engine, path: str) -> RowCount:
    with Output.staged(path) as output:
        counts = [RowCount(**count) for count in engine.map(feed, _WritePart(applier, output), "Writing")]
        total = applier.check(sum(counts, RowCount()), feed.parts)
        output.check_parts(sum(bool(count.rows) for count in counts))
        if not total.rows:
            output.write_part(0, [applier.empty_table()])
    return total
