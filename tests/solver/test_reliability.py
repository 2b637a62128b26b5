"""Correctness on a sample of the stress problems, and cleanup after an interrupt or a corrupt cache."""

import signal
import time
from collections import Counter

import psutil
import pytest
from support.kernel_verification import verify_kernel_backends
from support.stress_problems import generate_stress_problem
from support.stress_verification import Status, verify_backends

REGRESSION_SEEDS = [3240, 4137, 4795, 5515, 5588]


def test_stress_problems_have_no_wrong_solution():
    counts = Counter()
    for seed in [*range(78), *REGRESSION_SEEDS]:
        statuses, _ = verify_backends(seed, *generate_stress_problem(seed))
        assert Status.WRONG not in statuses.values(), f"seed {seed}: {statuses}"
        counts[statuses["auto"]] += 1
    assert counts[Status.CERTIFIED] > 65
    assert not counts[Status.ERROR]


def test_constrained_stress_problems_have_no_wrong_solution():
    counts = Counter()
    for seed in range(8, 40):
        statuses, _ = verify_backends(seed, *generate_stress_problem(seed, is_constrained=True), ["native", "auto"])
        assert Status.WRONG not in statuses.values(), f"seed {seed}: {statuses}"
        counts[statuses["auto"]] += 1
    assert counts[Status.CERTIFIED] > 15
    assert counts[Status.ZERO_MARGIN] > 3
    assert not counts[Status.ERROR]


def test_kernel_stress_problems_have_no_wrong_solution():
    statuses = [verify_kernel_backends(seed, ["native"])[1]["native"] for seed in range(30)]
    assert Status.WRONG not in statuses
    assert statuses.count(Status.CERTIFIED) > 20


@pytest.mark.parametrize("backend", ["highs", "cvxopt", "nlp", "native"])
def test_sigint_leaves_no_child_processes_or_temporary_files(site, backend):
    script = f"""
import pnsvm
from pnsvm.io.generated import generate
problem = pnsvm.Problem(*generate(2500, 200), p=float("inf"), nu=0.3)
print("ready", flush=True)
while True:
    pnsvm.solve(problem, {backend!r})
"""
    with site.start("-c", script) as process:
        process.stdout.readline()
        time.sleep(2)
        children = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=60)
    assert (stdout, stderr.splitlines()[-1]) == ("", "KeyboardInterrupt")
    assert not [child for child in children if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]
    assert not list((site.folder / "tmp").iterdir())


def test_jit_tolerates_corrupt_or_readonly_cache(tmp_path, monkeypatch):
    import numba

    from pnsvm.core import jit

    def double_value(x):
        return 2 * x

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert jit.entry()(double_value)(3) == 6
    cache_files = list(tmp_path.rglob("*.nb?"))
    for corrupt_content in (b"", b"invalid"):
        for file in cache_files:
            file.write_bytes(corrupt_content)
        assert jit.entry()(double_value)(3) == 6
    cached_function = jit.entry()(double_value)
    assert (cached_function(3), sum(cached_function.stats.cache_hits.values())) == (6, 1)

    def raise_readonly_error(_):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", raise_readonly_error)
    assert jit.entry()(double_value)(3) == 6
