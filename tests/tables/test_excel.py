import io
import zipfile
from datetime import date, datetime, time

from tests.tables.support import fit, read, refusal, saved, workbook


def edited(content, old, new):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(
                name, source.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>").replace(old, new)
            )
    return out.getvalue()


def test_a_sheet_as_people_lay_it_out(write):
    rows = [
        [None, "Orders, by day"],
        [],
        [None, "day", "at", "zip", "weight", "unit\nprice"],
        [None, date(2024, 2, 1), time(9, 30), 2134, 1.234, "NA"],
        [],
        [None, datetime(2024, 3, 4, 5, 6), time(17), 10115, 2, 1e-7],
    ]
    book = workbook(Empty=[], Orders=rows, Hidden=[["x"], [1]])
    book["Hidden"].sheet_state = "hidden"
    book["Orders"].merge_cells("B1:D1")
    book["Orders"]["D4"].number_format = "00000"
    assert read(write(saved(book), "a.xlsx")) == {
        "day": [datetime(2024, 2, 1), datetime(2024, 3, 4, 5, 6)],
        "at": ["09:30:00", "17:00:00"],
        "zip": ["02134", "10115"],
        "weight": [1.234, 2],
        "unit price": [None, 1e-7],
    }


def test_several_sheets_need_a_choice(write):
    path = write(saved(workbook(One=[["a"], [1]], Two=[["b"], [2]])), "a.xlsx")
    assert '"One", "Two".\nHint: Choose one with --sheet' in refusal(read, path)
    assert read(path, sheet="Two") == {"b": [2]}
    assert 'Did you mean "Two"' in refusal(read, path, sheet="Twoo")


def test_a_formula_gives_its_stored_result(write):
    content = saved(workbook(Data=[["a", "b"], [1, 5], [], [2, "=A4*2"], [3, 7]]))
    assert "the formula in B4 has no stored result" in refusal(read, write(content, "a.xlsx"))
    assert read(write(edited(content, b"<v></v>", b"<v>4</v>"), "a.xlsx")) == {"a": [1, 2, 3], "b": [5, 4, 7]}
    assert read(write(edited(content, b'r="B4"', b'r="B4" t="str"'), "a.xlsx"))["b"] == [5, None, 7]


def test_an_error_cell_is_named_with_its_row(write):
    path = write(saved(workbook(Data=[["Title"], [], ["a", "b"], [1, 1], [2, 2], [3, "#DIV/0!"]])), "a.xlsx")
    assert 'row 3 (line 6), column "b": "#DIV/0!"' in refusal(read, path)


def test_number_cells_ignore_the_decimal_mark_of_training(write):
    fitted = fit(write("a;b\n1,234;x\n"), "a", decimal=",")
    assert fitted.apply(write(saved(workbook(Data=[["a"], [1.234], [2.5]])), "a.xlsx"))["a"].to_pylist() == [1.234, 2.5]


def test_a_cell_far_from_the_rest_is_refused(write):
    content = edited(saved(workbook(Data=[["a"], [1]])), b'<row r="2"', b'<row r="2000000000"')
    assert "which is the limit" in refusal(read, write(content, "a.xlsx"))
