"""Prints what gc.get_referents says of objects of every kind, by address, and waits for a line."""

import collections
import functools
import gc
import json
import sys
import types
import weakref


class Plain:
    pass


class Slotted:
    __slots__ = ("first", "second", "__weakref__")


class Both(Slotted):
    pass


class Row(tuple):
    pass


class Table(dict):
    pass


def token():
    return Plain()


def having(thing, **attributes):
    for name, value in attributes.items():
        setattr(thing, name, value)
    return thing


def with_dict(thing):
    vars(thing)
    return thing


def function(captured):
    def inner(argument=token(), *, keyword=token()):
        return captured

    return inner


def generator(argument):
    local = token()
    for item in [token()]:
        yield argument, local, item


async def coroutine(argument):
    await types.coroutine(generator)(argument)


def advanced(thing):
    thing.send(None)
    return thing


def caught():
    local = token()
    try:
        raise ValueError(local)
    except ValueError as error:
        return error


def cached(maxsize):
    wrapper = functools.lru_cache(maxsize)(lambda key: token())
    wrapper(token())
    return wrapper


def shrunk():
    items = [token() for _ in range(9)]
    OUTSIDE.append(items.pop())
    return items


def with_deleted():
    table = {token(): token(), "gone": token()}
    OUTSIDE.append(table.pop("gone"))
    return table


OUTSIDE = [token()]
SAMPLES = {
    "list": shrunk(),
    "tuple": (token(), token()),
    "small set": {token()},
    "set": frozenset(token() for _ in range(40)),
    "dict": with_deleted(),
    "large dict": {str(i): token() for i in range(300)},
    "deque": collections.deque((token() for _ in range(300)), maxlen=150),
    "ordered": collections.OrderedDict(a=token()),
    "default": collections.defaultdict(token, a=token()),
    "instance": having(Plain(), a=token(), b=token()),
    "instance with dict": with_dict(having(Plain(), a=token())),
    "wide instance": having(Plain(), **{f"a{i}": token() for i in range(50)}),
    "slots": having(Slotted(), second=token()),
    "slots and dict": having(Both(), first=token(), more=token()),
    "tuple subclass": having(Row([token()]), a=token()),
    "dict subclass": having(Table(a=token()), a=token()),
    "namespace": types.SimpleNamespace(a=token()),
    "class": type("Made", (), {"a": token()}),
    "function": having(function(token()), a=token()),
    "method": types.MethodType(print, token()),
    "builtin method": [token()].append,
    "partial": functools.partial(print, token(), end=token()),
    "generator": advanced(generator(token())),
    "coroutine": advanced(coroutine(token())),
    "exception": caught(),
    "bounded cache": cached(10),
    "unbounded cache": cached(None),
    "weak reference": weakref.ref(OUTSIDE[0], functools.partial(print, token())),
    "proxy": types.MappingProxyType({"a": token()}),
}


def tokens_below(sample):
    """Up to the classes and the modules' globals, which lead to everything."""
    stops = {id(vars(module)) for module in sys.modules.values()}
    found, pending = {id(sample): sample}, [sample]
    while pending:
        for each in gc.get_referents(pending.pop()):
            if id(each) not in found and id(each) not in stops and not isinstance(each, type):
                found[id(each)] = each
                pending.append(each)
    return [key for key, each in found.items() if type(each) is Plain and each is not sample]


print(json.dumps({name: [id(each), tokens_below(each)] for name, each in SAMPLES.items()}))
sys.stdout.flush()
sys.stdin.readline()
