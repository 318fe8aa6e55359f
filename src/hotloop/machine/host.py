"""What Linux says about the processor, without measuring anything."""

import os
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


@dataclass(frozen=True)
class Host:
    cores: int
    """Those that we may use, by affinity and CPU quota. A core's hardware threads count once."""
    vector_bytes: int
    vector_registers: int
    l1_bytes: int | None
    """The size of one data cache, however many cores share it; so too for the other levels."""
    l2_bytes: int | None
    l3_bytes: int | None
    cpu_name: str


def describe_host() -> Host:
    return read_host(Path("/"), os.sched_getaffinity(0), platform.machine())


def read_host(root: Path, cpus: set[int], architecture: str) -> Host:
    """Reads the `proc` and `sys` under `root`, for a process that may run on `cpus`."""
    info = read_fields(root / "proc/cpuinfo")
    folders = [root / f"sys/devices/system/cpu/cpu{cpu}" for cpu in sorted(cpus)]
    cores = {read_text(folder / "topology/thread_siblings_list") or folder for folder in folders}
    vector_bytes, vector_registers = _vector_unit(root, info, architecture)
    caches = _data_caches(folders[0])
    return Host(
        cores=min([len(cores), *_quotas(root)]),
        vector_bytes=vector_bytes,
        vector_registers=vector_registers,
        l1_bytes=caches.get("1"),
        l2_bytes=caches.get("2"),
        l3_bytes=caches.get("3"),
        cpu_name=info.get("model name") or info.get("cpu") or architecture,
    )


def _vector_unit(root: Path, info: dict[str, str], architecture: str) -> tuple[int, int]:
    features = (info.get("flags") or info.get("Features", "")).split()
    if "avx512f" in features:
        return 64, 32
    if "avx" in features:
        return 32, 16
    length = read_text(root / "proc/sys/abi/sve_default_vector_length")
    if "sve" in features and length.isdigit():
        return int(length), 32
    return 16, (32 if architecture.startswith(("aarch64", "ppc64")) else 16)


def _data_caches(cpu: Path) -> dict[str, int]:
    sizes = {}
    for cache in cpu.glob("cache/index*"):
        size = read_text(cache / "size")
        number = size.rstrip("KMG")
        if read_text(cache / "type") != "Instruction" and number.isdigit() and int(number):
            sizes[read_text(cache / "level")] = int(number) * _UNITS.get(size[-1], 1)
    return sizes


def _quotas(root: Path) -> Iterator[int]:
    """Whole cores allowed by each control group that we are in."""
    for folder in control_groups(root, "cpu"):
        limit = read_text(folder / "cpu.max").split() or [
            read_text(folder / "cpu.cfs_quota_us"),
            read_text(folder / "cpu.cfs_period_us"),
        ]
        if all(map(str.isdigit, limit)):
            # Rounded down: a thread that is throttled holds up the others at each barrier.
            yield max(1, int(limit[0]) // int(limit[1]))


def control_groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of our control group and of each one above it, in either version."""
    for line in read_text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / level


def read_fields(path: Path) -> dict[str, str]:
    """Reads lines of `name: value`."""
    lines = (line.partition(":") for line in read_text(path).splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


def read_text(path: Path) -> str:
    """Empty where Linux does not offer the file."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
