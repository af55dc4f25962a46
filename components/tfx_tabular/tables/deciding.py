"""Decide a column's type from the evidence of all its values."""

from tfx_tabular.tables import types
from tfx_tabular.tables.cells import only
from tfx_tabular.tables.dates import year_place
from tfx_tabular.tables.evidence import FEW_WORDS, MANY, Evidence
from tfx_tabular.tables.types import ANYTHING, BOOLEAN, CATEGORY, DATE, INTEGER, NESTED, NUMBER, TEXT, ColumnType

_NO_YES = (("no", "yes"), ("n", "y"))


def decide(
    evidence: Evidence, declared: str | None, need: str | None, decimal: str | None, order: str | None
) -> ColumnType:
    """A stray word does not change the type: it is refused, with its place, when the column is converted."""
    decimal = decimal or only(evidence.marks or evidence.file_marks)
    # Where files disagree, each has to show its own order.
    inherited = frozenset() if year_place(evidence.year_clues) == "first" else evidence.file_orders
    order = order or only(evidence.date_orders or inherited)
    signs = evidence.signs
    needs_order = "either_order" in signs or "short" in evidence.year_clues
    ambiguous = ("either_comma" in signs and not decimal) or (needs_order and not order) or len(evidence.currencies) > 1
    kind = declared or _kind(evidence, need, ambiguous)
    marks = {decimal} if decimal else evidence.marks or {"."}
    fractions = {"fraction"} | {"fraction_if_point" if mark == "." else "fraction_if_comma" for mark in marks}
    if kind == NUMBER and not declared and evidence.numbers and not fractions & signs:
        kind = INTEGER
    stored = only(evidence.stored) or None
    if stored and types.kind_of(ColumnType(kind, stored=stored).written) != kind:
        stored = None
    return ColumnType(
        kind,
        is_list="list" in signs,
        stored=stored,
        decimal=decimal if kind in (INTEGER, NUMBER) else None,
        date_order=order if kind == DATE else None,
        currency=min(evidence.currencies, default=None) if kind in (INTEGER, NUMBER) else None,
        no_yes=_no_yes(evidence) if kind == TEXT and not declared and need != TEXT else (),
    )


def _kind(evidence: Evidence, need: str | None, ambiguous: bool) -> str:
    signs = evidence.signs
    if "nested" in signs:
        return NESTED
    if need == DATE:
        return DATE
    if not evidence.values:
        return NUMBER if need == NUMBER else TEXT
    typed = "typed_value" in signs
    if not typed and (need == TEXT or "typed_text" in signs):
        return TEXT
    counts = {NUMBER: evidence.numbers, DATE: evidence.dates, BOOLEAN: evidence.booleans}
    kind = max(counts, key=lambda name: counts[name])
    if need == NUMBER:
        return kind if kind == BOOLEAN or counts[kind] == evidence.values else NUMBER
    if "code" in signs or not (typed or _has_only_strays(evidence, kind, counts[kind])):
        return TEXT
    # Beside columns with decimal points, "1,2" is a list of choices.
    if "comma_between_commas" in signs and evidence.marks == {","} and "." in evidence.file_marks:
        return TEXT
    if need in (CATEGORY, ANYTHING, TEXT) and (ambiguous or counts[kind] < evidence.values):
        return TEXT
    return TEXT if need == CATEGORY and kind == DATE and not typed else kind


def _has_only_strays(evidence: Evidence, kind: str, count: int) -> bool:
    """Whether the values of other kinds look like mistakes, and not like the column's content."""
    others, words = evidence.values - count, evidence.some_words
    if not others:
        return True
    if kind == NUMBER and "not_hash" not in evidence.signs:
        return False
    if kind == NUMBER and len(evidence.some_numbers) == MANY and len(words) <= FEW_WORDS:
        return True
    # One value, or two beside a phrase, do not make a type.
    if others > count or count < 2 or (count == 2 and any(" " in word for word in words)):
        return False
    # Levels such as 0, 1, 2, 3+, or the ranks of playing cards.
    few = kind == NUMBER and len(words) + len(evidence.some_numbers) < MANY
    if few and others >= 10 and (others >= 0.2 * evidence.values or "digitless" not in evidence.signs):
        return False
    return len(words) <= FEW_WORDS or others <= 0.05 * evidence.values


def _answers(evidence: Evidence) -> tuple[list[str], list[str]]:
    """The spellings of no and of yes, if the column holds nothing else."""
    for pair in _NO_YES if evidence.words == evidence.values else ():
        no, yes = ([word for word in sorted(evidence.some_words) if word.lower() == side] for side in pair)
        if len(no) + len(yes) == len(evidence.some_words):
            return no, yes
    return [], []


def _no_yes(evidence: Evidence) -> tuple[str, ...]:
    answers = _answers(evidence)
    return tuple(max(side, key=str.istitle) for side in answers) if all(answers) else ()


def is_settled(evidence: Evidence, found: ColumnType, need: str | None) -> bool:
    """Whether a type guessed from the first rows can stand, as long as the other rows convert to it."""
    signs = evidence.signs
    if not evidence.values or need == TEXT:
        return need == TEXT
    if found.kind != TEXT:
        return bool(evidence.marks) or "fraction_if_point" not in signs
    if "typed_text" in signs or "code" in signs:
        return True
    if evidence.words == evidence.values:
        return bool(found.no_yes) or not any(_answers(evidence))
    return (need in (CATEGORY, ANYTHING) and evidence.words > 0) or len(evidence.some_words) == MANY
