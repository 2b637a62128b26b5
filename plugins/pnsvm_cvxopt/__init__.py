"""cvxopt, on the Pyomo model's QP or LP."""

import platform
import sys

import pnsvm

# The platforms for which cvxopt publishes wheels. The dependency marker in pyproject.toml must agree.
MAX_PYTHON_VERSION = (3, 14)
MIN_DARWIN_RELEASE = 24  # macOS 15


def get_unsupported_platform_reason() -> str:
    """Return why cvxopt has no wheel for this platform, or an empty string if it has one."""
    if sys.version_info[:2] > MAX_PYTHON_VERSION:
        return "it needs Python 3.14, the latest version with a cvxopt wheel. Use Python 3.14, or the backend native."
    if platform.system() == "Darwin" and int(platform.release().partition(".")[0]) < MIN_DARWIN_RELEASE:
        return "it needs Python 3.14 on macOS 15 or later, where cvxopt has a wheel. Use the backend native."
    return ""


@pnsvm.hookimpl
def pnsvm_backends() -> list[pnsvm.Backend]:
    return [
        pnsvm.Backend(
            name="cvxopt",
            summary="cvxopt, on the Pyomo model's QP or LP",
            solver="pnsvm_cvxopt.solver:solve",
            programs=["LP", "QP"],
            requires=["cvxopt"],
            unsupported_platform=get_unsupported_platform_reason(),
            supports_constraints=True,
        )
    ]
