"""The README's first example: a web application that never forgets a visitor."""

import sys

import flask

app = flask.Flask("shop")
SESSIONS = {}


class Session:
    def __init__(self, user):
        self.user = user
        self.pages = []


@app.route("/<user>")
def visit(user):
    page = f"<h1>Hello, {user}</h1>" + "<li>An offer</li>" * 3000
    SESSIONS.setdefault(user, Session(user)).pages.append(page)
    return page


client = app.test_client()
for number in range(1500):
    client.get(f"/user{number}")
print({}, flush=True)
sys.stdin.readline()
