"""`jit record` with the real runtimes, memwalk/jit.h, and JIT names in `map` and `why`."""

import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import jit_programs
import pytest
import sdk
from harness import (
    GLIBCS,
    MEMWALK,
    ROOT,
    build,
    limited,
    memwalk,
    need,
    refusal,
    report,
    tool,
    wait_until,
)
from jit_programs import assembly, rounds_of


def listing(log):
    return json.loads(memwalk("jit", "list", log, "--json").stdout)


@pytest.fixture
def record(scratch):
    """Returns the command's output and the log's methods, and sees that nothing else is left."""

    def run(*command, env=None, **options):
        before = set(scratch.iterdir())
        env = {**os.environ, "TMPDIR": str(scratch), **(env or {})}
        arguments = ["jit", "record", "-o", "log", "--", *command]
        result = memwalk(*arguments, cwd=scratch, env=env, **options)
        assert set(scratch.iterdir()) - before == {scratch / "log"}
        answer = listing(scratch / "log")
        assert answer["complete"]
        return result.stdout, answer["methods"]

    return run


def named(methods, name):
    return [each for each in methods if re.search(rf"\b{name}\b", each["name"])]


def outlives(method, time):
    return method["unloaded"] is None or method["unloaded"] > time


@pytest.mark.parametrize("runtime", ["mono", "mono-boehm"])
def test_mono_domains(record, runtime):
    output, methods = record(*jit_programs.mono("domain", 3, runtime))
    rounds = rounds_of(output)
    assert len(rounds) == 3
    for number, (name, _, end) in enumerate(rounds):
        (method,) = named(methods, name)
        assert method["loaded"] < end < method["unloaded"]
        assert (method["domain"], method["ended"]) == (f"round{number}", "domain unloaded")
    assert not any(each["inferred"] for each in methods)


@pytest.mark.parametrize("runtime", ["mono", "mono-boehm"])
def test_mono_dynamic_methods(record, runtime):
    output, methods = record(*jit_programs.mono("dynamic", 8, runtime))
    endings = set()
    for name, _, end in rounds_of(output):
        (method,) = named(methods, name)
        assert method["loaded"] < end and outlives(method, end)
        endings.add(method["ended"])
    assert endings - {None} == {"collected"}


@pytest.mark.parametrize("runtime", ["mono", "mono-boehm"])
def test_monos_first_trampolines_are_logged(record, runtime):
    command = jit_programs.mono("dynamic", 1, runtime)
    _, methods = record(command[0], "--jitmap", *command[1:])
    (ours,) = named(methods, "start-up trampolines")
    monos_map = Path(f"/tmp/perf-{ours['pid']}.map")
    lines = [line.split() for line in monos_map.read_text().splitlines()]
    monos_map.unlink()
    generic = [line for line in lines if line[2].startswith("generic_trampoline_")]
    offsets = [int(start, 16) - int(ours["address"], 16) for start, *_ in generic]
    assert generic and ours["unloaded"] is None
    for offset, (_, size, _) in zip(offsets, generic):
        assert 0 <= offset <= ours["bytes"] - int(size, 16)


def test_java(record):
    output, methods = record(*jit_programs.java(6))
    # The last round's events may still be queued when the JVM exits.
    for name, begin, end in rounds_of(output)[:3]:
        bodies = [each for each in methods if each["name"] == f"{name}.work(I)I"]
        assert bodies and all(begin < each["loaded"] for each in bodies)
        assert any(outlives(each, end) for each in bodies)
    assert "unloaded" in {each["ended"] for each in named(methods, "work")}
    assert named(methods, "Interpreter")


def test_node(record):
    output, methods = record(*jit_programs.node(5))
    for name, begin, end in rounds_of(output):
        bodies = named(methods, name)
        assert bodies and all(begin < each["loaded"] for each in bodies)
        assert any(outlives(each, end) for each in bodies)
    assert named(methods, "InterpreterEntryTrampoline")


def test_a_node_worker_repeats_no_builtin(record):
    _, methods = record(tool("node"), "-e", "new worker_threads.Worker('', {eval: true})")
    assert not any(each["ended"] for each in named(methods, "ArrayPrototypePush"))
    assert named(methods, "ArrayPrototypePush")


