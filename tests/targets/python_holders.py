"""python_holders.py KIND...: keeps memory in each of those ways, prints {}, and waits for a line.

Each plant keeps COUNT items of a class of its own name, so a test can tell whose a holder is.
"""

import asyncio
import collections
import contextvars
import functools
import sys
import threading

COUNT = 2000
ITEM_BYTES = 6000


def items(kind):
    cls = type(kind, (), {"__init__": lambda self: setattr(self, "body", bytes(ITEM_BYTES))})
    return [cls() for _ in range(COUNT)]


def rest():
    print("{}", flush=True)
    sys.stdin.readline()


class Registry:
    instances = []

    def __init__(self):
        self.first = None
        self.entries = []

    def handle(self):
        pass


class Slotted:
    __slots__ = ("first", "entries")


class Link:
    def __init__(self, following, item):
        self.following = following
        self.item = item


def make_closure(seen):
    def remember(item):
        seen.append(item)

    return remember


def with_default(first, second=None, memo=[]):
    return memo


def with_keyword(*, memo=[]):
    return memo


@functools.lru_cache(maxsize=None)
def unbounded(key):
    return PENDING.pop()


@functools.lru_cache(maxsize=100_000)
def bounded(key):
    return PENDING.pop()


def produce(batch):
    yield len(batch)  # line of produce


async def await_reply(received):
    await asyncio.sleep(3600)  # line of await_reply


async def handle_client(make):
    await await_reply(make())


def fail(rows):
    raise ValueError  # line of fail


def work(ready):
    backlog = items("Thread")
    ready.set()
    threading.Event().wait()  # line of work
    return backlog


def keep_in_thread(ready):
    LOCAL.cached = items("ThreadLocal")
    ready.set()
    threading.Event().wait()


def run_thread(function):
    ready = threading.Event()
    threading.Thread(target=function, args=(ready,), daemon=True).start()
    ready.wait()


def plant_cache(function, kind):
    PENDING.extend(items(kind))
    for key in range(COUNT):
        function(key)


def plant_chain():
    global CHAIN
    for item in items("Chain"):
        CHAIN = Link(CHAIN, item)


def plant_traceback():
    try:
        fail(items("Traceback"))
    except ValueError as error:
        globals()["ERROR"] = error


def plant_coroutine():
    globals()["LOOP"] = loop = asyncio.new_event_loop()
    globals()["TASK"] = loop.create_task(handle_client(lambda: items("Task")))
    loop.run_until_complete(asyncio.sleep(0.001))


def filled(holder, kind):
    holder.entries = items(kind)
    return holder


def with_dict(holder):
    vars(holder)
    return holder


def started(generator):
    next(generator)
    return generator


PENDING = []
CHAIN = None
LOCAL = threading.local()
USER = contextvars.ContextVar("user")
GLOBALS = {
    "List": lambda: items("List"),
    "Tuple": lambda: tuple(items("Tuple")),
    "Set": lambda: set(items("Set")),
    "Deque": lambda: collections.deque(items("Deque")),
    "Dict": lambda: {f"secret{i}": item for i, item in enumerate(items("Dict"))},
    "Ordered": lambda: collections.OrderedDict(enumerate(items("Ordered"))),
    "Key": lambda: dict.fromkeys(items("Key")),
    "Attribute": lambda: filled(Registry(), "Attribute"),
    "AttributeInDict": lambda: with_dict(filled(Registry(), "AttributeInDict")),
    "Slot": lambda: filled(Slotted(), "Slot"),
    "Closure": lambda: make_closure(items("Closure")),
    "Method": lambda: filled(Registry(), "Method").handle,
    "BuiltinMethod": lambda: items("BuiltinMethod").append,
    "Partial": lambda: functools.partial(print, items("Partial")),
    "Generator": lambda: started(produce(items("Generator"))),
}
OTHERS = {
    "ClassAttribute": lambda: Registry.instances.extend(items("ClassAttribute")),
    "Default": lambda: with_default(0).extend(items("Default")),
    "Keyword": lambda: with_keyword().extend(items("Keyword")),
    "Unbounded": lambda: plant_cache(unbounded, "Unbounded"),
    "Bounded": lambda: plant_cache(bounded, "Bounded"),
    "Chain": plant_chain,
    "ThreadLocal": lambda: run_thread(keep_in_thread),
    "Context": lambda: USER.set(items("Context")),
    "Thread": lambda: run_thread(work),
    "Task": plant_coroutine,
    "Traceback": plant_traceback,
}


def plant(kind):
    if kind in GLOBALS:
        globals()[sys.intern("KEPT_" + kind)] = GLOBALS[kind]()
    else:
        OTHERS[kind]()


if __name__ == "__main__":
    for name in sys.argv[1:] or [*GLOBALS, *OTHERS]:
        plant(name)
    rest()
