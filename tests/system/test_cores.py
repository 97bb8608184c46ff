"""Core files as they really arrive: compressed, far from their binaries, cut short."""

import os
import resource
import shutil
import subprocess

import core_edits
import pytest
from harness import MIB, SANITIZED, blocks_by_kind, build, limited, memwalk, refusal, report, tool

BIGHEAP_LEAKS = {"definite": 60, "indirect": 120, "possible": 20}


@pytest.fixture
def core(start):
    return start(build("bigheap.cpp"), 20000).kernel_core()


def compressed(data, compressor):
    return subprocess.run(
        [tool(compressor), "-1c"], input=data, capture_output=True, check=True
    ).stdout


@pytest.mark.parametrize("compressor", ["zstd", "xz", "lz4", "gzip"])
def test_compressed_cores(core, scratch, compressor):
    data, packed = core.read_bytes(), scratch / "packed"
    expected = report("leaks", core)
    assert blocks_by_kind(expected) == BIGHEAP_LEAKS
    frames = compressed(data[:100_001], compressor) + compressed(data[100_001:], compressor)
    packed.write_bytes(frames)
    assert report("leaks", packed) == expected

    packed.write_bytes(frames[: len(frames) // 2])
    cut = report("leaks", packed)
    assert not cut["complete"] and "cut short" in cut["warnings"][0]

    packed.write_bytes(compressed(b"no core" * 1000, compressor))
    assert "not a core file" in refusal("heap", packed)


@pytest.mark.parametrize("source", ["core", "gcore"])
def test_a_core_with_none_of_its_files(start, scratch, source):
    core = start(build("bigheap.cpp"), 20000).view(source)
    (scratch / "empty").mkdir()
    leaks = report("leaks", core, "--sysroot", scratch / "empty")
    assert (blocks_by_kind(leaks), leaks["complete"]) == (BIGHEAP_LEAKS, True)
    (warning,) = leaks["warnings"]
    assert "libc.so.6" in warning and "bigheap" in warning and "--sysroot" in warning


def test_a_core_that_is_sorted_by_size(core):
    def answers():
        regions = report("map", core)["regions"]
        return report("leaks", core), [(r["address"], r["name"], r["owner"]) for r in regions]

    expected = answers()
    core_edits.sort_by_size(core)
    assert answers() == expected


@pytest.mark.parametrize("from_notes_too", [False, True])
def test_a_core_without_its_modules_first_pages(start, scratch, from_notes_too):
    core = start(build("bigheap.cpp"), 20000).gcore()
    expected = report("leaks", core)
    core_edits.drop_first_pages(core, from_notes_too)
    assert report("leaks", core) == expected
    (scratch / "empty").mkdir()
    leaks = report("leaks", core, "--sysroot", scratch / "empty")
    assert (blocks_by_kind(leaks), leaks["complete"]) == (BIGHEAP_LEAKS, True)


def test_without_a_first_page_another_build_is_not_used(start, scratch):
    program = shutil.copy(build("bigheap.cpp"), scratch)
    core = start(program, 20000).gcore()
    core_edits.drop_first_pages(core, True)

    def owners():
        return [owner["owner"] for owner in report("map", core)["owners"]]

    assert "bigheap code" in owners()
    os.unlink(program)
    shutil.copy(build("leaky.cpp"), program)
    assert "bigheap code" not in owners()


def test_file_pages_come_only_from_the_same_build(start, scratch):
    # Only its file can tell that this library is an allocator.
    library = scratch / "libplain.so"
    padding = [f"-Wl,--defsym=beyond_the_first_page_{i}=malloc" for i in range(200)]
    shutil.copy(build("own_malloc.c", "-shared", "-fPIC", *padding), library)
    core = start(build("minimal.c"), env={"LD_PRELOAD": str(library)}).kernel_core()

    def warnings(*options):
        heap = report("heap", core, *options)
        assert not heap["complete"], heap["warnings"]
        return " ".join(heap["warnings"])

    assert "libplain.so has a malloc" in warnings()
    moved = scratch / "sysroot" / library.relative_to("/")
    moved.parent.mkdir(parents=True)
    library.rename(moved)
    assert "libplain.so has a malloc" in warnings("--sysroot", scratch / "sysroot")
    shutil.copy(build("library.c", "-shared", "-fPIC"), library)
    assert "libplain.so (another build)" in warnings() and "has a malloc" not in warnings()
    library.unlink()
    os.mkfifo(library)
    assert "Missing module" in warnings()


def test_no_link_leads_out_of_the_sysroot(start, scratch):
    program = shutil.copy(build("minimal.c"), scratch)
    core = start(program).kernel_core()
    link = scratch / "root" / os.path.relpath(program, "/")
    link.parent.mkdir(parents=True)
    for way in (program, "../" * 20 + program):
        link.symlink_to(way)
        assert f"{program}," in report("heap", core, "--sysroot", scratch / "root")["warnings"][0]
        link.unlink()


def test_a_file_of_the_kernels_is_never_opened(start, scratch):
    program = shutil.copy(build("minimal.c"), scratch)
    core = start(program).kernel_core()
    name = "/proc/version".rjust(len(program), "/")
    core.write_bytes(core.read_bytes().replace(program.encode(), name.encode()))
    assert f"Missing module: {name}. " in report("heap", core)["warnings"][0]


@pytest.mark.parametrize("source", ["core", "gcore"])
def test_a_truncated_core_is_never_taken_for_whole(start, source):
    core = start(build("bigheap.cpp"), 20000).view(source)
    size = core.stat().st_size
    for kept in [size - 20000, size * 9 // 10, size // 2, size // 10, size // 200, 20000]:
        os.truncate(core, kept)
        leaks = report("leaks", core)
        assert not leaks["complete"] and "truncated" in leaks["warnings"][0]
        assert "incomplete" in memwalk("heap", core).stdout
    for kept in [300, 30]:
        os.truncate(core, kept)
        assert "cut short" in refusal("heap", core)


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer cannot run under a memory limit")
def test_a_core_larger_than_memwalks_memory(start, scratch):
    core, allowed = start(build("bigheap.cpp"), 3_000_000).kernel_core(), 64 * MIB
    assert core.stat().st_size > 4 * allowed
    subprocess.run([tool("zstd"), "-1q", core, "-o", scratch / "packed"], check=True)
    for path in (core, scratch / "packed"):
        leaks = report("leaks", path, preexec_fn=limited(resource.RLIMIT_DATA, allowed))
        assert (leaks["complete"], leaks["definite"]["blocks"]) == (True, 9000)


def test_a_core_without_its_anonymous_memory(start):
    process = start(build("bigheap.cpp"), 20000)
    with open(f"/proc/{process.pid}/coredump_filter", "w") as choice:
        choice.write("0x10")
    leaks = report("leaks", process.kernel_core())
    assert not leaks["complete"] and leaks["definite"] is None
