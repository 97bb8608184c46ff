"""Heaps of unusual shapes and sizes, against the cost of bigheap."""

import os
from collections.abc import Iterator
from pathlib import Path

from inspection import BLOCKS, bigheap
from measure import (
    MEMWALK,
    ROOT,
    Cost,
    Result,
    best,
    build_program,
    build_target,
    cost_of,
    peak_private_bytes,
    running,
)

SHAPES_OF_BLOCKS = ["list", "double-list", "lost-list", "roots", "lost", "graph"]
# With their numbers of pages. A process may have 65,530 mappings.
SHAPES_OF_PAGES = {
    "noise": 500_000,
    "shared": 500_000,
    "sparse": 500_000,
    "reserved": 250_000_000,
    "shared-reserved": 250_000_000,
    "mappings": 60_000,
    "files": 60_000,
}


def cpu_of_leaks(shape: str, count: int) -> float:
    with running([build_program(ROOT / "bench/workloads/shapes.c"), shape, count]) as process:
        command = [MEMWALK, "leaks", "--max-pause", "100s", process.pid]
        return best(lambda: cost_of(command), rounds=2).cpu


def lost_list() -> Iterator[Result]:
    lost, kept = (cpu_of_leaks(shape, 3_000_000) for shape in ("lost-list", "list"))
    yield Result("a shuffled list of 3M, lost / kept, CPU s", lost, kept, 1.5)


def shapes() -> Iterator[Result]:
    target = bigheap()
    usual = best(lambda: cost_of([MEMWALK, "leaks", target.pid])).cpu
    for shape in SHAPES_OF_BLOCKS:
        tenth, whole = (cpu_of_leaks(shape, count) for count in (3_000_000, 30_000_000))
        yield Result(f"{shape}, 30M / bigheap, ns a block", whole / 0.03, usual * 1e9 / BLOCKS, 3)
        yield Result(f"{shape}, 30M / 3M, CPU s", whole, tenth, 15)
    pages = int(Path(f"/proc/{target.pid}/statm").read_text().split()[1])
    for shape, count in SHAPES_OF_PAGES.items():
        ours = cpu_of_leaks(shape, count) * 1e6 / count
        yield Result(f"{shape} / bigheap, us a page", ours, usual * 1e6 / pages, 3)


def many_stacks() -> Iterator[Result]:
    program = build_target("many_stacks.c", "-g")
    ours = peak_private_bytes("leaks", "-o", "/dev/null", "--", program, 200_000)
    yield Result("leaks with 200,000 stacks / 200 MB, private bytes", ours, 200e6, 1)


def vast_core() -> Iterator[Result]:
    """Needs 20 GB of disk. Both read the core from the disk, and not from the page cache."""
    directory = bigheap().directory
    program = build_program(ROOT / "bench/workloads/shapes.c")
    with running([program, "graph", BLOCKS, "untouched-buffers", 18_700]) as process:
        cost_of(["gcore", "-o", directory / "vast", process.pid])
    core = directory / f"vast.{process.pid}"

    def cold_cost(*command: str | Path) -> Cost:
        with core.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return cost_of(command, memory_cap=2_000_000_000)

    read = cold_cost("dd", f"if={core}", "of=/dev/null", "bs=1M", "status=none").wall
    yield Result("leaks on a 20 GB core / dd, s", cold_cost(MEMWALK, "leaks", core).wall, read, 2)
    yield Result("the overview of it / dd, s", cold_cost(MEMWALK, core).wall, read, 2)
    core.unlink()


BENCHMARKS = [lost_list, shapes, many_stacks]
ONLY_BY_NAME = [vast_core]
