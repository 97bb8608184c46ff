"""Device memory is never read, and a check that leaves it out is complete."""

import re
import subprocess

import pytest
from harness import MEMWALK, build, memwalk, need, report, report_at_exit, tool


def trace(scratch, *arguments):
    log = scratch / "strace.log"
    calls = ["-f", "-y", "-o", log, "-e", "trace=openat,pread64,process_vm_readv,ptrace"]
    untraced_only = {"ASAN_OPTIONS": "detect_leaks=0"}  # LeakSanitizer fails under a tracer
    memwalk(*calls, MEMWALK, *arguments, program=tool("strace"), env=untraced_only)
    return log.read_text()


def ranges_read(log):
    for size, at in re.findall(r"pread64\(\d+</proc/\d+/mem>, .*, (\d+), (\d+)\) =", log):
        yield range(int(at), int(at) + int(size))
    for at, size in re.findall(r"iov_base=0x([0-9a-f]+), iov_len=(\d+)", log):
        yield range(int(at, 16), int(at, 16) + int(size))


def is_sound(leaks):
    return (leaks["complete"], leaks["warnings"], leaks["definite"]["blocks"]) == (True, [], 1)


@pytest.mark.parametrize("options", [[], ["--fork"]])
def test_rings_are_not_read_and_nothing_is_missed(start, scratch, options):
    process = start(build("devices.c"))
    rings = [process.said[name] for name in ("perf", "io_uring") if name in process.said]
    need(rings, "perf_event_open or io_uring")
    reads = list(ranges_read(trace(scratch, "leaks", process.pid, *options)))
    assert reads and not any(ring in each for ring in rings for each in reads)
    assert is_sound(report("leaks", process.pid, *options))
    assert is_sound(report("leaks", process.snapshot(*options)))
    assert is_sound(report_at_exit("leaks", scratch, build("devices.c")))


def test_smaps_is_read_only_for_a_suspicious_mapping_and_before_the_pause(root, start, scratch):
    plain = trace(scratch, "leaks", start(build("minimal.c")).pid)
    assert not re.search(r"/proc/\d+/smaps", plain)

    process = start(build("devices.c"))
    need("packet" in process.said, "packet sockets")
    before, during = trace(scratch, "leaks", process.pid).split("PTRACE_SEIZE", 1)
    assert f"/proc/{process.pid}/smaps" in before and f"/proc/{process.pid}/smaps" not in during


def test_a_device_under_an_ordinary_name_is_known_by_its_flags(root, start, scratch):
    need(subprocess.run([tool("unshare"), "--mount", "true"]).returncode == 0, "mount namespaces")
    path = scratch / "table"
    path.touch()
    # Linux 6.16 and later map this file by page frame number. Before that, it cannot be mapped.
    script = f"mount --bind /sys/kernel/btf/vmlinux {path}; exec {build('devices.c')} {path}"
    process = start("unshare", "--mount", "sh", "-c", script)
    need("file" in process.said, "a kernel whose BTF can be mapped")
    assert " pf " in re.search(rf"{path}\n.*?VmFlags:.*?\n", process.proc("smaps"), re.S)[0]
    log = trace(scratch, "leaks", process.pid)
    assert f"/proc/{process.pid}/smaps" in log.split("PTRACE_SEIZE")[0]
    assert not any(process.said["file"] in each for each in ranges_read(log))
    assert is_sound(report("leaks", process.pid))
