"""The executor of TabularAudit."""

from collections.abc import Sequence

from tfx.types import Artifact
from tfx.utils import path_utils

from tfx_tabular import stored
from tfx_tabular.artifacts import examples
from tfx_tabular.artifacts.execution import Artifacts, Properties, TabularExecutor, single_artifacts
from tfx_tabular.audit.findings import audit
from tfx_tabular.audit.subject import Audited
from tfx_tabular.tables import files
from tfx_tabular.tables.dataset import Dataset


def _open(artifacts: Sequence[Artifact], split: str) -> Dataset:
    return Dataset(tuple(part for artifact in artifacts for part in examples.open_split(artifact, split).parts))


class Executor(TabularExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: Properties) -> None:
        one = single_artifacts(input_dict, output_dict)
        raw, model = input_dict["examples"], one["model"]
        made = examples.in_order_of(raw, input_dict["transformed_examples"])
        splits = [it for it in examples.splits_of(raw[0]) if all(it in examples.splits_of(each) for each in made)]
        audited = Audited(
            raw={split: _open(raw, split) for split in splits},
            transformed={split: _open(made, split) for split in splits},
            reading=examples.reading_of(examples.latest(raw)),
            graph=one["transform_graph"].uri,
            model=path_utils.serving_model_path(model.uri),
        )
        findings, baseline = audit(audited, self.engine, exec_properties["sample_rows"])
        baseline.save(f"{one['findings'].uri}/plan")
        files.write(f"{one['findings'].uri}/findings.json", stored.dump(findings, indent=2).encode())
        for key in ("problems", "warnings"):
            one["findings"].set_int_custom_property(key, len(findings[key]))

        evaluated = "evaluator_blessing" not in one or one["evaluator_blessing"].get_int_custom_property("blessed") == 1
        blessed = evaluated and not findings["problems"]
        files.write(f"{one['blessing'].uri}/{'BLESSED' if blessed else 'NOT_BLESSED'}", b"")
        one["blessing"].set_int_custom_property("blessed", int(blessed))
        one["blessing"].set_int_custom_property("current_model_id", model.id)
        if "evaluator_blessing" in one:
            # On Kubeflow a resolver finds the model by its name, which only Evaluator's blessing is given.
            named = one["evaluator_blessing"].get_string_custom_property("current_model_id")
            if named:
                one["blessing"].set_string_custom_property("current_model_id", named)
        one["blessing"].set_string_custom_property("current_model", model.uri)
