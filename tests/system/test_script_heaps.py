"""The heaps of PHP, Ruby and node have their owners, by each runtime's own count."""

import json
import os
import re
import signal

import pytest
from harness import MIB, ROOT, need, report, wait_until

PHP = """
for ($i = 0; $i < 200000; $i++) $all[] = str_repeat('x', 200) . $i;
$huge = str_repeat('y', 9 << 20);
echo json_encode(['bytes' => memory_get_usage(true)]), "\n";
while ($line = fgets(STDIN)) echo json_encode(eval("return $line;")), "\n";
"""
RUBY = """
GC.disable
all = Array.new(1_500_000) { Object.new }
bytes = GC.stat(:heap_allocated_pages) * (RUBY_VERSION < '3.2' ? 16384 : 65536)
STDOUT.syswrite(%({"bytes": #{bytes}}\n))
while line = STDIN.gets
  all.clear
  GC.enable
  GC.start
  eval line
  STDOUT.syswrite("{}\n")
end
"""
NODE = """
all = Array.from({length: 2e6}, (_, i) => ({i}));
process.stdin.resume();
console.log(JSON.stringify({bytes: v8.getHeapStatistics().used_heap_size}));
"""
BUFFERS = """
all = Array.from({length: 500}, () => Buffer.alloc(65536, 1));
process.stdin.resume();
console.log('{}');
"""


def fetched(release, program):
    path = ROOT / "build" / release / "bin" / program
    need(path.exists(), f"{release}: run tests/fetch build")
    return path


def check_first_screen(process, heap, command):
    """Returns the heap's row, and the code that the remedies quote."""
    answer = report("overview", process.pid)
    owners = {owner["owner"]: owner for owner in answer["owners"]}
    (finding,) = (each for each in answer["findings"] if each["finding"] == "runtime")
    assert heap in finding["text"] and command in finding["remedies"][0]
    assert owners.get("unknown", {"resident": 0})["resident"] < owners[heap]["resident"] / 4
    return owners[heap], re.findall(r"`(.*?)`", " ".join(finding["remedies"]))


def test_php(start):
    process = start(fetched("php/8.5", "php"), "-r", PHP)
    heap, quoted = check_first_screen(process, "PHP heap", "memory_get_usage")
    assert heap["reserved"] == process.said["bytes"]
    calls = [code for code in quoted if code.endswith(")")]
    assert calls and all(isinstance(process.ask(call + "\n"), int) for call in calls)


@pytest.mark.parametrize("release", ["3.1", "4.0"])
def test_ruby(start, release):
    process = start(fetched(f"ruby/{release}", "ruby"), "--disable-gems", "-e", RUBY)
    heap, quoted = check_first_screen(process, "Ruby heap", "dump_all")
    assert 0 <= heap["reserved"] - process.said["bytes"] < MIB  # printing may take new pages
    process.ask(next(code for code in quoted if "dump_all" in code) + "\n")
    assert '"type":"ROOT"' in (process.directory / "heap.json").read_text()


@pytest.mark.parametrize("release", ["22", "26"])
def test_node(start, release):
    process = start(fetched(f"nodejs/{release}", "node"), "-e", NODE)
    heap, quoted = check_first_screen(process, "V8 heap", "--heapsnapshot-signal")
    assert heap["reserved"] > 0.75 * process.said["bytes"]  # it may have collected since

    option = next(code for code in quoted if "--heapsnapshot-signal" in code).split()[1]
    name = next(code for code in quoted if code.startswith("kill")).split()[1]
    call = next(code for code in quoted if "writeHeapSnapshot" in code)
    script = f"{call}; process.stdin.on('data', () => console.log('{{}}')); console.log('{{}}')"
    small = start(fetched(f"nodejs/{release}", "node"), option, "-e", script)
    os.kill(small.pid, signal.Signals["SIG" + name.lstrip("-")])
    wait_until(lambda: len(list(small.directory.glob("*.heapsnapshot"))) == 2)
    small.ask()  # it answers once it has written the file
    for path in small.directory.glob("*.heapsnapshot"):
        assert json.loads(path.read_text())["snapshot"]["node_count"] > 1000


def test_buffers_are_held_by_the_v8_heap(start):
    process = start(fetched("nodejs/26", "node"), "-e", BUFFERS)
    largest = report("heap", process.pid, "--by", "type")["groups"][0]
    assert largest["key"].endswith("held by the V8 heap") and largest["blocks"] >= 490
    held = report("overview", process.pid)["held"]
    assert "held by the V8 heap" in held["text"] and "heapsnapshot" in held["remedies"][0]
