"""The reference runtime as a process, on a real socket and a real SQLite file."""

import json
import os
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs" / "reference.md"


def says(text):
    return {"content": text}


def calls(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": "call_1", "function": function}]}


@pytest.fixture
def launch(server, tmp_path):
    """Starts the command that the docs give, pointed at the test's own server."""
    [documented] = [line for line in DOCS.read_text().splitlines() if line.startswith("python -m ")]
    url = f"http://127.0.0.1:{server.server_port}/v1"
    arguments = shlex.split(documented.replace("http://localhost:8080/v1", url))[1:]
    environment = {**os.environ, "OPENAI_API_KEY": "test-key", "no_proxy": "*", "PYTHONUTF8": "1"}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return lambda: subprocess.Popen(
        [sys.executable, *arguments], cwd=tmp_path, env=environment, encoding="utf-8", **pipes
    )


def chat(launch, lines):
    with launch() as process:
        out, err = process.communicate(lines, timeout=60)
    return process.returncode, out, err


def test_a_conversation_goes_on_after_sigkill_in_a_tool(server, launch):
    server.replies += [
        says("Hello, Zoë."),
        calls("wait", seconds=600),
        says("I was cut short."),
        says("Zoë."),
    ]
    with launch() as first:
        try:
            print("I am Zoë.\nWait ten minutes.", file=first.stdin, flush=True)
            assert first.stderr.readline() == "Waiting for 600 s.\n"
            assert chat(launch, "") == (2, "", "error: sessions.db: another process is using it.\n")
        finally:
            first.kill()

    assert chat(launch, "Who am I?\n") == (0, "I was cut short.\nZoë.\n", "")

    history = server.requests[-1]["messages"]
    assert [m["content"] for m in history if m["role"] == "user"] == [
        "I am Zoë.",
        "Wait ten minutes.",
        "Who am I?",
    ]
    [result] = [m for m in history if m["role"] == "tool"]
    assert "outcome is unknown" in result["content"]


def test_untidy_input_reads_like_clean_input_and_answers_stay_text(server, launch):
    server.replies += [calls("current_time"), says("\x1b[2JLate.")]
    assert chat(launch, "\ufeffThe time?\r\n\r\n") == (0, "\ufffd[2JLate.\n", "")
    assert server.requests[0]["messages"] == [{"role": "user", "content": "The time?"}]


def foreign_database(path, launch):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE invoices (total)")


def newer_database(path, launch):
    assert chat(launch, "") == (0, "", "")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")


def text_file(path, launch):
    path.write_text("Dear diary,\n" * 50)


@pytest.mark.parametrize(
    ("make", "cause"),
    [(foreign_database, "another program's"), (newer_database, "format 2"), (text_file, "not a database")],
)
def test_a_file_that_is_not_ours_is_refused_and_untouched(launch, tmp_path, make, cause):
    path = tmp_path / "sessions.db"
    make(path, launch)
    before = path.read_bytes()

    status, _, err = chat(launch, "Hello.\n")

    assert (status, err.count("\n")) == (2, 1)
    assert cause in err
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
