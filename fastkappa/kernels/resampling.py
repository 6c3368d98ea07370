"""Draw multinomial counts for many replicates at once.

Independent Poisson counts, conditional on their total, are multinomial. So each replicate draws a
Poisson count for each unit, at a rate that usually leaves the total slightly below its target, and
adds the remainder one categorical draw at a time. A replicate that exceeds its target is redrawn.
The result is exactly multinomial. A unit's rate is the same in every replicate, so its counts come
from a precomputed table.

``weights`` has a row for each unit and a column for each replicate, which ``r`` indexes. Table t is
the elements from ``offsets[t]`` to ``offsets[t + 1]``. Random bits come from SplitMix64, which
needs only a counter, and from SFC64 where vector instructions must generate them.
"""

import math
from typing import Any

import numpy as np

from fastkappa._typing import Array, FloatArray, IntArray
from fastkappa.kernels.hashing import GOLDEN_RATIO, mix_bits
from fastkappa.kernels.intrinsics import increment_count, vector_range
from fastkappa.kernels.jit import inline_helper, kernel

type Sfc64State = tuple[Any, Any, Any, Any]

_STREAM_COUNT = 256
_BATCH_DRAW_COUNT = 4 * _STREAM_COUNT
_FRACTION_MASK = (1 << 48) - 1


@inline_helper
def _advance_sfc64(state: Sfc64State) -> tuple[Any, Sfc64State]:
    """Return the next 64 bits of SFC64, and its next state."""
    a, b, c, counter = state
    bits = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return bits, (
        b ^ (b >> np.uint64(11)),
        c + (c << np.uint64(3)),
        rotated + bits,
        counter + np.uint64(1),
    )


@inline_helper
def _generate_bits(seed: Any, counter: Any) -> Any:
    """Return output number ``counter`` of SplitMix64."""
    return mix_bits(seed + np.uint64(counter) * GOLDEN_RATIO)


@inline_helper
def _seed_streams(seed: Any, stream_count: int) -> Array:
    """Return the states of SFC64 streams: all their first words, then their second, and so on."""
    states = np.empty(4 * stream_count, np.uint64)
    for index in vector_range(len(states)):
        states[index] = _generate_bits(seed, index)
    return states


@inline_helper
def _generate_words(states: Array, stream_count: int, words: Array) -> None:
    """Write the next four outputs of each stream."""
    for a in vector_range(stream_count):
        b, c, d = a + stream_count, a + 2 * stream_count, a + 3 * stream_count
        i, j, k, m = np.uint64(a), np.uint64(b), np.uint64(c), np.uint64(d)
        state = (states[i], states[j], states[k], states[m])
        words[i], state = _advance_sfc64(state)
        words[j], state = _advance_sfc64(state)
        words[k], state = _advance_sfc64(state)
        words[m], state = _advance_sfc64(state)
        states[i], states[j], states[k], states[m] = state


@inline_helper
def _scale_to_fixed_point(bits: Any, size: Any) -> Any:
    """Return a uniform number in [0, size) with 48 fractional bits. ``size`` is at most 2¹⁶."""
    return (bits >> np.uint64(16)) * np.uint64(np.uint32(size))


@inline_helper
def _get_integer_part(point: Any) -> Any:
    return point >> np.uint64(48)


@inline_helper
def _resolve_alias(point: Any, entry: Any) -> Any:
    """Apply Walker's alias method without a branch: return the point's index, or else its alias.

    The high 48 bits of ``entry`` are the probability of keeping the index, and the low 16 bits are
    the alias.
    """
    fraction = np.int64(point & np.uint64(_FRACTION_MASK))
    keep_mask = (fraction - np.int64(entry >> np.uint64(16))) >> 63
    alias = np.int64(entry & np.uint64(0xFFFF))
    return alias ^ ((np.int64(_get_integer_part(point)) ^ alias) & keep_mask)


@inline_helper
def _count_above(value: Any, threshold: Any) -> Any:
    return np.int16(value > threshold)


@kernel
def build_alias_tables(offsets: IntArray, probabilities: FloatArray, aliases: Array) -> None:
    """Write the alias table for each table of relative ``probabilities``, which are overwritten."""
    stacks = np.empty(len(probabilities), np.int32)
    for table in range(len(offsets) - 1):
        start, size = offsets[table], offsets[table + 1] - offsets[table]
        total = 0.0
        for index in range(size):
            total += probabilities[start + index]
        # Indices with less than the mean probability are stacked from the front of the array, and
        # the others from the back.
        small_count, large_count = 0, 0
        for index in range(size):
            probabilities[start + index] *= size / total
            aliases[start + index] = index
            if probabilities[start + index] < 1:
                stacks[small_count] = index
                small_count += 1
            else:
                large_count += 1
                stacks[size - large_count] = index
        while small_count > 0 and large_count > 0:
            small_count -= 1
            small, large = stacks[small_count], stacks[size - large_count]
            keep_fraction = np.uint64(max(probabilities[start + small], 0.0) * _FRACTION_MASK)
            aliases[start + small] = keep_fraction << np.uint64(16) | np.uint64(large)
            probabilities[start + large] -= 1 - probabilities[start + small]
            if probabilities[start + large] < 1:
                large_count -= 1
                stacks[small_count] = large
                small_count += 1


