"""The rules of `auto` and `by-p`, which select only bundled backends."""

from dataclasses import dataclass

from pnsvm.backends.protocol import Backend
from pnsvm.backends.registry import RULES, find_backend
from pnsvm.core.problem import Problem
from pnsvm.errors import BackendError

BACKEND_BY_PROGRAM = {"LP": "highs", "QP": "cvxopt", "NLP": "nlp"}
FALLBACKS = {"LP": ("native", "highs", "cvxopt", "nlp"), "QP": ("native", "cvxopt", "nlp"), "NLP": ("native", "nlp")}
NO_CONSTRAINTS_REASON = "the problem has constraints, and the backend does not declare supports_constraints"
MAX_FALLBACK_FLOPS = 1e9  # of one factorisation: beyond this, a general solver could run for hours
MAX_PYOMO_ENTRIES = 20_000  # where the Pyomo route takes about a tenth of a second: docs/performance.md
MAX_PYOMO_COLUMNS = 300  # each adds variables and constraints, so wide data is as slow with fewer entries


@dataclass(frozen=True)
class Choice:
    backend: str
    reason: str


def choose_backend(problem: Problem, backend: str = "auto") -> Choice:
    """Return the backend that `solve` would start with, and why.

    Parameters
    ----------
    problem : Problem
        The problem. Nothing is solved.
    backend : str, default "auto"
        "by-p" picks "highs" at p = 1 and ∞, "cvxopt" at p = 2, and "nlp" otherwise. "auto" picks the same, but
        "native" if that backend is unavailable, or there is a kernel, or the data has more than 20,000 stored
        entries or 300 columns. Any other name is returned as it is, unchecked.

    Returns
    -------
    Choice
        A record with the name as `backend`, and the `reason` in words.

    Examples
    --------
    >>> import pnsvm
    >>> pnsvm.choose_backend(pnsvm.Problem([[3, 4], [0, 0]], [1, 0], p=1))
    Choice(backend='highs', reason='the program at p=1 is LP')
    """
    if backend not in RULES:
        return Choice(backend, "chosen by name")
    by_p = Choice(BACKEND_BY_PROGRAM[problem.program], f"the program at p={problem.p:g} is {problem.program}")
    if backend == "by-p":
        return by_p
    if problem.kernel is not None:
        return Choice("native", "the problem has a kernel")
    if problem.matrix.nnz > MAX_PYOMO_ENTRIES:
        return Choice("native", f"the data has more than {MAX_PYOMO_ENTRIES:,} stored entries")
    if problem.shape[1] > MAX_PYOMO_COLUMNS:
        return Choice("native", f"the data has more than {MAX_PYOMO_COLUMNS} columns")
    try:
        find_backend(by_p.backend)
    except BackendError as error:
        return Choice("native", f"{by_p.reason}, but {by_p.backend} is unavailable. {error}")
    return by_p


def list_fallback_backends(problem: Problem, first: str) -> list[str]:
    """Return the backends that "auto" tries, in order, if the first gives no certified answer."""
    order, length = sorted(problem.shape)
    names = FALLBACKS[problem.program] if order**2 * length <= MAX_FALLBACK_FLOPS else ("native",)
    return [name for name in names if name != first]


def get_unsupported_reason(backend: Backend, problem: Problem) -> str | None:
    """Return why the backend cannot solve the problem, or None."""
    if problem.program not in backend.programs:
        return f"it solves {' and '.join(backend.programs)} only, and p={problem.p:g} gives {problem.program}"
    if problem.constraints is not None and not backend.supports_constraints:
        return NO_CONSTRAINTS_REASON
    return backend.declines(problem) if backend.declines else None
