"""The one reader: files or a frame in, typed batches out."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tfx_tabular.errors import CellError, DataError, PlanError, nearest, quote
from tfx_tabular.tables import files
from tfx_tabular.tables.arrays import flags
from tfx_tabular.tables.cells import clean, fold
from tfx_tabular.tables.column import BadValue, Batch, Column
from tfx_tabular.tables.convert import Converter
from tfx_tabular.tables.deciding import decide, is_settled
from tfx_tabular.tables.evidence import Evidence, survey_text, survey_typed
from tfx_tabular.tables.formats import is_empty, open_part
from tfx_tabular.tables.frames import Frame
from tfx_tabular.tables.layout import Expected
from tfx_tabular.tables.parsing import Parser
from tfx_tabular.tables.part import Cells, Part, Shard, shards
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.style import Style
from tfx_tabular.tables.turns import turn
from tfx_tabular.tables.types import NESTED, STRING, TEXT, ColumnType

Needs = Mapping[str, str | None]
"""For some columns, what their user needs them to be."""

_SECOND_HEADER = "If the row holds units or a second header, delete it or skip it with --comment."


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


@dataclass(frozen=True)
class Dataset:
    parts: tuple[Part, ...]
    source: Source = field(default_factory=Source)

    @classmethod
    def open(cls, data: Any, source: Source | None = None, expected: Expected | None = None) -> "Dataset":
        """`data` is a file, folder or glob, a list of those, or a table in memory."""
        if isinstance(data, Dataset):
            return data
        source, paths = source or Source(), [data] if is_path(data) else data
        if isinstance(paths, list | tuple) and paths and all(map(is_path, paths)):
            found = files.expand(paths)
            # Spark writes a part without rows as a file without bytes.
            kept = [path for path in found if not (os.path.basename(path).startswith("part-") and is_empty(path))]
            return cls(tuple(open_part(path, source, expected or Expected()) for path in kept or found), source)
        return cls((Frame(data),), source)

    @property
    def paths(self) -> list[str]:
        return [part.name for part in self.parts if not isinstance(part, Frame)]

    @property
    def style(self) -> Style:
        """That of its first text file."""
        return next((part.style for part in self.parts if part.style), Style())

    def names(self) -> list[str]:
        """The columns of the first part, or the keys of its first records."""
        first = self.parts[0]
        return list(first.sample(None).columns) if first.names is None else first.names

    def has(self, column: str) -> bool:
        first = self.parts[0]
        if first.names is not None:
            return bool(_match(first.name, first.names, [column]))
        return any(part.has_key(column) for part in self.parts)

    def require(self, columns: Iterable[str], what: str = "") -> None:
        """A part that names its columns must have all of these."""
        columns = list(columns)
        for part in self.parts:
            if part.names is not None:
                found = _match(part.name, part.names, columns)
                if absent := [name for name in columns if name not in found]:
                    lines = [
                        f"{part.name} has no column {quote(name)}{what}. {nearest(name, part.names)}"
                        for name in absent[:10]
                    ]
                    raise DataError("\n".join(lines))

    def shards(self, portable: bool = False) -> Iterator[Shard]:
        for index, part in enumerate(self.parts):
            yield from shards(part, index, portable)

    def place(self, key: int, row: int) -> str:
        """Where a row of the shard with this key is."""
        return self.parts[key >> 32].place(key & 0xFFFFFFFF, row)

    def declared(self, column: str) -> str | None:
        types = self.source.types
        return (types.get(column) or self._folded_types.get(fold(column))) if types else None

    @functools.cached_property
    def _folded_types(self) -> dict[str, str]:
        return {fold(name): kind for name, kind in (self.source.types or {}).items()}

    def decide(self, evidence: Mapping[str, Evidence], needs: Needs) -> dict[str, ColumnType]:
        # A column whose values fit either convention follows the other columns.
        marks = frozenset(mark for found in evidence.values() if found.numbers > found.words for mark in found.marks)
        orders = frozenset(it for found in evidence.values() if found.dates > found.words for it in found.date_orders)
        types = {}
        for name, found in evidence.items():
            if "" in found.stored and "typed_text" not in found.signs:
                found = replace(found, file_marks=found.file_marks | marks, file_orders=found.file_orders | orders)
            types[name] = decide(
                found, self.declared(name), needs.get(name), self.source.decimal, self.source.date_order
            )
        return types

    def guess(self, columns: Sequence[str] | None, needs: Needs) -> dict[str, ColumnType] | None:
        """Types from the first rows, or None where those do not show enough."""
        first = self.parts[0]
        if columns is None:
            if first.names is None:
                return None
            columns = first.names
        found = Survey(self, columns).of(first, first.sample(_own_names(first, columns)))
        types = self.decide(found, needs)
        settled = (self.declared(name) or is_settled(found[name], types[name], needs.get(name)) for name in columns)
        return types if all(settled) else None

    def check_declared(self) -> None:
        """A type declared for a column that no file has is probably misspelled."""
        if all(part.names is not None for part in self.parts):
            names = [name for part in self.parts for name in part.names or ()]
            known = set(map(fold, names))
            for name in self.source.types or {}:
                if fold(name) not in known:
                    raise PlanError(f"source: types names {quote(name)}, which is not a column. {nearest(name, names)}")


def _match(where: str, names: Sequence[str], wanted: Iterable[str]) -> dict[str, str]:
    """For each wanted column that is there, its name in the file, which may differ in case and spacing."""
    exact, wanted = set(names), list(wanted)
    if exact.issuperset(wanted):
        return {name: name for name in wanted}
    folded: dict[str, list[str]] = {}
    for name in exact.difference(wanted):
        folded.setdefault(fold(name), []).append(name)
    found = {}
    for name in wanted:
        candidates = [name] if name in exact else sorted(folded.get(fold(name), []))
        if len(candidates) > 1:
            raise DataError(f"{where}: {quote(name)} could be {' or '.join(map(quote, candidates))}.", "Rename one.")
        if candidates:
            found[name] = candidates[0]
    return found


def _own_names(part: Part, columns: Sequence[str] | None) -> list[str] | None:
    if columns is None or part.names is None:
        return None if columns is None else list(columns)
    return list(_match(part.name, part.names, columns).values())


def _columns(part: Part, cells: Cells, wanted: Sequence[str] | None) -> Iterator[tuple[str, str, Column]]:
    """Each wanted column, with its name in the file."""
    own = _match(part.name, list(cells.columns), cells.columns if wanted is None else wanted)
    for name in own if wanted is None else wanted:
        yield name, own.get(name, name), Column.of(cells.columns[own[name]] if name in own else pa.nulls(cells.rows))


@dataclass(frozen=True)
class Survey:
    """Reads a dataset for evidence of its column types."""

    dataset: Dataset
    columns: Sequence[str] | None

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.dataset.parts

    def load(self, shard: Shard) -> dict[str, Evidence]:
        cells = shard.part.read(shard.payload, _own_names(shard.part, self.columns))
        with turn(len(cells.columns)):
            return self.of(shard.part, cells)

    def of(self, part: Part, cells: Cells) -> dict[str, Evidence]:
        found = {}
        for name, own, column in _columns(part, cells, self.columns):
            if (style := part.style_of(own)) and column.values.null_count < len(column.values):
                values = clean(column.values, self.dataset.source.missing)
                found[name] = survey_text(column.with_values(values), style)
            else:
                found[name] = survey_typed(column, part.boxed)
            if own in cells.mixed:
                found[name] += survey_typed(Column.of(cells.mixed[own]), part.boxed)
        return found


def merge_evidence(found: Iterable[Mapping[str, Evidence]]) -> dict[str, Evidence]:
    merged: dict[str, Evidence] = {}
    for shard in found:
        for name, evidence in shard.items():
            merged[name] = merged[name] + evidence if name in merged else evidence
    return merged


@dataclass(frozen=True)
class Rows:
    """Reads a dataset as batches of the given types."""

    dataset: Dataset
    types: Mapping[str, ColumnType]
    guessed: bool = False
    needs: Needs = field(default_factory=dict)
    usual_delimiter: str | None = None
    """Set when the types come from other files than these."""
    compact: bool = False
    """Whether to spend time on making the batches small."""

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.dataset.parts

    def only(self, columns: Iterable[str]) -> "Rows":
        return replace(self, types={name: self.types[name] for name in columns})

    def without_nested(self) -> "Rows":
        return self.only(name for name, found in self.types.items() if found.kind != NESTED)

    def load(self, shard: Shard) -> Batch:
        cells = shard.part.read(shard.payload, _own_names(shard.part, list(self.types)))
        with turn(len(self.types)):
            return self.convert(shard, cells, functools.partial(shard.part.place, shard.index))

    def convert(self, shard: Shard, cells: Cells, locate: Callable[[int], str]) -> Batch:
        part, source, columns = shard.part, self.dataset.source, {}
        training = self.usual_delimiter is None
        usual = self.dataset.style.delimiter if self.usual_delimiter is None else self.usual_delimiter
        for name, own, column in _columns(part, cells, list(self.types)):
            found, declared = self.types[name], bool(self.dataset.declared(name))
            style = part.style_of(own)
            spelling = (style or Style()).spelling(own, found, source, usual, training)
            parser = Parser(name, found, spelling, self.needs.get(name), declared, training, self.guessed)
            from_text = style is not None and len(column.values) > column.values.null_count
            convert = Converter(parser, source.missing, from_text, part.boxed, part.keeps_bytes)
            try:
                others = cells.mixed.get(own)
                column = convert(column) if others is None else convert.mixed(column, Column.of(others))
            except BadValue as bad:
                # A guess that fails is made again from all rows, so nobody reads its place.
                place = part.name if self.guessed or not cells.rows else locate(bad.row)
                on_top = part.style and not (shard.index or bad.row) and bad.hint == parser.hint
                hint = f"{bad.hint} {_SECOND_HEADER}" if on_top else bad.hint
                raise CellError(f"{place}, column {quote(name)}: {quote(bad.value)} {bad.problem}.", hint) from None
            columns[name] = column.compact() if self.compact else column
        if part.style and columns and all(found.kind == TEXT for found in self.types.values()):
            _refuse_repeated_header(shard, columns, locate)
        return Batch(columns, cells.rows, shard.key, locate)


def _refuse_repeated_header(shard: Shard, columns: Mapping[str, Column], locate: Callable[[int], str]) -> None:
    """Among numbers it is a stray word, but text would hide it. Only a row with one column's name is read in full."""
    names = shard.part.names or []
    present = _match(shard.part.name, names, columns)
    if len(names) < 2 or not present:
        return
    name, own = present.popitem()
    rows = columns[name].rows_with(flags(pc.equal(columns[name].values, own)))
    if not len(rows):
        return
    for own, cells in shard.part.read(shard.payload, None).columns.items():
        texts = Column.of(cells).elements().take(rows).cast(STRING)
        rows = rows[flags(pc.equal(pc.utf8_trim(texts, " \ufeff"), own))]
    if len(rows):
        raise DataError(
            f"{locate(int(rows[0]))} repeats the header.", "Delete it, or name the joined files one by one."
        )
