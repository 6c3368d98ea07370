"""JSON documents."""

import gc
import json

import polars as pl
import pytest

import fastkappa as fk
from fastkappa.sources import open_source
from tests.sources.examples import CLEAN, NOMINAL_ALPHA, WIDE, compute_alpha

pytestmark = pytest.mark.usefixtures("either_size")

RECORDS = CLEAN.to_dicts()


def write_json(tmp_path, document):
    (tmp_path / "a.json").write_text(
        document if isinstance(document, str) else json.dumps(document)
    )
    return tmp_path / "a.json"


def group_records(key_name):
    return {key: group.drop(key_name).to_dicts() for (key,), group in CLEAN.group_by(key_name)}


@pytest.mark.parametrize(
    ("template", "column_name"), [("{}", "a"), ('[{{"b": {}}}]', "a.b"), ('{{"b": [{}]}}', "a.b")]
)
def test_large_integer_beside_a_float_is_exact(tmp_path, template, column_name):
    texts = [str(2**53 + 1), str(2**53), "1.5"]
    records = ",".join(f'{{"a": {template.format(text)}, "c": 0.5}}' for text in texts)
    source = open_source(write_json(tmp_path, f"[{records}]"))
    ids, floats = source.read_columns(source.find_columns([column_name, "c"], ""))
    assert ids.to_series().to_frame().select(pl.first().explode()).to_series().to_list() == texts
    assert floats.to_series().to_list() == [0.5] * 3


@pytest.mark.parametrize("text", ['{"ann": {"q1": "x"}} null', '[{"label": "x"}, null]'])
def test_value_outside_the_records_raises(tmp_path, text):
    with pytest.raises(fk.InputError, match=r"a\.json' holds 'null' outside its records"):
        open_source(write_json(tmp_path, text))


@pytest.mark.parametrize(
    ("document", "prefix"),
    [
        ({"name": "demo", "rows": RECORDS}, ""),
        ({"name": "demo", "rows": RECORDS}, "rows."),
        ({"label": "demo", "rows": RECORDS}, ""),
        ({"fields": [{"name": "item"}], "rows": RECORDS}, ""),
        ({"train": RECORDS[:2], "test": RECORDS}, "test."),
        ({"status": "ok", "data": {"rows": RECORDS}}, ""),
        ({"status": "ok", "data": {"rows": RECORDS}}, "data.rows."),
        ({"version": 1, "data": dict(enumerate(RECORDS))}, ""),
        (dict(enumerate(RECORDS)), ""),
        ({**CLEAN.to_dict(as_series=False), "meta": [{"a": 1}] * len(CLEAN)}, ""),
    ],
)
def test_records_are_found_in_an_object(tmp_path, document, prefix):
    names = {role: prefix + role for role in ("item", "rater", "label")}
    value = compute_alpha(write_json(tmp_path, document), **names).value
    assert value == pytest.approx(NOMINAL_ALPHA)


def test_several_record_lists_raise_and_the_advice_works(tmp_path):
    path = write_json(tmp_path, group_records("rater"))
    with pytest.raises(fk.InputError, match=r"lists of records under the keys.*'_index'"):
        compute_alpha(path)
    assert compute_alpha(path, rater="_index").value == pytest.approx(NOMINAL_ALPHA)


def test_keys_are_item_ids(tmp_path):
    path = write_json(tmp_path, {k: {"votes": v} for k, v in group_records("item").items()})
    value = compute_alpha(path, item="_index", rater="votes.rater", label="votes.label").value
    assert value == pytest.approx(NOMINAL_ALPHA)
    path = write_json(tmp_path, {row.pop("item"): row for row in WIDE.to_dicts()})
    ratings = fk.Ratings.from_wide(path, raters=WIDE.columns[1:])
    value = fk.krippendorff_alpha(ratings, level="nominal", ci=None).value
    assert value == pytest.approx(NOMINAL_ALPHA)


@pytest.mark.parametrize(
    "text",
    [
        '[{"item": 1, "rater": "a", "label": "x", "label": "y"}]',
        '{"item": [1], "rater": ["a"], "label": ["x"], "label": ["y"]}',
        '{"rows": [{"item": 1, "rater": "a", "label": "x"}], "rows": [{"item": 2}]}',
    ],
)
def test_repeated_key_raises(tmp_path, text):
    with pytest.raises(fk.InputError, match="twice"):
        compute_alpha(write_json(tmp_path, text))


@pytest.mark.parametrize(
    "values", [[[{"a": 1}], [], None], ["none", {"a": [1.5]}, 3], [[[0, 1]], [[2, 3]], []]]
)
def test_containers_are_json_text(tmp_path, values):
    source = open_source(write_json(tmp_path, [{"field": value} for value in values]))
    (column,) = source.read_columns([source.find_column("field", "")])
    assert column.is_json
    assert [text and json.loads(text) for text in column.to_series()] == values


def test_nesting_past_the_parser_limit_raises(tmp_path):
    path = write_json(tmp_path, '[{"a":' + "[" * 10**6 + "]" * 10**6 + "}]")
    with pytest.raises(fk.InputError, match="nested too deeply"):
        open_source(path)


def test_fields_and_types_are_inferred_from_every_record(tmp_path):
    records = [{"id": index, "tags": {"a": 1, "b": "x"}} for index in range(1000)]
    records[300]["tags"] = {"b": "y", "a": 2}
    records[-1] |= {"id": "last", "late": True}
    (tmp_path / "a.json").write_text(json.dumps(records))
    source = open_source(tmp_path / "a.json")
    assert source.column_names == ["id", "tags.a", "tags.b", "late"]
    dtypes = [column.to_series().dtype for column in source.read_columns(range(4))]
    assert dtypes == [pl.String, pl.Int64, pl.String, pl.Boolean]
    assert gc.isenabled()
