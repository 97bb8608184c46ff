"""The preloaded recorder by itself. Its files are read here, as runtime/layout/recording.h says."""

import errno
import os
import resource
import struct
import subprocess
from collections import Counter, namedtuple

import pytest
from harness import MEMWALK, MIB, ROOT, build, build_on_glibc, limited, need, system_library, tool

pytestmark = pytest.mark.same_in_every_preset

WORKLOADS = ROOT / "bench/workloads"
MALLOC, CALLOC, REALLOC, MEMALIGN, NEW_ARRAY, EXTENDED, MMAP, MREMAP = 0, 1, 2, 3, 9, 10, 11, 12
WHOLE, TOO_DEEP, FOREIGN = 0, 2, 3
BY_MEMORY, BY_FILE, BY_OWN_MALLOC, BY_EXEC = 1, 2, 4, 5
WORD = (1 << 64) - 1
both_sizes = pytest.mark.parametrize("bits", [64, 32])

Stack = namedtuple("Stack", "sites call end")


class Recording:
    def __init__(self, path):
        self.data = path.read_bytes()
        fields = struct.unpack_from("<8s40xIIQ7QQQ8xQ", self.data)
        magic, self.stop, self.error, self.skipped, *self.tables = fields[:-3]
        self.peak, self.peak_number, failures = fields[-3:]
        assert magic == b"\x89MWRECD\n"
        self.failures = [
            struct.unpack_from("<Q", self.data, 152 + 16 * i)[0] for i in range(min(failures, 16))
        ]
        self.program = self.data[408:1432].rstrip(b"\0").decode()
        modules = self.table(0, "<72x1024s")
        self.paths = {number: path.rstrip(b"\0").decode() for number, (path,) in modules.items()}
        self.sites, self.nodes = self.table(1, "<QI4x"), self.table(2, "<II")
        self.stacks = self.table(3, "<I4xHH")

    def chunks(self, table, layout):
        offset = self.tables[table]
        while offset:
            start = offset + 24
            offset, key, count, shift = struct.unpack_from("<QQII", self.data, offset)
            items = self.data[start : start + count * struct.calcsize(layout)]
            yield key, shift, list(struct.iter_unpack(layout, items))

    def items(self, table, layout):
        for key, _, items in self.chunks(table, layout):
            yield from enumerate(items, key)

    def table(self, table, layout):
        return dict(self.items(table, layout))

    def stack(self, number):
        node, call, end = self.stacks[number]
        sites = []
        while node:
            node, site = self.nodes[node]
            sites.append(self.sites[site])
        return Stack(sites, call, end)

    def blocks(self):
        for _, _, cells in self.chunks(5, "<Q"):
            for i, (cell,) in enumerate(cells):
                if stack := cell & 0xFFFFFF:
                    size = cell >> 26 & 0xFFF
                    yield (size if size != 0xFFF else cells[i + 1][0] >> 24), stack

    def stacks_of(self, wanted):
        return [self.stack(stack) for size, stack in self.blocks() if size == wanted]

    def tallies(self, column):
        """Blocks, by stack."""
        sums = Counter()
        for stack, (allocated, live, at_peak, number) in self.items(4, "<Q8xQ8xQ8xQ8x"):
            at_peak = at_peak if number == self.peak_number else live
            value = {"allocated": allocated, "live": live, "peak": at_peak}[column]
            sums[stack] = (sums[stack] + value) & WORD
        return +sums


def run(command, path="", bits=64, wipe=0, behind="", env=None, **options):
    """Starts the recorder as runtime/layout/preload.h says."""
    files = [os.open(MEMWALK.parents[1] / f"runtime/preload{n}.so", os.O_RDONLY) for n in (32, 64)]
    if path:
        path.touch()
    preload = f"/proc/$$/fd/{files[bits // 64]}" + (f":{behind}" if behind else "")
    request = f"{wipe},{files[0]},{files[1]},{path}"
    script = f'LD_PRELOAD={preload} MEMWALK_RECORD={request} exec "$@"'
    try:
        return bare(command, script, env, pass_fds=files, **options)
    finally:
        for file in files:
            os.close(file)


