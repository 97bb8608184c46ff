"""The Boehm collector: libgc 8.x, and the 6.6 inside mono-boehm."""

import os
import re
import shutil
import struct
import subprocess

import pytest
from conformance import (
    Conformance,
    build_with,
    free_bytes,
    overwrite,
    used_bytes,
    written_segments,
    zones_of,
)
from harness import (
    ANY_PAUSE,
    GLIBCS,
    MIB,
    ROOT,
    SOURCES,
    TARGETS,
    blocks_by_kind,
    build,
    need,
    report,
    system_library,
    tool,
)

NO_LEAKS = {"definite": 0, "indirect": 0, "possible": 0}
NODES, NODE_BYTES = 30000, 208
SUITES = ["system", "bullseye", "trixie", "8.0.6"]


def link_flags(suite="system"):
    system_library("libgc.so")
    if suite == "system":
        return ["-lgc"]
    lib = ROOT / "build/libgc" / suite / "lib"
    need(lib.exists(), f"libgc of {suite}: run tests/fetch build")
    flags = ["-lgc", f"-Wl,--disable-new-dtags,-rpath,{lib}"]
    if suite == "trixie":
        glibc = GLIBCS / suite / "lib"
        need(glibc.exists(), "glibc of trixie: run tests/fetch build")
        flags += [f"-Wl,--dynamic-linker={glibc}/ld-linux-x86-64.so.2,-rpath,{glibc}"]
    return flags


def scene(start, *words, suite="system", **options):
    return start(build("boehm.c", *link_flags(suite)), *words, **options)


def idle_scene(start, *words, **options):
    process = scene(start, *words, **options)
    process.await_idle()
    return process


def gc_zone(heap):
    (zone,) = zones_of(heap, "boehm")
    return zone


def check_totals(heap, statistics):
    assert gc_zone(heap)["bytes"] == statistics["heap"]
    assert free_bytes(heap, "boehm", "free blocks", "unmapped") == statistics["free"]
    assert free_bytes(heap, "boehm", "unmapped") == statistics["unmapped"]


def warned(answer, text):
    return any(text in warning for warning in answer["warnings"])


class TestConformance(Conformance):
    allocator = "boehm"
    lost_kind = "garbage"

    def launch(self, start, seed, threads):
        return start(build_with("boehm", *link_flags()), seed, threads)

    def most_others(self, threads):
        return threads  # the collector's records of them

    def check_totals(self, heap, statistics):
        check_totals(heap, statistics)


@pytest.mark.parametrize("suite", [*SUITES[1:], "8.2.12"])
def test_other_versions_conform(start, suite):
    class Other(TestConformance):
        def launch(self, start, seed, threads):
            return start(build_with("boehm", *link_flags(suite)), seed, threads)

    Other().check(start, "pid", seed=1, threads=3)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("suite", SUITES)
def test_after_a_collection_the_marked_objects_are_the_used_ones(start, suite, source):
    process = idle_scene(start, "swept", suite=suite)
    target = process.view(source)
    heap = report("heap", target)
    assert heap["complete"] and not warned(heap, "Boehm")
    check_totals(heap, process.said["statistics"])
    assert free_bytes(heap, "boehm", "unmapped") > MIB
    assert free_bytes(heap, "boehm", "unswept") > 0.99 * NODES * NODE_BYTES
    # The collector also marks what is on its threads' free lists.
    local = sum(each["bytes"] for each in gc_zone(heap)["free_lists"] if "local" in each["list"])
    assert used_bytes(heap, "boehm") + local == process.said["marked"]["bytes"]
    assert blocks_by_kind(report("leaks", target)) == NO_LEAKS


@pytest.mark.parametrize("suite", SUITES)
def test_what_holds_a_malloc_block(start, suite):
    leaks = report("leaks", idle_scene(start, "holders", suite=suite).pid)
    assert blocks_by_kind(leaks) == NO_LEAKS | {"definite": 1}
    assert leaks["definite"]["bytes"] == 9000  # that of a pointer-free object that was freed
    # A dropped object and its malloc block, one that awaits its finalizer, and a weakly held one.
    assert leaks["garbage"]["blocks"] == 4 and leaks["garbage"]["bytes"] > 4008 + 300 + 700


