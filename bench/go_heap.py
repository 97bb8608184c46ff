"""The overview on three million Go objects."""

import subprocess
from collections.abc import Iterator

from measure import ROOT, Result, memwalk_cost, running


def go_heap() -> Iterator[Result]:
    program = ROOT / "build/bench/go_shop"
    subprocess.run(["go", "build", "-o", program, ROOT / "tests/targets/go_shop.go"], check=True)
    with running([program, "large"]) as process:
        ours = memwalk_cost(process.pid, "--max-pause", "100s").cpu
    yield Result("overview on 3 million Go objects, CPU s", ours, 1, 1.5)


BENCHMARKS = [go_heap]
