"""Kernels for coefficients that rank the labels again in each replicate.

The last axis of an array is the replicate, and ``r`` indexes it.
"""

from typing import Any

import numpy as np

from fastkappa._typing import Array, FloatArray, IntArray
from fastkappa.kernels.intrinsics import PREFETCH_DISTANCE, prefetch, vector_range
from fastkappa.kernels.jit import inline_helper, kernel


@inline_helper
def _advance_rank(cumulative: Any, total: Any, size: Any) -> tuple[Any, Any, Any]:
    """Return a label's midrank, the next cumulative count, and the label's sum of squared ranks.

    The last is exactly 0 if the label has all ``size`` ratings.
    """
    rank = cumulative + total / 2
    return rank, cumulative + total, total * rank * rank * (total != size)


@kernel
def compute_midranks(totals: FloatArray, ranks: FloatArray, squares: FloatArray) -> None:
    """Write each label's centered midrank, and the sum of their squares over all ratings.

    ``ranks`` may be ``totals``. ``squares`` must be zeros on entry.
    """
    n_labels, replicate_count = totals.shape
    if replicate_count == 1:  # The running sums can then stay in registers.
        size = 0.0
        for label in range(n_labels):
            size += totals[label, 0]
        cumulative, sum_of_squares = -size / 2, 0.0
        for label in range(n_labels):
            ranks[label, 0], cumulative, term = _advance_rank(cumulative, totals[label, 0], size)
            sum_of_squares += term
        squares[0] = sum_of_squares
        return
    sizes = np.zeros(replicate_count)
    for label in range(n_labels):
        for r in vector_range(replicate_count):
            sizes[r] += totals[label, r]
    counts = -sizes / 2
    for label in range(n_labels):
        for r in vector_range(replicate_count):
            ranks[label, r], counts[r], term = _advance_rank(counts[r], totals[label, r], sizes[r])
            squares[r] += term


@kernel
def add_squared_differences(
    offsets: IntArray,
    rows: IntArray,
    counts: Array,
    scores: FloatArray,
    weights: Array,
    out: FloatArray,
) -> None:
    """Add to ``out`` each pattern's weight times Σ (a - b)² / (m - 1).

    The sum is over the ordered pairs of the pattern's m ratings. Entry e has ``scores[rows[e]]``.
    """
    replicate_count = len(out)
    sums, squares = np.empty(replicate_count), np.empty(replicate_count)
    for pattern in range(len(offsets) - 1):
        start, stop = offsets[pattern], offsets[pattern + 1]
        if stop - start < 2:
            continue
        first_row, size = np.uint32(rows[start]), float(counts[start])
        for r in vector_range(replicate_count):
            sums[r] = squares[r] = 0.0
        for entry in range(start + 1, stop):
            row, count = np.uint32(rows[entry]), float(counts[entry])
            size += count
            for r in vector_range(replicate_count):
                difference = scores[row, r] - scores[first_row, r]
                sums[r] += count * difference
                squares[r] += count * difference * difference
        factor = 2 / (size - 1)
        for r in vector_range(replicate_count):
            out[r] += weights[pattern, r] * factor * (size * squares[r] - sums[r] * sums[r])


@inline_helper
def add_tie_group(
    cumulative: FloatArray, unequal_pairs: FloatArray, cubes: FloatArray, r: Any, total: Any
) -> None:
    """Add ``total`` tied ratings to the rating count, the count of unequal pairs and Σ total³."""
    unequal_pairs[r] += total * cumulative[r]
    cumulative[r] += total
    cubes[r] += total * total * total


@kernel
def count_entry_labels(labels: IntArray, counts: Array, totals: IntArray) -> None:
    """Add each entry's count, or 1 if ``counts`` is empty, to its label's total."""
    for entry in range(len(labels)):
        prefetch(totals, labels[min(entry + 2 * PREFETCH_DISTANCE, len(labels) - 1)])
        totals[np.uint32(labels[entry])] += counts[entry] if len(counts) else 1


@kernel
def scatter_ratings(
    offsets: IntArray,
    labels: IntArray,
    counts: Array,
    first_unit: int,
    cursors: IntArray,
    units: IntArray,
) -> None:
    """Write each rating's pattern index at the cursor of its label, and advance that cursor.

    Patterns are numbered from ``first_unit``. If ``offsets`` is empty, each entry is a pattern. If
    ``cursors`` is empty, a rating is written at its label's own index, as the last of its label.
    """
    unit, stop = first_unit - 1, 0
    for entry in range(len(labels)):
        if len(offsets):
            is_first = np.int64(entry == stop)
            unit += is_first
            stop = offsets[np.uint64(unit - first_unit + 1)]
        else:
            unit += 1
        label = np.uint32(labels[entry])
        next_label = labels[min(entry + PREFETCH_DISTANCE, len(labels) - 1)]
        if not len(cursors):
            prefetch(units, next_label)
            units[label] = ~unit
            continue
        prefetch(cursors, labels[min(entry + 2 * PREFETCH_DISTANCE, len(labels) - 1)])
        prefetch(units, cursors[np.uint32(next_label)])
        for _ in range(counts[entry] if len(counts) else 1):
            units[np.uint32(cursors[label])] = unit
            cursors[label] += 1


