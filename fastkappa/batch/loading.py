"""Read a table in memory if it fits, and otherwise in partitions, on disk or on a cluster."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fastkappa.batch.dask_sources import is_on_cluster
from fastkappa.batch.memory import compute_memory_budget, estimate_encoding_bytes
from fastkappa.errors import InputError
from fastkappa.messages import Option
from fastkappa.progress import ProgressBar
from fastkappa.ratings.encoded import EncodedRatings
from fastkappa.reading.pipeline import (
    MAX_ROW_COUNT,
    encode_columns,
    finish_reading,
    read_whole_table,
)
from fastkappa.reading.roles import Layout
from fastkappa.sources.column import Column, concatenate_batches
from fastkappa.sources.source import Source
from fastkappa.threads import split_range
lazy from fastkappa.batch.dask_partitions import read_on_cluster
lazy from fastkappa.batch.disk_partitions import read_through_disk

_MAX_BATCH_BYTES = 256 << 20
_MAX_SPILLED_BATCH_BYTES = 32 << 20
_MIN_SLICE_COUNT = 3


def load_ratings(source: Source, layout: Layout, memory_limit: Any) -> list[EncodedRatings]:
    """Return the ratings of each label column, with the lines that the reader skipped counted."""
    is_splittable = layout.is_splittable and not layout.value_columns and not source.is_in_memory
    if is_on_cluster(source):
        if not is_splittable:
            raise InputError(
                t"On a cluster, each row must belong to one item; {Option('by')}, "
                t"{Option('cluster')}, {Option('weight')} and {Option('frequency')} must name "
                t"columns; and {Option('where')} must test each row by itself."
            )
        results = read_on_cluster(source, layout, compute_memory_budget(memory_limit))
    elif is_splittable:
        memory_budget = compute_memory_budget(memory_limit)
        results = _read_batches(source, layout, memory_budget)
    else:
        if memory_limit is not None:
            compute_memory_budget(memory_limit)  # An invalid limit is an error even where unused.
        return read_whole_table(source, layout)
    finish_reading(results, source, layout)
    return results


def _read_batches(source: Source, layout: Layout, memory_budget: int) -> list[EncodedRatings]:
    """Buffer batches until they exceed the budget, because a table's size is seldom known ahead."""
    batches = source.iter_batches(layout.column_indices, min(memory_budget // 16, _MAX_BATCH_BYTES))
    buffered: list[list[Column]] = []
    byte_count = row_count = 0
    with ProgressBar("Reading", None) as bar:
        for columns in batches:
            buffered.append(columns)
            row_count += len(columns[0])
            byte_count += sum(column.estimated_bytes for column in columns)
            peak_bytes = estimate_encoding_bytes(byte_count, row_count, len(columns))
            if peak_bytes > memory_budget or row_count > MAX_ROW_COUNT:
                break
            bar.advance()
        else:
            return encode_columns(source, layout, concatenate_batches(buffered))
    del columns

    def iter_all_batches() -> Iterator[list[Column]]:
        while buffered:
            yield buffered.pop(0)
        yield from batches

    batch_bytes = min(memory_budget // 16, _MAX_SPILLED_BATCH_BYTES)
    resized_batches = _split_batches(_join_batches(iter_all_batches(), batch_bytes), batch_bytes)
    return read_through_disk(resized_batches, layout, memory_budget)


def _split_batches(batches: Iterator[list[Column]], batch_bytes: int) -> Iterator[list[Column]]:
    """Split a batch that is several times too large, since spilling it makes a copy."""
    for columns in batches:
        slice_count = sum(column.estimated_bytes for column in columns) // batch_bytes
        if slice_count < _MIN_SLICE_COUNT:
            yield columns
            continue
        row_count = len(columns[0])
        for row_slice in split_range(row_count, row_count // slice_count + 1):
            yield [_slice_column(column, row_slice) for column in columns]


def _slice_column(column: Column, row_slice: slice) -> Column:
    values = replace(column, is_text_source=False).get_slice(row_slice)
    return replace(column, chunks=[values], original_series=None)


def _join_batches(batches: Iterator[list[Column]], min_bytes: int) -> Iterator[list[Column]]:
    """Join the small batches of small files, so that a partition is read back in few slices."""
    buffered: list[list[Column]] = []
    byte_count = 0
    for columns in batches:
        dtypes = [column.polars_dtype for column in columns]
        if buffered and (
            byte_count >= min_bytes or dtypes != [c.polars_dtype for c in buffered[0]]
        ):
            yield concatenate_batches(buffered)
            buffered, byte_count = [], 0
        buffered.append(columns)
        byte_count += sum(column.estimated_bytes for column in columns)
    yield concatenate_batches(buffered)
