"""Four million Java objects, against jcmd's class histogram and the pause of its heap dump."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import ROOT, Command, Cost, Result, best, cost_of, memwalk_cost, report, running


def cost_with_jvm(command: Command, pid: int) -> Cost:
    def spent() -> float:
        threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
        return sum(int(each.read_text().split()[0]) for each in threads) / 1e9

    before = spent()
    cost = cost_of(command)
    return Cost(cost.wall, cost.cpu + spent() - before)


def hotspot() -> Iterator[Result]:
    classes = ROOT / "build/bench/shop"
    subprocess.run(["javac", "-d", classes, ROOT / "tests/targets/Shop.java"], check=True)
    with running(["java", "-Xmx400m", "-XX:+UseG1GC", "-cp", classes, "Shop", "many"]) as java:
        jcmd = ["jcmd", str(java.pid)]
        question = ["heap", java.pid, "--by", "type", "--max-pause", "100s"]
        histogram = best(lambda: cost_with_jvm([*jcmd, "GC.class_histogram", "-all"], java.pid))
        ours = memwalk_cost(*question)
        yield Result("Java classes / jcmd's histogram, CPU s", ours.cpu, histogram.cpu, 1)

        pause = min(report(*question)["pause_ns"] for _ in range(3)) / 1e6
        with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
            said = subprocess.check_output([*jcmd, "GC.heap_dump", "-all", f"{directory}/dump"])
        (seconds,) = re.findall(rb"in ([\d.]+) secs", said)
        yield Result("pause of a JVM / a heap dump's, ms", pause, 1000 * float(seconds), 0.25)


BENCHMARKS = [hotspot]
