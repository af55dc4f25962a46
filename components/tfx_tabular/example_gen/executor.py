"""The executor of TabularExampleGen."""

import hashlib
import json

from tfx.types import artifact_utils

from tfx_tabular.artifacts import examples
from tfx_tabular.artifacts.execution import Artifacts, Properties, TabularExecutor
from tfx_tabular.example_gen.convert import Conversion, convert
from tfx_tabular.example_gen.inputs import find_inputs
from tfx_tabular.example_gen.splits import split_config
from tfx_tabular.plan.plan import Plan
from tfx_tabular.tables.source import Source


class Executor(TabularExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: Properties) -> None:
        hashed = split_config(exec_properties["input_config"], exec_properties.get("output_config") or None)
        found = exec_properties.get("inputs")
        inputs = json.loads(found) if found else find_inputs(exec_properties)
        settings = json.loads(exec_properties["settings"])
        plan = settings["plan"] and Plan.from_dict(settings["plan"])
        job = Conversion(
            inputs={name: list(digests) for name, digests in inputs["files"].items()},
            buckets={split.name: split.hash_buckets for split in hashed.splits},
            split_by=hashed.partition_feature_name or None,
            **{**settings, "source": Source.parse(settings["source"]), "plan": plan},
        )
        artifact = artifact_utils.get_single_instance(output_dict["examples"])
        examples.describe(artifact, job.form, job.splits)
        done = convert(job, {split: examples.split_folder(artifact, split) for split in job.splits}, self.engine)

        examples.set_reading(artifact, done.reading)
        examples.set_span(artifact, inputs["span"], inputs["version"])
        files = json.dumps(inputs["files"])
        artifact.set_string_custom_property("files", files)
        artifact.set_string_custom_property("input_fingerprint", hashlib.sha256(files.encode()).hexdigest())
        artifact.set_string_custom_property("rows", json.dumps(done.rows))
        artifact.set_int_custom_property("skipped_rows", done.skipped)
        artifact.set_string_custom_property("nested_columns", json.dumps(done.nested))
