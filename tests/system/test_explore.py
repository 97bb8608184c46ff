"""What `memwalk explore` shows and saves, as a user at a terminal sees it."""

import contextlib
import ctypes
import os
import re
from pathlib import Path

import pytest
from harness import MEMWALK, blocks_by_kind, report, tool, wait_until
from services import build_workers, children_of
from terminal import KEYS, build_ledger


def selected(pattern):
    return rf"^> .*{pattern}"


def kib(size):
    return f"{round(size / 1024)} KiB"


@pytest.fixture
def ledger(start):
    return start(build_ledger())


def test_from_the_findings_down_to_a_block_and_back(terminal, ledger):
    truth = ledger.said
    terminal.explore(ledger.pid)
    first = terminal.expect(
        rf"in {truth['invoices']} blocks is lost",
        r"is held by g_ledger\.orders",
        selected("█{10} .* g_ledger .*struct Ledger"),
    )
    terminal.press("Right")
    terminal.expect("^Holders > g_ledger", selected(rf"{truth['orders']}  \.orders\[\*\]"))
    terminal.press("l")
    terminal.expect(selected(rf"{kib(truth['orders'] * truth['order_bytes'])} .*own blocks"))
    terminal.press("Enter")
    terminal.expect(selected(truth["newest"]), f"1 of {truth['orders']}$")
    terminal.press("l")
    terminal.expect(
        rf"^Holders > g_ledger\.orders\[\*\] > blocks > {truth['newest']}",
        r"held by +\.orders +struct Ledger",
        rf"\+8 +buyer +struct Customer \* +{truth['owner']}",
        rf"\+16 +scan +char \* +98 KiB +{truth['scan']}",
    )

    # The ledger and every order point at the customer.
    terminal.press("jjj", "Down", "Down", "k")
    terminal.expect(selected("buyer"))
    terminal.press("l")
    terminal.expect(
        r"^struct Customer: ",
        r"held by +\.owner +struct Ledger",
        r"referrer +\.buyer +struct Order",
        rf"referrer +\({truth['orders'] + 1 - 4} more\)",
    )
    terminal.press("jl")
    terminal.expect("> path", selected("g_ledger"), rf"struct Customer +{truth['owner']}")

    terminal.press("h", "Left")
    terminal.expect(selected("buyer"))
    terminal.press("BSpace", "hhh")
    terminal.expect(re.escape(first))


def test_types_map_and_free_memory(terminal, ledger):
    truth = ledger.said
    terminal.explore(ledger.pid)
    terminal.press("Tab")
    terminal.expect("^Findings", f"memwalk leaks {ledger.pid}")
    terminal.press("Tab")
    terminal.expect("^Types", selected(f"{truth['orders']}  struct Order"))
    terminal.press("l")
    terminal.expect("^Types > struct Order", selected(truth["newest"]))

    heap = re.search(r"(?m)^(\w+)-.*\[heap\]", ledger.proc("maps"))[1]
    terminal.press("5/main arena", "Enter", "l")
    terminal.expect("^Map > glibc main arena", selected(rf"0x{heap} +rw-p +\[heap\]"))
    terminal.press("l")
    terminal.expect(selected(rf"{truth['orders']}  g_ledger\.orders\[\*\]"))

    terminal.press("6l")
    terminal.expect("^Free > glibc main arena", rf" {truth['freed']} +2.0 KiB +unsorted")
    terminal.press("3")
    terminal.expect("^Types > struct Order")


def test_leaks_have_their_stacks(terminal, start):
    ledger = start(MEMWALK, "run", "--", build_ledger())
    terminal.explore(ledger.pid)
    terminal.press("4")
    invoices = ledger.said["invoices"]
    terminal.expect(selected(f" {invoices}  definite"), r"from loseInvoices \(ledger.c:\d+\)")
    terminal.press("l")
    terminal.expect(f"1 of {invoices}$")
    terminal.press("l")
    terminal.expect("definitely lost", "1,?000 bytes from calloc", "Nothing points at it")


def test_filter_sort_and_keys(terminal, ledger):
    terminal.explore(ledger.pid)
    terminal.press("3/STRUCT")
    terminal.expect("1 of 3$", "^/STRUCT$", without=r"char\[\]")
    terminal.press("Enter", "S")
    terminal.expect("in use↑", selected("struct Ledger"))
    terminal.press("ss")
    terminal.expect("type↑", r"Customer\n.*Ledger\n.*Order\n")
    terminal.press("/nothing")
    terminal.expect("No row passes")
    terminal.press("Escape")
    terminal.expect(r"char\[\]", KEYS)
    terminal.press("?")
    terminal.expect("^Types > Keys", "filter the rows", "Ctrl-Z")
    terminal.press("q")
    terminal.expect(r"char\[\]", without="Keys")


def test_contents_are_hidden_until_asked_for(terminal, ledger):
    def open_customer():
        terminal.explore(ledger.pid)
        terminal.press("a", ledger.said["owner"], "Enter")
        terminal.expect(r"\+0 +password")

    open_customer()
    terminal.press("i")
    terminal.expect("The selected row")
    terminal.press("h/swordf")
    terminal.expect("^/swordf$", without="password")
    terminal.press("Escape")
    terminal.expect(KEYS)
    terminal.press("gli")
    terminal.expect("in full", "Contents are hidden")
    terminal.press("qq")
    assert terminal.await_shell() == 0
    assert not re.search(b"rdfish|73 77 6f|5ec2e7c0de", terminal.bytes_received())

    open_customer()
    terminal.press("c")
    terminal.expect("contents shown", "password.*swordfish", "unset.*0x5ec2e7c0de")
    terminal.press("l")
    terminal.expect(r"^0000  73 77 6f .*swordfish\.")
    terminal.press("c")
    terminal.expect("Contents are hidden", without="swordfish")


