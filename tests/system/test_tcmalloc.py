"""gperftools' tcmalloc, against the figures of MallocExtension."""

import os
import re
import shutil
import struct

import pytest
from conformance import Conformance, build_with, free_bytes, overwrite, written_segments, zones_of
from harness import (
    ANY_PAUSE,
    MIB,
    ROOT,
    TARGETS,
    blocks_by_kind,
    build,
    need,
    report,
    system_library,
    tool,
)

MINIMAL, FULL = "libtcmalloc_minimal.so.4", "libtcmalloc.so.4"
PAGE = 8192
NOTHING_LOST = {"definite": 0, "indirect": 0, "possible": 0}


def linking(variant):
    """The flags that link Debian 12's tcmalloc."""
    if variant in (MINIMAL, FULL):
        return [system_library(variant)]
    archive = [system_library("libtcmalloc_minimal.a"), "-lstdc++", "-lm"]
    return archive + {"archive": [], "static": ["-static"]}[variant]


def target(variant=MINIMAL):
    return build("tcmalloc.c", *linking(variant))


def check_totals(heap, statistics):
    (zone,) = zones_of(heap, "tcmalloc")
    assert heap["complete"], heap["warnings"]
    assert zone["bytes"] == statistics["heap_size"]
    assert zone["used"]["bytes"] == statistics["current_allocated_bytes"]
    for name, figure in {
        "thread cache": "thread_cache_free_bytes",
        "transfer cache": "transfer_cache_free_bytes",
        "free spans": "pageheap_free_bytes",
        "returned spans": "pageheap_unmapped_bytes",
    }.items():
        assert free_bytes(heap, "tcmalloc", name) == statistics[figure], name
    # Its figure includes the ends of spans that no block fits in.
    central = free_bytes(heap, "tcmalloc", "central") + zone["overhead"]
    assert central == statistics["central_cache_free_bytes"]


def cache_owners(process):
    (zone,) = zones_of(report("heap", "--free", process.pid), "tcmalloc")
    (caches,) = (each for each in zone["free_lists"] if each["list"] == "thread cache")
    return {chain.get("thread") for chain in caches["bins"]}


def check_unreadable(source, name):
    heap = report("heap", source)
    assert (heap["complete"], heap["zones"]) == (False, [])
    assert f"allocates with {name} (" in heap["warnings"][0]


class TestTcmalloc(Conformance):
    allocator = "tcmalloc"

    def launch(self, start, seed, threads):
        return start(build_with("tcmalloc", *linking(MINIMAL)), seed, threads)

    def most_others(self, threads):
        return 12 + threads

    def check_totals(self, heap, statistics):
        check_totals(heap, statistics)


def check_build(process):
    process.await_idle()
    heap, suite = report("heap", "--blocks", process.pid), TestTcmalloc()
    check_totals(heap, process.said["statistics"])
    suite.check_blocks(process, heap, 3)
    suite.check_leaks(process, report("leaks", process.pid))
    # In a static program, the cache of a thread that has ended is left behind.
    assert cache_owners(process) - {None} == set(map(int, os.listdir(f"/proc/{process.pid}/task")))
    assert unknown_bytes(process) < MIB


def unknown_bytes(process):
    owners = report("map", process.pid)["owners"]
    return sum(owner["reserved"] for owner in owners if owner["kind"] == "unknown")


@pytest.mark.parametrize(
    "variant, env",
    [
        (FULL, {}),
        (MINIMAL, {"TCMALLOC_SKIP_SBRK": "1"}),
        (MINIMAL, {"TCMALLOC_AGGRESSIVE_DECOMMIT": "1"}),
        ("archive", {}),
        ("static", {}),
    ],
)
def test_other_builds_and_settings(start, variant, env):
    check_build(start(build_with("tcmalloc", *linking(variant)), 1, 3, env=env))


def test_a_sampled_block_has_a_span_to_itself(start):
    process = start(target(FULL), "sampled", env={"TCMALLOC_SAMPLE_PARAMETER": "4096"})
    heap = report("heap", "--blocks", process.pid)
    check_totals(heap, process.said["statistics"])
    assert sum(b["state"] == "used" and b["bytes"] == PAGE for b in heap["blocks"]) > 20
    assert blocks_by_kind(report("leaks", process.pid)) == NOTHING_LOST


