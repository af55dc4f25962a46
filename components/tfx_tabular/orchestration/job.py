"""What to train: the one definition that every orchestrator builds its pipeline from. It loads no TFX."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tfx_tabular.errors import PlanError, quote
from tfx_tabular.orchestration.database import Database
from tfx_tabular.plan.plan import Plan
from tfx_tabular.tables import files
from tfx_tabular.tables.cells import fold
from tfx_tabular.tables.source import Source


def _paths(given: Any) -> tuple[str, ...]:
    return tuple(map(files.absolute, [given] if isinstance(given, str | os.PathLike) else given or ()))


def _label_column(plan: Plan, label: str | None) -> str | None:
    """The label's column as the plan spells it. It may be named in another letter case, or by its feature."""
    column = plan.wiring.label_column
    if plan.label is not None:
        if fold(str(label)) not in (fold(plan.label), fold(str(column))):
            raise PlanError(f"The label is {quote(label)}, but the plan's is {quote(plan.label)}.")
        return column
    if label is None or label in plan.needs:
        return label
    columns = {fold(name): it.columns[0] for name, it in plan.features.items() if len(it.columns) == 1}
    return (columns | {fold(name): name for name in plan.needs}).get(fold(label), label)


@dataclass(frozen=True)
class Job:
    """The fields are the arguments of `tfx-tabular run`."""

    data: Any
    """A file, folder or glob, or several. Patterns may hold {SPAN}."""
    out: Any
    label: str | None = None
    eval: Any = ()
    """By default a fifth of `data`, chosen by a stable hash."""
    plan: Any = None
    """A plan or its path. With neither this nor `module_file`, one is suggested."""
    module_file: Any = None
    schema: Any = None
    source: Any = None
    task: str | None = None
    skip_unlabeled: bool = False
    slices: Sequence[str] = ()
    thresholds: Mapping[str, float] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)
    """epochs, batch_size, learning_rate and seed."""
    metadata: str | None = field(default=None, repr=False)
    """A PostgreSQL URL. The default is TFX_TABULAR_METADATA, and without that SQLite in `out`."""
    beam_args: Sequence[str] = ()
    name: str = "tfx-tabular"

    def __post_init__(self) -> None:
        if self.plan is not None and self.module_file:
            raise PlanError("Give a plan or a module file, not both.")
        plan = None if self.plan is None else Plan.of(self.plan).with_source(self.source)
        normal = {
            "data": _paths(self.data),
            "eval": _paths(self.eval),
            "out": files.absolute(self.out),
            "plan": plan,
            "label": _label_column(plan, self.label or plan.label) if plan else self.label,
            "source": plan.source if plan else Source.parse(self.source),
            **{name: files.absolute(path) for name in ("module_file", "schema") if (path := getattr(self, name))},
        }
        for name, value in normal.items():
            object.__setattr__(self, name, value)
        if not self.label:
            raise PlanError("There is no label.", "Name the column to predict with --label.")

    def with_plan(self) -> "Job":
        """Suggest a plan if there is no preprocessing, and give a plan's label its steps if it has none."""
        from tfx_tabular.plan.suggestion import suggest, with_label

        if self.module_file:
            return self
        patterns = list(map(files.any_span, self.data))
        if self.plan is None:
            plan = suggest(patterns, self.label, self.source, self.task)
        else:
            plan = with_label(self.plan, patterns, str(self.label), self.task)
        return replace(self, plan=plan, label=plan.wiring.label_column)

    def to_dict(self) -> dict[str, Any]:
        """Fits JSON, and `Job(**fields)` reads it back. The database's password is left out."""
        fields = {it.name: getattr(self, it.name) for it in dataclasses.fields(self)}
        fields["metadata"] = self.metadata and Database.parse(self.metadata).url
        return {**fields, "plan": self.plan and self.plan.to_dict(), "source": self.source.to_dict()}
