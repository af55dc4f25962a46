"""What could be read in two ways is refused with its cause, and a setting settles it."""

from datetime import datetime

import pyarrow as pa
import pytest

import tfx_tabular as tt
from tests.tables.support import fit, read, refusal

FEBRUARY, JANUARY = datetime(2024, 2, 1), datetime(2024, 1, 2)
CASES = [
    ("d,n\n01/02/2024,1\n", ["row 1 (line 2)", "01/02/2024", "--date-order"], {"date_order": "dmy"}, "d", [FEBRUARY]),
    ("d,n\n01/02/2024,1\n", ["day first or month first"], {"date_order": "mdy"}, "d", [JANUARY]),
    ("d,n\n24-02-01,1\n", ["year could be first or last", "ymd"], {"date_order": "ymd"}, "d", [FEBRUARY]),
    ("d,n\n13-02-24,1\n", ["year could be first or last"], {"date_order": "dmy"}, "d", [datetime(2024, 2, 13)]),
    ('n,t\n5,a\n"1,234",b\n', ["row 2 (line 3)", '"1,234"', "--decimal"], {"decimal": "."}, "n", [5, 1234]),
    ("n;t\n1,234;b\n", ["thousands or decimals"], {"decimal": ","}, "n", [1.234]),
    ("n;t\n1.234;b\n", ["thousands or decimals"], {"decimal": ","}, "n", [1234]),
    ("n;t\n1.5;a\n2,5;b\n", ['"2,5"', "decimal mark"], {"types": {"n": "text"}}, "n", ["1.5", "2,5"]),
    ("d,n\n31/01/2024,1\n01/31/2024,2\n", ["row 2", "day first"], {"missing": ["01/31/2024"]}, "n", [1, 2]),
    ("a,a\n1,2\n", ["columns 1 and 2", "--names"], {"header": 1, "names": ["a", "b"]}, "b", [2]),
    ("1,x\n2,y\n", ["no header", "--names"], {"names": ["n", "t"]}, "n", [1, 2]),
    ("sep=,\nland,2019\nx,1\n", ["no header", "--header 2"], {"header": 2}, "2019", [1]),
    ("name,,\nAnn,Oslo,cook\nBo,Rome,vet\n", ["line 1 or line 2", "--header"], {"header": 1}, "name", ["Ann", "Bo"]),
    ("Full name,\nAnn,Oslo\nBo,Rome\n", ["line 1 or line 2"], {"header": 1}, "column 2", ["Oslo", "Rome"]),
    ("name,,\nAnn,1,2\nBo,3,4\n", ["line 1 or line 2"], {"header": 1}, "column 3", [2, 4]),
    ("Staff,,\nname,city,job\nBo,Rome,vet\n", ["line 1 or line 2"], {"header": 2}, "name", ["Bo"]),
    ("By,Ann,,\na,b,c,d\ne,f,g,h\n", ["line 1 or line 2", "--header"], {"header": 2}, "a", ["e"]),
    (
        "n,t\n1,a\n2,b\n3,c\nfour,d\n",
        ['row 4 (line 5), column "n": "four"'],
        {"missing": ["four"]},
        "n",
        [1, 2, 3, None],
    ),
    ("t,n\na,1\nb,2\nTotal,3\n", ["row of totals", "--comment Total"], {"comment": "Total"}, "n", [1, 2]),
    ('t,n\na,1\n"Total",1\n', ["""--comment '"Total'"""], {"comment": '"Total'}, "n", [1]),
    ("t,n\na,1\nTotal,3\n", ["--types 't=text'"], {"types": {"t": "text"}}, "n", [1, 3]),
    ("t,n,m\na,1,2\n,,\nSource: us,,\n", ["a note below"], {"comment": "Source:"}, "t", ["a"]),
    ('t,n\n"a" b,1\n', ["row 1 (line 2)", "--quote none"], {"quote": "none"}, "t", ['"a" b']),
    ("a,b\nkg,m\n1,2\n3,4\n", ["row 1 (line 2)", "units"], {"comment": "kg"}, "b", [2, 4]),
    ("a b\n1 2\n3 4\n", ["spaces between", "--delimiter"], {"delimiter": " "}, "b", [2, 4]),
    ("a,b\n1,2\n# end\n3,4\n", ["row 2 (line 3) has 1 cell", "--comment"], {"comment": "#"}, "b", [2, 4]),
    ("a,b\n1,5,6\n2,7,8\n", ["has 3 cells", "lacks a name"], {"header": 1, "names": list("iab")}, "b", [6, 8]),
]


