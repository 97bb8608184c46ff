#!/usr/bin/env python3
"""Checks memwalk against limits that only a machine of its own can have, in a qemu guest.

Needs apt and the package qemu-system-x86, but no privilege. The kernel and busybox are downloaded
to build/guest. Sysctls and cgroups are changed in the guest alone.
"""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from machine import ROOT, Guest, Mismatch, boot, fetch_kernel, make_initramfs

MIB = 1 << 20
LIMIT = 64 * MIB


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise Mismatch(f"{found!r}, not {wanted!r}")


def expect_between(found: int, least: int, most: int) -> None:
    if not least <= found <= most:
        raise Mismatch(f"{found} is not between {least} and {most}")


def expect_in(text: str, part: str) -> None:
    if part not in text:
        raise Mismatch(f"no {part!r} in {text!r}")


class Bench:
    """What one case has set up in the guest."""

    def __init__(self, guest: Guest, version: int) -> None:
        self.run, self.report, self.verbose = guest.run, guest.report, guest.verbose
        self.version = version
        self.undo = ["rm -f /tmp/*"]

    def sysctl(self, name: str, value: int) -> None:
        self.undo.append(f"sysctl -qw {name}={self.run(f'sysctl -n {name}').strip()}")
        self.run(f"sysctl -qw {name}={value}")

    def group(self, name: str, limit: int | None = LIMIT) -> None:
        self.run(f"mkdir /cgroup/{name}")
        self.undo.append(f"rmdir /cgroup/{name}")
        if limit:
            self.limit(name, limit)

    def limit(self, group: str, most: int) -> None:
        file = "memory.max" if self.version == 2 else "memory.limit_in_bytes"
        self.run(f"echo {most} >/cgroup/{group}/{file}")

    def start(self, command: str) -> int:
        """Waits for its first line."""
        script = f"rm -f /tmp/up; mkfifo /tmp/up; {command} >/tmp/up & read _ </tmp/up; echo $!"
        pid = int(self.run(script))
        self.undo.append(f"kill -9 {pid}; wait {pid}")
        return pid

    def why(self, command: str, prefix: str = "") -> Any:
        if self.verbose:
            self.run(f"{prefix} memwalk why -- {command}", None)
        text = self.run(
            f"rm -f /tmp/w.json; {prefix} memwalk why -o /tmp/w.json -- {command}", None
        )
        try:
            return json.loads(self.run("cat /tmp/w.json"))
        except (Mismatch, ValueError):
            raise Mismatch(f"no report: {text.strip()}") from None

    def failure(self, command: str, call: str, cause: str, prefix: str = "") -> Any:
        answer = self.why(command, prefix)
        if answer["decisive"] is None:
            raise Mismatch(f"no failure found, and status {answer['status']}")
        failure = answer["failures"][answer["decisive"]]
        expect((failure["call"], failure["cause"], failure["role"]), (call, cause, "fatal"))
        return failure

    def clear(self) -> None:
        self.run("; ".join(reversed(self.undo)), None)


def strict_overcommit(bench: Bench, call: str, kib: int) -> None:
    bench.sysctl("vm.overcommit_memory", 2)
    failure = bench.failure(f"greedy {call} {kib}", call, "commit-limit")
    expect(failure["limit"]["used"] + failure["asked"] > failure["limit"]["max"], True)


def size_at_the_commit_limit(bench: Bench, user: str) -> None:
    bench.sysctl("vm.overcommit_memory", 2)
    bench.run("mkdir -p /etc; printf 'root:x:0:0::/:\\nnobody:x:9:9::/:\\n' >/etc/passwd")
    bench.run(f"mkfifo /tmp/in /tmp/out; su {user} -c 'exec wanting sizes' </tmp/in >/tmp/out &")
    pid = int(bench.run("exec 3>/tmp/in 4</tmp/out; read _ <&4; echo $!"))
    bench.undo.append(f"exec 3>&- 4<&-; wait {pid}")
    (limit,) = (
        each for each in bench.report(f"why {pid}")["limits"] if each["limit"] == "commit-limit"
    )
    # A request this large makes the kernel's per-CPU count exact. Ours is off by memwalk's own
    # start-up, which is not the same each time.
    edge, margin = limit["max"] - limit["used"], 64 << 10
    for size, granted in [(edge - margin, True), (edge + margin, False)]:
        request = bench.report(f"why {pid} --size {size}")["request"]
        kernel = json.loads(bench.run(f'echo {size} >&3; read -r line <&4; echo "$line"'))
        expect((request["would_map"], bool(kernel["granted"])), (granted, granted))
    expect(request["cause"], "commit-limit")


