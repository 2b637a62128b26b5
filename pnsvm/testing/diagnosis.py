"""The likely cause of a solution that is not certified, for a plugin's author."""

from pnsvm.core.certificate import certify
from pnsvm.core.problem import Problem
from pnsvm.solver.result import Result
from pnsvm.solver.solve import solve

NEAR_OPTIMAL_GAP = 1e-2  # a bound this close to the optimum is correct up to the solver's tolerance


def diagnose_failure(problem: Problem, result: Result) -> str:
    """Compare the bounds that α and w give with the margin that the native backend finds."""
    margin = solve(problem, "native", tol=NEAR_OPTIMAL_GAP / 10).margin
    is_alpha_near_optimal = result.upper_bound < (1 + NEAR_OPTIMAL_GAP) * margin
    if result.margin > (1 - NEAR_OPTIMAL_GAP) * margin:
        if is_alpha_near_optimal:
            return "The solution is nearly optimal. Pass settings.tol to the solver, or check with a larger tol."
        return "w is optimal but alpha is not. It must lie between 0 and problem.caps, not be a fraction of them."
    if certify(problem, result.alpha, -result.w, NEAR_OPTIMAL_GAP).lower > (1 - NEAR_OPTIMAL_GAP) * margin:
        return "w has the wrong sign. Solvers differ in the signs of their multipliers."
    if is_alpha_near_optimal:
        return "alpha is optimal but w is not. Take w from the solver's multipliers, not from alpha."
    return "Neither alpha nor w is optimal. Check that the solver uses problem.caps, problem.groups and problem.y."
