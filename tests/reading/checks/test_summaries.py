import numpy as np
import pandas as pd
import pytest

import fastkappa as fk
from tests import naive
from tests.cli.running import run_expecting_error, run_json
from tests.reading.checks.simulation import generate_table
from tests.reading.helpers import CROSSTAB, WIDE, expect_failed_check

pytestmark = pytest.mark.usefixtures("either_size")

SCORES = generate_table(np.random.default_rng(3), "likert", 24, 3)
EXPECTED = pytest.approx(naive.alpha(SCORES.tolist(), "interval"))
RATER_ROWS = pd.DataFrame(SCORES.T, pd.Index(["ann", "ben", "cho"], name="rater")).add_prefix("Q")
ALPHA_FLAGS = ["--coefficient", "krippendorff_alpha", "--level", "interval", "--ci", "none"]


@pytest.mark.parametrize(("position", "order"), [("last", 1), ("first", -1)])
def test_wide_totals_row_raises(position, order):
    totals = {"item": "Column sums", "a": 7, "b": 8}
    table = {name: [*values, totals[name]][::order] for name, values in WIDE.items()}
    with expect_failed_check("totals_row", f"The {position} row, 7.0, 8.0"):
        fk.Ratings.from_wide(table, item="item")


def test_counts_totals_row_raises():
    with expect_failed_check("totals_row"):
        fk.Ratings.from_counts(pd.concat([CROSSTAB, CROSSTAB.sum().to_frame().T]))


def test_confusion_table_margin_raises():
    table = pd.crosstab(pd.Series(list("aab")), pd.Series(list("abb")), margins=True)
    with expect_failed_check("totals_row", "margin 'All'"):
        fk.Ratings.from_confusion(table)


@pytest.mark.parametrize("rows", [[[1, 1], [0, 1], [1, 0], [2, 2]], [[1, 1]] * 3 + [[3, 3]]])
def test_last_row_that_equals_the_sums_within_the_scale_passes(rows):
    assert fk.Ratings.from_wide(pd.DataFrame(rows, columns=["a", "b"])).n_items == 4


