import pytest

import fastkappa as fk
from fastkappa.batch.dask_sources import DaskFiles
from fastkappa.reading.exports import EXPORT_FORMATS, detect_export_format
from fastkappa.sources import open_source
from tests import naive
from tests.cli.running import run_command, run_json
from tests.processes import run_python
from tests.reading.exports.helpers import TAG_SETS, compute_alphas
from tests.reading.exports.samples import write_set_export
from tests.reading.helpers import expect_failed_check

LONG_FORMATS = [name for name in EXPORT_FORMATS if name != "qualtrics"]
EXPECTED = pytest.approx(naive.alpha(TAG_SETS, "masi"))


@pytest.mark.parametrize(
    "names",
    [
        ["item", "rater", "label"],
        ["HITId", "WorkerId", "label"],
        ["id", "annotator", "annotation_id", "label", "created_at"],
        ["id", "annotations.label", "annotations.result"],
        ["task_hash", "answer"],
        ["INPUT:text", "GOLDEN:label"],
        ["unit_id", "worker_id", "tainted", "label"],
        ["_unit_id", "_unit_state", "sentiment:confidence"],
        ["id", *(f"V{number}" for number in range(1, 13))],
        ["Start Date", "End Date", "Respondent ID"],
    ],
)
def test_other_tables_are_not_detected(names):
    data = {name: ["a"] for name in names}
    assert detect_export_format(open_source(data)) is None
    with expect_failed_check("unknown_export"):
        fk.Ratings.from_export(data)


def test_detection_imports_no_format():
    code = (
        "import json, sys\nfrom fastkappa.reading.exports import detect_export_format\n"
        "from fastkappa.sources import open_source\n"
        "detect_export_format(open_source({'_unit_id': [1], '_worker_id': [1]}))\n"
        "print(json.dumps([name for name in sys.modules if '.exports.' in name]))"
    )
    assert run_python(code) == ["fastkappa.reading.exports.registry"]


def test_wrong_format_names_the_absent_column():
    with expect_failed_check("export_columns", "lacks the column 'HITId'"):
        fk.Ratings.from_export({"item": [1], "label": [1]}, export_format="mturk")


@pytest.mark.parametrize("export_format", LONG_FORMATS)
def test_command_line_detects_each_format(tmp_path, export_format):
    path, options = write_set_export(export_format, tmp_path)
    assert detect_export_format(open_source(path)) == export_format
    flags = ["--level", "masi", *(["--label", options["label"]] if options else [])]
    assert run_json("agree", path, *flags)[0]["value"] == EXPECTED
    outcome = run_command("agree", path, *flags)
    assert f"--export-format {export_format}" in outcome.err


@pytest.mark.parametrize("export_format", LONG_FORMATS)
def test_partitions_and_dask_give_the_same_value(tmp_path, monkeypatch, export_format):
    path, options = write_set_export(export_format, tmp_path)
    monkeypatch.setattr("fastkappa.batch.memory._WORK_BYTES_PER_CELL", 10_000)
    alphas = compute_alphas(path, "masi", memory_limit="100kB", **options)
    assert list(alphas.values()) == [EXPECTED]
    pytest.importorskip("dask.dataframe")
    files = DaskFiles(open_source(path))
    assert list(compute_alphas(files, "masi", **options).values()) == [EXPECTED]
