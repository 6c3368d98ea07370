import re

import pytest

from tests import naive
from tests.cli.running import run_json
from tests.reading.exports.helpers import (
    RATERS,
    SCORES,
    compute_alphas,
    expect_alphas,
    read_notes,
    write_table,
)
from tests.reading.exports.samples import QUESTION_TEXTS, TIMESTAMP, create_responses
from tests.reading.helpers import expect_failed_check

ROLES = {"rater": "Q1", "item": "Q2", "label": "Q3"}
EXPECTED = [pytest.approx(naive.alpha(SCORES, "ordinal"))]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "survey.csv"


def compute_ordinal_alphas(data, **options):
    return list(compute_alphas(data, "ordinal", **options).values())


@pytest.mark.parametrize("start_date_text", ["Start Date", "Anfangsdatum"])
@pytest.mark.parametrize("header_row_count", [1, 2, 3])
def test_extra_header_rows_are_left_out(path, header_row_count, start_date_text):
    write_table(path, create_responses(header_row_count, start_date_text))
    assert compute_ordinal_alphas(path, **ROLES) == EXPECTED


@pytest.mark.parametrize(
    ("start_date_text", "export_format"), [("Start Date", None), ("Anfangsdatum", "qualtrics")]
)
@pytest.mark.parametrize("roles", [["label"], list(ROLES)])
def test_columns_may_be_named_by_the_second_header_row(path, roles, start_date_text, export_format):
    write_table(path, create_responses(3, start_date_text))
    options = ROLES | {role: QUESTION_TEXTS[ROLES[role]] for role in roles}
    assert compute_ordinal_alphas(path, export_format=export_format, **options) == EXPECTED


def test_legacy_file_has_two_header_rows(path):
    def create_row(response_id, answers):
        metadata = {f"V{number}": "text" for number in range(2, 11)}
        return {"V1": response_id, **metadata, **{name: answers[name] for name in QUESTION_TEXTS}}

    rows = [create_row(row["ResponseId"], row) for row in create_responses(1)]
    write_table(path, [create_row("ResponseID", QUESTION_TEXTS), *rows])
    assert compute_ordinal_alphas(path, **ROLES) == EXPECTED
    assert "1 for being a header row" in read_notes(path, **ROLES)


def test_each_file_has_its_own_header_rows(tmp_path):
    rows = create_responses()
    paths = [
        write_table(tmp_path / "1.csv", rows[:30]),
        write_table(tmp_path / "2.csv", rows[:2] + rows[30:]),
    ]
    assert compute_alphas(paths, "ordinal", **ROLES) == expect_alphas({"Q3": SCORES}, "ordinal")


def test_response_that_rates_every_item(path):
    def create_row(date, response_id, values):
        items = {f"Q5_{number}": value for number, value in enumerate(values)}
        return {"StartDate": date, "ResponseId": response_id, **items}

    rows = [create_row("Start Date", "Response ID", [f"Rate it - {i}" for i in range(len(SCORES))])]
    rows += [create_row(TIMESTAMP, name, [s[r] for s in SCORES]) for r, name in enumerate(RATERS)]
    write_table(path, rows)
    with expect_failed_check("export_questions", "item_columns=.*'Q5_0: Rate it - 0'"):
        compute_alphas(path)
    assert compute_ordinal_alphas(path, rows="raters", item_columns="Q5_*") == EXPECTED
    flags = "--rows", "raters", "--item-columns", "Q5_*", "--level", "ordinal"
    assert [run_json("agree", path, *flags)[0]["value"]] == EXPECTED


@pytest.mark.parametrize(("status", "preview_status"), [("IP Address", "Survey Preview"), (0, 1)])
def test_previews_are_left_out_and_counted(path, status, preview_status):
    *headers, first_row = create_responses()[:3]
    rows = [row | {"Status": status} for row in create_responses(1)]
    write_table(path, [*headers, first_row | {"Status": preview_status, "Q1": "r9"}, *rows])
    assert "1 for being a preview, a test or spam" in read_notes(path, **ROLES)
    assert compute_ordinal_alphas(path, **ROLES) == EXPECTED


