"""The path from data and ``ReadOptions`` to encoded ratings.

A table passes through these stages:

1. ``open_table`` opens its source, derives from it the rows that ``where`` keeps and the rewritten
   labels, and assigns columns to roles. It reads no ratings, so this is where anything that depends
   only on the options and the column names belongs.
2. ``batch.loading.load_ratings`` reads the columns that the resulting ``Layout`` selects, whole or
   in partitions.
3. ``Layout.encode`` checks and encodes each partition. It may run on another machine, so all that
   it needs is in the ``Layout``.
4. ``finish_reading`` reports what the source and its transforms left out, and then checks the
   unused columns.

Arrays, pairs of label sequences and confusion tables are always in memory, and have no roles to
assign. The ``read_*`` functions encode them directly, unless an option needs a table.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, cast

import numpy as np

from fastkappa.errors import InputError, omit_row_numbers
from fastkappa.messages import Note, Option, format_reasons, get_note_code
from fastkappa.ratings.encoded import EncodedRatings, RowCounts
from fastkappa.reading.checks.registry import parse_check_names, run_checks
from fastkappa.reading.checks.sampling import (
    UNUSED_FREQUENCY_CHECK,
    UNUSED_WEIGHT_CHECK,
    find_frequency_column,
    find_weight_column,
)
from fastkappa.reading.checks.stages import ArrayStage, LoadedStage, TableStage
from fastkappa.reading.derived import DerivedSource, has_shifted_rows
from fastkappa.reading.design import Design, attach_value_columns, drop_zero_frequencies
from fastkappa.reading.item_ids import ROW_ID_ROLE, align_to_index, has_ids, select_implicit_ids
from fastkappa.reading.labels import LabelRules
from fastkappa.reading.layouts.confusion import encode_confusion_table
from fastkappa.reading.layouts.counts import CountsLayout
from fastkappa.reading.layouts.lists import ListsLayout, parse_lists
from fastkappa.reading.layouts.long import NO_LABEL_REASON, LongLayout
from fastkappa.reading.layouts.wide import WideLayout, encode_array, encode_rater_columns
from fastkappa.reading.options import ReadOptions
from fastkappa.reading.rater_template import get_template, match_template
from fastkappa.reading.roles import (
    DESIGN_ROLES,
    Layout,
    LayoutKind,
    assign_roles,
    get_value_columns,
    list_unassigned_columns,
)
from fastkappa.reading.row_filter import filter_rows
from fastkappa.reading.transforms import (
    UNMATCHED_REASON,
    LabelTransform,
    count_unmatched_labels,
    get_left_out_rows,
)
from fastkappa.sources import is_paths, open_source
from fastkappa.sources.column import Column
from fastkappa.sources.conversion import to_column
from fastkappa.sources.frames import InMemorySource, get_row_length, open_frame
from fastkappa.sources.headers import is_rater_name_header
from fastkappa.sources.row_ids import RowIds, align_by_id
from fastkappa.sources.source import Source
from fastkappa.validation import as_list

MAX_ROW_COUNT = 2**31 - 1  # In one partition, because row indices have 32 bits.

_LAYOUT_TYPES: Mapping[LayoutKind, type[Layout]] = frozendict(
    {layout.kind: layout for layout in (LongLayout, WideLayout, CountsLayout, ListsLayout)}
)
_LABEL_ROLES = ("label", "multilabel", "raters")


def open_data(
    data: Any, selectors: Mapping[str, Any], options: ReadOptions, *, is_wide: bool
) -> Source:
    """Open a table's source. ``selectors`` has the column names that each role is given."""
    column_names = [
        name
        for selector in selectors.values()
        if isinstance(selector, str | list | tuple)
        for name in as_list(selector)
    ]
    return open_source(
        data,
        encoding=options.encoding,
        header=options.header,
        sheet=options.sheet,
        expected_columns=column_names,
        wide=is_wide,
        skip_checks=options.skip_checks and parse_check_names(options.skip_checks),
    )


