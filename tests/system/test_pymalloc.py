"""CPython's pymalloc, against the figures of sys._debugmallocstats()."""

import re
import shutil
import struct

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
    MIB,
    SOURCES,
    blocks_by_kind,
    build,
    report,
    report_at_exit,
    system_library,
    wait_until,
)
from pythons import DEBIAN, WITH_GIL, WITH_LIBRARY, home_of, interpreter

POOL = 16384

# Leaves holes in pools, empty pools, and vacant records in a table that has grown.
WORK = """
import json, re, threading, decimal
kept = [{'k': str(i) * (i % 150)} for i in range(90000)]
del kept[20000:50000], kept[::3]
"""

# Allocates nothing between taking the figures and falling asleep.
REST = """
import os, sys
def rest(stats=sys._debugmallocstats, write=os.write, read=sys.stdin.buffer.raw.readinto):
    line = bytearray(1)
    stats()
    write(1, b'{}\\n')
    read(line)
rest()
"""

BUSY = """
import json, threading
def churn(size):
    while True:
        rows = [{'k': str(i) * (i % 99), 'v': [i, i / 3]} for i in range(size)]
        json.loads(json.dumps(rows[::5]))
for size in 10, 300, 3000, 30000:
    threading.Thread(target=churn, args=(size,)).start()
print({}, flush=True)
"""


def embedder(release):
    if release == DEBIAN:
        return build("python.c", system_library("libpython3.11.so.1.0"))
    lib = home_of(release) / "lib"
    return build("python.c", next(lib.glob("libpython3.*.so.1.0")), f"-Wl,-rpath,{lib}")


@pytest.fixture
def python(start, scratch):
    def start_python(script, release=DEBIAN, shared=False, program=None, **env):
        program = program or (embedder(release) if shared else interpreter(release))
        env["PYTHONHOME"] = "/usr" if release == DEBIAN else str(home_of(release))
        with open(scratch / "stderr", "w") as stderr:
            process = start(program, "-S", "-c", script + REST, env=env, stderr=stderr)
        process.await_idle()
        process.statistics = (scratch / "stderr").read_text()
        return process

    return start_python


def figure(text, label):
    return int(re.search(label + r"[^=]*= +([\d,]+)", text)[1].replace(",", ""))


def check_totals(heap, text):
    (zone,) = zones_of(heap, "pymalloc")
    assert zone["bytes"] == figure(text, r"arenas \* ")
    assert zone["used"]["bytes"] == figure(text, "bytes in allocated blocks")
    assert free_bytes(heap, "pymalloc", "freed", "fresh") == figure(text, "bytes in available")
    assert free_bytes(heap, "pymalloc", "empty pools", "fresh pools") == figure(
        text, "unused pools"
    )
    losses = ["pool headers", "quantization", "arena alignment"]
    assert zone["overhead"] == sum(figure(text, "bytes lost to " + loss) for loss in losses)


def check_nothing_lost(target, *options):
    leaks = report("leaks", target, *options)
    assert (leaks["definite"]["blocks"], leaks["indirect"]["blocks"]) == (0, 0), leaks["groups"]
    return leaks


def about_pymalloc(answer):
    return [warning for warning in answer["warnings"] if "pymalloc" in warning]


class TestPymalloc(Conformance):
    allocator = "pymalloc"

    def launch(self, start, seed, threads):
        return start(build_with("pymalloc", system_library("libpython3.11.so.1.0")), seed, threads)

    def most_others(self, threads):
        return 0

    def check_totals(self, heap, statistics):
        check_totals(heap, statistics["text"])


@pytest.mark.parametrize(
    "release, shared", [(r, False) for r in WITH_GIL] + [(r, True) for r in WITH_LIBRARY]
)
def test_each_release_agrees_with_its_own_figures(python, release, shared):
    process = python(WORK, release, shared)
    assert figure(process.statistics, "arenas highwater") > 16
    assert figure(process.statistics, "arenas reclaimed") > 0
    check_totals(report("heap", process.pid), process.statistics)
    leaks = check_nothing_lost(process.pid)
    assert (leaks["complete"], about_pymalloc(leaks)) == (True, [])


