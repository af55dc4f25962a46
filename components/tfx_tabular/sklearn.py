"""A plan as a scikit-learn transformer."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tfx_tabular.errors import DataError, PlanError, plural, quote
from tfx_tabular.ops.base import ValueType
from tfx_tabular.ops.missing import IsMissing
from tfx_tabular.ops.program import columns_of
from tfx_tabular.ops.vectors import Tfidf
from tfx_tabular.plan.plan import Plan
from tfx_tabular.plan.suggestion import suggest
from tfx_tabular.plan.training import fit_apply
from tfx_tabular.tables.arrays import numbers, to_numpy, tokens, whole
from tfx_tabular.tables.cells import fold
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.frames import Frame, python_column
from tfx_tabular.tables.types import DATE, TEXT

_TARGET = "target"
_SUMMARY = ("length", "mean", "min", "max")


class PlanTransformer(TransformerMixin, BaseEstimator):
    """Turns a frame into a matrix of the plan's features. The label is `y`, and is never among them.

    Args:
        plan: A plan or its path. By default one is suggested from the training rows.
        one_hot_ids: Give each id its own column, as a linear model needs. Turn it off for trees.
        sparse_output: Give a SciPy CSR matrix, which suits large vocabularies.
    """

    def __init__(self, plan: Any = None, one_hot_ids: bool = True, sparse_output: bool = False) -> None:
        self.plan, self.one_hot_ids, self.sparse_output = plan, one_hot_ids, sparse_output

    def fit(self, X: Any, y: Any = None) -> "PlanTransformer":
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Target encodings are out-of-fold here, unlike those of `fit` and then `transform`."""
        return self._matrix(self._fit(X, y))

    def _fit(self, X: Any, y: Any) -> pa.Table:
        plan = None if self.plan is None else Plan.of(self.plan)
        label = _TARGET if plan is None or plan.label is None else str(plan.wiring.label_column)
        table, names = _read(X, None if plan is None else list(plan.needs))
        if plan is None:
            while label in map(fold, table.column_names):
                label += "_"
        if y is not None and (plan is None or plan.label):
            target = python_column(label, np.asarray(y).ravel())
            if len(target) != len(table):
                raise DataError(f"y has {plural(len(target), 'value')}, but X has {plural(len(table), 'row')}.")
            table = table.select([name for name in table.column_names if fold(name) != fold(label)]).append_column(
                label, target
            )
        plan = plan or suggest(table, label=label if y is not None else None)
        # `y` may be encoded already, so the label's own steps do not apply to it. As text, its classes stay classes.
        if y is not None and plan.wiring.label_check and plan.wiring.label_check[1]:
            table = table.set_column(table.column_names.index(label), label, tokens(whole(table[label])))
        wiring = plan.wiring
        labeled = {
            wiring.feature_of[it] for it, node in plan.outputs.items() if wiring.label_column in columns_of([node])
        }
        kept = {name: entry for name, entry in plan.to_dict()["features"].items() if name not in labeled}
        self.fitted_, features = fit_apply(Plan(kept, label if plan.wiring.has_folds else None, plan.source), table)
        program = self.fitted_.program
        lists = [name for name, node in program.outputs.items() if program.types[node].is_list]
        self.lengths_ = {name: _one_length(Column.of(features[name])) for name in lists}
        self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
        return features

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        table, _ = _read(X, columns_of(self.fitted_.plan.outputs.values()))
        applier, rows = self.fitted_.open(table)
        return self._matrix(
            pa.concat_tables(it for shard in rows.dataset.shards() for it in applier.tables(rows.load(shard)))
        )

    def _layout(self) -> list[tuple[str, str | None, int | None]]:
        """For each block of the matrix: its output, the output that holds its column numbers, and its width."""
        program = self.fitted_.program
        blocks: list[tuple[str, str | None, int | None]] = []
        weighted = {
            name: name.removesuffix("_tfidf_weight") + "_vocab_index"
            for name, node in program.outputs.items()
            if isinstance(node.chain[-1].op, Tfidf)
        }
        for name, node in program.outputs.items():
            found: ValueType = program.types[node]
            if name in weighted:
                blocks.append((name, weighted[name], program.types[program.outputs[weighted[name]]].size))
            elif name in weighted.values():
                continue
            elif found.ids and (found.is_list or (self.one_hot_ids and not isinstance(node.op, IsMissing))):
                blocks.append((name, name, found.size))
            elif found.kind in (TEXT, DATE):
                problem = f"Feature {quote(name)} is {'text' if found.kind == TEXT else 'a date'}"
                raise PlanError(f"{problem}, which a matrix cannot hold.", "Give it a step that makes numbers or ids.")
            elif found.is_list:
                blocks.append((name, None, self.lengths_[name] or len(_SUMMARY)))
            else:
                blocks.append((name, None, found.width))
        return blocks

    def _matrix(self, features: pa.Table) -> Any:
        blocks: list[Any] = []
        rows = features.num_rows
        for name, positions, width in self._layout():
            column = Column.of(features[name])
            values = numbers(column.values).astype(np.float32)
            if positions is None and name in self.lengths_:
                blocks.append(_spread(name, column, values, width) if self.lengths_[name] else _summary(column, values))
                continue
            if positions is None:
                blocks.append(values.reshape(rows, width or 1))
                continue
            ids = to_numpy(Column.of(features[positions]).values)
            weights = np.ones_like(values) if positions == name else values
            blocks.append(
                sparse.csr_matrix((weights[ids >= 0], (column.row_ids[ids >= 0], ids[ids >= 0])), (rows, width))
            )
        if self.sparse_output:
            return sparse.hstack(list(map(sparse.csr_matrix, blocks)), format="csr")
        return np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        names = []
        for name, positions, width in self._layout():
            summarized = positions is None and self.lengths_.get(name) == 0
            names += [f"{name}[{at}]" for at in (_SUMMARY if summarized else range(width))] if width else [name]
        return np.array(names, object)


