"""A leak gate never passes a program whose blocks it cannot see. A loaded library is no fault."""

import subprocess
from pathlib import Path

import pytest
from harness import build, memwalk, report, system_library
from test_mimalloc import fetched

GOOGLES_SYMBOL = "MallocExtension_Internal_GetNumericProperty"


def mapped_malloc(*flags):
    return build("mapped_malloc.c", "-shared", "-fPIC", *flags)


def gate(*command, status):
    arguments = ["leaks", "--error-exitcode", 3, "--", *command]
    result = memwalk(*arguments, status=status, stdin=subprocess.DEVNULL)
    return " ".join((result.stdout + result.stderr).split())


# A library, the function that allocates, and what the report says of it.
UNREAD = {
    "tbb": (
        lambda: fetched("tbb/bookworm/lib/libtbbmalloc.so.2"),
        "scalable_malloc",
        "allocates with TBB's scalable allocator",
    ),
    "google": (
        lambda: mapped_malloc(f"-DMARKER={GOOGLES_SYMBOL}"),
        "malloc",
        "allocates with Google's TCMalloc",
    ),
    "unknown": (mapped_malloc, "malloc", "mapped_malloc has a malloc of its own"),
}


@pytest.mark.parametrize("name", UNREAD)
def test_an_unread_allocator_beside_glibc_fails_the_gate_only_if_it_is_used(name):
    library, function, message = UNREAD[name]
    assert message in gate(build("other_allocator.c"), library(), function, status=125)
    assert message not in gate(build("other_allocator.c"), library(), status=0)


def test_a_library_that_only_wraps_malloc_is_no_allocator():
    gate(build("other_allocator.c"), mapped_malloc("-DWRAPPER"), "malloc", status=3)


def without_export(library, name):
    """Renames a symbol to one of the same hash, so that the library still finds it."""
    twin = name[:-2] + bytes([name[-2] + 1, name[-1] - 33])
    assert name + b"\0" in library
    return library.replace(b"\0" + name + b"\0", b"\0" + twin + b"\0")


@pytest.mark.parametrize("release", ["2", "3.4.1"])
def test_mimalloc_beside_glibc_is_read_under_any_file_name(start, scratch, release):
    original = (
        system_library("libmimalloc.so.2")
        if release == "2"
        else fetched(f"mimalloc/{release}/lib/libmimalloc.so.3")
    )
    # As when it is linked into an extension module, nothing but its data gives it away.
    library = scratch / "extension.so"
    library.write_bytes(without_export(Path(original).read_bytes(), b"mi_malloc"))
    command = [build("other_allocator.c"), library, "mi_zalloc"]
    assert report("leaks", start(*command).pid)["definite"] == {"blocks": 1000, "bytes": 1024000}
    gate(*command, status=3)


def test_the_newest_mimalloc_is_read_or_refused():
    command = (
        build("other_allocator.c"),
        fetched("mimalloc/forky/lib/libmimalloc.so.3"),
        "mi_malloc",
    )
    said = gate(*command, status=None)
    assert "1,000 blocks is lost" in said or "allocates with mimalloc" in said
