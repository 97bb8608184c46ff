"""Cores that an arm64 kernel wrote, read here."""

import json
import struct
from types import SimpleNamespace

import pytest
import test_glibc
from arm64_guest import INIT, cross_compile, dump_cores, make_root
from harness import TARGETS, build_once, memwalk, report
from test_leaks import DEAD, KEEPING, lost_sizes

PLACES = [*KEEPING, "register", "vector-register", *DEAD]
COMMANDS = {place: f"/bin/roots {place} /lib/library.so" for place in PLACES}
COMMANDS["conformance"] = "/bin/conformance 1 3"
COMMANDS["large_pages"] = "/bin/large_pages"
GUESTS = {"bookworm": ("bookworm", 4096), "trixie-16k": ("trixie", 16384)}


@pytest.fixture(scope="module", params=GUESTS.values(), ids=GUESTS)
def guest(request):
    release, page_bytes = request.param

    def run(directory):
        root = directory / "root"
        make_root(root, release)
        cross_compile("roots.c", root / "bin/roots")
        cross_compile("library.c", root / "lib/library.so", "-shared", "-fPIC")
        cross_compile("conformance.c", root / "bin/conformance", '-DADAPTER="adapters/glibc.h"')
        cross_compile("large_pages.c", root / "bin/large_pages")
        dump_cores(root, COMMANDS, directory, page_bytes)

    sources = [TARGETS / name for name in ("roots.c", "conformance.c", "large_pages.c")]
    sources += sorted(TARGETS.rglob("*.h"))
    inputs = [request.param, COMMANDS, INIT, [source.read_bytes() for source in sources]]
    return build_once("arm64", inputs, run)


@pytest.mark.parametrize("place", PLACES)
def test_each_kind_of_root(guest, place):
    leaks = report("leaks", guest / place / "core", "--sysroot", guest / "root")
    assert lost_sizes(leaks) == [("definite", 1, 2)] + [("definite", 1, 1)] * (place in DEAD)
    assert (leaks["target"]["arch"], leaks["complete"], leaks["warnings"]) == ("arm64", True, [])


@pytest.mark.parametrize("sysroot", ["root", "conformance"], ids=["with-files", "without"])
def test_blocks_and_leaks_match_the_programs_books(guest, sysroot):
    target = [guest / "conformance/core", "--sysroot", guest / sysroot]
    process = SimpleNamespace(said=json.loads((guest / "conformance/said").read_text()))
    heap, glibc = report("heap", "--blocks", *target), test_glibc.TestGlibc()
    assert heap["complete"], heap["warnings"]
    glibc.check_blocks(process, heap, threads=3)
    glibc.check_totals(heap, process.said["statistics"])
    glibc.check_leaks(process, report("leaks", *target))


def test_every_verb_reads_it(guest):
    target = [guest / "conformance/core", "--sysroot", guest / "root"]
    assert "thread stacks" in memwalk("map", *target).stdout
    assert "glibc heap" in memwalk(*target).stdout
    kept = json.loads((guest / "conformance/said").read_text())["kept"][0][0]
    assert "slots" in memwalk("who", target[0], hex(kept), *target[1:]).stdout


def check_mmapped_blocks(target, said):
    heap = report("heap", "--blocks", *target)
    assert (heap["complete"], heap["warnings"]) == (True, [])
    blocks = [[int(b["address"], 16), b["bytes"]] for b in heap["blocks"] if b["zone"] == "mmapped"]
    assert blocks == sorted(said["kept"])
    (zone,) = (zone for zone in heap["zones"] if zone["name"] == "mmapped")
    assert (len(blocks), zone["bytes"]) == (said["mmapped_blocks"], said["mmapped_bytes"])


with_large_pages = pytest.mark.parametrize(
    "guest", [GUESTS["trixie-16k"]], ids=["trixie-16k"], indirect=True
)


@with_large_pages
def test_mmapped_blocks_start_only_at_the_targets_pages(guest):
    said = json.loads((guest / "large_pages/said").read_text())
    assert said["page"] == 16384
    core = [guest / "large_pages/core", "--sysroot", guest / "root"]
    check_mmapped_blocks(core, said)


@with_large_pages
@pytest.mark.parametrize("stated", [0, 3, 65536, 1 << 63])
def test_a_damaged_page_size_is_not_believed(guest, tmp_path, stated):
    contents = (guest / "large_pages/core").read_bytes()
    at_pagesz = 6
    entry = struct.pack("<QQ", at_pagesz, 16384)
    assert entry in contents
    (tmp_path / "core").write_bytes(contents.replace(entry, struct.pack("<QQ", at_pagesz, stated)))
    said = json.loads((guest / "large_pages/said").read_text())
    check_mmapped_blocks([tmp_path / "core", "--sysroot", guest / "root"], said)


@with_large_pages
def test_a_modules_variables_own_their_last_page(guest):
    regions = report("map", "--regions", guest / "large_pages/core", "--sysroot", guest / "root")
    data = [row for row in regions["regions"] if row["owner"] == "large_pages data"]
    assert data and all(row["reserved"] % 16384 == 0 for row in data)
