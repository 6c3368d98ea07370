"""Globs, directories and standard input."""

import os
import signal
import subprocess
import sys

import pytest

import fastkappa as fk
from fastkappa.sources import open_source
from tests.sources.examples import (
    CLEAN,
    NOMINAL_ALPHA,
    WRITERS,
    compute_alpha,
    read_rows,
    write_files,
)
from tests.tables import LONG

pytestmark = pytest.mark.usefixtures("either_size")


def test_globs_and_directories_add_partition_columns(tmp_path):
    for index, ((rater,), group) in enumerate(CLEAN.group_by("rater")):
        (tmp_path / f"rater={rater}").mkdir()
        group = group.drop("rater")[:, ::-1] if index else group.drop("rater").rename(str.upper)
        (group.write_csv if index else group.write_parquet)(
            tmp_path / f"rater={rater}/part.{'csv' if index else 'parquet'}"
        )
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".hidden.csv").write_text("junk")
    for data in tmp_path, str(tmp_path / "*/part.*"), sorted(tmp_path.glob("*/part.*")):
        assert compute_alpha(data).value == pytest.approx(NOMINAL_ALPHA)


def test_only_keys_below_the_given_path_are_default_columns(tmp_path):
    root = tmp_path / "run=7"
    write_files(root, {"k=1/a.csv": "label\nx\n", "k=2/a.csv": "label\ny\n"})
    for data in root, root / "*/a.csv", root / "k=*", root / "**/*.csv":
        source = open_source(data)
        assert (source.column_names, source.partition_keys) == (["label", "k"], ["k"])
    for data in root / "k=1", root / "k=1/a.csv", root / "k=1/*.csv":
        assert open_source(data).column_names == ["label"]
    source = open_source([root / "k=1/a.csv", root / "k=2/a.csv"])
    assert read_rows(source, ["*", "k"]) == [["x", "1"], ["y", "2"]]
    assert source.column_names == ["label"]


def test_partition_keys_and_values_are_url_decoded(tmp_path):
    values = {"a%2Fb%3Dc+d": "a/b=c+d", "__HIVE_DEFAULT_PARTITION__": None}
    write_files(tmp_path, {f"rater%20id={value}/a.csv": "label\nx\n" for value in values})
    assert {row[0] for row in read_rows(open_source(tmp_path), ["rater id"])} == {*values.values()}


DATA_NAMES = ["000000_0", "a.CSV", "a.csv.txt", "b.txt", "c.2026-01-01", "d.dat", "_k=1/e.tsv"]
OTHER_NAMES = ["a.csv.bak", "a.csv~", "a.csv.2", "a.bak", "README.txt", "plot.png", "_SUCCESS"]
OTHER_NAMES += [".a.csv", "~$a.xlsx"]


def test_directory_is_read_except_for_reported_files(tmp_path):
    write_files(tmp_path, dict.fromkeys(DATA_NAMES + OTHER_NAMES, "label\nx\n"))
    expected = sorted([name] for name in DATA_NAMES)
    (tmp_path / "empty.csv").touch()
    source = open_source(tmp_path)
    assert sorted(read_rows(source, ["_file"])) == expected
    [note] = source.notes
    assert all(repr(name) in note for name in [*OTHER_NAMES, "empty.csv"])


def test_glob_skips_backups_unless_it_matches_nothing_else(tmp_path):
    write_files(tmp_path, dict.fromkeys(["a.csv", "a.csv.bak", "old/a.csv"], "label\nx\n"))
    source = open_source(tmp_path / "*")
    assert read_rows(source, ["_file"]) == [["a.csv"]]
    assert "'a.csv.bak', 'old'" in source.notes[0]
    assert read_rows(open_source(tmp_path / "*.bak"), ["_file"]) == [["a.csv.bak"]]


