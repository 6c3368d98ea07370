"""Resolve the paths that a caller gives to the files that hold the table."""

import filecmp
import glob
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from fastkappa.errors import InputError
from fastkappa.messages import Note, format_values
from fastkappa.sources.delta import (
    LOG_DIRECTORY,
    PartitionValues,
    raise_unsupported_table,
    read_active_files,
)
from fastkappa.sources.read_errors import translate_read_errors
from fastkappa.sources.storage import (
    STDIN_PATH,
    get_display_name,
    is_directory,
    is_existing_path,
    is_object_url,
    is_url,
    iter_directory,
    join_path,
    remove_credentials,
    split_query,
)

_TABLE_SUFFIX = r"\.(csv|tsv|tab|txt|jsonl?|ndjson|xls[xmb]?|ods|parquet|pq|arrow|feather|sav|dta)"
_COMPRESSION_SUFFIX = r"\.(gz|gzip|zst|zstd|bz2|xz|lz4|zip|snappy)"
# Hidden files, Excel's lock files, and metadata such as _SUCCESS, but not a partition like _key=1.
_HIDDEN_NAME = re.compile(r"\.|~\$|_[^=]*$")
# A file of any other name is read, so that data under an unusual name is an error and not a gap.
_NON_DATA_NAME = re.compile(
    rf"(readme|licen[sc]e|changelog|citation|notice|makefile)(\.(txt|cff))?|thumbs\.db|#.*#|.*~"
    rf"|.*\.(bak|backup|old|orig|tmp|swp|part|crdownload|crc|md5|sha256|log|lock)"
    rf"({_COMPRESSION_SUFFIX})?"
    rf"|.*\.(md|rst|pdf|html?|docx?|pptx?|tex|png|jpe?g|gif|svg|wav|mp[34])"
    rf"|.*\.(py|ipynb|r|rmd|sh|sql|ya?ml|toml|ini|cfg)",
    re.IGNORECASE | re.DOTALL,
)
_COPY_MARK = re.compile(r"(?<![^/\\])Copy of |( - Copy| copy| \(copy\))( \(?\d+\)?)?(?=\.[\w.]+\Z)")
_DOWNLOAD_NUMBER = re.compile(r" ?\(\d+\)(?=\.[\w.]+\Z)")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_MAX_LISTED_SKIPPED_COUNT = 10


@dataclass(frozen=True)
class InputFile:
    """One file of a table.

    Attributes
    ----------
    path
        Where to open the file.
    partition_values
        The ``key=value`` directories below the path that the caller gave.
    name
        The value of ``_file``: the path below the directory that all the files share.
    """

    path: str
    partition_values: Mapping[str, str | None]
    name: str = ""

    @property
    def outer_partition_values(self) -> PartitionValues:
        """The ``key=value`` directories in ``name``, which are columns even above a given path."""
        return _parse_partition_values(self.name)

    def to_absolute(self) -> InputFile:
        """Return the same file under a path that is independent of the working directory."""
        return self if is_url(self.path) else replace(self, path=os.path.abspath(self.path))


class FileListing(NamedTuple):
    """The files to read, and a note on those that were skipped, if any."""

    files: list[InputFile]
    notes: list[Note]


def list_files(paths: Sequence[str]) -> FileListing:
    """Replace each glob and directory by its files, in natural order."""
    files: list[InputFile] = []
    skipped_paths: list[str] = []
    delta_tables = _DeltaTables()
    for path in map(os.path.expanduser, paths):
        with translate_read_errors(get_display_name(path)):
            root, candidates = _expand_path(path, skipped_paths)
            # A single file is read as asked. Several may be a glob that the shell has expanded.
            if root is not None or len(paths) > 1:
                candidates = list(delta_tables.select_active(candidates, skipped_paths))
            if root == path:
                delta_tables.check_complete(path, candidates)
        files += candidates
    if not files:
        skipped = t" It has only {skipped_paths:values}." if skipped_paths else ""
        raise InputError(
            t"{get_display_name(paths[0])} contains no data file.{skipped}", check="no_files"
        )
    notes = []
    if skipped_count := len(skipped_paths):
        names = format_values(skipped_paths, _MAX_LISTED_SKIPPED_COUNT)
        notes.append(
            Note(
                "skipped_files",
                t"Did not read {skipped_count:count file} that held no current data: {names}.",
            )
        )
    _check_no_copies([file.path for file in files])
    return FileListing(_assign_names(files), notes)


