"""benchmarks/recorded_traffic.py, on cassettes that the test writes in each recorder's form."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import yaml

SCRIPT = Path(__file__).parents[2] / "benchmarks/recorded_traffic.py"
USER = {"role": "user", "content": "Hi"}


def run(folder):
    return subprocess.run([sys.executable, SCRIPT, folder], capture_output=True, text=True)


def recorded(path, sent, received, status=200):
    request = {"method": "post", "uri": f"https://api.example.com/v1/{path}", **sent}
    return {"request": request, "response": {"status": {"code": status}, **received}}


def test_it_counts_agreements_and_names_disagreements(tmp_path):
    call = {"type": "function_call", "call_id": "c", "name": "t", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c", "output": "ok"}
    chained = [
        recorded(
            "responses",
            {"parsed_body": {"model": "m", "input": "Hi"}},
            {"parsed_body": {"id": "resp_live", "output": [call]}},
        ),
        recorded(
            "responses",
            {"body": json.dumps({"model": "m", "input": [result], "previous_response_id": "resp_live"})},
            {"body": {"string": gzip.compress(b'{"output": [{"type": "hologram"}]}')}},
        ),
    ]
    orphan = {"model": "m", "messages": [{"role": "tool", "tool_call_id": "c", "content": "ok"}]}
    ruby = [
        recorded("chat/completions", {"body": {"string": json.dumps(orphan)}}, {"body": {"string": "{}"}}),
        recorded(
            "chat/completions",
            {"body": {"string": json.dumps({"model": "m", "messages": [USER]})}},
            {"body": {"string": '{"error": {"message": "No such model."}}'}},
            status=400,
        ),
    ]
    (tmp_path / "chained.yaml").write_text(yaml.safe_dump({"interactions": chained}))
    (tmp_path / "ruby.yml").write_text(yaml.safe_dump({"http_interactions": ruby}))
    (tmp_path / "other.yml").write_text("- no cassette")
    finished = run(tmp_path)
    assert finished.returncode == 1
    for words in [
        "2 of 3 YAML files",
        "| `openai-responses` | 2 of 2 | 0 of 0 | 1 of 2 |",
        "| `openai-chat` | 0 of 1 | 0 of 1 |",
        "must be a response to a preceeding message",
        "No such model.  (ruby.yml)",
        "output.type=hologram  (chained.yaml)",
    ]:
        assert words in finished.stdout


def test_a_folder_with_no_cassette_is_an_error(tmp_path):
    finished = run(tmp_path)
    assert (finished.returncode, "is a cassette with a model request" in finished.stderr) == (2, True)
