"""Each cause is provoked and found. Then its remedy is applied, and the memory falls."""

import re
import socket
import subprocess
from dataclasses import dataclass, field

import pytest
from causes import (
    causes_program,
    check_saving,
    findings_of,
    only_finding,
    provoke,
    resident,
    words_of,
)
from go_programs import build_go
from harness import (
    MEMWALK,
    MIB,
    ROOT,
    TARGETS,
    Process,
    build_on_glibc,
    build_once,
    memwalk,
    need,
    report_at_exit,
    system_library,
    tool,
    wait_until,
)

JEMALLOC, TCMALLOC = "libjemalloc.so.2", "libtcmalloc_minimal.so.4"


@dataclass
class Case:
    mode: str
    finding: str
    words: list
    setting: str = ""  # the remedy, as the finding gives it; else the program's code changes
    cause: str = None
    library: str = ""
    env: dict = field(default_factory=dict)

    def start(self, start, fixed=False):
        env = {**self.env, "LD_PRELOAD": self.library and system_library(self.library)}
        if fixed and self.setting:
            name, value = self.setting.split("=", 1)
            env[name] = ",".join(filter(None, [env.get(name), value]))
        return provoke(start, self.mode, *["fixed"] * (fixed and not self.setting), env=env)


NO_DECAY = {"MALLOC_CONF": "dirty_decay_ms:-1"}
CASES = [
    Case("lose", "lost", ["Free each block"]),
    Case(
        "arenaTops",
        "arena-tops",
        ["8 threads' arenas", "mmap threshold to 8"],
        "MALLOC_TRIM_THRESHOLD_=131072",
    ),
    Case("arenaTops", "arena-tops", [], "MALLOC_ARENA_MAX=1"),
    Case("arenas", "reclaimable", ["8 arenas"], "MALLOC_ARENA_MAX=2", "arenas"),
    Case(
        "pinnedTop",
        "reclaimable",
        ["1 block", "held by lastError", "before the burst"],
        cause="pinned-top",
    ),
    Case("raisedThreshold", "reclaimable", ["M_MMAP_THRESHOLD"], "MALLOC_MMAP_THRESHOLD_=131072"),
    Case("burst", "reclaimable", ["malloc_trim(0)"]),
    Case("splitHeap", "reclaimable", ["malloc_trim(0)"]),
    Case("burst", "reclaimable", ["ReleaseFreeMemory"], library=TCMALLOC),
    Case(
        "burst",
        "reclaimable",
        [],
        "MALLOC_CONF=background_thread:true,dirty_decay_ms:1000",
        library=JEMALLOC,
        env=NO_DECAY,
    ),
    Case("burst", "fragmented", [], "MIMALLOC_DECOMMIT_DELAY=0", library="libmimalloc.so.2"),
    Case("smallChunks", "arena-tops", ["did not merge"], "GLIBC_TUNABLES=glibc.malloc.mxfast=0"),
    Case("sparseBlocks", "fragmented", ["held by survivors", "apart"]),
    Case(
        "sparseBlocks",
        "fragmented",
        ["slots of 256 B", "held by survivors"],
        cause="size-class",
        library=JEMALLOC,
    ),
    Case(
        "sparseBlocks",
        "fragmented",
        ["slots of 256 B", "held by survivors"],
        cause="size-class",
        library=TCMALLOC,
    ),
    *(
        Case("refilled", "huge-pages", ["huge pages", "transparent_hugepage"], library=library)
        for library in ("", JEMALLOC, TCMALLOC)
    ),
    Case(
        "lazilyFreed",
        "lazy-free",
        ["MADV_FREE", "no leak"],
        "MALLOC_CONF=muzzy_decay_ms:0",
        library=JEMALLOC,
        env={"MALLOC_CONF": "dirty_decay_ms:1,muzzy_decay_ms:-1"},
    ),
    Case("deepStacks", "stacks", ["9 threads", "local arrays"]),
    Case("unjoined", "unjoined-threads", ["100 threads that ran handleRequest", "pthread_join"]),
    Case("mappings", "mappings", ["image.bin is mapped 2,000 times", "munmap"]),
    Case("anonymousMappings", "unknown", ["munmap", "memwalk run"]),
    Case("mappedFile", "mapped-files", ["image.bin", "no leak", "MADV_DONTNEED"]),
]


@pytest.mark.parametrize(
    "case", CASES, ids=lambda case: f"{case.mode}-{case.library or case.setting}"
)
def test_a_cause_is_named_and_its_remedy_works(start, case):
    process = case.start(start)
    finding = only_finding(process.pid)
    assert (finding["finding"], finding.get("cause")) == (case.finding, case.cause)
    for words in [*case.words, case.setting]:
        assert words in words_of(finding)
    assert finding["text"] == only_finding(process.snapshot())["text"]

    cured, before = case.start(start, fixed=True), resident(process)
    wait_until(lambda: before - resident(cured) >= 0.7 * finding["saves"])
    if case.finding != "unjoined-threads":  # whose few pages are lost in the noise of libc's
        check_saving(finding, before, resident(cured))
    assert all(each["bytes"] < finding["bytes"] / 3 for each in findings_of(cured.pid))


def test_huge_pages_do_not_get_the_trim_that_was_done(start):
    assert "malloc_trim" not in memwalk(provoke(start, "refilled").pid).stdout


@pytest.mark.parametrize("release", ["2.17", "2.28", "trixie", "sid"])
def test_unjoined_threads_on_other_releases(start, release):
    process = start(build_on_glibc("unjoined.c", release), 40)
    wait_until(lambda: process.field("Threads") == 1)
    finding = only_finding(process.pid)
    assert finding["text"].startswith("40 threads ") and finding["bytes"] // MIB == 40 * 8


