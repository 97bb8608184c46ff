"""How a process died, and who damaged its heap. Each target prints the block that is to blame."""

import json
import os
import subprocess

import pytest
from harness import (
    MEMWALK,
    build,
    build_on_glibc,
    memwalk,
    report,
    system_library,
)

NAME = "Bartholomew Featherstonehaugh the Third"
OTHER_GLIBCS = ["2.12", "2.28", "2.39", "sid"]


def program(*flags):
    return build("crash.c", "-g", *flags, strip=False)


def words(*arguments, **options):
    return " ".join(memwalk(*arguments, **options).stdout.split())


def functions_of(stack):
    return [frame["function"] for frame in stack]


@pytest.fixture
def crash(start):
    """Gives the core that the kernel writes, and the block to blame."""

    def run(*command, **options):
        process = start(*command, **options)
        process.popen.wait()
        return process.kernel_core(), process.said["culprit"]

    return run


@pytest.fixture
def run(scratch):
    """Gives the report on a command, and the block to blame."""

    def run_command(verb, *command, options=()):
        path = scratch / "report.json"
        arguments = [verb, "-o", path, "--force", *options, "--", *command]
        said = memwalk(*arguments, status=None, cwd=scratch, stdin=subprocess.DEVNULL).stdout
        return json.loads(path.read_text()), json.loads(said)["culprit"] if said else None

    return run_command


def only_damage(answer, kind, culprit):
    (damage,) = answer["damage"]
    assert (damage["kind"], damage["suspect"]["address"]) == (kind, culprit)
    return damage


def dangling_names(suspect):
    return [(pointer["name"], pointer["holder"]) for pointer in suspect["dangling"]]


@pytest.mark.parametrize("how", ["top", "next"])
@pytest.mark.parametrize("where", ["in-main", "in-thread"])
def test_an_overflow_names_the_block_its_type_and_its_holder(crash, how, where):
    core, culprit = crash(program(), how, where)
    answer = report("overview", core)
    assert answer["death"] == report("why", core)["death"]
    assert answer["damage"] == report("heap", core)["damage"]
    damage = only_damage(answer, "overflow", culprit)
    suspect = damage["suspect"]
    assert (suspect["bytes"], suspect["type"], suspect["holder"]) == (
        24,
        "struct user",
        "currentUser in crash",
    )
    assert damage["overrun"]["least"] == 4 + len(NAME) + 1 - 24

    screen = words(core)
    assert f"): it died of {answer['death']['signal']} " in screen[:80]
    assert f"Inferred: the program wrote past the end of the block at {culprit}" in screen
    assert "-fsanitize=address" in screen
    assert "Nothing stands out" not in screen and "may be all that is wrong" not in screen


def test_the_bytes_are_shown_only_on_request(crash, scratch):
    core, _ = crash(program(), "top")
    for verb in ["overview", "heap", "leaks"]:
        assert NAME[20:] not in words(verb, core) + words(verb, core, "--json")
        assert report(verb, core, "--show-contents")["damage"][0]["contents"] == NAME[20:]
    memwalk(core, "--show-contents", "-o", scratch / "page.html")
    page = (scratch / "page.html").read_text()
    assert all(part in page for part in ["It died of SIGABRT", "corrupted top size", NAME[20:]])


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-m32"], ["-static"]], ids="".join)
def test_a_double_free_names_the_pointers_that_dangle(crash, flags):
    core, culprit = crash(program(*flags), "double")
    answer = report("overview", core)
    death = answer["death"]
    assert (death["signal"], death["reason"]) == ("SIGABRT", "double-free")
    assert (death["call"]["function"], death["call"]["pointer"]["address"]) == ("free", culprit)
    suspect = only_damage(answer, "double-free", culprit)["suspect"]
    assert suspect["type"] == "struct user"
    assert dangling_names(suspect) == [
        ("currentUser", None),
        ("struct session.owner", "session in crash"),
    ]


@pytest.mark.parametrize("release", OTHER_GLIBCS)
@pytest.mark.parametrize("how, kind", [("double", "double-free"), ("next", "overflow")])
def test_other_releases_of_glibc(run, release, how, kind):
    answer, culprit = run("overview", build_on_glibc("crash.c", release), how)
    only_damage(answer, kind, culprit)


def test_a_recording_says_where_the_block_was_allocated_and_freed(run, crash, scratch):
    answer, culprit = run("leaks", program(), "double")
    env = {"ASAN_OPTIONS": "disable_coredump=0"}
    core, other = crash(MEMWALK, "run", "--", program(), "double", env=env)
    for each, block in [(answer, culprit), (report("overview", core), other)]:
        suspect = only_damage(each, "double-free", block)["suspect"]
        assert functions_of(suspect["allocated_at"])[0] == "makeUser"
        assert functions_of(suspect["freed_at"]) == ["dropUser"]
    assert "It was freed at: dropUser (crash.c:" in words(scratch / "report.json")

    answer, culprit = run("leaks", program(), "top")
    suspect = only_damage(answer, "overflow", culprit)["suspect"]
    assert (suspect["requested"], functions_of(suspect["allocated_at"])[0]) == (24, "makeUser")


