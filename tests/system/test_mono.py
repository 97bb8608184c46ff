"""Mono: SGen's heap against mono_gc_walk_heap, and paths under both collectors."""

import shutil
import struct
from collections import Counter

import pytest
from harness import ROOT, blocks_by_kind, build, memwalk, need, report, tool, wait_until
from jit_programs import assembly

# On the signal that makes a core, Mono would start gdb and leave a file in /dev/shm.
QUIET = {"MONO_DEBUG": "no-gdb-backtrace", "MONO_DISABLE_SHARED_AREA": "1"}
RELEASES = ["sgen", "6.12"]


def shop(start, release, *options, **env):
    """With 2,100 orders, of which the last 100 are young."""
    if release[0].isdigit():
        mono = ROOT / "build/mono" / release / "bin/mono"
        need(mono.exists(), f"Mono {release}: run tests/fetch build")
    else:
        mono = tool(f"mono-{release}")
    process = start(mono, *options, assembly("shop.cs"), 2000, env={**QUIET, **env})
    process.ask("collect\n")
    process.ask("100\n")
    process.await_idle()
    return process


def classes(target):
    groups = report("heap", target, "--by", "type", "--top", 10000)["groups"]
    return {group["key"]: group["blocks"] for group in groups}


@pytest.mark.parametrize("release", RELEASES)
def test_objects_are_those_of_monos_own_walk(start, scratch, release):
    shutil.copy(build("sgen_census.c", "-shared", "-fPIC"), scratch / "libmono-profiler-census.so")
    process = shop(start, release, "--profile=census", LD_LIBRARY_PATH=str(scratch))
    (scratch / "census").touch()
    process.popen.stdin.write("5000\n")  # more than the nursery has room for
    process.popen.stdin.flush()
    wait_until(lambda: set(process.thread_states()) == {"T"})
    census = [line.split(" ", 1) for line in (scratch / "census").read_text().splitlines()]
    heap = report("heap", "--blocks", process.pid)
    zones = {"nursery", "major heap", "large objects"}
    ours = [b["bytes"] for b in heap["blocks"] if b["state"] == "used" and b["zone"] in zones]
    assert heap["complete"]
    assert Counter(ours) == Counter(-(-int(size) // 8) * 8 for size, _ in census)
    theirs, named = Counter(name for _, name in census), classes(process.pid)
    assert named["Shop.Order"] == theirs["Order"] and named["System.String"] == theirs["String"]


@pytest.mark.parametrize(
    "release, source",
    [("6.12", "pid"), ("boehm", "pid"), ("sgen", "pid"), ("sgen", "core"), ("sgen", "snapshot")],
)
def test_paths_go_through_fields_and_collections(start, release, source):
    target = shop(start, release).view(source)
    named = classes(target)
    assert named["Shop.Order"] == 2100 and named["Shop.Session"] == 4 * 210
    assert named["System.Collections.Generic.Dictionary<string, Session>"] == 1
    assert report("heap", target)["warnings"] == [] or source == "core"
    tree = memwalk("heap", target, "--by", "retainer", "--top", 200, "--max-pause", "100s").stdout
    paths = ["Orders[*].Payload", "Orders[*].line.note", "Orders[*].native"]
    paths += [f"{field}[*].data" for field in ("Sessions", "Shared", "Recent", "Legacy")]
    paths += ["Changed.delegates[*].m_target.seen"]
    assert [path for path in paths if f"Shop.Store.{path}" not in tree] == [], tree
    assert "secret" not in tree
    answer = report("overview", target)
    assert answer["complete"] and answer["runtimes"] == []
    assert answer["holders"][0]["path"].startswith("Shop.Store.Orders")


def test_unreachable_objects_are_garbage(start):
    process = shop(start, "sgen")
    process.ask("address\n")  # of an object that only a GC handle keeps
    leaks = report("leaks", process.pid)
    assert blocks_by_kind(leaks) == {"definite": 0, "indirect": 0, "possible": 0}
    assert leaks["garbage"]["blocks"] >= 90  # of the 99 young objects that were dropped


@pytest.mark.parametrize("zone", ["nursery", "major heap"])
def test_damage_gives_a_partial_answer(start, zone):
    process = shop(start, "sgen")
    address = process.ask("address\n")["address"]
    process.await_idle()
    if zone == "major heap":
        blocks = report("heap", "--blocks", process.pid)["blocks"]
        block = next(b for b in blocks if b["zone"] == zone and b["state"] == "used")
        address = int(block["address"], 16) & -16384
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(address)
        memory.write(struct.pack("Q", 0x4141414141414140))
    heap = report("heap", process.pid, status=None)
    assert not heap["complete"] and any(hex(address) in warning for warning in heap["warnings"])
    assert heap["managed"]["blocks"] > 6000


@pytest.mark.parametrize("release", RELEASES)
def test_large_objects_are_not_missed_in_silence(start, release):
    process = shop(start, release)
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        for block in report("heap", "--blocks", process.pid)["blocks"]:
            if block["zone"] == "large objects" and block["state"] == "used":
                memory.seek(int(block["address"], 16) - 16)  # its size
                memory.write(bytes(8))
    assert not report("heap", process.pid, status=None)["complete"]


def test_a_layout_that_is_not_known_is_named_as_unread(start):
    process = shop(start, "sgen")
    blocks = report("heap", "--blocks", process.pid)["blocks"]
    headers = {int(b["address"], 16) & -16384 for b in blocks if b["zone"] == "major heap"}
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        for header in headers:  # as if a release had put a pointer first
            memory.seek(header)
            memory.write(struct.pack("Q", header))
    answer = report("overview", process.pid, status=None)
    assert answer["runtimes"] == ["Mono's SGen"] and "managed" not in answer
