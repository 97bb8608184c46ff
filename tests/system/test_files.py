"""A report replaces only a report, and does so whole or not at all."""

import gzip
import json
import os
import resource
import shutil
import stat
import subprocess

import pytest
from harness import (
    MEMWALK,
    NOBODY,
    ROOT,
    build,
    limited,
    memwalk,
    need,
    refusal,
    tool,
    wait_until,
)

SAMPLES = ROOT / "tests/samples"
JIT_LOG = SAMPLES / "jit-log-1.jit"
FORMATS = "text json html csv pprof folded heapsnapshot valgrind valgrind-xml suppressions".split()
NOT_A_REPORT = "is not a memwalk report"
PRECIOUS = {
    "core": b"\x7fELF\2\1\1" + bytes(5000),
    "notes.txt": b"Monday: it leaks\n\napples 3\n",
    "counts.txt": b"apples 3\npears 4\n",
    "package.json": b'{"name": "app", "command": "leaks"}\n',
    "index.html": b"<!doctype html>\n<title>home</title>\n",
    "people.csv": b"name,address,bytes\nAda,here,1\n",
    "cpu.pb.gz": gzip.compress(b"\x48\x01\x32\x00\x32\x0dinuse_objects"),
    "valgrind.xml": b'<?xml version="1.0"?>\n<valgrindoutput>\n<preamble>\n<line>Memcheck</line>',
    "edited.supp": b"# definite: 24 B in 1 block\nsize:24\n# Ours\ntype:Session\n",
    "perf-1.map": b"1000 20 first\n",
    "app.jit": JIT_LOG.read_bytes(),
    "snapshot": (SAMPLES / "snapshot-1.zst").read_bytes(),
}


@pytest.fixture
def process(start):
    started = start(build("leaky.cpp"))
    started.await_idle()
    return started


def in_own_mounts(script):
    need(subprocess.run([tool("unshare"), "--mount", "true"]).returncode == 0, "mount namespaces")
    return memwalk("--mount", "sh", "-ec", script, program="unshare")


@pytest.mark.parametrize("name", PRECIOUS)
def test_other_files_are_refused_before_the_pause(process, scratch, name):
    path = scratch / name
    path.write_bytes(PRECIOUS[name])
    switches = process.field("voluntary_ctxt_switches")
    assert "--force" in refusal("leaks", process.pid, "-o", path)
    assert path.read_bytes() == PRECIOUS[name]
    assert process.field("voluntary_ctxt_switches") == switches
    memwalk("leaks", process.pid, "-o", path, "--force")
    assert path.read_bytes() != PRECIOUS[name]


def test_every_verb_refuses_before_it_does_anything(process, scratch):
    pid, command = process.pid, ["--", "touch", scratch / "ran"]
    cores = [scratch / "core", scratch / f"core.{pid}"]
    for core in cores:
        core.write_bytes(PRECIOUS["core"])
    switches = process.field("voluntary_ctxt_switches")
    to_core, to_report = ["-o", cores[0]], ["--report", cores[0], "-o", scratch / "product"]
    for arguments in [
        *([verb, pid, *to_core] for verb in ["overview", "map", "heap", "why", "watch"]),
        *([verb, *to_core, *command] for verb in ["overview", "heap", "leaks", "why"]),
        *([verb, pid, "-o", scratch / "core.%p"] for verb in ["leaks", "watch"]),
        ["leaks", pid, "--gen-suppressions", *to_core],
        ["who", pid, "0x1000", *to_core],
        ["diff", pid, pid, *to_core],
        ["snapshot", pid, *to_report],
        *(["jit", verb, JIT_LOG, *to_core] for verb in ["list", "resolve", "report"]),
        *(["jit", verb, JIT_LOG, *to_report] for verb in ["maps", "export"]),
        ["jit", "record", *to_report, *command],
    ]:
        assert NOT_A_REPORT in refusal(*arguments), arguments
    assert sorted(scratch.iterdir()) == cores
    assert all(core.read_bytes() == PRECIOUS["core"] for core in cores)
    assert process.field("voluntary_ctxt_switches") == switches


