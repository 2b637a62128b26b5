"""The decorators that compile and cache the kernels."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Numba invalidates its cache only if a function's own file changes, but the kernels call each other across files.
SOURCE_PATHS = sorted((Path(__file__).parents[1] / "methods" / "compiled").glob("*.py"))
SOURCE_HASH = hashlib.sha256(b"".join(map(Path.read_bytes, SOURCE_PATHS))).hexdigest()


class OptionalCache(FunctionCache):  # type: ignore[misc]
    """A cache that ignores corrupt or unwritable files, and announces compilation on a terminal."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), SOURCE_HASH

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            compiled = super().load_overload(signature, context)
        except Exception:  # unpickling a corrupt file can raise any exception
            compiled = None
            with suppress(OSError):
                self.flush()
        if compiled is None:
            _announce_compilation()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


@cache
def _announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("pnsvm is compiling its solvers. This takes several seconds, once per installation.", file=sys.stderr)


def inner[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Compile a function that only compiled code calls."""
    return _jit(no_cpython_wrapper=True, **options)


def entry[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Compile a function that Python calls. It is cached with its callees, and releases the GIL."""

    def decorate(function: Function) -> Function:
        compiled: Any = _jit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # no cache directory is writable
            compiled._cache = OptionalCache(function)
        return compiled  # type: ignore[no-any-return]

    return decorate


def _jit[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    # Reference counting would cost more than processing a short row. Without it, kernels cannot allocate arrays.
    return numba.njit(error_model="numpy", _nrt=False, no_cfunc_wrapper=True, **options)  # type: ignore[no-any-return]
