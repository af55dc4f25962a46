"""tf.Transform's common analyzers, evaluated without Beam.

An analyzer is a chain of nodes. Its first node accumulates batches, and the others finish the result. Combiners are
tf.Transform's own objects; vocabularies are counted in Arrow.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from tensorflow_transform import analyzer_nodes as nodes
from tensorflow_transform import analyzers

from tfx_tabular.stats.base import groups, sums
from tfx_tabular.stats.counts import by_count
from tfx_tabular.tables import files
from tfx_tabular.tables.arrays import to_numpy, whole
from tfx_tabular.tables.tf_example import BYTES


class Accumulator(ABC):
    """The state of one analyzer over one split. As a table, that state can be cached and merged."""

    def __init__(self, definition: Any) -> None:
        self.definition = definition

    def prepare(self, tensors: Sequence[tf.Tensor]) -> Any:
        """The part of the work on a batch that any thread may do."""
        return [tensor.numpy() for tensor in tensors]

    @abstractmethod
    def add(self, prepared: Any) -> None: ...

    @abstractmethod
    def table(self) -> pa.Table: ...

    @abstractmethod
    def merge(self, tables: Sequence[pa.Table]) -> Any:
        """The value that the next node takes."""


class _Tokens(Accumulator):
    def __init__(self, definition: Any) -> None:
        super().__init__(definition)
        self._held = [pa.table({"token": pa.array([], BYTES), "count": pa.array([], pa.int64())})]
        self._rows = 0

    def prepare(self, tensors: Sequence[tf.Tensor]) -> pa.Table:
        found, _, counts = tf.unique_with_counts(tensors[0], out_idx=tf.int64)
        # Integers are ordered and written as decimal text.
        text = found if found.dtype == tf.string else tf.strings.as_string(found)
        return pa.table({"token": pa.array(text.numpy(), BYTES), "count": counts.numpy()})

    def add(self, prepared: pa.Table) -> None:
        self._held.append(prepared)
        self._rows += len(prepared) + 64
        # Merging only once the newcomers outweigh what is merged keeps the total work linear.
        if self._rows > max(len(self._held[0]), 1 << 16):
            self._held, self._rows = [self.table()], 0

    def table(self) -> pa.Table:
        return self.merge(self._held)

    def merge(self, tables: Sequence[pa.Table]) -> pa.Table:
        table = pa.concat_tables(tables)
        keys, places = groups(table["token"])
        return pa.table({"token": keys, "count": sums(places, to_numpy(table["count"]), len(keys))})


class _Combined(Accumulator):
    """A combiner's accumulator for each key. One without keys has only the empty key."""

    def __init__(self, definition: Any) -> None:
        super().__init__(definition)
        self._combiner = definition.combiner
        self._keyed = isinstance(definition, nodes.CacheableCombinePerKeyAccumulate)
        self._sketched = isinstance(self._combiner, analyzers.QuantilesCombiner)
        self._held: dict[bytes, Any] = {}

    def add(self, prepared: Any) -> None:
        pieces = [(b"", prepared)]
        if self._keyed:
            pieces = [(key, [values[at] for values in prepared[1:]]) for at, key in enumerate(prepared[0])]
        for key, values in pieces:
            held = self._held[key] if key in self._held else self._combiner.create_accumulator()
            self._held[key] = self._combiner.add_input(held, values)

    def table(self) -> pa.Table:
        states = [self._encode(self._combiner.compact(held)) for held in self._held.values()]
        return pa.table({"key": pa.array(list(self._held), BYTES), "state": pa.array(states, BYTES)})

    def _encode(self, held: Any) -> bytes:
        # tf.Transform pickles a sketch. Its bare state is a protocol buffer.
        return held.__getstate__() if self._sketched else self._combiner.accumulator_coder.encode_cache(held)

    def _decode(self, state: bytes) -> Any:
        if not self._sketched:
            return self._combiner.accumulator_coder.decode_cache(state)
        kind: Any = type(self._combiner.create_accumulator())
        sketch = kind.__new__(kind)
        sketch.__setstate__(state)
        return sketch

    def merge(self, tables: Sequence[pa.Table]) -> Any:
        combiner = self._combiner
        held: dict[bytes, list[Any]] = {} if self._keyed else {b"": []}
        for row in pa.concat_tables(tables).to_pylist():
            held.setdefault(row["key"], []).append(self._decode(row["state"]))
        results = {
            key: combiner.extract_output(combiner.merge_accumulators([combiner.create_accumulator(), *states]))
            for key, states in sorted(held.items())
        }
        return results if self._keyed else results[b""]