def test_luajit_beside_the_programs_own_handler(record):
    output, methods = record(*jit_programs.luajit(50))
    own_map = Path(f"/tmp/perf-{methods[0]['pid']}.map")
    lines = own_map.read_text().splitlines()
    own_map.unlink()
    assert [line.split()[:2] for line in lines] == [
        [each["address"][2:], f"{each['bytes']:x}"] for each in methods
    ]
    for name, begin, end in rounds_of(output):
        (trace,) = named(methods, name)
        assert begin < trace["loaded"] < end < trace["unloaded"]
        assert trace["ended"] == "flushed"


HOT_LUA = "for i = 1, 1000 do end"
KILLED = {
    "node": "function hot() {} for (i = 0; i < 1e6; i++) hot(); process.kill(process.pid, 9)",
    "luajit": f"load('{HOT_LUA}', '=hot')() require('ffi').cdef('int raise(int)')"
    " require('ffi').C.raise(9)",
}


@pytest.mark.parametrize("runtime", KILLED)
def test_the_log_survives_the_commands_kill(record, runtime):
    flags = ["--always-sparkplug"] if runtime == "node" else []
    _, methods = record(tool(runtime), *flags, "-e", KILLED[runtime], status=137)
    assert named(methods, "hot")


def test_the_log_survives_our_kill(record, scratch):
    script = f"luajit -e '{HOT_LUA}'; until [ -e log ]; do :; done; kill -9 $PPID"
    env = {**os.environ, "TMPDIR": str(scratch)}
    memwalk("jit", "record", "-o", "log", "--", "sh", "-c", script, status=-9, cwd=scratch, env=env)
    assert len(listing(scratch / "log")["methods"]) == 1


def test_children_are_kept_apart_and_awaited(record):
    lua = f"{tool('luajit')} -e '{HOT_LUA}'"
    orphan = f"(while kill -0 $$; do :; done 2>/dev/null; {lua}) &"
    _, methods = record("sh", "-c", f"{lua}; {orphan} exit 3", status=3)
    assert len({each["pid"] for each in methods}) == len(methods) == 2


@pytest.mark.parametrize(
    "variable, value, command, expected",
    [
        ("LUA_INIT", "x = 'mine'", ["luajit", "-e", f"{HOT_LUA} print(x)"], "mine"),
        ("LUA_INIT", "@it's.lua", ["luajit", "-e", f"{HOT_LUA} print(x)"], "file"),
        ("NODE_OPTIONS", "--title=mine", ["node", "-p", "process.title"], "mine"),
        ("JAVA_TOOL_OPTIONS", "-XX:+PrintCommandLineFlags", ["java", "-version"], "-XX:"),
        ("MONO_ENV_OPTIONS", "-v", ["mono", "reuse", "dynamic", "0"], "Reuse:Main"),
    ],
)
def test_the_users_own_options_still_work(record, scratch, variable, value, command, expected):
    (scratch / "it's.lua").write_text("x = 'file'")
    words = [assembly("reuse_mono.cs") if word == "reuse" else word for word in command[1:]]
    output, methods = record(tool(command[0]), *words, env={variable: value})
    assert expected in output and methods


def test_without_root(record, as_nobody):
    assert len(record(tool("luajit"), "-e", HOT_LUA, **as_nobody)[1]) == 1


def test_no_runtime(scratch):
    result = memwalk("jit", "record", "-o", scratch / "%p.log", "--", "sh", "-c", "echo $$")
    assert "No runtime reported anything" in result.stderr
    assert (scratch / f"{result.stdout.strip()}.log").stat().st_mode & 0o777 == 0o600


def test_an_old_log_is_kept_unless_a_command_runs_with_force(scratch):
    log = scratch / "log"
    log.write_text("old")
    verb = ["jit", "record", "-o", log]
    assert "--force" in refusal(*verb, "--", "echo", "ran")
    assert "PATH" in refusal(*verb, "--force", "--", "no-such-program", status=127)
    assert "overwrite the log" in refusal(*verb, "--report", log, "--", "true", status=2)
    assert "command" in refusal(*verb, status=2)
    assert log.read_text() == "old"
    memwalk(*verb, "--force", "--", "true")
    assert log.read_text() == ""


