"""Excel workbooks. A sheet is turned into delimited text, so that it is read by the same rules."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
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

_MOST_ROWS = 1 << 20


def open_workbook(path: str, source: Source, expected: Expected) -> Delimited:
    packed = files.read(path)
    try:
        sheets = _sheets(path, packed, source)
    except DataError:
        raise
    # A damaged workbook fails in the zip, XML or spreadsheet layer, each with errors of its own.
    except Exception as error:
        raise DataError(f"{path} is not a readable Excel workbook: {error}.") from None
    if len(sheets) > 1:
        raise DataError(f"{path} has data on several sheets: {listing(sheets)}.", "Choose one with --sheet.")
    settings = replace(source, delimiter=",", quote="double", encoding=None)
    return Delimited(Content(path, held=next(iter(sheets.values()), b"")), settings, expected)


def _sheets(path: str, packed: bytes, source: Source) -> dict[str, bytes]:
    """The chosen sheet, or all visible ones that hold anything."""
    archive = zipfile.ZipFile(io.BytesIO(packed))
    if "[Content_Types].xml" not in archive.namelist():
        raise DataError(f"{path} is a zip archive, but not an Excel workbook.", "Unpack it, or save it as .xlsx.")
    if expands_too_far(len(packed), sum(item.file_size for item in archive.infolist())):
        raise DataError(f"{path} unpacks to more than {MAX_EXPANSION} times its size, which is the limit.")
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(packed), read_only=True)
        if source.sheet and source.sheet not in book.sheetnames:
            raise DataError(f"{path} has no sheet {quote(source.sheet)}.", nearest(source.sheet, book.sheetnames))
        titles = [source.sheet] if source.sheet else [it.title for it in book.worksheets if it.sheet_state == "visible"]
        texts = {title: _as_text(path, packed, book[title], source.decimal or ".") for title in titles}
    return {title: text for title, text in texts.items() if text}


def _rows(path: str, packed: bytes, sheet: Any) -> Iterator[list[Any]]:
    """The cells, with each formula's stored result in its place."""
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    results = None
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > _MOST_ROWS:
            raise DataError(f"{path}: sheet {quote(sheet.title)} goes past row {_MOST_ROWS:,}, which is the limit.")
        if results is None and row and any(cell.data_type == "f" for cell in row):
            computed = openpyxl.load_workbook(io.BytesIO(packed), read_only=True, data_only=True)[sheet.title]
            computed.reset_dimensions()
            results = computed.iter_rows(min_row=number)
        if results is None:
            yield row
            continue
        cells = next(results)
        for cell, result in zip(row, cells, strict=True):
            if cell.data_type == "f" and result.value is None and result.data_type != "str":
                problem = f"{path}, sheet {quote(sheet.title)}: the formula in {cell.coordinate} has no stored result."
                raise DataError(problem, "Open the workbook in a spreadsheet program, and save it again.")
        yield cells


def _as_text(path: str, packed: bytes, sheet: Any, decimal: str) -> bytes:
    rows: list[list[str]] = []
    cells = letters = width = filled = 0
    for row in _rows(path, packed, sheet):
        if not row:
            rows.append([])
            continue
        texts = [_cell_text(cell, decimal) for cell in row]
        while texts and not texts[-1]:
            texts.pop()
        rows.append(texts)
        cells, width, filled = cells + len(row), max(width, len(texts)), filled + bool(texts)
        # A workbook leaves empty cells out, and holds a repeated text once.
        letters += sum(map(len, texts))
        if expands_too_far(len(packed), max(32 * cells, 4 * width * filled, letters)):
            problem = f"{path}: sheet {quote(sheet.title)} spreads to more than {MAX_EXPANSION} times the file's size"
            raise DataError(f"{problem}, which is the limit.", "Delete its unused rows and columns, or save it as CSV.")
    out = io.StringIO()
    csv.writer(out).writerows(row and row + [""] * (width - len(row)) for row in rows)
    return out.getvalue().encode() if width else b""


def _cell_text(cell: Any, decimal: str) -> str:
    value = cell.value
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    if type(value) is float:
        # A number cell is never ambiguous, so its text must not be either: 1.234 could mean a thousand.
        return re.sub(r"\.\d{3}$", r"\g<0>0", str(value)).replace(".", decimal)
    return "" if value is None else str(value)
