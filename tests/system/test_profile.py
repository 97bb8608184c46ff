"""What a recording tells of the whole run: calls, the peak, time, samples and Python's lines."""

import gzip
import json
import math
import os
import re
import subprocess
from collections import Counter

import pytest
import pythons
from harness import (
    MEMWALK,
    MIB,
    ROOT,
    TARGETS,
    build,
    memwalk,
    refusal,
    report,
    system_library,
    tool,
)

HELD = 60_000


def profiled(*flags):
    return build("profiled.c", *flags, strip=False)


def record(scratch, *command, options=(), **more):
    path = scratch / "run.stacks"
    said = memwalk("run", *options, "--force", "-o", path, "--", *command, **more).stdout
    return path, said


def by_function(heap, amount):
    sums = Counter()
    for group in heap["groups"]:
        if "stack" in group:
            sums[group["stack"][0]["function"]] += amount(group)
    return sums


def calls(group):
    return group["allocated"]["blocks"]


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_counts_agree_with_heaptrack(scratch):
    heap = report("heap", record(scratch, profiled())[0])
    output_of(tool("heaptrack"), "-o", scratch / "peer", profiled())
    (data,) = scratch.glob("peer.*")
    text = output_of(tool("heaptrack_print"), "-n", "20", "-H", scratch / "sizes", data)
    counts = re.findall(r"(?m)^(\d+) temporary allocations of (\d+) .* from\n(\w+)$", text)
    peer = {name: (int(temporary), int(total)) for temporary, total, name in counts}
    ours = by_function(heap, lambda group: group["temporary"]), by_function(heap, calls)
    for name in ("temporary", "regrow"):
        assert (ours[0][name], ours[1][name]) == peer[name]

    # heaptrack brings libstdc++ along, which allocates one block.
    sizes = dict(map(int, line.split()) for line in (scratch / "sizes").read_text().splitlines())
    assert sizes.pop(72704) == 1
    classes = Counter()
    for size, count in sizes.items():
        classes[max(8, 1 << (size - 1).bit_length())] += count
    assert {size["up_to"]: size["calls"] for size in heap["sizes"]} == classes
    totals = heap["totals"]
    assert totals["calls"] == int(re.search(r"allocation functions: (\d+)", text)[1]) - 1
    assert totals["temporary"] == int(re.search(r"temporary memory allocations: (\d+)", text)[1])
    peak = float(re.search(r"peak heap memory consumption: ([\d.]+)M", text)[1]) * 1e6
    assert totals["peak"] == pytest.approx(peak - 72704, rel=0.01)
    assert by_function(heap, lambda group: group["peak"])["spike"] == totals["peak"]


@pytest.mark.parametrize("bits", [64, 32])
def test_threads_lose_no_count(scratch, bits):
    heap = report("heap", record(scratch, profiled(f"-m{bits}"), "threads")[0])
    temporary = by_function(heap, lambda group: group["temporary"])
    assert (temporary["temporary"], temporary["paired"]) == (40 * 5000, 0)
    assert by_function(heap, calls)["paired"] == 40 * 2000
    assert sum(size["calls"] for size in heap["sizes"]) == heap["totals"]["calls"]


def test_the_timeline_is_bounded_and_names_what_grew(scratch):
    path, _ = record(scratch, profiled(), "creep")
    timeline = report("heap", path)["timeline"]
    assert 64 <= len(timeline) <= 128 + 3
    times, sizes = ([moment[name] for moment in timeline] for name in ("time_ns", "heap"))
    assert times == sorted(times) and times[-1] > 2.5e9
    assert sizes[-1] == 4 * MIB + 260 * 20000 == max(sizes)
    resident = [moment["resident"] for moment in timeline if moment["resident"]]
    assert max(resident) - min(resident) > 4 * MIB
    grown = memwalk("heap", path).stdout.split("grew by")[1]
    assert "creep" in grown and "steady" not in grown


def test_ms_print_reads_the_profile_and_so_does_a_saved_report(scratch):
    path, _ = record(scratch, profiled())
    memwalk("heap", path, "-o", scratch / "saved.json")
    for source in (path, scratch / "saved.json"):
        memwalk("heap", source, "-o", scratch / "out.massif")
        printed = output_of(tool("ms_print"), scratch / "out.massif")
        assert "(peak)" in printed
        assert re.search(r"->100.00% \((9,9\d\d|10,000),000B\) 0x\w+: spike", printed)
        assert re.search(r"\(5,000B\) 0x\w+: steady", printed)


