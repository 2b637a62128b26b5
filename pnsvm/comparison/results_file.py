"""The results file: one JSON object per line, appended as each run ends. docs/comparing.md describes the format."""

import json
import os
from pathlib import Path
from typing import Any

import msgspec

from pnsvm.comparison.records import RunRecord
from pnsvm.core.validation import validate_p
from pnsvm.errors import InputError
from pnsvm.files import PathLike, check_writable, write_text

FORMAT, VERSION = "pnsvm-comparison", 3  # each version only adds fields with defaults to RunRecord
HEADER_LINE = json.dumps({"format": FORMAT, "version": VERSION}) + "\n"
MAX_HEADER_BYTES = 200


class FormatHeader(msgspec.Struct):
    format: str
    version: int


class Entry(msgspec.Struct):
    """A line after the header. It has exactly one of these keys."""

    environment: dict[str, Any] | None = None
    run: dict[str, Any] | None = None


class ResultsFile:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.records: list[RunRecord] = []
        self.environments: list[dict[str, Any]] = []
        try:
            with self.path.open("rb") as file:
                self._read_header(file.readline(MAX_HEADER_BYTES))
                for line in file:
                    self._read_line(line)
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except (ValueError, KeyError, msgspec.MsgspecError) as error:
            raise InputError(f"{path} is damaged ({error}). Restore it, or use another file.") from None

    @classmethod
    def open_for_append(cls, path: PathLike, environment: dict[str, Any]) -> ResultsFile:
        """Open or create the file, upgrade its header, and record `environment`."""
        check_writable(path)
        if not Path(path).exists() or not Path(path).stat().st_size:
            write_text(path, HEADER_LINE)
        file = cls(path)
        if file.version < VERSION:  # an older release then asks for an upgrade instead of misreading new records
            entries = file.path.read_bytes()[: file._valid_length].partition(b"\n")[2]
            write_text(path, HEADER_LINE + entries.decode())
            file = cls(path)
        if environment not in file.environments:
            file._write_entry({"environment": environment})
        return file

    def append(self, record: RunRecord) -> None:
        self._write_entry({"run": record.to_dict()})

    def _read_header(self, line: bytes) -> None:
        if FORMAT.encode() not in line:
            raise InputError(f"{self.path} is not a pnsvm results file. Use another file.")
        self.version = msgspec.json.decode(line, type=FormatHeader).version
        if self.version > VERSION:
            raise InputError(f"{self.path} has format version {self.version}, newer than {VERSION}. Upgrade pnsvm.")
        self._valid_length = len(line)
        self._ends_with_newline = line.endswith(b"\n")

    def _read_line(self, line: bytes) -> None:
        has_newline = line.endswith(b"\n")
        try:
            if line.strip():
                self._add_entry(msgspec.convert(json.loads(line), Entry))
        except json.JSONDecodeError:
            if not has_newline:  # the writer was killed in the middle of the last line
                return
            raise
        except InputError as error:
            raise ValueError(str(error).rstrip(".")) from None
        self._valid_length += len(line)
        self._ends_with_newline = has_newline

    def _add_entry(self, entry: Entry) -> None:
        if entry.environment is not None:
            self.environments.append(entry.environment)
        elif entry.run is not None:
            p = validate_p(entry.run["p"])  # may be the string "inf"
            self.records.append(msgspec.convert(entry.run | {"p": p}, RunRecord))
        else:
            raise ValueError("a line has neither the key 'environment' nor 'run'")

    def _write_entry(self, entry: dict[str, Any]) -> None:
        separator = b"" if self._ends_with_newline else b"\n"
        line = separator + json.dumps(entry, allow_nan=False).encode() + b"\n"
        try:
            with self.path.open("r+b") as file:
                file.seek(self._valid_length)
                if b"\n" in file.read():
                    raise InputError(f"Another program is appending to {self.path}. Wait for it, or use another file.")
                file.seek(self._valid_length)
                file.write(line)
                file.truncate()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}. Fix that, then resume the suite.") from None
        self._read_line(line)
