"""`why` on a process, a snapshot and a plain core."""

import random
import resource
import subprocess

import pytest
from harness import MIB, Process, build, memwalk, need, refusal, report

PAGE = 4096


def limit_named(answer, name):
    (limit,) = (each for each in answer["limits"] if each["limit"] == name)
    return limit


def check_edge(process, edge, cause):
    for size, granted in [
        (edge, True),
        (edge - PAGE + 1, True),
        (edge + 1, False),
        (edge + PAGE, False),
    ]:
        request = report("why", process.pid, "--size", size)["request"]
        assert request["would_map"] == granted == process.ask(f"{size}\n")["granted"]
        assert granted or request["cause"] == cause


@pytest.mark.parametrize("flags", [[], ["-m32"]])
def test_size_agrees_with_the_kernel_at_each_rlimit(start, flags):
    process, generator = start(build("wanting.c", *flags), "sizes"), random.Random(5)
    kinds = {"rlimit-as": resource.RLIMIT_AS, "rlimit-data": resource.RLIMIT_DATA}
    for _ in range(12):
        for which in kinds.values():
            most = generator.randrange(4 * MIB, 1000 * MIB)
            resource.prlimit(process.pid, which, (most, resource.RLIM_INFINITY))
        answer = report("why", process.pid)
        room = {
            name: limit_named(answer, name)["max"] - limit_named(answer, name)["used"]
            for name in kinds
        }
        cause = min(room, key=room.get)
        check_edge(process, room[cause], cause)


def test_size_agrees_with_heuristic_overcommit(start):
    need(open("/proc/sys/vm/overcommit_memory").read() == "0\n", "heuristic overcommit")
    process = start(build("wanting.c"), "sizes")
    everything = limit_named(report("why", process.pid), "oom-kill")["max"]
    check_edge(process, everything, "overcommit")
    request = report("why", process.pid, "--size", everything)["request"]
    assert not request["would_touch"] and request["cause"] in ("oom-kill", "cgroup")


def test_size_agrees_with_the_largest_gap(start):
    process = start(build("wanting.c", "-m32"), "sizes")
    check_edge(process, report("why", process.pid)["largest_gap"], "address-space")


def test_limits_come_tightest_first_with_no_pause(start):
    process = start(build("wanting.c"), "sizes")
    process.await_idle()
    most = process.field("VmSize") + 8 * PAGE
    resource.prlimit(process.pid, resource.RLIMIT_AS, (most, most))
    before = process.field("voluntary_ctxt_switches")
    answer = report("why", process.pid)
    assert (answer["pause_ns"], process.field("voluntary_ctxt_switches")) == (0, before)
    assert answer["limits"][0] == {
        "limit": "rlimit-as",
        "max": most,
        "used": process.field("VmSize"),
        "unit": "bytes",
    }
    assert limit_named(answer, "rlimit-data")["max"] is None
    assert limit_named(answer, "max-map-count")["used"] == process.proc("maps").count("\n") - (
        "vsyscall" in process.proc("maps")
    )
    assert report("why", process.snapshot())["limits"][0] == answer["limits"][0]
    for options in ([], ["--quick"]):
        (finding,) = report("overview", process.pid, *options)["findings"]
        assert "rlimit-as" in finding["text"] and finding["next"] == f"memwalk why {process.pid}"
    assert max(map(len, memwalk("why", process.pid).stdout.splitlines())) <= 80
    assert "takes a size" in refusal("why", process.pid, "--size", "lots", status=2)


def core_of(scratch, *command):
    process = Process(command, scratch, stderr=subprocess.DEVNULL)
    process.popen.wait()
    return process.kernel_core()


@pytest.mark.parametrize("flags", [[], ["-m32"]])
def test_a_plain_core_leads_with_the_death(scratch, flags):
    core = core_of(scratch, build("wanting.c", "-rdynamic", *flags), "assert")
    answer = report("why", core, "--size", "1M")
    death = answer["death"]
    assert death["signal"] == "SIGABRT" and "Assertion `argc == 99' failed" in death["message"]
    assert {"abort", "main"} <= {frame["function"] for frame in death["stack"]}
    assert (answer["limits"], answer["request"]["would_map"]) == ([], None)
    text = memwalk("why", core).stdout
    assert (
        text.index("SIGABRT")
        < text.index("Assertion")
        < text.index("stack of")
        < text.index("Inferred")
    )


@pytest.mark.parametrize(
    "arguments, inference",
    [
        (["enomem.c", "map-count", "abort"], "likely cause"),
        (["wanting.c", "overflow"], "stack overflowed"),
    ],
)
def test_what_a_plain_core_suggests(scratch, arguments, inference):
    answer = report("why", core_of(scratch, build(arguments[0]), *arguments[1:]))
    assert inference in answer["inferences"][0] and answer["failures"] == []


def test_a_gcore_records_no_death(start):
    assert "death" not in report("why", start(build("minimal.c")).gcore())


@pytest.mark.parametrize(
    "mode, least, most", [("reserved", 0, MIB / 4), ("used", 7 * MIB, 8 * MIB)]
)
def test_a_stack_counts_as_far_as_it_was_used(start, mode, least, most):
    process = start(build("deep_stack.c", "-fno-stack-clash-protection"), mode)
    resource.prlimit(process.pid, resource.RLIMIT_STACK, (8 * MIB, 8 * MIB))
    assert process.field("VmStk") > 7 * MIB
    assert least < limit_named(report("why", process.pid), "rlimit-stack")["used"] < most
    findings = report("overview", process.pid)["findings"]
    assert ["rlimit-stack" in each["text"] for each in findings] == [True] * (mode == "used")
