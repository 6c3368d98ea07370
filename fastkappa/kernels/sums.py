"""Weighted sums of per-unit statistics.

``weights`` has a row for each unit and a column for each replicate, which ``r`` indexes. ``sums``
has a row for each statistic. The inner loops run along replicates, so they vectorize without
reordering any sum.
"""

from typing import Any

import numpy as np

from fastkappa._typing import Array, FloatArray, IntArray
from fastkappa.kernels.intrinsics import PREFETCH_DISTANCE, prefetch, vector_range
from fastkappa.kernels.jit import fma_kernel, inline_helper, kernel

_MAX_CACHED_SUM_COUNT = 1 << 18  # A larger array of sums does not fit in the CPU cache.
_TILE_REPLICATE_COUNT = 256  # The sums of a tile stay in the first-level cache.
_TILE_UNIT_COUNT = 256  # The weights of a tile stay in the CPU cache for all rows of statistics.


@kernel
def add_dense_sums(statistics: Array, weights: Array, sums: FloatArray) -> None:
    """Compute ``sums += statistics @ weights``, eight units at a time."""
    unit_count, replicate_count = weights.shape
    w = np.empty((8, replicate_count))
    flat_weights, flat_w = weights.reshape(weights.size), w.reshape(w.size)
    unrolled_count = unit_count - unit_count % 8
    for start in range(0, unrolled_count, 8):
        remaining_weights = flat_weights[start * replicate_count :]
        for index in vector_range(len(flat_w)):
            flat_w[index] = remaining_weights[index]
        for row in range(len(statistics)):
            s0, s1 = statistics[row, start], statistics[row, start + 1]
            s2, s3 = statistics[row, start + 2], statistics[row, start + 3]
            s4, s5 = statistics[row, start + 4], statistics[row, start + 5]
            s6, s7 = statistics[row, start + 6], statistics[row, start + 7]
            for r in vector_range(replicate_count):
                first_half = (s0 * w[0, r] + s1 * w[1, r]) + (s2 * w[2, r] + s3 * w[3, r])
                second_half = (s4 * w[4, r] + s5 * w[5, r]) + (s6 * w[6, r] + s7 * w[7, r])
                sums[row, r] += first_half + second_half
    for unit in range(unrolled_count, unit_count):
        for row in range(len(statistics)):
            for r in vector_range(replicate_count):
                sums[row, r] += statistics[row, unit] * weights[unit, r]


@inline_helper
def _load_eight(array: Array, start: int) -> Any:
    tail = array[start:]
    return tail[0], tail[1], tail[2], tail[3], tail[4], tail[5], tail[6], tail[7]


@fma_kernel
def add_tiled_dense_sums(
    statistics: Array, rows: IntArray, weights: Array, sums: FloatArray
) -> None:
    """Compute ``sums += statistics[rows] @ weights``. ``len(rows)`` must be a multiple of 3.

    Each weight that is loaded is used for three rows.
    """
    unit_count, replicate_count = weights.shape
    unrolled_count = unit_count - unit_count % 8
    for tile_start in range(0, unrolled_count, _TILE_UNIT_COUNT):
        for index in range(0, len(rows), 3):
            a_row, b_row, c_row = rows[index], rows[index + 1], rows[index + 2]
            a_sums, b_sums, c_sums = sums[index], sums[index + 1], sums[index + 2]
            for start in range(tile_start, min(tile_start + _TILE_UNIT_COUNT, unrolled_count), 8):
                a = _load_eight(statistics[a_row], start)
                b = _load_eight(statistics[b_row], start)
                c = _load_eight(statistics[c_row], start)
                w0, w1, w2, w3, w4, w5, w6, w7 = _load_eight(weights, start)
                for r in range(replicate_count):
                    w = w0[r], w1[r], w2[r], w3[r], w4[r], w5[r], w6[r], w7[r]
                    a_sum, b_sum, c_sum = a_sums[r], b_sums[r], c_sums[r]
                    for i in range(8):
                        a_sum += a[i] * w[i]
                        b_sum += b[i] * w[i]
                        c_sum += c[i] * w[i]
                    a_sums[r], b_sums[r], c_sums[r] = a_sum, b_sum, c_sum
    for unit in range(unrolled_count, unit_count):
        for index in range(len(rows)):
            for r in range(replicate_count):
                sums[index, r] += statistics[rows[index], unit] * weights[unit, r]


