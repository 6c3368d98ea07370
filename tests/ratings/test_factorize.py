import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from fastkappa.ratings import factorize as module
from fastkappa.ratings.codes import RatingCodes
from fastkappa.ratings.factorize import factorize_column
from fastkappa.sources.column import CHUNK_ROW_COUNT, Column
from fastkappa.threads import ExecutionContext


@pytest.mark.parametrize("row_count", [50, CHUNK_ROW_COUNT + 50], ids=["one chunk", "two chunks"])
@pytest.mark.parametrize(
    ("low", "high", "step"),
    [(0, 5, 1), (0, 5, 3), (-5, 5, 1), (-5, 5, 0.5), (-(10**6), 10**6, 1), (-(10**6), 10**6, 0.5)],
)
def test_factorization_matches_numpy(row_count, low, high, step):
    values = np.random.default_rng(0).integers(low, high, row_count) * step
    expected_values, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    factorization, distinct_values = factorize_column(Column("a", [values]))
    np.testing.assert_array_equal(distinct_values, expected_values)
    np.testing.assert_array_equal(factorization.counts, counts)
    table = np.arange(len(counts))[::-1]
    np.testing.assert_array_equal(factorization.consume_codes(table), table[codes])


def test_overwritten_codes_cannot_be_read_again():
    factorization, _ = factorize_column(Column("a", [np.array([7, 3, 7])]))
    assert factorization.consume_codes().tolist() == [1, 0, 1]
    with pytest.raises(RuntimeError, match="already overwritten"):
        factorization.consume_codes()
    with pytest.raises(RuntimeError, match="already overwritten"):
        _ = factorization.counts


@pytest.mark.parametrize("thread_count", [1, 3])
@pytest.mark.parametrize("has_secondary_keys", [False, True])
@pytest.mark.parametrize(
    ("distribution", "is_sorted"),
    [("uniform", False), ("growing", False), ("late_distinct", True), ("distinct", True)],
)
def test_many_keys_match_numpy(
    distribution, is_sorted, has_secondary_keys, thread_count, monkeypatch
):
    generator, row_count = np.random.default_rng(0), 1_600_000
    high = {"uniform": 50_000, "growing": 150_000}.get(distribution, 1 << 40)
    values = generator.integers(high, size=row_count).astype(np.uint64)
    if distribution != "distinct":  # The first rows suggest that there are few keys.
        values[:100_000] %= np.uint64(50_000)
    sort, sort_calls = module._factorize_by_sorting, []
    monkeypatch.setattr(
        module, "_factorize_by_sorting", lambda *a: sort_calls.append(1) or sort(*a)
    )

    def get_keys(rows):
        if has_secondary_keys:
            return values[rows] >> np.uint64(1), values[rows] & np.uint64(1)
        return values[rows].copy(), module.NO_SECONDARY_KEYS

    with ExecutionContext(thread_count):
        result = module.factorize(row_count, get_keys)
    distinct, first_indices, codes, counts = np.unique(values, True, True, True)
    assert bool(sort_calls) == is_sorted
    np.testing.assert_array_equal(result.first_indices, first_indices)
    np.testing.assert_array_equal(result.counts, counts)
    np.testing.assert_array_equal(result.consume_codes(), codes)
    if not has_secondary_keys:
        np.testing.assert_array_equal(result.keys, distinct)


def test_dictionary_entries_that_no_row_uses_are_dropped():
    indices = np.random.default_rng(0).choice([0, 2, 3], 50_000).astype(np.int32)
    arrays = [pa.DictionaryArray.from_arrays(indices, list(words)) for words in ("abcd", "ezda")]
    texts = np.array(pa.chunked_array(arrays).to_pylist())
    result, values = factorize_column(Column("", [pa.chunked_array(arrays)], pl.String))
    assert sorted(values) == ["a", "c", "d", "e"]
    assert texts[result.first_indices].tolist() == values.to_list()
    assert result.counts.tolist() == [np.count_nonzero(texts == value) for value in values]
    np.testing.assert_array_equal(values.to_numpy()[result.consume_codes()], texts)


@pytest.mark.parametrize("late_value", [63, 64, 65_536 + 3, -1])
def test_one_late_value_among_small_integers(late_value):
    values = np.arange(2 * CHUNK_ROW_COUNT) % 5
    values[-7] = late_value
    result, distinct = factorize_column(Column("", [values]))
    assert distinct.tolist() == sorted([*range(5), late_value])
    np.testing.assert_array_equal(distinct[result.consume_codes()], values)


def test_small_integers_in_chunks_of_unequal_length():
    chunks = [np.arange(length) % 3 * 2 for length in (CHUNK_ROW_COUNT + 5, 0, 3 * CHUNK_ROW_COUNT)]
    result, distinct = factorize_column(Column("", chunks))
    np.testing.assert_array_equal(distinct[result.consume_codes()], np.concatenate(chunks))


@pytest.mark.parametrize("item_count", [5121, 5122, 6143])
@pytest.mark.parametrize("label_count", [2, 8, 9])
def test_collapsed_rows_have_their_frequencies(item_count, label_count):
    table = np.random.default_rng(0).integers(-1, label_count, (2, item_count), np.int16)
    codes = RatingCodes(item_count, table.ravel(), grid=(2, 1, item_count))
    collapsed = codes.collapse_rows(label_count)
    rows, counts = np.unique(table, axis=1, return_counts=True)
    np.testing.assert_array_equal(collapsed.labels.reshape(2, -1), rows)
    np.testing.assert_array_equal(collapsed.frequency, counts)
