"""The commands and their flags. Nothing heavy is imported here, so that --help is quick."""

import argparse
import itertools
import re
from collections.abc import Sequence
from typing import NoReturn

from tfx_tabular.cli import flags
from tfx_tabular.errors import nearest
from tfx_tabular.version import __version__

_EXAMPLES = """\
examples:
  tfx-tabular run churn.csv --label Churn --out runs/churn
  tfx-tabular predict runs/churn new.csv
  tfx-tabular suggest churn.csv --label Churn -o plan.yaml
  tfx-tabular fit plan.yaml churn.csv -o fitted
  tfx-tabular apply fitted new.csv -o features.parquet

Results go to stdout and progress to stderr. A mistake in the input exits with 2."""

_METADATA = "postgresql://user:password@host:port/db; by default $TFX_TABULAR_METADATA, or else SQLite in DIR"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}\nSee `{self.prog} --help`.\n")


def _add_job(parser: argparse.ArgumentParser) -> None:
    flags.add_data(parser)
    parser.add_argument(
        "--eval", nargs="+", default=[], metavar="DATA", help="by default a fifth of DATA, by a stable hash"
    )
    parser.add_argument("--label", metavar="COL", help="the column to predict; a plan may name it instead")
    preprocessing = parser.add_mutually_exclusive_group()
    preprocessing.add_argument("--plan", help="by default one is suggested, and saved in DIR")
    preprocessing.add_argument("--module-file", metavar="FILE", help="a Python file that defines preprocessing_fn")
    parser.add_argument("--schema", metavar="FILE", help="a curated schema.pbtxt, for Transform and validation")
    parser.add_argument("--out", required=True, metavar="DIR", help="the run folder")
    parser.add_argument("--metadata", metavar="URL", help=_METADATA)
    flags.add_task(parser)
    flags.add_skip(parser)
    flags.add_runner(parser)
    gate = parser.add_argument_group("release gate")
    gate.add_argument(
        "--slices", type=flags.listed, action="extend", default=[], metavar="COL,...", help="report metrics by these"
    )
    gate.add_argument(
        "--threshold",
        type=flags.pairs("METRIC=NUMBER", float),
        action="extend",
        default=[],
        metavar="METRIC=NUMBER",
        help="the worst value to push, such as auc=0.9",
    )
    training = parser.add_argument_group("training")
    training.add_argument("--epochs", type=int, help="a maximum; training stops early by itself")
    training.add_argument("--batch-size", type=int)
    training.add_argument("--learning-rate", type=float)
    training.add_argument("--seed", type=int)


def _build() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = _Parser(
        prog="tfx-tabular",
        description="From a table to a served model, on TFX.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"tfx-tabular {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.", allow_abbrev=False)

    suggest = command("suggest", "draft a plan, with a reason beside each column")
    flags.add_data(suggest)
    suggest.add_argument("--label", metavar="COL", help="the column to predict")
    suggest.add_argument("-o", "--out", metavar="PLAN", help="by default, stdout")
    flags.add_task(suggest)

    fit = command("fit", "learn a plan's vocabularies and statistics")
    fit.add_argument("plan", metavar="PLAN")
    flags.add_data(fit)
    fit.add_argument("-o", "--out", required=True, metavar="FITTED", help="the folder for the fitted plan")
    fit.add_argument(
        "--transformed", metavar="OUT", help="also write the training features: .parquet, .jsonl or .tfrecord.gz"
    )
    fit.add_argument(
        "--cache", metavar="DIR", help="keep each file's statistics here, and read only new files next time"
    )
    flags.add_skip(fit)
    flags.add_runner(fit)

    apply = command("apply", "turn rows into features")
    apply.add_argument("fitted", metavar="FITTED")
    flags.add_data(apply)
    apply.add_argument("-o", "--out", help=".parquet, .jsonl or .tfrecord.gz; by default, JSON lines on stdout")
    flags.add_skip(apply)
    flags.add_runner(apply)

    check = command("check", "find drift against the training data, and exit with 1 if there is some")
    check.add_argument("fitted", metavar="FITTED", help="a fitted plan, or a run folder")
    flags.add_data(check)
    check.add_argument("--json", action="store_true", help="print the findings as JSON")
    flags.add_runner(check)

    _add_job(command("run", "train, evaluate, audit and push a model"))

    compiler = command("compile", "write the pipeline of `run` as KFP v2 IR, for Vertex AI or Kubeflow")
    _add_job(compiler)
    cluster = compiler.add_argument_group("compiling")
    cluster.add_argument("--image", required=True, help="a container image with TFX and tfx-tabular")
    cluster.add_argument(
        "-o", "--output", required=True, metavar="FILE", help=".json for a PipelineJob, .yaml for a PipelineSpec"
    )
    cluster.add_argument("--name", default="tfx-tabular", help="the pipeline's name")
    cluster.add_argument(
        "--no-baseline",
        action="store_true",
        help="do not compare with the last blessed model, which Kubeflow Pipelines cannot look up",
    )

    predict = command("predict", "run raw rows through the pushed model, and print JSON lines")
    predict.add_argument("folder", metavar="DIR", help="a run folder, or one model's folder")
    flags.add_data(predict)

    lineage = command("lineage", "show what made the model, and what changed since the run before")
    lineage.add_argument("folder", metavar="DIR")
    lineage.add_argument("--json", action="store_true")
    lineage.add_argument("--runs", nargs=2, type=int, metavar=("A", "B"), help="compare these two runs, by number")
    lineage.add_argument("--metadata", metavar="URL", help=_METADATA)
    return parser, dict(commands.choices)


def _refuse_stray_url(command: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    """Taken for a path or a Beam option, a URL would be printed or stored with its password."""
    for before, argument in itertools.pairwise(["", *arguments]):
        if re.search(r"postgres\S*:/", argument, re.IGNORECASE):
            placed = before == "--metadata" or argument.startswith("--metadata=")
            if not placed or "--metadata" not in command.format_usage():
                command.error("a database URL goes after --metadata, which run and lineage take.")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser, commands = _build()
    if not arguments:
        parser.exit(2, parser.format_help())
    # argparse takes a value such as -999,-1 for a flag, unless it is joined to its own.
    joined: list[str] = []
    for argument in arguments:
        joined += [f"{joined.pop()}={argument}"] if joined[-1:] in (["--missing"], ["--comment"]) else [argument]
    command = commands.get(joined[0])
    _refuse_stray_url(command or parser, joined)
    if command is None:
        return parser.parse_args(joined)
    args, others = command.parse_known_intermixed_args(joined[1:], argparse.Namespace(command=joined[0]))
    if others and not getattr(args, "runner", None):
        known = re.findall(r"--[a-z-]+", command.format_usage())
        command.error(f"there is no flag {others[0]}. {nearest(others[0].partition('=')[0], known)}")
    args.beam_args = [f"--runner={args.runner}", *others] if getattr(args, "runner", None) else []
    return args
