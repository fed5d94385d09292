"""An append-only log with one key for each record, and the chat history that it spells."""

import json

NO_RESULT = "Interrupted. The outcome of this call is unknown."
WITHHELD = "The call is over. The provider has refused its result."


class RecordLog:
    """Nothing is overwritten or deleted: a damaged record keeps its key, and reads as `damaged`."""

    def __init__(self, store, name):
        self.store, self.prefix = store, f"{name}/v1/"
        self.records = [decode(store.get(key)) for key in sorted(store.keys(self.prefix))]

    def append(self, kind, **fields):
        record = {"kind": kind, **fields}
        key, value = f"{self.prefix}{len(self.records):08}", json.dumps(record).encode()
        try:
            self.store.put(key, value)
        except OSError:
            self.store.put(key, value)  # the same key, so a write that did land is not doubled
        self.records.append(record)

    def all(self, *kinds):
        return [record for record in self.records if record["kind"] in kinds]

    def last(self, *kinds):
        return next(reversed(self.all(*kinds)), None)

    def results(self):
        return {record["call"]: record["text"] for record in self.all("result")}

    def withhold_the_news(self):
        """The provider has refused a request. What it had not seen before is shown no more."""
        last_reply = max((at for at, one in enumerate(self.records) if one["kind"] == "reply"), default=-1)
        news = list(enumerate(self.records))[last_reply + 1 :]
        self.append("forget", positions=[at for at, record in news if record["kind"] == "user"])
        for call in {record["call"] for _, record in news if record["kind"] == "result"}:
            self.append("result", call=call, text=WITHHELD)

    def add_prompt(self, text):
        """A prompt that repeats an unanswered one takes its place."""
        window = self.window()
        if window and self.records[window[-1]] == {"kind": "user", "text": text}:
            self.append("forget", positions=window[-1:])
        self.append("user", text=text)

    def window(self):
        """The positions of the prompts and replies that the model is still shown."""
        forgotten = {position for record in self.all("forget") for position in record["positions"]}
        spoken = (at for at, record in enumerate(self.records) if record["kind"] in ("user", "reply"))
        return [at for at in spoken if at not in forgotten]

    def forget_older_half(self):
        """False if only the newest turn is left. Forgetting its calls would make the model repeat them."""
        window = self.window()
        newest_prompt = max(at for at in window if self.records[at]["kind"] == "user")
        window = window[: window.index(newest_prompt)]
        if window:
            self.append("forget", positions=window[: (len(window) + 1) // 2])
        return bool(window)

    def messages(self):
        """Results are looked up from their calls, so no state of the log spells an invalid history."""
        results = self.results()
        return [message for at in self.window() for message in spell(self.records[at], results)]


def decode(value):
    try:
        record = json.loads(value)
    except (ValueError, TypeError):
        record = None
    return record if isinstance(record, dict) and "kind" in record else {"kind": "damaged"}


def sendable(call):
    """Some gateways parse the arguments in a history, and refuse all of it if they cannot."""
    try:
        return call["arguments"] if isinstance(json.loads(call["arguments"]), dict) else "{}"
    except ValueError:
        return "{}"


def spell(record, results):
    if record["kind"] == "user":
        yield {"role": "user", "content": record["text"]}
    elif not record["calls"]:
        yield {"role": "assistant", "content": record["text"]}
    else:
        calls = [
            {"id": c["id"], "type": "function", "function": {"name": c["name"], "arguments": sendable(c)}}
            for c in record["calls"]
        ]
        yield {"role": "assistant", "content": record["text"] or None, "tool_calls": calls}
        for call in calls:
            yield {"role": "tool", "tool_call_id": call["id"], "content": results.get(call["id"], NO_RESULT)}
