"""Build the TFX pipeline of a job."""

import itertools
import os
from typing import Any

from tensorflow_metadata.proto.v0 import schema_pb2
from tfx.components import ExampleValidator, Pusher, SchemaGen, Trainer
from tfx.orchestration.pipeline import Pipeline
from tfx.proto import example_gen_pb2, pusher_pb2

from tfx_tabular.artifacts.execution import package_digest
from tfx_tabular.audit.component import TabularAudit
from tfx_tabular.example_gen.component import TabularExampleGen
from tfx_tabular.orchestration.curated_schema import CuratedSchema, read_curated
from tfx_tabular.orchestration.folder import RunFolder
from tfx_tabular.orchestration.gate import release_gate
from tfx_tabular.orchestration.job import Job
from tfx_tabular.orchestration.metadata import connection
from tfx_tabular.statistics_gen.component import TabularStatisticsGen
from tfx_tabular.tables.types import DATE, INTEGER, NUMBER, TEXT
from tfx_tabular.trainer.settings import Settings
from tfx_tabular.transform.component import TabularTransform

_KINDS = {schema_pb2.INT: INTEGER, schema_pb2.FLOAT: NUMBER, schema_pb2.BYTES: TEXT}
_HASH_SPLITS = [{"name": "train", "hash_buckets": 4}, {"name": "eval", "hash_buckets": 1}]


def build_pipeline(job: Job) -> Pipeline:
    """Any TFX runner can run it. A job without preprocessing gets a suggested plan first."""
    job = job.with_plan()
    Settings.parse(job.training)
    folder, curated = RunFolder(job.out), read_curated(job.schema) if job.schema else None
    example_gen = _example_gen(job, curated)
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
        # TFX's cache does not look behind an import path.
        custom_config={**job.training, "code_digest": package_digest()},
    )
    model = trainer.outputs["model"]
    gate = release_gate(examples, model, slices=job.slices, thresholds=job.thresholds)
    gate.evaluator.with_beam_pipeline_args(_for_stock_components(job))
    audit = TabularAudit(examples, transformed, graph, model, gate.evaluator.outputs["blessing"])
    destination = pusher_pb2.PushDestination(filesystem={"base_directory": folder / "serving"})
    pusher = Pusher(model, audit.outputs["blessing"], push_destination=destination)
    # These need no data from each other, but read better in this order, and a faulty run then stops sooner.
    for earlier, later in [*itertools.pairwise(schemas), (validator, transform), (trainer, gate.eval_copy)]:
        later.add_upstream_node(earlier)
    return Pipeline(
        job.name,
        folder / "artifacts",
        connection(folder, job.metadata),
        [example_gen, statistics_gen, *schemas, validator, transform, trainer, *gate, audit, pusher],
        enable_cache=True,
        beam_pipeline_args=list(job.beam_args),
    )


def _example_gen(job: Job, curated: schema_pb2.Schema | None) -> TabularExampleGen:
    declared = {feature.name: _KINDS.get(feature.type) for feature in (curated.feature if curated else ())}
    dates = {name for name, need in job.plan.needs.items() if need == DATE} if job.plan else set()
    types = {name: kind for name, kind in declared.items() if kind and name not in dates}
    splits: dict[str, Any] = {"train": job.data, "eval": job.eval} if job.eval else {"all": job.data}
    # The folder is a setting of its own, so that an orchestrator can replace it at run time.
    base = os.path.commonprefix([f"{os.path.dirname(path)}/" for path in (*job.data, *job.eval)])
    base = base.partition("{")[0].rpartition("/")[0]
    return TabularExampleGen(
        base or "/",
        splits={name: [path.removeprefix(f"{base}/") for path in paths] for name, paths in splits.items()},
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
