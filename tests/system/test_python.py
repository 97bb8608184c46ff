"""CPython's object model. The truth is what each target planted, or what its gc module says."""

import bisect
import json
import re
import resource

import pytest
from harness import MIB, SANITIZED, TARGETS, limited, memwalk, refusal, report
from pythons import DEBIAN, FREE_THREADED, WITH_GIL, interpreter

RELEASES = WITH_GIL + FREE_THREADED
PLANTER = TARGETS / "python_holders.py"
COUNT = 2000
SUMMED = "modules and small globals"
CONTAINERS = {"dict", "list", "tuple", "set", "function", "type", "code"}


def frame(function):
    lines = PLANTER.read_text().splitlines()
    line = next(i for i, text in enumerate(lines, 1) if text.endswith(f"# line of {function}"))
    return f"<{function} at python_holders.py:{line}>"


# By the class of what each keeps.
PATHS = {
    **{k: f"__main__.KEPT_{k}[*]" for k in ("List", "Tuple", "Set", "Deque", "Dict", "Ordered")},
    **{k: f"__main__.KEPT_{k}.entries[*]" for k in ("Attribute", "AttributeInDict", "Slot")},
    "Key": "__main__.KEPT_Key.keys()[*]",
    "Closure": "__main__.KEPT_Closure.__closure__.seen[*]",
    "Method": "__main__.KEPT_Method.__self__.entries[*]",
    "BuiltinMethod": "__main__.KEPT_BuiltinMethod.__self__[*]",
    "Partial": "__main__.KEPT_Partial.args[*][*]",
    "Generator": f"__main__.KEPT_Generator.{frame('produce')}.batch[*]",
    "ClassAttribute": "__main__.Registry.instances[*]",
    "Default": "__main__.with_default.__defaults__.memo[*]",
    "Keyword": "__main__.with_keyword.__kwdefaults__.memo[*]",
    "Unbounded": "__main__.unbounded[*]",
    "Bounded": "__main__.bounded[*]",
    "Chain": "__main__.CHAIN[*].item",
    "ThreadLocal": "__main__.LOCAL.cached[*]",
    "Context": "__main__.USER.get()[*]",
    "Thread": f"{frame('work')}.backlog[*]",
    "Task": f"__main__.TASK._coro.{frame('await_reply')}.received[*]",
    "Traceback": f"__main__.ERROR.__traceback__.tb_frame.{frame('fail')}.rows[*]",
}


@pytest.fixture
def python(start):
    def start_python(script, *arguments, release=DEBIAN, **env):
        process = start(interpreter(release), "-B", TARGETS / script, *arguments, env=env)
        process.await_idle()
        return process

    return start_python


def paths_by_type(target):
    rows = report("heap", target, "--by", "retainer")["retainers"]
    return {row.get("type"): row["key"] for row in rows if row["objects"] == COUNT}


def expect_all_paths(target):
    found = paths_by_type(target)
    assert {kind: found.get(kind) for kind in PATHS} == PATHS


@pytest.mark.parametrize("release", RELEASES)
def test_every_way_of_keeping_objects_has_its_path(python, release):
    process = python(PLANTER, release=release)
    expect_all_paths(process.pid)
    leaks = report("leaks", process.pid)
    assert leaks["complete"] and leaks["definite"]["bytes"] + leaks["indirect"]["bytes"] < 8192


@pytest.mark.parametrize("source", ["gcore", "core", "snapshot"])
def test_the_paths_are_the_same_in_a_file(python, source):
    expect_all_paths(python(PLANTER).view(source))


@pytest.mark.parametrize(
    "release, env",
    [
        (DEBIAN, {"PYTHONMALLOC": "malloc"}),
        (DEBIAN, {"PYTHONMALLOC": "malloc", "LD_PRELOAD": "libjemalloc.so.2"}),
        (DEBIAN, {"LD_PRELOAD": "libtcmalloc_minimal.so.4"}),
        ("3.13", {"PYTHONMALLOC": "mimalloc"}),
    ],
)
def test_the_paths_are_the_same_on_any_malloc(python, release, env):
    expect_all_paths(python(PLANTER, release=release, **env).pid)


@pytest.mark.parametrize("kind", PATHS)
def test_the_first_holder_is_the_planted_one(python, kind):
    screen = report("overview", python(PLANTER, kind).pid)
    first = screen["holders"][0]
    assert PATHS[kind].startswith(first["path"]) and first["path"].endswith("[*]")
    assert first["objects"] == COUNT and first["bytes"] > COUNT * 6000 and first["shared"] < MIB
    assert screen["held"]["bytes"] >= first["bytes"] and screen["held"]["remedies"]
    assert screen["findings"] == []


