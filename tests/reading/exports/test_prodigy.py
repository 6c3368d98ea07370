import pandas as pd
import polars as pl
import pytest

import fastkappa as fk
from fastkappa.batch import loading
from tests import naive
from tests.reading.exports.helpers import (
    RATERS,
    SENTIMENTS,
    VERDICTS,
    compute_alphas,
    expect_alphas,
    read_notes,
    write_json,
)
from tests.reading.exports.samples import create_prodigy_tasks
from tests.reading.helpers import expect_failed_check


def get_verdict(item, rater):
    # Two questions about one text share an input hash.
    return {"label": "ab"[item % 2], "_input_hash": item // 2, "answer": VERDICTS[item][rater]}


def get_choice(item, rater):
    # Shuffled options give each annotator another task hash.
    hashes = {"_input_hash": 100 + item, "_task_hash": 1000 + 3 * item + rater}
    return hashes | {"accept": [SENTIMENTS[item][rater]], "answer": "accept"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tasks.jsonl"


def test_binary_tasks_are_rated_by_their_answer(path):
    write_json(path, create_prodigy_tasks("classification", get_verdict))
    assert compute_alphas(path) == expect_alphas({"answer": VERDICTS})
    assert "2 for being an ignored task" in read_notes(path)


@pytest.mark.parametrize("view", ["choice", "blocks"])
def test_only_accepted_choices_are_ratings(path, view):
    tasks = create_prodigy_tasks(view, get_choice)
    tasks.append(tasks[0] | {"_annotator_id": "r8", "accept": ["other"], "answer": "reject"})
    tasks.append(tasks[0] | {"_annotator_id": "r7", "accept": []})
    write_json(path, tasks)
    for label in None, "accept":
        assert compute_alphas(path, label=label) == expect_alphas({"accept": SENTIMENTS})
    assert "1 for being a choice task that was not accepted" in read_notes(path)


def create_choice_tasks(get_question):
    """Return two tasks on each input, whose options are in another order for each rater."""

    def get_fields(item, rater):
        fields = {"options": [{"id": label} for label in ("pos", "neg", "neu")]}
        fields |= get_question(item % 2)
        fields["options"] = fields["options"][rater:] + fields["options"][:rater]
        return get_choice(item, rater) | fields | {"_input_hash": item // 2}

    return create_prodigy_tasks("choice", get_fields)


def get_options(index):
    return {"options": [{"id": label} for label in ("pos", "neg", "neu", 'a "b"' + "c" * index)]}


@pytest.mark.parametrize("container", ["file", "partitions", list, pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(
    "get_question",
    [
        get_options,
        lambda index: {"spans": [{"start": index, "end": 9}]},
        lambda index: {"label": "ab"[index]},
    ],
    ids=["options", "spans", "label"],
)
def test_different_choice_tasks_on_one_input_are_separate_items(
    path, get_question, container, monkeypatch
):
    tasks = create_choice_tasks(get_question)
    if container == "partitions":
        monkeypatch.setattr(loading, "estimate_encoding_bytes", lambda *_: 2**60)
    data = container(tasks) if callable(container) else write_json(path, tasks)
    assert compute_alphas(data) == expect_alphas({"accept": SENTIMENTS})
    assert "on 12 inputs" in read_notes(data)


def test_choice_tasks_can_be_grouped_by_their_options(path):
    write_json(path, create_choice_tasks(get_options))
    ratings = fk.Ratings.from_export(path, by="_options")
    table = fk.agreement(ratings, coefficients="krippendorff_alpha", ci=None)
    expected = [naive.alpha(SENTIMENTS[start::2], "nominal") for start in (0, 1)]
    assert sorted(table["value"]) == pytest.approx(sorted(expected))


def test_shuffled_options_and_edited_spans_do_not_split_an_item(path):
    def get_fields(item, rater):
        options = [{"id": number} for number in (rater, (rater + 1) % 3, (rater + 2) % 3)]
        return get_choice(item, rater) | {"options": options, "spans": [{"start": rater, "end": 9}]}

    write_json(path, create_prodigy_tasks("blocks", get_fields))
    assert compute_alphas(path) == expect_alphas({"accept": SENTIMENTS})
    assert "_input_hash" in fk.item_table(fk.Ratings.from_export(path)).columns


def test_no_choice_is_the_empty_set_if_several_are_allowed(path):
    grid = [[frozenset({label} - {"neu"}) for label in row] for row in SENTIMENTS]
    fields = {"answer": "accept", "config": {"choice_style": "multiple"}}
    tasks = create_prodigy_tasks("choice", lambda i, r: fields | {"accept": list(grid[i][r])})
    assert compute_alphas(write_json(path, tasks)) == expect_alphas({"accept": grid})


def test_mixed_views_are_separate_questions(path):
    tasks = create_prodigy_tasks("choice", get_choice)
    tasks += create_prodigy_tasks("classification", get_verdict)
    tasks += create_prodigy_tasks("ner_manual", lambda i, r: {"answer": "accept"})
    alphas = compute_alphas(write_json(path, tasks))
    assert alphas == expect_alphas({"accept": SENTIMENTS, "answer": VERDICTS})


@pytest.mark.parametrize("view", ["ner_manual", "blocks"])
def test_spans_are_no_labels_but_their_answers_can_be_compared(path, view):
    def get_spans(item, rater):
        spans = [{"start": rater, "end": 9, "label": "PER"}]
        return {"_task_hash": 3 * item + rater, "spans": spans, "answer": VERDICTS[item][rater]}

    write_json(path, create_prodigy_tasks(view, get_spans))
    with expect_failed_check("structured_labels", "estimate_span_agreement"):
        compute_alphas(path)
    assert compute_alphas(path, label="answer") == expect_alphas({"answer": VERDICTS})


def test_rater_is_the_session_or_else_the_file(tmp_path):
    tasks = create_prodigy_tasks("classification", get_verdict)
    sessions = [t | {"_session_id": t["_annotator_id"], "_annotator_id": None} for t in tasks]
    files = [
        write_json(
            tmp_path / f"{name}.jsonl",
            [task | {"_session_id": None} for task in sessions if task["_session_id"] == name],
        )
        for name in RATERS
    ]
    for data in write_json(tmp_path / "sessions.jsonl", sessions), files:
        estimate = fk.conger_kappa(fk.Ratings.from_export(data), ci=None)
        assert estimate.value == pytest.approx(naive.conger_kappa(VERDICTS))


def create_verdict_tasks(view):
    return create_prodigy_tasks(view, lambda i, r: {"label": "DOCS", "answer": VERDICTS[i][r]})


def test_choice_view_without_options_is_binary():
    assert compute_alphas(create_verdict_tasks("choice")) == expect_alphas({"answer": VERDICTS})


def test_reviewer_is_not_a_rater(tmp_path):
    tasks = create_verdict_tasks("classification")
    reviews = [task | {"_view_id": "review", "_annotator_id": "r8"} for task in tasks[:12:3]]
    path = write_json(tmp_path / "tasks.jsonl", tasks + reviews)
    assert compute_alphas(path) == expect_alphas({"answer": VERDICTS})
    assert "4 for being a review of other annotations" in read_notes(path)
    with expect_failed_check("aggregated_export", "are reviews"):
        compute_alphas(reviews)


def test_files_may_differ_in_their_fields(tmp_path):
    tasks = create_verdict_tasks("classification")
    older = [{k.replace("_annotator", "_session"): v for k, v in t.items()} for t in tasks[:30]]
    newer = [task | {"_timestamp": 1} for task in tasks[30:]]
    paths = [write_json(tmp_path / "a.jsonl", older), write_json(tmp_path / "b.jsonl", newer)]
    assert compute_alphas(paths) == expect_alphas({"answer": VERDICTS})
