"""`why -- COMMAND`: each way of running short gets its cause, and the command runs as alone."""

import json
import os
import pty
import resource
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    MEMWALK,
    MIB,
    SANITIZED,
    TARGETS,
    build,
    build_on_glibc,
    limited,
    memwalk,
    need,
    refusal,
    report,
    system_library,
    status_field,
    tool,
    wait_until,
)

ENOMEM_MODES = {
    "as": ("malloc", "rlimit-as"),
    "as-mremap": ("mremap", "rlimit-as"),
    "data": ("mmap", "rlimit-data"),
    "data-mprotect": ("mprotect", "rlimit-data"),
    "map-count": ("mprotect", "max-map-count"),
    "overcommit": ("mmap", "overcommit"),
    "frag32": ("mmap", "address-space"),
    "hole": ("mprotect", "unmapped-range"),
    "memlock": ("mmap", "rlimit-memlock"),
    "brk": ("brk", "brk-blocked"),
    "thread": ("pthread_create", "rlimit-as"),
    "negative": ("malloc", "absurd-size"),
}


@pytest.fixture
def why(scratch):
    def run(*command, options=(), **more):
        path = scratch / "why.json"
        result = memwalk(
            "why", "-o", path, *options, "--", *command, status=None, cwd=scratch, **more
        )
        answer = json.loads(path.read_text())
        assert answer["status"] == result.returncode
        return answer

    return run


def decisive(answer):
    return answer["failures"][answer["decisive"]]


def functions(failure):
    return [frame["function"] for frame in failure["stack"]]


def under(limit, *command):
    return ["bash", "-c", f'ulimit -c 0 {limit} && exec "$@"', "-", *command]


def wanting(*flags):
    return build("wanting.c", "-rdynamic", *flags)


@pytest.mark.parametrize("mode", ENOMEM_MODES)
@pytest.mark.parametrize("flags", [[], ["-m32"], ["-static"], ["-m32", "-static"]])
def test_every_mode_of_enomem(why, mode, flags):
    answer = why(build("enomem.c", *flags), mode)
    call, cause = ENOMEM_MODES[mode]
    is_static = "-static" in flags
    if mode == ("overcommit" if "-m32" in flags else "frag32") or (
        is_static and mode == "negative"
    ):
        assert answer["failures"] == []
        return
    need(answer["status"] != 77, "a machine that can show this mode")
    (failure,) = answer["failures"]
    assert (failure["cause"], failure["role"], answer["status"]) == (cause, "fatal", 1)
    assert failure["call"] == call or (is_static and failure["call"] == "mmap")
    assert len(failure["stack"]) >= 3
    if failure["limit"]:
        assert failure["limit"]["used"] + failure["asked"] > failure["limit"]["max"]
    if cause in ("rlimit-as", "rlimit-data", "max-map-count"):
        assert sum(user["amount"] for user in failure["users"]) == failure["limit"]["used"]


@pytest.mark.parametrize("mode", ["as", "data"])
def test_the_remedy_can_be_copied(why, mode):
    command = [tool("python3"), "-c", "bytearray(300 << 20)"]
    failure = decisive(why(*under("-v 200000" if mode == "as" else "-d 200000", *command)))
    assert failure["cause"] == "rlimit-" + mode and failure["bytes"] >= 300 * MIB
    assert why(*under(failure["remedies"][0].removeprefix("ulimit "), *command))["status"] == 0


def check_collector(answer):
    failure = decisive(answer)
    assert (answer["status"], failure["call"], failure["cause"]) == (134, "mprotect", "rlimit-data")
    notes = " ".join(failure["notes"])
    assert "200 MiB of it is one malloc block that was never touched" in notes
    assert "taking back" in notes and "collecting more often hurts" in notes
    return failure


QUIET_MONO = {**os.environ, "MONO_DEBUG": "no-gdb-backtrace"}


def test_gc_remap_with_libgc(why):
    system_library("libgc.so")
    program = build("gc_remap.c", "-lgc")
    check_collector(why(*under("", program)))
    assert why(program, "none")["decisive"] is None


