"""Read the columns that each of several tables has for each role, so that they can be joined."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from fastkappa.errors import InputError
from fastkappa.judges.inputs.alignment import is_table, is_table_list
from fastkappa.judges.inputs.joining import RoleTable, join_tables
from fastkappa.judges.labels import JudgeLabels
from fastkappa.messages import Note, Option, format_reasons
from fastkappa.reading import pipeline
from fastkappa.reading.checks.sampling import (
    UNUSED_WEIGHT_CHECK,
    check_no_unused_weights,
    select_unused_weights,
)
from fastkappa.reading.options import ReadOptions
from fastkappa.reading.row_filter import filter_rows
from fastkappa.sources import is_paths
from fastkappa.sources.column import Column, concatenate_columns
from fastkappa.sources.source import Source, normalize_text
from fastkappa.sources.virtual_columns import FILE_NAME
from fastkappa.validation import as_list, check_choice

type _NamesByRole = Mapping[str, Any]
type _ColumnsByRole = dict[str, list[Column]]


def open_named_table(data: Any, names_by_role: _NamesByRole, options: ReadOptions) -> Source:
    """Open all the rows of a table. ``names_by_role`` has each parameter's columns."""
    for role, names in names_by_role.items():
        if not _are_column_names(names):
            raise InputError(
                t"With {Option('data')}, {Option(role)} takes column names, not a "
                t"{type(names).__name__} of values."
            )
    is_wide = "human" in names_by_role and options.rater is None
    return pipeline.open_data(data, names_by_role, options, is_wide=is_wide)


def join_data(
    data: Any,
    options: ReadOptions,
    names: dict[str, Any],
    weight_role: str,
    needs_weight_check: bool,
) -> tuple[JudgeLabels, _ColumnsByRole]:
    """Read from each table of ``data`` those of the named columns that it has, and join them."""
    names |= {"item": options.item, "rater": options.rater, "label": options.label}
    if options.rater is not None and options.label is None:  # The humans' labels are long.
        names["label"], names["human"] = names["human"], None
    elif options.label is not None and options.rater is None:
        raise InputError(t"{Option('label')} needs {Option('rater')}, the column of raters.")
    # Files get distinct names only if they are opened together.
    needs_file_names = is_paths(data) and any(FILE_NAME in as_list(n) for n in names.values())
    tables = data if is_table_list(data) and not needs_file_names else [data]
    sources = [open_named_table(table, names, options) for table in tables]
    selections = [_select_columns(source, names) for source in sources]
    is_long = names["rater"] is not None
    for role, role_names in names.items():
        for name in () if is_long and role in ("human", "judge") else as_list(role_names):
            _check_column_exists(sources, name, role)
    if is_long and not any(selection["rater"] for selection in selections):
        raise InputError(t"No table has both the {Option('rater')} and {Option('label')} columns.")
    if needs_weight_check:
        for source, selection in zip(sources, selections, strict=True):
            selection[UNUSED_WEIGHT_CHECK] = select_unused_weights(source, names)
    rater_names = {r: as_list(names[r]) for r in ("human", "judge") if as_list(names[r])}
    return _join_sources(
        sources, selections, rater_names if is_long else {}, options, weight_role, []
    )


def join_sides(
    human: Any, judges: Mapping[str, Any], sample_weight: Any, options: ReadOptions
) -> JudgeLabels:
    """Join a table of humans with those of judges. Each column that has no role is a rater."""
    names = {role: getattr(options, role) for role in ("item", "rater", "label", "by", "cluster")}
    names["sample_weight"] = None if sample_weight is False else sample_weight
    sources, selections = [], []
    for parameter, data in {"human": human, **judges}.items():
        if not is_table(data):
            raise InputError(
                t"With {Option('item')} and no {Option('data')}, {Option(parameter)} must be a "
                t"table that has the id column."
            )
        source = open_named_table(data, names, options)
        selection = _select_columns(source, names)
        unused_weights = select_unused_weights(source, names)
        selection |= {UNUSED_WEIGHT_CHECK: unused_weights * (sample_weight is None)}
        used_names = {*unused_weights, *(name for used in selection.values() for name in used)}
        raters = [name for name in source.column_names if name not in used_names]
        if parameter != "human" and selection["rater"]:
            raise InputError(t"For long data that has judges, pass the table as {Option('data')}.")
        selection["human"] = raters if parameter == "human" and not selection["rater"] else []
        selection["judge"] = raters if parameter != "human" else []
        if not (selection["human"] or selection["judge"] or selection["rater"]):
            raise InputError(t"The table of {Option(parameter)} has no column of labels.")
        sources.append(source)
        selections.append(selection)
    for role, role_names in names.items():
        for name in as_list(role_names):
            _check_column_exists(sources, name, role)
    sides = ["human", *judges]
    return _join_sources(sources, selections, {"judge": []}, options, "sample_weight", sides)[0]


