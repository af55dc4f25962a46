"""The training distribution of each feature's input, kept to describe it and to find drift in later data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tfx_tabular.ops.base import ValueType
from tfx_tabular.ops.categories import Vocabulary
from tfx_tabular.ops.program import Node, ancestry
from tfx_tabular.plan.wiring import Wiring
from tfx_tabular.stats.base import Statistic
from tfx_tabular.stats.counts import Counts, Frequent, Tally
from tfx_tabular.stats.moments import Moments, Summary
from tfx_tabular.stats.quantiles import Quantiles, Ranked
from tfx_tabular.tables.arrays import to_numpy
from tfx_tabular.tables.types import NUMBER, TEXT

Profile = dict[str, Any]
EDGES, TOP_TOKENS = 40, 200
# Without a vocabulary, rarer tokens are not stored: a hashed or passed-through column may hold personal data.
COMMON = 5
# Where a list is cut among tokens this rare, chance decides which of them are in it.
RARE = 50


@dataclass(frozen=True)
class Watch:
    """A column, after any steps that only tidy its text."""

    node: Node
    reader: Node | None
    """The step that takes it, if any."""

    def as_tokens(self, found: ValueType) -> bool:
        op = self.reader and self.reader.op
        return found.kind == TEXT or bool(op and op.takes_tokens)

    @property
    def vocabulary(self) -> Node | None:
        return self.reader if self.reader and isinstance(self.reader.op, Vocabulary) else None

    @property
    def detail(self) -> int:
        """Of a column's readers, one that takes numbers shows the most, and next a vocabulary."""
        reader = self.reader
        as_numbers = reader and reader.op and reader.inputs[0] == self.node and reader.op.need(None) == NUMBER
        return 2 if as_numbers else 1 if self.vocabulary else 0

    def statistics(self, found: ValueType) -> tuple[Statistic, ...]:
        if self.vocabulary and self.vocabulary.op:
            return self.vocabulary.op.statistics([found])
        return (Frequent(),) if self.as_tokens(found) else (Moments(), Quantiles())

    def profile(self, found: ValueType, *results: pa.Table) -> Profile:
        if not self.as_tokens(found):
            return _of_numbers(*results)
        (counted,) = self.statistics(found)
        return _of_tokens(Tally.of(results[0]), counted if type(counted) is Counts else None)


def watches(wiring: Wiring) -> dict[str, Watch]:
    """By the name of the first feature that reads them; a feature's further columns go by their own name."""
    found: dict[Node, tuple[str, Watch]] = {}
    names = {*wiring.feature_of.values()}
    for output, end in wiring.outputs.items():
        feature, nodes = wiring.feature_of[output], ancestry([end], training=False)
        roots = [node for node in nodes if node.op is None]
        for node in roots:
            name = feature if len(roots) == 1 or node.column == feature else f"{feature} ({node.column})"
            while (reader := next((it for it in nodes if node in it.inputs), None)) and reader.op and reader.op.cleans:
                node = reader
            watch = Watch(node, reader)
            first = node.column if node.op is None and node.column not in names else name
            known, other = found.get(node, (first, watch))
            # A column that a feature is named after keeps that name.
            found[node] = name if name == node.column else known, max(other, watch, key=lambda it: it.detail)
    return dict(found.values())


def _of_tokens(tally: Tally, vocabulary: Counts | None) -> Profile:
    counts, listed = to_numpy(tally.kept["count"]), vocabulary is not None
    top = tally.kept.slice(0, TOP_TOKENS if listed else min(TOP_TOKENS, int((counts >= COMMON).sum())))
    known = counts if listed else counts[: len(top)]
    # The share of a fresh sample that will be unknown: what was not kept, and what one row fewer would not have kept.
    least, most_tokens = (vocabulary.at_least, vocabulary.top_k) if vocabulary else (COMMON, TOP_TOKENS)
    if len(known) == most_tokens and known[-1] <= RARE:
        least = known[-1] + 1
    unknown = tally.present - int(known[known > least].sum())
    found = {"count": tally.present, "missing": tally.missing, "unknown": unknown}
    return {**found, "tokens": top["token"].to_pylist(), "counts": top["count"].to_pylist()}


def _of_numbers(moments: pa.Table, quantiles: pa.Table) -> Profile:
    summary, ranked = Summary.of(moments), Ranked(quantiles)
    found: Profile = {"count": int(summary.count[0] + summary.infinite[0]), "missing": int(summary.missing[0])}
    if not summary.count[0]:
        return {**found, "edges": [], "counts": [found["count"]]}
    for name in ("min", "max", "mean", "deviation"):
        value = float(getattr(summary, name)[0])
        found[name] = value if np.isfinite(value) else None
    # Edges lie halfway to the next value, so that rounding cannot move a value across one.
    values = np.unique(ranked.values)
    places = np.searchsorted(values, ranked.boundaries(EDGES))
    places = np.unique(np.concatenate([places, places + 1]) if len(values) > EDGES else np.arange(len(values)))
    places = places[(places > 0) & (places < len(values))]
    edges = values[places - 1] / 2 + values[places] / 2
    counts = np.diff(ranked.count_below(edges), prepend=0, append=ranked.counts[0])
    return {**found, "median": float(ranked.quantile(0.5)[0]), "edges": edges.tolist(), "counts": counts.tolist()}