def test_gc_remap_in_mono(why):
    library = build("gc_remap.c", "-shared", "-fPIC", "-DIN_MONO")
    command = under("", "env", f"LD_PRELOAD={library}", tool("mono-boehm"))
    assert "GC_remap" in functions(check_collector(why(*command, env=QUIET_MONO)))


def test_gc_remap_in_plain_csharp(why, scratch):
    subprocess.run([tool("mcs"), TARGETS / "Remap.cs", f"-out:{scratch}/Remap.exe"], check=True)
    command = [tool("mono-boehm"), "Remap.exe"]
    assert "GC_remap" in functions(
        check_collector(why(*under("-d 280000", *command), env=QUIET_MONO))
    )
    assert memwalk("why", "--", *command, cwd=scratch).stderr.count("\n") == 1


HOGS = {
    "python3": ["-c", "a = []\nwhile True: a.append(bytes(1 << 20))"],
    "node": ["-e", "for (a = [];;) a.push(Buffer.allocUnsafeSlow(1 << 24))"],
    "java": ["-Xms2g", "-Xmx2g", "-version"],
}


@pytest.mark.parametrize("name", HOGS)
@pytest.mark.parametrize("flag, cause", [("-v", "rlimit-as"), ("-d", "rlimit-data")])
def test_real_runtimes(why, name, flag, cause):
    answer = why(*under(f"{flag} 400000", tool(name), *HOGS[name]))
    assert answer["status"] != 0
    assert (decisive(answer)["cause"], decisive(answer)["role"]) == (cause, "fatal")
    assert not any("VMError" in (name or "") for name in functions(decisive(answer)))


@pytest.mark.parametrize("flags", [[], ["-m32"]])
def test_every_call_of_the_malloc_family(why, flags):
    answer = why(wanting(*flags), "every-call")
    found = [(each["call"], each["cause"], each["role"]) for each in answer["failures"]]
    calls = ["calloc", "calloc", "realloc", "memalign", "aligned_alloc", "valloc", "posix_memalign"]
    causes = ["rlimit-as", "absurd-size"] + ["rlimit-as"] * 5
    assert found == [(call, cause, "survived") for call, cause in zip(calls, causes)]


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_the_programs_own_allocator_is_kept(why, library):
    command = [
        "env",
        f"LD_PRELOAD={system_library(library)}",
        tool("python3"),
        "-c",
        "bytearray(900 << 20)",
    ]
    failure = decisive(why(*under("-v 600000", *command)))
    assert (failure["call"], failure["cause"]) == ("malloc", "rlimit-as")
    assert any(user["owner"][:8] == library[3:11] for user in failure["users"])


@pytest.mark.parametrize("call", ["munmap", "madvise"])
def test_calls_that_split_a_mapping(why, call):
    answer = why(wanting(), "split", "munmap" if call == "munmap" else "advise")
    need(answer["status"] != 77, "a vm.max_map_count below two million")
    assert (decisive(answer)["call"], decisive(answer)["cause"]) == (call, "max-map-count")


@pytest.mark.parametrize(
    "mode, call, cause",
    [
        ("fork", "fork", "rlimit-nproc"),
        ("thread", "pthread_create", "rlimit-nproc"),
        ("mlock", "mlock", "rlimit-memlock"),
    ],
)
def test_as_an_ordinary_user(why, scratch, as_nobody, mode, call, cause):
    failure = decisive(why(shutil.copy(wanting(), scratch), mode, **as_nobody))
    assert (failure["call"], failure["cause"]) == (call, cause)
    assert "main" in functions(failure)


def test_alike_failures_of_two_callers_stay_apart(why):
    first, second = why(*under("", wanting(), "twice"))["failures"]
    assert (functions(first)[1], first["role"]) == ("wantOptionally", "survived")
    assert (functions(second)[1], second["role"]) == ("wantBadly", "fatal")
    assert second["limit"]["used"] - first["limit"]["used"] >= 40 * MIB