@kernel
def add_sparse_sums(
    offsets: IntArray, rows: IntArray, values: Array, weights: Array, sums: FloatArray
) -> None:
    """Compute ``sums += statistics @ weights`` for statistics in compressed sparse column form.

    Unit u has the ``rows`` and ``values`` from ``offsets[u]`` to ``offsets[u + 1]``.
    """
    unit_count, replicate_count = weights.shape
    if replicate_count == 1:
        for unit in range(unit_count):
            for entry in range(np.uint64(offsets[unit]), np.uint64(offsets[unit + 1])):
                next_entry = min(int(np.int64(entry)) + 2 * PREFETCH_DISTANCE, len(rows) - 1)
                prefetch(sums, rows[next_entry])
                sums[np.uint32(rows[entry]), 0] += values[entry] * weights[unit, 0]
        return
    unit_weights = np.empty(replicate_count)
    prefetch_count = replicate_count // 8 * (sums.size > _MAX_CACHED_SUM_COUNT)
    for unit in range(unit_count):
        for r in vector_range(replicate_count):
            unit_weights[r] = weights[unit, r]
        for entry in range(np.uint64(offsets[unit]), np.uint64(offsets[unit + 1])):
            row, value = np.uint32(rows[entry]), values[entry]
            for cache_line in range(prefetch_count):
                next_entry = min(int(np.int64(entry)) + PREFETCH_DISTANCE // 4, len(rows) - 1)
                prefetch(sums, rows[next_entry] * replicate_count + 8 * cache_line)
            for r in vector_range(replicate_count):
                sums[row, r] += value * unit_weights[r]


@kernel
def write_stacked_sums(
    group_offsets: IntArray,
    frequency: IntArray,
    cumulative_counts: IntArray,
    dense: FloatArray,
    offsets: IntArray,
    rows: IntArray,
    values: FloatArray,
    sums: FloatArray,
) -> None:
    """Write the sums of each group's replicates to consecutive columns of ``sums``.

    The statistics are ``dense`` or, if that has no row, as in ``add_sparse_sums``. A unit stands
    for the next ``frequency`` items of its group, and row i of ``cumulative_counts`` has the total
    weight of a group's first i items.
    """
    replicate_count = cumulative_counts.shape[1]
    for group in range(len(group_offsets) - 1):
        start, stop = group_offsets[group], group_offsets[group + 1]
        group_dense = np.empty((len(dense), stop - start))
        for row in range(len(dense)):
            for unit in vector_range(stop - start):
                group_dense[row, unit] = dense[row, start + unit]
        for first in range(0, replicate_count, _TILE_REPLICATE_COUNT):
            width, item = min(_TILE_REPLICATE_COUNT, replicate_count - first), 0
            weights, tile = np.empty((stop - start, width), np.uint8), np.zeros((len(sums), width))
            for unit in range(stop - start):
                before = cumulative_counts[item, first:]
                item += frequency[start + unit]
                after = cumulative_counts[item, first:]
                for r in vector_range(width):
                    weights[unit, r] = after[r] - before[r]
            if len(dense):
                add_dense_sums(group_dense, weights, tile)
            else:
                add_sparse_sums(offsets[start : stop + 1], rows, values, weights, tile)
            for row in range(len(sums)):
                columns = sums[row, group * replicate_count + first :]
                for r in vector_range(width):
                    columns[r] = tile[row, r]


@kernel
def add_group_sums(
    offsets: IntArray,
    rows: IntArray,
    values: Array,
    groups: IntArray,
    unit_weights: Array,
    sums: FloatArray,
) -> None:
    """Add each unit's sparse statistics, times its weight, to the column of its group."""
    for unit in range(len(groups)):
        column, weight = np.uint32(groups[unit]), unit_weights[unit]
        for entry in range(np.uint64(offsets[unit]), np.uint64(offsets[unit + 1])):
            sums[np.uint32(rows[entry]), column] += values[entry] * weight
