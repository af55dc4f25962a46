"""Run any readable table through an exported model. This needs TensorFlow, and no TFX."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfx_tabular.engines.local import LocalEngine
from tfx_tabular.errors import DataError, printable, quote
from tfx_tabular.tables import files, tf_example
from tfx_tabular.tables.arrays import Array, is_missing, iso_text, nulled, numbers, ranges, to_numpy, tokens
from tfx_tabular.tables.column import BadValue, Batch, Column, refuse
from tfx_tabular.tables.documents import read_document
from tfx_tabular.tables.examples import example_column
from tfx_tabular.tables.reading import Reading
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.types import INTEGER, NUMBER, TEXT, ColumnType

_ROWS_AT_ONCE = 8192
_KINDS = {"string": TEXT, "int64": INTEGER, "float32": NUMBER}


def predict(
    model_folder: files.PathLike, data: Any, settings: Source | Mapping[str, Any] | None = None
) -> Iterator[pa.Table]:
    """Tables with a row for each row of `data`, in order: `prediction` and, for classes, `probabilities`.

    `data` is read as the training data was, but for any reading `settings` given here.
    """
    folder = files.absolute(model_folder)
    if not files.exists(f"{folder}/assets.extra/inputs.json"):
        hint = "Name a folder that holds saved_model.pb, such as serving/VERSION in a run's folder."
        raise DataError(f"{model_folder} is not a model that tfx-tabular exported.", hint)
    inputs, label = _described(folder, "inputs.json"), _described(folder, "label.json")
    columns = inputs["columns"]
    reading = _reading(folder, columns)
    dataset = reading.open(data, settings, label["column"])
    required = [name for name, about in columns.items() if inputs["plan"] or about["required"]]
    rows = replace(reading.rows(dataset, required), types={name: reading.types[name] for name in columns})
    logging.getLogger("absl").addFilter(_is_news)
    scorer = _Scorer(folder, columns, inputs["plan"], label.get("classes"))
    return (table for tables in LocalEngine().map(rows, scorer, "Predicting") for table in tables)


def _is_news(record: logging.LogRecord) -> bool:
    """TensorFlow warns of each column name that is no Python name, though it takes them all."""
    return "is not a valid tf.function parameter name" not in str(record.msg)


def _described(folder: str, name: str) -> dict[str, Any]:
    return read_document(f"{folder}/assets.extra/{name}")


def _reading(folder: str, columns: Mapping[str, Any]) -> Reading:
    """After a stock ExampleGen only the graph's own types are known."""
    types = {name: ColumnType(_KINDS[about["example_dtype"]], about["list"]) for name, about in columns.items()}
    if not files.exists(f"{folder}/assets.extra/reading.json"):
        return Reading(Source(), types)
    reading = Reading.from_dict(_described(folder, "reading.json"))
    return replace(
        reading, types={**reading.types, **{name: it for name, it in types.items() if name not in reading.types}}
    )


class _Scorer:
    """A plan gets named columns, which keep float64. A function gets tf.Example, just as it did in training."""

    def __init__(self, folder: str, columns: Mapping[str, Any], is_plan: bool, classes: list[str] | None) -> None:
        self._model = tf.saved_model.load(folder)
        self._columns, self._is_plan, self._classes = columns, is_plan, classes

    def __call__(self, batch: Batch) -> list[pa.Table]:
        starts = range(0, batch.rows, _ROWS_AT_ONCE)
        return [self._score(batch.take(np.arange(at, min(at + _ROWS_AT_ONCE, batch.rows)))) for at in starts]

    def _score(self, batch: Batch) -> pa.Table:
        try:
            answer = self._call(batch)
        except tf.errors.InvalidArgumentError as error:
            raise self._located(batch, error) from None
        if not self._classes:
            return pa.table({"prediction": answer["prediction"].numpy()})
        probabilities = answer["probabilities"].numpy()
        return pa.table(
            {
                "prediction": pa.array(self._classes).take(probabilities.argmax(axis=1)),
                "probabilities": pa.StructArray.from_arrays(list(probabilities.T), self._classes),
            }
        )

    def _call(self, batch: Batch) -> dict[str, tf.Tensor]:
        if self._is_plan:
            named = {about["keyword"]: _dense(batch.columns[name], about) for name, about in self._columns.items()}
            return self._model.signatures["serving_columns"](**named)
        columns = {}
        for name, about in self._columns.items():
            try:
                columns[name] = _for_example(batch.columns[name], about)
            except BadValue as bad:
                value = "the value" if bad.value is None else quote(bad.value)
                raise DataError(f"{batch.place(bad.row)}, column {quote(name)}: {value} {bad.problem}.") from None
        examples = tf.constant(tf_example.encode(columns, batch.rows).to_pylist())
        return self._model.signatures["serving_default"](examples=examples)

    def _located(self, batch: Batch, error: tf.errors.OpError) -> DataError:
        """The graph does not say which row it refused, so halve the rows until one is left."""
        while batch.rows > 1:
            first, second = map(batch.take, np.array_split(np.arange(batch.rows), 2))
            try:
                self._call(first)
                batch = second
            except tf.errors.InvalidArgumentError as earlier:
                batch, error = first, earlier
        return DataError(f"{batch.place(0)}: the model's preprocessing refused this row: {_cause(error)}")


def _cause(error: tf.errors.OpError) -> str:
    """The message without the graph's nodes and stack trace."""
    message = re.split(r"\n\s*\[\[|\s*\[Op:", error.message)[0].strip().splitlines()[-1]
    asserted = re.search(r"assertion failed: \[(.*)\]", message)
    if not asserted:
        return message
    # An assertion writes its text as a C string.
    text = asserted[1].replace("] [", " ").encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
    return printable(text)


def _dense(column: Column, about: Mapping[str, Any]) -> tf.Tensor:
    values, is_text = column.values, about["dtype"] == "string"
    if is_text:
        held = to_numpy(tokens(iso_text(values) if pa.types.is_timestamp(values.type) else values))
    else:
        held = numbers(values)
    elements = column.spread(held)
    if column.offsets is None:
        return tf.constant(elements, about["dtype"])
    lengths = column.lengths
    padded: Array = np.full((len(lengths), lengths.max(initial=0)), "" if is_text else np.nan, elements.dtype)
    padded[column.row_ids, ranges(np.zeros_like(lengths), lengths)] = elements
    return tf.constant(padded, about["dtype"])


def _for_example(column: Column, about: Mapping[str, Any]) -> Column:
    values = column.values
    if about["required"]:
        refuse(column, to_numpy(values.is_null(nan_is_null=True)), "is missing, but the preprocessing requires one")
    if about["example_dtype"] == "int64" and pa.types.is_floating(values.type):
        held = numbers(values)
        unfit = (held != np.floor(held)) | (np.abs(held) >= 2.0**63)
        refuse(column, unfit & ~is_missing(values), "is not a whole number, which the preprocessing needs")
        values = nulled(values, unfit).cast(pa.int64(), safe=False)
    elif about["example_dtype"] == "float32":
        values = values.cast(pa.float64(), safe=False)
    return example_column(column.with_values(values))
