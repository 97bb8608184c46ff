"""jit report, jit export and jit record --profile, with real runtimes and the real perf."""

import bisect
import json
import re
import subprocess
from pathlib import Path

import jit_programs
import pytest
from harness import MEMWALK, ROOT, memwalk, need, refusal, tool
from jit_programs import rounds_of

SAMPLE = ROOT / "tests/samples/jit-report-1.json"
STORED_LOG = ROOT / "tests/samples/jit-log-1.jit"
WORK = re.compile(r"[Ww]ork_\d+")

# The command, and the share of its samples in JIT code that must have the right name.
REUSERS = {
    "mono dynamic": (lambda: jit_programs.mono("dynamic", 12), 1),
    "mono domain": (lambda: jit_programs.mono("domain", 6), 1),
    "java": (lambda: jit_programs.java(20), 0.98),
    "node": (lambda: jit_programs.node(20), 0.99),
    "luajit": (lambda: jit_programs.luajit(3000), 0.99),
}


@pytest.fixture(autouse=True)
def may_profile():
    tool("perf")
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    need(paranoia <= 2, "kernel.perf_event_paranoid at 2 or less")


def perf(*arguments, cwd):
    command = [tool("perf"), "--buildid-dir", cwd / "cache", *map(str, arguments)]
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr
    return result.stdout


def perf_record(scratch, *arguments):
    usual = ["-e", "cpu-clock", "-F", 999, "--no-bpf-event", "-N", "-o", "perf.data"]
    return perf("record", "--all-user", "--user-callchains", *usual, *arguments, cwd=scratch)


def profile(scratch, command, *options, **more):
    log = scratch / "log"
    return memwalk("jit", "record", "-o", log, "--profile", *options, "--", *command, **more)


def jit_report(*arguments):
    return json.loads(memwalk("jit", "report", *arguments, "--json").stdout)


def check_names(samples, rounds, goal):
    """`samples` are the times and names of those in JIT code. A name is None if it is missing."""
    begins = [begin for _, begin, _ in rounds]
    right = missing = runtimes_own = 0
    for time, name in samples:
        truth, begin, end = rounds[bisect.bisect(begins, time) - 1]
        if not begin <= time <= end:
            continue
        if name is None:
            missing += 1
        elif work := WORK.search(name):
            assert work[0] == truth, (time, name)
            right += 1
        else:
            runtimes_own += 1  # its interpreter, stubs and libraries
    assert right >= max(20, runtimes_own)
    assert right >= goal * (right + missing)


def in_jit_code(found):
    return [
        (sample["time"], sample["name"] if sample["kind"] == "jit" else None)
        for sample in found["samples"]
        if sample["kind"] in ("jit", "unlogged")
    ]


def check_injected(scratch, data, rounds, goal):
    """What perf's own tools make of an export."""
    said = memwalk("jit", "export", "log", data, "-o", "my dumps", cwd=scratch).stdout
    assert "perf inject --jit -i 'my dumps/marked.data'" in said
    perf("inject", "--jit", "-i", "my dumps/marked.data", "-o", "jit.data", cwd=scratch)
    script = perf("script", "-i", "jit.data", "--ns", "-G", "-F", "time,ip,sym,dso", cwd=scratch)
    samples = []
    for time, name, file in re.findall(r"(?m)^ *([\d.]+): +\w+ (.*) \((.*)\)$", script):
        if "/jitted-" in file or file.startswith(("/tmp/perf-", "[unknown")):
            samples.append((int(time.replace(".", "")), None if name == "[unknown]" else name))
    check_names(samples, rounds, goal)


@pytest.mark.parametrize("runtime", REUSERS)
def test_no_sample_goes_to_another_round(scratch, runtime):
    command, goal = REUSERS[runtime]
    rounds = rounds_of(profile(scratch, command()).stdout)
    found = jit_report(scratch / "log", scratch / "log.perf", "--samples")
    check_names(in_jit_code(found), rounds, goal)
    assert found["call_chains"] and found["sample_count"] == len(found["samples"])
    assert sum(function["self"] for function in found["functions"]) == found["sample_count"]
    if runtime in ("mono dynamic", "java"):
        check_injected(scratch, "log.perf", rounds, goal)


@pytest.mark.parametrize(
    "options", [[], ["-e", "task-clock", "--sample-cpu"], ["--call-graph=dwarf,512"]], ids=str
)
def test_the_users_own_perf_record(scratch, options):
    recorded = [MEMWALK, "jit", "record", "-o", "log", "--", *jit_programs.mono("dynamic", 4)]
    rounds = rounds_of(perf_record(scratch, "-k", "mono", *options, "--", *recorded))
    found = jit_report(scratch / "log", scratch / "perf.data", "--samples")
    check_names(in_jit_code(found), rounds, 1)
    assert ("counted together" in str(found["warnings"])) == ("task-clock" in options)
    if "task-clock" in options:
        lines = memwalk("jit", "report", "log", "perf.data", "--samples", cwd=scratch)
        assert "counted together" in lines.stderr
        check_injected(scratch, "perf.data", rounds, 1)


