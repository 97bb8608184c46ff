"""jemalloc, against the figures of mallctl."""

import os
import re
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from conformance import (
    Conformance,
    books_of,
    build_with,
    free_bytes,
    overwrite,
    used_bytes,
    written_segments,
    zones_of,
)
from harness import (
    ANY_PAUSE,
    BUILT,
    MIB,
    ROOT,
    TARGETS,
    Process,
    build,
    need,
    report,
    system_library,
    tool,
    wait_until,
)

# What tests/fetch unpacks. Debian's 5.3.1 has heap profiling, and so another layout.
FOLDERS = {"5.2": "bullseye", "5.3.1": "5.3.1", "Debian's 5.3.1": "forky"}
RELEASES = ["5.3", "5.2", "5.3.1"]
LINKINGS = ["shared", "static", "prefixed"]
RENAMED = "malloc calloc realloc free memalign aligned_alloc posix_memalign valloc".split()
RENAMED += "malloc_usable_size mallctl mallocx dallocx".split()


def library(release, name):
    if release == "5.3":
        return Path(system_library(name))
    if name.endswith(".a") and release == "5.3.1":
        release = "Debian's 5.3.1"  # conda-forge has no archive
    path = ROOT / "build/jemalloc" / FOLDERS[release] / "lib" / name
    need(path.exists(), f"jemalloc {release}: run tests/fetch build")
    return path


def prefixed_archive(release):
    archive = BUILT / f"libjemalloc-{release}-prefixed.a"
    if not archive.exists():
        BUILT.mkdir(parents=True, exist_ok=True)
        partial = archive.with_suffix(f".{os.getpid()}")
        renames = [f"--redefine-sym={name}=_rjem_{name}" for name in RENAMED]
        original = library(release, "libjemalloc_pic.a")
        subprocess.run([tool("objcopy"), *renames, original, partial], check=True)
        partial.rename(archive)
    return archive


def flags(release="5.3", linking="shared"):
    if linking == "shared":
        shared = library(release, "libjemalloc.so.2")
        return [shared, f"-Wl,-rpath,{shared.parent}"]
    rest = ["-lm", *([TARGETS / "newer_strtol.c"] if release == "5.3.1" else [])]
    if linking == "static":
        return [library(release, "libjemalloc.a"), *rest, "-no-pie"]
    return [prefixed_archive(release), *rest, "-DPREFIXED"]


def check_totals(heap, statistics):
    free = {name: free_bytes(heap, "jemalloc", name) for name in ("dirty", "muzzy", "retained")}
    assert free == {name: statistics[name] for name in free}
    cached = free_bytes(heap, "jemalloc", "tcache")
    # 5.2 leaves large blocks out of that figure.
    assert cached == statistics["tcache"] or statistics["release"] == "5.2"
    # Its own blocks are overhead, but for a few small ones.
    programs = statistics["allocated"] - cached - statistics["internal"]
    assert 0 <= used_bytes(heap, "jemalloc") - programs <= 2048


def check_nothing_lost(target, *options):
    leaks = report("leaks", target, *options)
    assert (leaks["definite"]["blocks"], leaks["indirect"]["blocks"]) == (0, 0), leaks["groups"]
    return leaks


class TestJemalloc(Conformance):
    allocator = "jemalloc"
    build = ("5.3", "shared")
    env = {}

    def launch(self, start, seed, threads):
        return start(build_with("jemalloc", *flags(*self.build)), seed, threads, env=self.env)

    def most_others(self, threads):
        return 2 * threads + 2

    def check_totals(self, heap, statistics):
        check_totals(heap, statistics)

    def check_blocks(self, process, heap, threads):
        super().check_blocks(process, heap, threads)
        used = {(int(b["address"], 16), b["bytes"]) for b in heap["blocks"] if b["state"] == "used"}
        assert books_of(process, "kept").items() <= used


def conforms(start, source, release, linking, options=""):
    suite = TestJemalloc()
    suite.build, suite.env = (release, linking), {"MALLOC_CONF": options}
    suite.check(start, source, seed=1, threads=3)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("linking, source", zip(LINKINGS, ["pid", "core", "pid"]))
def test_each_release_and_way_of_linking(start, release, linking, source):
    conforms(start, source, release, linking)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("options", ["tcache:false", "narenas:1", "dss:primary"])