def test_a_file_that_the_command_made_is_kept(scratch):
    for verb in ["leaks", "why"]:
        for status in [0, 7]:
            script = f"echo mine >{scratch}/out.$$; exit {status}"
            arguments = [verb, "-o", scratch / "out.%p", "--", "sh", "-c", script]
            assert NOT_A_REPORT in refusal(*arguments, status=status or 1)
    assert [path.read_text() for path in scratch.iterdir()] == ["mine\n"] * 4


def test_every_report_in_every_format_is_replaced_without_force(process, scratch):
    pid, path = process.pid, scratch / "report"
    leaks = json.loads(memwalk("leaks", pid, "--json").stdout)
    questions = [[sample] for sample in sorted(SAMPLES.glob("*.json"))] + [
        ["map", pid, "--regions"],
        *(["heap", pid, *more] for more in [[], ["--blocks"], ["--by", "retainer"]]),
        ["leaks", process.snapshot()],
        ["who", pid, leaks["groups"][0]["example"]],
        ["why", pid],
        ["watch", pid, "--count", 2, "--interval", 0, "--pause-budget", 100],
        ["jit", "list", JIT_LOG, "--reused"],
        ["jit", "resolve", JIT_LOG],
        ["leaks", "--children", "report", "--", "sh", "-c", f"{build('leaky.cpp')}; :"],
    ]
    written = set()
    for question in questions:
        at = question.index("--") if "--" in question else len(question)
        for name in FORMATS:
            arguments = [*question[:at], "--format", name, "-o", path, *question[at:]]
            result = memwalk(*arguments, status=None, input="1000 1500\n")
            assert result.returncode in (0, 2), (arguments, result.stderr)
            if result.returncode == 0:
                written.add(name)
                again = ["--format", name if name == "folded" else "text", "-o", path]
                first = path.read_bytes()[:300]
                result = memwalk(SAMPLES / "leaks-1.json", *again, status=None)
                assert result.returncode == 0, (arguments, first)
                path.write_bytes(b"")
    assert written == set(FORMATS)


def test_a_live_recording_outlasts_even_force(start, scratch):
    path = scratch / "app.stacks"
    process = start(MEMWALK, "run", "-o", path, "--", build("secrets.c"), "blocks")
    assert NOT_A_REPORT in refusal("heap", process.pid, "-o", path)
    os.link(path, scratch / "same")
    memwalk("heap", process.pid, "-o", path, "--force")
    assert "in use" in path.read_text()
    assert "recording of pid" in memwalk("heap", scratch / "same").stdout
    process.popen.stdin.write("\n")
    process.popen.stdin.flush()
    assert process.popen.wait() == 0


def test_a_failed_write_leaves_the_old_report(process, scratch):
    path = scratch / "heap.html"
    memwalk("heap", process.pid, "-o", path)
    before = path.read_bytes()
    small = limited(resource.RLIMIT_FSIZE, 1000)
    assert "ulimit -f" in refusal("heap", process.pid, "-o", path, preexec_fn=small)
    assert path.read_bytes() == before and list(scratch.iterdir()) == [path]


def test_a_full_disk_leaves_the_old_files(root, scratch):
    (scratch / "disk").mkdir()
    (scratch / "mounted").touch()
    sample = SAMPLES / "leaks-1.json"
    result = in_own_mounts(
        f"""cd {scratch}; mount -t tmpfs -o size=64K none disk
        {MEMWALK} {sample} -o disk/report; {MEMWALK} jit maps {JIT_LOG} -o disk/maps
        mount --bind disk/report mounted; cp -r disk before
        cat /dev/zero >disk/rest 2>/dev/null || :
        for name in disk/report mounted; do {MEMWALK} {sample} --format html -o $name || :; done
        {MEMWALK} jit maps {JIT_LOG} -o disk/maps --force || :
        rm disk/rest; diff -r before disk"""
    )
    assert result.stderr.count("No space left") == 3, result.stderr


