import pickle

import apache_beam as beam
import pyarrow as pa
import pytest
from apache_beam.testing.util import assert_that, equal_to

import tfx_tabular as tt
from tfx_tabular.tables.part import SHARD_ROWS

PLAN = tt.Plan({"age": ["scale_to_0_1"], "job": ["vocabulary"]})
PEOPLE = [
    {"age": 30, "job": "clerk", "id": 1},
    {"age": 30, "job": "clerk", "id": 1},
    {"age": 50, "job": "cook", "id": 2},
]
FEATURES = [{"age": 0.0, "job": 0}, {"age": 0.0, "job": 0}, {"age": 1.0, "job": 1}]


def check(elements, transform, expected, then=lambda element: [element]):
    with beam.Pipeline("FnApiRunner") as pipeline:
        given = pipeline | beam.Create(range(len(elements))) | "Given" >> beam.Map(lambda at: elements[at])
        assert_that(given | transform | "Then" >> beam.FlatMap(then), equal_to(expected))


def test_equal_rows_stay_and_count_twice(tmp_path):
    check(PEOPLE, tt.beam.Preprocess(PLAN, write_artifact_location=tmp_path), FEATURES)
    assert tt.FittedPlan.load(tmp_path).describe("job")["counts"] == [2, 1]


def test_stored_artifacts_are_only_applied(tmp_path):
    PLAN.fit(PEOPLE).save(tmp_path)
    later = [{"age": 40, "job": "pilot", "id": 3}, {"id": 4}]
    expected = [{"id": 3, "age": 0.5, "job": -1}, {"id": 4, "age": pytest.approx(1 / 3), "job": -1}]
    check(later, tt.beam.Preprocess(read_artifact_location=tmp_path, keep=True), expected)


def test_rows_come_out_as_rows():
    rows = [beam.Row(**person) for person in PEOPLE]
    check(
        rows,
        tt.beam.Preprocess(PLAN, keep=["id"]),
        [(1, 0.0, 0), (1, 0.0, 0), (2, 1.0, 1)],
        lambda it: [(it.id, it.age, it.job)],
    )


@pytest.mark.parametrize("kind", [pa.RecordBatch, pa.Table])
def test_arrow_comes_out_as_arrow_with_one_type_for_each_column(kind):
    batches = [kind.from_pylist(PEOPLE[:2]), kind.from_pylist([{"age": 50.0, "job": "cook", "id": 2}])]
    expected = [(kind.__name__, {"id": person["id"], **row}) for person, row in zip(PEOPLE, FEATURES, strict=True)]
    check(
        batches,
        tt.beam.Preprocess(PLAN, keep=True),
        expected,
        lambda it: [(type(it).__name__, row) for row in it.to_pylist()],
    )


@pytest.mark.parametrize("kind", [pa.RecordBatch, pa.Table])
def test_a_piece_of_a_large_batch_travels_without_the_rest(kind):
    large = kind.from_pydict({"n": range(3 * SHARD_ROWS)})
    packed = [pickle.dumps(chunk) for chunk in tt.beam._Chunks().process(large)]
    assert sum(map(len, packed)) < 1.01 * large.nbytes
    assert pickle.loads(packed[1]).data == large.slice(SHARD_ROWS, SHARD_ROWS)


def test_elements_keep_their_windows(tmp_path):
    PLAN.fit(PEOPLE).save(tmp_path)
    timed = beam.Map(lambda row: beam.window.TimestampedValue(row, row["age"])) | beam.WindowInto(
        beam.window.FixedWindows(20)
    )
    transform = timed | tt.beam.Preprocess(read_artifact_location=tmp_path)
    check(
        PEOPLE,
        transform,
        [(20, 0), (20, 0), (40, 1)],
        lambda row, window=beam.DoFn.WindowParam: [(window.start, row["job"])],
    )


def test_labels_are_checked_and_may_be_absent_later(tmp_path):
    plan = tt.Plan({"x": [], "y": [{"lookup": {"values": ["no", "yes"]}}]}, label="y")
    rows = [{"x": 1, "y": "yes"}, {"x": 2, "y": "maybe"}]
    with pytest.raises(Exception, match='"maybe" is unknown'):
        check(rows, tt.beam.Preprocess(plan), [])
    check(rows, tt.beam.Preprocess(plan, write_artifact_location=tmp_path, skip_unlabeled=True), [{"x": 1, "y": 1}])
    check(
        [{"x": 3}, {"x": 4, "y": "no"}],
        tt.beam.Preprocess(read_artifact_location=tmp_path),
        [{"x": 3}, {"x": 4, "y": 0}],
    )


def test_mistakes_show_while_the_pipeline_is_built(tmp_path):
    with pytest.raises(tt.PlanError, match="Give a plan"):
        tt.beam.Preprocess()
    with pytest.raises(tt.DataError, match="not a fitted plan"):
        tt.beam.Preprocess(read_artifact_location=tmp_path)


def test_fitting_nothing_is_an_error():
    with pytest.raises(Exception, match="no rows"):
        check([], tt.beam.Preprocess(PLAN), [])
