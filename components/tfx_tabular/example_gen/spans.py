"""Patterns that hold TFX's {SPAN}, {VERSION} or date. TFX's own search cannot see into S3."""

import datetime
import fnmatch
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfx_tabular.errors import DataError, PlanError
from tfx_tabular.tables import files

_FIELD = re.compile(r"\{(SPAN|VERSION)(?::([1-9][0-9]*))?\}|\{(YYYY|MM|DD)\}")
_ALLOWED = (["SPAN"], ["SPAN", "VERSION"], ["DD", "MM", "YYYY"], ["DD", "MM", "VERSION", "YYYY"])
# Stands for a field while the rest of a pattern is translated.
_MARK = "\0"


class Span(NamedTuple):
    number: int = 0
    """A date counts as its days since 1970."""
    version: int | None = None

    def __str__(self) -> str:
        return f"span {self.number}" + ("" if self.version is None else f", version {self.version}")


def find_files(patterns: Mapping[str, Sequence[str]], wanted: int | None) -> tuple[Span, dict[str, list[str]]]:
    """Each split's files, in the latest version of the wanted span, or else of the latest span."""
    every = [pattern for given in patterns.values() for pattern in given]
    found = {pattern: _latest(pattern, wanted) for pattern in every if files.any_span(pattern) != pattern}
    spans = {span for span, _ in found.values()}
    if len(spans) > 1:
        ends = "; ".join(f"{pattern} ends at {span}" for pattern, (span, _) in found.items())
        raise DataError(f"The splits must end at the same span, but {ends}.", "Add the missing files.")
    if wanted and not found:
        raise PlanError(f"range_config asks for span {wanted}, but no input pattern holds {{SPAN}} or a date.")
    filled = {pattern: found[pattern][1] if pattern in found else pattern for pattern in every}
    paths = {split: files.expand(filled[pattern] for pattern in given) for split, given in patterns.items()}
    return next(iter(spans), Span()), paths


def _latest(pattern: str, wanted: int | None) -> tuple[Span, str]:
    """Also the pattern with its fields filled in."""
    matches = filter(None, map(_matcher(pattern).fullmatch, map(_tidy, files.glob_matches(files.any_span(pattern)))))
    found = {span: match for match in matches if wanted in (None, (span := _span(match)).number)}
    if not found:
        raise DataError(f"{pattern}: no file matches{'' if wanted is None else f' for span {wanted}'}.")
    span = max(found)
    return span, _FIELD.sub(lambda field: found[span][field[1] or field[3]], pattern)


def _tidy(path: str) -> str:
    return re.sub("/+", "/", files.absolute(path))


def _matcher(pattern: str) -> re.Pattern[str]:
    fields = [(name or date, width or len(date)) for name, width, date in _FIELD.findall(pattern)]
    if sorted(name for name, _ in fields) not in _ALLOWED:
        problem = f"{pattern} must hold {{SPAN}} once, or {{YYYY}}, {{MM}} and {{DD}} once each."
        raise PlanError(problem, "It may add one {VERSION}. A width is a whole number from 1 up, as in {SPAN:3}.")
    expression = "/".join(map(_level, _FIELD.sub(_MARK, _tidy(pattern)).split("/")))
    for name, width in fields:
        expression = expression.replace(_MARK, f"(?P<{name}>[0-9]{f'{{{width}}}' if width else '+'})", 1)
    return re.compile(expression.replace("/**", "(?:/.+)?"))


def _level(level: str) -> str:
    """One level of a glob as a regular expression."""
    if level == "**":
        return level
    pieces = (fnmatch.translate(piece)[:-2] for piece in level.split("*"))
    return "[^/]*?".join(pieces)


def _span(match: re.Match[str]) -> Span:
    fields = {name: int(digits) for name, digits in match.groupdict().items()}
    if "SPAN" in fields:
        return Span(fields["SPAN"], fields.get("VERSION"))
    try:
        day = datetime.date(fields["YYYY"], fields["MM"], fields["DD"])
    except ValueError as error:
        raise DataError(f"{match.string} does not hold a valid date: {error}.") from None
    return Span((day - datetime.date(1970, 1, 1)).days, fields.get("VERSION"))
