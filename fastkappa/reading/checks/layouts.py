"""Checks for data that is read as wide ratings, but has another layout."""

from itertools import combinations
from string.templatelib import Template

import numpy as np

from fastkappa._typing import IntArray
from fastkappa.messages import Option
from fastkappa.ratings.scale import Scale
from fastkappa.reading.checks.columns import get_default_rater_columns
from fastkappa.reading.checks.stages import (
    SAMPLE_ROW_COUNT,
    ArrayStage,
    Check,
    ColumnStage,
    Finding,
    GridStage,
    TableStage,
)
from fastkappa.sources.headers import detect_roles

_MIN_COUNT_ROW_COUNT = 8  # Fewer rows of labels can have equal sums by chance.
_PROPORTION_TOLERANCE = 0.03  # Proportions may be rounded to two decimals.
_MIN_TRIPLE_COUNT = 4
_FIRST_ROW_COUNT, _MAX_FIRST_ID_COUNT = 32, 20
_MIN_SINGLE_RATER_ROW_COUNT = 200

# Independent raters give no pair of labels twice with a probability of about exp(-expected count).
_MIN_EXPECTED_REPEAT_COUNT = 12
_MIN_EXPECTED_REPEAT_COUNT_IF_UNEVEN = 3

_ORIENTATION_ADVICE = t"Pass {Option('rows', 'items')} or {Option('rows', 'raters')}."


def _has_default_orientation(stage: TableStage) -> bool:
    layout = stage.layout
    return layout.kind == "wide" and layout.has_default_columns and stage.options.rows is None


def _find_transposed_source(stage: TableStage) -> Finding | None:
    source = stage.source
    if not source.transposed_reason or not _has_default_orientation(stage):
        return None
    return Finding(
        t"The rows of {source.display_name} may be items or raters, since "
        t"{source.transposed_reason}."
    )


def _find_transposed_array(stage: ArrayStage) -> Finding | None:
    row_count, column_count = stage.shape
    if stage.rows is not None or column_count <= row_count:
        return None
    return Finding(
        t"The array has more columns ({column_count:,}) than rows ({row_count:,}), and packages "
        t"differ on which are the items."
    )


def _find_crosstab(stage: TableStage) -> Finding | None:
    """``pd.crosstab`` and ``pivot`` both name their axes, so the values must tell them apart."""
    frame = stage.data
    if not hasattr(frame, "to_numpy") or not hasattr(frame, "iloc") or frame.ndim != 2:
        return None
    if not _has_default_orientation(stage) or min(frame.shape) < 2:
        return None
    column_axis = frame.columns.name
    is_plain_range = frame.index.name is None and frame.index.dtype.kind in "iu"
    if (column_axis is None and is_plain_range) or "rater" in detect_roles([str(column_axis)]):
        return None
    counts = frame.iloc[:SAMPLE_ROW_COUNT].to_numpy()
    if counts.dtype.kind not in "iuf" or not (counts >= 0).all() or (counts % 1).any():
        return None
    column_names = set(map(str, frame.columns))
    row_names = set(map(str, frame.index[: 2 * len(column_names)]))
    shares_labels = 2 * len(row_names & column_names) > len(row_names | column_names)
    # Items and raters may both be numbered, but ratings seldom exceed 10 or have only two rows.
    may_be_ids = all(map(str.isdigit, row_names)) and 0 < counts.min() <= counts.max() <= 10
    if shares_labels and (len(counts) == 2 or not may_be_ids):
        return Finding(
            t"The table has the same labels on both axes, as two raters' confusion table does.",
            constructor="from_confusion",
        )
    # Raters' labels correlate positively, and the counts of one item's categories negatively.
    if str(column_axis) == "col_0" or (
        column_axis is not None
        and counts.min() == 0
        and counts.max() > 1
        and counts.sum(axis=1).min() > 0
        and 2 * counts.sum(axis=1).var() < counts.var(axis=0).sum()
        and len(counts) >= _MIN_COUNT_ROW_COUNT
    ):
        return Finding(
            t"The table looks like a count of each {column_axis:value} for each item.",
            constructor="from_counts",
        )
    return None


def _find_counts(stage: GridStage) -> Finding | None:
    scale, codes = stage.scale, stage.codes
    labels = scale.labels
    if not stage.has_default_raters or scale.kind != "number" or scale.is_declared:
        return None
    if len(labels) < 3 or labels.item(0) != 0 or codes.shape[1] < _MIN_COUNT_ROW_COUNT:
        return None
    # The first rows clear almost every table of labels.
    first_sum = sum(map(labels.item, codes[:, 0].tolist()))
    tolerance = _PROPORTION_TOLERANCE * first_sum if labels.dtype.kind == "f" else 0
    for row_index in range(1, _MIN_COUNT_ROW_COUNT):
        if abs(sum(map(labels.item, codes[:, row_index].tolist())) - first_sum) > tolerance:
            return None
    counts = labels[codes[:, :SAMPLE_ROW_COUNT]]
    if (np.abs(counts.sum(axis=0) - first_sum) > tolerance).any():
        return None
    # Rankings have equal sums too, and so do nearly unanimous labels.
    counts.sort(axis=0)
    is_ranking = (counts == counts[:, :1]).all()
    has_few_zeros = 3 * np.count_nonzero(counts[0] == 0) < counts.shape[1]
    if is_ranking or has_few_zeros or codes[:, :SAMPLE_ROW_COUNT].min() < 0:
        return None
    return Finding(
        t"Every row sums to {round(first_sum, 1):g}, as category counts and proportions do.",
        is_table=stage.is_table,
    )


