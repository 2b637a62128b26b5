"""The exceptions that pnsvm raises. Each message names the cause and the fix.

`NotCertifiedError` holds a `Result`, so it is defined in the same module as that class.
"""

from typing import Any


class PnsvmError(Exception):
    """The base of all pnsvm errors."""


class InputError(PnsvmError, ValueError):
    """The data or a parameter is invalid."""


class NuRangeError(InputError):
    """This ν is outside the range that the data allows."""

    batch_index = 0  # which problem of a batch it concerns


class ZeroMarginError(NuRangeError):
    """The reduced hulls overlap at this ν, so it leaves no margin.

    Attributes
    ----------
    low, high : float
        Any ν with ``low < ν <= high`` has a margin. They are equal if none has.
    """

    def __init__(self, message: str, low: float, high: float) -> None:
        super().__init__(message)
        self.low = low
        self.high = high

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.low, self.high)


class BackendError(PnsvmError):
    """A backend is unknown, is not installed, does not support the problem, or failed."""


class UnfitError(BackendError):
    """The backend does not support this problem's p or size. A comparison records the run as skipped."""


class OutOfMemory(BackendError):
    """The problem, or the backend's workspace for it, does not fit in memory."""


class OutOfTime(PnsvmError):
    """Raised by a backend that reaches the time limit before it has a solution to return.

    It never reaches the user: `solve` raises `NotCertifiedError` instead, with the best bounds so far.

    Examples
    --------
    >>> from pnsvm.kit import OutOfTime
    >>> def solve(problem, settings):
    ...     if settings.seconds_left < 1:  # assume that this solver needs one second to start
    ...         raise OutOfTime
    """
