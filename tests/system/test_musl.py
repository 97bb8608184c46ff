"""musl's mallocng, against the target's own list of blocks."""

import os
import shutil
import struct
import subprocess

import pytest
from conformance import (
    Conformance,
    books_of,
    build_with,
    overwrite,
    used_bytes,
    written_segments,
    zones_of,
)
from harness import ANY_PAUSE, ROOT, blocks_by_kind, build, need, report, report_at_exit, tool

FETCHED = ROOT / "build/musl"
RELEASES = ["bullseye", "installed", "trixie"]
LINKINGS = ["dynamic", "static"]
NOTHING_LOST = {"definite": 0, "indirect": 0, "possible": 0}


def fetched(name):
    need((FETCHED / name).exists(), f"musl/{name}: run tests/fetch build")
    return FETCHED / name


def flags(release="installed", linking="dynamic"):
    static = ["-static"] if linking == "static" else []
    if release == "installed":
        return static
    lib = fetched(f"{release}/lib")
    # The compiler's own choice of loader comes first, and is overridden.
    return [f"-L{lib}", *(static or [f"-Wl,--dynamic-linker={lib}/libc.so"])]


def target(*options):
    return build("musl.c", *options, compiler="musl-gcc")


def used_blocks(heap):
    return {int(b["address"], 16): b["bytes"] for b in heap["blocks"] if b["state"] == "used"}


def check_books(process, source):
    heap = report("heap", "--blocks", source)
    assert heap["complete"], heap["warnings"]
    assert used_blocks(heap) == books_of(process, "kept")
    assert used_bytes(heap, "musl") == sum(books_of(process, "kept").values())


class TestMusl(Conformance):
    allocator = "musl"
    build = ("installed", "dynamic")

    def launch(self, start, seed, threads):
        return start(build_with("musl", *flags(*self.build), compiler="musl-gcc"), seed, threads)

    def most_others(self, threads):
        return 0

    def check_totals(self, heap, statistics):
        assert used_bytes(heap, "musl") == sum(used_blocks(heap).values())

    def check_blocks(self, process, heap, threads):
        super().check_blocks(process, heap, threads)
        assert used_blocks(heap) == books_of(process, "kept") | books_of(process, "lost")


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("linking, source", zip(LINKINGS, ["pid", "core"]))
def test_each_release_and_way_of_linking(start, release, linking, source):
    suite = TestMusl()
    suite.build = (release, linking)
    suite.check(start, source, seed=7, threads=3)


@pytest.mark.parametrize("release", RELEASES)
def test_addresses_and_sizes_are_exact(start, release):
    process = start(target(*flags(release)), "sizes")
    check_books(process, process.pid)
    assert blocks_by_kind(report("leaks", process.pid)) == NOTHING_LOST
    zones = zones_of(report("heap", process.pid), "musl")
    assert {z["name"] for z in zones if z["used"]["blocks"]} == {"groups", "mmapped", "donated"}


def test_a_block_of_no_bytes_can_be_held(start):
    leaks = report("leaks", start(target(), "empty").pid)
    assert blocks_by_kind(leaks) == {"definite": 1, "indirect": 1, "possible": 0}


@pytest.mark.parametrize("linking", LINKINGS)
def test_a_core_is_read_without_its_files(start, scratch, linking):
    lib = shutil.copy(fetched("trixie/lib/libc.so"), scratch / "renamed")
    program = shutil.copy(target(*flags(linking=linking)), scratch)
    process = start(*([lib] if linking == "dynamic" else []), program, "sizes", "guarded")
    core = process.kernel_core()
    os.unlink(program)
    os.unlink(lib)
    check_books(process, core)


@pytest.mark.parametrize("release, local_words", [*((r, 1) for r in RELEASES), ("installed", 999)])
def test_the_dead_part_of_a_stack_is_no_root(start, release, local_words):
    process = start(target(*flags(release), f"-DLOCAL_WORDS={local_words}"), "stacks")
    process.await_idle()
    leaks = report("leaks", process.pid)
    assert blocks_by_kind(leaks) == NOTHING_LOST | {"definite": 3}
    assert leaks["definite"]["bytes"] == 3 * 77


