"""The allocation stack of every block: run, and what the other verbs make of its recording."""

import csv
import gzip
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest
import sdk
from harness import (
    MEMWALK,
    MIB,
    ROOT,
    TARGETS,
    build,
    build_once,
    limited,
    memwalk,
    refusal,
    report,
    report_at_exit,
    system_library,
    tool,
)

KINDS = {
    "Leak_DefinitelyLost": "definite",
    "Leak_IndirectlyLost": "indirect",
    "Leak_PossiblyLost": "possible",
}
LOSERS = {"inlined_helper": 3, "strdup": 1, "lose_grown": 1, "make_link": 1, "hold_past_end": 1}
SAMPLE = ROOT / "tests/samples/recording-1.gz"


def with_symbols(source="origins.c", *flags):
    compiler = "g++" if source.endswith(".cpp") else "gcc"
    command = [tool(compiler), "-O2", "-g", "-w", *flags, TARGETS / source]
    return build_once(
        source.split(".")[0],
        [command, (TARGETS / source).read_bytes()],
        lambda program: subprocess.run([*command, "-o", program], check=True),
    )


def line_of(text):
    lines = (TARGETS / "origins.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def functions(group):
    return [frame["function"] for frame in group.get("stack", [])]


def group_from(function, groups):
    (group,) = (group for group in groups if functions(group)[:1] == [function])
    return group


def definitely_lost(leaks):
    lost = Counter()
    for group in leaks["groups"]:
        if group["kind"] == "definite":
            lost[functions(group)[0]] += group["blocks"]
    return lost


def valgrind(*arguments, **options):
    return subprocess.run(
        [tool("valgrind"), "--leak-check=full", *map(str, arguments)],
        capture_output=True,
        text=True,
        preexec_fn=limited(resource.RLIMIT_DATA, 4096 * MIB),
        **options,
    )


def errors_in(xml, describe):
    """Blocks by kind and by what `describe` makes of their frames, less the allocator's."""
    blocks = Counter()
    for error in ElementTree.parse(xml).iter("error"):
        if kind := KINDS.get(error.findtext("kind")):
            frames = list(error.find("stack"))[1:]
            blocks[kind, describe(frames)] += int(error.findtext("xwhat/leakedblocks"))
    return blocks


def both_checks(scratch, command, describe, **options):
    kinds = ",".join(KINDS.values())
    ours, theirs = scratch / "ours.xml", scratch / "theirs.xml"
    arguments = ["--format", "valgrind-xml", "--show", kinds, "-o", ours]
    memwalk("leaks", *arguments, "--", *command, **options)
    valgrind("--xml=yes", f"--xml-file={theirs}", f"--show-leak-kinds={kinds}", *command, **options)
    return errors_in(ours, describe), errors_in(theirs, describe)


@pytest.fixture
def recorded(start):
    def start_recorded(*options, program=None):
        # A sanitized memwalk would hand the program a core limit of 0.
        env = {"ASAN_OPTIONS": "disable_coredump=0"}
        process = start(MEMWALK, "run", *options, "--", program or with_symbols(), "wait", env=env)
        process.await_idle()
        return process

    return start_recorded


@pytest.mark.parametrize("source", ["origins.c", "origins_new.cpp"])
def test_kinds_counts_and_frames_are_valgrinds(source, scratch):
    def own_lines(frames):
        own = (frame for frame in frames if frame.findtext("file") == source)
        name = re.sub(r"<.*>|\(.*", "", frames[0].findtext("fn")).split("::")[-1]
        return name, *(frame.findtext("line") for frame in own)

    ours, theirs = both_checks(scratch, [with_symbols(source)], own_lines)
    assert ours == theirs and len(ours) >= 5


def test_perf_annotate_loses_what_valgrind_says(scratch):
    perf, data = tool("perf"), scratch / "perf.data"
    sdk.run(perf, "record", "-N", "-e", "cpu-clock:u", "-o", data, with_symbols("spin.c"))
    command = [perf, "annotate", "--stdio", "-i", data]
    ours, theirs = both_checks(scratch, command, lambda frames: "", env={**os.environ, "HOME": "/"})
    assert ours["definite", ""] == theirs["definite", ""] > 0 and ours.keys() <= theirs.keys()
    # With one heap address in sixteen, one of its words looks like a pointer to a block's start.
    # That keeps a part of the possibly lost blocks, whose size depends on what perf sampled.
    assert ours.get(("possible", ""), 0) <= theirs["possible", ""]


@pytest.mark.parametrize("bits", [64, 32])
def test_a_leak_has_its_lines_and_inlined_frames(bits, scratch):
    leaks = report_at_exit("leaks", scratch, with_symbols("origins.c", f"-m{bits}"))
    assert leaks["complete"] and definitely_lost(leaks) == LOSERS
    group = group_from("inlined_helper", leaks["groups"])
    assert (group["requested"], group["call_frame"]["function"]) == (300, "malloc")
    assert functions(group) == ["inlined_helper", "lose_inlined", "lose_all", "main"]
    helper, caller = group["stack"][:2]
    assert helper["inlined"] and helper["file"] == str(TARGETS / "origins.c")
    assert (helper["line"], caller["line"]) == (line_of("return malloc"), line_of("_helper(100)"))


def test_a_stripped_program_has_offsets_until_its_debug_file_is_there(scratch):
    program, debug = scratch / "origins", scratch / "origins.debug"
    sdk.run(tool("objcopy"), "--only-keep-debug", with_symbols(), debug)
    sdk.run(tool("objcopy"), "--strip-all", f"--add-gnu-debuglink={debug}", with_symbols(), program)
    named = group_from("lose_grown", report_at_exit("leaks", scratch, program)["groups"])
    assert named["stack"][0]["line"] == line_of("realloc")

    debug.unlink()
    os.mkfifo(debug)
    groups = report_at_exit("leaks", scratch, program)["groups"]
    (bare,) = (group["stack"][0] for group in groups if group["requested"] == 3000)
    assert (bare["function"], bare["module"]) == (None, "origins")
    assert bare["offset"] == named["stack"][0]["offset"]


def test_a_link_to_shared_debug_data_is_not_followed_to_a_pipe(scratch):
    programs = [shutil.copy(with_symbols(), scratch / name) for name in ("one", "other")]
    sdk.run(tool("dwz"), "-m", scratch / "shared", "-M", scratch / "pipe", *programs)
    os.mkfifo(scratch / "pipe")
    assert group_from("lose_grown", report_at_exit("leaks", scratch, programs[0])["groups"])


def test_a_debug_link_is_followed_within_the_sysroot(scratch):
    program, debug = scratch / "origins", scratch / "origins.debug"
    sdk.run(tool("objcopy"), "--only-keep-debug", with_symbols(), debug)
    sdk.run(tool("objcopy"), "--strip-all", f"--add-gnu-debuglink={debug}", with_symbols(), program)
    memwalk("run", "-o", scratch / "run.stacks", "--", program, stdin=subprocess.DEVNULL)
    inside = scratch / "root" / scratch.relative_to("/")
    inside.mkdir(parents=True)
    shutil.copy(program, inside)
    by_stack = ["heap", scratch / "run.stacks", "--by", "stack", "--sysroot", scratch / "root"]

    (inside / debug.name).symlink_to(debug)
    assert "lose_grown" not in memwalk(*by_stack).stdout
    debug.rename(inside / debug.name)
    assert "lose_grown" in memwalk(*by_stack).stdout


def test_debuginfod_supplies_names_when_it_is_configured(scratch):
    system_library("libdebuginfod.so.1")
    build_id, program = "5eed" * 10, scratch / "origins"
    whole = with_symbols("origins.c", f"-Wl,--build-id=0x{build_id}")
    sdk.run(tool("objcopy"), "--strip-all", whole, program)
    (scratch / "buildid" / build_id).mkdir(parents=True)
    shutil.copy(whole, scratch / "buildid" / build_id / "debuginfo")
    server = {"DEBUGINFOD_URLS": scratch.as_uri(), "DEBUGINFOD_CACHE_PATH": str(scratch / "cache")}
    leaks = report_at_exit("leaks", scratch, program, env={**os.environ, **server})
    assert definitely_lost(leaks) == LOSERS


def test_code_that_was_replaced_is_named_as_it_was_then(scratch):
    plugins = [
        with_symbols("passing_plugin.c", "-shared", "-fPIC", f"-DNAME={name}")
        for name in ("plugin_a", "plugin_b")
    ]
    run = [
        MEMWALK,
        "run",
        "-o",
        "run.stacks",
        "--",
        sdk.build_annotated("passing_code.c"),
        *plugins,
    ]
    memwalk("jit", "record", "-o", "run.jit", "--", *run, cwd=scratch)
    groups = report("heap", "run.stacks", "--jit-log", "run.jit", cwd=scratch)["groups"]
    names = ["plugin_a", "plugin_b", "first method", "second method"]
    assert [group_from(name, groups)["requested"] for name in names] == [111, 111, 222, 222]
    assert group_from("first method", groups)["stack"][-1]["cut"]


def test_no_stacks_declines(scratch):
    memwalk("leaks", "--no-stacks", "-o", scratch / "r.json", "--", with_symbols())
    groups = json.loads((scratch / "r.json").read_text())["groups"]
    assert groups and not any(group["stack"] for group in groups)


def test_suppressions_pass_between_valgrind_and_memwalk(scratch):
    program, rules = with_symbols("origins_new.cpp"), scratch / "rules"
    gate = ["leaks", "--quiet", "--fail-on", "definite,indirect,possible", "--suppressions", rules]
    rules.write_text("")
    assert "shop::loseBuffer" in memwalk(*gate, "--", program, status=1).stderr

    memwalk("leaks", "--gen-suppressions", "-o", rules, "--", program)
    assert memwalk(*gate, "--", program).stderr == ""
    assert valgrind("--error-exitcode=9", f"--suppressions={rules}", program).returncode == 0

    log = valgrind("--gen-suppressions=all", program).stderr.splitlines()
    rules.write_text("\r\n".join(line for line in log if not line.startswith("==")))
    assert memwalk(*gate, "--", program).stderr == ""

    rules.write_text("# LeakSanitizer's\nleak:shop::lose<*>\n")
    left = memwalk(*gate, "--", program, status=1).stderr
    assert "loseBuffer" in left and "from void shop::lose<" not in left


@pytest.mark.parametrize("how", ["fork", "exec"])
def test_children_are_reported_failed_on_or_ignored(how, scratch):
    program = with_symbols()
    script = '"$0"; exec "$0" clean'
    command = [program, "fork"] if how == "fork" else ["/bin/sh", "-c", script, program]
    gate = ["leaks", "--quiet", "--error-exitcode", 7, "--children"]
    assert memwalk(*gate, "ignore", "--", *command).stderr == ""
    assert "lose_grown" in memwalk(*gate, "report", "--", *command).stderr
    memwalk(*gate, "fail", "-o", scratch / "r.json", "--", *command, status=7)
    leaks = report("leaks", scratch / "r.json")
    assert leaks["definite"]["blocks"] == 0
    assert [definitely_lost(child) for child in leaks["children"]] == [LOSERS]


def test_a_baseline_knows_the_leaks_of_children(scratch):
    known, cut, command = scratch / "known.json", scratch / "cut.json", [with_symbols(), "fork"]
    gate = ["leaks", "--children", "fail"]
    memwalk(*gate, "-o", known, "--", *command, status=1)
    assert memwalk(*gate, "--quiet", "--baseline", known, "--", *command).stderr == ""
    memwalk(*gate, "--top", 1, "-o", cut, "--", *command, status=1)
    assert "without --top" in refusal(*gate, "--baseline", cut, "--", *command)


def test_exports_have_the_leaks_of_children(scratch):
    saved = scratch / "family.json"
    memwalk("leaks", "--children", "report", "-o", saved, "--", with_symbols(), "fork")
    (child,) = report("leaks", saved)["children"]
    folded = memwalk("leaks", saved, "--format", "folded").stdout
    assert "definite;origins;main;lose_all;lose_grown 3000\n" in folded
    rows = list(csv.DictReader(memwalk("leaks", saved, "--format", "csv").stdout.splitlines()))
    assert [int(row["pid"]) for row in rows] == [child["target"]["pid"]] * len(child["groups"])
    (grown,) = (row for row in rows if row["call_frame"] == "realloc")
    assert grown["stack"].startswith(f"lose_grown (origins.c:{line_of('sink = realloc')}); ")


def test_a_key_and_a_rule_name_the_programs_own_code():
    program = with_symbols("origins_new.cpp")
    heap = json.loads(memwalk("heap", "--by", "stack", "--json", "--", program).stderr)
    (key,) = (group["key"] for group in heap["groups"] if group.get("requested") == 4 * 160)
    assert re.match(r"std::vector::vector < shop::Order::Order\S* \(origins_new.cpp:\d+\) < ", key)
    rules = memwalk("leaks", "--gen-suppressions", "--show", "all", "--", program).stderr
    assert "leak in shop::Order::Order" in rules and "leak in std::" not in rules


def test_run_becomes_the_command(recorded):
    process = recorded()
    assert process.pid == process.popen.pid and process.field("TracerPid") == 0
    assert memwalk("run", "--", "/bin/sh", "-c", "echo $0; exit 5", "a", status=5).stdout == "a\n"
    assert "not on the PATH" in refusal("run", "--", "no-such-program", status=127)


def test_run_follows_a_wrapper_into_the_program(start):
    process = start(MEMWALK, "run", "--", "/bin/sh", "-c", 'exec "$0" wait', with_symbols())
    assert group_from("keep", report("heap", process.pid, "--by", "stack")["groups"])["blocks"] == 1


@pytest.mark.parametrize("source", ["pid", "snapshot", "core", "gcore"])
@pytest.mark.parametrize("options", [[], ["-o", "run.stacks"]], ids=["memory", "file"])
def test_every_source_has_the_stacks(source, options, recorded):
    target = recorded(*options).view(source)
    heap = report("heap", target, "--by", "stack")
    assert sum(group["bytes"] for group in heap["groups"]) == heap["used"]["bytes"]
    assert group_from("keep", heap["groups"])["requested"] == 5000
    leaks = report("leaks", target)
    assert leaks["complete"] and definitely_lost(leaks) == LOSERS
    assert "memwalk-preload" not in " ".join(leaks["warnings"])


@pytest.mark.parametrize(
    "name, library",
    [
        ("jemalloc", "libjemalloc.so.2"),
        ("tcmalloc", "libtcmalloc_minimal.so.4"),
        ("mimalloc", "libmimalloc.so.2"),
    ],
)
def test_the_program_keeps_its_own_allocator(name, library, start):
    preloaded = ["env", f"LD_PRELOAD={system_library(library)}", with_symbols(), "wait"]
    process = start(MEMWALK, "run", "--", *preloaded)
    heap = report("heap", process.pid, "--by", "stack")
    assert heap["complete"] and name in {zone["allocator"] for zone in heap["zones"]}
    assert group_from("keep", heap["groups"])["requested"] == 5000


def test_heap_tells_the_peak_the_total_and_the_mappings(recorded):
    process = recorded()
    heap = report("heap", process.pid, "--by", "stack")
    spike = group_from("spike", heap["groups"])
    assert (spike["blocks"], spike["peak"]) == (0, 8 * MIB)
    assert spike["allocated"] == {"blocks": 1, "bytes": 8 * MIB}
    assert group_from("map_table", heap["mappings"])["bytes"] == 3 * MIB
    text = memwalk("heap", process.pid, "--by", "stack").stdout
    assert f"keep (origins.c:{line_of('void keep')})" in text and "spike (" in text


def test_who_map_and_why_use_the_recording(recorded):
    process = recorded()
    block = report("who", process.pid, process.said["kept"])["block"]
    assert (block["requested"], functions(block)) == (5000, ["keep", "main"])
    owners = {owner["owner"] for owner in report("map", process.pid)["owners"]}
    assert "memwalk recorder" in owners and "shared memory" not in owners
    assert not any("memwalk-preload" in owner for owner in owners)
    (failure,) = (
        each for each in report("why", process.pid)["failures"] if each["call"] == "malloc"
    )
    assert (failure["bytes"], functions(failure)[0]) == (2**63 - 4097, "ask_too_much")
    assert "ask_too_much" in memwalk("why", process.pid).stdout


def test_only_a_process_tells_how_long_ago(recorded):
    process = recorded()
    snapshot = process.snapshot()
    for verb, *rest in (["why"], ["who", process.said["kept"]]):
        assert " ago, in" in memwalk(verb, process.pid, *rest).stdout
        assert " its last allocation, in" in memwalk(verb, snapshot, *rest).stdout


def test_a_snapshot_and_a_recording_differ_only_by_what_grew(recorded, scratch):
    process = recorded("-o", "run.stacks")
    snapshot = process.snapshot()
    process.ask(), process.await_idle()
    diff = report("diff", snapshot, scratch / "run.stacks")
    assert diff["total"] == {"blocks": 1, "bytes": 5000}
    assert [group["bytes"] for group in diff["groups"]] == [5000] and diff["outside"] == []
    (warning,) = diff["warnings"]
    assert "as requested" in warning


def test_a_diff_of_leaks_keeps_the_mark_of_a_guess(scratch):
    for name, arguments in (("clean", ["clean"]), ("leaky", [])):
        memwalk("leaks", "-o", scratch / f"{name}.json", "--", with_symbols(), *arguments)
    leaks = report("leaks", scratch / "leaky.json")["groups"]
    guesses = {each["type"] for each in leaks if each["guessed"] and each["kind"] != "possible"}
    changes = report("diff", scratch / "clean.json", scratch / "leaky.json")["groups"]
    assert guesses and guesses == {change["key"] for change in changes if change["guessed"]}


def test_diff_and_watch_go_by_stack_across_runs(recorded):
    before, after = recorded(), recorded()
    after.ask(), after.ask(), after.await_idle()
    diff = report("diff", before.pid, after.pid)
    (grown,) = diff["groups"]
    assert diff["by"] == "stack" and grown["blocks"] == 2 and grown["key"].startswith("keep (")
    watch = report("watch", after.pid, "--count", 1)
    assert watch["by"] == "stack" and grown["key"] in [group["key"] for group in watch["groups"]]


@pytest.mark.parametrize("bits", [64, 32])
def test_a_file_tells_what_was_live_at_kill_9(bits, recorded, scratch):
    process = recorded("-o", "run.stacks", program=with_symbols("origins.c", f"-m{bits}"))
    process.ask(), process.ask()
    os.kill(process.pid, signal.SIGKILL)
    process.popen.wait()
    heap = report("heap", scratch / "run.stacks", "--by", "stack")
    assert (heap["target"]["source"], heap["target"]["pid"]) == ("recording", process.pid)
    group = group_from("keep", heap["groups"])
    assert (group["blocks"], group["requested"]) == (3, 15000)
    assert "--by stack" in refusal("leaks", scratch / "run.stacks")


def test_a_core_takes_no_stacks_from_another_run(recorded, scratch):
    core = recorded("-o", "run.stacks").kernel_core()
    moved = (scratch / "run.stacks").rename(scratch / "moved")
    recorded("-o", "run.stacks")
    leaks = report("leaks", core)
    assert not any(group["stack"] for group in leaks["groups"])
    assert "another run" in " ".join(leaks["warnings"])
    assert definitely_lost(report("leaks", core, "--recording", moved)) == LOSERS


def test_run_overwrites_only_when_forced(scratch):
    file = scratch / "precious"
    file.write_text("mine")
    assert "--force" in refusal("run", "-o", file, "--", "/bin/true")
    refusal("run", "-o", file, "--force", "--", "no-such-program", status=127)
    assert file.read_text() == "mine"
    memwalk("run", "-o", file, "--force", "--", with_symbols())
    assert file.stat().st_mode & 0o777 == 0o600 and report("heap", file)["by"] == "stack"


def test_what_cannot_be_recorded_runs_bare_and_says_so(scratch):
    static = build("origins.c", "-static")
    assert "statically linked" in memwalk("run", "--", static).stderr
    leaks = report_at_exit("leaks", scratch, static)
    assert leaks["definite"]["blocks"] >= 6 and "statically" in " ".join(leaks["warnings"])
    own = build("origins.c", TARGETS / "own_malloc.c")
    assert "its own malloc" in memwalk("run", "--", own, "clean").stderr
    privileged = shutil.copy(with_symbols(), scratch)
    if os.geteuid() == 0:
        os.chown(privileged, 1, 1)
        os.chmod(privileged, 0o4755)
        assert "set-uid" in memwalk("run", "--", privileged).stderr


def test_a_process_with_no_recording_is_told_how_to_get_one(start):
    process = start(with_symbols(), "wait")
    assert "memwalk run" in refusal("heap", process.pid, "--by", "stack")


def test_the_sample_recording_still_opens(scratch):
    (scratch / "sample").write_bytes(gzip.decompress(SAMPLE.read_bytes()))
    heap = report("heap", scratch / "sample")
    group = next(group for group in heap["groups"] if group["requested"] == 5000)
    assert (group["blocks"], group["stack"][0]["module"]) == (1, "origins")


def test_a_damaged_recording_gives_an_answer_or_a_reason(scratch):
    whole, chance = gzip.decompress(SAMPLE.read_bytes()), random.Random(1)
    written = [at for at in range(len(whole)) if whole[at]]
    for _ in range(40):
        data = bytearray(whole)
        for at in chance.sample(written, 30):
            data[at + chance.randrange(-3, 1)] = chance.choice([0, 0xFF, chance.randrange(256)])
        (scratch / "damaged").write_bytes(
            data[: chance.choice([len(data), chance.choice(written)])]
        )
        result = memwalk("heap", scratch / "damaged", status=None)
        assert result.returncode in (0, 1) and "internal error" not in result.stderr, result.stderr


def test_the_cmake_helper_gates_a_parallel_ctest(scratch):
    (scratch / "known.supp").write_text("leak:lose_all\n")
    (scratch / "CMakeLists.txt").write_text(
        f"""
        cmake_minimum_required(VERSION 3.18)
        project(suite C)
        find_package(memwalk REQUIRED)
        enable_testing()
        add_executable(origins {TARGETS / "origins.c"})
        memwalk_add_test(NAME clean COMMAND origins clean)
        memwalk_add_test(NAME leaky COMMAND origins)
        memwalk_add_test(NAME known COMMAND origins SUPPRESSIONS known.supp)
        memwalk_add_test(NAME child COMMAND origins fork CHILDREN fail)
        memwalk_add_test(NAME false COMMAND /bin/false)
        memwalk_add_test(NAME words COMMAND /usr/bin/test "a;b" != "" FAIL_ON none)
        """
    )
    folder = scratch / "build"
    prefix = f"-DCMAKE_PREFIX_PATH={sdk.installed()}"
    sdk.run(tool("cmake"), "-G", "Ninja", "-S", scratch, "-B", folder, prefix)
    sdk.run(tool("cmake"), "--build", folder)
    ctest = [tool("ctest"), "-j4", "--output-on-failure", "--output-junit", "results.xml"]
    result = subprocess.run(ctest, cwd=folder, capture_output=True, text=True)
    cases = list(ElementTree.parse(folder / "results.xml").iter("testcase"))
    failed = {case.get("name") for case in cases if case.get("status") != "run"}
    assert (len(cases), failed) == (6, {"leaky", "child", "false"}), result.stdout
    assert "from lose_grown" in result.stdout
