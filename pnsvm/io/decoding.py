"""Decode a file's bytes to text."""

import codecs

import chardet

from pnsvm.errors import InputError

# No detector distinguishes the other legacy encodings in tabular data, so they require `encoding`.
DETECTED_ENCODINGS = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
ENCODING_HINT = "Correct that line or set `encoding`. A compressed file or a workbook needs its usual suffix."


def decode_text(content: bytes, encoding: str | None, legacy_encoding: str | None) -> tuple[str, list[str]]:
    """Return the text, with \\n line endings, and any notes. `legacy_encoding` replaces a detected Windows-1252."""
    notes = []
    if encoding is None and content.startswith(codecs.BOM_UTF8):  # the file declares its encoding
        encoding = "utf-8"
    if encoding is None:
        detected = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=DETECTED_ENCODINGS)
        encoding = detected["encoding"] or "utf-8"
        if not encoding.lower().startswith("utf") and not content.isascii():
            encoding = legacy_encoding or encoding
            notes.append(f"The file is not Unicode, so it was read as {encoding}. If that is wrong, set `encoding`.")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise InputError(f"line {line} is not text in {encoding}. {ENCODING_HINT}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"it is not text: line {line} contains a NUL character. {ENCODING_HINT}")
    if "\r" in text:  # Python's csv module writes \r\r\n on Windows unless the file was opened with newline=""
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff").removesuffix("\x1a"), notes  # \x1a is the DOS end-of-file character
