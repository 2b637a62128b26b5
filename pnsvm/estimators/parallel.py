"""Mapping a function over a list, optionally on several threads and with a progress bar."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from numbers import Integral
from threading import Event

from pnsvm.errors import InputError

PROGRESS_DELAY_SECONDS = 1.0  # shorter work shows no bar


@dataclass(frozen=True)
class Workers:
    """Threads share the data, and run in parallel inside BLAS and the compiled kernels, which release the GIL.

    `cancellation` is set when a map fails or is interrupted, so that the solves on the other threads stop.
    """

    n_jobs: int | None = None
    show_progress: bool = False
    cancellation: Event = field(default_factory=Event)

    def __post_init__(self) -> None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InputError(f"`n_jobs` must be a number of threads, or -1 for all cores; got {self.n_jobs!r}.")

    def create_nested(self) -> Workers:
        """Return the workers for use inside a mapped function: sequential, and canceled together with these."""
        return replace(self, n_jobs=None, show_progress=False)

    def map[Item, Value](self, function: Callable[[Item], Value], items: Sequence[Item], unit: str) -> list[Value]:
        """`unit` names the items in the progress bar."""
        if self.n_jobs in (None, 1) or len(items) == 1:
            return self._collect(map(function, items), len(items), unit)
        from joblib import effective_n_jobs

        pool = ThreadPoolExecutor(effective_n_jobs(self.n_jobs))
        try:
            return self._collect(pool.map(function, items), len(items), unit)
        except BaseException:
            self.cancellation.set()
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    @contextmanager
    def track_gap(self, is_enabled: bool = True) -> Iterator[Callable[[float], None] | None]:
        """Yield a function that shows the gap of a long kernel solve, if standard error is a terminal."""
        if not (is_enabled and sys.stderr is not None and sys.stderr.isatty()):
            yield None
            return
        from tqdm import tqdm

        with tqdm(bar_format="Solving: {elapsed}{postfix}", leave=False, delay=PROGRESS_DELAY_SECONDS) as bar:

            def report_gap(gap: float) -> None:
                bar.set_postfix_str(f"gap {gap:.1e}", refresh=False)
                bar.update()

            yield report_gap

    def _collect[Value](self, values: Iterable[Value], count: int, unit: str) -> list[Value]:
        if not (self.show_progress and count > 1 and sys.stderr is not None and sys.stderr.isatty()):
            return list(values)
        from tqdm import tqdm

        return list(tqdm(values, unit, count, leave=False, delay=PROGRESS_DELAY_SECONDS))
