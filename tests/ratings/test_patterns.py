import pickle
from collections import Counter
from dataclasses import fields, replace
from itertools import pairwise

import numpy as np
import pytest

import fastkappa as fk
from fastkappa.ratings import patterns as patterns_module
from fastkappa.ratings.codes import RatingCodes, broadcast_ones, is_broadcast_ones
from fastkappa.ratings.patterns import Patterns, collect_item_patterns, collect_patterns
from fastkappa.ratings.scale import Scale
from tests import naive
from tests.tables import LONG, as_long

SCALE = Scale(np.array([10, 20, 30]), "number")


def list_entries(patterns):
    """Return each pattern's (label, count) pairs."""
    entries = list(zip(patterns.labels.tolist(), patterns.counts.tolist(), strict=True))
    return [tuple(entries[start:stop]) for start, stop in pairwise(patterns.offsets)]


def generate_related_rows(seed, n_labels, row_count):
    """Return rows in which two ratings of code c occur beside one of 2c + 1, whose salts relate."""
    generator = np.random.default_rng(seed)
    rows = []
    for label, other in generator.integers(n_labels // 2, size=(row_count // 2, 2)).tolist():
        rows += [[label, label, other], [2 * label + 1, None, other]]
    return rows


@pytest.mark.usefixtures("either_size")
def test_items_with_equal_primary_hashes_stay_distinct():
    rows = [[1611, None]] + [[805, 805]] * 50 + [[700, 900]] * 5 + [[790, 800]] * 5
    estimate = fk.krippendorff_alpha(rows, level="nominal", categories=range(2000))
    assert estimate.value == pytest.approx(naive.alpha(rows), abs=1e-12)
    assert estimate.value == pytest.approx(0.447, abs=5e-4)


@pytest.mark.parametrize("seed", range(3))
def test_coefficients_match_the_naive_reference_with_thousands_of_labels(seed):
    rows = [*generate_related_rows(seed, 2000, 700), [805, 805, 7], [1611, None, 7]]
    categories = range(2000)
    for ratings in (
        fk.Ratings.from_wide(rows, rows="items", categories=categories),
        fk.Ratings.from_long(as_long(rows), **LONG, categories=categories),
    ):
        for level in "nominal", "interval":
            value = fk.krippendorff_alpha(ratings, level=level).value
            assert value == pytest.approx(naive.alpha(rows, level), abs=1e-12)


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize("row_count", [1000, 20_000, 80_000], ids=["small", "hashed", "sorted"])
def test_patterns_are_the_distinct_multisets_of_labels(row_count, is_grouped):
    rows = [*generate_related_rows(0, 30_000, row_count), [805, 805, 7], [1611, None, 7]]
    labels = np.array([-1 if label is None else label for row in rows for label in row], np.int32)
    group = np.arange(len(rows)) // 2 % 3 if is_grouped else None
    codes = RatingCodes(len(rows), labels, grid=(3, 3, 1), group=group)
    patterns = collect_patterns(codes, Scale(np.arange(30_000), "number"))
    counts = Counter()
    for entries, frequency in zip(list_entries(patterns), patterns.frequency, strict=True):
        counts[entries] += frequency
    assert counts == Counter(
        tuple(sorted(Counter(naive.drop_missing(row)).items())) for row in rows
    )


def assert_patterns_equal(actual, expected):
    assert actual.size_summary == expected.size_summary
    for name in [field.name for field in fields(Patterns)[1:]] + ["sizes", "lengths"]:
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), name)


