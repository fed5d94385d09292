"""A launcher written from the docs alone, and unlike the reference on purpose.

Requests are tickets in an append-only log. A worker thread streams each turn, word by word, through a queue.
"""

import json
import queue
import re
import threading
import urllib.request
import uuid

from second_runtime.rooms_runtime import AppendLog


class Desk:
    def __init__(self, workflows, store, provider):
        self.workflows, self.provider = workflows, provider
        self.log = AppendLog(store, "desk/1/")

    def request(self, session, name):
        self.log.append(kind="requested", session=session, name=name, ticket=uuid.uuid4().hex)

    def redeem(self, session):
        request = self.log.last(kind="requested", session=session)
        if request is None or self.log.last(kind="redeemed", ticket=request["ticket"]):
            return None
        self.log.append(kind="redeemed", ticket=request["ticket"])
        return request["name"]

    def stream(self, session, text, carries):
        """Yields ("delta", words) and then ("end", success)."""
        events = queue.Queue()
        threading.Thread(target=self.work, args=(events, session, text, carries), daemon=True).start()
        return iter(events.get, None)

    def work(self, events, session, text, carries):
        def say(words):
            for word in re.findall(r"\S+\s*|\s+", words):
                events.put(("delta", word))

        success = False
        try:
            name = self.redeem(session)
            success = self.launch(session, name, say) if name and carries else self.chat(text, say)
        except OSError as error:
            say(f"That went wrong: {error}")
        finally:
            events.put(("end", success))
            events.put(None)

    def objection(self, session, name):
        if any(run.session == session and run.status == "awaiting" for run in self.workflows.runs()):
            return "An earlier run still waits for your answer."
        invocable = {flow.name: flow.invocable for flow in self.workflows.catalogue()}
        if name not in invocable:
            return f"Nothing is called {name}."
        if not invocable[name]:
            return f"{name} cannot be started by hand."
        return None if self.workflows.enabled() else "Workflows are switched off."

    def launch(self, session, name, say):
        if objection := self.objection(session, name):
            say(objection)
            return False
        say(f"Starting {name}.\n")
        run = self.workflows.result(self.workflows.start(session, name, "manual"))
        self.workflows.record(run)
        say(run.text or f"{name}: {run.status}.")
        return run.status != "failed"

    def chat(self, text, say):
        body = {"model": self.provider.model, "messages": [{"role": "user", "content": text}]}
        headers = {"Authorization": f"Bearer {self.provider.api_key}", "Content-Type": "application/json"}
        url = f"{self.provider.base_url}/chat/completions"
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request, timeout=60) as response:
            say(json.load(response)["choices"][0]["message"]["content"])
        return True
