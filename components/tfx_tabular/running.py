"""Run a job on this machine, from its checks to its report."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from tfx_tabular import stored
from tfx_tabular.errors import PlanError, TabularError
from tfx_tabular.orchestration.database import Database
from tfx_tabular.orchestration.folder import RunFolder
from tfx_tabular.orchestration.job import Job
from tfx_tabular.tables import files
from tfx_tabular.tables.dataset import Dataset
from tfx_tabular.tables.layout import Expected
from tfx_tabular.tables.writing import overlaps


def check(job: Job) -> None:
    """Find the common mistakes before TFX is imported, which takes a while."""
    if files.is_remote(job.out):
        raise TabularError(f"A run needs a local or mounted folder; found {job.out}.")
    Database.chosen(job.metadata)
    patterns = [files.any_span(pattern) for pattern in (*job.data, *job.eval)]
    for given in (*filter(files.is_folder, patterns), *files.expand(patterns)):
        if overlaps(job.out, given):
            raise TabularError(f"The run folder {job.out} and the data {given} overlap.", "Choose another --out.")
    RunFolder(job.out).check()
    for path in filter(None, (job.module_file, job.schema)):
        if not files.exists(path):
            raise PlanError(f"{path}: no such file.")
    columns = [str(job.label), *(job.plan.needs if job.plan else ()), *job.slices]
    if list(patterns) == [*job.data, *job.eval]:
        Dataset.open(patterns, job.source, Expected(columns)).require(dict.fromkeys(columns))


@contextlib.contextmanager
def holding(job: Job) -> Iterator[RunFolder]:
    """Around all work on a job, from before TFX is imported."""
    # Google's libraries would otherwise look for a cloud metadata server, even where nothing is in the cloud.
    if not any(map(files.is_remote, (*job.data, *job.eval))) and not job.beam_args:
        os.environ.setdefault("NO_GCE_CHECK", "true")
    folder = RunFolder(job.out)
    with folder.held():
        yield folder


def plan(job: Job) -> tuple[Job, str | None]:
    """The job with its preprocessing, and the path of the plan if that had to be suggested."""
    planned = job.with_plan()
    if job.plan or job.module_file:
        return planned, None
    # A plan alone would not mark the folder as a run's.
    files.write(RunFolder(job.out) / "artifacts/.keep", b"")
    return planned, RunFolder(job.out).save_suggestion(planned.plan.to_yaml())


def finish(job: Job, run_id: str) -> dict[str, Any]:
    """Write the summary and the report of a run whose steps have all ended."""
    from tfx_tabular.orchestration.history import History
    from tfx_tabular.orchestration.metadata import connection, pipeline_name
    from tfx_tabular.orchestration.summary import summarize
    from tfx_tabular.report.recorded import write_report

    folder = RunFolder(job.out)
    name = pipeline_name(folder, job.name)
    history = History(connection(folder, job.metadata), name)
    summary = summarize(history, name, run_id)
    if summary["pushed"] and not files.exists(f"{summary['serving']}/saved_model.pb"):
        # A cached Pusher does not notice that its copy was deleted.
        with files.scratch_beside(summary["serving"]) as scratch:
            files.upload(summary["artifacts"]["pushed_model"], scratch)
            files.move(scratch, summary["serving"])
    write_report(folder, history, summary)
    files.write(folder / "summary.json", stored.dump(summary, indent=2).encode())
    return summary


def run(job: Job, watcher: Any = None) -> dict[str, Any]:
    """Run the pipeline under LocalDagRunner, and give its summary."""
    check(job)
    with holding(job):
        return run_held(job, watcher)


def run_held(job: Job, watcher: Any = None) -> dict[str, Any]:
    """For a caller that has checked the job and holds its folder."""
    planned, suggested = plan(job)
    from tfx_tabular.orchestration.local import run_steps
    from tfx_tabular.orchestration.pipeline import build_pipeline

    return {**finish(planned, run_steps(build_pipeline(planned), watcher)), "suggested_plan": suggested}