def open_table(data: Any, kind: LayoutKind, options: ReadOptions) -> tuple[Source, Layout]:
    """Open a table, and return it with the ``Layout`` that encodes any partition of it."""
    layout_type = _LAYOUT_TYPES[kind]
    layout_type.validate_options(options)
    selectors = {role: getattr(options, role) for role in (*layout_type.role_names, *DESIGN_ROLES)}
    if template := get_template(options.raters):
        selectors["raters"] = None
    elif options.item_columns is not None:
        selectors["raters"] = options.item_columns
    source = open_data(data, selectors, options, is_wide=kind == "wide")
    if options.item_columns is not None:  # An error must name this option, and not its role.
        source.find_columns(options.item_columns, "item_columns")

    selectors |= {role: align_to_index(data, selectors[role], role) for role in DESIGN_ROLES}
    value_columns = get_value_columns(selectors)
    if not options.has_rater_rows and (options.where is not None or options.frequency is not None):
        source, names_by_role = attach_value_columns(source, value_columns)
        selectors, value_columns = selectors | names_by_role, {}
    selectors = {role: value for role, value in selectors.items() if role not in value_columns}
    selectors |= _select_implicit_columns(source, kind, options)
    default_role = layout_type.default_role
    if template or (default_role is not None and selectors[default_role] is not None):
        default_role = None

    fields: dict[str, Any] = {}
    if template:
        named = {i for role, names in selectors.items() for i in source.find_columns(names, role)}
        questions = match_template(source, template, named)
        names = source.column_names
        selectors["raters"] = [names[i] for columns in questions.values() for i in columns.values()]
        fields["raters_by_question"] = {name: list(raters) for name, raters in questions.items()}
    if options.where is not None:
        source = filtered = filter_rows(source, options.where)
        if default_role is not None and not is_array(data):
            selectors |= _select_tested_columns(filtered, selectors, default_role, options)
    column_indices, roles = assign_roles(source, selectors, default_role)
    if options.weight is None and not options.has_rater_rows:
        unused_columns = {UNUSED_WEIGHT_CHECK: find_weight_column(source)}
        if kind == "wide" and options.frequency is None and not template:
            unused_columns[UNUSED_FREQUENCY_CHECK] = find_frequency_column(source)
        for check_name, index in unused_columns.items():
            if index is not None and check_name not in parse_check_names(options.skip_checks):
                _assign_unused_column(check_name, index, column_indices, roles, default_role)
    if frequency_positions := roles.get("frequency"):
        source = drop_zero_frequencies(source, column_indices[frequency_positions[0]])
    if (transform := create_label_transform(options)) is not None and kind == "counts":
        fields["header_transform"] = transform
    elif transform is not None:
        transform = replace(transform, parse_cells=parse_lists) if kind == "lists" else transform
        label_indices = [column_indices[i] for role in _LABEL_ROLES for i in roles.get(role, ())]
        source = transform.apply_to_source(source, label_indices)

    layout = create_layout(
        kind,
        options,
        column_indices=column_indices,
        roles=roles,
        value_columns=value_columns,
        has_header=options.header and not is_array(data),
        has_default_columns=default_role is not None,
        shares_memory=source.is_in_memory or not (isinstance(data, Source) or is_paths(data)),
        **fields,
    )
    run_checks(TableStage(data, source, layout, options), layout.rules.skip_checks)
    return source, layout


def _assign_unused_column(
    check_name: str,
    index: int,
    column_indices: list[int],
    roles: dict[str, list[int]],
    default_role: str | None,
) -> None:
    """Read a column for a check, in a role of the check's name, unless the caller gave it one."""
    if index not in column_indices:
        column_indices.append(index)
    position, implicit_roles = column_indices.index(index), (default_role, UNUSED_WEIGHT_CHECK)
    if not any(position in roles[role] for role in roles if role not in implicit_roles):
        roles[check_name] = [position]


def create_layout(kind: LayoutKind, options: ReadOptions, **fields: Any) -> Layout:
    """Return a layout with the fields that ``options`` determines, and the given ones."""
    return _LAYOUT_TYPES[kind](
        rules=create_label_rules(options),
        is_splittable=not options.has_rater_rows,
        duplicates=options.duplicates,
        **fields,
    )


def create_label_rules(options: ReadOptions) -> LabelRules:
    return LabelRules.from_options(options.categories, options.missing, options.skip_checks)


def create_label_transform(options: ReadOptions) -> LabelTransform | None:
    return LabelTransform.from_options(
        options.label_pattern, options.label_separator, options.recode, options.missing
    )


def _select_implicit_columns(
    source: Source, kind: LayoutKind, options: ReadOptions
) -> dict[str, Any]:
    """Return selectors for the ids that the caller did not name: an index, keys or row numbers."""
    if not options.has_rater_rows:
        return {} if as_list(options.item) else select_implicit_ids(source, kind, options)
    if options.rater is not None:
        return {}
    if source.column_names and is_rater_name_header(source.column_names[0]):
        if options.item_columns is options.where is None:  # The layout takes the first column.
            return {}
        if 0 not in source.find_columns(options.item_columns, "item_columns"):
            return {"rater": source.column_names[0]}
    return {"rater": select_implicit_ids(source, kind, options).get(ROW_ID_ROLE)}