def _one_length(lists: Column) -> int:
    """The length of all the lists that are not empty, or 0 if they differ."""
    lengths = set(np.unique(lists.lengths).tolist()) - {0}
    return lengths.pop() if len(lengths) == 1 else 0


def _spread(name: str, lists: Column, values: np.ndarray, width: Any) -> np.ndarray:
    lengths = lists.lengths
    if (odd := np.flatnonzero((lengths != 0) & (lengths != width))).size:
        problem = f"Row {odd[0] + 1:,}, feature {quote(name)}: the list has {plural(lengths[odd[0]], 'number')}"
        raise DataError(f"{problem}, but those in training had {width:,}.", "Give all its lists one length.")
    matrix = np.zeros((len(lengths), width), np.float32)
    matrix[lengths > 0] = values.reshape(-1, width)
    return matrix


def _summary(lists: Column, values: np.ndarray) -> np.ndarray:
    filled = lists.lengths > 0
    lengths, starts = lists.lengths[filled], lists.starts[filled]
    sums, least, most = (it.reduceat(values, starts, dtype=float) for it in (np.add, np.minimum, np.maximum))
    matrix = np.zeros((len(filled), len(_SUMMARY)), np.float32)
    matrix[filled] = np.column_stack([lengths, sums / lengths, least, most])
    return matrix


def _read(data: Any, columns: list[str] | None) -> tuple[pa.Table, list[str]]:
    """Those of `columns` that the data has, and the names of all its own. Records may lack a key altogether."""
    frame = Frame(data)
    folded = set(map(fold, columns or ()))
    # With none of them, all are kept, so that the message about a missing column can list them.
    wanted = [name for name in frame.names or () if fold(name) in folded] or None
    pieces = [frame.read(payload, wanted) for payload in frame.payloads()]
    if not any(piece.rows for piece in pieces):
        raise DataError("The data has no rows.")
    absent = columns or () if frame.names is None else ()
    tables = [pa.table({**{name: pa.nulls(piece.rows) for name in absent}, **piece.columns}) for piece in pieces]
    return pa.concat_tables(tables, promote_options="permissive"), frame.names or list(pieces[0].columns)
