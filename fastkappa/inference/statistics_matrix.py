"""Multiply a block's statistics by its weights, with the kernel that is fastest for their shape."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastkappa._typing import Array, FloatArray, IntArray
from fastkappa.coefficients.statistics import SparseStatistic, Statistic
from fastkappa.kernels import sums as kernels
from fastkappa.kernels.resampling import add_column_sums

_MIN_EINSUM_UNIT_COUNT = 256  # From this many units, NumPy is faster for a single replicate.
_MIN_TILED_REPLICATE_COUNT = 32


class StatisticsMatrix:
    """The statistics of a block's sampling units."""

    def __init__(self, statistics: Sequence[Statistic]) -> None:
        # Packing replaces each dense statistic by its shape without the unit axis.
        self._statistics: list[Any] = list(statistics)
        self._packed_rows: _PackedRows | None = None

    def pack_dense_rows(self) -> None:
        """Stack the dense statistics, which is faster for many replicates. Not thread-safe."""
        statistics = self._statistics
        if dense_statistics := [s for s in statistics if not isinstance(s, SparseStatistic)]:
            self._packed_rows = _PackedRows(np.vstack(dense_statistics))
            self._statistics = [
                s if isinstance(s, SparseStatistic) else s.shape[:-1] for s in statistics
            ]

    @property
    def statistics(self) -> list[Statistic]:
        """The statistics, in their original order and shapes."""
        if self._packed_rows is None:
            return self._statistics
        return self._split_rows(self._packed_rows.unpack_rows())

    def _split_rows(self, rows: Array) -> list[Any]:
        """Return each dense statistic's part of ``rows``, and each sparse statistic unchanged."""
        statistics: list[Any] = []
        start = 0
        for shape_or_sparse in self._statistics:
            if isinstance(shape_or_sparse, SparseStatistic):
                statistics.append(shape_or_sparse)
                continue
            stop = start + math.prod(shape_or_sparse)
            statistics.append(rows[start:stop].reshape(*shape_or_sparse, -1))
            start = stop
        return statistics

    def add_sums(self, weights: Array, sums: list[Array], totals: IntArray | None = None) -> None:
        """Add each statistic's weighted sums to its element of ``sums``, appending any it lacks.

        ``weights`` has a row for each unit and a column for each replicate. ``totals`` has its
        column sums, if they are known.
        """
        n_units, n_replicates = weights.shape
        suits_tiles = n_replicates >= _MIN_TILED_REPLICATE_COUNT and weights.dtype.kind != "f"
        packed_rows = self._packed_rows if suits_tiles else None
        # With packed rows, the dense operands are already summed over units.
        operands = (
            self._split_rows(packed_rows.compute_sums(weights, totals))
            if packed_rows
            else self.statistics
        )
        for index, operand in enumerate(operands):
            if isinstance(operand, SparseStatistic):
                if index == len(sums):
                    sums.append(np.zeros((operand.width, n_replicates)))
                kernels.add_sparse_sums(
                    operand.offsets, operand.rows, operand.values, weights, sums[index]
                )
                continue
            if index == len(sums):
                shape = n_replicates if operand.ndim == 1 else (len(operand), n_replicates)
                sums.append(np.zeros(shape))
            if packed_rows:
                sums[index] += operand
            elif n_replicates == 1 and n_units >= _MIN_EINSUM_UNIT_COUNT:
                sums[index] += np.einsum("...u,ur->...r", operand, weights)
            else:
                kernels.add_dense_sums(
                    operand.reshape(-1, n_units), weights, sums[index].reshape(-1, n_replicates)
                )


class _PackedRows:
    """Rows of dense statistics. A constant row, such as a number of ratings, is stored once."""

    def __init__(self, rows: Array) -> None:
        self._is_varying = rows.min(axis=1) < rows.max(axis=1)
        self._first_column, self._varying_rows = rows[:, :1].copy(), rows[self._is_varying]
        # The kernel needs a multiple of three rows, so the indices wrap around.
        row_count = len(self._varying_rows)
        self._padded_indices = np.resize(np.arange(row_count), -(-row_count // 3) * 3)

    def unpack_rows(self) -> Array:
        """Return all rows, with a column for each unit."""
        rows = np.repeat(self._first_column, self._varying_rows.shape[1], axis=1)
        rows[self._is_varying] = self._varying_rows
        return rows

    def compute_sums(self, weights: IntArray, weight_totals: IntArray | None) -> FloatArray:
        """Return ``rows @ weights``."""
        if weight_totals is None:
            weight_totals = np.zeros(weights.shape[1], np.int32)
            if not self._is_varying.all():
                add_column_sums(weights, weight_totals)
        varying_sums = np.zeros((len(self._padded_indices), len(weight_totals)))
        kernels.add_tiled_dense_sums(
            self._varying_rows, self._padded_indices, weights, varying_sums
        )
        sums: FloatArray = self._first_column * weight_totals.astype(float)
        sums[self._is_varying] = varying_sums[: len(self._varying_rows)]
        return sums