def test_a_write_after_free_is_traced_to_the_block_that_was_handed_out_again(crash):
    core, culprit = crash(program(), "stale")
    assert not only_damage(report("overview", core), "write-after-free", culprit)["suspect"][
        "freed"
    ]


@pytest.mark.parametrize("library", [None, "libtcmalloc_minimal.so.4", "libmimalloc.so.2"])
@pytest.mark.parametrize("source", ["pid", "snapshot"])
def test_a_write_after_free_in_a_live_process(start, library, source):
    env = {"LD_PRELOAD": system_library(library)} if library else {}
    process = start(program(), "stale-and-wait", env=env)
    process.await_idle()
    answer = report("overview", process.view(source))
    assert "death" not in answer
    suspect = only_damage(answer, "write-after-free", process.said["culprit"])["suspect"]
    assert suspect["type"] == "struct user" and ("currentUser", None) in dangling_names(suspect)


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libmimalloc.so.2"])
def test_a_double_free_that_the_allocator_lets_pass(run, library):
    command = ["env", f"LD_PRELOAD={system_library(library)}", program(), "double-apart"]
    answer, culprit = run("heap", *command)
    only_damage(answer, "double-free", culprit)


@pytest.mark.parametrize("library", ["libtcmalloc_minimal.so.4", "libmimalloc.so.2"])
def test_an_overflow_into_a_free_block_that_has_no_header(run, library):
    command = ["env", f"LD_PRELOAD={system_library(library)}", program(), "into-free"]
    answer, culprit = run("heap", *command)
    only_damage(answer, "overflow", culprit)


@pytest.mark.parametrize(
    "how, kind", [("double", "double-free"), ("overflow-and-wait", "overflow")]
)
def test_musl(run, how, kind):
    answer, culprit = run("heap", build("crash.c", compiler="musl-gcc"), how)
    only_damage(answer, kind, culprit)


def test_the_walk_goes_on_past_a_broken_header(start):
    process = start(program(), "overflow-and-wait")
    process.await_idle()
    heap = report("heap", process.pid)
    damage = only_damage(heap, "overflow", process.said["culprit"])
    (large,) = (group for group in heap["groups"] if group["bytes"] == 2008 * group["blocks"])
    assert (large["blocks"], heap["zones"][0]["unread"], damage["overrun"]["most"]) == (
        63,
        2016,
        2016,
    )


@pytest.mark.parametrize(
    "how, place, kind",
    [
        ("free-stack", "stack", "invalid-free"),
        ("free-global", "global", "invalid-free"),
        ("free-inside", "inside-block", "invalid-free"),
        ("free-by-realloc", "inside-block", "invalid-free"),
        ("free-large-twice", "freed-block", "double-free"),
    ],
)
def test_the_pointer_that_free_refused(run, how, place, kind):
    answer, culprit = run("overview", program(), how)
    call, (damage,) = answer["death"]["call"], answer["damage"]
    assert call["function"] == ("realloc" if "realloc" in how else "free")
    assert (call["pointer"]["kind"], damage["kind"]) == (place, kind)
    assert (damage["suspect"] or {}).get("address") == (culprit if "block" in place else None)


@pytest.mark.parametrize(
    "how, kind",
    [
        ("null", "near-null"),
        ("unmapped", "unmapped"),
        ("no-address", "unknown"),
        ("read-only", "read-only"),
        ("no-access", "no-access"),
        ("short-file", "past-file"),
        ("freed", "freed-block"),
        ("past-block", "past-block"),
    ],
)
def test_what_the_faulting_address_is(crash, run, how, kind):
    core, culprit = crash(program(), "fault-" + how)
    for answer, block in [
        (report("overview", core), culprit),
        run("leaks", program(), "fault-" + how),
    ]:
        fault = answer["death"]["fault"]
        assert (fault["kind"], answer["damage"]) == (kind, [])
        assert "read_from" not in answer["death"]
        assert (fault["block"] or {}).get("address") == (block if "block" in kind else None)


def test_a_pointer_that_was_read_from_a_freed_block(run):
    source = run("leaks", program(), "read-after-free")[0]["death"]["read_from"]
    assert (source["type"], functions_of(source["freed_at"])[0]) == ("struct session", "damageHeap")
    assert ("session", None) in dangling_names(source)


@pytest.mark.parametrize("where", ["in-main", "in-thread", "handled"])
def test_a_stack_overflow_names_the_recursion(run, where):
    death = run("overview", "prlimit", "--stack=1048576", program(), "recursion", where)[0]["death"]
    recursion = death["recursion"]
    assert (death["fault"]["kind"], sorted(recursion["functions"])) == (
        "stack-guard",
        ["ping", "pong"],
    )
    assert recursion["frames"] == pytest.approx(1048576 / 128, rel=0.15)


def test_a_call_to_jit_code_that_has_gone(run, scratch):
    death = run("overview", program(), "gone-code", options=["--jit-log", scratch / "code.map"])[0][
        "death"
    ]
    assert (death["fault"]["kind"], death["fault"]["name"]) == ("gone-code", "Shop::checkout")
    assert "callGoneCode" in functions_of(death["stack"])


def test_a_signal_from_outside_is_no_crash(start):
    answer = report("overview", start(build("plant.c"), "busy", 2).kernel_core())
    assert (answer["death"]["sender"], answer["damage"]) == (os.getpid(), [])
