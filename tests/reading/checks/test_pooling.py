import itertools

import numpy as np
import polars as pl
import pytest

import fastkappa as fk
from tests import naive
from tests.cli.running import run_expecting_error, run_json
from tests.reading.checks.simulation import generate_table
from tests.reading.helpers import expect_failed_check

SCORES = generate_table(np.random.default_rng(0), "likert", 60, 3)
KEYS = list(itertools.product(range(30), ["small", "large"], ["u1", "u2", "u3"]))
ANSWERS = pl.DataFrame(KEYS, ["question_id", "model", "user"], orient="row").with_columns(
    score=SCORES.ravel()
)
CROWD = ANSWERS.with_columns(user=pl.int_range(180) % 7)
ROLES = {"item": "question_id", "label": "score", "level": "interval", "ci": None}
BY_ANSWER = pytest.approx(naive.alpha(SCORES.tolist(), "interval"))
BY_QUESTION = pytest.approx(naive.alpha(SCORES.reshape(30, 6).tolist(), "interval"))


@pytest.mark.parametrize(
    ("frame", "rater"),
    [
        (ANSWERS, None),
        (ANSWERS.sort("model"), None),
        (ANSWERS.drop("user"), None),
        (ANSWERS.rename({"model": "arm", "user": "who"}), None),
        (ANSWERS.select("question_id", answer_key=pl.int_range(180) // 3, score="score"), None),
        (CROWD, None),
        (CROWD, "user"),
    ],
)
def test_column_that_says_what_was_rated_is_not_pooled(frame, rater, tmp_path):
    factor = frame.columns[1]
    with expect_failed_check("unused_grouping_column", f'item=\\["question_id", "{factor}"\\]'):
        fk.krippendorff_alpha(frame, **ROLES, rater=rater)
    roles = ROLES | {"item": ["question_id", factor]}
    assert fk.krippendorff_alpha(frame, **roles, rater=rater).value == BY_ANSWER

    frame.write_csv(path := tmp_path / "scores.csv")
    arguments = ["agree", path, "--level", "interval", "--coefficient", "krippendorff_alpha"]
    arguments += ["--rater", rater] * bool(rater)
    assert f"--item question_id,{factor}" in run_expecting_error(*arguments)
    assert run_json(*arguments, "--item", f"question_id,{factor}")[0]["value"] == BY_ANSWER
    assert len(run_json(*arguments, "--by", factor)) == frame[factor].n_unique()
    (pooled,) = run_json(*arguments, "--skip-checks", "unused_grouping_column")
    assert pooled["value"] == BY_QUESTION


def test_models_that_vary_between_questions_are_not_pooled():
    frame = ANSWERS.with_columns(model=pl.int_range(180) // 3 % 17, user=pl.int_range(180) % 3)
    with expect_failed_check("unused_grouping_column", 'rater="user"'):
        fk.krippendorff_alpha(frame.with_columns(pl.col("user") + pl.col("question_id")), **ROLES)


def test_named_rater_leads_to_the_same_advice():
    with expect_failed_check("conflicting_duplicates", r'item=\["question_id", "model"\]'):
        fk.krippendorff_alpha(ANSWERS, **ROLES, rater="user")


@pytest.mark.parametrize(
    "columns",
    [
        {"annotator": np.arange(180) % 6, "model": np.arange(180) % 2},
        {"who": np.arange(180) % 6, "gender": np.arange(180) % 2, "site": np.arange(180) % 3},
        {"model": np.arange(180) % 6},
        {
            "confidence": np.random.default_rng(1).integers(3, size=180),
            "is_high": SCORES.ravel() > 2,
        },
        {"user": np.arange(180) // 6 % 4, "model": np.arange(180) // 6 % 2},
        {"spans": [[1, 2]] * 180},
    ],
    ids=["rater's model", "attributes", "judges", "answers", "author", "lists"],
)
def test_other_unused_columns_pass(columns):
    frame = ANSWERS.select("question_id", "score").hstack(pl.DataFrame(columns))
    assert fk.krippendorff_alpha(frame, **ROLES).value == BY_QUESTION
