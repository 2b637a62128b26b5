"""POUNCE on the Pyomo model, or Ipopt as nlp:ipopt."""

from dataclasses import replace

import pnsvm
from pnsvm_nlp.executables import find_executable, get_ipopt_version


def _create_variant(variant: str) -> pnsvm.Backend:
    executable = find_executable(variant)
    return replace(BACKEND, requires=(), version=get_ipopt_version(executable)) if variant == "ipopt" else BACKEND


BACKEND = pnsvm.Backend(
    name="nlp",
    summary="POUNCE on the Pyomo model, or Ipopt as nlp:ipopt",
    solver="pnsvm_nlp.solver:solve",
    requires=["pounce"],
    install="pip install pounce-solver",
    specialise=_create_variant,
    supports_constraints=True,
)


@pnsvm.hookimpl
def pnsvm_backends() -> list[pnsvm.Backend]:
    return [BACKEND]
