"""Baseline solvers, called directly. Each `prepare_*` function returns `run_solver(tolerance) -> (seconds, w)`.

The time covers the solver's setup and solve, and excludes the construction of its input matrices.
"""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
from timing import measure_time


@dataclass
class Task:
    X: object
    y: np.ndarray
    p: float
    nu: float
    fit_intercept: bool
    C: float = None  # the equivalent C, for the baselines that solve eq. 6

    @property
    def signed_rows(self):
        return sp.csr_array(sp.diags_array(self.y) @ sp.csr_array(self.X))


def build_group_indicator(task):
    return np.array([task.y > 0, task.y < 0] if task.fit_intercept else [np.ones(len(task.y))], dtype=float)


def build_dual_program(task):
    """Return the dual as: minimize ½x'Px + c'x subject to Ax = b, Gx ≤ 0 and lower ≤ x ≤ upper.

    The first entries of x are α divided by its upper bound. The first rows of A define v.
    """
    row_count, column_count = task.X.shape
    alpha_upper_bound = 1 / (task.nu * len(task.y))
    groups = build_group_indicator(task)
    identity = sp.eye_array(column_count)
    G = None
    if task.p == 1:
        auxiliary_block = sp.hstack([-identity, identity])
        c = np.ones(2 * column_count)
        lower_bound = 0
    elif task.p == 2:
        auxiliary_block = -identity
        c = np.zeros(column_count)
        lower_bound = -np.inf
    elif task.p == np.inf:
        auxiliary_block = sp.hstack([-identity, sp.csr_array((column_count, 1))])
        c = np.append(np.zeros(column_count), 1)
        lower_bound = -np.inf
        G = sp.hstack(
            [
                sp.csr_array((2 * column_count, row_count)),
                sp.vstack([identity, -identity]),
                -np.ones((2 * column_count, 1)),
            ],
            format="csc",
        )
    else:  # the variables after α are v, one auxiliary variable per power cone, and the norm
        auxiliary_block = sp.hstack([-identity, sp.csr_array((column_count, column_count + 1))])
        c = np.append(np.zeros(2 * column_count), 1)
        lower_bound = -np.inf
    A = sp.block_array(
        [[task.signed_rows.T * alpha_upper_bound, auxiliary_block], [sp.csr_array(groups * alpha_upper_bound), None]],
        format="csc",
    )
    return {
        "P": sp.diags_array(np.append(np.zeros(row_count), np.full(len(c), float(task.p == 2))), format="csc"),
        "c": np.append(np.zeros(row_count), c),
        "A": A,
        "b": np.append(np.zeros(column_count), np.full(len(groups), 1 / len(groups))),
        "G": sp.csc_array((0, A.shape[1])) if G is None else G,
        "lower": np.append(np.zeros(row_count), np.full(len(c), lower_bound)),
        "upper": np.append(np.ones(row_count), np.full(len(c), np.inf)),
    }


def build_primal_program(task):
    """Return the primal, multiplied by νN, in the format of `build_dual_program`.

    The first entries of x are w. For p > 1 the last M entries are auxiliary variables for the norm, with sum 1.
    """
    row_count, column_count = task.X.shape
    groups = build_group_indicator(task)
    group_count = len(groups)
    auxiliary_count = column_count * (task.p > 1)
    identity = sp.eye_array(column_count)
    G = sp.hstack(
        [
            -task.signed_rows,
            sp.csr_array(groups.T),
            -sp.eye_array(row_count),
            sp.csr_array((row_count, auxiliary_count)),
        ],
        format="csc",
    )
    if task.p == np.inf:
        absolute_value_block = sp.hstack(
            [
                sp.vstack([identity, -identity]),
                sp.csr_array((2 * column_count, group_count + row_count)),
                sp.vstack([-identity, -identity]),
            ]
        )
        G = sp.vstack([G, absolute_value_block], format="csc")
    weight_bound = 1 if task.p == 1 else np.inf
    variable_count = G.shape[1]
    return {
        "P": sp.csc_array((variable_count, variable_count)),
        "c": np.repeat(
            [0, -task.nu * row_count / group_count, 1, 0], [column_count, group_count, row_count, auxiliary_count]
        ),
        "A": sp.csc_array(
            np.repeat([[0.0, 1.0]], [variable_count - auxiliary_count, auxiliary_count], axis=1)[
                : bool(auxiliary_count)
            ]
        ),
        "b": np.ones(int(bool(auxiliary_count))),
        "G": G,
        "lower": np.repeat(
            [-weight_bound, -np.inf, 0, -np.inf], [column_count, group_count, row_count, auxiliary_count]
        ),
        "upper": np.repeat([weight_bound, np.inf], [column_count, variable_count - column_count]),
    }


