"""Assign integer codes to the distinct keys of a column.

A key has 64 bits. If that cannot identify a value, ``secondary_keys`` has 64 more, and otherwise it
is empty.
"""

import numpy as np

from fastkappa._typing import Array, IntArray
from fastkappa.kernels.hashing import GOLDEN_RATIO
from fastkappa.kernels.intrinsics import PREFETCH_DISTANCE, prefetch
from fastkappa.kernels.jit import inline_helper, kernel

_ONE = np.uint64(1)  # Numba would convert the sum of a uint64 and the literal 1 to another type.
_SMALL_INTEGER_LIMIT = 32_000


@kernel
def encode_mask_integers(values: IntArray, codes: IntArray) -> np.uint64:
    """Write each integer as its own code, at the speed of memory. Return a bit for each in use.

    Return 0 if any is outside ``range(64)``.
    """
    all_bits = mask = np.uint64(0)
    for row in range(len(values)):
        bits = np.uint64(values[row])
        all_bits |= bits
        mask |= _ONE << (bits & np.uint64(63))
        codes[row] = bits & np.uint64(63)
    return mask if all_bits < 64 else np.uint64(0)


@kernel
def encode_small_integers(values: Array, codes: IntArray) -> IntArray:
    """Write each integer in ``range(_SMALL_INTEGER_LIMIT)`` as its own code, and NaN as -1.

    Return the distinct integers in order, or ``[-1]`` if ``values`` has any other number.
    """
    has_other_value, max_code = False, np.int16(-1)
    for row in range(len(values)):
        value = values[row]
        is_in_range = (value >= 0) & (value < _SMALL_INTEGER_LIMIT)
        code = np.int16(value if is_in_range else 0)
        has_other_value |= (value == value) & (code != value)
        codes[row] = code if is_in_range else -1
    for row in range(len(codes)):
        max_code = max(max_code, codes[row])
    if has_other_value:
        return np.full(1, -1)
    is_used, distinct_values = np.zeros(max_code + 2, np.bool_), np.empty(max_code + 1, np.int64)
    distinct_count = 0
    if max_code < 31:  # A mask of bits vectorizes, and stores to a table do not.
        mask = np.uint32(0)
        for row in range(len(codes)):
            mask = np.uint32(mask | np.uint32(np.uint32(1) << np.uint32((codes[row] + 1) & 31)))
        for code in range(max_code + 1):
            is_used[code + 1] = mask >> np.uint32(code + 1) & 1
    else:
        for row in range(len(codes)):
            is_used[np.uint16(codes[row] + 1)] = True
    for code in range(max_code + 1):
        distinct_values[distinct_count] = code
        distinct_count += is_used[code + 1]
    return distinct_values[:distinct_count]


@inline_helper
def _compute_slot(keys: Array, secondary_keys: Array, row: int, slot_count: int) -> np.uint64:
    bits = keys[row] ^ (keys[row] >> np.uint64(29))
    bits += secondary_keys[row] if len(secondary_keys) else np.uint64(0)
    return (bits * GOLDEN_RATIO >> np.uint64(36)) & np.uint64(slot_count - 1)


@kernel
def encode_with_hash_table(
    keys: Array,
    secondary_keys: Array,
    slots: IntArray,
    entries: Array,
    first_indices: IntArray,
    counts: IntArray,
    distinct_count: int,
    codes: IntArray,
) -> tuple[int, int]:
    """Assign codes in order of appearance, and write each code's keys, first row and count.

    ``slots`` is a hash table whose length is a power of two. It holds the codes of the
    ``distinct_count`` keys so far, plus 1, and ``entries`` has their two keys in those rows. Stop
    if ``first_indices`` is full, and return the numbers of rows done and of distinct keys.
    """
    mask, has_secondary_keys = np.uint64(len(slots) - 1), len(secondary_keys) > 0
    row_count = len(keys)
    for row in range(len(keys)):
        if slots.itemsize > 2 and row + 2 * PREFETCH_DISTANCE < len(keys):  # It exceeds the cache.
            ahead = row + PREFETCH_DISTANCE
            prefetch(
                slots, _compute_slot(keys, secondary_keys, ahead + PREFETCH_DISTANCE, len(slots))
            )
            prefetch(entries, 2 * slots[_compute_slot(keys, secondary_keys, ahead, len(slots))])
        key = keys[row]
        secondary_key = secondary_keys[row] if has_secondary_keys else np.uint64(0)
        slot = _compute_slot(keys, secondary_keys, row, len(slots))
        entry = np.uint64(slots[slot])
        while entry != 0 and (entries[entry, 0] ^ key) | (entries[entry, 1] ^ secondary_key) != 0:
            slot = (slot + _ONE) & mask
            entry = np.uint64(slots[slot])
        if entry == 0:
            if distinct_count == len(first_indices):
                row_count = row
                break
            first_indices[distinct_count], counts[distinct_count] = row, 0
            distinct_count += 1
            slots[slot], entry = distinct_count, np.uint64(distinct_count)
            entries[entry, 0], entries[entry, 1] = key, secondary_key
        codes[row] = entry - _ONE
    for row in range(row_count):
        counts[np.uint32(codes[row])] += 1
    return row_count, distinct_count


@kernel
def decode_dictionary(
    indices: IntArray, table: IntArray, codes: IntArray, last_rows: IntArray, counts: IntArray
) -> None:
    """Compute ``codes = table[indices]``, and each dictionary entry's last row and count."""
    for row in range(len(indices)):
        entry = np.uint32(indices[row])
        codes[row], last_rows[entry] = table[entry], row
        counts[entry] += 1


@kernel
def remap_codes(codes: IntArray, table: IntArray, out: IntArray) -> None:
    """Compute ``out = table[codes + 1]``, so that -1 has an entry too. ``out`` may be ``codes``."""
    for row in range(len(codes)):
        out[row] = table[np.uint32(codes[row] + 1)]
