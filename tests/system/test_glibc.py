"""The walk against the target's own books and mallinfo, on every glibc that can be had."""

import os
import re

import pytest
from conformance import Conformance, build_with
from harness import SOURCES, blocks_by_kind, build, build_on_glibc, memwalk, report

# Debian's sid moves. Up to this release the walk must be exact; a later one may instead be refused.
NEWEST_VERIFIED = 44
# tests/fetch can also unpack Debian's experimental: name it here to try it.
MORE_RELEASES = ["sid", *os.environ.get("MEMWALK_MORE_GLIBC", "").split()]
BUILDS = {
    "host": lambda: build("books.c"),
    "host-i386": lambda: build("books.c", "-m32"),
    "static": lambda: build("books.c", "-static"),
    "static-pie": lambda: build("books.c", "-static-pie"),
    "static-i386": lambda: build("books.c", "-static", "-m32"),
    "no-pie": lambda: build("books.c", "-no-pie"),
}
for name in ["2.12", "2.17", "2.28", "bullseye", "2.34", "2.39", "trixie", *MORE_RELEASES]:
    BUILDS[name] = lambda name=name: build_on_glibc("books.c", name)
for name in ["trixie", *MORE_RELEASES]:
    BUILDS[name + "-i386"] = lambda name=name: build_on_glibc("books.c", name, 32)


def blocks_of(books, name):
    return {address: size for address, size in books[name][:-1]}


def list_total(heap, names, word):
    """Blocks, and bytes as mallinfo counts them: headers included."""
    lists = [x for zone in heap["zones"] for x in zone["free_lists"] if x["list"] in names]
    blocks = sum(x["blocks"] for x in lists)
    return blocks, sum(x["bytes"] for x in lists) + word * blocks


def check_blocks(heap, books, most_others):
    used = {int(b["address"], 16): b["bytes"] for b in heap["blocks"] if b["state"] == "used"}
    live = blocks_of(books, "kept") | blocks_of(books, "lost")
    assert {address: used.get(address) for address in live} == live
    # Nothing freed is used: all that is left is glibc's own.
    assert len(used) - len(live) <= most_others
    assert heap["used"] == {"blocks": len(used), "bytes": sum(used.values())}
    free = [b["bytes"] for b in heap["blocks"] if b["state"] == "free"]
    assert heap["free"] == {"blocks": len(free), "bytes": sum(free)}
    ranges = [(int(b["address"], 16), b["bytes"]) for b in heap["blocks"]]
    assert all(a + size <= b for (a, size), (b, _) in zip(ranges, ranges[1:]))


def check_totals(heap, books, foreign_sbrk):
    mallinfo, minor = books["mallinfo"], int(books["glibc"].split(".")[1])
    if minor < 17:  # mallinfo covers only the main arena
        heap = heap | {"zones": [z for z in heap["zones"] if not z["name"].startswith("arena")]}
    word = 4 if heap["target"]["arch"] == "i386" else 8
    assert list_total(heap, {"fast"}, word) == (mallinfo["smblks"], mallinfo["fsmblks"])
    assert list_total(heap, {"unsorted", "small", "large", "top"}, word) == (
        mallinfo["ordblks"],
        mallinfo["fordblks"] - mallinfo["fsmblks"],
    )
    arenas = sum(zone["bytes"] for zone in heap["zones"] if zone["name"] != "mmapped")
    assert arenas < mallinfo["arena"] if foreign_sbrk else arenas == mallinfo["arena"]
    (mmapped,) = (zone for zone in heap["zones"] if zone["name"] == "mmapped")
    assert mmapped["used"]["blocks"] == mallinfo["hblks"]
    # From 2.43, glibc's own sum drifts by a few headers.
    assert abs(mmapped["bytes"] - mallinfo["hblkhd"]) <= (0 if minor < 43 else 2048)
    for zone in heap["zones"]:
        parts = zone["used"]["bytes"] + zone["free"]["bytes"] + zone["overhead"]
        assert (parts, zone["unread"]) == (zone["bytes"], 0)


def is_rightly_refused(process, target, most_lost):
    """A release that we have not verified may be incomplete, but may not have false leaks."""
    if int(process.said["glibc"].split(".")[1]) <= NEWEST_VERIFIED:
        return False
    leaks = report("leaks", target)
    if leaks["complete"]:
        return False
    assert leaks["warnings"] and (leaks["definite"] or {"blocks": 0})["blocks"] <= most_lost
    return True


