"""Kernels that count the discordant and the tied pairs of two raters' items.

Rows are sorted by the first label, and then by the second. Rows i < j are then discordant if i has
the greater second label. Where an array has two axes, the last is the replicate, indexed by ``r``.
"""

from typing import Any

import numpy as np

from fastkappa._typing import Array, BoolArray, FloatArray, IntArray
from fastkappa.kernels.intrinsics import vector_range
from fastkappa.kernels.jit import inline_helper, kernel
from fastkappa.kernels.ranks import add_tie_group

_DIGIT_BIT_COUNT = 4


@kernel
def gather_sorted_pairs(
    labels: IntArray, pseudo_labels: IntArray, order: IntArray, second: IntArray, is_last: BoolArray
) -> bool:
    """Write the second label of the pairs in ``order``, and whether the next first label differs.

    The pairs of ``pseudo_labels`` follow those of ``labels``, and an empty ``order`` keeps them all
    in place. Return False as soon as two rows are not sorted.
    """
    next_key = np.int64(2**63 - 1)
    for row in range(len(second) - 1, -1, -1):
        entry = 2 * (np.int64(order[row]) if len(order) else row)
        if entry < len(labels):
            label, second[row] = labels[entry], labels[entry + 1]
        else:
            entry -= len(labels)
            label, second[row] = pseudo_labels[entry], pseudo_labels[entry + 1]
        key = np.int64(label) << 32 | second[row]
        if key > next_key:
            return False
        is_last[row], next_key = label != next_key >> 32, key
    return True


@kernel
def partition_rows(labels: IntArray, shift: int, offsets: IntArray, rows: IntArray) -> None:
    """Sort the row indices stably by ``labels >> shift``, and write each bucket's offset.

    ``offsets`` must be zeros, with two more elements than there are buckets.
    """
    for row in range(len(labels)):
        offsets[np.uint32((labels[row] >> shift) + 2)] += 1
    for bucket in range(1, len(offsets)):
        offsets[bucket] += offsets[bucket - 1]
    for row in range(len(labels)):
        bucket = np.uint32((labels[row] >> shift) + 1)
        rows[np.uint64(offsets[bucket])] = row
        offsets[bucket] += 1


@inline_helper
def _add_scalar_tie_group(sums: tuple[Any, Any, Any], total: Any) -> tuple[Any, Any, Any]:
    """Return the sums of ``add_tie_group`` for one replicate."""
    return sums[0] + total, sums[1] + total * sums[0], sums[2] + total * total * total


@kernel
def add_tie_sums(labels: IntArray, is_last: BoolArray, weights: Array, out: FloatArray) -> None:
    """Add the sums of ``add_tie_group`` to ``out[0]`` for first labels, and ``out[1]`` for both."""
    width = np.uint64(weights.shape[1])
    flat_weights = weights.reshape(weights.size)
    for index in range(len(out)):
        cumulative, unequal_pairs, cubes = out[index, 0], out[index, 1], out[index, 2]
        totals, last_row = np.zeros(width), len(labels) - 1
        total, sums = 0.0, (0.0, 0.0, 0.0)
        for row in range(len(labels)):
            is_end = is_last[row] | (index > 0) & (labels[row] != labels[min(row + 1, last_row)])
            if width == 1:  # The sums can then stay in registers, and no branch is mispredicted.
                total += flat_weights[row]
                sums, total = _add_scalar_tie_group(sums, total * is_end), total * (not is_end)
                continue
            offset = np.uint64(row) * width
            for r in vector_range(width):
                totals[r] += flat_weights[offset + r]
            if is_end:
                for r in vector_range(width):
                    add_tie_group(cumulative, unequal_pairs, cubes, r, totals[r])
                    totals[r] = 0
        if width == 1:
            cumulative[0], unequal_pairs[0], cubes[0] = sums


