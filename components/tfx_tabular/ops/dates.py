"""Parts of dates. The calendar is plain integer arithmetic, so that NumPy and TensorFlow run the same code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from tfx_tabular.ops import options
from tfx_tabular.ops.base import Fit, Flow, Op, ValueType, step
from tfx_tabular.ops.options import option
from tfx_tabular.tables.arrays import is_missing, to_numpy
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.types import DATE, INTEGER

DAY = 86_400
# Years are counted from March of the year 0, which puts the leap day last.
_EPOCH, _CYCLE = 719_468, 146_097


def days_of(year: Any, month: Any, day: Any) -> Any:
    """Days since 1970."""
    year, month = year - (14 - month) // 12, (month + 9) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 1 - _EPOCH


def calendar(days: Any) -> tuple[Any, Any, Any]:
    """Year, month and day."""
    cycle, rest = (days + _EPOCH) // _CYCLE, (days + _EPOCH) % _CYCLE
    year = (rest - rest // 1460 + rest // 36_524 - rest // 146_096) // 365
    day = rest - (365 * year + year // 4 - year // 100)
    month = (5 * day + 2) // 153
    return cycle * 400 + year + month // 10, (month + 2) % 12 + 1, day - (153 * month + 2) // 5 + 1


def _weekday(seconds: Any) -> Any:
    return (seconds // DAY + 3) % 7


def _day_of_year(seconds: Any) -> Any:
    return seconds // DAY - days_of(calendar(seconds // DAY)[0], 1, 1) + 1


# How each part follows from the seconds since 1970, and the number of ids where it has few values.
PARTS: dict[str, tuple[Callable[[Any], Any], int | None]] = {
    "year": (lambda seconds: calendar(seconds // DAY)[0], None),
    "quarter": (lambda seconds: (calendar(seconds // DAY)[1] + 2) // 3, 5),
    "month": (lambda seconds: calendar(seconds // DAY)[1], 13),
    "week": (lambda seconds: (_day_of_year(seconds + (3 - _weekday(seconds)) * DAY) + 6) // 7, 54),
    "day": (lambda seconds: calendar(seconds // DAY)[2], 32),
    "weekday": (_weekday, 7),
    "day_of_year": (_day_of_year, 367),
    "is_weekend": (lambda seconds: _weekday(seconds) // 5, 2),
    "hour": (lambda seconds: seconds % DAY // 3600, 24),
    "minute": (lambda seconds: seconds % 3600 // 60, 60),
    "second": (lambda seconds: seconds % 60, 60),
    "unix_time": (lambda seconds: seconds, None),
}


@step("date_parts")
@dataclass(frozen=True)
class DateParts(Op):
    """Emits `<name>_<part>` for each part, in UTC. Later steps work on each part; with none, missing gives -1.

    Monday is weekday 0, and weeks are those of ISO 8601. All parts but `year` and `unix_time` are ids, so `one_hot` can
    follow.
    """

    parts: tuple[str, ...] = option(
        options.distinct(options.one_of(PARTS)), f"any of {', '.join(PARTS)}", ("year", "month", "day", "weekday")
    )

    accepts = (DATE,)
    last_resort = -1

    def outputs(self) -> dict[str, Op]:
        return {f"_{part}": DateParts(parts=(part,)) for part in self.parts}

    def gives(self, given: list[ValueType], fit: Fit | None) -> ValueType:
        size = PARTS[self.parts[0]][1]
        return given[0].as_ids(size, lowest=-1) if size else given[0].as_kind(INTEGER)

    def arrow(self, fit: Fit, x: Column, *others: Column) -> Column:
        seconds = to_numpy(x.values.cast(pa.int64()).fill_null(0)) // 1_000_000
        return x.with_values(pa.array(PARTS[self.parts[0]][0](seconds), mask=is_missing(x.values)))

    def graph(self, g: Any, fit: Fit, x: Flow, *others: Flow) -> Flow:
        return x.with_values(PARTS[self.parts[0]][0](x.values), x.missing)
