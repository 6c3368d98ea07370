"""Turn items into patterns: their labels in order, each with its count.

Ratings are ragged (``offsets``) or, if ``offsets`` is empty, a ``grid`` of (width, item stride,
rater stride). A negative label is a missing rating. ``counts`` is empty if every element is one
rating. ``n_raters`` is 0 if it does not matter which rater gave each label; otherwise a rater has
at most one rating of an item.

Indices are cast to unsigned types in inner loops, which removes Numba's test for a negative index.
"""

from typing import Any

import numpy as np

from fastkappa._typing import Array, FloatArray, IntArray
from fastkappa.kernels.hashing import GOLDEN_RATIO, mix_bits, mix_secondary_bits
from fastkappa.kernels.intrinsics import PREFETCH_DISTANCE, prefetch
from fastkappa.kernels.jit import inline_helper, kernel
from fastkappa.kernels.sorting import rank_bucket

_CHUNK_LENGTH = 1024
_MAX_SALT_TABLE_LENGTH = 4096
_HISTOGRAM_LABEL_COUNT = 128
_MAX_INSERTION_SORT_LENGTH = 12
_LOW_32_BITS = 0xFFFFFFFF


@inline_helper
def _compute_salts(label: Any, rater: Any, n_raters: int) -> tuple[np.uint64, np.uint64]:
    """Return what one rating adds to its item's primary and secondary hashes.

    A missing rating adds 0 to both. With two raters the primary hash holds both labels exactly,
    so their patterns sort by label.
    """
    token = np.uint64(np.int64(label) + 1)
    if n_raters == 2:
        return token << np.uint64(32 - 32 * rater), np.uint64(0)
    token |= np.uint64(rater * (label >= 0) if n_raters else 0) << np.uint64(32)
    primary_salt = mix_bits(token * GOLDEN_RATIO)
    return primary_salt, mix_secondary_bits(primary_salt)


@kernel
def hash_grid(
    first_item: int,
    grid: tuple[int, int, int],
    labels: IntArray,
    counts: Array,
    n_labels: int,
    n_raters: int,
    keys: Array,
    secondary_keys: Array,
) -> None:
    """Hash ``len(keys)`` items from ``first_item``, as the sums of their ratings' salts."""
    width, item_stride, rater_stride = grid
    table_count = width if n_raters else 1
    use_table = n_labels * table_count < min(len(keys), _MAX_SALT_TABLE_LENGTH) and len(counts) == 0
    salts = np.empty((table_count * use_table, 2, n_labels + 1), np.uint64)
    for rater in range(len(salts)):
        for label in range(-1, n_labels):
            primary_salt, secondary_salt = _compute_salts(label, rater, n_raters)
            salts[rater, 0, label + 1], salts[rater, 1, label + 1] = primary_salt, secondary_salt
    for start in range(0, len(keys), _CHUNK_LENGTH):
        chunk_keys = keys[start : start + _CHUNK_LENGTH]
        chunk_secondary_keys = secondary_keys[start : start + _CHUNK_LENGTH]
        for item in range(len(chunk_keys)):
            chunk_keys[item] = chunk_secondary_keys[item] = 0
        for rater in range(width):
            first_index = (first_item + start) * item_stride + rater * rater_stride
            if use_table:
                primary_salts = salts[rater % table_count, 0]
                secondary_salts = salts[rater % table_count, 1]
                for item in range(len(chunk_keys)):
                    token = np.uint32(labels[np.uint64(first_index + item * item_stride)] + 1)
                    chunk_keys[item] += primary_salts[token]
                    chunk_secondary_keys[item] += secondary_salts[token]
                continue
            for item in range(len(chunk_keys)):
                index = np.uint64(first_index + item * item_stride)
                primary_salt, secondary_salt = _compute_salts(labels[index], rater, n_raters)
                count = np.uint64(counts[index] if len(counts) else 1)
                chunk_keys[item] += primary_salt * count
                chunk_secondary_keys[item] += secondary_salt * count