@kernel
def sum_earlier_greater(
    labels: IntArray, bits: tuple[int, int], weights: Array, out: FloatArray
) -> float:
    """Return the weight of the pairs that are discordant in this range of ``bits`` of the labels.

    Labels must have no higher bit. Unless ``out`` is empty, ``out[j]`` gains the weight of the rows
    i < j that are discordant with j.

    A pair is counted at the highest hexadecimal digit in which its labels differ. For each prefix
    up to that digit, a table has the weight of the earlier rows whose digit there is greater.
    """
    # LLVM would unroll a loop of a constant length, and then not vectorize it.
    base: Any = np.uint64(1 << min(bits[1] - bits[0], _DIGIT_BIT_COUNT))
    is_less, total = np.zeros(base * base), 0.0
    for digit in range(base):
        is_less[digit * base : digit * base + digit] = 1
    for shift in range(bits[0], bits[1], _DIGIT_BIT_COUNT):
        table = np.zeros(max(1 << bits[1] - shift, 1 << _DIGIT_BIT_COUNT))
        for row in range(len(labels)):
            node, weight = np.uint64(labels[row] >> shift), np.float64(weights[row])
            total += weight * table[node]
            if len(out):
                out[row] = out[row] + table[node]
            digit = node & base - np.uint64(1)
            table_offset, mask_offset = node - digit, digit * base
            for lane in vector_range(base):
                table[table_offset + lane] += weight * is_less[mask_offset + lane]
    return total


@kernel
def add_discordant_pairs(
    labels: IntArray, bits: tuple[int, int], weights: Array, out: FloatArray
) -> None:
    """Add each replicate's ``sum_earlier_greater`` to ``out``.

    In a batch the vector lanes are the replicates, so the digits are binary.
    """
    width, flat_weights = np.uint64(weights.shape[1]), weights.reshape(weights.size)
    if width == 1:
        out[0] += sum_earlier_greater(labels, bits, flat_weights, np.empty(0, np.float32))
        return
    for bit in range(bits[0], bits[1]):
        table = np.zeros(weights.shape[1] << bits[1] - bit - 1)
        for row in range(len(labels)):
            table_offset = np.uint64(labels[row] >> bit + 1) * width
            row_offset = np.uint64(row) * width
            is_set = np.float64(labels[row] >> bit & 1)
            for r in vector_range(width):
                weight = np.float64(flat_weights[row_offset + r])
                earlier_weight = table[table_offset + r]
                out[r] += earlier_weight * (weight - weight * is_set)
                table[table_offset + r] = earlier_weight + weight * is_set


@inline_helper
def _gather_bucket(
    labels: IntArray, weights: Array, rows: IntArray, bit_count: int
) -> tuple[IntArray, Array]:
    """Return the low ``bit_count`` bits of the labels of ``rows``, and their weights."""
    width, flat_weights = np.uint64(weights.shape[1]), weights.reshape(weights.size)
    low_bits = np.empty(len(rows), np.int32)
    bucket_weights = np.empty(len(rows) * weights.shape[1], weights.dtype)
    for index in vector_range(len(rows)):
        low_bits[index] = labels[np.uint32(rows[index])] & (1 << bit_count) - 1
    for index in range(len(rows)):
        source, target = np.uint64(rows[index]) * width, np.uint64(index) * width
        if width == 1:
            bucket_weights[target] = flat_weights[source]
            continue
        for r in vector_range(width):
            bucket_weights[target + r] = flat_weights[source + r]
    return low_bits, bucket_weights


