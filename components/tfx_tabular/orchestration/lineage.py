"""What made a model, from ML Metadata, as data that fits JSON. It only reads, and loads no TensorFlow."""

import contextlib
import datetime
import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

from ml_metadata import errors

from tfx_tabular.artifacts.schemas import read_schema
from tfx_tabular.errors import DataError, TabularError, plural
from tfx_tabular.orchestration.database import Database
from tfx_tabular.orchestration.differences import differences
from tfx_tabular.orchestration.folder import RunFolder
from tfx_tabular.orchestration.history import History, Step, properties
from tfx_tabular.orchestration.metadata import connection
from tfx_tabular.plan.plan import Plan
from tfx_tabular.tables import files
from tfx_tabular.tables.documents import read_document
from tfx_tabular.transform.code import Code

LISTED_RUNS = 20
Record = dict[str, Any]


def trace(folder: RunFolder, url: str | None = None, compared: Sequence[int] | None = None) -> Record:
    """The served model, the latest runs, and what differs between two runs, by default the last two."""
    with _read_only(RunFolder(files.absolute(folder.path)), url) as lineage:
        count = len(lineage.runs)
        if not count:
            raise DataError(f"ML Metadata holds no run of {folder.path}.")
        for number in compared or ():
            if not 1 <= number <= count:
                raise TabularError(f"There is no run {number}: {folder.path} has {plural(count, 'run')}, from 1 up.")
        return {
            "served": lineage.served(),
            "runs": [lineage.outcome(number) for number in range(1, count + 1)[-LISTED_RUNS:]],
            "comparison": lineage.compare(*compared or (count - 1, count)) if compared or count > 1 else None,
        }


@contextlib.contextmanager
def _read_only(folder: RunFolder, url: str | None) -> Iterator["Lineage"]:
    """ML Metadata would make its tables in any database that lacks them."""
    if not files.is_folder(folder.path):
        raise DataError(f"{folder.path}: no such folder.")
    local, database = folder / "metadata.sqlite", Database.chosen(url)
    # A server holds the pipelines of other folders too.
    pipeline = folder.summary()["pipeline"] if database and not files.exists(local) else None
    # It has no read-only mode for PostgreSQL, but libpq does.
    options = f"{os.environ.get('PGOPTIONS', '')} -c default_transaction_read_only=on"
    with mock.patch.dict(os.environ, PGOPTIONS=options):
        config = connection(folder, url)
        if not database:
            if not files.exists(local):
                raise DataError(f"{folder.path} is not the folder of a run: it has no metadata.sqlite.")
            config.sqlite.connection_mode = config.sqlite.READONLY
        try:
            yield Lineage(History(config, pipeline), folder)
        except (RuntimeError, errors.StatusError) as error:
            # The reason is followed by SQL.
            reason = " ".join(str(error).split()).removeprefix("Error when executing query: ").partition(" query:")[0]
            raise DataError(f"{database.url if database else local} cannot be read as ML Metadata: {reason}") from None


