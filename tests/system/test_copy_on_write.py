"""What a forked worker shares with its parent, and what it has copied."""

import pytest
from causes import check_saving, findings_of, only_finding, provoke, words_of
from harness import MIB, TARGETS, memwalk, report, tool


def private_dirty(process):
    return process.field("Private_Dirty", "smaps_rollup")


def write_to_counters(worker):
    worker.ask()
    worker.await_idle()
    return worker


@pytest.mark.parametrize("options", [[], ["--quick"], ["--fork"]])
def test_an_idle_worker_owns_next_to_nothing(start, options):
    worker = provoke(start, "worker")
    answer = report("overview", worker.pid, *options)
    total = answer["total"]
    assert total["private"] + total["shared"] == total["resident"]
    assert total["private"] < MIB and total["copy_on_write"] == pytest.approx(60 * MIB, abs=MIB)
    assert (answer["forked_from"], answer["findings"]) == (worker.popen.pid, [])
    text = " ".join(memwalk(worker.pid, *options).stdout.split())
    assert (
        f"KiB is its own, 60 MiB is shared copy-on-write with its parent (pid {worker.popen.pid})"
        in text
    )
    assert private_dirty(worker) < MIB  # looking has copied nothing


def test_copied_pages_have_their_holder(start):
    worker = write_to_counters(provoke(start, "worker"))
    for target in (worker.pid, worker.snapshot()):
        finding = only_finding(target)
        assert finding["finding"] == "copy-on-write"
        assert finding["bytes"] == pytest.approx(private_dirty(worker), abs=MIB / 4)
        assert "the pages of counters in causes (40 MiB)." in finding["text"]
    assert only_finding(worker.pid, "--quick")["bytes"] == finding["bytes"]
    cured = write_to_counters(provoke(start, "worker", "fixed"))
    check_saving(finding, private_dirty(worker), private_dirty(cured))


def test_the_map_and_diff_tell_private_from_shared(start):
    worker = provoke(start, "worker")
    before = worker.snapshot()
    write_to_counters(worker)
    (heap,) = [
        each for each in report("map", worker.pid)["owners"] if each["owner"] == "glibc mmapped"
    ]
    assert (heap["private"], heap["shared"]) == pytest.approx((40 * MIB, 20 * MIB), abs=65536)
    assert "private" in memwalk("map", worker.pid).stdout

    change = report("diff", before, worker.pid, "--by", "mapping")
    assert change["private"] == pytest.approx(40 * MIB, abs=MIB)
    assert (change["groups"][0]["key"], change["groups"][0]["resident"]) == ("glibc mmapped", 0)
    assert "Its private memory grew by 40 MiB" in " ".join(
        memwalk("diff", before, worker.pid).stdout.split()
    )


def test_what_a_worker_allocates_after_the_fork_is_no_copy(start):
    assert findings_of(provoke(start, "independentWorker").pid) == []


@pytest.mark.parametrize(
    "work, cure, words", [("collect", "freeze", "gc.freeze()"), ("read", "array", "an array")]
)
def test_a_python_worker(start, work, cure, words):
    command = [tool("python3"), TARGETS / "prefork.py", work]
    worker = start(*command)
    finding = only_finding(worker.pid)
    assert "the pages of __main__.ROWS" in finding["text"]
    screen = memwalk(worker.pid).stdout
    assert screen.index("private copies") < screen.index("is held by")
    assert "reference count" in finding["text"] and words in words_of(finding)
    check_saving(finding, private_dirty(worker), private_dirty(start(*command, cure)))
