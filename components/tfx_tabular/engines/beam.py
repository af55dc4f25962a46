"""The Beam engine. Each pass over the data is one pipeline, and only its small results come back."""

import base64
import contextlib
import json
import re
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions

from tfx_tabular import errors
from tfx_tabular.engines.base import Engine, Feed, Key, Loaded, Result
from tfx_tabular.stats.base import Partial, Statistic, partition
from tfx_tabular.tables import files
from tfx_tabular.tables.arrays import table_from_bytes, table_to_bytes
from tfx_tabular.tables.part import Shard, shards

PARTITIONS = 16
_CARRIED = "tfx-tabular-error:"
# These runners work on this machine unless they are given a master.
_LOCAL_RUNNERS = ("direct", "fnapi", "prism", "flink", "spark")


@contextlib.contextmanager
def _carrying_errors() -> Iterator[None]:
    """Runners hand a worker's exception back as text, so our errors travel in a form that can be found in it."""
    try:
        yield
    except errors.TabularError as error:
        packed = base64.b64encode(json.dumps([type(error).__name__, str(error)]).encode()).decode()
        raise RuntimeError(f"{error}\n{_CARRIED}{packed};") from None


@contextlib.contextmanager
def _raising_carried_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if found := re.search(f"{_CARRIED}([A-Za-z0-9+/=]+);", str(error)):
            kind, message = json.loads(base64.b64decode(found[1]))
            raise getattr(errors, kind, errors.DataError)(message) from None
        raise


class MapShards(beam.PTransform):
    """Cuts a feed's files into shards, spreads those over the workers, and gives (shard key, result of `work`)."""

    def __init__(self, feed: Feed[Any], work: Callable[[Any], Any]) -> None:
        super().__init__()
        self._feed, self._work = feed, work

    def expand(self, pipeline: beam.Pipeline) -> beam.PCollection:
        feed, work = self._feed, self._work

        def cut(index: int) -> Iterator[tuple[int, int, Any]]:
            with _carrying_errors():
                yield from ((index, shard.index, shard.payload) for shard in shards(feed.parts[index], index, True))

        def run(located: tuple[int, int, Any]) -> tuple[int, Any]:
            shard = Shard(feed.parts[located[0]], *located)
            with _carrying_errors():
                return shard.key, work(feed.load(shard))

        return (
            pipeline
            | "Files" >> beam.Create(range(len(feed.parts)))
            | "Cut" >> beam.FlatMap(cut)
            | "Spread" >> beam.Reshuffle()
            | "Work" >> beam.Map(run)
        )


class _Merge(beam.CombineFn):
    """Accumulators are a statistic and some of its partial results, in Arrow's own serialization."""

    def create_accumulator(self) -> list[tuple[Statistic, bytes]]:
        return []

    def add_input(self, held: list[tuple[Statistic, bytes]], partial: tuple[Statistic, bytes]) -> list[Any]:
        held.append(partial)
        # Merging only once the newcomers outweigh what is merged keeps the total work linear.
        crowded = len(held) >= 16 and sum(len(content) for _, content in held[1:]) > len(held[0][1])
        return self.compact(held) if crowded else held

    def merge_accumulators(self, accumulators: Iterable[list[tuple[Statistic, bytes]]]) -> list[Any]:
        merged: list[tuple[Statistic, bytes]] = []
        for held in accumulators:
            for partial in held:
                merged = self.add_input(merged, partial)
        return merged

    def compact(self, held: list[tuple[Statistic, bytes]]) -> list[Any]:
        return held if len(held) < 2 else [(held[0][0], table_to_bytes(_merged(held)))]

    def extract_output(self, held: list[tuple[Statistic, bytes]]) -> tuple[Statistic, bytes]:
        return held[0][0], table_to_bytes(held[0][0].trim(_merged(held)))


def _merged(held: Sequence[tuple[Statistic, bytes]]) -> pa.Table:
    return held[0][0].merge([table_from_bytes(content) for _, content in held])


