"""watch --listen, read by Prometheus, promtool and pprof."""

import json
import os
import re
import resource
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import ExitStack

import pytest
from harness import MEMWALK, MIB, ROOT, build, need, refusal, report, tool

QUICKLY = ["--interval", "0.1", "--pause-budget", "100"]
ONCE = ["--interval", "10000000"]  # longer than the machine has been up
RULES = ROOT / "packaging/prometheus/memwalk.rules.yml"
SECRET = "correct horse battery staple"
RENAMED = """
import ctypes, os, sys
secrets = [sys.argv[2] + str(number) for number in range(20000)]
ctypes.CDLL(None).prctl(15, os.fsencode(sys.argv[1]), 0, 0, 0)
print("{}", flush=True)
sys.stdin.readline()
"""


def unpacked(name):
    path = ROOT / "build/prometheus/bookworm/lib" / name
    need(path.exists(), "Debian's Prometheus: run tests/fetch build")
    return path


def get(url, **options):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(urllib.request.Request(url, **options), timeout=60) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def eventually(find):
    deadline = time.monotonic() + 90
    while not (found := find()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


class Exporter:
    def __init__(self, popen):
        self.popen = popen
        said = popen.stderr.readline()
        self.url, port = re.fullmatch(r"memwalk: serving (.+:(\d+))/metrics\n", said).groups()
        self.address = ("127.0.0.1", int(port))

    def page(self):
        status, body = get(self.url + "/metrics")
        assert status == 200
        return body.decode()

    def values(self, metric, **labels):
        series = re.findall(rf"^memwalk_{metric}{{(.*)}} (\S+)$", self.page(), re.M)
        wanted = [f'{name}="{value}"' for name, value in labels.items()]
        return [float(value) for has, value in series if all(label in has for label in wanted)]

    def await_sample(self, process):
        eventually(lambda: self.values("sample_success", pid=process.pid) == [1])


@pytest.fixture
def listen():
    with ExitStack() as stack:

        def start_exporter(*words, program=MEMWALK, **options):
            command = [program, "watch", "--listen", "0", *map(str, words)]
            popen = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)
            stack.enter_context(popen)
            stack.callback(popen.kill)
            return Exporter(popen)

        yield start_exporter


@pytest.fixture
def name():
    """That no other process on the machine has."""
    return "grow" + os.urandom(4).hex()


@pytest.fixture
def server(start, scratch, name):
    program = shutil.copy(build("growing.cpp", "-rdynamic"), scratch / name)

    def start_server():
        process = start(program)
        process.await_idle()
        return process

    return start_server


@pytest.fixture
def prometheus(scratch):
    with ExitStack() as stack:

        def scrape(exporter):
            job = {"job_name": "memwalk", "static_configs": [{"targets": [exporter.url[7:]]}]}
            settings = {
                "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
                "rule_files": [str(RULES)],
                "scrape_configs": [job],
            }
            (scratch / "prometheus.yml").write_text(json.dumps(settings))
            command = [
                unpacked("prometheus"),
                f"--config.file={scratch}/prometheus.yml",
                f"--storage.tsdb.path={scratch}/data",
                "--web.listen-address=127.0.0.1:0",
            ]
            log = scratch / "prometheus.log"
            popen = subprocess.Popen(command, stderr=stack.enter_context(log.open("w")))
            stack.enter_context(popen)
            stack.callback(popen.kill)
            address = eventually(
                lambda: re.search(r'"Listening on" address=(\S+)\n', log.read_text())
            )[1]

            def query(expression):
                status, body = get(
                    f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"
                )
                return json.loads(body)["data"]["result"] if status == 200 else []

            return lambda expression: eventually(lambda: query(expression))

        yield scrape


def test_prometheus_sees_growth_a_limit_and_a_restart(server, name, listen, prometheus):
    first = server()
    ask = prometheus(listen(name, *QUICKLY))
    ask(f'memwalk_group_blocks{{name="{name}", type="Session"}} == 1000')
    first.ask()
    first.await_idle()
    ask('memwalk_group_blocks{type="Session"} == 2000')
    ask('memwalk_group_lost_bytes{type="Dropped"} > 200000')
    data = first.field("VmData")
    resource.prlimit(first.pid, resource.RLIMIT_DATA, (data + 4096,) * 2)
    ask('memwalk_limit_headroom{limit="rlimit-data"} == 4096')
    ask('ALERTS{alertname="MemwalkNearLimit", limit="rlimit-data"}')

    first.end()
    second = server()
    ask(f'memwalk_group_blocks{{pid="{second.pid}", type="Session"}} == 1000')
    ask(f'absent(memwalk_used_bytes{{pid="{first.pid}"}})')


def test_the_figures_are_those_of_the_other_verbs(server, listen):
    process = server()
    heap, leaks = report("heap", process.pid), report("leaks", process.pid, status=None)
    exporter = listen(process.pid, *ONCE, "--top", "2")
    exporter.await_sample(process)
    assert exporter.values("heap_bytes", state="used") == [heap["used"]["bytes"]]
    assert exporter.values("heap_bytes", state="free") == [heap["free"]["bytes"]]
    assert exporter.values("lost_bytes") == [
        leaks["definite"]["bytes"] + leaks["indirect"]["bytes"]
    ]
    groups, owners = exporter.values("group_bytes"), exporter.values(
        "owner_bytes", state="resident"
    )
    assert len(groups) == len(owners) == 3
    assert sum(groups) == heap["used"]["bytes"]
    assert abs(sum(owners) - process.field("Rss", "smaps_rollup")) < MIB
    assert run(unpacked("promtool"), "check", "metrics", input=exporter.page()) == ""


