"""Real programs, each with a script that gives it a heap and then leaves it idle."""

import subprocess

from harness import TARGETS, build, build_once, system_library, tool

IDLE_PROGRAMS = {
    "bash": (
        ["--norc"],
        "for i in {1..5000}; do a[i]=value$i; done; f() { local x=$1; };"
        " f 1; unset 'a[7]'; echo {}\n",
    ),
    "python3": (
        ["-uc", "import sys; exec(input()); sys.stdin.read()"],
        "import json, re, threading, decimal;"
        "d = [{'k': str(i) * (i % 300)} for i in range(100000)];"
        "del d[::3]; t = threading.Thread(target=json.dumps, args=(d,)); t.start(); t.join();"
        " print({})\n",
    ),
    "sqlite3": (
        [],
        "create table t(a, b);"
        " with recursive n(i) as (select 1 union all select i + 1 from n limit 50000)"
        " insert into t select i, hex(randomblob(40)) from n; create index x on t(b);"
        " delete from t where a % 3 = 0; select '{}';\n",
    ),
    "node": (
        [
            "-e",
            "globalThis.a = Array.from({length: 1e5}, (_, i) =>"
            " ({i, b: i % 99 || Buffer.alloc(9000)}));"
            "process.stdin.resume(); setTimeout(() => console.log('{}'), 300)",
        ],
        "",
    ),
}


def start_idle(start, name):
    arguments, script = IDLE_PROGRAMS[name]
    process = start(tool(name), *arguments, script=script)
    process.await_idle()
    return process


def build_rust(source, *flags, compiler=None):
    command = [compiler or tool("rustc"), "-O", "--edition=2021", *flags, TARGETS / source, "-o"]
    return build_once(
        source.removesuffix(".rs"),
        [command, (TARGETS / source).read_bytes()],
        lambda program: subprocess.run([*command, program], check=True),
    )


def build_regions(*flags):
    libraries = map(system_library, ["libapr-1.so", "libtalloc.so"])
    return build("regions.c", "-I/usr/include/apr-1.0", "-Wl,-z,now", *flags, *libraries)
