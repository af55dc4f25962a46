"""JSON Lines: one object a line."""

import codecs
import itertools
import json
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from tfx_tabular.errors import DataError
from tfx_tabular.tables import types
from tfx_tabular.tables.frames import MixedValues, record_cells
from tfx_tabular.tables.limits import MAX_COLUMNS, MAX_NESTING
from tfx_tabular.tables.part import SHARD_BYTES, Cells, Part
from tfx_tabular.tables.streams import Block, Content, after_last_line, arrow_input

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}:\n'))


class JsonLines(Part):
    def __init__(self, content: Content) -> None:
        self.name, self.content = content.path, content
        self._start = len(codecs.BOM_UTF8) if content.head(4).startswith(codecs.BOM_UTF8) else 0

    def payloads(self, portable: bool = False) -> Iterator[Block]:
        return self.content.blocks(self._start, SHARD_BYTES, after_last_line, portable)

    def read(self, payload: Block, columns: Sequence[str] | None) -> Cells:
        data = bytes(self.content.load(payload))
        self._check_shape(payload, data)
        try:
            table = _parse(data, [])
            # Arrow takes text that looks like a date for one, but JSON text stays text.
            dated = [
                field.with_type(_as_text(field.type)) for field in table.schema if _as_text(field.type) != field.type
            ]
            table = _parse(data, dated).select(table.column_names) if dated else table
            table.validate(full=True)
            return Cells(dict(zip(table.column_names, table.columns, strict=True)), table.num_rows)
        except (pa.ArrowException, UnicodeDecodeError):
            return self._read_by_line(payload, columns)

    def _check_shape(self, block: Block, data: bytes) -> None:
        unescaped = re.sub(rb"\\.", b"", data) if b"\\" in data else data
        marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
        marks = marks[~np.logical_xor.accumulate(marks == ord('"')) & (marks != ord('"'))]
        opened = (marks == ord("[")) | (marks == ord("{"))
        depth = np.cumsum(
            opened.view(np.int8) - ((marks == ord("]")) | (marks == ord("}"))).view(np.int8), dtype=np.int32
        )
        lines = np.cumsum(marks == ord("\n"), dtype=np.int32)
        keys = np.bincount(lines[marks == ord(":")], minlength=1)
        if (depth > MAX_NESTING).any():
            line, problem = lines[np.argmax(depth > MAX_NESTING)], f"is nested deeper than {MAX_NESTING} levels"
        elif keys.max() > MAX_COLUMNS:
            line, problem = keys.argmax(), f"has more than {MAX_COLUMNS:,} keys"
        else:
            return
        raise DataError(f"{self._line(block, int(line))} {problem}, which is the limit.")

    def _lines(self, block: Block) -> list[tuple[int, str]]:
        text = self.content.decode(self.content.load(block), block.start)
        return [(number, line) for number, line in enumerate(re.split(r"\r\n|\r|\n", text)) if line.strip()]

    def _read_by_line(self, block: Block, columns: Sequence[str] | None) -> Cells:
        """Finds what Arrow stumbled on, and passes over it if it lies in a column that nobody asked for."""
        lines, records = self._lines(block), []
        hint = "JSON Lines has one whole object on each line."
        for number, line in lines:
            try:
                records.append(json.loads(line))
            except (ValueError, RecursionError) as error:
                reason = error.msg if isinstance(error, json.JSONDecodeError) else str(error)
                raise DataError(f"{self._line(block, number)} is not valid JSON: {reason}.", hint) from None
            if not isinstance(records[-1], dict):
                raise DataError(f"{self._line(block, number)} is not a JSON object.", hint)
        try:
            return record_cells(records, columns)
        except MixedValues as mixed:
            place = self._line(block, lines[mixed.row][0])
            raise DataError(f"{place}, {mixed.problem}.", "Write a missing value as null.") from None

    def _line(self, block: Block, number: int) -> str:
        return f"{self.name}, line {self.content.line_at(block.start) + number:,}"

    def place(self, shard: int, row: int) -> str:
        block = next(itertools.islice(self.payloads(), shard, None))
        lines = self._lines(block)
        line = self.content.line_at(block.start) + lines[min(row, len(lines) - 1)][0]
        return f"{super().place(shard, row)} (line {line:,})"


def _parse(data: bytes, known: list[pa.Field]) -> pa.Table:
    if re.search(rb"^\s*null", data) or b"\nnull" in data:
        raise pa.ArrowInvalid("a line that is not an object")
    return arrow_json.read_json(
        arrow_input(data),
        arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        arrow_json.ParseOptions(explicit_schema=pa.schema(known) if known else None),
    )


def _as_text(arrow: pa.DataType) -> pa.DataType:
    if types.is_list(arrow) and pa.types.is_timestamp(arrow.value_type):
        return pa.list_(pa.string())
    return pa.string() if pa.types.is_timestamp(arrow) else arrow
