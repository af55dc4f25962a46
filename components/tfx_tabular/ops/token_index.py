"""Find tokens in a vocabulary."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_tabular.tables.arrays import Array, flags, to_numpy
from tfx_tabular.tables.hashing import fingerprint


class TokenIndex:
    def __init__(self, tokens: pa.Array) -> None:
        self.tokens = tokens

    def find(self, wanted: pa.Array) -> Array:
        """Each token's position, or -1."""
        if len(self.tokens) <= max(4096, len(wanted)):
            return to_numpy(pc.index_in(wanted, self.tokens).fill_null(-1)).astype(np.int64)
        # Arrow would hash the whole vocabulary again for every batch, so a large one keeps a table of its own.
        hashes, slots = self._table
        asked, found = fingerprint(wanted), np.full(len(wanted), -1, np.int64)
        open_, slot = np.arange(len(wanted)), (asked & np.uint64(len(slots) - 1)).astype(np.int64)
        while len(open_):
            held = slots[slot]
            hit = (held >= 0) & (hashes[held] == asked[open_])
            hit[hit] = flags(pc.equal(self.tokens.take(held[hit]), wanted.take(open_[hit])))
            found[open_[hit]] = held[hit]
            onward = (held >= 0) & ~hit
            open_, slot = open_[onward], (slot[onward] + 1) & (len(slots) - 1)
        return found

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Open addressing with linear probing, at most a third full."""
        hashes = fingerprint(self.tokens)
        slots = np.full(1 << (3 * len(hashes)).bit_length(), -1, np.int32)
        waiting, slot = np.arange(len(hashes), dtype=np.int32), (hashes & np.uint64(len(slots) - 1)).astype(np.int64)
        while len(waiting):
            free = slots[slot] < 0
            slots[slot[free]] = waiting[free]
            lost = slots[slot] != waiting
            waiting, slot = waiting[lost], (slot[lost] + 1) & (len(slots) - 1)
        return hashes, slots
