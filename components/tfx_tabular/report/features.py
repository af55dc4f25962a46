"""The report's features and vocabularies, with a limit on every list."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from tfx_tabular.plan.fitted import FittedPlan
from tfx_tabular.plan.profile import watches
from tfx_tabular.report.distributions import Distribution, Statistics, of_dates
from tfx_tabular.tables import files
from tfx_tabular.tables.documents import read_document
from tfx_tabular.tables.formats import unpacked
from tfx_tabular.tables.tfrecord import TFRecords
from tfx_tabular.tables.types import DATE
from tfx_tabular.transform.planned import FOLDER

MOST_CHARTED, MOST_LISTED, MOST_SIDES, MOST_VOCABULARIES, FIRST_TOKENS = 40, 1000, 3, 40, 20


def features(artifacts: Mapping[str, str]) -> dict[str, Any]:
    """Those that the audit remarked on come first, so that they are among the charted ones."""
    path = f"{artifacts['findings']}/findings.json"
    findings, fitted = read_document(path), FittedPlan.load(f"{artifacts['findings']}/plan")
    before, after = Statistics(artifacts["pre_transform_stats"]), Statistics(artifacts["post_transform_stats"])
    # For a preprocessing_fn, the audit's plan only describes the raw columns.
    plan = fitted.plan if files.exists(f"{artifacts['transform_graph']}/{FOLDER}") else None
    watched = {name: watch.node.column for name, watch in watches(fitted.plan.wiring).items()}
    profiles = {column: fitted.profiles[name] for name, column in watched.items()}

    def raw(column: str) -> Distribution:
        dated = profiles.get(column, {}).get("median") is not None and fitted.reading.types[column].kind == DATE
        return of_dates(column, profiles[column]) if dated else before.of(column)

    sources = findings["sources"]
    outputs: dict[str, list[str]] = {}
    for output in sources:
        outputs.setdefault(plan.wiring.feature_of[output] if plan else output, []).append(output)
    splits = findings["splits"].values()
    drifted = {watched[it["feature"]] for split in splits for it in split["features"] if it["alarms"]}
    flags = {
        "skew": {it["feature"] for split in splits for it in split["skew"]},
        "NaN": {name for split in splits for name in split["not_finite"]},
        "sigmoid": {name for split in splits for name in split["sigmoids"]},
        "drift": {name for name, columns in sources.items() if drifted.intersection(columns)},
    }
    found = [
        {
            "name": name,
            "steps": [op.name for op in plan.features[name].steps] if plan else [],
            "flags": [flag for flag, names in flags.items() if names.intersection(made)],
            "before": [raw(column) for column in sources[made[0]][:MOST_SIDES]],
            "after": [after.of(output) for output in made[:MOST_SIDES]],
            "more_outputs": made[MOST_SIDES:],
        }
        for name, made in outputs.items()
    ]
    found.sort(key=lambda feature: not feature["flags"])
    return {
        "count": len(found),
        "rows": [before.rows, after.rows],
        "charted": found[:MOST_CHARTED],
        "listed": found[MOST_CHARTED:MOST_LISTED],
    }


def vocabularies(graph: str) -> dict[str, Any]:
    path = f"{graph}/transformed_metadata/asset_map"
    assets = json.loads(files.read(path)) if files.exists(path) else {}
    listed = []
    for name in list(assets)[:MOST_VOCABULARIES]:
        chunks = list(_chunks(f"{graph}/transform_fn/assets/{assets[name]}"))
        first = [token.decode(errors="backslashreplace") for _, tokens in chunks for token in tokens][:FIRST_TOKENS]
        listed.append({"name": name, "size": sum(count for count, _ in chunks), "first": first})
    return {"count": len(assets), "listed": listed}


def _chunks(path: str) -> Iterator[tuple[int, list[bytes]]]:
    """For each piece of a vocabulary file, its number of tokens and the first of them."""
    if path.endswith(".tfrecord.gz"):
        part = TFRecords(unpacked(path))
        for records in map(part.records, part.payloads()):
            yield len(records), records[:FIRST_TOKENS]
    else:
        content = files.read(path)
        yield content.count(b"\n"), content.split(b"\n", FIRST_TOKENS)[:-1]
