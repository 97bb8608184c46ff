"""Several processes as one target."""

import csv
import io
import json
import os
import select
import shutil
import signal
import subprocess
import uuid

import pytest
from harness import ANY_PAUSE, MEMWALK, MIB, build, memwalk, refusal, status_field, tool, wait_until
from services import await_asleep, build_workers, check_sums, look, near, rollup, size_check


@pytest.fixture
def serve(start):
    def start_server(workers=3, table_mib=32, program=None, **options):
        server = start(program or build_workers(), workers, table_mib, **options)
        server.tree = f"tree:{server.pid}"

        def command(text):
            server.workers = (server.ask(text + "\n") if text else server.said)["workers"]
            server.pids = sorted([server.pid, *server.workers])
            await_asleep(server.pids)

        server.command = command
        command("")
        return server

    return start_server


def finding(answer, kind):
    (found,) = (each for each in answer["findings"] if each["finding"] == kind)
    return found


def holder(answer, name):
    (found,) = (each for each in answer["holders"] if each["path"].startswith(name))
    return found


def prose(*arguments):
    return " ".join(memwalk(*arguments, *ANY_PAUSE).stdout.split())


@pytest.mark.parametrize("verb", [["overview"], ["overview", "--quick"], ["map"]], ids=" ".join)
def test_each_page_counts_once(serve, root, verb):
    server = serve()
    check_size = size_check(server.pids)
    answer = look(*verb, server.tree)
    check_size(answer["total"]["resident"])
    check_sums(answer)
    assert answer["total"]["anonymous"] == near(32 + 3)
    (shared,) = (owner for owner in answer["owners"] if owner["kind"] == "shared")
    assert (shared["resident"], shared["committed"]) == (8 * MIB, 8 * MIB)
    assert (answer["complete"], answer["warnings"]) == (True, [])
    assert (answer["pause_ns"] == 0) == ("--quick" in verb)
    assert answer["target"]["pid"] is None and answer["target"]["pids"] == server.pids
    assert [each["pid"] for each in answer["processes"]] == server.pids
    for process in answer["processes"]:
        books = rollup(process["pid"])
        assert process["program"] == "workers"
        for name, truth in [
            ("private", books["Private_Clean"] + books["Private_Dirty"]),
            ("shared", books["Shared_Clean"] + books["Shared_Dirty"]),
            ("proportional", books["Pss"]),
        ]:
            assert process[name] == pytest.approx(truth, abs=MIB / 2)


def test_a_page_that_outsiders_map_too_counts_in_full(serve, root):
    two = serve(workers=6).workers[:2]
    check_size = size_check(two)
    total = look("overview", *two, "--quick")["total"]
    check_size(total["resident"])
    assert total["proportional"] < total["resident"] / 2


def test_two_generations_of_workers_have_two_copies(serve, root):
    server = serve(workers=2)
    for command in ("reload", "fork", "fork"):
        server.command(command)
    check_size = size_check(server.pids)
    answer = look("map", server.tree)
    check_size(answer["total"]["resident"])
    check_sums(answer)
    assert answer["total"]["anonymous"] == near(2 * 32 + 4)
    assert sum(row["resident"] for row in answer["regions"]) == answer["total"]["resident"]
    assert {row["pid"] for row in answer["regions"]} == set(server.pids)


def test_two_services_share_no_anonymous_page_even_at_the_same_addresses(start):
    fixed = [tool("setarch"), "-R", build_workers(), 2, 16]
    trees = [f"tree:{start(*fixed).pid}" for _ in range(2)]
    assert look("overview", *trees, "--quick")["total"]["anonymous"] == near(2 * (16 + 2))


def test_what_was_loaded_before_the_fork_does_not_hide_the_workers_growth(serve):
    server = serve(workers=4)
    server.command("grow 11")
    answer = look("overview", server.tree)
    cache, table = holder(answer, "g_cache"), holder(answer, "g_table")
    assert (cache["bytes"], cache["processes"]) == (near(4 * 12), 4)
    assert (table["bytes"], table["processes"]) == (near(32), 5)
    assert answer["held"]["bytes"] == cache["bytes"] and "g_cache" in answer["held"]["text"]
    assert answer["held"]["next"] == f"memwalk watch {server.tree} --by holder"
    in_use = sum(owner["heap"]["used"]["bytes"] for owner in answer["owners"] if "heap" in owner)
    assert sum(each["bytes"] for each in answer["holders"]) == in_use
    assert "outlier" not in answer and answer["findings"] == []
    screen = prose(server.tree)
    assert "workers x 4, forked" in screen and f"workers, pid {server.pid}" in screen
    assert "paused one at a time" in screen


