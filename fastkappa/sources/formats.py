"""Select the reader for one file by its first bytes, since pipes have no suffix to go by."""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from fastkappa.errors import InputError
from fastkappa.messages import Option
from fastkappa.sources.arrow_ipc import (
    ARROW_FILE_SIGNATURE,
    ARROW_STREAM_SIGNATURE,
    open_arrow_file,
    open_arrow_stream,
)
from fastkappa.sources.delimited import DelimitedSource
from fastkappa.sources.limits import check_decompressed_size
from fastkappa.sources.source import Source
from fastkappa.sources.spss import StatisticsFileSource, is_statistics_file
from fastkappa.sources.storage import is_object_url, open_binary_file
lazy from fastkappa.sources.excel import open_sheets
lazy from fastkappa.sources.json_document import open_json
lazy from fastkappa.sources.json_lines import JsonLinesSource
lazy from fastkappa.sources.parquet import open_parquet

_COMPRESSION_SIGNATURES = frozendict(
    gzip=rb"\x1f\x8b", zstd=rb"\x28\xb5\x2f\xfd", bz2=rb"BZh[1-9]1AY&SY"
)
# Text may also start with PAR1, but then no control character follows.
_PARQUET_SIGNATURE = re.compile(rb"PAR1.{0,64}?[\x00-\x08\x15]", re.DOTALL)
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A ZIP file names its first member after 30 bytes. In a workbook, that is never a table.
_ZIPPED_TABLE = re.compile(rb"PK\x03\x04.{26}[^\x00-\x1f]+\.(csv|tsv|jsonl?)", re.DOTALL | re.I)
_JSON_START = re.compile(r'\ufeff?\s*+((```|//|#).*\n\s*+)*(\{\s*["}]|\[\s*[\[{\]])')
_DETECTION_BYTES = 4096
_BLOCK_BYTES = 1 << 20
# A compressed file's size is extrapolated from this many of its bytes, if they expand normally.
_SAMPLE_COMPRESSED_BYTES = 1 << 20
_MAX_NORMAL_COMPRESSION_RATIO = 50


@dataclass(frozen=True)
class FileOptions:
    """Options for reading files.

    Attributes
    ----------
    encoding
        The encoding of text files.
    header
        Whether a delimited file or a sheet has a header row.
    sheet
        The sheet of a workbook, ``"*"`` for all, or None for the only one that has the columns.
    expected_columns
        Column names that the caller expects, which help to find the header row.
    wide
        Whether ``{rater: {item: label}}`` gives a row for each item instead of each rating.
    allow_short_rows
        Whether a delimited file's rows may have fewer fields than its header.
    skip_checks
        The names of the checks to omit.
    """

    encoding: str = "utf-8"
    header: bool = True
    sheet: str | None = None
    expected_columns: Sequence[str] = ()
    wide: bool = False
    allow_short_rows: bool = False
    skip_checks: Collection[str] = ()


def normalize_encoding(encoding: str) -> str:
    """Return the canonical name of a text encoding, and raise if there is none."""
    try:
        "a".encode(encoding)  # Unlike a lookup, this rejects codecs such as hex.
    except LookupError, TypeError:
        raise InputError(t"{Option('encoding', encoding)} is not known.") from None
    return codecs.lookup(encoding).name


