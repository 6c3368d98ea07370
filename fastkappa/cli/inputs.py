"""From a command's flags to its open files and its ratings."""

import csv
import glob
import io
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import click

import fastkappa as fk
from fastkappa.cli.options import LABEL_FLAGS, Flags, select_flags
from fastkappa.cli.output import OPTION_STYLE, print_diagnostic

_MIN_UNANIMOUS_ITEM_COUNT = 10
_DESIGN_FLAGS = ("by", "cluster", "weight", "frequency")
_COLUMN_FLAGS = (
    "item",
    "rater",
    "label",
    "multilabel",
    "raters",
    "item_columns",
    "counts",
    "lists",
    *_DESIGN_FLAGS,
)
_LAYOUT_FLAGS = frozendict(
    long=("label", "multilabel", "rater"),
    wide=("raters", "wide", "rows", "item_columns"),
    counts=("counts",),
    lists=("lists",),
)
_OUTPUT_KINDS: dict[str, Any] = {"output": "table", "rater_output": "table", "html": "html"}
_MAX_LISTED_COLUMNS = 40
_MAX_LISTED_PATHS = 3


def create_execution_context(flags: Flags) -> AbstractContextManager[None]:
    return fk.configure_execution(**select_flags(flags, "n_threads", "progress"))


def _get_values(flags: Flags, flag: str) -> list[str]:
    """Return a flag's values as a list, whether it takes one or several."""
    values = flags.get(flag) or []
    return [values] if isinstance(values, str) else values


def open_files(flags: Flags, column_flags: Sequence[str] = _COLUMN_FLAGS) -> fk.Source:
    """Open the input files, and check the output paths against them."""
    source = fk.open_source(
        list(flags["files"]),
        **select_flags(flags, "encoding", "header", "sheet"),
        expected_columns=[name for flag in column_flags for name in _get_values(flags, flag)],
        wide=any(flags.get(flag) for flag in ("human", *_LAYOUT_FLAGS["wide"])),
    )
    for flag in column_flags:  # A column name that contains a comma was split as if a list.
        if isinstance(flags.get(flag), list) and ",".join(flags[flag]) in source.column_names:
            flags[flag] = [",".join(flags[flag])]
    for flag in _OUTPUT_KINDS:
        if flags.get(flag) is not None:
            _check_output_flag(flags, flag, source)
    return source


def _check_output_flag(flags: Flags, flag: str, source: fk.Source) -> None:
    """Raise if the flag's path cannot be written, or is a file that the command reads."""
    path, name = flags[flag], f"--{flag.replace('_', '-')}"
    try:
        fk.check_output_path(path, kind=_OUTPUT_KINDS[flag])
    except fk.InputError as error:
        raise fk.InputError(f"{name} {error.format(OPTION_STYLE)}") from None
    if source.is_input_file(path):
        raise fk.InputError(f"{name} {path!r} would overwrite the input.")
    for input_flag in "level", "weights", "baseline", "gold":
        # A matrix is opened as any source is, so its path may be a glob or start with "~".
        for value in map(os.path.expanduser, _get_values(flags, input_flag)):
            if any(
                _is_same_file(path, match) for match in (value, *glob.glob(value, recursive=True))
            ):
                raise fk.InputError(f"{name} {path!r} would overwrite the --{input_flag} file.")


def _is_same_file(first_path: str, second_path: str) -> bool:
    paths = first_path, second_path
    return all(map(os.path.exists, paths)) and os.path.samefile(*paths)


def parse_name_or_matrix(value: str | None) -> Any:
    """Convert a value of ``--level`` or ``--weights``: a name, "none" or a matrix's CSV file."""
    if value is None or value == "none":
        return None
    return fk.read_matrix(value) if value.lower().endswith(".csv") else value


def parse_judge_weights(value: str | None) -> Any:
    """Convert ``--weights`` for a judge function, to which None means the default of the level."""
    return "nominal" if value == "none" else parse_name_or_matrix(value)


def check_weight_flags(flags: Flags) -> None:
    if flags["weight"] and flags["no_weight"]:
        raise fk.InputError("--weight and --no-weight contradict each other. Use one of them.")


def read_ratings(source: fk.Source, flags: Flags) -> fk.Ratings:
    """Read the layout that the flags describe, or else long data with recognized headers."""
    options = select_flags(flags, *LABEL_FLAGS, *_DESIGN_FLAGS, "memory_limit", "header")
    if flags["label_separator"] is None:  # Counts and lists do not take it.
        del options["label_separator"]
    # With a row for each rater, --rater is the column of their names.
    has_rater_rows = flags["rows"] == "raters" or flags["item_columns"]
    used_flags = {name: value for name, value in flags.items() if value}
    if has_rater_rows:
        used_flags.pop("rater", None)
    flag_by_layout = {
        layout: given_flags[0]
        for layout, layout_flags in _LAYOUT_FLAGS.items()
        if (given_flags := [flag for flag in layout_flags if flag in used_flags])
    }
    if len(flag_by_layout) > 1:
        first, second, *_ = (flag.replace("_", "-") for flag in flag_by_layout.values())
        raise fk.InputError(
            f"--{first} and --{second} describe different layouts. Use one of them."
        )
    layout = next(iter(flag_by_layout), "long")
    if layout in ("long", "wide"):
        options |= select_flags(flags, "item", "rater", "duplicates")
        if layout == "long":
            options |= select_flags(flags, "label", "multilabel")
        else:
            options |= select_flags(flags, "raters", "rows", "item_columns")
        if export_format := _choose_export_format(source, flags):
            if flags["wide"] and not has_rater_rows:
                options["rows"] = "items"
            return fk.Ratings.from_export(source, export_format=export_format, **options)
        if layout == "wide":
            return fk.Ratings.from_wide(source, **options)
        detected_columns = _detect_long_columns(source, flags)
        ratings = fk.Ratings.from_long(source, **(options | detected_columns))
        # Only an unused column could hold the ratings instead.
        if "label" in detected_columns and _list_unused_columns(source, flags | detected_columns):
            _check_detected_label(ratings, detected_columns["label"][0])
        return ratings
    for flag in "item", "duplicates", "label_separator", "export_format":
        if flags[flag] not in (None, "none"):
            raise fk.InputError(
                f"With --{layout} each row is one item, so leave out --{flag.replace('_', '-')}."
            )
    if layout == "counts":
        return fk.Ratings.from_counts(source, columns=flags["counts"], **options)
    return fk.Ratings.from_lists(source, label=flags["lists"], **options)