def test_massif_has_one_snapshot_of_a_heap_with_no_recording(scratch):
    memwalk("heap", ROOT / "tests/samples/heap-1.json", "-o", scratch / "out.massif")
    assert "Number of snapshots: 1" in output_of(tool("ms_print"), scratch / "out.massif")


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_of_recording_has_totals(scratch, version):
    packed = ROOT / f"tests/samples/recording-{version}.gz"
    (scratch / "sample").write_bytes(gzip.decompress(packed.read_bytes()))
    heap = report("heap", scratch / "sample")
    assert heap["totals"]["calls"] == sum(map(calls, heap["groups"])) > 0
    assert heap["totals"]["temporary"] == {1: None, 2: 5051}[version]
    assert ("timeline" in heap) == (version == 2)


@pytest.fixture
def sampled(start):
    process = start(MEMWALK, "run", "--sample", "8K", "--", "env", profiled(), "hold")
    process.await_idle()
    return process


@pytest.mark.parametrize("bits", [64, 32])
def test_a_sample_estimates_each_stack_within_its_error(scratch, bits):
    options = ["--sample", "8K"]
    heap = report(
        "heap", record(scratch, profiled(f"-m{bits}"), "hold", options=options, input="")[0]
    )
    assert heap["sample_interval"] == 8192 and heap["totals"]["temporary"] is None
    sizes, errors = (by_function(heap, lambda group: group[key]) for key in ("bytes", "error"))
    truth = {"small": 200, "mostly": 300, "seldom": 100, "lose": 72}
    for name, size in truth.items():
        assert abs(sizes[name] - size * HELD) <= 3 * errors[name] < 0.4 * size * HELD
    assert (sizes["steady"], errors["steady"], sizes["temporary"]) == (MIB, 0, 0)
    assert heap["totals"]["calls"] == pytest.approx(4 * HELD, rel=0.15)


def test_a_service_sums_the_errors_and_the_temporary_blocks(start):
    def each_and_sum(field, *options):
        pids = [start(MEMWALK, "run", *options, "--", profiled(), "hold").pid for _ in range(2)]
        heaps = (report("heap", *target, "--by", "stack") for target in (pids[:1], pids[1:], pids))
        return [by_function(heap, lambda group: group[field]) for heap in heaps]

    first, second, both = (errors["mostly"] for errors in each_and_sum("error", "--sample", "8K"))
    assert both == pytest.approx(math.hypot(first, second), abs=1)
    first, second, both = (counts["temporary"] for counts in each_and_sum("temporary"))
    assert both == first + second > 0


def test_sampled_stacks_add_up_to_the_exact_heap(sampled):
    heap = report("heap", sampled.pid, "--by", "stack")
    for amount in ("blocks", "bytes"):
        assert sum(group[amount] for group in heap["groups"]) == heap["used"][amount]
    assert "±" in memwalk("heap", sampled.pid, "--by", "stack").stdout


def test_holders_have_exact_sizes_and_sampled_stacks(sampled):
    heap = report("heap", sampled.pid, "--by", "holder")
    (group,) = (group for group in heap["groups"] if "g_mixed" in group["key"])
    assert group["blocks"] == HELD
    shares = {
        origin["stack"][0]["function"]: origin["share"]
        for origin in heap["origins"]
        if origin["group"] == group["key"]
    }
    assert shares == pytest.approx({"mostly": 0.75, "seldom": 0.25}, abs=0.08)
    assert "mostly" in memwalk("heap", sampled.pid, "--by", "holder").stdout


def test_the_first_screen_says_where_the_largest_holders_were_allocated(sampled):
    leading = {}
    for origin in report(sampled.pid)["origins"]:
        leading.setdefault(origin["stack"][0]["function"], origin)
    assert "g_mixed" in leading["mostly"]["group"] == leading["seldom"]["group"]
    assert leading["mostly"]["share"] == pytest.approx(0.75, abs=0.08)
    assert re.search(r"g_mixed.*:\n +[678]\d% +[\d,]+ +mostly", memwalk(sampled.pid).stdout)


def test_a_recording_in_memory_has_the_resident_size_too(scratch):
    memwalk("heap", "--by", "stack", "-o", scratch / "heap.json", "--", profiled(), "creep")
    timeline = json.loads((scratch / "heap.json").read_text())["timeline"]
    resident = [moment["resident"] for moment in timeline if moment["resident"]]
    assert len(resident) >= len(timeline) - 3 and max(resident) - min(resident) > 4 * MIB