def test_run_time_options(start, release, options):
    conforms(start, "pid", release, "shared", options)


@pytest.mark.parametrize(
    "options",
    [
        "cache_oblivious:false",
        "disable_large_size_classes:false",
        "tcache_max:1024,tcache_ncached_max:8-16:0",
        "metadata_thp:always",
    ],
)
def test_options_that_change_the_layout_of_5_3_1(start, options):
    conforms(start, "pid", "5.3.1", "shared", options)


def test_glibc_is_read_beside_a_prefixed_copy(start):
    program = build_with("jemalloc", *flags(linking="prefixed"))
    exports = subprocess.check_output([tool("nm"), "-D", "--defined-only", program], text=True)
    assert "mall" not in exports
    heap = report("heap", start(program, 1, 3).pid)
    assert used_bytes(heap, "glibc") > 0 and heap["warnings"] == []


def test_each_cache_names_its_thread_and_no_memory_is_unknown(start):
    process = start(build_with("jemalloc", *flags()), 1, 3)
    zones = zones_of(report("heap", "--free", process.pid), "jemalloc")
    caches = [x for zone in zones for x in zone["free_lists"] if x["list"] == "tcache"]
    threads = {int(task) for task in os.listdir(f"/proc/{process.pid}/task")}
    assert {each["thread"] for cache in caches for each in cache["bins"]} == threads
    owners = report("map", process.pid)["owners"]
    assert sum(owner["reserved"] for owner in owners if owner["owner"] == "unknown") < MIB / 8


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("options", ["", "retain:false"])
def test_caches_and_arenas_that_the_program_made(start, release, options):
    process = start(build("jemalloc.c", *flags(release)), "caches", env={"MALLOC_CONF": options})
    heap = report("heap", process.pid)
    assert process.said["tcache"] > 0 and len(zones_of(heap, "jemalloc")) == 2
    check_totals(heap, process.said)
    assert check_nothing_lost(process.pid)["complete"]


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("kind, decay", [("dirty", -1), ("muzzy", 1)])
def test_a_purge_gives_back_what_was_foreseen(start, release, kind, decay):
    env = {"MALLOC_CONF": f"dirty_decay_ms:{decay},muzzy_decay_ms:-1"}
    process = start(build("jemalloc.c", *flags(release)), "purge", env=env)
    heap = report("heap", process.pid)
    check_totals(heap, process.said)
    assert process.said[kind] > MIB
    before = process.field("Anonymous", "smaps_rollup")
    process.ask()
    released = before - process.field("Anonymous", "smaps_rollup")
    assert heap["reclaimable"] == pytest.approx(released, rel=0.01)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("linking", ["shared", "prefixed"])
def test_a_busy_program_has_no_false_leak(start, release, linking):
    env = {"MALLOC_CONF": "background_thread:true,dirty_decay_ms:10"}
    process = start(build("jemalloc.c", *flags(release, linking)), "busy", env=env)
    for _ in range(20):
        leaks = check_nothing_lost(process.pid, *ANY_PAUSE)
        assert (leaks["complete"], leaks["warnings"]) == (True, [])
    # A core is taken wherever the threads happen to be, and then has to say so.
    leaks = report("leaks", process.kernel_core())
    assert leaks["definite"]["blocks"] == 0 or "inside jemalloc" in " ".join(leaks["warnings"])


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("function", ["malloc_default", "tcache_alloc_small_hard"])
def test_a_thread_is_seen_inside_at_both_ends_of_the_archive(scratch, release, function):
    program = build("jemalloc.c", *flags(release, "prefixed"), strip=False)
    # Only the program counter is left to go by.
    blanked = [f"set ${name} = 0" for name in ("rbx", "rbp", "r12", "r13", "r14", "r15")]
    steps = ["tbreak main", "run", f"tbreak *je_{function}", "continue", *blanked]
    steps += ["set *(long*)$sp = 0", "gcore core"]
    gdb = [tool("gdb"), "-nx", "-batch", *(f"-ex={step}" for step in steps), "--args", program]
    # The program would exit at the end of its input, so that stays open.
    with subprocess.Popen([*gdb, "busy"], cwd=scratch, stdin=subprocess.PIPE) as debugger:
        assert debugger.wait(timeout=120) == 0
    assert "inside jemalloc" in " ".join(report("heap", scratch / "core")["warnings"])


