"""Quantiles, from weighted values.

They are exact up to 2 * POINTS distinct values. Beyond that, a full level is thinned to POINTS values and moves up
a level. Each level adds a rank error of at most 1 / POINTS, and a trillion rows need fewer than 27 levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tfx_tabular.stats.base import Statistic, element_keys, groups, sums
from tfx_tabular.tables.arrays import Array, numbers, offsets_of, to_numpy
from tfx_tabular.tables.column import Column

POINTS = 1 << 14


def _distinct(values: Array, weights: Array | None) -> tuple[Array, Array]:
    if weights is None:
        return np.unique(values, return_counts=True)
    found, places = np.unique(values, return_inverse=True)
    return found, sums(places, weights, len(found))


def _thin(values: Array, weights: Array) -> tuple[Array, Array]:
    ranks = np.cumsum(weights)
    kept = np.unique(np.append(np.searchsorted(ranks, np.linspace(0, ranks[-1], POINTS)), len(ranks) - 1))
    return values[kept], np.diff(ranks[kept], prepend=0)


def _settle(values: Array, weights: Array | None, levels: Array | None) -> list[Array]:
    """Values, weights and levels, with no level too full."""
    pieces, level = [], 0
    rising: tuple[Array, Array] | None = None
    while level == 0 or rising is not None or (levels is not None and level <= levels.max(initial=0)):
        if levels is not None:
            assert weights is not None
            here = values[levels == level], weights[levels == level]
            found = _distinct(*(here if rising is None else map(np.concatenate, zip(here, rising, strict=True))))
        else:
            found = rising or _distinct(values, weights)
        rising = _thin(*found) if len(found[0]) > 2 * POINTS else None
        if rising is None:
            pieces.append((*found, np.full(len(found[0]), level, np.int8)))
        level += 1
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]


def _table(values: Array, weights: Array, levels: Array) -> pa.Table:
    return pa.table({"value": values, "weight": weights, "level": levels})


def _arrays(table: pa.Table) -> tuple[Array, Array, Array]:
    return to_numpy(table["value"]), to_numpy(table["weight"]), to_numpy(table["level"])


@dataclass(frozen=True)
class Quantiles(Statistic):
    """Over the finite values."""

    def of(self, *columns: Column) -> pa.Table:
        (column,) = columns
        return self.weighted(numbers(column.values), None if column.codes is None else column.weights)

    def weighted(self, values: Array, weights: Array | None) -> pa.Table:
        used = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
        return _table(*_settle(values[used] + 0.0, None if weights is None else weights[used], None))

    def merge(self, partials: Sequence[pa.Table]) -> pa.Table:
        return _table(*_settle(*_arrays(pa.concat_tables(partials))))


@dataclass(frozen=True)
class QuantilesByKey(Statistic):
    """Quantiles of one column for each token of another."""

    grows = True

    def of(self, *columns: Column) -> pa.Table:
        column, by = columns
        keys, places = element_keys(column, by)
        values = column.spread(numbers(column.values))
        used = np.isfinite(values)
        count = int(used.sum())
        return _by_key(keys, places[used], values[used] + 0.0, np.ones(count, np.int64), np.zeros(count, np.int8))

    def merge(self, partials: Sequence[pa.Table]) -> pa.Table:
        table = pa.concat_tables(partials)
        return _by_key(*groups(table["token"]), *_arrays(table))


def _by_key(keys: pa.Array, places: Array, values: Array, weights: Array, levels: Array) -> pa.Table:
    order = np.lexsort((values, levels, places))
    places, values, weights, levels = places[order], values[order], weights[order], levels[order]
    fresh = np.ones(len(order), bool)
    fresh[1:] = (np.diff(places) != 0) | (values[1:] != values[:-1]) | (np.diff(levels) != 0)
    weights = sums(np.cumsum(fresh) - 1, weights, int(fresh.sum()))
    places, values, levels = places[fresh], values[fresh], levels[fresh]
    full = np.bincount(places, minlength=len(keys)) > 2 * POINTS
    small = ~full[places]
    tables = [_table(values[small], weights[small], levels[small]).add_column(0, "token", keys.take(places[small]))]
    for place in np.flatnonzero(full):
        own = places == place
        table = _table(*_settle(values[own], weights[own], levels[own]))
        tables.append(table.add_column(0, "token", keys.take(np.full(len(table), place))))
    return pa.concat_tables(tables)


class Ranked:
    """The values of a result in order, for each key. A result without keys has one group."""

    def __init__(self, table: pa.Table, places: Array | None = None, size: int = 1) -> None:
        values, weights, _ = _arrays(table)
        places = np.zeros(len(values), np.intp) if places is None else places
        order = np.lexsort((values, places))
        self.values, self._ends = values[order], np.cumsum(weights[order])
        self.counts = sums(places, weights, size)
        self._before = offsets_of(self.counts)[:-1]

    def at_rank(self, ranks: Array) -> Array:
        """Ranks count from 0 within each group."""
        found = np.searchsorted(self._ends, self._before + ranks, side="right")
        return self.values.take(found, mode="clip") if len(self.values) else np.full(len(found), np.nan)

    def quantile(self, share: float) -> Array:
        """Interpolated between neighbours, as NumPy does."""
        rank = share * np.maximum(self.counts - 1, 0)
        below, above = self.at_rank(np.floor(rank)), self.at_rank(np.ceil(rank))
        return below + (above - below) * (rank - np.floor(rank))

    def boundaries(self, buckets: int) -> Array:
        """The values that open the second to the last of some equal buckets, as tf.Transform picks them."""
        return self.at_rank(np.arange(1, buckets) * self.counts[0] // buckets)

    def count_below(self, edges: Array) -> Array:
        return np.append(0, self._ends)[np.searchsorted(self.values, edges)]

    def count_up_to(self, edges: Array) -> Array:
        return np.append(0, self._ends)[np.searchsorted(self.values, edges, side="right")]