def test_the_screen_leads_with_the_holder_and_shows_no_key(python, scratch):
    process = python(PLANTER, "Dict")
    text = " ".join(memwalk(process.pid).stdout.split())
    assert re.search(r"MiB is held by __main__.KEPT_Dict, a dict of 2,000 Dict objects", text)
    assert "Nothing stands out" not in text and "WeakValueDictionary" in text
    for output in ("x.html", "x.json"):
        memwalk(process.pid, "-o", scratch / output)
    for output in ("y.folded", "y.heapsnapshot", "y.csv"):
        memwalk("heap", process.pid, "--by", "retainer", "-o", scratch / output)
    for path in [*scratch.glob("x.*"), *scratch.glob("y.*")]:
        assert "KEPT_Dict" in path.read_text() and "secret1" not in path.read_text(), path.name


def test_who_takes_a_global_a_path_or_an_attribute(python):
    pid = python(PLANTER, "Attribute").pid
    for name in ("KEPT_Attribute", "KEPT_Attribute.entries", PATHS["Attribute"], "entries"):
        found = report("who", pid, name)
        assert COUNT * 6000 < found["instances"]["bytes"] < COUNT * 6400, name
        assert found["path"][0]["name"] == "__main__.KEPT_Attribute"
    found = report("who", pid, "Attribute")
    assert found["block"]["holder"] == found["holders"][0]["key"] == PATHS["Attribute"]
    assert [step["field"] for step in found["path"]] == [None, ".entries", None, None]
    assert "no type, global or path" in refusal("who", pid, "__main__.KEPT_Attribute.nothing")


