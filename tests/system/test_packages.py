"""memwalk as it is installed: from the .deb, from the tarball, and by cmake --install."""

import json
import os
import re
import shutil
import subprocess

import pytest
from harness import ROOT, build, build_once, memwalk, refusal, report, tool
from manual import Shell, steps_of
from sdk import RELEASE, installed, run


def unpack_packages(folder):
    run(ROOT / "packaging/make-packages", RELEASE, folder)
    (deb,), (tarball,) = folder.glob("*.deb"), folder.glob("*.tar.gz")
    run(tool("dpkg-deb"), "--extract", deb, folder / "deb")
    (folder / "tarball").mkdir()
    run(tool("tar"), "xf", tarball, "--strip-components=1", "-C", folder / "tarball")


def prefix_of(way):
    if way == "cmake":
        return installed()
    made = (RELEASE / "bin/memwalk-static").stat().st_mtime_ns
    folder = build_once("packages", [installed(), made], unpack_packages)
    return folder / ("deb/usr" if way == "deb" else "tarball")


@pytest.fixture
def static(scratch):
    return shutil.copy(prefix_of("tarball") / "bin/memwalk", scratch)


def in_own_mounts(script, *arguments, **options):
    return run(tool("unshare"), "--mount", "sh", "-ec", script, "sh", *arguments, **options)


@pytest.mark.parametrize("way", ["deb", "tarball", "cmake"])
def test_it_works_with_the_checkout_gone(way, root, start, scratch):
    shutil.copytree(prefix_of(way) / "bin", scratch / "bin")
    shutil.copy(build("kinds.c"), scratch)
    (scratch / "loop.lua").write_text("local sum = 0 for i = 1, 1e5 do sum = sum + i end")
    script = f"""
        mount -t tmpfs none {ROOT}
        bin/memwalk heap $1 -o heap.json
        bin/memwalk leaks -o leaks.json -- ./kinds 1
        (ulimit -v 400000; bin/memwalk why -o why.json -- $2 -c 'bytes(1 << 30)') || true
        bin/memwalk jit record -o log --report jit.json -- $3 loop.lua"""
    pid = start(build("shapes.cpp")).pid
    in_own_mounts(script, pid, tool("python3"), tool("luajit"), cwd=scratch)
    heap, leaks, why, jit = (
        json.loads((scratch / f"{name}.json").read_text())
        for name in ("heap", "leaks", "why", "jit")
    )
    assert heap["used"] == report("heap", pid)["used"]
    assert leaks["complete"] and leaks["definite"]["blocks"] > 0
    assert why["failures"][-1]["cause"] == "rlimit-as"
    assert any("loop.lua" in method["name"] for method in jit["methods"])


@pytest.mark.parametrize("way", ["deb", "tarball"])
def test_the_first_example_of_the_readme(way, start, scratch):
    shutil.copytree(prefix_of(way) / "bin", scratch / "bin")
    command, shown = next(steps_of(ROOT / "README.md"))
    output = Shell(start, scratch, scratch / "bin/memwalk").run(command)
    cause = "held by __main__.SESSIONS, a dict of 1,500 Session objects"
    assert cause in shown and cause in output


def test_the_static_program_needs_nothing_but_proc(root, start, scratch, static):
    jail = scratch / "jail"
    (jail / "proc").mkdir(parents=True)
    shutil.copy(static, jail)
    pid = start(build("shapes.cpp")).pid
    script = 'mount --rbind /proc "$1/proc"; exec "$2" "$1" /memwalk heap "$3" --by type --json'
    found = json.loads(in_own_mounts(script, jail, tool("chroot"), pid))
    assert found["complete"] and found["groups"] == report("heap", pid, "--by", "type")["groups"]


def test_the_static_program_as_an_ordinary_user(start, scratch, static, unprivileged):
    process = start(shutil.copy(build("shapes.cpp"), scratch), **unprivileged)
    leaks = report("leaks", process.pid, program=static, **unprivileged)
    assert leaks["complete"] and leaks["definite"]["blocks"] == 1


def test_the_static_program_says_what_it_cannot_do(static):
    library = build("library.c", "-shared", "-fPIC")
    assert "memwalk-dynamic" in refusal("heap", 1, "--plugin", library, program=static)
    environment = {**os.environ, "DEBUGINFOD_URLS": "file:///nonexistent"}
    asked = memwalk("leaks", "--", build("kinds.c"), 1, program=static, env=environment)
    assert asked.stderr.count("cannot ask debuginfod") == 1
    assert memwalk("--version", program=static, env=environment).stderr == ""


def test_the_packages_have_the_licences():
    for way in ("deb", "tarball"):
        licences = prefix_of(way) / "share/doc/memwalk/licences"
        assert "GNU Lesser" in (licences / "libc6").read_text()
        assert (licences / "libdw1").exists()


def options_in_help(*verb):
    return set(re.findall(r"(?m)^  (?:-\w,)?(--[\w-]+)", memwalk(*verb, "--help").stdout))


def test_the_man_page_has_every_option():
    command = [tool("man"), "--warnings", "-l", installed() / "share/man/man1/memwalk.1"]
    shown = subprocess.run(command, capture_output=True, text=True, env={"MANWIDTH": "200"})
    assert shown.returncode == 0 and shown.stderr == ""
    for verb in (["leaks"], ["watch"], ["jit", "record"]):
        section = shown.stdout.split(f"memwalk {' '.join(verb)} [OPTIONS]")[1].split("[OPTIONS]")[0]
        assert all(option in section for option in options_in_help(*verb) - {"--help"})


def completed_by_bash(line, folder):
    script = installed() / "share/bash-completion/completions/memwalk"
    run(tool("shellcheck"), script)
    words = " ".join(f"'{word}'" for word in line.split(" "))
    driver = f"COMP_WORDS=({words}); COMP_CWORD={line.count(' ')}; _memwalk; echo ${{COMPREPLY[@]}}"
    return set(run("bash", "-c", f". {script}; {driver}", cwd=folder).split())


def test_bash_completes(scratch):
    assert completed_by_bash("memwalk wh", scratch) == {"who", "why"}
    assert completed_by_bash("memwalk jit re", scratch) == {"record", "report", "resolve"}
    assert "tree:" in completed_by_bash("memwalk tr", scratch) & completed_by_bash(
        "memwalk map t", scratch
    )
    assert completed_by_bash("memwalk heap 1 --by t", scratch) == {"type"}
    assert completed_by_bash("memwalk map --format ", scratch) == {"text", "json", "html", "csv"}
    assert completed_by_bash("memwalk leaks --", scratch) == options_in_help("leaks")


def test_zsh_completes():
    script = installed() / "share/zsh/site-functions/_memwalk"
    offered = '_arguments() { print -l -- "$@" }; _describe() { print -l -- $verbs }'

    def completed(line):
        words = f"words=({line} ''); CURRENT={line.count(' ') + 2}"
        return run(tool("zsh"), "-fc", f"{offered}; {words}; run() {{ . {script} }}; run")

    assert "resolve:Which JIT method" in completed("memwalk jit")
    assert ":FORMAT:(text json html csv)" in completed("memwalk map")
    found = set(re.findall(r"(?m)^\*?(--[\w-]+)\[", completed("memwalk leaks")))
    assert found == options_in_help("leaks") - {"--help"}