@pytest.mark.parametrize("release", WITH_GIL)
def test_objects_have_their_classes(python, release):
    script = (
        "class Order: pass\nkept = [Order() for _ in range(5000)] + [1j * i for i in range(3000)]\n"
    )
    heap = report("heap", python(script, release).pid, "--by", "type")
    blocks = {group["key"]: group["blocks"] for group in heap["groups"]}
    assert blocks["Order"] == 5000 and 3000 <= blocks["complex"] < 3010


def test_a_core_is_read_without_its_files(python, scratch):
    program = shutil.copy(interpreter(DEBIAN), scratch)
    process = python("", program=program)
    core = process.kernel_core()
    (scratch / "python3.11").unlink()
    check_totals(report("heap", core), process.statistics)
    check_nothing_lost(core)


@pytest.mark.parametrize("source", SOURCES)
def test_objects_hold_malloc_blocks_only_while_they_are_held(python, source):
    script = """
import ctypes
kept = bytearray(70000)
def lose(size):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(bytearray(size)))
for _ in range(1000):
    lose(3000)
"""
    leaks = report("leaks", python(script).view(source))
    # The first few have recycled addresses, which stale pointers may name.
    objects, buffers = leaks["definite"], leaks["indirect"]
    assert 950 <= buffers["blocks"] <= objects["blocks"] <= 1000, leaks["groups"]
    assert 3000 < buffers["bytes"] / buffers["blocks"] < 3040


@pytest.mark.parametrize("release", ["3.9", DEBIAN, "3.13"])
def test_a_busy_interpreter_has_no_false_leak(start, release):
    process = start(interpreter(release), "-S", "-c", BUSY)
    for _ in range(8):
        leaks = check_nothing_lost(process.pid, *ANY_PAUSE)
        assert (leaks["complete"], about_pymalloc(leaks)) == (True, [])


def start_updating(start, *arguments):
    process = start(build("pool_update.c", system_library("libpython3.11.so.1.0")), *arguments)

    def ticks():
        return int(process.proc("stat").rsplit(") ", 1)[1].split()[11])

    before = ticks()
    wait_until(lambda: ticks() > before + 1)
    return process


def test_a_thread_is_run_on_until_its_pool_balances(start):
    process = start_updating(start)
    for _ in range(10):
        heap = report("heap", process.pid)
        assert (about_pymalloc(heap), used_bytes(heap, "pymalloc")) == ([], 112)


def test_a_core_taken_in_mid_update_is_not_called_damaged(start):
    core = start_updating(start, "stuck").kernel_core()
    heap = report("heap", core)
    (warning,) = about_pymalloc(heap)
    assert heap["complete"] and warning.startswith("A thread was inside pymalloc")
    check_nothing_lost(core)


@pytest.mark.parametrize(
    "release, module", [("3.12", "_xxsubinterpreters"), ("3.13", "_interpreters")]
)
def test_each_subinterpreter_has_a_zone(python, release, module):
    script = f"""
import {module} as interpreters
ids = [interpreters.create() for _ in range(2)]
interpreters.run_string(ids[0], 'kept = [bytes(400) for _ in range(20000)]')
"""
    process = python(script, release)
    main, large, small = zones_of(report("heap", process.pid), "pymalloc")
    assert main["used"]["bytes"] == figure(process.statistics, "bytes in allocated blocks")
    assert large["used"]["bytes"] - small["used"]["bytes"] == pytest.approx(20000 * 448, rel=0.01)
    check_nothing_lost(process.pid)