def test_a_new_look_shows_what_grew(terminal, ledger):
    terminal.explore(ledger.pid)
    truth = ledger.ask()
    added = truth["orders"] - ledger.said["orders"]
    terminal.press("3")
    terminal.expect(selected(f" {ledger.said['orders']}  struct Order"))
    terminal.press("r")
    size = kib(added * truth["order_bytes"])
    terminal.expect(f"the heap grew by {size}", selected(rf"\+{size} .* \+{added} .*g_ledger"))
    terminal.press("3")
    terminal.expect(selected(f"{truth['orders']:,}  struct Order"))
    assert ledger.field("TracerPid") == 0 and ledger.ask()["orders"] > truth["orders"]

    ledger.end()
    terminal.press("r")
    terminal.expect(f"pid {ledger.pid} has exited")
    terminal.press("l")
    terminal.expect("^Types > struct Order")


def test_saving_replaces_nothing(terminal, ledger, scratch):
    taken = scratch / f"ledger.{ledger.pid}.core"
    taken.write_text("precious")
    terminal.explore(ledger.pid)
    ledger.ask()
    terminal.press("w", "Enter")
    terminal.expect("That file exists")
    terminal.press("C-u", "no/such.core", "Enter")
    terminal.expect("cannot write no/such.core")
    terminal.press("w", "C-u", "saved.core", "Enter")
    terminal.expect("Saved a snapshot")
    terminal.press("w", "C-u", "page.html", "Enter", "q")
    assert terminal.await_shell() == 0

    assert taken.read_text() == "precious"
    page = (scratch / "page.html").read_text()
    assert page.lower().startswith("<!doctype html") and "swordfish" not in page
    # It is of the look, and not of the process as it has become.
    types = report("heap", scratch / "saved.core", "--by", "type")["groups"]
    assert {each["key"]: each["blocks"] for each in types}["struct Order"] == ledger.said["orders"]
    leaks = report("leaks", scratch / "saved.core")
    assert blocks_by_kind(leaks)["definite"] == ledger.said["invoices"]


def test_a_core(terminal, ledger):
    terminal.explore(ledger.gcore())
    terminal.expect(f"core of pid {ledger.pid}", selected("g_ledger"))
    terminal.press("r")
    terminal.expect("only a running process")
    terminal.press("a0x10", "Enter")
    terminal.expect("^memwalk: .*mapped")


def test_a_command_keeps_its_exit_status(terminal):
    terminal.explore("--", tool("dash"), "-c", "exit 7")
    terminal.expect(r"^dash \(as it exited")
    terminal.press("q")
    assert terminal.await_shell() == 7


def test_a_service_opens_on_its_processes(terminal, start):
    master = start(build_workers(), 2, 1)
    workers = children_of(master.pid)
    terminal.explore(f"tree:{master.pid}")
    terminal.expect("^Processes", "1 of 3$", *(f" {pid} +{master.pid}  workers" for pid in workers))
    terminal.press("4")
    terminal.expect("enter a process first")
    master.ask("swell 8\n")
    terminal.press("r")
    terminal.expect(selected(rf"\+[78]\.\d MiB .* {workers[0]} "))
    terminal.press("l")
    terminal.expect(rf"^workers \(pid {workers[0]}\)", "^Holders", selected("g_cache"))
    terminal.press("h")
    terminal.expect("^Processes", selected(f" {workers[0]} "))


def test_a_long_list_comes_a_page_at_a_time(terminal, ledger):
    ledger.ask()
    orders = ledger.ask()["orders"]
    terminal.explore(ledger.pid)
    terminal.press("3lG")
    terminal.expect(f"1 to 1,000 of {orders:,}", selected(rf"\({orders - 1000} more\)"))
    terminal.press("l")
    terminal.expect(f"1,001 to {orders:,} of {orders:,}", f"1 of {orders - 1000}$")


@contextlib.contextmanager
def worker_held(pid):
    """So that whatever the explorer starts takes as long as the test needs."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace

    def calls():
        tasks = (task for task in Path(f"/proc/{pid}/task").iterdir() if task.name != str(pid))
        with contextlib.suppress(OSError):  # a thread has ended
            return {int(task.name): (task / "syscall").read_text().split()[0] for task in tasks}
        return {}

    wait_until(lambda: list(calls().values()) == ["202"])  # futex: it waits for work
    (worker,) = calls()
    assert ptrace(seize, worker, None, None) == 0 and ptrace(interrupt, worker, None, None) == 0
    os.waitpid(worker, any_thread)
    try:
        yield
    finally:
        ptrace(detach, worker, None, None)


def test_long_work_shows_progress_and_can_be_cancelled(root, terminal, ledger, scratch):
    terminal.explore(ledger.pid)
    with worker_held(terminal.job()):
        terminal.press("w", "C-u", "cancelled.core", "Enter")
        terminal.expect(r"^Working: .*\([1-9]\d* s\)\. Esc cancels")
        terminal.press("j")
        terminal.expect(r" 2 of \d+$", "^Working")
        terminal.press("?")
        terminal.expect("> Keys", "^Working")
        terminal.press("h", "Escape")
        terminal.expect("^Cancelled")
        terminal.press("3")
        terminal.expect("^Types", "^Working")
        terminal.press("Escape")
        terminal.expect("Enter starts again")
    terminal.press("Enter")
    terminal.expect(selected("struct Order"))
    assert not (scratch / "cancelled.core").exists()
