"""A hash table that gives consecutive codes to keys, in order of their appearance."""

import numpy as np

from fastkappa._typing import Array, IntArray
from fastkappa.kernels.factorize import encode_with_hash_table

_GROWTH_FACTOR = 4


class HashTable:
    """It starts with room for ``capacity`` keys, and may grow to ``max_capacity``.

    Attributes
    ----------
    row_count
        The number of rows that have been encoded.
    """

    def __init__(self, capacity: int, max_capacity: int, code_dtype: type) -> None:
        self._max_capacity, self._code_dtype = max_capacity, code_dtype
        self.row_count, self._has_secondary_keys = 0, False
        self._allocate(capacity)

    def _allocate(self, capacity: int) -> None:
        is_small = self._code_dtype is np.int16  # A table in the cache can afford more gaps.
        slot_count = 1 << (2 * capacity - 1).bit_length() + is_small
        self._slots: Array = np.zeros(slot_count, np.uint16 if is_small else np.uint32)
        self._entries, self._length = np.empty((capacity + 1, 2), np.uint64), 0
        self._first_rows, self._counts = np.empty(capacity, np.int32), np.empty(capacity, np.int32)

    def encode(self, keys: Array, secondary_keys: Array, codes: IntArray, first_row: int) -> bool:
        """Write the ``codes`` of the rows from ``first_row``. Return False if the table is full."""
        self._has_secondary_keys, start = len(secondary_keys) > 0, 0
        while True:
            old_length = self._length
            row_count = self._insert(keys[start:], secondary_keys[start:], codes[start:])
            self._first_rows[old_length : self._length] += first_row + start
            start, self.row_count = start + row_count, self.row_count + row_count
            if start == len(keys) or self._length >= self._max_capacity:
                return start == len(keys)
            old_keys, old_secondary_keys, first_rows, counts = self.get_entries()
            self._allocate(min(_GROWTH_FACTOR * self._length, self._max_capacity))
            self._insert(old_keys, old_secondary_keys, np.empty(len(counts), self._code_dtype))
            self._first_rows[: len(counts)], self._counts[: len(counts)] = first_rows, counts

    def _insert(self, keys: Array, secondary_keys: Array, codes: IntArray) -> int:
        table = self._slots, self._entries, self._first_rows, self._counts, self._length
        row_count, self._length = encode_with_hash_table(keys, secondary_keys, *table, codes)
        return row_count

    def get_entries(self) -> tuple[Array, Array, IntArray, IntArray]:
        """Return each code's key, secondary key (if keys have one), first row and count."""
        length, entries = self._length, self._entries[1:]
        keys, secondary_keys = entries[:length, 0], entries[: length * self._has_secondary_keys, 1]
        first_rows, counts = self._first_rows[:length], self._counts[:length]
        return keys.copy(), secondary_keys.copy(), first_rows.copy(), counts.copy()