def test_signals_reach_the_command(scratch):
    command = [MEMWALK, "jit", "record", "-o", scratch / "log", "--", "cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), b"ready\n")
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM


# Real-time signals queue, so a second copy is never merged with the first. The higher comes last.
COUNTS_SIGNALS = """
import signal
both = [signal.SIGRTMIN, signal.SIGRTMIN + 1]
signal.pthread_sigmask(signal.SIG_BLOCK, both)
while True:
    print(flush=True)
    signal.sigwaitinfo(both[1:])
    print(len(list(iter(lambda: signal.sigtimedwait(both, 0), None))), end="")
"""


def test_a_signal_reaches_the_command_once_however_it_is_sent(scratch):
    command = [MEMWALK, "jit", "record", "-o", "log", "--", tool("python3"), "-c", COUNTS_SIGNALS]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=scratch, start_new_session=True
    ) as process:

        def kill_by_name(pid, number):
            children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
            for each in [*children, pid]:
                if Path(f"/proc/{each}/comm").read_text() == "memwalk\n":
                    os.kill(int(each), number)

        def is_pending():
            return (
                "ShdPnd:\t0000000000000000" not in Path(f"/proc/{process.pid}/status").read_text()
            )

        try:
            process.stdout.readline()
            for send in [os.killpg, os.kill, kill_by_name, os.killpg]:
                send(process.pid, signal.SIGRTMIN)
                wait_until(lambda: not is_pending())
                os.kill(process.pid, signal.SIGRTMIN + 1)
                assert process.stdout.readline() == "1\n", send
        finally:
            process.terminate()


@pytest.mark.parametrize("agent", ["mono", "jvm", "node", "luajit"])
def test_glibc_2_17_has_all_that_an_agent_needs(agent):
    def symbols(which, *paths):
        return sdk.run(tool("nm"), "-D", "--just-symbols", which, *paths).split()

    old = GLIBCS / "2.17/lib"
    need(old.exists(), "glibc 2.17: run tests/fetch build")
    offered = symbols("--defined-only", old / "libc.so.6", old / "ld-linux-x86-64.so.2")
    needed = symbols("--undefined-only", sdk.RELEASE / f"runtime/{agent}.so")
    of_libc = {name for name in needed if not name.startswith(("mono_", "_ZN2v8"))}
    assert of_libc and of_libc <= {name.split("@")[0] for name in offered}


def calls(*flags):
    return sdk.build_annotated("jit_calls.c", *flags)


def logging_to(path):
    return {**os.environ, "MEMWALK_JIT_LOG": str(path)}


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
def test_each_call_of_the_header(scratch, bits):
    assert sdk.run(calls(bits), "calls") == "0\n"
    assert sdk.run(calls(bits), "calls", env=logging_to(scratch / "log")) == "1\n"
    first, second, moved = listing(scratch / "log")["methods"]
    assert (first["aliases"], first["domain"]) == (["other name"], "tenant")
    assert (first["ended"], moved["ended"]) == ("evicted", "unloaded")
    assert (second["name"], second["address"]) == ("second", "0x10010")
    assert (moved["name"], moved["address"]) == ("second", "0x10020")


def test_disabled_it_needs_no_library(scratch):
    headers = sorted(ROOT.glob("include/memwalk/*"))
    program = build("jit_calls.c", "-DMEMWALK_DISABLE", f"-I{ROOT / 'include'}", depends=headers)
    assert sdk.run(program, "calls", env=logging_to(scratch / "log")) == "0\n"
    assert not (scratch / "log").exists()


def test_fork_inherits_and_exec_ends(record):
    _, methods = record(calls("-m64"), "fork")
    parent = methods[0]["pid"]
    assert {(each["pid"] == parent, each["name"], not each["ended"]) for each in methods} == {
        (True, "inherited", True),
        (True, "parent's", True),
        (False, "inherited", False),
        (False, "child's", False),
        (False, "loaded", True),
    }


