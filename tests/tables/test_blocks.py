"""Nothing depends on the size of a block, or on which rows come first."""

import csv
import gzip
import io
import random
from datetime import datetime

import pytest

from tests.tables.support import as_json_lines, as_parquet, as_text, fit, load, read, refusal

FAR = 2100


@pytest.mark.parametrize("seed", range(40))
def test_quoted_line_breaks_across_blocks_agree_with_the_csv_module(seed, write, block_size):
    draw = random.Random(seed)
    delimiter, ending = draw.choice(",;\t"), draw.choice(["\n", "\r\n"])
    pieces = ["a", "é", '"', '""', "\n", "\r\n", "\n\n", ",", ";", "\t", " ", "\n#"]
    rows = [[f"x{''.join(draw.choices(pieces, k=draw.randrange(7)))}x" for _ in "abc"] for _ in range(25)]
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=ending).writerows([list("abc"), *rows])
    # A bare quotation mark inside a cell takes the reader off its quick path.
    text = (
        out.getvalue() + (delimiter.join(['5"', "y", "z"]) + ending) * (seed % 2) + out.getvalue().split(ending, 1)[1]
    )
    _, *expected = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    block_size(draw.choice([24, 64, 200]))
    path = write(gzip.compress(text.encode()) if seed % 3 == 0 else text)
    found = read(path, comment="#" if seed % 5 == 0 else None, quote="double")
    assert list(map(list, zip(*found.values(), strict=True))) == expected


LATE = {
    "fraction": ("7", "7.5", [7, 7.5]),
    "code": ("7", "007", ["7", "007"]),
    "hash": ("12345678", "1234abcd", ["12345678", "1234abcd"]),
    "decimal comma": ("1,234", "2,5", [1.234, 2.5]),
    "thousands point": ("1.234", "2,5", [1234, 2.5]),
    "thousands comma": ("1,234", "2.5", [1234, 2.5]),
    "day first": ("01/02/2024", "13/02/2024", [datetime(2024, 2, 1), datetime(2024, 2, 13)]),
    "month first": ("01/02/2024", "02/13/2024", [datetime(2024, 1, 2), datetime(2024, 2, 13)]),
    "first value": ("", "5", [None, 5]),
    "first number": ("NA", "5", [None, 5]),
    "first yes": ("No", "Yes", ["No", "Yes"]),
}


@pytest.mark.parametrize("case", LATE)
def test_the_deciding_value_may_be_anywhere(case, write, block_size):
    usual, rare, (usual_value, rare_value) = LATE[case]
    block_size(24_000)
    many, one = (as_text({"v": values, "t": ["x" * 30] * len(values)}) for values in ([usual] * FAR, [rare]))
    types, last = load(write(many + one.split("\n", 1)[1]))
    assert last["v"] == [usual_value] * FAR + [rare_value]
    assert load([write(many, "a.csv"), write(one, "b.csv")]) == (types, last)
    first = load(write(one + many.split("\n", 1)[1]))
    assert (first[0], first[1]["v"]) == (types, [rare_value] + [usual_value] * FAR)


@pytest.mark.parametrize("value", [str, "${}".format, lambda at: f"{1 + at % 28} Jan 2024"])
@pytest.mark.parametrize("words_first", [True, False])
def test_a_word_is_refused_even_if_it_fills_the_first_rows(value, words_first, write, block_size):
    block_size(8000)
    words, values = ["unknown"] * 1000, [value(at) for at in range(1100)]
    column = words + values if words_first else values + words
    assert '"unknown" is not a' in refusal(read, write(as_text({"v": column, "n": [1] * len(column)})))


def test_many_numbers_under_a_more_common_word_are_still_numbers(write, block_size):
    block_size(8000)
    path = write(as_text({"v": ["-"] * 3000 + list(range(30)), "n": [1] * 3030}))
    assert 'row 1 (line 2), column "v": "-" is not a number' in refusal(read, path)


@pytest.mark.parametrize("save", [as_json_lines, as_parquet, as_text])
def test_a_fraction_in_another_file(save, write):
    paths = [write(save({"v": [1, 2], "t": ["a", "b"]}), "a"), write(save({"v": [1.5], "t": ["c"]}), "b")]
    types, values = load(paths)
    assert (types["v"].kind, values["v"]) == ("number", [1, 2, 1.5])


@pytest.mark.parametrize("save", [as_json_lines, as_parquet])
def test_dates_held_as_text_show_their_order_too(save, write):
    path = write(save({"d": ["01/02/2024"] * FAR + ["13/02/2024"]}), "data")
    assert read(path, types={"d": "date"})["d"][::FAR] == [datetime(2024, 2, 1), datetime(2024, 2, 13)]


