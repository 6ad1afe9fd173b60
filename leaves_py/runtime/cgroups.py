"""The limits of the process's container, from its cgroup and each one above it, in versions 1 and 2."""

import os
from collections.abc import Iterator
from pathlib import Path

ROOT, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cpu_quotas(root: Path, membership: Path) -> Iterator[float]:
    for folder in _folders(root, membership, "cpu", "cpu,cpuacct"):
        newer, *older = (_read(folder / f"cpu.{name}") for name in ("max", "cfs_quota_us", "cfs_period_us"))
        match (newer or " ".join(older)).split():
            case [quota, period] if quota.isdigit() and period.isdigit() and int(period):
                yield int(quota) / int(period)


def memory_limits() -> Iterator[int]:
    for folder in _folders(ROOT, MEMBERSHIP, "memory"):
        limit = _read(folder / "memory.max") or _read(folder / "memory.limit_in_bytes")
        if limit.strip().isdigit():
            yield int(limit)


def _folders(root: Path, membership: Path, controller: str, *other_mounts: str) -> Iterator[Path]:
    groups = {Path("/")}
    for line in _read(membership).splitlines():
        controllers, _, own = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            groups.add(Path(own))
    for group in {above for own in groups if own.is_absolute() for above in (own, *own.parents)}:
        for mount in ("", controller, *other_mounts):
            yield root / mount / group.relative_to("/")


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