def bare(command, script='exec "$@"', env=None, status=0, **options):
    result = subprocess.run(
        ["/bin/sh", "-c", script, "sh", *map(str, command)],
        env={**os.environ, **(env or {})},
        **{"input": "", "capture_output": True, "text": True, "timeout": 120, **options},
    )
    assert result.returncode == status, result.stderr
    return result.stdout, result.stderr


def record(directory, command, **options):
    run(command, directory / "recording", **options)
    return Recording(directory / "recording")


def target(bits=64, *flags):
    return build("recorded.cpp", f"-m{bits}", *flags)


def record_as_backtrace_does(directory, command, calls, bits=64, env=None, **options):
    """Every malloc, up to a number of calls, must have been counted under its true stack."""
    log = directory / "witness"
    log.write_bytes(bytes(8 * calls))
    witness = build("witness.c", f"-m{bits}", "-shared", "-fPIC")
    env = {"WITNESS": str(log), **(env or {})}
    recording = record(directory, command, bits=bits, behind=witness, env=env, **options)
    recorded = Counter()
    for number, count in recording.tallies("allocated").items():
        stack, value = recording.stack(number), 0
        for address, _ in stack.sites:
            value = (value * 1000003 + address) & WORD
        recorded[value] += count if stack.call == MALLOC else 0
    witnessed = Counter(value for (value,) in struct.iter_unpack("<Q", log.read_bytes()) if value)
    assert len(witnessed) > 5 and not witnessed - recorded
    assert (recording.stop, recording.skipped) == (0, 0)
    return recording


def compiler_proper():
    path = subprocess.check_output([tool("g++"), "-print-prog-name=cc1plus"], text=True).strip()
    return [path, "-quiet", "-imultiarch", "x86_64-linux-gnu", "-D_GNU_SOURCE", "-std=c++20"]


@pytest.mark.parametrize("name", ["churn.cpp", "churn.py", "churn.sql", "headers.cpp"])
def test_stacks_of_a_workload_are_those_of_backtrace_even_after_a_kill(name, tmp_path):
    source = WORKLOADS / name
    command = {
        "churn.cpp": lambda: [build(str(source)), 1000000, 1],
        "churn.py": lambda: [tool("python3"), source],
        "churn.sql": lambda: [tool("sqlite3"), ":memory:", f".read {source}"],
        "headers.cpp": lambda: [*compiler_proper(), source, "-o", os.devnull],
    }[name]()
    record_as_backtrace_does(tmp_path, command, 60000, env={"PYTHONMALLOC": "malloc"}, status=-9)


@both_sizes
def test_stacks_through_signals_and_exceptions(bits, tmp_path):
    recording = record_as_backtrace_does(tmp_path, [target(bits), "stacks"], 1000, bits)
    ends = {size: [each.end for each in recording.stacks_of(size)] for size in range(5001, 5006)}
    assert list(ends.values()) == [[WHOLE] * 3, [WHOLE] * 2, [], [TOO_DEEP], [WHOLE]]


@both_sizes
@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_stacks_that_come_again_and_differ_little(bits, frames, tmp_path):
    record_as_backtrace_does(tmp_path, [target(bits, frames), "wander"], 200000, bits)


@both_sizes
def test_the_stack_of_a_coroutine_is_cut_and_marked(bits, tmp_path):
    recording = record(tmp_path, [target(bits), "coroutine"], bits=bits)
    (stack,) = recording.stacks_of(5003)
    names = [os.path.basename(recording.paths[module]) for _, module in stack.sites]
    assert (names, stack.end) == (["recorded"] * 5 + ["libc.so.6"], FOREIGN)