def _select_tested_columns(
    source: DerivedSource, selectors: Mapping[str, Any], default_role: str, options: ReadOptions
) -> dict[str, Any]:
    """Keep the columns that ``where`` tests from becoming ratings for lack of another role."""
    named = {i for role, names in selectors.items() for i in source.find_columns(names, role)}
    unnamed = set(list_unassigned_columns(source, named))
    tested = [source.column_names[index] for index in source.input_indices if index in unnamed]
    if default_role == "label":  # It takes one column, so a tested column beside it is not that.
        return {"where": tested} if len(tested) < len(unnamed) else {}
    if tested:
        parameter = "item_columns" if options.has_rater_rows else default_role
        raise InputError(
            t"{Option('where')} tests column {tested[0]:column}, which may or may not hold "
            t"ratings. Name those that do in {Option(parameter)}.",
            check="ambiguous_roles",
        )
    return {}


def read_whole_table(source: Source, layout: Layout) -> list[EncodedRatings]:
    """Read and encode a table as one partition."""
    results = encode_columns(source, layout, source.read_columns(layout.column_indices))
    finish_reading(results, source, layout)
    return results


def encode_columns(source: Source, layout: Layout, columns: list[Column]) -> list[EncodedRatings]:
    """Encode all the rows of ``source``. If there are none, so are the results."""
    if len(columns[0]) > MAX_ROW_COUNT:
        raise InputError(
            t"A table in memory may have {MAX_ROW_COUNT:,} rows. Pass a path or a LazyFrame."
        )
    with omit_shifted_row_numbers(source):
        return layout.encode(columns) if len(columns[0]) else []


def omit_shifted_row_numbers(source: Source) -> AbstractContextManager[None]:
    """Remove the row number from an error, if the rows of ``source`` are not those of the data."""
    return omit_row_numbers() if has_shifted_rows(source) else nullcontext()


def create_no_rows_error(source: Source) -> InputError:
    reasons = get_left_out_rows(source.skipped_row_counts)
    if not reasons or not isinstance(source, DerivedSource):
        return InputError(t"There are no rows in {source.display_name}.")
    counts = format_reasons(reasons)
    return InputError(t"No row of {source.display_name} remains. Left out {counts}.", "no_rows")


def finish_reading(results: Sequence[EncodedRatings], source: Source, layout: Layout) -> None:
    """Add the rows that ``source`` left out, and its notes, to each result. Run the last checks."""
    if not results:
        raise create_no_rows_error(source)
    left_out = get_left_out_rows(source.skipped_row_counts)
    transform = source.transform if isinstance(source, DerivedSource) else None
    for ratings, names in zip(results, _get_label_column_names(source, layout), strict=False):
        row_counts = ratings.row_counts
        row_counts.notes[:0] = [*source.notes, *_describe_unused_partition_keys(source, layout)]
        if layout.roles.get("frequency"):
            _count_by_frequency(ratings)
        if left_out and not layout.is_splittable:  # Its counts are of columns, which are the items.
            joins = (n for n in row_counts.notes if get_note_code(n) == "rater_rows_joined")
            row_count = len(ratings.get_rater_names()) + left_out.total()
            row_count += sum(cast(Note, note).values["repeat_count"] for note in joins)
            row_counts.notes[:0] = RowCounts("item", row_count, left_out).format_notes()
        elif left_out:
            row_counts.leave_out(left_out)
            row_counts.n_rows += left_out.total()
        if not isinstance(transform, LabelTransform):
            continue
        row_counts.notes += transform.format_notes(source.skipped_row_counts, names)
        unmatched_count = count_unmatched_labels(source.skipped_row_counts, names)
        if unmatched_count and not len(ratings.scale):
            raise InputError(
                t"{Option('label_pattern')} matches no value of {names:values}.",
                check="unmatched_labels",
            )
        if row_counts.unit == "rating" and len(names) == 1:
            count = min(unmatched_count, row_counts.left_out.get(NO_LABEL_REASON, 0))
            row_counts.leave_out({NO_LABEL_REASON: -count, UNMATCHED_REASON: count})
    # This comes last, since a check that reads the source again resets its counts.
    run_checks(LoadedStage(source, layout), layout.rules.skip_checks)


def _describe_unused_partition_keys(source: Source, layout: Layout) -> list[Note]:
    if not source.partition_keys or not layout.has_default_columns:
        return []
    used_names = {source.column_names[index] for index in layout.column_indices}
    keys = [key for key in source.partition_keys if key not in used_names]
    text = t"Did not read as ratings: {keys:values}, by which the files are partitioned."
    return [Note("partition_keys", text)] if keys else []