@pytest.mark.parametrize("setting, garbage", [("all", 0), ("registered", 0), ("none", 2)])
def test_interior_pointers_count_as_the_collector_is_configured(start, setting, garbage):
    leaks = report("leaks", idle_scene(start, "offsets", setting).pid)
    assert blocks_by_kind(leaks) == NO_LEAKS
    assert leaks["garbage"]["blocks"] == garbage


@pytest.mark.parametrize("suite", SUITES)
def test_a_collection_that_is_under_way_is_told_of(start, suite):
    process = idle_scene(start, "halfway", suite=suite)
    leaks = report("leaks", process.pid)
    assert warned(leaks, "was in the middle of a collection")
    assert blocks_by_kind(leaks) == NO_LEAKS
    process.popen.stdin.write("\n")
    process.popen.stdin.flush()
    assert process.popen.wait(10) == 0  # the suspended thread has been woken as usual


@pytest.mark.parametrize("env", [{}, {"GC_ENABLE_INCREMENTAL": "1"}], ids=["full", "incremental"])
def test_busy_threads_cause_no_false_leak(start, env):
    process = scene(start, "busy", env=env)
    for _ in range(8):
        leaks = report("leaks", process.pid, *ANY_PAUSE)
        assert leaks["complete"], leaks["warnings"]
        assert blocks_by_kind(leaks) == NO_LEAKS
    assert process.popen.poll() is None


def test_a_collector_that_was_never_started_has_no_zone(start):
    heap = report("heap", idle_scene(start, "unused").pid)
    assert zones_of(heap, "boehm") == [] and heap["warnings"] == []


def check_read_without_symbols(process, target):
    heap = report("heap", target)
    check_totals(heap, process.said["statistics"])
    assert warned(heap, "Without the Boehm collector's symbols")
    assert blocks_by_kind(report("leaks", target)) == NO_LEAKS


def test_linked_statically_and_stripped(start):
    process = start(build("boehm.c", system_library("libgc.a")), "swept")
    process.await_idle()
    check_read_without_symbols(process, process.pid)


def test_a_core_without_its_files(start, scratch):
    library = shutil.copy(system_library("libgc.so.1"), scratch)
    process = idle_scene(start, "swept", env={"LD_LIBRARY_PATH": str(scratch)})
    core = process.kernel_core()
    os.unlink(library)
    check_read_without_symbols(process, core)


class Core:
    """Finds the collector's records in a core of the scene `swept`."""

    def __init__(self, start):
        process = idle_scene(start, "swept")
        self.block = process.said["node"] // 4096 * 4096
        self.path = process.kernel_core()
        self.data = self.path.read_bytes()

    def places_of(self, word):
        for at, offset, size in written_segments(self.path):
            found = offset - 1
            while (found := self.data.find(struct.pack("<Q", word), found + 1, offset + size)) > 0:
                yield at + found - offset

    def word(self, address):
        for at, offset, size in written_segments(self.path):
            if at <= address < at + size:
                return struct.unpack_from("<Q", self.data, offset + address - at)[0]
        return 0

    def header(self):
        (header,) = (
            at - 16 for at in self.places_of(self.block) if self.word(at + 16) == NODE_BYTES
        )
        return header


def test_a_bad_header_costs_one_block(start):
    core = Core(start)
    overwrite(core.path, core.header() + 32, 1 << 40)
    heap = report("heap", core.path)
    assert not heap["complete"] and warned(heap, hex(core.block))
    assert gc_zone(heap)["used"]["blocks"] > NODES - 20
    assert blocks_by_kind(report("leaks", core.path)) == NO_LEAKS


