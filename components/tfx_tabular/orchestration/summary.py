"""What a finished run gave, gathered from ML Metadata and its artifacts."""

import json
from typing import Any

from tensorflow_metadata.proto.v0 import anomalies_pb2

from tfx_tabular.errors import quote
from tfx_tabular.orchestration.gate import read_gate
from tfx_tabular.orchestration.history import History, properties
from tfx_tabular.tables import files
from tfx_tabular.tables.documents import read_document


def summarize(history: History, pipeline: str, run_id: str) -> dict[str, Any]:
    steps = history.steps(run_id)
    # A later step's output replaces an earlier one's: the curated schema, and the audit's blessing.
    order = sorted(steps, key=lambda step: step.name == "CuratedSchema")
    made = {key: artifacts[0] for step in order for key, artifacts in step.outputs.items()}
    uris = {key: artifact.uri for key, artifact in sorted(made.items())}
    evaluator = next(step for step in steps if step.name == "Evaluator")
    gate = read_gate(uris["evaluation"], evaluator.outputs["blessing"][0].uri)
    trained = read_document(f"{uris['model_run']}/metrics.json")
    findings = read_document(f"{uris['findings']}/findings.json")
    label = read_document(f"{uris['transform_graph']}/label.json")
    examples, push = properties(made["examples"]), properties(made["pushed_model"])
    return {
        "pipeline": pipeline,
        "run": run_id,
        "rows": json.loads(examples["rows"]),
        "skipped_rows": examples["skipped_rows"],
        "label": label["column"],
        "task": trained["task"],
        "classes": label.get("classes"),
        "metrics": trained["metrics"],
        "baseline": trained["baseline"],
        "last_blessed": gate["baseline_model"],
        "pushed": bool(push.get("pushed")),
        "serving": push.get("pushed_destination"),
        "reasons": [*gate["reasons"], *findings["problems"]],
        "warnings": [*gate["notes"], *findings["warnings"], *_anomalies(uris["anomalies"])],
        "slices": gate["slices"],
        "steps": [{"name": step.name, "seconds": step.seconds, "cached": step.cached} for step in steps],
        "artifacts": uris,
        "findings_by_version": _findings_by_version(history),
    }


def _findings_by_version(history: History) -> dict[str, str]:
    """So that `check`, which has no ML Metadata, can find the training profile of the model that is served."""
    audits = {version: history.maker(it.inputs["model_blessing"][0]) for version, it in history.pushes().items()}
    return {version: audit.outputs["findings"][0].uri for version, audit in audits.items() if audit}


def _anomalies(folder: str) -> list[str]:
    """What ExampleValidator found.

    Unlisted text is left out. The audit judges it after cleaning and by how much there is, and Transform refuses an
    unknown label, while an inferred schema objects to a single rare value.
    """
    found = []
    for name in files.children(folder, recursive=True):
        split = name.partition("/")[0].removeprefix("Split-")
        anomalies = anomalies_pb2.Anomalies.FromString(files.read(f"{folder}/{name}"))
        for column, anomaly in sorted(anomalies.anomaly_info.items()):
            reasons = [it.description for it in anomaly.reason if it.type != anomaly.ENUM_TYPE_UNEXPECTED_STRING_VALUES]
            found += [f"Schema, in the {split} split: {quote(column)}: {reason.strip()}" for reason in reasons]
    return found
