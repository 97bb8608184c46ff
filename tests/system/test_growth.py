"""diff and watch."""

import json
import os
import pty
import signal
import subprocess
import termios
import time
from contextlib import contextmanager

import pytest
from harness import MEMWALK, MIB, build, memwalk, refusal, report, tool

REQUESTS = 1000  # for each line that growing.cpp reads
QUICKLY = ["--interval", "0.05", "--pause-budget", "100"]
HOARDER = """
import sys
class Order:
    __slots__ = ("a", "b", "c", "d", "e", "f")
orders = []
while True:
    orders.extend(Order() for _ in range(5000))
    print("{}", flush=True)
    sys.stdin.readline() or sys.exit()
"""
KEEPER = """
import json, sys
class Order:
    __slots__ = ("items",)
    def __init__(self):
        self.items = []
orders = [Order() for _ in range(5000)]
large = tuple(Order() for _ in range(100))  # too large for pymalloc
print(json.dumps({"orders": hex(id(orders)), "large": hex(id(large))}), flush=True)
sys.stdin.readline()
"""


@pytest.fixture
def server(start):
    def start_server(*words):
        process = start(build("growing.cpp", "-rdynamic"), *words)
        if "busy" not in words:
            process.await_idle()
        return process

    return start_server


def serve(process, lines=1):
    for _ in range(lines):
        process.ask()
    process.await_idle()


def save(process, name, verb, *options):
    memwalk(verb, process.pid, *options, "-o", process.directory / name)
    return process.directory / name


def by_key(groups):
    return {group["key"]: group for group in groups}