def test_threads_lose_no_record(record):
    assert len(record(calls("-m64"), "threads")[1]) == 2000


def test_a_file_in_the_place_of_ours_is_left_alone(scratch):
    sdk.run(calls("-m64"), "descriptors", env=logging_to("log"), cwd=scratch)
    assert (scratch / "own").read_bytes() == b""
    assert named(listing(scratch / "log")["methods"], "after")


def test_only_a_log_is_appended_to(scratch):
    (scratch / "core").write_bytes(b"\x7fELF and more")
    assert sdk.run(calls("-m64"), "calls", env=logging_to(scratch / "core")) == "0\n"
    assert (scratch / "core").read_bytes() == b"\x7fELF and more"


def test_a_log_that_cannot_be_written_does_no_harm(scratch):
    assert sdk.run(calls("-m64"), "calls", env=logging_to(scratch / "no/log")) == "0\n"
    small_files = limited(resource.RLIMIT_FSIZE, 4096)
    sdk.run(calls("-m64"), "threads", env=logging_to(scratch / "log"), preexec_fn=small_files)
    found = listing(scratch / "log")
    assert 0 < len(found["methods"]) < 2000
    assert not found["complete"] and "ulimit -f" in found["warnings"][0]


@pytest.mark.parametrize("finder", sdk.FINDERS)
def test_the_example(record, finder):
    output, methods = record(sdk.build_example("jit", finder) / "adders")
    assert output.endswith("10 + 3 = 13\n")
    lives = [(each["name"], each["ended"]) for each in methods]
    assert lives == [("add_1", "evicted"), ("add_2", "evicted"), ("add_3", None)]


def code_in_map(*arguments):
    rows = report("map", *arguments).get("jit_code", [])
    return {(each["name"], each["ambiguous"]) for each in rows}


def test_map_names_the_code_of_the_moment(start, scratch):
    log = scratch / "log"
    process = start(calls("-m64"), "wait", env=logging_to(log))
    assert code_in_map(process.pid, "--jit-log", log) == {("new", False)}
    assert code_in_map(process.snapshot(), "--jit-log", log) == {("old", True), ("new", True)}
    other = start(calls("-m64"), "wait")
    assert "has no process" in refusal("map", other.pid, "--jit-log", log)


def test_map_finds_a_perf_map_unless_it_is_stale(start):
    process = start(calls("-m64"), "wait")
    code = int(process.said["code"], 16)
    path = Path(f"/tmp/perf-{process.pid}.map")
    try:
        path.write_text(f"{code:x} 10 old\n{code:x} 10 new\n{code + 16:x} 10 sure\n")
        assert code_in_map(process.pid) == {("old", True), ("new", True), ("sure", False)}
        assert "2 of these overlap" in memwalk("map", process.pid).stdout
        os.utime(path, (0, 0))
        assert code_in_map(process.pid) == set()
    finally:
        path.unlink()


def stacks_of_remap(scratch, *options):
    command = ["sh", "-c", 'ulimit -d 280000; exec "$@"', "sh", tool("mono-boehm")]
    env = {**os.environ, "TMPDIR": str(scratch), "MONO_DEBUG": "no-gdb-backtrace"}
    arguments = ["why", "-o", "why.json", *options, "--", *command, assembly("Remap.cs")]
    memwalk(*arguments, status=None, cwd=scratch, env=env)
    failures = json.loads((scratch / "why.json").read_text())["failures"]
    return "\n".join(" ".join(str(at["function"]) for at in each["stack"]) for each in failures)


def test_why_names_the_csharp_above_gc_remap(scratch):
    assert re.search("GC_remap .*Remap:Fill .*Remap:Main", stacks_of_remap(scratch))
    assert not list(scratch.glob("memwalk-*"))


def test_why_picks_neither_of_two_names(scratch):
    (scratch / "map").write_text("1000 7fffffff0000 earlier\n1000 7fffffff0000 later\n")
    stacks = stacks_of_remap(scratch, "--jit-log", "map")
    assert "ambiguous: one of 2" in stacks and not re.search("earlier|later", stacks)
