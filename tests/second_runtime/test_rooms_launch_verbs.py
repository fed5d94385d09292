"""The contracts must pass a sound runtime of another design than the reference's."""

from agentcontracts_suites.launch import LaunchDriver, TurnEvent
from agentcontracts_suites.rooms import Line, Question, RoomsDriver, Turn
from agentcontracts_suites.verbs import VerbResult, VerbsDriver
from second_runtime import rooms_runtime
from second_runtime.launch_runtime import Desk
from second_runtime.verbs_runtime import Saga


class TestSalon(RoomsDriver):
    features = {"questions", "leases", "attachments", "profiles", "legacy_rooms"}
    turn_deadline, turn_cap = rooms_runtime.DEADLINE, rooms_runtime.CAP
    poll_interval, max_rounds = rooms_runtime.SLOWEST_POLL, rooms_runtime.ROUNDS

    def setup(self):
        self.salon = rooms_runtime.Salon(self.world.gateway.sync, self.world.store.sync)

    def teardown(self):
        self.salon.link.close()

    def create_room(self, name, members):
        return self.salon.open(name, [member.name for member in members])

    def adopt_legacy_room(self, name, members):
        return self.salon.open(name, [member.name for member in members], legacy=True)

    def rename_room(self, room, name):
        self.salon.rename(room, name)

    def disband_room(self, room):
        self.salon.disband(room)

    def rooms(self):
        return list(self.salon.seats)

    def post(self, room, text, attachments):
        turns = self.salon.post(room, text, [(file.name, file.data) for file in attachments])
        return [Turn(member, failed=failed) for member, failed in turns]

    def log(self, room):
        return [Line(member, text) for member, text in self.salon.lines(room)]

    def questions(self):
        return [as_question(seat.room, kind, asked) for seat, kind, asked in self.salon.waiting()]

    def needs_attention(self, room):
        return any(seat.room == room for seat, _, _ in self.salon.waiting())

    def answer(self, request_id, values):
        self.salon.answer(request_id, values)


def as_question(room, kind, asked):
    shown = asked["questions"][0] if kind == "question" else {"text": asked["description"], **asked}
    return Question(room, asked["request_id"], kind, shown["text"], shown["choices"], shown.get("command"))


class TestDesk(LaunchDriver):
    def setup(self):
        self.desk = Desk(self.world.workflows.sync, self.world.store.sync, self.world.provider)

    def request_launch(self, session, name):
        self.desk.request(session, name)

    def launch_turn(self, session, text):
        return as_events(self.desk.stream(session, text, carries=True))

    def turn(self, session, text):
        return as_events(self.desk.stream(session, text, carries=False))


def as_events(stream):
    return [
        TurnEvent("text", value) if kind == "delta" else TurnEvent("terminal", ok=value)
        for kind, value in stream
    ]


class TestSaga(VerbsDriver):
    verb = "ship"
    steps = ("reserve", "pack", "label", "dispatch")
    effect = "email"
    refetch_marker = "look the task up"

    def setup(self):
        self.saga = Saga(self.world.board.sync, self.world.store.sync, self.steps, self.effect)
        self.saga.recover()

    def run_verb(self, verb, task, agent):
        return VerbResult(*self.saga.run(task, agent))
