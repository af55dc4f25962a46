"""Build the TFX pipeline of a job."""

import itertools
import os
from dataclasses import dataclass
from typing import Any

from tensorflow_metadata.proto.v0 import schema_pb2
from tfx.components import ExampleValidator, SchemaGen, Trainer
from tfx.orchestration.pipeline import Pipeline
from tfx.proto import example_gen_pb2

from tfx_tabular.artifacts.execution import package_digest
from tfx_tabular.artifacts.schemas import read_schema
from tfx_tabular.audit.component import TabularAudit
from tfx_tabular.example_gen.component import TabularExampleGen
from tfx_tabular.orchestration import metadata
from tfx_tabular.orchestration.curated_schema import CuratedSchema
from tfx_tabular.orchestration.folder import RunFolder
from tfx_tabular.orchestration.gate import release_gate
from tfx_tabular.orchestration.job import Job
from tfx_tabular.orchestration.pusher import whole_pusher
from tfx_tabular.statistics_gen.component import TabularStatisticsGen
from tfx_tabular.tables.types import DATE, INTEGER, NUMBER, TEXT
from tfx_tabular.trainer.settings import Settings
from tfx_tabular.transform.component import TabularTransform

_KINDS = {schema_pb2.INT: INTEGER, schema_pb2.FLOAT: NUMBER, schema_pb2.BYTES: TEXT}
_HASH_SPLITS = [{"name": "train", "hash_buckets": 4}, {"name": "eval", "hash_buckets": 1}]


@dataclass(frozen=True)
class Wiring:
    """What differs between orchestrators."""

    base: str
    """The start of all the job's data paths."""
    input_base: Any
    """What stands for `base` at run time: itself, or a runtime parameter."""
    training: Any
    """The Trainer's `custom_config`, or a runtime parameter."""
    stock_resolver: bool = False
    baseline: bool = True


def build_pipeline(job: Job) -> Pipeline:
    """Any TFX runner can run it, but on PostgreSQL it takes `run_steps`. A job without preprocessing gets a plan."""
    folder, base = RunFolder(job.out), data_folder(job)
    connection = metadata.connection(folder, job.metadata)
    # TFX's cache does not look behind an import path.
    steps = components(job.with_plan(), Wiring(base, base, {**job.training, "code_digest": package_digest()}))
    metadata.claim(folder, job.metadata)
    name = metadata.pipeline_name(folder, job.name)
    return Pipeline(
        name, folder / "artifacts", connection, steps, enable_cache=True, beam_pipeline_args=list(job.beam_args)
    )


def components(job: Job, wiring: Wiring) -> list[Any]:
    """The steps of a job that has its plan or module file."""
    Settings.parse(job.training)
    folder, curated = RunFolder(job.out), read_schema(job.schema) if job.schema else None
    example_gen = _example_gen(job, curated, wiring)
    examples = example_gen.outputs["examples"]
    statistics_gen = TabularStatisticsGen(examples)
    statistics = statistics_gen.outputs["statistics"]
    schemas = [SchemaGen(statistics), *([CuratedSchema(curated)] if curated else [])]
    schema = schemas[-1].outputs["schema"]
    validator = ExampleValidator(statistics, schema)
    transform = TabularTransform(examples, schema, job.module_file, plan=job.plan, label=job.label, task=job.task)
    graph, transformed = transform.outputs["transform_graph"], transform.outputs["transformed_examples"]
    trainer = Trainer(
        examples=transformed,
        transform_graph=graph,
        schema=schema,
        run_fn="tfx_tabular.trainer.run.run_fn",
        custom_config=wiring.training,
    )
    model = trainer.outputs["model"]
    gate = release_gate(
        examples,
        model,
        slices=job.slices,
        thresholds=job.thresholds,
        stock_resolver=wiring.stock_resolver,
        baseline=wiring.baseline,
    )
    gate.evaluator.with_beam_pipeline_args(_for_stock_components(job))
    audit = TabularAudit(examples, transformed, graph, model, gate.evaluator.outputs["blessing"])
    pusher = whole_pusher(model, audit.outputs["blessing"], folder / "serving")
    # These need no data from each other, but read better in this order, and a faulty run then stops sooner.
    for earlier, later in [*itertools.pairwise(schemas), (validator, transform), (trainer, gate.eval_copy)]:
        later.add_upstream_node(earlier)
    judges = [step for step in gate if wiring.baseline or step is not gate.resolver]
    return [example_gen, statistics_gen, *schemas, validator, transform, trainer, *judges, audit, pusher]


def data_folder(job: Job) -> str:
    """The deepest folder that holds all the data. Files in different buckets share none, and keep their whole paths."""
    shared = os.path.commonprefix([f"{os.path.dirname(path)}/" for path in (*job.data, *job.eval)])
    folder = shared.partition("{")[0].rpartition("/")[0]
    return "/" if not folder or folder.endswith(":/") else folder


def _example_gen(job: Job, curated: schema_pb2.Schema | None, wiring: Wiring) -> TabularExampleGen:
    declared = {feature.name: _KINDS.get(feature.type) for feature in (curated.feature if curated else ())}
    dates = {name for name, need in job.plan.needs.items() if need == DATE} if job.plan else set()
    types = {name: kind for name, kind in declared.items() if kind and name not in dates}
    splits: dict[str, Any] = {"train": job.data, "eval": job.eval} if job.eval else {"all": job.data}
    return TabularExampleGen(
        wiring.input_base,
        splits={name: [it.removeprefix(wiring.base).lstrip("/") for it in paths] for name, paths in splits.items()},
        output_config=None if job.eval else example_gen_pb2.Output(split_config={"splits": _HASH_SPLITS}),
        source=job.source.overridden({"types": {**types, **(job.source.types or {})}}),
        label=job.label,
        skip_unlabeled=job.skip_unlabeled,
        plan=job.plan,
        columns=(*declared, *job.slices),
    )


def _for_stock_components(job: Job) -> list[str]:
    """DirectRunner would download Prism, and without an image TFX builds an sdist of itself for every step."""
    given = {argument.partition("=")[0]: argument.partition("=")[2] for argument in job.beam_args}
    if given.get("--runner", "direct").lower().removesuffix("runner") not in ("direct", "fnapi"):
        return (
            []
            if "--sdk_container_image" in given or given.get("--environment_type") == "DOCKER"
            else ["--sdk_container_image=unused"]
        )
    return ["--runner=FnApiRunner", "--sdk_container_image=unused"]
