"""A rooms client written from the docs alone, and unlike the reference on purpose.

It is plain threads over an append-only log. A round's members work at once, one lease covers a whole post,
one listener serves every turn, polls back off, and reads are retried.
"""

import base64
import contextlib
import itertools
import json
import re
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

DEADLINE, CAP, ROUNDS = 90, 600, 4
FIRST_POLL, SLOWEST_POLL = 0.25, 8
READ_PAUSES = (0.5, 1.5)
NO_SESSION, DEAD_LIVE_ID, NO_METHOD = 4007, 4001, -32601
PASS = re.compile(r"(pass|\(pass\)|\[pass\])?", re.IGNORECASE)


class AppendLog:
    """One key for each record, so that no write can damage an earlier one."""

    def __init__(self, store, prefix):
        self.store, self.prefix = store, prefix
        self.lock = threading.Lock()
        keys = sorted(store.keys(prefix))
        self.records = [json.loads(store.get(key)) for key in keys]
        self.numbers = itertools.count(int(keys[-1].removeprefix(prefix)) + 1 if keys else 0)

    def append(self, **record):
        with self.lock:
            self.store.put(f"{self.prefix}{next(self.numbers):08}", json.dumps(record).encode())
            self.records.append(record)

    def where(self, **wanted):
        return [record for record in list(self.records) if wanted.items() <= record.items()]

    def last(self, **wanted):
        return next(reversed(self.where(**wanted)), None)


class RpcError(OSError):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code
        self.dead_live_id = code == DEAD_LIVE_ID or "not in memory" in message


class Link:
    """The gateway's methods, and a bell that rings for every push."""

    def __init__(self, gateway):
        self.gateway, self.ids = gateway, itertools.count(1)
        self.bell, self.pushes = threading.Condition(), 0
        self.subscription, self.subscribing = None, threading.Lock()

    def call(self, method, **params):
        request = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        response = json.loads(self.gateway.send(json.dumps(request)))
        if "error" in response:
            raise RpcError(response["error"]["code"], response["error"]["message"])
        return response["result"]

    def call_or_none(self, absent, method, **params):
        try:
            return self.call(method, **params)
        except RpcError as error:
            if error.code != absent:
                raise
            return None

    def resume(self, member, **key):
        for pause in READ_PAUSES:
            with contextlib.suppress(OSError):
                return self.call_or_none(NO_SESSION, "resume", member=member, **key)
            time.sleep(pause)
        return self.call_or_none(NO_SESSION, "resume", member=member, **key)

    @contextlib.contextmanager
    def leased(self):
        lease = self.call_or_none(NO_METHOD, "lease")
        try:
            yield
        finally:
            if lease is not None:
                with contextlib.suppress(OSError):
                    self.call("release", lease=lease)

    def listen(self):
        with self.subscribing, contextlib.suppress(OSError):
            if self.subscription is None:
                self.subscription = self.call("subscribe")
                threading.Thread(target=self.ring, daemon=True).start()

    def ring(self):
        with contextlib.suppress(OSError):
            while self.gateway.next_event(self.subscription) is not None:
                with self.bell:
                    self.pushes += 1
                    self.bell.notify_all()
        self.subscription = None

    def pushed_since(self, pushes, timeout):
        with self.bell:
            return self.bell.wait_for(lambda: self.pushes != pushes, timeout)

    def close(self):
        if self.subscription is not None:
            with contextlib.suppress(OSError):
                self.call("unsubscribe", subscription=self.subscription)


