"""Roots and verdicts, against planted leaks, Valgrind and real programs."""

import json
import re
import subprocess

import pytest
from harness import SOURCES, blocks_by_kind, build, memwalk, report, report_at_exit, tool
from programs import IDLE_PROGRAMS, start_idle

KEEPING = """data bss tls library-tls library-data stack mapping shared-mapping read-only-mapping
protected-mapping sbrk thread-stack thread-tls thread-key thread-result signal-stack coroutine
malloced-stack""".split()
REGISTERS = ["register", "vector-register", "red-zone"]
DEAD = ["dead-stack", "dead-thread-stack", "dead-thread", "dead-block"]


def start_roots(start, place, *flags):
    return start(build("roots.c", *flags), place, build("library.c", "-shared", "-fPIC", *flags))


def lost_sizes(leaks):
    return [
        (group["kind"], group["blocks"], group["block_bytes"] // 1000) for group in leaks["groups"]
    ]


@pytest.mark.parametrize("place", KEEPING + REGISTERS + DEAD)
@pytest.mark.parametrize("source", SOURCES)
def test_each_kind_of_root(start, place, source):
    leaks = report("leaks", start_roots(start, place).view(source))
    expected = [("definite", 1, 2)] + [("definite", 1, 1)] * (place in DEAD)
    assert (lost_sizes(leaks), leaks["complete"]) == (expected, True)


@pytest.mark.parametrize("place", ["tls", "thread-stack", "thread-tls", "dead-thread"])
@pytest.mark.parametrize("source", SOURCES)
def test_roots_on_i386(start, place, source):
    leaks = report("leaks", start_roots(start, place, "-m32").view(source))
    assert lost_sizes(leaks) == [("definite", 1, 2)] + [("definite", 1, 1)] * (place in DEAD)


def test_a_leak_is_not_claimed_from_a_core_that_lacks_a_root(start):
    process = start_roots(start, "undumped-mapping")
    assert report("leaks", process.pid)["definite"]["blocks"] == 1
    leaks = report("leaks", process.kernel_core())
    assert not leaks["complete"]
    assert "MADV_DONTDUMP" in leaks["warnings"][0]


@pytest.mark.parametrize("blocks", [1_000_000, 10_000_000])
def test_bigheap_is_exact_and_all_sources_agree(start, blocks):
    process = start(build("bigheap.cpp"), blocks)
    process.await_idle()
    truth = {
        "definite": process.said["definitely_lost"]["blocks"],
        "indirect": process.said["indirectly_lost"]["blocks"],
        "possible": process.said["possibly_lost"]["blocks"],
    }
    answers = []
    for source in SOURCES:
        target = process.view(source)
        leaks, heap = report("leaks", target), report("heap", target)
        assert (blocks_by_kind(leaks), leaks["complete"]) == (truth, True)
        assert heap["used"]["blocks"] == blocks + sum(truth.values()) + 19
        zones = [zone | {"pages": None} for zone in heap["zones"]]  # a core cannot tell those
        answers.append((leaks["groups"], leaks["reachable"], zones, heap["groups"]))
    assert answers[0] == answers[1] == answers[2]


def valgrind(*command):
    options = ["--leak-check=summary"]
    run = subprocess.run(
        [tool("valgrind"), *options, *map(str, command)], capture_output=True, text=True
    )
    assert "HEAP SUMMARY" in run.stderr, run.stderr
    verdicts = {}
    for kind, words in [
        ("definite", "definitely"),
        ("indirect", "indirectly"),
        ("possible", "possibly"),
    ]:
        found = re.search(words + r" lost: [\d,]+ bytes in ([\d,]+) blocks", run.stderr)
        verdicts[kind] = int(found[1].replace(",", "")) if found else 0
    return verdicts


@pytest.mark.parametrize("seed", range(1, 7))
def test_verdicts_on_random_graphs_equal_valgrinds(scratch, seed):
    command = [build("kinds.c"), seed]
    expected = valgrind(*command)
    assert all(expected.values())
    assert blocks_by_kind(report_at_exit("leaks", scratch, *command)) == expected


def test_verdicts_on_bigheap_equal_valgrinds(scratch):
    command = [build("bigheap.cpp"), 20000, "--exit"]
    assert blocks_by_kind(report_at_exit("leaks", scratch, *command)) == valgrind(*command)


def test_pointers_into_blocks_are_judged_as_valgrind_does(scratch):
    command = [build("leaky.cpp"), "exit"]
    assert blocks_by_kind(report_at_exit("leaks", scratch, *command)) == valgrind(*command)


@pytest.mark.parametrize("source", SOURCES)
def test_usual_pointers_into_blocks_hold_them(start, source):
    assert report("leaks", start(build("leaky.cpp")).view(source))["possible"]["blocks"] == 8


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O0 -m32"])
@pytest.mark.parametrize("words", [1, 40])
def test_what_main_leaves_on_the_stack_hides_no_leak(scratch, flags, words):
    program = build("careless.c", f"-DFRAME_WORDS={words}", *flags.split())
    assert report_at_exit("leaks", scratch, program)["definite"]["blocks"] == words
    assert report_at_exit("leaks", scratch, program, "exit")["definite"]["blocks"] == 0


@pytest.mark.parametrize("name", IDLE_PROGRAMS)
@pytest.mark.parametrize("source", SOURCES)
def test_no_false_leak_in_real_programs(start, name, source):
    process = start_idle(start, name)
    leaks = report("leaks", process.view(source))
    assert (leaks["definite"]["blocks"], leaks["indirect"]["blocks"]) == (0, 0), leaks["groups"]
    assert leaks["complete"], leaks["warnings"]
    assert leaks["reachable"]["bytes"] + leaks["possible"]["bytes"] > 100_000


def test_kept_memory_is_reported_calmly(start):
    text = memwalk("leaks", "--error-exitcode", 9, start(build("minimal.c")).pid).stdout
    assert re.match(r"minimal \(pid \d+\): no leaks\n\n  kept .* no leak\n", text)


def test_the_report_leads_with_what_is_lost(start):
    result = memwalk(
        "leaks", "--error-exitcode", 9, start(build("bigheap.cpp"), 1000).pid, status=9
    )
    assert re.match(r"bigheap \(pid \d+\): 648 B in 9 blocks is lost\n", result.stdout)


def test_json_has_the_promised_names(start):
    process = start(build("bigheap.cpp"), 1000)
    leaks = json.loads(memwalk("leaks", process.pid, "--format", "JSON", "--top", 1).stdout)
    assert leaks["target"] == {
        "pid": process.pid,
        "program": "bigheap",
        "arch": "x86-64",
        "source": "process",
    }
    assert (leaks["schema"], leaks["command"], leaks["warnings"]) == (1, "leaks", [])
    assert leaks["pause_ns"] > 0
    assert leaks["definite"] == {"blocks": 3, "bytes": 280}
    assert (
        leaks["suppressed"] == leaks["garbage"] == leaks["intentional"] == {"blocks": 0, "bytes": 0}
    )
    (group,) = leaks["groups"]
    expected = {
        "kind": "definite",
        "blocks": 1,
        "bytes": 88,
        "holds": {"blocks": 4, "bytes": 224},
        "requested": None,
        "stack": [],
    }
    assert expected.items() <= group.items()


def test_the_empty_cache_of_a_thread_left_behind_by_fork_is_no_leak(start):
    leaks = report("leaks", start(build("forked.c"), "thread").pid)
    assert (leaks["complete"], leaks["groups"]) == (True, [])


def test_unread_shared_memory_puts_a_leak_in_doubt(start):
    leaks = report("leaks", start(build("forked.c"), "shared").pid)
    assert (leaks["complete"], leaks["definite"]["blocks"]) == (False, 1)
    assert "is shared and not resident" in leaks["warnings"][0]
