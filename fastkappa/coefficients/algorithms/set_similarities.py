"""Multiply by the matrix of similarities between many sets, without visiting each pair of them.

A similarity depends only on the two sizes and on c, the number of common members. By Newton's
forward differences it is Σₖ gₖ C(c, k), and C(c, k) counts the common subsets of k members. So each
small set adds its weight to its subsets, and then collects from them. A large set has too many
subsets, and is compared with the sets that share a member with it.
"""

from functools import partial
from typing import Any

import numpy as np
lazy from scipy import sparse

from fastkappa._typing import FloatArray, IntArray
from fastkappa.kernels.jit import as_kernel_array
from fastkappa.kernels.sets import add_overlap_products, compute_set_similarity
from fastkappa.ratings.sorting import rank_integers, rank_keys
from fastkappa.threads import raise_if_cancelled, run_tasks, split_range

_MAX_EXPANDED_SIZE = 8  # Differences of a higher order would lose too many digits.
_MAX_MEAN_SUBSET_COUNT = 64
_MAX_BLOCK_SIZE = 1 << 22
_MAX_TASK_COUNT = 256  # Each task allocates a count for every set.
_MIN_DENSE_COLUMN_COUNT = 128


def choose_max_expanded_size(sizes: IntArray) -> int:
    """Return the size up to which sets are expanded into their subsets."""
    set_counts = np.bincount(sizes, minlength=_MAX_EXPANDED_SIZE + 1)[: _MAX_EXPANDED_SIZE + 1]
    subset_counts = np.cumsum(set_counts << np.arange(len(set_counts)))
    return int(subset_counts.searchsorted(_MAX_MEAN_SUBSET_COUNT * len(sizes), "right")) - 1


def count_overlaps(offsets: IntArray, members: IntArray) -> int:
    """Return the number of members that each large set has in common with each set, in all."""
    sizes = np.diff(offsets)
    is_large = sizes > choose_max_expanded_size(sizes)
    return int(np.bincount(members)[members[is_large.repeat(sizes)]].sum())


