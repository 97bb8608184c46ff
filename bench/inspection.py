"""Looking at a heap of ten million blocks, and watching a command."""

import atexit
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path

from measure import (
    MEMWALK,
    ROOT,
    Command,
    Cost,
    ROUNDS,
    Result,
    best,
    build_bigheap,
    cost_of,
    cost_of_exit,
    memwalk_cost,
    peak_private_bytes,
    report,
    running,
)

BLOCKS = 10_000_000


class Bigheap:
    """A running bigheap, and what the peers make of it."""

    def __init__(self, pid: int, directory: Path) -> None:
        self.pid = pid
        self.directory = directory
        self.core = directory / f"core.{pid}"
        self.gcore = best(self.run_gcore, rounds=ROUNDS)

    def run_gcore(self) -> Cost:
        self.core.unlink(missing_ok=True)
        return cost_of(["gcore", "-o", self.directory / "core", self.pid])

    @cached_property
    def leaks_on_core(self) -> Cost:
        return memwalk_cost("leaks", self.core)

    def pause(self, *arguments: object) -> float:
        return min(int(report(*arguments, self.pid)["pause_ns"]) for _ in range(ROUNDS)) / 1e9


@cache
def bigheap() -> Bigheap:
    """Started for the first benchmark that needs it, and kept for the others."""
    held = ExitStack()
    atexit.register(held.close)
    directory = tempfile.TemporaryDirectory(dir="/var/tmp", prefix="memwalk-bench-")
    path = Path(held.enter_context(directory))
    return Bigheap(held.enter_context(running([build_bigheap(), BLOCKS])).pid, path)


@cache
def leak_sanitizer_check() -> Cost:
    def exit_cost(options: str) -> Cost:
        command = [build_bigheap("-fsanitize=leak"), BLOCKS]
        with running(command, LSAN_OPTIONS=f"hard_rss_limit_mb=8192:{options}") as process:
            return cost_of_exit(process)

    checked = best(lambda: exit_cost("exitcode=0"), rounds=2)
    bare = exit_cost("detect_leaks=0")
    return Cost(checked.wall - bare.wall, checked.cpu - bare.cpu)


def leaks() -> Iterator[Result]:
    target = bigheap()
    ours, peer = target.leaks_on_core, leak_sanitizer_check()
    yield Result("leaks on a core / LSan's check, CPU s", ours.cpu, peer.cpu, 1 / 6)
    yield Result("leaks on a core / LSan's check, s", ours.wall, peer.wall, 1 / 10)
    live = memwalk_cost("leaks", target.pid).cpu
    yield Result("leaks on a pid / LSan's check, CPU s", live, peer.cpu, 2 / 5)


def heap() -> Iterator[Result]:
    target = bigheap()
    read = best(lambda: cost_of(["dd", f"if={target.core}", "of=/dev/null", "bs=256K"])).cpu
    ours = memwalk_cost("heap", target.core).cpu
    yield Result("heap on a core / reading the core, CPU s", ours, read, 4)


def pause() -> Iterator[Result]:
    target = bigheap()
    yield Result("pause / gcore, s", target.pause("leaks"), target.gcore.wall, 1 / 3)