class Lineage:
    """Runs are numbered from 1, in the order in which they started."""

    def __init__(self, history: History, folder: RunFolder) -> None:
        self._history, self._folder, self.runs = history, folder, history.runs()

    def served(self) -> Record | None:
        """The newest model under serving/."""
        if not (path := self._folder.served):
            return None
        if not (pusher := self._history.pushes().get(os.path.basename(path))):
            raise DataError(f"ML Metadata has no record of {path}: no run of this folder pushed it.")
        return {"path": path, "pushed_by": self.number(pusher.run), **self.of_model(pusher.inputs["model"][0])}

    def of_model(self, model: Any) -> Record:
        steps = self._history.ancestry(model)
        made = {"run": self.number(steps[0].run), "trained": _started(steps[0]), "model": self._folder.here(model.uri)}
        return {**made, **self._ingredients(steps)}

    def number(self, run: str) -> int:
        return self.runs.index(run) + 1

    def outcome(self, number: int) -> Record:
        steps = self._history.steps(self.runs[number - 1])
        pushes = [(step, properties(it)) for step in steps for it in step.outputs.get("pushed_model", ())]
        if failed := [step.name for step in steps if step.failed]:
            outcome = f"failed in {failed[0]}"
        elif not pushes:
            outcome = "unfinished"
        elif not pushes[0][1].get("pushed"):
            outcome = "not pushed"
        else:
            outcome = "pushed before" if pushes[0][0].cached else "pushed"
        return {
            "run": number,
            "id": self.runs[number - 1],
            "started": _started(steps[0]) if steps else None,
            "outcome": outcome,
            "metrics": self._metrics(steps),
        }

    def compare(self, first: int, second: int) -> Record:
        before, after = (self._ingredients(self._history.steps(self.runs[it - 1])) for it in (first, second))
        return {"runs": [first, second], "differences": differences(before, after)}

    def _ingredients(self, steps: Sequence[Step]) -> Record:
        """A part is None where its step was not reached."""
        named = {step.name: step for step in steps}
        read, transform, trainer, gate = map(
            named.get, ("TabularExampleGen", "TabularTransform", "Trainer", "Evaluator")
        )
        training = trainer and json.loads(properties(trainer.execution)["custom_config"])
        return {
            "data": read and _data(read),
            "schema": transform and self._schema(transform.inputs["schema"][0]),
            "preprocessing": transform and _preprocessing(properties(transform.execution)),
            "training": training and {name: value for name, value in training.items() if name != "code_digest"},
            "package": training and training.get("code_digest"),
            "gate": gate and _gate(json.loads(properties(gate.execution)["eval_config"])),
            "metrics": self._metrics(steps),
        }

    def _metrics(self, steps: Sequence[Step]) -> Record | None:
        for artifact in (it for step in steps for it in step.outputs.get("model_run", ())):
            if files.exists(path := f"{self._folder.here(artifact.uri)}/metrics.json"):
                return read_document(path)["metrics"]
        return None

    def _schema(self, artifact: Any) -> Record:
        maker, path = self._history.maker(artifact), f"{self._folder.here(artifact.uri)}/schema.pbtxt"
        found = {"origin": "inferred" if maker and maker.name == "SchemaGen" else "curated", "path": path}
        if not files.exists(path):
            return {**found, "sha256": None, "columns": None}
        schema = read_schema(path)
        domains = {domain.name: list(domain.value) for domain in schema.string_domain}
        columns = {it.name: _sha256(f"{it}{domains.get(it.domain)}")[:12] for it in schema.feature}
        return {**found, "sha256": files.digest(path), "columns": columns}


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _started(step: Step) -> str:
    started = datetime.datetime.fromtimestamp(step.execution.create_time_since_epoch // 1000, datetime.UTC)
    return f"{started:%Y-%m-%d %H:%M:%S} UTC"


def _data(step: Step) -> Record | None:
    if "examples" not in step.outputs:
        return None
    made, settings = properties(step.outputs["examples"][0]), json.loads(properties(step.execution)["settings"])
    splits = json.loads(made["files"])
    return {
        "files": [{"split": it, "path": path, "sha256": splits[it][path]} for it in splits for path in splits[it]],
        "rows": json.loads(made["rows"]),
        "reading": {**settings["source"], **({"skip_unlabeled": True} if settings.get("skip_unlabeled") else {})},
    }


def _preprocessing(given: Mapping[str, Any]) -> Record:
    target = {name: given[name] for name in ("label", "task") if given.get(name)}
    if given.get("plan"):
        # Comments and layout do not count.
        plan = Plan.from_yaml(given["plan"]).to_dict()
        return {"kind": "plan", "sha256": _sha256(json.dumps(plan)), **target, "features": plan["features"]}
    code = Code.unpack(given["code"])
    modules = {name: {"path": it.path, "sha256": _sha256(it.text)} for name, it in code.modules.items()}
    return {"kind": "code", "sha256": code.digest, **target, "modules": modules}


def _gate(config: Mapping[str, Any]) -> Record:
    limits = config["metrics_specs"][0]["per_slice_thresholds"]
    bounds = {name: it["thresholds"][0]["threshold"]["value_threshold"] for name, it in sorted(limits.items())}
    return {
        "slices": [name for spec in config["slicing_specs"] for name in spec.get("feature_keys", ())],
        **{f"threshold for {name}": bound for name, it in bounds.items() for bound in it.values()},
    }
