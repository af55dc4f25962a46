"""Merge partial statistics on Beam."""

import json
import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa

from tfx_tabular.engines.beam.shards import SHUFFLED
from tfx_tabular.stats.base import Partial, Statistic, partition
from tfx_tabular.tables.arrays import table_from_bytes, table_to_bytes

PARTITIONS = 16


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
                        SHUFFLED.inc(len(name) + len(label) + len(content))
                        yield (name, index), (statistic, content)

        def finish(key: str, trimmed: Iterable[tuple[Statistic, bytes]]) -> tuple[str, bytes]:
            pieces = list(trimmed)
            SHUFFLED.inc(sum(len(key) + len(content) for _, content in pieces))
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
