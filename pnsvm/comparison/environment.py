"""The hardware and the package versions that a run's time depends on."""

import os
import platform
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from pnsvm.backends.registry import RULES, find_backend, get_registry
from pnsvm.memory import get_memory_status

CORE_PACKAGES = ("pnsvm", "numpy", "scipy", "numba", "pyomo")
BUNDLED_SOLVERS = ("highspy", "cvxopt", "pounce-solver")

_index_distributions = cache(metadata.packages_distributions)


def get_hardware() -> dict[str, Any]:
    """Return the processor model, and the cores and memory that this process may use."""
    processor = platform.machine()
    with suppress(OSError, StopIteration), Path("/proc/cpuinfo").open() as lines:
        processor = next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory_gb = round(get_memory_status().total / 2**30)
    return {"processor": processor, "cores": os.process_cpu_count(), "memory_gb": memory_gb}


def describe_machine() -> str:
    """Describe the hardware. The host name is omitted, since results files are published."""
    return "{processor}, {cores} cores, {memory_gb} GB, ".format(**get_hardware()) + platform.system()


def describe_environment() -> dict[str, Any]:
    plugins = [entry.dist.name for entry in metadata.entry_points(group="pnsvm") if entry.dist]
    software = {"system": platform.platform(), "python": platform.python_version()}
    return get_hardware() | software | _get_versions([*CORE_PACKAGES, *BUNDLED_SOLVERS, *plugins])


def describe_versions(backend_name: str) -> str:
    """List the versions of the core packages, of the backend's plugin, and of its solver."""
    packages, solver_version = [*CORE_PACKAGES, *BUNDLED_SOLVERS], ""
    if backend_name not in RULES:
        backend = find_backend(backend_name)[0]
        plugin = get_registry().origins[backend_name.partition(":")[0]]
        solvers = [package for module in backend.requires for package in _find_distributions(module)]
        packages, solver_version = [*CORE_PACKAGES, plugin, *solvers], backend.version
    entries = [f"{package} {version}" for package, version in _get_versions(packages).items()]
    return ", ".join(filter(None, [*entries, solver_version]))


def _find_distributions(module: str) -> list[str]:
    """Try the module's name first, because the full index reads the file list of every installed package."""
    return [module] if _get_versions([module]) else _index_distributions().get(module.partition(".")[0], [])


def _get_versions(packages: list[str]) -> dict[str, str]:
    versions = {}
    for package in packages:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
