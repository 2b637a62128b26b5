import clarabel

import pnsvm
from pnsvm.kit import ConicForm


def solve(problem, settings):
    program = ConicForm(problem, settings)
    cones = [clarabel.ZeroConeT(program.zeros), clarabel.NonnegativeConeT(program.nonnegatives)]
    cones += [clarabel.PowerConeT(power) for power in program.powers]

    tolerances = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-3 * settings.tol)
    limits = {"verbose": False, "time_limit": settings.seconds_left, "max_threads": settings.threads}
    solver_settings = clarabel.DefaultSettings()
    for name, value in (tolerances | limits | program.options).items():
        if not hasattr(solver_settings, name):
            raise pnsvm.BackendError(f"Clarabel has no option {name!r}.")
        setattr(solver_settings, name, value)

    solution = clarabel.DefaultSolver(program.P, program.c, program.A, program.b, cones, solver_settings).solve()
    return program.candidate(solution.x, solution.z, str(solution.status), solution.iterations)
