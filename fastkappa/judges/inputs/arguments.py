"""From the arguments of a judge function to ``JudgeLabels``: sequences, or columns of tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

from fastkappa.api.arguments import select_read_options
from fastkappa.api.ratings import Ratings, get_single_encoded
from fastkappa.errors import InputError
from fastkappa.judges.inputs.alignment import align_values
from fastkappa.judges.inputs.joining import check_disjoint_names
from fastkappa.judges.inputs.rewriting import rewrite_labels
from fastkappa.judges.inputs.role_tables import join_data, join_sides, open_named_table
from fastkappa.judges.labels import DESIGN_ROLES, JudgeLabels
from fastkappa.messages import Note, Option
from fastkappa.ratings.encoded import RowCounts
from fastkappa.reading import pipeline
from fastkappa.reading.checks.sampling import (
    UNUSED_WEIGHT_CHECK,
    check_no_unused_weights,
    select_unused_weights,
)
from fastkappa.reading.options import ReadOptions
from fastkappa.reading.row_filter import filter_rows
from fastkappa.sources.column import Column
from fastkappa.sources.source import Source
from fastkappa.validation import as_list

type _NamesByRole = Mapping[str, Any]
type _ColumnsByRole = dict[str, list[Column]]


class TableInput(NamedTuple):
    """A table, files, an open ``Source``, a list of tables or None, with the reading options."""

    data: Any
    options: ReadOptions

    @classmethod
    def from_arguments(cls, data: Any, arguments: Mapping[str, Any]) -> Self:
        return cls(data, ReadOptions(**select_read_options(arguments)))

    def open_source(self, names_by_role: _NamesByRole, *, is_reread: bool = False) -> Source:
        """Open the rows that ``where`` keeps. ``names_by_role`` has each parameter's columns."""
        source = open_named_table(self.data, names_by_role, self.options)
        source = source.make_rereadable() if is_reread else source
        return source if self.options.where is None else filter_rows(source, self.options.where)


def read_judge_labels(human: Any, judge: Any, sample_weight: Any, table: TableInput) -> JudgeLabels:
    """Encode labels that are given as values or, if ``table`` has data, as column names."""
    if table.data is None:
        return encode_values(human, {"judge": judge}, sample_weight, table.options)
    return read_table(table, {"human": human, "judge": judge, "sample_weight": sample_weight})[0]


def encode_values(
    human: Any, judges: Mapping[str, Any], sample_weight: Any, options: ReadOptions
) -> JudgeLabels:
    """Encode human labels that are a sequence, a table or ``Ratings``, with the judges'.

    ``judges`` has the value of each parameter that holds judges' labels, by its name.
    """
    if options.item is not None and not isinstance(human, Ratings):
        return join_sides(human, judges, sample_weight, options)
    for name in "where", "rater", "label", "duplicates":
        if getattr(options, name) is not None:
            raise InputError(t"{Option(name)} applies to a table, and needs {Option('data')}.")
    weight = None if sample_weight is False else sample_weight
    design = {"by": options.by, "cluster": options.cluster, "sample_weight": weight}
    for name, values in {"human": human, **judges, **design}.items():
        if isinstance(values, str) and not (name in judges and options.item is not None):
            raise InputError(t"{Option(name, values)} names a column, and needs {Option('data')}.")
    humans, judge_columns, columns, notes = align_values(human, judges, design, options.item)
    columns["weight"] = columns.pop("sample_weight")
    # Values with no name have that of their parameter, which is also a key of the JSON records.
    columns["by"] = [replace(c, name="group") if c.name == "by" else c for c in columns["by"]]
    labels = _encode_columns(humans, judge_columns, columns, options, is_table=False)
    return replace(labels, notes=[*notes, *labels.notes])


def read_table(
    table: TableInput, names_by_role: _NamesByRole
) -> tuple[JudgeLabels, _ColumnsByRole]:
    """Read the labels of a table or, with ``item``, of several that are joined by id.

    ``names_by_role`` has "human", "judge", the sampling weights as "weight" or "sample_weight", and
    any other roles. Also return the columns of those other roles, with a value for each item.
    """
    options, names = table.options, dict(names_by_role)
    weight_role = "sample_weight" if "sample_weight" in names else "weight"
    needs_weight_check = names.get(weight_role) is None
    if names.get(weight_role) is False:
        names[weight_role] = None
    names |= {"by": options.by, "cluster": options.cluster}
    if not as_list(names["judge"]):
        raise InputError(t"{Option('judge')} must name at least one column.")
    if not as_list(names["human"]) and options.label is None:
        raise InputError(t"{Option('human')} must name at least one column.")
    if options.item is not None:
        return join_data(table.data, options, names, weight_role, needs_weight_check)
    for name in "rater", "label", "duplicates":
        if getattr(options, name) is not None:
            raise InputError(t"{Option(name)} needs {Option('item')}, the column of item ids.")
    source = table.open_source(names)
    if needs_weight_check:
        names[UNUSED_WEIGHT_CHECK] = select_unused_weights(source, names)
    try:
        columns = source.read_roles(names)
    except InputError as error:
        if error.check != "file_columns":
            raise
        advice = t" To join the files by id, pass {Option('item')}."
        raise InputError(t"{error.message}{advice}", error.check) from None
    if not len(columns["human"][0]):
        raise pipeline.create_no_rows_error(source)
    check_disjoint_names(*([c.name for c in columns[role]] for role in ("human", "judge")))
    check_no_unused_weights(columns.pop(UNUSED_WEIGHT_CHECK, []), weight_role)
    columns["weight"] = columns.get(weight_role, [])
    design = {role: columns[role] for role in DESIGN_ROLES}
    with pipeline.omit_shifted_row_numbers(source):
        labels = _encode_columns(columns["human"], columns["judge"], design, options, is_table=True)
    read_notes = (*_format_read_notes(source, len(columns["human"][0])), *source.notes)
    return replace(labels, read_notes=read_notes), columns


def _encode_columns(
    humans: Ratings | list[Column],
    judge_columns: list[Column],
    design: _ColumnsByRole,
    options: ReadOptions,
    *,
    is_table: bool,
) -> JudgeLabels:
    """Rewrite the labels that are not yet ``Ratings``, and then check and encode all of them."""
    if isinstance(humans, Ratings):
        known_labels = get_single_encoded(humans).scale.labels
        _, judge_columns, notes = rewrite_labels([], judge_columns, options, known_labels)
    else:
        humans, judge_columns, notes = rewrite_labels(humans, judge_columns, options)
    labels = JudgeLabels.from_columns(humans, judge_columns, design, options, is_table)
    return replace(labels, notes=[*notes, *labels.notes])


def _format_read_notes(source: Source, row_count: int) -> tuple[str, ...]:
    skipped_counts = +source.skipped_row_counts
    notes = RowCounts("item", row_count + skipped_counts.total(), skipped_counts).format_notes()
    return tuple(notes) or (Note("rows_read", t"Read {row_count:count row}."),)
