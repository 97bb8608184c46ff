"""Go's heap: its counts against runtime.MemStats, and its types, paths and findings."""

import os
import re
import struct
import subprocess

import pytest
from go_programs import build_go
from harness import MIB, TARGETS, memwalk, report, tool

RELEASES = ["debian", "1.23", "1.26"]  # no headers; headers; Swiss maps and Green Tea


def stripped(release):
    return build_go(release, "go_shop.go", "-ldflags=-s -w")


def zones(heap):
    return {zone["name"]: zone for zone in heap["zones"] if zone["allocator"] == "go"}


def blocks_by_type(target):
    groups = report("heap", target, "--by", "type", "--top", 1000)["groups"]
    return {group["key"]: group["blocks"] for group in groups if not group["guessed"]}


def paths(target):
    rows = report("heap", target, "--by", "retainer", "--top", 1000)["retainers"]
    return {row["key"]: (row.get("type"), row["objects"]) for row in rows}


def finding(answer, name):
    (found,) = [each for each in answer["findings"] if each["finding"] == name]
    return found


@pytest.mark.parametrize(
    "release, source",
    [(release, "pid") for release in RELEASES] + [("1.26", "snapshot"), ("debian", "gcore")],
)
def test_counts_equal_memstats(start, release, source):
    process = start(stripped(release), "garbage")
    heap = report("heap", process.view(source))
    assert heap["complete"] and not heap["warnings"]
    said, found = process.said, zones(heap)
    assert found["GC heap"]["used"] == {"blocks": said["objects"], "bytes": said["bytes"]}
    assert found["goroutine stacks"]["bytes"] == said["stacks"]


@pytest.mark.parametrize("release", RELEASES)
def test_paths_go_through_each_kind_of_pointer(start, release):
    found = paths(start(build_go(release), "plain").pid)
    sessions = "main.store.limits.byName[*]"
    assert found[sessions] == ("main.Session", 2000)
    assert found[sessions + ".orders[*].payload"] == ("[]uint8", 4000)
    assert found["main.jobs[*].input"] == ("[]uint8", 300)
    assert found["main.shapes[*].label"] == ("[200]uint8", 300)
    assert found["main.handlers[*]"] == ("closure main.fill.func1", 300)


@pytest.mark.parametrize("release, source", [("1.23", "pid"), ("1.26", "snapshot")])
def test_a_stripped_program_has_types(start, release, source):
    target = start(stripped(release), "plain").view(source)
    found = blocks_by_type(target)
    wanted = {"main.Session": 2000, "main.Order": 4000, "main.Job": 300, "main.Circle": 300}
    wanted |= {"main.Route": 300, "main.Point": 300, "main.Left": None, "main.Right": None}
    assert {name: found.get(name) for name in wanted} == wanted
    assert "secret" not in memwalk(target, "--json").stdout


def test_a_position_independent_program_is_read(start):
    process = start(build_go("debian", "go_shop.go", "-buildmode=pie"), "plain")
    assert blocks_by_type(process.pid)["main.Session"] == 2000


@pytest.mark.parametrize("release", RELEASES)
def test_waiting_goroutines_are_a_finding(start, release):
    lines = (TARGETS / "go_shop.go").read_text().splitlines()
    line = next(i for i, text in enumerate(lines, 1) if "go awaitAck" in text)
    answer = report("overview", start(stripped(release), "goroutines").pid)
    found = finding(answer, "goroutines")
    assert answer["lost"]["blocks"] == 0 and answer["holders"][0]["shared"] < found["bytes"] / 10
    assert re.match(  # the last may not have begun to wait
        rf"(3,000|2,999) goroutines wait in main.awaitAck \(chan receive\), "
        rf"started at go_shop.go:{line},",
        found["text"],
    )
    assert 2990 * (8192 + 2048) < found["bytes"] < 3000 * 18000


def test_small_slices_that_pin_arrays_are_a_finding(start):
    found = finding(report("overview", start(build_go("debian"), "pinned").pid), "pinned")
    assert "main.Record.header" in found["text"] and 24 * MIB < found["bytes"] <= 25 * MIB


def test_the_screen_splits_the_heap(start):
    process = start(stripped("1.26"), "garbage")
    answer = report("overview", process.pid)
    managed = answer["managed"]
    assert managed["live"] + managed["garbage"] == process.said["bytes"]
    assert 990 * 8192 <= managed["garbage"] - MIB < 1010 * 8192
    assert managed["returned"] > 16 * MIB and not answer["runtimes"]
    assert answer["lost"]["blocks"] == 0


def test_go_objects_hold_the_blocks_of_cgo(start):
    process = start(build_go("debian", "go_native.go"))
    assert paths(process.pid)["main.images[*].pixels"][1] == 200
    assert 8 <= report("leaks", process.pid, status=None)["definite"]["blocks"] <= 10


def test_a_damaged_span_gives_a_partial_answer(start):
    process = start(build_go("debian"), "plain")
    symbols = subprocess.check_output([tool("nm"), process.popen.args[0]], text=True)
    heap = int(re.search(r"(?m)^(\w+) . runtime.mheap_$", symbols)[1], 16)
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:

        def words(address, count):
            return struct.unpack(f"{count}Q", os.pread(memory.fileno(), 8 * count, address))

        # The table of spans is the slice in `mheap_` that has room for 64 KiB of pointers.
        record = words(heap, 12000)
        table = next(
            record[i - 2] for i in range(2, 12000) if record[i] == 8192 > record[i - 1] > 9
        )
        os.pwrite(memory.fileno(), b"\xff" * 16, words(table, 1)[0] + 24)
    answer = report("heap", process.pid, status=None)
    assert not answer["complete"] and "Go's record of a span" in " ".join(answer["warnings"])
    assert 0.8 < zones(answer)["GC heap"]["used"]["blocks"] / process.said["objects"] <= 1


def test_a_layout_that_is_not_known_is_named_as_unread(start, scratch):
    program = scratch / "future"
    program.write_bytes(stripped("debian").read_bytes().replace(b"allocBits", b"allocBitz"))
    program.chmod(0o755)
    answer = report("overview", start(program, "pinned").pid)
    assert answer["runtimes"] == ["Go"] and "managed" not in answer
    assert {owner["owner"]: owner["resident"] for owner in answer["owners"]}["Go heap"] > 20 * MIB


def test_a_static_variable_that_points_at_itself_is_read_once(start):
    process = start(build_go("debian", "go_ring.go"))
    groups = report("heap", process.pid, "--by", "type", timeout=30)["groups"]
    assert {group["key"]: group["blocks"] for group in groups}["main.Ring"] == 1


def test_a_list_is_not_shared_with_its_own_tail(start):
    first = report("overview", start(build_go("debian", "go_list.go")).pid)["holders"][0]
    assert first["path"].startswith("main.recent") and first["shared"] < first["bytes"] / 100
