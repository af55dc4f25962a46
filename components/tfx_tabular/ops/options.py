"""Checks for the options of steps. Each returns the value to keep, or raises ValueError with what it must be."""

import math
from collections.abc import Callable, Iterable
from dataclasses import MISSING, field
from typing import Any

from tfx_tabular.errors import nearest

Check = Callable[[Any], Any]


def option(check: Check, about: str, default: Any = MISSING) -> Any:
    return field(default=default, kw_only=True, metadata={"check": check, "about": about})


def count(least: int, most: int = 2**62) -> Check:
    def check(value: Any) -> int:
        if type(value) is not int or not least <= value <= most:
            raise ValueError(f"a whole number from {least}" + (f" to {most:,}" if most < 2**62 else " up"))
        return value

    return check


def number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not -1e308 < value < 1e308:
        raise ValueError("a finite number")
    return value if type(value) is int and abs(value) < 2**63 else float(value)


def not_negative(value: Any) -> float:
    if number(value) < 0:
        raise ValueError("a number from 0 up")
    return number(value)


def text(value: Any) -> str:
    if not isinstance(value, str) or value.encode(errors="ignore").decode() != value:
        raise ValueError("text")
    return value


def filled_text(value: Any) -> str:
    if not text(value):
        raise ValueError("text that is not empty")
    return value


def column(value: Any) -> str:
    """YAML reads a name such as 2019 as a number."""
    name = str(value) if type(value) is int else value
    if not isinstance(name, str) or not name or "\0" in name or name.encode(errors="ignore").decode() != name:
        raise ValueError("the name of a column")
    return name


def scalar(value: Any) -> Any:
    if isinstance(value, str):
        return filled_text(value)
    if not isinstance(value, int | float) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError("text, a finite number, true or false")
    return value if isinstance(value, bool) else number(value)


def one_of(choices: Iterable[str]) -> Check:
    valid = list(choices)

    def check(value: Any) -> str:
        if value not in valid:
            raise ValueError(f"one of {', '.join(valid)}", nearest(value, valid).partition("Choose")[0])
        return value

    return check


def distinct(item: Check) -> Check:
    def check(value: Any) -> tuple[Any, ...]:
        if not isinstance(value, list | tuple) or not value:
            raise ValueError("a list that is not empty")
        try:
            items = tuple(map(item, value))
        except ValueError as error:
            raise ValueError(f"a list in which each is {error.args[0]}", *error.args[1:]) from None
        if len(set(items)) < len(items):
            raise ValueError("a list without repeats")
        return items

    return check
