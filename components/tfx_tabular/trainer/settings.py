"""The training settings in the Trainer's `custom_config`."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tfx_tabular.errors import PlanError, nearest, quote
from tfx_tabular.plan.labels import CLASSIFICATION, REGRESSION


def _whole(least: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        number = float(value)
        if isinstance(value, bool) or not number.is_integer() or not least <= number < 2**31:
            raise ValueError
        return int(number)

    return check


def _rate(value: Any) -> float:
    if isinstance(value, bool) or not 0 < float(value) < math.inf:
        raise ValueError
    return float(value)


def _task(value: Any) -> str:
    if value not in (CLASSIFICATION, REGRESSION):
        raise ValueError
    return value


def _names(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or len(set(map(str, value))) != len(value):
        raise ValueError
    return tuple(map(str, value))


_CHECKS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "epochs": (_whole(1), "a whole number, 1 or more"),
    "batch_size": (_whole(1), "a whole number, 1 or more"),
    "learning_rate": (_rate, "a number above 0"),
    "seed": (_whole(0), "a whole number, 0 or more"),
    "label": (str, "a column name"),
    "task": (_task, f'"{CLASSIFICATION}" or "{REGRESSION}"'),
    "classes": (_names, "a list of distinct names"),
}


@dataclass(frozen=True)
class Settings:
    epochs: int = 200
    """A maximum: training stops when the held-out rows gain nothing more."""
    batch_size: int | None = None
    """By default it grows with the number of rows."""
    learning_rate: float = 0.003
    seed: int = 0
    steps: int | None = None
    """A cap on the number of batches, over all epochs."""
    label: str | None = None
    """This and the next two are for a graph that does not describe its label."""
    task: str | None = None
    classes: tuple[str, ...] = ()

    @classmethod
    def parse(cls, config: Mapping[str, Any] | str | None, steps: int | None = None) -> "Settings":
        """Runtime parameters arrive as text, so numbers may be spelled out, and empty text means the default."""
        try:
            given = dict((json.loads(config) if config and isinstance(config, str) else config) or {})
        except (ValueError, TypeError):
            raise PlanError(f"custom_config must be a JSON object; found {quote(config)}.") from None
        values, problems = {}, []
        for key, value in given.items():
            # The digest is there for the cache's sake, and TFX's Google Cloud trainer keeps its own settings here.
            if key == "code_digest" or key.startswith("ai_platform_"):
                continue
            if key not in _CHECKS:
                problems.append(f"There is no training setting {quote(key)}. {nearest(key, _CHECKS)}")
            elif value not in (None, ""):
                check, wanted = _CHECKS[key]
                try:
                    values[key] = check(value)
                except (ValueError, TypeError):
                    problems.append(f"The training setting {key} must be {wanted}; found {quote(value)}.")
        if problems:
            raise PlanError("\n".join(problems))
        return cls(**values, steps=steps)
