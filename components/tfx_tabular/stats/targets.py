"""Sums of the label by token and fold, and the draws that put rows into folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tfx_tabular.stats.base import Statistic, element_keys, groups, sums
from tfx_tabular.tables.arrays import Array, numbers, to_numpy
from tfx_tabular.tables.column import Column


def _grouped(keys: pa.Array, places: Array, cells: Array, counts: Array, totals: Array) -> pa.Table:
    span = int(cells.max(initial=0)) + 1
    pairs, which = np.unique(places.astype(np.int64) * span + cells, return_inverse=True)
    counts, totals = sums(which, counts, len(pairs)), sums(which, totals, len(pairs))
    return pa.table({"token": keys.take(pairs // span), "cell": pairs % span, "count": counts, "sum": totals})


@dataclass(frozen=True)
class TargetSums(Statistic):
    """From a column, the label and the draws. A cell is a fold, or with classes `class * folds + fold`."""

    folds: int
    by_class: bool

    grows = True

    def of(self, *columns: Column) -> pa.Table:
        column, label, draws = columns
        flat = Column(column.values, column.codes)
        keys, places = element_keys(flat, flat)
        rows = column.row_ids
        target = label.spread(numbers(label.values))[rows]
        cells = folds_of(draws, self.folds)[rows] + (target.astype(np.int64) * self.folds if self.by_class else 0)
        return _grouped(keys, places, cells, np.ones(len(rows), np.int64), target)

    def merge(self, partials: Sequence[pa.Table]) -> pa.Table:
        table = pa.concat_tables(partials)
        return _grouped(*groups(table["token"]), *(to_numpy(table[name]) for name in ("cell", "count", "sum")))

    def finish(self, trimmed: Sequence[pa.Table]) -> pa.Table:
        return pa.concat_tables(trimmed).sort_by([("token", "ascending"), ("cell", "ascending")])


def folds_of(draws: Column, folds: int) -> Array:
    return draws.spread(to_numpy(draws.values)) % folds


@dataclass(frozen=True)
class Repeats(Statistic):
    """From row hashes and the batch's key: for a row that several batches hold, its copies in earlier batches.

    A row's fold comes from its content, so that order and sharding do not matter. Equal rows must then be dealt
    round the folds in turn: were they all in one fold, their out-of-fold mean would give their label away.
    """

    grows = True

    def of(self, *columns: Column) -> pa.Table:
        hashes, counts = np.unique(to_numpy(columns[0].values), return_counts=True)
        return pa.table({"hash": hashes, "batch": np.full(len(hashes), columns[1].values[0].as_py()), "count": counts})

    def merge(self, partials: Sequence[pa.Table]) -> pa.Table:
        return pa.concat_tables(partials)

    def trim(self, complete: pa.Table) -> pa.Table:
        table = complete.sort_by([("hash", "ascending"), ("batch", "ascending")])
        earlier = _running(to_numpy(table["hash"]), to_numpy(table["count"]))
        return table.set_column(2, "count", pa.array(earlier)).filter(earlier > 0)

    def finish(self, trimmed: Sequence[pa.Table]) -> pa.Table:
        return pa.concat_tables(trimmed).sort_by([("batch", "ascending"), ("hash", "ascending")]).combine_chunks()


def _running(sorted_keys: Array, counts: Array) -> Array:
    """For each entry, the sum of the counts before it that have the same key."""
    before = np.cumsum(counts) - counts
    return before - before[np.searchsorted(sorted_keys, sorted_keys)]


def draws(hashes: Array, batch: int, repeats: pa.Table) -> Array:
    """A number for each row, from its hash and from how many equal rows came before it."""
    order = np.argsort(hashes, kind="stable")
    copies = np.empty(len(hashes), np.int64)
    copies[order] = _running(hashes[order], np.ones(len(hashes), np.int64))
    start, end = np.searchsorted(to_numpy(repeats["batch"]), [batch, batch + 1])
    if end > start:
        known, earlier = to_numpy(repeats["hash"])[start:end], to_numpy(repeats["count"])[start:end]
        place = np.searchsorted(known, hashes).clip(max=len(known) - 1)
        copies += np.where(known[place] == hashes, earlier[place], 0)
    return (hashes >> 8) + copies
