import numpy as np
import piqp
from scipy.sparse import csc_matrix

import pnsvm
from pnsvm.kit import StandardForm

OPTIONS = {"eps_abs": 1e-11, "eps_rel": 0, "eps_duality_gap_abs": 1e-13, "eps_duality_gap_rel": 1e-9}


def solve(problem, settings):
    # Minimise x'Px/2 + c'x subject to A x = b, G x <= h and lower <= x <= upper.
    program = StandardForm(problem, settings)
    solver = piqp.SparseSolver()
    for name, value in (OPTIONS | program.options).items():
        if not hasattr(solver.settings, name):
            raise pnsvm.BackendError(f"PIQP has no option {name!r}.")
        setattr(solver.settings, name, value)

    P, A, G = (csc_matrix(matrix) for matrix in (program.P, program.A, program.G))
    row_lower_bounds = np.full(len(program.h), -np.inf)
    solver.setup(P, program.c, A, program.b, G, row_lower_bounds, program.h, program.lower, program.upper)
    settings.check_time()  # PIQP has no time limit option, so check the deadline before starting
    status = solver.solve()

    solution = solver.result
    return program.candidate(solution.x, solution.y, solution.z_u, status.name, solution.info.iter)
