"""Format detection and concatenation of files, and example files as people save them."""

import zipfile

import polars as pl
import pytest

import fastkappa as fk
from fastkappa.sources import open_source
from tests.cli.running import run_expecting_error, run_json
from tests.sources.examples import (
    CLEAN,
    FILES,
    INTERVAL_ALPHA,
    NOMINAL_ALPHA,
    WRITERS,
    compute_alpha,
    read_rows,
    write_files,
)

pytestmark = pytest.mark.usefixtures("either_size")


EXAMPLE_PATHS = sorted(FILES.glob("*/*"))
LABEL_COLUMNS = [("label", "nominal", NOMINAL_ALPHA), ("score", "interval", INTERVAL_ALPHA)]
# The cause that the error must name, by file and label column. Every other case has a value.
EXPECTED_ERRORS = {
    ("dirty-cell.csv", "score"): "apart from 'about 2.0'",
    ("empty-file.csv", "label"): "is empty",
    ("empty-file.csv", "score"): "is empty",
    ("header-only.csv", "label"): "no rows",
    ("header-only.csv", "score"): "no rows",
    ("infinity-value.csv", "score"): "--missing inf",
    ("missing-column.csv", "label"): "no column 'label'",
    ("total-row.csv", "label"): "totals row",
    ("total-row.csv", "score"): "totals row",
    ("units-row.csv", "score"): "apart from '-'",
    ("value-period.csv", "label"): "'harmful.' and 'harmful'",
}


@pytest.mark.parametrize("path", EXAMPLE_PATHS, ids=lambda path: path.name)
@pytest.mark.parametrize(("label", "level", "expected"), LABEL_COLUMNS)
def test_example_file_gives_its_value_or_names_the_cause(path, label, level, expected):
    flags = f"--item item --rater rater --label {label} --level {level} --ci none".split()
    if cause := EXPECTED_ERRORS.get((path.name, label)):
        assert cause in run_expecting_error("agree", path, *flags)
    else:
        assert run_json("agree", path, *flags)[0]["value"] == pytest.approx(expected, abs=1e-12)


def test_every_expected_error_has_an_example_file():
    assert {name for name, _ in EXPECTED_ERRORS} <= {path.name for path in EXAMPLE_PATHS}


@pytest.mark.parametrize("path", sorted(FILES.glob("same/*")), ids=lambda path: path.name)
def test_example_file_needs_no_column_flags(path):
    assert run_json("agree", path, "--ci", "none")[0]["value"] == pytest.approx(NOMINAL_ALPHA)


@pytest.mark.parametrize("name", WRITERS)
def test_format_is_detected(tmp_path, name):
    WRITERS[name](CLEAN, tmp_path / name)
    assert compute_alpha(tmp_path / name).value == pytest.approx(NOMINAL_ALPHA)


@pytest.mark.parametrize("name", WRITERS)
def test_truncated_file_raises(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](CLEAN, path)
    data = path.read_bytes()
    row_offset = data.find(b"q5")  # A text file is truncated inside this row.
    path.write_bytes(data[: row_offset + 1 if row_offset > 0 else len(data) // 2])
    assert name in run_expecting_error("agree", path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_ndjson])
def test_other_encodings_must_be_named(tmp_path, encoding, write):
    path = tmp_path / ("a.csv" if write is pl.DataFrame.write_csv else "a.jsonl")
    path.write_text(write(CLEAN).replace("safe", "sûr"), encoding=encoding)
    assert "--encoding" in run_expecting_error("agree", path)
    assert compute_alpha(path, encoding=encoding).value == pytest.approx(NOMINAL_ALPHA)


@pytest.mark.parametrize("encoding", ["hex", "utf-9", None])
def test_unknown_encoding_raises(encoding):
    with pytest.raises(fk.InputError, match="is not known"):
        open_source(FILES / "clean.csv", encoding=encoding)


def test_large_ids_stay_distinct_beside_a_file_of_float_ids(tmp_path):
    for name, ids in ("a", [2**53, 2**53, 2**53 + 1, 2**53 + 1]), ("b", [1.0, 1.0, 2.5, 2.5]):
        frame = pl.DataFrame({"item": ids, "rater": list("abab"), "label": list("xxyy")})
        frame.write_parquet(tmp_path / f"{name}.parquet")
    result = compute_alpha(tmp_path)
    assert (result.n_items, result.value) == (4, 1)


@pytest.mark.parametrize("name", ["PAR1", "ARROW1", "BZh"])
def test_text_may_start_like_a_binary_format(tmp_path, name):
    (tmp_path / "a.csv").write_text(f"{name},b\nx,y\n")
    assert read_rows(open_source(tmp_path / "a.csv"), [name, "b"]) == [["x", "y"]]


def test_rater_that_only_a_later_file_has_is_read(tmp_path):
    write_files(tmp_path, {"a.csv": "id,ann,ben\n1,x,x\n", "b.csv": "id,cho,BEN\n2,y,z\n"})
    assert read_rows(open_source(tmp_path), ["*"]) == [["1", "x", "x", None], ["2", None, "z", "y"]]


@pytest.mark.parametrize(
    ("text", "names"), [("item,answer\n2,y\n", ["item", "label"]), ("Some notes\n", ["*"])]
)
def test_file_with_other_names_is_not_taken_for_empty(tmp_path, text, names):
    write_files(tmp_path, {"a.csv": "item,label\n1,x\n", "b.txt": text})
    with pytest.raises(fk.InputError, match=r"no column .* same column names"):
        read_rows(open_source(tmp_path), names)


def test_zip_archive_of_tables_is_named_as_such(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("My survey_May 1.csv", "a,b\n1,2\n")
    with pytest.raises(fk.InputError, match="is a ZIP archive"):
        fk.open_source(tmp_path / "a.zip")
