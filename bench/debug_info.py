"""What it costs to read DWARF, and to follow typed pointers through a large heap."""

import re
import subprocess
from collections.abc import Iterator

from inspection import BLOCKS, bigheap
from measure import Result, build_bigheap, memwalk_cost, peak_private_bytes, running, spawn

MB = 1e6


def unpacked_bytes(package: str) -> int:
    files = subprocess.check_output(["dpkg", "-L", package], text=True).split()
    command = ["readelf", "-SWt", *(file for file in files if file.endswith(".debug"))]
    sections = subprocess.run(command, capture_output=True, text=True).stdout
    return sum(int(size, 16) for size in re.findall(r"ZLIB, (\w+)", sections))


def debug_info() -> Iterator[Result]:
    hundreds = unpacked_bytes("cupt-dbg") / (100 * MB)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with spawn(["cupt", "shell"], **pipes) as cupt:
        try:
            assert cupt.stdin is not None and cupt.stdout is not None
            cupt.stdin.write(b"rdepends libc6\nversion\n")
            cupt.stdin.flush()
            next(line for line in cupt.stdout if b"library: " in line)
            seconds, peak = memwalk_cost(cupt.pid).wall, peak_private_bytes(cupt.pid)
        finally:
            cupt.kill()
    yield Result("overview on cupt, s / 100 MB of DWARF", seconds, hundreds, 2)
    yield Result("its private MB / 100 MB of DWARF", peak / MB, hundreds, 300)

    stripped = memwalk_cost(bigheap().pid).cpu
    with running([build_bigheap("-g"), BLOCKS]) as process:
        ours = memwalk_cost(process.pid).cpu
    yield Result("overview with DWARF / stripped, CPU s", ours, stripped, 2)


BENCHMARKS = [debug_info]
