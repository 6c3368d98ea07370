"""The columns that the command line chooses by their headers."""

import pytest

from tests import naive
from tests.cli.running import run_expecting_error, run_json

ROWS = [("x", "x"), ("y", "y"), ("x", "y"), ("y", "y")] * 3


def test_reference_label_is_not_taken_for_the_rating(tmp_path):
    lines = [
        f"{item},{rater},{row[0]},{label}\n"
        for item, row in enumerate(ROWS)
        for rater, label in zip("ab", row, strict=True)
    ]
    (path := tmp_path / "a.csv").write_text("id,annotator,label,choice\n" + "".join(lines))
    assert "may be a reference label" in run_expecting_error("agree", path)
    assert run_json("agree", path, "--label", "label")[0]["value"] == 1
    expected = naive.alpha(ROWS, "nominal")
    assert run_json("agree", path, "--label", "choice")[0]["value"] == pytest.approx(expected)


@pytest.mark.parametrize("flags", [[], ["--item", "id"], ["--item", "id", "--rater", "annotator"]])
def test_perfect_agreement_passes_if_no_other_column_could_be_the_rating(flags, tmp_path):
    lines = [f"{item},{rater},{row[0]}\n" for item, row in enumerate(ROWS) for rater in "ab"]
    (path := tmp_path / "a.csv").write_text("id,annotator,label\n" + "".join(lines))
    assert run_json("agree", path, *flags)[0]["value"] == 1
