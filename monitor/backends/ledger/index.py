"""A hash index over 64-bit keys, in numpy."""

import numpy as np

from monitor.core.parallel import on_all_cores
from monitor.counts.query import Array

_KEYS_AT_ONCE = 2**16  # so that the working arrays stay in the processor's cache
_SLOTS_PER_KEY = 1.5  # at least; a table's size is the next power of two
_KEY_BITS = 64
_MULTIPLIER = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio (Knuth, TAOCP volume 3, section 6.4)


class Index:
    """Each key writes its position to a slot. Those that lose it go to a smaller, nested index.

    A slot holds twice the position, and one more if any key was displaced from it.
    """

    def __init__(self, keys: Array, depth: int = 1) -> None:
        self._keys = keys
        self._multiplier = np.uint64(pow(_MULTIPLIER, depth, 2**_KEY_BITS))
        self._bits = int(_SLOTS_PER_KEY * len(keys) + 1).bit_length()
        self._table = np.zeros(2**self._bits, np.uint32)
        starts = range(0, max(len(keys), 1), _KEYS_AT_ONCE)
        chunks = [slice(start, min(start + _KEYS_AT_ONCE, len(keys))) for start in starts]
        on_all_cores(self._write, chunks, len(keys))
        losers = on_all_cores(self._losers, chunks, len(keys))
        self._displaced = np.concatenate([displaced for displaced, _ in losers])
        # The positions that `find` never gives, because it gives that of an equal key.
        self.duplicates: Array = np.concatenate([equal for _, equal in losers])
        if len(self._displaced):
            displaced = keys[self._displaced]
            self._table[self._slots(displaced)] |= 1
            self._overflow = Index(displaced, depth + 1)
            nested = self._displaced[self._overflow.duplicates]
            self.duplicates = np.concatenate([self.duplicates, nested])

    def find(self, keys: Array) -> Array:
        """A position for each key, or -1."""
        if not len(self._keys):
            return np.full(len(keys), -1)
        entries = self._table.take(self._slots(keys))
        found = (entries >> 1).astype(np.int64)
        missed = np.flatnonzero(self._keys.take(found) != keys)
        found[missed] = -1
        maybe_displaced = missed[entries[missed] & 1 == 1]
        if len(maybe_displaced):
            nested = self._overflow.find(keys[maybe_displaced])
            found[maybe_displaced] = np.where(nested < 0, -1, self._displaced[nested])
        return found

    def _slots(self, keys: Array) -> Array:
        mixed: Array = keys * self._multiplier
        mixed >>= np.uint64(_KEY_BITS - self._bits)
        return mixed.view(np.int64)

    def _write(self, chunk: slice) -> None:
        entries = np.arange(2 * chunk.start, 2 * chunk.stop, 2, dtype=np.uint32)
        self._table[self._slots(self._keys[chunk])] = entries

    def _losers(self, chunk: slice) -> tuple[Array, Array]:
        """The positions that lost their slot to another key, and those that lost to an equal."""
        owners = self._table.take(self._slots(self._keys[chunk])) >> 1
        lost = np.flatnonzero(owners != np.arange(chunk.start, chunk.stop, dtype=np.uint32))
        equal = self._keys[owners[lost]] == self._keys[chunk][lost]
        return lost[~equal] + chunk.start, lost[equal] + chunk.start