@contextmanager
def watching(process, *options):
    command = [MEMWALK, "watch", str(process.pid), "--json", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as watch:
        try:
            yield watch
        finally:
            watch.kill()


def first_sample(watch, is_wanted):
    """A loaded machine may starve the server for a while, and then it truly does not grow."""
    deadline = time.monotonic() + 60
    while not is_wanted(sample := json.loads(watch.stdout.readline())):
        assert time.monotonic() < deadline, sample
    return sample


@pytest.mark.parametrize(
    "by, keys",
    [
        ("type", ["TableRow", "CacheEntry", "Session", "Dropped"]),
        ("retainer", ["g_table in growing", "g_cache in growing", "g_sessions in growing", "lost"]),
    ],
)
def test_watch_tells_the_four_apart(server, by, keys):
    def is_settled(sample):
        groups = by_key(sample["groups"])
        verdicts = [groups.get(key, {}).get("verdict") for key in keys]
        assert verdicts[0] == (None if sample["sample"] < 5 else "steady")
        assert verdicts[3] == "lost"
        return verdicts == ["steady", "steady", "growing", "lost"]

    with watching(server("busy"), "--by", by, *QUICKLY) as watch:
        sample = first_sample(watch, is_settled)
    growing = by_key(sample["groups"])[keys[2]]
    assert growing["bytes_per_second"] > 0 and growing["seconds_to_limit"] > 0 and growing["limit"]
    assert sum(group["bytes"] for group in sample["groups"]) == sample["total"]["bytes"]


def test_watch_sees_a_leak_of_mappings(server):
    with watching(server("busy", "mmap"), *QUICKLY) as watch:
        sample = first_sample(watch, lambda sample: "unknown" in by_key(sample["outside"]))
    assert by_key(sample["outside"])["unknown"]["verdict"] == "growing"


CREEPING = [("pool", "unknown"), ("block", "glibc heap, in use"), ("holes", "glibc heap, free")]


@pytest.mark.parametrize("mode, key", CREEPING)
def test_watch_sees_growth_that_is_in_no_new_block(start, scratch, mode, key):
    def is_seen(sample):
        return key in by_key(sample["outside"]) and sample["total"]["verdict"] == "growing"

    with watching(start(build("creeping.c"), mode, "busy"), *QUICKLY) as watch:
        sample = first_sample(
            watch, lambda s: is_seen(s) and s["total"].get("measure") == "resident"
        )
    grown = by_key(sample["outside"])[key]
    assert grown["verdict"] == "growing" and grown["bytes_per_second"] > 0
    assert grown["recent_resident"][-1] == grown["resident"] + grown["swapped"]
    assert grown["limit"] in ("oom-kill", "cgroup", "cgroup-high")
    (scratch / "sample.json").write_text(json.dumps(sample))
    assert "resident, and is growing" in " ".join(memwalk(scratch / "sample.json").stdout.split())


def test_watch_by_mapping_sees_pages_being_touched(start):
    with watching(start(build("creeping.c"), "pool", "busy"), "--by", "mapping", *QUICKLY) as watch:
        first = first_sample(watch, lambda s: s["groups"][0].get("measure"))["groups"][0]
    assert (first["key"], first["verdict"], first["measure"]) == ("unknown", "growing", "resident")
    assert len(set(first["recent"])) == 1


def test_a_leak_of_small_mappings_runs_out_of_mappings(start):
    def leak_in(sample):
        return by_key(sample["outside"]).get("/etc/passwd", {})

    with watching(start(build("creeping.c"), "files", "busy"), *QUICKLY) as watch:
        leak = leak_in(first_sample(watch, leak_in))
    most = int(open("/proc/sys/vm/max_map_count").read())
    assert leak["limit"] == "max-map-count"
    assert leak["seconds_to_limit"] * leak["regions_per_second"] == pytest.approx(
        most - leak["blocks"], abs=1000
    )


def test_an_idle_process_is_steady(server):
    with watching(server(), *QUICKLY) as watch:
        sample = first_sample(watch, lambda sample: sample["sample"] == 5)
    assert sample["outside"] == [] and sample["total"]["bytes_per_second"] is None


@pytest.mark.parametrize("mode, key", CREEPING)
def test_diff_sees_growth_that_is_in_no_new_block(start, mode, key):
    process = start(build("creeping.c"), mode)
    process.await_idle()
    process.pin_files()
    before, resident = process.snapshot(), process.field("Rss", "smaps_rollup")
    serve(process)
    grown = process.field("Rss", "smaps_rollup") - resident
    changes = report("diff", before, process.pid)
    assert changes["resident"] == grown > 5 * MIB and changes["total"]["bytes"] < MIB / 10
    first = changes["outside"][0]
    assert (first["key"], first["resident"]) == (key, pytest.approx(grown, abs=MIB / 2))
    assert "resident memory grew" in " ".join(memwalk("diff", before, process.pid).stdout.split())


def test_pauses_stay_within_the_budget(server, scratch):
    path = scratch / "watch.json"
    memwalk("heap", server().pid, "-o", path)
    memwalk(
        "watch", server().pid, "--interval", 0, "--count", 3, "--pause-budget", "20%", "-o", path
    )
    samples = [json.loads(line) for line in path.read_text().splitlines()]
    assert [sample["sample"] for sample in samples] == [1, 2, 3]
    assert "a report on each line" in refusal(path)
    for earlier, later in zip(samples, samples[1:]):
        assert earlier["stretched"]
        assert later["elapsed"] - earlier["elapsed"] >= 4.999 * earlier["pause_ns"] / 1e9


@pytest.mark.parametrize("ending", ["interrupt", "exit"])
@pytest.mark.parametrize("interval", ["0", "1000"])
def test_watch_ends_cleanly(server, ending, interval):
    process = server()
    with watching(process, "--interval", interval, "--pause-budget", "100") as watch:
        assert json.loads(watch.stdout.readline())["sample"] == 1
        if ending == "interrupt":
            watch.send_signal(signal.SIGINT)
        else:
            process.popen.kill()
        rest, errors = watch.stdout.read(), watch.stderr.read()
        assert watch.wait(60) == 0
    assert all(json.loads(line)["command"] == "watch" for line in rest.splitlines())
    if ending == "interrupt":
        assert errors == "" and process.ask() == {}
    else:
        assert errors.endswith("the process has exited.\n")


def test_text_is_redrawn_only_on_a_terminal(server):
    arguments = ["watch", server().pid, "--count", 2, "--top", 2, *QUICKLY]
    plain = memwalk(*arguments).stdout
    assert plain.count("early") == 2 and "Dropped" in plain and "\x1b" not in plain
    ours, theirs = pty.openpty()
    memwalk(*arguments, capture_output=False, stdout=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    with open(ours, "rb") as terminal:
        assert terminal.read(3) == b"\x1b[H"


def test_the_table_is_cut_to_the_terminal(server):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (6, 100))
    arguments = ["watch", server().pid, "--count", 1]
    memwalk(*arguments, capture_output=False, stdout=theirs, env={**os.environ, "TERM": "xterm"})
    frame = b""
    while not frame.endswith(b"shows more.)\r\n") and frame.count(b"\n") < 6:
        frame += os.read(ours, 4096)
    os.close(theirs)
    os.close(ours)
    assert frame.count(b"\n") == 5 and b"in use" in frame


def test_a_python_list_retains_its_elements(start):
    process = start(tool("python3"), "-c", KEEPER)
    for container, least in (("orders", 2 * 5000), ("large", 2 * 100)):
        block = report("who", process.pid, process.said[container])["block"]
        assert block["state"] == "reachable" and block["retained_blocks"] > least
    rows = by_key(report("heap", process.pid, "--by", "retainer")["retainers"])
    orders = rows["__main__.orders[*]"]
    assert (orders["type"], orders["objects"], orders["depth"]) == ("Order", 5000, 1)


def test_diff_puts_the_map_first_and_who_leads_to_it(server):
    process = server()
    before = process.snapshot()
    serve(process, 2)
    changes = report("diff", before, process.pid)
    assert (changes["by"], changes["groups"][0]["key"]) == ("holder", "g_sessions in growing")
    changes = report("diff", before, process.pid, "--by", "type")
    assert (changes["groups"][0]["key"], changes["groups"][0]["blocks"]) == (
        "Session",
        2 * REQUESTS,
    )
    assert not {"TableRow", "CacheEntry"} & {g["key"] for g in changes["groups"] if g["blocks"]}
    assert sum(group["bytes"] for group in changes["groups"]) == changes["total"]["bytes"]
    assert report("diff", process.pid, before)["groups"][-1]["blocks"] == -4 * REQUESTS

    first = report("diff", before, process.pid, "--by", "retainer")["groups"][0]
    assert (first["key"], first["blocks"]) == ("g_sessions in growing", 4 * REQUESTS)
    path = report("who", process.pid, "Session")["path"]
    assert (path[0]["name"], path[-1]["name"]) == (first["key"], "Session")


@pytest.mark.parametrize("by", ["type", "retainer", "size", "zone"])
def test_two_runs_and_their_saved_reports(server, by):
    short, long = server(), server()
    serve(long)
    live = report("diff", short.pid, long.pid, "--by", by)
    assert live["total"]["blocks"] == 3 * REQUESTS and live["complete"]
    assert live["groups"][0]["blocks"] >= REQUESTS and live["groups"][-1]["bytes"] > -4096
    saved = [save(each, f"{each.pid}.json", "heap", "--by", by) for each in (short, long)]
    assert report("diff", *saved, "--by", by)["groups"] == live["groups"]


def test_a_python_list_grows_under_its_elements_class(start):
    process = start(tool("python3"), "-c", HOARDER)
    before = save(process, "before.json", "heap", "--by", "type")
    serve(process, 2)
    first = report("diff", before, process.pid)["groups"][0]
    assert "Order" in first["key"] and first["blocks"] == 10000


def test_a_direct_mmap_leak(server):
    process = server("mmap")
    snapshot, saved = process.snapshot(), save(process, "map.json", "map")
    serve(process, 8)
    for arguments in ([snapshot, process.pid, "--by", "mapping"], [saved, process.pid]):
        first = report("diff", *arguments)["groups"][0]
        assert (first["key"], first["bytes"]) == ("unknown", 8 * MIB)
    assert "+8.0 MiB" in memwalk("diff", snapshot, process.pid).stdout.split("Outside the heaps")[1]


def test_leak_reports_compare_what_is_lost(server):
    process = server()
    before = save(process, "before.json", "leaks")
    serve(process)
    for after in (process.pid, save(process, "after.json", "leaks")):
        changes = report("diff", before, after)
        assert changes["lost_only"]
        assert changes["total"]["blocks"] == pytest.approx(REQUESTS, abs=5)  # stale pointers
    assert "memwalk leaks" in refusal("diff", before, save(process, "heap.json", "heap"))


def test_a_saved_report_that_lacks_something(server):
    process = server()
    sizes = save(process, "sizes.json", "heap")
    assert "memwalk heap TARGET --by type" in refusal("diff", sizes, process.pid)
    assert "memwalk map TARGET" in refusal("diff", process.pid, sizes, "--by", "mapping")
    assert report("diff", sizes, process.pid, "--by", "zone")["groups"] == []
    assert "overwrite" in refusal("diff", process.pid, sizes, "-o", sizes, status=2)

    cut = save(process, "cut.json", "heap", "--by", "type", "--top", 2)
    serve(process)
    changes = report("diff", cut, process.pid)
    assert not changes["complete"] and "--top" in changes["warnings"][0]
    assert [group["key"] for group in changes["groups"]] == ["Session"]


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["diff"], "name two"),
        (["diff", "--", "true"], "name two"),
        (["diff", "a", "b", "--by", "colour"], "mapping"),
        (["watch"], "running process"),
        (["watch", "--", "true"], "running process"),
        (["watch", __file__], "memwalk diff"),
        (["watch", "x", "--count", "0"], "whole number"),
        (["watch", "x", "--interval", "soon"], "takes a time"),
        (["watch", "x", "--pause-budget", "0"], "percentage"),
        (["watch", "x", "--pause-budget", "nan"], "percentage"),
    ],
)
def test_usage_errors(arguments, cause):
    assert cause in refusal(*arguments, status=2)
