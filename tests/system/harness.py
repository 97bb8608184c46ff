"""Builds and runs the programs in tests/targets, and runs memwalk on them."""

import contextlib
import ctypes
import fcntl
import hashlib
import json
import mmap
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MEMWALK = Path(os.environ.get("MEMWALK", ROOT / "build/release/bin/memwalk"))
SANITIZED = b"__asan_init" in MEMWALK.read_bytes() and "sanitize" in str(MEMWALK)
TARGETS = ROOT / "tests/targets"
BUILT = (ROOT / "build/targets").resolve()
GLIBCS = ROOT / "build/glibc"
NOBODY = 65534
MIB = 1 << 20
# For a look that must be complete although the target is busy or large. On a crowded machine the
# default limit can run out, and memwalk then rightly says that its answer is incomplete.
ANY_PAUSE = ["--max-pause", "100s"]


def need(condition, what):
    """CI must have everything. A developer's machine may not."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def tool(name):
    path = shutil.which(name, path="/usr/bin:/bin:/usr/sbin") or shutil.which(name)
    need(path, name)
    return path


def system_library(name):
    path = f"/usr/lib/x86_64-linux-gnu/{name}"
    need(os.path.exists(path), name)
    return path


def build_once(name, inputs, make):
    """Has `make` create a file or folder, once for each state of `inputs`, and returns its path."""
    directory = BUILT / hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]
    directory.mkdir(parents=True, exist_ok=True)
    product, done = directory / name, directory / "done"
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(product, ignore_errors=True)
            make(product)
            done.touch()
    return product


def build(source, *flags, compiler=None, depends=(), strip=True):
    """Compiles a target."""
    is_cpp = source.endswith(".cpp")
    command = [tool(compiler or ("g++" if is_cpp else "gcc")), "-O2", "-w", "-pthread"]
    command += ["-s"] if strip else []
    command += ["-std=c++20" if is_cpp else "-std=gnu11", str(TARGETS / source), *map(str, flags)]
    files = [TARGETS / source, *sorted(TARGETS.rglob("*.h")), *depends]
    return build_once(
        Path(source).stem,
        [command, [file.read_bytes() for file in files]],
        lambda program: subprocess.run([*command, "-o", program], check=True),
    )


def build_on_glibc(source, release, bits=64):
    """Links a target to run on a glibc that tests/fetch has unpacked."""
    home = GLIBCS / release
    lib = home / ("lib" if bits == 64 else "lib32")
    need(lib.exists(), f"glibc {release}: run tests/fetch build")
    loader = lib / ("ld-linux-x86-64.so.2" if bits == 64 else "ld-linux.so.2")
    flags = [f"-m{bits}", f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath,{lib}"]
    sysroot = GLIBCS / "2.17/sysroot" if release == "bullseye" else home / "sysroot"
    if release == "bullseye" or sysroot.exists():
        need(sysroot.exists(), "glibc 2.17 to link against")
        flags += ["-no-pie", f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64"]
        flags += [f"-L{sysroot}/usr/lib64", f"-L{sysroot}/lib64"]
    return build(source, *flags)


def memwalk(*arguments, status=0, program=MEMWALK, **options):
    result = subprocess.run(
        [program, *map(str, arguments)],
        **{"capture_output": True, "text": True, "timeout": 120, **options},
    )
    assert status is None or result.returncode == status, result.stderr
    return result


def pause_for(arguments):
    """ANY_PAUSE, if the arguments name a large process of ours and set no limit themselves."""
    for pid in {process.pid for process in Process.running}:
        if pid in arguments and "--max-pause" not in arguments:
            with contextlib.suppress(OSError, TypeError):  # it has ended, or is a zombie
                return ANY_PAUSE if int(status_field(pid, "RssAnon")) * 1024 > 16 * MIB else []
    return []


def report(verb, *arguments, **options):
    arguments = (*pause_for(arguments), *arguments)
    return json.loads(memwalk(verb, "--json", *arguments, **options).stdout)


def report_at_exit(verb, directory, *command, **options):
    path = directory / "report.json"
    memwalk(verb, "-o", path, "--", *command, stdin=subprocess.DEVNULL, **options)
    return json.loads(path.read_text())


def refusal(*arguments, status=1, **options):
    """The one line with which memwalk declines."""
    result = memwalk(*arguments, status=status, **options)
    assert result.stdout == ""
    assert result.stderr.startswith("memwalk: ") and result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def blocks_by_kind(leaks):
    return {kind: leaks[kind]["blocks"] for kind in ("definite", "indirect", "possible")}


def wait_until(condition, seconds=120):
    """The limit only ends a test that hangs. It says nothing about speed."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.002)