class SetSimilarities:
    """Set i has the ``members`` from ``offsets[i]`` to ``offsets[i + 1]``, and at least one."""

    def __init__(self, offsets: IntArray, members: IntArray, is_masi: bool) -> None:
        self._sets = sparse.csr_array((np.ones(len(members), np.int32), members, offsets))
        self._sets.sort_indices()
        self._sizes, self._is_masi = np.diff(offsets), is_masi
        self._similarity = partial(compute_set_similarity, is_masi)
        max_size = choose_max_expanded_size(self._sizes)
        is_large = self._sizes > max_size
        # Large sets are compared with all sets, and small sets with the large ones.
        self.is_dense = 4 * count_overlaps(offsets, members) > len(is_large) ** 2
        self._comparisons = []
        if is_large.any():
            index = self._sets.T.tocsr()
            self._comparisons.append((np.flatnonzero(is_large), _get_index_arrays(index)))
            index = index @ sparse.diags_array(is_large * 1.0)
            self._comparisons.append((np.flatnonzero(~is_large), _get_index_arrays(index)))
        self._subsets, self._coupling = self._expand_subsets(max_size)

    def _expand_subsets(self, max_size: int) -> tuple[Any, Any]:
        """Return which sets have each row, a (subset, size of its set), and the g of two rows."""
        salts = np.random.default_rng(0).bit_generator.random_raw((2, self._sets.shape[1]))
        hashes, set_code_arrays, orders = [], [], []
        for size in range(1, max_size + 1):
            codes = np.flatnonzero(self._sizes == size)
            members = self._sets.indices[self._sets.indptr[codes, None] + np.arange(size)]
            masks = np.arange(1, 1 << size) >> np.arange(size)[:, None] & 1
            hashes.append((salts[:, members] @ masks.astype(np.uint64)).reshape(2, -1))
            set_code_arrays.append(codes.repeat(masks.shape[1]))
            orders.append(np.tile(masks.sum(axis=0), len(codes)))
        set_codes, base = np.concatenate(set_code_arrays), max_size + 1
        if not len(set_codes):
            return sparse.csr_array((0, len(self._sizes))), sparse.csr_array((0, 0))
        subset_codes = rank_keys(*np.concatenate(hashes, axis=1)).codes
        keys = subset_codes * np.int64(base) + self._sizes[set_codes]
        rows, first_indices, row_keys = rank_integers(keys)
        shape = len(row_keys), len(self._sizes)
        subsets = sparse.csr_array((np.ones(len(rows)), (rows, set_codes)), shape)

        row_subsets, row_sizes = np.divmod(row_keys, base)
        incidence = sparse.csr_array((np.ones(shape[0]), row_subsets, np.arange(shape[0] + 1)))
        coupling = (incidence @ incidence.T).tocoo()
        common, a, b = np.indices((base,) * 3)
        table = self._similarity(np.minimum(common, np.minimum(a, b)), a, b)
        differences = np.array([np.diff(table, order, axis=0)[0] for order in range(base)])
        row_orders = np.concatenate(orders)[first_indices]
        coupling.data = differences[
            row_orders[coupling.row], row_sizes[coupling.row], row_sizes[coupling.col]
        ]
        return subsets, coupling.tocsr()

    def get_elements(self, a: IntArray, b: IntArray) -> FloatArray:
        """Return the similarities of sets by index, with broadcasting."""
        a, b = np.broadcast_arrays(a, b)
        common = self._sets[a.ravel()].multiply(self._sets[b.ravel()]).sum(axis=1)
        return self._similarity(common.reshape(a.shape), self._sizes[a], self._sizes[b])

    def multiply(self, x: FloatArray) -> FloatArray:
        """Apply the matrix along the first axis."""
        columns = x.reshape(len(x), -1)
        if self.is_dense and columns.shape[1] >= _MIN_DENSE_COLUMN_COUNT:
            return self._multiply_blocks(columns).reshape(x.shape)
        product = np.empty(columns.shape)
        column_count = max(_MAX_BLOCK_SIZE // max(self._subsets.shape[0], 1), 1)
        for chunk in split_range(columns.shape[1], column_count):
            raise_if_cancelled()
            subset_sums = self._coupling @ (self._subsets @ columns[:, chunk])
            product[:, chunk] = self._subsets.T @ subset_sums
        for rows, index in self._comparisons:
            self._add_overlaps(rows, index, as_kernel_array(columns, float), product)
        return product.reshape(x.shape)

    def _multiply_blocks(self, x: FloatArray) -> FloatArray:
        """Build the matrix in dense blocks, whose cost many columns repay."""
        index, sizes, product = self._sets.T.tocsr(), self._sizes, np.empty(x.shape)
        for rows in split_range(len(x), _MAX_BLOCK_SIZE // 4 // len(x) + 1):
            raise_if_cancelled()
            common = (self._sets[rows] @ index).toarray()
            product[rows] = self._similarity(common, sizes[rows, None], sizes) @ x
        return product

    def _add_overlaps(
        self, rows: IntArray, index: tuple[IntArray, IntArray], x: FloatArray, product: FloatArray
    ) -> None:
        sets = _get_index_arrays(self._sets)

        def add_chunk(chunk: slice) -> None:
            raise_if_cancelled()
            add_overlap_products(rows[chunk], *sets, *index, self._is_masi, x, product)

        chunk_size = max(4 * _MAX_BLOCK_SIZE // x.size, len(rows) // _MAX_TASK_COUNT + 1)
        run_tasks(add_chunk, split_range(len(rows), chunk_size))


def _get_index_arrays(matrix: Any) -> tuple[IntArray, IntArray]:
    """Return a CSR matrix's row offsets and column indices, in the dtypes of a kernel."""
    return as_kernel_array(matrix.indptr, np.int64), as_kernel_array(matrix.indices, np.int32)
