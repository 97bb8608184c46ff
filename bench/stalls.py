"""The longest stall that a thread of the target sees, against what --max-pause allows."""

import json
import subprocess
from collections.abc import Iterator

from measure import MEMWALK, Result, build_target, running

LOOKS = 10


def longest_stall(shape: list[object], options: list[str], **environment: str) -> float:
    with running([build_target("heartbeat.c"), *shape], **environment) as process:

        def since_last() -> float:
            assert process.stdin is not None and process.stdout is not None
            process.stdin.write(b"\n")
            process.stdin.flush()
            return int(json.loads(process.stdout.readline())["stall_ns"]) / 1e9

        since_last()
        for _ in range(LOOKS):
            subprocess.run([MEMWALK, "leaks", str(process.pid), *options], capture_output=True)
        return since_last()


def stalls() -> Iterator[Result]:
    """The bounds are near what each copy needs, so that some are begun and given up."""
    cases: list[tuple[list[object], int]] = [
        (["vfork"], 20),
        (["busy", 2], 20),
        (["threads", 5000], 420),
        (["mappings", 60000], 420),
        (["mebibytes", 1000], 205),
    ]
    for shape, bound in cases:
        stall = longest_stall(shape, ["--max-pause", f"{bound}ms"])
        yield Result(f"stall / --max-pause, {' '.join(map(str, shape))}, s", stall, bound / 1e3, 1)
    stall = longest_stall(["resizing", 2], ["--fork"], LD_PRELOAD="libjemalloc.so.2")
    yield Result("stall with --fork in busy jemalloc / 50 ms, s", stall, 0.05, 1)


BENCHMARKS = [stalls]