def scale() -> Iterator[Result]:
    target = bigheap()
    blocks = report("heap", target.core)["used"]["blocks"]
    yield Result("private bytes / blocks", peak_private_bytes("leaks", target.core), blocks, 4)
    with running([build_bigheap(), BLOCKS // 10]) as process:
        tenth = Bigheap(process.pid, target.directory).leaks_on_core
    yield Result("leaks on a core, 10M / 1M, s", target.leaks_on_core.wall, tenth.wall, 13)


def huge() -> Iterator[Result]:
    """Needs 20 GB of memory, and 10 of disk."""
    target = bigheap()
    with running([build_bigheap(), 10 * BLOCKS]) as process:
        cost_of(["gcore", "-o", target.directory / "huge", process.pid])
    core = target.directory / f"huge.{process.pid}"
    ours = memwalk_cost("leaks", core).cpu / 10
    yield Result(
        "leaks for 10M blocks, of 100M / of 10M, CPU s", ours, target.leaks_on_core.cpu, 1.3
    )
    core.unlink()


def fork() -> Iterator[Result]:
    target = bigheap()
    ours = target.pause("overview", "--fork")
    yield Result("pause with --fork / gcore, s", ours, target.gcore.wall, 1 / 20)


def snapshot() -> Iterator[Result]:
    target = bigheap()
    path = target.directory / "snapshot"

    def take() -> Cost:
        path.unlink(missing_ok=True)
        return cost_of([MEMWALK, "snapshot", target.pid, "-o", path])

    yield Result("snapshot / gcore, s", best(take).wall, target.gcore.wall, 1 / 2)
    owners = report("map", target.pid)["owners"]
    needed = sum(o["reserved"] if o["kind"] == "code" else o["anonymous"] for o in owners)
    yield Result(
        "snapshot / private memory and binaries, bytes", path.stat().st_blocks * 512, needed, 1
    )
    path.unlink()


def overview() -> Iterator[Result]:
    target = bigheap()
    peer = leak_sanitizer_check().cpu
    ours = memwalk_cost(target.core)
    yield Result("overview of a core / LSan's check, CPU s", ours.cpu, peer, 0.7)
    yield Result("its elapsed / its CPU, s", ours.wall, ours.cpu, 0.7)
    live = memwalk_cost(target.pid).cpu
    yield Result("overview of a pid / LSan's check, CPU s", live, peer, 0.7)
    blocks = report("heap", target.core)["used"]["blocks"]
    yield Result("its private bytes / blocks", peak_private_bytes(target.core), blocks, 28)
    yield Result("its pause / gcore, s", target.pause("overview"), target.gcore.wall, 1 / 3)


def python() -> Iterator[Result]:
    with running([sys.executable, ROOT / "bench/workloads/objects.py", BLOCKS]) as process:
        ours = memwalk_cost(process.pid).cpu
        directory = bigheap().directory
        cost_of(["gcore", "-o", directory / "python", process.pid])
    yield Result("overview, 10M Python objects / 3 s, CPU s", ours, 3, 1)
    core = directory / f"python.{process.pid}"
    yield Result("its private bytes, on a core / 400 MB", peak_private_bytes(core), 400e6, 1)
    core.unlink()


def allocators() -> Iterator[Result]:
    target = bigheap()
    peer = memwalk_cost("leaks", target.pid).cpu
    for library in ("libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"):
        with running([build_bigheap(), BLOCKS], LD_PRELOAD=library) as process:
            ours = memwalk_cost("leaks", process.pid).cpu
        yield Result(f"leaks, {library[3:11]} / glibc, CPU s", ours, peer, 1.5)
    with running(["bash", "-c", "echo; read"]) as process:
        yield Result("overview on an idle bash / 50 ms, s", memwalk_cost(process.pid).wall, 0.05, 1)


def why() -> Iterator[Result]:
    workloads = ROOT / "bench/workloads"
    commands: dict[str, Command] = {
        "churn.py": [
            "env",
            "PYTHONMALLOC=malloc",
            "PYTHONHASHSEED=0",
            sys.executable,
            workloads / "churn.py",
        ],
        "churn.sql": ["sqlite3", ":memory:", f".read {workloads / 'churn.sql'}"],
        "headers.cpp": [
            "g++",
            "-std=c++20",
            "-O1",
            "-c",
            workloads / "headers.cpp",
            "-o",
            "/dev/null",
        ],
    }
    for name, command in commands.items():
        # In turn, so that both see the same machine. The pair with the median ratio counts.
        pairs = [
            (cost_of([MEMWALK, "why", "--", *command]), cost_of(command)) for _ in range(3 * ROUNDS)
        ]
        pairs.sort(key=lambda pair: pair[0].wall / pair[1].wall)
        watched, bare = (cost.wall for cost in pairs[len(pairs) // 2])
        yield Result(f"{name} under why / alone, s", watched, bare, 1.05)


BENCHMARKS = [leaks, heap, pause, scale, fork, snapshot, overview, python, allocators, why]
ONLY_BY_NAME = [huge]
