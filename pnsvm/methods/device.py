"""Moving a problem to the GPU, where the interior-point method's products then run."""

from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem, replace_matrix
from pnsvm.errors import BackendError


def move_to_gpu(problem: Problem) -> Problem:
    if problem.matrix.sparse:
        raise BackendError("device=gpu needs dense data, and X is sparse. Omit the option device.")
    try:
        import cupy
    except ImportError:
        raise BackendError(
            'device=gpu needs CuPy 14. For CUDA 13, run in pnsvm\'s directory: pip install ".[gpu]"'
        ) from None
    return replace_matrix(problem, InMemoryMatrix(cupy.asarray(problem.matrix.load())), problem.column_scale)
