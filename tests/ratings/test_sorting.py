from itertools import pairwise

import numpy as np
import pytest

from fastkappa.ratings.factorize import NO_SECONDARY_KEYS
from fastkappa.ratings.sorting import count_keys, partition_keys, rank_keys


@pytest.mark.parametrize("has_secondary_keys", [False, True])
@pytest.mark.parametrize("key_limit", [1, 300, 2**64])
@pytest.mark.parametrize("row_count", [1, 1000, 140_000])
def test_ranks_match_numpy(row_count, key_limit, has_secondary_keys):
    generator = np.random.default_rng(0)
    keys = generator.integers(key_limit, size=row_count, dtype=np.uint64)
    secondary_keys = generator.integers(1 + 2 * has_secondary_keys, size=row_count, dtype=np.uint64)
    pairs, first_indices, codes, counts = np.unique(
        np.c_[keys, secondary_keys], True, True, True, axis=0
    )
    secondary_keys = secondary_keys if has_secondary_keys else NO_SECONDARY_KEYS
    key_counts = count_keys(keys, secondary_keys)
    np.testing.assert_array_equal(1 if key_counts.counts is None else key_counts.counts, counts)
    np.testing.assert_array_equal(key_counts.first_indices, first_indices)
    np.testing.assert_array_equal(key_counts.keys, pairs[:, 0])
    ranks = rank_keys(keys, secondary_keys)
    np.testing.assert_array_equal(ranks.codes, codes)
    np.testing.assert_array_equal(ranks.first_indices, first_indices)
    np.testing.assert_array_equal(ranks.keys, pairs[:, 0])


def test_partitioning_is_stable():
    keys = np.random.default_rng(0).integers(300, 5000, 140_000, np.uint64)
    bucketed_keys, rows, buckets = partition_keys(keys)
    np.testing.assert_array_equal(bucketed_keys, keys[rows])
    assert len(buckets) == 9
    assert all((np.diff(rows[bucket]) > 0).all() for bucket in buckets)
    assert all(keys[rows[a]].max() < keys[rows[b]].min() for a, b in pairwise(buckets))