ACCUMULATORS: dict[type, type[Accumulator]] = {
    nodes.VocabularyAccumulate: _Tokens,
    nodes.CacheableCombineAccumulate: _Combined,
    nodes.CacheableCombinePerKeyAccumulate: _Combined,
}


def is_covered(definition: Any) -> bool:
    """Whether this module can evaluate the node."""
    match definition:
        case nodes.VocabularyAccumulate():
            return definition.vocab_ordering_type == analyzers._VocabOrderingType.FREQUENCY
        case nodes.VocabularyPrune():
            return definition.key_fn is None
        case nodes.CacheableCombineAccumulate() | nodes.CacheableCombinePerKeyAccumulate():
            combiner = definition.combiner
            plain = type(combiner.accumulator_coder) is nodes.JsonNumpyCacheCoder
            return plain or isinstance(combiner, analyzers.QuantilesCombiner)
    finishing = (
        nodes.CacheableCombineMerge,
        nodes.CacheableCombinePerKeyMerge,
        nodes.CacheableCombinePerKeyFormatKeys,
        nodes.ExtractCombineMergeOutputs,
        nodes.VocabularyMerge,
        nodes.VocabularyCount,
        nodes.VocabularyOrderAndWrite,
    )
    return isinstance(definition, (nodes.TensorSource, *finishing))


class Results:
    """Finishes analyzers from their merged accumulators, which are given by label."""

    def __init__(self, merged: Mapping[str, Any], scratch: str) -> None:
        self._outputs = {label: [value] for label, value in merged.items()}
        self._scratch = scratch

    def of(self, value: Any) -> Any:
        node = value.parent_operation
        label = node.operation_def.label
        if label not in self._outputs:
            self._outputs[label] = self._evaluate(node.operation_def, self.of(node.inputs[0]))
        return self._outputs[label][value.value_index]

    def _evaluate(self, definition: Any, given: Any) -> list[Any]:
        match definition:
            case nodes.ExtractCombineMergeOutputs():
                return list(given)
            case nodes.CacheableCombinePerKeyFormatKeys():
                kinds = [info.dtype.as_numpy_dtype for info in definition.combiner.output_tensor_infos()]
                columns = [np.array([it[at] for it in given.values()], kind) for at, kind in enumerate(kinds)]
                return [np.array(list(given), object), *columns]
            case nodes.VocabularyCount():
                return [max(len(given), 1)]
            case nodes.VocabularyPrune():
                kept = given.filter(pc.field("count") >= definition.frequency_threshold)
                return [kept if definition.top_k is None else by_count(kept, definition.top_k)]
            case nodes.VocabularyOrderAndWrite():
                return [self._write(definition, given)]
        # The merge nodes, whose work the accumulator has done.
        return [given]

    def _write(self, definition: Any, counted: pa.Table) -> str:
        counted = by_count(counted)
        entries = list(zip(to_numpy(counted["count"]).tolist(), whole(counted["token"]).to_pylist(), strict=True))
        if definition.fingerprint_shuffle:
            entries.sort(key=lambda entry: hashlib.sha1(entry[1]).digest())
        entries = entries or [analyzers.get_empy_vocabulary_dummy_value(definition.input_dtype)]
        lines = [b"%d %s" % entry if definition.store_frequency else entry[1] for entry in entries]
        path = f"{self._scratch}/{definition.vocab_filename}"
        if definition.file_format == "text":
            files.write(path, b"\n".join(lines) + b"\n")
            return path
        with tf.io.TFRecordWriter(f"{path}.tfrecord.gz", "GZIP") as writer:
            for line in lines:
                writer.write(line)
        return f"{path}.tfrecord.gz"