class _FileContent:
    """The bytes of a regular file or an object, decompressed if they are compressed.

    Attributes
    ----------
    local_path
        The path at which other libraries find these bytes, or None if there is none.
    estimated_bytes
        The approximate number of bytes.
    head
        The first bytes.
    """

    def __init__(self, path: str, display_name: str) -> None:
        self._path, self._display_name = path, display_name
        with open_binary_file(path) as file:
            self.estimated_bytes, self.head = file.size(), file.read(_DETECTION_BYTES)
        self._compression = next(
            (name for name, start in _COMPRESSION_SIGNATURES.items() if re.match(start, self.head)),
            None,
        )
        self._decompressed_bytes: bytes | None = None
        self.local_path = None if self._compression or is_object_url(path) else path
        if self._compression:
            self._sample_compressed_file()

    def _sample_compressed_file(self) -> None:
        with self.open_stream() as stream:
            self.head = stream.read(_DETECTION_BYTES)
        ratio = 1.0
        for _, byte_count, compressed_bytes in self._iter_blocks():
            ratio = byte_count / compressed_bytes
            if (
                compressed_bytes > _SAMPLE_COMPRESSED_BYTES
                and ratio < _MAX_NORMAL_COMPRESSION_RATIO
            ):
                break
        self.estimated_bytes = int(self.estimated_bytes * ratio)

    def _iter_blocks(self) -> Iterator[tuple[bytes, int, int]]:
        """Yield each block, with the decompressed and the compressed byte count so far."""
        byte_count = 0
        with (
            open_binary_file(self._path) as file,
            pa.input_stream(file, compression=self._compression) as stream,
        ):
            while block := stream.read(_BLOCK_BYTES):
                byte_count += len(block)
                check_decompressed_size(byte_count, file.tell(), self._display_name)
                yield block, byte_count, file.tell()

    def open_stream(self) -> Any:
        """Return a new stream of the bytes."""
        buffer_size = _BLOCK_BYTES if is_object_url(self._path) else None
        return pa.input_stream(open_binary_file(self._path), self._compression, buffer_size)

    def open_seekable(self) -> Any:
        """Return a new file of the bytes that allows random access."""
        if not self._compression:
            return open_binary_file(self._path)
        if self._decompressed_bytes is None:
            self._decompressed_bytes = self.read_bytes()
        return pa.BufferReader(self._decompressed_bytes)

    def read_bytes(self) -> bytes:
        """Return all of the bytes."""
        return b"".join(block for block, _, _ in self._iter_blocks())


def open_file(
    path: str, name: str, display_name: str, options: FileOptions
) -> Source | dict[str, Source]:
    """Open the file at ``path``, or the sheets of a workbook. ``name`` has its original suffix."""
    content = _FileContent(path, display_name)
    opened = _open_content(content, name, display_name, options)
    if isinstance(opened, Source):
        opened.estimated_bytes = content.estimated_bytes
    return opened


def _open_content(
    content: _FileContent, name: str, display_name: str, options: FileOptions
) -> Source | dict[str, Source]:
    head = content.head
    if _PARQUET_SIGNATURE.match(head):
        return open_parquet(content.open_seekable, content.local_path)
    if head.startswith(ARROW_FILE_SIGNATURE):
        return open_arrow_file(content.open_seekable, content.local_path)
    if head.startswith(ARROW_STREAM_SIGNATURE):
        return open_arrow_stream(content.open_stream)
    if _ZIPPED_TABLE.match(head):
        raise InputError(
            t"{display_name} is a ZIP archive. Extract it, and pass the files that it holds.",
            check="file_format",
        )
    if head.startswith(_WORKBOOK_SIGNATURES):
        return open_sheets(
            content.open_seekable,
            display_name,
            options.sheet,
            options.header,
            options.expected_columns,
        )
    if is_statistics_file(head):
        return StatisticsFileSource(content.local_path or content.read_bytes(), display_name)
    text = head.decode(options.encoding, "ignore")
    if not _JSON_START.match(text):
        return DelimitedSource(
            content.open_stream,
            display_name,
            encoding=options.encoding,
            header=options.header,
            expected_columns=options.expected_columns,
        )
    has_lines_suffix = re.search(r"\.(jsonl|ndjson)(\.|$)", name)
    is_json_lines = (has_lines_suffix and text.startswith("{")) or re.match(r"\{.*\}\s*\n\{", text)
    if is_json_lines and options.encoding == "utf-8":
        return JsonLinesSource(content.open_stream, display_name)
    text = content.read_bytes().decode(options.encoding)
    return open_json(text, display_name, options.wide, options.expected_columns)
