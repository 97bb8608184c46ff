"""The README's commands, run on programs like those that its output came from."""

import os
import re
import shutil
import subprocess

import jit_programs
import pytest
from harness import MEMWALK, ROOT, TARGETS, build, tool
from programs import start_idle
from sdk import build_example

README = (ROOT / "README.md").read_text()
BLOCKS = re.findall(r"(?ms)^```\w*\n(.*?)^```", README)
# Each is a command, and what the README shows of its output.
SHOWN = [
    match for block in BLOCKS for match in re.findall(r"(?ms)^\$ (.+?)\n(.*?)(?=^\$ |\Z)", block)
]
LISTED = [line for block in BLOCKS for line in re.findall(r"(?m)^memwalk .+?(?= +#)", block)]


def stage(start, folder):
    """Returns what runs a command, with live pids for the README's."""
    pids = {
        "4121": lambda: start_idle(start, "python3").pid,
        "7310": lambda: start(tool("python3.11"), "-B", TARGETS / "shop.py").pid,
        "5230": lambda: start(build("growing.cpp", "-rdynamic"), "busy").pid,
        "6344": lambda: start(build_example("collector", "cmake") / "collector", "--wait").pid,
    }
    shutil.copy(jit_programs.assembly("reuse_mono.cs"), folder / "app.exe")
    shutil.copy("/bin/true", folder / "tests")
    started = {}

    def run(command):
        for placeholder in pids.keys() & set(re.findall(r"\d+", command)) - started.keys():
            started[placeholder] = pids[placeholder]()
        command = re.sub(r"\d+", lambda match: str(started.get(match[0], match[0])), command)
        environment = {**os.environ, "PATH": f"{MEMWALK.parent}:/usr/bin:/bin"}
        options = {"cwd": folder, "env": environment, "text": True, "timeout": 120}
        return subprocess.run(
            command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
        )

    return run


def words_of(text):
    return set(re.findall(r"\b[a-z]{4,}\b", text))


@pytest.mark.parametrize("command, shown", SHOWN, ids=[command.split()[1] for command, _ in SHOWN])
def test_the_output_is_like_what_is_shown(start, scratch, command, shown):
    if "app.jit" in command:
        record = next(line for line in LISTED if "jit record" in line)
        assert stage(start, scratch)(record).returncode == 0
    result = stage(start, scratch)(command)
    assert result.returncode == (1 if " why " in command else 0), result.stdout
    assert len(words_of(shown) & words_of(result.stdout)) > 0.7 * len(
        words_of(shown)
    ), result.stdout


def test_the_other_commands_work(start, scratch):
    run = stage(start, scratch)
    assert len(SHOWN) == 6 and len(LISTED) >= 5
    for command in LISTED:
        result = run(command)
        assert result.returncode == 0, f"{command}\n{result.stdout}"


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
