"""pnsvm's methods, which work on the data without a Pyomo model."""

import pnsvm
from pnsvm.methods import SCALE_SLACK


def _warm_up(problem: pnsvm.Problem) -> None:
    from pnsvm.methods.dispatch import warm_up

    warm_up(problem)


@pnsvm.hookimpl
def pnsvm_backends() -> list[pnsvm.Backend]:
    return [
        pnsvm.Backend(
            name="native",
            summary="Newton, interior point and coordinate descent, straight on the data",
            solver="pnsvm_native.solver:solve",
            reduce=False,  # each method selects its own working set
            scale_slack=SCALE_SLACK,
            warm_up=_warm_up,
            supports_constraints=True,
        )
    ]
