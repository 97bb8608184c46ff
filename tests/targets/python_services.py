"""python_services.py NAME: a small service with one fault, or none. Each line makes it serve."""

import ctypes
import gc
import sqlite3
import ssl
import sys

KEPT = {}


def django_queries():
    """With DEBUG on, Django logs every query on its connection."""
    import django
    from django.conf import settings

    if not settings.configured:
        database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
        settings.configure(DEBUG=True, DATABASES={"default": database})
        django.setup()
    import django.contrib.admin  # noqa: F401
    from django.db import connection

    with connection.cursor() as cursor:
        for number in range(6000):
            cursor.execute(f"SELECT {number} /* {'x' * 8000} */")


def flask_sessions():
    import flask

    app = flask.Flask("shop")

    @app.route("/<user>")
    def visit(user):
        KEPT[user] = {"agent": flask.request.user_agent, "basket": bytearray(50_000)}
        return ""

    client = app.test_client()
    for number in range(len(KEPT), len(KEPT) + 500):
        client.get(f"/secret{number}")


def asyncio_tasks():
    import asyncio

    async def await_reply(replies):
        request = bytes(20_000) + b"!"
        await replies.get()
        return request

    async def serve():
        replies = asyncio.Queue()
        KEPT.update((asyncio.create_task(await_reply(replies)), None) for _ in range(1500))
        await asyncio.sleep(0)

    asyncio.new_event_loop().run_until_complete(serve())


def numpy_frames():
    import numpy

    KEPT.update((len(KEPT), numpy.ones((500, 500))[:1]) for _ in range(30))


def sqlite_connections():
    for _ in range(40):
        KEPT[len(KEPT)] = connection = sqlite3.connect(":memory:")
        connection.execute("CREATE TABLE t AS SELECT zeroblob(1000000) AS b")


class Client:
    def __init__(self):
        self.tls = ssl.create_default_context()
        self.connection = sqlite3.connect(":memory:")
        self.connection.execute("CREATE TABLE t AS SELECT zeroblob(1000000) AS b")
        self.retry = self.send

    def send(self):
        pass


def cycles():
    """The first time it makes garbage, and the next time it collects it."""
    gc.disable()
    if gc.collect() < 1000 and not KEPT:
        for _ in range(40):
            Client().send()
    KEPT["done"] = True


def leaked_references():
    """As an extension would that forgets a Py_DECREF."""
    for number in range(5000):
        message = {"topic": f"t{number}", "payload": [bytes(5000) + b"!"]}
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(message))


def healthy():
    for name in "asyncio csv ctypes decimal json lzma pickle pyexpat socket unittest zlib".split():
        __import__(name)
    for name in sys.argv[2:]:
        __import__(name)


while True:
    globals()[sys.argv[1]]()
    print("{}", flush=True)
    if not sys.stdin.readline():
        break
