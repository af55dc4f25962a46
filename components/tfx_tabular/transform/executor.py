"""The driver and executor of TabularTransform."""

from collections.abc import Sequence

from tfx.proto import transform_pb2
from tfx.types import Artifact, artifact_utils
from tfx.utils import json_utils, proto_utils

from tfx_tabular import stored
from tfx_tabular.artifacts import examples
from tfx_tabular.artifacts.execution import Artifacts, ContentDriver, Properties, TabularExecutor, single_artifacts
from tfx_tabular.artifacts.schemas import read_schema
from tfx_tabular.errors import DataError, PlanError, listing, nearest, quote
from tfx_tabular.tables import files
from tfx_tabular.tables.dataset import Dataset
from tfx_tabular.tables.examples import Stored, finish_split
from tfx_tabular.tables.types import BOOLEAN, NUMBER
from tfx_tabular.transform import label as labels
from tfx_tabular.transform.apply import ANALYZED, WRITTEN, Apply, Route
from tfx_tabular.transform.code import PREPROCESSING, UPDATER, Code
from tfx_tabular.transform.preprocessing import FitRequest, Preprocessing, Split
from tfx_tabular.transform.statistics import Statistics


class Driver(ContentDriver):
    def content(self, properties: Properties) -> dict[str, str]:
        return {"code": Code.read(properties).pack()}


class Executor(TabularExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: Properties) -> None:
        given = input_dict["examples"]
        if len(output_dict.get("transformed_examples", ())) == 1 < len(given):
            output_dict["transformed_examples"] = artifact_utils.replicate_artifacts(
                output_dict["transformed_examples"][0], len(given)
            )
        folders = {key: artifact.uri for key, artifact in single_artifacts(input_dict, output_dict).items()}
        graph, schema = folders["transform_graph"], read_schema(folders["schema"])
        splits = _route(given, output_dict.get("transformed_examples"), exec_properties.get("splits_config"))
        reading = examples.reading_of(examples.latest(given))

        code = Code.of(exec_properties)
        config = json_utils.loads(exec_properties.get("custom_config") or "null")
        measured = not exec_properties.get("disable_statistics")
        updater = code.function(UPDATER, config) if measured else None
        analyzed = [Split(route.split, dataset) for route, dataset in splits if route.analyzed]
        caches = folders.get("analyzer_cache"), folders.get("updated_analyzer_cache")
        request = FitRequest(self.engine, analyzed, schema, reading, _fractional(given), graph, *caches)
        fitted = _preprocessing(exec_properties, code, config).fit(request)

        label = None
        if column := exec_properties.get("label"):
            boolean = reading is not None and column in reading.types and reading.types[column].kind == BOOLEAN
            feature, task = fitted.feature_of(column), exec_properties.get("task") or None
            label = labels.Label(column, feature, task, boolean, fitted.classes_of(feature))
        routes = [route for route, dataset in splits for _ in dataset.parts]
        apply = Apply(fitted, routes, label, measured and not updater)
        feed = Stored(Dataset(tuple(part for _, dataset in splits for part in dataset.parts)))
        fitted.require(feed.dataset)
        results = {}
        if label or apply.statistics or any(route.folder for route in routes):
            results = self.engine.reduce(feed, apply, "Transforming")
            if (ANALYZED,) not in results:
                raise DataError(f"There are no rows to analyze in {listing({split.name for split in analyzed})}.")
        for route, _ in splits:
            if route.folder:
                written = results.get((WRITTEN, route.folder))
                finish_split(route.folder, route.form, written["files"][0].as_py() if written else 0)

        if label:
            files.write(f"{graph}/{labels.FILE}", stored.dump(label.describe(results)).encode())
        if reading:
            files.write(f"{graph}/reading.json", stored.dump(reading.to_dict()).encode())
        if updater:
            Statistics(folders, graph, schema).write_with_tfdv(updater, self.engine, feed, apply)
        elif measured:
            Statistics(folders, graph, schema).write(results)


def _fractional(given: Sequence[Artifact]) -> frozenset[str]:
    readings = filter(None, map(examples.reading_of, given))
    return frozenset(name for it in readings for name, found in it.types.items() if found.kind == NUMBER)


def _preprocessing(properties: Properties, code: Code, config: object) -> Preprocessing:
    if function := code.function(PREPROCESSING, config):
        from tfx_tabular.transform.function import Function

        return Function(function, bool(properties.get("force_tf_compat_v1")))
    from tfx_tabular.transform.planned import Planned

    return Planned(properties["plan"])


def _route(
    given: Sequence[Artifact], made: Sequence[Artifact] | None, config: str | None
) -> list[tuple[Route, Dataset]]:
    """Every split that is read, the analyzed ones first. It also describes the artifacts in `made`."""
    if not given:
        raise DataError("There are no examples to transform.")
    analyze, transform = ["train"], [name for artifact in given for name in examples.splits_of(artifact)]
    if config:
        chosen = proto_utils.json_to_proto(config, transform_pb2.SplitsConfig())
        analyze, transform = list(chosen.analyze), list(chosen.transform)
    if not analyze:
        raise PlanError("splits_config must name a split to analyze.")
    found = []
    for at, artifact in enumerate(given):
        form, present = examples.form_of(artifact), examples.splits_of(artifact)
        if made:
            examples.describe(made[at], form, dict.fromkeys(transform))
            examples.set_source(made[at], artifact)
        for split in dict.fromkeys([*analyze, *transform]):
            if split not in present:
                problem = f"The examples in {artifact.uri} have no split {quote(split)}. {nearest(split, present)}"
                raise DataError(problem, "splits_config says which splits are analyzed and which are transformed.")
            folder = examples.split_folder(made[at], split) if made and split in transform else None
            if folder:
                # An orchestrator that tries a step again gives it the same folders.
                files.remove(folder)
            route = Route(split, form, split in analyze, split in transform, folder)
            found.append((route, examples.open_split(artifact, split)))
    return sorted(found, key=lambda pair: not pair[0].analyzed)
