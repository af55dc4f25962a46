"""A column of a batch, held so that work on its values is done once for each distinct one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_tabular.tables.arrays import Array, distinct, offsets_of, ranges, string_buffers, to_numpy, whole
from tfx_tabular.tables.types import STRING, is_list


@dataclass(frozen=True, eq=False)
class Column:
    """Rows are made of elements, and each element points at a value. Values may repeat, be null or go unused."""

    values: pa.Array
    codes: Array | None = None
    """For each element, its place in `values`. None where the values are the elements."""
    offsets: Array | None = None
    """For a list column, where each row's elements start, and the end. None where each row is one element."""
    absent: Array | None = None
    """For a list column, the rows that are null and not just empty."""

    @classmethod
    def of(cls, array: pa.Array | pa.ChunkedArray) -> "Column":
        array = whole(array)
        if is_list(array.type):
            lengths = to_numpy(pc.list_value_length(array).fill_null(0))
            inner = array.flatten()
            elements = cls(inner) if is_list(inner.type) else cls.of(inner)
            absent = to_numpy(array.is_null()) if array.null_count else None
            return cls(elements.values, elements.codes, offsets_of(lengths), absent)
        if not pa.types.is_dictionary(array.type):
            return cls(array)
        values, codes = array.dictionary, array.indices
        if len(values) > 2 * len(codes) + 1024:
            return cls(values.take(codes))
        if codes.null_count:
            codes = codes.cast(pa.int32()).fill_null(len(values))
            values = pa.concat_arrays([values, pa.nulls(1, values.type)])
        return cls(values, to_numpy(codes))

    @property
    def size(self) -> int:
        """The number of elements."""
        return len(self.values if self.codes is None else self.codes)

    @property
    def lengths(self) -> Array:
        return np.ones(self.size, np.int64) if self.offsets is None else np.diff(self.offsets)

    @property
    def starts(self) -> Array:
        return np.arange(self.size) if self.offsets is None else self.offsets[:-1]

    @property
    def row_ids(self) -> Array:
        """For each element, its row."""
        lengths = self.lengths
        return np.repeat(np.arange(len(lengths)), lengths)

    @property
    def weights(self) -> Array:
        """For each value, how many elements have it."""
        # Not a cached_property, which in Python 3.11 makes all threads share one lock.
        if "weights" not in self.__dict__:
            size = len(self.values)
            self.__dict__["weights"] = (
                np.ones(size, np.int64) if self.codes is None else np.bincount(self.codes, minlength=size)
            )
        return self.__dict__["weights"]

    @property
    def text_bytes(self) -> Array:
        """For each row of a column of text, its size."""
        sizes = self.spread(np.diff(string_buffers(self.values)[0]))
        return sizes if self.offsets is None else np.diff(offsets_of(sizes)[self.offsets])

    def with_values(self, values: pa.Array | Array) -> "Column":
        changed = Column(
            pa.array(values) if isinstance(values, np.ndarray) else values, self.codes, self.offsets, self.absent
        )
        if "weights" in self.__dict__:
            changed.__dict__["weights"] = self.weights
        return changed

    def encoded(self) -> "Column":
        """The same column with codes, so that few values are left."""
        if self.codes is not None:
            return self
        return Column(*distinct(self.values), self.offsets, self.absent)

    def decoded(self) -> "Column":
        """The same column without codes, and so without values that no row has."""
        return Column(self.elements(), None, self.offsets, self.absent)

    def _encoded_if_worthwhile(self) -> "Column":
        """Whole numbers in a narrow range are their own codes."""
        if self.codes is not None or self.values.type == STRING:
            return self.encoded()
        if self.values.type != pa.int64() or self.values.null_count == len(self.values):
            return self
        low, high = (end.as_py() for end in pc.min_max(self.values).values())
        if high - low > len(self.values) // 4 or high > 2**62:
            return self
        # The value after the highest stands for missing.
        values = pa.array(np.arange(low, high + 2), mask=np.arange(high - low + 2) > high - low)
        filled = self.values.fill_null(high + 1) if self.values.null_count else self.values
        return Column(values, to_numpy(filled) - low, self.offsets, self.absent)

    def compact(self) -> "Column":
        """For a column that several passes will use: with codes where they pay, and those as narrow as can be."""
        coded = self._encoded_if_worthwhile()
        if coded.codes is None or len(coded.values) > 1 << 16:
            return coded
        codes = coded.codes.astype(np.uint8 if len(coded.values) <= 256 else np.uint16, copy=False)
        return Column(coded.values, codes, coded.offsets, coded.absent)

    def spread(self, per_value: Array) -> Array:
        """Something known of each value, for each element."""
        return per_value if self.codes is None else per_value.take(self.codes)

    def elements(self) -> pa.Array:
        return self.values if self.codes is None else pc.take(self.values, pa.array(self.codes), boundscheck=False)

    def rows_with(self, per_value: Array) -> Array:
        """The rows, in order, that hold any of the marked values."""
        if not per_value.any():
            return np.zeros(0, np.int64)
        marked = np.flatnonzero(self.spread(per_value))
        return marked if self.offsets is None else np.unique(self.row_ids[marked])

    def first(self, per_value: Array) -> tuple[int, object] | None:
        """The first row that holds a marked value, and that value."""
        marked = np.flatnonzero(self.spread(per_value) if per_value.any() else per_value)
        if not len(marked):
            return None
        at = int(marked[0])
        row = at if self.offsets is None else int(np.searchsorted(self.offsets, at, side="right")) - 1
        return row, self.values[at if self.codes is None else int(self.codes[at])].as_py()

    def pick(self, elements: Array, offsets: Array | None) -> "Column":
        """Some elements, in new rows."""
        if self.codes is None:
            return Column(self.values.take(elements), None, offsets)
        return Column(self.values, self.codes[elements], offsets)

    def take(self, rows: Array) -> "Column":
        if self.offsets is None:
            return self.pick(rows, None)
        lengths = self.lengths[rows]
        taken = self.pick(ranges(self.offsets[rows], lengths), offsets_of(lengths))
        return replace(taken, absent=None if self.absent is None else self.absent[rows])

    def to_arrow(self, keep_codes: bool = False) -> pa.Array:
        if keep_codes and self.codes is not None:
            elements = pa.DictionaryArray.from_arrays(pa.array(self.codes), self.values, safe=False)
        else:
            elements = self.elements()
        if self.offsets is None:
            return elements
        absent = None if self.absent is None else pa.array(self.absent)
        return pa.ListArray.from_arrays(pa.array(self.offsets, pa.int32()), elements, mask=absent)


def plain_place(row: int) -> str:
    return f"row {row + 1:,}"


@dataclass(frozen=True, eq=False)
class Batch:
    """Typed columns of some consecutive rows."""

    columns: dict[str, Column]
    rows: int
    key: int = 0
    """Tells the batches of a dataset apart, and rises in row order."""
    locate: Callable[[int], str] = field(default=plain_place, repr=False)
    picked: Array | None = None
    """Each row's number before any were left out."""

    def place(self, row: int) -> str:
        """Where a row came from, for a message. It may read the file again."""
        return self.locate(row if self.picked is None else int(self.picked[row]))

    def take(self, rows: Array) -> "Batch":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=len(rows), picked=rows if self.picked is None else self.picked[rows])


class BadValue(Exception):
    """A value that cannot be used. Whoever knows the batch turns it into an error that gives the place."""

    def __init__(self, row: int, value: object, problem: str, hint: str = "") -> None:
        super().__init__(row, value, problem, hint)
        self.row, self.value, self.problem, self.hint = row, value, problem, hint


def refuse(column: Column, per_value: Array, problem: str, hint: str = "") -> None:
    """Raise BadValue if any row holds a marked value."""
    if found := column.first(per_value):
        raise BadValue(*found, problem, hint)
