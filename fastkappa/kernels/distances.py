"""Distances within patterns. Pattern p has the entries from ``offsets[p]`` to the next offset."""

from typing import Any

import numpy as np

from fastkappa._typing import Array, FloatArray, IntArray
from fastkappa.kernels.intrinsics import vector_range
from fastkappa.kernels.jit import inline_helper, kernel

RATIO_BIN_SHIFT = 46  # It leaves 64 bins between powers of 2.
RATIO_MOMENT_COUNT = 6
_LANE_COUNT = 128


@kernel
def compute_moments(
    offsets: IntArray, values: FloatArray, counts: Array, origins: FloatArray, out: FloatArray
) -> None:
    """Write each pattern's size, mean minus origin, and sum of squared deviations to ``out``.

    Every pattern must have an entry. Its first value is subtracted from the others, so that a large
    offset costs no precision and equal values give exactly zero.
    """
    for pattern in range(len(offsets) - 1):
        start, stop = np.uint64(offsets[pattern]), np.uint64(offsets[pattern + 1])
        first_value = values[start]
        size = total = sum_of_squares = 0.0
        for entry in range(start, stop):
            size += counts[entry]
            total += counts[entry] * (values[entry] - first_value)
        mean = total / size
        for entry in range(start, stop):
            deviation = values[entry] - first_value - mean
            sum_of_squares += counts[entry] * deviation * deviation
        out[0, pattern] = size
        out[1, pattern] = first_value - origins[pattern] + mean
        out[2, pattern] = sum_of_squares


@kernel
def count_unequal_pairs(offsets: IntArray, counts: Array, out: FloatArray) -> None:
    """Count each pattern's ordered pairs of ratings that belong to different entries."""
    for pattern in range(len(out)):
        cumulative_count = pair_count = 0.0
        for entry in range(np.uint64(offsets[pattern]), np.uint64(offsets[pattern + 1])):
            pair_count += cumulative_count * counts[entry]
            cumulative_count += counts[entry]
        out[pattern] = 2 * pair_count


@kernel
def sum_absolute_differences(
    offsets: IntArray, values: FloatArray, counts: Array, out: FloatArray
) -> None:
    """Sum |a - b| over each pattern's ordered pairs. A pattern's ``values`` must be monotonic."""
    for pattern in range(len(out)):
        cumulative_count = distance_to_previous = total = 0.0
        for entry in range(offsets[pattern] + 1, offsets[pattern + 1]):
            cumulative_count += counts[entry - 1]
            distance_to_previous += cumulative_count * abs(values[entry] - values[entry - 1])
            total += counts[entry] * distance_to_previous
        out[pattern] = 2 * total


@kernel
def add_absolute_differences(
    offsets: IntArray, values: FloatArray, weights: FloatArray, out: FloatArray
) -> None:
    """Add to ``out[i]`` the sum of ``|values[i] - values[j]| * weights[j]`` over i's segment.

    A segment's ``values`` must be monotonic. The last axis is the replicate.
    """
    cumulative, sums = np.empty(out.shape[1]), np.empty(out.shape[1])
    for segment in range(len(offsets) - 1):
        start, stop = offsets[segment], offsets[segment + 1]
        for first, step in ((start, 1), (stop - 1, -1)):
            for r in vector_range(len(sums)):
                cumulative[r] = sums[r] = 0.0
            for index in range(1, stop - start):
                row = first + step * index
                gap = abs(values[row] - values[row - step])
                for r in vector_range(len(sums)):
                    cumulative[r] += weights[row - step, r]
                    sums[r] += gap * cumulative[r]
                    out[row, r] += sums[r]


@inline_helper
def compute_ratio_distance(a: Any, b: Any) -> Any:
    """Return ((a - b) / (a + b))², which is 0 if both are 0."""
    total = a + b
    relative_difference = (a - b) / (total + (total == 0))
    return relative_difference * relative_difference


@kernel
def sum_ratio_distances(
    offsets: IntArray, values: FloatArray, counts: Array, max_length: int, out: FloatArray
) -> None:
    """Sum the ratio distance over each pattern's ordered pairs.

    A pattern with more than ``max_length`` entries gets 0.
    """
    for pattern in range(len(out)):
        start, stop, total = offsets[pattern], offsets[pattern + 1], 0.0
        for a in range(start, stop if stop - start <= max_length else start):
            for b in range(start, a):
                total += compute_ratio_distance(values[a], values[b]) * counts[a] * counts[b]
        out[pattern] = 2 * total


@kernel
def add_bin_moments(
    values: FloatArray, weights: FloatArray, first_bin: int, bins: FloatArray, out: FloatArray
) -> float:
    """Add to ``out[bin]`` the sums of ``weights * t**k`` for each k. Return the zeros' weight.

    A positive value's bin is its bits above ``RATIO_BIN_SHIFT``, less ``first_bin``. A row of
    ``bins`` has the center to subtract from the value, and the factor that then gives t.
    """
    bits, zero_weight = values.view(np.int64), 0.0
    for index in range(len(values)):
        if values[index] == 0:
            zero_weight += weights[index]
            continue
        row = np.uint64((bits[index] >> RATIO_BIN_SHIFT) - first_bin)
        t, term = (values[index] - bins[row, 0]) * bins[row, 1], weights[index]
        for power in range(RATIO_MOMENT_COUNT):
            out[row, power] += term
            term *= t
    return zero_weight


@kernel
def sum_chebyshev_polynomials(
    offsets: IntArray, points: FloatArray, weights: Array, out: FloatArray
) -> None:
    """Write the sum of ``weights * T_d(points)`` over segment s to ``out[d, s]``.

    ``len(out)`` must be a multiple of 4. Each vector lane processes one segment.
    """
    degree_count, segment_count = out.shape
    x, sums = np.empty(_LANE_COUNT), np.empty((degree_count, _LANE_COUNT))
    current, previous = np.empty(_LANE_COUNT), np.empty(_LANE_COUNT)
    for start in range(0, segment_count, _LANE_COUNT):
        lane_count, max_length = min(_LANE_COUNT, segment_count - start), 0
        for segment in range(start, start + lane_count):
            max_length = max(max_length, offsets[segment + 1] - offsets[segment])
        sums[:] = 0
        for step in range(max_length):
            for lane in range(lane_count):
                index = offsets[start + lane] + step
                is_active = index < offsets[start + lane + 1]
                x[lane], current[lane] = (
                    (points[index], weights[index]) if is_active else (0.0, 0.0)
                )
                previous[lane] = current[lane] * x[lane]  # T₋₁ = T₁
            for degree in range(0, degree_count, 4):
                for lane in vector_range(lane_count):
                    two_x, t0 = 2 * x[lane], current[lane]
                    t1 = two_x * t0 - previous[lane]
                    t2 = two_x * t1 - t0
                    t3 = two_x * t2 - t1
                    current[lane], previous[lane] = two_x * t3 - t2, t3
                    sums[degree, lane] += t0
                    sums[degree + 1, lane] += t1
                    sums[degree + 2, lane] += t2
                    sums[degree + 3, lane] += t3
        for degree in range(degree_count):
            out_row = out[degree, start:]
            for lane in vector_range(lane_count):
                out_row[lane] = sums[degree, lane]