def _join_sources(
    sources: list[Source],
    selections: list[dict[str, list[str]]],
    rater_names: Mapping[str, list[Any]],
    options: ReadOptions,
    weight_role: str,
    sides: list[str],
) -> tuple[JudgeLabels, _ColumnsByRole]:
    """``sides`` has the parameter that each source came from, if they are not all of ``data``."""
    check_choice("duplicates", options.duplicates, [None, "first", "last", "union"])
    tables: dict[Any, list[RoleTable]] = {}
    filters = _create_row_filters(sources, options.where)
    for index, (source, selection) in enumerate(zip(sources, selections, strict=True)):
        if {role for role, names in selection.items() if names} <= {"item", UNUSED_WEIGHT_CHECK}:
            raise InputError(
                t"{source.display_name} has none of the named columns but the ids. Its columns are "
                t"{source.column_names:values}.",
                check="file_columns",
            )
        table = _read_role_table(source, selection, filters[index])
        check_no_unused_weights(table.columns.pop(UNUSED_WEIGHT_CHECK, []), weight_role)
        table.columns["weight"] = table.columns.pop(weight_role, [])
        raters = table.columns["human"] or table.columns["judge"]
        # The parameter names its only column, unless that is the judge of a validation.
        if sides and sides[index] != "judge" and len(raters) == 1:
            raters[0] = replace(raters[0], name=sides[index])
        key = [[normalize_text(c.name) for c in columns] for columns in table.columns.values()]
        tables.setdefault((repr(key), table.is_kept is None), []).append(table)
    labels, columns = join_tables(
        list(map(_concatenate_tables, tables.values())),
        rater_names,
        options,
        has_renamed_judges=len(sides) > 2,
    )
    read_notes = [*labels.read_notes]
    for source in sources:
        if skipped_counts := +source.skipped_row_counts:
            reasons = format_reasons(skipped_counts)
            text = t"Of the lines of {source.display_name}, left out {reasons}."
            read_notes.append(Note("rows_left_out", text))
        read_notes += source.notes
    return replace(labels, read_notes=tuple(read_notes)), columns


def _find_columns(source: Source, name: Any, role: str) -> list[str]:
    """Return the columns that a name or a wildcard selects, which may be none."""
    try:
        return [source.column_names[index] for index in source.find_columns([name], role)]
    except InputError as error:
        if error.check is not None:
            raise
        return []


def _select_columns(source: Source, names_by_role: _NamesByRole) -> dict[str, list[str]]:
    """Return those of each role's columns that the table has. It must have the ids."""
    source.find_columns(names_by_role["item"], "item")
    selection = {
        role: [column for name in as_list(names) for column in _find_columns(source, name, role)]
        for role, names in names_by_role.items()
    }
    if not (selection["rater"] and selection["label"]):
        selection["rater"], selection["label"] = [], []
    for role in "human", "judge":
        # A judge's own table may call its column what the humans' long table calls theirs.
        selection[role] = [n for n in selection.get(role, ()) if n not in selection["label"]]
        if overlap := [name for name in selection[role] if name in selection["item"]]:
            raise InputError(
                t"Column {overlap[0]:column} cannot be both {Option(role)} and {Option('item')}."
            )
    return selection


def _check_column_exists(sources: list[Source], name: Any, role: str) -> None:
    if any(_find_columns(source, name, role) for source in sources):
        return
    names = list(dict.fromkeys(column for source in sources for column in source.column_names))
    # This raises the usual error, which lists the columns and suggests the nearest.
    (sources[0] if len(sources) == 1 else Source(names)).find_columns([name], role)


def _create_row_filters(sources: list[Source], where: Any) -> list[Any]:
    """Return ``filter_rows`` of each table that has the columns which ``where`` tests, or None."""
    filters, errors = [], []
    for source in sources:
        try:
            filters.append(None if where is None else filter_rows(source, where))
        except InputError as error:
            filters.append(None)
            errors.append(error)
    if len(errors) == len(sources):
        raise errors[0]
    return filters


def _read_role_table(source: Source, selection: dict[str, list[str]], row_filter: Any) -> RoleTable:
    tested = [source.column_names[i] for i in row_filter.input_indices] if row_filter else []
    columns = source.read_roles({**selection, "where": tested})
    if not len(columns["item"][0]):
        raise pipeline.create_no_rows_error(source)
    tested_columns = columns.pop("where")
    return RoleTable(columns, row_filter.transform(tested_columns).rows if row_filter else None)


def _concatenate_tables(tables: list[RoleTable]) -> RoleTable:
    """Concatenate tables that have the same columns."""
    columns = {
        role: [
            concatenate_columns(chunks, chunks[0].name)
            for chunks in zip(*(table.columns[role] for table in tables), strict=True)
        ]
        for role in tables[0].columns
    }
    masks = [table.is_kept for table in tables if table.is_kept is not None]
    return RoleTable(columns, np.concatenate(masks) if masks else None)


def _are_column_names(names: Any) -> bool:
    return names is None or all(
        isinstance(name, str | Integral)
        for name in (names if isinstance(names, list | tuple | range) else [names])
    )
