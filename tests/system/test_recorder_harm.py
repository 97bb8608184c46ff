"""A program does the same with the recorder as without. The truth is always its bare run."""

import errno
import json
import os
import resource
import shutil
import subprocess

import pytest
from harness import (
    MEMWALK,
    MIB,
    build,
    build_on_glibc,
    limited,
    memwalk,
    need,
    refusal,
    report,
    report_at_exit,
    system_library,
    tool,
)

both_sizes = pytest.mark.parametrize("bits", [64, 32])
ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"]
IN_MEMORY = [MEMWALK, "run", "--"]
IN_FILE = [MEMWALK, "run", "--force", "-o", "run.stacks", "--"]
CHECKED = [MEMWALK, "leaks", "-o", "leaks.json", "--"]
WATCHED = [MEMWALK, "why", "-o", "why.json", "--"]


def outcome(directory, *command, **env):
    """The status as a shell gives it, and the output."""
    result = subprocess.run(
        list(map(str, command)),
        cwd=directory,
        env={**os.environ, **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        timeout=120,
        preexec_fn=limited(resource.RLIMIT_CORE, 0),
    )
    return result.returncode if result.returncode >= 0 else 128 - result.returncode, result.stdout


def warnings_of(answer):
    return " ".join(answer["warnings"])


def uninitialised(bits=64):
    return build("uninitialised.c", f"-m{bits}")


def with_allocator(name):
    return ["env", f"LD_PRELOAD={system_library(name)}"] if name else []


@both_sizes
@pytest.mark.parametrize("perturb", ["0", "165"])
def test_a_new_block_holds_what_the_allocator_left_in_it(bits, perturb, scratch):
    def read(*launcher):
        return outcome(scratch, *launcher, uninitialised(bits), "read", MALLOC_PERTURB_=perturb)

    status, said = read()
    assert "120 1 same\n" in said and (perturb == "0") == ("\n90 " not in said)
    assert read(*IN_MEMORY) == read(*IN_FILE) == (status, said)
    assert read(*CHECKED) == (status, said.replace("same", "other"))


@pytest.mark.parametrize("allocator", [64, 32, *ALLOCATORS])
def test_a_stale_pointer_hides_no_leak(allocator, scratch):
    bits, name = (allocator, None) if allocator in (32, 64) else (64, allocator)
    leaks = report_at_exit("leaks", scratch, *with_allocator(name), uninitialised(bits), "hide")
    lost = {group["requested"] for group in leaks["groups"] if group["kind"] == "definite"}
    assert lost >= {501, 502, 503, 504, 1000005}


@pytest.mark.parametrize("allocator", [None, *ALLOCATORS])
def test_realloc_keeps_a_pointer_beyond_the_requested_size(allocator, scratch):
    command = [*with_allocator(allocator), uninitialised(), "slack"]
    assert outcome(scratch, *CHECKED, *command) == (0, "kept\n")


@pytest.mark.parametrize("header", ["0x4141414141414141", "0x31", "0x41", "0x1001", "0", "0x1002"])
def test_a_damaged_header_is_not_believed(header, scratch):
    for launcher in ([], IN_MEMORY, IN_FILE, CHECKED):
        assert outcome(scratch, *launcher, uninitialised(), "header", header) == (0, "intact\n")
    if header == "0x4141414141414141":
        assert "is overwritten" in warnings_of(report("leaks", scratch / "leaks.json"))


def sandboxed(bits=64):
    return build("sandboxed.c", f"-m{bits}", *(["-lseccomp"] if bits == 64 else []))


def assert_done_every_way(scratch, *command):
    for launcher in ([], IN_MEMORY, IN_FILE, CHECKED, WATCHED):
        assert outcome(scratch, *launcher, *command) == (0, "done\n"), launcher


@pytest.mark.parametrize("action", ["kill", "trap", "errno"])
@pytest.mark.parametrize("how", ["libseccomp", "prctl", "syscall", "dlsym", "threads"])
def test_a_filter_is_obeyed_however_it_is_installed(how, action, scratch):
    assert_done_every_way(scratch, sandboxed(), how, action, "coroutine")


@both_sizes
@pytest.mark.parametrize("work", ["grow", "mmap", "thread", "coroutine", "fork", "plugin", "exec"])
def test_a_filter_need_allow_only_what_the_bare_program_does(work, bits, scratch):
    flags = [f"-m{bits}", "-shared", "-fPIC", "-DFRAME=200"]
    shutil.copy(build("recorded_plugin.c", *flags), scratch / "plugin.so")
    argument = "./missing" if work == "exec" else "./plugin.so"
    assert_done_every_way(scratch, sandboxed(bits), "prctl", "kill", work, argument)


@both_sizes
@pytest.mark.parametrize("work", ["grow", "coroutine", "failure"])
def test_strict_mode_is_obeyed(work, bits, scratch):
    # The kernel refuses strict mode to a process that has a filter, as those under `why` do.
    for launcher in ([], IN_MEMORY, IN_FILE, CHECKED):
        command = [*launcher, sandboxed(bits), "strict", "kill", work]
        assert outcome(scratch, *command) == (0, "done\n"), launcher


@pytest.mark.parametrize("how", ["prctl", "dlsym"])
def test_the_notice_of_a_failed_allocation_obeys_the_filter(how, scratch):
    assert_done_every_way(scratch, sandboxed(), how, "kill", "failure")


@pytest.mark.parametrize("how, work", [("libseccomp", "thread"), ("prctl", "mmap")])
def test_a_filter_that_allows_mmap_leaves_the_stacks(how, work, scratch):
    command = ["--", sandboxed(), how, "kill", work]
    memwalk("heap", "--by", "stack", "-o", scratch / "heap.json", *command)
    groups = report("heap", scratch / "heap.json")["groups"]
    assert any(each["blocks"] >= 100000 and len(each["stack"]) > 1 for each in groups)


def test_a_file_goes_on_under_a_filter_that_allows_it(scratch):
    assert outcome(scratch, *IN_FILE, sandboxed(), "only", "kill", "thread") == (0, "done\n")
    heap = report("heap", scratch / "run.stacks")
    assert heap["complete"] and heap["used"]["blocks"] >= 400000


def test_a_filter_that_stops_the_recording_is_named(scratch):
    assert_done_every_way(scratch, sandboxed(), "prctl", "kill", "grow")
    heap, leaks = report("heap", scratch / "run.stacks"), report("leaks", scratch / "leaks.json")
    assert not heap["complete"] and "seccomp filter" in warnings_of(heap)
    assert leaks["complete"] and "seccomp filter" in warnings_of(leaks)


def test_a_filter_from_before_the_exec_is_obeyed(scratch):
    sandbox = [sandboxed(), "only", "kill", "exec"]
    threaded = [build("recorded.cpp", "-m64"), "peak"]
    for launcher in (IN_MEMORY, IN_FILE, CHECKED):
        assert outcome(scratch, *launcher, *sandbox, *threaded) == (0, "")
        assert outcome(scratch, *sandbox, *launcher, *threaded) == (0, "")
    assert "seccomp filter" in warnings_of(report("heap", scratch / "run.stacks"))
    assert "seccomp filter" in warnings_of(report("leaks", scratch / "leaks.json"))


WAYS = "default sigaction once signal ignored reset blocked threads raw handler".split()


def assert_as_bare(scratch, program, way, damage, event):
    bare = outcome(scratch, program, way, "true", event)
    assert "after the damage" in bare[1]
    assert outcome(scratch, *IN_FILE, program, way, damage, event) == bare, (damage, event)
    if damage == "true" and event in ("none", "sigkill"):
        heap = report("heap", scratch / "run.stacks")
        assert heap["complete"] and 5050 in [group["requested"] for group in heap["groups"]]


@both_sizes
@pytest.mark.parametrize("way", WAYS)
def test_sigbus_is_the_programs_own_with_truncation_and_without(way, bits, scratch):
    for damage in ("true", ": > run.stacks"):
        for event in ("none", "fault", "kill", "exec"):
            assert_as_bare(scratch, build("bus_errors.c", f"-m{bits}"), way, damage, event)


@pytest.mark.parametrize(
    "damage",
    [
        "truncate -s 100 run.stacks",
        "truncate -s 8192 run.stacks",
        "cp run.stacks run.stacks.1 && truncate -s 0 run.stacks",
        "truncate -s 0 run.stacks && truncate -s 10M run.stacks",
        "yes 2>&- | head -c 3000000 > run.stacks",
    ],
)
@pytest.mark.parametrize("way", ["default", "threads"])
def test_any_damage_to_the_file_is_survived(way, damage, scratch):
    assert_as_bare(scratch, build("bus_errors.c", "-m64"), way, damage, "none")
    if "8192" in damage:
        heap = report("heap", scratch / "run.stacks")
        assert not heap["complete"] and "truncated" in warnings_of(heap)
    if "yes" in damage and way == "default":
        assert (scratch / "run.stacks").read_bytes() == b"y\n" * 1500000


@pytest.mark.parametrize("way", ["sigaction", "threads"])
def test_truncation_is_survived_on_the_oldest_glibc(way, scratch):
    program = build_on_glibc("bus_errors.c", "2.17")
    assert_as_bare(scratch, program, way, ": > run.stacks", "fault")


@pytest.mark.parametrize("way", WAYS)
def test_kill_9_leaves_a_whole_file_whatever_is_done_with_sigbus(way, scratch):
    assert_as_bare(scratch, build("bus_errors.c", "-m64"), way, "true", "sigkill")


def test_exec_leaves_alone_a_file_that_has_taken_the_recordings_name(scratch):
    script = "mv run.stacks moved; echo mine > run.stacks; exec cat run.stacks"
    assert outcome(scratch, *IN_FILE, "/bin/sh", "-c", script) == (0, "mine\n")


@pytest.mark.parametrize("call", ["libc.execveat(-100, *exec, 0)", "libc.syscall(59, *exec)"])
def test_the_recording_follows_the_other_ways_to_exec(call, scratch):
    script = f"""import ctypes
libc, words = ctypes.CDLL(None), (ctypes.c_char_p * 2)(b"true")
exec = b"/bin/true", words, None
{call}
exit(1)"""
    assert outcome(scratch, *IN_FILE, tool("python3"), "-c", script) == (0, "")
    heap = report("heap", scratch / "run.stacks")
    assert heap["complete"] and heap["target"]["program"] == "true"


# Allocates until the recording must have grown, each time that it is asked.
GROWER = """import sys
kept = []
while True:
    print("{}", flush=True)
    sys.stdin.readline() or sys.exit()
    kept += [bytes(1000) for _ in range(40000)]"""


def assert_every_report_tells(process, cause, remedy):
    rules = process.directory / "rules"
    rules.write_text("leak:some_function\n")
    snapshot = process.snapshot()
    for arguments, is_complete in [
        (["heap", process.pid, "--by", "size"], True),
        (["map", process.pid], True),
        (["leaks", process.pid, "--suppressions", rules], False),
        (["why", process.pid], False),
        (["why", snapshot], False),
    ]:
        answer = report(*arguments, status=None)
        assert cause in warnings_of(answer) and remedy in warnings_of(answer), arguments
        assert answer["complete"] == is_complete, arguments
    assert cause in warnings_of(json.loads(memwalk(process.pid, "--json").stdout))
    assert cause in refusal("heap", process.pid, "--by", "stack")


def test_every_report_tells_of_a_truncated_file(start, scratch):
    process = start(*IN_FILE, tool("python3"), "-c", GROWER)
    process.await_idle()
    os.truncate(scratch / "run.stacks", 0)
    assert "truncated" in refusal("heap", process.pid, "--by", "stack")
    process.ask(), process.await_idle()
    assert_every_report_tells(process, "truncated", "log rotation")


@both_sizes
def test_errno_is_left_alone(bits, scratch):
    for launcher in ([], IN_MEMORY, IN_FILE, CHECKED, WATCHED):
        assert outcome(scratch, *launcher, build("prints_errno.c", f"-m{bits}")) == (0, "0 0\n")


@pytest.mark.parametrize("error", [errno.EINTR, errno.EOPNOTSUPP])
def test_a_recording_grows_without_fallocate(error, scratch):
    script = "my @all = map { 'x' x 100 } 1 .. 200000; print qq(done\\n)"
    command = [build("no_fallocate.c"), error, *IN_FILE, tool("perl"), "-e", script]
    assert outcome(scratch, *command) == (0, "done\n")
    heap = report("heap", scratch / "run.stacks")
    assert heap["complete"] and heap["totals"]["calls"] > 200_000


def on_small_disk(scratch, size):
    private = [tool("unshare"), "--map-root-user", "--mount"]
    need(subprocess.run([*private, "true"]).returncode == 0, "user namespaces")
    (scratch / "disk").mkdir()
    script = f'mount -t tmpfs -o size={size} none {scratch}/disk && exec "$@"'
    return [*private, "sh", "-c", script, "sh", MEMWALK, "run", "-o", scratch / "disk/file", "--"]


def test_every_report_tells_of_a_full_disk(start, scratch):
    process = start(*on_small_disk(scratch, 4 * MIB), tool("python3"), "-c", GROWER)
    process.ask(), process.await_idle()
    cause = os.strerror(errno.ENOSPC)[1:]
    assert_every_report_tells(process, cause, "Make room")
    file = shutil.copy(f"/proc/{process.pid}/root{scratch}/disk/file", scratch)
    for answer in (report("heap", file), report("diff", file, file)):
        assert not answer["complete"]
        assert cause in warnings_of(answer) and "Make room" in warnings_of(answer)


def test_a_disk_that_is_full_from_the_start_is_told_of_at_once(scratch):
    command = [*on_small_disk(scratch, 4096), "echo", "ran"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == "ran\n" and "in memory only. Make room" in result.stderr
