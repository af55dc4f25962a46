"""Evaluator's module: score whole batches, and hand on a tally for each slice of a batch.

The default extractors hand on one Python dict a row, which is where Evaluator spends nearly all of its time. They also
assume that both models number the classes alike.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.extractors.slice_key_extractor import SLICE_KEY_EXTRACTOR_STAGE_NAME
from tensorflow_model_analysis.slicer import slicer_lib
from tensorflow_model_analysis.utils import model_util

from tfx_tabular.tables import files
from tfx_tabular.tables.arrays import Array, to_numpy
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.documents import read_document
from tfx_tabular.trainer.evaluation.metric import Scores
from tfx_tabular.trainer.metrics import Tally


def custom_extractors(eval_shared_model: Any, eval_config: tfma.EvalConfig, tensor_adapter_config: Any) -> list[Any]:
    models = eval_shared_model if isinstance(eval_shared_model, list) else [eval_shared_model]
    columns = [spec.feature_keys[0] for spec in eval_config.slicing_specs if spec.feature_keys]
    # Metrics are computed after the stage of this name.
    return [tfma.extractors.Extractor(SLICE_KEY_EXTRACTOR_STAGE_NAME, beam.ParDo(_Score(models, columns)))]


def _label(model: Any) -> dict[str, Any]:
    path = f"{model.model_path}/assets.extra/label.json"
    return read_document(path) if files.exists(path) else {}


class _Score(model_util.DoFnWithModels):
    def __init__(self, models: Sequence[Any], columns: Sequence[str]) -> None:
        super().__init__({model.model_name: model.model_loader for model in models})
        self._candidate = next(model.model_name for model in models if not model.is_baseline)
        self._labels, self._columns = {model.model_name: _label(model) for model in models}, columns

    def process(self, extracts: tfma.Extracts) -> Iterator[tfma.Extracts]:
        batch = extracts[tfma.constants.ARROW_RECORD_BATCH_KEY]
        examples = tf.constant(batch.column(tfma.constants.ARROW_INPUT_COLUMN).flatten().to_pylist())
        # The candidate alone reads the labels: an older model may refuse a new class.
        known = self._loaded_models[self._candidate].signatures["transformed_labels"](examples=examples)
        labels, trivial = known["label"].numpy(), known["trivial"].numpy()
        predicted = {name: self._predict(name, examples) for name in self._labels}
        for key, rows in self._slices(batch):
            loss = Tally.of(labels[rows], trivial[rows]).sums["loss"]
            scores = {
                name: Scores(unscored=len(rows)) if found is None else Scores(Tally.of(labels[rows], found[rows]), loss)
                for name, found in predicted.items()
            }
            keys = slicer_lib.slice_keys_to_numpy_array([key])
            yield {tfma.constants.SLICE_KEY_TYPES_KEY: keys, tfma.constants.PREDICTIONS_KEY: scores}

    def _predict(self, name: str, examples: tf.Tensor) -> Array | None:
        """In the candidate's order of classes. None for an older model that is about another label or other data."""
        label, wanted = self._labels[name], self._labels[self._candidate]
        if any(label.get(key) != wanted[key] for key in ("column", "task")):
            return None
        try:
            answer = self._loaded_models[name].signatures["serving_default"](examples=examples)
        except tf.errors.InvalidArgumentError as error:
            if name == self._candidate:
                raise
            logging.warning("The last blessed model cannot read the eval split: %s", error.message)
            return None
        if "classes" not in wanted:
            return answer["prediction"].numpy()
        ids = {known: number for number, known in enumerate(label["classes"])}
        with_zero = np.pad(answer["probabilities"].numpy(), [(0, 0), (0, 1)])
        return with_zero[:, [ids.get(known, -1) for known in wanted["classes"]]]

    def _slices(self, batch: pa.RecordBatch) -> Iterator[tuple[tuple[Any, ...], Array]]:
        """Each slice's key and rows. A row is in the slice of every value that it has; with none, in that of ""."""
        yield (), np.arange(batch.num_rows)
        for name in self._columns:
            blank = np.ones(batch.num_rows, bool)
            if name in batch.schema.names and not pa.types.is_null(batch.column(name).type):
                column = Column.of(batch.column(name)).encoded()
                codes, row_ids = column.spread(np.arange(len(column.values))), column.row_ids
                for code, value in enumerate(to_numpy(column.values).tolist()):
                    if value != b"" and value == value:
                        rows = np.unique(row_ids[codes == code])
                        blank[rows] = False
                        yield (
                            ((name, value.decode(errors="backslashreplace") if isinstance(value, bytes) else value),),
                            rows,
                        )
            if blank.any():
                yield ((name, ""),), np.flatnonzero(blank)
