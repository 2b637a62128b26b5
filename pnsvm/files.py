"""Write files atomically, so that a failure never leaves a partial file."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pnsvm.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Raise if `path` cannot be written, so that a command fails before it does its work."""
    target = Path(path)
    try:
        mode = target.stat().st_mode
    except FileNotFoundError, NotADirectoryError:
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {target}: there is no directory {target.parent}. Create it.") from None
        return
    except OSError as error:
        raise _create_write_error(path, error) from error
    if stat.S_ISDIR(mode):
        raise InputError(f"Cannot write {target}: it is a directory. Give a file name.")
    if not stat.S_ISREG(mode):
        raise InputError(f"Cannot write {target}: it is not a regular file. Give a file name.")


def _create_write_error(path: PathLike, error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror}. Correct that, or use another path.")


@contextmanager
def replace_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block succeeds."""
    check_writable(path)
    target = Path(path).resolve()
    temporary_path = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        temporary_path.touch(target.stat().st_mode if target.exists() else 0o666)
        yield temporary_path
        with temporary_path.open("rb+") as stream:
            os.fsync(stream.fileno())
        with suppress(OSError):  # restore the permission bits that the umask cleared, if the target exists
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    except OSError as error:
        raise _create_write_error(path, error) from error
    finally:
        with suppress(OSError):  # it was renamed, or never created
            temporary_path.unlink()


def write_text(path: PathLike, text: str) -> None:
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
