"""The Beam engine. Each pass over the data is one pipeline, and only its small results come back."""

import base64
import contextlib
import hashlib
import json
import logging
import pickle
import re
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TextIO, cast

import apache_beam as beam
import grpc
import pyarrow as pa
from apache_beam.internal import pickler
from apache_beam.options.pipeline_options import DebugOptions, PipelineOptions, StandardOptions
from apache_beam.utils.shared import Shared

from tfx_tabular import errors
from tfx_tabular.engines.base import Engine, Feed, Key, Loaded, Result
from tfx_tabular.stats.base import Partial, Statistic, partition
from tfx_tabular.tables import files
from tfx_tabular.tables.arrays import table_from_bytes, table_to_bytes
from tfx_tabular.tables.frames import Frame
from tfx_tabular.tables.part import Shard, shards

PARTITIONS = 16
# One worker holds a whole partition of a statistic, so larger data gets more of them.
BYTES_PER_PARTITION = 128 << 20
_CARRIED = "tfx-tabular-error:"
_SHARED_FOLDER = "Give --temp_location a folder that both the workers and this machine reach, such as s3://bucket/tmp."
# These runners work on this machine unless they are given an environment.
_LOCAL_RUNNERS = ("direct", "fnapi", "prism")
_SHUFFLED = beam.metrics.Metrics.counter("tfx_tabular", "shuffled_bytes")


@contextlib.contextmanager
def _carrying_errors() -> Iterator[None]:
    """Runners hand a worker's exception back as text, so our errors travel in a form that can be found in it."""
    try:
        yield
    except errors.TabularError as error:
        packed = base64.b64encode(json.dumps([type(error).__name__, str(error)]).encode()).decode()
        raise RuntimeError(f"{error}\n{_CARRIED}{packed};") from None


def _is_hang_up(error: BaseException | None) -> bool:
    """A runner may hang up on a loopback worker that it is done with, which the worker reports as a failure."""
    return isinstance(error, grpc.Call) and error.code() == grpc.StatusCode.CANCELLED


class _Hush:
    """Stands for stderr, and filters logs. From the first of our own errors on, Beam has only tracebacks to add."""

    def __init__(self) -> None:
        self._stream, self.hushed = sys.stderr, False

    def _admits(self, text: str) -> bool:
        self.hushed = self.hushed or _CARRIED in text
        return not self.hushed

    def filter(self, record: logging.LogRecord) -> bool:
        return not (record.exc_info and _is_hang_up(record.exc_info[1])) and self._admits(f"{record.msg}{record.args}")

    def write(self, text: str) -> int:
        return self._stream.write(text) if self._admits(text) else len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def _raising_carried_errors() -> Iterator[None]:
    hush, handlers, report = _Hush(), list(logging.getLogger().handlers), threading.excepthook
    threading.excepthook = lambda failure: None if _is_hang_up(failure.exc_value) else report(failure)
    for handler in handlers:
        handler.addFilter(hush)
    try:
        with contextlib.redirect_stderr(cast(TextIO, hush)):
            yield
    except grpc.FutureTimeoutError:
        problem = "Beam's job server does not answer."
        raise errors.TabularError(problem, "Check that it is running at --job_endpoint.") from None
    except Exception as error:
        if found := re.search(f"{_CARRIED}([A-Za-z0-9+/=]+);", str(error)):
            kind, message = json.loads(base64.b64decode(found[1]))
            raise getattr(errors, kind, errors.DataError)(message) from None
        raise
    finally:
        # A log handler made meanwhile keeps it as its stream.
        threading.excepthook, hush.hushed = report, False
        for handler in handlers:
            handler.removeFilter(hush)