def _find_long_headers(stage: ColumnStage) -> Finding | None:
    names = [column.name for column in get_default_rater_columns(stage)]
    roles = detect_roles(names)
    if "label" not in roles or len(roles) < 2:
        return None
    return Finding(t"The columns {names:values} suggest a row for each rating.")


def _find_triples(stage: GridStage) -> Finding | None:
    """In (rater, item, label) triples, raters and items each recur, but no pair of them does."""
    if len(stage.codes) != 3 or not stage.has_default_raters or stage.scale.is_declared:
        return None
    codes, label_count = stage.codes[:, :SAMPLE_ROW_COUNT], len(stage.scale)
    row_count = codes.shape[1]
    # Even if every label is distinct, ids recur. A short scale has too few pairs for the rows.
    if not _MIN_TRIPLE_COUNT <= row_count <= label_count**2:
        return None
    if stage.codes.shape[1] == row_count and label_count > 2 * row_count + 1:
        return None
    # Rows are sorted by an id, or else raters or labels are few, so some value soon recurs.
    first_rows = codes[:, :_FIRST_ROW_COUNT].tolist()
    if min(map(len, map(set, first_rows))) > _MAX_FIRST_ID_COUNT:
        return None
    for indices in combinations(range(3), 2):
        if _has_repeated_pair(*(first_rows[index] for index in indices)):
            continue
        columns = codes.tolist()
        vocabularies = [set(column) for column in columns]
        rater, item = sorted(indices, key=lambda index: len(vocabularies[index]))
        if (
            2 * len(vocabularies[rater]) > row_count
            or -1 in vocabularies[rater] | vocabularies[item]
            or _has_repeated_pair(columns[rater], columns[item])
        ):
            continue
        order = [item, rater, 3 - item - rater]
        if _are_id_pairs(codes[order], [vocabularies[index] for index in order], stage.scale):
            names = [stage.rater_names[index] for index in order]
            return Finding(
                t"The rows look like (rater, item, label) triples, since no two have the same "
                t"values in columns {names[1]:value} and {names[0]:value}.",
                names=names,
            )
    return None


def _has_repeated_pair(a: list[int], b: list[int]) -> bool:
    return len(set(zip(a, b, strict=True))) < len(a)


def _are_id_pairs(codes: IntArray, vocabularies: list[set[int]], scale: Scale) -> bool:
    """Return whether it is no coincidence that the pairs of the first two columns are distinct."""
    (items, raters, _), row_count = codes, codes.shape[1]
    item_count, rater_count, label_count = map(len, vocabularies)
    if item_count == row_count:
        # The sample of a long list that is sorted by rater has few raters and distinct items.
        ids = scale.labels[items]
        return (
            row_count >= _MIN_SINGLE_RATER_ROW_COUNT
            and rater_count <= 2
            and 2 * label_count < row_count
            and (ids.dtype.kind != "f" or not (ids % 1).any())
        )
    are_disjoint = item_count + rater_count + label_count == len(set().union(*vocabularies))
    if scale.kind == "word" and are_disjoint and 4 * item_count <= 3 * row_count:
        return True
    expected_count = _count_expected_repeats(items, raters)
    return expected_count >= _MIN_EXPECTED_REPEAT_COUNT or (
        expected_count >= _MIN_EXPECTED_REPEAT_COUNT_IF_UNEVEN
        and item_count >= 2 * rater_count
        and _is_balanced(items)
    )


def _is_balanced(codes: IntArray) -> bool:
    """Return whether most values occur equally often, and more than once."""
    counts = np.unique(codes, return_counts=True)[1]
    return bool(counts.max() > 1 and np.mean(counts == counts.max()) >= 0.75)


def _count_expected_repeats(a: IntArray, b: IntArray) -> float:
    """Return the expected number of pairs of equal rows, if ``b`` were shuffled."""
    counts = [np.unique(codes, return_counts=True)[1] for codes in (a, b)]
    a_pairs, b_pairs = (float((count * (count - 1)).sum()) / 2 for count in counts)
    return a_pairs * b_pairs / (len(a) * (len(a) - 1) / 2)


def _advise_long_layout(names: list[object]) -> Template:
    item, rater, label = map(Option, ("item", "rater", "label"), names, strict=True)
    return (
        t"Read them as long data (Ratings.from_long), with {label} and, if there are more items "
        t"than raters, {item} and {rater}."
    )


def _advise_counts(is_table: bool) -> Template:
    option = (
        t"name their columns in {Option('raters')}"
        if is_table
        else t"pass {Option('rows', 'items')}"
    )
    return (
        t"Read counts with Ratings.from_counts and {Option('columns')}. If the values are labels, "
        t"{option}."
    )


CHECKS = (
    Check(
        "crosstab_as_labels",
        TableStage,
        _find_crosstab,
        lambda constructor: (
            t"Read it with Ratings.{constructor}. If the values are labels, name their columns "
            t"in {Option('raters')}."
        ),
    ),
    Check("orientation", TableStage, _find_transposed_source, _ORIENTATION_ADVICE),
    Check("orientation", ArrayStage, _find_transposed_array, _ORIENTATION_ADVICE),
    Check("counts_as_labels", GridStage, _find_counts, _advise_counts),
    Check(
        "long_data_as_wide",
        ColumnStage,
        _find_long_headers,
        t"Read them as long data (Ratings.from_long), with {Option('item')}, {Option('rater')} "
        t"and {Option('label')}.",
    ),
    Check("long_data_as_wide", GridStage, _find_triples, _advise_long_layout),
)
