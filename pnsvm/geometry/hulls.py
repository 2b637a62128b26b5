"""The reduced convex hull: its outline in the plane, and the face on which the solution lies."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from pnsvm.core.arrays import Floats, Indices, to_host
from pnsvm.core.problem import Problem
from pnsvm.errors import InputError
from pnsvm.geometry.angles import solve_to_high_accuracy

MAX_CONE_COLUMNS = 5  # Qhull's cost grows exponentially with the dimension
MAX_CONE_DIRECTIONS = 100_000  # limits the number of points passed to Qhull
MAX_FACE_ENTRIES = 1 << 27  # 1 GiB as a dense float64 matrix
ACTIVE_BOUND_RTOL = 1e-4  # α_n is at a bound if it is within this fraction of its range
QHULL_POINT_THRESHOLD = 50  # with fewer points, removing the interior ones saves no time
EDGE_TOL = 1e-10  # distance from an edge below which a point is collinear, for points of unit scale
RANK_RTOL = 1e-9  # singular values below this fraction of the largest are rounding error
EIGENVALUE_RTOL = 1e-14  # the same for eigenvalues of a Gram matrix
FACET_OFFSET_TOL = 1e-9  # a facet with a smaller offset passes through the origin


def get_dense_rows(problem: Problem) -> Floats:
    X = to_host(problem.X)
    return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=np.float64)


def hull_outline(problem: Problem, label: object = None) -> Floats:
    """Return the vertices of a two-dimensional problem's reduced hull, in counterclockwise order.

    Parameters
    ----------
    problem : Problem
        A problem with two columns. Its p does not matter.
    label : object, optional
        One of `problem.classes`, for that class's reduced hull; this needs an intercept. By default the hull is
        the set of all feasible v = Σ α_n y_n x_n.

    Returns
    -------
    ndarray of shape (vertices, 2)
        The first vertex is not repeated at the end. A hull that is a point has one vertex, and a segment has two.

    Raises
    ------
    InputError
        If there are not two columns, or `label` is not a class of a problem with an intercept.

    Examples
    --------
    >>> import pnsvm
    >>> problem = pnsvm.Problem([[2, 1], [4, 1], [2, 3], [0, 0]], ["a", "a", "a", "b"], nu="hard")
    >>> pnsvm.geometry.hull_outline(problem, "a").tolist()
    [[4.0, 1.0], [2.0, 3.0], [2.0, 1.0]]
    """
    if problem.shape[1] != 2:
        raise InputError(f"The problem must have two columns; got {problem.shape[1]}.")
    points = get_dense_rows(problem) * problem.y[:, None]
    groups = problem.groups
    if label is not None:
        if not problem.fit_intercept or label not in problem.classes:
            raise InputError(f"label must be one of {problem.classes}, in a problem with an intercept.")
        points = 2 * get_dense_rows(problem)
        groups = (groups[int(label != problem.classes[-1])],)

    # Center and scale the points, so that EDGE_TOL exceeds the rounding error in any units.
    shift = np.zeros(2)
    for group in groups:
        center = np.median(points[group], axis=0)
        points[group] -= center
        shift += problem.mass * center
    scale = np.abs(points[np.concatenate(groups)]).max(axis=0)
    points /= np.where(scale > 0, scale, 1)

    def find_support_point(direction: Floats) -> Floats:
        return sum((_compute_support_point(problem, points, group, direction) for group in groups), np.zeros(2))

    # Quickhull: a chord is an edge unless the support point of its outward normal lies beyond it.
    initial_direction = np.array([1.0, np.sqrt(2) / 10])  # an irrational slope is unlikely to be normal to an edge
    vertices = [find_support_point(initial_direction)]
    pending_vertices = [vertices[0], find_support_point(-initial_direction)]
    while pending_vertices:
        chord = pending_vertices[-1] - vertices[-1]
        outward_normal = np.array([chord[1], -chord[0]])
        support_point = find_support_point(outward_normal)
        if (support_point - vertices[-1]) @ outward_normal > EDGE_TOL * np.linalg.norm(outward_normal):
            pending_vertices.append(support_point)
        else:
            vertices.append(pending_vertices.pop())
    return np.asarray(np.array(vertices[:-1] if np.ptp(vertices, axis=0).any() else vertices[:1]) * scale + shift)


def _compute_support_point(problem: Problem, points: Floats, group: Indices, direction: Floats) -> Floats:
    """Return Σ α_n points[n] over `group`, for the feasible α that maximizes its product with `direction`."""
    order = group[np.argsort(-points[group] @ direction)]
    upper_bounds = problem.caps[order]
    return np.asarray(np.clip(problem.mass - (upper_bounds.cumsum() - upper_bounds), 0, upper_bounds) @ points[order])


@dataclass(frozen=True)
class Contact:
    """The point where the p-ball touches the reduced hull, and the face that contains it.

    Attributes
    ----------
    v : ndarray of shape (columns,)
        The point of contact. Its p-norm is the margin.
    w : ndarray of shape (columns,)
        The weights, with ‖w‖_q = 1.
    dimension : int
        The dimension of the face that has v in its relative interior: 0 for a vertex, and columns − 1 for a facet.
    normals : ndarray of shape (count, columns) or None
        Eq. 23: w is a conic combination of these unit vectors. None if there are more than five columns, or more
        than 100,000 feasible directions at v.
    """

    v: Floats
    w: Floats
    dimension: int
    normals: Floats | None

    @property
    def on_facet(self) -> bool:
        """Whether v is inside a facet. If so, w is that facet's normal for every p (§4.1)."""
        return self.dimension == len(self.v) - 1


