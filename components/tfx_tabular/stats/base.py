"""The contract of a statistic."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from tfx_tabular.tables.arrays import Array, distinct, tokens, whole
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.hashing import hash_values


@dataclass(frozen=True)
class Statistic(ABC):
    """A hashable value, so that steps which ask for the same one share it.

    Partial results are Arrow tables. They can be stored, shuffled and spooled without pickles.
    """

    grows: ClassVar[bool] = False
    """Whether it has a row for each distinct value of its first column. Engines then merge it in partitions."""

    @abstractmethod
    def of(self, *columns: Column) -> pa.Table:
        """The partial result of one batch."""

    @abstractmethod
    def merge(self, partials: Sequence[pa.Table]) -> pa.Table:
        """One partial result from one or more."""

    def trim(self, complete: pa.Table) -> pa.Table:
        """Drop what the result will not need, from a partition whose keys occur in no other."""
        return complete

    def finish(self, trimmed: Sequence[pa.Table]) -> pa.Table:
        """The result, from all the partitions."""
        return pa.concat_tables(trimmed)

    def compute(self, partials: Sequence[pa.Table]) -> pa.Table:
        return self.finish([self.trim(self.merge(partials))])


class Partial(NamedTuple):
    statistic: Statistic
    table: pa.Table


def partition(table: pa.Table, count: int) -> list[pa.Table]:
    """Rows with the same first column go to the same place, on every machine."""
    place = (hash_values(whole(table.column(0))) >> np.uint64(40)).astype(np.uint32) % count
    ordered = table.take(np.argsort(place.astype(np.uint16), kind="stable"))
    sizes = np.bincount(place, minlength=count)
    return [ordered.slice(start, size) for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True)]


def groups(keys: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """The distinct keys, and each key's place among them."""
    return distinct(whole(keys))


def element_keys(column: Column, by: Column) -> tuple[pa.Array, Array]:
    """The distinct tokens of the single-valued column `by`, and the one that goes with each element of `column`."""
    by = by.encoded()
    keys, place = groups(tokens(by.values))
    per_row = by.spread(place)
    return keys, per_row if column.offsets is None else np.repeat(per_row, column.lengths)


def sums(places: Array, weights: Array, size: int) -> Array:
    """Totals by group. Counts stay exact up to 2**53."""
    return np.bincount(places, weights, size).astype(weights.dtype if weights.dtype != bool else np.int64)
