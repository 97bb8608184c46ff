"""make_seeds.py FOLDER: fills a subfolder for each fuzzer, from tests/samples and from real runs.

FOLDER/heaps and FOLDER/programs get what the heap fuzzer and the DWARF fuzzer damage.
"""

import contextlib
import gzip
import json
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

import jit_programs  # noqa: E402
from conformance import build_with  # noqa: E402
from go_programs import build_go  # noqa: E402
from harness import MEMWALK, NOBODY, ROOT, TARGETS, Process  # noqa: E402
from harness import build, memwalk, system_library, tool  # noqa: E402
from java_programs import shop_command  # noqa: E402
from programs import build_regions, build_rust  # noqa: E402
from pythons import interpreter  # noqa: E402
from sdk import build_annotated  # noqa: E402
from test_postgres import Backend  # noqa: E402

SAMPLES = ROOT / "tests/samples"


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def with_holes(data):
    """The reverse of MemoryFile::withHoles."""
    return re.sub(rb"\0{64,65535}", lambda zeros: b"HOLE" + struct.pack("<H", len(zeros[0])), data)


@contextlib.contextmanager
def running(scratch, *command):
    process = Process(command, Path(tempfile.mkdtemp(dir=scratch)))
    try:
        process.await_ready()
        process.await_idle()
        yield process
    finally:
        process.end()


def described_programs():
    return {
        "c": [build("declared.c", "-g", strip=False), "lose"],
        "cxx": [build("containers.cpp", "-g", strip=False), "cycles"],
        "rust": [build_rust("service.rs", "-g"), "cycles"],
    }


def heap_programs():
    def churning(adapter, *flags, **options):
        return [build_with(adapter, "-DSLOTS=300", *flags, **options), 1, 2]

    return {
        "boehm": churning("boehm", "-lgc"),
        **{f"declared-{name}": command for name, command in described_programs().items()},
        "glibc32": churning("glibc", "-m32"),
        "glibc64": churning("glibc"),
        "go": [build_go("1.26", "go_shop.go", "-ldflags=-s -w"), "plain"],
        "hotspot": [*shop_command("debian", "-XX:+UseSerialGC", "-Xint", "-Xmn2m"), "small"],
        "jemalloc": churning("jemalloc", system_library("libjemalloc.so.2")),
        "mimalloc": churning("mimalloc", system_library("libmimalloc.so.2")),
        "mono-boehm": [tool("mono-boehm"), jit_programs.assembly("shop.cs"), 100],
        "musl": churning("musl", compiler="musl-gcc"),
        "pool": [build_annotated("pooled.c"), "pool", "compressed"],
        "pool32": [build_annotated("pooled.c", "-m32"), "malloc", "odd"],
        "pymalloc": churning("pymalloc", system_library("libpython3.11.so.1.0")),
        "python": [tool("python3.11"), "-SB", TARGETS / "python_referents.py"],
        "python-free-threaded": [interpreter("3.14.3t"), "-SB", TARGETS / "python_referents.py"],
        "regions": [build_regions("-DSESSIONS=20")],
        "sgen": [tool("mono-sgen"), jit_programs.assembly("shop.cs"), 100],
        "tcmalloc": churning("tcmalloc", system_library("libtcmalloc_minimal.so.4")),
    }


def heaps(scratch):
    for name, command in heap_programs().items():
        with running(scratch, *command) as process:
            yield name, process.snapshot().read_bytes()
    yield "postgres", postgres_snapshot(scratch)
    # Only a leak check loads the library that keeps annotations, and a traced process has no
    # snapshot.
    with running(
        scratch, MEMWALK, "leaks", "--quiet", "-o", os.devnull, "--", *heap_programs()["pool"]
    ) as process:
        (process.pid,) = process.children()
        yield "annotations", process.kernel_core().read_bytes()


def postgres_snapshot(scratch):
    scratch.chmod(0o777)
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with contextlib.ExitStack() as started:
        backend = Backend("18", scratch, user, {})
        started.callback(backend.end)
        backend.run()
        return backend.process.snapshot().read_bytes()


