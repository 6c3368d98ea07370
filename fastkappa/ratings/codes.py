"""Label codes of ratings, grouped by item."""

from dataclasses import dataclass, replace

import numpy as np

from fastkappa._typing import Array, IntArray
from fastkappa.kernels import patterns as kernels
from fastkappa.ratings.factorize import Keys, get_code_dtype
from fastkappa.threads import run_tasks, split_range

# Kernels take an empty array for an absent argument, since None would compile a second signature.
EMPTY_INT64 = np.empty(0, np.int64)
_EMPTY_INT32 = np.empty(0, np.int32)
EMPTY_RATERS = np.empty(0, np.int16)  # Most rater codes have this dtype.

_MAX_ROW_CODE_COUNT = 1 << 16  # count_grid_rows encodes a row as a uint16.
_MAX_PAIRED_CODE_COUNT = 81  # A table of their pairs stays in the first-level cache.
_MIN_ROW_REPEAT_COUNT = 16
_COLLAPSE_CHUNK_ITEM_COUNT = 1 << 19


def broadcast_ones(length: int) -> IntArray:
    """Return a read-only array of int32 ones that occupies the memory of one element."""
    return np.broadcast_to(np.int32(1), length)


def is_broadcast_ones(counts: Array) -> bool:
    """Return whether ``counts`` is a broadcast 1, as from ``broadcast_ones``, in constant time."""
    return counts.strides == (0,) and len(counts) > 0 and bool(counts[0] == 1)


@dataclass
class RatingCodes:
    """A label code for each rating, with each item's ratings together. Code -1 is a missing rating.

    The layout is ragged if ``offsets`` is given, and otherwise a grid of items by raters.

    Attributes
    ----------
    n_items
        The number of items.
    labels
        The label codes, as a one-dimensional array.
    offsets
        In the ragged layout, item i has the elements from ``offsets[i]`` to ``offsets[i + 1]``.
    grid
        In the grid layout, (number of raters, stride between items, stride between raters).
    raters
        In the ragged layout, the rater code of each element, if raters are known.
    counts
        The number of ratings that each element represents. None means 1.
    frequency
        The number of identical items that each item represents. None means 1.
    group, cluster, weight
        Each item's group code, cluster code and sampling weight, if the design has them.
    """

    n_items: int
    labels: Array
    offsets: Array | None = None
    grid: tuple[int, int, int] = (0, 0, 1)
    raters: Array | None = None
    counts: Array | None = None
    frequency: Array | None = None
    group: Array | None = None
    cluster: Array | None = None
    weight: Array | None = None

    def compute_hashes(self, item_slice: slice, n_labels: int, n_raters: int) -> Keys:
        """Return a primary and a secondary 64-bit hash of each item's ratings.

        If ``n_raters`` is not 0, the hashes depend on which rater gave each label, and a rater may
        have at most one rating of an item.
        """
        item_count = item_slice.stop - item_slice.start
        hashes = np.empty(item_count, np.uint64), np.empty(item_count, np.uint64)
        offsets, grid, labels, raters, counts = self.get_kernel_arrays(n_raters > 0)
        if self.offsets is None:
            kernels.hash_grid(item_slice.start, grid, labels, counts, n_labels, n_raters, *hashes)
        else:
            offsets = offsets[item_slice.start : item_slice.stop + 1]
            kernels.hash_ragged(offsets, labels, raters, counts, n_labels, n_raters, *hashes)
        return hashes

    def collect_entries(self, items: IntArray, by_rater: bool) -> tuple[Array, Array]:
        """Return the number of pattern entries of each of ``items``, and the entries.

        The entries have two rows: raters and labels if ``by_rater``, and otherwise labels and
        counts.
        """
        extents, lengths = np.empty((len(items), 2), np.int64), np.empty(len(items), np.int32)
        offsets, grid, labels, raters, counts = self.get_kernel_arrays(by_rater)
        capacity = kernels.locate_items(items, offsets, grid, extents)
        entries = np.empty((2, capacity), np.int32)
        entry_count = kernels.collect_entries(
            extents, grid[2], labels, raters, counts, by_rater, lengths, entries
        )
        entries = entries[:, :entry_count]
        # A view would keep the unused capacity allocated.
        return lengths, entries if entry_count > capacity // 2 else entries.copy()

    def get_kernel_arrays(
        self, by_rater: bool
    ) -> tuple[Array, tuple[int, int, int], Array, Array, Array]:
        """Return offsets, grid, labels, raters and counts, with an empty array for each None."""
        counts = self.counts
        return (
            EMPTY_INT64 if self.offsets is None else self.offsets,
            self.grid,
            self.labels,
            self.raters if by_rater and self.raters is not None else EMPTY_RATERS,
            _EMPTY_INT32 if counts is None or is_broadcast_ones(counts) else counts,
        )

    def collapse_rows(self, n_labels: int) -> RatingCodes:
        """Return each distinct row of a grid once, with its frequency, if few rows are possible.

        Any other input is returned unchanged. The result has no group, cluster or weight.
        """
        width, base = self.grid[0], n_labels + 1
        if self.offsets is not None or self.counts is not None or self.frequency is not None:
            return self
        max_row_code_count = min(self.n_items // _MIN_ROW_REPEAT_COUNT, _MAX_ROW_CODE_COUNT)
        if not 1 < width <= 16 or base**width > max_row_code_count:
            return self

        labels = self.labels.astype(np.int16, copy=False)  # One dtype, one signature.
        is_paired = 1 < (code_count := base**width) <= _MAX_PAIRED_CODE_COUNT

        def count_rows(item_slice: slice) -> IntArray:
            row_counts = np.zeros((code_count + 1, code_count + 1 if is_paired else 2), np.int32)
            item_range = item_slice.start, item_slice.stop
            kernels.count_grid_rows(item_range, self.grid, labels, base, row_counts)
            return (row_counts.sum(axis=1) + (row_counts.sum(axis=0) if is_paired else 0))[:-1]

        chunk_counts = run_tasks(count_rows, split_range(self.n_items, _COLLAPSE_CHUNK_ITEM_COUNT))
        frequency = sum(chunk_counts, np.zeros(1, np.int64))
        row_codes = np.flatnonzero(frequency)
        digits = np.array(np.unravel_index(row_codes, (base,) * width), self.labels.dtype)
        return RatingCodes(
            len(row_codes),
            digits.ravel() - 1,
            grid=(width, 1, len(row_codes)),
            frequency=frequency[row_codes],
        )

    def to_ragged(self) -> RatingCodes:
        """Return the same ratings in the ragged layout."""
        if self.offsets is not None:
            return self
        width, _, rater_stride = self.grid
        labels, counts = self.labels, self.counts
        if rater_stride != 1:
            labels = labels.reshape(width, -1).T.ravel()
            counts = None if counts is None else counts.reshape(width, -1).T.ravel()
        raters: Array = np.tile(np.arange(width, dtype=get_code_dtype(width)), self.n_items)
        offsets = np.arange(self.n_items + 1) * width
        return replace(
            self, labels=labels, counts=counts, offsets=offsets, grid=(0, 0, 1), raters=raters
        )