def prepare_highs(task, method, primal=False, presolve="off", thread_count=1):
    import highspy

    program = (build_primal_program if primal else build_dual_program)(task)
    matrix = sp.vstack([program["A"], program["G"]], format="csc")
    lp = highspy.HighsLp()
    inequality_count = program["G"].shape[0]
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.col_cost_ = program["c"]
    lp.col_lower_ = program["lower"]
    lp.col_upper_ = program["upper"]
    lp.row_lower_ = np.append(program["b"], np.full(inequality_count, -np.inf))
    lp.row_upper_ = np.append(program["b"], np.zeros(inequality_count))
    lp.a_matrix_.start_ = matrix.indptr
    lp.a_matrix_.index_ = matrix.indices
    lp.a_matrix_.value_ = matrix.data

    def run_solver(tolerance):
        solver = highspy.Highs()
        options = {"output_flag": False, "solver": method, "threads": thread_count, "presolve": presolve}
        options |= {"parallel": "on" if thread_count > 1 else "off"}
        options |= {"run_crossover": "off", "ipm_optimality_tolerance": tolerance}
        for side in ("primal", "dual"):
            options[f"{side}_feasibility_tolerance"] = max(min(tolerance, 1e-7), 1e-10)
        for name, value in options.items():
            solver.setOptionValue(name, value)
        solver.passModel(lp)
        seconds, _ = measure_time(solver.run)
        solution = solver.getSolution()
        return seconds, np.array((solution.col_value if primal else solution.row_dual)[: task.X.shape[1]])

    return run_solver


def prepare_clarabel(task, primal=False, thread_count=1):
    import clarabel as library

    program = (build_primal_program if primal else build_dual_program)(task)
    row_count, column_count = task.X.shape
    variable_count = len(program["c"])
    identity = sp.eye_array(variable_count + 1, variable_count, format="csr")  # its last row is zero, for a constant
    lower_indices = np.flatnonzero(program["lower"] > -np.inf)
    upper_indices = np.flatnonzero(program["upper"] < np.inf)
    equality_blocks = [program["A"]]
    b = [program["b"]]
    inequality_matrix = sp.vstack([program["G"], -identity[lower_indices], identity[upper_indices]])
    inequality_bounds = [
        np.zeros(program["G"].shape[0]),
        -program["lower"][lower_indices],
        program["upper"][upper_indices],
    ]
    cones = []
    cone_row_indices = np.empty(0, dtype=int)
    column_indices = np.arange(column_count)
    if task.p not in (1, 2, np.inf) and primal:  # auxiliary^(1/q) 1^(1/p) ≥ |w|
        cone_row_indices = np.column_stack(
            [variable_count - column_count + column_indices, np.full(column_count, variable_count), column_indices]
        ).ravel()
        cones = [library.PowerConeT(1 - 1 / task.p)] * column_count
    elif task.p not in (1, 2, np.inf):  # auxiliary^(1/p) norm^(1/q) ≥ |v|, with Σ auxiliary = norm
        equality_blocks.append(
            sp.csr_array(np.repeat([[0.0, 1.0, -1.0]], [row_count + column_count, column_count, 1], axis=1))
        )
        b.append([0])
        cone_row_indices = np.column_stack(
            [
                row_count + column_count + column_indices,
                np.full(column_count, variable_count - 1),
                row_count + column_indices,
            ]
        ).ravel()
        cones = [library.PowerConeT(1 / task.p)] * column_count
    P = sp.csc_matrix(program["P"])
    A = sp.csc_matrix(sp.vstack([*equality_blocks, inequality_matrix, -identity[cone_row_indices]]))
    rhs = np.concatenate([*b, *inequality_bounds, cone_row_indices == variable_count])
    cones = [library.ZeroConeT(sum(map(len, b))), library.NonnegativeConeT(inequality_matrix.shape[0]), *cones]

    def run_solver(tolerance):
        settings = library.DefaultSettings()
        settings.verbose = False
        settings.max_threads = thread_count
        settings.tol_gap_rel = settings.tol_feas = tolerance
        settings.tol_gap_abs = 1e-3 * tolerance
        seconds, solution = measure_time(
            lambda: library.DefaultSolver(P, program["c"], A, rhs, cones, settings).solve()
        )
        return seconds, np.array((solution.x if primal else solution.z)[:column_count])

    return run_solver


def prepare_piqp(task, thread_count=1):
    import piqp as library

    program = build_dual_program(task)
    P, A, G = (sp.csc_matrix(program[key]) for key in "PAG")
    inequality_bounds = np.full(G.shape[0], -np.inf), np.zeros(G.shape[0])

    def run_solver(tolerance):
        solver = library.SparseSolver()
        solver.settings.eps_rel = solver.settings.eps_duality_gap_rel = tolerance
        solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = 1e-3 * tolerance
        arguments = P, program["c"], A, program["b"], G, *inequality_bounds, program["lower"], program["upper"]
        seconds, _ = measure_time(lambda: (solver.setup(*arguments), solver.solve()))
        return seconds, solver.result.y[: task.X.shape[1]].copy()

    return run_solver


