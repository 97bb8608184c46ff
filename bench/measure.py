"""Starts the benchmark's target, and times commands."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import CDLL, c_ulong
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MEMWALK = Path(os.environ.get("MEMWALK", ROOT / "build/release/bin/memwalk"))
ROUNDS = 5
PEER_MEMORY_CAP = 8 << 30

Command = Sequence[object]


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float


@dataclass(frozen=True)
class Result:
    what: str
    ours: float
    peer: float
    goal: float  # the most that ours / peer may be

    def __str__(self) -> str:
        ratio = self.ours / self.peer
        verdict = "met" if ratio <= self.goal else "MISSED"
        figures = f"{self.ours:9.3g} {self.peer:9.3g} {ratio:7.3g} {self.goal:6.3g}"
        return f"{self.what:<52}{figures}  {verdict}"


def prepare_child() -> None:
    set_ptracer, anyone = 0x59616D61, c_ulong(-1)
    CDLL(None).prctl(set_ptracer, anyone, 0, 0, 0)  # for machines with Yama


def spawn(command: Command, **options: Any) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(list(map(str, command)), **options)


def finish(process: "subprocess.Popen[bytes]", began: float) -> Cost:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{process.args!r} ended with {process.returncode}")
    return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime)


def cost_of(command: Command, memory_cap: int = PEER_MEMORY_CAP) -> Cost:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (memory_cap, memory_cap))

    began = time.monotonic()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return finish(spawn(command, preexec_fn=cap, **quiet), began)


def best(measure: Callable[[], Cost], rounds: int = ROUNDS) -> Cost:
    """Noise only ever adds, so the least of several runs is the steadiest figure."""
    costs = [measure() for _ in range(rounds)]
    return Cost(min(cost.wall for cost in costs), min(cost.cpu for cost in costs))


def memwalk_cost(*arguments: object) -> Cost:
    return best(lambda: cost_of([MEMWALK, *arguments]))


def report(*arguments: object) -> Any:
    return json.loads(subprocess.check_output([str(MEMWALK), *map(str, arguments), "--json"]))


def peak_private_bytes(*arguments: object) -> int:
    """Sampled, as the kernel's own peak includes the pages of a mapped core."""
    process = spawn([MEMWALK, *arguments], stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("RssAnon:"):
                peak = max(peak, int(line.split()[1]) * 1024)
    return peak


def build_program(source: Path, *flags: str) -> Path:
    program = ROOT / "build/bench" / "".join([source.stem, *flags])
    program.parent.mkdir(parents=True, exist_ok=True)
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        compiler = ["gcc"] if source.suffix == ".c" else ["g++", "-std=c++20"]
        strip = [] if "-g" in flags else ["-s"]
        command = [*compiler, "-O2", *strip, "-pthread", *flags, str(source), "-o", str(program)]
        subprocess.run(command, check=True)
    return program


def build_target(name: str, *flags: str) -> Path:
    return build_program(ROOT / "tests/targets" / name, *flags)


def build_bigheap(*flags: str) -> Path:
    return build_target("bigheap.cpp", *flags)


@contextmanager
def running(command: Command, **environment: str) -> Iterator["subprocess.Popen[bytes]"]:
    """A target, once it has printed its first line."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    env = {**os.environ, **environment}
    with spawn(command, env=env, preexec_fn=prepare_child, **pipes) as process:
        assert process.stdout is not None
        process.stdout.readline()
        try:
            yield process
        finally:
            process.kill()


def cost_of_exit(process: "subprocess.Popen[bytes]") -> Cost:
    """From releasing a waiting target to its end."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(") ", 1)[1].split()
    before = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    began = time.monotonic()
    assert process.stdin is not None
    process.stdin.close()
    cost = finish(process, began)
    return Cost(cost.wall, cost.cpu - before)