@kernel
def add_bucket_pairs(
    labels: IntArray,
    weights: Array,
    offsets: IntArray,
    rows: IntArray,
    bit_count: int,
    out: FloatArray,
) -> None:
    """Add to ``out[3]`` the discordant pairs within consecutive buckets of ``partition_rows``.

    ``out[:3]`` gains the sums of ``add_tie_group`` for the labels of all these buckets.
    """
    width, cumulative, unequal_pairs, cubes = np.uint64(weights.shape[1]), out[0], out[1], out[2]
    bits: Any = np.int64(0), bit_count  # A literal 0 would compile another signature.
    for bucket in range(len(offsets) - 1):
        bucket_rows = rows[offsets[bucket] : offsets[bucket + 1]]
        low_bits, flat_weights = _gather_bucket(labels, weights, bucket_rows, bit_count)
        bucket_weights = flat_weights.reshape((len(low_bits), weights.shape[1]))
        add_discordant_pairs(low_bits, bits, bucket_weights, out[3])
        totals = np.zeros(weights.shape[1] << bit_count)
        if width == 1:  # The sums can then stay in registers.
            for row in range(len(low_bits)):
                totals[np.uint32(low_bits[row])] += flat_weights[row]
            sums = cumulative[0], unequal_pairs[0], cubes[0]
            for label in range(len(totals)):
                sums = _add_scalar_tie_group(sums, totals[label])
            cumulative[0], unequal_pairs[0], cubes[0] = sums
            continue
        for row in range(len(low_bits)):
            table_offset, row_offset = np.uint64(low_bits[row]) * width, np.uint64(row) * width
            for r in vector_range(width):
                totals[table_offset + r] += flat_weights[row_offset + r]
        for label in range(1 << bit_count):
            table_offset = np.uint64(label) * width
            for r in vector_range(width):
                add_tie_group(cumulative, unequal_pairs, cubes, r, totals[table_offset + r])


@kernel
def _write_partners(
    labels: IntArray,
    bits: tuple[int, int],
    weights: Array,
    factors: tuple[float, float],
    out: Array,
) -> None:
    """Write a factor times the weight discordant with each row, plus another times that tied.

    Only the labels' ``bits`` are compared. ``out`` must be zeros on entry.
    """
    sum_earlier_greater(labels, bits, weights, out)
    totals, less = np.zeros(1 << bits[1] - bits[0]), np.zeros(1 << bits[1] - bits[0])
    for row in range(len(labels)):
        totals[np.uint32(labels[row] >> bits[0])] += weights[row]
    for label in range(1, len(totals)):
        less[label] = less[label - 1] + totals[label - 1]
    earlier_weight = 0.0
    for row in range(len(labels)):
        label = np.uint32(labels[row] >> bits[0])
        greater = np.float64(out[row])
        # Both terms include the earlier rows that are tied with this one.
        later_less = less[label] - (earlier_weight - greater)
        out[row] = factors[0] * (greater + later_less) + factors[1] * totals[label]
        less[label] += weights[row]
        earlier_weight += weights[row]


@kernel
def sum_partners(
    labels: IntArray,
    is_last: BoolArray,
    weights: Array,
    offsets: IntArray,
    rows: IntArray,
    high_bits: tuple[int, int],
    factors: tuple[float, float, float, float],
    out: Array,
) -> None:
    """Write each row's weighted sum of a factor for each row that it forms a pair with.

    The ``factors`` are for a discordant pair, and for a tie in the second label, the first and
    both. ``offsets`` and ``rows`` are from ``partition_rows``. ``out`` must be zeros on entry.
    """
    flat_weights = weights.reshape(weights.size)
    low_bits: Any = np.int64(0), high_bits[0]
    _write_partners(labels, high_bits, flat_weights, (factors[0], 0.0), out)
    for bucket in range(len(offsets) - 1):
        bucket_rows = rows[offsets[bucket] : offsets[bucket + 1]]
        bucket_labels, bucket_weights = _gather_bucket(labels, weights, bucket_rows, low_bits[1])
        partners = np.zeros(len(bucket_rows), np.float32)
        _write_partners(bucket_labels, low_bits, bucket_weights, factors[:2], partners)
        for index in vector_range(len(partners)):
            out[np.uint32(bucket_rows[index])] += partners[index]
    for index in range(2):
        start, total = 0, 0.0
        for row in range(len(labels)):
            total += flat_weights[row]
            if is_last[row] or (index > 0 and labels[row] != labels[row + 1]):
                for tied_row in range(start, row + 1):
                    out[tied_row] = out[tied_row] + factors[2 + index] * total
                start, total = row + 1, 0.0
