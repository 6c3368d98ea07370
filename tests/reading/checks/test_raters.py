from datetime import datetime

import pytest

import fastkappa as fk
from tests.reading.helpers import expect_failed_check

SCORES = {f"q{index}": [1 + index % 5, 1 + index % 4, 1 + index % 5] for index in range(20)}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sent", ["2026-01-05 10:00", "2026-01-05 10:07", "2026-01-06 09:00"]),
        ("sent", [datetime(2026, 1, day) for day in (1, 2, 3)]),
        ("contact", ["a@example.org", "b@example.org", "c@example.org"]),
        ("clinic", ["North", "North", "South"]),
        ("sent", [1767607200, 1767607620, 1767690000]),
        ("Age", [34, 51, 29]),
        ("Duration (in seconds)", [312, 95, 480]),
    ],
)
def test_respondent_metadata_among_item_columns_raises(name, values):
    with expect_failed_check("non_item_column", "item_columns=") as raised:
        fk.Ratings.from_wide(SCORES | {name: values}, rows="raters")
    assert raised.value.value == name


@pytest.mark.parametrize("extra", [{"time": [1, 2, 1]}, {"q20": [7, 7, 6]}])
def test_item_with_a_common_name_or_unusual_scores_passes(extra):
    assert fk.Ratings.from_wide(SCORES | extra, rows="raters").n_items == 21