def test_the_worker_that_stands_out(serve):
    server = serve(table_mib=1)
    server.command("swell 24")
    answer, odd = look("overview", server.tree), server.workers[0]
    outlier = finding(answer, "outlier")
    assert (answer["outlier"], outlier["bytes"]) == (odd, near(24))
    assert f"workers, pid {odd}: stands out" in prose(server.tree, "--quick")
    difference = look(*outlier["next"].split()[1:])
    assert difference["groups"][0]["key"].startswith("g_cache")
    server.command("kill")
    after = look("overview", server.tree)
    assert "outlier" not in after
    assert answer["total"]["resident"] - after["total"]["resident"] >= outlier["bytes"]


@pytest.mark.parametrize("workers, mib", [(2, 20), (8, 5)], ids=["in-each", "only-in-sum"])
def test_findings_are_summed(serve, workers, mib):
    server = serve(workers, table_mib=1)
    server.command(f"free {mib}")
    found = finding(look("overview", server.tree), "reclaimable")
    assert found["bytes"] == near(40) and "malloc_trim" in found["text"] + str(found["remedies"])
    assert found["processes"] == workers
    memwalk(*found["next"].split()[1:], *ANY_PAUSE)


SHARING = """
import mmap, os, socket, sys
with open("table", "wb") as file:
    file.write(bytes(64 << 20))
    os.fsync(file.fileno())
table = mmap.mmap(os.open("table", os.O_RDONLY), 0, prot=mmap.PROT_READ)
frames = os.memfd_create("frames")
os.write(frames, bytes(40 << 20))
unread, writer = os.pipe()
os.write(writer, bytes(60000))
ready, done = os.pipe()
for worker in range(3):
    if os.fork() == 0:
        window = mmap.mmap(frames, 4 << 20, offset=worker << 22)
        window[::4096], table[::4096]
        os.write(done, b".")
        sys.exit(sys.stdin.read() and 0)
    os.read(ready, 1)
print("{}", flush=True)
sys.stdin.read()
"""


def test_a_file_or_pipe_that_they_all_have_counts_once(start):
    master = start(tool("python3.11"), "-c", SHARING)
    pids = [master.pid, *master.children()]
    await_asleep(pids)
    for verb in (["overview", "--quick"], ["overview"], ["map"]):
        answer = look(*verb, f"tree:{master.pid}")
        kernel = {row["what"]: row["bytes"] for row in answer["kernel"]}
        assert kernel["files"] == (40 - 3 * 4) * MIB
        assert 60000 <= kernel["pipes"] <= 65536
        assert kernel["page-tables"] == sum(int(status_field(pid, "VmPTE")) << 10 for pid in pids)
        if verb != ["map"]:
            assert finding(answer, "files")["bytes"] == kernel["files"]
            assert finding(answer, "mapped-files")["bytes"] == near(64)


def test_every_way_to_name_processes(serve, scratch):
    name = f"mw-{uuid.uuid4().hex[:12]}"
    server = serve(2, 1, program=shutil.copy(build_workers(), scratch / name))
    first, second = server.workers
    for words, pids in [
        ([name], server.pids),
        ([f"name:{name}"], server.pids),
        ([second, f"pid:{first}", second], [first, second]),
        ([server.tree, first], server.pids),
        ([f"tree:{first}"], [first]),
        (["--quick", first, "--top", 1, second], [first, second]),
    ]:
        answer = look("overview", *words)
        assert [each["pid"] for each in answer["processes"]] == sorted(pids)
    assert memwalk(first, second).stdout.startswith(f"{first} {second} (2 processes): ")


def test_it_leaves_itself_out():
    script = f'"{MEMWALK}" tree:$$ --json {" ".join(ANY_PAUSE)}; true'
    answer = json.loads(subprocess.check_output(["sh", "-c", script]))
    assert [each["program"] for each in answer["processes"]] == ["sh"]
    assert answer["complete"]