@pytest.mark.parametrize(
    "variant", ["distinct", "repeated", "missing", "tied", "ragged", "weighted"]
)
@pytest.mark.parametrize(("width", "n_raters"), [(2, 0), (2, 2), (3, 3)])
def test_sorted_patterns_match_those_of_a_factorization(width, n_raters, variant, monkeypatch):
    generator, item_count = np.random.default_rng(0), 140_000
    labels = generator.permutation(item_count * width).astype(np.int32).reshape(-1, width)
    scale = Scale(np.arange(labels.size) / 2, "number")
    if variant != "distinct":
        labels[-3000:] = labels[generator.integers(1000, size=3000)]
    if variant == "missing":
        labels[generator.random(labels.shape) < 0.01] = -1
    if variant == "tied":
        labels[-1] = 7
    weight = np.arange(item_count) % 2 + 1.0 if variant == "weighted" else None
    codes = RatingCodes(item_count, labels.ravel(), grid=(width, width, 1), weight=weight)
    codes = codes.to_ragged() if variant == "ragged" else codes
    patterns = collect_patterns(codes, scale, n_raters)
    assert ("offsets" in vars(patterns)) == (
        variant == "missing" or (variant == "tied" and not n_raters)
    )
    mask = generator.random(len(patterns)) < 0.99
    selections = (
        patterns.get_slice(slice(5, 900)),
        pickle.loads(pickle.dumps(patterns)).filter(mask),
    )

    monkeypatch.setattr(patterns_module, "_MIN_COMPACT_ENTRY_COUNT", np.inf)
    expected, _ = collect_item_patterns(codes, scale, n_raters)
    assert type(expected) is Patterns
    assert_patterns_equal(patterns, expected)
    assert_patterns_equal(selections[0], expected.get_slice(slice(5, 900)))
    assert_patterns_equal(selections[1], expected.filter(mask))
    assert_patterns_equal(replace(patterns).get_head(9), expected.get_head(9))
    np.testing.assert_array_equal(
        patterns.count_labels(False), np.bincount(labels[labels >= 0], minlength=labels.size)
    )


def test_from_each_label():
    patterns = Patterns.from_each_label(SCALE)
    assert list_entries(patterns) == [((0, 1),), ((1, 1),), ((2, 1),)]
    assert patterns.size_summary == (1, 1, 3, 3)


def test_from_label_codes():
    patterns = Patterns.from_label_codes(SCALE, np.array([2, 0, 2]))
    assert patterns.get_entry_values().tolist() == [30, 10, 30]
    assert patterns.sizes.tolist() == patterns.frequency.tolist() == [1, 1, 1]
    assert len(Patterns.from_label_codes(SCALE, np.array([], int))) == 0


@pytest.mark.parametrize(
    ("labels", "message"),
    [([3], "range"), ([-1], "range"), ([2**32], "range"), ([1.0], "integer"), ([[1]], "1-D")],
)
def test_from_label_codes_rejects_invalid_codes(labels, message):
    with pytest.raises(ValueError, match=message):
        Patterns.from_label_codes(SCALE, np.array(labels))


def test_from_entries():
    patterns = Patterns.from_entries(SCALE, *np.array([[0, 2, 3], [1, 2, 0], [4, 1, 2]]))
    assert list_entries(patterns) == [((1, 4), (2, 1)), ((0, 2),)]
    assert patterns.size_summary == (2, 5, 2, 7)


@pytest.mark.parametrize(
    ("offsets", "labels", "counts", "message"),
    [
        ([0, 3], [0, 1], [1, 1], "offsets"),
        ([1, 2], [0, 1], [1, 1], "offsets"),
        ([0, 0, 2], [0, 1], [1, 1], "offsets"),
        ([], [0, 1], [1, 1], "offsets"),
        ([0, 2], [1, 1], [1, 1], "within each pattern"),
        ([0, 2], [0, 3], [1, 1], "range"),
        ([0, 2], [0, 1], [1], "counts"),
    ],
)
def test_from_entries_rejects_inconsistent_arrays(offsets, labels, counts, message):
    with pytest.raises(ValueError, match=message):
        Patterns.from_entries(SCALE, *map(np.array, (offsets, labels, counts)))


def test_only_broadcast_ones_are_treated_as_unit_counts():
    assert is_broadcast_ones(broadcast_ones(3))
    assert not is_broadcast_ones(np.ones(3))
    twos = np.broadcast_to(np.int32(2), 3)
    patterns = Patterns(SCALE, np.array([0, 3]), np.arange(3), twos, np.ones(1))
    assert patterns.sizes.tolist() == [6]


@pytest.mark.parametrize(("min_code", "label_count"), [(0, 400), (0, 30_000), (-1, 400)])
def test_many_distinct_pairs_give_the_patterns_of_their_items(min_code, label_count):
    labels = np.random.default_rng(0).integers(min_code, label_count, 2 * 70_000, np.int16)
    codes = RatingCodes(70_000, labels, grid=(2, 2, 1))
    scale = Scale(np.arange(label_count), "number")
    patterns, (expected, _) = (
        f(codes, scale, 2) for f in (collect_patterns, collect_item_patterns)
    )
    for name in "offsets", "labels", "raters", "counts", "frequency":
        np.testing.assert_array_equal(getattr(patterns, name), getattr(expected, name), strict=True)
