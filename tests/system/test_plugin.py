"""Allocator plug-ins: the example's, and some that are wrong."""

import json

import pytest
import sdk
from harness import MIB, ROOT, blocks_by_kind, build, memwalk, refusal, report, tool
from slabs import SLAB, build_slabs, slab_plugin

USED = {"blocks": 307, "bytes": 300 * 48 + 7 * 128}


@pytest.fixture
def plugin():
    return ["--plugin", slab_plugin()]


def odd_plugin(*flags):
    headers = sorted(ROOT.glob("include/memwalk/*"))
    return build("odd_plugin.c", "-shared", "-fPIC", f"-I{ROOT}/include", *flags, depends=headers)


def zone_of(heap, allocator="slab"):
    (zone,) = (zone for zone in heap["zones"] if zone["allocator"] == allocator)
    return zone


def freed_blocks(heap):
    return {each["list"]: each["blocks"] for each in zone_of(heap)["free_lists"]}["freed"]


@pytest.mark.parametrize("finder", sdk.FINDERS)
def test_the_example(scratch, finder):
    folder = sdk.build_example("slab_plugin", finder, "-Werror")
    path = scratch / "leaks.json"
    memwalk("leaks", "--plugin", "slab_plugin.so", "-o", path, "--", "./demo", cwd=folder)
    leaks = json.loads(path.read_text())
    assert leaks["complete"] and leaks["definite"] == {"blocks": 250, "bytes": 250 * 48}
    assert leaks["reachable"] == {"blocks": 500, "bytes": 500 * 48}


@pytest.mark.parametrize("source", ["pid", "core", "snapshot"])
@pytest.mark.parametrize("bits", [64, 32])
def test_one_plug_in_reads_either_word_size_from_any_source(start, plugin, bits, source):
    process = start(build_slabs(f"-m{bits}"))
    process.await_idle()
    target = process.view(source)
    heap, leaks = report("heap", *plugin, target), report("leaks", *plugin, target)
    assert heap["complete"] and zone_of(heap)["used"] == USED and freed_blocks(heap) == 100
    assert leaks["complete"] and leaks["definite"] == {"blocks": 7, "bytes": 7 * 128}
    assert blocks_by_kind(leaks) == {"definite": 7, "indirect": 7, "possible": 0}


def test_its_slabs_may_be_blocks_of_malloc(start, plugin):
    process = start(build_slabs("-DFROM_MALLOC"))
    process.await_idle()
    heap, leaks = report("heap", *plugin, process.pid), report("leaks", *plugin, process.pid)
    assert heap["complete"] and zone_of(heap)["used"] == USED
    assert (
        heap["used"]["bytes"] == zone_of(heap, "glibc")["used"]["bytes"] - 6 * 4096 + USED["bytes"]
    )
    assert blocks_by_kind(leaks) == {"definite": 7, "indirect": 7, "possible": 0}


def test_map_and_the_overview_know_its_memory(start, plugin):
    pid = start(build_slabs()).pid
    for verb in ["map", "overview"]:
        arguments = ["--max-pause", "60s", *plugin, pid]
        owners = {each["owner"]: each for each in report(verb, *arguments)["owners"]}
        assert owners["slab heap"]["resident"] == 6 * 4096
    assert "slab" not in memwalk("map", pid).stdout.replace("slabs", "")


def test_why_names_it_as_the_user_of_a_limit(scratch, plugin):
    path = scratch / "why.json"
    command = [tool("prlimit"), f"--data={8 * MIB}", build_slabs(), "exhaust"]
    memwalk("why", *plugin, "-o", path, "--", *command, status=1)
    assert json.loads(path.read_text())["failures"][0]["users"][0]["owner"] == "slab heap"


def test_a_thread_inside_it_is_let_out_first(start, plugin):
    pid = start(build_slabs(), "churn").pid
    for _ in range(4):
        heap = report("heap", *plugin, pid)
        assert freed_blocks(heap) == 100 or "inside the slab allocator" in str(heap["warnings"])