def test_a_cyclic_free_list(start):
    core = TestConformance().launch(start, 1, 1).kernel_core()
    blocks = report("heap", "--blocks", core)["blocks"]
    victim = next(block["address"] for block in blocks if block.get("list") == "global")
    overwrite(core, int(victim, 16), int(victim, 16))
    heap = report("heap", core)
    assert not heap["complete"] and warned(heap, f"the block at {victim} links to {victim}")


def test_an_unknown_layout_is_named_and_taken_for_roots(start):
    core = Core(start)
    # The top index is mostly one pointer, which a member of GC_arrays has too.
    run = re.search(rb"(\0.{4}[\x70-\x7f]\0\0)\1{500}", core.data, re.DOTALL)
    (all_nils,) = struct.unpack("<Q", run[1])
    for at in core.places_of(all_nils):
        if all_nils not in (core.word(at - 8), core.word(at + 8)):
            overwrite(core.path, at, 0)
    leaks = report("leaks", core.path)
    assert warned(leaks, "the Boehm collector (in libgc.so")
    assert blocks_by_kind(leaks) == NO_LEAKS


# The second thread stays alive. If it happens to JIT-compile anything and then ends, Guile really
# leaks the 40-byte record of that thread's code arena.
GUILE = """
(use-modules (ice-9 threads))
(define kept (map (lambda (i) (cons (number->string i) (expt 7 (modulo i 90)))) (iota 50000)))
(define patterns (map (lambda (i) (make-regexp "a(b|c)*d")) (iota 20)))
(define done (pipe))
(define held (make-mutex))
(lock-mutex held)
(call-with-new-thread (lambda () (length (iota 50000)) (close-port (cdr done)) (lock-mutex held)))
(read-char (car done))
(gc)
(format #t "{\\"heap\\":~a}~%" (assq-ref (gc-stats) 'heap-size))
(force-output)
(read)
"""


def test_guile(start):
    # It keeps compiled regular expressions, and its JIT's records, in pointer-free objects.
    process = start(tool("guile-3.0"), "-c", GUILE)
    process.await_idle()
    heap, leaks = report("heap", process.pid), report("leaks", process.pid)
    assert leaks["complete"] and leaks["warnings"] == []
    mapped = gc_zone(heap)["bytes"] - free_bytes(heap, "boehm", "unmapped")
    assert mapped == process.said["heap"]
    assert gc_zone(heap)["used"]["blocks"] > 3 * 50000
    assert blocks_by_kind(leaks) == NO_LEAKS


@pytest.mark.parametrize("source", ["pid", "core"])
def test_mono(start, scratch, source):
    def nodes(target):
        blocks = report("heap", "--blocks", target)["blocks"]
        return sum(
            b["state"] == "used" and b["zone"] == "GC heap" and 128 < b["bytes"] <= 160
            for b in blocks
        )

    program = scratch / "nodes.exe"
    subprocess.run([tool("mcs"), f"-out:{program}", TARGETS / "nodes.cs"], check=True)
    # On the signal that makes the core, Mono would start gdb and leave a file in /dev/shm.
    env = {"MONO_DEBUG": "no-gdb-backtrace", "MONO_DISABLE_SHARED_AREA": "1"}
    process = start(tool("mono-boehm"), program, script="0\n", env=env)
    before = nodes(process.pid)
    said = process.ask("12345\n")
    process.await_idle()
    target = process.view(source)
    assert nodes(target) - before == 12345
    classes = {g["key"]: g["blocks"] for g in report("heap", target, "--by", "type")["groups"]}
    assert classes["Node"] == 12345 and classes["System.String"] > 10
    heap, leaks = report("heap", target), report("leaks", target)
    assert heap["complete"] and heap["warnings"] == []
    in_blocks = gc_zone(heap)["bytes"] - free_bytes(heap, "boehm", "free blocks", "unmapped")
    assert 0 <= in_blocks - said["heap"] < 64 * 1024  # printing the figure takes a little
    assert blocks_by_kind(leaks) == NO_LEAKS
