"""A stable radix sort of 64-bit keys with their row indices, in steps that can run in parallel.

NumPy's sort uses one core, and on some processors with AVX-512 it takes five times as long.
"""

import numpy as np

from fastkappa._typing import Array, IntArray
from fastkappa.kernels.intrinsics import PREFETCH_DISTANCE, prefetch
from fastkappa.kernels.jit import inline_helper, kernel

_MAX_INSERTION_SORT_LENGTH = 24
_ONE = np.uint64(1)  # Numba would convert the sum of a uint64 and the literal 1 to another type.


@kernel
def count_bins(keys: Array, min_key: np.uint64, shift: np.uint64, counts: IntArray) -> None:
    """Add to ``counts`` the histogram of the bin indices ``(keys - min_key) >> shift``."""
    for index in range(len(keys)):
        counts[(keys[index] - min_key) >> shift] += 1


@kernel
def scatter_to_buckets(
    keys: Array,
    first_row: int,
    min_key: np.uint64,
    shift: np.uint64,
    bucket_by_bin: IntArray,
    cursors: Array,
    out_keys: Array,
    out_rows: IntArray,
) -> None:
    """Write each key and its row at the cursor of its bin's bucket, and advance that cursor."""
    for index in range(len(keys)):
        bucket = bucket_by_bin[(keys[index] - min_key) >> shift]
        target = cursors[bucket]
        cursors[bucket] = target + _ONE
        out_keys[target] = keys[index]
        out_rows[target] = first_row + index


@inline_helper
def _radix_sort(keys: Array, rows: IntArray) -> None:
    """Split each long range into about as many bins as it has keys, then sort by insertion."""
    buffer_keys, buffer_rows = np.empty(len(keys), np.uint64), np.empty(len(keys), np.int32)
    cursors = np.empty(min(3 * len(keys), 1 << 15), np.uint32)
    stack = np.empty((len(keys) // _MAX_INSERTION_SORT_LENGTH + 1, 2), np.int64)
    stack[0, 0], stack[0, 1] = 0, len(keys)
    stack_size = np.int64(len(keys) > _MAX_INSERTION_SORT_LENGTH)
    while stack_size:
        stack_size -= 1
        start, stop = stack[stack_size, 0], stack[stack_size, 1]
        range_keys, range_rows = keys[start:stop], rows[start:stop]
        min_key = max_key = range_keys[0]
        for index in range(len(range_keys)):
            buffer_keys[index], buffer_rows[index] = range_keys[index], range_rows[index]
            min_key, max_key = min(min_key, range_keys[index]), max(max_key, range_keys[index])
        if min_key == max_key:
            continue
        shift = np.uint64(0)
        while (max_key - min_key) >> shift >= np.uint64(min(3 * len(range_keys), len(cursors))):
            shift += _ONE
        bin_count = np.int64((max_key - min_key) >> shift) + 1
        for index in range(bin_count):
            cursors[index] = 0
        for index in range(len(range_keys)):
            cursors[(buffer_keys[index] - min_key) >> shift] += 1
        offset = 0
        for index in range(bin_count):
            size = np.int64(cursors[index])
            cursors[index] = offset
            if size > _MAX_INSERTION_SORT_LENGTH:
                stack[stack_size, 0], stack[stack_size, 1] = start + offset, start + offset + size
                stack_size += 1
            offset += size
        for index in range(len(range_keys)):
            bin_index = (buffer_keys[index] - min_key) >> shift
            cursor = cursors[bin_index]
            cursors[bin_index] = cursor + 1
            range_keys[cursor], range_rows[cursor] = buffer_keys[index], buffer_rows[index]
    for index in range(1, len(keys)):
        key, row, target = keys[index], rows[index], np.uint64(index)
        while target > 0 and keys[target - _ONE] > key:
            keys[target], rows[target] = keys[target - _ONE], rows[target - _ONE]
            target -= _ONE
        keys[target], rows[target] = key, row


@kernel
def sort_bucket(keys: Array, rows: IntArray, secondary_keys: Array) -> int:
    """Sort ``keys`` and ``rows`` by key, and then by ``secondary_keys[row]`` unless that is empty.

    Return the number of distinct keys. Both sorts share one call of ``_radix_sort``, which is
    inlined and slow to compile.
    """
    distinct_count, start, stop = 0, 0, len(keys)
    is_primary_sort = True
    run_key = np.uint64(0)
    while True:
        _radix_sort(keys[start:stop], rows[start:stop])
        if is_primary_sort:
            is_primary_sort, stop = False, 0
        else:  # A run of equal keys was overwritten with its secondary keys, and is now sorted.
            for index in range(start, stop):
                distinct_count += (
                    index == start or secondary_keys[rows[index]] != secondary_keys[rows[index - 1]]
                )
                keys[index] = run_key
        needs_sort = False
        while stop < len(keys) and not needs_sort:
            start, run_key, stop = stop, keys[stop], stop + 1
            while stop < len(keys) and keys[stop] == run_key:
                needs_sort = needs_sort or (
                    len(secondary_keys) > 0
                    and secondary_keys[rows[stop]] != secondary_keys[rows[start]]
                )
                stop += 1
            distinct_count += not needs_sort
        if not needs_sort:
            return distinct_count
        for index in range(start, stop):
            keys[index] = secondary_keys[rows[index]]


@kernel
def merge_bucket_rows(
    keys: Array,
    rows: IntArray,
    secondary_keys: Array,
    first_code: int,
    codes: IntArray,
    counts: IntArray,
) -> None:
    """Move the distinct rows of a sorted bucket to its front.

    Write the code of each row or, if ``codes`` is empty, the count of each distinct row.
    """
    last_index = np.uint64(0)
    for index in range(len(keys)):
        key, row = keys[index], rows[index]
        is_distinct = key != keys[last_index]
        if len(secondary_keys) and not is_distinct:
            is_distinct = secondary_keys[row] != secondary_keys[rows[last_index]]
        if index:  # Writing equal rows too avoids a branch that frequent ties would mispredict.
            keys[last_index + _ONE], rows[last_index + _ONE] = key, row
        last_index += np.uint64(is_distinct)
        if len(codes):
            prefetch(codes, rows[min(index + 2 * PREFETCH_DISTANCE, len(rows) - 1)])
            codes[np.uint32(row)] = first_code + np.int64(last_index)
        else:
            counts[last_index] = index + 1
    for index in range(len(counts) - 1, 0, -1):
        counts[index] -= counts[index - 1]


@kernel
def rank_bucket(keys: Array, secondary_keys: Array) -> tuple[IntArray, IntArray]:
    """Return each row's dense rank and each rank's first row, for keys that fit one bucket.

    The distinct keys overwrite the front of ``keys``.
    """
    rows, codes = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    for row in range(len(rows)):
        rows[row] = row
    distinct_count = sort_bucket(keys, rows, secondary_keys)
    first_code: int = np.int64(0)  # A literal 0 would compile another signature.
    merge_bucket_rows(keys, rows, secondary_keys, first_code, codes, np.empty(0, np.int64))
    return codes, rows[:distinct_count]
