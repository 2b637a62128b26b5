"""The interface of a reduction: a reduced problem, and the maps between its variables and the full problem's."""

from dataclasses import replace

from pnsvm.core.bound_tracker import Solver
from pnsvm.core.problem import Problem
from pnsvm.core.solution import PrimalDualPair, Solution, SolverOptions, wrap_callback


class Reduction:
    """The identity reduction, and the base class of the others. `problem` is the reduced problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def restrict(self, pair: PrimalDualPair) -> PrimalDualPair:
        """Map a warm start for the full problem to the reduced problem."""
        return pair

    def expand(self, pair: PrimalDualPair) -> PrimalDualPair:
        """Map variables of the reduced problem to the full problem. A feasible α stays feasible."""
        return pair

    def solve(self, options: SolverOptions, solver: Solver) -> Solution:
        """Solve the reduced problem, and return the solution of the full problem."""
        if options.start is not None:
            options = replace(
                options, start=replace(self.restrict(options.start), multipliers=options.start.multipliers)
            )
        solution = solver(self.problem, wrap_callback(options, self.expand))
        pair = self.expand(solution)
        return Solution(pair.alpha, pair.w, solution.status, multipliers=solution.multipliers)
