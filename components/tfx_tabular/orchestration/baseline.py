"""Find the model that a candidate must match."""

from ml_metadata import metadata_store
from ml_metadata.proto import Event
from tfx.dsl.components.common import resolver
from tfx.types import Artifact


class LastBlessedOtherModelStrategy(resolver.ResolverStrategy):
    """The model that was blessed last, other than the candidate. It takes `candidate`, `model` and `model_blessing`.

    On an unchanged rerun the stock strategy finds the candidate itself, which gives Evaluator a new input, so that it
    runs again and the model is pushed again. It also counts a blessing that the audit went on to withhold.
    """

    def resolve_artifacts(
        self, store: metadata_store.MetadataStore, input_dict: dict[str, list[Artifact]]
    ) -> dict[str, list[Artifact]]:
        candidates = {model.id for model in input_dict["candidate"]}
        models = {model.id: model for model in input_dict["model"] if model.id not in candidates}
        for blessing in sorted(_final(store, input_dict["model_blessing"]), key=lambda it: it.id, reverse=True):
            model = models.get(blessing.get_int_custom_property("current_model_id"))
            if model and blessing.get_int_custom_property("blessed"):
                return {**input_dict, "model": [model], "model_blessing": [blessing]}
        return {**input_dict, "model": [], "model_blessing": []}


def _final(store: metadata_store.MetadataStore, blessings: list[Artifact]) -> list[Artifact]:
    """Those that no step took in to give a verdict of its own."""
    events = store.get_events_by_artifact_ids([blessing.id for blessing in blessings])
    judges = {event.execution_id for event in events if event.type == Event.OUTPUT}
    reviewed = {event.artifact_id for event in events if event.type == Event.INPUT and event.execution_id in judges}
    return [blessing for blessing in blessings if blessing.id not in reviewed]
