"""Where debug information is found, and what is said where it is not."""

import os
import random
import re
import shutil
import subprocess

import pytest
from declared import screen, types
from harness import TARGETS, build, memwalk, report, system_library, tool

BUILD_ID = "dec1a4ed" * 5


def run(name, *arguments, **options):
    return subprocess.run([tool(name), *arguments], check=True, capture_output=True, **options)


def whole():
    return build("declared.c", "-g", f"-Wl,--build-id=0x{BUILD_ID}", strip=False)


def is_named(target, **options):
    groups = report("heap", target, "--by", "type", **options)["groups"]
    return groups[0]["key"] == "struct request"


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
def test_compressed_in_the_file(start, scratch, compression):
    run("objcopy", f"--compress-debug-sections={compression}", whole(), scratch / "program")
    assert is_named(start(scratch / "program").pid)


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_by_a_debug_link(start, scratch, compression):
    only = ["--only-keep-debug", f"--compress-debug-sections={compression}"]
    run("objcopy", *only, whole(), scratch / "program.debug")
    link = f"--add-gnu-debuglink={scratch / 'program.debug'}"
    run("objcopy", "--strip-all", link, whole(), scratch / "program")
    assert is_named(start(scratch / "program").pid)


def test_from_debuginfod(start, scratch):
    system_library("libdebuginfod.so.1")
    run("objcopy", "--strip-all", whole(), scratch / "program")
    (scratch / "buildid" / BUILD_ID).mkdir(parents=True)
    shutil.copy(whole(), scratch / "buildid" / BUILD_ID / "debuginfo")
    server = {"DEBUGINFOD_URLS": scratch.as_uri(), "DEBUGINFOD_CACHE_PATH": str(scratch / "cache")}
    process = start(scratch / "program")
    assert is_named(process.pid, env={**os.environ, **server}) and not is_named(process.pid)


@pytest.mark.parametrize("version", [4, 5])
def test_split_into_dwo_files(start, scratch, version):
    flags = ["-O1", f"-gdwarf-{version}", "-gsplit-dwarf", "-pthread"]
    run("gcc", *flags, TARGETS / "declared.c", "-o", "program", cwd=scratch)
    process = start(scratch / "program")
    assert types(process.pid)["struct request"] == 7400

    # A pipe in its place would block whoever opened it.
    (dwo,) = scratch.glob("*.dwo")
    dwo.unlink()
    os.mkfifo(dwo)
    (warning,) = report("heap", process.pid, "--by", "type")["warnings"]
    assert "program has split debug information" in warning and dwo.name in warning


def test_a_library_s_globals_and_thread_locals(start, scratch):
    flags = ["-O1", "-g", "-pthread", "-shared", "-fPIC", "-Dmain=run"]
    run("gcc", *flags, TARGETS / "declared.c", "-o", scratch / "libdeclared.so")
    main = b"int run(int, char**); int main(int c, char** v) { return run(c, v); }"
    link = ["-xnone", "libdeclared.so", f"-Wl,-rpath,{scratch}"]
    run("gcc", "-s", "-xc", "-", *link, "-o", "program", input=main, cwd=scratch)
    assert types(start(scratch / "program").pid)["struct request"] == 7400


@pytest.mark.parametrize("strip", [True, False])
def test_the_screen_says_which_module_lacks_it(start, strip):
    shown = screen(memwalk(start(build("holders.c", strip=strip)).pid))
    assert "holders has no debug information. With it, memwalk names the fields and types" in shown


def test_the_screen_says_where_a_hint_would_help(start):
    shown = screen(
        memwalk(start(build("declared.c", "-g", "-DSESSION_WORDS=1500", strip=False)).pid)
    )
    assert '"entry.context = TYPE"' in shown and "no debug information" not in shown


def test_damaged_debug_information_never_changes_a_count(start, scratch):
    program = shutil.copy(whole(), scratch / "program")
    process = start(program, "lose")
    snapshot, expected = process.snapshot(), report("overview", process.pid)
    process.end()
    sections = run("readelf", "-SW", program, text=True).stdout
    start_at, size = re.search(r"\.debug_info +\w+ +\w+ (\w+) (\w+)", sections).groups()
    generator = random.Random(1)
    for _ in range(12):
        data = bytearray(whole().read_bytes())
        for _ in range(generator.choice([3, 30])):
            data[int(start_at, 16) + generator.randrange(int(size, 16))] = generator.randrange(256)
        program.write_bytes(data)
        found = report("overview", snapshot)
        assert found["lost"] == expected["lost"]
        assert (
            len({sum(row["bytes"] for row in each["holders"]) for each in (found, expected)}) == 1
        )
