"""A threaded agent, written from the manual alone, to show that the contracts fit more than one design."""

import json
import queue
import threading
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

import jsonschema

from second_runtime.chat_client import Overflow, Refused, StopButton, Stopped
from second_runtime.record_log import RecordLog

TOOL_LIMIT = 900


def on_a_thread(action, limit=None, button=None):
    """A thread cannot be stopped, so one that takes too long, or is no longer wanted, is left behind."""
    endings = queue.SimpleQueue()

    def work():
        try:
            endings.put((action(), None))
        except Exception as error:
            endings.put((None, error))

    if button:
        button.on_press.append(lambda: endings.put((None, Stopped())))
        button.check()
    threading.Thread(target=work, daemon=True).start()
    try:
        value, error = endings.get(timeout=limit)
    except queue.Empty:
        raise TimeoutError(f"no result after {limit} s, so the outcome is unknown") from None
    if error:
        raise error
    return value


class TooManyRounds(Exception):
    pass


@dataclass
class Rounds:
    """The two halves of a round: ask the model, and run its calls one after another."""

    client: object
    tools: dict
    approve: object
    log: RecordLog
    button: StopButton

    def ask(self, **options):
        offered = [offer(tool) for tool in self.tools.values()]
        while True:
            try:
                return self.client.ask(self.log.messages(), offered, self.button, **options)
            except Overflow:
                if not self.log.forget_older_half():
                    raise

    def record(self, reply):
        # A position in the log is unique, which a provider's call id is not.
        position = len(self.log.records)
        calls = [{**call, "id": f"call_r{position}_{n}"} for n, call in enumerate(reply.calls)]
        self.log.append("reply", text=reply.text, calls=calls)

    def answer(self):
        """The text that ended the turn, or None while it is open."""
        last = self.log.last("user", "reply")
        return last["text"] if last["kind"] == "reply" and not last["calls"] else None

    def run_open_calls(self):
        touched = {record["call"] for record in self.log.all("started", "result")}
        for call in self.log.last("user", "reply").get("calls", ()):
            if call["id"] not in touched:
                self.button.check()
                text = self._result_of(call).encode(errors="replace").decode()
                self.log.append("result", call=call["id"], text=text or "(no output)")

    def _result_of(self, call):
        tool = self.tools.get(call["name"])
        if tool is None:
            return f"Error: there is no such tool. There are: {', '.join(self.tools)}"
        try:
            arguments = json.loads(call["arguments"] or "{}")
            jsonschema.Draft202012Validator({**tool.parameters, "type": "object"}).validate(arguments)
        except (ValueError, jsonschema.ValidationError) as error:
            return f"Error: bad arguments: {error}"
        if tool.needs_approval and not self._is_approved(tool, arguments):
            return "Error: the owner has not approved this call."
        self.button.check()
        self.log.append("started", call=call["id"])
        self.button.check()
        try:
            return on_a_thread(lambda: tool.call_sync(arguments), TOOL_LIMIT)
        except Exception as error:
            return f"Error: {error}"

    def _is_approved(self, tool, arguments):
        try:
            return on_a_thread(lambda: self.approve(tool.name, arguments), button=self.button) is True
        except Exception:
            self.button.check()
            return False


def offer(tool):
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


class Assistant:
    """Keeps no history in memory: each turn waits for the one before it, and reads the log afresh."""

    def __init__(self, client, store, tools, approve, max_rounds):
        self.client, self.store, self.approve, self.max_rounds = client, store, approve, max_rounds
        self.tools = {tool.name: tool for tool in tools}
        self.locks = defaultdict(threading.Lock)
        self.buttons = set()

    def chat(self, prompt, user="chat"):
        with self._turn(user) as rounds:
            rounds.log.add_prompt(prompt)
            return self._finish(rounds)

    def resume(self):
        with self._turn("chat") as rounds:
            last = rounds.log.last("user", "stopped")
            if last is None or last["kind"] == "stopped" or rounds.answer() is not None:
                return None
            return self._finish(rounds)

    def stop(self):
        for button in list(self.buttons):
            button.press()

    @contextmanager
    def _turn(self, user):
        button = StopButton()
        self.buttons.add(button)
        try:
            with self.locks[user]:
                log = RecordLog(self.store, user)
                try:
                    yield Rounds(self.client, self.tools, self.approve, log, button)
                except Refused:
                    log.withhold_the_news()
                    raise
                except Stopped as stop:
                    if stop.text.strip():
                        log.append("reply", text=f"{stop.text} (stopped)", calls=[])
                    log.append("stopped")
                    raise
        finally:
            self.buttons.discard(button)

    def _finish(self, rounds):
        for _ in range(self.max_rounds):
            rounds.run_open_calls()
            rounds.record(rounds.ask())
            if (answer := rounds.answer()) is not None:
                return answer
        raise TooManyRounds(f"No answer after {self.max_rounds} rounds")