def test_a_request_never_pauses_the_process(server, listen):
    process = server()
    exporter = listen(process.pid, *ONCE)
    exporter.await_sample(process)
    process.await_idle()
    switches, page = process.field("voluntary_ctxt_switches"), exporter.page()
    for _ in range(10):
        assert get(exporter.url + "/debug/pprof/heap?gc=1")[0] == 200
        assert exporter.page() == page
    assert process.field("voluntary_ctxt_switches") == switches


def test_the_pause_budget_stretches_the_interval(server, listen):
    process = server()
    exporter = listen(process.pid, "--interval", "0.01", "--pause-budget", "0.001")
    exporter.await_sample(process)
    page = exporter.page()
    pause, interval = (
        float(re.search(rf"sample_{what}_seconds{{.*}} (.+)", page)[1])
        for what in ("pause", "interval")
    )
    assert pause / interval == pytest.approx(0.00001)


def test_every_process_of_a_name_is_followed_and_has_a_profile(server, name, listen, scratch):
    processes = [server(), server()]
    exporter = listen(name, name + "-absent", *ONCE)
    url = exporter.url + "/debug/pprof/heap"
    for process in processes:
        exporter.await_sample(process)
    assert exporter.values("processes", name=name) == [2]
    assert exporter.values("processes", name=name + "-absent") == [0]
    assert get(f"{url}?name={name}-absent")[0] == 404
    status, choices = get(f"{url}?name={name}")
    assert status == 409 and f"?pid={processes[1].pid} " in choices.decode()
    top = run(
        tool("go"), "tool", "pprof", "-top", f"{url}?pid={processes[1].pid}", env={"HOME": scratch}
    )
    assert "TableRow" in top and "g_sessions" in top


def test_odd_names_stay_labels_and_contents_stay_private(start, listen, scratch):
    odd = os.urandom(3).hex() + '"} 1\\\x1b\udcff'
    process = start("/usr/bin/python3", "-c", RENAMED, odd, SECRET)
    exporter = listen(odd, *ONCE, "--top", "1000")
    exporter.await_sample(process)
    page = exporter.page()
    assert run(unpacked("promtool"), "check", "metrics", input=page) == ""
    assert f'name="{odd[:6]}\\"}} 1\\\\' in page and "\x1b" not in page
    url = f"{exporter.url}/debug/pprof/heap?name={urllib.parse.quote(os.fsencode(odd))}"
    raw = run(tool("go"), "tool", "pprof", "-raw", url, env={"HOME": scratch})
    assert "inuse_space" in raw and "horse" not in raw + page


def test_a_failed_sample_is_shown_and_explained(root, server, listen, as_nobody):
    process = server()
    exporter = listen(process.pid, *QUICKLY, **as_nobody)
    eventually(lambda: sum(exporter.values("sample_failures_total")) >= 2)
    assert exporter.values("sample_success") == [0] and exporter.values("used_bytes") == []
    assert get(exporter.url + "/debug/pprof/heap")[0] == 503
    exporter.popen.terminate()
    assert exporter.popen.stderr.read().count("cannot sample") == 1


def test_stuck_clients_hold_up_neither_others_nor_the_end(name, listen):
    exporter = listen(name)
    assert exporter.url.startswith("http://127.0.0.1:")
    with ExitStack() as stack:
        for sent in [b"", b"GET /metr", b"not HTTP\r\n\r\n", b"GET /" + b"x" * 9000] * 40:
            stack.enter_context(socket.create_connection(exporter.address)).sendall(sent)
        eventually(lambda: exporter.values("processes") == [0])
        assert get(exporter.url + "/other")[0] == 404
        assert get(exporter.url + "/metrics", method="DELETE")[0] == 405
        assert get(exporter.url + "/metrics", method="HEAD") == (200, b"")
        exporter.popen.terminate()
        assert exporter.popen.wait(60) == 0


def test_mistakes_are_refused(name):
    for words, cause in [
        (["--listen", "0"], "name the processes"),
        (["--listen", "65536", name], "takes a port"),
        (["--listen", "127.0.0.1", name], "takes a port"),
        (["--listen", "here:0", name], "not an IP address"),
        (["--listen", "0", "--json", name], "Leave out --json"),
        (["--listen", "0", "bin/" + name], "no directory"),
    ]:
        assert cause in refusal("watch", *words, status=2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal("watch", "--listen", taken.getsockname()[1], name)


def test_the_alerts_fire_when_they_should():
    assert "3 rules found" in run(unpacked("promtool"), "check", "rules", RULES)
    assert "SUCCESS" in run(
        unpacked("promtool"), "test", "rules", ROOT / "tests/system/alert_cases.yml"
    )


def test_systemd_accepts_the_unit(scratch):
    unit = (ROOT / "packaging/systemd/memwalk.service").read_text()
    path = scratch / "memwalk.service"
    path.write_text(unit.replace("ExecStart=memwalk", f"ExecStart={MEMWALK}"))
    assert "memwalk" not in run(tool("systemd-analyze"), "verify", "--man=no", path)


def test_it_follows_the_workers_of_a_service(start, listen):
    master = start(build("workers.c"), 1, 1)
    tree = f"tree:{master.pid}"
    exporter = listen(tree, *QUICKLY)
    worker = master.ask("fork\n")["workers"][-1]
    eventually(lambda: exporter.values("sample_success", name=tree, pid=worker) == [1])
    assert exporter.values("processes", name=tree) == [3]
