"""For each problem of a batch, approximately minimize  mean(max(0, 1 - y (w'x + b))²) + ridge · (Σ variance · w² + c²).

c is the mean score minus the best constant score. A fit takes a few passes. It neither samples nor counts rows, so
weights act exactly as repeated rows, and it is invariant to the scales of weights and columns.
"""

from pnsvm.core.batch import ProblemBatch
from pnsvm.methods.squared_hinge.conjugate_gradients import ConjugateGradients
from pnsvm.methods.squared_hinge.newton import Newton

MIN_RIDGE = 1e-9  # keeps the Hessian positive definite when columns repeat
MAX_NEWTON_COLUMNS = 50  # with more, a Hessian costs more than the gradient steps that it saves
MAX_LOADED_ENTRIES = 1 << 23  # Newton's method loads data that is not in memory, which this limits to 64 MB
MAX_TALL_NEWTON_COLUMNS = 130
MIN_TALL_RATIO = 100  # distinct rows per column: from here on, a Hessian costs less than the passes that it saves


def create_squared_hinge_fitter(
    batch: ProblemBatch, distinct_row_count: int, prefers_compiled: bool
) -> Newton | ConjugateGradients:
    """Its `fit` takes each problem's ridge, which must be at least MIN_RIDGE.

    Set `prefers_compiled` if the solve will load compiled code anyway. It does not change the result.
    """
    row_count, column_count = batch.shape
    if not batch.base.matrix.in_memory and row_count * column_count > MAX_LOADED_ENTRIES:
        return ConjugateGradients(batch)
    is_tall = distinct_row_count >= MIN_TALL_RATIO * column_count
    is_narrow = column_count <= (MAX_TALL_NEWTON_COLUMNS if is_tall else MAX_NEWTON_COLUMNS)
    return Newton(batch, prefers_compiled) if is_narrow else ConjugateGradients(batch)
