"""PostgreSQL's memory contexts, against pg_backend_memory_contexts of a real backend."""

import collections
import json
import os
import shutil
import subprocess

import pytest
from harness import ANY_PAUSE, ROOT, Process, build, build_once, memwalk, need, report

RELEASES = {"14": 14, "bookworm": 15, "16": 16, "18": 18}
PLANS = "CacheMemoryContext > CachedPlanSource"
PREPARE = """DO $$ BEGIN FOR i IN %d..%d LOOP EXECUTE
    format('PREPARE p%%s AS SELECT relname FROM pg_class WHERE relname = ''hunter2''', i);
    END LOOP; END $$"""


def make_cluster(release, scratch, user):
    """Returns where the programs are, and a new data directory."""
    home = ROOT / "build/postgresql" / release
    need((home / "lib").exists(), f"PostgreSQL {release}: run tests/fetch build")
    if subprocess.run(["test", "-x", home / "bin/postgres"], **user).returncode != 0:
        home = shutil.copytree(home, scratch / "home", symlinks=True)  # it will not run as root
    data = scratch / "data"

    def initialize(template):
        options = ["--no-sync", "--no-locale", "--wal-segsize=1", "--auth=reject"]
        command = [home / "bin/initdb", *options, data]
        subprocess.run(command, check=True, capture_output=True, cwd=scratch, **user)
        shutil.move(data, template)

    inputs = [release, (home / "bin/postgres").stat().st_size, user]
    shutil.copytree(build_once("cluster", inputs, initialize), data)
    for path in [data, *data.rglob("*")]:
        os.chown(path, user.get("user", -1), user.get("group", -1))
    return home, data


class Backend:
    """A server in single-user mode, which listens on nothing."""

    def __init__(self, release, scratch, user, env):
        home, data = make_cluster(release, scratch, user)
        library = build("postgres_contexts.c", "-shared", "-fPIC", f"-DMAJOR={RELEASES[release]}")
        self.extension = shutil.copy(library, scratch / "contexts.so")
        options = ["-F", "-c", "shared_buffers=4MB", "-c", "jit=off", "-c", "exit_on_error=on"]
        options += ["-c", "dynamic_shared_memory_type=mmap"]
        command = [home / "bin/postgres", "--single", "-D", data, *options, "postgres"]
        self.process = Process(command, scratch, env, **user)
        self.pid = self.process.pid

    def send(self, *statements):
        for statement in statements:
            self.process.popen.stdin.write(statement.replace("\n", " ") + "\n")
        self.process.popen.stdin.flush()

    def ask(self, query, *before):
        self.send(*before, f"COPY (SELECT 'answer', ({query})) TO STDOUT")
        line = next(line for line in self.process.popen.stdout if "answer\t" in line)
        self.process.await_idle()
        return json.loads(line.split("answer\t")[1])

    def run(self, *statements):
        self.ask("0", *statements)

    def contexts(self):
        """The view's sums for each path of names."""
        query = """SELECT jsonb_agg(to_jsonb(each) - 'ident')
                   FROM pg_backend_memory_contexts each"""
        self.ask(query)  # the first run fills caches
        sums, paths = collections.defaultdict(collections.Counter), {}
        for row in self.ask(query):
            # Before 18 the rows are depth first, and have no path.
            key = tuple(row.get("path") or [0] * (row["level"] + 1))
            above = paths[key[:-1]] if len(key) > 2 else []
            paths[key] = above if above[-1:] == [row["name"]] else [*above, row["name"]]
            sums[" > ".join(paths[key])].update(
                {name: row[f"{name}_bytes"] for name in ("total", "used", "free")}
            )
        return sums

    def end(self):
        """At the end of its input it removes its shared memory, which a kill would leave."""
        self.process.popen.stdin.close()
        self.process.popen.stdin = None
        self.process.popen.wait()
        self.process.end()


@pytest.fixture
def backend(scratch, unprivileged):
    started = []

    def start_backend(release, **env):
        started.append(Backend(release, scratch, unprivileged, env))
        return started[-1]

    yield start_backend
    for each in started:
        each.end()


def zones_of(heap):
    return {
        zone["name"]: {
            "total": zone["bytes"],
            "used": zone["used"]["bytes"],
            "free": zone["free"]["bytes"],
        }
        for zone in heap["zones"]
        if zone["allocator"] == "postgres"
    }


