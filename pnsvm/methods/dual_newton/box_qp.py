"""Small box-constrained quadratic programs, solved by block principal pivoting."""

import numpy as np

from pnsvm.core.arrays import Floats, Indices, Mask
from pnsvm.methods.linear_algebra import Factor, factor_cholesky

LOWER, FREE, UPPER = -1, 0, 1  # the status of a variable
MAX_STALLS = 2  # block pivots without fewer violations; damping ends a cycle sooner than single pivots do


class BoxQP:
    """Minimizes ½ x'(H + ridge)x + g'x within bounds. Each solve starts from the previous active set."""

    def __init__(self, at_lower: Mask, at_upper: Mask) -> None:
        self.status = (LOWER * at_lower + UPPER * at_upper).astype(np.int8)
        self._cache: tuple[Floats, tuple[float, bytes], Factor] | None = None

    @property
    def free_count(self) -> int:
        return int(np.count_nonzero(self.status == FREE))

    def solve(self, H: Floats, g: Floats, ridge: float, lower: Floats, upper: Floats) -> Floats | None:
        """Solve for the free variables and pivot all KKT violators until none remain. Return None on cycling."""
        status = self.status.copy()
        min_violator_count = len(g) + 1
        stall_count = 0
        while stall_count < MAX_STALLS:
            x = np.where(status < 0, lower, status * upper)
            if len(free := (status == FREE).nonzero()[0]):
                x[free] = self._factor_free_block(H, free, ridge).solve(-(g + H.dot(x))[free])
            has_wrong_sign = status * (g + H.dot(x) + ridge * x) > 0
            violators = (has_wrong_sign | (x < lower) | (x > upper)).nonzero()[0]
            if not len(violators):
                self.status = status
                return x
            stall_count = 0 if len(violators) < min_violator_count else stall_count + 1
            min_violator_count = min(min_violator_count, len(violators))
            status[violators] = np.where(
                status[violators], FREE, np.where(x[violators] < lower[violators], LOWER, UPPER)
            )
        return None

    def _factor_free_block(self, H: Floats, free: Indices, ridge: float) -> Factor:
        """Factor the free block of H. The last factor is cached, because late iterations repeat the same system."""
        key = ridge, free.tobytes()
        if self._cache is None or self._cache[0] is not H or self._cache[1] != key:
            self._cache = H, key, factor_cholesky(H.take(free, 0).take(free, 1), ridge)
        return self._cache[2]
