"""The memory available to this process. psutil reports the host's, but a control group can allow far less."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from pnsvm.errors import OutOfMemory

CGROUP = Path("/sys/fs/cgroup")
PROCESS_CGROUPS = Path("/proc/self/cgroup")
# For cgroup v2 and v1: the controller's name, the limit's file, and the key in memory.stat of the memory that cannot
# be reclaimed. The page cache is excluded, because a memory map fills it.
CGROUP_VERSIONS = (("", "memory.max", "anon"), ("memory", "memory.limit_in_bytes", "total_rss"))


class MemoryStatus(NamedTuple):
    """In bytes."""

    total: int
    available: int


def get_memory_status() -> MemoryStatus:
    """Return the tightest limits among the host, this process's control group, and that group's ancestors."""
    host = psutil.virtual_memory()
    total, available = host.total, host.available
    for controller, limit_file, usage_key in CGROUP_VERSIONS:
        for directory in _list_cgroup_directories(controller):
            with suppress(OSError, ValueError, KeyError):  # the group does not exist, or its limit is "max"
                limit = int((directory / limit_file).read_text())
                statistics = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
                total = min(total, limit)
                available = min(available, limit - int(statistics[usage_key]))
    return MemoryStatus(total, available)


def _list_cgroup_directories(controller: str) -> Iterator[Path]:
    """Slurm and systemd set their limits below the root, on the path that /proc/self/cgroup names."""
    group = Path()
    with suppress(OSError, ValueError):
        for line in PROCESS_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                group = Path(path.lstrip("/"))
    return (CGROUP / controller / path for path in (group, *group.parents))


def require_memory(required_bytes: int, purpose: str, hint: str) -> None:
    """Raise OutOfMemory if `required_bytes` exceeds the available memory, before the OS kills the process."""
    if required_bytes > get_memory_status().available:
        raise OutOfMemory(f"{purpose} needs about {required_bytes / 2**30:,.0f} GB, more than is free. {hint}")
