"""How training data was read, kept so that later data reads the same way."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tfx_tabular.tables.dataset import Dataset, Rows
from tfx_tabular.tables.layout import Expected
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.types import ColumnType


@dataclass(frozen=True)
class Reading:
    source: Source
    types: Mapping[str, ColumnType]
    delimiter: str = ""
    literal_quotes: bool = False

    @classmethod
    def of(cls, rows: Rows) -> "Reading":
        style = rows.dataset.style
        return cls(rows.dataset.source, dict(rows.types), style.delimiter, style.literal_quotes)

    def open(self, data: Any, settings: Source | Mapping[str, Any] | None = None, label: str | None = None) -> Dataset:
        # A later file may have its header on another line. The names themselves show where.
        stored = self.source if self.source.names else replace(self.source, header=None)
        expected = Expected(list(self.types), label, self.delimiter or None, self.literal_quotes)
        return Dataset.open(data, stored.overridden(settings), expected)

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
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Reading":
        types = {name: ColumnType.from_dict(found) for name, found in fields["types"].items()}
        return cls(Source.parse(fields["source"]), types, fields["delimiter"], fields.get("literal_quotes", False))