def test_a_crash_outranks_a_later_failure_of_a_process_that_was_told_to_stop(why):
    stopped = "import os\\ntry: bytearray(1 << 30)\\nfinally: os.kill(os.getpid(), 15)"
    answer = why(*under("-v 300000", "bash", "-c", f"{wanting()} twice; python3 -c $'{stopped}'"))
    assert decisive(answer)["program"] == "wanting" and answer["failures"][-1]["role"] == "survived"


@pytest.mark.parametrize("flag, cause", [("-v", "rlimit-as"), ("-d", "rlimit-data")])
def test_a_program_too_large_to_start(why, flag, cause):
    failure = decisive(why(*under(f"{flag} 100000", build("vast.c"))))
    assert (failure["call"], failure["cause"], failure["role"]) == ("execve", cause, "fatal")


def test_two_limits_at_once_get_one_remedy(why):
    command = [tool("python3"), "-c", "bytearray(300 << 20)"]
    (remedy,) = decisive(why(*under("-v 200000 -d 200000", *command)))["remedies"]
    assert why("bash", "-c", remedy + '; exec "$@"', "-", *command)["status"] == 0
    assert "-v" in remedy and "-d" in remedy


def await_end_of_command(process):
    """memwalk relays SIGUSR1 while the command lives. After that it catches only a few signals."""

    def waits_for_daemons():
        caught = int(status_field(process.popen.pid, "SigCgt"), 16) << 1
        return caught >> signal.SIGTERM & 1 and not caught >> signal.SIGUSR1 & 1

    wait_until(waits_for_daemons)


def test_giving_up_on_a_daemon_still_gives_the_report(start):
    script = f"sleep 99 & {wanting()} probes-then-death; echo {{}}"
    process = start(MEMWALK, "why", "--", "sh", "-c", script, stderr=subprocess.PIPE)
    await_end_of_command(process)
    process.popen.terminate()
    assert "malloc of 100 MiB failed" in process.popen.stderr.read()


def test_what_no_rule_explains_is_unknown(why):
    answer = why(wanting(), "unexplained")
    need(answer["status"] == 1, "a machine with no gigabyte of huge pages to spare")
    assert decisive(answer)["cause"] == "unknown" and "mappings: " in decisive(answer)["reason"]


def test_probes_are_folded_and_ranked_below_the_death(why):
    healthy = memwalk("why", "--", wanting(), "probes").stderr
    assert healthy.count("\n") == 1 and "harmless probes" in healthy
    answer = why(wanting(), "probes-then-death")
    *probes, last = answer["failures"]
    assert {probe["role"] for probe in probes} == {"harmless"} and len(probes) <= 4
    assert sum(probe["count"] for probe in probes) >= 200
    assert last == decisive(answer) and functions(last)[0] == "wantBlock"
    assert (last["bytes"], last["system_call"]) == (100 * MIB, "mmap")
    assert last["system_call_bytes"] == 100 * MIB + 4096


@pytest.mark.parametrize(
    "mode, limit, cause",
    [
        ("overflow", "-s 1024", "rlimit-stack"),
        ("overflow", "-s 100000 -v 30000", "rlimit-as"),
        ("thread-overflow", "-s 1024", "rlimit-stack"),
    ],
)
def test_stack_overflow(why, mode, limit, cause):
    failure = decisive(why(*under(limit, wanting(), mode)))
    assert (failure["call"], failure["errno"], failure["cause"]) == ("stack", None, cause)
    assert functions(failure)[:3] == ["recurse"] * 3


@pytest.mark.parametrize("script", ["{} null", "kill -KILL $$", "exit 3"])
def test_other_deaths_are_not_blamed_on_memory(why, script):
    answer = why(*under("", "sh", "-c", script.format(wanting())))
    assert answer["status"] != 0 and answer["failures"] == []