@pytest.mark.parametrize("release", RELEASES)
def test_contexts_equal_the_view(backend, release):
    server = backend(release)
    server.run(f"LOAD '{server.extension}'", PREPARE % (1, 100), "EXECUTE p1", "DEALLOCATE p2")
    view = server.contexts()
    heap = report("heap", server.pid, "--by", "retainer")
    zones = zones_of(heap)
    # Only the walk is certain. PostgreSQL loses its copy of the environment as it starts. Unless
    # a stale pointer hides that, the holders come with a doubt about its shared memory.
    walked = report("heap", server.pid)
    assert walked["warnings"] == [] and walked["complete"]
    # The view's own query changes the other contexts.
    steady = [path for path in view if path.startswith(("Set", "Cache", "Prepared", "Timezones"))]
    assert {PLANS, "Set > Slab", "Set > Generation", "Prepared Queries"} <= set(steady)
    assert ("Set > Bump" in steady) == (RELEASES[release] >= 17)
    assert {path: zones.get(path) for path in steady} == {path: view[path] for path in steady}
    assert all(zone["total"] == zone["used"] + zone["free"] for zone in zones.values())

    lent = sum(zone["lent"] for zone in heap["zones"])
    assert lent == sum(zone["total"] for zone in zones.values())
    assert sum(group["bytes"] for group in heap["groups"]) == heap["used"]["bytes"]
    rows = {row["key"]: row for row in heap["retainers"]}
    assert (rows[PLANS]["objects"], rows[PLANS]["depth"]) == (99, 1)
    assert rows["Set"]["bytes"] > 54321 + sum(
        view[path]["used"] for path in steady if "Set" in path
    )

    # Nothing points at the chunks in Set, and only one of those at a malloc block of this size.
    leaks = report("leaks", server.pid, status=None)
    assert sum(leaks[kind]["bytes"] for kind in ("definite", "indirect", "possible")) < 54321


def test_prepared_statements_are_named_by_every_verb(backend):
    server = backend("bookworm")
    server.run(PREPARE % (1, 100))
    before = server.process.snapshot(name="before")
    server.run(PREPARE % (101, 3000))
    after = server.process.snapshot(name="after")

    screen = " ".join(memwalk(server.pid, *ANY_PAUSE).stdout.split())
    assert f"is held by {PLANS}: 3,000 MemoryContext objects" in screen
    assert "DEALLOCATE" in screen and "shared," not in screen

    grown = report("diff", before, after)
    assert (grown["by"], grown["groups"][0]["key"]) == ("holder", PLANS)
    who = report("who", after, PLANS)
    assert (who["block"]["zone"], who["block"]["holder"]) == (f"postgres {PLANS}", PLANS)
    assert who["holders"][0]["key"].startswith(PLANS)
    zones = memwalk("heap", after, "--by", "zone", "--json").stdout
    assert len(json.loads(zones)["zones"]) < 100
    watched = memwalk("watch", server.pid, "--count", 1, "--json", *ANY_PAUSE).stdout
    assert PLANS in watched
    assert "hunter2" not in watched + screen + zones + json.dumps([grown, who])


@pytest.mark.parametrize("how", ["overflow", "siblings", "blocks", "free-list"])
def test_damage_gives_a_partial_answer(backend, how):
    server = backend("18", DAMAGE=how)
    server.run(f"LOAD '{server.extension}'")
    heap = report("heap", server.pid, "--by", "zone", status=None)
    assert not heap["complete"] and "Set > Damaged" in heap["warnings"][0]
    assert {"Set", "CacheMemoryContext"} <= set(zones_of(heap))


def test_a_busy_backend_is_read_whole_or_says_so(backend):
    server = backend("bookworm")
    server.run(f"LOAD '{server.extension}'")
    steady = server.contexts()["Set"]
    server.send(
        """DO $$ BEGIN WHILE (pg_stat_file('stop', true)).size IS NULL LOOP
           EXECUTE 'PREPARE p AS SELECT repeat(''x'', 20000) FROM pg_class LIMIT 3';
           EXECUTE 'EXECUTE p'; DEALLOCATE p; END LOOP; END $$"""
    )
    try:
        looks = [report("heap", server.pid, "--by", "zone", *ANY_PAUSE) for _ in range(4)]
    finally:
        (server.process.directory / "data/stop").touch()
    for heap in filter(lambda heap: heap["complete"], looks):
        zones = zones_of(heap)
        assert zones["Set"] == steady
        assert all(zone["total"] == zone["used"] + zone["free"] for zone in zones.values())
    assert any(heap["complete"] for heap in looks)