@both_sizes
@pytest.mark.parametrize("other_frame", [199, 2000])
def test_modules_that_take_turns_at_one_address_are_told_apart(bits, other_frame, tmp_path):
    flags = [f"-m{bits}", "-shared", "-fPIC"]
    plugins = [build("recorded_plugin.c", *flags, f"-DFRAME={n}") for n in (200, other_frame)]
    recording = record_as_backtrace_does(tmp_path, [target(bits), "reload", *plugins], 9000, bits)
    for size, plugin in enumerate(plugins, 5010):
        modules = [recording.paths[each.sites[0][1]] for each in recording.stacks_of(size)]
        assert modules == [str(plugin)] * 150
    assert len(recording.paths) < 20


@pytest.mark.parametrize(
    "allocator", [64, 32, "jemalloc.so.2", "tcmalloc_minimal.so.4", "mimalloc.so.2"]
)
def test_each_call_of_the_allocator_is_recorded(allocator, tmp_path):
    bits, own = (
        (allocator, "") if allocator in (32, 64) else (64, system_library(f"lib{allocator}"))
    )
    recording = record(tmp_path, [target(bits), "calls"], bits=bits, behind=own, wipe=1)
    blocks = list(recording.blocks())
    calls = {size: recording.stack(stack).call for size, stack in blocks if 5020 <= size < 5030}
    usual = {5020: CALLOC, 5022: REALLOC, 5023: MALLOC, 5024: MEMALIGN, 5025: MALLOC}
    assert calls == usual | ({5025: NEW_ARRAY, 5028: EXTENDED} if own else {})
    assert [len(recording.stacks_of(size)) for size in (3, 27)] == [500, 500]
    assert recording.tallies("live") == Counter(stack for _, stack in blocks)
    assert recording.failures == [(1 << bits) - 100000]


@pytest.mark.parametrize(
    "allocator, live, failures",
    [
        ("jemalloc.so.2", {5045: EXTENDED, 5046: MALLOC}, 0),
        ("tcmalloc_minimal.so.4", {5040: EXTENDED}, 1),
        ("mimalloc.so.2", {5040: EXTENDED, 5042: EXTENDED}, 2),
    ],
)
def test_calls_with_odd_results_are_recorded(allocator, live, failures, tmp_path):
    own = system_library(f"lib{allocator}")
    recording = record(tmp_path, [target(), "odd-calls"], behind=own, wipe=1)
    blocks = [(size, stack) for size, stack in recording.blocks() if 5040 <= size < 5050]
    assert {size: recording.stack(stack).call for size, stack in blocks} == live
    assert recording.failures == [WORD - 99999] * failures


