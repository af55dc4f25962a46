"""Find how a delimited file is laid out: its delimiter, its header, and where its rows start."""

import codecs
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tfx_tabular.errors import DataError, listing
from tfx_tabular.tables.cells import GAPS, Style, fold
from tfx_tabular.tables.dialect import Dialect, Record
from tfx_tabular.tables.limits import MAX_ROW_BYTES
from tfx_tabular.tables.part import check_names
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.streams import ENCODING_HINT, Content, after_last_line

DELIMITERS = ",;\t|"
_HEAD_BYTES, _HEAD_LINES = 64 << 10, 30
_QUOTE_CHECK_BYTES = 4 << 20
# The header is among this many rows at the top.
_TOP = 25
_VALUE = re.compile(r"[-+(]?[$€£]?[-+]?[.,]?\d[\d.,:/ -]*([eE][-+]?\d+|T[\d:.+Z-]+|[%)])?")


@dataclass(frozen=True)
class Expected:
    """What is known of a file before it is opened."""

    columns: Sequence[str] = ()
    """Names that its header probably has."""
    label: str | None = None
    """A column that a file without a header may leave out."""
    delimiter: str | None = None


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: tuple[str | None, ...]
    """For each cell of a row. None where there is no column, and the cell has to be empty."""
    start: int
    style: Style
    repetitive: frozenset[str]
    """Columns with few distinct values in the first rows."""


