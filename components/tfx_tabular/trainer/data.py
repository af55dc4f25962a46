"""Transformed examples, read and shuffled in memory that does not grow with the rows."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfx_tabular.engines.local import LocalEngine
from tfx_tabular.errors import DataError, quote
from tfx_tabular.tables import files
from tfx_tabular.tables.arrays import Array, offsets_of, to_numpy, whole
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.dataset import Dataset
from tfx_tabular.tables.examples import Examples, Stored, boxed
from tfx_tabular.tables.formats import unpacked
from tfx_tabular.tables.parquet import Parquet
from tfx_tabular.tables.part import Part
from tfx_tabular.tables.tfrecord import TFRecords
from tfx_tabular.trainer.features import Feature

Tensors = dict[str, Any]

CHUNK_BYTES, _PIECE_BYTES = 64 << 20, 256 << 10
_LISTS = {tf.int64: pa.large_list(pa.int64()), tf.float32: pa.large_list(pa.float32())}


def read_tables(patterns: Sequence[str], features: Sequence[Feature]) -> Iterator[pa.Table]:
    """Shard by shard, with a list column for each feature."""
    # The Trainer names a split by its folder and "/*", and the folder's own name is no pattern.
    paths = files.expand(pattern.removesuffix("/*") for pattern in patterns)
    dataset = Dataset(tuple(_open(path, features) for path in paths))
    return LocalEngine(threads=1).map(Stored(dataset), functools.partial(_table, features))


def _open(path: str, features: Sequence[Feature]) -> Part:
    content = unpacked(path)
    if content.head(4) != b"PAR1":
        return TFRecords(content, functools.partial(_decode, features))
    part = Parquet(path, boxed=True)
    for feature in features:
        if feature.column not in (part.names or ()):
            raise _not_transformed(f"{path} has no feature {quote(feature.column)}")
    return part


def _not_transformed(problem: str) -> DataError:
    return DataError(f"{problem}.", "Give the Trainer the transformed examples that belong to its transform graph.")


def _decode(features: Sequence[Feature], records: list[bytes]) -> pa.RecordBatch:
    specs = {feature.column: tf.io.RaggedFeature(feature.dtype, row_splits_dtype=tf.int64) for feature in features}
    try:
        parsed = tf.io.parse_example(tf.constant(records, tf.string), specs)
    except tf.errors.InvalidArgumentError as error:
        raise _not_transformed(error.message.rpartition("}} ")[2].partition(" [Op:")[0].rstrip(".")) from None
    lists = {name: (rows.row_splits.numpy(), rows.values.numpy()) for name, rows in parsed.items()}
    return pa.record_batch({name: pa.LargeListArray.from_arrays(*pieces) for name, pieces in lists.items()})


def _table(features: Sequence[Feature], examples: Examples) -> pa.Table:
    columns = {}
    for feature in features:
        stored = examples.columns[feature.column]
        columns[feature.name] = boxed(Column.of(stored)).cast(_LISTS[feature.dtype], safe=False)
    return pa.table(columns)


def tensors(table: pa.Table, features: Iterable[Feature]) -> Tensors:
    """Each feature in the form that `Feature.rows` gives the graph's outputs when serving."""
    found = {}
    for feature in features:
        lists = whole(table[feature.name])
        values, lengths = to_numpy(lists.flatten()), to_numpy(pc.list_value_length(lists).fill_null(0))
        if feature.width is not None and (lengths == feature.width).all():
            found[feature.name] = tf.constant(values.reshape(len(lists), feature.width))
        else:
            found[feature.name] = feature.rows(tf.RaggedTensor.from_row_splits(values, offsets_of(lengths), False))
    return found


class Pool:
    """Rows in a scratch file, in small pieces. A chunk draws pieces from all over, so sorted data gets mixed."""

    def __init__(self, tables: Iterable[pa.Table], path: str, seed: int) -> None:
        self.rows, self._sizes = 0, list[int]()
        random = np.random.default_rng(seed)
        with pa.OSFile(path, "wb") as file:
            for table in filter(len, tables):
                self.rows += len(table)
                size = max(1, len(table) * _PIECE_BYTES // table.nbytes)
                for piece in table.take(random.permutation(len(table))).to_batches(size):
                    self._schema = piece.schema
                    self._sizes.append(file.write(piece.serialize()))
        self._path, self._starts = path, offsets_of(np.array(self._sizes, np.int64))
        self._offsets = random.random(len(self._sizes))

    @property
    def is_one_chunk(self) -> bool:
        return self._starts[-1] <= CHUNK_BYTES

    def chunks(self, random: np.random.Generator) -> Iterator[tuple[pa.Table, Array]]:
        """All rows once. Each comes with a lot between 0 and 1 that is its own on every pass."""
        order = random.permutation(len(self._sizes))
        count = -(-self._starts[-1] // CHUNK_BYTES)
        with pa.OSFile(self._path) as file:
            for chosen in np.array_split(order, min(count, len(order))):
                pieces, lots = [], []
                for at in chosen:
                    file.seek(self._starts[at])
                    pieces.append(pa.ipc.read_record_batch(file.read_buffer(self._sizes[at]), self._schema))
                    # The pieces are shuffled already, so even steps from a random start are as good as random lots.
                    lots.append((np.arange(len(pieces[-1])) / len(pieces[-1]) + self._offsets[at]) % 1)
                yield pa.Table.from_batches(pieces), np.concatenate(lots)
