"""Similarities of sets. Set i has the ``members`` from ``offsets[i]`` to ``offsets[i + 1]``."""

from typing import Any

import numpy as np

from fastkappa._typing import FloatArray, IntArray
from fastkappa.kernels.intrinsics import vector_range
from fastkappa.kernels.jit import inline_helper, kernel


@inline_helper
def compute_set_similarity(is_masi: bool, common: Any, size_a: Any, size_b: Any) -> Any:
    """Return Jaccard's or MASI's similarity, from the two sizes and the common members' count."""
    jaccard = common / np.maximum(size_a + size_b - common, 1)
    return jaccard * ((1 + (common == size_a) + (common == size_b)) / 3) if is_masi else jaccard


@kernel
def add_overlap_products(
    rows: IntArray,
    offsets: IntArray,
    members: IntArray,
    index_offsets: IntArray,
    index_sets: IntArray,
    is_masi: bool,
    x: FloatArray,
    out: FloatArray,
) -> None:
    """Add to ``out[i]``, for each set i in ``rows``, the sum of similarity(i, j) × ``x[j]``.

    The sets j are those of an inverted index, which lists for each member the sets that have it.
    """
    counts, partners = np.zeros(len(x), np.int32), np.empty(len(x) + 1, np.uint32)
    width, flat_x = np.uint64(x.shape[1]), x.reshape(x.size)
    for row in rows:
        partner_count, size = 0, offsets[row + 1] - offsets[row]
        for member in members[offsets[row] : offsets[row + 1]]:
            for index in range(index_offsets[member], index_offsets[member + 1]):
                partner = np.uint32(index_sets[np.uint64(index)])
                partners[np.uint64(partner_count)] = partner
                partner_count += int(counts[partner] == 0)
                counts[partner] += 1
        sums, total = out[row], 0.0
        for partner in partners[:partner_count]:
            partner_size = offsets[partner + np.uint32(1)] - offsets[partner]
            similarity = compute_set_similarity(is_masi, counts[partner], size, partner_size)
            counts[partner], offset = 0, partner * width
            if width == 1:  # The sum can then stay in a register.
                total += similarity * flat_x[offset]
                continue
            for r in vector_range(width):
                sums[r] += similarity * flat_x[offset + r]
        sums[0] += total