@kernel
def fill_poisson_probabilities(
    rates: FloatArray, min_counts: IntArray, offsets: IntArray, probabilities: FloatArray
) -> None:
    """Fill table t with the relative Poisson probabilities of the counts from ``min_counts[t]``."""
    for table in range(len(rates)):
        probability = 1.0
        for index in range(offsets[table + 1] - offsets[table]):
            probabilities[offsets[table] + index] = probability
            probability *= rates[table] / (min_counts[table] + index + 1)


@kernel
def build_thresholds(
    offsets: IntArray,
    probabilities: FloatArray,
    thresholds: IntArray,
    threshold_counts: IntArray,
    correction_rates: FloatArray,
) -> None:
    """Split each table into a distribution that 16 random bits give exactly, and a residual.

    A count is the number of the ``threshold_counts[t]`` thresholds that a random int16 exceeds. At
    the rate ``correction_rates[t]``, it is then replaced by a draw from the residual, which
    overwrites ``probabilities``. The count 0 must have a probability of at least 2⁻¹⁶.
    """
    for table in range(len(threshold_counts)):
        residuals = probabilities[offsets[table] : offsets[table + 1]]
        table_thresholds = thresholds[offsets[table] :]
        total = 0.0
        for index in range(len(residuals)):
            total += residuals[index]
        support_size = 0
        for index in range(len(residuals)):
            residuals[index] *= 2**16 / total
            support_size += residuals[index] >= 0.5
        # Rounding down loses less than 1 for each count, so this margin makes the total reach 2¹⁶.
        keep_probability, cumulative = 1 - (support_size + 2) / 2**16, 0
        for index in range(len(residuals)):
            quantized = min(int(residuals[index] / keep_probability), 2**16 - cumulative)
            residuals[index] = max(residuals[index] - quantized * keep_probability, 0.0)
            cumulative += quantized
            table_thresholds[index] = cumulative - 2**15 - 1
            if cumulative < 2**16:
                threshold_counts[table] = index + 1
        correction_rates[table] = -math.log(keep_probability)


@kernel
def draw_poisson_by_thresholds(
    seed: np.uint64,
    unit_stops: IntArray,
    offsets: IntArray,
    thresholds: IntArray,
    threshold_counts: IntArray,
    correction_rates: FloatArray,
    aliases: Array,
    weights: IntArray,
) -> None:
    """Draw small Poisson counts by vector comparisons with the tables of ``build_thresholds``.

    Table t applies to the units from ``unit_stops[t - 1]`` to ``unit_stops[t]``. ``aliases`` holds
    the alias tables of the residuals.
    """
    states, counter = _seed_streams(seed, _STREAM_COUNT), 4 * _STREAM_COUNT
    words = np.empty(4 * _STREAM_COUNT, np.uint64)
    # Counts are as wide as the uniforms at first, or else each comparison would be narrowed.
    uniforms, wide_counts = words.view(np.int16), np.zeros(16 * _STREAM_COUNT, np.int16)
    flat_weights, start = weights.reshape(weights.size), 0
    for table in range(len(unit_stops)):
        stop, table_offset = unit_stops[table] * weights.shape[1], offsets[table]
        for batch_start in range(start, stop, len(uniforms)):
            _generate_words(states, _STREAM_COUNT, words)
            counts = flat_weights[batch_start : min(batch_start + len(uniforms), stop)]
            for t in range(table_offset, table_offset + threshold_counts[table], 6):
                t0, t1, t2 = thresholds[t], thresholds[t + 1], thresholds[t + 2]
                t3, t4, t5 = thresholds[t + 3], thresholds[t + 4], thresholds[t + 5]
                for draw in vector_range(len(counts)):
                    u = uniforms[draw]
                    low = _count_above(u, t0) + _count_above(u, t1) + _count_above(u, t2)
                    high = _count_above(u, t3) + _count_above(u, t4) + _count_above(u, t5)
                    wide_counts[draw] += low + high
            for draw in vector_range(len(counts)):
                counts[draw], wide_counts[draw] = wide_counts[draw], 0
        position = start - 1
        while position < stop:  # The distance between corrections has a geometric distribution.
            uniform = (np.int64(_generate_bits(seed, counter) >> np.uint64(11)) + 1) * 2.0**-53
            position += 1 + int(-math.log(uniform) / correction_rates[table])
            if position < stop:
                table_size = offsets[table + 1] - table_offset
                point = _scale_to_fixed_point(_generate_bits(seed, counter + 1), table_size)
                entry = aliases[table_offset + np.int64(_get_integer_part(point))]
                flat_weights[position] = _resolve_alias(point, entry)
            counter += 2
        start = stop


