"""Finds hashes among millions of others, in a third of the time of a join in SQL."""

import numpy as np

from monitor.core.parallel import on_all_cores
from monitor.counts.query import Array

_RUN = 2**16  # keys at a time, so that the working arrays stay in the processor's cache
_MIXER = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio


class Index:
    """Each key writes its position to a slot. Those that then find another key's there go to a smaller index.

    A slot holds twice the position, and one more if any key was displaced from it.
    """

    def __init__(self, keys: Array, depth: int = 1) -> None:
        self._keys, self._mixer = keys, np.uint64(pow(_MIXER, depth, 2**64))
        self._bits = (3 * len(keys) // 2 + 1).bit_length()
        self._table = np.zeros(2**self._bits, np.uint32)
        runs = [
            slice(start, min(start + _RUN, len(keys)))
            for start in range(0, max(len(keys), 1), _RUN)
        ]
        on_all_cores(self._claim, runs, len(keys))
        self._displaced, doubles = map(
            np.concatenate, zip(*on_all_cores(self._check, runs, len(keys)), strict=True)
        )
        self.doubles: Array = (
            doubles  # the positions that `find` never gives, because it gives an equal key's
        )
        if len(self._displaced):
            displaced = keys[self._displaced]
            self._table[self._slots(displaced)] |= 1
            self._rest = Index(displaced, depth + 1)
            self.doubles = np.concatenate([doubles, self._displaced[self._rest.doubles]])

    def find(self, keys: Array) -> Array:
        """A position for each key, or -1."""
        if not len(self._keys):
            return np.full(len(keys), -1)
        entries = self._table.take(self._slots(keys))
        found = (entries >> 1).astype(np.int64)
        missed = np.flatnonzero(self._keys.take(found) != keys)
        found[missed] = -1
        if len(further := missed[entries[missed] & 1 == 1]):
            deeper = self._rest.find(keys[further])
            found[further] = np.where(deeper < 0, -1, self._displaced[deeper])
        return found

    def _slots(self, keys: Array) -> Array:
        mixed: Array = keys * self._mixer
        mixed >>= np.uint64(64 - self._bits)
        return mixed.view(np.int64)

    def _claim(self, run: slice) -> None:
        self._table[self._slots(self._keys[run])] = np.arange(
            2 * run.start, 2 * run.stop, 2, dtype=np.uint32
        )

    def _check(self, run: slice) -> tuple[Array, Array]:
        """The positions that lost their slot to another key, and those that lost it to an equal one."""
        owners = self._table.take(self._slots(self._keys[run])) >> 1
        lost = np.flatnonzero(owners != np.arange(run.start, run.stop, dtype=np.uint32))
        equal = self._keys[owners[lost]] == self._keys[run][lost]
        return lost[~equal] + run.start, lost[equal] + run.start
