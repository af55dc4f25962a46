"""The audit's passes over whole splits."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfx_tabular.engines import Engine
from tfx_tabular.stats.base import Partial, Statistic, groups, sums
from tfx_tabular.tables.arrays import Array, numbers, table_from_bytes, table_to_bytes, to_numpy
from tfx_tabular.tables.column import Batch, Column
from tfx_tabular.tables.dataset import Dataset, Rows
from tfx_tabular.tables.examples import Examples, Stored, boxed, example_column
from tfx_tabular.tables.hashing import hash_rows

# Keeps the row count of a shard that has no features.
_ROW = "\0"


@dataclass
class Scan:
    rows: dict[int, int] = field(default_factory=dict)
    """By shard key."""
    not_finite: Counter[str] = field(default_factory=Counter)
    """For each feature, the rows that hold NaN or infinity."""
    classless: int = 0
    """Rows whose label is a one-hot of zeros, an id of no class, or absent."""

    @property
    def total(self) -> int:
        return sum(self.rows.values())


@dataclass(frozen=True)
class _Faults:
    label: str | None
    classes: int

    def __call__(self, shard: Examples) -> dict[str, Any]:
        columns = _columns(shard)
        not_finite = {
            name: len(column.rows_with(~np.isfinite(numbers(column.values))))
            for name, column in columns.items()
            if pa.types.is_floating(column.values.type)
        }
        classless = self._classless(columns.get(self.label), shard.rows) if self.label and self.classes else 0
        return {"key": shard.key, "rows": shard.rows, "not_finite": not_finite, "classless": classless}

    def _classless(self, label: Column | None, rows: int) -> int:
        if label is None:
            return rows
        totals = sums(label.row_ids, label.spread(numbers(label.values)), rows)
        return rows - int(np.where(label.lengths == 1, (totals >= 0) & (totals < self.classes), totals > 0).sum())


def _columns(shard: Examples) -> dict[str, Column]:
    return {name: Column.of(array) for name, array in shard.columns.items() if array.null_count < len(array)}


def scan(dataset: Dataset, engine: Engine, label: str | None = None, classes: int = 0) -> Scan:
    found = Scan()
    for shard in engine.map(Stored(dataset), _Faults(label, classes), "Auditing"):
        found.rows[shard["key"]] = shard["rows"]
        found.not_finite += Counter(shard["not_finite"])
        found.classless += shard["classless"]
    return found


@dataclass(frozen=True)
class _Pick:
    wanted: Mapping[int, Array]

    def __call__(self, shard: Examples) -> str:
        rows = self.wanted[shard.key]
        taken = {name: column.take(rows) for name, column in _columns(shard).items()}
        # A stored NaN must stay one, which `example_column` would make a missing value.
        picked = {
            name: boxed(it if it.values.type == pa.float32() else example_column(it)) for name, it in taken.items()
        }
        return base64.b64encode(table_to_bytes(pa.table({**picked, _ROW: rows}))).decode()


def pick(dataset: Dataset, engine: Engine, scanned: Scan, rows: Array) -> dict[str, Column]:
    """Some rows of a split, by their numbers in rising order."""
    ends = np.cumsum(list(scanned.rows.values()))
    wanted = {
        key: rows[(rows >= end - count) & (rows < end)] - (end - count)
        for (key, count), end in zip(scanned.rows.items(), ends, strict=True)
    }
    tables = [table_from_bytes(base64.b64decode(it)) for it in engine.map(Stored(dataset), _Pick(wanted), "Sampling")]
    table = pa.concat_tables(tables, promote_options="permissive").drop_columns(_ROW)
    columns = zip(table.column_names, map(Column.of, table.columns), strict=True)
    # Integers of one span and floats of another have become float64.
    return {name: example_column(it) if it.values.type == pa.float64() else it for name, it in columns}


class Repeats(NamedTuple):
    rows: int
    """The rows of another split that equal a training row."""
    twins: int
    """The training rows that equal another training row."""


@dataclass(frozen=True)
class _Overlap(Statistic):
    """From row hashes and a flag for training rows: the fields of `Repeats`."""

    grows = True

    def of(self, *columns: Column) -> pa.Table:
        hashes, trained = columns[0].values, to_numpy(columns[1].values).astype(np.int64)
        return self.merge([pa.table({"hash": hashes, "train": trained, "other": 1 - trained})])

    def merge(self, partials: Sequence[pa.Table]) -> pa.Table:
        table = pa.concat_tables(partials)
        hashes, places = groups(table["hash"])
        counts = {name: sums(places, to_numpy(table[name]), len(hashes)) for name in ("train", "other")}
        return pa.table({"hash": hashes, **counts})

    def trim(self, complete: pa.Table) -> pa.Table:
        train, other = to_numpy(complete["train"]), to_numpy(complete["other"])
        return pa.table({"rows": [other[train > 0].sum()], "twins": [train[train > 1].sum()]})


@dataclass(frozen=True)
class _Hashes:
    training_parts: int

    def __call__(self, batch: Batch) -> dict[str, Partial]:
        hashes = Column(pa.array(hash_rows(batch.columns, batch.rows).view(np.int64)))
        trained = Column(pa.array(np.full(batch.rows, batch.key >> 32 < self.training_parts)))
        return {"overlap": Partial(_Overlap(), _Overlap().of(hashes, trained))}


def repeats(train: Rows, other: Dataset, engine: Engine) -> Repeats:
    both = Rows(Dataset((*train.parts, *other.parts)), train.types)
    found = engine.reduce(both, _Hashes(len(train.parts)), "Comparing splits")["overlap"]
    return Repeats(*(int(to_numpy(found[name]).sum()) for name in Repeats._fields))