def test_symbolic_links_are_followed(tmp_path):
    write_files(tmp_path, {"table/k=1/a.csv": "label\nx\n", "elsewhere/a.csv": "label\ny\n"})
    (tmp_path / "table/k=2").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "table/k=1/cycle").symlink_to(tmp_path / "table")
    assert read_rows(open_source(tmp_path / "table"), ["k", "label"]) == [["1", "x"], ["2", "y"]]
    (tmp_path / "table/k=3").symlink_to(tmp_path / "unmounted")
    with pytest.raises(fk.InputError, match="k=3"):
        open_source(tmp_path / "table")


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["README.md"], "contains no data file. It has only 'README.md'"),
        (["a.csv", ".hoodie/commit"], "Hudi"),
        (["data/a.csv", "metadata/v1.metadata.json"], "Iceberg"),
    ],
)
def test_directory_that_is_no_plain_table_raises(tmp_path, names, cause):
    write_files(tmp_path, dict.fromkeys(names, "label\nx\n"))
    with pytest.raises(fk.InputError, match=cause):
        open_source(tmp_path)


def test_natural_file_order_resolves_duplicates(tmp_path):
    for number, label in (2, "no"), (10, "yes"):
        (tmp_path / f"part-{number}.csv").write_text(f"item,rater,label\n1,x,{label}\n1,y,yes\n")
    for rule, expected in ("first", 0), ("last", 1):
        ratings = fk.Ratings.from_long(tmp_path, **LONG, duplicates=rule)
        assert fk.percent_agreement(ratings).value == expected
    with pytest.raises(fk.InputError, match="twice"):
        compute_alpha([tmp_path / "part-2.csv"] * 2)


@pytest.mark.parametrize("name", WRITERS)
def test_format_is_detected_on_standard_input(tmp_path, monkeypatch, name):
    WRITERS[name](CLEAN, tmp_path / name)
    with open(tmp_path / name) as file:
        monkeypatch.setattr(sys, "stdin", file)
        source = open_source("-")
    for _ in range(2):
        assert compute_alpha(source).value == pytest.approx(NOMINAL_ALPHA)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_killed_process_leaves_no_copy_of_piped_input(tmp_path, signal_number):
    command = [sys.executable, "-c", "from fastkappa.sources import open_source; open_source('-')"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        # This exceeds the pipe's capacity, so the write returns only once copying has begun.
        process.stdin.write(b"1,a,x\n" * 500_000)
        process.stdin.flush()
        process.send_signal(signal_number)
        assert process.wait() == -signal_number
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("is_redirected", [False, True])
def test_input_file_is_recognized_by_any_name(tmp_path, monkeypatch, is_redirected):
    path = tmp_path / "a.csv"
    CLEAN.write_csv(path)
    CLEAN.write_csv(tmp_path / "copy.csv")
    (tmp_path / "hard.csv").hardlink_to(path)
    (tmp_path / "symbolic.csv").symlink_to(path)
    with path.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        source = open_source("-" if is_redirected else path)
        names = ["a.csv", "hard.csv", "symbolic.csv", "copy.csv", "absent.csv"]
        assert [name for name in names if source.is_input_file(tmp_path / name)] == names[:3]
    assert not open_source(CLEAN).is_input_file(path)


@pytest.mark.parametrize(
    "name", ["b - Copy.csv", "b - Copy (2).csv", "b copy 2.csv", "Copy of b.csv", "b (1).csv"]
)
def test_copy_beside_its_original_is_refused(name, tmp_path):
    for file_name in "b.csv", name:
        (tmp_path / file_name).write_text("r1,r2\nx,x\ny,x\ny,y\n")
    with pytest.raises(fk.InputError, match=r"is a copy of 'b\.csv'"):
        fk.cohen_kappa(tmp_path)
    (tmp_path / "b.csv").unlink()
    assert fk.cohen_kappa(tmp_path).n_items == 3


def test_numbered_downloads_with_other_rows_are_read(tmp_path):
    (tmp_path / "b.csv").write_text("r1,r2\nx,x\ny,x\ny,y\n")
    (tmp_path / "b (1).csv").write_text("r1,r2\nx,x\nx,y\ny,y\n")
    assert fk.cohen_kappa(tmp_path).n_items == 6
