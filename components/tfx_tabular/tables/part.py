"""A part is one file or frame of a dataset. It is read in shards, which are independent of each other."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from tfx_tabular.errors import DataError, quote
from tfx_tabular.tables.cells import fold
from tfx_tabular.tables.limits import MAX_COLUMNS
from tfx_tabular.tables.style import Style

SHARD_BYTES = 8 << 20
SHARD_ROWS = 1 << 17
SAMPLE_ROWS = 2000


class Cells(NamedTuple):
    """Columns as the file holds them, under the file's own names."""

    columns: dict[str, pa.Array | pa.ChunkedArray]
    rows: int
    mixed: Mapping[str, pa.Array] = {}
    """Where a column mixes text with other values, it holds the text, and these are the others."""


class Part(ABC):
    name: str
    """What messages call it."""
    names: list[str] | None = None
    """Its columns. None where each record brings its own keys, and may leave some out."""
    style: Style | None = None
    """Set where the cells are text that stands for other types."""
    boxed = False
    """Whether single values come as lists of one."""
    keeps_bytes = False
    """Whether bytes that are not UTF-8 pass for text, as they do between TFX components."""

    def style_of(self, column: str) -> Style | None:
        return self.style

    @abstractmethod
    def payloads(self, portable: bool = False) -> Iterator[Any]:
        """What `read` needs for each shard. A portable one points into the file, where it can, to stay small."""

    @abstractmethod
    def read(self, payload: Any, columns: Sequence[str] | None) -> Cells:
        """Some columns of one shard, or all of them. A part without `names` may return others too."""

    def sample(self, columns: Sequence[str] | None) -> Cells:
        """The first rows, to guess types from."""
        for payload in self.payloads():
            cells = self.read(payload, columns)
            columns_cut = {name: it[:SAMPLE_ROWS] for name, it in cells.columns.items()}
            return Cells(columns_cut, min(cells.rows, SAMPLE_ROWS), cells.mixed)
        return Cells({}, 0)

    def has_key(self, column: str) -> bool:
        """Whether it has this column. Where records bring their own keys, the first ones are asked."""
        return fold(column) in map(fold, self.sample([column]).columns if self.names is None else self.names)

    def place(self, shard: int, row: int) -> str:
        """Where a shard's row is. Only errors ask, so it counts the earlier rows by reading them again."""
        before = sum(self.read(payload, []).rows for _, payload in zip(range(shard), self.payloads(), strict=False))
        return f"{self.name}, row {before + row + 1:,}"


@dataclass(frozen=True)
class Shard:
    part: Part
    part_index: int
    index: int
    payload: Any

    @property
    def key(self) -> int:
        return self.part_index << 32 | self.index


def shards(part: Part, part_index: int, portable: bool = False) -> Iterator[Shard]:
    for index, payload in enumerate(part.payloads(portable)):
        yield Shard(part, part_index, index, payload)


def check_names(where: str, names: Sequence[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{where} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    seen: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if seen.setdefault(name, position) != position:
            raise DataError(
                f"{where}: columns {seen[name]} and {position} are both called {quote(name)}.",
                "Rename one. In a text file, --header LINE with --names replaces the header's names.",
            )
