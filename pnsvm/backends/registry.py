"""Backend discovery. Each plugin is loaded separately, so that a broken one does not affect the others."""

import pkgutil
import re
import sys
import threading
from collections.abc import Collection
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from importlib import metadata
from importlib.util import find_spec

import pluggy

from pnsvm.backends.protocol import PROGRAMS, Backend, BackendSolver, Hooks
from pnsvm.errors import BackendError
from pnsvm.text import format_suggestion

BUNDLED = ("highs", "cvxopt", "nlp", "native", "pyomo")
RULES = ("auto", "by-p")
THIS_PROGRAM = "this program"


@dataclass(frozen=True)
class BrokenPlugin:
    name: str
    distribution: str
    cause: str


@dataclass
class Registry:
    backends: dict[str, Backend] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    entry_modules: dict[str, str] = field(default_factory=dict)  # for each installed backend, its entry point's module
    broken: list[BrokenPlugin] = field(default_factory=list)

    def add(self, declaration: object, origin: str) -> None:
        backend = _validate_backend(declaration)
        name = backend.name
        owner = "pnsvm" if name in RULES else self.origins.get(name)
        if (
            owner is not None and not owner == origin == THIS_PROGRAM
        ):  # a notebook cell may register the same name twice
            raise BackendError(f"the name {name!r} is already taken by {owner}; choose another")
        self.backends[name], self.origins[name] = backend, origin

    def load(self, entry: metadata.EntryPoint) -> None:
        origin = _get_distribution_name(entry)
        try:
            manager = pluggy.PluginManager("pnsvm")
            manager.add_hookspecs(Hooks)
            with redirect_stdout(sys.stderr):
                manager.register(entry.load())
                manager.check_pending()
                results = manager.hook.pnsvm_backends()
            if not results or not isinstance(results[0], list | tuple):
                raise BackendError("it must have a pnsvm_backends hook that returns a list of pnsvm.Backend")
            for backend in results[0]:
                self.add(backend, origin)
                self.entry_modules[backend.name] = entry.module
        except (Exception, SystemExit) as error:
            self.broken.append(BrokenPlugin(entry.name, origin, format_error(error)))


def _validate_backend(backend: object) -> Backend:
    if not isinstance(backend, Backend):
        raise BackendError(f"expected a pnsvm.Backend, got {backend!r}")
    name = backend.name
    if not isinstance(name, str) or not re.fullmatch(r"[^\s,:]+", name):
        raise BackendError(f"the name {name!r} must be a string without spaces, commas or colons")
    if not isinstance(backend.summary, str):
        raise BackendError(f"the summary of {name!r} must be a string")
    if not (callable(backend.solver) or isinstance(backend.solver, str)):
        raise BackendError(f'the solver of {name!r} must be a function, or "module:function"')
    if not _is_string_collection(backend.requires):
        raise BackendError(f"`requires` of {name!r} must be a list of module names; got {backend.requires!r}")
    if not (_is_string_collection(backend.programs) and backend.programs and {*backend.programs} <= {*PROGRAMS}):
        raise BackendError(f"`programs` of {name!r} must list at least one of {PROGRAMS}; got {backend.programs!r}")
    return backend


def _is_string_collection(items: object) -> bool:
    return isinstance(items, Collection) and not isinstance(items, str) and all(isinstance(item, str) for item in items)


_lock = threading.RLock()
_registry: Registry | None = None


def get_registry() -> Registry:
    global _registry
    with _lock:
        if _registry is None:
            _registry = Registry()  # set first: a plugin may call this function while it is being imported
            entries = metadata.entry_points(group="pnsvm")
            try:
                for entry in sorted(entries, key=_get_precedence):
                    _registry.load(entry)
            except KeyboardInterrupt:
                _registry = None
                raise
        return _registry


def _get_distribution_name(entry: metadata.EntryPoint) -> str:
    return entry.dist.name if entry.dist else "an unknown distribution"


def _get_precedence(entry: metadata.EntryPoint) -> tuple[int, str]:
    """Bundled plugins load first, so that no other can use their names."""
    bundled = entry.name in BUNDLED and _get_distribution_name(entry) == "pnsvm"
    return BUNDLED.index(entry.name) if bundled else len(BUNDLED), entry.name


def format_error(error: BaseException) -> str:
    return str(error) if isinstance(error, BackendError) else f"{type(error).__name__}: {error}"