def test_each_file_may_have_its_own_conventions(write):
    paths = [write("v,d\n1.5,01/31/2024\n1.234,01/02/2024\n"), write("v;d\n2,5;31/01/2024\n1.234;01/02/2024\n", "b")]
    days = [datetime(2024, *day) for day in [(1, 31), (1, 2), (1, 31), (2, 1)]]
    assert read(paths) == {"v": [1.5, 1.234, 2.5, 1234], "d": days}
    assert "--date-order" in refusal(read, [*paths, write("v,d\n1,01/02/2024\n", "c")])


@pytest.mark.parametrize("size", [4000, 1 << 23])
def test_a_late_change_of_convention_is_refused_in_later_data(size, write, block_size):
    fitted = fit(write("d,t\n31/01/2024,x\n"), "d")
    block_size(size)
    later = write("d,t\n" + f"01/02/2024,{'x' * 30}\n" * FAR + "02/13/2024,x\n", "later.csv")
    assert f"row {FAR + 1:,}" in refusal(fitted.apply, later)
    assert fitted.apply(later, {"date_order": "mdy"})["d"][0].as_py() == datetime(2024, 1, 2)


@pytest.mark.parametrize("size", [160, 1 << 23])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("last", "problem"),
    [("oops,x", '"oops" is not a number'), ("1,x,y", "has 3 cells"), ('1,"x', "not closed"), ("Total,9", "totals")],
)
def test_errors_give_row_and_line(size, pack, last, problem, write, block_size):
    block_size(size)
    text = "A title\n\nn,t\r\n" + '1,"two\nlines"\n\n' * 50 + f"{last}\n"
    message = refusal(read, write(pack(text.encode())))
    assert "row 51 (line 154)" in message and problem in message


def test_stray_quotation_marks_far_down_do_not_join_rows(write):
    path = write("k\tt\n" + f"a\t{'x' * 1000}\n" * 5000 + 'b\t"open\nc\tshut"\n')
    assert "row 5,001 (line 5,002): quotation marks join 2 lines" in refusal(read, path)
    assert read(path, quote="none")["t"][5000:] == ['"open', 'shut"']
    assert read(path, quote="double")["t"][5000:] == ["open\nc\tshut"]


def test_an_undecodable_byte_far_down_gives_its_line(write):
    assert "line 30,002: byte 0xe9" in refusal(read, write(b"n,t\n" + b"1,a\n" * 30_000 + b"2,\xe9\n"))


@pytest.mark.parametrize("size", [40, 1 << 23])
class TestJsonLines:
    @pytest.fixture(autouse=True)
    def blocks(self, size, block_size):
        block_size(size)

    def test_text_among_numbers(self, write):
        numbers = '{"v": 1.125}\n' * 6
        assert read(write(numbers + '{"v": "NA"}\n{"v": "2"}\n')) == {"v": [1.125] * 6 + [None, 2]}
        path = write('{"v": "x"}\n' * 9 + "\n" + numbers)
        assert 'row 1 (line 1), column "v": "x" is not a number' in refusal(read, path)
        assert read(path, types={"v": "text"}) == {"v": ["x"] * 9 + ["1.125"] * 6}

    def test_a_code_among_numbers(self, write):
        path = write('{"v": 10115}\n' * 6 + '\n{"v": "02134"}\n')
        assert 'row 7 (line 8), column "v": "02134" is a code' in refusal(read, path)
        assert read(path, types={"v": "text"})["v"][-2:] == ["10115", "02134"]

    def test_keys_that_come_late(self, write):
        path = write('{"a": 1, "o": {"x": 1}}\n' * 5 + '{"b": ["x"], "o": {"x": "y"}}\n')
        assert read(path) == {"a": [1] * 5 + [None], "b": [None] * 5 + [["x"]]}

    def test_a_label_that_comes_late_is_noticed(self, write):
        fitted = fit(write('{"a": 1, "y": 0}\n'), "ay", label="y")
        later = write('{"a": 1}\n' * 9 + '{"a": 2, "Y": 1}\n', "later")
        assert fitted.apply(later, skip_unlabeled=True).to_pydict() == {"a": [2], "y": [1]}

    def test_long_identifiers_keep_their_digits(self, write):
        assert read(write('{"v": 18446744073709551617}\n')) == {"v": ["18446744073709551617"]}

    @pytest.mark.parametrize(
        ("line", "problem"),
        [
            ("null", "not a JSON object"),
            ('{"v": 1', "not valid JSON"),
            ('{"v":\n1}', "not valid JSON"),
            ('{"v": 1, "v": 2}', "occurs twice"),
        ],
    )
    def test_a_bad_line(self, line, problem, write):
        message = refusal(read, write('{"v": 1}\n' * 8 + line + '\n{"v": 1}\n'))
        assert "line 9 " in message and problem in message
