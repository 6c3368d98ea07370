"""Parallel dense ranking of 64-bit keys."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from fastkappa._typing import Array, IntArray
from fastkappa.kernels import sorting as kernels
from fastkappa.threads import run_tasks, split_range

_MIN_BUCKET_ROW_COUNT = 1 << 14
_MAX_BUCKET_COUNT = 1024
_MAX_BIN_BITS = 17
_MIN_CHUNK_ROW_COUNT = 1 << 17
_MAX_CHUNK_COUNT = 8


class DenseRanks(NamedTuple):
    """Each row's dense rank, and each rank's first row and key."""

    codes: Array
    first_indices: Array
    keys: Array


class KeyCounts(NamedTuple):
    """Each distinct key's number of rows (None if all are 1), first row, and value."""

    counts: Array | None
    first_indices: Array
    keys: Array


def rank_keys(keys: Array, secondary_keys: Array) -> DenseRanks:
    """Rank rows by uint64 ``keys``, and then by ``secondary_keys`` unless that is empty.

    ``keys`` may be overwritten.
    """
    if len(keys) <= 2 * _MIN_BUCKET_ROW_COUNT:
        codes, first_indices = kernels.rank_bucket(keys, secondary_keys)
        return DenseRanks(codes, first_indices, keys[: len(first_indices)])

    buckets = _SortedBuckets(keys, secondary_keys)
    codes = np.empty(len(keys), np.int32)
    return DenseRanks(codes, *buckets.merge_rows(codes, np.empty(0, np.int64)))


def count_keys(keys: Array, secondary_keys: Array) -> KeyCounts:
    """Find the same distinct keys as ``rank_keys``, and count their rows instead of coding them."""
    buckets = _SortedBuckets(keys, secondary_keys)
    if buckets.offsets[-1] == len(keys):
        return KeyCounts(None, buckets.rows, buckets.keys)
    counts = np.empty(buckets.offsets[-1], np.int64)
    return KeyCounts(counts, *buckets.merge_rows(np.empty(0, np.int32), counts))


class _SortedBuckets:
    """Sorted ``keys`` with their ``rows``. ``offsets`` has the first rank of each bucket."""

    def __init__(self, keys: Array, secondary_keys: Array) -> None:
        self.keys, self.rows, self._buckets = partition_keys(keys)
        self._secondary_keys = secondary_keys
        distinct_counts = run_tasks(
            lambda bucket: kernels.sort_bucket(
                self.keys[bucket], self.rows[bucket], secondary_keys
            ),
            self._buckets,
        )
        self.offsets = [0, *accumulate(map(int, distinct_counts))]

    def merge_rows(self, codes: Array, counts: Array) -> list[Array]:
        """Fill ``codes`` or ``counts``, and return each distinct key's first row, and the keys."""

        def merge_bucket(index: int) -> None:
            bucket, (start, stop) = self._buckets[index], self.offsets[index : index + 2]
            keys, rows = self.keys[bucket], self.rows[bucket]
            kernels.merge_bucket_rows(
                keys, rows, self._secondary_keys, start, codes, counts[start:stop]
            )

        run_tasks(merge_bucket, range(len(self._buckets)))
        return [_compact_buckets(a, self._buckets, self.offsets) for a in (self.rows, self.keys)]


def _compact_buckets(array: Array, buckets: list[slice], offsets: list[int]) -> Array:
    """Move the front of each bucket to its range of ``offsets``, in place."""
    for bucket, (start, stop) in zip(buckets, pairwise(offsets), strict=True):
        if start < bucket.start:
            array[start:stop] = array[bucket.start : bucket.start + stop - start]
    # A view would keep the unused elements allocated.
    return array[: offsets[-1]] if 4 * offsets[-1] > 3 * len(array) else array[: offsets[-1]].copy()


def partition_keys(keys: Array) -> tuple[Array, Array, list[slice]]:
    """Partition uint64 keys stably into buckets of increasing value and about equal size.

    Return the reordered keys, their rows, and a slice for each nonempty bucket.
    """
    chunks = split_range(len(keys), max(-(-len(keys) // _MAX_CHUNK_COUNT), _MIN_CHUNK_ROW_COUNT))
    minima, maxima = zip(
        *run_tasks(lambda chunk: (keys[chunk].min(), keys[chunk].max()), chunks), strict=True
    )
    min_key = min(minima)
    key_range = int(max(maxima) - min_key)
    bin_bits = min(_MAX_BIN_BITS, max(len(keys).bit_length() - 5, 0))
    shift = np.uint64(max(key_range.bit_length() - bin_bits, 0))
    bin_counts = np.zeros((len(chunks), (key_range >> int(shift)) + 1), np.int32)

    def count_bins(index: int) -> None:
        kernels.count_bins(keys[chunks[index]], min_key, shift, bin_counts[index])

    run_tasks(count_bins, range(len(chunks)))

    bin_totals = bin_counts.sum(axis=0)
    bucket_row_count = max(_MIN_BUCKET_ROW_COUNT, len(keys) // _MAX_BUCKET_COUNT)
    bucket_by_bin = ((np.cumsum(bin_totals) - bin_totals) // bucket_row_count).astype(np.uint16)
    first_bins = np.flatnonzero(np.r_[True, bucket_by_bin[1:] != bucket_by_bin[:-1]])
    segment_sizes = np.zeros((int(bucket_by_bin[-1]) + 1, len(chunks)), np.uint64)
    segment_sizes[bucket_by_bin[first_bins]] = np.add.reduceat(bin_counts, first_bins, axis=1).T
    segment_starts = np.cumsum(segment_sizes) - segment_sizes.ravel()
    cursors = segment_starts.reshape(segment_sizes.shape).T.copy()
    bucket_offsets = [*cursors[0].tolist(), len(keys)]
    buckets = [slice(start, stop) for start, stop in pairwise(bucket_offsets) if start < stop]
    bucketed_keys, rows = np.empty_like(keys), np.empty(len(keys), np.int32)

    def scatter_chunk(index: int) -> None:
        # The copy keeps threads from writing to one cache line.
        chunk, cursor = chunks[index], cursors[index].copy()
        kernels.scatter_to_buckets(
            keys[chunk], chunk.start, min_key, shift, bucket_by_bin, cursor, bucketed_keys, rows
        )

    run_tasks(scatter_chunk, range(len(chunks)))
    return bucketed_keys, rows, buckets


def rank_integers(keys: IntArray) -> DenseRanks:
    """Apply ``rank_keys`` to nonnegative int64 ``keys``, which may be overwritten."""
    codes, first_indices, distinct_keys = rank_keys(keys.view(np.uint64), np.empty(0, np.uint64))
    return DenseRanks(codes, first_indices, distinct_keys.view(np.int64))


def find_distinct(arrays: list[IntArray]) -> IntArray:
    """Return the distinct elements of nonnegative int64 ``arrays``, in order."""
    return rank_integers(np.concatenate(arrays)).keys


def search_sorted(sorted_keys: IntArray, keys: IntArray) -> IntArray:
    """Return the index of each of ``keys``, which may be overwritten.

    Searching in sorted order avoids cache misses.
    """
    codes, _, distinct_keys = rank_integers(keys)
    return sorted_keys.searchsorted(distinct_keys).astype(np.int32)[codes]
