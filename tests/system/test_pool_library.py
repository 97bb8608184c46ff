"""memwalk/pool.h inside its program: its maps, and what Memcheck and the sanitizers are told."""

import json
import re
import resource
import subprocess

import pytest
from harness import GLIBCS, ROOT, TARGETS, build, limited, need, tool
from sdk import FINDERS, build_annotated, build_example, flags_for, installed, library_directory

pytestmark = pytest.mark.same_in_every_preset

ASAN = "-fsanitize=address"
FOUND_ERRORS = 99
BAD_FREE = "Invalid free() / delete / delete[] / realloc()"
SUM_OF_CELLS = 2 * sum(range(501))


def linked(source, *flags):
    libraries = flags_for("memwalk-annotate")
    return build(source, f"-I{ROOT / 'runtime'}", *flags, *libraries)


def run(*command, status=0, **options):
    command = list(map(str, command))
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def memcheck(*command, status=0):
    options = ["--leak-check=full", f"--error-exitcode={FOUND_ERRORS}", "--read-inline-info=no"]
    cap = limited(resource.RLIMIT_DATA, 4 << 30)
    return run(tool("valgrind"), *options, *command, status=status, preexec_fn=cap)


def assert_asan_traps(*command):
    assert "use-after-poison" in run(*command, status=1, env={"ASAN_OPTIONS": "symbolize=0"}).stderr


@pytest.mark.parametrize("bits", [64, 32])
def test_random_calls_agree_with_a_simple_model(bits):
    program = build_annotated("pool_model.c", "-m32") if bits == 32 else linked("pool_model.c")
    assert run(program, bits, 40000).stdout == "40000 steps agree\n"


def test_memcheck_agrees_with_the_model_on_what_is_accessible():
    result = memcheck(linked("pool_model.c"), 1, 1500, "real", status=FOUND_ERRORS)
    assert result.stdout == "1500 steps agree\n"
    assert set(re.findall(r"== (\S.*)\n.*   at 0x", result.stderr)) == {BAD_FREE}  # as planned


def test_asan_agrees_with_the_model_on_what_is_accessible():
    program = build_annotated("pool_model.c", "-O1", ASAN + ",undefined", "-fno-sanitize-recover")
    assert run(program, 2, 20000, "real").stdout == "20000 steps agree\n"


def test_books_read_at_any_instruction_are_wrong_only_about_the_call_in_flight():
    assert int(run(linked("pool_steps.c", "-Wl,-z,now")).stdout) > 1000


@pytest.mark.parametrize("how", ["plain", "tsan", "tsan-in-the-program-alone"])
def test_threads_share_a_pool_across_fork(how):
    flags = [] if how == "plain" else ["-O1", "-fsanitize=thread"]
    program = (build_annotated if how == "tsan" else linked)("pool_threads.c", *flags)
    # To a child of fork, threads that have ended look as if they were never joined.
    result = run(program, env={"TSAN_OPTIONS": "atexit_sleep_ms=0 report_thread_leaks=0"})
    assert (result.stdout, result.stderr) == ("400 chunks, 0 misuses\n", "")


def test_misuse_is_counted_and_the_first_ten_are_printed():
    result = run(linked("pool_checked.c"), "misuse")
    lines = re.sub("0x[0-9a-f]+", "X", result.stderr).splitlines()
    assert (result.stdout, len(lines)) == ("24\n", 10)
    assert lines[0] == 'memwalk: pool "scene": alloc at X: it would overlap another chunk'
    assert lines[1].endswith("clear at X: the range cuts through a chunk")
    assert lines[9].endswith("a double free? (further misuse is only counted)")


def test_want_of_memory_is_an_error_and_leaves_the_books_sound():
    assert run(linked("pool_checked.c"), "exhaust").stderr == ""


BAD_ACCESSES = ["afterFree", "afterClear", "afterTrim", "afterShrink", "afterMove"]
BAD_ACCESSES += ["inRedZone", "inFreeBlock", "afterHide"]


@pytest.mark.parametrize("scene", BAD_ACCESSES)
def test_asan_traps_a_bad_access(scene):
    assert_asan_traps(linked("pool_checked.c", ASAN), scene)


