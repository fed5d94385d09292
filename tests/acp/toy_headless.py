"""A small headless agent. Its options choose what it prints, and how it goes wrong."""

import json
import os
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

OPTIONS = dict(word.partition("=")[::2] for word in sys.argv[1:])


def say(**record):
    print(json.dumps(record, indent=2 if "pretty" in OPTIONS else None), flush=True)


def rpc(server, method, **params):
    print(json.dumps({"id": 1, "method": method, "params": params}), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())["result"]


def ask(history, tools):
    body = json.dumps({"model": "m", "messages": history, **({"tools": tools} if tools else {})}).encode()
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)
    with urllib.request.urlopen(request, timeout=600) as response:
        return json.load(response)["choices"][0]["message"]


def turn(history):
    tools = []
    if "mcp" in OPTIONS:
        server = subprocess.Popen([OPTIONS["mcp"]], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        listed = rpc(server, "tools/list")["tools"]
        tools = [
            {"type": "function", "function": {**one, "parameters": one["inputSchema"]}} for one in listed
        ]
    while True:
        history.append(reply := ask(history, tools))
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            text = rpc(server, "tools/call", name=name, arguments=arguments)["content"][0]["text"]
            history.append({"role": "tool", "tool_call_id": call["id"], "content": text})


def prompt():
    return json.load(sys.stdin)["text"] if "json" in OPTIONS else OPTIONS.get("prompt") or sys.stdin.read()


def main():
    if "deaf" in OPTIONS:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    session = Path(OPTIONS.get("resume", f"s{os.getpid()}"))
    history = json.loads(session.read_text()) if "resume" in OPTIONS else []
    print("Starting up...", flush=True)
    say(type="init", session={"id": session.name})
    history.append({"role": "user", "content": prompt()})
    try:
        answer = turn(history)
    except OSError as error:
        say(type="result", parts=[f"Sorry: {error}"]) if "hides" in OPTIONS else say(error=str(error))
    else:
        session.write_text(json.dumps(history))
        for piece in answer.partition(" "):
            say(piece=piece)
        say(type="result", parts=[answer])


main()