def _measure_fit(estimator, task):
    with warnings.catch_warnings(action="ignore"):
        seconds, _ = measure_time(lambda: estimator.fit(task.X, task.y))
    return seconds, (estimator.coef_.toarray() if sp.issparse(estimator.coef_) else estimator.coef_).ravel()


def prepare_nusvc(task, thread_count=1):
    from sklearn.svm import NuSVC

    return lambda tol: _measure_fit(NuSVC(kernel="linear", nu=task.nu, tol=tol, cache_size=2000), task)


def prepare_linearsvc(task, thread_count=1):
    from sklearn.svm import LinearSVC

    settings = {"loss": "hinge", "C": task.C, "fit_intercept": False, "max_iter": 10**7, "random_state": 0}
    return lambda tol: _measure_fit(LinearSVC(tol=tol, **settings), task)


def prepare_liblinear(task, thread_count=1):
    """LIBLINEAR's one-class SVM on the rows y·x is the ν-SVM without an intercept."""
    from liblinear import liblinearutil as library

    problem = library.problem(np.ones(len(task.y)), sp.csr_matrix(task.signed_rows))

    def run_solver(tolerance):
        seconds, model = measure_time(lambda: library.train(problem, f"-s 21 -n {task.nu} -e {tolerance} -q"))
        w = np.array(model.get_decfun()[0])
        return seconds, np.pad(w, (0, task.X.shape[1] - len(w)))

    return run_solver


def prepare_rehline(task, thread_count=1):
    from rehline import ReHLine

    X = task.X.toarray() if sp.issparse(task.X) else task.X
    U = -task.C * task.y[None]
    V = np.full((1, len(X)), task.C)

    def run_solver(tolerance):
        estimator = ReHLine(C=1.0, U=U, V=V, tol=tolerance, max_iter=10**7)
        with warnings.catch_warnings(action="ignore"):
            return measure_time(lambda: estimator.fit(X))[0], estimator.coef_

    return run_solver


FIRST_ORDER_TOLERANCES = (1.0, 0.3, 0.1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10)
INTERIOR_POINT_TOLERANCES = (1e-3, 1e-4, 1e-6, 1e-7, 1e-9, 1e-11)
# name: (prepare function, tolerances to try in order)
BASELINES = {
    "HiGHS IPM": (partial(prepare_highs, method="ipm"), INTERIOR_POINT_TOLERANCES),
    "HiGHS simplex": (partial(prepare_highs, method="simplex"), (1e-7, 1e-10)),
    "HiGHS IPM, presolved": (partial(prepare_highs, method="ipm", presolve="on"), INTERIOR_POINT_TOLERANCES),
    "HiGHS IPM, primal": (partial(prepare_highs, method="ipm", primal=True), INTERIOR_POINT_TOLERANCES),
    "HiGHS simplex, primal": (partial(prepare_highs, method="simplex", primal=True), (1e-7, 1e-10)),
    "Clarabel, primal": (partial(prepare_clarabel, primal=True), INTERIOR_POINT_TOLERANCES),
    "PIQP": (prepare_piqp, INTERIOR_POINT_TOLERANCES),
    "Clarabel": (prepare_clarabel, INTERIOR_POINT_TOLERANCES),
    "NuSVC": (prepare_nusvc, FIRST_ORDER_TOLERANCES),
    "LinearSVC": (prepare_linearsvc, FIRST_ORDER_TOLERANCES),
    "ReHLine": (prepare_rehline, FIRST_ORDER_TOLERANCES),
    "LIBLINEAR": (prepare_liblinear, FIRST_ORDER_TOLERANCES),
}
# The other baselines ignore thread_count.
MULTITHREADED_BASELINES = ("HiGHS simplex", "HiGHS simplex, primal", "Clarabel", "Clarabel, primal")


def select_baselines(task):
    """Return the applicable baselines, the likely fastest first, because its time limits the later ones."""
    if not task.fit_intercept:
        return ["LinearSVC", "ReHLine", "LIBLINEAR"]
    if task.p == 2:
        return ["PIQP", "NuSVC", "Clarabel"] if task.X.shape[1] < 350 else ["NuSVC", "PIQP", "Clarabel"]
    if task.p in (1, np.inf):
        return [*(name for name in BASELINES if name.startswith("HiGHS")), "PIQP", "Clarabel"]
    return ["Clarabel", "Clarabel, primal"]