class _Task:
    """A feed and its work. In a folder they stay out of the job's graph, which runners limit and send many times."""

    def __init__(self, feed: Feed[Any], work: Callable[[Any], Any], folder: str | None) -> None:
        self.feed, self.work = feed, work
        self._stored: tuple[str, bytes, Shared] | None = None
        if folder:
            content = pickler.dumps((feed, work), use_zlib=True)
            files.write(f"{folder}/task", content)
            self._stored = f"{folder}/task", hashlib.sha256(content).digest(), Shared()

    def __reduce__(self) -> tuple[Any, ...]:
        return (_StoredTask, self._stored) if self._stored else (_Task, (self.feed, self.work, None))

    def get(self) -> "_Task":
        return self


class _StoredTask:
    def __init__(self, path: str, digest: bytes, shared: Shared) -> None:
        self._path, self._digest, self._shared = path, digest, shared

    def get(self) -> _Task:
        """Read once for all the threads of a worker."""
        return self._shared.acquire(self._read)

    def _read(self) -> _Task:
        if not files.exists(self._path):
            raise errors.TabularError(f"A worker cannot find {self._path}.", _SHARED_FOLDER)
        content = files.read(self._path)
        # Unpickling runs code, and others may be able to write to the folder.
        if hashlib.sha256(content).digest() != self._digest:
            raise errors.TabularError(f"{self._path} was changed while the job ran.")
        feed, work = pickler.loads(content, use_zlib=True)
        return _Task(feed, work, None)


