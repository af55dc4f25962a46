import functools

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from tests.trainer.conftest import KINDS
from tfx_tabular import DataError
from tfx_tabular.trainer.predict import predict


@pytest.fixture(scope="module", autouse=True)
def each_model_is_loaded_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tf.saved_model, "load", functools.cache(tf.saved_model.load))
        yield


def answers(job, data, settings=None):
    return pa.concat_tables(predict(job.model, data, settings)).to_pylist()


def test_classes_with_probabilities_by_name(forest):
    found = answers(forest, forest.rows.drop_columns(["Kind", "unused"]))
    expected = forest.in_memory()
    assert [row["prediction"] for row in found] == [KINDS[at] for at in expected.argmax(axis=1)]
    np.testing.assert_allclose([[row["probabilities"][it] for it in KINDS] for row in found], expected, atol=1e-5)


def test_a_regression_is_in_the_labels_units(rents):
    found = answers(rents, rents.rows.drop_columns(["rent", "weight"]))
    assert set(found[0]) == {"prediction"}
    np.testing.assert_allclose([row["prediction"] for row in found], rents.in_memory(), rtol=1e-5)


def test_a_plan_takes_absent_keys_unseen_categories_and_fractions(forest):
    rows = [{"Height (m)": 6, "class": "new"}, {"Height (m)": 6, "class": None, "標籤": []}, {"m²": 1.5}, {}]
    found = answers(forest, rows)
    assert len(found) == 4
    assert found[0] == found[1]
    assert found[0]["prediction"] == "ash"


def test_a_plan_misses_a_whole_column(forest):
    with pytest.raises(DataError, match='has no column "class"'):
        answers(forest, forest.rows.drop_columns(["class"]))


def test_a_functions_absent_optional_column_is_empty(rents):
    rows = rents.rows.select(["Rooms", "place"])
    empty = rows.append_column("floor no.", pa.nulls(len(rows), pa.int64()))
    assert answers(rents, rows) == answers(rents, empty)


@pytest.mark.parametrize(
    ("rooms", "message"),
    [
        (None, 'Row 3, column "Rooms": the value is missing'),
        (2.5, 'Row 3, column "Rooms": "2.5" is not a whole number'),
        (500, "Row 3: the model's preprocessing refused this row: Trop de pièces: 500$"),
    ],
)
def test_a_refused_row_is_named(rents, rooms, message):
    with pytest.raises(DataError, match=message):
        answers(rents, pa.table({"Rooms": [1, 2, rooms, 3, 4], "place": [[0.0, 1.0]] * 5}))


def test_a_functions_absent_required_column_is_named(rents):
    with pytest.raises(DataError, match='has no column "Rooms"'):
        answers(rents, rents.rows.drop_columns(["Rooms"]))


def test_a_folder_that_is_no_model(tmp_path):
    with pytest.raises(DataError, match="is not a model"):
        predict(tmp_path, [{}])
