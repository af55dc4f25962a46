"""Trace a preprocessing_fn as tf.Transform does, and read its analyzers off the graph."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import wrap_function
from tensorflow_transform import analyzer_nodes, annotators, graph_context, graph_tools, impl_helper, tf2_utils

from tfx_tabular.errors import PlanError, TabularError, quote
from tfx_tabular.transform.code import UserFunction
from tfx_tabular.transform.inputs import BATCH_ROWS, KEYED_BATCH_ROWS, Inputs
from tfx_tabular.transform.running import Runner

_STORABLE = (tf.string, tf.int64, tf.float32)


@contextlib.contextmanager
def refusals() -> Iterator[None]:
    """TensorFlow and tf.Transform find some mistakes only after the function has returned."""
    try:
        yield
    except TabularError:
        raise
    except (ValueError, TypeError, AssertionError, tf.errors.OpError) as error:
        raise PlanError(f"tf.Transform cannot make a graph of the preprocessing_fn: {error}") from None


def context(scratch: str, results: Mapping[str, Any] | None) -> Any:
    return graph_context.TFGraphContext(tf.Module(), scratch, results)


class Trace:
    """The function's graph. Analyzers that have no entry in `results` are pending, and stand as placeholders."""

    def __init__(
        self, function: UserFunction, inputs: Inputs, scratch: str, results: Mapping[str, Any] | None = None
    ) -> None:
        # The context owns the lookup tables, which must live as long as the graph.
        self._context = context(scratch, results)
        traced = impl_helper.get_traced_transform_fn(lambda it: _checked(function(it)), inputs.specs, self._context)
        with refusals(), annotators.object_tracker_scope(annotators.ObjectTracker()):
            self._function = traced.get_concrete_function()
        self.graph = self._function.graph
        self.inputs = tf2_utils.get_structured_inputs_from_func_graph(self.graph)
        self.pending = self.graph.get_collection(analyzer_nodes.TENSOR_REPLACEMENTS)
        if self.graph.get_collection(tf.compat.v1.GraphKeys.TRAINABLE_VARIABLES):
            raise PlanError("The preprocessing_fn has trainable variables, which tf.Transform does not allow.")

    @property
    def used(self) -> list[str]:
        return used_inputs(self.inputs, self.graph.outputs, self.pending)

    @functools.cached_property
    def _analyzer(self) -> Any:
        waiting = [(sink.tensor, False) for sink in self.pending]
        describe = graph_tools.describe_path_as_analyzer_cache_hash
        return graph_tools.InitializableGraphAnalyzer(self.graph, self.inputs, waiting, describe)

    def ready(self) -> list[Any]:
        """The pending analyzers that wait for no other."""
        return [sink for sink in self.pending if all(map(self._analyzer.ready_to_run, sources(sink.future)))]

    def path(self, tensor: tf.Tensor) -> bytes | None:
        """A hash of how the tensor is computed from the inputs, if tf.Transform can give one."""
        return self._analyzer.get_unique_path(tensor)

    def runner(self, inputs: Inputs, fetches: Sequence[Sequence[tf.Tensor]]) -> Runner:
        """Computes these tensors and nothing else."""
        names = reached(self.inputs, tf.nest.flatten(fetches))
        feeds = tf.nest.flatten([self.inputs[name] for name in names], expand_composites=True)
        whole = wrap_function.WrappedFunction(self.graph, wrap_function.VariableHolder(share_variables=True))
        pruned = whole.prune(feeds, [list(group) for group in fetches])
        return Runner(
            inputs, names, lambda given: pruned(*tf.nest.flatten([given[it] for it in names], expand_composites=True))
        )


def _checked(outputs: Any) -> dict[str, Any]:
    if not isinstance(outputs, dict) or not outputs:
        found = "an empty one" if isinstance(outputs, dict) else type(outputs).__name__
        raise PlanError(f"The preprocessing_fn must return a dict of tensors; found {found}.")
    for name, value in outputs.items():
        where = f"The preprocessing_fn's output {quote(name)}"
        if not isinstance(value, tf.Tensor | tf.SparseTensor | tf.RaggedTensor):
            raise PlanError(f"{where} must be a tensor; found {type(value).__name__}.")
        if value.dtype not in _STORABLE:
            raise PlanError(f"{where} is {value.dtype.name}.", "Cast it to tf.int64, tf.float32 or tf.string.")
        if isinstance(value, tf.Tensor) and not (value.shape.rank and value.shape[1:].is_fully_defined()):
            hint = "It needs a batch dimension, and a known size for each other one. Use tf.reshape or tf.ensure_shape."
            raise PlanError(f"{where} has the shape {value.shape}.", hint)
    return outputs


def operations(value: Any) -> Iterator[Any]:
    """The nodes of tf.Transform's analysis graph that lead to a value, last first."""
    node = value.parent_operation
    yield node
    for earlier in node.inputs:
        yield from operations(earlier)


def batch_rows(definitions: Iterable[Any]) -> int:
    """How many rows these nodes are given at a time."""
    keyed = any(isinstance(it, analyzer_nodes.CacheableCombinePerKeyAccumulate) for it in definitions)
    return KEYED_BATCH_ROWS if keyed else BATCH_ROWS


def sources(value: Any) -> list[tf.Tensor]:
    """The tensors that an analyzer reads."""
    definitions = (node.operation_def for node in operations(value))
    return [tensor for it in definitions if isinstance(it, analyzer_nodes.TensorSource) for tensor in it.tensors]


def reached(inputs: Mapping[str, Any], tensors: Iterable[tf.Tensor]) -> list[str]:
    """The inputs that these tensors depend on, through assertions too."""
    waiting = [tensor.op for tensor in tensors]
    seen = set(waiting)
    while waiting:
        operation = waiting.pop()
        fresh = {*(tensor.op for tensor in operation.inputs), *operation.control_inputs} - seen
        seen |= fresh
        waiting += fresh
    parts = {name: tf.nest.flatten(value, expand_composites=True) for name, value in inputs.items()}
    return sorted(name for name in inputs if any(tensor.op in seen for tensor in parts[name]))


def used_inputs(inputs: Mapping[str, Any], outputs: Any, sinks: Sequence[Any]) -> list[str]:
    """The inputs that any output or analyzer depends on."""
    analyzed = [tensor for sink in sinks for tensor in sources(sink.future)]
    return reached(inputs, [*tf.nest.flatten(outputs, expand_composites=True), *analyzed])


def analyzer_inputs(graph: Any) -> dict[str, list[str]]:
    """For each analyzer, by its placeholder, the inputs that it reads."""
    inputs = tf2_utils.get_structured_inputs_from_func_graph(graph)
    sinks = graph.get_collection(analyzer_nodes.ALL_REPLACEMENTS)
    return {sink.tensor.name: reached(inputs, sources(sink.future)) for sink in sinks}