def expect_group_kill(bench: Bench, command: str, prefix: str = "") -> Any:
    failure = bench.failure(command, "oom-kill", "oom-kill", prefix)
    expect((failure["limit"]["limit"], failure["limit"]["max"]), ("cgroup", LIMIT))
    expect_between(failure["limit"]["used"], LIMIT - 2 * MIB, LIMIT)
    expect_in(failure["reason"], "cgroup /job")
    expect((failure["program"], failure["status"]), ("greedy", 137))
    return failure


def kill_in(bench: Bench, group: str, inside: bool) -> None:
    if inside:
        expect_group_kill(bench, "greedy touch", f"within {group}")
    else:
        expect_group_kill(bench, f"within {group} greedy touch")


def group_kill(bench: Bench, inside: bool) -> None:
    bench.group("job")
    kill_in(bench, "job", inside)


def parent_kill(bench: Bench, inside: bool, accounted: bool = True) -> None:
    bench.group("job")
    if bench.version == 2 and accounted:
        bench.run("echo +memory >/cgroup/job/cgroup.subtree_control")
    bench.group("job/step", 4 * LIMIT if accounted else None)
    kill_in(bench, "job/step", inside)


def kill_after_the_limit_was_lowered(bench: Bench) -> None:
    bench.group("job", 2 * LIMIT)
    bench.run("within job greedy touch", 137)
    bench.limit("job", LIMIT)
    kill_in(bench, "job", inside=False)


def kill_with_a_swap_limit(bench: Bench) -> None:
    bench.group("job")
    bench.run(f"echo {LIMIT} >/cgroup/job/memory.memsw.limit_in_bytes")
    kill_in(bench, "job", inside=False)


def kill_from_a_group_with_a_past(bench: Bench) -> None:
    bench.group("job")
    bench.group("past")
    bench.run("within past greedy touch; within past greedy touch", 137)
    expect_group_kill(bench, "within job greedy touch", "within past")


def kill_for_tmpfs(bench: Bench) -> None:
    bench.group("job")
    bench.run("within job dd if=/dev/zero of=/tmp/ballast bs=1M count=48")
    failure = expect_group_kill(bench, "within job greedy touch")
    expect_in(" ".join(failure["notes"]), "tmpfs")


