"""A plan's features as one graph of steps, in which equal work is done once, and how it runs on a batch."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from tfx_tabular.errors import DataError, quote
from tfx_tabular.ops.base import Fit, Op, ValueType
from tfx_tabular.tables.arrays import is_missing, to_numpy, tokens
from tfx_tabular.tables.column import BadValue, Batch, Column, refuse
from tfx_tabular.tables.types import NUMBER, STRING, TEXT, ColumnType

# The hidden column of training batches that puts rows into folds.
DRAWS = "\0draws"
PIECE_BYTES = 256 << 20


@dataclass(frozen=True, eq=False)
class Node:
    """A raw column, or a step on other nodes. Nodes are equal when they compute the same thing."""

    column: str
    """The raw column at the start of its chain."""
    op: Op | None = None
    inputs: tuple["Node", ...] = ()
    training_inputs: tuple["Node", ...] = ()
    """Further inputs that only training rows have."""
    where: str = ""
    """The first feature and step that uses it, for messages."""
    key: str = field(init=False)

    def __post_init__(self) -> None:
        inputs = [node.key for node in (*self.inputs, *self.training_inputs)]
        content = json.dumps([self.op.name, self.op.options(), inputs] if self.op else self.column, sort_keys=True)
        object.__setattr__(self, "key", hashlib.sha256(content.encode()).hexdigest()[:20])

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.key == other.key

    @property
    def chain(self) -> list["Node"]:
        """From the raw column to this node, along first inputs."""
        return [*self.inputs[0].chain, self] if self.inputs else [self]


def ancestry(nodes: Iterable[Node], training: bool = True) -> list[Node]:
    """Some nodes and all that they come from, each after its inputs."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in found:
            for before in (*node.inputs, *(node.training_inputs if training else ())):
                visit(before)
            found[node] = None

    for node in nodes:
        visit(node)
    return list(found)


def columns_of(nodes: Iterable[Node], training: bool = False) -> list[str]:
    return [node.column for node in ancestry(nodes, training) if node.op is None and node.column != DRAWS]


def value_types(
    nodes: Sequence[Node], columns: Mapping[str, ColumnType], fits: Mapping[str, Fit]
) -> dict[Node, ValueType]:
    """The type of each node in an ancestry, as far as the known columns and fits tell."""
    found: dict[Node, ValueType] = {}
    for node in nodes:
        if node.op:
            given = [found[before] for before in (*node.inputs, *node.training_inputs)]
            found[node] = node.op.gives(given, fits.get(node.key))
        elif known := columns.get(node.column):
            found[node] = ValueType(known.kind, known.is_list, float32=known.float32)
        else:
            found[node] = ValueType()
    return found


@dataclass(frozen=True, eq=False)
class Program:
    outputs: Mapping[str, Node]
    columns: Mapping[str, ColumnType]
    fits: Mapping[str, Fit]
    """By the key of their node."""
    label: str | None = None
    """A raw column that may be absent."""

    @cached_property
    def types(self) -> dict[Node, ValueType]:
        return value_types(ancestry(self.outputs.values()), self.columns, self.fits)

    def without_label(self) -> "Program":
        return replace(
            self, outputs={name: it for name, it in self.outputs.items() if self.label not in columns_of([it])}
        )

    def evaluator(self, batch: Batch) -> Callable[[Node], Column]:
        """Computes nodes on a batch, each once. A batch that has draws is training data."""
        # A closure that called itself would hold the batch until the garbage collector came round.
        return partial(self._evaluate, batch, {})

    def _evaluate(self, batch: Batch, done: dict[Node, Column], node: Node) -> Column:
        if node.op is None:
            return batch.columns[node.column]
        if node not in done:
            given = [*node.inputs, *(node.training_inputs if DRAWS in batch.columns else ())]
            columns = [self._evaluate(batch, done, before) for before in given]
            try:
                with np.errstate(all="ignore"):
                    done[node] = node.op.arrow(self.fits[node.key], *columns)
            except BadValue as bad:
                raise _placed(bad, batch, node.where) from None
        return done[node]

    def run(self, batch: Batch) -> dict[str, Column]:
        """The features: float32, int64 or text, and never missing, unless they are passed through."""
        evaluate, features = self.evaluator(batch), {}
        for name, node in self.outputs.items():
            try:
                features[name] = self._final(node, evaluate(node)) if node.op else evaluate(node)
            except BadValue as bad:
                raw = batch.columns[node.column].take(np.array([bad.row])).to_arrow()[0].as_py()
                shown = BadValue(bad.row, "" if raw is None else raw, bad.problem, bad.hint)
                raise _placed(shown, batch, f"feature {quote(name)}") from None
        return features

    def _final(self, node: Node, column: Column) -> Column:
        assert node.op is not None
        kind, values = self.types[node].kind, column.values
        column = replace(column, absent=None) if column.absent is not None else column
        if kind == TEXT:
            return column.with_values(tokens(values))
        if kind != NUMBER:
            return column.with_values(values.fill_null(node.op.last_resort)) if values.null_count else column
        with np.errstate(over="ignore"):
            single = to_numpy(values).astype(np.float32, copy=False)
        if not np.isfinite(single).all():
            refuse(column, is_missing(values), "is missing, and no step gives it a value", "Add fill, or a scaler.")
            refuse(column, np.isinf(single), "gives a number too large for float32", "Add clip.")
        return column.with_values(single)

    def tables(self, features: Mapping[str, Column]) -> list[pa.Table]:
        """Several where there is much text, since an array of Arrow's usual string type holds only 2 GB."""
        sizes = [column.text_bytes for column in features.values() if column.values.type == STRING]
        held = (column.values.get_total_buffer_size() for column in features.values())
        if not sizes or max(sum(map(np.sum, sizes)), *held) <= PIECE_BYTES:
            return [self._table(features)]
        cuts = np.flatnonzero(np.diff(np.cumsum(sum(sizes)) // PIECE_BYTES)) + 1
        return [
            self._table({name: column.take(rows).decoded() for name, column in features.items()})
            for rows in np.split(np.arange(len(sizes[0])), cuts)
        ]

    def _table(self, features: Mapping[str, Column]) -> pa.Table:
        return pa.table({name: self._array(self.outputs[name], column) for name, column in features.items()})

    def _array(self, node: Node, column: Column) -> Any:
        if node.op is None:
            return passed_through(column, self.columns[node.column])
        found = self.types[node]
        column = column.with_values(column.values.cast(pa.string())) if found.kind == TEXT else column
        if not found.vector:
            return column.to_arrow()
        assert column.offsets is not None and found.width
        vectors = pa.FixedSizeListArray.from_arrays(column.elements(), found.width)
        return Column(vectors, None, column.offsets // found.width).to_arrow() if found.is_list else vectors


def passed_through(column: Column, found: ColumnType) -> pa.Array:
    """In the type that the column had in training, unless a later value needs more."""
    try:
        values = column.values.cast(found.written)
        exact = not pa.types.is_date(found.written) or values.cast(column.values.type).equals(column.values)
    except pa.ArrowInvalid:
        exact = False
    return (column.with_values(values) if exact else column).to_arrow()


def _placed(bad: BadValue, batch: Batch, where: str) -> DataError:
    return DataError(f"{batch.place(bad.row)}, {where}: {quote(bad.value)} {bad.problem}.", bad.hint)