@pytest.mark.parametrize(("content", "words", "settings", "column", "expected"), CASES)
def test_the_message_and_then_the_setting(content, words, settings, column, expected, write):
    path = write(content)
    message = refusal(read, path)
    assert [word for word in words if word not in message] == [], message
    assert read(path, **settings)[column] == expected


def test_a_header_with_one_name(write):
    assert read(write("name,,\nAnn,Oslo,cook\nBo,Oslo,vet\n"))["name"] == ["Ann", "Bo"]
    path = write("name,,\nAnn,Oslo,cook\nBo,Rome,vet\n")
    assert fit(path, ["name"]).apply(path)["name"].to_pylist() == ["Ann", "Bo"]


@pytest.mark.parametrize("title", ["Staff\n", "Staff,,\n,,\n", "All our staff,,\n", "Staff 2024,,\n"])
def test_a_title_above_text_alone(title, write):
    assert read(write(f"{title}name,city,job\nAnn,Oslo,cook\nBo,Rome,vet\n"))["name"] == ["Ann", "Bo"]


def test_suggest_remarks_on_day_numbers(write):
    notes = tt.suggest(write("joined,pay\n45322,900\n44870,45000\n45001,70000\n")).notes
    assert "day numbers" in notes["joined"] and "day numbers" not in notes["pay"]


def test_another_column_settles_a_convention(write):
    assert read(write("a;b\n1.234;2,5\n"))["a"] == [1234]
    assert read(write("a,b\n01/02/2024,01/31/2024\n"))["a"] == [JANUARY]


def test_years_first_of_any_century(write):
    found = read(write("d,n\n99-12-31,1\n00/02/01 10:30,2\n"), date_order="ymd")
    assert found["d"] == [datetime(1999, 12, 31), datetime(2000, 2, 1, 10, 30)]


def test_a_stored_date_beyond_the_year_9999():
    assert "years 1 to 9999" in refusal(read, pa.table({"d": pa.array([0, 2**60], pa.timestamp("us"))}))


def test_addresses_are_text_and_show_no_decimal_mark(write):
    found = read(write("ip,x\n192.168.100.200,1.234\n172.217.169.110,2.345\n"))
    assert found == {"ip": ["192.168.100.200", "172.217.169.110"], "x": [1.234, 2.345]}
    assert read(write("n;t\n1.200.100.250;a\n3.999.000.000;b\n"))["n"] == [1_200_100_250, 3_999_000_000]


@pytest.mark.parametrize("columns", [["city"], ["name", "city"]])
def test_a_repeated_header_among_text(columns, write):
    joined = write("name,city\nAnn,Oslo\n\ufeffname,city\nBo,Rome\n")
    assert "row 2 (line 3) repeats the header" in refusal(fit, joined, columns)
    assert fit(write("name,city\nAnn,Oslo\nBo,city\n"), columns).rows == 2


def test_a_number_among_text_settles_nothing(write):
    assert read(write('a,note\n1.234,"2,5"\n2.345,good\n3.456,bad\n'))["a"] == [1.234, 2.345, 3.456]