def test_previews_are_used_if_there_is_no_other_response(path):
    rows = [row | {"Status": "Survey Preview"} for row in create_responses(1)]
    write_table(path, [*create_responses()[:2], *rows])
    assert compute_ordinal_alphas(path, **ROLES) == EXPECTED


@pytest.mark.parametrize("rater", ["Q1", "Who are you?"])
@pytest.mark.parametrize("item_columns", ["Q2_*", "Rate *"])
def test_wildcard_and_rater_from_either_header_row(path, rater, item_columns):
    lines = [
        "StartDate,ResponseId,Q1,Q2_1,Q2_2,Q2_3",
        "Start Date,Response ID,Who are you?,Rate a,Rate b,Rate c",
        f"{TIMESTAMP},R_1,ann,1,2,3",
        f"{TIMESTAMP},R_2,ben,1,3,3",
    ]
    path.write_text("\n".join(lines))
    expected = naive.alpha([[1, 1], [2, 3], [3, 3]], "ordinal")
    alphas = compute_ordinal_alphas(path, rater=rater, item_columns=item_columns)
    assert alphas == [pytest.approx(expected)]


def write_survey(path, names, auxiliary_names):
    """Write a response for each rater, with an item in each of ``names``."""
    texts = {name: f"Rate this text: {name}" for name in [*names, *auxiliary_names]}
    rows = [{"StartDate": "Start Date", "ResponseId": "Response ID", **texts}]
    for rater, name in enumerate(RATERS):
        answers = dict(zip(names, [row[rater] for row in SCORES], strict=True))
        answers |= dict.fromkeys(auxiliary_names, rater + 1)
        rows.append({"StartDate": TIMESTAMP, "ResponseId": name, **answers})
    return write_table(path, rows)


@pytest.mark.parametrize(
    ("template", "wildcard"), [("Q5_{}", "Q5_*"), ("{}_Q5", "*_Q5"), ("x{}x", "Rate this text*")]
)
def test_suggested_wildcard_selects_the_items_alone(path, template, wildcard):
    names = [template.format(number) for number in range(len(SCORES))]
    write_survey(path, names, ["Q5_DO", "Q5_DO_1", "Q5_3_TEXT", "Q5_Click Count"])
    with expect_failed_check("export_questions", re.escape(f'"{wildcard}" for 24 columns')):
        compute_alphas(path)
    assert compute_ordinal_alphas(path, item_columns=wildcard) == EXPECTED


@pytest.mark.parametrize(
    "fields",
    [
        {"Status": 9},
        {"Status": 17},
        {"Status": "Imported Spam"},
        {"Status": "Vorschau", "DistributionChannel": "preview"},
    ],
)
def test_previews_are_recognized_by_status_or_channel(path, fields):
    rows = create_responses()
    write_table(path, [*rows, rows[2] | {"Q1": "r9"} | fields])
    assert "1 for being a preview, a test or spam" in read_notes(path, **ROLES)
    assert compute_ordinal_alphas(path, **ROLES) == EXPECTED


def test_legacy_file_names_its_status_in_the_second_row(path):
    def create_row(response_id, status, answers):
        metadata = {f"V{number}": "text" for number in range(2, 11)} | {"V7": status}
        return {"V1": response_id, **metadata, **{name: answers[name] for name in QUESTION_TEXTS}}

    rows = [create_row(row["ResponseId"], 0, row) for row in create_responses(1)]
    preview = rows[0] | {"V7": 1, "Q1": "r9"}
    write_table(path, [create_row("ResponseID", "Status", QUESTION_TEXTS), preview, *rows])
    assert compute_ordinal_alphas(path, **ROLES) == EXPECTED