def test_nodes_own_jitdump_and_perf_map(scratch):
    node, *arguments = jit_programs.node(12)
    flags = ["--perf-prof", "--perf-basic-prof"]
    rounds = rounds_of(perf_record(scratch, "-k", "mono", "-g", "--", node, *flags, *arguments))
    (dump,) = scratch.glob("jit-*.dump")
    original = Path(f"/tmp/perf-{dump.stem[4:]}.map")
    lines = original.read_text().splitlines()
    original.unlink()
    found = jit_report(dump, scratch / "perf.data", "--samples")
    check_names(in_jit_code(found), rounds, 0.99)
    assert any(f["name"].startswith("v8::") and f["module"] for f in found["functions"])

    # Whether V8 reuses a hot address is up to its collector, so each gets a rival here.
    rivals = [" ".join(line.split()[:2]) + " rival" for line in lines if WORK.search(line)]
    (scratch / original.name).write_text("\n".join(lines + rivals))
    found = jit_report(scratch / original.name, scratch / "perf.data")
    works = [function for function in found["functions"] if WORK.search(function["name"])]
    assert works and {function["kind"] for function in works} == {"ambiguous"}
    assert not found["complete"]
    assert "lacks the times" in refusal("jit", "export", scratch / original.name, "-o", scratch)


def test_folded_stacks_name_the_callers(scratch):
    profile(scratch, jit_programs.node(3), "--report", scratch / "node.folded")
    lines = [line.rsplit(" ", 1) for line in (scratch / "node.folded").read_text().splitlines()]
    assert any(re.search(r"node::Start.*;.*work_\d[^;]*$", stack) for stack, _ in lines)
    found = jit_report(scratch / "log", scratch / "log.perf")
    assert sum(int(count) for _, count in lines) == found["sample_count"]
    assert jit_report(scratch / "log") == found


def test_a_profiled_command_keeps_its_streams_and_status(scratch, as_nobody):
    result = profile(scratch, ["sh", "-c", "cat; exit 7"], input="hello", status=7, **as_nobody)
    assert result.stdout == "hello" and "No runtime reported anything" in result.stderr


def test_children_are_kept_apart(scratch):
    both = ["sh", "-c", '"$@" > first & "$@" > second; wait', "sh"]
    profile(scratch, [*both, *jit_programs.mono("dynamic", 3)], cwd=scratch)
    listed = json.loads(memwalk("jit", "list", scratch / "log", "--json").stdout)
    everything = jit_report(scratch / "log", scratch / "log.perf", "--samples")["samples"]
    assert len(listed["processes"]) == 2
    for pid in (process["pid"] for process in listed["processes"]):
        own = jit_report(scratch / "log", scratch / "log.perf", "--samples", "--pid", pid)
        assert own["samples"] == [sample for sample in everything if sample["pid"] == pid]
        assert any(WORK.search(sample["name"]) for sample in own["samples"])


def test_a_changed_file_lends_no_names(scratch):
    program = scratch / "program"
    program.write_bytes(Path(tool("luajit")).read_bytes())
    program.chmod(0o700)
    profile(scratch, [program, "-joff", "-e", "while os.clock() < 0.2 do string.rep('a', 9) end"])
    program.write_bytes(Path(tool("perf")).read_bytes())
    found = jit_report(scratch / "log", scratch / "log.perf")
    assert {f["name"] for f in found["functions"] if f["module"] == "program"} == {"[program]"}
    assert str(program) in str(found["warnings"])
    assert "from one run" in str(jit_report(STORED_LOG, scratch / "log.perf")["warnings"])


def test_an_export_reads_back_and_replaces_nothing(scratch):
    export = ["jit", "export", STORED_LOG, "-o", scratch]
    (dump,) = json.loads(memwalk(*export, "--json").stdout)["dumps"]
    found = json.loads(memwalk("jit", "list", scratch / dump["file"], "--json").stdout)
    assert found["complete"]
    loads = [(method["name"], method["loaded"]) for method in found["methods"]]
    assert loads == [("first", 1000), ("second", 3000), ("second", 4000)]
    assert "--force" in refusal(*export)
    memwalk(*export, "--force")
    assert "itself" in refusal("jit", "export", scratch / dump["file"], "-o", scratch, "--force")


def test_refusals(scratch):
    data = scratch / "perf.data"
    perf_record(scratch, "--", "true")
    assert "perf record -k mono" in refusal("jit", "report", STORED_LOG, data)
    assert "perf record -k mono" in refusal("jit", "export", STORED_LOG, data, "-o", scratch / "d")
    assert "not a file that perf record wrote" in refusal("jit", "report", STORED_LOG, STORED_LOG)
    assert "perf.data" in refusal("jit", "report", STORED_LOG, status=2)

    perf_record(scratch, "-k", "mono", "--", "true")
    no_perf = {"env": {"PATH": str(scratch)}}
    assert "linux-perf" in refusal("jit", "report", STORED_LOG, data, **no_perf)
    data.write_bytes(data.read_bytes()[:300])
    assert "cut off" in refusal("jit", "report", STORED_LOG, data)

    record = ["jit", "record", "-o", scratch / "log"]
    touch = ["--", tool("touch"), scratch / "ran"]
    assert "linux-perf" in refusal(*record, "--profile", *touch, **no_perf)
    assert "folded" in refusal(*record, "--format", "folded", *touch, status=2)
    assert "folded" in refusal("why", "-o", scratch / "why.folded", *touch, status=2)
    refusal(*record, "--profile", "--report", scratch / "log.perf", *touch, status=2)
    refusal(*record, "--profile", "--", scratch / "missing", status=127)
    assert not {"ran", "log", "log.perf", "d"} & {path.name for path in scratch.iterdir()}
    (scratch / "log.perf").write_text("mine")
    assert "--force" in refusal(*record, "--profile", *touch)


def test_a_saved_report_can_be_folded():
    saved = json.loads(SAMPLE.read_text())
    lines = memwalk("jit", "report", SAMPLE, "--format", "folded").stdout.splitlines()
    assert lines == [f"{';'.join(s['frames'][::-1])} {s['samples']}" for s in saved["stacks"]]