@pytest.mark.parametrize("release", WITH_LIBRARY)
def test_it_may_be_loaded_and_unused(python, start, release):
    for process in python("", release, PYTHONMALLOC="malloc"), start(embedder(release)):
        heap = report("heap", process.pid)
        assert (heap["complete"], about_pymalloc(heap)) == (True, [])
        assert zones_of(heap, "pymalloc") == []


@pytest.mark.parametrize("release", ["3.12", "3.13"])
@pytest.mark.parametrize("allocator", ["pymalloc", "malloc"])
def test_at_exit_immortal_strings_are_kept_and_others_are_lost(scratch, release, allocator):
    def lost(script):
        command = [interpreter(release), "-S", "-c", script]
        return report_at_exit("leaks", scratch, *command, env={"PYTHONMALLOC": allocator})

    assert blocks_by_kind(lost("pass")) == {"definite": 0, "indirect": 0, "possible": 0}
    script = """
import ctypes
for i in range(1000):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(str(i) * 40))
"""
    assert lost(script)["definite"]["blocks"] >= 950


def test_debug_hooks_change_nothing(python):
    process = python("", PYTHONMALLOC="debug")
    check_totals(report("heap", process.pid), process.statistics)
    check_nothing_lost(process.pid)


class Core:
    """A kernel core of Debian's Python, to be damaged."""

    def __init__(self, process):
        self.path = process.kernel_core()
        self.whole = report("heap", "--blocks", self.path)
        self.blocks = [b for b in self.whole["blocks"] if b["zone"] == "Python arenas"]

    def full_arena_record(self):
        """It has no free pools out of 63 or 64, and is carved to its end."""
        content = self.path.read_bytes()
        for at, offset, size in written_segments(self.path):
            for match in re.finditer(rb"\0{4}[\x3f\x40]\0{3}", content[offset : offset + size]):
                record = offset + match.start() - 16
                start, end = struct.unpack_from("<QQ", content, record)
                if start and end == (start + MIB) // POOL * POOL:
                    return at + record - offset

    def block(self, wanted):
        return next(int(block["address"], 16) for block in self.blocks if wanted(block))


@pytest.fixture
def core(python):
    return Core(python("kept = [str(i) for i in range(99999)]; del kept[::2]"))


@pytest.mark.parametrize("damage", ["cycle", "header", "count"])
def test_a_damaged_pool_is_named_and_causes_no_leak(core, damage):
    block = core.block(lambda block: block.get("list") == "freed")
    pool = block // POOL * POOL
    overwrite(
        core.path, *{"cycle": (block, block), "header": (pool + 40, 7), "count": (pool, 0)}[damage]
    )
    heap = report("heap", core.path)
    (warning,) = about_pymalloc(heap)
    assert not heap["complete"] and hex(pool) in warning
    assert zones_of(heap, "pymalloc")[0]["unread"] == POOL
    assert 0 < used_bytes(core.whole, "pymalloc") - used_bytes(heap, "pymalloc") < POOL
    check_nothing_lost(core.path)


def test_a_bad_arena_record_is_named_and_causes_no_leak(core):
    record = core.full_arena_record()
    overwrite(core.path, record + 8, 1)
    heap = report("heap", core.path)
    (warning,) = about_pymalloc(heap)
    assert not heap["complete"] and hex(record) in warning
    assert (
        zones_of(heap, "pymalloc")[0]["bytes"] == zones_of(core.whole, "pymalloc")[0]["bytes"] - MIB
    )
    check_nothing_lost(core.path)


def test_an_unknown_layout_is_named_and_scanned_as_roots(core):
    for pool in {
        int(block["address"], 16) // POOL * POOL
        for block in core.blocks
        if block.get("list") != "fresh pools"
    }:
        overwrite(core.path, pool + 40, 2 * POOL << 32)
    assert zones_of(report("heap", core.path), "pymalloc") == []
    (warning,) = about_pymalloc(check_nothing_lost(core.path))
    assert "not one that memwalk knows" in warning
