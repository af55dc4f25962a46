"""Cut files into shards on Beam, and run work on each."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.internal import pickler
from apache_beam.utils.shared import Shared

from tfx_tabular import errors
from tfx_tabular.engines.base import Feed
from tfx_tabular.engines.beam.failures import carrying_errors
from tfx_tabular.tables import files
from tfx_tabular.tables.part import Shard, shards

SHARED_FOLDER = "Give --temp_location a folder that both the workers and this machine reach, such as s3://bucket/tmp."
SHUFFLED = beam.metrics.Metrics.counter("tfx_tabular", "shuffled_bytes")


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
            raise errors.TabularError(f"A worker cannot find {self._path}.", SHARED_FOLDER)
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
            with carrying_errors():
                for shard in shards(held.get().feed.parts[index], index, True):
                    # Most payloads only point into the file. One that cannot, as in gzip, holds its rows.
                    content = pickle.dumps((index, shard.index, shard.payload))
                    packed = pa.compress(content, "zstd", asbytes=True)
                    SHUFFLED.inc(len(packed))
                    yield len(content), packed

        def run(size: int, packed: bytes) -> tuple[int, Any]:
            located = pickle.loads(pa.decompress(packed, size, "zstd"))
            with carrying_errors():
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