@pytest.mark.parametrize("source", ["core", "quick"])
def test_unjoined_threads_need_no_pause(start, source):
    process = provoke(start, "unjoined")
    target = [process.pid, "--quick"] if source == "quick" else [process.view(source)]
    assert only_finding(*target)["finding"] == "unjoined-threads"


def test_the_stacks_that_a_fork_leaves_are_not_unjoined(start):
    assert findings_of(provoke(start, "forkWithThreads").pid) == []


def test_why_blames_unjoined_threads_and_not_the_limit(scratch):
    command = [tool("prlimit"), f"--as={400 * MIB}", "--core=0", causes_program(), "unjoined"]
    answer = report_at_exit("why", scratch, *command, status=None)
    failure = answer["failures"][answer["decisive"]]
    assert failure["cause"] == "rlimit-as" and "never joined" in failure["notes"][0]
    assert ["pthread_join" in remedy for remedy in failure["remedies"]] == [True]


@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_a_limit_that_is_nearly_reached_is_raised_far_enough(start, flag):
    def under(setting):
        script = "b = bytearray(160 << 20); print({}); input()"
        return start("sh", "-c", f'{setting}; exec "$@"', "sh", tool("python3"), "-uc", script)

    def limit_findings(process):
        return [each for each in findings_of(process.pid) if each["finding"] == "limit"]

    (finding,) = limit_findings(under(f"ulimit {flag} {196 * 1024}"))
    setting = re.search(rf"ulimit {flag} \d+", words_of(finding))[0]
    assert limit_findings(under(setting)) == []


def test_a_recording_names_who_leaks_mappings(start):
    process = start(MEMWALK, "run", "--", causes_program(), "anonymousMappings")
    assert "mapped by anonymousMappings" in only_finding(process.pid)["text"]


def churn_in_java(start, kind, *flags):
    source = TARGETS / "Churn.java"
    classes = build_once(
        "churn",
        [source.read_text()],
        lambda folder: subprocess.run([tool("javac"), "-d", folder, source], check=True),
    )
    quiet = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    return start(tool("java"), *quiet, *flags, "-cp", classes, "Churn", kind)


def setting_in(finding, prefix):
    return next(word.rstrip(".,") for word in words_of(finding).split() if word.startswith(prefix))


def test_a_java_heap_full_of_garbage(start):
    process = churn_in_java(start, "heap", "-Xms400m", "-Xmn300m")
    finding = only_finding(process.pid)
    assert finding["finding"] == "garbage"
    cured = churn_in_java(start, "heap", setting_in(finding, "-Xmx"))
    check_saving(finding, resident(process), resident(cured))


def test_direct_buffers_that_await_a_collection(start):
    process = churn_in_java(start, "direct", "-Xms200m", "-Xmx200m")
    finding = only_finding(process.pid)
    assert finding["finding"] == "native-garbage"
    flag = setting_in(finding, "-XX:MaxDirectMemorySize") + "=16m"
    check_saving(finding, resident(process), resident(churn_in_java(start, "direct", flag)))


def test_a_go_heap_full_of_garbage(start):
    program = build_go("debian", "go_churn.go")
    process = start(program, env={"GOGC": "10000"})
    finding = only_finding(process.pid)
    name, value = setting_in(finding, "GOMEMLIMIT=").split("=")
    cured = start(program, env={"GOGC": "10000", name: value})
    check_saving(finding, resident(process), resident(cured))


def test_redis_is_told_to_defragment(scratch):
    program = ROOT / "build/jemalloc/redis/bin/redis-server"
    need(program.exists(), "conda-forge's redis: run tests/fetch build")
    options = ["--port", 0, "--unixsocket", "socket", "--save", "", "--logfile", "log"]
    options += [
        "--active-defrag-ignore-bytes",
        "1mb",
        "--active-defrag-cycle-min",
        50,
        "--active-defrag-cycle-max",
        75,
    ]
    process = Process([program, *options], scratch)
    try:
        with socket.socket(socket.AF_UNIX) as client:
            wait_until(lambda: client.connect_ex(str(scratch / "socket")) == 0)
            server = client.makefile("rw", newline="\r\n")

            def run(command):
                print(command, file=server, flush=True)
                assert server.readline() in ("+OK\r\n", "$-1\r\n")

            run("eval \"for i = 1, 100000 do redis.call('set', i, string.rep('v', 600)) end\" 0")
            run("eval \"for i = 1, 100000 do if i % 5 > 0 then redis.call('del', i) end end\" 0")
            run("memory purge")
            (finding,) = [each for each in findings_of(process.pid) if each["finding"] != "lost"]
            assert finding["cause"] == "size-class" and "activedefrag yes" in words_of(finding)
            before = resident(process)
            run("config set activedefrag yes")
            wait_until(
                lambda: run("memory purge") or before - resident(process) > finding["saves"] / 2
            )
    finally:
        process.end()


HEALTHY = {
    "perl": ["-e", "$| = 1; %h = map { $_ => 'x' x 100 } 1 .. 200000; print qq({}\\n); <STDIN>"],
    "lua5.4": ["-e", "t = {} for i = 1, 300000 do t[i] = {i} end print('{}') io.flush() io.read()"],
    "guile": ["-c", '(define l (iota 500000)) (display "{}\\n") (force-output) (read)'],
    "gdb": ["-q", "-nx", "-ex", "echo {}\\n"],
    "python3": ["-uc", "import django.test, flask, numpy; print({}); input()"],
}


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_program_gets_no_finding(start, name):
    process = start(tool(name), *HEALTHY[name])
    process.await_idle()
    assert findings_of(process.pid) == []
