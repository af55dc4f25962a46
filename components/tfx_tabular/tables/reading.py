"""How training data was read, kept so that later data reads the same way."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tfx_tabular.tables.cells import fold
from tfx_tabular.tables.dataset import Dataset, Rows
from tfx_tabular.tables.layout import Expected
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.style import CONVENTIONS, Style
from tfx_tabular.tables.types import ColumnType


@dataclass(frozen=True)
class Reading:
    source: Source
    types: Mapping[str, ColumnType]
    delimiter: str = ""
    literal_quotes: bool = False
    others: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each convention, what the columns that were not read showed."""

    @classmethod
    def of(cls, rows: Rows) -> "Reading":
        style = rows.dataset.style
        others = {
            convention: {name: way for name, way in style.shown(convention).items() if name not in rows.types}
            for convention in CONVENTIONS
        }
        return cls(rows.dataset.source, dict(rows.types), style.delimiter, style.literal_quotes, others)

    def open(self, data: Any, settings: Source | Mapping[str, Any] | None = None, label: str | None = None) -> Dataset:
        # A later file may have its header on another line. The names themselves show where.
        stored = self.source if self.source.names else replace(self.source, header=None)
        expected = Expected(list(self.types), label, self.delimiter or None, self.literal_quotes)
        dataset = Dataset.open(data, stored.overridden(settings), expected)
        parts = list(dataset.parts)
        for convention in CONVENTIONS:
            for at in self._departing(convention, {at: it.style for at, it in enumerate(parts) if it.style}):
                parts[at] = part = copy.copy(parts[at])
                part.style = part.style and replace(part.style, departs=part.style.departs | {convention})
        return replace(dataset, parts=tuple(parts))

    def _departing(self, convention: str, styles: Mapping[int, Style]) -> list[int]:
        """The files for which training's convention may not hold. Each column is held against its own habit."""
        if convention == "decimal":
            styles = {at: style for at, style in styles.items() if style.delimiter == self.delimiter}
        shown = {at: style.shown(convention) for at, style in styles.items()}
        if not any(shown.values()):
            return []
        read = {name: getattr(found, convention) for name, found in self.types.items()}
        habits = {fold(name): way for name, way in {**self.others.get(convention, {}), **read}.items() if way}
        departs = {}
        for at, ways in shown.items():
            kept = [habits[name] == way for own, way in ways.items() if (name := fold(own)) in habits]
            if ways:
                departs[at] = not all(kept) if kept else not set(habits.values()) <= set(ways.values())
        # A file that shows nothing may be written like those beside it.
        return [at for at in styles if departs.get(at, any(departs.values()))]

    def rows(self, dataset: Dataset, columns: Iterable[str]) -> Rows:
        rows = Rows(dataset, self.types, usual_delimiter=self.delimiter).only(columns)
        dataset.require(rows.types)
        return rows

    def to_dict(self) -> dict[str, Any]:
        types = {name: found.to_dict() for name, found in self.types.items()}
        return {
            "source": self.source.to_dict(),
            "types": types,
            "delimiter": self.delimiter,
            "literal_quotes": self.literal_quotes,
            "others": self.others,
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Reading":
        types = {name: ColumnType.from_dict(found) for name, found in fields["types"].items()}
        others = {convention: dict(ways) for convention, ways in fields.get("others", {}).items()}
        return cls(
            Source.parse(fields["source"]), types, fields["delimiter"], fields.get("literal_quotes", False), others
        )