def contact(problem: Problem) -> Contact:
    """Solve, and find the face of the reduced hull on which the solution lies.

    The face is derived from α: an interior-point α is strictly between its bounds on every row that spans the face.

    Parameters
    ----------
    problem : Problem
        It is solved by "native", to a gap of 1e-10 where that can be reached. Its rows are made dense.

    Returns
    -------
    Contact
        `v`, `w`, the face's `dimension`, the `normals` that meet there, and `on_facet`.

    Raises
    ------
    InputError
        If rows × columns exceeds 2^27.
    ZeroMarginError
        If the problem has no margin.
    NotCertifiedError
        If the solve does not reach a gap of 1e-6.

    Examples
    --------
    >>> import pnsvm
    >>> problem = pnsvm.Problem([[2, 0], [0, 2], [3, 3]], [1, 1, 1], p=3, nu="hard", fit_intercept=False)
    >>> result = pnsvm.geometry.contact(problem)
    >>> result.v.round(3).tolist(), result.on_facet
    ([1.0, 1.0], True)
    """
    if problem.constraints is not None:
        raise InputError("With constraints, w need not be normal to the hull. Pass a problem without them.")
    if np.prod(problem.shape) > MAX_FACE_ENTRIES:
        raise InputError(f"contact converts X to a dense matrix, and the limit is {MAX_FACE_ENTRIES:,} entries.")
    result = solve_to_high_accuracy(problem)
    points = get_dense_rows(problem) * problem.y[:, None]
    alpha = result.alpha
    slack = ACTIVE_BOUND_RTOL * np.minimum(problem.caps, alpha.max())
    can_decrease = alpha > slack
    can_increase = problem.caps - alpha > slack
    is_free = can_decrease & can_increase
    free_points = [points[group[is_free[group]]] for group in problem.groups]
    edges = np.vstack([group_points[1:] - group_points[:1] for group_points in free_points])
    dimension = int(np.linalg.matrix_rank(edges, rtol=RANK_RTOL)) if len(edges) else 0
    directions = _compute_feasible_directions(problem, points, can_increase, can_decrease)
    return Contact(result.v, result.w, dimension, None if directions is None else _compute_cone_normals(directions))


def _compute_feasible_directions(
    problem: Problem, points: Floats, can_increase: NDArray[np.bool_], can_decrease: NDArray[np.bool_]
) -> Floats | None:
    """Return generators of the hull's tangent cone at v, or None if the cone exceeds the size limits.

    Each generator increases α on one row and decreases it on another row of the same group.
    """
    column_count = problem.shape[1]
    if column_count > MAX_CONE_COLUMNS:
        return None
    endpoints = [
        (
            _remove_interior_points(points[group[can_increase[group]]]),
            _remove_interior_points(points[group[can_decrease[group]]]),
        )
        for group in problem.groups
    ]
    if sum(len(heads) * len(tails) for heads, tails in endpoints) > MAX_CONE_DIRECTIONS:
        return None
    return np.vstack([(heads[:, None] - tails).reshape(-1, column_count) for heads, tails in endpoints])


def _remove_interior_points(points: Floats) -> Floats:
    if len(points) < QHULL_POINT_THRESHOLD or points.shape[1] == 1:
        return points
    return np.asarray(points[ConvexHull(points, qhull_options="QJ").vertices])


def _compute_cone_normals(directions: Floats) -> Floats:
    """Return unit generators of the dual cone {w: directions @ w ≥ 0}."""
    directions = directions[directions.any(axis=1)]
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(directions.T @ directions)
    is_in_span = eigenvalues > EIGENVALUE_RTOL * eigenvalues.max()
    basis = eigenvectors[:, is_in_span].T  # both signs of each null-space vector are normals
    null_space = eigenvectors[:, ~is_in_span].T
    coordinates = directions @ basis.T
    if len(basis) > 1:
        facets = ConvexHull(np.vstack([coordinates, np.zeros(len(basis))])).equations
        inward_normals = -facets[np.abs(facets[:, -1]) < FACET_OFFSET_TOL, :-1]
    else:
        inward_normals = np.array([[sign] for sign in (1.0, -1.0) if len(basis) and (sign * coordinates > 0).all()])
    normals = np.vstack([inward_normals.reshape(len(inward_normals), len(basis)) @ basis, null_space, -null_space])
    return np.asarray(normals[np.unique(normals.round(8) + 0.0, axis=0, return_index=True)[1]])
