"""The commands that need TFX or TensorFlow: run and predict."""

import contextlib
import os
import re
import traceback
from argparse import Namespace
from collections.abc import Mapping
from typing import Any, TextIO

from tfx_tabular import running
from tfx_tabular.cli import flags
from tfx_tabular.cli.quiet import logging_to
from tfx_tabular.cli.text import columns
from tfx_tabular.errors import TabularError, plural, printable
from tfx_tabular.extras import require
from tfx_tabular.orchestration.folder import RunFolder
from tfx_tabular.orchestration.job import Job
from tfx_tabular.tables import files
from tfx_tabular.tables.json_text import json_lines


def job_of(args: Namespace) -> Job:
    training = {name: getattr(args, name) for name in ("epochs", "batch_size", "learning_rate", "seed")}
    same = ["label", "eval", "plan", "module_file", "schema", "task", "skip_unlabeled", "slices", "metadata"]
    return Job(
        args.data,
        args.out,
        source=flags.source(args),
        beam_args=args.beam_args,
        thresholds=dict(args.threshold),
        training={name: value for name, value in training.items() if value is not None},
        **{name: getattr(args, name) for name in same},
    )


def run(args: Namespace) -> None:
    run_job(job_of(args))


class _StepLines:
    def __init__(self, terminal: TextIO) -> None:
        self._terminal, self.current = terminal, ""

    def started(self, step: str) -> None:
        self.current = step
        if self._terminal.isatty():
            print(f"{step:<22} ...", end="\r", file=self._terminal, flush=True)

    def ended(self, step: str, seconds: float, cached: bool) -> None:
        self.current = ""
        print(f"{step:<22} {seconds:6.1f} s{'  cached' * cached}", file=self._terminal)


def run_job(job: Job) -> None:
    """Run with a line for each step, and print the outcome."""
    require("tfx")
    running.check(job)
    with running.holding(job) as folder, logging_to(folder / "run.log") as (_, terminal):
        lines = _StepLines(terminal)
        try:
            summary = running.run_held(job, lines)
        except Exception as error:
            # The disk may be full.
            with contextlib.suppress(OSError):
                traceback.print_exc()
            raise _failure(error, lines.current, folder) from None
    print(_outcome(summary, folder))


def _failure(error: Exception, step: str, folder: RunFolder) -> TabularError:
    if isinstance(error, TabularError):
        return TabularError(f"{step} failed. {error}") if step else error
    step = step or "The pipeline"
    # SQLite and TensorFlow give no error number.
    if re.search("disk is full|No space left on device", str(error)):
        hint = f"Make room for {_shown(folder.path)} and for temporary files, and run again."
        return TabularError(f"{step} failed: no space left on device.", hint)
    cause = (str(error).strip().splitlines() or [""])[0][:500]
    hint = f"The details are in {_shown(folder / 'run.log')}."
    return TabularError(f"{step} failed with {type(error).__name__}: {cause}", hint)


def _shown(path: str) -> str:
    relative = os.path.relpath(path)
    return path if relative.startswith("..") else relative


def _outcome(summary: Mapping[str, Any], folder: RunFolder) -> str:
    rows = ", ".join(f"{count:,} {split}" for split, count in summary["rows"].items())
    skipped = (
        f"; {plural(summary['skipped_rows'], 'row')} without a usable label left out" if summary["skipped_rows"] else ""
    )
    kind = f"{len(summary['classes'])} classes" if summary["classes"] else "a number"
    models = {
        "model": summary["metrics"],
        "trivial baseline": summary["baseline"],
        "last blessed": summary["last_blessed"],
    }
    models = {name: metrics for name, metrics in models.items() if metrics}
    table = [
        [name, *("" if it.get(name) is None else f"{it[name]:.4f}" for it in models.values())]
        for name in summary["metrics"]
    ]
    places = {
        "Model": summary["serving"] or summary["artifacts"]["model"],
        "Plan": summary["suggested_plan"],
        "Report": folder / "report.html",
        "Summary": folder / "summary.json",
        "Log": folder / "run.log",
    }
    lines = [
        "",
        f"Rows: {rows}{skipped}",
        f"Label: {printable(summary['label'])} ({kind})",
        "",
        columns([["eval", *models], *table]),
        "",
    ]
    lines += [f"Warning: {printable(warning)}" for warning in summary["warnings"]]
    lines += ["The model was pushed." if summary["pushed"] else "The model was not pushed."]
    lines += [f"  {printable(reason)}" for reason in summary["reasons"]]
    if not summary["pushed"]:
        served = folder.served
        lines += [f"`predict` still uses {_shown(served)}." if served else "`predict` has no model to use yet."]
    return "\n".join([*lines, *(f"{name + ':':<9}{_shown(path)}" for name, path in places.items() if path)])


def predict(args: Namespace) -> None:
    require("tensorflow")
    model, source = RunFolder(args.folder).model(), flags.source(args)
    paths = files.expand(args.data)
    with logging_to(os.devnull) as (out, _):
        from tfx_tabular.trainer.predict import predict as predictions

        for table in predictions(model, paths, source):
            out.write(json_lines(table).decode())
