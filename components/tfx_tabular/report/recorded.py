"""Write the report of a run that ML Metadata has recorded."""

from collections.abc import Mapping
from typing import Any

from tfx_tabular.orchestration.folder import RunFolder
from tfx_tabular.orchestration.history import History
from tfx_tabular.orchestration.lineage import Lineage
from tfx_tabular.report.contents import gather
from tfx_tabular.report.page import render
from tfx_tabular.tables import files


def write_report(folder: RunFolder, history: History, summary: Mapping[str, Any]) -> None:
    steps = history.steps(summary["run"])
    outputs = [(step.name, key, it) for step in steps for key, artifacts in step.outputs.items() for it in artifacts]

    def inputs() -> dict[str, list[str]]:
        makers = {artifact.id: name for name, _, artifact in outputs}
        return {
            step.name: [makers[it.id] for given in step.inputs.values() for it in given if it.id in makers]
            for step in steps
        }

    def lineage() -> dict[str, Any]:
        found = Lineage(history, folder)
        number, model = found.number(summary["run"]), next(it for _, key, it in outputs if key == "model")
        comparison = found.compare(number - 1, number) if number > 1 else None
        return {**found.of_model(model), "this_run": number, "comparison": comparison}

    files.write(folder / "report.html", render(gather(summary, inputs, lineage)))
