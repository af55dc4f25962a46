"""A plan: the features to make, each as a column and its steps."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tfx_tabular import stored
from tfx_tabular.errors import DataError, PlanError, nearest, quote
from tfx_tabular.ops import options
from tfx_tabular.ops.base import Op
from tfx_tabular.ops.program import Node, columns_of
from tfx_tabular.ops.registry import parse_step, spell_step
from tfx_tabular.plan import wiring, yaml_text
from tfx_tabular.tables import files
from tfx_tabular.tables.limits import MAX_COLUMNS
from tfx_tabular.tables.source import Source

if TYPE_CHECKING:
    from tfx_tabular.plan.fitted import FittedPlan

MAX_STEPS = 64
_KEYS = ("from", "steps")


@dataclass(frozen=True)
class Feature:
    columns: tuple[str, ...]
    steps: tuple[Op, ...]


class Plan:
    """Takes the sections of a YAML plan as Python values, and reports all their mistakes together.

    Plan(label="income", features={"age": ["scale_to_0_1"], "job": [{"vocabulary": {"top_k": 100}}]})
    """

    def __init__(
        self,
        features: Mapping[str, Any],
        label: str | None = None,
        source: Source | Mapping[str, Any] | None = None,
        *,
        notes: Mapping[str, str] | None = None,
    ) -> None:
        problems: list[str] = []
        self.notes = dict(notes or {})
        """Comments for `to_yaml`, by feature or by a column that was left out."""
        self.label = None if label is None else _column(label, "label:", problems)
        try:
            self.source = Source.parse(source)
        except PlanError as error:
            problems += str(error).splitlines()
        if not isinstance(features, Mapping) or not 0 < len(features) <= 4 * MAX_COLUMNS:
            raise PlanError("\n".join([*problems, "features: must map at least one name to its steps."]))
        parsed = {str(name): _feature(str(name), entry, problems) for name, entry in features.items()}
        self.features = {name: feature for name, feature in parsed.items() if feature}
        self.wiring = wiring.connect(
            {name: (it.columns, it.steps) for name, it in self.features.items()}, self.label, problems
        )
        if problems:
            raise PlanError("\n".join(dict.fromkeys(problems)))

    @classmethod
    def from_dict(cls, sections: Any, where: str = "The plan") -> "Plan":
        if not isinstance(sections, Mapping):
            raise PlanError(f"{where} must be a mapping with `features`; found {quote(sections)}.")
        stored.check_version(sections.get("format", stored.FORMAT), where)
        known = ("label", "source", "features", "format")
        problems = [f"there is no section {quote(key)}. {nearest(key, known)}" for key in sections if key not in known]
        try:
            plan = cls(sections.get("features", {}), sections.get("label"), sections.get("source"))
        except PlanError as error:
            problems += str(error).splitlines()
        if problems:
            raise PlanError("\n".join(f"{where}, {problem}" for problem in problems))
        return plan

    @classmethod
    def from_yaml(cls, text: str, where: str = "The plan") -> "Plan":
        return cls.from_dict(yaml_text.load(text, where), where)

    @classmethod
    def load(cls, path: "files.PathLike") -> "Plan":
        try:
            text = files.read(os.fspath(path)).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise PlanError(f"{path} is not a plan: it is not UTF-8 text.") from None
        except DataError as error:
            raise PlanError(str(error)) from None
        return cls.from_yaml(text, os.fspath(path))

    @classmethod
    def of(cls, plan: Any) -> "Plan":
        """From a plan, its path, or its sections."""
        if isinstance(plan, Plan):
            return plan
        return cls.load(plan) if isinstance(plan, str | os.PathLike) else cls.from_dict(plan)

    def to_dict(self) -> dict[str, Any]:
        features = {}
        for name, feature in self.features.items():
            steps: Any = [spell_step(op) for op in feature.steps]
            columns = list(feature.columns) if len(feature.columns) > 1 else feature.columns[0]
            features[name] = steps if columns == name else {"from": columns, "steps": steps}
        sections = {"format": stored.FORMAT, "label": self.label, "source": self.source.to_dict(), "features": features}
        return {key: value for key, value in sections.items() if value}

    def to_yaml(self) -> str:
        lines = []
        notes = {name: "".join(it if it.isprintable() else " " for it in note) for name, note in self.notes.items()}
        for section, content in self.to_dict().items():
            if not isinstance(content, dict):
                lines.append(f"{section}: {yaml_text.inline(content)}")
                continue
            lines.append(f"{section}:")
            for key, value in content.items():
                note = notes.pop(key, "") if section == "features" else ""
                name = yaml_text.inline(key)
                # YAML takes a key on the value's line only up to 1,024 characters.
                entry = f"{name}: " if len(name) < 1000 else f"? {name}\n  : "
                lines.append(f"  {entry}{yaml_text.inline(value)}" + (f"  # {note}" if note else ""))
        return "\n".join([*lines, *(f"  # {yaml_text.inline(name)}: {note}" for name, note in notes.items())]) + "\n"

    def save(self, path: "files.PathLike") -> None:
        files.write(os.fspath(path), self.to_yaml().encode())

    def with_source(self, settings: Source | Mapping[str, Any] | None) -> "Plan":
        """The same plan with some reading settings replaced."""
        source = self.source.overridden(settings)
        return self if source == self.source else Plan(self.to_dict()["features"], self.label, source, notes=self.notes)

    @property
    def outputs(self) -> Mapping[str, Node]:
        return self.wiring.outputs

    @property
    def needs(self) -> dict[str, str | None]:
        """The columns that fitting reads, and what their steps need them to be."""
        columns = [*columns_of(self.outputs.values(), training=True), *filter(None, [self.wiring.label_column])]
        return {name: self.wiring.needs.get(name) for name in columns}

    def fit(self, data: Any, **settings: Any) -> "FittedPlan":
        """Learn from a path, Arrow table, pandas or Polars frame, or list of dicts.

        Settings: `skip_unlabeled`, `cache` (a folder for each file's statistics), `transformed` (a file for the
        training features) and `engine`.
        """
        from tfx_tabular.plan.training import fit

        return fit(self, data, **settings)

    def fit_apply(self, data: Any, **settings: Any) -> tuple["FittedPlan", Any]:
        """Fit, and give the training features too, with one read of the data. Target encodings are out-of-fold."""
        from tfx_tabular.plan.training import fit_apply

        return fit_apply(self, data, **settings)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return self.to_yaml()

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan.from_dict, (self.to_dict(),)


def _feature(name: str, entry: Any, problems: list[str]) -> Feature | None:
    where, before = f"feature {quote(name)}", len(problems)
    columns, steps = name, entry
    if isinstance(entry, Mapping):
        columns, steps = entry.get("from", name), entry.get("steps")
        problems += [
            f"{where}: there is no key {quote(key)}. {nearest(key, _KEYS)} Steps go in a list."
            for key in entry
            if key not in _KEYS
        ]
    _column(name, f"{where}: its name", problems)
    named = columns if isinstance(columns, list | tuple) and columns else [columns]
    listed = [name] if columns is name else [_column(it, f"{where}: from", problems) for it in named]
    steps = [] if steps is None else [steps] if isinstance(steps, str) else steps
    if not isinstance(steps, list | tuple) or len(steps) > MAX_STEPS:
        problems.append(f"{where}: steps must be a list of at most {MAX_STEPS}; found {quote(steps)}.")
        return None
    ops = []
    for number, written in enumerate(steps, 1):
        known, op, wrong = parse_step(written)
        problems += [f"{where}, step {number}{f' ({known})' if known else ''}: {problem}" for problem in wrong]
        ops += [op] if op else []
    return Feature(tuple(map(str, listed)), tuple(ops)) if len(problems) == before else None


def _column(value: Any, what: str, problems: list[str]) -> str | None:
    try:
        return options.column(value)
    except ValueError as error:
        problems.append(f"{what} must be {error}; found {quote(value)}.")
        return None
