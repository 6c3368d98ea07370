"""Steps from sums to values that small inputs and many groups repeat. ``r`` indexes replicates."""

import numpy as np

from fastkappa._typing import Array, FloatArray
from fastkappa.kernels.intrinsics import select, vector_range
from fastkappa.kernels.jit import kernel

_TILE_LENGTH = 1 << 12


@kernel
def count_unequal_between(x: Array, y: Array, x_totals: FloatArray, out: FloatArray) -> None:
    """For each column, sum ``x``, and ``x[i] * y[j]`` over all pairs of rows with ``i != j``."""
    y_totals = np.empty(min(len(out), _TILE_LENGTH))
    for start in range(0, len(out), _TILE_LENGTH):
        sums, x_sums = out[start : start + _TILE_LENGTH], x_totals[start:]
        for r in vector_range(len(sums)):
            sums[r] = x_sums[r] = y_totals[r] = 0
        for row in range(len(x)):
            x_row, y_row = x[row, start:], y[row, start:]
            for r in vector_range(len(sums)):
                sums[r] += x_row[r] * y_totals[r] + y_row[r] * x_sums[r]
                x_sums[r] += x_row[r]
                y_totals[r] += y_row[r]


@kernel
def write_alpha_terms(
    n: FloatArray,
    within: FloatArray,
    overall: FloatArray,
    values: FloatArray,
    observed: FloatArray,
    chance: FloatArray,
) -> None:
    """Write α and its two disagreements, with NaN wherever a denominator is 0."""
    for r in vector_range(len(n)):
        pair_count = n[r] * (n[r] - 1.0)
        observed[r] = within[r] / select(n[r] != 0, n[r], np.nan)
        chance[r] = overall[r] / select(pair_count != 0, pair_count, np.nan)
        values[r] = 1.0 - observed[r] / select(chance[r] != 0, chance[r], np.nan)