def test_a_mounted_file_is_rewritten_unless_it_is_mapped(root, start, scratch):
    program = shutil.copy(build("minimal.c"), scratch / "program")
    library = shutil.copy(build("library.c", "-shared", "-fPIC"), scratch / "library.so")
    process = start(program, env={"LD_PRELOAD": str(library)})
    before = library.read_bytes()
    for name in ["outside", "inside"]:
        (scratch / name).touch()
    result = in_own_mounts(
        f"""cd {scratch}; mount --bind outside inside
        {MEMWALK} heap {process.pid} --format html -o inside
        {MEMWALK} heap {process.pid} --json -o inside
        mount --bind {library} inside; {MEMWALK} heap {process.pid} -o inside --force || :"""
    )
    assert json.loads((scratch / "outside").read_text())["command"] == "heap"
    assert f"pid {process.pid} has it mapped" in result.stderr and library.read_bytes() == before


def test_a_file_in_another_users_directory_is_rewritten(root, scratch, as_nobody):
    sample = shutil.copy(SAMPLES / "leaks-1.json", scratch)
    for name, permissions in [("closed", 0o755), ("sticky", 0o1777)]:
        path = scratch / name / "report"
        path.parent.mkdir()
        path.touch()
        os.chmod(path.parent, permissions)
        os.chmod(path, 0o666)
        memwalk(sample, "--json", "-o", path, **as_nobody)
        assert json.loads(path.read_text())["command"] == "leaks"
        assert list(path.parent.iterdir()) == [path]


def test_the_owner_and_mode_are_kept(root, scratch):
    path = scratch / "report"
    memwalk(SAMPLES / "leaks-1.json", "-o", path, umask=0o027)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    os.chown(path, NOBODY, NOBODY)
    os.chmod(path, 0o664)
    memwalk(SAMPLES / "heap-1.json", "-o", path, umask=0o077)
    status = path.stat()
    assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (0o664, NOBODY, NOBODY)


def test_links_are_followed(scratch):
    sample, link, real = SAMPLES / "leaks-1.json", scratch / "latest", scratch / "runs/1"
    real.parent.mkdir()
    link.symlink_to("runs/1")
    for _ in ["while it dangles", "and again"]:
        memwalk(sample, "-o", link)
        assert link.is_symlink() and real.read_text() == memwalk(sample).stdout
    real.write_bytes(PRECIOUS["core"])
    assert NOT_A_REPORT in refusal(sample, "-o", link)


def test_devices_pipes_and_inherited_files_are_written_to(scratch):
    sample = SAMPLES / "leaks-1.json"
    text = memwalk(sample).stdout
    assert memwalk(sample, "-o", "/dev/null", "--force").stdout == ""
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode)
    assert memwalk(sample, "-o", "/dev/stdout").stdout == text
    assert memwalk(sample, "-o", "/dev/stderr").stderr == text

    log = scratch / "ci.log"
    with open(log, "w") as out:
        script = f"echo before; {MEMWALK} {sample} -o /dev/stdout; echo after"
        subprocess.run(["sh", "-c", script], stdout=out, check=True)
    assert log.read_text() == f"before\n{text}after\n"
    with open(log) as read_only:
        assert "cannot write" in refusal(sample, "-o", "/dev/stdin", stdin=read_only)

    os.mkfifo(scratch / "fifo")
    with subprocess.Popen(["cat", scratch / "fifo"], stdout=subprocess.PIPE, text=True) as reader:
        memwalk(sample, "-o", scratch / "fifo")
        assert reader.communicate()[0] == text


def test_watch_follows_a_rotated_file_but_not_into_another(process, scratch):
    path = scratch / "watch.json"
    command = [MEMWALK, "watch", str(process.pid), "--interval", "0.02", "--pause-budget", "100"]
    with subprocess.Popen([*command, "-o", path], stderr=subprocess.PIPE, text=True) as watch:
        try:
            wait_until(lambda: path.exists() and path.read_text().count("\n") >= 2)
            path.rename(scratch / "rotated")
            wait_until(lambda: path.exists() and path.read_text().count("\n") >= 2)
            (scratch / "core").write_bytes(PRECIOUS["core"])
            (scratch / "core").rename(path)
            assert NOT_A_REPORT in watch.communicate(timeout=60)[1]
        finally:
            watch.kill()
    assert path.read_bytes() == PRECIOUS["core"]
    lines = (scratch / "rotated").read_text().splitlines()
    assert [json.loads(line)["sample"] for line in lines] == list(range(1, len(lines) + 1))
