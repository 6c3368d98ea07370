"""Join tables of humans' and judges' labels by item id. Each may be wide or long."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np

from fastkappa._typing import BoolArray, IntArray
from fastkappa.errors import InputError, omit_row_numbers
from fastkappa.judges.inputs.ids import create_unmatched_ids_error, encode_ids, take_rows
from fastkappa.judges.inputs.label_rows import LabelRows, encode_label_rows, list_rater_names
from fastkappa.judges.labels import DESIGN_ROLES, JudgeLabels
from fastkappa.messages import Note, Option
from fastkappa.ratings.ids import IdColumns
from fastkappa.reading.checks.rows import check_constant_within_items
from fastkappa.reading.derived import select_rows
from fastkappa.reading.options import ReadOptions
from fastkappa.sources.column import Column, concatenate_columns
from fastkappa.sources.source import normalize_text

LABEL_ROLES = ("item", "rater", "label", "human", "judge")


class RoleTable(NamedTuple):
    """A table's columns by role, and the rows that ``where`` keeps, if it tests this table.

    The roles "human" and "judge" have a column for each rater. "rater" and "label" are long data.
    """

    columns: dict[str, list[Column]]
    is_kept: BoolArray | None = None


def join_tables(
    tables: list[RoleTable],
    rater_names: Mapping[str, list[Any]],
    options: ReadOptions,
    *,
    has_renamed_judges: bool,
) -> tuple[JudgeLabels, dict[str, list[Column]]]:
    """Return the labels of every id, and the other roles' columns with a value for each.

    ``rater_names`` has the "human" and "judge" names to find among the raters of long data. With
    no "human" key, every rater who is not a judge is a human. ``has_renamed_judges`` means that
    parameters name the judges, so that a human may have the same name.
    """
    # One id in two groups is two items, if every table says which group it means.
    key_roles = ["item", *(["by"] if _all_have_groups(tables) else [])]
    tables, read_notes = _apply_row_filters(tables, key_roles)
    item_codes, item_count = _encode_keys(tables, key_roles)
    humans, judges = list[LabelRows](), list[LabelRows]()
    for table, codes in zip(tables, item_codes, strict=True):
        id_columns = [column for role in key_roles for column in table.columns[role]]
        for role, label_rows in ("human", humans), ("judge", judges):
            label_rows += [
                LabelRows(column, id_columns, codes, np.zeros(len(codes), np.int8), [column.name])
                for column in table.columns[role]
            ]
        if table.columns["rater"]:
            sides, notes = _split_long_rows(table, id_columns, codes, rater_names)
            humans, judges, read_notes = humans + sides[0], judges + sides[1], read_notes + notes
    _check_names_were_found(tables, {"human": humans, "judge": judges}, rater_names)
    if not has_renamed_judges:
        check_disjoint_names(list_rater_names(humans), list_rater_names(judges))
    read_notes.append(matches := _count_matched_ids(humans, judges, item_count))
    has_unmatched_ids = matches.values["human_only_count"] * matches.values["judge_only_count"] > 0
    labels = encode_label_rows(
        humans, judges, item_count, options, has_unmatched_ids=has_unmatched_ids
    )
    columns = {
        role: _read_item_values(tables, item_codes, item_count, role, role in key_roles)
        for role in tables[0].columns
        if role not in LABEL_ROLES
    }
    with omit_row_numbers():
        labels = labels.add_design({role: columns.get(role, []) for role in DESIGN_ROLES})
    return replace(labels, read_notes=tuple(read_notes)), columns


def _all_have_groups(tables: list[RoleTable]) -> bool:
    counts = {len(table.columns.get("by", ())) for table in tables}
    return len(counts) == 1 and counts != {0}


def _encode_keys(tables: list[RoleTable], key_roles: list[str]) -> tuple[list[IntArray], int]:
    id_tables = [table.columns["item"] for table in tables]
    if "by" in key_roles:  # A blank is a group, and is not an id.
        groups, _ = encode_ids([table.columns["by"] for table in tables], blank_is_id=True)
        id_tables = [[*ids, Column("", [g])] for ids, g in zip(id_tables, groups, strict=True)]
    return encode_ids(id_tables)


def _apply_row_filters(
    tables: list[RoleTable], key_roles: list[str]
) -> tuple[list[RoleTable], list[str]]:
    """Apply ``where``. An item that it removes from one table is removed from the others too.

    Otherwise a condition on the judge's table would turn items into missing predictions.
    """
    row_count = sum(len(table.columns["item"][0]) for table in tables)
    if all(table.is_kept is None for table in tables):
        return tables, [Note("rows_read", t"Read {row_count:count row}.")]
    item_codes, item_count = _encode_keys(tables, key_roles)
    is_removed = np.zeros(item_count + 1, bool)  # The last element is for blank ids.
    for table, codes in zip(tables, item_codes, strict=True):
        if table.is_kept is not None:
            has_kept_row = np.zeros(item_count + 1, bool)
            has_kept_row[codes[table.is_kept]] = True
            is_removed[codes] |= ~has_kept_row[codes]
    filtered_tables = []
    for (columns, is_kept), codes in zip(tables, item_codes, strict=True):
        rows = ~is_removed[codes] & (True if is_kept is None else is_kept)
        filtered_tables.append(
            RoleTable({role: [select_rows(c, rows) for c in cs] for role, cs in columns.items()})
        )
    kept_count = sum(len(table.columns["item"][0]) for table in filtered_tables)
    if not kept_count:
        raise InputError(t"{Option('where')} leaves no row.", check="no_rows")
    removed_count = row_count - kept_count
    text = t"Of {row_count:count row} read, left out {removed_count:,} by {Option('where')}."
    return filtered_tables, [Note("rows_left_out", text)]


def _match_raters(names: list[str], patterns: list[Any]) -> list[int]:
    """Return the indices of the raters that the patterns name, in the order of the patterns."""
    indices: list[int] = []
    for pattern in map(str, patterns):
        key = normalize_text(pattern).replace("[", "[[]").replace("?", "[?]")
        matches = (i for i, name in enumerate(names) if fnmatchcase(normalize_text(name), key))
        indices += [names.index(pattern)] if pattern in names else matches
    return list(dict.fromkeys(indices))


def _list_raters(table: RoleTable) -> tuple[IntArray, list[str]]:
    if len(table.columns["rater"]) != 1 or len(table.columns["label"]) != 1:
        raise InputError(
            t"{Option('rater')} and {Option('label')} each take one column here. For several "
            t"criteria, give each its own rows and name their column in {Option('by')}."
        )
    codes, ids = IdColumns(table.columns["rater"]).encode()
    return codes, list(map(str, ids.to_series()))


def _split_long_rows(
    table: RoleTable,
    id_columns: list[Column],
    item_codes: IntArray,
    rater_names: Mapping[str, list[Any]],
) -> tuple[list[list[LabelRows]], list[str]]:
    """Return the rows of the humans and those of the judges, with a note on any others."""
    rater_codes, names = _list_raters(table)
    judge_codes = _match_raters(names, rater_names["judge"])
    human_codes = [code for code in range(len(names)) if code not in judge_codes]
    if "human" in rater_names:
        human_codes = _match_raters(names, rater_names["human"])
    sides, other_count = [], len(rater_codes)
    for codes in human_codes, judge_codes:
        index_by_code = np.full(len(names) + 1, -1, np.int32)
        index_by_code[codes] = np.arange(len(codes))
        indices = index_by_code[rater_codes]
        rows = indices >= 0
        column, *ids = (select_rows(c, rows) for c in (*table.columns["label"], *id_columns))
        side_names = [names[code] for code in codes]
        sides.append([LabelRows(column, ids, item_codes[rows], indices[rows], side_names)])
        other_count -= len(column)
    text = t"Left out {other_count:count row} whose rater is neither a human nor a judge."
    notes: list[str] = [Note("other_raters", text)] if other_count > 0 else []
    return [side if side[0].rater_names else [] for side in sides], notes


def _check_names_were_found(
    tables: list[RoleTable],
    sides: Mapping[str, list[LabelRows]],
    rater_names: Mapping[str, list[Any]],
) -> None:
    names = {role: list_rater_names(side) for role, side in sides.items()}
    for role, found_names in names.items():
        for name in rater_names.get(role, ()):
            if not _match_raters(found_names, [name]):
                raters = [n for t in tables if t.columns["rater"] for n in _list_raters(t)[1]]
                raise InputError(
                    t"{Option(role)} names {name:value}, which is neither a column nor one of the "
                    t"raters, {raters:values}.",
                    check="unknown_rater",
                )
    if not names["human"]:
        raise InputError(t"Every rater is in {Option('judge')}, so there are no human labels.")


def check_disjoint_names(human_names: list[str], judge_names: list[str]) -> None:
    """Raise if a judge is a human too, and so would be its own reference."""
    if common_names := sorted(set(human_names) & set(judge_names)):
        raise InputError(
            t"{common_names:values} cannot be both {Option('human')} and {Option('judge')}. If the "
            t"two sides' files have the same column, pass it as {Option('label')}, with "
            t"{Option('item')}, {Option('rater', '_file')}, and the judge's file as "
            t"{Option('judge')}.",
            check="judge_among_humans",
        )


def _count_matched_ids(humans: list[LabelRows], judges: list[LabelRows], item_count: int) -> Note:
    has_rows = np.zeros((2, item_count + 1), bool)
    for side_has_rows, side in zip(has_rows, (humans, judges), strict=True):
        for rows in side:
            side_has_rows[rows.item_codes] = True
    is_human, is_judge = has_rows[:, :-1]
    if not (matched_count := int(np.count_nonzero(is_human & is_judge))):
        human_ids, judge_ids = (
            side[0].id_columns[0].to_series().head(2).to_list() for side in (humans, judges)
        )
        raise create_unmatched_ids_error(human_ids, judge_ids)
    human_only_count, judge_only_count = (int(n) - matched_count for n in has_rows[:, :-1].sum(1))
    return Note(
        "matched_ids",
        t"Matched {matched_count:count item} by id. Only the humans have {human_only_count:,} "
        t"more, and only the judges {judge_only_count:,}.",
    )


def _read_item_values(
    tables: list[RoleTable], item_codes: list[IntArray], item_count: int, role: str, is_key: bool
) -> list[Column]:
    """Return a role's columns with a value for each item, from the first table that has the item.

    A design column must be constant within an item. Of any other, the item's first row counts.
    """
    results = []
    names = {normalize_text(c.name): c.name for table in tables for c in table.columns[role]}
    for key, name in names.items():
        occurrences = [
            (column, table.columns["item"], codes)
            for table, codes in zip(tables, item_codes, strict=True)
            for column in table.columns[role]
            if normalize_text(column.name) == key
        ]
        item_rows, offset = np.full(item_count + 1, -1), 0
        for column, id_columns, codes in occurrences:
            first_rows = np.full(item_count + 1, -1)
            first_rows[codes[::-1]] = np.arange(len(codes))[::-1]
            if role in DESIGN_ROLES and not is_key:
                ids, rows = IdColumns([column]), np.flatnonzero(codes >= 0)
                rows = rows[first_rows[codes[rows]] != rows]
                if len(rows):
                    check_constant_within_items(
                        ids.encode()[0],
                        ids.display_name,
                        rows,
                        first_rows[codes[rows]],
                        IdColumns(id_columns),
                    )
            is_new = (item_rows < 0) & (first_rows >= 0)
            item_rows[is_new] = first_rows[is_new] + offset
            offset += len(codes)
        values = concatenate_columns([column for column, _, _ in occurrences], name)
        results.append(take_rows(values, item_rows[:-1]))
    return results
