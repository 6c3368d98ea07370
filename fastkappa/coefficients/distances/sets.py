"""Distances between sets of labels."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np

from fastkappa._typing import FloatArray, IntArray
from fastkappa.coefficients.algorithms.label_matrix import choose_matrix_batch_size
from fastkappa.coefficients.algorithms.set_similarities import (
    SetSimilarities,
    choose_max_expanded_size,
    count_overlaps,
)
from fastkappa.coefficients.distances.base import (
    MAX_PAIRWISE_LABEL_COUNT,
    Distance,
    MatrixDistance,
    PairwiseDistance,
    check_pairwise_label_count,
    remove_rounding_error,
)
from fastkappa.errors import InputError
from fastkappa.kernels.sets import compute_set_similarity
from fastkappa.messages import Option
from fastkappa.ratings.patterns import compute_offsets
from fastkappa.ratings.scale import Scale

_MAX_BITSET_WORK = 1 << 24  # This many operations take less time than importing SciPy.
_MAX_DENSE_WORD_COUNT = 8  # Large sets from so few members nearly all overlap.
_MAX_DENSE_SET_COUNT = 3_000
_DENSE_BATCH_SIZE = 512  # Replicates that share the cost of computing the matrix.
_MAX_GROWTH = 100  # Of the terms that cancel in a similarity, relative to 1.
_SEPARATOR_PATTERN = re.compile(r"\s*[^\w\s]+\s*|\s*\n\s*|\s+and\s+")


def create_set_distance(scale: Scale, name: str) -> Distance:
    """δ is 1 - J for "jaccard", and 1 - J M for "masi" (Passonneau, 2006). Two empty sets agree."""
    labels = scale.labels.tolist()
    if scale.kind != "set":
        _check_labels_are_single(labels, name)
    sets = labels if scale.kind == "set" else [{label} for label in labels]
    offsets, members = _encode_members(sets)
    sizes, is_masi = np.diff(offsets), name == "masi"
    word_count, large_count = (
        members.max() // 64 + 1,
        int((sizes > choose_max_expanded_size(sizes)).sum()),
    )
    suits_bitsets = word_count * len(sets) ** 2 <= _MAX_BITSET_WORK or (
        word_count <= _MAX_DENSE_WORD_COUNT
        and len(sets) < min(4 * large_count, _MAX_DENSE_SET_COUNT)
    )
    pair_count = min(large_count * len(sets), count_overlaps(offsets, members))
    if not suits_bitsets and pair_count <= MAX_PAIRWISE_LABEL_COUNT**2:
        return SetDistance(SetSimilarities(offsets, members, is_masi), len(sets))
    check_pairwise_label_count(len(sets), name)
    bitsets = np.zeros((word_count, len(sets)), np.uint64)
    bits = np.uint64(1) << (members % 64).astype(np.uint64)
    np.bitwise_or.at(bitsets, (members // 64, np.arange(len(sets)).repeat(sizes)), bits)

    def compute_distances(a: IntArray, b: IntArray) -> FloatArray:
        common: Any = sum(np.bitwise_count(word[a] & word[b]).astype(np.int32) for word in bitsets)
        return 1 - compute_set_similarity(is_masi, common, sizes[a], sizes[b])

    return PairwiseDistance(compute_distances, len(sets), name, 1.0)


class SetDistance(MatrixDistance):
    """1 less a similarity, for too many sets to compare in pairs."""

    max_distance = 1.0

    def __init__(self, similarities: SetSimilarities, label_count: int) -> None:
        self._similarities, self.feature_count = similarities, label_count
        if similarities.is_dense:
            self.batch_size = _DENSE_BATCH_SIZE
        elif label_count <= MAX_PAIRWISE_LABEL_COUNT:
            self.batch_size = choose_matrix_batch_size(label_count)

    def __call__(self, a: IntArray, b: IntArray) -> FloatArray:
        return 1 - self._similarities.get_elements(a, b)

    def apply_matrix(self, x: FloatArray) -> FloatArray:
        totals = np.add.reduce(x)
        return remove_rounding_error(totals - self._similarities.multiply(x), _MAX_GROWTH * totals)


def _encode_members(sets: Sequence[Collection[Any]]) -> tuple[IntArray, IntArray]:
    """Return each set's offset, and its members' codes. The empty set has a member of its own."""
    # The order of a set's members varies among processes, and would affect rounding.
    codes = {member: code for code, member in enumerate(sorted(set().union(*sets), key=repr), 1)}
    sizes = np.fromiter(map(len, sets), np.int64, len(sets))
    members = np.fromiter(map(codes.__getitem__, chain.from_iterable(sets)), np.int64, sizes.sum())
    members = np.insert(members, compute_offsets(sizes)[:-1][sizes == 0], 0)
    return compute_offsets(np.maximum(sizes, 1)), members


def _check_labels_are_single(labels: Sequence[Any], name: str) -> None:
    """Raise if a label looks like several, joined. Otherwise each label is a set of one."""
    # "1,2" has been read as a number with a decimal comma.
    joined: tuple[Any, str] | None
    joined = next(((x, ",") for x in labels if isinstance(x, float) and x % 1), None)
    if labels and isinstance(labels[0], str):
        joined = _find_joined_label(labels)
    if joined is not None:
        label, separator = joined
        raise InputError(
            t"{Option('level', name)} compares sets, but {label:value} was read as one label. If "
            t"it is several, pass {Option('label_separator', separator)} to split it. If every "
            t"rating is one label, pass {Option('level', 'nominal')}, which gives the same "
            t"value.",
            check="not_sets",
        )


def _find_joined_label(labels: Sequence[str]) -> tuple[str, str] | None:
    """Return a label that has members in common with other labels, and its separator."""
    separators = Counter(match for label in labels for match in _SEPARATOR_PATTERN.findall(label))
    candidates = sorted(separators, key=lambda text: text.strip() not in (",", ";", "|"))
    for separator in [
        *dict.fromkeys(text.strip() or text for text in candidates[:20]),
        " ",
        "_",
        "",
    ]:
        separator = " and " if separator == "and" else separator
        member_sets = [
            set(map(str.strip, label.split(separator) if separator else label)) - {""}
            for label in labels
        ]
        counts = Counter(member for members in member_sets for member in members)
        # Spaces and letters also occur within single labels, so they need stronger evidence.
        is_weak = separator in (" ", "_", "-", "")
        known = set(labels) if not separator else {m for m, count in counts.items() if count > 1}
        for label, members in zip(labels, member_sets, strict=True):
            if len(members) > 1 and (members <= known if is_weak else members & known):
                return label, separator
    return None
