"""What projects have for Valgrind and LeakSanitizer, with those tools' own runs as the truth."""

import json
import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import sdk
from harness import MEMWALK, ROOT, TARGETS, build, memwalk, need, refusal, report_at_exit, tool

STACKS = "valgrind_stacks.cpp"


def debug_build(source, *flags, **options):
    return build(source, "-g", "-O0", *flags, strip=False, **options)


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def valgrind(*arguments):
    return run(tool("valgrind"), "--leak-check=full", *arguments)


def summary_of(log):
    return re.findall(r"(\w+ lost): ([\d,]+) bytes in ([\d,]+) blocks", log)


def entries_in(text):
    return re.findall(r"(?ms)^\{$.*?^\}$", text)


def checked(scratch, *command, options=(), **more):
    path = scratch / "report.json"
    result = memwalk("leaks", "-o", path, *options, "--", *command, status=None, **more)
    return result, json.loads(path.read_text())


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_each_of_valgrinds_entries_suppresses_its_own_leak(scratch, level):
    program, rules = debug_build(STACKS, level), scratch / "rules"
    entries = entries_in(valgrind("--gen-suppressions=all", program).stderr)
    assert len(entries) == 12
    rules.write_text("\n".join(entries))
    _, leaks = checked(scratch, program, options=["--suppressions", rules])
    assert leaks["definite"]["blocks"] == 0
    if level == "-O0":  # tail calls make some stacks alike
        assert [use["blocks"] for use in leaks["suppressions"]] == [1] * 12


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_valgrind_takes_our_entries(scratch, level):
    program, rules = debug_build(STACKS, level), scratch / "rules"
    memwalk("leaks", "--gen-suppressions", "-o", rules, "--", program)
    memwalk("leaks", "--fail-on", "definite", "--suppressions", rules, "--", program)
    result = valgrind("--error-exitcode=9", f"--suppressions={rules}", program)
    assert result.returncode == 0, result.stderr + rules.read_text()


def test_an_entry_for_another_caller_suppresses_nothing(scratch):
    rules = scratch / "rules"
    stacks = ["malloc strdup other", "malloc other", "malloc other _Z6copiedv", "calloc strdup"]
    stacks += ["malloc strdup" + " other" * 12]
    lines = ("".join(f"fun:{name}\n" for name in stack.split()) for stack in stacks)
    lines = [*lines, "...\nfun:other\nfun:start_thread\n"]
    rules.write_text("".join(f"{{\nx\nMemcheck:Leak\n{each}}}\n" for each in lines))
    _, leaks = checked(scratch, debug_build(STACKS), options=["--suppressions", rules])
    assert leaks["suppressed"]["blocks"] == 0


def test_the_files_of_glib_and_python_suppress_all_that_they_do_under_valgrind():
    files = ["/usr/share/glib-2.0/valgrind/glib.supp", "/usr/lib/valgrind/python3.supp"]
    need(all(map(os.path.exists, files)), "GLib's and Python's suppressions")
    flags = ["--show-leak-kinds=all", "--error-exitcode=9"]
    flags += [*(f"--suppressions={file}" for file in files), tool("gobject-query"), "tree"]
    results = valgrind(*flags), memwalk(*flags)
    assert results[0].returncode == 0
    theirs, ours = (
        [int(count) for count in re.findall(r"(?:reachable|suppressed): .* in (\d+) ", each.stderr)]
        for each in results
    )
    # Under Valgrind, GObject gives some blocks another stack, which no entry matches.
    assert sum(ours) == sum(theirs) and ours[1] >= theirs[1] > 100 and ours[0] > 30


@pytest.mark.parametrize("kept", ["nothing", "new", "strdup", "string", "fopen"])
def test_strict_mode_fails_when_valgrinds_does(kept):
    command = [debug_build("frees_everything.cpp"), kept]
    flags = ["--errors-for-leak-kinds=all", "--show-leak-kinds=all", "--error-exitcode=1"]
    status = int(kept != "nothing")
    assert valgrind(*flags, *command).returncode == status
    memwalk("leaks", "--fail-on", "all", "--", *command, status=status)
    memwalk("leaks", "--fail-on", "reachable", "--show", "none", "--", *command, status=status)


@pytest.mark.parametrize(
    "part", "known ignore reuse disable region unregistered recoverable early fatal off".split()
)
def test_lsans_interface_works_as_under_lsan(scratch, part):
    theirs = run(
        debug_build("lsan_interface.c", "-fsanitize=leak", "-fno-omit-frame-pointer"), part
    )
    ours, leaks = checked(scratch, debug_build("lsan_interface.c"), part)
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout), theirs.stderr
    lost = [0, *map(int, re.findall(r"SUMMARY: \w+: (\d+) byte", theirs.stderr))][-1]
    assert leaks["requested"]["definite"] + leaks["requested"]["indirect"] == lost