@pytest.mark.parametrize("linking", LINKINGS)
def test_no_memory_is_unknown(start, linking):
    process = start(build_with("musl", *flags(linking=linking), compiler="musl-gcc"), 1, 3)
    owners = {owner["owner"] for owner in report("map", process.pid)["owners"]}
    assert "musl groups" in owners and "unknown" not in owners


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("linking", LINKINGS)
def test_a_busy_program_has_no_false_leak(start, release, linking):
    process = start(target(*flags(release, linking)), "busy")
    for _ in range(25):
        leaks = report("leaks", process.pid, *ANY_PAUSE)
        assert (leaks["definite"]["blocks"], leaks["indirect"]["blocks"]) == (0, 0)
        assert (leaks["complete"], leaks["warnings"]) == (True, [])
    # A core is taken wherever the threads happen to be, and then has to say so.
    leaks = report("leaks", process.kernel_core())
    assert leaks["definite"]["blocks"] == 0 or "inside musl" in " ".join(leaks["warnings"])


def test_a_process_in_a_root_of_its_own(start, scratch, root):
    """Laid out as Alpine is, where the C library goes by the loader's name."""
    home = scratch / "root"
    (home / "lib").mkdir(parents=True)
    shutil.copy(fetched("trixie/lib/libc.so"), home / "lib/ld-musl-x86_64.so.1")
    shutil.copy(target(), home / "program")
    enter = [tool("unshare"), "--mount", "--pid", "--fork", "--kill-child", f"--root={home}"]
    need(subprocess.run([*enter, "/program"], input=b"\n").returncode == 0, "namespaces")
    process = start(*enter, "/program", "sizes", "stacks")
    (process.pid,) = process.children()
    process.await_idle()
    used = used_blocks(report("heap", "--blocks", process.pid))
    assert books_of(process, "kept").items() <= used.items()
    for source in process.pid, process.snapshot():
        leaks = report("leaks", source)
        assert (blocks_by_kind(leaks), leaks["warnings"]) == (NOTHING_LOST | {"definite": 3}, [])


def test_a_command_is_checked_at_its_exit(scratch):
    leaks = report_at_exit("leaks", scratch, target(), "sizes", "empty")
    assert blocks_by_kind(leaks) == {"definite": 1, "indirect": 1, "possible": 0}


def test_it_may_be_linked_and_unused(start):
    heap = report("heap", start(target("-static")).pid)
    assert heap["zones"] == [] and "malloc was never called" in heap["warnings"][0]


def check_unreadable(source):
    heap = report("heap", source)
    assert (heap["complete"], heap["zones"]) == (False, [])
    assert "allocates with musl's malloc" in heap["warnings"][0]


def test_a_static_program_that_never_frees_has_another_allocator(start):
    check_unreadable(start(build("musl_bump.c", "-static", compiler="musl-gcc")).pid)


def test_an_overflow_is_named_and_causes_no_leak(start):
    process = start(target("-static"), "overflow")
    process.await_idle()
    (victim,) = books_of(process, "kept")
    leaks = report("leaks", process.pid)
    assert not leaks["complete"] and hex(victim) in leaks["warnings"][0]
    assert blocks_by_kind(leaks) == NOTHING_LOST


def word_at(core, address):
    ((at, offset),) = ((a, o) for a, o, size in written_segments(core) if a <= address < a + size)
    with open(core, "rb") as file:
        return struct.unpack("<Q", os.pread(file.fileno(), 8, offset + address - at))[0]


@pytest.fixture
def crashed(start):
    """A core, its last block, which has a mapping to itself, and the record of that."""
    process = start(target(), "sizes")
    core, block = process.kernel_core(), process.said["kept"][-2][0]
    return core, block, word_at(core, block - 16 & -4096)


@pytest.mark.parametrize(
    "offset, word",
    [(16, 4096), (24, 6), (32, 50 << 6), (32, 1 << 50 | 63 << 6)],
    ids=["group", "mask", "class", "size"],
)
def test_a_bad_record_is_named(crashed, offset, word):
    core, block, record = crashed
    whole = used_blocks(report("heap", "--blocks", core))
    overwrite(core, record + offset, word)
    heap = report("heap", "--blocks", core)
    (warning,) = (warning for warning in heap["warnings"] if "musl" in warning)
    assert not heap["complete"] and hex(record) in warning
    assert whole.keys() - used_blocks(heap).keys() == {block}


def test_a_cycle_of_meta_areas_ends(crashed):
    core, _, record = crashed
    area = record & -4096
    overwrite(core, area + 8, area)
    heap = report("heap", core)
    assert not heap["complete"] and f"broken after {hex(area)}" in " ".join(heap["warnings"])


def test_an_unknown_layout_is_named(crashed):
    core, _, record = crashed
    secret = word_at(core, record & -4096)
    for at, _, size in written_segments(core):
        if at <= record < at + size:
            for area in range(at, at + size, 4096):
                assert word_at(core, area) == secret
                overwrite(core, area + 16, 84)
    check_unreadable(core)
