"""Memory maps, Dask arrays and array API arrays give the same solution as in-memory data."""

import json
import tracemalloc

import numpy as np
import pytest
from conftest import PS

import pnsvm
from pnsvm.io.generated import generate

X, Y = generate(30_000, 8)
X, Y = (X + [0, 0, 0, 0, 0, 0, 0, 500])[np.argsort(Y)].astype(np.float32), np.sort(Y)  # noqa: RUF005


def solve_margin(X, p, backend="auto"):
    return pnsvm.solve(pnsvm.Problem(X, Y, p, 0.4), backend).margin


@pytest.mark.parametrize("p", PS)
def test_memory_map(tmp_path, p):
    np.save(tmp_path / "X.npy", X)
    assert solve_margin(np.load(tmp_path / "X.npy", mmap_mode="r"), p) == pytest.approx(solve_margin(X, p), rel=2e-6)


def test_memory_map_is_not_copied(tmp_path):
    X, y = generate(400_000, 30)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    pnsvm.solve(pnsvm.Problem(mapped, y, 2, 0.4))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * X.nbytes


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def uneven_array(client):
    import dask.array

    return dask.array.from_array(X, chunks=((7, 12_000, 993, 17_000), (5, 3)))


@pytest.mark.parametrize(("backend", "p"), [("auto", 2), ("auto", 3), ("highs", np.inf)])
def test_dask(uneven_array, backend, p):
    assert solve_margin(uneven_array, p, backend) == pytest.approx(solve_margin(X, p), rel=2e-6)


def test_estimator_on_dask_array(uneven_array):
    scores = [pnsvm.NuSVMClassifier(nu=0.4).fit(array, Y).decision_function(array) for array in (X, uneven_array)]
    assert np.allclose(*scores, atol=1e-2)


def test_commands_accept_scheduler(client, cli, tmp_path):
    np.save(tmp_path / "data.npy", np.column_stack([X, Y]))
    address = client.scheduler.address
    output = cli("fit", "data.npy", "-o", "model", "--nu", 0.4, "--scheduler", address, "--json")[1]
    assert json.loads(output)["margin"] == pytest.approx(solve_margin(X, 2), rel=2e-6)
    (tmp_path / "suite.toml").write_text('p = [1, 2, 3]\nbackends = "native"\n[[data]]\nrows = 50\ncolumns = 3')
    rows = json.loads(cli("suite", "suite.toml", "--scheduler", address, "--json")[1])
    assert [row["status"] for row in rows] == ["optimal"] * 3


def test_solve_recovers_from_killed_worker(client, uneven_array, register):
    import psutil
    from pnsvm_native.solver import solve

    worker_pids = [min(client.run(lambda: psutil.Process().pid).values())]

    def kill_worker_and_solve(problem, settings):
        if worker_pids:
            psutil.Process(worker_pids.pop()).kill()
        return solve(problem, settings)

    register("kill_worker", kill_worker_and_solve)
    assert solve_margin(uneven_array.persist(), 2, "kill_worker") == pytest.approx(solve_margin(X, 2), rel=2e-6)
    assert not worker_pids


def test_masked_dask_array_is_rejected():
    import dask.array

    masked = dask.array.ma.masked_greater(dask.array.from_array(X, chunks=(10_000, -1)), 504)
    with pytest.raises(pnsvm.InputError, match="masked"):
        pnsvm.Problem(masked, Y)


@pytest.mark.parametrize("chunked", [False, True])
def test_xarray(chunked):
    labeled = pytest.importorskip("xarray").DataArray(X, dims=["row", "column"])
    labeled = labeled.chunk(row=10_000) if chunked else labeled
    assert solve_margin(labeled, 2) == pytest.approx(solve_margin(X, 2), rel=2e-6)
    assert pnsvm.NuSVMClassifier().fit(labeled, Y).score(labeled, Y) > 0.8


@pytest.mark.filterwarnings("error:Sending large graph")
def test_large_vectors_are_not_embedded_in_task_graph(client):
    import dask.array

    ones = dask.array.ones((2_000_000, 2), chunks=(500_000, -1))
    problem = pnsvm.Problem(ones, np.ones(2_000_000), fit_intercept=False)
    assert problem.point(np.ones(2_000_000)).tolist() == [2e6, 2e6]


def test_memory_check_uses_cgroup_limit(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("3000000\n")
    (tmp_path / "memory.stat").write_text("anon 1000000\nfile 2000000\n")
    monkeypatch.setattr("pnsvm.memory.CGROUP", tmp_path)
    np.save(tmp_path / "X.npy", X)
    problem = pnsvm.Problem(np.load(tmp_path / "X.npy", mmap_mode="r"), Y)
    with pytest.raises(pnsvm.BackendError, match="more than is free"):
        pnsvm.solve(problem, "native", reduce=False)
    (tmp_path / "memory.max").write_text("max\n")
    assert pnsvm.solve(problem, "native", reduce=False).gap <= 1e-6