def test_lsans_marks_work_on_i386(scratch):
    _, leaks = checked(scratch, debug_build("lsan_interface.c", "-m32"), "disable")
    assert (leaks["requested"]["definite"], leaks["intentional"]["blocks"]) == (21, 1)


def test_only_a_leak_check_has_lsans_interface():
    command = ["--", debug_build("lsan_interface.c"), "present"]
    found = {verb: memwalk(verb, *command).stdout[0] for verb in ("leaks", "run", "why")}
    assert found == {"leaks": "1", "run": "0", "why": "0"}


def test_lsan_options_give_suppressions_and_the_status(scratch):
    command = ["leaks", "--", debug_build("lsan_interface.c"), "plain"]
    (scratch / "a b").write_text("leak:^lose$\n")
    for options, status in [
        ("verbosity=0:exitcode=7", 7),
        ("exitcode=0", 0),
        (f"exitcode=7,suppressions='{scratch}/a b'", 0),
    ]:
        memwalk(*command, env={**os.environ, "LSAN_OPTIONS": options}, status=status)


@pytest.mark.parametrize("option", ["detect_leaks=0", "leak_check_at_exit=false"])
@pytest.mark.parametrize("part", ["plain", "fatal"])
def test_lsan_options_turn_off_the_checks_that_they_do_under_lsan(scratch, option, part):
    env = {**os.environ, "LSAN_OPTIONS": option}
    sanitized = debug_build("lsan_interface.c", "-fsanitize=leak", "-fno-omit-frame-pointer")
    status = run(sanitized, part, env=env).returncode
    ours, leaks = checked(scratch, debug_build("lsan_interface.c"), part, env=env)
    assert (ours.returncode, leaks["suppressed"]["blocks"] == 0) == (status, status != 0)


def test_in_valgrinds_place_lsan_options_turn_nothing_off():
    env = {**os.environ, "LSAN_OPTIONS": "detect_leaks=0"}
    memwalk("--leak-check=full", "--error-exitcode=9", debug_build(STACKS), env=env, status=9)


def test_in_valgrinds_place_a_programs_lsan_options_give_no_status():
    memwalk("--leak-check=full", debug_build("lsan_interface.c"), "fatal", status=23)


@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2")])
def test_client_requests_count_what_valgrind_counts(compiler, level):
    program = debug_build("client_requests.c", level, "-gdwarf-4", compiler=compiler)
    theirs, ours = valgrind(program), memwalk("--leak-check=full", program)
    assert ours.stdout == theirs.stdout and "320 bytes in 10 blocks" in ours.stdout
    assert summary_of(ours.stderr) == summary_of(theirs.stderr)[-3:]
    assert re.search(r"at 0x\w+: takeChunks \(client_requests.c:\d+\)\n.* main ", ours.stderr)


def test_suppressions_of_chunks_pass_both_ways(scratch):
    program, rules = debug_build("client_requests.c"), scratch / "rules"
    gate = ["--error-exitcode=9", f"--suppressions={rules}", program]
    rules.write_text("\n".join(entries_in(valgrind("--gen-suppressions=all", program).stderr)))
    memwalk(*gate)
    rules.write_text(memwalk("--gen-suppressions=all", program).stderr)
    assert valgrind(*gate).returncode == 0


@pytest.mark.parametrize("flag, option", [("-static", []), ("-m32", []), ("-O2", ["--no-stacks"])])
def test_requests_that_have_no_effect_leave_the_check_incomplete(flag, option):
    program = debug_build("client_requests.c", flag)
    result = memwalk("leaks", "--error-exitcode", 3, *option, "--", program, status=125)
    assert "client requests in client_requests had no effect" in " ".join(result.stderr.split())


def loading(library, *more):
    script = f"import ctypes, _ctypes; library = ctypes.CDLL('{library}')"
    return [tool("python3"), "-c", "; ".join([script, *more])]


def test_requests_in_a_librarys_constructor_are_served_however_it_is_loaded(scratch):
    library = debug_build("early_requests.c", "-shared", "-fPIC")
    linked = debug_build("frees_everything.cpp", "-Wl,--no-as-needed", library)
    unloading = loading(library, "_ctypes.dlclose(library._handle)")
    for command in ([linked], loading(library), unloading):
        leaks = report_at_exit("leaks", scratch, *command)
        (chunk,) = (group for group in leaks["groups"] if "pool" in group)
        assert (chunk["bytes"], chunk["stack"][0]["function"]) == (24, "loseChunk")
        assert leaks["complete"]


def test_a_library_with_no_start_up_code_leaves_the_check_incomplete():
    command = loading(debug_build("early_requests.c", "-shared", "-fPIC", "-nostartfiles"))
    result = memwalk("leaks", "--fail-on", "none", "--", *command, status=125)
    assert "client requests in early_requests had no effect" in " ".join(result.stderr.split())