def on_suite(suite, library, source, *flags):
    """Trixie's needs its own glibc."""
    lib = ROOT / "build/tcmalloc" / suite / "lib"
    need(lib.exists(), f"{suite}'s tcmalloc: run tests/fetch build")
    flags = [*flags, lib / library, f"-Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,{lib}"]
    if suite == "trixie":
        glibc = ROOT / "build/glibc/trixie/lib"
        need(glibc.exists(), "glibc trixie: run tests/fetch build")
        flags += [f"-Wl,--dynamic-linker={glibc}/ld-linux-x86-64.so.2,-rpath,{glibc}"]
    return build(source, *flags)


@pytest.mark.parametrize("suite", ["bullseye", "trixie", "2.18.1"])
@pytest.mark.parametrize("library", [MINIMAL, FULL])
def test_other_releases(start, suite, library):
    program = on_suite(suite, library, "conformance.c", '-DADAPTER="adapters/tcmalloc.h"')
    check_build(start(program, 1, 3))


@pytest.mark.parametrize("suite", ["bullseye", "2.18.1"])
def test_the_heap_profilers_table_hides_no_leak(start, scratch, suite):
    program = on_suite(suite, FULL, "conformance.c", '-DADAPTER="adapters/tcmalloc.h"')
    process = start(program, 1, 1, env={"HEAPPROFILE": str(scratch / "profile")})
    process.await_idle()
    TestTcmalloc().check_leaks(process, report("leaks", process.pid))


@pytest.mark.parametrize("variant", [MINIMAL, "static", "trixie"])
def test_busy_threads_cause_no_false_leak(start, variant):
    program = on_suite(variant, MINIMAL, "tcmalloc.c") if variant == "trixie" else target(variant)
    process = start(program, "busy")
    for _ in range(10):
        leaks = report("leaks", process.pid, *ANY_PAUSE)
        assert leaks["complete"], leaks["warnings"]
        assert (leaks["definite"]["blocks"], leaks["indirect"]["blocks"]) == (0, 0), leaks["groups"]


def heap_pages(process):
    return next(
        owner["heap"]["pages"]
        for owner in report("map", process.pid)["owners"]
        if owner["kind"] == "heap"
    )


def test_a_release_gives_back_what_was_foreseen(start):
    process = start(target(), "release")
    foreseen, before = heap_pages(process)["reclaimable"], process.field(
        "Anonymous", "smaps_rollup"
    )
    statistics = process.ask()["statistics"]
    assert foreseen > 10 * MIB
    assert before - process.field("Anonymous", "smaps_rollup") == pytest.approx(foreseen, abs=32768)
    assert heap_pages(process)["reclaimable"] == 0
    check_totals(report("heap", process.pid), statistics)


def test_nothing_is_foreseen_where_release_is_turned_off(start):
    process = start(target(), "release", env={"TCMALLOC_DISABLE_MEMORY_RELEASE": "1"})
    assert heap_pages(process).get("reclaimable") is None


@pytest.mark.parametrize("variant", [MINIMAL, "trixie"])
def test_a_cache_outlives_its_thread_in_a_fork(start, variant):
    program = on_suite(variant, MINIMAL, "tcmalloc.c") if variant == "trixie" else target(variant)
    process = start(program, "fork")
    heap = report("heap", process.pid)
    check_totals(heap, process.said["statistics"])
    assert None in cache_owners(process)


def test_the_programs_own_break_stays_a_root(start):
    process = start(target(), "sbrk")
    check_totals(report("heap", process.pid), process.said["statistics"])
    assert blocks_by_kind(report("leaks", process.pid)) == NOTHING_LOST
    assert unknown_bytes(process) < MIB


def test_it_may_take_turns_with_glibc_at_the_break(start):
    script = f"""
import ctypes
tcmalloc, kept = ctypes.CDLL({system_library(MINIMAL)!r}), []
for _ in range(5):
    tcmalloc.tc_malloc(3 << 20)
    kept += [bytes(9000) for _ in range(200)]
print({{}}, flush=True)
input()
"""
    heap = report("heap", "--blocks", start(tool("python3.11"), "-c", script).pid)
    assert heap["complete"], heap["warnings"]
    used = [(b["zone"], b["bytes"]) for b in heap["blocks"] if b["state"] == "used"]
    assert (used.count(("page heap", 3 * MIB)), used.count(("main arena", 9048))) == (5, 1000)


