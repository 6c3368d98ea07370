import pytest

import fastkappa as fk
from fastkappa.batch.dask_sources import DaskFiles
from fastkappa.sources import open_source
from tests import naive
from tests.cli.running import run_json
from tests.reading.exports.helpers import (
    ITEM_COUNT,
    SENTIMENTS,
    compute_alphas,
    expect_alphas,
    read_notes,
    write_json,
    write_table,
)
from tests.reading.exports.samples import create_result, create_tasks
from tests.reading.helpers import expect_failed_check

EXPECTED = expect_alphas({"sentiment": SENTIMENTS})
NUMBERINGS = {
    "equal": lambda item, rater: item,
    "disjoint": lambda item, rater: 100 * rater + item,
    "shifted": lambda item, rater: item + rater,
    "equal in two files": lambda item, rater: item + 100 * (rater == 0),
}


def get_upload(item, rater):
    return {"image": f"/data/upload/{rater}/{7 * item + rater:08x}-{item}.jpg"}


def write_projects(directory, suffix, get_id, get_data=get_upload, get_annotator=lambda rater: 1):
    """Write a file for each rater, as an installation of their own exports it."""

    def create_task(item, rater):
        label, time = SENTIMENTS[item][rater], f"2026-03-0{rater + 1}"
        if suffix == ".csv":
            metadata = {"annotator": get_annotator(rater), "annotation_id": item, "lead_time": 1}
            metadata |= {"id": get_id(item, rater), "created_at": time}
            return metadata | get_data(item, rater) | {"sentiment": label}
        results = [create_result("sentiment", {"choices": [label]})]
        annotation = {"completed_by": get_annotator(rater), "created_at": time, "result": results}
        task = {"id": get_id(item, rater), "data": get_data(item, rater)}
        return task | {"annotations": [annotation]}

    write = write_table if suffix == ".csv" else write_json
    return [
        write(directory / f"{rater}{suffix}", [create_task(i, rater) for i in range(ITEM_COUNT)])
        for rater in range(3)
    ]


@pytest.mark.parametrize("suffix", [".json", ".csv"])
@pytest.mark.parametrize("numbering", NUMBERINGS)
def test_tasks_are_matched_by_their_data(tmp_path, suffix, numbering):
    paths = write_projects(tmp_path, suffix, NUMBERINGS[numbering])
    ratings = fk.Ratings.from_export(paths)
    assert fk.conger_kappa(ratings, ci=None).value == pytest.approx(naive.conger_kappa(SENTIMENTS))
    assert ("tasks are matched by" in read_notes(paths)) == (numbering != "equal")
    item = "image" if suffix == ".csv" else "data.image"
    assert compute_alphas(paths, item=item) == EXPECTED


def test_partitions_and_dask_give_the_same_value(tmp_path, monkeypatch):
    paths = write_projects(tmp_path, ".csv", NUMBERINGS["shifted"])
    monkeypatch.setattr("fastkappa.batch.memory._WORK_BYTES_PER_CELL", 10_000)
    assert compute_alphas(paths, memory_limit="100kB") == EXPECTED
    pytest.importorskip("dask.dataframe")
    assert compute_alphas(DaskFiles(open_source(paths))) == EXPECTED


def test_command_needs_no_flag(tmp_path):
    paths = write_projects(tmp_path, ".csv", NUMBERINGS["shifted"])
    assert run_json("agree", *paths)[0]["value"] == pytest.approx(naive.alpha(SENTIMENTS))


@pytest.mark.parametrize("suffix", [".json", ".csv"])
def test_distinct_annotator_ids_stay_the_raters(tmp_path, suffix):
    paths = write_projects(tmp_path, suffix, NUMBERINGS["disjoint"], get_annotator="r{}".format)
    assert compute_alphas(paths) == EXPECTED
    assert "each file is a rater" not in read_notes(paths)


def test_task_may_be_identified_by_several_fields(tmp_path):
    def get_data(item, rater):
        return {"question": item // 4, "answers": [{"text": item % 4}], "hint": None}

    paths = write_projects(tmp_path, ".json", NUMBERINGS["shifted"], get_data)
    assert compute_alphas(paths) == EXPECTED


@pytest.mark.parametrize(("suffix", "item"), [(".json", "data.text"), (".csv", "text")])
def test_data_that_differs_between_files_needs_the_item(tmp_path, suffix, item):
    def get_data(item, rater):
        return {"text": f"t{item}", "remark": f"{rater} on {item}"}

    paths = write_projects(tmp_path, suffix, NUMBERINGS["shifted"], get_data)
    with expect_failed_check("export_items", f"item=, among '{item}'"):
        compute_alphas(paths, label="sentiment")
    assert compute_alphas(paths, item=item, label="sentiment") == EXPECTED


def test_two_exports_of_one_project_are_not_two_raters(tmp_path):
    path = write_projects(tmp_path, ".json", NUMBERINGS["equal"])[0]
    with pytest.raises(fk.InputError, match="No item has two ratings"):
        compute_alphas([path, path.copy(tmp_path / "later.json")])


def test_shared_project_in_several_files_keeps_its_ids_and_may_differ_in_fields(tmp_path):
    tasks = create_tasks(lambda i, r: [create_result("sentiment", {"choices": [SENTIMENTS[i][r]]})])
    tasks[0]["annotations"][0]["result"].append(create_result("why", {"text": ["x"]}, "textarea"))
    tasks[-2]["allow_skip"] = True
    paths = [write_json(tmp_path / "a.json", tasks[:9]), write_json(tmp_path / "b.json", tasks[9:])]
    assert compute_alphas(paths) == EXPECTED


def test_spans_of_separate_projects_are_matched(tmp_path):
    def create_task(item, rater):
        results = [create_result("entity", {"start": item, "end": 9, "labels": ["A"]}, "labels")]
        task = {"id": item + rater, "data": {"text": f"document {item}"}}
        return task | {"annotations": [{"completed_by": 1, "result": results}]}

    paths = [
        write_json(tmp_path / f"{r}.json", [create_task(i, r) for i in range(5)]) for r in (0, 1)
    ]
    rows = run_json("spans", *paths)
    assert {(row["value"], row["n_items"]) for row in rows} == {(1, 5)}


def test_blank_lines_that_a_spreadsheet_has_saved_are_not_tasks(tmp_path):
    paths = write_projects(tmp_path, ".csv", NUMBERINGS["equal"])
    paths[0].write_text(paths[0].read_text().replace("\n", "\n,,,,,,\n"))
    assert "25 for being an empty row" in read_notes(paths)
