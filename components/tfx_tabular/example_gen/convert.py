"""Turn tables into the splits of an Examples artifact."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tfx_tabular.engines import Engine
from tfx_tabular.errors import DataError, listing, nearest, quote
from tfx_tabular.ops.program import Program
from tfx_tabular.plan.fitting import Fitting
from tfx_tabular.plan.labels import RowCount, labeled
from tfx_tabular.plan.plan import Plan
from tfx_tabular.plan.wiring import Wiring
from tfx_tabular.tables import files
from tfx_tabular.tables.cells import fold
from tfx_tabular.tables.column import Batch
from tfx_tabular.tables.dataset import Dataset, Rows
from tfx_tabular.tables.examples import PARQUET, example_column, finish_split, write_examples
from tfx_tabular.tables.hashing import hash_rows
from tfx_tabular.tables.layout import Expected
from tfx_tabular.tables.reading import Reading
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.types import ANYTHING, NESTED, TEXT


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

    @property
    def required(self) -> list[str]:
        return [*dict.fromkeys([*self.needs, *filter(None, [self.label, self.split_by])])]


@dataclass(frozen=True)
class Converted:
    rows: dict[str, int]
    skipped: int
    reading: Reading
    nested: list[str]
    """The columns that were left out."""


def convert(job: Conversion, folders: Mapping[str, str], engine: Engine) -> Converted:
    """Write each split into its folder. All splits get the same columns and types."""
    opened = {name: Dataset.open(list(paths), job.source, Expected(job.required)) for name, paths in job.inputs.items()}
    dataset = Dataset(tuple(part for one in opened.values() for part in one.parts), job.source)
    input_of = [name for name, one in opened.items() for _ in one.parts]
    dataset.require(job.required)
    columns = _columns(job, dataset, engine)
    needs = {name: job.needs.get(name, ANYTHING if job.plan else None) for name in columns}

    def clear() -> None:
        for folder in folders.values():
            files.remove(folder)

    def write(rows: Rows) -> Converted:
        clear()
        nested, rows = _nested(job, rows), rows.without_nested()
        writer = _Writer(job, input_of, dict(folders), *_label_rule(job, rows))
        results = list(engine.map(rows, writer, "Writing examples"))
        total = sum((RowCount(**result["count"]) for result in results), RowCount())
        if total.unlabeled and not job.skip_unlabeled:
            raise total.error(writer.wiring, writer.program, dataset.place)
        sizes = {split: [it["rows"][split] for it in results if split in it["rows"]] for split in job.splits}
        for split, written in sizes.items():
            if not written:
                hint = "The table is too small to split by hash; give each split its own file."
                raise DataError(f"The {split} split has no rows.", hint if job.buckets and total.rows else "")
            finish_split(folders[split], job.form, len(written))
        return Converted({split: sum(it) for split, it in sizes.items()}, total.unlabeled, Reading.of(rows), nested)

    try:
        return engine.typed(dataset, columns, needs, write)
    except BaseException:
        clear()
        raise


def _columns(job: Conversion, dataset: Dataset, engine: Engine) -> list[str]:
    """The columns of all files, with the required ones spelled as they were asked for."""
    headers = [part.names for part in dataset.parts if part.names is not None]
    names = list(headers[0]) if headers else []
    if not job.plan:
        # A plan says which columns matter. Without one, a column that a later file lacks may be a misspelled one.
        dataset.require(names)
    records = tuple(part for part in dataset.parts if part.names is None)
    for others in [*headers[1:], *([engine.survey(replace(dataset, parts=records), None)] if records else [])]:
        known, respelled = set(names), set(map(fold, set(names).difference(others)))
        names += [name for name in others if name not in known and fold(name) not in respelled]
    spelled = {fold(name): name for name in job.required if name not in names}
    columns = [name if name in job.required else spelled.get(fold(name), name) for name in names]
    for name in job.required:
        if name not in columns:
            raise DataError(f"No record of {dataset.parts[0].name} has the key {quote(name)}. {nearest(name, names)}")
    return columns


def _nested(job: Conversion, rows: Rows) -> list[str]:
    """The nested columns. They can be left out only where it is known that nothing needs them."""
    nested = [name for name, found in rows.types.items() if found.kind == NESTED]
    if refused := [name for name in nested if name in job.required or not job.needs]:
        hint = "Flatten them into columns or plain lists"
        if not set(refused).intersection(job.required):
            hint += ", or name the columns that you need: with --plan or --schema, or in Python `plan` or `columns`"
        raise DataError(f"Examples cannot hold the nested values of {listing(refused)}.", f"{hint}.")
    return nested


def _label_rule(job: Conversion, rows: Rows) -> tuple[Wiring, Program]:
    """The plan's, or else only that a label is not blank."""
    if job.plan and job.plan.wiring.label_column == job.label:
        return job.plan.wiring, Fitting.start(job.plan, {name: rows.types[name] for name in job.plan.needs}).program
    name = job.label or next(iter(rows.types))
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
