"""A hold across a real SIGKILL, on a real socket and a real SQLite file."""

import subprocess
import sys
from pathlib import Path

PROGRAM = Path(__file__).with_name("supervising_process.py")


def test_a_hold_survives_sigkill(server, tmp_path):
    server.replies += [None, {"content": "All migrated."}]
    command = [sys.executable, PROGRAM, f"http://127.0.0.1:{server.server_port}/v1", tmp_path]

    for _ in range(2):
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout.readline() == "waiting\n"
            finally:
                process.kill()
        assert len(server.requests) == 1

    (tmp_path / "news").write_text("4812 rows")
    last = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)

    assert last.stdout.splitlines() == ["waiting", "released", "completed All migrated."]
    lost, resumed = server.requests
    assert resumed["messages"] == [
        *lost["messages"],
        {"role": "user", "content": "Leaf leaf (succeeded): 4812 rows"},
    ]
