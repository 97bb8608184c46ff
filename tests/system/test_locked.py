"""Locked memory, and the secret memory that no other process can read."""

import pytest
from harness import MIB, build, memwalk, need, report


def words(*arguments):
    return " ".join(memwalk(*arguments).stdout.split())


@pytest.mark.parametrize("mode", ["held", "top"])
def test_a_trim_is_promised_only_what_it_returns(start, root, mode):
    process = start(build("locked.c"), mode)
    process.await_idle()
    ways = [[process.pid], [process.pid, "--fork"], [process.snapshot()]]
    promises = [report("heap", *way)["pages"] for way in ways]
    returned = process.ask()["returned"]
    for pages in promises:
        assert pages["reclaimable"] == pytest.approx(returned, abs=MIB / 4)
        assert pages["reclaimable"] + pages["locked_free"] == pytest.approx(32 * MIB, abs=MIB)


def test_each_verb_says_what_is_locked(start, root):
    process = start(build("locked.c"), "held")
    process.await_idle()
    answer = report("overview", process.pid)
    assert answer["total"]["locked"] == pytest.approx(process.field("VmLck"), abs=MIB / 4)
    assert [finding["finding"] for finding in answer["findings"]] == ["locked"]
    for verb in ("overview", "map", "why"):
        text = words(verb, process.pid)
        assert "locked in RAM by" in text and "mlockall" in text and "would return" not in text


def test_unlocking_lets_a_trim_return_what_was_promised(start, root):
    process = start(build("locked.c"), "held", "unlocks")
    process.await_idle()
    (finding,) = report("overview", process.pid)["findings"]
    assert "munlockall" in finding["remedies"][0]
    assert process.ask()["returned"] == pytest.approx(finding["saves"], abs=MIB)


def test_locking_fills_the_stacks_of_joined_threads(start, root):
    (finding,) = report("overview", start(build("locked.c"), "threads").pid)["findings"]
    assert finding["finding"] == "stacks" and finding["bytes"] >= 32 * MIB
    assert "Locking" in finding["text"] and "joined" in finding["text"]


@pytest.mark.parametrize("source", ["pid", "snapshot", "core", "gcore"])
@pytest.mark.parametrize("mode", ["empty", "holds"])
def test_secret_memory_matters_only_if_something_seems_lost(start, source, mode):
    process = start(build("secret_memory.c"), mode)
    need(process.said["supported"], "memfd_secret")
    leaks = report("leaks", process.view(source))
    if mode == "empty":
        assert leaks["complete"] and leaks["warnings"] == []
    else:
        assert not leaks["complete"] and "memfd_secret" in leaks["warnings"][0]