def test_a_leak_has_its_exact_size_and_a_sampled_stack(sampled):
    leaks = report("leaks", sampled.pid, status=None)
    group = max(leaks["groups"], key=lambda group: group["blocks"])
    assert group["blocks"] > HELD - 10 and group["stack"][0]["function"] == "lose"
    assert 0 < group["stack_samples"] == group["samples"] < HELD / 10


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_other_allocators_are_sampled_too(scratch, allocator):
    command = ["env", f"LD_PRELOAD={system_library(allocator)}", profiled(), "hold"]
    heap = report("heap", record(scratch, *command, options=["--sample", "8K"], input="")[0])
    sizes = by_function(heap, lambda group: group["bytes"])
    assert sizes["small"] == pytest.approx(200 * HELD, rel=0.15) and sizes["temporary"] == 0


def test_an_empty_sample_says_what_to_do(scratch):
    path, _ = record(scratch, "true", options=["--sample"])
    assert report("heap", path)["sample_interval"] == MIB // 2
    assert "too little" in memwalk("heap", path).stdout


@pytest.mark.parametrize("size", ["0", "1G", "./server"])
def test_a_bad_sample_size_is_refused(size):
    assert "Give a size" in str(refusal("run", "--sample", size, "--", "true", status=2))


def python_lines(group):
    return [
        [frame["function"].split(".")[-1], frame["file"], frame["line"]]
        for frame in group["stack"]
        if frame["module"] == "<python>"
    ]


def run_python(scratch, release, *options):
    command = [pythons.interpreter(release), "-B", TARGETS / "python_lines.py"]
    path, said = record(scratch, *command, options=options)
    return path, json.loads(said)


@pytest.mark.parametrize("release", pythons.WITH_GIL + pythons.FREE_THREADED)
def test_python_lines_are_those_of_its_own_traceback(scratch, release):
    path, said = run_python(scratch, release, "--sample", "128K")
    groups = report("heap", path)["groups"]
    assert len(said) == 11
    for size, lines in said.items():
        (group,) = (each for each in groups if 0 < each["bytes"] - int(size) < 100)
        assert python_lines(group) == lines


def test_python_lines_lie_among_native_frames_and_lead_in_text(scratch):
    path, _ = run_python(scratch, pythons.DEBIAN)
    (group,) = (each for each in report("heap", path)["groups"] if each["bytes"] // 100 == 3000)
    wanted = {"allocate", "größe", "<module>", "_PyEval_EvalFrameDefault"}
    order = [frame["function"] for frame in group["stack"] if frame["function"] in wanted]
    evaluator = "_PyEval_EvalFrameDefault"
    assert order == ["allocate", "größe", evaluator, "<module>", evaluator]
    text = memwalk("heap", path).stdout
    assert re.search(r"allocate \(python_lines.py:17\)\n +größe \(python_lines.py:25\)", text)


def test_python_may_have_native_frames_alone(scratch):
    path, _ = run_python(scratch, pythons.DEBIAN, "--sample", "128K", "--no-python")
    groups = report("heap", path)["groups"]
    assert groups and not any(python_lines(group) for group in groups if "stack" in group)


@pytest.mark.same_in_every_preset
@pytest.mark.parametrize("release", ["3.10", pythons.DEBIAN, "3.13", "3.14.3t"])
def test_python_survives_dying_code_and_daemon_threads(scratch, release):
    script = """if True:
        import asyncio, lzma, os, threading, weakref
        def squeeze():
            while True: lzma.compress(bytes(99), preset=0)  # allocates without the GIL
        threading.Thread(target=squeeze, daemon=True).start()
        def made():
            scope = {}
            exec("def f(): return 1", scope)
            watchers.append(weakref.ref(scope["f"].__code__, lambda _: bytes(999)))
            return scope.pop("f")
        watchers = []
        for _ in range(200): made()()
        def deep(n): return deep(n - 1) if n else bytes(999)
        deep(900)
        asyncio.run(asyncio.sleep(0))
        if os.fork() == 0: os._exit(len(deep(9)) - 999)
        print(os.wait()[1])"""
    env = {**os.environ, "PYTHONMALLOC": "debug" if release.endswith("t") else "malloc_debug"}
    command = [pythons.interpreter(release), "-c", script]
    for options in ([], ["--sample", "1K"]):
        assert record(scratch, *command, options=options, env=env)[1] == "0\n"