def test_it_may_be_loaded_and_unused(start):
    heap = report("heap", start(target(), "early").pid)
    assert (heap["complete"], heap["zones"]) == (True, [])


def test_a_core_is_read_without_its_files(start, scratch):
    library = shutil.copy(system_library(MINIMAL), scratch)
    process = start(target(), "freed", env={"LD_LIBRARY_PATH": str(scratch)})
    assert library in process.proc("maps")
    core = process.kernel_core()
    os.unlink(library)
    (zone,) = zones_of(report("heap", core), "tcmalloc")
    assert zone["used"]["bytes"] == process.said["statistics"]["current_allocated_bytes"]
    assert blocks_by_kind(report("leaks", core)) == NOTHING_LOST


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "-c", "for i in {1..9999}; do a[i]=$i$i; done; echo {}; read"],
        ["python3.11", "-c", "a = [bytes(i) for i in range(5000)]; print({}, flush=1); input()"],
    ],
    ids=["bash", "python"],
)
def test_real_programs(start, command):
    process = start(tool(command[0]), *command[1:], env={"LD_PRELOAD": system_library(MINIMAL)})
    process.await_idle()
    leaks = report("leaks", process.pid)
    assert leaks["complete"], leaks["warnings"]
    assert leaks["definite"]["blocks"] <= 2, leaks["groups"]
    assert zones_of(report("heap", process.pid), "tcmalloc")[0]["used"]["blocks"] > 4000


class Core:
    """A kernel core with blocks on every list, to be damaged."""

    def __init__(self, process):
        self.path = process.kernel_core()
        self.content = self.path.read_bytes()
        self.blocks = report("heap", "--blocks", self.path)["blocks"]

    def block(self, name):
        """A free one with a successor."""
        found = (int(b["address"], 16) for b in self.blocks if b.get("list") == name)
        return next(address for address in found if self.word(address))

    def word(self, address):
        for at, offset, size in written_segments(self.path):
            if at <= address < at + size:
                return struct.unpack_from("<Q", self.content, offset + address - at)[0]

    def find(self, pattern):
        for at, offset, size in written_segments(self.path):
            if match := re.search(re.escape(pattern), self.content[offset : offset + size]):
                return at + match.start()

    def first_warning(self):
        heap = report("heap", self.path)
        assert not heap["complete"]
        return [warning for warning in heap["warnings"] if "tcmalloc" in warning][0]


@pytest.fixture
def core(start):
    return Core(start(target(), "freed"))


@pytest.mark.parametrize("name", ["thread cache", "transfer cache", "central"])
def test_a_damaged_free_list_is_named(core, name):
    block = core.block(name)
    overwrite(core.path, block, block)
    assert f"the block at {hex(block)} links to {hex(block)}" in core.first_warning()
    overwrite(core.path, block, 0)
    assert re.search(r"recorded at 0x\w+, should have [\d,]+ blocks and has", core.first_warning())


def test_a_bad_span_record_is_named_and_left_unread(core):
    span = [int(b["address"], 16) for b in core.blocks if b["bytes"] == 208][2000] // PAGE
    overwrite(core.path, core.find(struct.pack("<QQ", span, 1)) + 8, 1 << 60)
    assert hex(span * PAGE) in core.first_warning()
    assert zones_of(report("heap", core.path), "tcmalloc")[0]["unread"] == PAGE


def test_an_unknown_layout_is_named(core):
    overwrite(core.path, core.find(struct.pack("<4I", 8, 16, 32, 48)) + 8, 0)
    check_unreadable(core.path, "tcmalloc")


def test_the_debug_library_is_named(start):
    preload = {"LD_PRELOAD": system_library("libtcmalloc_minimal_debug.so.4")}
    check_unreadable(start(build("minimal.c"), env=preload).pid, "tcmalloc")


def test_googles_tcmalloc_is_named(start, scratch):
    check_unreadable(start(build("minimal.c", TARGETS / "per_cpu.c")).pid, "Google's TCMalloc")
    library = shutil.copy(build("per_cpu.c", "-shared", "-fPIC"), scratch / "libtcmalloc.so")
    check_unreadable(
        start(build("minimal.c"), env={"LD_PRELOAD": library}).pid, "Google's TCMalloc"
    )