class MapShards(beam.PTransform):
    """Cuts a feed's files into shards, spreads those over the workers, and gives (shard key, result of `work`)."""

    def __init__(self, feed: Feed[Any], work: Callable[[Any], Any], folder: str | None = None) -> None:
        super().__init__()
        self._files, self._task = len(feed.parts), _Task(feed, work, folder)

    def expand(self, pipeline: beam.Pipeline) -> beam.PCollection:
        held = self._task

        def cut(index: int) -> Iterator[tuple[int, bytes]]:
            with _carrying_errors():
                for shard in shards(held.get().feed.parts[index], index, True):
                    # Most payloads only point into the file. One that cannot, as in gzip, holds its rows.
                    content = pickle.dumps((index, shard.index, shard.payload))
                    packed = pa.compress(content, "zstd", asbytes=True)
                    _SHUFFLED.inc(len(packed))
                    yield len(content), packed

        def run(size: int, packed: bytes) -> tuple[int, Any]:
            located = pickle.loads(pa.decompress(packed, size, "zstd"))
            with _carrying_errors():
                task = held.get()
                shard = Shard(task.feed.parts[located[0]], *located)
                return shard.key, task.work(task.feed.load(shard))

        return (
            pipeline
            | "Files" >> beam.Create(range(self._files))
            | "Cut" >> beam.FlatMap(cut)
            | "Spread" >> beam.Reshuffle()
            | "Work" >> beam.MapTuple(run)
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

    def __init__(self, partitions: int = PARTITIONS) -> None:
        super().__init__()
        self._partitions = partitions

    def expand(self, partials: beam.PCollection) -> beam.PCollection:
        partitions = self._partitions

        def spread(found: Mapping[Any, Partial]) -> Iterator[tuple[tuple[str, int], tuple[Statistic, bytes]]]:
            for key, (statistic, table) in found.items():
                name, label = json.dumps(key), pickle.dumps(statistic)
                pieces = partition(table, partitions) if statistic.grows else [table]
                for index, piece in enumerate(pieces):
                    if len(piece) or not index:
                        content = table_to_bytes(piece)
                        _SHUFFLED.inc(len(name) + len(label) + len(content))
                        yield (name, index), (statistic, content)

        def finish(key: str, trimmed: Iterable[tuple[Statistic, bytes]]) -> tuple[str, bytes]:
            pieces = list(trimmed)
            _SHUFFLED.inc(sum(len(key) + len(content) for _, content in pieces))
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
    standard = options.view_as(StandardOptions)
    if (standard.runner or "direct").lower().removesuffix("runner") == "direct":
        standard.runner = "FnApiRunner"
    # Otherwise each pass would run `pip freeze`.
    options.view_as(DebugOptions).add_experiment("disable_logging_submission_environment")
    return options


class BeamEngine(Engine):
    def __init__(self, arguments: Sequence[str]) -> None:
        self.arguments = list(arguments)
        self.shuffled_bytes = 0
        """All that has been handed to a shuffle, before the runner combines or compresses any of it."""

    @contextlib.contextmanager
    def _exchange(self) -> Iterator[str]:
        """A folder that both the workers and this process reach."""
        settings = local_options(self.arguments).get_all_options()
        base, environment = settings.get("temp_location"), settings.get("environment_type")
        local = settings["runner"].lower().rpartition(".")[2].startswith(_LOCAL_RUNNERS)
        if not (base or environment == "LOOPBACK" or (local and not environment)):
            raise errors.PlanError(f"The runner {settings['runner']} needs --temp_location.", _SHARED_FOLDER)
        folder = f"{files.absolute(base)}/tfx-tabular-{uuid.uuid4().hex}" if base else tempfile.mkdtemp("-tfx-tabular")
        try:
            yield folder
        finally:
            try:
                files.remove(folder)
            except (OSError, errors.DataError) as error:
                # This must neither spoil a finished pass nor hide why one failed.
                logging.getLogger(__name__).warning("%s could not be removed: %s", folder, error)

    def run(self, build: Callable[[beam.Pipeline], object]) -> None:
        """Run one pipeline to its end."""
        try:
            pipeline = beam.Pipeline(options=local_options(self.arguments))
        except ValueError as error:
            raise errors.PlanError(f"Beam refuses its options: {error}") from None
        with _raising_carried_errors():
            build(pipeline)
            result = pipeline.run()
            try:
                result.wait_until_finish()
            except KeyboardInterrupt:
                with contextlib.suppress(Exception):
                    result.cancel()
                raise
        # Some runners return quietly from a job that was cancelled.
        if result.state != beam.runners.PipelineState.DONE:
            raise errors.TabularError(f"The Beam job ended as {result.state}.")
        counted = result.metrics().query(beam.metrics.MetricsFilter().with_name("shuffled_bytes"))["counters"]
        self.shuffled_bytes += sum(counter.result or 0 for counter in counted)

    # Each result is saved under a name of its own, so a bundle that runs twice only replaces it.

    def map(self, feed: Feed[Loaded], work: Callable[[Loaded], Result], doing: str = "Reading") -> Iterator[Result]:
        with self._exchange() as folder:

            def save(key: int, result: Any) -> None:
                _save(folder, f"{key:020}", json.dumps(result).encode())

            self.run(lambda it: it | doing >> MapShards(feed, work, folder) | "Save" >> beam.MapTuple(save))
            return map(json.loads, _saved(folder))

    def reduce(
        self, feed: Feed[Loaded], work: Callable[[Loaded], Mapping[Key, Partial]], doing: str = "Reading"
    ) -> dict[Key, pa.Table]:
        paths = [part.name for part in feed.parts if not isinstance(part, Frame)]
        size = sum(found.size or 0 for found in files.at_once(files.info, paths))
        merge = MergeStatistics(min(max(PARTITIONS, size // BYTES_PER_PARTITION), 4096))
        with self._exchange() as folder:

            def save(key: str, content: bytes) -> None:
                _save(folder, uuid.uuid5(uuid.NAMESPACE_OID, key).hex, key.encode() + b"\n" + content)

            def build(pipeline: beam.Pipeline) -> None:
                partials = pipeline | doing >> MapShards(feed, work, folder) | beam.Values()
                partials | merge | "Save" >> beam.MapTuple(save)

            self.run(build)
            pairs = (saved.split(b"\n", 1) for saved in _saved(folder))
            return finished((key.decode(), content) for key, content in pairs)


def _save(folder: str, name: str, content: bytes) -> None:
    with _carrying_errors():
        files.write(f"{folder}/results/{name}", content)


def _saved(folder: str) -> list[bytes]:
    names = [name for name in files.children(f"{folder}/results") if not name.startswith(".")]
    return files.at_once(files.read, [f"{folder}/results/{name}" for name in names])