@kernel
def hash_ragged(
    offsets: IntArray,
    labels: IntArray,
    raters: IntArray,
    counts: Array,
    n_labels: int,
    n_raters: int,
    keys: Array,
    secondary_keys: Array,
) -> None:
    """Compute the hashes of ``hash_grid`` for ragged items.

    They are differences of prefix sums, because a loop for each item would end in a mispredicted
    branch.
    """
    use_table = (
        n_labels < min(len(keys), _MAX_SALT_TABLE_LENGTH) and n_raters == 0 and len(counts) == 0
    )
    salts = np.empty(((n_labels + 1) * use_table, 2), np.uint64)
    for label in range(-1, len(salts) - 1):
        salts[label + 1, 0], salts[label + 1, 1] = _compute_salts(label, 0, 0)
    prefix_sums = np.empty((_CHUNK_LENGTH + 1, 2), np.uint64)
    primary_sum = secondary_sum = previous_primary = previous_secondary = np.uint64(0)
    item = 0
    for start in range(offsets[0], offsets[-1] + 1, _CHUNK_LENGTH):
        chunk_labels = labels[start : min(start + _CHUNK_LENGTH, offsets[-1])]
        prefix_sums[0, 0], prefix_sums[0, 1] = primary_sum, secondary_sum
        for index in range(len(chunk_labels)):
            if use_table:
                token = np.uint32(chunk_labels[index] + 1)
                primary_salt, secondary_salt = salts[token, 0], salts[token, 1]
            else:
                rater = np.int64(raters[start + index]) if n_raters else 0
                primary_salt, secondary_salt = _compute_salts(chunk_labels[index], rater, n_raters)
                count = np.uint64(counts[start + index] if len(counts) else 1)
                primary_salt, secondary_salt = primary_salt * count, secondary_salt * count
            primary_sum, secondary_sum = primary_sum + primary_salt, secondary_sum + secondary_salt
            prefix_sums[index + 1, 0], prefix_sums[index + 1, 1] = primary_sum, secondary_sum
        while item < len(keys) and offsets[item + 1] <= start + _CHUNK_LENGTH:
            stop = np.uint64(offsets[item + 1] - start)
            keys[item] = prefix_sums[stop, 0] - previous_primary
            secondary_keys[item] = prefix_sums[stop, 1] - previous_secondary
            previous_primary, previous_secondary = prefix_sums[stop, 0], prefix_sums[stop, 1]
            item += 1


