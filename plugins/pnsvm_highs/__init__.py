"""HiGHS, on the Pyomo model's LP."""

import pnsvm


@pnsvm.hookimpl
def pnsvm_backends() -> list[pnsvm.Backend]:
    return [
        pnsvm.Backend(
            name="highs",
            summary="HiGHS, on the Pyomo model's LP",
            solver="pnsvm_highs.solver:solve",
            programs=["LP"],
            requires=["highspy"],
            supports_constraints=True,
        )
    ]
