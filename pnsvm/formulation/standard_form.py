"""The Pyomo model as matrices, for solvers of linear and quadratic programs."""

from pnsvm.backends.protocol import Settings
from pnsvm.core.problem import Problem
from pnsvm.errors import BackendError
from pnsvm.formulation.formulation import Formulation
from pnsvm.formulation.matrix_form import MatrixForm


class StandardForm(MatrixForm):
    """The model as matrices: minimize ½ x'Px + c'x subject to A x = b, G x ≤ h and lower ≤ x ≤ upper.

    Parameters
    ----------
    problem : Problem
        The problem passed to the backend, with p = 1, 2 or ∞.
    settings : Settings
        The settings passed to the backend. The option "form" is "dual", the default, or "primal".

    Attributes
    ----------
    P : scipy.sparse.csc_array
        Diagonal, and zero for an LP.
    c : ndarray
        The linear costs.
    A, G : scipy.sparse.csc_array
        The equalities and the inequalities. Either may have no rows.
    b, h : ndarray
        Their right-hand sides.
    lower, upper : ndarray
        The bounds on x. They are infinite for an unbounded variable.
    options : dict
        The options other than "form", to pass to the solver.

    Raises
    ------
    InputError
        If the option "form" is not "dual" or "primal".
    BackendError
        If p gives neither an LP nor a QP, or the model would have more than 20 million terms.
    OutOfTime
        If the deadline passes during the build, or less time remains than the build took. Let it propagate to `solve`.

    See Also
    --------
    ConicForm, Formulation : The same with cones, and the Pyomo model itself, for any p.

    Examples
    --------
    >>> from scipy.optimize import linprog
    >>> import pnsvm
    >>> from pnsvm.kit import StandardForm
    >>> def solve(problem, settings):
    ...     lp = StandardForm(problem, settings)
    ...     result = linprog(lp.c, lp.G, lp.h, lp.A, lp.b, list(zip(lp.lower, lp.upper)), options=lp.options)
    ...     return lp.candidate(result.x, result.eqlin.marginals, result.ineqlin.marginals, result.message, result.nit)
    >>> pnsvm.register_backend(pnsvm.Backend("linprog", "SciPy's linprog", solve, programs=["LP"]))
    >>> round(pnsvm.solve(pnsvm.Problem([[3, 4], [0, 0]], [1, 0], p=1), "linprog").margin, 4)
    3.5
    """

    def __init__(self, problem: Problem, settings: Settings) -> None:
        if problem.program == "NLP":
            raise BackendError(f'p={problem.p:g} is neither an LP nor a QP. Declare programs=["LP", "QP"].')
        super().__init__(Formulation(problem, settings))