def status_field(pid, name):
    status = Path(f"/proc/{pid}/status").read_text(errors="replace")
    return re.search(rf"(?m)^{name}:\s*(\S*)", status)[1]


def limited(which, most):
    return lambda: resource.setrlimit(which, (most, most))


def prepare_target():
    set_ptracer, anyone = 0x59616D61, ctypes.c_ulong(-1)
    ctypes.CDLL(None).prctl(set_ptracer, anyone, 0, 0, 0)  # for machines with Yama
    resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)


class Process:
    """A running target. It is ready once it has printed its first line, which is `said`."""

    running = set()

    def __init__(self, command, directory, env=None, **options):
        self.directory = directory
        self.pinned = []
        self.popen = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=directory,
            env={**os.environ, **(env or {})},
            preexec_fn=prepare_target,
            start_new_session=True,
            **options,
        )
        self.pid = self.popen.pid
        Process.running.add(self)

    def await_ready(self, script=""):
        self.said = self.ask(script)
        self.pid = self.said.get("pid", self.pid)

    def ask(self, text="\n"):
        self.popen.stdin.write(text)
        self.popen.stdin.flush()
        return json.loads(self.popen.stdout.readline())

    def proc(self, name):
        return Path(f"/proc/{self.pid}/{name}").read_text(errors="replace")

    def field(self, name, file="status"):
        lines = (line for line in self.proc(file).splitlines() if line.startswith(name + ":"))
        value, *unit = next(lines).split()[1:]
        return value if not value.isdigit() else int(value) * (1024 if unit == ["kB"] else 1)

    def tasks(self):
        return Path(f"/proc/{self.pid}/task").iterdir()

    def thread_states(self):
        states = []
        for task in self.tasks():
            try:
                states.append((task / "stat").read_text().rsplit(") ", 1)[1][0])
            except (FileNotFoundError, ProcessLookupError):
                pass
        return states

    def await_idle(self):
        wait_until(lambda: set(self.thread_states()) == {"S"})

    def pin_files(self):
        """Keeps its resident size steady, by locking the files that it maps in the page cache.

        The kernel may otherwise take an idle process's clean pages at any time, even with memory to
        spare. A file that is gone, or does not fit under ulimit -l, is left as it is.
        """
        map_locked = 0x2000
        for path in set(re.findall(r"(?m) (/.*)$", self.proc("maps"))):
            with contextlib.suppress(FileNotFoundError, BlockingIOError), open(path, "rb") as file:
                flags = mmap.MAP_SHARED | map_locked
                self.pinned.append(mmap.mmap(file.fileno(), 0, flags, mmap.PROT_READ))

    def gcore(self):
        prefix = self.directory / "gcore"
        subprocess.run(
            [tool("gcore"), "-o", prefix, str(self.pid)], check=True, capture_output=True
        )
        return Path(f"{prefix}.{self.pid}")

    def kernel_core(self):
        """Ends the process."""
        pattern = Path("/proc/sys/kernel/core_pattern").read_text()
        need(pattern.startswith("core"), "a core_pattern that writes to the current directory")
        need(resource.getrlimit(resource.RLIMIT_CORE)[1] != 0, "a hard ulimit -c above 0")
        if self.popen.poll() is None:
            os.kill(self.pid, signal.SIGABRT)
        self.popen.wait()
        (core,) = self.directory.glob("core*")
        return core

    def snapshot(self, *options, name="snapshot"):
        arguments = [self.pid, "-o", self.directory / name, "--force", *options]
        memwalk("snapshot", *pause_for(arguments), *arguments)
        return self.directory / name

    def children(self):
        return [
            int(pid) for task in self.tasks() for pid in (task / "children").read_text().split()
        ]

    def view(self, source):
        """What to give memwalk to see this process by way of `source`."""
        return {
            "pid": lambda: self.pid,
            "gcore": self.gcore,
            "core": self.kernel_core,
            "snapshot": self.snapshot,
        }[source]()

    def end(self):
        Process.running.discard(self)
        if self.popen.poll() is None:
            if self.pid != self.popen.pid and Path(f"/proc/{self.pid}").exists():
                os.kill(self.pid, signal.SIGKILL)
            self.popen.kill()
        self.popen.communicate()
        for mapping in self.pinned:
            mapping.close()


SOURCES = ["pid", "gcore", "core"]