class MergeStatistics(beam.PTransform):
    """Mappings of partial statistics in, (key as JSON, finished table as bytes) out.

    A statistic that grows with the data is combined by partition of its tokens, and trimmed before they meet.
    """

    def expand(self, partials: beam.PCollection) -> beam.PCollection:
        shuffled = beam.metrics.Metrics.counter("tfx_tabular", "shuffled_bytes")

        def spread(found: Mapping[Any, Partial]) -> Iterator[tuple[tuple[str, int], tuple[Statistic, bytes]]]:
            for key, (statistic, table) in found.items():
                pieces = partition(table, PARTITIONS) if statistic.grows else [table]
                for index, piece in enumerate(pieces):
                    if len(piece) or not index:
                        content = table_to_bytes(piece)
                        shuffled.inc(len(content))
                        yield (json.dumps(key), index), (statistic, content)

        def finish(key: str, trimmed: Iterable[tuple[Statistic, bytes]]) -> tuple[str, bytes]:
            pieces = list(trimmed)
            return key, table_to_bytes(pieces[0][0].finish([table_from_bytes(content) for _, content in pieces]))

        return (
            partials
            | "Partition" >> beam.FlatMap(spread).with_output_types(tuple[tuple[str, int], Any])
            | "Merge" >> beam.CombinePerKey(_Merge())
            | "ByStatistic" >> beam.MapTuple(lambda key, piece: (key[0], piece)).with_output_types(tuple[str, Any])
            | "Gather" >> beam.GroupByKey()
            | "Finish" >> beam.MapTuple(finish)
        )


def finished(pairs: Iterable[tuple[str, bytes]]) -> dict[Any, pa.Table]:
    """The output of MergeStatistics, as `Engine.reduce` returns it."""
    loaded = ((json.loads(key), table_from_bytes(content)) for key, content in pairs)
    return {tuple(key) if isinstance(key, list) else key: table for key, table in loaded}


def local_options(arguments: Sequence[str]) -> PipelineOptions:
    """DirectRunner would first try to download Prism, so FnApiRunner stands in for it."""
    options = PipelineOptions(list(arguments))
    standard = options.view_as(beam.options.pipeline_options.StandardOptions)
    if (standard.runner or "direct").lower().removesuffix("runner") == "direct":
        standard.runner = "FnApiRunner"
    return options


class BeamEngine(Engine):
    def __init__(self, arguments: Sequence[str]) -> None:
        self.arguments = list(arguments)
        self.shuffled_bytes = 0

    @contextlib.contextmanager
    def _exchange(self) -> Iterator[str]:
        """A folder that both the workers and this process reach."""
        settings = local_options(self.arguments).get_all_options()
        base = settings.get("temp_location")
        nearby = settings["runner"].lower().rpartition(".")[2].startswith(_LOCAL_RUNNERS)
        if not base and not (nearby and settings.get("environment_type") in (None, "LOOPBACK")):
            raise errors.PlanError(
                "This runner needs --temp_location: a folder that its workers and this machine reach."
            )
        folder = f"{files.absolute(base or tempfile.gettempdir())}/tfx-tabular-{uuid.uuid4().hex}"
        try:
            yield folder
        finally:
            files.remove(folder)

    def run(self, build: Callable[[beam.Pipeline], object]) -> None:
        """Run one pipeline to its end."""
        with _raising_carried_errors():
            pipeline = beam.Pipeline(options=local_options(self.arguments))
            build(pipeline)
            result = pipeline.run()
            result.wait_until_finish()
        counted = result.metrics().query(beam.metrics.MetricsFilter().with_name("shuffled_bytes"))["counters"]
        self.shuffled_bytes += sum(counter.result or 0 for counter in counted)

    def map(self, feed: Feed[Loaded], work: Callable[[Loaded], Result], doing: str = "Reading") -> Iterator[Result]:
        with self._exchange() as folder:

            def save(key: int, result: Any) -> None:
                files.write(f"{folder}/{key:020}", json.dumps(result).encode())

            self.run(lambda pipeline: pipeline | doing >> MapShards(feed, work) | "Save" >> beam.MapTuple(save))
            results = [json.loads(files.read(path)) for path in _saved(folder)]
        return iter(results)

    def reduce(
        self, feed: Feed[Loaded], work: Callable[[Loaded], Mapping[Key, Partial]], doing: str = "Reading"
    ) -> dict[Key, pa.Table]:
        with self._exchange() as folder:

            def save(key: str, content: bytes) -> None:
                files.write(f"{folder}/{uuid.uuid5(uuid.NAMESPACE_OID, key).hex}", key.encode() + b"\n" + content)

            def build(pipeline: beam.Pipeline) -> None:
                partials = pipeline | doing >> MapShards(feed, work) | beam.Values()
                partials | MergeStatistics() | "Save" >> beam.MapTuple(save)

            self.run(build)
            pairs = (files.read(path).split(b"\n", 1) for path in _saved(folder))
            return finished((key.decode(), content) for key, content in pairs)


def _saved(folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in files.children(folder) if not name.startswith(".")]
