"""The commands that need no TFX: suggest, fit, apply and check."""

import dataclasses
import json
import sys
from argparse import Namespace

from tfx_tabular.cli import flags
from tfx_tabular.cli.text import columns, share
from tfx_tabular.engines import Engine, LocalEngine, engine_for
from tfx_tabular.errors import TabularError, plural
from tfx_tabular.plan import applying, folder, training
from tfx_tabular.plan.fitted import FittedPlan
from tfx_tabular.plan.plan import Plan
from tfx_tabular.tables import files
from tfx_tabular.tables.json_text import json_lines
from tfx_tabular.tables.writing import check_not_input, check_output, overlaps


def _engine(args: Namespace) -> Engine:
    return engine_for(args.beam_args) if args.beam_args else LocalEngine(progress=True)


def _skipped(count: int) -> str:
    return f"; left out {plural(count, 'row')} without a usable label" if count else ""


def suggest(args: Namespace) -> None:
    from tfx_tabular.plan.suggestion import suggest as draft

    if args.out:
        check_not_input(args.out, files.expand(args.data))
        if files.exists(args.out) and not args.out.lower().endswith((".yaml", ".yml")):
            raise TabularError(f"{args.out} exists, and is not a .yaml file.", "Choose another output.")
    plan = draft(args.data, args.label, flags.source(args), args.task, LocalEngine(progress=True))
    if args.out:
        plan.save(args.out)
        print(f"Wrote a plan of {plural(len(plan.features), 'feature')} to {args.out}", file=sys.stderr)
    else:
        sys.stdout.write(plan.to_yaml())


def fit(args: Namespace) -> None:
    plan = Plan.load(args.plan).with_source(flags.source(args))
    dataset = training.open_training(plan, args.data)
    folder.check_folder(args.out, dataset.paths)
    if args.transformed and overlaps(files.absolute(args.transformed), files.absolute(args.out)):
        raise TabularError("The features cannot go inside the fitted plan's folder.", "Choose another --transformed.")
    options = {"skip_unlabeled": args.skip_unlabeled, "cache": args.cache, "engine": _engine(args)}
    fitted = training.fit(plan, dataset, transformed=args.transformed, **options)
    fitted.save(args.out)
    done = f"Fitted {plural(len(plan.outputs), 'feature')} on {plural(fitted.rows, 'row')} into {args.out}"
    print(done + _skipped(fitted.skipped_rows), file=sys.stderr)


def apply(args: Namespace) -> None:
    applier, rows = FittedPlan.load(args.fitted).open(args.data, flags.source(args), args.skip_unlabeled)
    if args.out:
        check_output(args.out, rows.dataset.paths)
        count = applying.write(applier, rows, _engine(args), args.out)
        print(f"Wrote {plural(count.rows, 'row')} to {args.out}{_skipped(count.unlabeled)}", file=sys.stderr)
    elif args.beam_args:
        raise TabularError("On a Beam runner, the features need a file.", "Name one with -o.")
    else:
        engine = LocalEngine(progress=not sys.stdout.isatty())
        # Under PYTHONUNBUFFERED, sys.stdout.buffer may write only a part of what it is given.
        with open(sys.stdout.fileno(), "wb", closefd=False) as out:
            count = applying.stream(applier, rows, engine, out.write, json_lines)
        if count.unlabeled:
            print(f"Wrote {plural(count.rows, 'row')}{_skipped(count.unlabeled)}", file=sys.stderr)


def check(args: Namespace) -> int:
    from tfx_tabular.orchestration.folder import RunFolder

    run = RunFolder(args.fitted)
    fitted = FittedPlan.load(run.fitted_plan() if run.has_summary else args.fitted)
    findings = fitted.check(args.data, flags.source(args), _engine(args))
    alarms = [f"{finding.feature}: {alarm}" for finding in findings for alarm in finding.alarms]
    if args.json:
        print(json.dumps({"drift": bool(alarms), "findings": list(map(dataclasses.asdict, findings))}, indent=2))
        return int(bool(alarms))
    rows = [
        [
            it.feature,
            share(it.missing),
            share(it.unseen),
            share(it.out_of_range),
            f"{it.distance:.3f}",
            "drift" * bool(it.alarms),
        ]
        for it in findings
    ]
    print(columns([["feature", "missing", "unseen", "out of range", "distance", ""], *rows]))
    print("", *(alarms or ["No drift."]), sep="\n")
    return int(bool(alarms))
