"""Serializes access to Pyomo's global state and suppresses its logging."""

import gc
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.RLock()


@contextmanager
def using_pyomo() -> Iterator[None]:
    """Context manager that holds a process-wide lock on Pyomo and suppresses its log.

    Pyomo has global state, and logs warnings and every exception, including KeyboardInterrupt. Write or solve a model
    inside this context. Exceptions still propagate to the caller, and the context is reentrant.

    Yields
    ------
    None
        On exit, the log level is restored, and garbage collection is re-enabled if it was enabled on entry.

    Examples
    --------
    >>> import pnsvm
    >>> from pnsvm.kit import using_pyomo
    >>> model = pnsvm.build_model(pnsvm.Problem([[3, 4], [0, 0]], [1, 0], p=3))
    >>> with using_pyomo():
    ...     _ = model.write("model.nl")
    """
    logger = logging.getLogger("pyomo")
    with _LOCK:
        previous_level = logger.level
        was_gc_enabled = gc.isenabled()
        try:
            logger.setLevel(logging.CRITICAL)
            yield
        finally:
            logger.setLevel(previous_level)
            if was_gc_enabled:  # Pyomo pauses collection, and a KeyboardInterrupt can leave it disabled
                gc.enable()
