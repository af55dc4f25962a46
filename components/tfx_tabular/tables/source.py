"""Reading settings: what a file cannot say for itself."""

import codecs
import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tfx_tabular.errors import PlanError, nearest, quote

DECLARABLE = ("text", "integer", "number", "date", "boolean")


def _texts(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, str | int | float) for item in value):
        raise ValueError("must be a list of texts")
    return tuple(str(item).strip() for item in value)


def _text(value: Any) -> str:
    if not isinstance(value, str | int) or value == "" or not str(value).isprintable():
        raise ValueError("must be text")
    return str(value)


def _line(value: Any) -> int:
    if type(value) is not int or value < 1:
        raise ValueError("must be a line number, counted from 1")
    return value


def _encoding(value: Any) -> str:
    try:
        "".encode(_text(value))
    except (LookupError, UnicodeError):
        raise ValueError("must be a text encoding such as cp1252, latin-1 or utf-16") from None
    return codecs.lookup(value).name


def _delimiter(value: Any) -> str:
    letter = "\t" if value in ("tab", "\\t") else value
    if not (isinstance(letter, str) and len(letter) == 1 and letter.isascii() and letter not in '"\r\n\0'):
        raise ValueError('must be one ASCII character, or "tab"')
    return letter


def _one_of(*choices: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"must be {' or '.join(map(repr, choices))}")
        return value

    return check


def _types(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise ValueError("must map column names to types")
    for kind in value.values():
        if kind not in DECLARABLE:
            raise ValueError(f"names the unknown type {quote(kind)}. {nearest(kind, DECLARABLE).rstrip('.')}")
    return {str(name): kind for name, kind in value.items()}


def _setting(check: Callable[[Any], Any], about: str, default: Any = None) -> Any:
    return field(default=default, metadata={"check": check, "about": about})


@dataclass(frozen=True)
class Source:
    """The `source` section of a plan. Each field is also a flag on the commands that read data."""

    names: tuple[str, ...] = _setting(_texts, "column names, for a file with no header", ())
    header: int | None = _setting(_line, "the line that holds the column names; found by default")
    comment: str | None = _setting(_text, "skip lines that start with this")
    encoding: str | None = _setting(_encoding, "text encoding; UTF-8 by default")
    delimiter: str | None = _setting(_delimiter, "the character between cells; found by default")
    quote: str | None = _setting(_one_of("double", "none"), "'none' where quotation marks are ordinary text")
    decimal: str | None = _setting(_one_of(".", ","), "the decimal mark, where 1,234 could be read either way")
    date_order: str | None = _setting(_one_of("dmy", "mdy", "ymd"), "day, month or year first, as in 01-02-03")
    missing: tuple[str, ...] = _setting(_texts, "further values that mean missing", ())
    types: Mapping[str, str] | None = _setting(_types, f"column types: {', '.join(DECLARABLE)}")
    sheet: str | None = _setting(_text, "the Excel sheet; needed where several hold data")

    @classmethod
    def parse(cls, settings: "Source | Mapping[str, Any] | None") -> "Source":
        """Check settings, and report all their mistakes together."""
        if isinstance(settings, Source):
            return settings
        if not isinstance(settings, Mapping | None):
            raise PlanError("source: must map settings to their values.")
        checks = {item.name: item.metadata["check"] for item in dataclasses.fields(cls)}
        values, problems = {}, []
        for key, value in (settings or {}).items():
            if key not in checks:
                problems.append(f"source: there is no setting {quote(key)}. {nearest(key, checks)}")
            elif value is not None:
                try:
                    values[key] = checks[key](value)
                except ValueError as error:
                    problems.append(f"source: {key} {error}; found {quote(value)}.")
        if problems:
            raise PlanError("\n".join(problems))
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        settings = dataclasses.asdict(self).items()
        return {key: list(value) if isinstance(value, tuple) else value for key, value in settings if value}

    def overridden(self, settings: "Source | Mapping[str, Any] | None") -> "Source":
        other = Source.parse(settings)
        types = {**(self.types or {}), **(other.types or {})}
        return Source.parse({**self.to_dict(), **other.to_dict(), "types": types or None})
