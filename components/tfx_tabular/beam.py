"""Plans inside your own Beam pipeline."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.utils.shared import Shared

from tfx_tabular.engines.beam.merging import MergeStatistics, finished
from tfx_tabular.errors import PlanError
from tfx_tabular.ops.program import columns_of
from tfx_tabular.plan import folder
from tfx_tabular.plan.applying import Applier
from tfx_tabular.plan.fitted import FittedPlan
from tfx_tabular.plan.fitting import Fitting, most_rounds
from tfx_tabular.plan.plan import Plan
from tfx_tabular.tables import files
from tfx_tabular.tables.arrays import table_from_bytes, table_to_bytes, whole
from tfx_tabular.tables.column import Batch
from tfx_tabular.tables.dataset import Dataset, Rows, Survey, merge_evidence
from tfx_tabular.tables.evidence import Evidence
from tfx_tabular.tables.frames import Frame
from tfx_tabular.tables.part import SHARD_ROWS, Shard
from tfx_tabular.tables.reading import Reading
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.types import ColumnType

_BATCH_ROWS = 10_000


class Preprocess(beam.PTransform):
    """Fits a plan and applies it, or applies one that was fitted before.

    Elements are dicts, Rows or Arrow batches, and come out as the same kind. Fitting needs a bounded collection.

    Args:
        plan: The plan to fit, or its path.
        write_artifact_location: The folder that gets the fitted plan.
        read_artifact_location: The folder of a fitted plan to apply, in place of the two above.
        keep: Input columns to keep beside the features, or True for all that no feature replaces.
        skip_unlabeled: Leave out rows whose label is missing or unknown. The `unlabeled_rows` metric counts them.
    """

    def __init__(
        self,
        plan: Any = None,
        *,
        write_artifact_location: "files.PathLike | None" = None,
        read_artifact_location: "files.PathLike | None" = None,
        keep: bool | Sequence[str] = (),
        skip_unlabeled: bool = False,
    ) -> None:
        super().__init__()
        if (plan is None) == (read_artifact_location is None) or (write_artifact_location and plan is None):
            raise PlanError("Give a plan, with write_artifact_location to store it, or read_artifact_location alone.")
        self._plan = None if plan is None else Plan.of(plan)
        self._write = write_artifact_location and files.absolute(write_artifact_location)
        self._read = read_artifact_location and files.absolute(read_artifact_location)
        self._keep = keep if isinstance(keep, bool) else (keep,) if isinstance(keep, str) else tuple(keep)
        self._skip = skip_unlabeled
        if self._write:
            folder.check_folder(os.fspath(self._write), [])
        if self._read:
            FittedPlan.load(self._read)

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        chunks = rows | "Batch" >> beam.ParDo(_Chunks())
        if self._plan is None:
            return chunks | "Apply" >> beam.ParDo(_Apply(self._keep, self._skip, os.fspath(self._read or "")))
        if self._plan.wiring.has_folds:
            # Folds depend on the batches' random keys, which must not change when a runner retries.
            chunks |= "FixKeys" >> beam.Reshuffle()
        state = _fit(chunks, self._plan, self._skip)
        if location := self._write:
            state | "Save" >> beam.Map(lambda fitting: _fitted(fitting).save(location))
        return chunks | "Apply" >> beam.ParDo(_Apply(self._keep, self._skip), beam.pvalue.AsSingleton(state))


@dataclass(frozen=True)
class _Chunk:
    """Some elements as one table."""

    data: Any
    as_rows: bool
    key: int

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.data, list):
            return _Chunk, (self.data, self.as_rows, self.key)
        # Arrow would pickle a slice with all the rows that it was cut from.
        return _unpacked, (table_to_bytes(pa.table(self.data)), isinstance(self.data, pa.Table), self.key)

    def dataset(self, source: Source) -> Dataset:
        return Dataset((_InBatch(self.data),), source)

    def evidence(self, plan: Plan) -> dict[str, Evidence]:
        dataset = self.dataset(plan.source)
        dataset.require(plan.needs)
        return Survey(dataset, list(plan.needs)).load(next(dataset.shards()))

    def batch(self, source: Source, types: Mapping[str, ColumnType]) -> Batch:
        dataset = self.dataset(source)
        dataset.require(types)
        return replace(Rows(dataset, types).load(Shard(dataset.parts[0], 0, 0, 0)), key=self.key)


def _unpacked(content: bytes, as_table: bool, key: int) -> _Chunk:
    table = table_from_bytes(content)
    return _Chunk(table if as_table else table.to_batches()[0], False, key)


class _InBatch(Frame):
    name = "A batch"

    def place(self, shard: int, row: int) -> str:
        return "In a batch"


class _Chunks(beam.DoFn):
    def start_bundle(self) -> None:
        self._held: dict[tuple[Any, Any, bool], list[Mapping[str, Any]]] = {}

    def process(
        self, element: Any, window: Any = beam.DoFn.WindowParam, time: Any = beam.DoFn.TimestampParam
    ) -> Iterator[Any]:
        if isinstance(element, pa.Table | pa.RecordBatch):
            starts = range(0, element.num_rows, SHARD_ROWS)
            yield from (_chunk(element.slice(start, SHARD_ROWS), False) for start in starts)
            return
        as_row = hasattr(element, "_asdict")
        # Elements share a batch only with those of the same window and time, so that they keep both.
        place = window, time, as_row
        self._held.setdefault(place, []).append(element._asdict() if as_row else element)
        if len(self._held[place]) >= _BATCH_ROWS:
            yield _chunk(self._held.pop(place), as_row)

    def finish_bundle(self) -> Iterator[Any]:
        for (window, time, as_row), records in self._held.items():
            yield beam.utils.windowed_value.WindowedValue(_chunk(records, as_row), time, [window])


def _chunk(data: Any, as_rows: bool) -> _Chunk:
    return _Chunk(data, as_rows, uuid.uuid4().int >> 66)


def _fit(chunks: beam.PCollection, plan: Plan, skip: bool) -> beam.PCollection:
    """A collection that holds the finished Fitting."""

    def start(evidence: Mapping[str, Evidence]) -> Fitting:
        found = {name: evidence.get(name, Evidence()) for name in plan.needs}
        return Fitting.start(plan, Dataset((), plan.source).decide(found, plan.needs), skip)

    def measure(chunk: _Chunk, fitting: Fitting) -> Iterable[Any]:
        return [] if fitting.done else [fitting.measure(chunk.batch(plan.source, fitting.columns))]

    def advance(fitting: Fitting, results: Iterable[tuple[str, bytes]]) -> Fitting:
        return fitting if fitting.done else fitting.advance(finished(results))

    bounded = chunks | "OneWindow" >> beam.WindowInto(beam.window.GlobalWindows())
    state = (
        bounded
        | "Survey" >> beam.Map(lambda chunk: chunk.evidence(plan))
        | "MergeSurveys" >> beam.CombineGlobally(merge_evidence)
        | "Start" >> beam.Map(start)
    )
    for number in range(1, most_rounds(plan) + 1):
        results = (
            bounded
            | f"Measure{number}" >> beam.FlatMap(measure, beam.pvalue.AsSingleton(state))
            | f"Merge{number}" >> MergeStatistics()
        )
        state = state | f"Advance{number}" >> beam.Map(advance, beam.pvalue.AsIter(results))
    return state


def _fitted(fitting: Fitting) -> FittedPlan:
    return FittedPlan.of(fitting, Reading(fitting.plan.source, fitting.columns))


class _Apply(beam.DoFn):
    def __init__(self, keep: bool | tuple[str, ...], skip: bool, location: str = "") -> None:
        self._keep, self._skip, self._location, self._shared = keep, skip, location, Shared()
        self._unlabeled = beam.metrics.Metrics.counter("tfx_tabular", "unlabeled_rows")

    def setup(self) -> None:
        if self._location:
            self._stored = self._shared.acquire(lambda: FittedPlan.load(self._location))

    def process(self, chunk: _Chunk, fitting: Fitting | None = None) -> Iterator[Any]:
        if fitting:
            applier = Applier(fitting.plan.wiring, fitting.program, self._skip, fitting)
            yield from self._apply(chunk, applier, fitting.plan.source)
            return
        stored = self._stored
        applier, label = Applier(stored.plan.wiring, stored.program, self._skip), stored.program.label
        unlabeled = replace(applier, program=stored.program.without_label())
        if isinstance(chunk.data, list):
            # Whether a record gets the label's feature must not depend on which others share its batch.
            groups = [
                (applier, [it for it in chunk.data if label in it]),
                (unlabeled, [it for it in chunk.data if label not in it]),
            ]
        else:
            groups = [(applier if label and chunk.dataset(Source()).has(label) else unlabeled, chunk.data)]
        for chosen, data in groups:
            if len(data):
                yield from self._apply(replace(chunk, data=data), chosen, stored.reading.source)

    def _apply(self, chunk: _Chunk, applier: Applier, source: Source) -> Iterator[Any]:
        program = applier.program
        names = program.columns if applier.training else columns_of(program.outputs.values())
        batch, count = applier.prepare(chunk.batch(source, {name: program.columns[name] for name in names}))
        self._unlabeled.inc(applier.check(count, ()).unlabeled)
        table = pa.concat_tables(applier.tables(batch))
        if not isinstance(chunk.data, list):
            given = chunk.data if batch.picked is None else chunk.data.take(batch.picked)
            chunk.dataset(source).require(() if isinstance(self._keep, bool) else self._keep)
            columns = {name: given[name] for name in self._kept(given.schema.names)} | dict(
                zip(table.column_names, table.columns, strict=True)
            )
            yield (
                pa.table(columns)
                if isinstance(chunk.data, pa.Table)
                else pa.record_batch({name: whole(it) for name, it in columns.items()})
            )
            return
        records = chunk.data if batch.picked is None else [chunk.data[row] for row in batch.picked]
        for record, features in zip(records, table.to_pylist(), strict=True):
            merged = {name: record[name] for name in self._kept(record)} | features
            yield beam.Row(**merged) if chunk.as_rows else merged

    def _kept(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self._keep is True or name in (self._keep or ())]
