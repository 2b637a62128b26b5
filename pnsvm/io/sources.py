"""Open a file, a compressed file, a zip archive or standard input."""

import importlib
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from pnsvm.errors import InputError
from pnsvm.text import format_truncated_list

STANDARD_INPUT = "-"
COMPRESSION_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".lzma": "lzma", ".zst": "compression.zstd"}
DOCUMENTATION_STEMS = ("readme", "license", "licence", "notice", "citation")
DOCUMENTATION_SUFFIXES = (".md", ".pdf", ".html", ".names")

MAX_CONTENT_BYTES = 1 << 31  # bounds the memory that a small compressed file can expand to
CHUNK_BYTES = 1 << 26


class Source(NamedTuple):
    stream: IO[bytes]
    suffix: str  # of the uncompressed content, in lower case: ".csv" for "A.CSV.gz"


@contextmanager
def open_source(path: str) -> Iterator[Source]:
    file = Path(path)
    suffix = file.suffix.lower()
    if path == STANDARD_INPUT:
        yield Source(sys.stdin.buffer, "")
    elif suffix == ".zip":
        with zipfile.ZipFile(file) as archive, _open_data_member(archive) as stream:
            yield Source(stream, PurePosixPath(stream.name).suffix.lower())
    elif suffix in COMPRESSION_MODULES:
        with importlib.import_module(COMPRESSION_MODULES[suffix]).open(file, "rb") as stream:
            yield Source(stream, Path(file.stem).suffix.lower())
    else:
        with file.open("rb") as stream:
            yield Source(stream, suffix)


def _open_data_member(archive: zipfile.ZipFile) -> IO[bytes]:
    members = [name for name in archive.namelist() if _is_data_member(name)]
    if len(members) != 1:
        contents = f"several files: {format_truncated_list(members)}" if members else "no data file"
        raise InputError(f"the archive contains {contents}. Extract it, and pass the file to read.")
    try:
        return archive.open(members[0])
    except RuntimeError:
        raise InputError("the archive is encrypted, or uses an unsupported compression. Extract it first.") from None


def _is_data_member(member: str) -> bool:
    path = PurePosixPath(member.lower())
    is_os_metadata = path.name.startswith(".") or "__macosx" in path.parts or path.name in ("thumbs.db", "desktop.ini")
    is_documentation = path.stem in DOCUMENTATION_STEMS or path.suffix in DOCUMENTATION_SUFFIXES
    return not (member.endswith("/") or is_os_metadata or is_documentation)


def read_content(stream: IO[bytes]) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(CHUNK_BYTES):
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_CONTENT_BYTES:
            raise InputError(f"it contains over {MAX_CONTENT_BYTES >> 30} GB of text. Convert it to Parquet or .npy.")
    return b"".join(chunks)
