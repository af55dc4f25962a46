"""Excel workbooks. A sheet is turned into delimited text, so that it is read by the same rules."""

import csv
import io
import re
import warnings
import zipfile
from dataclasses import replace
from typing import Any

import openpyxl

from tfx_tabular.errors import DataError, listing, nearest, quote
from tfx_tabular.tables import files
from tfx_tabular.tables.delimited import Delimited
from tfx_tabular.tables.layout import Expected
from tfx_tabular.tables.limits import MAX_EXPANSION, expands_too_far
from tfx_tabular.tables.source import Source
from tfx_tabular.tables.streams import Content


def open_workbook(path: str, source: Source, expected: Expected) -> Delimited:
    packed = files.read(path)
    try:
        sheets = _sheets(path, packed, source.sheet)
    except DataError:
        raise
    # A damaged workbook fails in the zip, XML or spreadsheet layer, each with errors of its own.
    except Exception as error:
        raise DataError(f"{path} is not a readable Excel workbook: {error}.") from None
    if len(sheets) > 1:
        raise DataError(f"{path} has data on several sheets: {listing(sheets)}.", "Choose one with --sheet.")
    settings = replace(source, delimiter=",", quote="double", encoding=None)
    return Delimited(Content(path, held=next(iter(sheets.values()), b"")), settings, expected)


def _sheets(path: str, packed: bytes, chosen: str | None) -> dict[str, bytes]:
    if expands_too_far(len(packed), sum(item.file_size for item in zipfile.ZipFile(io.BytesIO(packed)).infolist())):
        raise DataError(f"{path} unpacks to more than {MAX_EXPANSION} times its size, which is the limit.")
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(packed), read_only=True, data_only=True)
        if chosen and chosen not in book.sheetnames:
            raise DataError(f"{path} has no sheet {quote(chosen)}.", nearest(chosen, book.sheetnames))
        sheets = [book[chosen]] if chosen else [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        texts = {sheet.title: _as_text(path, sheet, len(packed)) for sheet in sheets}
    return {title: text for title, text in texts.items() if text}


def _as_text(path: str, sheet: Any, packed_size: int) -> bytes:
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    rows, cells, filled = [], 0, 0
    for row in sheet.iter_rows():
        texts = [_cell_text(cell) for cell in row]
        while texts and not texts[-1]:
            texts.pop()
        rows.append(texts)
        cells, filled = cells + len(row), filled + bool(texts)
        if expands_too_far(packed_size, 32 * cells):
            break
    width = max(map(len, rows), default=0)
    if expands_too_far(packed_size, 32 * max(cells, width * filled // 8)):
        raise DataError(f"{path}: sheet {quote(sheet.title)} spans too many empty cells.", "Save it as CSV.")
    out = io.StringIO()
    csv.writer(out).writerows(row and row + [""] * (width - len(row)) for row in rows)
    return out.getvalue().encode() if width else b""


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    # A number cell is never ambiguous, so its text must not be either: 1.234 could mean a thousand.
    return f"{value}0" if type(value) is float and re.search(r"\.\d{3}$", str(value)) else str(value)
