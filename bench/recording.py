"""What the recorder adds to four programs, beside what heaptrack adds, and when it samples."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import MEMWALK, ROOT, ROUNDS, Command, Result, cost_of, finish, spawn

WORKLOADS = ROOT / "bench/workloads"


def build_churn() -> Path:
    program = ROOT / "build/bench/churn"
    program.parent.mkdir(parents=True, exist_ok=True)
    compiler = ["g++", "-std=c++20", "-O2", "-g", "-pthread"]
    subprocess.run([*compiler, str(WORKLOADS / "churn.cpp"), "-o", str(program)], check=True)
    return program


def workloads() -> Iterator[tuple[str, Command, float]]:
    """Each with the most CPU that it may take, as a multiple of the bare run's."""
    proper = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    flags = ["-quiet", "-imultiarch", "x86_64-linux-gnu", "-D_GNU_SOURCE", "-std=c++20", "-O1"]
    yield "churn.cpp", [build_churn()], 2.2
    yield "churn.py", ["/usr/bin/python3", WORKLOADS / "churn.py"], 1.3
    yield "churn.sql", ["sqlite3", ":memory:", f".read {WORKLOADS / 'churn.sql'}"], 1.3
    yield "headers.cpp", [proper, *flags, WORKLOADS / "headers.cpp", "-o", os.devnull], 1.3


def recording() -> Iterator[Result]:
    os.environ.update(PYTHONMALLOC="malloc", PYTHONHASHSEED="0")
    for name, command, goal in workloads():
        with tempfile.TemporaryDirectory() as folder:
            recorded = [MEMWALK, "run", "--force", "-o", f"{folder}/recording", "--", *command]
            # In turn, so that both see the same machine.
            pairs = [(cost_of(recorded).cpu, cost_of(command).cpu) for _ in range(ROUNDS)]
            ours, bare = (min(column) for column in zip(*pairs))
            peer = cost_of(["heaptrack", "-o", f"{folder}/heaptrack", *command]).cpu
        yield Result(f"{name} recorded / bare, CPU s", ours, bare, goal)
        yield Result(f"{name} added / by heaptrack, CPU s", ours - bare, peer - bare, 0.2)


def side_by_side(*commands: Command) -> list[float]:
    """The CPU time of each. They share one CPU, so that the machine's noise falls on all alike."""
    pinned = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    processes = [spawn([*pinned, *command], stdout=subprocess.DEVNULL) for command in commands]
    return [finish(process, 0).cpu for process in processes]


def sampling() -> Iterator[Result]:
    os.environ.update(PYTHONMALLOC="malloc", PYTHONHASHSEED="0")
    for name, command, _ in workloads():
        if name == "churn.cpp":
            continue
        sampled = [MEMWALK, "run", "--sample", "--", *command]
        pairs = [side_by_side(sampled, command) for _ in range(ROUNDS)]
        ours, bare = sorted(pairs, key=lambda pair: pair[0] / pair[1])[ROUNDS // 2]
        yield Result(f"{name} sampled / bare, CPU s", ours, bare, 1.03)


BENCHMARKS = [recording, sampling]
