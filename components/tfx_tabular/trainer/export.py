"""Export a model with its preprocessing, as a SavedModel that needs only TensorFlow."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfx_tabular import stored
from tfx_tabular.tables import files
from tfx_tabular.trainer.data import Tensors
from tfx_tabular.trainer.features import PADDING, flat_rows
from tfx_tabular.trainer.model import Model
from tfx_tabular.trainer.names import InputNames
from tfx_tabular.trainer.raw import RawGraph


def export(model: Model, graph: RawGraph, folder: str) -> None:
    names = InputNames(graph.columns)
    module = tf.Module()
    module.transform_graph = graph.loaded
    module.weights = [weight.value for weight in model.network.weights]
    described = {
        "label.json": dict(model.target.description),
        "inputs.json": {"plan": graph.is_plan, "columns": _described_inputs(graph, names)},
        **({"reading.json": graph.reading.to_dict()} if graph.reading else {}),
    }
    with tempfile.TemporaryDirectory() as scratch:
        tf.saved_model.save(module, scratch, _signatures(model, graph, names))
        names.restore(Path(scratch), "serving_columns")
        for name, fields in described.items():
            files.write(f"{scratch}/assets.extra/{name}", stored.dump(fields, indent=2).encode())
        files.upload(scratch, folder)


def _described_inputs(graph: RawGraph, names: InputNames) -> dict[str, dict[str, Any]]:
    return {
        name: {
            "dtype": spec.dtype.name,
            "example_dtype": graph.specs[name].dtype.name,
            "list": spec.shape.rank == 2,
            "required": not graph.is_plan and isinstance(graph.specs[name], tf.TensorSpec),
            "keyword": names.keywords[name],
        }
        for name, spec in sorted(graph.columns.items())
    }


def _signatures(model: Model, graph: RawGraph, names: InputNames) -> dict[str, Any]:
    target = model.target

    @tf.function(autograph=False)
    def answer(features: Tensors) -> Tensors:
        predicted = model(features)
        if not target.classes:
            return {"prediction": predicted}
        return {
            "prediction": tf.gather(target.classes, tf.argmax(predicted, axis=1)),
            "probabilities": predicted,
            "classes": tf.tile([target.classes], [tf.shape(predicted)[0], 1]),
        }

    def serve(outputs: Tensors) -> Tensors:
        return answer({feature.name: feature.rows(outputs[feature.name]) for feature in model.features})

    def serving_default(examples: tf.Tensor) -> Tensors:
        return serve(graph.from_examples(examples))

    def serving_columns(**columns: tf.Tensor) -> Tensors:
        return serve(graph.from_columns({name: columns[key] for name, key in names.stand_ins.items()}))

    def transform_examples(examples: tf.Tensor) -> Tensors:
        return {name: _padded(tensor) for name, tensor in graph.from_examples(examples).items()}

    def transformed_labels(examples: tf.Tensor) -> Tensors:
        trivial = tf.repeat(tf.constant(model.trivial)[None], tf.size(examples), axis=0)
        return {"label": target.truth(target.feature.rows(graph.label_from_examples(examples))), "trivial": trivial}

    examples = {"examples": tf.TensorSpec([None], tf.string, "examples")}
    columns = {
        key: tf.TensorSpec(graph.columns[name].shape, graph.columns[name].dtype, key)
        for name, key in names.stand_ins.items()
    }
    functions: dict[Callable[..., Tensors], dict[str, tf.TensorSpec]] = {
        serving_default: examples,
        serving_columns: columns,
        transform_examples: examples,
        transformed_labels: examples,
    }
    return {
        function.__name__: tf.function(function, autograph=False).get_concrete_function(**specs)
        for function, specs in functions.items()
    }


def _padded(tensor: Any) -> tf.Tensor:
    if isinstance(tensor, tf.Tensor):
        return tensor
    return flat_rows(tensor).to_tensor(PADDING[tensor.dtype])
