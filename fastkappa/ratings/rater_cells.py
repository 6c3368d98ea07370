"""Who gave the ratings of pooled patterns: what is needed to leave out each rater in turn."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd

import numpy as np

from fastkappa._typing import FloatArray, IntArray
from fastkappa.kernels import raters as kernels
from fastkappa.ratings.codes import RatingCodes
from fastkappa.ratings.patterns import Patterns, collect_item_patterns
from fastkappa.ratings.scale import Scale
from fastkappa.threads import run_tasks, split_range

MIN_RANDOM_RATER_COUNT = 10  # With fewer, the random-rater interval is computed only on request.

_CHUNK_SIZE = 1 << 16
_MAX_LOOKUP_TABLE_SIZE = 1 << 20
_SUM_TASK_COUNT = 4  # It is fixed, so that rounding does not depend on the thread count.


@dataclass(frozen=True)
class RaterCells:
    """Cell c says that rater ``raters[c]`` gave ``counts[c]`` ratings of entry ``entries[c]``.

    An entry is one distinct label of one of ``patterns``, or -1 for a missing rating. Without
    ``counts``, each cell is one rating.
    """

    patterns: Patterns
    entries: IntArray
    raters: IntArray
    counts: IntArray | None = None

    @classmethod
    def from_codes(cls, codes: RatingCodes, scale: Scale) -> RaterCells:
        patterns, pattern_indices = collect_item_patterns(codes, scale)
        codes = codes.to_ragged()
        assert codes.offsets is not None
        assert codes.raters is not None
        entries = _find_entries(codes, patterns, pattern_indices.astype(np.int32, copy=False))
        if codes.frequency is None:
            return cls(patterns, entries, codes.raters)
        counts = np.repeat(codes.frequency, np.diff(codes.offsets))
        return cls(patterns, entries, codes.raters, counts).compress()

    @property
    def is_compressible(self) -> bool:
        """Whether there are so many more ratings than possible cells that a table is fastest."""
        return (len(self.patterns.labels) + 1) * self._count_raters() <= 2 * len(self.entries)

    def _count_raters(self) -> int:
        return int(self.raters.max(initial=0)) + 1

    def compress(self) -> RaterCells:
        """Return one cell for each entry and rater that occur together, sorted by entry."""
        rater_count = self._count_raters()
        keys = (self.entries + np.int64(1)) * rater_count
        keys += np.maximum(self.raters, 0)
        if self.is_compressible:
            counts = np.bincount(keys, self.counts)
            keys = np.flatnonzero(counts)
            counts = counts[keys]
        elif self.counts is None:
            keys, counts = np.unique(keys, return_counts=True)
        else:
            keys, key_indices = np.unique(keys, return_inverse=True)
            counts = np.bincount(key_indices, self.counts)
        start = keys.searchsorted(rater_count)  # Smaller keys are of missing ratings.
        entries, raters = np.divmod(keys[start:] - rater_count, rater_count)
        return RaterCells(
            self.patterns,
            entries.astype(np.int32),
            raters.astype(np.int32),
            counts[start:].astype(np.int64),
        )

    def select_group(self, group: int) -> RaterCells:
        """Return one group's cells, from cells that ``compress`` returned."""
        cells = self.select_groups(range(group, group + 1))
        return replace(cells, patterns=replace(cells.patterns, group=None))

    def select_groups(self, codes: range) -> RaterCells:
        """Return the same for consecutive groups, whose codes then count from 0."""
        assert self.counts is not None
        assert self.patterns.group is not None
        # With another dtype, searchsorted would first convert the whole array.
        groups, as_code = self.patterns.group, self.patterns.group.dtype.type
        start = groups.searchsorted(as_code(codes.start))
        stop = groups.searchsorted(as_code(codes.stop - 1), "right")
        entry_offsets = self.patterns.offsets[[start, stop]].astype(self.entries.dtype)
        cells = slice(*self.entries.searchsorted(entry_offsets))
        patterns = self.patterns.get_slice(slice(start, stop))
        patterns = replace(patterns, group=groups[start:stop] - as_code(codes.start))
        entries = self.entries[cells] - entry_offsets[0]
        return RaterCells(patterns, entries, self.raters[cells], self.counts[cells])

    def sum_by_key(self, table: FloatArray, keys: IntArray, key_count: int) -> FloatArray:
        """Add the row of ``table`` for each rating's entry to the row for its cell's key."""
        entries, counts = self.entries, self.counts

        def sum_chunk(chunk: slice) -> FloatArray:
            sums = np.zeros((key_count, table.shape[1]))
            if counts is None:
                kernels.add_rater_sums(keys[chunk], entries[chunk], table, sums)
                return sums
            # A weighted row for every cell at once would be several times the size of the cells.
            for start in range(chunk.start, chunk.stop, _CHUNK_SIZE):
                cells = slice(start, min(start + _CHUNK_SIZE, chunk.stop))
                rows = table[entries[cells]] * counts[cells, None]
                kernels.add_rater_sums(
                    keys[cells], np.arange(len(rows), dtype=np.int32), rows, sums
                )
            return sums

        chunk_size = max(len(entries) // _SUM_TASK_COUNT + 1, _CHUNK_SIZE, 10 * key_count)
        return reduce(iadd, run_tasks(sum_chunk, split_range(len(entries), chunk_size)))


def _find_entries(codes: RatingCodes, patterns: Patterns, pattern_indices: IntArray) -> IntArray:
    """Return each rating's entry in its item's pattern, or -1 if it is missing."""
    assert codes.offsets is not None
    item_offsets, entries = codes.offsets, np.empty(len(codes.labels), np.int32)
    width = len(patterns.scale) + 1  # The first column is for a missing rating.

    def search_entries(items: slice) -> None:
        offsets, indices = item_offsets[items.start : items.stop + 1], pattern_indices[items]
        kernels.find_entries(
            offsets, codes.labels, indices, patterns.offsets, patterns.labels, entries
        )

    def look_up_entries(items: slice) -> None:
        offsets = item_offsets[items.start : items.stop + 1]
        ratings = slice(offsets[0], offsets[-1])
        keys = (pattern_indices[items] * np.int64(width) + 1).repeat(np.diff(offsets))
        keys += codes.labels[ratings]
        table.take(keys, out=entries[ratings], mode="clip")

    has_table = len(patterns) * width <= min(_MAX_LOOKUP_TABLE_SIZE, len(entries))
    if has_table:
        table = np.full(len(patterns) * width, -1, np.int32)
        row_starts = patterns.repeat_by_entry(np.arange(len(patterns)) * width + 1)
        table[row_starts + patterns.labels] = np.arange(len(patterns.labels))
    chunks = split_range(codes.n_items, _CHUNK_SIZE)
    run_tasks(look_up_entries if has_table else search_entries, chunks)
    return entries
