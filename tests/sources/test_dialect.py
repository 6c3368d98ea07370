"""Detection of the delimiter and the header row."""

import csv

import polars as pl
import pytest

from fastkappa.sources import open_source
from tests.cli.running import run_command, run_expecting_error, run_json
from tests.sources.examples import (
    CLEAN,
    NOMINAL_ALPHA,
    WIDE,
    write_workbook,
)

pytestmark = pytest.mark.usefixtures("either_size")


def test_mturk_header_has_two_extra_columns(tmp_path):
    frame = CLEAN.select(
        HITId="item", HITTypeId=pl.lit("t"), WorkerId="rater", **{"Answer.kind": "label"}
    )
    frame.with_columns(Approve=None, Reject=None).write_csv(
        tmp_path / "batch.csv", quote_style="always"
    )
    lines = (tmp_path / "batch.csv").read_text().splitlines()
    # MTurk names two last columns that its rows do not have.
    (tmp_path / "batch.csv").write_text("\n".join([lines[0], *(line[:-6] for line in lines[1:])]))
    outcome = run_command("agree", tmp_path / "batch.csv")
    assert "--export-format mturk" in outcome.err
    assert f"{NOMINAL_ALPHA:.4f}" in outcome.out


WIDE_VARIANTS = {
    "title": lambda rows: [["Pilot study"], [], *rows],
    "padded title": lambda rows: [["Pilot study", "", "", ""], *rows],
    "empty rows": lambda rows: [*rows[:4], [""] * 4, *rows[4:], [""] * 4],
    "trailing separator": lambda rows: [[*row, ""] for row in rows],
    "repeated header": lambda rows: [*rows[:4], rows[0], *rows[4:]],
    "case": lambda rows: [[cell.upper() for cell in row] for row in rows[:5]] + rows[5:],
}


@pytest.mark.parametrize("variant", WIDE_VARIANTS)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_wide_file_variants_give_the_same_value(tmp_path, variant, suffix):
    rows, path = WIDE_VARIANTS[variant]([WIDE.columns, *WIDE.rows()]), tmp_path / f"a.{suffix}"
    if suffix == "xlsx":
        write_workbook(path, {"data": rows})
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)
    for flags in "--raters ann,ben,cho", "--wide --item item":
        assert run_json("agree", path, *flags.split())[0]["value"] == pytest.approx(NOMINAL_ALPHA)


def test_file_without_header_requires_the_flag(tmp_path):
    WIDE.drop("item").write_csv(tmp_path / "a.csv", include_header=False)
    assert "--no-header" in run_expecting_error("agree", tmp_path / "a.csv", "--wide")
    result = run_json("agree", tmp_path / "a.csv", "--wide", "--no-header")[0]
    assert result["value"] == pytest.approx(NOMINAL_ALPHA)


def test_unquoted_mturk_file_is_not_split_at_its_semicolons(tmp_path):
    header = "HITId,RequesterAnnotation,WorkerId,Answer.kind,Approve,Reject"
    lines = [
        f"{item},BatchId:1;Template:2;,{rater},{label}"
        for item, rater, label in CLEAN.select("item", "rater", "label").rows()
    ]
    (tmp_path / "a.csv").write_text("\n".join([header, *lines]))
    assert run_json("agree", tmp_path / "a.csv")[0]["value"] == pytest.approx(NOMINAL_ALPHA)


def test_wildcard_does_not_make_a_title_the_header(tmp_path):
    (tmp_path / "a.csv").write_text("Results\nr1,r2,text\nx,x,a\ny,y,b\n")
    assert run_json("agree", tmp_path / "a.csv", "--raters", "r*")[0]["n_ratings"] == 4


def test_blank_rows_of_quoted_fields_keep_a_tsv_quoted(tmp_path):
    (tmp_path / "a.tsv").write_text('"a"\t"b"\n"x"\t"y"\n""\t""\n"x"\t"x"\n')
    assert open_source(tmp_path / "a.tsv").column_names == ["a", "b"]
