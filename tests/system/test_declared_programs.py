"""Names in programs that others wrote, against their allocation sites or their own books."""

import collections
import contextlib
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from declared import is_named, named_share, types
from harness import MEMWALK, ROOT, TARGETS, Process, build_once, need, report, tool, wait_until


def shares(target, is_right):
    """Of the bytes, those that have a certain name. Of those, the ones that `is_right` accepts."""
    groups = report("leaks", target, "--show", "reachable,possible,definite,indirect")["groups"]
    named = [group for group in groups if is_named(group["type"], group)]
    functions = {
        id(group): [frame["function"] or "" for frame in group["stack"]] for group in named
    }
    wrong = [
        (group["bytes"], group["type"], functions[id(group)][:4])
        for group in named
        if not is_right(group["type"].split(", held by ")[0], functions[id(group)])
    ]
    total = sum(group["bytes"] for group in named)
    assert sum(size for size, _, _ in wrong) <= total * 0.005, sorted(wrong)[-5:]
    return total / sum(group["bytes"] for group in groups)


def words_of(name):
    return set(re.findall(r"\w+", name.replace("string", "basic_string")))


ALLOCATED_AS = {
    r"std::(?:multi)?(?:map|set)<(.*)> node": "_Rb_tree_node<",
    r"std::unordered_\w+<(.*)> node": "_Hash_node<",
    r"std::unordered_\w+<.*>() buckets": "_Hash_node_base*",
    r"std::list<(.*)> node": "_List_node<",
    r"std::(?:vector|deque)<(.*)> storage": "",
    r"make_shared<(.*)>": "_Sp_counted_ptr_inplace<",
}


def fits_cxx_site(name, functions):
    """The library allocates through new_allocator<T>, whose inlined frame has the true type."""
    allocated = re.match(r"__gnu_cxx::new_allocator<(.*)>::allocate", functions[0])
    is_of_string = re.match(r"(void )?std::__cxx11::basic_string<char, [^(]*>::", functions[0])
    if name == "std::string text":
        return allocated[1] == "char" if allocated else is_of_string
    for pattern, kind in ALLOCATED_AS.items():
        if match := re.fullmatch(pattern, name):
            words = set(re.findall(r"\w+", allocated[1])) if allocated else set()
            return allocated and kind in allocated[1] and words_of(match[1]) <= words
    # The program's own new, then.
    return not allocated and not is_of_string


def test_a_cxx_program(scratch):
    tool("cupt")
    process = Process([MEMWALK, "run", "--", "cupt", "shell"], scratch)
    try:
        process.popen.stdin.write("rdepends libc6\nversion\n")
        process.popen.stdin.flush()
        while "library: " not in (line := process.popen.stdout.readline()):
            assert line
        process.await_idle()
        assert shares(process.pid, fits_cxx_site) > 0.95
    finally:
        process.end()


def build_web_service():
    """Against the crates that Debian packages."""
    crates, source = "/usr/share/cargo/registry", TARGETS / "web_service"
    need(list(Path(crates).glob("hyper-*")), "librust-hyper-dev")

    def make(folder):
        shutil.copytree(source, folder)
        (folder / ".cargo").mkdir()
        (folder / ".cargo/config.toml").write_text(
            f'source.crates-io.replace-with = "debian"\nsource.debian.directory = "{crates}"\n'
        )
        settings = {"RUSTC": tool("rustc"), "CARGO_HOME": str(folder), "CARGO_INCREMENTAL": "0"}
        command = [tool("cargo"), "build", "--quiet", "--offline"]
        subprocess.run(command, cwd=folder, env={**os.environ, **settings}, check=True)

    inputs = [path.read_bytes() for path in sorted(source.iterdir())]
    return build_once("web_service", inputs, make) / "target/debug/web_service"


MADE_BY = {
    "task of ": "Cell<T,S>::new",
    r"Bytes(Mut)? storage": "bytes::|RawVec",
    r"(Vec|VecDeque)<.*> storage|String text": "RawVec",
    r"Hash(Map|Set)<.*> table": "hashbrown::raw",
    "Arc<": "Arc<T>::new",
    "": "Box<T>::new|exchange_malloc",
}


