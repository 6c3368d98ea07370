from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import fastkappa as fk
from tests.reading.checks.simulation import generate_table, to_frame, to_triples
from tests.reading.helpers import expect_failed_check

TABLE = generate_table(np.random.default_rng(0), "words", 30, 3)
LONG = pd.DataFrame(to_triples(TABLE), columns=["coder", "doc", "tone"])


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_triples_raise_and_name_their_columns(order):
    triples = [tuple(triple[index] for index in order) for triple in to_triples(TABLE)]
    rater, item, label = map(order.index, range(3))
    with expect_failed_check("long_data_as_wide", f"label={label}.*item={item} and rater={rater}"):
        fk.krippendorff_alpha(triples)
    ratings = fk.Ratings.from_long(triples, item=item, rater=rater, label=label)
    assert fk.krippendorff_alpha(ratings).value == fk.krippendorff_alpha(TABLE).value


def test_long_list_of_triples_sorted_by_rater_raises():
    table = generate_table(np.random.default_rng(0), "likert", 5000, 2)
    with expect_failed_check("long_data_as_wide"):
        fk.Ratings.from_wide(sorted(to_triples(table)))


def test_four_named_triples_raise():
    with expect_failed_check("long_data_as_wide"):
        fk.fleiss_kappa([("c1", "1", "a"), ("c2", "1", "a"), ("c1", "2", "b"), ("c2", "2", "a")])


@pytest.mark.parametrize("row_count", [90, 80])
def test_crosstab_of_items_and_labels_raises(row_count):
    long = LONG.sample(row_count, random_state=0)
    counts = pd.crosstab(long.doc, long.tone)
    with expect_failed_check("crosstab_as_labels", "from_counts"):
        fk.krippendorff_alpha(counts, level="nominal")
    expected = fk.krippendorff_alpha(fk.Ratings.from_long(long, item="doc", label="tone")).value
    assert fk.krippendorff_alpha(fk.Ratings.from_counts(counts)).value == pytest.approx(expected)
    assert fk.Ratings.from_wide(counts, raters="*").n_ratings == counts.size


def test_crosstab_of_two_raters_raises():
    frame = to_frame(TABLE)
    table = pd.crosstab(frame.r0, frame.r1)
    with expect_failed_check("crosstab_as_labels", "from_confusion"):
        fk.fleiss_kappa(table)
    expected = fk.cohen_kappa(frame.r0, frame.r1).value
    assert fk.cohen_kappa(fk.Ratings.from_confusion(table)).value == pytest.approx(expected)


def test_pivot_of_numbered_items_and_raters_passes():
    scores = pd.DataFrame([[1, 2, 2], [3, 3, 4], [5, 4, 5]]).rename_axis(index="doc", columns="who")
    assert fk.Ratings.from_wide(scores).n_raters == 3


@pytest.mark.parametrize("rows", [[[0, 1, 2], [2, 0, 1]] * 5, [[1, 1, 1]] * 9 + [[0, 1, 2]]])
def test_rankings_and_unanimous_labels_are_not_counts(rows):
    assert fk.Ratings.from_wide(rows).n_ratings == 30


@pytest.mark.parametrize("total", [1, 100])
def test_proportions_of_categories_are_not_labels(total):
    counts = np.array([[3, 0, 0], [1, 1, 1], [0, 2, 1], [0, 0, 3], [1, 2, 0]] * 2)
    with expect_failed_check("counts_as_labels", f"sums to {total},"):
        fk.Ratings.from_wide((counts / 3 * total).round(2))
