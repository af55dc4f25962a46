"""Decide a column's type from evidence, which is gathered a shard at a time and merges in any order."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tfx_tabular.tables import types
from tfx_tabular.tables.arrays import Array, is_missing, matches, nulled
from tfx_tabular.tables.cells import GAPS, NO, YES, Style, among, only
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.dates import Dates
from tfx_tabular.tables.numerals import Numerals, is_code, read_plain
from tfx_tabular.tables.types import ANYTHING, BOOLEAN, CATEGORY, DATE, INTEGER, NESTED, NUMBER, TEXT, ColumnType

# Sets of values stop growing at this size, which then means "many".
MANY = 21


@dataclass(frozen=True)
class Evidence:
    """Counts add up and sets unite."""

    numbers: int = 0
    dates: int = 0
    booleans: int = 0
    words: int = 0
    gaps: int = 0
    signs: frozenset[str] = frozenset()
    """Things seen at least once, such as a fraction, a code or a list."""
    stored: frozenset[str] = frozenset()
    marks: frozenset[str] = frozenset()
    orders: frozenset[str] = frozenset()
    file_marks: frozenset[str] = frozenset()
    file_orders: frozenset[str] = frozenset()
    some_words: frozenset[str] = frozenset()
    some_numbers: frozenset[str] = frozenset()

    def __add__(self, other: "Evidence") -> "Evidence":
        merged = {}
        for name, mine in vars(self).items():
            theirs = getattr(other, name)
            merged[name] = mine + theirs if isinstance(mine, int) else mine | theirs
        for name in ("some_words", "some_numbers"):
            merged[name] = frozenset(sorted(merged[name])[:MANY])
        return Evidence(**merged)

    @property
    def values(self) -> int:
        return self.numbers + self.dates + self.booleans + self.words

    def to_dict(self) -> dict[str, Any]:
        return {name: value if isinstance(value, int) else sorted(value) for name, value in vars(self).items()}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Evidence":
        values: dict[str, Any] = {name: it if isinstance(it, int) else frozenset(it) for name, it in fields.items()}
        return cls(**values)


def _seen(**signs: Any) -> frozenset[str]:
    return frozenset(name for name, seen in signs.items() if seen)


def survey_typed(column: Column, boxed: bool) -> Evidence:
    """In `boxed` formats every value comes in a list, so only a longer list shows a list column."""
    arrow = column.values.type
    listed = column.offsets is not None and (not boxed or bool((column.lengths > 1).any()))
    if pa.types.is_null(arrow):
        return Evidence(signs=_seen(list=listed))
    kind = types.kind_of(arrow)
    # An empty typed column still has its type.
    count = max(1, len(column.values) - column.values.null_count)
    own = kind in (INTEGER, DATE) or pa.types.is_floating(arrow)
    return Evidence(
        numbers=count * (kind in (INTEGER, NUMBER)),
        dates=count * (kind == DATE),
        booleans=count * (kind == BOOLEAN),
        words=count * (kind in (TEXT, NESTED)),
        signs=_seen(list=listed, fraction=kind == NUMBER, nested=kind == NESTED, typed_text=kind == TEXT),
        stored=frozenset([str(arrow) if own else ""]),
    )


def survey_text(column: Column, style: Style) -> Evidence:
    """`column` holds cleaned cells."""
    column = column.encoded()
    present = ~is_missing(column.values) & (column.weights > 0)
    values, weights = column.values.filter(present), column.weights[present]
    base = Evidence(
        stored=frozenset([""]),
        file_marks=frozenset(filter(None, [style.decimal])),
        file_orders=frozenset(filter(None, [style.date_order])),
    )
    if read_plain(values, as_integers=True) is not None:
        return dataclasses.replace(base, numbers=int(weights.sum()), some_numbers=_some(values))
    gap = among(values, GAPS)
    numerals = Numerals.read(values)
    number = numerals.point | numerals.comma
    dates = Dates.read(nulled(values, number))
    boolean = among(values, ("true", "false"))
    word = ~(gap | number | dates.valid | boolean)
    words = values.filter(word)
    signs = _seen(
        fraction_if_point=(numerals.point & ~numerals.whole(numerals.digits("."))).any(),
        fraction_if_comma=(numerals.comma & ~numerals.whole(numerals.digits(","))).any(),
        code=is_code(values).any(),
        either_comma=(numerals.either & matches(values, ",")).any(),
        either_order=dates.either.any(),
        not_hash=not matches(values.filter(~gap), r"^[0-9a-fA-F]{8,}$").all(),
        digitless=not matches(words, r"\d").all(),
    )

    def count(mask: Array) -> int:
        return int(weights[mask].sum())

    return base + Evidence(
        numbers=count(number),
        dates=count(dates.valid),
        booleans=count(boolean),
        words=count(word),
        gaps=count(gap),
        signs=signs,
        marks=frozenset(numerals.shown_marks()),
        orders=frozenset(dates.shown_orders()),
        some_words=_some(words),
        some_numbers=_some(values.filter(number)),
    )


def _some(values: pa.Array) -> frozenset[str]:
    return frozenset(pc.utf8_slice_codeunits(pc.unique(values)[:MANY], 0, 40).to_pylist())


def _strays(evidence: Evidence, majority: int) -> bool:
    """Whether the values outside the majority's kind look like mistakes, and not like the column's content."""
    others = evidence.values - majority
    if not others:
        return True
    if others > majority or "typed_text" in evidence.signs:
        return others <= majority
    # One number, or two beside a phrase, do not make a column of numbers.
    if majority < 2 or (majority == 2 and any(" " in word for word in evidence.some_words)):
        return False
    if majority == evidence.numbers and "not_hash" not in evidence.signs:
        return False
    # Levels such as 0, 1, 2, 3+.
    few = len(evidence.some_words) + len(evidence.some_numbers) < MANY and majority == evidence.numbers
    if few and others >= 10 and (others >= 0.2 * evidence.values or "digitless" not in evidence.signs):
        return False
    return len(evidence.some_words) <= 3 or others <= 0.05 * evidence.values


def _kind(evidence: Evidence, need: str | None, settled: dict[str, str | None]) -> str:
    signs = evidence.signs
    if "nested" in signs:
        return NESTED
    if need == DATE:
        return DATE
    if not evidence.values:
        return NUMBER if need == NUMBER else TEXT
    typed = bool(evidence.stored - {""})
    if need == TEXT and not typed:
        return TEXT
    counts = {NUMBER: evidence.numbers, DATE: evidence.dates, BOOLEAN: evidence.booleans}
    kind = max(counts, key=lambda name: counts[name])
    if need == NUMBER and "typed_text" not in signs:
        return BOOLEAN if kind == BOOLEAN else DATE if counts[DATE] == evidence.values else NUMBER
    if not counts[kind] or "code" in signs or not _strays(evidence, counts[kind]):
        return TEXT
    if need in (CATEGORY, ANYTHING):
        doubt = ("either_comma" in signs and not settled["decimal"]) or (
            "either_order" in signs and not settled["order"]
        )
        if doubt or counts[kind] < evidence.values or (need == CATEGORY and kind == DATE and not typed):
            return TEXT
    return kind


def decide(
    evidence: Evidence, declared: str | None, need: str | None, decimal: str | None, order: str | None
) -> ColumnType:
    """A stray word does not change the type: it is refused, with its place, when the column is converted."""
    decimal = decimal or only(evidence.marks or evidence.file_marks)
    # Where rows disagree, either order will do: converting then names a row that does not fit.
    order = order or min(evidence.orders, default=None) or only(evidence.file_orders)
    kind = declared or _kind(evidence, need, {"decimal": decimal, "order": order})
    marks = {decimal} if decimal else evidence.marks or {"."}
    fractions = {"fraction"} | {"fraction_if_point" if mark == "." else "fraction_if_comma" for mark in marks}
    if kind == NUMBER and not declared and evidence.numbers and not fractions & evidence.signs:
        kind = INTEGER
    stored = only(evidence.stored) or None
    if stored and types.kind_of(ColumnType(kind, stored=stored).written) != kind:
        stored = None
    return ColumnType(
        kind,
        is_list="list" in evidence.signs,
        stored=stored,
        decimal=decimal if kind in (INTEGER, NUMBER) else None,
        date_order=order if kind == DATE else None,
        no_yes=_no_yes(evidence) if kind == TEXT and not declared and need != TEXT else (),
    )


def _no_yes(evidence: Evidence) -> tuple[str, ...]:
    no, yes = ([word for word in sorted(evidence.some_words) if word.lower() == side] for side in (NO[1], YES[1]))
    if no and yes and len(no) + len(yes) == len(evidence.some_words) and evidence.words == evidence.values:
        return max(no, key=str.istitle), max(yes, key=str.istitle)
    return ()


def is_settled(evidence: Evidence, found: ColumnType, need: str | None) -> bool:
    """Whether a type guessed from the first rows can stand, as long as the other rows convert to it."""
    if not evidence.values:
        return need == TEXT
    if found.kind != TEXT or need == TEXT or "typed_text" in evidence.signs or "code" in evidence.signs:
        return True
    if evidence.words < evidence.values:
        return need in (CATEGORY, ANYTHING) and evidence.words > 0 or len(evidence.some_words) == MANY
    return True
