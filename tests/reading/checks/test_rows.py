import pytest

import fastkappa as fk
from tests.reading.helpers import DUPLICATED, expect_failed_check
from tests.tables import LONG

pytestmark = pytest.mark.usefixtures("either_size")


def test_conflicting_duplicates_raise():
    message = r"'x' gave item 3 both 'a' and 'b'.*duplicates="
    with expect_failed_check("conflicting_duplicates", message):
        fk.Ratings.from_long(DUPLICATED, **LONG)


@pytest.mark.parametrize("role", ["cluster", "weight"])
def test_design_value_that_varies_within_an_item_raises(role):
    rows = {"item": [1, 1, 2, 2], "label": [0, 1, 1, 1], "value": [1, 1, 2, 3]}
    with expect_failed_check("varying_item_value", "Item 2 has more than one value of 'value'"):
        fk.Ratings.from_long(rows, item="item", label="label", **{role: "value"})


@pytest.mark.parametrize(
    ("x", "y", "column"), [([1, 0], [0, None], "y"), ([1, None], [1, None], "x")]
)
def test_blank_indicator_that_may_mean_zero_raises(x, y, column):
    with expect_failed_check("blank_indicator") as raised:
        fk.Ratings.from_long({"item": [1, 1], "x": x, "y": y}, item="item", multilabel=["x", "y"])
    assert (raised.value.row_index, raised.value.column) == (1, column)


@pytest.mark.parametrize("column", ["item", "rater"])
@pytest.mark.parametrize(
    "ids", [["a", "b", None], ["a", "b", ""], [1, 2, None], [1.0, 2.0, float("nan")]]
)
def test_rating_with_blank_id_raises(column, ids):
    rows = {"item": [1, 1, 1], "rater": [1, 2, 3], "label": [0, 1, 1], column: ids}
    with pytest.raises(fk.InputError, match=f"Row 3 .* '{column}'"):
        fk.Ratings.from_long(rows, **LONG)
    assert fk.Ratings.from_long({**rows, "label": [0, 1, None]}, **LONG).n_ratings == 2