def heap(_):
    generator = random.Random(1)
    for snapshot in range(len(heap_programs()) + 2):
        for question in range(16):
            patches = generator.randbytes(16 * generator.choice([2, 8, 30]))
            yield f"{snapshot}-{question}", bytes([snapshot, question]) + patches


def programs(scratch):
    for name, command in described_programs().items():
        with running(scratch, *command) as process:
            yield name, command[0].read_bytes()
            yield f"{name}.snapshot", process.snapshot().read_bytes()


def dwarf(_):
    generator = random.Random(1)
    for number in range(60):
        patches = generator.randbytes(8 * generator.choice([1, 4, 20]))
        yield str(number), bytes([number, number]) + patches


def core(scratch):
    sample = output_of(tool("zstd"), "-dc", SAMPLES / "snapshot-1.zst")
    yield "sample", with_holes(sample)
    yield "sample-as-arm64", with_holes(sample[:18] + struct.pack("<H", 183) + sample[20:])
    for compressor in ("gzip", "lz4", "xz", "zstd"):
        yield compressor, output_of(tool(compressor), "-c", input=sample[:16384])
    commands = {
        "static64": [build("minimal.c", "-static")],
        "static32": [build("minimal.c", "-static", "-m32")],
        "musl": [build("minimal.c", "-static", compiler="musl-gcc")],
        "dynamic": [build("minimal.c")],
        "recorded": [MEMWALK, "run", "--", build("minimal.c")],
    }
    for name, command in commands.items():
        with running(scratch, *command) as process:
            for source in ("snapshot", "gcore", "core"):
                data = process.view(source).read_bytes()
                yield f"{name}-{source}", with_holes(data)
                # So that more of the mutations fall on the headers and notes.
                yield f"{name}-{source}-head", with_holes(data[:16384])


def recording(scratch):
    for sample in sorted(SAMPLES.glob("recording-*.gz")):
        yield sample.stem, with_holes(gzip.decompress(sample.read_bytes()))
    for bits in (32, 64):
        path = scratch / f"recording{bits}"
        memwalk("run", "-o", path, "--", build("origins.c", f"-m{bits}"))
        yield path.name, with_holes(path.read_bytes())
    path = scratch / "sampled-python"
    memwalk("run", "--sample", "-o", path, "--", tool("python3.11"), "-SBc", "bytes(1 << 20)")
    yield path.name, with_holes(path.read_bytes())


def code_log(scratch):
    yield "sample", (SAMPLES / "jit-log-1.jit").read_bytes()
    commands = {"luajit": jit_programs.luajit(3), "mono": jit_programs.mono("dynamic", 3)}
    for name, command in commands.items():
        memwalk("jit", "record", "-o", scratch / name, "--", *command)
        log = (scratch / name).read_bytes()
        yield name, log[:1024] + log[-1024:]
    # A jitdump's header, two loads and a move.
    dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 0, 0)
    for time, name in enumerate((b"one\0", b"two\0")):
        dump += struct.pack("<2IQ2I4Q", 0, 68, time, 7, 7, 4096, 4096, 8, time) + name + bytes(8)
    yield "jitdump", dump + struct.pack("<2IQ2I5Q", 1, 64, 3, 7, 7, 8192, 4096, 8192, 8, 1)


def perf(scratch):
    yield "map", b"7f001000 40 first\n0x7f001020 0x80 LazyCompile:*second a.js:3\r\n# end\n"
    data = scratch / "perf.data"
    record = ["record", "-N", "-g", "-k", "mono", "-e", "cpu-clock:u", "--no-bpf-event", "-o", data]
    output_of(tool("perf"), *record, "--", *map(str, jit_programs.luajit(1)))
    yield "data", data.read_bytes()
    fields = ["--ns", "--fields=pid,time,event,ip,dso", "--show-mmap-events", "--no-inline"]
    yield "script", output_of(tool("perf"), "script", "-i", data, *fields)[:3000]