def _check_no_copies(paths: Sequence[str]) -> None:
    """Raise if a file manager named one file as a copy of another, whose rows it would repeat."""
    known_paths = set(paths)
    for path in paths:
        original = _COPY_MARK.sub("", path)
        if _DOWNLOAD_NUMBER.search(original) and not is_url(path):
            # The downloads of several batches are numbered too.
            original = _DOWNLOAD_NUMBER.sub("", original)
            if original not in known_paths or not filecmp.cmp(path, original, shallow=False):
                continue
        if original != path and original in known_paths:
            copy_name, name = (os.path.basename(remove_credentials(p)) for p in (path, original))
            raise InputError(
                t"The file {copy_name:value} is a copy of {name:value}, so its ratings would count "
                t"twice. Remove one of them or, if it holds other ratings, rename it.",
                check="duplicate_files",
            )


def _assign_names(files: Sequence[InputFile]) -> list[InputFile]:
    """Name each file by its path below the directory that all share, and reject a repeated file."""
    real_paths = Counter(f.path if is_url(f.path) else os.path.realpath(f.path) for f in files)
    for real_path, count in real_paths.items():
        if count > 1:
            name = os.path.basename(remove_credentials(real_path))
            raise InputError(t"The file {name:value} is given twice.", check="duplicate_files")
    # URLs and Windows' drives become directories below one root, so that any files share one.
    locations = [f"/{_to_slashes(remove_credentials(f.to_absolute().path))}" for f in files]
    common_directory = posixpath.commonpath(list(map(posixpath.dirname, locations)))
    names = [posixpath.relpath(location, common_directory) for location in locations]
    if len(set(names)) < len(names):  # URLs that differ only in their queries.
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    return [replace(file, name=name) for file, name in zip(files, names, strict=True)]


def _expand_path(path: str, skipped_paths: list[str]) -> tuple[str | None, list[InputFile]]:
    """Return the directory that was searched, if any, and the data files that ``path`` names."""
    if path != STDIN_PATH and is_directory(path):
        root, (relative_paths, skipped_names) = path, _list_directory(path)
    elif is_existing_path(path):
        return None, [InputFile(path, {})]
    else:
        root, relative_paths, skipped_names = _match_glob(path)
    skipped_paths += sorted(skipped_names, key=_get_natural_sort_key)
    return root, [
        InputFile(join_path(root, relative_path), _parse_partition_values(relative_path))
        for relative_path in sorted(relative_paths, key=_get_natural_sort_key)
    ]


def _to_slashes(path: str) -> str:
    """Replace Windows' separator, since names and relative paths have slashes on every system."""
    return path.replace(os.sep, "/")


def _is_hidden(name: str) -> bool:
    return bool(_HIDDEN_NAME.match(name))


def _is_data_name(path: str) -> bool:
    """Return whether a file's name is not that of a marker, a backup, a document or a script."""
    name = os.path.basename(path).lower()
    if _is_hidden(name) or _NON_DATA_NAME.fullmatch(name):
        return False
    # A copy such as a.csv.2 or a.csv-old has a table's suffix, but not at its end.
    return not re.search(rf"{_TABLE_SUFFIX}(?![a-z])", name) or bool(
        re.search(rf"{_TABLE_SUFFIX}({_COMPRESSION_SUFFIX})?\Z", name)
    )


def _list_directory(directory: str) -> tuple[list[str], list[str]]:
    """Return the relative paths of the data files below ``directory``, and of everything else."""
    data_paths: list[str] = []
    other_paths: list[str] = []
    for path, size in iter_directory(directory, _is_hidden):
        if os.path.basename(path) == ".hoodie":
            raise_unsupported_table(directory, "a Hudi table")
        if re.search(r"(^|/)metadata/[^/]+\.metadata\.json$", path):
            raise_unsupported_table(directory, "an Iceberg table")
        (data_paths if size and _is_data_name(path) else other_paths).append(path)
    return data_paths, other_paths