@pytest.mark.parametrize(
    "scene, said",
    [
        ("afterClear", "9 bytes inside a block of size 12 free'd"),
        ("inRedZone", "0 bytes after a block of size 8"),
        ("unwritten", "depends on uninitialised"),
        ("unwrittenAfterGrowth", "depends on uninitialised"),
        ("unwrittenAfterMove", "depends on uninitialised"),
        ("misuse", BAD_FREE),
    ],
)
def test_memcheck_reports_a_mistake(scene, said):
    assert said in memcheck(linked("pool_checked.c"), scene, status=FOUND_ERRORS).stderr


def test_neither_checker_objects_to_correct_use():
    assert "All heap blocks were freed" in memcheck(linked("pool_checked.c"), "correct").stderr
    assert run(linked("pool_checked.c", ASAN), "correct").stderr == ""


def test_memcheck_finds_only_the_lost_chunk_after_a_clear():
    said = memcheck(linked("pool_checked.c"), "leak", status=FOUND_ERRORS).stderr
    assert "definitely lost: 40 bytes in 1 blocks" in said
    assert "possibly lost: 0 bytes" in said and "still reachable: 10 bytes" in said


def test_valgrind_macros_keep_a_pool_and_drive_both_checkers():
    program = linked("pool_macros.c")
    assert run(program).stdout == memcheck(program).stdout == "0 1 4\n"
    assert "block of size 32 free'd" in memcheck(program, "bug", status=FOUND_ERRORS).stderr
    program = linked("pool_macros.c", ASAN)
    assert run(program).stdout == "0 1 4\n"
    assert_asan_traps(program, "bug")


@pytest.mark.parametrize("language", [["c", "-std=c99"], ["c++", "-std=c++11"]], ids=["c", "c++"])
@pytest.mark.parametrize("switch", ["-UMEMWALK_DISABLE", "-DMEMWALK_DISABLE", "-DNVALGRIND"])
def test_headers_compile_without_a_warning(language, switch):
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only", f"-I{ROOT}/include"]
    run(tool("gcc"), *strict, switch, "-x", *language, TARGETS / "pool_macros.c")


def test_disabled_calls_need_no_library(scratch):
    for source in [ROOT / "examples/collector/collector.c", TARGETS / "pool_macros.c"]:
        program = scratch / source.stem
        run(tool("gcc"), "-O2", "-DMEMWALK_DISABLE", f"-I{ROOT}/include", source, "-o", program)
        assert "memwalk" not in run(tool("nm"), program).stdout
    assert json.loads(run(scratch / "collector").stdout)["sum"] == SUM_OF_CELLS


def test_the_version_of_a_disabled_library_is_0(scratch):
    source = "#include <memwalk/base.h>\nint main(void) { return memwalk_annotate_version(); }"
    flags = ["-DMEMWALK_DISABLE", f"-I{ROOT}/include", "-o", scratch / "version"]
    run(tool("gcc"), *flags, "-xc", "-", input=source)
    run(scratch / "version")


def test_the_library_loads_on_glibc_2_17():
    lib = GLIBCS / "2.17/lib"
    need(lib.exists(), "glibc 2.17: run tests/fetch build")
    library = library_directory(installed()) / "libmemwalk-annotate.so"
    loader = [lib / "ld-linux-x86-64.so.2", "--library-path", lib, library]
    checks = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_BIND_NOW": "1", "LD_WARN": "1"}
    result = run(*loader, env=checks)
    assert "libc.so.6" in result.stdout and "not found" not in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize("finder", FINDERS)
def test_the_collector_example_sweeps_its_garbage(finder):
    said = json.loads(run(build_example("collector", finder, "-g") / "collector").stdout)
    garbage, first_list_and_total = 500 * 40, 501
    assert (said["sum"], said["misuses"]) == (SUM_OF_CELLS, 0)
    assert said["swept"] == garbage + first_list_and_total


def test_memcheck_catches_the_collectors_missed_root_with_both_stacks():
    program = build_example("collector", "pkg-config", "-g") / "collector"
    assert "All heap blocks were freed" in memcheck(program).stderr
    said = memcheck(program, "--missed-root", status=FOUND_ERRORS).stderr
    story = "Invalid read.*?add_up.*?free'd.*?sweep.*?add_up.*?alloc'd at.*?new_object.*?add_up"
    assert re.search(story, said.split("Invalid write")[0], re.DOTALL), said


def test_asan_catches_the_collectors_missed_root():
    program = build_example("collector", "pkg-config", ASAN) / "collector"
    assert json.loads(run(program).stdout)["sum"] == SUM_OF_CELLS
    assert_asan_traps(program, "--missed-root")