@kernel
def count_grid_rows(
    item_range: tuple[int, int],
    grid: tuple[int, int, int],
    labels: IntArray,
    base: int,
    row_counts: IntArray,
) -> None:
    """Count the rows of a grid by row code: the number in ``base`` with digits ``label + 1``.

    Even and odd items are counted in separate columns of ``row_counts``, so that the increments for
    consecutive equal rows do not depend on each other. If it is square, it instead counts pairs of
    rows, which halves the increments, and its last index pads an odd number of rows.
    """
    width, item_stride, rater_stride = grid
    buffer = np.empty(_CHUNK_LENGTH + 1, np.uint16)
    for start in range(item_range[0], item_range[1], _CHUNK_LENGTH):
        row_codes = buffer[: min(_CHUNK_LENGTH, item_range[1] - start)]
        row_codes[:] = 0
        for rater in range(width):
            column = labels[start * item_stride + rater * rater_stride :]
            if item_stride == 1:  # With a constant stride, the loop vectorizes.
                for item in range(len(row_codes)):
                    row_codes[item] = row_codes[item] * base + column[item] + 1
            else:
                for item in range(len(row_codes)):
                    label = column[np.uint64(item * item_stride)]
                    row_codes[item] = row_codes[item] * base + label + 1
        if row_counts.shape[1] == 2:
            for item in range(len(row_codes)):
                row_counts[row_codes[item], item & 1] += 1
            continue
        buffer[len(row_codes)], partners = len(row_counts) - 1, buffer[(len(row_codes) + 1) // 2 :]
        for item in range((len(row_codes) + 1) // 2):
            row_counts[row_codes[item], partners[item]] += 1


@kernel
def combine_hashes(values: Array, keys: Array, secondary_keys: Array) -> None:
    """Mix one uint64 from ``values`` into each pair of hashes, in place.

    Neither hash reads the other, so a collision in one does not cause a collision in both.
    """
    for index in range(len(keys)):
        value_hash = mix_bits(values[index])
        keys[index] = mix_bits(keys[index] + value_hash)
        secondary_keys[index] = mix_bits(secondary_keys[index] + mix_secondary_bits(value_hash))


@kernel
def locate_items(
    items: IntArray, offsets: IntArray, grid: tuple[int, int, int], extents: IntArray
) -> int:
    """Write each item's first index and length to ``extents``. Return the sum of the lengths."""
    total_length = 0
    for index in range(len(items)):
        item = np.int64(items[index])
        prefetch(offsets, items[min(index + PREFETCH_DISTANCE, len(items) - 1)])
        extents[index, 0] = offsets[item] if len(offsets) else item * grid[1]
        extents[index, 1] = offsets[item + 1] - offsets[item] if len(offsets) else grid[0]
        total_length += extents[index, 1]
    return total_length


@kernel
def collect_entries(
    extents: IntArray,
    rater_stride: int,
    labels: IntArray,
    raters: IntArray,
    counts: Array,
    by_rater: bool,
    lengths: IntArray,
    entries: IntArray,
) -> int:
    """Write the pattern entries of the items at ``extents``. Return the number of entries.

    The two rows of ``entries`` get (rater, label) in rater order if ``by_rater``, and otherwise
    (label, count) in label order. ``lengths`` gets each item's number of entries.
    """
    # The ratings are gathered first, with no unpredictable branch, so that cache misses overlap.
    # Each is packed in an int64, with its value for the first row in the high 32 bits.
    pairs, stop = np.empty(entries.shape[1] + 1, np.int64), 0
    for item in range(len(extents)):
        start, next_item = stop, min(item + PREFETCH_DISTANCE, len(extents) - 1)
        for column in range(min(extents[next_item, 1], 8) if rater_stride > 1 else 1):
            prefetch(labels, extents[next_item, 0] + column * rater_stride)
        prefetch(labels, extents[next_item, 0] + (extents[next_item, 1] - 1) * rater_stride)
        if len(raters):
            prefetch(raters, extents[next_item, 0])
        for column in range(extents[item, 1]):
            index = np.uint64(extents[item, 0] + column * rater_stride)
            label, count = np.int64(labels[index]), np.int64(counts[index]) if len(counts) else 1
            rater = np.int64(raters[index]) if len(raters) else column
            pairs[np.uint64(stop)] = rater << 32 | label if by_rater else label << 32 | count
            stop += (label >= 0) & (count > 0)
        lengths[item] = stop - start

    start = entry_count = 0
    histogram = np.zeros(_HISTOGRAM_LABEL_COUNT, np.int64)
    for item in range(len(extents)):
        length = gathered_length = np.int64(lengths[item])
        if length > _MAX_INSERTION_SORT_LENGTH and not by_rater:
            length = _merge_low_labels(pairs[start : start + length], histogram)
        _sort_range(pairs, start, length)
        first_entry, previous_key, total = entry_count, -1, 0
        for index in range(np.uint64(start), np.uint64(start + length)):
            key, is_repeat = pairs[index] >> 32, np.int64(pairs[index] >> 32 == previous_key)
            entry_count -= is_repeat
            total, previous_key = total * is_repeat + (pairs[index] & _LOW_32_BITS), key
            entries[0, np.uint64(entry_count)], entries[1, np.uint64(entry_count)] = key, total
            entry_count += 1
        lengths[item] = entry_count - first_entry
        start += gathered_length
    return entry_count


@kernel
def collect_distinct_labels(
    items: IntArray, grid: tuple[int, int, int], labels: IntArray, out: IntArray
) -> bool:
    """Write each item's labels in order. Return False if any is missing, or repeats in its item."""
    width, item_stride, rater_stride = grid
    for index in range(len(items)):
        source = np.int64(items[index]) * item_stride
        next_start = np.int64(items[min(index + PREFETCH_DISTANCE, len(items) - 1)]) * item_stride
        for rater in range(width):
            prefetch(labels, next_start + rater * rater_stride)
            out[np.uint64(index * width + rater)] = labels[np.uint64(source + rater * rater_stride)]
    for start in range(0, len(out), width):
        _sort_range(out, start, width)
        previous_label = -1
        for index in range(np.uint64(start), np.uint64(start + width)):
            if out[index] == previous_label:
                return False
            previous_label = out[index]
    return True


@inline_helper
def _merge_low_labels(pairs: IntArray, histogram: IntArray) -> Any:
    """Merge the pairs of each label that fits ``histogram``, and return the new number of pairs.

    That leaves fewer pairs to sort. ``histogram`` is all zeros before and after.
    """
    pair_count = max_label = np.int64(0)
    for index in range(len(pairs)):
        label = pairs[index] >> 32
        if label < _HISTOGRAM_LABEL_COUNT:
            histogram[label] += pairs[index] & _LOW_32_BITS
            max_label = max(max_label, label)
        else:
            pairs[pair_count] = pairs[index]
            pair_count += 1
    for label in range(max_label + 1):
        if histogram[label]:
            pairs[pair_count], histogram[label] = label << 32 | histogram[label], 0
            pair_count += 1
    return pair_count


@inline_helper
def _sort_range(values: IntArray, start: int, length: Any) -> None:
    """Sort ``length`` values from ``start``, by branchless insertion if few, else by Shellsort."""
    if length <= _MAX_INSERTION_SORT_LENGTH:
        for last in range(np.uint64(start + 1), np.uint64(start + length)):
            largest = values[last]
            for index in range(np.uint64(start), last):
                values[index], largest = min(values[index], largest), max(values[index], largest)
            values[last] = largest
        return
    gap = length
    while gap > 1:
        gap = 1 if gap < 12 else gap * 4 // 9 | 1
        for source in range(start + gap, start + length):
            value, target = values[source], source
            while target - gap >= start and values[target - gap] > value:
                values[target] = values[target - gap]
                target -= gap
            values[target] = value


@kernel
def argsort_by_rarity(frequency: IntArray, rarities: IntArray) -> IntArray:
    """Return the stable order of ``rarities[frequency]``, with the index clipped to its last.

    ``rarities[0]`` must be the largest rarity, and below 127.
    """
    cursors, order = np.zeros(128, np.int64), np.empty(len(frequency), np.int32)
    for count in frequency:
        cursors[rarities[min(count, len(rarities) - 1)] + 1] += 1
    for rarity in range(rarities[0]):
        cursors[rarity + 1] += cursors[rarity]
    for index in range(len(frequency)):
        rarity = rarities[min(frequency[index], len(rarities) - 1)]
        order[cursors[rarity]] = index
        cursors[rarity] += 1
    return order


@kernel
def collect_small_patterns(
    keys: Array,
    secondary_keys: Array,
    item_frequency: IntArray,
    rarities: IntArray,
    offsets: IntArray,
    grid: tuple[int, int, int],
    labels: IntArray,
    raters: IntArray,
    counts: Array,
    by_rater: bool,
) -> tuple[IntArray, IntArray, IntArray, IntArray, FloatArray, tuple[float, float, float, float]]:
    """Count, sort and collect patterns in one call, since call overhead dominates small inputs.

    The keys are the items' hashes. ``item_frequency`` is empty if it is 1 for every item. Return
    the patterns' frequencies and offsets, the two rows of ``collect_entries``, the patterns'
    numbers of ratings, and the result of ``summarize_sizes``.
    """
    pattern_codes, first_items = rank_bucket(keys, secondary_keys)
    pattern_count = len(first_items)
    totals, frequency = np.zeros(pattern_count, np.int64), np.empty(pattern_count, np.int64)
    for item in range(len(pattern_codes)):
        totals[pattern_codes[item]] += item_frequency[item] if len(item_frequency) else 1
    items = argsort_by_rarity(totals, rarities)
    for pattern in range(pattern_count):
        frequency[pattern], items[pattern] = totals[items[pattern]], first_items[items[pattern]]
    extents, lengths = np.empty((pattern_count, 2), np.int64), np.empty(pattern_count, np.int32)
    entries = np.empty((2, locate_items(items, offsets, grid, extents)), np.int32)
    entry_count = collect_entries(
        extents, grid[2], labels, raters, counts, by_rater, lengths, entries
    )
    pattern_offsets, sizes = np.zeros(pattern_count + 1, np.int64), np.zeros(pattern_count)
    for pattern in range(pattern_count):
        pattern_offsets[pattern + 1] = pattern_offsets[pattern] + lengths[pattern]
        for entry in range(pattern_offsets[pattern], pattern_offsets[pattern + 1]):
            sizes[pattern] += 1 if by_rater else entries[1, entry]
    first_row, second_row = entries[0, :entry_count], entries[1, :entry_count]
    summary = summarize_sizes(sizes, frequency)
    return frequency, pattern_offsets, first_row, second_row, sizes, summary


@kernel
def summarize_sizes(sizes: FloatArray, frequency: Array) -> tuple[float, float, float, float]:
    """Return the minimum and maximum of ``sizes``, and the numbers of items and of ratings."""
    min_size, max_size, n_items, n_ratings = np.inf, 0.0, 0.0, 0.0
    for pattern in range(len(sizes)):
        min_size, max_size = min(min_size, sizes[pattern]), max(max_size, sizes[pattern])
        n_items += frequency[pattern]
        n_ratings += frequency[pattern] * sizes[pattern]
    return min_size, max_size, n_items, n_ratings


@kernel
def gather_values(values: Array, indices: IntArray, out: Array) -> None:
    """Compute ``out = values[indices]`` with prefetching, for ``values`` larger than the cache."""
    for index in range(len(indices)):
        prefetch(values, indices[min(index + 2 * PREFETCH_DISTANCE, len(indices) - 1)])
        out[index] = values[np.uint32(indices[index])]


@kernel
def sum_segments(offsets: IntArray, values: Array, sums: FloatArray) -> None:
    """Write the sum of ``values[offsets[i] : offsets[i + 1]]`` to each ``sums[i]``."""
    for segment in range(len(sums)):
        total = 0.0
        for index in range(offsets[segment], offsets[segment + 1]):
            total += values[np.uint64(index)]
        sums[segment] = total
