"""mimalloc, against what mi_heap_visit_blocks and the programs themselves say."""

import os
import shutil
from pathlib import Path

import pytest
from conformance import Conformance, build_with, free_bytes, overwrite, used_bytes, zones_of
from harness import ANY_PAUSE, MIB, ROOT, blocks_by_kind, build, need, report, system_library

SEGMENT = 32 * MIB
NOTHING_LOST = {"definite": 0, "indirect": 0, "possible": 0}
ARENA = {"MIMALLOC_RESERVE_OS_MEMORY": "256MiB"}
# Another build of 2.x to run these tests on: a libmimalloc.so.2, or an object file to link in.
OTHER = os.environ.get("MEMWALK_TEST_MIMALLOC")
on_debians = pytest.mark.skipif(OTHER is not None, reason="knows the offsets of 2.0.9")


def linked_to(library):
    need(os.path.exists("/usr/include/mimalloc.h"), "libmimalloc-dev")
    return [library, f"-Wl,-rpath,{Path(library).parent}"]


def flags():
    return linked_to(OTHER or system_library("libmimalloc.so.2"))


def fetched(path):
    need((ROOT / "build" / path).exists(), f"{path}: run tests/fetch build")
    return ROOT / "build" / path


def used_blocks(heap):
    return sum(zone["used"]["blocks"] for zone in zones_of(heap, "mimalloc"))


def check_totals(heap, statistics):
    if not statistics["threaded"]:
        found = used_blocks(heap), used_bytes(heap, "mimalloc")
        assert found == (statistics["blocks"], statistics["bytes"])


def check_lost(target, **lost):
    leaks = report("leaks", target)
    assert blocks_by_kind(leaks) == NOTHING_LOST | lost, leaks["groups"]
    return leaks


def unknown_bytes(pid):
    return sum(o["reserved"] for o in report("map", pid)["owners"] if o["owner"] == "unknown")


def about_mimalloc(answer):
    return [warning for warning in answer["warnings"] if "mimalloc" in warning]


class TestMimalloc(Conformance):
    allocator = "mimalloc"

    def launch(self, start, seed, threads):
        env = {"MIMALLOC_ARENA_RESERVE": "128MiB"}  # gcore writes all of it
        return start(build_with("mimalloc", *flags()), seed, threads, env=env)

    def most_others(self, threads):
        return threads + 2

    def check_totals(self, heap, statistics):
        check_totals(heap, statistics)


@pytest.fixture
def run(start):
    def launch(*words, **env):
        process = start(build("mimalloc.c", *flags()), *words, env=env)
        if "busy" not in words:
            process.await_idle()
        return process

    return launch


def test_every_list_is_read_and_an_exited_thread_leaves_its_blocks(run):
    process = run("lists")
    heap = report("heap", "--free", process.pid)
    zones = {zone["name"]: zone for zone in zones_of(heap, "mimalloc")}
    assert zones["abandoned"]["used"] == {"blocks": 1024, "bytes": 1024 * 48}
    lists = {each["list"]: each for each in zones["segments"]["free_lists"]}
    assert all(lists[name]["blocks"] for name in ("free", "local free", "thread free", "delayed"))
    assert lists["thread free"]["bytes"] + lists["delayed"]["bytes"] == 1024 * 256
    assert {each["thread"] for each in lists["delayed"]["bins"]} == {process.pid}
    assert check_lost(process.pid)["complete"] and unknown_bytes(process.pid) < MIB / 16


@pytest.mark.parametrize("env", [{}, ARENA], ids=["default", "arena"])
def test_huge_and_aligned_blocks(run, env):
    process = run("large", **env)
    leaks = check_lost(process.pid, definite=1)
    assert leaks["complete"] and 40 * MIB <= leaks["definite"]["bytes"] <= 44 * MIB
    assert used_bytes(report("heap", process.pid), "mimalloc") > 2200 * MIB
    assert unknown_bytes(process.pid) < MIB / 16


def test_heaps_that_the_program_made_are_bookkeeping(run):
    process = run("heaps")
    sizes = [
        b["bytes"]
        for b in report("heap", "--blocks", process.pid)["blocks"]
        if b["state"] == "used"
    ]
    assert [size for size in sizes if size > 3000] == [5120] * 3
    assert check_lost(process.pid)["complete"]


@pytest.mark.parametrize("env", [{}, ARENA], ids=["default", "arena"])
@pytest.mark.parametrize("then", ["keep", "collect"])
def test_freed_segments_are_free_memory(run, env, then):
    process = run("shrink", then, **env)
    heap = report("heap", process.pid)
    assert heap["complete"] and heap["free"]["bytes"] > (90 * MIB if then == "keep" else 29 * MIB)
    assert (free_bytes(heap, "mimalloc", "never used") >= 128 * MIB) or not env
    assert unknown_bytes(process.pid) < MIB / 16


@on_debians
def test_what_is_decommitted_is_not_resident(run):
    delays = {"MIMALLOC_DECOMMIT_DELAY": "0", "MIMALLOC_SEGMENT_DECOMMIT_DELAY": "0"}
    process = run("shrink", **delays)
    heap = report("heap", process.pid)
    assert free_bytes(heap, "mimalloc", "decommitted") > 98 * MIB > 20 * process.field("RssAnon")
    assert unknown_bytes(process.pid) < MIB / 16