def test_heaps_are_summed(serve):
    server = serve(table_mib=8)
    for by in ("size", "type", "retainer"):
        whole = look("heap", server.tree, "--by", by, "--free")
        parts = [look("heap", pid, "--by", by) for pid in server.pids]
        for name in ("used", "free"):
            for figure in ("blocks", "bytes"):
                assert whole[name][figure] == sum(part[name][figure] for part in parts)
        sums = {}
        for group in (group for part in parts for group in part["groups"]):
            sums[group["key"]] = sums.get(group["key"], 0) + group["bytes"]
        assert {group["key"]: group["bytes"] for group in whole["groups"]} == sums
    assert {row["key"]: row["bytes"] for row in whole["retainers"] if row["depth"] == 0} == sums
    assert (
        sum(each["bytes"] for zone in whole["zones"] for each in zone["free_lists"])
        == whole["free"]["bytes"]
    )
    (note,) = whole["warnings"]
    assert "inherited by fork" in note and "24 MiB of their" in note


def test_leaks_are_summed_and_keep_their_exit_codes(serve, scratch):
    server = serve(table_mib=1)
    leaks = look("leaks", server.tree)
    (group,) = (each for each in leaks["groups"] if each["kind"] == "definite")
    assert (leaks["definite"]["blocks"], group["blocks"], group["processes"]) == (9, 9, 3)
    assert "lost" in prose("who", group["pid"], group["example"])
    assert f"in pid {group['pid']}, and 2 more processes" in prose("leaks", server.tree)

    gate = ["leaks", server.tree, "--error-exitcode", 7, *ANY_PAUSE]
    memwalk(*gate, "-o", scratch / "old.json", status=7)
    server.command("fork")
    memwalk(*gate, "--baseline", scratch / "old.json")
    (scratch / "rules").write_text(memwalk(*gate, "--gen-suppressions", status=7).stdout)
    (rule,) = look("leaks", server.tree, "--suppressions", scratch / "rules")["suppressions"]
    assert rule["blocks"] == 12


@pytest.mark.parametrize("counts", [(9, 3), (3, 9)])
def test_a_process_counts_once_in_a_leak(start, counts):
    program = build("two_calls.c", "-g", "-O0", strip=False)
    pids = [start(MEMWALK, "run", "--", program, count).pid for count in counts]
    await_asleep(pids)
    groups = look("leaks", *pids)["groups"]
    assert {group["processes"] for group in groups if group["kind"] == "definite"} == {2}


def test_diff_of_a_service_with_its_saved_self(serve, scratch):
    server = serve(table_mib=1)
    memwalk("heap", server.tree, "--by", "holder", "-o", scratch / "heap.json", *ANY_PAUSE)
    memwalk("map", server.tree, "-o", scratch / "map.json", *ANY_PAUSE)
    server.command("grow 2")
    top = look("diff", scratch / "heap.json", server.tree)["groups"][0]
    assert top["key"].startswith("g_cache") and top["bytes"] == near(6, 0.1)
    assert look("diff", scratch / "map.json", server.tree)["groups"][0]["resident"] == near(6)
    assert prose("diff", scratch / "heap.json", server.tree).startswith(server.tree)


