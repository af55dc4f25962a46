"""Large columns take quicker paths: short tokens as integers, a table of our own, whole numbers as their own codes."""

import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfx_tabular as tt


@pytest.mark.parametrize(
    ("letters", "lengths"),
    [
        ("abcdefgh", [8]),
        ("abcdé", [1, 2, 3, 4, 4, 4, 4]),
        ("abcdefgh", range(9)),
        ("abcd\0", range(9)),
        ("abc", range(4, 20)),
    ],
    ids=["eight bytes", "not ASCII", "up to eight", "zero bytes", "long"],
)
def test_ids_equal_those_of_a_counter(letters, lengths):
    draw = random.Random(0)

    def words(count):
        return ["".join(draw.choices(letters, k=draw.choice(lengths))) for _ in range(count)]

    train = words(15_000)
    train += draw.choices(train, k=10_000)
    counts = Counter(filter(None, train))
    order = sorted(counts, key=lambda word: (counts[word], word.encode()), reverse=True)
    ids = {word: at for at, word in enumerate(order)}
    fitted, features = tt.Plan({"word": ["vocabulary"]}).fit_apply(pa.table({"word": train}))
    assert fitted.vocabulary("word") == order
    assert features["word"].to_pylist() == [ids.get(word, -1) for word in train]
    for later in (words(5000) + train[:5000], [*train[:100], None, "longer than eight bytes", order[0] + "\0"]):
        assert fitted.apply(pa.table({"word": later}))["word"].to_pylist() == [ids.get(word, -1) for word in later]


@pytest.mark.parametrize("lowest", [-5, 2**62 - 30, 2**63 - 21, -(2**63)])
def test_whole_numbers_in_a_narrow_range_keep_their_values_and_gaps(lowest, tmp_path):
    draw = random.Random(0)
    values = draw.choices([None, lowest, lowest + 3, lowest + 20], k=1000)
    pq.write_table(pa.table({"n": pa.array(values, pa.int64())}), tmp_path / "n.parquet")
    fitted, features = tt.Plan({"n": [], "id": {"from": "n", "steps": ["vocabulary"]}}).fit_apply(
        tmp_path / "n.parquet"
    )
    assert features["n"].to_pylist() == values
    assert fitted.invert("id", features["id"]) == values and fitted.describe("id")["size"] == 3