@pytest.mark.parametrize("decimal_count", [2, 15])
@pytest.mark.parametrize("divisor", [1, 10])
def test_row_of_means_is_refused(decimal_count, divisor):
    a, b = ([n / divisor for n in values] for values in ([1, 2, 4, 5, 3, 2, 5], [2, 2, 5, 5, 3, 1]))
    means = [round(sum(values) / len(values), decimal_count + divisor // 10) for values in (a, b)]
    table = {"a": [*a, means[0]], "b": [*b, None, means[1]]}
    with expect_failed_check("totals_row", "mean of the other rows"):
        fk.Ratings.from_wide(table)
    assert fk.Ratings.from_wide(table, skip_checks=["totals_row"]).n_items == 8


@pytest.mark.parametrize(
    "scores",
    [[1, 2, 3, 4, 2, 3, 2.5], [1, 2, 3, 4, 2, 3, 2.75], [1, 2, 3, 4, 2, 1.2, 2.2]],
    ids=["half point", "not the mean", "usual precision"],
)
def test_last_row_with_decimals_may_be_ratings(scores):
    scores = list(map(float, scores))
    assert fk.Ratings.from_wide({"a": scores, "b": scores}).n_items == len(scores)


@pytest.mark.parametrize(
    ("footer", "statistic"),
    [
        ([[3.14, 3.29], [1.57, 1.6]], "mean"),
        ([[None, None], [3.14, 3.29], [7, 7]], "mean"),
        ([[22, 23], [7, 7]], "sum"),
        ([[22, 23], [3.14, 3.29], [1.57, 1.6]], "sum"),
    ],
)
def test_footer_of_several_summary_rows_is_refused(footer, statistic):
    rows = [[1, 2], [2, 2], [4, 5], [5, 5], [3, 3], [2, 1], [5, 5]]
    table = pd.DataFrame(rows + footer, columns=["a", "b"])
    with expect_failed_check("totals_row", f"{statistic} of the rows before it"):
        fk.Ratings.from_wide(table)


def test_skewed_count_that_equals_the_previous_sum_passes():
    counts = [0, 1, 0, 9, 2, 12, 1]
    assert fk.Ratings.from_wide({"a": counts, "b": counts}).n_items == len(counts)


@pytest.mark.parametrize("name", ["Median", "Mean (all)", "Std. dev.", "Standard deviation"])
def test_named_summary_row_is_refused(name, tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text(f"id,a,b\n1,1,2\n2,2,2\n3,4,5\n4,5,4\n{name},3,3\n")
    with expect_failed_check("totals_row", "ends with"):
        fk.Ratings.from_wide(path, raters=["a", "b"])


@pytest.mark.parametrize(
    ("summaries", "is_first"),
    [
        ({"M": RATER_ROWS.mean().round(2)}, False),
        ({"M": RATER_ROWS.mean().round(1)}, True),
        ({"Ø": RATER_ROWS.mean(), "s": RATER_ROWS.std()}, False),
        ({"Σ": RATER_ROWS.sum()}, False),
        ({"SD": RATER_ROWS.std().round(2)}, False),
        ({"Item median": RATER_ROWS.median()}, True),
        ({"Majority vote": RATER_ROWS.mode().iloc[0]}, False),
    ],
)
def test_summary_row_among_rater_rows_is_refused(summaries, is_first, tmp_path):
    frames = [RATER_ROWS, pd.DataFrame(summaries).T][:: -1 if is_first else 1]
    pd.concat(frames).rename_axis("rater").to_csv(path := tmp_path / "form.csv")
    with expect_failed_check("totals_row", f"'{next(iter(summaries))}'.*where="):
        fk.Ratings.from_wide(path, rows="raters")
    arguments = ["agree", path, "--rows", "raters", *ALPHA_FLAGS]
    assert "--where" in run_expecting_error(*arguments)
    (result,) = run_json(*arguments, "--where", "rater IN ('ann', 'ben', 'cho')")
    assert result["value"] == EXPECTED


@pytest.mark.parametrize("statistic", ["mean", "sum"])
def test_summary_column_among_item_columns_is_refused(statistic):
    form = RATER_ROWS.assign(M=RATER_ROWS.agg(statistic, axis=1).round(2))
    with expect_failed_check("non_item_column", f"last column.*{statistic}.*item_columns="):
        fk.Ratings.from_wide(form, rows="raters")
    result = fk.krippendorff_alpha(form, rows="raters", item_columns="Q*", level="interval")
    assert result.value == EXPECTED


@pytest.mark.parametrize("name", ["SD", "Max", "Min", "M"])
def test_rater_whose_name_is_a_statistic_passes(name):
    form = RATER_ROWS.rename(index={"cho": name})
    assert fk.krippendorff_alpha(form, rows="raters", level="interval").value == EXPECTED


@pytest.mark.parametrize("position", [0, 3])
@pytest.mark.parametrize(("kind", "divisor"), [("likert", 1), ("slider", 1), ("slider", 100)])
def test_rounded_mean_column_is_refused_at_either_edge(kind, divisor, position):
    table = pd.DataFrame(generate_table(np.random.default_rng(1), kind, 30, 3), columns=list("abc"))
    table.insert(position, "M", table.mean(axis=1).round(int(kind == "likert")))
    with expect_failed_check("non_rater_column", "'M' equals the mean"):
        fk.Ratings.from_wide(table / divisor)


def test_melted_column_of_means_is_refused():
    wide = RATER_ROWS.T.assign(mean=RATER_ROWS.mean())
    rows = wide.melt(var_name="rater", ignore_index=False).reset_index()
    roles = {"item": "index", "rater": "rater", "label": "value", "level": "interval"}
    with expect_failed_check("totals_row", "'mean'"):
        fk.krippendorff_alpha(rows, **roles)
    assert fk.krippendorff_alpha(rows, **roles, where="rater <> 'mean'").value == EXPECTED
