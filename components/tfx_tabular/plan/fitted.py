"""A fitted plan: a plan with everything it learned."""

import html
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from tfx_tabular.engines import Engine, LocalEngine
from tfx_tabular.errors import PlanError, listing, nearest, plural, quote
from tfx_tabular.extras import require
from tfx_tabular.ops.base import Fit
from tfx_tabular.ops.categories import Listed, Vocabulary
from tfx_tabular.ops.dates import DateParts
from tfx_tabular.ops.program import Node, Program, columns_of
from tfx_tabular.plan import folder
from tfx_tabular.plan.applying import Applier, collect, write
from tfx_tabular.plan.drift import Finding, find_drift
from tfx_tabular.plan.fitting import Fitting
from tfx_tabular.plan.plan import Plan
from tfx_tabular.plan.profile import Profile, Watch, watches
from tfx_tabular.tables import files
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.dataset import Rows
from tfx_tabular.tables.reading import Reading
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.writing import check_output

Settings = Source | Mapping[str, Any] | None


@dataclass(frozen=True, eq=False, repr=False)
class FittedPlan:
    plan: Plan
    reading: Reading
    fits: Mapping[str, Fit]
    profiles: Mapping[str, Profile]
    rows: int
    skipped_rows: int = 0
    wide: Sequence[str] = ()
    """Columns of whole numbers too large for float64."""

    @classmethod
    def of(cls, fitting: Fitting, reading: Reading) -> "FittedPlan":
        assert fitting.count is not None
        count = fitting.count
        return cls(fitting.plan, reading, fitting.fits, fitting.profiles, count.rows, count.unlabeled, fitting.wide)

    @cached_property
    def program(self) -> Program:
        return Program(self.plan.outputs, self.reading.types, self.fits, self.plan.wiring.label_column)

    def open(self, data: Any, source: Settings = None, skip_unlabeled: bool = False) -> tuple[Applier, Rows]:
        """Later data, read as the training data was. Without the label's column, its feature is left out."""
        label, program = self.program.label, self.program
        dataset = self.reading.open(data, source, label)
        if label is not None and not dataset.has(label) and program.without_label().outputs:
            program = program.without_label()
        rows = self.reading.rows(dataset, columns_of(program.outputs.values()))
        return Applier(self.plan.wiring, program, skip_unlabeled), rows

    def apply(self, data: Any, source: Settings = None, skip_unlabeled: bool = False) -> Any:
        """The features, as the kind of table that went in; an Arrow table for a path."""
        applier, rows = self.open(data, source, skip_unlabeled)
        return collect(applier, rows, rows.dataset)

    def write(
        self,
        data: Any,
        out: "files.PathLike",
        source: Settings = None,
        skip_unlabeled: bool = False,
        engine: Engine | None = None,
    ) -> int:
        """Stream the features into a .parquet, .jsonl or .tfrecord.gz file. Gives the number of rows."""
        applier, rows = self.open(data, source, skip_unlabeled)
        check_output(os.fspath(out), rows.dataset.paths)
        return write(applier, rows, engine or LocalEngine(), os.fspath(out)).rows

    def check(self, data: Any, source: Settings = None, engine: Engine | None = None) -> list[Finding]:
        """How each feature's input differs from training."""
        return self.check_rows(self.open(data, source)[1], engine or LocalEngine())

    def check_rows(self, rows: Rows, engine: Engine) -> list[Finding]:
        watched = {name: it for name, it in self._watches.items() if it.node.column in rows.types}
        return find_drift(self.program, watched, self.profiles, self.rows, rows, engine)

    def _node(self, name: str) -> Node:
        """An output, or the first of a feature's."""
        wiring = self.plan.wiring
        if name in wiring.outputs:
            return wiring.outputs[name]
        for output, feature in wiring.feature_of.items():
            if feature == name:
                return wiring.outputs[output]
        raise PlanError(f"There is no feature {quote(name)}. {nearest(name, wiring.outputs)}")

    def _listed(self, name: str) -> Node | None:
        return next((node for node in reversed(self._node(name).chain) if isinstance(node.op, Listed)), None)

    def vocabulary(self, name: str) -> list[str]:
        """The tokens of a feature, in id order."""
        if (node := self._listed(name)) is None:
            raise PlanError(f"Feature {quote(name)} has no vocabulary or lookup step.")
        return self.fits[node.key].index.tokens.to_pylist()

    def describe(self, name: str) -> dict[str, Any]:
        """What training showed of a feature.

        Always `count` and `missing`. For numbers, `min`, `max`, `mean`, `median`, `deviation` and `variance`. With a
        vocabulary, `tokens`, `counts`, `size`, and `unseen`: the values whose token was not kept. For ids, `ids`.
        `steps` holds each step's name and the constants that it learned.
        """
        chain = self._node(name).chain
        watched = {watch.node: self.profiles[own] for own, watch in self._watches.items()}
        profile = next(watched[node] for node in reversed(chain) if node in watched)
        keys = ("count", "missing", "min", "max", "mean", "median", "deviation")
        found = {key: profile[key] for key in keys if key in profile}
        if found.get("deviation") is not None:
            found["variance"] = found["deviation"] ** 2
        if listed := self._listed(name):
            fit = self.fits[listed.key]
            found |= {"tokens": self.vocabulary(name), "size": len(fit.table)}
            if "unseen" in fit.constants:
                found |= {"counts": fit.table["count"].to_pylist(), "unseen": fit["unseen"]}
        if sizes := [size for node in chain if (size := self.program.types[node].size)]:
            found["ids"] = sizes[-1]
        return {
            **found,
            "steps": [{"step": node.op.name, **self.fits[node.key].constants} for node in chain if node.op],
        }

    @cached_property
    def _watches(self) -> Mapping[str, Watch]:
        return watches(self.plan.wiring)

    def invert(self, name: str, values: Any) -> list[Any]:
        """Map ids, vectors or scaled values back to raw ones. An id without a token gives None."""
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            listed = values.to_list() if hasattr(values, "to_list") else list(values)
            values = pa.array(listed, from_pandas=True)
        if not len(values):
            return []
        column = Column.of(values)
        for node in reversed(self._node(name).chain):
            column = node.op.invert(self.fits[node.key], column) if node.op else column
        return column.to_arrow().to_pylist()

    def summary(self) -> list[dict[str, Any]]:
        """A row for each output, for people to read."""
        rows = []
        for name, node in self.plan.outputs.items():
            found = self.describe(name)
            if "tokens" in found:
                learned = f"{plural(found['size'], 'token')}: {listing(found['tokens'], 4)}"
            elif found.get("mean") is not None and self.reading.types[node.column].kind != "date":
                learned = f"from {found['min']:.6g} to {found['max']:.6g}, mean {found['mean']:.6g}"
            else:
                learned = ""
            steps = ", ".join(step["step"] for step in found["steps"])
            origin = f"{', '.join(columns_of([node]))} ({self.reading.types[node.column].kind})"
            rows.append(
                {"feature": name, "from": origin, "steps": steps, "missing": found["missing"], "training": learned}
            )
        return rows

    def __repr__(self) -> str:
        return f"<FittedPlan of {len(self.plan.outputs):,} features on {self.rows:,} rows>"

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Any) -> str:
            shown = "".join(f'<{tag} style="text-align:left">{html.escape(str(it))}</{tag}>' for it in cells)
            return f"<tr>{shown}</tr>"

        rows = self.summary()
        body = line("th", rows[0]) + "".join(line("td", row.values()) for row in rows)
        return f"<table><caption>Fitted on {self.rows:,} rows</caption>{body}</table>"

    def save(self, path: "files.PathLike") -> None:
        parts = {"plan": self.plan.to_dict(), "reading": self.reading.to_dict(), "profiles": self.profiles}
        counts = {"rows": self.rows, "skipped_rows": self.skipped_rows, "wide": list(self.wide)}
        folder.save(files.absolute(path), {**parts, **counts}, self.fits)

    @classmethod
    def load(cls, path: "files.PathLike") -> "FittedPlan":
        fields, fits = folder.load(os.fspath(path))
        try:
            plan, reading = Plan.from_dict(fields.pop("plan")), Reading.from_dict(fields.pop("reading"))
            fitted = cls(plan, reading, fits, **fields)
            Applier(plan.wiring, fitted.program).empty_table()
        except (AttributeError, LookupError, TypeError, ValueError):
            raise folder.damaged(os.fspath(path), "its parts do not fit together") from None
        return fitted

    def export(self, path: "files.PathLike") -> None:
        """Write a standard TransformGraph into a new or empty folder. This needs TensorFlow, but not TFX."""
        require("tensorflow")
        from tfx_tabular.graph.export import export

        vocabularies = {}
        for output, feature in self.plan.wiring.feature_of.items():
            if (node := self._listed(output)) and isinstance(node.op, Vocabulary):
                # The outputs of tfidf share their feature's vocabulary, while each part of a date has its own.
                by_part = any(isinstance(it.op, DateParts) for it in node.chain)
                vocabularies[output if by_part else feature] = self.fits[node.key].index.tokens
        export(self.program, self.wide, self.reading.source.missing, vocabularies, files.absolute(path))