def _choose_export_format(source: fk.Source, flags: Flags) -> str | None:
    """Return the format that the flag names, or else the detected one, which is printed."""
    if (export_format := flags["export_format"]) is not None:
        return None if export_format == "none" else export_format
    if export_format := fk.detect_export_format(source):
        print_diagnostic(
            f"Using --export-format {export_format} (--export-format none reads a plain table)"
        )
    return export_format


def _list_unused_columns(source: fk.Source, flags: Flags) -> list[str]:
    used_indices = {
        index for flag in _COLUMN_FLAGS for index in source.find_columns(flags.get(flag), flag)
    }
    return [name for index, name in enumerate(source.column_names) if index not in used_indices]


def _detect_long_columns(source: fk.Source, flags: Flags) -> Flags:
    """Detect the long layout's unnamed columns from their headers, and print the choice."""
    given_roles = {role for role in ("item", "rater", "label") if flags[role]}
    if flags["multilabel"]:
        given_roles.add("label")
    if given_roles >= {"item", "label"}:
        return {}
    unused_names = _list_unused_columns(source, flags)
    candidates = {
        role: [name for name in names if name.lower() == role] or names
        for role, names in fk.detect_roles(unused_names).items()
    }
    roles = ("item", "rater", "label") if "rater" in candidates else ("item", "label")
    if "item" not in candidates and source.index_columns:  # Records that are keyed by id.
        candidates["item"] = list(source.index_columns[:1])
    columns = {role: candidates.get(role, []) for role in roles if role not in given_roles}
    if ambiguous_roles := [role for role, names in columns.items() if len(names) != 1]:
        message = _describe_ambiguous_roles(source, flags, candidates, ambiguous_roles)
        raise fk.InputError(message, check="ambiguous_roles")
    chosen_flags = (f"--{role} {shlex.quote(name)}" for role, (name,) in columns.items())
    print_diagnostic(f"Using {' '.join(chosen_flags)}")
    return columns


def _check_detected_label(ratings: fk.Ratings, name: str) -> None:
    """Raise if a column that was chosen by its header is constant within every item."""
    try:
        results = fk.agreement(ratings, coefficients="percent_agreement", ci=None)
    except fk.InputError:  # The command reports the cause, if it applies to its coefficients too.
        return
    if results["n_items"].sum() >= _MIN_UNANIMOUS_ITEM_COUNT and results["value"].min() == 1:
        raise fk.InputError(
            f"Column {name!r} has the same value in all rows of each item, so it may be a "
            f"reference label and not a rating. Name the column of ratings in --label, or pass "
            f"--label {shlex.quote(name)} if the raters do always agree.",
            check="ambiguous_roles",
        )


def _describe_ambiguous_roles(
    source: fk.Source, flags: Flags, candidates: dict[str, list[str]], ambiguous_roles: list[str]
) -> str:
    """List the candidate columns, and a command line for each layout."""
    # A URL's user info and query may be credentials.
    paths = ["URL" if re.match(r"\w+://.*[?@]", path) else path for path in flags["files"]]
    context = click.get_current_context()
    command = f"  {context.command_path} {shlex.join(paths[:_MAX_LISTED_PATHS])}"
    command += " ..." * (len(paths) > _MAX_LISTED_PATHS)
    for parameter in context.command.params:
        if isinstance(parameter, click.Option) and parameter.required and parameter.name:
            value = _format_list_value(_get_values(flags, parameter.name))
            command += f" {parameter.opts[0]} {value}"
    # Several label columns are several questions, each of which has its own result.
    columns = {
        role: flags[role] or candidates.get(role, ["COLUMN"])[: None if role == "label" else 1]
        for role in ("item", "rater", "label")
    }
    long_flags = " ".join(f"--{role} {_format_list_value(c)}" for role, c in columns.items())
    suggestions = "".join(
        f" --{role} could be {_format_columns(candidates[role])}."
        for role in ambiguous_roles
        if role in candidates
    )
    return (
        f"Cannot tell which column of {source.display_name} to use for "
        f"{' and '.join(f'--{role}' for role in ambiguous_roles)}.{suggestions} Its columns are "
        f"{_format_columns(source.column_names)}. Type one of:\n"
        f"{command} {long_flags}   (a row for each rating)\n"
        f"{command} --raters COLUMN,COLUMN   (a column for each rater)\n"
        f"{command} --lists COLUMN   (all of an item's labels in one cell)"
    )


def _format_list_value(names: list[str]) -> str:
    """Return column names as the value of a flag, quoted for a shell."""
    csv.writer(buffer := io.StringIO()).writerow(names[:_MAX_LISTED_COLUMNS])
    return shlex.quote(buffer.getvalue().removesuffix("\r\n"))


def _format_columns(names: list[str]) -> str:
    listed = ", ".join(f"{name[:60]!r}" for name in names[:_MAX_LISTED_COLUMNS])
    return listed + " ..." * (len(names) > _MAX_LISTED_COLUMNS)
