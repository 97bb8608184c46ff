"""The map against the kernel's own totals, and against what malloc_trim really does."""

import pytest
from harness import ANY_PAUSE, MIB, build, memwalk, report
from programs import start_idle

FIGURES = ["reserved", "committed", "resident", "dirty", "swapped"]


def footprint(start, *modes, flags=()):
    process = start(build("footprint.c", *flags), *modes)
    process.await_idle()
    return process


def owners_of(answer):
    return {owner["owner"]: owner for owner in answer["owners"]}


def check_sums(process, *options):
    process.pin_files()
    answer = report("map", process.pid, *options)
    for figure in FIGURES:
        for parts in (answer["owners"], answer["regions"]):
            assert sum(part[figure] for part in parts) == answer["total"][figure]
    assert answer["total"]["reserved"] == process.field("VmSize")
    if not options:
        rollup = {
            name: process.field(name, "smaps_rollup")
            for name in ["Rss", "Shared_Dirty", "Private_Dirty"]
        }
        assert answer["total"]["resident"] == rollup["Rss"]
        # The program's own file may be written back meanwhile.
        dirty = rollup["Shared_Dirty"] + rollup["Private_Dirty"]
        assert answer["total"]["dirty"] == pytest.approx(dirty, abs=MIB)
    for owner in answer["owners"]:
        if "heap" in owner:
            pages = owner["heap"]["pages"]
            assert (
                sum(pages["resident_" + part] for part in ("used", "free", "bookkeeping"))
                == owner["resident"]
            )
            free = pages["resident_free"] + pages["swapped_free"] + pages["returned_free"]
            assert free == owner["heap"]["free"]["bytes"]
    return answer


@pytest.mark.parametrize("name", ["bigheap", "python3", "sqlite3", "bash"])
def test_every_resident_byte_has_an_owner(start, name):
    process = start(build("bigheap.cpp"), 200_000) if name == "bigheap" else start_idle(start, name)
    process.await_idle()
    answer = check_sums(process)
    assert (
        owners_of(answer).get("unknown", {"resident": 0})["resident"]
        < answer["total"]["resident"] * 0.02
    )
    assert {"thread stacks", "libc.so.6 code", "libc.so.6 data", "glibc main arena"} <= owners_of(
        answer
    ).keys()


def test_a_fork_gives_the_same_map(start):
    process = footprint(start, "holes", "thread", "odd-names")
    copied, forked = check_sums(process), check_sums(process, "--fork")
    for name, owner in owners_of(copied).items():
        assert owners_of(forked)[name] == owner or owner["kind"] in (
            "code",
            "data",
            "stack",
            "kernel",
        )


@pytest.mark.parametrize("flags", [[], ["-m32"], ["-static"]])
def test_untouched_memory_is_committed_and_not_resident(start, flags):
    process = footprint(start, "untouched", flags=flags)
    block = owners_of(check_sums(process))["glibc mmapped"]
    assert block["committed"] >= 200 * MIB and block["resident"] <= 2 * MIB
    assert block["heap"]["pages"]["resident_used"] <= 2 * MIB
    process.ask()
    block = owners_of(check_sums(process))["glibc mmapped"]
    assert block["resident"] >= block["heap"]["pages"]["resident_used"] >= 200 * MIB


def test_owners_share_a_mapping(start):
    process = footprint(start, "untouched", "raw", "jit")
    answer = check_sums(process)
    owners = owners_of(answer)
    starts = {"0x" + line.split("-")[0] for line in process.proc("maps").splitlines()}
    assert {region["address"] for region in answer["regions"]} - starts
    assert 64 * MIB <= owners["unknown"]["resident"] <= 66 * MIB
    assert owners["JIT code"]["resident"] == MIB


@pytest.mark.parametrize("arena", ["main", "thread"])
@pytest.mark.parametrize(
    "pattern, least, most",
    [("holes", 0.95, 1), ("fastbins", 0.95, 1.1), ("pinned", 0, 0.01), ("below-top", 0, 1.1)],
)
def test_reclaimable_is_what_a_trim_returns(start, pattern, least, most, arena):
    process = footprint(start, pattern, arena)
    for _ in range(2):
        heap = report("heap", process.pid)
        before = process.field("Anonymous", "smaps_rollup")
        process.ask()
        process.await_idle()
        returned = before - process.field("Anonymous", "smaps_rollup")
        assert heap["reclaimable"] == pytest.approx(returned, rel=0.02, abs=16384)
        assert least <= heap["reclaimable"] / heap["pages"]["resident_free"] <= most
        least, most = 0, 0.01
    assert report("heap", process.pid)["reclaimable"] == 0


def test_returned_and_pinned_memory(start):
    pages = report("heap", footprint(start, "pinned").pid)["pages"]
    assert pages["pinned"] == pytest.approx(pages["resident_free"], rel=0.02)
    assert pages["pinned_by"]["blocks"] == pytest.approx(20_000, abs=2)
    process = footprint(start, "holes")
    process.ask()
    pages = report("heap", process.pid)["pages"]
    assert pages["returned_free"] > 90 * MIB and pages["resident_free"] < MIB


@pytest.mark.parametrize("source", ["pid", "snapshot"])
def test_odd_names(start, scratch, source):
    target = footprint(start, "odd-names").view(source)
    answer = report("map", target)
    names = ["with space", "line\\012break", "esc\x1b[2Jape", "gone (deleted)", "trailing "]
    assert {f"{scratch}/{name}" for name in names} <= owners_of(answer).keys()
    assert owners_of(answer)["shared memory"]["resident"] == MIB
    text = memwalk("map", "--regions", target).stdout
    assert "\x1b" not in text and "esc\\x1b[2Jape" in text and "/memfd:my" in text
    assert max(map(len, memwalk("map", "--top", 99, target).stdout.splitlines())) <= 80


@pytest.mark.parametrize("mode", ["many-mappings", "many-threads", "terabytes", "many-runs"])
def test_extreme_address_spaces(start, mode):
    process = footprint(start, mode)
    answer = check_sums(process, *ANY_PAUSE)
    if mode == "many-mappings":
        assert len(answer["regions"]) > 60_000
    if mode == "many-threads":
        assert owners_of(answer)["thread stacks"]["resident"] > 1000 * 4096
    if mode == "terabytes":
        assert answer["total"]["reserved"] > 2 << 40 and answer["total"]["committed"] < 20 * MIB
        assert owners_of(answer)["guards and reservations"]["reserved"] >= 1 << 40
    assert report("overview", process.pid, "--max-pause", "60")["lost"] == {"blocks": 0, "bytes": 0}
    for name in ["plain", "packed.zst"] if mode != "many-runs" else ["plain"]:
        stored = report("map", process.snapshot("--fork", name=name))
        assert stored["complete"] and stored["total"]["reserved"] == answer["total"]["reserved"]
        assert stored["total"]["resident"] == pytest.approx(answer["total"]["resident"], abs=MIB)


@pytest.mark.parametrize("source", ["gcore", "core"])
def test_a_plain_core_says_what_it_cannot_tell(start, source):
    core = footprint(start, "holes").view(source)
    answer = report("map", core)
    assert [answer["total"][figure] for figure in FIGURES[1:]] == [None] * 4
    assert owners_of(answer)["glibc main arena"]["dumped"] > 90 * MIB
    assert "does not say what was committed" in answer["warnings"][-1]
    assert report("heap", core)["reclaimable"] is None
    assert "glibc heap, free" in memwalk(core).stdout