def test_requests_are_served_across_threads_and_forks_and_constants_stay(scratch):
    leaks = report_at_exit("leaks", scratch, debug_build("busy_requests.c"))
    chunks = [(group["blocks"], group["bytes"]) for group in leaks["groups"] if "pool" in group]
    assert (chunks, leaks["complete"]) == ([(1, 9)], True)


def test_a_pools_chunk_has_its_stack_and_the_pools_name(scratch):
    sources = sorted((ROOT / "runtime/annotate").glob("[cp]*.c"))
    includes = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'runtime'}"]
    program = debug_build("lost_chunk.c", *includes, *sources, depends=sources)
    leaks = report_at_exit("leaks", scratch, program)
    (group,) = leaks["groups"]
    assert [frame["function"] for frame in group["stack"]] == ["loseChunk", "main"]
    assert (group["pool"], group["requested"], leaks["complete"]) == ("objects", 30, True)
    assert "in pool objects" in memwalk("leaks", scratch / "report.json").stdout


def test_requested_sizes_are_valgrinds():
    program = debug_build(STACKS)
    theirs = summary_of(valgrind(program).stderr)
    assert summary_of(memwalk("--leak-check=full", program).stderr) == theirs
    text = memwalk("leaks", "--", program).stderr
    assert f"{theirs[0][1]} bytes definitely lost" in text and "77 bytes requested" in text


def test_a_flag_with_no_counterpart_is_refused():
    assert "--xtree-leak" in refusal("-q", "--xtree-leak=yes", "true", status=2)
    assert "--tool=massif" in refusal("--tool=massif", "true", status=2)
    assert "a program must follow" in refusal("--leak-check=full", status=2)


@pytest.mark.parametrize("flag", ["-q", "-v", "--error-exitcode=3"])
def test_a_flag_that_memwalk_might_have_does_not_run_a_name(scratch, flag):
    refusal(flag, "touch", scratch / "ran", status=2)
    assert not (scratch / "ran").exists()
    memwalk(flag, tool("touch"), scratch / "ran")
    assert (scratch / "ran").exists()


def test_ctest_counts_the_defects_that_it_counts_with_valgrind(scratch):
    def defects(checker):
        folder = scratch / Path(checker).name
        folder.mkdir()
        (folder / "CTestTestfile.cmake").write_text(
            f"add_test(leaky {debug_build(STACKS)})\n"
            f"add_test(clean {debug_build('frees_everything.cpp')})\n"
        )
        (folder / "DartConfiguration.tcl").write_text(
            f"BuildDirectory: {folder}\nMemoryCheckCommand: {checker}\nMemoryCheckType: Valgrind\n"
        )
        output = run(tool("ctest"), "-T", "memcheck", cwd=folder).stdout
        return re.findall(r"(?m)Defects: \d+|^[\w ]+ Leak - \d+|\d+% tests passed", output)

    assert defects(MEMWALK) == defects(tool("valgrind")) != ["100% tests passed"]


def test_mesons_wrapper_fails_the_test_that_leaks(scratch):
    programs = {"leaky": debug_build(STACKS), "clean": debug_build("frees_everything.cpp")}
    tests = (f"test('{name}', find_program('{path}'))\n" for name, path in programs.items())
    (scratch / "meson.build").write_text("project('suite')\n" + "".join(tests))
    sdk.run(tool("meson"), "setup", scratch / "build", scratch)
    wrapper = f"--wrapper={MEMWALK} --leak-check=full --error-exitcode=1"
    run(tool("meson"), "test", "-C", scratch / "build", wrapper)
    (log,) = (scratch / "build/meson-logs").glob("testlog*.json")
    results = {each["name"]: each["result"] for each in map(json.loads, log.open())}
    assert results == {"leaky": "FAIL", "clean": "OK"}


def test_the_cmake_helper_checks_each_discovered_test(scratch):
    (scratch / "CMakeLists.txt").write_text(
        f"""
        cmake_minimum_required(VERSION 3.18)
        project(suite CXX)
        add_executable(memwalk::program IMPORTED)
        set_target_properties(memwalk::program PROPERTIES IMPORTED_LOCATION {MEMWALK})
        include({ROOT / "cmake/memwalkLeakTest.cmake"})
        enable_testing()
        add_executable(cases {TARGETS / "leaky_cases.cpp"})
        target_link_libraries(cases gtest_main gtest)
        memwalk_discover_tests(cases SUPPRESSIONS "it's known.supp" TEST_PREFIX my.)
        """
    )
    (scratch / "it's known.supp").write_text("leak:Known\n")
    folder = scratch / "build"
    sdk.run(tool("cmake"), "-G", "Ninja", "-S", scratch, "-B", folder)
    sdk.run(tool("cmake"), "--build", folder)
    run(tool("ctest"), "--output-junit", "results.xml", cwd=folder)
    cases = ElementTree.parse(folder / "results.xml").iter("testcase")
    results = {case.get("name"): case.get("status") for case in cases}
    assert results == {"my.Heap.Clean": "run", "my.Heap.Known": "run", "my.Heap.Leaky": "fail"}