def proc(_):
    def joined(texts):
        return "\f".join(f"{name}\n{text}" for name, text in texts.items()).encode()

    def read(*names):
        return {n.removeprefix("self/"): Path("/proc", n).read_text()[:4000] for n in names}

    machine = read("loadavg", "meminfo", "sys/vm/max_map_count", "sys/vm/user_reserve_kbytes")
    yield "machine", joined(machine | {"sys/vm/overcommit_memory": "2", "vmstat": "oom_kill 1"})
    yield "process", joined(read("self/smaps", "self/status", "self/limits"))
    yield "maps", joined({"smaps": read("self/maps")["maps"]})
    tcp = "0: 0100007F:1F90 0100007F:D2A4 01 00000000:0001FC00 00:00000000 00000000 1000 0 51234"
    unix = struct.pack("<IH10x4xI8x2HI2H2I", 52, 20, 7, 8, 2, 9, 12, 4, 100, 50).decode()
    yield "sockets", joined({"net/tcp": tcp, "sock_diag": unix})
    group = {"memory.stat": "anon 4096\nrss 4096\nactive_file 9", "pids.max": "9", "vmstat": ""}
    yield "cgroup1", joined(
        group
        | {"cgroup": "4:memory:/a/b", "mountinfo": "1 2 0:3 /a /m rw - cgroup cgroup rw,memory"}
        | {"memory.limit_in_bytes": "8192", "memory.usage_in_bytes": "4096", "memory.failcnt": "1"}
    )
    yield "cgroup2", joined(
        group
        | {"cgroup": "0::/a/b", "mountinfo": "1 2 0:3 / /m rw - cgroup2 cgroup2 rw"}
        | {"memory.max": "8192", "memory.current": "4096", "memory.events": "oom 1\noom_kill 1"}
    )


def extremes_of(value):
    """Copies of a JSON value, each with one part at an extreme. Mutations seldom get there."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield {other: value[other] for other in value if other != key}
            yield from (value | {key: changed} for changed in extremes_of(part))
    elif isinstance(value, list) and value:
        yield from ([changed, *value[1:]] for changed in extremes_of(value[0]))
    else:
        extremes = {
            str: ["", "\x1b[2J\n"],
            int: [0, 2**64 - 1],
            float: [-1e308],
            bool: [not value],
        }
        yield from extremes.get(type(value), [])


def saved_report(scratch):
    for number, question in enumerate(["leaks", "heap --by=stack", "heap --by=retainer --free"]):
        path = scratch / f"run-{number}.json"
        memwalk(*question.split(), "-o", path, "--top=3", "--", build("origins.c", strip=False))
    for path in [*SAMPLES.glob("*.json"), *scratch.iterdir()]:
        report = json.loads(path.read_bytes())
        for number, variant in enumerate([report, *extremes_of(report)]):
            yield f"{path.stem}-{number}", json.dumps(variant, separators=(",", ":")).encode()


def suppressions(scratch):
    yield "ours", b"type:Node*?\nsize:1K-4K\nmodule:lib*.so\nleak:^std::set<int>::at(int)$\nrace:a"
    frames = "match-leak-kinds: definite,possible\nfun:_Zna*\n...\nobj:*vgpreload*\nsrc:a.c:4"
    yield "valgrind", f"{{\nname\nMemcheck,Helgrind:Leak\n{frames}\n}}\n".encode()
    yield "lsan-options", b"suppressions='a b.supp':exitcode=23,detect_leaks=1 verbosity=\"1\""
    yield "flags", b"-q\n--show-leak-kinds=definite,possible\n--error-exitcode=1\n--xml=yes\n--\nls"
    yield "hints", (TARGETS / "redis.hints").read_bytes()
    yield "rust", b"a:_RNvMs_NtCs4fqI2P2rA04_5alloc3vecINtB4_3VechE4push\nb:std::map<a::B<int>, c>"
    memwalk("leaks", "-o", scratch / "made.supp", "--", build("origins.c", strip=False))
    yield "made", (scratch / "made.supp").read_bytes()


def main(folder):
    inputs = (code_log, core, dwarf, heap, perf, proc, recording, saved_report, suppressions)
    for seeds in (heaps, programs, *inputs):
        # A corpus means something only with the snapshots that it grew on, so these are kept.
        home = folder / seeds.__name__
        if home.exists():
            continue
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            made = dict(seeds(Path(scratch)))
        home.mkdir(parents=True)
        for name, data in made.items():
            (home / name).write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
