"""A vectorised `dict` from integers to their places in a sorted array."""

import threading

import numpy as np

from knocklib.base import arrays

FEW = 200  # for fewer integers than this, a binary search is quicker than a hash table's several steps
KEYS_PER_SEARCH = 16  # one binary search takes as long as putting about this many keys in a table
DENSE_UP_TO = 1 << 18  # a table with a cell for every integer up to this one stays in the CPU's cache
CELLS_PER_KEY = 8  # and a larger one is still no bigger than a hash table if it has at most this many for each key
SHARED = -2  # in a hash table, a slot that several keys fall in


class Table:
    """A cell for every integer up to the largest key. It finds a key's value, or -1."""

    def __init__(self, keys: np.ndarray, values: np.ndarray) -> None:
        self._cells = np.full(keys.max(initial=0) + 3, -1, np.int32)  # a spare one at each end, for all that lie beyond
        self._cells[keys + 1] = values

    def find(self, wanted: np.ndarray) -> np.ndarray:
        return self._cells.take(wanted + 1, mode="clip")


class Lookup:
    """Finds integers in a sorted array of distinct ones, none negative. Threads may share one."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys
        self._table: Table | _HashTable | None = None
        self._lock = threading.Lock()
        self._asked = 0

    def find(self, wanted: np.ndarray) -> np.ndarray:
        """The index of each wanted integer in `keys`, or -1."""
        table = self._table if self._table is not None else self._table_if_it_pays(len(wanted))
        if isinstance(table, Table):
            return table.find(wanted)
        if table is None or len(wanted) < FEW:
            found = self.keys.searchsorted(wanted).astype(np.int32)
        else:
            found = table.only_candidates(wanted.astype(np.int64, copy=False))
        found |= -(self.keys.take(found, mode="clip") != wanted).view(np.int8)  # -1 has every bit set
        return found

    def _table_if_it_pays(self, wanted: int) -> "Table | _HashTable | None":
        with self._lock:
            self._asked += wanted
            if self._table is None and self._asked * KEYS_PER_SEARCH >= len(self.keys):
                is_dense = self.keys.max(initial=0) < max(CELLS_PER_KEY * len(self.keys), DENSE_UP_TO)
                self._table = (Table if is_dense else _HashTable)(self.keys, np.arange(len(self.keys), dtype=np.int32))
            return self._table


class _HashTable:
    """Each slot holds the index of the one key that falls in it. Keys that share a slot go on to another table."""

    def __init__(self, keys: np.ndarray, indices: np.ndarray, depth: int = 1) -> None:
        # Each table scrambles in its own way. The later ones are small, and can afford more empty slots.
        self._scramble = np.uint64(pow(int(arrays.SCRAMBLE), depth, 1 << 64))
        self._bits = len(keys).bit_length() + (1 if depth == 1 else 3)
        slots = arrays.hash_slots(keys, self._bits, self._scramble)
        self._indices = np.zeros(1 << self._bits, np.int32)
        self._indices[slots] = indices
        self._indices[slots.compress(self._indices.take(slots) != indices)] = SHARED
        shared = np.flatnonzero(self._indices.take(slots) == SHARED)
        self._next = _HashTable(keys.take(shared), indices.take(shared), depth + 1) if len(shared) else None

    def only_candidates(self, wanted: np.ndarray) -> np.ndarray:
        """For each integer, the index of the only key that it can be."""
        found = self._indices.take(arrays.hash_slots(wanted, self._bits, self._scramble), mode="wrap")
        if self._next and len(unsure := np.flatnonzero(found == SHARED)):
            found[unsure] = self._next.only_candidates(wanted.take(unsure))
        return found