@kernel
def mark_last_ratings(stops: IntArray, units: IntArray) -> None:
    """Invert the element of ``units`` before each of ``stops``, which may repeat."""
    for label in range(len(stops)):
        if stops[label]:
            index = np.uint32(stops[label] - 1)
            units[index] = min(units[index], ~units[index])


@kernel
def split_by_rater(entries: IntArray, units: IntArray) -> None:
    """Partition the marked entries of complete patterns stably, into a row for each rater.

    ``units`` gets their pattern indices, marked at the end of each rater's own ties.
    """
    rater_count, tie_index = np.uint32(len(units)), 0
    cursors, last_ties = np.zeros(len(units), np.uint32), np.full(len(units), -1)
    for index in range(len(entries)):
        entry = np.uint32(max(entries[index], ~entries[index]))
        unit = entry // rater_count
        rater = np.uint32(entry - unit * rater_count)
        cursor = cursors[rater]
        if last_ties[rater] == tie_index:
            units[rater, cursor - 1] = ~units[rater, cursor - 1]
        units[rater, cursor] = ~np.int32(unit)
        cursors[rater], last_ties[rater] = cursor + 1, tie_index
        tie_index += entries[index] < 0


@inline_helper
def _get_unit(units: IntArray, index: int) -> Any:
    """Return the pattern index at ``index``, or the last one if ``index`` is past the end."""
    unit = units[np.uint64(min(index, len(units) - 1))]
    return np.uint64(max(unit, ~unit))


@inline_helper
def _sum_tie_group(units: IntArray, weights: Array, values: Array, start: int) -> tuple[int, Any]:
    """Return the end and the weight of the ties at ``start``, and prefetch later ``values``."""
    stop, total = start, 0.0
    while True:
        next_unit = _get_unit(units, stop + 2 * PREFETCH_DISTANCE)
        prefetch(weights, next_unit)
        prefetch(values, next_unit)
        total += weights[_get_unit(units, stop)]
        stop += 1
        if units[np.uint64(stop - 1)] < 0:
            return stop, total


@kernel
def add_rank_sums(units: IntArray, weights: Array, rank_sums: Array) -> float:
    """Add twice each rating's midrank to its pattern's sum. Return the number of ratings.

    It is ``accumulate_rank_sums`` for one replicate, whose running sums can stay in registers.
    """
    start, cumulative = 0, 0.0
    while start < len(units):
        stop, total = _sum_tie_group(units, weights, rank_sums, start)
        for index in range(start, stop):
            unit = _get_unit(units, index)
            rank_sums[unit] = rank_sums[unit] + (2 * cumulative + total)
        start, cumulative = stop, cumulative + total
    return cumulative


@kernel
def sum_rank_deviations(
    units: IntArray,
    weights: Array,
    rank_sums: Array,
    sizes: IntArray,
    n: float,
    derivatives: tuple[float, float],
    influences: FloatArray,
) -> tuple[float, float, float]:
    """Return one ranking's terms of ``RankSums``: squares, differences and the range of ranks.

    ``rank_sums`` and ``n`` are from ``add_rank_sums``, and ``sizes`` is as in
    ``accumulate_rank_sums``. Unless ``influences`` is empty, each pattern's gains the effect of its
    ratings on a formula that has these ``derivatives`` in the first two results.
    """
    start, cumulative, squares, differences, shift = 0, -n / 2, 0.0, 0.0, 0.0
    min_rank, max_rank, (d_squares, d_differences) = np.inf, -np.inf, derivatives
    has_equal_sizes, m = len(sizes) == 1, np.float64(sizes[0])
    factor = 1 / (2 * m * (m - 1))
    while start < len(units):
        stop, total = _sum_tie_group(units, weights, rank_sums, start)
        rank, cumulative, term = _advance_rank(cumulative, total, n)
        d_rank = 2 * d_squares * total * rank
        for index in range(start, stop):
            unit = _get_unit(units, index)
            if not has_equal_sizes:
                prefetch(sizes, _get_unit(units, index + 2 * PREFETCH_DISTANCE))
                m = np.float64(sizes[unit])
                factor = 1 / (2 * m * (m - 1))
            deviation = m * (2 * rank + n) - rank_sums[unit]  # 2 m times that from the item's mean.
            differences += weights[unit] * factor * deviation * deviation
            if len(influences):
                prefetch(influences, _get_unit(units, index + 2 * PREFETCH_DISTANCE))
                d_rank += 4 * m * d_differences * weights[unit] * factor * deviation
                influences[unit] += d_differences * factor * deviation * deviation
        # A rating raises each higher centered midrank by a half, and lowers each lower one as much.
        # So its effect through them is the negative "midrank" of the derivatives in the ranks.
        for index in range(start, stop if len(influences) else start):
            influences[_get_unit(units, index)] += d_squares * rank * rank - (shift + d_rank / 2)
        if total > 0:
            min_rank, max_rank = min(min_rank, rank), rank
        start, squares, shift = stop, squares + term, shift + d_rank
    return squares, differences, max_rank - min_rank