def read_graph(snapshot, scratch):
    """The address of each block, and the positions of those that it holds."""
    memwalk("heap", snapshot, "-o", scratch / "graph.heapsnapshot")
    graph = json.loads((scratch / "graph.heapsnapshot").read_text())
    blocks = report("heap", snapshot, "--blocks")["blocks"]
    starts = [int(block["address"], 16) for block in blocks if block["state"] == "used"]
    first = graph["snapshot"]["node_count"] - len(starts)
    targets = iter(graph["edges"][2::3])
    edges = [[next(targets) // 7 - first for _ in range(n)] for n in graph["nodes"][4::7]]
    return starts, edges[first:], [graph["strings"][name] for name in graph["nodes"][1::7]][first:]


@pytest.mark.parametrize("release", RELEASES)
def test_objects_lead_to_what_gc_get_referents_says(python, scratch, release):
    process = python("python_referents.py", release=release)
    starts, edges, types = read_graph(process.snapshot(), scratch)

    def block_of(address):
        return bisect.bisect(starts, address) - 1

    namespaces = {to for at, kind in enumerate(types) if kind == "module" for to in edges[at]}
    namespaces = {block for block in namespaces if types[block] == "dict"}
    for name, (address, tokens) in process.said.items():
        found, pending = {block_of(address)}, [block_of(address)]
        while pending:
            for block in set(edges[pending.pop()]) - found - namespaces:
                # Only an object is followed: other memory may have any leftovers in it.
                if types[block] not in ("type", "module") and not re.match(
                    r"\d|up to", types[block]
                ):
                    found.add(block)
                    pending.append(block)
        reached = {block for block in found if types[block] == "Plain"} - {block_of(address)}
        assert tokens and reached == set(map(block_of, tokens)), name


@pytest.mark.parametrize(
    "service, path, least",
    [
        ("django_queries", r".*\.queries_log\[\*\]", 40),
        ("flask_sessions", r"__main__\.KEPT\[\*\]", 20),
        (
            "asyncio_tasks",
            r"__main__\.KEPT.*<.*await_reply at python_services.py:\d+>\.request",
            25,
        ),
        ("numpy_frames", r"__main__\.KEPT\[\*\]", 55),
        ("sqlite_connections", r"__main__\.KEPT\[\*\]", 38),
    ],
)
def test_a_real_service_s_leak_is_its_first_holder(python, service, path, least):
    pid = python("python_services.py", service).pid
    screen, heap = report("overview", pid), report("heap", pid, "--by", "retainer")
    first = screen["holders"][0]
    assert re.fullmatch(path, first["path"]) and first["bytes"] > least * MIB, first
    assert sum(row["bytes"] for row in screen["holders"]) == heap["used"]["bytes"]
    is_named = re.compile(rf"\w+\.[\w.]+(\.get\(\))?|<.* at .*|{SUMMED}").fullmatch
    named = sum(group["bytes"] for group in heap["groups"] if is_named(group["key"]))
    assert named > 0.9 * heap["used"]["bytes"] and "secret" not in json.dumps(heap)


SCRIPT = """
import collections, ctypes, json, os, pickle, sys
def data(count): return [os.urandom(2000) for _ in range(count)]
def wait(): print({{}}, flush=True); sys.stdin.readline()
{}
wait()
"""


@pytest.fixture
def script(start):
    def start_script(code, release=DEBIAN):
        process = start(interpreter(release), "-Bc", SCRIPT.format(code))
        process.await_idle()
        return process.pid

    return start_script


@pytest.mark.parametrize("release", RELEASES)
def test_an_unfinished_comprehension_is_its_frame_s(script, release):
    code = "def load(): return [os.urandom(2000) if n else wait() for n in range(5000, -1, -1)]"
    screen = report("overview", script(code + "\nload()", release))
    assert re.fullmatch(r"<.*(load|<listcomp>) at <string>:5>\[\*\]", screen["holders"][0]["path"])
    assert "generator" in screen["held"]["remedies"][0]


@pytest.mark.parametrize("release", ["3.8", DEBIAN, "3.15"])
def test_an_attribute_that_data_names_is_not_shown(script, scratch, release):
    code = """
class Record: pass
record = Record()
vars(record)["alice_" + "password"[::-1]] = data(5000)
KEPT = pickle.loads(pickle.dumps(record))
del record
import types
OTHERS = Record(), types.SimpleNamespace()
for other in OTHERS: setattr(other, "alice_" + "token"[::-1], data(10))"""
    pid = script(code, release)
    heap = report("heap", pid, "--by", "retainer")
    assert heap["groups"][0]["key"] == "__main__.KEPT" and "alice" not in json.dumps(heap)
    memwalk("heap", pid, "-o", scratch / "graph.heapsnapshot")
    assert "alice" not in (scratch / "graph.heapsnapshot").read_text()


@pytest.mark.parametrize("release", ["3.8", DEBIAN, "3.15"])
def test_a_global_that_data_names_has_a_row_without_its_name(script, release):
    screen = report("overview", script('globals()["alice_" + str(7)] = data(9000)', release))
    first = screen["holders"][0]
    assert (first["path"], first["objects"]) == ("__main__.__dict__[*][*]", 9000)
    assert "alice" not in json.dumps(screen)


def test_a_sum_of_globals_does_not_go_by_the_name_of_one(script):
    pid = script("import email.message, unittest")
    rows = [row["path"] for row in report("overview", pid)["holders"]]
    roots = [row["key"] for row in report("heap", pid, "--by", "retainer")["groups"]]
    assert (rows[0], roots[0]) == (SUMMED, SUMMED) and "sys.modules" not in rows + roots
    assert "sys.modules[*]" in json.dumps(report("heap", pid, "--by", "retainer")["retainers"])


@pytest.mark.parametrize(
    "code, words, wrong",
    [
        ("KEPT = dict(enumerate(data(5000)))", "entries of KEPT", "Weak"),
        ("KEPT = {key: data(1000) for key in range(5)}", "each list in KEPT", "Weak"),
        (
            "import asyncio; KEPT = asyncio.Queue(); list(map(KEPT.put_nowait, data(5000)))",
            "maxsize",
            "maxlen",
        ),
        (
            "import logging; any(logging.getLogger(f'n{n}') is None for n in range(30000))",
            "fixed names",
            "Weak",
        ),
    ],
)
def test_the_remedy_fits_the_container(script, code, words, wrong):
    (remedy,) = report("overview", script(code))["held"]["remedies"]
    assert words in remedy and wrong not in remedy


def test_the_screen_says_when_the_holder_is_one_of_two(script):
    held = report("overview", script("BY_NAME = data(5000); BY_ID = list(BY_NAME)"))["held"]
    assert "Other paths lead to most of it too" in held["text"]


def test_an_ordered_dict_has_all_its_nodes(script):
    pid = script("KEPT = collections.OrderedDict.fromkeys(range(1000, 101000))")
    held = report("heap", pid, "--by", "retainer")["groups"][0]
    assert held["key"] == "__main__.KEPT" and held["blocks"] > 199_900


@pytest.mark.parametrize("release", FREE_THREADED)
def test_interned_strings_are_no_vectors(script, release):
    pid = script("KEPT = [sys.intern(f'{n:500}') for n in range(30000)]", release)
    first = report("overview", pid)["holders"][0]
    assert (first["path"], first["type"], first["mixed"]) == ("__main__.KEPT[*]", "str", False)


@pytest.mark.parametrize("release", RELEASES)
def test_a_sleeping_event_loop_has_lost_nothing(script, release):
    code = "import asyncio\nasync def idle(): print({}, flush=True); await asyncio.sleep(999)"
    leaks = report("leaks", script(code + "\nasyncio.run(idle())", release))
    assert (leaks["complete"], leaks["definite"]["blocks"]) == (True, 0), leaks["warnings"]


def test_a_few_leaked_references_that_hold_much_are_a_leak(script):
    code = "for _ in range(50): ctypes.pythonapi.Py_IncRef(ctypes.py_object({0: data(500)}))"
    leaks = report("leaks", script(code))
    assert leaks["indirect"]["bytes"] > 8 * MIB and "Py_DECREF" in leaks["notes"][0]


def test_diff_and_watch_go_by_holder(python):
    process = python("python_services.py", "flask_sessions")
    before = process.snapshot()
    process.ask()
    changes = report("diff", before, process.pid)
    assert changes["by"] == "holder" and changes["groups"][0]["key"] == "__main__.KEPT"
    assert changes["groups"][0]["bytes"] > 500 * 50_000
    sample = report("watch", process.pid, "--count", 1)
    assert (sample["by"], sample["groups"][0]["key"]) == ("holder", "__main__.KEPT")


@pytest.mark.parametrize("release", RELEASES)
def test_a_forgotten_decref_is_a_leak(python, release):
    pid = python("python_services.py", "leaked_references", release=release).pid
    leaks = report("leaks", pid)
    first = leaks["groups"][0]
    # A stale pointer may hide a few.
    assert (first["kind"], first["type"]) == ("definite", "dict") and 4900 < first["blocks"] <= 5000
    assert first["holds"]["bytes"] > 4900 * 5000 and "Py_DECREF" in leaks["notes"][0]
    finding = report("overview", pid)["findings"][0]
    assert finding["finding"] == "lost" and "Py_DECREF" in finding["remedies"][0]
    assert report("who", pid, first["example"])["block"]["state"] == "lost"


@pytest.mark.parametrize("release", RELEASES)
def test_a_healthy_interpreter_has_no_leaked_container(python, release):
    extensions = ["numpy", "flask", "django.db.models"] if release == DEBIAN else []
    pid = python("python_services.py", "healthy", *extensions, release=release).pid
    leaks = report("leaks", pid)
    assert leaks["complete"] and "notes" not in leaks
    assert not {g["type"] for g in leaks["groups"] if g["kind"] == "definite"} & CONTAINERS
    assert report("overview", pid)["findings"] == []


@pytest.mark.parametrize("release", ["3.8", DEBIAN, "3.15", "3.14.3t"])
def test_cycles_are_garbage_until_they_are_collected(python, release):
    process = python("python_services.py", "cycles", release=release)
    (finding,) = report("overview", process.pid)["findings"]
    assert finding["finding"] == "cycles" and "40 Client objects" in finding["text"]
    before = report("heap", process.pid)["used"]["bytes"]
    assert report("who", process.pid, "Client")["block"]["state"] == "garbage"
    process.ask()
    process.await_idle()
    freed = before - report("heap", process.pid)["used"]["bytes"]
    assert 40 * 1_000_000 < finding["bytes"] <= freed + MIB
    assert report("leaks", process.pid)["garbage"]["bytes"] < MIB


DAMAGE = """
import ctypes, sys
class Item: pass
NEIGHBOUR = [Item() for _ in range(500)]
BROKEN = {kind}(Item() for _ in range(3))
word = ctypes.c_size_t.from_address(id(BROKEN) + {offset})
word.value = {value}
print({{}}, flush=True)
sys.stdin.readline()
"""


@pytest.mark.parametrize(
    "kind, offset, value",
    [
        ("list", 16, "1 << 40"),
        ("list", 16, "4000"),
        ("tuple", 16, "4000"),
        ("set", 32, "4095"),
        ("dict.fromkeys", 32, "id(NEIGHBOUR[0])"),
        ("__import__('collections').deque", 16, "1 << 30"),
    ],
)
def test_a_damaged_container_takes_nothing_from_its_neighbours(start, kind, offset, value):
    script = DAMAGE.format(kind=kind, offset=offset, value=value)
    pid = start(interpreter(DEBIAN), "-c", script).pid
    holders = {each["key"]: each["blocks"] for each in report("who", pid, "Item")["holders"]}
    assert holders["__main__.NEIGHBOUR[*]"] == 500


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer cannot run under a memory limit")
def test_with_too_little_memory_the_screen_says_what_it_left_out(start):
    script = "x = [float(i) for i in range(3000000)]; print({}, flush=True); input()"
    snapshot = start(interpreter(DEBIAN), "-c", script).snapshot()
    screen = report("overview", snapshot, preexec_fn=limited(resource.RLIMIT_DATA, 120 * MIB))
    assert "holders" not in screen and screen["lost"] is not None
    assert any("What holds the heap was left out" in text for text in screen["warnings"])
    assert report("overview", snapshot)["holders"][0]["path"] == "__main__.x[*]"
