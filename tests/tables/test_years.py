"""A year of two digits is read where the column shows it to be, or refused with the setting that places it."""

from datetime import datetime, timedelta

import pytest

import tfx_tabular as tt
from tests.tables.support import as_json_lines, as_parquet, as_text, fit, read, refusal

FEW = [datetime(2024, 1, 31), datetime(2024, 2, 15), datetime(2024, 3, 20)]
SERIES = {
    "a few": FEW,
    "a week": [datetime(2024, 3, day) for day in range(13, 20)],
    "every day": [datetime(2023, 1, 1) + timedelta(at) for at in range(700)],
    "twenty years": [datetime(2003, 1, 1) + timedelta(37 * at) for at in range(200)],
    "births": [datetime(1970, 1, 1) + timedelta(97 * at) for at in range(150)],
    "one day fills the first rows": [datetime(2024, 3, 15)] * 9000 + FEW,
}
DOUBTFUL = {
    "one day": FEW[:1],
    "month starts": [datetime(year, month, 1) for year in range(2015, 2025) for month in range(1, 13)],
    "year ends": [datetime(year, 12, 31) for year in range(2015, 2025)],
    "the nineties": [datetime(1999, 12, 31), datetime(1998, 5, 17)],
}


def table(days, form):
    return {"d": [day.strftime(form) for day in days], "n": list(range(len(days)))}


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%m-%d-%y", "%d/%m/%y %H:%M"])
@pytest.mark.parametrize("series", SERIES)
def test_the_year_last_needs_no_setting(series, form, write):
    assert read(write(as_text(table(SERIES[series], form))))["d"] == SERIES[series]


@pytest.mark.parametrize("form", ["%y/%m/%d", "%y.%m.%d", "%y-%m-%d", "%y/%m/%d %H:%M"])
@pytest.mark.parametrize("series", SERIES | DOUBTFUL)
def test_the_year_first_is_never_read_last(series, form, write):
    days = (SERIES | DOUBTFUL)[series]
    path = write(as_text(table(days, form)))
    assert "--date-order dmy, mdy or ymd" in refusal(read, path)
    assert read(path, date_order="ymd")["d"] == days


@pytest.mark.parametrize("save", [as_json_lines, as_parquet])
def test_dates_held_as_text(save, write):
    last, first = (write(save(table(FEW, form)), form[1]) for form in ("%d/%m/%y", "%y/%m/%d"))
    assert read(last, types={"d": "date"})["d"] == FEW
    assert "first or last" in refusal(read, first, types={"d": "date"})
    assert "--date-order" in tt.suggest(first).notes["d"]
    for path, source in ((last, None), (first, {"date_order": "ymd"})):
        assert tt.suggest(path, source=source).fit(path).apply(path)["d_month"].to_pylist() == [1, 2, 3]


def test_other_columns_settle_only_what_a_column_leaves_open(write):
    assert read(write("a,b\n15/03/24,31/01/2024\n"))["a"] == [datetime(2024, 3, 15)]
    assert "first or last" in refusal(read, write("a,b\n24/01/02,31/01/2024\n24/01/30,31/01/2024\n"))
    assert "first or last" in refusal(read, write("a,b\n24/01/31,24/02/15\n"))


def test_later_data(write):
    fitted = fit(write(as_text(table(FEW, "%d.%m.%y"))), "d")
    assert fitted.apply(write("d,n\n15.03.24,1\n"))["d"].to_pylist() == [datetime(2024, 3, 15)]
    year_first = write(as_text(table(SERIES["every day"], "%y/%m/%d")), "later.csv")
    for form in ("%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d"):
        assert "ymd" in refusal(fit(write(as_text(table(FEW, form))), "d").apply, year_first)


def test_the_setting_does_not_decide_between_day_and_month(write):
    assert read(write("a,b\n24/01/31,31/01/2024\n"), date_order="ymd") == {"a": FEW[:1], "b": FEW[:1]}
    assert "year first" in refusal(read, write("a,b\n24/01/31,01/02/2024\n"), date_order="ymd")


@pytest.mark.parametrize("values", [["12.1.5", "14.2.1"], ["10-5-1", "11-4-1"]])
def test_versions_and_scores_are_not_dates(values, write):
    assert read(write(as_text({"v": values, "n": [1, 2]})))["v"] == values
