"""Any solver that Pyomo knows, as pyomo:NAME."""

from dataclasses import replace

import pnsvm
from pnsvm_pyomo.families import get_family, get_install_advice


def _create_variant(name: str) -> pnsvm.Backend:
    if not name:
        raise pnsvm.BackendError("name the solver after a colon, as in pyomo:glpk.")
    from pnsvm_pyomo.solver import get_installed_version

    family, version = get_family(name), get_installed_version(name)
    if version is None:
        raise pnsvm.BackendError(f"Pyomo finds no solver {name!r}. {get_install_advice(name)}")
    return replace(BACKEND, programs=family.programs, version=f"{name} {version}")


BACKEND = pnsvm.Backend(
    name="pyomo",
    summary="Any solver that Pyomo knows, as pyomo:NAME",
    solver="pnsvm_pyomo.solver:solve",
    specialise=_create_variant,
    supports_constraints=True,
)


@pnsvm.hookimpl
def pnsvm_backends() -> list[pnsvm.Backend]:
    return [BACKEND]
