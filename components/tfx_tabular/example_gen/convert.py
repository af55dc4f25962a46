"""Turn tables into the splits of an Examples artifact."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfx_tabular.engines import Engine
from tfx_tabular.errors import DataError, nearest, quote
from tfx_tabular.ops.program import Program
from tfx_tabular.plan.fitting import Fitting
from tfx_tabular.plan.labels import RowCount, labeled
from tfx_tabular.plan.plan import Plan
from tfx_tabular.plan.wiring import Wiring
from tfx_tabular.tables import files
from tfx_tabular.tables.cells import fold
from tfx_tabular.tables.column import Batch
from tfx_tabular.tables.dataset import Dataset, Rows
from tfx_tabular.tables.examples import PARQUET, example_column, write_examples
from tfx_tabular.tables.hashing import hash_rows
from tfx_tabular.tables.layout import Expected
from tfx_tabular.tables.reading import Reading
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.types import ANYTHING, TEXT


@dataclass(frozen=True)
class Conversion:
    inputs: Mapping[str, Sequence[str]]
    """The files of each input split."""
    buckets: Mapping[str, int] = field(default_factory=dict)
    """If given, there is one input, and its rows go to these splits by their hash."""
    split_by: str | None = None
    source: Source = field(default_factory=Source)
    form: str = PARQUET
    needs: Mapping[str, str | None] = field(default_factory=dict)
    """Columns that must be there, and what they are needed as."""
    plan: Plan | None = None
    """It tells which labels are valid. Faults in the columns that it does not use need not stop the run."""
    label: str | None = None
    skip_unlabeled: bool = False

    @property
    def splits(self) -> list[str]:
        return list(self.buckets or self.inputs)


@dataclass(frozen=True)
class Converted:
    rows: dict[str, int]
    skipped: int
    reading: Reading


def convert(job: Conversion, folders: Mapping[str, str], engine: Engine) -> Converted:
    """Write each split into its folder. All splits get the same column types."""
    required = [*dict.fromkeys([*job.needs, *filter(None, [job.label, job.split_by])])]
    opened = {name: Dataset.open(list(paths), job.source, Expected(required)) for name, paths in job.inputs.items()}
    dataset = Dataset(tuple(part for one in opened.values() for part in one.parts), job.source)
    input_of = [name for name, one in opened.items() for _ in one.parts]
    dataset.require(required)
    columns = _columns(dataset, required, job.plan is not None, engine)
    dataset.require(columns)
    needs = {name: job.needs.get(name, ANYTHING if job.plan else None) for name in columns}

    def clear() -> None:
        for folder in folders.values():
            files.remove(folder)

    def write(rows: Rows) -> Converted:
        clear()
        writer = _Writer(job, input_of, dict(folders), *_label_rule(job, rows))
        results = list(engine.map(rows.without_nested(), writer, "Writing examples"))
        counts = sum((Counter(result["rows"]) for result in results), Counter[str]())
        total = sum((RowCount(**result["count"]) for result in results), RowCount())
        skipped = total.unlabeled
        if skipped and not job.skip_unlabeled:
            raise total.error(writer.wiring, writer.program, dataset.place)
        for split in job.splits:
            if not counts[split]:
                hint = "The table is too small to split by hash; give each split its own file." if job.buckets else ""
                raise DataError(f"The {split} split has no rows.", hint if counts else "")
        return Converted({split: counts[split] for split in job.splits}, skipped, Reading.of(rows.without_nested()))

    try:
        return engine.typed(dataset, columns, needs, write)
    except BaseException:
        clear()
        raise


def _columns(dataset: Dataset, required: list[str], only_shared: bool, engine: Engine) -> list[str]:
    """The dataset's columns, with the required ones spelled as they were asked for."""
    named = [part.names for part in dataset.parts if part.names is not None]
    names = named[0] if named else list(engine.survey(dataset, None))
    if only_shared:
        shared = [set(map(fold, others)) for others in named]
        names = [name for name in names if all(fold(name) in others for others in shared)]
    spelled = {fold(name): name for name in required if name not in names}
    columns = [name if name in required else spelled.get(fold(name), name) for name in names]
    for name in required:
        if name not in columns:
            raise DataError(f"No record of {dataset.parts[0].name} has the key {quote(name)}. {nearest(name, names)}")
    return columns


def _label_rule(job: Conversion, rows: Rows) -> tuple[Wiring, Program]:
    """The plan's, or else only that a label is not blank."""
    if job.plan and job.plan.wiring.label_column == job.label:
        return job.plan.wiring, Fitting.start(job.plan, {name: rows.types[name] for name in job.plan.needs}).program
    name = job.label or next(iter(rows.without_nested().types))
    plan = Plan({name: ["strip"] if rows.types[name].kind == TEXT else []}, job.label)
    return plan.wiring, Fitting.start(plan, {name: rows.types[name]}).program


@dataclass(frozen=True)
class _Writer:
    job: Conversion
    input_of: Sequence[str]
    folders: Mapping[str, str]
    wiring: Wiring
    program: Program

    def __call__(self, batch: Batch) -> dict[str, Any]:
        batch, count = labeled(self.wiring, self.program, batch)
        rows = {}
        for split, part in self._split(batch).items():
            if part.rows:
                columns = {name: example_column(column) for name, column in part.columns.items()}
                write_examples(self.folders[split], batch.key, self.job.form, columns, part.rows)
                rows[split] = part.rows
        return {"rows": rows, "count": vars(count)}

    def _split(self, batch: Batch) -> dict[str, Batch]:
        job = self.job
        if not job.buckets:
            return {self.input_of[batch.key >> 32]: batch}
        hashed = {job.split_by: batch.columns[job.split_by]} if job.split_by else batch.columns
        ends = np.cumsum(list(job.buckets.values()))
        bucket = (hash_rows(hashed, batch.rows) % np.uint64(ends[-1])).astype(np.int64)
        place = np.searchsorted(ends, bucket, side="right")
        return {split: batch.take(np.flatnonzero(place == at)) for at, split in enumerate(job.buckets)}
