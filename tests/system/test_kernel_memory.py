"""Memory that a process causes outside its mappings."""

import os
import subprocess

import pytest
from causes import causes_program, check_saving, findings_of, only_finding, provoke, words_of
from harness import MIB, ROOT, memwalk, report, status_field, tool


def kernel_of(target, *options, verb="overview"):
    return {row["what"]: row["bytes"] for row in report(verb, target, *options)["kernel"]}


def bytes_in_files(process):
    """Less the one that is mapped."""
    descriptors = [
        f"/proc/{process.pid}/fd/{number}" for number in os.listdir(f"/proc/{process.pid}/fd")
    ]
    sizes = {
        os.stat(path).st_ino: os.stat(path).st_blocks * 512
        for path in descriptors
        if os.readlink(path).endswith("(deleted)")
    }
    return sum(sizes.values()) - 4 * MIB


def queued(process):
    return process.said["queued"]


# A Unix socket's figure has the kernel's overhead, and TCP keeps what is not yet acknowledged.
@pytest.mark.parametrize(
    "mode, what, truth, excess, words",
    [
        ("pageTables", "page-tables", lambda process: process.field("VmPTE"), 0, "Reuse addresses"),
        ("memfds", "files", bytes_in_files, 0, "9 memfds named frame"),
        ("deletedFiles", "files", bytes_in_files, 0, "9 deleted files in /dev/shm"),
        ("tcpQueues", "sockets", queued, 0.1, "is queued in"),
        ("unixQueues", "sockets", queued, 0.1, "is queued in"),
        ("pipes", "pipes", queued, 0, "waits unread in"),
    ],
)
def test_it_is_counted_and_named_and_its_remedy_works(start, mode, what, truth, excess, words):
    process = provoke(start, mode)
    # TCP may still move a window of data from one end to the other, between the reading of the two.
    least = truth(process) - (MIB if mode == "tcpQueues" else 0)
    for target in ([process.pid], [process.pid, "--quick"], [process.snapshot()]):
        finding = only_finding(*target)
        assert finding["finding"] == what and words in words_of(finding)
        for counted in (finding["bytes"], kernel_of(*target)[what]):
            assert 16 * MIB < least <= counted <= truth(process) * (1 + excess)
    assert kernel_of(process.pid, verb="map")[what] > 16 * MIB
    assert "Outside its RSS" in memwalk("map", process.pid).stdout

    cured = provoke(start, mode, "fixed")
    assert truth(cured) < MIB and findings_of(cured.pid) == []


def test_page_tables_that_only_a_whole_service_makes_large(start):
    def page_tables(master):
        pids = [master.pid, *master.children()]
        return sum(int(status_field(pid, "VmPTE")) * 1024 for pid in pids)

    master = provoke(start, "sharedByMany")
    finding = only_finding(f"tree:{master.pid}", "--quick")
    assert (finding["finding"], finding["bytes"]) == ("page-tables", page_tables(master))
    assert "its 65 processes" in finding["text"] and "huge_pages" in words_of(finding)
    check_saving(finding, page_tables(master), page_tables(provoke(start, "sharedByMany", "fixed")))


def test_a_deleted_file_on_a_disk_takes_no_ram(start):
    assert "files" not in kernel_of(provoke(start, "filesOnDisk").pid)


def test_sockets_in_another_network_namespace(start, root):
    process = start(tool("unshare"), "--net", causes_program(), "unixQueues")
    assert kernel_of(process.pid)["sockets"] >= queued(process)


def test_looking_leaves_a_pipe_as_it_was(scratch):
    with subprocess.Popen(
        [tool("sleep"), "100"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as reader:
        try:
            os.write(reader.stdin.fileno(), b"12345")
            assert [kernel_of(reader.pid, "--quick")["pipes"] for _ in range(2)] == [5, 5]
        finally:
            reader.kill()


@pytest.mark.parametrize("by", ["type", "mapping"])
def test_diff_shows_it_grow(start, by):
    before = provoke(start, "memfds", "fixed").snapshot()
    outside = report("diff", before, provoke(start, "memfds").pid, "--by", by)["outside"]
    assert (outside[0]["key"], outside[0]["resident"]) == ("kernel: open files in RAM", 36 * MIB)


def test_a_core_or_an_old_snapshot_does_not_say(start):
    for target in (provoke(start, "memfds").gcore(), ROOT / "tests/samples/snapshot-2.zst"):
        answer = report("map", target)
        assert (answer["kernel"], answer["total"]["private"]) == (None, None)
