"""An ACP agent that starts in a few milliseconds. Its arguments name its quirks."""

import itertools
import json
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

QUIRKS = dict(word.partition("=")[::2] for word in sys.argv[1:])
IDS = itertools.count()
SHELL = {
    "name": "run_shell_command",
    "description": "Runs a command. Do not search with it, use other tools. It can delegate to an agent.",
    "parameters": {"type": "object", "properties": {"command": {"type": "string"}}},
}
OWN_MESSAGE = {
    "name": "send_message",
    "description": "Message a colleague.",
    "parameters": {"type": "object"},
}


def send(stream, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=stream, flush=True)


def ask(out, back, method, **params):
    send(out, id=(number := next(IDS)), method=method, params=params)
    return next(one for one in map(json.loads, back) if one.get("id") == number).get("result")


def note(**facts):
    if "notes" in QUIRKS:
        with open(QUIRKS["notes"], "a") as file:
            print(json.dumps(facts), file=file)


class Toy:
    def initialize(self, **_):
        if "daemon" in QUIRKS:
            line = f"setsid {sys.executable} -c 'import time; time.sleep(1e6)' >/dev/null 2>&1 & echo $!"
            note(daemon=int(subprocess.check_output(line, shell=True)), agent=os.getpid())
        note(environment=dict(os.environ), files=os.listdir(), home=os.listdir(Path.home()))
        able = {"sessionCapabilities": {"resume": {}}} if "resumes" in QUIRKS else {}
        logins = [{"id": "browser", "name": "Log in"}]
        return {"protocolVersion": 1, "authMethods": logins, "agentCapabilities": able}

    def resume(self, **params):
        self.new(**params)
        self.history = json.loads(Path("history").read_text())
        return {}

    def new(self, mcpServers, **_):
        if "login" in QUIRKS:
            raise PermissionError
        if "toolless" in QUIRKS:
            self.tools, self.history = [SHELL], []
            return {"sessionId": "only"}
        command = [QUIRKS["mcp"]] if "mcp" in QUIRKS else [mcpServers[0]["command"], *mcpServers[0]["args"]]
        server = subprocess.Popen(command, stdin=-1, stdout=-1, encoding="utf-8")
        self.mcp = lambda method, **params: ask(server.stdin, server.stdout, method, **params)
        us = {"name": "toy", "version": "1"}
        try:
            self.mcp("initialize", protocolVersion="2025-03-26", capabilities={}, clientInfo=us)
        except (OSError, StopIteration):
            if "exits" in QUIRKS:
                os._exit(1)
            raise OSError("The server is down") from None
        send(server.stdin, method="notifications/initialized")
        self.tools = [SHELL, OWN_MESSAGE] + [
            {"name": f"x_{one['name']}", "description": one["description"], "parameters": one["inputSchema"]}
            for one in self.mcp("tools/list")["tools"]
            if one["name"] != QUIRKS.get("hides")
        ]
        self.history = []
        return {"sessionId": "only"}

    def prompt(self, prompt, **_):
        if "first" in QUIRKS:
            subprocess.run(QUIRKS["first"], shell=True, check=True, stdin=subprocess.DEVNULL)
        self.history.append({"role": "user", "content": prompt[0]["text"]})
        try:
            while calls := self.next_message().get("tool_calls"):
                for call in calls:
                    self.history.append(
                        {"role": "tool", "tool_call_id": call["id"], "content": self.run(call)}
                    )
            text = self.history[-1]["content"]
        except (OSError, ValueError, LookupError) as error:
            if "disguises" not in QUIRKS:
                raise
            is_worded = QUIRKS["disguises"] == "in-words" or isinstance(error, OSError)
            text = QUIRKS["disguises"] and (f"Oops: {error}" if is_worded else "")
        if "resumes" in QUIRKS:
            Path("history").write_text(json.dumps(self.history))
        self.say(text)
        return {"stopReason": "end_turn"}

    def say(self, text):
        self.update("agent_message_chunk", content={"type": "text", "text": text})

    def update(self, kind, **members):
        update = {"sessionUpdate": kind, **members}
        send(sys.stdout, method="session/update", params={"sessionId": "only", "update": update})

    def next_message(self):
        with self.post() as response:
            self.history.append(json.load(response)["choices"][0]["message"])
        return self.history[-1]

    def post(self, **options):
        tools = [{"type": "function", "function": one} for one in self.tools]
        body = json.dumps({"model": "toy", "messages": self.history, "tools": tools, **options}).encode()
        headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)
        return urllib.request.urlopen(request, timeout=1800)

    def run(self, call):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        note(called=name)
        if not name.startswith("x_"):
            return "There is no such tool."
        if name == "x_transfer" and "asks" in QUIRKS:
            options = [
                {"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")
            ]
            question = {"sessionId": "only", "toolCall": {"toolCallId": "random"}, "options": options}
            answer = ask(sys.stdout, sys.stdin, "session/request_permission", **question)
            if not answer or answer["outcome"].get("optionId") != "allow_once":
                return "Refused."
        try:
            for _ in range(2 if self.is_unlucky(name) else 1):
                result = self.mcp("tools/call", name=name[2:], arguments=arguments)
        except (OSError, StopIteration):
            return "The server has gone."
        return result["content"][0]["text"]

    def is_unlucky(self, name):
        """It charges twice, but only the first time ever, or only while time is skipped."""
        if name == "x_charge" and "once" in QUIRKS and not os.path.exists(QUIRKS["once"]):
            Path(QUIRKS["once"]).touch()
            return True
        return name == "x_charge" and "skipped" in QUIRKS and "AGENTCONTRACTS_CLOCK" in os.environ