def find_layout(content: Content, source: Source, expected: Expected) -> Layout:
    text, skipped, whole = _head(content)
    first_line = 1
    declared = re.match(r"\"?sep=(.)\"?[,;\t]*\r?\n", text)
    if declared:
        text, skipped, first_line = text[declared.end() :], skipped + len(declared[0].encode()), 2
    if source.header:
        above = "".join(re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", text)[: max(0, source.header - first_line)])
        text, skipped = text[len(above) :], skipped + len(above.encode())
    delimiter = source.delimiter or (declared[1] if declared else _delimiter(text, source, expected))
    dialect = Dialect(delimiter, source.quote != "none", source.comment)
    if delimiter == "\t" and source.quote is None and _quotes_are_text(content, skipped, dialect):
        dialect = replace(dialect, quoted=False)
    rows = list(dialect.records(text))
    if not whole and len(rows) > 1:
        rows.pop()
    if not rows and not source.names:
        raise DataError(f"{content.path} is empty.")
    header = 0 if source.header and rows else _header(content.path, rows, source, expected)
    body = rows if header is None else rows[header + 1 :]
    if header is not None and not rows[header].well_quoted:
        problem = f"{content.path}: the header has a quotation mark that is not closed, or text after one."
        raise DataError(problem, "Correct it, or pass --quote none.")
    if header is None or (source.header and source.names):
        given = _given_names(body, source, expected)
    else:
        given = [" ".join(unicodedata.normalize("NFC", cell).strip().splitlines()) for cell in rows[header].cells]
    names = _cell_names(given, body)
    check_names(content.path, [name for name in names if name is not None])
    start = skipped + (0 if header is None else len(text[: rows[header].end].encode()))
    columns = zip(names, itertools.zip_longest(*(row.cells for row in body)), strict=False)
    repetitive = frozenset(name for name, cells in columns if name and len(set(cells)) <= 0.6 * len(cells))
    style = Style.of([cell for row in body[: 1 + 20_000 // len(names)] for cell in row.cells], delimiter)
    return Layout(dialect, names, start, style, repetitive)


def _head(content: Content) -> tuple[str, int, bool]:
    """The first lines, the bytes before them, and whether they are the whole file."""
    size = _HEAD_BYTES
    while len(data := content.head(size)) >= size and max(map(data.count, b"\r\n")) < _HEAD_LINES:
        if size >= MAX_ROW_BYTES:
            if not after_last_line(data):
                raise content.too_long(1)
            break
        size *= 4
    whole = len(data) < size
    skipped = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    text = content.decode(data[skipped : len(data) if whole else after_last_line(data)], skipped)
    if "\0" in text[:1000]:
        raise DataError(f"{content.path} holds zero bytes, so it is not a table in UTF-8 text.", ENCODING_HINT)
    return text, skipped, whole


def _delimiter(text: str, source: Source, expected: Expected) -> str:
    lines = [line for line in text.splitlines(keepends=True) if line.strip()]
    lines = [line for line in lines if not (source.comment and line.startswith(source.comment))][:100]
    present = [mark for mark in DELIMITERS if any(mark in line for line in lines)]
    wanted = set(map(fold, [*expected.columns, *source.names]))
    top = "".join(lines[:_TOP])
    # A header that shows itself settles the matter, even in a file of one row.
    named = {mark: max((_known(row, wanted) for row in Dialect(mark).records(top)), default=0) for mark in present}
    if named and max(named.values()) >= 2:
        return max(named, key=lambda mark: named[mark])
    even = [mark for mark in present if len({line.count(mark) for line in lines}) == 1]
    if even and (len(present) == 1 or expected.delimiter in even):
        return expected.delimiter if expected.delimiter in even else even[0]
    if not present:
        return expected.delimiter or ","
    import clevercsv

    sample = "".join(lines)[: 32 << 10]
    found = clevercsv.Sniffer().sniff(sample[: sample.rfind("\n") + 1] or sample, delimiters=DELIMITERS)
    if found and found.delimiter:
        return found.delimiter
    # One column, unless the first line says otherwise. Its values may hold any mark.
    in_first = [mark for mark in present if mark in lines[0]]
    return max(in_first, key=lines[0].count) if in_first else next(m for m in DELIMITERS + "\x1f" if m not in present)


def _quotes_are_text(content: Content, skipped: int, dialect: Dialect) -> bool:
    """Many tab-separated files have no quoting: each line is a row, whatever quotation marks it holds."""
    data = content.head(_QUOTE_CHECK_BYTES)
    if b'"' not in data:
        return False
    text = content.decode(
        data[skipped : len(data) if len(data) < _QUOTE_CHECK_BYTES else after_last_line(data)], skipped
    )
    lines = list(replace(dialect, quoted=False).records(text))
    if len({len(line.cells) for line in lines}) != 1:
        return False
    rows = list(dialect.records(text))
    return len(rows) != len(lines) or not all(row.well_quoted for row in rows)


def _known(row: Record, wanted: set[str]) -> int:
    return len(wanted & set(map(fold, row.cells))) if wanted else 0


def _header(path: str, rows: list[Record], source: Source, expected: Expected) -> int | None:
    """Which row holds the names. None where the settings give them instead."""
    wanted = set(map(fold, [*expected.columns, *source.names]))
    known = [_known(row, wanted) for row in rows[:_TOP]]
    if known and (most := max(known)):
        best = max(range(len(known)), key=lambda at: (known[at], rows[at].filled == known[at], -at))
        if most >= 2 or _width(rows) == 1:
            return best
    if source.names:
        return None
    width = _width(rows)
    at = 0
    while at < min(_TOP, len(rows) - 1) and _is_title(rows, at, width):
        at += 1
    if not _is_header(rows[at], rows[at + 1 :]) and not (known and known[at]):
        raise DataError(
            f"{path} seems to have no header: its first row holds values, {listing(rows[at].cells, 4)}.",
            f"Give the column names with --names a,b,c. If that row is the header, pass --header {rows[at].line + 1}.",
        )
    return at


def _width(rows: list[Record]) -> int:
    """How many columns most of the rows reach."""
    counts = Counter(len(row.cells) for row in rows)
    usual = max(counts, key=lambda size: (counts[size], size))
    return max(row.width for row in rows if len(row.cells) == usual)


def _is_title(rows: list[Record], at: int, width: int) -> bool:
    row, below = rows[at], rows[at + 1 :]
    if row.filled >= width:
        return row.cells[0].startswith("#") and len(row.cells) != len(below[-1].cells)
    if row.filled == 1 and (width > 2 or row.cells[0].strip()):
        # One name above rows of two cells may be a header that lacks a name.
        return width > 2 or _is_header(below[0], below[1:]) or below[0].filled < width
    set_apart = below[0].line > row.line + 1 and len(row.cells) != len(below[0].cells)
    full = next((place for place, other in enumerate(below[:_TOP]) if other.filled >= width - 1), 0)
    return set_apart or (row.filled < below[full].filled and _contrasts(below[full], below[full + 1 :], every=True))


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip()))


def _contrasts(row: Record, below: list[Record], every: bool = False) -> bool:
    """Whether the row has a word above a column of numbers or dates."""
    found = []
    for position, cell in enumerate(row.cells[:200]):
        column = [other.cells[position] for other in below[:50] if position < len(other.cells)]
        column = [value for value in column if value.strip() and value.strip().lower() not in GAPS]
        if cell.strip() and column and sum(map(_is_value, column)) > len(column) / 2:
            found.append(not _is_value(cell) and cell.strip().lower() not in GAPS)
    return bool(found) and all(found) if every else any(found)


def _is_header(row: Record, below: list[Record]) -> bool:
    if _contrasts(row, below):
        return True
    if any(map(_is_value, row.cells)):
        return False
    others = [other.cells for other in below if other.cells != row.cells]
    return not any(a.strip() and a == b for cells in others for a, b in zip(row.cells, cells, strict=False))


def _given_names(body: list[Record], source: Source, expected: Expected) -> list[str]:
    names = list(source.names)
    if expected.label in names and body and all(len(row.cells) == len(names) - 1 for row in body):
        names.remove(expected.label)
    return names


def _cell_names(given: list[str], body: list[Record]) -> tuple[str | None, ...]:
    """A blank name becomes "column 3" if there are values below it. Empty cells after the last column are no column."""
    used = {position for row in body for position, cell in enumerate(row.cells) if cell.strip()} if "" in given else ()
    names = [name or (f"column {position + 1}" if position in used else None) for position, name in enumerate(given)]
    while names and names[-1] is None:
        names.pop()
    usual = Counter(len(row.cells) for row in body).most_common(1)[0][0] if body else 0
    return (*names, *[None] * (usual - len(names))) or (None,)