def test_save_keeps_the_moment_of_the_failure(why, scratch):
    answer = why(
        *under("", "sh", "-c", f"{wanting()} untouched; true"), options=["--save", "at-%p"]
    )
    failure = decisive(answer)
    assert (answer["status"], failure["status"], failure["program"]) == (0, 134, "wanting")
    saved = scratch / f"at-{failure['pid']}"
    assert report("why", saved, "--size", "20M")["request"]["cause"] == "rlimit-data"
    assert report("heap", saved)["used"]["bytes"] >= 200 * MIB
    occasion = report("why", saved)["occasion"]
    assert "rlimit-data" in occasion["text"] and functions(occasion)[0] == "wantBlock"
    assert "--force" in refusal("why", "--save", saved, "--", "true")


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer cannot run under a memory limit")
@pytest.mark.parametrize("most", [40, 200])
def test_when_the_limit_binds_memwalk_too(why, most):
    script = "a = []\nwhile True: a.append(bytearray(1 << 20))"
    failure = decisive(
        why(tool("python3"), "-c", script, preexec_fn=limited(resource.RLIMIT_AS, most * MIB))
    )
    assert failure["cause"] == "rlimit-as" and failure["users"] and failure["stack"]


@pytest.mark.parametrize("preload", [{}, {"LD_PRELOAD": "libm.so.6"}])
def test_the_environment_streams_and_children_are_the_commands_own(preload):
    environment = {"PATH": "/usr/bin", "ASAN_OPTIONS": "verify_asan_link_order=0", **preload}
    command = ["sh", "-c", "cat; env | grep -v LSAN_OPTIONS | sort; (exit 5); echo $?; exit 7"]
    alone = subprocess.run(command, input="x", env=environment, capture_output=True, text=True)
    watched = memwalk("why", "--", *command, input="x", env=environment, status=7)
    assert watched.stdout == alone.stdout
    assert watched.stderr.count("\n") == 1 and watched.stderr.endswith("no allocation failed\n")
    assert "not on the PATH" in refusal("why", "--", "no-such-program", status=127)


def test_an_asan_build_neither_hangs_nor_changes(why):
    answer = why(build("wanting.c", "-fsanitize=address"), "nothing")
    assert (answer["status"], answer["decisive"]) == (0, None)


def test_old_glibc_loads_the_library(why):
    failure = decisive(why(build_on_glibc("wanting.c", "2.17"), "probes-then-death"))
    assert failure["call"] == "malloc"


def test_a_daemon_keeps_memwalk_waiting_and_dies_with_it(start):
    process = start(MEMWALK, "why", "--", "sh", "-c", 'sleep 99 & echo "{\\"pid\\":$!}"')
    await_end_of_command(process)
    wait_until(lambda: status_field(process.popen.pid, "State") == "S")
    assert process.popen.poll() is None
    process.popen.kill()
    wait_until(lambda: not os.path.exists(f"/proc/{process.pid}/exe"))


def last_descendant(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return last_descendant(children[-1]) if children else pid


def test_ctrl_z_fg_and_ctrl_c():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe("bash", ["bash", "--norc", "-i"], {"PATH": "/usr/bin", "PS1": "ready>"})
    screen = b""

    def type_and_expect(keys, text):
        nonlocal screen
        os.write(terminal, keys)
        while text not in screen:
            assert select.select([terminal], [], [], 20)[0], screen
            screen += os.read(terminal, 4096)
        screen = screen.split(text, 1)[1]

    try:
        type_and_expect(f"{MEMWALK} why -- sh -c 'tr a-z A-Z; true'\nfirst\n".encode(), b"FIRST")
        type_and_expect(b"\x1a", b"Stopped")
        # Until tr has stopped too, it could read the next line.
        wait_until(lambda: status_field(last_descendant(pid), "State") in "tT")
        type_and_expect(b"fg\nsecond\n", b"SECOND")
        type_and_expect(b"\x03", b"no allocation failed")
        type_and_expect(b"echo is $?\n", b"is 130")
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(terminal)


def test_a_failure_that_cannot_be_examined_is_not_passed_over(why, scratch, as_nobody):
    script = "import ctypes; ctypes.CDLL(None).prctl(4, 0); bytearray(1 << 50)"  # PR_SET_DUMPABLE
    answer = why(tool("python3"), "-c", script, **as_nobody)
    assert not answer["complete"] and "not dumpable" in answer["warnings"][0]
