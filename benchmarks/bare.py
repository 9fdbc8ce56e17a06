"""The floor for a Flask service under the same gunicorn: routes that do next to nothing."""

import os
import sqlite3
import threading

from flask import Flask, Response, jsonify, request

app = Flask(__name__)
_local = threading.local()
_writing = threading.Lock()


@app.post("/echo")
def echo() -> Response:
    return jsonify(label="one", length=len(request.get_json()["text"]))


@app.post("/commit")
def commit() -> Response:
    """One row, as durably as weightd commits."""
    if not hasattr(_local, "database"):
        _local.database = sqlite3.connect(os.environ["BARE_DATABASE"], timeout=30)
        _local.database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE IF NOT EXISTS t (a, b)"
        )
    row = request.get_json()
    with _writing, _local.database as database:
        database.execute("INSERT INTO t VALUES (?, ?)", (row["text"], row["label"]))
    return jsonify(stored=True)
