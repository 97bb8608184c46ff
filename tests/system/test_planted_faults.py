"""Faults planted at random places in real heaps, and healthy heaps that never rest.

MEMWALK_PLANTED=500 plants that many of each kind, and `-s` shows the figures. MEMWALK_SOAK=1000
makes it a thousand looks at each busy process.
"""

import collections
import json
import os

import pytest
from harness import ANY_PAUSE, build, build_on_glibc, memwalk, report, system_library

SEEDS = int(os.environ.get("MEMWALK_PLANTED", 30))
LOOKS = int(os.environ.get("MEMWALK_SOAK", 10))
FAULTS = ["overflow", "write-after-free", "double-free", "invalid-free"]
# With no tcache, with plain links, with safe-linking, and with no fastbins.
BUILDS = [
    lambda: build("plant.c"),
    lambda: build_on_glibc("plant.c", "2.17"),
    lambda: build_on_glibc("plant.c", "bullseye"),
    lambda: build_on_glibc("plant.c", "trixie"),
    lambda: build_on_glibc("plant.c", "sid"),
]


def plant(fault, seed, scratch):
    """Gives `right`, `wrong`, `unnamed` or `no trace`.

    A fault has left a trace if it killed the program, or broke a rule that the walk checks.
    """
    path = scratch / "report.json"
    program = BUILDS[seed % len(BUILDS)]()
    result = memwalk("heap", "-o", path, "--force", "--", program, fault, seed, status=None)
    truth, heap = json.loads(result.stdout), json.loads(path.read_text())
    named = {
        (each["kind"], each["suspect"]["address"]) for each in heap["damage"] if each["suspect"]
    }
    if {address for _, address in named} - {truth["culprit"]}:
        return "wrong"
    if (fault, truth["culprit"]) in named:
        return "right"
    if heap["damage"] or not heap["complete"] or result.returncode != 0:
        return "unnamed"
    return "no trace" if truth["changed"] else "no change"


def test_the_suspect_is_right(scratch):
    total = collections.Counter()
    for fault in FAULTS:
        verdicts = {seed: plant(fault, seed, scratch) for seed in range(SEEDS)}
        counts = collections.Counter(verdicts.values())
        missed = {seed: each for seed, each in verdicts.items() if each in ("wrong", "unnamed")}
        print(fault, dict(counts), missed)
        assert counts["right"] >= SEEDS // 3, fault
        total += counts
    traces = total["right"] + total["wrong"] + total["unnamed"]
    assert total["right"] >= 0.95 * traces and total["wrong"] < 0.01 * traces, total


@pytest.mark.parametrize(
    "threads, library",
    [
        (1, None),
        (2, None),
        (2, "libjemalloc.so.2"),
        (2, "libtcmalloc_minimal.so.4"),
        (2, "libmimalloc.so.2"),
    ],
)
def test_a_busy_process_shows_no_damage(start, threads, library):
    env = {"LD_PRELOAD": system_library(library)} if library else {}
    process = start(build("plant.c"), "busy", threads, env=env)
    for _ in range(LOOKS):
        heap = report("heap", process.pid, *ANY_PAUSE)
        assert heap["damage"] == [] and heap["used"]["blocks"] > 0, heap["warnings"]
