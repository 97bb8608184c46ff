"""A snapshot stands in for the process, and is written whole or not at all."""

import os
import random
import resource
import shutil
import subprocess
import time

import pytest
from harness import MEMWALK, MIB, ROOT, build, limited, memwalk, need, refusal, report, tool
from programs import start_idle

QUESTIONS = [["heap", "--free", "--blocks"], ["leaks"], ["map"], ["overview"]]


def comparable(value):
    """What is shared changes whenever any process maps a library, and limits all the time."""
    if isinstance(value, dict):
        passing = {
            "pause_ns",
            "source",
            "proportional",
            "private",
            "shared",
            "next",
            "cgroup",
            "limits",
        }
        return {name: comparable(each) for name, each in value.items() if name not in passing}
    return list(map(comparable, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("name", ["plain", "packed.zst"])
@pytest.mark.parametrize("flags", [[], ["-m32"], ["-static"]])
def test_every_verb_answers_as_for_the_process_without_its_files(start, scratch, name, flags):
    program = shutil.copy(build("books.c", *flags), scratch)
    subprocess.run([tool("sync"), program], check=True)  # or its pages turn clean at any time
    process = start(program, 1, 3)
    process.await_idle()
    process.pin_files()
    live = [report(*question, process.pid) for question in QUESTIONS]
    snapshot = process.snapshot(name=name)
    process.end()
    os.remove(program)
    (scratch / "empty").mkdir()
    for question, expected in zip(QUESTIONS, live):
        stored = report(*question, snapshot, "--sysroot", scratch / "empty")
        assert comparable(stored) == comparable(expected)
        assert stored["target"]["source"] == "snapshot" and "pause_ns" not in stored


@pytest.mark.parametrize("name", ["python3", "sqlite3"])
def test_real_programs(start, name):
    process = start_idle(start, name)
    process.pin_files()
    assert comparable(report("overview", process.pid)) == comparable(
        report("overview", process.snapshot())
    )


@pytest.mark.parametrize("flags", [[], ["-m32"]])
def test_gdb_opens_it(start, flags):
    program = build("books.c", "-rdynamic", *flags)
    process = start(program, 1, 3)
    process.await_idle()
    address = process.said["kept"][0][0]
    questions = ["-ex", "thread apply all bt", "-ex", f"x/gx {address}"]
    gdb = subprocess.run(
        [tool("gdb"), "-nx", "-batch", program, process.snapshot(), *questions],
        capture_output=True,
        text=True,
    )
    assert gdb.stdout.count("\nThread ") == 3 and f"{address:#x}:\t0x0000000000000000" in gdb.stdout
    assert flags or " in main " in gdb.stdout


def test_it_is_private_and_no_larger_than_the_process(start, scratch):
    process = start(build("footprint.c"), "healthy", "untouched", "terabytes")
    summary = report("snapshot", process.pid, "-o", scratch / "app.%p", umask=0)
    status = (scratch / f"app.{process.pid}").stat()
    assert status.st_mode & 0o777 == 0o600
    assert summary["bytes"] == status.st_blocks * 512 <= process.field("RssAnon") + 3 * MIB
    assert summary["pause_ns"] > 0
    assert process.snapshot(name="app.zst").stat().st_size < 5 * MIB


def test_of_a_command(scratch):
    memwalk("snapshot", "-o", scratch / "exit", "--", build("kinds.c"), 1, stdin=subprocess.DEVNULL)
    assert report("leaks", scratch / "exit")["definite"]["blocks"] > 0


def test_nothing_is_overwritten_or_left_half_written(start, scratch):
    pid = start(build("footprint.c"), "healthy").pid
    path = scratch / "taken"
    path.write_text("mine")
    assert "--force" in refusal("snapshot", pid, "-o", path)
    assert "not a regular file" in refusal("snapshot", pid, "-o", "/dev/null", "--force")
    assert "No such file" in refusal("snapshot", pid, "-o", scratch / "no/such")
    assert "is a file" in refusal("snapshot", path, "-o", scratch / "new", status=2)
    small = limited(resource.RLIMIT_FSIZE, MIB)
    assert "ulimit -f" in refusal("snapshot", pid, "-o", path, "--force", preexec_fn=small)
    assert path.read_text() == "mine"
    generator = random.Random(1)
    for _ in range(15):
        with subprocess.Popen(
            [MEMWALK, "snapshot", str(pid), "-o", scratch / "cut"], stdout=subprocess.DEVNULL
        ) as writer:
            time.sleep(generator.uniform(0, 0.1))
            writer.kill()
        if (scratch / "cut").exists():
            assert report("heap", scratch / "cut")["complete"]
            os.remove(scratch / "cut")
        assert list(scratch.iterdir()) == [path]


def test_room_is_checked_before_the_pause(root, start, scratch):
    need(subprocess.run([tool("unshare"), "--mount", "true"]).returncode == 0, "mount namespaces")
    process = start(build("footprint.c"), "healthy")
    process.await_idle()
    before = process.field("voluntary_ctxt_switches")
    script = f"mount -t tmpfs -o size=1M none {scratch} && "
    script += f"exec {MEMWALK} snapshot {process.pid} -o {scratch}/x"
    assert "there is room for 1.0 MiB" in refusal("--mount", "sh", "-c", script, program="unshare")
    assert process.field("voluntary_ctxt_switches") == before


def test_damaged_and_future_snapshots(start, scratch):
    snapshot = start(build("footprint.c"), "healthy").snapshot()
    whole = snapshot.read_bytes()
    note = whole.index(b"MEMWALK\0") + 8

    snapshot.write_bytes(whole[:note] + b"\x7f" + whole[note + 1 :])
    assert "newer memwalk" in refusal("heap", snapshot)
    snapshot.write_bytes(whole[: note + 20] + b"junk" + whole[note + 24 :])
    answer = report("heap", snapshot)
    assert "read as a plain core" in answer["warnings"][0] and answer["used"]["blocks"] > 50_000
    snapshot.write_bytes(whole[: len(whole) // 2])
    assert "truncated" in report("map", snapshot)["warnings"][0]


def test_the_sample_of_version_3_opens():
    answer = report("overview", ROOT / "tests/samples/snapshot-3.zst")
    kernel = {row["what"]: row["bytes"] for row in answer["kernel"]}
    assert (kernel["files"], kernel["pipes"]) == (8192, 5)
    assert answer["forked_from"] is not None and answer["total"]["copy_on_write"] > 0


def test_the_sample_of_version_2_opens():
    leaks = report("leaks", ROOT / "tests/samples/snapshot-2.zst")
    assert (leaks["definite"]["blocks"], leaks["possible"]["blocks"]) == (5, 6)
    assert "left asleep" in leaks["warnings"][0]


def test_the_sample_of_version_1_opens():
    answer = report("overview", ROOT / "tests/samples/snapshot-1.zst")
    assert answer["target"]["source"] == "snapshot" and answer["threads"] == 1
    assert (answer["total"]["resident"], answer["total"]["committed"]) == (16 << 10, 152 << 10)