@pytest.mark.parametrize(
    ("training", "later", "expected"),
    [
        ("a;b\n2,5;x\n", "a;b\n1.234;x\n", 1234),
        ("a;b\n2,5;x\n", "a;b\n1,234;x\n", 1.234),
        ("a;b\n2,5;x\n", "a,b\n7.5,x\n", 7.5),
        ("a,b\n2.5,x\n", 'a,b\n"1,234",x\n', 1234),
        ("a,b\n2,x\n", "a,b\n77.5,x\n", 77.5),
        ("a,b\n31/01/2024,x\n", "a,b\n01/02/2024,x\n", FEBRUARY),
        ("a,b\n01/31/2024,x\n", "a,b\n01/02/2024,x\n", JANUARY),
        ("a,b\n31/01/2024,01/31/2024\n", "a,b\n01/02/2024,01/30/2024\n", FEBRUARY),
        ("a,b,c\n31/01/2024,x,01/31/2024\n", "a,b,C\n01/02/2024,x,01/30/2024\n", FEBRUARY),
        ("a,b,c\n31/01/2024,x,31/01/2024\n", "a,b,c\n01/02/2024,x,01/30/2024\n", JANUARY),
        ("a;b\n2,5;52.52\n", "a;b\n1.234;48.1\n", 1234),
        ("a;b;c\n2,5;x;52.52\n", "a;b;c\n1.234;x;48.1\n", 1234),
        ("a;b\n2,5;52,52\n", "a;b\n1.234;48.1\n", 1.234),
        ("a,b\n2024-01-31,x\n", "a,b\n20240201,x\n", FEBRUARY),
        ("a,b\n2024-01-31,x\n", "a,b\n2024-02,x\n", FEBRUARY),
        ("a,b\n02134,x\n", "a,b\n10115,x\n", "10115"),
        ("a,b\n1,x\n0,y\n", "a,b\nTRUE,x\n", 1),
        ("a,b\ntrue,x\n", "a,b\nno,x\n", False),
        ("a,b\nYes,x\nNo,y\n", "a,b\nTRUE,x\n", "Yes"),
        ("a,b\nY,x\nN,y\n", "a,b\nno,x\n", "N"),
        ("a,b\n2.5,x\n", "a,b\nNA,x\n", None),
        ('a\tb\n"so" what\tx\n', 'a\tb\n"so"\tx\n', '"so"'),
    ],
)
def test_one_row_reads_as_training_did(training, later, expected, write, tmp_path):
    fit(write(training), "ab").save(tmp_path / "fitted")
    assert tt.FittedPlan.load(tmp_path / "fitted").apply(write(later, "later.csv"))["a"].to_pylist() == [expected]


@pytest.mark.parametrize(
    ("training", "later", "cause"),
    [
        ("a,b\n2.5,x\n", "a;b\n1,234;x\n", "--decimal"),
        ("a,b\n2024-01-31,x\n", "a,b\n01/02/2024,x\n", "--date-order"),
        ("a,b,c\n31/01/2024,31/01/2024,31/01/2024\n", "a,b,c\n01/02/2024,31/01/2024,01/31/2024\n", "--date-order"),
        ("a,b\n2024-01-31,x\n", "a,b\n45322,x\n", "day number"),
        ("a,b\n2,x\n", "a,b\n3,x\ntrue,x\n", "not a number"),
        ("a,b\n2,x\n", "3,x\n", "--names"),
    ],
)
def test_what_training_cannot_settle(training, later, cause, write):
    assert cause in refusal(fit(write(training), "ab").apply, write(later, "later.csv"))


@pytest.mark.parametrize(
    ("usual", "other", "either", "expected", "setting"),
    [("31/01/2024", "01/31/2024", "01/02/2024", FEBRUARY, "--date-order"), ("2.5", "2,5", "1.234", 1.234, "--decimal")],
)
def test_a_later_file_may_be_written_like_those_beside_it(usual, other, either, expected, setting, write):
    usual, other, either = (write(f"a\tb\n{it}\tx\n", f"{at}.tsv") for at, it in enumerate([usual, other, either]))
    fitted = fit(usual, "ab")
    assert fitted.apply([usual, either])["a"].to_pylist()[1] == expected
    assert setting in refusal(fitted.apply, [other, either])


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("5,1,z\n", {"n": [5], "y": [1], "t": ["z"]}),
        ("5,z\n", {"n": [5], "t": ["z"]}),
        ("5;z\n", {"n": [5], "t": ["z"]}),
        ("T,N\nz,5\n", {"n": [5], "t": ["z"]}),
        ("5,1,n\n", {"n": [5], "y": [1], "t": ["n"]}),
    ],
)
def test_a_later_file_without_a_header(later, expected, write):
    fitted = fit(write("1,0,a\n2,1,b\n"), "nyt", label="y", names=list("nyt"))
    assert fitted.apply(write(later, "later.csv")).to_pydict() == expected
