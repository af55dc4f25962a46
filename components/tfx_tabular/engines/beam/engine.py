"""Each pass over the data is one pipeline, and only its small results come back."""

import contextlib
import json
import logging
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.options.pipeline_options import DebugOptions, PipelineOptions, StandardOptions

from tfx_tabular import errors
from tfx_tabular.engines.base import Engine, Feed, Key, Loaded, Result
from tfx_tabular.engines.beam.failures import carrying_errors, raising_carried_errors
from tfx_tabular.engines.beam.merging import PARTITIONS, MergeStatistics, finished
from tfx_tabular.engines.beam.shards import SHARED_FOLDER, MapShards
from tfx_tabular.stats.base import Partial
from tfx_tabular.tables import files
from tfx_tabular.tables.frames import Frame

# One worker holds a whole partition of a statistic, so larger data gets more of them.
BYTES_PER_PARTITION = 128 << 20
# These runners work on this machine unless they are given an environment.
_LOCAL_RUNNERS = ("direct", "fnapi", "prism")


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
            raise errors.PlanError(f"The runner {settings['runner']} needs --temp_location.", SHARED_FOLDER)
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
        with raising_carried_errors():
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
    with carrying_errors():
        files.write(f"{folder}/results/{name}", content)


def _saved(folder: str) -> list[bytes]:
    names = [name for name in files.children(f"{folder}/results") if not name.startswith(".")]
    return files.at_once(files.read, [f"{folder}/results/{name}" for name in names])
