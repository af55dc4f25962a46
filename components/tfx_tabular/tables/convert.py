"""Give a column the type that was decided for it, or refuse the value that does not fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_tabular.tables import types
from tfx_tabular.tables.arrays import (
    Array,
    flags,
    is_missing,
    iso_text,
    matches,
    nulled,
    numbers,
    text,
    to_numpy,
    tokens,
)
from tfx_tabular.tables.cells import GAPS, NO, YES, Style, among, clean, only
from tfx_tabular.tables.column import BadValue, Column, refuse
from tfx_tabular.tables.dates import Dates
from tfx_tabular.tables.numerals import Numerals, is_code, read_plain
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.types import BOOLEAN, DATE, INTEGER, NESTED, NUMBER, STRING, TEXT, TIMESTAMP, ColumnType

_GUESS = "does not fit the type guessed from the first rows"


@dataclass(frozen=True)
class Converter:
    name: str
    type: ColumnType
    source: Source
    style: Style | None
    """None for a typed format."""
    boxed: bool = False
    guessed: bool = False
    """The type rests on the first rows alone, so anything that could change it is refused."""
    declared: bool = False
    need: str | None = None
    usual_delimiter: str | None = None
    """That of the training files. Their decimal mark carries over only to a file that has it too."""

    def __call__(self, column: Column) -> Column:
        if types.kind_of(column.values.type) == NESTED or self.type.kind == NESTED:
            raise BadValue(0, column.values.type, "is a nested type", "Flatten it into columns or plain lists.")
        column = self._reshape(column)
        if self.style:
            column = self._from_text(column.with_values(clean(column.values, self.source.missing)))
        else:
            column = self._from_typed(column)
        if self.type.float32:
            column = column.with_values(column.values.cast(pa.float32(), safe=False).cast(pa.float64()))
        if self.type.kind in (INTEGER, NUMBER):
            column = column.with_values(self._without_sentinels(column.values))
        return column

    def _hint(self) -> str:
        return f"Correct it, name it with --missing, or read the column as text with --types '{self.name}=text'."

    def _reshape(self, column: Column) -> Column:
        if self.type.is_list and column.offsets is None:
            present = ~is_missing(clean(column.values) if self.style else column.values)
            if self.style or self.guessed:
                refuse(column, present, "is one value, but the column holds lists", "Give lists in JSON or Parquet.")
            kept = column.spread(present)
            return replace(column.pick(np.flatnonzero(kept), np.append(0, np.cumsum(kept))), absent=~kept)
        if self.type.is_list or column.offsets is None:
            return column
        lengths = column.lengths
        if (several := np.flatnonzero(lengths > (1 if self.boxed or not self.guessed else 0))).size:
            row = int(several[0])
            raise BadValue(row, column.to_arrow()[row].as_py(), "is a list, but the column holds single values")
        if lengths.all():
            return Column(column.values, column.codes)
        return Column(column.elements().take(pa.array(column.starts, mask=lengths == 0)))

    def _from_typed(self, column: Column) -> Column:
        values, wanted = column.values, self.type.kind
        if pa.types.is_null(values.type) or values.null_count == len(values):
            return column.with_values(pa.nulls(len(values), types.IN_MEMORY[wanted]))
        found = types.kind_of(values.type)
        if self.guessed and not self.declared and wanted != DATE:
            other_width = self.type.stored not in (None, str(values.type)) and wanted == found
            if other_width or found not in (wanted, INTEGER if wanted == NUMBER else wanted):
                raise BadValue(0, values.type, _GUESS)
        column = column.with_values(self._in_memory(column))
        if found == TEXT:
            column = column.encoded()
            if self.source.missing:
                absent = flags(pc.is_in(column.values, pa.array(self.source.missing, STRING)))
                column = column.with_values(nulled(column.values, absent))
            if wanted == TEXT:
                return column
            return self._from_text(column.with_values(clean(column.values)))
        values = column.values
        if wanted == TEXT:
            spelled = iso_text(values) if found == DATE else tokens(values)
            if found == BOOLEAN:
                no, yes = self.type.no_yes or ("false", "true")
                spelled = pc.if_else(pc.equal(values, 1), text(yes), text(no))
            return column.with_values(nulled(spelled, is_missing(values)))
        if wanted == DATE and found != DATE:
            return self._from_text(column.with_values(nulled(tokens(values), is_missing(values))))
        if found == DATE and wanted != DATE:
            refuse(column, ~is_missing(values), f"is a date, but the column holds {types.describe(wanted)}")
        if wanted == BOOLEAN:
            refuse(column, ~is_missing(values) & ~np.isin(numbers(values), (0, 1)), "is not true or false")
        if wanted == NUMBER:
            return column.with_values(values.cast(pa.float64(), safe=False))
        if found == NUMBER:
            held = numbers(values)
            fraction = (held != np.floor(held)) | (np.abs(held) >= 2.0**63)
            fraction &= ~np.isnan(held)
            if self.declared:
                refuse(column, fraction, "is not a whole number")
            if not fraction.any():
                return column.with_values(nulled(values, np.isnan(held)).cast(pa.int64(), safe=False))
        return column

    def _in_memory(self, column: Column) -> pa.Array:
        values = column.values
        if pa.types.is_duration(values.type):
            return pc.divide(
                values.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False), 1e6
            )
        kind = types.kind_of(values.type)
        if kind == DATE:
            return values.cast(TIMESTAMP, safe=False)
        if self.boxed and kind == TEXT and not pa.types.is_time(values.type):
            return values.cast(pa.large_binary()).view(STRING)
        if pa.types.is_uint64(values.type):
            if self.type.kind == TEXT:
                return values.cast(STRING)
            refuse(column, flags(pc.greater_equal(values, pa.scalar(2**63, pa.uint64()))), "is too large", self._hint())
        try:
            return values.cast(types.IN_MEMORY[kind])
        except pa.ArrowInvalid:
            broken = [it is not None and it != it.decode(errors="replace").encode() for it in values.to_pylist()]
            refuse(column, np.array(broken), "is not UTF-8 text", "Leave this column out, or decode it first.")
            raise

    def _from_text(self, column: Column) -> Column:
        kind = self.type.kind
        if kind == TEXT:
            return column.with_values(self._text(column))
        if kind in (INTEGER, NUMBER) and (plain := self._plain(column.values)) is not None:
            return column.with_values(plain)
        column = column.encoded()
        column = column.with_values(nulled(column.values, among(column.values, GAPS)))
        convert = {DATE: self._dates, BOOLEAN: self._booleans}.get(kind, self._numbers)
        return column.with_values(convert(column))

    def _text(self, column: Column) -> pa.Array:
        values = column.values
        if self.guessed and self.need is None and not self.declared and len(values) > 1:
            # Rows sorted by this column may open with a word and go on with numbers.
            numeric = column.weights[matches(values, r"^[+-]?[\d.,]+$")].sum()
            if numeric > column.size / 2 and not is_code(values).any():
                raise BadValue(0, "", _GUESS)
        if not self.type.no_yes:
            return values
        if self.guessed:
            known = flags(pc.is_in(values, pa.array(self.type.no_yes, STRING))) | among(values, GAPS)
            refuse(column, ~known & ~is_missing(values), _GUESS)
        no, yes = map(text, self.type.no_yes)
        return pc.if_else(pa.array(among(values, NO)), no, pc.if_else(pa.array(among(values, YES)), yes, values))

    def _plain(self, values: pa.Array) -> pa.Array | None:
        if self.type.kind == INTEGER:
            return read_plain(values, as_integers=True)
        style = self.style or Style()
        marks = (self.source.decimal, self.type.decimal, style.decimal)
        sure = self.source.decimal == "." or ("," not in marks and (style.delimiter != ";" or "." in marks))
        return read_plain(values, as_integers=False) if sure else None

    def _numbers(self, column: Column) -> pa.Array:
        values, numerals = column.values, Numerals.read(column.values)
        if self.guessed and not self.declared and self.need != NUMBER:
            refuse(column, is_code(values), _GUESS)
        flag = among(values, ("true", "false"))
        if self.type.kind == INTEGER and not self.guessed and flag.any() and (flag | is_missing(values)).all():
            # It was 0 and 1 in training, and a spreadsheet saved it again.
            return self._booleans(column)
        decimal = self._decimal_mark(column, numerals)
        digits = numerals.digits(decimal)
        present = ~is_missing(values)
        refuse(column, present & ~(numerals.point | numerals.comma), "is not a number", self._hint())
        problem = f"is not a number with the decimal mark {decimal!r} that this column uses"
        refuse(column, present & is_missing(digits), problem, "Write all of a column's numbers one way.")
        fraction = present & ~numerals.whole(digits)
        if self.type.kind == INTEGER and self.declared:
            found = numbers(numerals.values(digits, as_integers=False))
            refuse(column, present & (found != np.floor(found)), "is not a whole number")
        elif self.type.kind == INTEGER and self.guessed:
            refuse(column, fraction, _GUESS)
        if self.guessed and not self.type.decimal and numerals.shown_marks() - {"."}:
            raise BadValue(0, "", _GUESS)
        return numerals.values(digits, as_integers=self.type.kind == INTEGER and not fraction.any())

    def _decimal_mark(self, column: Column, numerals: Numerals) -> str:
        style = self.style or Style(decimal=".")
        familiar = self.usual_delimiter in (None, style.delimiter)
        shown = numerals.shown_marks()
        if len(shown) > 1 and not self.source.decimal:
            return "." if column.weights[numerals.point].sum() >= column.weights[numerals.comma].sum() else ","
        mark = self.source.decimal or only(shown) or style.decimal or (self.type.decimal if familiar else None)
        if mark:
            return mark
        expected_point = self.type.decimal == "." or (self.type.decimal is None and style.delimiter != ";")
        doubtful = numerals.either & matches(column.values, "," if expected_point else "[.,]")
        hint = "Name the decimal mark with --decimal . or --decimal , (`decimal` under a plan's `source`)."
        refuse(column, doubtful, "is ambiguous: its mark could part thousands or decimals", hint)
        return "."

    def _dates(self, column: Column) -> pa.Array:
        declared = self.declared or self.need == DATE or not self.guessed
        dates = Dates.read(column.values, known=declared)
        present = ~is_missing(column.values)
        serial = present & ~dates.valid & matches(column.values, r"^\d{5}([.,]\d+)?$")
        refuse(
            column, serial, "is a spreadsheet's day number, not a date", "Format the column as dates and save again."
        )
        refuse(column, present & ~dates.valid, "is not a date", self._hint())
        style, shown = self.style or Style(), only(dates.shown_orders())
        if self.guessed and shown and shown != self.type.date_order:
            raise BadValue(0, "", _GUESS)
        training = self.usual_delimiter is None
        order = self.source.date_order or (self.type.date_order if training else None) or shown
        order = order or style.date_order or self.type.date_order or min(dates.shown_orders(), default=None)
        if order is None:
            hint = "Name the order with --date-order dmy or --date-order mdy (`date_order` under a plan's `source`)."
            refuse(column, dates.either, "is ambiguous: it could be day first or month first", hint)
        found = dates.values(order or "dmy")
        problem = f"is not a date with the {'day' if order == 'dmy' else 'month'} first, as others in this column are"
        refuse(column, present & is_missing(found), problem, "Write all of a column's dates one way.")
        return found

    def _booleans(self, column: Column) -> pa.Array:
        values = column.values
        no, yes = (among(values, side[:1] if self.guessed else side) for side in (NO, YES))
        refuse(column, ~(no | yes | is_missing(values)), "is not true or false", self._hint())
        return pa.array(yes.astype(np.int64), mask=~(no | yes))

    def _without_sentinels(self, values: pa.Array) -> pa.Array:
        if not self.source.missing:
            return values
        sentinels = sentinel_numbers(self.source.missing)
        return nulled(values, np.isin(numbers(values), sentinels.astype("f4" if self.type.float32 else "f8")))


def sentinel_numbers(missing: Sequence[str]) -> Array:
    """The values that mean missing, as numbers. Words give NaN."""
    numerals = Numerals.read(pa.array(missing, STRING))
    return to_numpy(numerals.values(numerals.digits("."), as_integers=False))
