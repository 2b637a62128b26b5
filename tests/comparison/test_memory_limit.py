"""The default memory limit of a run follows the process's control group."""

import pytest

from pnsvm.memory import get_memory_status


@pytest.mark.parametrize(
    ("membership", "hierarchy", "limit_file", "statistics"),
    [
        ("0::/slurm/job/step", "", "memory.max", "anon 1000\nfile 500\n"),
        ("5:cpu:/\n4:memory:/slurm/job/step", "memory", "memory.limit_in_bytes", "total_rss 1000\n"),
    ],
)
def test_the_limit_of_an_ancestor_group_applies(tmp_path, monkeypatch, membership, hierarchy, limit_file, statistics):
    job = tmp_path / hierarchy / "slurm/job"
    (job / "step").mkdir(parents=True)
    for directory, limit in ((job, "3000"), (job / "step", "max"), (job.parent, "9000")):
        (directory / limit_file).write_text(limit)
        (directory / "memory.stat").write_text(statistics)
    (tmp_path / "membership").write_text(membership)
    monkeypatch.setattr("pnsvm.memory.CGROUP", tmp_path)
    monkeypatch.setattr("pnsvm.memory.PROCESS_CGROUPS", tmp_path / "membership")
    assert get_memory_status() == (3000, 2000)
