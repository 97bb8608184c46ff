"""What it costs a program to describe a million chunks of 32 bytes."""

import json
import subprocess
from collections.abc import Iterator

from measure import ROOT, Result


def pools() -> Iterator[Result]:
    program, libraries = ROOT / "build/bench/pools", ROOT / "build/release/lib"
    program.parent.mkdir(parents=True, exist_ok=True)
    compiler = ["g++", "-std=c++20", "-O2", "-pthread", f"-I{ROOT / 'include'}"]
    linking = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lmemwalk-annotate"]
    source = ROOT / "bench/workloads/pools.cpp"
    subprocess.run([*compiler, str(source), *linking, "-o", str(program)], check=True)
    figures = json.loads(subprocess.check_output([program]))
    clear = figures["clear_ms"]
    yield Result("pool alloc, ns", figures["alloc_ns"], 1, 10)
    yield Result(
        "pool alloc once two threads have used the pool, ns", figures["shared_alloc_ns"], 1, 10
    )
    yield Result("pool metadata, bytes a chunk", figures["bytes"], 1, 4)
    yield Result("pool clear of 1,000 ranges / std::map, ms", clear, figures["map_ms"], 0.1)
    yield Result(
        "the same in a pool 16 times as large, ms", figures["clear_in_larger_ms"], clear, 4
    )


BENCHMARKS = [pools]