@pytest.mark.parametrize(
    "damage, words",
    [
        ("cyclic-blocks", "a free list is longer than can be"),
        ("wild-block", "a free list leads out of the heap"),
        ("cyclic-slabs", "a region is listed twice"),
        ("wild-slab", "damaged at 0x1000,"),
        ("huge-count", "do not fit in a region"),
        ("no-size", "a slab's header is overwritten"),
    ],
)
def test_damage_gives_a_partial_answer_that_says_so(start, plugin, damage, words):
    pid = start(build_slabs(), damage).pid
    heap = report("heap", *plugin, pid)
    assert not heap["complete"] and words in " ".join(heap["warnings"])
    assert zone_of(heap, "glibc")["used"]["blocks"] >= 307
    assert not report("leaks", *plugin, pid)["complete"]


def test_several_at_once_with_odd_sizes_traits_and_names(start, plugin):
    arguments = [*plugin, "--plugin", odd_plugin(), start(build_slabs()).pid]
    heap = report("heap", *arguments)
    assert heap["complete"] and zone_of(heap)["used"] == USED
    assert zone_of(heap, "odd")["used"] == {"blocks": 12, "bytes": 250}
    assert report("leaks", *arguments)["garbage"] == {"blocks": 10, "bytes": 50}
    text = memwalk("heap", *arguments).stdout
    assert "lines" in text and "\033" not in text and "two\n" not in text


def test_one_that_finds_nothing_says_so(start, plugin):
    heap = report("heap", *plugin, start(build("slabs.c", depends=SLAB)).pid)
    assert heap["warnings"] == ["The slab plug-in did not find its allocator here."]


@pytest.mark.parametrize("flags, complete", [("0", False), ("MEMWALK_ALLOCATOR_IS_MALLOC", True)])
def test_only_one_that_is_the_malloc_makes_up_for_an_unknown_malloc(start, flags, complete):
    library = build("own_malloc.c", "-shared", "-fPIC")
    pid = start(build("minimal.c"), env={"LD_PRELOAD": str(library)}).pid
    assert report("heap", "--plugin", odd_plugin(f"-DFLAGS={flags}"), pid)["complete"] == complete


@pytest.mark.parametrize(
    "flag, words",
    [
        ("-m32", "is 32-bit"),
        ("-Dmemwalk_plugin=other", "does not export memwalk_plugin"),
        ("-DVERSION=999", "version 999 of the SDK"),
        ("-DWALK=0", "must set"),
        ('-DNAME="a b"', "must have a name"),
        ('-DNAME="glibc"', "built-in"),
    ],
)
def test_a_wrong_plug_in_is_refused_before_the_command_runs(scratch, flag, words):
    assert words in refusal("heap", "--plugin", odd_plugin(flag), "--", "touch", scratch / "ran")
    assert not (scratch / "ran").exists()


def test_what_is_no_plug_in_is_refused(scratch, plugin):
    whole = plugin[1].read_bytes()
    for contents in [b"", b"text", whole[:5000]]:
        (scratch / "bad.so").write_bytes(contents)
        assert "not a shared library" in refusal(
            "heap", "--plugin", scratch / "bad.so", "--", "true"
        )
    for path in [scratch, scratch / "missing.so"]:
        assert "not a file that can be read" in refusal("heap", "--plugin", path, "--", "true")
    assert "two plug-ins" in refusal("heap", *plugin, *plugin, "--", "true")


def test_two_zones_of_one_name_stay_apart(start):
    answer = report("map", start(build("minimal.c")).pid, "--plugin", odd_plugin("-DNAMESAKES"))
    used = {o["owner"]: o["heap"]["used"]["blocks"] for o in answer["owners"] if "heap" in o}
    assert (used["odd arena"], used["odd arena #2"]) == (3, 4)