def check(process, source, threads, is_static=False, foreign_sbrk=False):
    process.await_idle()
    target = process.view(source)
    if is_rightly_refused(process, target, len(blocks_of(process.said, "lost"))):
        return None
    heap = report("heap", "--blocks", target)
    assert heap["complete"], heap["warnings"]
    # A tcache and a table of TLS blocks for each thread; a static program's start-up keeps a few.
    check_blocks(heap, process.said, most_others=2 * threads - 1 + (6 if is_static else 0))
    check_totals(heap, process.said, foreign_sbrk)

    leaks = report("leaks", target)
    lost = blocks_of(process.said, "lost")
    assert leaks["complete"], leaks["warnings"]
    if heap["target"]["arch"] == "i386":
        # With so few addresses, some word of other data points at a lost block by chance.
        assert len(lost) // 2 <= leaks["definite"]["blocks"] + leaks["possible"]["blocks"]
        assert {int(group["example"], 16) for group in leaks["groups"]} <= lost.keys()
    else:
        assert leaks["definite"]["blocks"] + leaks["possible"]["blocks"] == len(lost)
        assert leaks["definite"]["bytes"] + leaks["possible"]["bytes"] == sum(lost.values())
    assert leaks["indirect"]["blocks"] == 0
    return leaks


@pytest.mark.parametrize("name", BUILDS)
@pytest.mark.parametrize("source", SOURCES)
def test_every_glibc_from_every_source(start, name, source):
    process = start(BUILDS[name](), 1, 3)
    if source == "gcore" and process.said["glibc"] >= "2.42":
        leaks = report("leaks", process.gcore())
        if not leaks["complete"]:
            is_verified = int(process.said["glibc"].split(".")[1]) <= NEWEST_VERIFIED
            assert "lacks the stack" in leaks["warnings"][0] or not is_verified
            return
    check(process, source, 3, is_static="static" in name)


@pytest.mark.parametrize("name", BUILDS)
@pytest.mark.parametrize(
    "oddity", ["many-heaps", "sbrk", "brk-blocked", "sbrk brk-blocked", "fork"]
)
def test_odd_heaps(start, name, oddity):
    process = start(BUILDS[name](), 2, 2, *oddity.split())
    check(process, "pid", 2, is_static="static" in name, foreign_sbrk="sbrk" in oddity.split())


@pytest.mark.parametrize("name", ["host", "host-i386"])
@pytest.mark.parametrize("gaps", ["99,99,1", "99,4096,99", "99,99,4096", "1,4096,1"])
def test_a_run_that_begins_a_page_after_the_programs_own_sbrk(start, name, gaps):
    process = start(BUILDS[name](), 2, 1, "sbrk", "brk-blocked", f"gap={gaps}")
    check(process, "pid", 1, foreign_sbrk=True)


def test_the_peak_of_mmapped_bytes_is_not_taken_for_the_start_of_the_heap(start):
    process = start(BUILDS["2.12"](), 2, 1, "brk-blocked", "odd-peak")
    process.await_idle()
    heap = report("heap", "--blocks", process.pid)
    assert heap["complete"], heap["warnings"]
    check_blocks(heap, process.said, most_others=1)


@pytest.mark.parametrize("name", ["host", "host-i386"])
@pytest.mark.parametrize("seed", [2, 3])
def test_a_main_arena_that_never_had_brk(start, name, seed):
    check(start(BUILDS[name](), seed, 1, "no-brk"), "pid", 1)


@pytest.mark.parametrize("seed", range(3, 23))
def test_random_sequences(start, seed):
    threads = 1 + seed % 8
    leaks = check(start(build("books.c"), seed, threads), "pid", threads)
    assert blocks_by_kind(leaks) == {"definite": 5 * threads, "indirect": 0, "possible": 0}


@pytest.mark.parametrize(
    "tunables",
    [
        "tcache_count=0",
        "tcache_count=500",
        "mxfast=0",
        "arena_max=1",
        "hugetlb=1",
        "hugetlb=2",
        "top_pad=0",
        "mmap_max=3",
    ],
)
def test_tunables(start, tunables):
    environment = {"GLIBC_TUNABLES": "glibc.malloc." + tunables}
    check(start(build("books.c"), 5, 3, "many-heaps", env=environment), "pid", 3)