def _match_glob(path: str) -> tuple[str, list[str], list[str]]:
    """Return the directory above the first wildcard, and its data files and others that match."""
    base, query = split_query(path)
    root = os.path.dirname(re.split(r"[*?\[]", base, maxsplit=1)[0])
    pattern, root = _to_slashes(base[len(root) :]).lstrip("/"), root + query
    if is_object_url(path):
        is_pattern = "://" in root and re.search(r"[*\[]", pattern) and is_directory(root)
        entries = iter_directory(root, _is_hidden) if is_pattern else iter(())
        matches = [name for name, _ in entries if PurePosixPath(name).full_match(pattern)]
        directories = set()
    else:
        matches = list(map(_to_slashes, glob.glob(pattern, root_dir=root or None, recursive=True)))
        directories = {match for match in matches if os.path.isdir(join_path(root, match))}
    if not matches:
        raise InputError(t"There is no file {remove_credentials(path):value}.", check="no_files")
    file_paths = [match for match in matches if match not in directories]
    data_paths = [
        match
        for match in file_paths
        if _is_data_name(match) and not any(map(_is_hidden, match.split("/")[:-1]))
    ]
    other_paths = list(set(file_paths) - set(data_paths))
    if data_paths or "**" in pattern:
        searched = {str(parent) for match in file_paths for parent in PurePosixPath(match).parents}
        other_paths += [name for name in directories if name.rstrip("/") not in searched]
    else:
        for directory in directories:
            data_names, other_names = _list_directory(join_path(root, directory))
            data_paths += [posixpath.join(directory, name) for name in data_names]
            other_paths += [posixpath.join(directory, name) for name in other_names]
    # A pattern such as *.bak asks for files that would otherwise be skipped.
    return (root, data_paths, other_paths) if data_paths else (root, file_paths, [])


class _DeltaTables:
    """The Delta tables that files belong to. Each log is read once."""

    def __init__(self) -> None:
        self._active_files: dict[str, dict[str, PartitionValues] | None] = {}

    def select_active(
        self, files: Sequence[InputFile], skipped_paths: list[str]
    ) -> Iterator[InputFile]:
        """Yield ``files`` without those that are in a Delta table's directory but not its log."""
        for file in files:
            active_files, relative_path = self._find_table(file.path)
            if active_files is None:
                yield file
            elif relative_path not in active_files:
                skipped_paths.append(relative_path)
            elif "=" in relative_path:
                yield file
            else:  # A table may give its directories random names, and not key=value.
                values = {**file.partition_values, **active_files[relative_path]}
                yield replace(file, partition_values=values)

    def check_complete(self, directory: str, files: Sequence[InputFile]) -> None:
        """Raise if ``directory`` is a Delta table, and ``files`` lack one that its log lists."""
        active_files = self._find_table(join_path(directory, LOG_DIRECTORY), max_depth=1)[0] or {}
        paths = {file.path for file in files}
        for relative_path in active_files:
            if join_path(directory, relative_path) not in paths:
                description = f"a Delta table that lacks the file {relative_path!r} of its log"
                raise_unsupported_table(directory, description)

    def _find_table(
        self, path: str, max_depth: int = 2
    ) -> tuple[dict[str, PartitionValues] | None, str]:
        """Return the active files of the table that holds ``path``, and the path within it.

        The search ascends ``max_depth`` directories, besides those of the form ``key=value``.
        """
        base, query = split_query(path if is_url(path) else os.path.abspath(path))
        directory = base
        while max_depth and (parent := os.path.dirname(directory)) != directory:
            directory = parent
            if directory.endswith(":"):  # This is a URL's scheme.
                break
            if directory not in self._active_files:
                is_table = is_directory(join_path(directory + query, LOG_DIRECTORY))
                self._active_files[directory] = (
                    read_active_files(directory + query) if is_table else None
                )
            if (active_files := self._active_files[directory]) is not None:
                return active_files, _to_slashes(base[len(directory) :]).lstrip("/")
            max_depth -= max_depth == 1 or "=" not in os.path.basename(directory)
        return None, ""


def _get_natural_sort_key(path: str) -> list[str | int]:
    """Return a key that sorts part-2 before part-10."""
    tokens = re.split(r"([0-9]+)", path)
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)]


def _parse_partition_values(relative_path: str) -> PartitionValues:
    """Return the URL-decoded value of each Hive-style ``key=value`` directory in a path."""
    pairs = (name.split("=", 1) for name in relative_path.split("/")[:-1] if "=" in name[1:])
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}
