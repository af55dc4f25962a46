"""Suggested features beside skrub's TableVectorizer, under one linear model: python -m benchmarks.quality [FOLDER]

Adult is always scored. FOLDER may hold, at any depth, the public tables that are named below.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skrub import TableVectorizer

import tfx_tabular as tt
from benchmarks import tables
from benchmarks.timing import show

# Each file's delimiter, label and metric.
TABLES = {
    "Telco-Customer-Churn.csv": (",", "Churn", "roc_auc"),
    "bank.csv": (";", "y", "roc_auc"),
    "penguins.csv": (",", "species", "accuracy"),
    "winequality-red.csv": (";", "quality", "r2"),
}


def scores(frame: pd.DataFrame, label: str, metric: str) -> list[float]:
    """Ours and skrub's, on the same held-out quarter."""
    target = frame.pop(label)
    train, test, known, truth = train_test_split(
        frame, target, random_state=0, stratify=None if metric == "r2" else target
    )
    found = []
    peers: list[Any] = [
        [tt.PlanTransformer()],
        [TableVectorizer(), SimpleImputer(add_indicator=True), StandardScaler()],
    ]
    for steps in peers:
        model = make_pipeline(*steps, Ridge() if metric == "r2" else LogisticRegression(max_iter=2000))
        found.append(get_scorer(metric)(model.fit(train, known), test, truth))
    return found


def main(folder: Path | None) -> None:
    frames = {"adult.data": (tables.adult().to_pandas(), "label", "roc_auc")}
    for name, (delimiter, label, metric) in TABLES.items():
        for path in folder.rglob(name) if folder else ():
            frames[name] = pd.read_csv(path, sep=delimiter, skipinitialspace=True), label, metric
    rows = []
    for name, (frame, label, metric) in frames.items():
        ours, theirs = scores(frame, label, metric)
        rows.append([name, label, metric, f"{ours:.4f}", f"{theirs:.4f}", f"{ours - theirs:+.4f}"])
    show("Suggested features", ["Table", "Label", "Metric", "Ours", "skrub", "Difference"], rows)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(Path(sys.argv[1]) if sys.argv[1:] else None)