def test_watch_follows_workers_that_come_and_go(serve):
    server = serve(workers=2, table_mib=8)
    command = [MEMWALK, "watch", server.tree, "--json", "--interval", "0.05", *ANY_PAUSE]
    command += ["--pause-budget", "100", "--by", "holder"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as watch:
        samples = []

        def await_sample(condition):
            while not samples or not condition(samples[-1]):
                samples.append(json.loads(watch.stdout.readline()))

        def cache_of(sample):
            return next(each for each in sample["groups"] if each["key"].startswith("g_cache"))

        try:
            await_sample(lambda sample: sample["target"]["pids"] == server.pids)
            assert samples[0]["resident"] == near(8 + 8 + 2 + 1.5, 1.5)
            gone = server.workers[0]
            for text in ("fork", "fork", "kill"):
                server.command(text)
            await_sample(lambda sample: sample["target"]["pids"] == server.pids)
            assert {pid for each in samples[1:] for pid in each["joined"]} == set(
                server.workers[1:]
            )
            assert [pid for each in samples[1:] for pid in each["left"]] == [gone]
            while cache_of(samples[-1])["verdict"] != "growing":
                server.command("grow 1")
                grown = cache_of(samples[-1])["bytes"] + 2.5 * MIB
                await_sample(lambda sample: cache_of(sample)["bytes"] > grown)
            server.end()
            assert "exited" in watch.communicate()[1] and watch.returncode == 0
        finally:
            watch.kill()


def test_a_process_that_has_gone_is_noted(serve):
    server = serve(table_mib=1)
    pids, gone = server.pids, server.workers[0]
    server.command("kill")
    for verb in ("overview", "map", "heap", "leaks"):
        answer = look(verb, *pids)
        assert answer["complete"] and answer["target"]["pids"] == server.pids
        assert f"It leaves out pid {gone}, which exited before being read." in answer["warnings"]
    assert "has no running process" in refusal("heap", gone, gone)


def test_workers_that_are_killed_during_the_look_do_not_fail_it(serve):
    server = serve(workers=12, table_mib=4)
    command = [MEMWALK, server.tree, "--json", *ANY_PAUSE]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as memwalk_process:
        for pid in server.workers[::2]:
            # Each is killed while it is held, if we are quick enough to see that.
            wait_until(lambda: is_traced(pid) or is_done(memwalk_process))
            os.kill(pid, signal.SIGKILL)
        answer = json.load(memwalk_process.stdout)
    assert memwalk_process.returncode == 0 and answer["complete"], answer["warnings"]
    assert {server.pid, *server.workers[1::2]} <= set(answer["target"]["pids"])


def is_traced(pid):
    return status_field(pid, "TracerPid") != "0"


def is_done(process):
    return select.select([process.stdout], [], [], 0)[0]


def test_a_process_that_cannot_be_attached_to_keeps_its_pages(serve):
    server = serve(table_mib=8)
    busy = server.workers[0]
    with subprocess.Popen([tool("strace"), "-qq", "-o", os.devnull, "-p", str(busy)]) as strace:
        try:
            wait_until(lambda: is_traced(busy))
            answer = look("overview", server.tree)
            leaks = look("leaks", server.tree)
            memwalk("leaks", server.tree, "--fail-on", "garbage", *ANY_PAUSE, status=125)
        finally:
            strace.terminate()
    check_sums(answer)
    assert not answer["complete"] and answer["total"]["anonymous"] == near(8 + 3)
    (warning,) = answer["warnings"]
    assert f"lacks the heap of pid {busy}" in warning and "strace" in warning
    assert leaks["definite"]["blocks"] == 6 and busy not in leaks["target"]["pids"]


def test_processes_of_another_user_are_listed_and_left_out(serve, scratch, root, as_nobody):
    user = {name: value for name, value in as_nobody.items() if name != "program"}
    own = serve(1, 1, program=shutil.copy(build_workers(), scratch), **user)
    other = serve(5, 1)
    answer = look("overview", own.tree, other.tree, **as_nobody)
    assert not answer["complete"] and answer["target"]["pids"] == own.pids
    (warning,) = answer["warnings"]
    assert "and 3 more" in warning and "sudo" in warning
    unread = [each for each in answer["processes"] if each["private"] is None]
    assert [each["pid"] for each in unread] == other.pids and all(e["resident"] for e in unread)
    assert "another user" in refusal(other.tree, **as_nobody)


def test_a_pause_that_is_too_long_costs_only_that_heap(serve):
    server = serve(1, 32)
    answer = json.loads(memwalk(server.tree, "--json", "--max-pause", "0.01ms").stdout)
    assert not answer["complete"] and "--max-pause" in answer["warnings"][0]
    assert answer["total"]["anonymous"] == near(33)


def test_what_needs_one_process_says_so(serve, scratch):
    server = serve(2, 1)
    for verb, *more in [["who", "g_table"], ["why"], ["snapshot", "-o", scratch / "core"]]:
        message = refusal(verb, server.tree, *more)
        assert f"{verb} needs one process" in message
        assert all(str(pid) in message for pid in server.pids)
    assert look("why", f"tree:{server.workers[0]}")["target"]["pid"] == server.workers[0]
    for more in (["--blocks"], ["--format", "heapsnapshot"], ["--jit-log", "a.jit"]):
        assert "needs one process" in refusal("heap", server.tree, *more, status=2)
    assert "is a file" in refusal("heap", server.pid, __file__, status=2)
    assert "takes a number" in refusal("tree:nginx", status=2)
    assert "must follow unit:" in refusal("unit:", status=2)
    assert "no process has pid" in refusal("tree:2147483646")
    assert "there is no cgroup" in refusal(f"cgroup:{scratch}/none")


@pytest.mark.parametrize("verb", ["overview", "map", "heap", "leaks"])
def test_each_format_and_a_saved_report(serve, scratch, verb):
    server = serve(2, 1)
    for name in ("a.txt", "a.html", "a.csv", "a.json") * 2:  # each replaces its own kind
        memwalk(verb, server.tree, "-o", scratch / name, *ANY_PAUSE)
    assert (scratch / "a.txt").read_text().startswith(f"{server.tree} (3 processes): ")
    server.end()
    assert memwalk(scratch / "a.json").stdout.startswith(f"{server.tree} (3 processes): ")
    assert look(verb, scratch / "a.json") == json.loads((scratch / "a.json").read_text())
    rows = list(csv.DictReader(io.StringIO((scratch / "a.csv").read_text())))
    assert rows and (verb != "overview" or [int(row["pid"]) for row in rows] == server.pids)


def write_cgroup(group, version, pids, limit):
    """It is charged 100 MiB: 50 anonymous, 8 of tmpfs, 30 of cache and 5 for the kernel."""
    (group / "below").mkdir(parents=True)
    (group / "cgroup.procs").write_text("".join(f"{pid}\n" for pid in pids[:1]))
    (group / "below/cgroup.procs").write_text("".join(f"{pid}\n" for pid in pids[1:]))
    parts = {"shmem": 8, "active_file": 10, "inactive_file": 20}
    if version == 2:
        parts |= {"anon": 50, "kernel": 5}
        files = {"current": 100 * MIB, "max": limit or "max", "events": "oom 4\noom_kill 3"}
    else:
        parts = {f"total_{name}": mib for name, mib in (parts | {"rss": 50}).items()}
        files = {"usage_in_bytes": 100 * MIB, "limit_in_bytes": limit or (1 << 63) - 4096}
        files |= {"kmem.usage_in_bytes": 5 * MIB, "oom_control": "under_oom 0\noom_kill 1"}
        (group / "below/memory.oom_control").write_text("oom_kill 2\n")
        (group / "tasks").touch()
    files["stat"] = "\n".join(f"{name} {mib * MIB}" for name, mib in parts.items())
    for name, text in files.items():
        (group / f"memory.{name}").write_text(f"{text}\n")


@pytest.mark.parametrize("limit", [None, 200 * MIB])
@pytest.mark.parametrize("version", [1, 2])
def test_the_total_is_reconciled_with_the_cgroups_charge(serve, scratch, version, limit):
    server = serve()
    write_cgroup(scratch / "job", version, server.pids, limit)
    target = f"cgroup:{scratch}/job/"
    answer = look("overview", target, "--quick")
    assert answer["target"]["pids"] == server.pids
    own = answer["total"]["anonymous"]
    assert own == near(35) and answer["cgroup"] == {
        "group": str(scratch / "job"),
        "limit": limit,
        "used": 100 * MIB,
        "process": own,
        "other_members": 50 * MIB - own,
        "tmpfs": 8 * MIB,
        "page_cache": 30 * MIB,
        "kernel": 5 * MIB,
        "unknown": 7 * MIB,
        "oom_kills": 3,
    }
    screen = prose(target, "--quick")
    assert "unknown 7.0 MiB" in screen and "OOM killer has killed 3 processes" in screen
    assert ("of its limit of 200 MiB" if limit else "has no limit") in screen


def test_a_cgroup_with_no_process_to_read_is_still_charged(scratch):
    write_cgroup(scratch / "empty", 2, [], 200 * MIB)
    answer = look("overview", f"cgroup:{scratch}/empty")
    assert (answer["processes"], answer["cgroup"]["tmpfs"]) == ([], 8 * MIB)
    assert "has no running process" in refusal("heap", f"cgroup:{scratch}/empty")
    write_cgroup(scratch / "hidden", 2, [0, 0], 200 * MIB)
    answer = look("overview", f"cgroup:{scratch}/hidden")
    assert (
        not answer["complete"] and "2 processes in another pid namespace" in answer["warnings"][0]
    )
