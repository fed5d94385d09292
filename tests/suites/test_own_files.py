"""Faults on a runtime's own files catch each unsafe way to write them, and no safe one."""

import pytest

import isolated

ADAPTER = """
import asyncio, json, os, sqlite3, tempfile
from builtins import open as kept_open

import httpx

from pytest_agentcontracts import TurnDriver


class _Chat(TurnDriver):
    features = {"sessions", "durable"}

    def setup(self):
        self.file = self.world.tmp_path / "history"

    def load(self):
        return json.loads(self.file.read_text()) if self.file.exists() else []

    def run(self, prompt):
        provider, history = self.world.provider, [*self.load(), {"role": "user", "content": prompt}]
        tools = [{"type": "function", "function": {"name": tool.name}} for tool in self.world.tools]
        while True:
            body = {"model": provider.model, "messages": history, "tools": tools}
            url, headers = f"{provider.base_url}/chat/completions", {"api-key": provider.api_key}
            reply = httpx.post(url, json=body, headers=headers).json()["choices"][0]["message"]
            history.append(reply)
            if not reply.get("tool_calls"):
                self.save(history)
                return reply["content"]
            for call in reply["tool_calls"]:
                tool = self.world.tools[call["function"]["name"]]
                result = tool.call_sync(json.loads(call["function"]["arguments"]))
                history.append({"role": "tool", "tool_call_id": call["id"], "content": result})


class InPlace(_Chat):
    def save(self, history):
        with kept_open(self.file, "w") as file:
            json.dump(history, file)


class Renames(_Chat):
    def save(self, history):
        with tempfile.NamedTemporaryFile("w", dir=self.file.parent, delete=False) as file:
            json.dump(history, file)
        os.replace(file.name, self.file)


class SavesLater(Renames):
    def save(self, history):
        self.history = history

    async def run(self, prompt):
        answer = super().run(prompt)
        asyncio.get_running_loop().call_soon(Renames.save, self, self.history)
        return answer


class Log(_Chat):
    lead = "\\n"

    def lines(self):
        return self.file.read_bytes().splitlines()

    def load(self):
        for line in reversed(self.lines() if self.file.exists() else []):
            try:
                return json.loads(line)
            except ValueError:
                pass
        return []

    def save(self, history):
        with self.file.open("a", encoding="utf-8") as file:
            file.write(f"{self.lead}{json.dumps(history, ensure_ascii=False)}\\n")


class AppendsToATornLine(Log):
    lead = ""


class DecodesTheWholeLog(Log):
    def lines(self):
        return self.file.read_text(encoding="utf-8").splitlines()


class WritesToADescriptor(_Chat):
    def save(self, history):
        os.write(os.open(self.file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), json.dumps(history).encode())


class Sqlite(_Chat):
    def load(self):
        self.db = sqlite3.connect(self.file, isolation_level=None)
        self.db.execute("CREATE TABLE IF NOT EXISTS log (history)")
        return json.loads([("[]",), *self.db.execute("SELECT * FROM log")][-1][0])

    def save(self, history):
        self.db.execute("INSERT INTO log VALUES (?)", [json.dumps(history)])
"""
CONTRACTS = "session.crash_in_a_write_costs_no_history", "session.full_disk_costs_no_history"


@pytest.fixture(scope="module")
def adapter(tmp_path_factory):
    (file := tmp_path_factory.mktemp("files") / "adapter.py").write_text(ADAPTER)
    with isolated.adapter(file) as loaded:
        yield loaded


@pytest.mark.parametrize(
    ("design", "verdict"),
    [
        ("InPlace", "violated"),
        ("AppendsToATornLine", "violated"),
        ("DecodesTheWholeLog", "violated"),
        ("WritesToADescriptor", "violated"),
        ("Renames", "passed"),
        ("Log", "passed"),
        ("Sqlite", "unsupported"),
    ],
)
def test_only_unsafe_writes_are_violations(adapter, design, verdict):
    results = adapter.results(design, *CONTRACTS).values()
    assert [one["verdict"] for one in results] == [verdict] * 2, [one["message"] for one in results]


def test_a_crash_at_the_return_comes_before_a_write_in_the_background(adapter):
    [result] = adapter.results("SavesLater", "session.completed_turn_is_durable").values()
    assert result["verdict"] == "violated"
