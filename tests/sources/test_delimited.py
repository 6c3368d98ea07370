"""Rows and fields of delimited files."""

import csv
import gzip

import polars as pl
import pytest

import fastkappa as fk
from fastkappa.sources import open_source
from tests.cli.running import run_expecting_error
from tests.sources.examples import (
    CLEAN,
    NOMINAL_ALPHA,
    compute_alpha,
    read_rows,
)
from tests.tables import LONG

pytestmark = pytest.mark.usefixtures("either_size")


def test_ids_in_text_are_exact_but_trimmed(tmp_path):
    (tmp_path / "a.csv").write_text(
        "item,rater,label\n" + "1,a,0\n" * 200 + "007,a,1\n 7 ,a,2.5\n7,b ,1\n"
    )
    ratings = fk.Ratings.from_long(tmp_path / "a.csv", **LONG)
    assert (ratings.n_items, ratings.n_raters, ratings.categories) == (3, 2, [0, 1, 2.5])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("q9,ann,safe,2,5,2026-03-10", "6 fields where 5"),
        ("q9,ann,2.0", "3 fields where 5"),
        ("Total,,48,,", "totals row"),
        ('q9,ann,safe,2,"2026', "quotation"),
    ],
)
def test_invalid_row_raises(tmp_path, row, cause):
    lines = CLEAN.write_csv().splitlines()
    (tmp_path / "a.csv").write_text("\n".join([*lines[:-1], row, lines[-1]]))
    assert cause in run_expecting_error("agree", tmp_path / "a.csv")


def test_skipped_rows_are_counted(tmp_path):
    text = (
        "Pilot study\n" + CLEAN.write_csv() + ",,,,\n" + CLEAN[:2].write_csv() + "new,ann,safe,,\n"
    )
    (tmp_path / "a.csv").write_text(text)
    result = compute_alpha(tmp_path / "a.csv")
    assert result.value == pytest.approx(NOMINAL_ALPHA)
    assert (result.rows["read"], result.rows["used"]) == (len(CLEAN) + 6, len(CLEAN))
    assert sorted(result.rows["left_out"].values()) == [1, 1, 1, 1, 2]


def test_invalid_utf8_after_the_head_raises(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(
        gzip.compress(b"item,label\n" + b"1,a\n" * 400_000 + b"2,s\xfbr\n")
    )
    assert "--encoding" in run_expecting_error("agree", tmp_path / "a.csv.gz")


@pytest.mark.parametrize("last_row", ["Total,30,31,29", "Mean,2.5,2.6,2.4", ",30,31,29"])
def test_totals_row_in_a_wide_file_raises(tmp_path, last_row):
    scores = CLEAN.pivot("rater", index="item", values="score")
    (tmp_path / "a.csv").write_text(scores.write_csv() + last_row)
    assert "totals row" in run_expecting_error(
        "agree", tmp_path / "a.csv", "--raters", "ann,ben,cho"
    )


@pytest.mark.parametrize("last_row", ["count,2,1", "Count,no,yes"])
def test_last_item_may_be_a_word_like_count(tmp_path, last_row):
    labels = last_row.partition(",")[2]
    (tmp_path / "a.csv").write_text(f"word,a,b\ncat,{labels}\ndog,{labels}\n{last_row}\n")
    assert len(read_rows(open_source(tmp_path / "a.csv"), ["a", "b"])) == 3


def test_totals_row_check_can_be_skipped(tmp_path):
    (tmp_path / "a.csv").write_text("word,a\nCat,1\nDog,2\nMean,2\n")
    with pytest.raises(fk.InputError, match="skip_checks="):
        read_rows(open_source(tmp_path / "a.csv"), ["a"])
    source = open_source(tmp_path / "a.csv", skip_checks="totals_row")
    for skipping_source in source, source.get_file_opener(0)():
        assert read_rows(skipping_source, ["a"]) == [["1"], ["2"], ["2"]]


def test_labels_that_resemble_headers_or_totals_are_kept(tmp_path):
    (tmp_path / "a.csv").write_text("A,B\nA,B\nB,A\nB,average\nA,average\naverage,average\n")
    assert fk.Ratings.from_wide(tmp_path / "a.csv", raters=["A", "B"]).n_items == 5


UNESCAPED_FIELDS = {
    "'-xK3": "-xK3",
    "'=1+1": "=1+1",
    "'+a": "+a",
    "'@a": "@a",
    "'\ta": "\ta",
    "'\ra": "\ra",
    "''=a": "'=a",
    "'''-": "''-",
    "'a": "'a",
    "''": "''",
    "a'=b": "a'=b",
    "a\n'=b": "a\n'=b",
    "-1e-3": "-1e-3",
}


def test_one_apostrophe_is_removed_from_escaped_fields_and_headers(tmp_path):
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("'=id", "''@b"), *((text, 1) for text in UNESCAPED_FIELDS)])
    source = open_source(tmp_path / "a.csv")
    [(_, rows)] = source.iter_row_batches([0], True)
    assert rows.columns == ["=id", "'@b"]
    assert rows["=id"].to_list() == list(UNESCAPED_FIELDS.values())


@pytest.mark.parametrize("batch_bytes", [1, 1 << 30])
def test_escaped_fields_are_found_in_any_block(tmp_path, batch_bytes):
    header = "'-id,'+label\n"
    (tmp_path / "a.csv").write_text(f"a,title\n{header}" + "q,x\n" * 50_000 + f"{header}'-xK3,x\n")
    source = open_source(tmp_path / "a.csv", expected_columns=["-id"])
    batches = source.iter_batches(source.find_columns(["-id", "+label"], ""), batch_bytes)
    assert pl.concat(ids.to_series() for ids, _ in batches).to_list() == ["q"] * 50_000 + ["-xK3"]


@pytest.mark.parametrize("batch_bytes", [1, 1 << 30])
def test_apostrophes_are_literal_in_a_column_that_has_an_unescaped_formula(tmp_path, batch_bytes):
    (tmp_path / "a.csv").write_text("a,b\n'-x,'-x\n" + "text,-3\n" * 20_000 + "-x,y\n")
    batches = list(open_source(tmp_path / "a.csv").iter_batches([0, 1], batch_bytes))
    assert [column.to_series()[0] for column in batches[0]] == ["'-x", "-x"]
    assert sum(len(batch[0]) for batch in batches) == 20_002