@inline_helper
def _decode_rating(units: IntArray, sizes: IntArray, index: int, width: Any) -> tuple[Any, Any]:
    """Return a rating's offset in the flattened weights, and its pattern's m / (m - 1)."""
    unit = _get_unit(units, index)
    m = sizes[min(unit, np.uint64(len(sizes) - 1))]
    return unit * width, m / (m - 1.0)


@kernel
def accumulate_rank_sums(
    units: IntArray, sizes: IntArray, weights: Array, rank_sums: Array, out: FloatArray
) -> None:
    """Rank ratings in one pass in label order, with no table of label totals.

    ``units`` holds each rating's pattern index, bitwise inverted unless the next rating is tied
    with it. ``sizes`` holds each pattern's number m of ratings, or one number for all. ``out[:3]``
    gets the sums of ``add_tie_group``. Twice the ranks of a pattern's ratings are added to its row
    of ``rank_sums``, and ``out[3]`` gets the weighted sum of their squares times m / (m - 1).
    """
    width, tie_start = np.uint64(weights.shape[1]), 0
    flat_weights, flat_sums = weights.reshape(weights.size), rank_sums.reshape(rank_sums.size)
    cumulative, unequal_pairs, cubes = np.zeros(width), np.zeros(width), np.zeros(width)
    tie_totals, squares = np.zeros(width), np.zeros(width)
    for index in range(len(units)):
        next_offset = np.int64(_get_unit(units, index + PREFETCH_DISTANCE)) * weights.shape[1]
        prefetch(flat_weights, next_offset)
        for cache_line in range(weights.shape[1] // 8 + 1):
            prefetch(flat_sums, next_offset + min(8 * cache_line, weights.shape[1] - 1))
        offset, factor = _decode_rating(units, sizes, index, width)
        if tie_start == index and units[index] < 0:  # An untied rating.
            for r in vector_range(width):
                weight = np.float64(flat_weights[offset + r])
                rank = 2 * cumulative[r] + weight
                flat_sums[offset + r] = flat_sums[offset + r] + rank
                squares[r] += factor * weight * (rank * rank)
                add_tie_group(cumulative, unequal_pairs, cubes, r, weight)
            tie_start += 1
            continue
        for r in vector_range(width):
            tie_totals[r] += flat_weights[offset + r]
        if units[index] >= 0:
            continue
        for tied_index in range(tie_start, index + 1):
            offset, factor = _decode_rating(units, sizes, tied_index, width)
            for r in vector_range(width):
                rank = 2 * cumulative[r] + tie_totals[r]
                flat_sums[offset + r] = flat_sums[offset + r] + rank
                squares[r] += factor * flat_weights[offset + r] * (rank * rank)
        for r in vector_range(width):
            add_tie_group(cumulative, unequal_pairs, cubes, r, tie_totals[r])
            tie_totals[r] = 0
        tie_start = index + 1
    for r in vector_range(width):
        out[0, r], out[1, r] = cumulative[r], unequal_pairs[r]
        out[2, r], out[3, r] = cubes[r], squares[r]


@kernel
def add_weighted_squares(values: Array, sizes: IntArray, weights: Array, out: FloatArray) -> None:
    """Add to ``out`` the sum of ``weights × values² / (m - 1)``, with m from ``sizes``."""
    for unit in range(len(values)):
        factor = 1 / (sizes[min(unit, len(sizes) - 1)] - 1.0)
        for r in vector_range(len(out)):
            value = np.float64(values[unit, r])
            out[r] += factor * weights[unit, r] * (value * value)
