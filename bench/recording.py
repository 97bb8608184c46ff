"""What the recorder adds to five programs, beside what heaptrack adds, and when it samples."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import MEMWALK, ROOT, ROUNDS, Command, Result, cost_of, finish, spawn

WORKLOADS = ROOT / "bench/workloads"


def build_churn() -> Path:
    program = ROOT / "build/bench/churn"
    program.parent.mkdir(parents=True, exist_ok=True)
    compiler = ["g++", "-std=c++20", "-O2", "-g", "-pthread"]
    subprocess.run([*compiler, str(WORKLOADS / "churn.cpp"), "-o", str(program)], check=True)
    return program


@dataclass(frozen=True)
class Workload:
    name: str
    command: Command
    goal: float = 1.25  # the most CPU that a full recording may take, as a multiple of a bare run's
    python_allocator: str = "malloc"

    def set_environment(self) -> None:
        os.environ.update(
            PYTHONMALLOC=self.python_allocator, PYTHONHASHSEED="0", PERL_HASH_SEED="0"
        )


def real_programs() -> list[Workload]:
    proper = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    flags = ["-quiet", "-imultiarch", "x86_64-linux-gnu", "-D_GNU_SOURCE", "-std=c++20", "-O1"]
    python: Command = ["/usr/bin/python3", WORKLOADS / "churn.py"]
    return [
        Workload("churn.py", python),
        Workload("churn.py, pymalloc", python, python_allocator="pymalloc"),
        Workload("churn.pl", ["perl", WORKLOADS / "churn.pl"]),
        Workload("churn.sql", ["sqlite3", ":memory:", f".read {WORKLOADS / 'churn.sql'}"]),
        Workload("headers.cpp", [proper, *flags, WORKLOADS / "headers.cpp", "-o", os.devnull]),
    ]


def side_by_side(*commands: Command) -> list[float]:
    """The CPU time of each. They share one CPU, so that the machine's noise falls on all alike."""
    pinned = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    processes = [spawn([*pinned, *command], stdout=subprocess.DEVNULL) for command in commands]
    return [finish(process, 0).cpu for process in processes]


def recorded_and_bare(workload: Workload, *options: str) -> list[float]:
    """The CPU times of the round that has the median ratio."""
    workload.set_environment()
    recorded = [MEMWALK, "run", *options, "--", *workload.command]
    pairs = [side_by_side(recorded, workload.command) for _ in range(ROUNDS)]
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[ROUNDS // 2]


def recording() -> Iterator[Result]:
    for workload in [Workload("churn.cpp", [build_churn()], goal=2.2), *real_programs()]:
        name = workload.name
        with tempfile.TemporaryDirectory() as folder:
            ours, bare = recorded_and_bare(workload, "--force", "-o", f"{folder}/recording")
            peer = cost_of(["heaptrack", "-o", f"{folder}/heaptrack", *workload.command]).cpu
        yield Result(f"{name} recorded / bare, CPU s", ours, bare, workload.goal)
        yield Result(f"{name} added / by heaptrack, CPU s", ours - bare, peer - bare, 0.2)


def sampling() -> Iterator[Result]:
    for workload in real_programs():
        ours, bare = recorded_and_bare(workload, "--sample")
        yield Result(f"{workload.name} sampled / bare, CPU s", ours, bare, 1.03)


BENCHMARKS = [recording, sampling]
