"""Input that exceeds a documented limit raises InputError before the expensive computation."""

import numpy as np
import pytest

import fastkappa as fk
from tests.tables import LONG, generate_scores


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (lambda: fk.Ratings.from_counts([[2**31, 1]]), "2,147,483,647"),
        (lambda: fk.krippendorff_alpha([[1e101, 1], [2, 3]], level="interval"), r"1e\+100"),
        (lambda: fk.krippendorff_alpha([[1e-200, 0], [0, 0]], level="interval"), "1e-100"),
        (lambda: fk.fleiss_kappa(generate_scores(15_001, 2), weights="radical"), "30,000"),
        (
            lambda: fk.krippendorff_alpha(generate_scores(1501, 2), level=lambda a, b: abs(a - b)),
            "3,000",
        ),
        (lambda: fk.coincidence_matrix(generate_scores(2501, 2)), "5,000"),
        (lambda: fk.category_table(generate_scores(2501, 2)), "5,000"),
        (lambda: fk.validate_judge(*generate_scores(2501, 2).T, level="nominal"), "5,000"),
        (lambda: fk.light_kappa(np.eye(2, 15_000), rows="items"), "100,000,000"),
        (lambda: fk.fleiss_kappa([[0, 1], [1, 1]], n_resamples=10**7 + 1), "10,000,000"),
    ],
)
def test_exceeded_limit_raises_with_its_value(call, limit):
    with pytest.raises(fk.InputError, match=limit):
        call()


def test_csv_row_over_the_size_limit_raises(tmp_path):
    (tmp_path / "a.csv").write_text(
        "item,rater,label\n" + "1,a,x\n" * 300 + f"2,a,{'x' * 17_000_000}\n"
    )
    with pytest.raises(fk.InputError, match="16 MiB"):
        fk.Ratings.from_long(tmp_path / "a.csv", **LONG)


def test_confusion_table_supports_counts_above_int32():
    result = fk.cohen_kappa(fk.Ratings.from_confusion([[3 * 10**11, 10**11], [10**11, 3 * 10**11]]))
    assert result.low < result.value == pytest.approx(0.5)
    assert result.se == pytest.approx((0.75 / 8e11) ** 0.5, rel=0.1)