def test_a_core_is_read_without_its_files(start, scratch):
    program = shutil.copy(build("jemalloc.c", *flags(linking="prefixed")), scratch)
    process = start(program, "caches")
    core = process.kernel_core()
    os.unlink(program)
    check_totals(report("heap", core), process.said)


def test_it_may_be_loaded_and_unused(start):
    env = {"MALLOC_CONF": "tcache:false"}
    heap = report("heap", start(build("jemalloc.c", *flags(linking="prefixed")), env=env).pid)
    assert (heap["complete"], zones_of(heap, "jemalloc")) == (True, [])


def test_a_block_freed_twice_is_damage(start):
    heap = report("heap", start(build("jemalloc.c", *flags()), "twice").pid)
    (warning,) = heap["warnings"]
    assert not heap["complete"] and "freed twice" in warning


def addresses_of(core, *words, then=b""):
    content = core.read_bytes()
    pattern = re.escape(struct.pack(f"<{len(words)}Q", *words)) + then
    return [
        at + match.start()
        for at, offset, size in written_segments(core)
        for match in re.finditer(pattern, content[offset : offset + size])
    ]


@pytest.fixture
def core(start):
    return start(build("jemalloc.c", *flags()), "purge").kernel_core()


@pytest.mark.parametrize("offset, word", [(16, 1 << 40), (64, 0)], ids=["size", "bitmap"])
def test_a_bad_record_is_named_and_causes_no_leak(core, offset, word):
    whole = report("heap", "--blocks", core)
    # A slab has two regions of this size. Of these the second is free.
    free = [int(b["address"], 16) for b in whole["blocks"] if b.get("list") == "slab"]
    used = [int(b["address"], 16) for b in whole["blocks"] if b["state"] == "used"]
    slab = next(at for at in used if at % 4096 == 0 and at + 10240 in free)
    (record,) = (at - 8 for at in addresses_of(core, slab, then=rb"(?s:.)[\x50-\x5f]\0{6}"))
    overwrite(core, record + offset, word)
    heap = report("heap", core)
    (warning,) = (warning for warning in heap["warnings"] if "jemalloc" in warning)
    assert not heap["complete"] and hex(slab) in warning
    assert used_bytes(whole, "jemalloc") - used_bytes(heap, "jemalloc") == 10240
    check_nothing_lost(core)


def test_an_unknown_layout_is_named(core):
    for table in addresses_of(core, 8, 16, 32, 48):
        overwrite(core, table + 16, 24)
    heap = report("heap", core)
    assert (heap["complete"], zones_of(heap, "jemalloc")) == (False, [])
    assert "allocates with jemalloc" in heap["warnings"][0]


@pytest.fixture(params=["Debian's", "with its own jemalloc"])
def redis(request, scratch):
    program = ROOT / "build/jemalloc/redis/bin/redis-server"
    if request.param == "Debian's":
        program = tool("redis-server")
    need(os.path.exists(program), "conda-forge's redis: run tests/fetch build")
    path = scratch / "socket"
    options = ["--port", 0, "--unixsocket", path, "--save", "", "--logfile", "log"]
    process = Process([program, *options, "--maxmemory", "200mb"], scratch)
    try:
        with socket.socket(socket.AF_UNIX) as client:
            wait_until(lambda: client.connect_ex(str(path)) == 0)
            yield process, client.makefile("rw", newline="\r\n")
    finally:
        process.end()


def test_redis_agrees_with_its_own_figure(redis):
    process, server = redis
    commands = ["set k{0} {1}"] * 6 + ["hset k{0} f {1}", "rpush k{0} {1}", "zadd k{0} 1 {1}"]
    commands += ["sadd k{0} {1}"]
    for first in range(0, 100000, 1000):
        for i in range(first, first + 1000):
            server.write(commands[i % 10].format(i, "v" * (1 + i % 199)) + "\n")
        server.flush()
        assert {server.readline() for _ in range(1000)} == {"+OK\r\n", ":1\r\n"}
    print("info memory", file=server, flush=True)
    figure = next(line for line in server if line.startswith("used_memory:")).split(":")[1]
    heap = report("heap", process.pid)
    assert used_bytes(heap, "jemalloc") == pytest.approx(int(figure), rel=0.02)
    assert check_nothing_lost(process.pid)["complete"]
