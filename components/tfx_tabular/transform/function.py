"""A preprocessing_fn as the preprocessing of TabularTransform."""

import functools
import json
import tempfile
import threading
import uuid
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import tensorflow_transform as tft
from tensorflow_transform import analyzer_nodes, impl_helper
from tensorflow_transform.saved import saved_transform_io_v2
from tensorflow_transform.tf_metadata import dataset_metadata, metadata_io

from tfx_tabular.engines import LocalEngine
from tfx_tabular.errors import PlanError, quote
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.dataset import Dataset
from tfx_tabular.tables.examples import Examples, Stored
from tfx_tabular.transform import analysis, tracing
from tfx_tabular.transform.cache import SplitCache
from tfx_tabular.transform.code import UserFunction
from tfx_tabular.transform.inputs import Inputs
from tfx_tabular.transform.preprocessing import Applied, Fitting
from tfx_tabular.transform.running import Runner
from tfx_tabular.version import __version__

_LOADING = threading.Lock()


@dataclass(frozen=True)
class Function:
    function: UserFunction
    compat_v1: bool = False

    def fit(self, fitting: Fitting) -> "FittedFunction":
        scratch = tempfile.TemporaryDirectory(prefix="tfx-tabular-")
        everything = Inputs(fitting.schema)
        if self.compat_v1:
            graph, given, outputs = impl_helper.trace_preprocessing_function(self.function, everything.specs, True)
            trace, sinks = None, graph.get_collection(analyzer_nodes.TENSOR_REPLACEMENTS)
            used = tracing.used_inputs(given, outputs, sinks)
        else:
            trace = tracing.Trace(self.function, everything, scratch.name)
            sinks, used = trace.pending, trace.used
        if not used:
            raise PlanError("The preprocessing_fn uses none of its inputs.")
        inputs = Inputs(fitting.schema, used)
        for part in fitting.dataset.parts:
            inputs.require(part)
        config = json.dumps(self.function.config, sort_keys=True, default=repr)
        salt = [self.function.code.digest, config, repr(sorted(inputs.specs.items())), __version__, tft.__version__]

        if trace and isinstance(fitting.engine, LocalEngine) and analysis.covers(trace):
            caches = [SplitCache(fitting, split, [*salt, "threads"]) for split in fitting.analyzed]
            runner = analysis.Analysis(self.function, inputs, fitting, caches, scratch.name).run(trace)
        else:
            from tfx_tabular.transform.analysis_beam import BeamAnalysis

            caches = [SplitCache(fitting, split, [*salt, "beam"]) for split in fitting.analyzed]
            BeamAnalysis(self.function, inputs, fitting, caches, self.compat_v1).run(sinks)
            runner = None
        metadata_io.write_metadata(dataset_metadata.DatasetMetadata(fitting.schema), f"{fitting.graph}/metadata")
        return FittedFunction(inputs, fitting.graph, uuid.uuid4().hex, runner, scratch)


@dataclass(frozen=True)
class FittedFunction:
    inputs: Inputs
    graph: str
    token: str
    """Tells this graph from an earlier one in the same folder."""
    runner: Runner | None = None
    """The graph, where it is already in memory."""
    scratch: Any = None
    """Keeps the files that `runner` reads."""

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedFunction, (self.inputs, self.graph, self.token)

    def feed(self, dataset: Dataset) -> Stored:
        for part in dataset.parts:
            self.inputs.require(part)
        return Stored(dataset)

    def feature_of(self, label: str) -> str:
        return label

    def apply(self, loaded: Examples, split: str, analyzed: bool) -> Applied:
        with _LOADING:
            converter = _converter(self.graph, self.token)
            runner = self.runner or Runner(self.inputs, self.inputs.used, _load(self.graph, self.token))
        raw = self.inputs.conform(loaded, split)
        table = pa.Table.from_batches(
            [_converted(converter, outputs, split) for outputs in runner.over(raw, loaded.rows, split)],
            converter.arrow_schema(),
        )
        return Applied(raw, dict(zip(table.column_names, map(Column.of, table.columns), strict=True)))


def _converted(converter: Any, outputs: dict[str, Any], split: str) -> pa.RecordBatch:
    try:
        return converter.convert(outputs)
    except (ValueError, TypeError) as error:
        raise PlanError(f"Split {quote(split)}: the preprocessing_fn's outputs do not form rows: {error}") from None


@functools.lru_cache(2)
def _converter(graph: str, token: str) -> Any:
    schema = tft.TFTransformOutput(graph).transformed_metadata.schema
    for feature in schema.feature:
        if feature.HasField("struct_domain"):
            raise PlanError(f"The output {quote(feature.name)} is a sequence feature, which a table cannot hold.")
    return impl_helper.make_tensor_to_arrow_converter(schema)


@functools.lru_cache(2)
def _load(graph: str, token: str) -> Any:
    return saved_transform_io_v2.SavedModelLoader(f"{graph}/transform_fn").apply_transform_model
