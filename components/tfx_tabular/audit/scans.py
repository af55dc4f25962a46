"""The audit's passes over whole splits."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from tfx_tabular.engines import Engine
from tfx_tabular.stats.base import Partial, Statistic, groups, sums
from tfx_tabular.tables.arrays import Array, numbers, table_from_bytes, table_to_bytes, to_numpy
from tfx_tabular.tables.column import Batch, Column
from tfx_tabular.tables.dataset import Dataset, Rows
from tfx_tabular.tables.examples import Examples, Stored, boxed, example_column
from tfx_tabular.tables.hashing import hash_rows


@dataclass
class Scan:
    rows: dict[int, int] = field(default_factory=dict)
    """By shard key."""
    not_finite: Counter[str] = field(default_factory=Counter)
    """For each feature, the rows that hold NaN or infinity."""
    classless: int = 0
    """Rows whose label is a one-hot of zeros, a negative id, or absent."""

    @property
    def total(self) -> int:
        return sum(self.rows.values())


@dataclass(frozen=True)
class _Faults:
    class_label: str | None

    def __call__(self, shard: Examples) -> dict[str, Any]:
        floats = {
            name: it
            for name, array in shard.columns.items()
            if pa.types.is_floating((it := Column.of(array)).values.type)
        }
        not_finite = {name: len(it.rows_with(~np.isfinite(numbers(it.values)))) for name, it in floats.items()}
        classless = 0
        if self.class_label in shard.columns:
            label = Column.of(shard.columns[self.class_label])
            totals = sums(label.row_ids, label.spread(numbers(label.values)), shard.rows)
            classless = int(np.where(label.lengths == 1, totals < 0, totals == 0).sum())
        return {"key": shard.key, "rows": shard.rows, "not_finite": not_finite, "classless": classless}


def scan(dataset: Dataset, engine: Engine, class_label: str | None = None) -> Scan:
    found = Scan()
    for shard in engine.map(Stored(dataset), _Faults(class_label), "Auditing"):
        found.rows[shard["key"]] = shard["rows"]
        found.not_finite += Counter(shard["not_finite"])
        found.classless += shard["classless"]
    return found


@dataclass(frozen=True)
class _Pick:
    wanted: Mapping[int, Array]

    def __call__(self, shard: Examples) -> str:
        columns = {name: Column.of(it) for name, it in shard.columns.items() if not pa.types.is_null(it.type)}
        picked = {name: boxed(example_column(it.take(self.wanted[shard.key]))) for name, it in columns.items()}
        return base64.b64encode(table_to_bytes(pa.table({**picked, "\0": self.wanted[shard.key]}))).decode()


def pick(dataset: Dataset, engine: Engine, scanned: Scan, rows: Array) -> dict[str, Column]:
    """Some rows of a split, by their numbers in rising order."""
    ends = np.cumsum(list(scanned.rows.values()))
    wanted = {
        key: rows[(rows >= end - count) & (rows < end)] - (end - count)
        for (key, count), end in zip(scanned.rows.items(), ends, strict=True)
    }
    tables = [table_from_bytes(base64.b64decode(it)) for it in engine.map(Stored(dataset), _Pick(wanted), "Sampling")]
    table = pa.concat_tables(tables, promote_options="permissive").drop_columns("\0")
    return dict(zip(table.column_names, map(Column.of, table.columns), strict=True))


@dataclass(frozen=True)
class _Overlap(Statistic):
    """From row hashes and a flag for training rows: how many other rows equal a training row."""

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
        return pa.table({"rows": [to_numpy(complete["other"])[to_numpy(complete["train"]) > 0].sum()]})


@dataclass(frozen=True)
class _Hashes:
    training_parts: int

    def __call__(self, batch: Batch) -> dict[str, Partial]:
        hashes = Column(pa.array(hash_rows(batch.columns, batch.rows).view(np.int64)))
        trained = Column(pa.array(np.full(batch.rows, batch.key >> 32 < self.training_parts)))
        return {"overlap": Partial(_Overlap(), _Overlap().of(hashes, trained))}


def repeated_rows(train: Rows, other: Dataset, engine: Engine) -> int:
    both = Rows(Dataset((*train.parts, *other.parts)), train.types)
    return int(to_numpy(engine.reduce(both, _Hashes(len(train.parts)), "Comparing splits")["overlap"]["rows"]).sum())
