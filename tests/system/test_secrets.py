"""Reports and snapshots hold no secret that was not asked for."""

import json
import os
import shlex
import subprocess

import pytest
from harness import build, memwalk, report, system_library, tool

PASSWORD = "hunter2-it's-secret"
KEY = b"key-of-abcdefghijkl"
NO_INPUT = {"stdin": subprocess.DEVNULL}


def mode(path):
    return path.stat().st_mode & 0o777


def leaky_command():
    return [build("secrets.c"), f"--password={PASSWORD}", "--", PASSWORD]


@pytest.mark.parametrize("verb", ["overview", "map", "heap", "leaks", "why"])
def test_no_report_repeats_a_commands_arguments(scratch, verb):
    for name in ["text", "json", "html", "csv"]:
        path = scratch / f"report.{name}"
        memwalk(verb, "-o", path, "--", *leaky_command(), **NO_INPUT)
        assert path.stat().st_size > 0 or name == "csv"
        assert "hunter2" not in path.read_text()
    assert "hunter2" not in memwalk(verb, "--", *leaky_command(), **NO_INPUT).stderr


def test_arguments_are_repeated_on_request_in_a_private_file(scratch):
    path, command = scratch / "screen.json", list(map(str, leaky_command()))
    memwalk("-o", path, "--", *command, umask=0o022, **NO_INPUT)
    hidden = ["memwalk", "leaks", "--", command[0], "ARGS..."]
    assert shlex.split(json.loads(path.read_text())["findings"][0]["next"]) == hidden
    assert mode(path) == 0o644

    memwalk("--show-contents", "-o", path, "--", *command, umask=0o022, **NO_INPUT)
    assert shlex.split(json.loads(path.read_text())["findings"][0]["next"])[3:] == command
    assert mode(path) == 0o600
    memwalk(path, "-o", scratch / "ticket.html")
    assert "hunter2" not in (scratch / "ticket.html").read_text()


@pytest.mark.parametrize("question", [["leaks"], ["heap", "--by", "type"], ["who"]])
def test_files_with_contents_are_private(start, scratch, question):
    pid = start(build("secrets.c"), "blocks").pid
    address = [report("leaks", pid)["groups"][0]["example"]] if question == ["who"] else []
    saved, converted = scratch / "saved.json", scratch / "converted.txt"
    saved.touch()
    os.chmod(saved, 0o666)
    memwalk(*question, pid, *address, "--show-contents", "-o", saved, umask=0)
    assert '"contents"' in saved.read_text() and mode(saved) == 0o600
    memwalk(saved, "-o", converted, umask=0)
    assert mode(converted) == 0o600


def pieces_of_keys(snapshot):
    data = snapshot.read_bytes()
    return [KEY[at : at + 4] for at in (0, 4, 5) if KEY[at : at + 4] in data] + [
        piece for piece in (KEY[:8], KEY[8:16] + b"\0", KEY[8:19] + b"\0") if piece in data
    ]


def heap_and_leaks(target):
    leaks, heap = report("leaks", target), report("heap", target, "--free")
    kinds = ("complete", "definite", "indirect", "possible", "reachable")
    return {kind: leaks[kind] for kind in kinds}, heap["zones"]


def check_snapshot(process, *options):
    process.await_idle()
    live = heap_and_leaks(process.pid)
    assert live[0]["complete"] and live[0]["definite"]["blocks"] <= 3
    path = process.directory / "app.core"
    summary = report("snapshot", process.pid, "-o", path, *options)
    assert summary["complete"] and "MADV_DONTDUMP" in summary["warnings"][-1]
    assert pieces_of_keys(path) == []
    assert heap_and_leaks(path) == live


@pytest.mark.parametrize("flags", [[], ["-m32"], ["-static"]])
@pytest.mark.parametrize("where", ["mapping", "blocks", "blocks heap"])
def test_a_snapshot_has_the_pointers_but_not_the_keys(start, where, flags):
    check_snapshot(start(build("secrets.c", *flags), *where.split()))


def test_so_has_one_from_a_clone(start):
    check_snapshot(start(build("secrets.c"), "mapping", "blocks"), "--fork")


@pytest.mark.parametrize("where", ["blocks", "blocks heap"])
@pytest.mark.parametrize(
    "library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2", "musl"]
)
def test_other_allocators_stay_readable(start, library, where):
    if library == "musl":
        check_snapshot(start(build("secrets.c", compiler="musl-gcc"), *where.split()))
    else:
        preload = {"LD_PRELOAD": system_library(library)}
        check_snapshot(start(build("secrets.c"), *where.split(), env=preload))


MARKS_ITS_HEAP = """
import ctypes, sys
keys = [{"k": "key-of-" + "abcdefghijkl"[: 12 - i % 2]} for i in range(50000)]
del keys[::3]
for line in open("/proc/self/maps").readlines():
    start, end = (int(each, 16) for each in line.split()[0].split("-"))
    if "[heap]" in line or (" rw" in line and len(line.split()) == 5 and end - start >= 1 << 20):
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), 16)
print({}, flush=True)
sys.stdin.read()
"""


def test_so_does_pythons(start):
    process = start(tool("python3"), "-c", MARKS_ITS_HEAP)
    process.await_idle()
    live, snapshot = heap_and_leaks(process.pid), process.snapshot()
    saved = heap_and_leaks(snapshot)
    assert saved[1] == live[1] and saved[0]["complete"]
    # A pointer into a block is judged by the block's text, which is gone.
    for kinds in (["definite"], ["indirect"], ["possible", "reachable"]):
        assert len({sum(each[0][kind]["bytes"] for kind in kinds) for each in (saved, live)}) == 1
    assert snapshot.read_bytes().count(KEY) == 0
    assert process.snapshot("--include-dontdump").read_bytes().count(KEY) > 10000


def test_contents_that_a_core_lacks_are_not_shown_as_zeros(start):
    # jemalloc keeps no header beside a block, so it still has the blocks of the missing pages.
    preload = {"LD_PRELOAD": system_library("libjemalloc.so.2")}
    core = start(build("secrets.c"), "blocks", env=preload).kernel_core()
    groups = report("leaks", core, "--show", "reachable", "--show-contents")["groups"]
    large = [group["contents"] for group in groups if group["block_bytes"] >= 300000]
    assert set(large) == {"(could not be read)"}


def test_a_heap_that_cannot_be_read_without_that_memory_says_so(start, scratch):
    process = start(build("secrets.c"), "blocks", "heap", "state")
    summary = report("snapshot", process.pid, "-o", scratch / "app.core")
    assert not summary["complete"] and "--include-dontdump" in summary["warnings"][0]
    assert pieces_of_keys(scratch / "app.core") == []
    leaks = report("leaks", scratch / "app.core")
    assert not leaks["complete"] and any("--include-dontdump" in w for w in leaks["warnings"])


@pytest.mark.parametrize("how", [["snapshot", "-o"], ["why", "--save"]])
def test_a_commands_snapshot_has_the_keys_only_on_request(scratch, how):
    command = ["--", build("secrets.c"), "mapping", "blocks", "fail"]
    without, whole = scratch / "without", scratch / "whole"
    assert "MADV_DONTDUMP" in memwalk(*how, without, *command, status=9).stderr
    memwalk(*how, whole, "--include-dontdump", *command, status=9)
    assert pieces_of_keys(without) == [] and KEY in whole.read_bytes()
    assert heap_and_leaks(without)[0] == heap_and_leaks(whole)[0]
