"""The plugin protocol: a backend's declaration, input and output. Every plugin imports it, so it must load quickly."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pluggy

from pnsvm.core.solution import PrimalDualPair, SolverOptions, Stop
from pnsvm.errors import OutOfTime

if TYPE_CHECKING:
    from pnsvm.core.problem import Problem

hookspec = pluggy.HookspecMarker("pnsvm")
hookimpl = pluggy.HookimplMarker("pnsvm")

CPU_COUNT = os.process_cpu_count() or 1
PROGRAMS = ("LP", "QP", "NLP")


@dataclass(frozen=True)
class Candidate(PrimalDualPair):
    """A backend's solution. The core repairs α to feasibility, and certifies both it and w.

    Attributes
    ----------
    alpha : array-like of shape (rows,)
        The dual point.
    w : array-like of shape (columns,)
        The weights, at any scale. Take them from the solver's multipliers: deriving them from α is
        inexact away from p = 2.
    status : str, optional
        The solver's status message. It is reported, but does not affect the certificate.
    iterations : int, optional
        The solver's iteration count.
    timings : mapping, optional
        Seconds in "build" and "handover".
    shape : tuple of int, optional
        The rows and columns solved, if the backend reduced them itself.
    ended : Stop, optional
        Why it stopped, if the backend knows. ``Stop.NO_MARGIN_SUSPECTED`` makes the core check for a margin,
        and call again with a `start` if there is one.
    multipliers : array-like, optional
        For a problem with linear constraints, one for each row of ``problem.constraints.matrix``. Keyword only.
    """

    status: str = ""
    iterations: int | None = None
    timings: Mapping[str, float] = field(default_factory=dict)
    shape: tuple[int, int] | None = None
    ended: Stop | None = None


def _get_default_thread_count() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() and int(limit) else CPU_COUNT


def _ignore_iterate(alpha: Any, w: Any, multipliers: Any = None) -> None:
    """The default of `report`, outside a solve."""


@dataclass(frozen=True)
class Settings(SolverOptions):
    """The settings of one call to a backend.

    Attributes
    ----------
    tol : float
        The relative gap to reach.
    deadline : float
        On the clock of `time.monotonic`. See also `seconds_left`.
    reduce : bool
        False if the user wants the whole problem solved.
    start : object or None
        The `alpha` and `w` of a similar problem's solution, as an optional warm start. Its `alpha` may be None.
    stages : list of Stage
        The record of this solve. A backend with several methods may append its own stages; for any
        other, the core appends one a call.
    listener : callable or None
        The core's callback for the trace. Backends call `report` instead.
    cancellation : threading.Event or None
        Set by the core to stop a solve from another thread. `seconds_left` is then 0.
    options : mapping
        The user's backend options, unchanged.
    variant : str
        The text after the colon in a name such as "pyomo:glpk".
    threads : int
        The maximum thread count: OMP_NUM_THREADS if that is set, as it is in a comparison, and else all cores.
    report : callable
        ``report(alpha, w)`` submits an iterate. The core keeps the best, so that it is not lost when time runs
        out, and adds it to the trace. Each call costs two passes over the data. An optional third argument
        gives the multipliers of linear constraints.
    """

    options: Mapping[str, Any] = field(default_factory=dict)
    variant: str = ""
    threads: int = field(default_factory=_get_default_thread_count)
    report: Callable[..., None] = field(default_factory=lambda: _ignore_iterate, repr=False)

    def check_time(self, needed: float = 0.0) -> None:
        """Raise `OutOfTime` unless more than `needed` seconds are left.

        Parameters
        ----------
        needed : float, default 0
            The seconds that the next step will take.
        """
        if self.seconds_left <= needed:
            raise OutOfTime("The time limit ran out.")


type BackendSolver = Callable[[Problem, Settings], Candidate]
type ProblemCallback[Value] = Callable[[Problem], Value]


@dataclass(frozen=True)
class Backend:
    """A backend's declaration, which a plugin's `pnsvm_backends` hook returns.

    Attributes
    ----------
    name : str
        It may not contain a space, comma or colon.
    summary : str
        One line, for `pnsvm backends`.
    solver : callable or str
        ``solve(problem, settings) -> Candidate``, or "package.module:function" to import on first use.
    programs : sequence of str, default all
        Any of "LP" (p = 1, ∞), "QP" (p = 2) and "NLP" (other p).
    requires : sequence of str, optional
        Modules, which are probed without importing them.
    install : str, optional
        The command that installs them.
    declines : callable, optional
        From a problem to the reason for refusing it, or None.
    reduce : bool, default True
        Whether the core applies row reduction first. Data on disk or on a cluster always has it.
    scale_slack : int, default 1
        The powers of two by which the typical column may differ from size 1 before the data is rescaled.
    specialise : callable, optional
        For names such as "mine:fast": from the text after the colon to a `Backend`. It may raise `BackendError`.
    warm_up : callable, optional
        One-off work for a problem, such as compiling, which comparisons do before they time anything.
    version : str, optional
        The solver's name and version, if it is not a Python package in `requires`. A comparison's runs belong to it.
    unsupported_platform : str, optional
        If `requires` cannot be installed on this platform, the reason. It is shown instead of `install`.
    supports_constraints : bool, default False
        Whether the solver respects `Problem.constraints`, as any does that solves the kit's forms. If not, it is never
        given a constrained problem.
    """

    name: str
    summary: str
    solver: str | BackendSolver
    programs: Sequence[str] = PROGRAMS
    requires: Sequence[str] = ()
    install: str = ""
    declines: ProblemCallback[str | None] | None = None
    reduce: bool = True
    scale_slack: int = 1
    specialise: Callable[[str], Backend] | None = None
    warm_up: ProblemCallback[None] | None = None
    version: str = ""
    unsupported_platform: str = ""
    supports_constraints: bool = False


class Hooks:
    @hookspec
    def pnsvm_backends(self) -> Sequence[Backend]:  # type: ignore[empty-body]
        """Return the backends that this plugin provides."""
