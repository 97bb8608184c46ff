"""mimalloc 3, against what mi_heap_visit_blocks and the programs themselves say."""

import os
import shutil

import pytest
from conformance import Conformance, build_with, free_bytes, overwrite, used_bytes, zones_of
from harness import ANY_PAUSE, MIB, ROOT, build, report
from test_mimalloc import (
    about_mimalloc,
    check_lost,
    check_totals,
    check_unreadable,
    fetched,
    linked_to,
    the_damage,
    unknown_bytes,
    used_blocks,
)

# Only Debian's testing suite has 3.6. Once that has moved on, its release may also be refused.
NEWEST_FILES = {path.name for path in (ROOT / "build/mimalloc/forky/lib").glob("*")}
NEWEST = ["forky"] if not NEWEST_FILES or "libmimalloc.so.3.6" in NEWEST_FILES else []
RELEASES = ["trixie", "3.1.5", "3.2.8", "3.3.2", "3.4.1", *NEWEST]  # trixie has 3.0.1
# One for each layout of a page's record.
LAYOUTS = ["trixie", "3.4.1", *NEWEST]
SMALL_ARENAS = {"MIMALLOC_ARENA_RESERVE": "128MiB"}  # gcore writes all of one


def library(release):
    return fetched(f"mimalloc/{release}/lib/libmimalloc.so.3")


def flags(release):
    """Debian's builds replace malloc, and conda-forge's do not."""
    return [*linked_to(library(release)), *(["-DBY_NAME"] if release[0].isdigit() else [])]


class TestMimalloc3(Conformance):
    allocator = "mimalloc"
    release = "3.4.1"
    env = SMALL_ARENAS

    def launch(self, start, seed, threads):
        # 3.0.1 forgets that an abandoned page has aligned blocks, and corrupts its own lists.
        extra = ["-DNEVER_ALIGN"] if self.release == "trixie" else []
        program = build_with("mimalloc", *flags(self.release), *extra)
        return start(program, seed, threads, env=self.env)

    def most_others(self, threads):
        return threads + 2

    def check_totals(self, heap, statistics):
        check_totals(heap, statistics)


def conforms(start, release, threads, **env):
    suite = TestMimalloc3()
    suite.release, suite.env = release, env
    suite.check(start, "pid", seed=1, threads=threads)


@pytest.mark.parametrize("release", RELEASES)
def test_each_release_conforms(start, release):
    # Before 3.2, mimalloc does not visit the full pages that a thread has given up.
    conforms(start, release, 1, MIMALLOC_PAGE_FULL_RETAIN="-1")
    conforms(start, release, 3)


@pytest.mark.parametrize("release", LAYOUTS)
def test_it_conforms_without_arenas(start, release):
    conforms(start, release, 3, MIMALLOC_DISALLOW_ARENA_ALLOC="1")


@pytest.fixture
def run(start):
    def launch(release, *words, **env):
        process = start(build("mimalloc.c", *flags(release)), *words, env=env)
        if "busy" not in words:
            process.await_idle()
        return process

    return launch


@pytest.mark.parametrize("release", LAYOUTS)
def test_blocks_that_another_thread_freed_are_free(run, release):
    process = run(release, "lists", MIMALLOC_PAGE_FULL_RETAIN="-1")
    heap = report("heap", process.pid)
    # Where a page was full, the thread that frees a block takes the page over for a moment.
    assert free_bytes(heap, "mimalloc", "thread free") > 100 * 256
    assert used_bytes(heap, "mimalloc") == pytest.approx(3070 * 256 + 1024 * 48, abs=1024)
    assert check_lost(process.pid)["complete"] and unknown_bytes(process.pid) < MIB / 16


@pytest.mark.parametrize("release", RELEASES)
def test_huge_and_aligned_blocks(run, release):
    process = run(release, "large")
    leaks = check_lost(process.pid, definite=1)
    assert leaks["complete"] and 40 * MIB <= leaks["definite"]["bytes"] <= 44 * MIB
    assert used_bytes(report("heap", process.pid), "mimalloc") > 2200 * MIB
    assert unknown_bytes(process.pid) < MIB / 16


@pytest.mark.parametrize("release", RELEASES)
def test_heaps_that_the_program_made_are_not_lost(run, release):
    process = run(release, "heaps")
    blocks = report("heap", "--blocks", process.pid)["blocks"]
    assert sum(b["state"] == "used" and b["bytes"] == 5120 for b in blocks) == 3
    assert check_lost(process.pid)["complete"]


@pytest.mark.parametrize("release", RELEASES)
def test_freed_slices_await_their_purge(run, release):
    heap = report("heap", run(release, "shrink", MIMALLOC_PURGE_DELAY="1000000").pid)
    assert heap["complete"] and 99 * MIB <= free_bytes(heap, "mimalloc", "to purge") < 120 * MIB
    assert free_bytes(heap, "mimalloc", "never used") > 800 * MIB


@pytest.mark.parametrize("release", LAYOUTS)
def test_a_busy_program_has_no_false_leak(run, release):
    process = run(release, "busy")
    for _ in range(5):
        leaks = report("leaks", process.pid, *ANY_PAUSE)
        assert (leaks["definite"]["blocks"], leaks["indirect"]["blocks"]) == (0, 0), leaks["groups"]
        assert (leaks["complete"], leaks["warnings"]) == (True, [])


def test_a_core_is_read_without_its_files(start, scratch):
    copy = shutil.copy(library("3.4.1"), scratch / "libmimalloc.so.3")
    process = start(build("mimalloc.c", *flags("3.4.1")), "thin", env={"LD_PRELOAD": str(copy)})
    assert str(copy) in process.proc("maps")
    core = process.kernel_core()
    os.unlink(copy)
    check_totals(report("heap", core), process.said)


@pytest.fixture
def thinned(run):
    """A core of 3.1, where a page begins with its record, and the address of one such record."""
    process = run("3.1.5", "thin")
    return process.kernel_core(), process.said["second"] >> 16 << 16


@pytest.mark.parametrize(
    "offset, word", [(40, 7), (48, 64), (96, 0)], ids=["size", "start", "arena"]
)
def test_a_bad_record_is_named_and_causes_no_leak(thinned, offset, word):
    core, record = thinned
    whole = used_blocks(report("heap", core))
    overwrite(core, record + offset, word)
    heap, warning = the_damage(core)
    assert hex(record) in warning and 0 < whole - used_blocks(heap) < 300
    check_lost(core)


def test_a_list_that_is_cut_short_is_named(thinned):
    core, record = thinned
    for head in 8, 24:
        overwrite(core, record + head, 0)
    assert "free blocks" in the_damage(core)[1]


def test_an_unknown_layout_is_named(thinned):
    core, _ = thinned
    blocks = report("heap", "--blocks", core)["blocks"]
    for record in {int(b["address"], 16) >> 16 << 16 for b in blocks if b["state"] == "used"}:
        overwrite(core, record + 112, 0)  # where its memory came from
    check_unreadable(core)
    assert report("leaks", core, status=None)["groups"] == []


@pytest.mark.parametrize("release", LAYOUTS)
def test_it_may_be_loaded_and_unused(start, release):
    heap = report("heap", start(build("other_allocator.c"), library(release)).pid)
    assert (heap["complete"], about_mimalloc(heap), zones_of(heap, "mimalloc")) == (True, [], [])