def machine_kill(bench: Bench, in_group: bool) -> None:
    command = "greedy touch"
    if in_group:
        bench.group("job")
        bench.run("within job greedy touch", 137)
        bench.limit("job", 2048 * MIB)
        command = f"within job {command}"
    limit = bench.failure(command, "oom-kill", "oom-kill")["limit"]
    total = int(bench.run("grep MemTotal /proc/meminfo").split()[1]) << 10
    expect((limit["limit"], limit["max"]), ("oom-kill", total))
    expect_between(limit["used"], total * 9 // 10, total)


def plain_kill(bench: Bench, before: str, kills: int = 0) -> None:
    """The group has seen an OOM kill before, and `before` may cause another."""
    bench.group("job")
    bench.group("other")
    bench.run("within job greedy touch", 137)
    script = f"sh -c '{before}; kill -9 $$'"
    for answer in (bench.why(f"within job {script}"), bench.why(script, "within job")):
        expect(answer["status"], 137)
        expect([each["program"] for each in answer["failures"]], ["greedy"] * kills)


def pids_max(bench: Bench, mode: str, call: str) -> None:
    bench.group("job", None)
    bench.run("echo 10 >/cgroup/job/pids.max")
    limit = bench.failure(f"within job greedy {mode}", call, "pids-max")["limit"]
    expect((limit["used"], limit["max"]), (10, 10))


def threads_max(bench: Bench) -> None:
    bench.sysctl("kernel.threads-max", 120)
    limit = bench.failure("greedy threads", "pthread_create", "threads-max")["limit"]
    expect(limit["max"], 120)


def would_touch(bench: Bench) -> None:
    bench.group("job")
    pid = bench.start("within job greedy hold 32768")
    for mib, fits in [(28, True), (36, False)]:
        request = bench.report(f"why {pid} --size {mib}M")["request"]
        expect((request["would_map"], request["would_touch"]), (True, fits))
    expect(request["cause"], "cgroup")
    bench.start("within job greedy hold 28672")
    expect(bench.report(f"why {pid} --size 8M")["request"]["would_touch"], False)


def cgroup_split(bench: Bench) -> None:
    bench.group("job")
    pid = bench.start("within job greedy hold 32768")
    expect(
        [each["finding"] for each in bench.report(f"overview {pid}")["findings"]].count("limit"), 0
    )
    bench.start("within job greedy hold 16384")
    bench.run("within job dd if=/dev/zero of=/tmp/ballast bs=1M count=8")
    bench.run(f"memwalk {pid}")
    answer = bench.report(f"overview {pid}")
    group = answer["cgroup"]
    expect((group["group"], group["limit"]), ("/job", LIMIT))
    for part, mib in {"process": 32, "other_members": 16, "tmpfs": 8, "unknown": 0}.items():
        expect_between(group[part], (mib - 1) * MIB, (mib + 1) * MIB)
    expect_in(answer["findings"][0]["text"], "of its cgroup limit")


def service(bench: Bench) -> None:
    container = "0123456789ab" + "c" * 52
    for group in ("app.service", f"app.service/docker-{container}.scope"):
        bench.group(group, LIMIT if group == "app.service" else None)
    if bench.version == 2:
        bench.run("echo +memory >/cgroup/app.service/cgroup.subtree_control")
    # The workers end a moment after their master, and the group cannot be removed before.
    bench.undo.append(f"while grep -q . /cgroup/{group}/cgroup.procs; do usleep 10000; done")
    bench.run(f"within {group} greedy touch", None)
    master = bench.start(f"within {group} greedy workers 16384")
    bench.run(f"within {group} dd if=/dev/zero of=/tmp/ballast bs=1M count=8")
    bench.run("memwalk unit:app")
    for target in ("unit:app", "cgroup:/app.service", container[:12], f"tree:{master}"):
        answer = bench.report(f"overview {target}")
        expect((len(answer["processes"]), answer["warnings"]), (4, []))
        charge = answer["cgroup"]
        expect(charge["limit"], None if target == container[:12] else LIMIT)
        for part, mib in {
            "process": 16 + 3 * 4,
            "other_members": 0,
            "tmpfs": 8,
            "unknown": 0,
        }.items():
            expect_between(charge[part], (mib - 1) * MIB, (mib + 1) * MIB)
    expect(bench.report("overview unit:app --quick")["cgroup"]["oom_kills"], 1)
    inside = json.loads(bench.run(f"within {group} memwalk unit:app --quick --json"))
    expect([each["program"] for each in inside["processes"]], ["greedy"] * 4)
    expect(bench.report("leaks unit:app")["definite"]["blocks"], 3)


def fork_without_headroom(bench: Bench, strict: bool) -> None:
    bench.group("job", None if strict else LIMIT)
    pid = bench.start(f"within job greedy hold {(120 if strict else 40) << 10}")
    if strict:
        bench.sysctl("vm.overcommit_memory", 2)
    expect_in(bench.run(f"memwalk leaks --fork {pid}", 1), "of headroom")
    if not strict:  # which leaves memwalk no room for a copy either
        expect(bench.report(f"leaks {pid}")["definite"]["blocks"], 3)


def swap(bench: Bench) -> None:
    bench.run("insmod /brd.ko rd_nr=1 rd_size=163840 && mkswap /dev/ram0 && swapon /dev/ram0")
    bench.undo.append("swapoff /dev/ram0; rmmod brd")
    bench.group("job", 16 * MIB)
    pid = bench.start("within job greedy hold 102400")
    bench.limit("job", 2048 * MIB)
    swapped = int(bench.run(f"grep VmSwap /proc/{pid}/status").split()[1]) << 10
    expect_between(swapped, 80 * MIB, 101 * MIB)
    near = swapped - MIB, swapped + MIB
    expect_between(bench.report(f"overview --quick {pid}")["total"]["swapped"], *near)
    expect_in(bench.run(f"memwalk leaks {pid}", 1), "--read-swapped")
    answer = bench.report(f"map --read-swapped {pid}")
    expect_between(answer["total"]["swapped"], *near)
    (block,) = (each for each in answer["owners"] if each["owner"] == "glibc mmapped")
    expect_between(block["swapped"], *near)
    expect(bench.report(f"leaks --read-swapped {pid}")["definite"]["blocks"], 3)


def without_pagemap_scan(bench: Bench) -> None:
    pid = bench.start("greedy hold 32768")
    resident = int(bench.run(f"grep ^Rss /proc/{pid}/smaps_rollup").split()[1]) << 10
    bench.run(f"memwalk snapshot {pid} -o /tmp/snapshot")
    for source in (pid, "/tmp/snapshot"):
        answer = bench.report(f"map {source}")
        expect((answer["total"]["resident"], answer["warnings"]), (resident, []))
        expect(answer["owners"][0]["owner"], "glibc mmapped")
        expect_between(answer["owners"][0]["resident"], 32 * MIB, 33 * MIB)
    for arguments in (pid, f"--fork {pid}", "/tmp/snapshot"):
        answer = bench.report(f"leaks {arguments}")
        expect((answer["definite"]["blocks"], answer["warnings"]), (3, []))


Cases = dict[str, Callable[[Bench], None]]

OF_BOTH_VERSIONS: Cases = {
    "OOM kill, memwalk outside the group": partial(group_kill, inside=False),
    "OOM kill, memwalk inside the group": partial(group_kill, inside=True),
    "OOM kill by the parent's limit, memwalk outside": partial(parent_kill, inside=False),
    "OOM kill by the parent's limit, memwalk inside": partial(parent_kill, inside=True),
    "OOM kill after the limit was lowered": kill_after_the_limit_was_lowered,
    "OOM kill, memwalk in a group with kills of its own": kill_from_a_group_with_a_past,
    "OOM kill for the sake of tmpfs": kill_for_tmpfs,
    "OOM kill by the machine, in a roomy group": partial(machine_kill, in_group=True),
    "kill -9": partial(plain_kill, before="true"),
    "kill -9 after an OOM kill elsewhere": partial(
        plain_kill, before="within other greedy touch", kills=1
    ),
    "kill -9 after a child's OOM kill": partial(plain_kill, before="greedy touch", kills=1),
    "pids.max, fork": partial(pids_max, mode="children", call="fork"),
    "pids.max, thread": partial(pids_max, mode="threads", call="pthread_create"),
    "would_touch": would_touch,
    "the cgroup's split and its warning": cgroup_split,
    "a service by its unit, cgroup, container and tree": service,
    "--fork without headroom": partial(fork_without_headroom, strict=False),
}

CASES: dict[int, Cases] = {
    2: {
        "strict overcommit, mmap": partial(strict_overcommit, call="mmap", kib=32768),
        "strict overcommit, malloc": partial(strict_overcommit, call="malloc", kib=32768),
        "strict overcommit, small mallocs": partial(strict_overcommit, call="malloc", kib=64),
        "strict overcommit, fork": partial(strict_overcommit, call="fork", kib=153600),
        "strict overcommit, --size as root": partial(size_at_the_commit_limit, user="root"),
        "strict overcommit, --size as a user": partial(size_at_the_commit_limit, user="nobody"),
        "strict overcommit, --fork": partial(fork_without_headroom, strict=True),
        "OOM kill by the machine": partial(machine_kill, in_group=False),
        "OOM kill in a group with no controller": partial(
            parent_kill, inside=False, accounted=False
        ),
        **OF_BOTH_VERSIONS,
        "threads-max": threads_max,
        "swap": swap,
        "map, leaks and snapshot without PAGEMAP_SCAN": without_pagemap_scan,
    },
    1: {**OF_BOTH_VERSIONS, "OOM kill with a limit on swap too": kill_with_a_swap_limit},
}

MOUNTS = {
    2: "mount -t cgroup2 none /cgroup && echo +memory +pids >/cgroup/cgroup.subtree_control",
    1: "mount -t cgroup -o memory,pids none /cgroup",
}


def run_cases(guest: Guest, version: int, cases: Cases) -> bool:
    guest.run(MOUNTS[version])
    passed = True
    for name, case in cases.items():
        bench = Bench(guest, version)
        try:
            case(bench)
            print(f"ok    {name}", flush=True)
        except (Mismatch, LookupError, ValueError) as error:
            print(f"FAIL  {name}: {error!r}", flush=True)
            passed = False
        bench.clear()
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="", help="run the cases with this in their name")
    parser.add_argument("-v", "--verbose", action="store_true", help="show commands and output")
    parser.add_argument("--no-kvm", action="store_true", help="emulate the processor")
    options = parser.parse_args()
    memwalk = Path(os.environ.get("MEMWALK", ROOT / "build/release/bin/memwalk")).resolve()
    if not memwalk.exists() or not shutil.which("qemu-system-x86_64"):
        parser.error(f"needs {memwalk} (./dev build) and the package qemu-system-x86")
    kernel = fetch_kernel()
    initramfs = make_initramfs(memwalk, kernel)
    results = []
    # The memory controller belongs to one version of cgroups at a time.
    for version, cases in CASES.items():
        named = {f"v{version}: {name}": case for name, case in cases.items()}
        if chosen := {name: case for name, case in named.items() if options.part in name}:
            with boot(kernel, initramfs, not options.no_kvm, options.verbose) as guest:
                results.append(run_cases(guest, version, chosen))
    if not results:
        parser.error(f"no case has {options.part!r} in its name")
    return 0 if all(results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EOFError as stop:
        sys.exit(f"FAIL  {stop}")