@both_sizes
def test_mappings_are_split_moved_and_removed(bits, tmp_path):
    recording = record(tmp_path, [target(bits), "mappings"], bits=bits)
    mappings = recording.table(6, "<8xQI4x").values()
    found = sorted((size // 4096, recording.stack(stack).call) for size, stack in mappings if stack)
    assert found == [(11, MMAP), (87, MMAP), (300, MREMAP)]


def test_the_peak_is_kept_by_stack(tmp_path):
    recording = record(tmp_path, [target(), "peak"])
    ((stack, blocks),) = recording.tallies("peak").most_common(1)
    assert 990 <= blocks <= recording.tallies("allocated")[stack] == 1000
    assert stack not in recording.tallies("live")
    assert recording.peak == pytest.approx(10_090_000, rel=0.01)


@both_sizes
def test_children_and_a_failed_exec_leave_the_file_alone(bits, tmp_path):
    recording = record(tmp_path, [target(bits), "forks"], bits=bits)
    assert [len(recording.stacks_of(size)) for size in (5030, 5031, 5032)] == [1, 0, 1]
    assert recording.stop == 0


@both_sizes
def test_children_of_a_signal_handler_may_start_threads(bits):
    assert run([target(bits), "forks-in-handler"], bits=bits)[0] == "unharmed\n"


@both_sizes
def test_the_recording_follows_exec(bits, tmp_path):
    script = tmp_path / "wrapper"
    script.write_text('#!/bin/bash\nexec env -i "$@"\n')
    script.chmod(0o700)
    recording = record(tmp_path, ["env", script, target(bits), "calls"])
    assert (recording.program, recording.stop) == (str(target(bits)), 0)
    assert len(recording.stacks_of(5020)) == 1


def test_a_program_that_cannot_be_recorded_is_said_to_be_so(tmp_path):
    assert record(tmp_path, ["env", target(64, "-static"), "calls"]).stop == BY_EXEC
    built_in = target(64, system_library("libjemalloc_pic.a"))
    assert record(tmp_path, [built_in, "calls"]).stop == BY_OWN_MALLOC


def test_it_records_on_the_oldest_glibc(tmp_path):
    recording = record(tmp_path, [build_on_glibc("recorded_once.c", "2.17")])
    (stack,) = recording.stacks_of(5040)
    assert (len(stack.sites), stack.end) == (3, WHOLE)


PROGRAMS = {
    "python3": ["-c", "import os, ssl; print(sorted(os.environ), os.listdir('/proc/self/fd'))"],
    "sqlite3": [":memory:", "select sum(length(hex(value))) from generate_series(1, 9999)"],
    "g++": ["-O2", "-S", "-o-", "-DFRAME=9", "-xc", ROOT / "tests/targets/recorded_plugin.c"],
    "bash": ["-c", "echo $(seq 9 | sort -r); (echo child); exec env"],
    "node": ["-e", "let a = []; for (let i = 0; i < 2e5; i++) a.push({i}); console.log(a.length)"],
    "java": ["--list-modules"],
    "redis-server": ["--port", "0", "--logfile", os.devnull],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_behaves_as_it_does_bare(name, tmp_path):
    command, status = [tool(name), *PROGRAMS[name]], int(name == "redis-server")
    path = tmp_path / "recording"
    assert run(command, path, wipe=1, status=status) == bare(command, status=status)
    recording = Recording(path)
    assert recording.stop == 0 and recording.tallies("allocated")


def test_a_displaced_preload_is_put_back():
    library = system_library("libjemalloc.so.2")
    assert run(["env", "printenv", "LD_PRELOAD"], behind=library) == (library + "\n", "")


@pytest.mark.parametrize(
    "limit, most, stop",
    [(resource.RLIMIT_FSIZE, MIB, (BY_FILE, errno.EFBIG)), (resource.RLIMIT_AS, 20 * MIB, None)],
)
def test_a_limit_stops_the_recording_and_not_the_program(limit, most, stop, tmp_path):
    recording = record(tmp_path, [target(), "grow"], preexec_fn=limited(limit, most))
    if stop:
        assert (recording.stop, recording.error) == stop
    else:  # whichever of the two meets it first
        assert recording.stop == BY_MEMORY or recording.failures
    assert 0 < len(recording.stacks_of(1000)) < 20000


def test_a_full_disk_stops_the_recording_and_not_the_program(tmp_path):
    private = [tool("unshare"), "--map-root-user", "--mount"]
    need(subprocess.run([*private, "true"]).returncode == 0, "user namespaces")
    disk, library = tmp_path / "disk", MEMWALK.parents[1] / "runtime/preload64.so"
    disk.mkdir()
    script = f"""mount -t tmpfs -o size=1m none {disk} && : > {disk}/file &&
        LD_PRELOAD={library} MEMWALK_RECORD=0,,,{disk}/file {target()} grow &&
        cp {disk}/file {tmp_path}/recording"""
    subprocess.run([*private, "sh", "-c", script], check=True)
    recording = Recording(tmp_path / "recording")
    assert (recording.stop, recording.error) == (BY_FILE, errno.ENOSPC)