@pytest.mark.parametrize(
    "release, bits",
    [("trixie", 64), *((name, bits) for name in MORE_RELEASES for bits in (64, 32))],
)
def test_a_thread_cache_in_a_chunk_that_is_larger_than_it(start, release, bits):
    process = start(build_on_glibc("thread_caches.c", release, bits))
    process.await_idle()
    if is_rightly_refused(process, process.pid, 0):
        return
    leaks, heap = report("leaks", process.pid), report("heap", "--free", process.pid)
    assert leaks["complete"] and not any(blocks_by_kind(leaks).values())
    lists = [x for zone in heap["zones"] for x in zone["free_lists"] if x["list"] == "tcache"]
    assert sum(x["blocks"] for x in lists) >= process.said["cached"]
    assert all(chain["thread"] for x in lists for chain in x["bins"])


def test_a_thread_cache_of_an_unknown_layout_is_reported_and_is_no_leak(start):
    process = start(build("thread_caches.c"), "moved")
    process.await_idle()
    leaks = report("leaks", process.pid)
    assert not leaks["complete"] and not any(blocks_by_kind(leaks).values())
    assert "a layout that memwalk does not know" in leaks["warnings"][0]


def heap_both_ways(process):
    """Long fastbins are followed link by link only if each block is to be listed."""
    heap, listed = report("heap", process.pid), report("heap", "--blocks", process.pid)
    for key in ["complete", "warnings", "used", "free", "zones"]:
        assert heap[key] == listed[key]
    return heap


@pytest.mark.parametrize("release, bits", [("2.28", 64), ("trixie", 64), ("trixie", 32)])
def test_long_fastbins_among_blocks_with_stale_links(start, release, bits):
    process = start(build_on_glibc("fastbins.c", release, bits))
    heap = heap_both_ways(process)
    assert heap["complete"] and process.said["blocks"] > 50000
    assert list_total(heap, {"fast"}, bits // 8) == (process.said["blocks"], process.said["bytes"])


@pytest.mark.parametrize("damage", ["cycle", "wild-link"])
def test_damage_far_along_a_fastbin(start, damage):
    process = start(build("fastbins.c"), damage)
    (warning,) = heap_both_ways(process)["warnings"]
    assert f"the block at {process.said['culprit']} links to" in warning


def test_program_started_through_the_loader(start):
    check(start("/lib64/ld-linux-x86-64.so.2", build("books.c"), 1, 2), "pid", 2)


def test_data_that_imitates_an_mmapped_header_is_not_a_block(start):
    process = start(build("imitation.c"))
    heap = report("heap", "--blocks", process.pid)
    found = {block["address"] for block in heap["blocks"] if block["zone"] == "mmapped"}
    assert (heap["complete"], found) == (True, set(process.said["blocks"]))


def test_free_lists_name_each_thread_and_the_largest_block(start):
    process = start(build("books.c"), 1, 3)
    heap = report("heap", "--free", "--blocks", process.pid)
    caches = [x for zone in heap["zones"] for x in zone["free_lists"] if x["list"] == "tcache"]
    threads = {int(task) for task in os.listdir(f"/proc/{process.pid}/task")}
    assert {chain["thread"] for cache in caches for chain in cache["bins"]} == threads
    assert {block["state"] for block in heap["blocks"]} == {"free"}
    assert heap["largest_free"] == max(block["bytes"] for block in heap["blocks"])
    assert heap["fragmentation"] == pytest.approx(1 - heap["largest_free"] / heap["free"]["bytes"])

    text = memwalk("heap", "--free", process.pid).stdout
    assert {int(found) for found in re.findall(r"tcache, thread (\d+)", text)} == threads
    assert "The largest free block is" in text
    assert max(map(len, text.splitlines())) <= 80


class TestGlibc(Conformance):
    allocator = "glibc"

    def launch(self, start, seed, threads):
        return start(build_with("glibc"), seed, threads)

    def most_others(self, threads):
        return 2 * threads

    def check_totals(self, heap, statistics):
        assert sum(zone["bytes"] for zone in heap["zones"]) == statistics["system"]
