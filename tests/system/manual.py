"""Reads the commands of the manual, and runs them on the programs that its output came from."""

import os
import re
import shutil
import subprocess

import jit_programs
from causes import causes_program
from harness import ANY_PAUSE, MEMWALK, ROOT, TARGETS, Process, build, tool, wait_until
from programs import start_idle

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# In a console block, each command is followed by some of what it prints.
TRANSCRIPT = r"(?ms)^```console\n(.*?)^```"
STEP = r"(?ms)^\$ ([^\n]+)\n(.*?)(?=^\$ |\Z)"
MENTION = r"(?m)`(memwalk [^`]+)`|^(memwalk .+?) +#"


def steps_of(page):
    """Each command with its output, in order. One that is only mentioned has none."""
    for position, part in enumerate(re.split(TRANSCRIPT, page.read_text())):
        if position % 2:
            yield from re.findall(STEP, part)
            continue
        for quoted, listed in re.findall(MENTION, part):
            command = " ".join((quoted or listed).split())
            # Capitals stand for the reader's own words, and a verb alone is only its name.
            if not re.search(r"\b[A-Z]{3,}\b", command) and re.search(r"[\d.]", command):
                yield command, ""


class Shell:
    """Runs a page's commands in one folder. Makes the pids and files that they name."""

    def __init__(self, start, folder, program=MEMWALK):
        self.start, self.folder = start, folder
        self.env = {**os.environ, "PATH": f"{program.parent}:/usr/bin:/bin"}
        self.pids, self.jobs, self.status = {}, [], 0
        self.processes = {
            "1406": lambda: self.python("prefork.py", "collect").popen,
            "4121": lambda: start_idle(start, "python3"),
            "5230": lambda: self.start_as("gateway", build("growing.cpp", "-rdynamic"), "busy"),
            "6120": lambda: self.start_as("server", causes_program(), "sparseBlocks"),
            "7310": lambda: self.python("shop.py"),
        }
        self.files = {
            "app": lambda: shutil.copy(build("crash.c", "-g", strip=False), folder / "app"),
            "app.exe": lambda: shutil.copy(
                jit_programs.assembly("reuse_mono.cs"), folder / "app.exe"
            ),
            "core.8833": self.make_core,
            "prices.cpp": lambda: shutil.copy(ROOT / "docs/tutorial/prices.cpp", folder),
            "tests": lambda: shutil.copy(build("careless.c", "-g", strip=False), folder / "tests"),
        }

    def start_as(self, name, program, *arguments):
        process = self.start(shutil.copy(program, self.folder / name), *arguments)
        wait_until(lambda: process.thread_states() == ["S"])
        return process

    def python(self, script, *arguments):
        return self.start(tool("python3.11"), "-B", TARGETS / script, *arguments)

    def make_core(self):
        self.prepare("app")
        crashed = self.start(self.folder / "app", "top")
        crashed.popen.wait()
        crashed.kernel_core().rename(self.folder / "core.8833")

    def prepare(self, word):
        if word in self.files:
            self.files.pop(word)()
        if word in self.processes:
            self.pids[word] = self.processes.pop(word)().pid

    def run(self, command, shown=""):
        """Returns what it prints. `shown` has the page's pid for a background job."""
        words = re.findall(r"[\w.]+", command)
        for word in words:
            self.prepare(word)
        if words[0] == "memwalk" and self.pids.keys() & words and not {"why", "quick"} & {*words}:
            command = " ".join([command, *ANY_PAUSE])
        command = re.sub(r"\b\d{4}\b", lambda pid: str(self.pids.get(pid[0], pid[0])), command)
        if command.endswith(" &"):
            return self.start_job(command.removesuffix(" &"), *re.findall(r"^\[\d\] (\d+)", shown))
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = command.replace("$?", str(self.status))
        options = {"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL}
        result = subprocess.run(command, shell=True, timeout=120, **options, **output)
        self.status = result.returncode
        return result.stdout

    def start_job(self, command, known_as):
        job = Process(["sh", "-c", f"exec {command}"], self.folder, self.env)
        self.jobs.append(job)
        self.pids[known_as], self.status = job.pid, 0
        line = job.popen.stdout.readline()
        wait_until(lambda: job.thread_states() == ["S"])
        return f"[1] {known_as}\n{line}"

    def close(self):
        for job in self.jobs:
            job.end()
