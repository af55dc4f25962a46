import json

import pandas as pd
import pytest

import tfx_tabular as tt
from tests.tables.support import fit, read, refusal

AS_NUMBERS = tt.Plan({"price": [{"clip": {"max": 100}}]}, source={"types": {"price": "number"}})


def lines(prices):
    return "id,price\n" + "".join(f"{at},{price}\n" for at, price in enumerate(prices))


@pytest.fixture(params=["csv", "json", "frame"])
def table(request, write):
    def table(prices, name="data"):
        if request.param == "csv":
            return write(lines(prices), name)
        records = [{"price": price} for price in prices]
        return pd.DataFrame(records) if request.param == "frame" else write("\n".join(map(json.dumps, records)), name)

    return table


def prices_of(features):
    return pd.DataFrame(features.to_pydict() if hasattr(features, "to_pydict") else features)["price"].tolist()


def test_one_currency_may_be_written_in_many_ways(table):
    data = table(["¥12", "￥3", "(¥4)", "5 ¥", "6"])
    assert prices_of(AS_NUMBERS.fit(data).apply(data)) == [12, 3, -4, 5, 6]


@pytest.mark.parametrize("before", [2, 9000])
def test_two_currencies_are_refused_however_far_apart(table, block_size, before):
    block_size(1 << 14)
    with pytest.raises(tt.DataError, match=rf'{before + 1:,}.*"€7" is in another currency than the \$ in the same'):
        AS_NUMBERS.fit(table(["$5"] * before + ["€7"]))


def test_later_data_keeps_to_the_currency_of_training(table, tmp_path):
    AS_NUMBERS.fit(table(["£5", "£6"])).save(tmp_path / "fitted")
    fitted = tt.FittedPlan.load(tmp_path / "fitted")
    assert prices_of(fitted.apply(table(["£7", "8"], "same"))) == [7, 8]
    with pytest.raises(tt.DataError, match=r'"\$7" is in another currency than the £ in the training data'):
        fitted.apply(table(["$7"], "other"))


def test_a_sign_far_down_the_file_is_stored_too(write):
    fitted = fit(write(lines([5] * 30_000 + ["€6"])), ["price"])
    with pytest.raises(tt.DataError, match="than the € in the training data"):
        fitted.apply([{"price": "$7"}])


def test_after_training_without_signs_any_one_currency_is_taken(table):
    fitted = AS_NUMBERS.fit(table(["5", "6"]))
    assert prices_of(fitted.apply(table(["€7"], "one"))) == [7]
    with pytest.raises(tt.DataError, match="another currency"):
        fitted.apply(table(["€7", "$7"], "two"))


def test_the_hint_keeps_mixed_amounts_as_text(write):
    path = write(lines(["$5", "€7"]))
    assert "--types 'price=text'" in refusal(read, path)
    assert read(path, types={"price": "text"})["price"] == ["$5", "€7"]


def test_as_categories_amounts_keep_their_signs(table):
    fitted = tt.Plan({"price": ["vocabulary"]}).fit(table(["$5", "€5", "$5"]))
    assert fitted.vocabulary("price") == ["$5", "€5"]
