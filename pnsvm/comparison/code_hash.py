"""A hash of the code that performs a run. Version numbers do not change while a plugin is being edited."""

import ast
import hashlib
import site
import sys
import sysconfig
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from pnsvm.backends.registry import BUNDLED, RULES, find_backend, get_registry
from pnsvm.comparison.process import serialize_local_backend

CODE_SUFFIXES = {".py", ".so", ".pyd", ".dll", ".dylib"}


def compute_code_hash(backend_name: str) -> str:
    """Hash pnsvm, the backend's packages, and the local or editable packages that those import."""
    hasher = hashlib.sha256(serialize_local_backend(backend_name) or b"")
    files_by_package = {"pnsvm": _list_code_files("pnsvm")}
    pending = _get_backend_packages(backend_name)
    while pending:
        package = pending.pop()
        if package not in files_by_package:
            files_by_package[package] = _list_code_files(package)
            pending |= set(filter(_is_editable, _find_imported_packages(files_by_package[package])))
    # Of a script, only the pickled solver and the imports count, so that editing the rest invalidates no run.
    for package in sorted(files_by_package.keys() - {"__main__"}):
        for path in files_by_package[package]:
            with suppress(OSError):  # an unreadable file cannot be imported either
                hasher.update(path.read_bytes())
    return hasher.hexdigest()[:16]


def _get_backend_packages(backend_name: str) -> set[str]:
    """Return the top-level packages that declare and implement the backend."""
    entry_modules = get_registry().entry_modules
    if backend_name in RULES:
        modules = [entry_modules.get(name) for name in BUNDLED]
    else:
        solver = find_backend(backend_name)[0].solver
        solver_module = solver.partition(":")[0] if isinstance(solver, str) else getattr(solver, "__module__", None)
        modules = [entry_modules.get(backend_name.partition(":")[0]), solver_module]
    return {module.partition(".")[0] for module in modules if module}


def _locate_package(package: str) -> list[Path]:
    """Return the directories of a top-level package, or the file of a top-level module, without importing it."""
    if package == "__main__":
        script = getattr(sys.modules[package], "__file__", None)
        return [Path(script)] if script else []
    with suppress(ImportError, ValueError):
        if spec := find_spec(package):
            if spec.submodule_search_locations:
                return [Path(directory) for directory in spec.submodule_search_locations]
            if spec.has_location and spec.origin:
                return [Path(spec.origin)]
    return []


def _list_code_files(package: str) -> list[Path]:
    paths = [path for root in _locate_package(package) for path in (root, *root.rglob("*"))]
    return sorted(path for path in paths if path.suffix in CODE_SUFFIXES)


def _is_editable(package: str) -> bool:
    """Return whether the package is outside the standard library and the site-packages directories."""
    directories = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(not any(map(root.is_relative_to, directories)) for root in _locate_package(package))


def _find_imported_packages(paths: list[Path]) -> set[str]:
    modules = set()
    for path in (path for path in paths if path.suffix == ".py"):
        with suppress(OSError, SyntaxError, ValueError):  # the run reports these when it imports the file
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    modules |= {alias.name for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    modules.add(node.module)
    return {module.partition(".")[0] for module in modules}
