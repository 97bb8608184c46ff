"""Starts services, and counts their memory from what the kernel says of each page."""

import array
import os
import re
from pathlib import Path

import pytest
from harness import ANY_PAUSE, MIB, build, need, report, wait_until

PAGE = os.sysconf("SC_PAGE_SIZE")


def build_workers():
    return build("workers.c", "-rdynamic")


def look(verb, *arguments, **options):
    return report(verb, *ANY_PAUSE, *arguments, **options)


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_asleep(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "S"


def await_asleep(pids):
    wait_until(lambda: all(map(is_asleep, pids)))


def rollup(pid):
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return {name: int(kib) << 10 for name, kib in re.findall(r"(?m)^(\w+): +(\d+) kB", text)}


def distinct_bytes(pids):
    """The size of the union of their page frames, which memwalk never looks at."""
    frames = set()
    for pid in pids:
        smaps = Path(f"/proc/{pid}/smaps").read_text()
        with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
            for start, end, kib in re.findall(r"(?ms)^(\w+)-(\w+) .*?^Rss: +(\d+)", smaps):
                first, last = int(start, 16) // PAGE, int(end, 16) // PAGE
                if kib != "0":
                    entries = array.array(
                        "Q", os.pread(pagemap.fileno(), 8 * (last - first), 8 * first)
                    )
                    frames.update(entry & (1 << 55) - 1 for entry in entries if entry >> 63)
    need(0 not in frames, "CAP_SYS_ADMIN, to see page frames")
    with open("/proc/kpageflags", "rb", buffering=0) as flags:
        zero_page = 1 << 24
        return PAGE * sum(
            not int.from_bytes(os.pread(flags.fileno(), 8, 8 * frame), "little") & zero_page
            for frame in frames
        )


def size_check(pids):
    """Returns a check that a figure lies between their sizes before and now."""
    before = distinct_bytes(pids)

    def check(figure):
        least, most = sorted([before, distinct_bytes(pids)])
        assert least - MIB / 2 <= figure <= most + MIB / 2

    return check


def near(mib, slack=1):
    return pytest.approx(mib * MIB, abs=slack * MIB)


def check_sums(answer):
    for figure in ("resident", "anonymous", "private", "shared", "proportional"):
        assert sum(owner[figure] for owner in answer["owners"]) == answer["total"][figure]
    for figure in ("private", "proportional"):
        assert sum(each[figure] for each in answer["processes"]) == answer["total"][figure]
    assert answer["total"]["private"] + answer["total"]["shared"] == answer["total"]["resident"]