def fits_rust_site(name, functions):
    maker = next(maker for pattern, maker in MADE_BY.items() if re.match(pattern, name))
    return any(re.search(maker, function) for function in functions[:12])


def test_a_rust_service(start):
    process = start(MEMWALK, "run", "--", build_web_service())
    with contextlib.ExitStack() as connections:
        for user in range(300):
            connection = socket.create_connection(("127.0.0.1", process.said["port"]))
            connections.enter_context(connection).sendall(b"GET /%d HTTP/1.1\r\n\r\n" % user)
            assert connection.recv(1000).startswith(b"HTTP/1.1 200")
        process.await_idle()
        assert shares(process.pid, fits_rust_site) > 0.9
        overview = report("overview", process.pid)
    rows = {row["path"]: (row["type"], row["objects"]) for row in overview["holders"]}
    assert next(iter(rows.items())) == ("Arc<State>.sessions[*]", ("Session", 300))
    assert "Other paths" not in overview["held"]["text"]
    assert [row for path, row in rows.items() if "tasks of NewSvcTask" in path] == [("task", 300)]


LUA = """
kept = {}
for i = 1, 20000 do
  kept[i] = {name = "user" .. i, f = function() return i end, list = {1, 2, i},
             text = string.rep("x", i % 90), thread = i % 100 == 0 and coroutine.create(print)}
end
print("{}") io.stdout:flush() io.read()
"""
# Lua's objects are unions and casts of one header. Each name, and a function that makes it.
LUA_MAKERS = {
    "struct TString": {"createstrobj"},
    "struct TString *[]": {"luaS_resize", "luaS_init"},
    "struct CallInfo": {"luaE_extendCI"},
    "struct LG": {"lua_newstate"},
    "struct Table": {"luaH_new"},
    "FILE buffer": {"_IO_file_doallocate"},
}


def test_a_c_program_of_unions_and_casts(start):
    process = start(MEMWALK, "run", "--", tool("lua5.4"), "-e", LUA)
    share = shares(process.pid, lambda name, made_in: LUA_MAKERS.get(name, set()) & set(made_in))
    assert share > 0.05


@pytest.fixture
def redis(scratch):
    program = ROOT / "build/jemalloc/redis/bin/redis-server"
    need(program.exists(), "conda-forge's redis: run tests/fetch build")
    options = ["--port", 0, "--unixsocket", scratch / "socket", "--save", "", "--logfile", "log"]
    process = Process([program, *options], scratch)
    try:
        with socket.socket(socket.AF_UNIX) as client:
            wait_until(lambda: client.connect_ex(str(scratch / "socket")) == 0)
            yield process, client.makefile("rw", newline="\r\n")
    finally:
        process.end()


def test_redis_with_a_few_hints(redis):
    process, server = redis
    hints = TARGETS / "redis.hints"
    assert len(hints.read_text().splitlines()) <= 10

    def count():
        counts = collections.Counter()
        for name, blocks in types(process.pid, "--type-hints", hints).items():
            counts[name.split(", held by ")[0]] += blocks
        return counts

    before = count()
    commands = ["set k{0} {1}", "set l{0} {1}", "hset h f{0} {1}", "zadd z {0} m{0}", "sadd s m{0}"]
    for i in range(10_000):
        server.writelines(command.format(i, "v" * (70 + i % 150)) + "\n" for command in commands)
        if i % 200 == 199:
            server.flush()
            assert {server.readline() for _ in range(1000)} == {"+OK\r\n", ":1\r\n"}

    added = count() - before
    keys, members = 2 * 10_000 + 3, 10_000
    assert added["struct redisObject"] == pytest.approx(keys, rel=0.002)
    assert added["struct zskiplistNode"] == pytest.approx(members, rel=0.002)
    # A field of a hash has a long value in a string of its own.
    assert 2 * 10_000 + 2 * members <= added["sds"] * 1.002 and added["sds"] <= 5 * 10_000
    assert named_share(process.pid, "--type-hints", hints) > 0.7
    held = report("overview", process.pid, "--type-hints", hints)["held"]
    assert "is held by server.db[*].keys" in held["text"]
