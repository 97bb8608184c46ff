"""memwalk itself runs out of memory: one message, status 1, and no file."""

import resource
import subprocess

import pytest
from harness import ANY_PAUSE, MIB, SANITIZED, build, limited, memwalk, tool

pytestmark = pytest.mark.skipif(
    SANITIZED, reason="AddressSanitizer cannot run under a memory limit"
)

LIMITS = [1, 2, 3, 4, 6, 8, 11, 15, 20, 26, 34, 400]


def sweep(scratch, name, *arguments):
    """Runs memwalk under each limit. The last is enough for it."""
    folder = scratch / "reports"
    folder.mkdir()
    statuses = []
    for limit in LIMITS:
        options = {"status": None, "preexec_fn": limited(resource.RLIMIT_DATA, limit * MIB)}
        result = memwalk(arguments[0], "-o", folder / name, *arguments[1:], **options)
        statuses.append(result.returncode)
        if result.returncode == 0:
            assert "damaged" not in (folder / name).read_text(errors="replace")[:2000]
            (folder / name).unlink()
            continue
        assert result.returncode == 1 and result.stderr.count("\n") == 1, (limit, result.stderr)
        assert "memory" in result.stderr and "limits" in result.stderr, (limit, result.stderr)
        assert not list(folder.iterdir())
    assert statuses[0] == 1 and statuses[-1] == 0


@pytest.mark.parametrize(
    "name, question",
    [
        ("report.html", "overview"),
        ("report.json", "heap --by retainer"),
        ("report.heapsnapshot", "heap"),
        ("report.txt", "leaks"),
        ("snapshot.zst", "snapshot"),
    ],
)
def test_for_a_process(start, scratch, name, question):
    process = start(build("bigheap.cpp"), 50_000)
    sweep(scratch, name, *question.split(), process.pid, *ANY_PAUSE)
    assert "T" not in process.thread_states() and "t" not in process.thread_states()


def test_for_a_command_with_many_stacks(scratch):
    program = build("many_stacks.c", strip=False)
    sweep(scratch, "leaks.json", "leaks", "--", program, 2000, "apart")


@pytest.mark.parametrize("compressor", ["zstd --long=24", "xz -0 --lzma2=dict=16MiB", "lz4 -B7"])
def test_a_core_that_there_is_no_room_to_unpack_is_not_called_damaged(start, scratch, compressor):
    snapshot = start(build("bigheap.cpp"), 5000).snapshot()
    program, *options = compressor.split()
    with open(snapshot, "rb") as source, open(scratch / "core", "wb") as core:
        subprocess.run([tool(program), *options, "-c"], stdin=source, stdout=core, check=True)
    sweep(scratch, "report.txt", "leaks", scratch / "core")
