"""Everything that the report shows, as plain data."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tfx_tabular.report import features, steps
from tfx_tabular.tables.documents import read_document

MOST_SLICES, MOST_SLICED_COLUMNS, MOST_DRIFT_ROWS = 25, 12, 60
METRICS = {"accuracy": "Accuracy", "auc": "AUC", "log_loss": "Log loss", "rmse": "RMSE", "mae": "MAE", "r2": "R²"}
_LOWER_IS_BETTER = {"log_loss", "rmse", "mae"}
Data = dict[str, Any]


def gather(
    summary: Mapping[str, Any], inputs: Callable[[], Mapping[str, list[str]]], lineage: Callable[[], Data]
) -> Data:
    """`inputs` and `lineage` give what only ML Metadata knows; see `recorded`."""
    artifacts = summary["artifacts"]
    sections: dict[str, Callable[[], Any]] = {
        "pipeline": lambda: steps.graph(summary["steps"], inputs()),
        "features": lambda: features.features(artifacts),
        "vocabularies": lambda: features.vocabularies(artifacts["transform_graph"]),
        "audit": lambda: _audit(read_document(f"{artifacts['findings']}/findings.json")),
        "slices": lambda: _slices(summary),
        "training": lambda: _training(read_document(f"{artifacts['model_run']}/metrics.json")),
        "lineage": lineage,
    }
    found: Data = {"run": summary, "metrics": _metrics(summary), "failed": {}}
    for name, build in sections.items():
        with optional(name, found["failed"]):
            found[name] = build()
    return found


@contextlib.contextmanager
def optional(section: str, failed: dict[str, str]) -> Iterator[None]:
    """The model may already be pushed, and a picture of it is no reason to fail the run."""
    try:
        yield
    except Exception as error:
        logging.exception("The report has no %s section.", section)
        failed[section] = f"{type(error).__name__}: {error}"


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _metrics(summary: Mapping[str, Any]) -> list[Data]:
    found = []
    for name, value in summary["metrics"].items():
        others, lower = [], name in _LOWER_IS_BETTER
        for title, scores in (("Trivial baseline", summary["baseline"]), ("Last blessed", summary["last_blessed"])):
            if (other := _finite((scores or {}).get(name))) is not None:
                change = None if _finite(value) is None else value - other
                same = not change or abs(change) < 5e-5 * min(1, abs(other))
                verdict = "same" if same else "better" if (value < other) == lower else "worse"
                others.append({"title": title, "value": other, "change": change, "verdict": verdict})
        found.append({"title": METRICS.get(name, name), "value": value, "lower": lower, "others": others})
    return found


def _audit(findings: Data) -> Data:
    splits = findings["splits"]

    def total(count: Callable[[Data], int]) -> int:
        return sum(count(split) for split in splits.values())

    later = [{"split": name, **it} for name, split in splits.items() if name != "train" for it in split["features"]]
    later.sort(key=lambda it: (not it["alarms"], -it["distance"]))
    return {
        "replayed": total(lambda it: it["replayed"]),
        "unreplayed": [name for name, it in splits.items() if it["rows"] and not it["replayed"]],
        "skewed": len({it["feature"] for split in splits.values() for it in split["skew"]}),
        "rows": total(lambda it: it["rows"]),
        "not_finite": len({name for split in splits.values() for name in split["not_finite"]}),
        "classless": total(lambda it: it["classless"]),
        "sigmoids": total(lambda it: len(it["sigmoids"])),
        "repeated": total(lambda it: it["repeated"] or 0),
        "too_many_repeats": any(it["too_many_repeats"] for it in splits.values()),
        "drifted": len({it["feature"] for it in later if it["alarms"]}),
        "drift": later[:MOST_DRIFT_ROWS],
        "more": max(len(later) - MOST_DRIFT_ROWS, 0),
    }


def _slices(summary: Mapping[str, Any]) -> Data:
    names = list(summary["metrics"])
    columns: dict[str, list[Data]] = {}
    for found in summary["slices"]:
        columns.setdefault(found["column"], []).append(found)
    groups: list[Data] = []
    for column, slices in list(columns.items())[:MOST_SLICED_COLUMNS]:
        largest = sorted(slices, key=lambda it: -it["rows"])[:MOST_SLICES]
        groups.append({"column": column, "slices": largest, "more": len(slices) - len(largest)})
    shown = [it["metrics"] for group in groups for it in group["slices"]] + [summary["metrics"]]
    # Bars of one metric share a scale, which for a score from 0 to 1 is that.
    tops = {name: max((_finite(it.get(name)) or 0 for it in shown), default=0) for name in names}
    scales = {name: (tops[name] or 1) if name in _LOWER_IS_BETTER else 1 for name in names}
    metrics = [{"name": name, "title": METRICS.get(name, name), "scale": scales[name]} for name in names]
    return {"metrics": metrics, "groups": groups, "more": len(columns) - len(groups)}


def _training(trained: Data) -> Data:
    curves = {
        name: [[it["epoch"], it[name]] for it in trained["history"] if _finite(it[name]) is not None]
        for name in ("loss", "held_out_loss")
    }
    return {"epochs": trained["epochs"], "best_epoch": trained["best_epoch"], "curves": curves}