def register_backend(backend: Backend) -> None:
    """Add a backend from a script or notebook, without packaging it.

    It lasts until the program ends. `solve` and `compare` take it by name, but "auto" never picks it.

    Parameters
    ----------
    backend : Backend
        The declaration. It replaces one of the same name that was registered in this way.

    Raises
    ------
    BackendError
        If the declaration is malformed, or its name is "auto", "by-p" or that of an installed plugin's backend.

    Examples
    --------
    This backend returns the uniform α, which is optimal if each class is one point.
    `kit.StandardForm` shows a general one.

    >>> import pnsvm
    >>> from pnsvm.kit import even_alpha, link
    >>> def solve(problem, settings):
    ...     alpha = even_alpha(problem)
    ...     return pnsvm.Candidate(alpha, link(problem.point(alpha), problem.p))
    >>> pnsvm.register_backend(pnsvm.Backend("even", "The classes' means", solve))
    >>> round(pnsvm.solve(pnsvm.Problem([[3, 4], [0, 0]], [1, 0]), "even").margin, 4)
    2.5
    """
    with _lock:
        get_registry().add(backend, THIS_PROGRAM)


def list_backends() -> list[Backend]:
    """Every backend that loaded, whether or not its solver is installed.

    A broken plugin is omitted. The command `pnsvm backends` lists it with its cause.

    Returns
    -------
    list of Backend
        The bundled backends, then those of other plugins, then those from `register_backend`.

    Examples
    --------
    >>> import pnsvm
    >>> [backend.name for backend in pnsvm.list_backends()][:5]
    ['highs', 'cvxopt', 'nlp', 'native', 'pyomo']
    """
    return list(get_registry().backends.values())


def get_missing_solver_reason(backend: Backend) -> str | None:
    """Return which required modules are missing and how to install them, or None."""
    missing = [module for module in backend.requires if not _is_importable(module)]
    if not missing:
        return None
    if backend.unsupported_platform:
        return backend.unsupported_platform
    command = backend.install or f"pip install {' '.join(missing)}"
    return f"it needs {', '.join(missing)}, which is not installed. Run: {command}"


def _is_importable(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError, ValueError:
        return False


def find_backend(full_name: str) -> tuple[Backend, str]:
    """Return the usable backend named `full_name`, and the variant that follows the colon in the name."""
    if not isinstance(full_name, str):
        raise BackendError(f'backend must be a name such as "auto" or "native", not {full_name!r}.')
    name, _, variant = full_name.partition(":")
    registry = get_registry()
    if name not in registry.backends:
        raise BackendError(_explain_unknown_backend(name, registry))
    backend = registry.backends[name]
    if backend.specialise:
        try:
            backend = backend.specialise(variant)
        except (Exception, SystemExit) as error:
            raise BackendError(f"Backend {full_name!r} cannot run: {format_error(error)}") from error
        try:
            _validate_backend(replace(backend, name=name) if isinstance(backend, Backend) else backend)
        except BackendError as error:
            raise BackendError(f"Backend {full_name!r} has an invalid `specialise` function: {error}.") from None
    elif variant:
        raise BackendError(f"Backend {name!r} has no variants after a colon. Use {name!r} alone.")
    if reason := get_missing_solver_reason(backend):
        raise BackendError(f"Backend {name!r} cannot run: {reason}")
    return backend, variant


def _explain_unknown_backend(name: str, registry: Registry) -> str:
    if name in RULES:
        return f"{name!r} is a rule for selecting a backend. Name one of: {', '.join(registry.backends)}."
    for plugin in registry.broken:
        if plugin.name == name:
            return f"Backend {name!r} from {plugin.distribution} is broken: {plugin.cause}"
    names = [*RULES, *registry.backends]
    return f"There is no backend {name!r}.{format_suggestion(name.lower(), names)} Choose from: {', '.join(names)}."


def check_solver_module(backend: Backend) -> None:
    """Raise BackendError if the module of the backend's solver does not exist. That module is not imported."""
    if isinstance(backend.solver, str) and ":" in backend.solver and not _is_importable(backend.solver.split(":")[0]):
        load_solver(backend)


def load_solver(backend: Backend) -> BackendSolver:
    if not isinstance(backend.solver, str):
        return backend.solver
    try:
        solver: BackendSolver = pkgutil.resolve_name(backend.solver)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise BackendError(
            f"Backend {backend.name!r} cannot import its solver {backend.solver!r}: {format_error(error)}. "
            "Correct the plugin's `solver`, or install the missing module and list it in `requires`."
        ) from error
    return solver