@kernel
def add_column_sums(weights: IntArray, sums: IntArray) -> None:
    """Add each column's sum to ``sums``. Several short rows are added at once, to fill vectors."""
    flat_weights, replicate_count = weights.reshape(weights.size), len(sums)
    partial_sums = np.zeros(replicate_count * max(512 // replicate_count, 1), np.int32)
    length = len(partial_sums)
    unrolled_stop = len(flat_weights) - len(flat_weights) % (4 * length)
    for start in range(0, unrolled_stop, 4 * length):
        a, b = flat_weights[start:], flat_weights[start + length :]
        c, d = flat_weights[start + 2 * length :], flat_weights[start + 3 * length :]
        for index in vector_range(length):
            partial_sums[index] += np.int32(a[index]) + b[index] + c[index] + d[index]
    for start in range(unrolled_stop, len(flat_weights), length):
        rows = flat_weights[start : start + len(partial_sums)]
        for index in vector_range(len(rows)):
            partial_sums[index] += rows[index]
    for start in range(0, len(partial_sums), replicate_count):
        row = partial_sums[start : start + replicate_count]
        for r in vector_range(replicate_count):
            sums[r] += row[r]


@kernel
def draw_poisson_by_aliases(
    seed: np.uint64,
    table_indices: IntArray,
    min_counts: IntArray,
    offsets: IntArray,
    aliases: Array,
    weights: IntArray,
) -> None:
    """Draw each unit's Poisson counts from the alias table ``table_indices[unit]``."""
    unit_count, replicate_count = weights.shape
    stream_count = (replicate_count + 3) // 4
    states, points = _seed_streams(seed, stream_count), np.empty(4 * stream_count, np.uint64)
    entries = np.empty(replicate_count, np.uint64)
    for unit in range(unit_count):
        table, row = table_indices[unit], weights[unit]
        min_count, table_aliases = min_counts[table], aliases[offsets[table] : offsets[table + 1]]
        _generate_words(states, stream_count, points)
        for r in vector_range(replicate_count):
            points[r] = _scale_to_fixed_point(points[r], len(table_aliases))
        # The lookup has a separate loop, because it would prevent vectorization of the others.
        for r in vector_range(replicate_count):
            entries[r] = table_aliases[_get_integer_part(points[r])]
        for r in vector_range(replicate_count):
            row[r] = min_count + _resolve_alias(points[r], entries[r])


@kernel
def draw_remainder(
    seed: np.uint64, aliases: Array, weights: IntArray, sums: IntArray, targets: IntArray
) -> None:
    """Add categorical draws to ``weights`` until each column's sum reaches its target.

    ``sums`` holds the current column sums. A column that exceeds its target restarts from zero.
    Units are drawn from the alias table, or uniformly if ``aliases`` is empty.
    """
    unit_count, replicate_count = weights.shape
    draw_count = 0
    for r in range(replicate_count):
        if sums[r] > targets[r]:
            for unit in vector_range(unit_count):
                weights[unit, r] = 0
            sums[r] = 0
        draw_count += targets[r] - sums[r]
    points, entries = np.empty(_BATCH_DRAW_COUNT, np.uint64), np.empty(_BATCH_DRAW_COUNT, np.uint64)
    units = np.empty(_BATCH_DRAW_COUNT, np.uint16)
    replicates = np.empty(_BATCH_DRAW_COUNT, np.uint16)
    states, replicate_start, r = _seed_streams(seed, _STREAM_COUNT), 0, 0
    for batch_start in range(0, draw_count, _BATCH_DRAW_COUNT):
        batch_size, assigned_count = min(_BATCH_DRAW_COUNT, draw_count - batch_start), 0
        while assigned_count < batch_size:
            replicate_stop = replicate_start + targets[r] - sums[r]
            length = min(replicate_stop - batch_start, batch_size) - assigned_count
            replicates[assigned_count : assigned_count + length] = r
            assigned_count += length
            if assigned_count < batch_size:
                replicate_start, r = replicate_stop, r + 1
        _generate_words(states, _STREAM_COUNT, points)
        for draw in vector_range(batch_size):
            points[draw] = _scale_to_fixed_point(points[draw], unit_count)
            units[draw] = _get_integer_part(points[draw])
        if len(aliases):
            for draw in vector_range(batch_size):
                entries[draw] = aliases[units[draw]]
            for draw in vector_range(batch_size):
                units[draw] = _resolve_alias(points[draw], entries[draw])
        for draw in vector_range(batch_size):
            increment_count(weights, units[draw], replicates[draw])


@kernel
def copy_columns(
    source: Array, source_columns: IntArray, target: Array, target_columns: IntArray
) -> None:
    """Compute ``target[:, target_columns] = source[:, source_columns]``, faster than NumPy."""
    for unit in range(len(source)):
        for index in vector_range(len(source_columns)):
            value = source[unit, np.uint32(source_columns[index])]
            target[unit, np.uint32(target_columns[index])] = value