def test_a_busy_program_has_no_false_leak(run):
    process = run("busy")
    for _ in range(20):
        leaks = report("leaks", process.pid, *ANY_PAUSE)
        assert (leaks["definite"]["blocks"], leaks["indirect"]["blocks"]) == (0, 0), leaks["groups"]
        assert (leaks["complete"], leaks["warnings"]) == (True, [])


@on_debians
def test_a_core_is_read_without_its_files(start, scratch):
    library = shutil.copy(system_library("libmimalloc.so.2"), scratch)
    process = start(build("mimalloc.c", *flags()), "thin", env={"LD_LIBRARY_PATH": str(scratch)})
    assert library in process.proc("maps") and not process.said["threaded"]
    core = process.kernel_core()
    os.unlink(library)
    check_totals(report("heap", core), process.said)


@pytest.fixture
def thinned(run):
    """A core, the address of a used block, and that of the record of its page."""
    process = run("thin")
    block = process.said["second"]
    record = block - block % SEGMENT + 264 + 80 * (block % SEGMENT >> 16)
    return process.kernel_core(), block, record


def the_damage(core):
    heap = report("heap", core)
    (warning,) = about_mimalloc(heap)
    assert not heap["complete"]
    return heap, warning


@on_debians
@pytest.mark.parametrize("fault", ["cyclic", "cut"])
def test_a_damaged_free_list_is_named(thinned, fault):
    core, block, _ = thinned
    free = [
        int(b["address"], 16)
        for b in report("heap", "--blocks", core)["blocks"]
        if b["state"] == "free"
    ]
    victim = [at for at in free if at >> 16 == block >> 16][10]
    overwrite(core, victim, victim if fault == "cyclic" else 0)
    _, warning = the_damage(core)
    assert hex(victim if fault == "cyclic" else (block >> 16 << 16) + 384) in warning


@on_debians
@pytest.mark.parametrize("used, size", [(1, 0), (1, 7), (5000, 224)])
def test_a_bad_record_is_named_and_causes_no_leak(thinned, used, size):
    core, _, record = thinned
    whole = used_blocks(report("heap", core))
    overwrite(core, record + 24, size << 32 | used)
    heap, warning = the_damage(core)
    assert hex(record) in warning and 0 < whole - used_blocks(heap) < 300
    check_lost(core)


def check_unreadable(target):
    heap = report("heap", target)
    assert (heap["complete"], zones_of(heap, "mimalloc")) == (False, [])
    assert "allocates with mimalloc" in heap["warnings"][0]


@on_debians
@pytest.mark.parametrize("offset, word", [(216, 0), (248, 511)], ids=["cookie", "guard page"])
def test_an_unknown_layout_is_named(thinned, offset, word):
    core, block, _ = thinned
    overwrite(core, block - block % SEGMENT + offset, word)
    check_unreadable(core)


# CPython 3.13 has mimalloc 2.1.2 linked in.
SCRIPT = """
import json, os, sys, threading
kept = []
def work():
    kept.extend({'k': str(i) * (i % 150)} for i in range(30000))
thread = threading.Thread(target=work)
thread.start(), thread.join(), work()
del kept[::3]
os.write(1, b'{}\\n'), os.read(0, 1)
"""


def python(start, **env):
    process = start(fetched("python/3.13/bin/python3.13"), "-S", "-c", SCRIPT, env=env)
    process.await_idle()
    return process


@pytest.mark.parametrize("source", ["pid", "core"])
def test_the_unused_copy_in_cpython_goes_unmentioned(start, source):
    heap = report("heap", python(start).view(source))
    assert (about_mimalloc(heap), zones_of(heap, "mimalloc")) == ([], [])


def test_cpython_on_its_own_copy_has_what_it_has_on_malloc(start):
    on_malloc = report("heap", python(start, PYTHONMALLOC="malloc").pid)
    process = python(start, PYTHONMALLOC="mimalloc")
    heap = report("heap", process.pid)
    assert (heap["complete"], about_mimalloc(heap)) == (True, [])
    assert used_blocks(heap) == pytest.approx(on_malloc["used"]["blocks"], rel=0.01)
    assert free_bytes(heap, "mimalloc", "never used") > 900 * MIB > 900 * unknown_bytes(process.pid)
    assert report("leaks", process.pid)["definite"]["blocks"] == 0


def test_a_preloaded_copy_is_read_beside_the_unused_one(start):
    process = python(start, PYTHONMALLOC="malloc", LD_PRELOAD=system_library("libmimalloc.so.2"))
    assert used_blocks(report("heap", process.pid)) > 100000
    leaks = report("leaks", process.pid)
    assert (leaks["complete"], leaks["definite"]["blocks"]) == (True, 0)


def test_the_unused_copy_does_not_hide_release_3(start):
    library = fetched("mimalloc/trixie/lib/libmimalloc.so.3")
    heap = report("heap", python(start, PYTHONMALLOC="malloc", LD_PRELOAD=str(library)).pid)
    assert heap["complete"] and used_blocks(heap) > 100000
