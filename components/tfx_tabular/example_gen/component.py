"""TabularExampleGen."""

import json
import os
from collections.abc import Mapping
from typing import Any

from tfx import types
from tfx.dsl.components.base import base_beam_component, executor_spec
from tfx.dsl.placeholder.placeholder import Placeholder
from tfx.orchestration.data_types import RuntimeParameter
from tfx.proto import example_gen_pb2, range_config_pb2
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ComponentSpec, ExecutionParameter

from tfx_tabular.errors import PlanError, quote
from tfx_tabular.example_gen import executor, inputs
from tfx_tabular.example_gen.splits import split_config
from tfx_tabular.plan.plan import Plan
from tfx_tabular.tables import files
from tfx_tabular.tables.examples import PARQUET, TF_EXAMPLE
from tfx_tabular.tables.source import Source


class TabularExampleGenSpec(ComponentSpec):
    PARAMETERS = {
        "input_base": ExecutionParameter(type=str),
        "input_config": ExecutionParameter(type=example_gen_pb2.Input),
        "output_config": ExecutionParameter(type=example_gen_pb2.Output, optional=True),
        "range_config": ExecutionParameter(type=range_config_pb2.RangeConfig, optional=True),
        "settings": ExecutionParameter(type=str),
    }
    INPUTS: dict[str, ChannelParameter] = {}
    OUTPUTS = {"examples": ChannelParameter(type=standard_artifacts.Examples)}


class TabularExampleGen(base_beam_component.BaseBeamComponent):
    """Reads tables and writes a standard Examples artifact. It takes CsvExampleGen's arguments, and more.

    Args:
        input_base: A file, folder or glob. With `splits` or `input_config`, the folder that their patterns are in.
        input_config: Named input splits, as in stock TFX. Patterns may hold {SPAN}, {VERSION} or a date.
        output_config: How to split one input by hash. The default is train 2, eval 1.
        range_config: Which span to read. The default is the latest.
        splits: A shorter form of `input_config`: each split's name and its pattern, or a list of them.
        source: Reading settings, as in a plan's `source`.
        output_format: "parquet", or "tf_example" for stock components that read nothing else.
        label: A column in which no row may be blank.
        skip_unlabeled: Leave out and count the rows with a blank label.
        plan: The plan, or its path, that Transform will use. It gives `source` and `label`, and helps decide types.
        columns: Columns that the data must have. Given these or a plan, other columns may be nested, and are left out.
    """

    SPEC_CLASS = TabularExampleGenSpec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(executor.Executor)
    DRIVER_CLASS = inputs.Driver

    def __init__(
        self,
        input_base: Any,
        input_config: example_gen_pb2.Input | RuntimeParameter | None = None,
        output_config: example_gen_pb2.Output | RuntimeParameter | None = None,
        range_config: range_config_pb2.RangeConfig | RuntimeParameter | None = None,
        *,
        splits: Mapping[str, Any] | None = None,
        source: Source | Mapping[str, Any] | None = None,
        output_format: str = PARQUET,
        label: str | None = None,
        skip_unlabeled: bool = False,
        plan: Any = None,
        columns: tuple[str, ...] = (),
    ) -> None:
        if output_format not in (PARQUET, TF_EXAMPLE):
            raise PlanError(f'output_format must be "{PARQUET}" or "{TF_EXAMPLE}"; found {quote(output_format)}.')
        if splits and input_config:
            raise PlanError("Give either splits or input_config, not both.")
        patterns = [{"name": name, "pattern": _lines(it)} for name, it in (splits or {"single_split": ""}).items()]
        input_config = input_config or example_gen_pb2.Input(splits=patterns)
        if not any(isinstance(it, RuntimeParameter | Placeholder) for it in (input_config, output_config)):
            output_config = example_gen_pb2.Output(split_config=split_config(input_config, output_config))
        needs: dict[str, str | None] = dict.fromkeys(columns)
        source = Source.parse(source)
        if plan is not None:
            plan = Plan.of(plan)
            needs, source, label = (
                {**needs, **plan.needs},
                plan.source.overridden(source),
                label or plan.wiring.label_column,
            )
        settings = {
            "source": source.to_dict(),
            "form": output_format,
            "needs": needs,
            "plan": plan and plan.to_dict(),
            "label": label,
            "skip_unlabeled": skip_unlabeled,
        }
        spec = TabularExampleGenSpec(
            input_base=files.absolute(input_base) if isinstance(input_base, str | os.PathLike) else input_base,
            input_config=input_config,
            output_config=output_config,
            range_config=range_config,
            settings=json.dumps(settings),
            examples=types.Channel(type=standard_artifacts.Examples),
        )
        super().__init__(spec=spec)


def _lines(patterns: Any) -> str:
    """TFX's message has one pattern a split, so several go on lines of their own."""
    return "\n".join(map(os.fspath, patterns if isinstance(patterns, list | tuple) else [patterns]))