def _get_label_column_names(source: Source, layout: Layout) -> list[list[str]]:
    """Return, for each result of ``layout``, the names of the columns that it comes from."""
    positions = [i for role in (*_LABEL_ROLES, "columns") for i in layout.roles.get(role, ())]
    names = [source.column_names[layout.column_indices[position]] for position in positions]
    if isinstance(layout, WideLayout):
        return list(layout.split_by_question(names).values())
    return [[name] for name in names] if layout.roles.get("label") else [names]


def _count_by_frequency(ratings: EncodedRatings) -> None:
    """Count a row that was kept as often as its frequency, as the coefficients count theirs."""
    row_counts, totals = ratings.row_counts, ratings.get_partitions().totals
    left_out_count = sum(row_counts.left_out.values())
    row_count = row_counts.n_rows - left_out_count
    weighted_count = int(totals.n_ratings if row_counts.unit == "rating" else totals.n_items)
    row_counts.n_rows = weighted_count + left_out_count
    text = (
        t"By {Option('frequency')}, {row_count:count row} of the data count as {weighted_count:,}."
    )
    row_counts.notes.append(Note("frequency", text))


def is_array(data: Any) -> bool:
    """Return whether ``data`` is an array or a nested list, whose columns have no names."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is None
    return (
        isinstance(data, list | tuple)
        and bool(data)
        and not isinstance(data[0], Mapping)
        and not hasattr(data[0], "_fields")
        and not is_paths(data)
    )


def read_array(data: Any, options: ReadOptions) -> EncodedRatings:
    """Read wide ratings from a two-dimensional array or a nested list."""
    rules = create_label_rules(options)
    if not isinstance(data, np.ndarray) and has_ids(data[0]):
        if options.rows == "raters":
            row_ids, columns, options = _align_raters(data, options)
            source = InMemorySource(range(len(data)), columns.__getitem__, row_ids)
            return replace(_read_rater_columns(source, options), raters=list(range(len(data))))
        data = align_by_id(data)[1]  # Each series is an item, and its index names the raters.
    if not options.needs_table:
        return encode_array(data, options.rows, rules, Design.from_options(options))
    shape = data.shape if isinstance(data, np.ndarray) else (len(data), get_row_length(data))
    if len(shape) != 2:
        raise InputError(t"Wide ratings need two dimensions, but the shape is {shape}.")
    run_checks(ArrayStage(shape, options.rows), rules.skip_checks)
    if options.rows == "raters":
        data = data.T if isinstance(data, np.ndarray) else list(zip(*data, strict=True))
    ratings = _read_rater_columns(open_frame(data), options)
    return replace(ratings, raters=list(range(len(ratings.get_rater_names()))))


def _read_rater_columns(source: Source, options: ReadOptions) -> EncodedRatings:
    """Read a table in memory whose every column is a rater, so that design options are values."""
    raters = list(source.column_names)
    values = {role: getattr(options, role) for role in DESIGN_ROLES}
    columns = {role: [to_column(v, role)] for role, v in values.items() if v is not None}
    source, names_by_role = attach_value_columns(source, columns)
    options = replace(options, rows=None, raters=raters, **names_by_role)
    (ratings,) = read_whole_table(*open_table(source, "wide", options))
    return ratings


def _align_raters(
    raters: Sequence[Any], options: ReadOptions
) -> tuple[RowIds | None, Sequence[Any], ReadOptions]:
    """Match raters' labels by id, along with each design option that has ids too."""
    keyed = {role: values for role in DESIGN_ROLES if has_ids(values := getattr(options, role))}
    row_ids, columns = align_by_id([*raters, *keyed.values()])
    design = dict(zip(keyed, columns[len(raters) :], strict=True))
    return row_ids, columns[: len(raters)], replace(options, **design)


def read_label_pair(a: Any, b: Any, options: ReadOptions) -> EncodedRatings:
    """Read two raters' labels, matched by id if both have ids, and otherwise by position."""
    row_ids = None
    values: Sequence[Any] = [a, b]
    if has_ids(a) or has_ids(b):
        row_ids, values, options = _align_raters(values, options)
    columns = [to_column(values[0], "a"), to_column(values[1], "b")]
    if len(columns[0]) != len(columns[1]):
        raise InputError(
            t"The two raters must label the same items, but their lengths are "
            t"{len(columns[0]):,} and {len(columns[1]):,}.",
            check="length_mismatch",
        )
    if options.needs_table:
        return _read_rater_columns(InMemorySource("ab", values.__getitem__, row_ids), options)
    return encode_rater_columns(columns, create_label_rules(options), Design.from_options(options))


def read_confusion_table(table: Any, options: ReadOptions) -> EncodedRatings:
    """Read two raters' contingency table."""
    source = open_source(table)
    columns = source.read_columns(range(len(source.column_names)))
    transform = create_label_transform(options)
    return encode_confusion_table(
        table, columns, options, transform, has_header=not is_array(table)
    )
