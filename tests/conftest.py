import math
import os
import signal
import subprocess
import sys
import textwrap
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

import pnsvm
from pnsvm.cli import main
from pnsvm.io.encoding import encode
from pnsvm.io.generated import generate

# A shell's background job ignores SIGINT, and the subprocesses that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
PS = [1, 1.5, 2, 3, math.inf]
BACKEND_AND_P = [("highs", 1), ("highs", math.inf), ("cvxopt", 1), ("cvxopt", 2), ("cvxopt", math.inf)]
BACKEND_AND_P += [(backend, p) for backend in ("nlp", "native") for p in PS]
HAS_CVXOPT = find_spec("cvxopt") is not None
requires_cvxopt = pytest.mark.skipif(not HAS_CVXOPT, reason="cvxopt is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Skip a test that selects cvxopt, by name or through "by-p", where it is not installed."""
    if not HAS_CVXOPT and "cvxopt" in item.name.partition("[")[2]:
        pytest.skip("cvxopt is not installed")
    try:
        return (yield)
    except pnsvm.BackendError as error:
        if not HAS_CVXOPT and "'cvxopt' cannot run" in str(error):
            pytest.skip("cvxopt is not installed")
        raise


def shared(name):
    """Return the path of a shared file, or skip the test if it does not exist."""
    if not (SHARED / name).exists():
        pytest.skip("the shared directory of public data is absent")
    return SHARED / name


@cache
def public(name):
    """Return (X, y) of a public data set in the shared directory."""
    dataset = pnsvm.read_data(shared(f"data/{name}"))
    return encode(dataset)[1], dataset.y


@pytest.fixture
def data():
    return generate(120, 6, seed=3)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in this process, in an empty directory. The function returns (exit status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as error:
            status = error.code
        return status, *capsys.readouterr()

    return run_command


class Site:
    """A directory of installed distributions with entry points, and subprocesses that have it on PYTHONPATH."""

    def __init__(self, directory):
        self.folder = directory
        self.environment = os.environ | {"PYTHONPATH": str(directory), "TMPDIR": str(directory / "tmp")}
        (directory / "tmp").mkdir()

    def install(self, name, source):
        (self.folder / f"plugin_{name}.py").write_text("import pnsvm\n" + textwrap.dedent(source))
        dist_info = self.folder / f"dist_{name}-1.0.dist-info"
        dist_info.mkdir()
        (dist_info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: dist-{name}\nVersion: 1.0\n")
        (dist_info / "entry_points.txt").write_text(f"[pnsvm]\n{name} = plugin_{name}\n")

    def install_solver(self, name, body):
        source = f"""
            import os, sys, time
            from pnsvm_native.solver import solve as native
            def solve(problem, settings):
                {body}
            @pnsvm.hookimpl
            def pnsvm_backends():
                return [pnsvm.Backend({name!r}, "A test", "plugin_{name}:solve")]
        """
        self.install(name, source)

    def start(self, *arguments, **overrides):
        popen_options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | overrides
        return subprocess.Popen(
            [sys.executable, *map(str, arguments)], env=self.environment, cwd=self.folder, **popen_options
        )

    def python(self, *arguments):
        with self.start(*arguments) as process:
            stdout, stderr = process.communicate(timeout=120)
        return process.returncode, stdout, stderr

    def pnsvm(self, *arguments):
        return self.python("-m", "pnsvm", *arguments)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def register():
    """Register solvers for one test."""
    from pnsvm.backends.registry import get_registry

    saved_state = dict(get_registry().backends), dict(get_registry().origins)
    yield lambda name, solver, **fields: pnsvm.register_backend(pnsvm.Backend(name, "A test", solver, **fields))
    get_registry().backends, get_registry().origins = saved_state
