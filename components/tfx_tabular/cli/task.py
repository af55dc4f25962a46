"""One task of an Airflow DAG: python -m tfx_tabular.cli.task NAME. JSON comes on stdin, and JSON goes to stdout."""

import dataclasses
import datetime
import json
import os
import runpy
import sys
import uuid
from typing import Any

from tfx_tabular import running, stored
from tfx_tabular.cli.main import guarded
from tfx_tabular.errors import PlanError, nearest, quote
from tfx_tabular.extras import require
from tfx_tabular.orchestration.database import VARIABLE, Database
from tfx_tabular.orchestration.job import Job
from tfx_tabular.orchestration.steps import FINISH, PREPARE
from tfx_tabular.tables import files
from tfx_tabular.tables.documents import read_document


def prepare(request: dict[str, Any]) -> dict[str, Any]:
    """Fix the run's id, plan and schema, so that no later edit leaves its tasks at odds with each other."""
    job = _made(request["factory"], request["job"])
    if job.metadata and Database.parse(job.metadata).password:
        raise PlanError("The job is stored for the other tasks, so it may hold no password.", f"Set {VARIABLE}.")
    running.check(job)
    # Airflow's own run ids repeat between DAGs, and when a run is cleared.
    run = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H%M%S}-{uuid.uuid4().hex[:8]}"
    with running.holding(job) as folder:
        kept, fields = folder / f"artifacts/jobs/{run}", running.plan(job)[0].to_dict()
        if job.schema:
            fields["schema"] = f"{kept}/schema.pbtxt"
            files.write(fields["schema"], files.read(job.schema))
        files.write(f"{kept}/job.json", stored.dump(fields, indent=2).encode())
    return {"run": run, "job": f"{kept}/job.json", "curated": bool(job.schema)}


def _made(factory: str | None, arguments: dict[str, Any]) -> Job:
    if not factory:
        known = [field.name for field in dataclasses.fields(Job)]
        for name in arguments.keys() - known:
            raise PlanError(f"A job has no setting {quote(name)}. {nearest(name, known)}")
        if not {"data", "out"} <= arguments.keys():
            raise PlanError('A job needs "data" and "out".')
        return Job(**arguments)
    path, _, name = factory.rpartition(":")
    if not os.path.isfile(path):
        raise PlanError(f'The factory must be "path/to/file.py:function", of a file that exists; found {factory}.')
    sys.path.append(os.path.dirname(os.path.abspath(path)))
    function = runpy.run_path(os.path.abspath(path)).get(name)
    if not callable(function) or not isinstance(job := function(**arguments), Job):
        raise PlanError(f"{path} has no function {quote(name)} that gives a Job.")
    return job


def step(name: str, prepared: dict[str, Any]) -> dict[str, Any] | None:
    require("tfx")
    job = Job(**read_document(prepared["job"]))
    with running.holding(job):
        if name == FINISH:
            summary = running.finish(job, prepared["run"])
            return {key: summary[key] for key in ("pushed", "serving", "reasons", "metrics")}
        from tfx_tabular.orchestration.local import run_steps
        from tfx_tabular.orchestration.pipeline import build_pipeline

        run_steps(build_pipeline(job), only=[name], run_id=prepared["run"])
    return None


def main() -> None:
    name, request = sys.argv[1], json.load(sys.stdin)
    with open(os.dup(1), "w") as answer:
        # Whatever the libraries print belongs in the task's log.
        os.dup2(2, 1)
        json.dump(prepare(request) if name == PREPARE else step(name, request), answer)


if __name__ == "__main__":
    sys.exit(guarded(main))
