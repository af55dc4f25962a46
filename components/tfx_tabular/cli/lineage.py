"""The lineage command. It needs ML Metadata, but no TensorFlow."""

import json
import os
from argparse import Namespace
from collections.abc import Iterator, Mapping
from typing import Any

from tfx_tabular.cli.quiet import logging_to
from tfx_tabular.cli.text import columns
from tfx_tabular.errors import plural, printable
from tfx_tabular.extras import require
from tfx_tabular.orchestration.folder import RunFolder

MOST_FILES = 20


def lineage(args: Namespace) -> None:
    require("tfx")
    with logging_to(os.devnull):
        from tfx_tabular.orchestration.lineage import trace

        found = trace(RunFolder(args.folder), args.metadata, args.runs)
    if args.json:
        print(json.dumps(found, indent=2))
        return
    served = found["served"]
    lines = [f"{name:<15}{text}" for name, text in _served(served)] if served else ["No model is being served."]
    lines += ["", *_runs(found["runs"]).splitlines()]
    if comparison := found["comparison"]:
        lines += ["", "From run {} to run {}:".format(*comparison["runs"])]
        lines += [f"  {it}" for it in comparison["differences"] or ["Nothing differs."]]
    print("\n".join(map(printable, lines)))


def _served(model: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    data, schema, preprocessing = model["data"], model["schema"], model["preprocessing"]
    yield "Served model", model["path"]
    yield "Made by", f"run {model['run']}, at {model['trained']}; pushed by run {model['pushed_by']}"
    yield "Data", ", ".join(f"{count:,} {split} rows" for split, count in data["rows"].items())
    for file in data["files"][:MOST_FILES]:
        yield f"  {file['split']}", file["path"]
        yield "", f"sha256 {file['sha256']}"
    if len(data["files"]) > MOST_FILES:
        yield "", f"and {len(data['files']) - MOST_FILES:,} more, which --json lists"
    yield "Schema", f"{schema['origin']}, {schema['path']}"
    yield "", f"sha256 {schema['sha256']}" if schema["sha256"] else "which has been deleted"
    if preprocessing["kind"] == "plan":
        yield "Preprocessing", f"a plan of {plural(len(preprocessing['features']), 'feature')}"
    else:
        yield "Preprocessing", f"code in {', '.join(it['path'] for it in preprocessing['modules'].values())}"
    yield "", f"digest {preprocessing['sha256']}"
    yield "Label", preprocessing["label"]
    yield "Training", ", ".join(f"{name} {value}" for name, value in model["training"].items()) or "default settings"


def _runs(runs: list[Mapping[str, Any]]) -> str:
    names = list(dict.fromkeys(name for run in runs for name in run["metrics"] or ()))
    rows = [["run", "started", "outcome", *names]]
    for run in runs:
        values = ((run["metrics"] or {}).get(name) for name in names)
        scores = ("" if value is None else f"{value:.4f}" for value in values)
        rows.append([str(run["run"]), run["started"] or "", run["outcome"], *scores])
    return columns(rows)