@dataclass
class Seat:
    """One member of one room. All that lasts is derived from the log."""

    log: AppendLog
    link: Link
    room: str
    member: str
    title: str
    waiting: dict = field(default_factory=dict)
    lock: object = field(default_factory=threading.Lock)

    def note(self, kind, **details):
        if not self.disbanded():
            self.log.append(kind=kind, room=self.room, member=self.member, **details)

    def last(self, kind):
        return self.log.last(kind=kind, room=self.room, member=self.member)

    def disbanded(self):
        return self.log.last(kind="disbanded", room=self.room) is not None

    def open_turn(self):
        began = self.last("began")
        return began if began and not self.log.last(kind="ended", turn=began["turn"]) else None

    def find(self):
        known = self.last("session")
        snapshot = known and self.link.resume(self.member, stored_id=known["stored_id"])
        return self.remember(snapshot or self.link.resume(self.member, title=self.title))

    def create(self):
        flags = {"room_plumbing": True, "follow_profile": True}
        return self.remember(self.link.call("create", member=self.member, title=self.title, **flags))

    def remember(self, snapshot):
        known = self.last("session")
        if snapshot and (not known or known["stored_id"] != snapshot["stored_id"]):
            self.note("session", stored_id=snapshot["stored_id"])
        return snapshot

    def look(self):
        """Ends the open turn if the member is done. Gives the snapshot if it is not."""
        began, snapshot = self.open_turn(), self.find()
        self.waiting = pending(snapshot or {})
        if snapshot and (snapshot["busy"] or self.waiting):
            return snapshot
        messages = snapshot["messages"][began["start"] :] if snapshot else []
        said = [one["text"] for one in messages if one["role"] == "assistant"]
        answers = [text for text in said if not PASS.fullmatch(text.strip())]
        self.note("ended", turn=began["turn"], **({"text": answers[-1]} if answers else {}))
        return None

    def harvest(self):
        with self.lock, contextlib.suppress(OSError):
            if self.open_turn():
                self.look()

    def news(self):
        sent, lines = self.last("sent"), transcript(self.log, self.room)
        return [line for line in lines[sent["heard"] if sent else 0 :] if line[0] != self.member], len(lines)

    def take_turn(self, files):
        """Gives whether the turn failed, or None if none was due."""
        with self.lock:
            news, heard = self.news()
            if not news or self.open_turn() or self.disbanded():
                return None
            try:
                self.prompt("\n".join(f"{who or 'User'}: {text}" for who, text in news), files)
                self.note("sent", heard=heard)
                self.watch()
            except OSError:
                return True
            return False

    def prompt(self, text, files):
        snapshot = self.find() or self.create()
        self.note("began", turn=uuid.uuid4().hex, start=len(snapshot["messages"]))
        try:
            self.submit(snapshot, text, files)
        except RpcError as error:
            if not error.dead_live_id or not (snapshot := self.find()):
                raise
            self.submit(snapshot, text, files)

    def submit(self, snapshot, text, files):
        for name, data in files:
            self.link.call(
                "attach", live_id=snapshot["live_id"], name=name, data=base64.b64encode(data).decode()
            )
        self.link.call("submit", live_id=snapshot["live_id"], text=text)

    def watch(self):
        began = alive = time.monotonic()
        pause = FIRST_POLL
        while not self.disbanded():
            pushes = self.link.pushes
            with contextlib.suppress(OSError):
                if self.look() is None:
                    return
                alive = time.monotonic()
            left = min(began + CAP, alive + DEADLINE) - time.monotonic()
            if left <= 0:
                return
            pushed = self.link.pushed_since(pushes, min(pause, left))
            pause = FIRST_POLL if pushed else min(pause * 2, SLOWEST_POLL)

    def answer(self, kind, values):
        """Resumes first: the live id of the last poll may have died since."""
        asked = self.waiting[kind]
        with self.link.leased():
            if not (snapshot := self.find()):
                raise LookupError(f"{self.member}'s session is gone")
            route = {"live_id": snapshot["live_id"], "request_id": asked["request_id"]}
            if kind == "approval":
                self.link.call("approve", choice=values[0], **route)
            else:
                for question, value in zip(asked["questions"], values, strict=True):
                    self.link.call("answer", question_id=question["id"], value=value, **route)
        self.waiting = {other: one for other, one in self.waiting.items() if one != asked}


def pending(snapshot):
    found = {kind: snapshot[kind] for kind in ("question", "approval") if snapshot.get(kind)}
    if approval := found.get("approval"):
        approval["choices"] = approval.get("choices") or ["once", "deny"]
    return found


def transcript(log, room):
    return [(record.get("member"), record["text"]) for record in log.where(room=room) if "text" in record]


class Salon:
    def __init__(self, gateway, store):
        self.link, self.log = Link(gateway), AppendLog(store, "salon/1/")
        self.seats = {}
        for record in self.log.where(kind="opened"):
            if not self.log.last(kind="disbanded", room=record["room"]):
                self.seat(record["room"], record["members"], record["title"])

    def seat(self, room, members, title):
        self.seats[room] = [Seat(self.log, self.link, room, member, title) for member in members]

    def open(self, name, members, legacy=False):
        room = uuid.uuid4().hex
        title = f"Group: {name}" if legacy else f"salon-{room}"
        self.log.append(kind="opened", room=room, name=name, members=members, title=title)
        self.seat(room, members, title)
        return room

    def rename(self, room, name):
        self.log.append(kind="renamed", room=room, name=name)

    def disband(self, room):
        self.log.append(kind="disbanded", room=room)
        del self.seats[room]

    def lines(self, room):
        return transcript(self.log, room) if room in self.seats else []

    def post(self, room, text, files):
        """Gives (member, failed) for each turn. A member whose turn failed sits out the rest of the post."""
        seats, turns = self.seats[room], []
        self.log.append(kind="posted", room=room, text=text)
        self.link.listen()
        unsent = {seat.member: files for seat in seats}
        with self.link.leased(), ThreadPoolExecutor(len(seats)) as pool:
            for _ in range(ROUNDS):
                able = [seat for seat in seats if (seat.member, True) not in turns]
                list(pool.map(Seat.harvest, able))
                endings = list(pool.map(lambda seat: seat.take_turn(unsent.get(seat.member, ())), able))
                taken = [(s.member, end) for s, end in zip(able, endings, strict=True) if end is not None]
                if not taken:
                    break
                for member, _ in taken:
                    unsent.pop(member, None)
                turns += taken
        return turns

    def waiting(self):
        seats = itertools.chain.from_iterable(list(self.seats.values()))
        return [(seat, kind, asked) for seat in seats for kind, asked in seat.waiting.items()]

    def answer(self, request_id, values):
        for seat, kind, asked in self.waiting():
            if asked["request_id"] == request_id:
                return seat.answer(kind, values)
        raise LookupError(f"Nothing waits under {request_id}")
