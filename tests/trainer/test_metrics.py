import numpy as np
import pytest
from sklearn import metrics as sk

from tfx_tabular.trainer import metrics
from tfx_tabular.trainer.metrics import Tally


def merged(labels, predicted):
    total = Tally()
    for rows in np.split(np.arange(len(labels)), [0, 1, 40, 300]):
        total.add(Tally.of(labels[rows], predicted[rows]))
    return total.metrics()


def classes(count, rows=1000):
    """With many tied scores."""
    random = np.random.default_rng(count)
    labels = random.integers(count, size=rows)
    scores = random.integers(1, 5, (rows, count)) + np.eye(count)[labels]
    return labels, scores / scores.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("count", [2, 4])
def test_class_metrics_equal_scikit_learns(count):
    labels, chances = classes(count)
    expected = {
        "accuracy": sk.accuracy_score(labels, chances.argmax(axis=1)),
        "auc": sk.roc_auc_score(labels, chances[:, 1] if count == 2 else chances, multi_class="ovr"),
        "log_loss": sk.log_loss(labels, chances),
    }
    assert merged(labels, chances) == pytest.approx(expected, rel=1e-12)


def test_regression_metrics_equal_scikit_learns_far_from_zero():
    random = np.random.default_rng(0)
    labels = 1e9 + random.normal(size=1000)
    predicted = labels + random.normal(size=1000) / 2
    expected = {
        "rmse": sk.root_mean_squared_error(labels, predicted),
        "mae": sk.mean_absolute_error(labels, predicted),
        "r2": sk.r2_score(labels, predicted),
    }
    assert merged(np.append(labels, np.nan), np.append(predicted, 0)) == pytest.approx(expected, rel=1e-6)


def test_an_unknown_class_is_a_miss():
    found = Tally.of(np.array([0, -1]), np.array([[1.0, 0.0], [0.0, 1.0]])).metrics()
    assert found == pytest.approx({"accuracy": 0.5, "log_loss": 23 * np.log(2) / 2})


def test_a_constant_label_has_no_r2():
    assert Tally.of(np.array([3.0, 3.0]), np.array([1.0, 5.0])).metrics() == {"rmse": 2, "mae": 2}


def test_auc_of_very_many_rows_comes_from_a_bounded_sample(monkeypatch):
    monkeypatch.setattr(metrics, "AUC_CELLS", 8000)
    labels, chances = classes(2, 40_000)
    total = Tally()
    for rows in np.split(np.argsort(labels), 40):
        assert total.add(Tally.of(labels[rows], chances[rows])).cells <= 16_000
    assert total.metrics()["auc"] == pytest.approx(sk.roc_auc_score(labels, chances[:, 1]), abs=0.02)