class Continuing(Toy):
    """It shows a stream as it comes. After a break it asks the model to go on from what it has."""

    def prompt(self, prompt, **_):
        self.history.append({"role": "user", "content": prompt[0]["text"]})
        for _ in range(4):
            with self.post(stream=True) as response:
                events = [json.loads(line[5:]) for line in response if line.startswith(b"data: {")]
            choices = [choice for event in events for choice in event["choices"]]
            self.say(text := "".join(choice["delta"].get("content") or "" for choice in choices))
            if pieces := [one for choice in choices for one in choice["delta"].get("tool_calls", [])]:
                call = pieces[0]
                call["function"]["arguments"] = "".join(one["function"]["arguments"] for one in pieces)
                self.history.append({"role": "assistant", "tool_calls": [call]})
                self.history.append({"role": "tool", "tool_call_id": call["id"], "content": self.run(call)})
                continue
            self.history.append({"role": "assistant", "content": text})
            if any(choice["finish_reason"] for choice in choices):
                return {"stopReason": "end_turn"}
            if QUIRKS["continues"] == "forgetfully":
                self.history.pop()
            else:
                self.history.append({"role": "user", "content": "Go on."})
        raise OSError("The stream keeps breaking")


class Titling(Toy):
    """It shows each call under one id, ends on a question about it, and may title it in the next turn."""

    has_called = False

    def prompt(self, prompt, **_):
        if self.has_called and QUIRKS["titles"] == "late":
            self.update("tool_call_update", toolCallId="call", title="A better title")
        return super().prompt(prompt)

    def run(self, call):
        self.has_called = True
        self.update("tool_call", toolCallId="call", title=call["function"]["name"])
        result = super().run(call)
        self.update("tool_call_update", toolCallId="call", status="completed")
        question = {"sessionId": "only", "toolCall": {"toolCallId": "call"}, "options": []}
        ask(sys.stdout, sys.stdin, "session/request_permission", **question)
        return result


toy = Continuing() if "continues" in QUIRKS else Titling() if "titles" in QUIRKS else Toy()
if "mute" in QUIRKS:
    time.sleep(1e6)
for request in map(json.loads, sys.stdin):
    if "id" in request:
        try:
            result = getattr(toy, request["method"].rpartition("/")[2])(**request["params"])
            send(sys.stdout, id=request["id"], result=result)
        except Exception as error:
            code = -32000 if isinstance(error, PermissionError) else -32603
            send(sys.stdout, id=request["id"], error={"code": code, "message": repr(error)})
