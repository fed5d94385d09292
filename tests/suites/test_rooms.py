"""The rooms gateway, other sound designs, the exploration, and the manual's adapter."""

import json
import random

import pytest

from agentcontracts_reference.adapter.rooms import ReferenceRooms
from agentcontracts_reference.rooms import RoomUnreadable
from agentcontracts_reference.rooms.record import Room
from agentcontracts_suites.rooms import SUITE, Gateway, RoomsDriver
from mutants import Mutant
from mutants.rooms import MUTANTS
from pytest_agentcontracts import delay
from suites.sound_designs import documented, judged, not_passed, play


async def ask(gateway, method, **params):
    response = json.loads(
        await gateway.send(json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}))
    )
    assert (response["jsonrpc"], response["id"]) == ("2.0", 7)
    return response["error"]["code"] if "error" in response else response["result"]


def test_reaping_the_socket_forgets_live_ids_and_staged_files():
    async def story(world, runtime):
        gateway = world[Gateway]
        gateway.remote.add("ada")
        first, second = await ask(gateway, "lease"), await ask(gateway, "lease")
        old = await ask(gateway, "create", member="ada", title="t")
        await ask(gateway, "release", lease=first)
        assert await ask(gateway, "attach", live_id=old["live_id"], name="a", data="AA==") is None
        await ask(gateway, "release", lease=second)
        await ask(gateway, "lease")
        assert await ask(gateway, "submit", live_id=old["live_id"], text="Hi") == 4001
        new = await ask(gateway, "resume", member="ada", stored_id=old["stored_id"])
        assert await ask(gateway, "submit", live_id=new["live_id"], text="Hi") is None
        assert gateway.sessions[0].prompts[0].files == {}

    play(story, ReferenceRooms, [Gateway])


def test_bad_messages_get_the_standard_errors():
    async def story(world, runtime):
        gateway = world[Gateway]
        for text, code in [("{", -32700), ("[]", -32600), ('{"id": 1, "method": "lease"}', -32600)]:
            assert json.loads(await gateway.send(text))["error"]["code"] == code
        assert await ask(gateway, "dance") == -32601
        assert await ask(gateway, "create", member="ada") == -32602
        assert await ask(gateway, "create", member="ada", title=5) == -32602
        assert await gateway.send('[{"jsonrpc": "2.0", "method": "lease"}]') is None
        assert len(gateway.leases) == 1

    play(story, ReferenceRooms, [Gateway])


@pytest.mark.parametrize(
    ("stored", "cause"), [(b'{"version": 2}', "version 2"), (b"{", "damaged"), (b"[]", "damaged")]
)
def test_an_unreadable_room_names_the_cause(stored, cause):
    with pytest.raises(RoomUnreadable, match=cause):
        Room.decode("rooms/1", stored)


def test_the_manuals_adapter_passes():
    verdicts = not_passed(SUITE, documented("suites/rooms.md", "MyRooms"))
    assert verdicts == {"rooms.legacy_room_keeps_its_session": "unsupported"}


def test_other_sound_policies_pass():
    """It finds sessions by title alone, polls fast with no pushes, plays every round, and posts drafts."""
    variant = (
        Mutant("sound", "rooms/gateway.py", "if seat.stored_id is not None:", "if False:")
        .also("rooms/alarm.py", 'await gateway.call("subscribe")', "None")
        .also("rooms/rooms.py", " if member not in failed", "")
        .also("rooms/rooms.py", 'not any(report.ending == "replied" for report in latest)', "False")
        .also("rooms/turn.py", " or not news:", ":")
        .also("rooms/reply.py", "next((text for text in reversed(said)", '" ".join((text for text in said')
        .also("rooms/reply.py", "), None)", "))")
    )
    with variant.drivers() as drivers:

        class Eager(variant.pick(drivers, SUITE)):
            turn_deadline, turn_cap, poll_interval = 20, 60, 0.9

        assert not_passed(SUITE, Eager) == {"rooms.failed_cleanup_keeps_the_reply": "unsupported"}


def test_a_plain_client_with_its_own_word_for_a_pass_passes():
    """It has none of the features, never renews a turn, and posts the first of two late answers."""
    first = "replace(session, messages=session.messages[: seat.open_turn.began + 2])"
    variant = (
        Mutant("plain", "rooms/reply.py", "_PASS.fullmatch(text.strip()) is not None", 'text in ("", "SKIP")')
        .also("rooms/turn.py", "room, seat, session)\n", f"room, seat, session and {first})\n")
        .also("rooms/turn.py", "import dataclass", "import dataclass, replace")
        .also("rooms/gateway.py", ', "follow_profile": True', "")
    )
    with variant.drivers() as drivers:

        class Plain(variant.pick(drivers, SUITE)):
            features, passes, turn_deadline, turn_cap = set(), ("SKIP",), 40, 40
            questions, answer = RoomsDriver.questions, RoomsDriver.answer

            async def post(self, room, text, attachments):
                assert not attachments
                return await super().post(room, text, [])

        verdicts = not_passed(SUITE, Plain)
        assert set(verdicts.values()) == {"unsupported"}
        assert len(verdicts) < len(SUITE.contracts) / 2
        assert {explore(Plain, seed)["verdict"] for seed in range(4)} == {"passed"}


def explore(driver, seed, faults=0):
    async def story(world, runtime):
        choose = random.Random(seed).choice
        for _ in range(faults):
            point, options = choose(list(SUITE.exploration.faults.items()))
            fault = choose(options)
            fault = delay(3, after=fault.after) if fault.kind == "hold" else fault
            world.inject(point, fault, nth=choose([1, 1, 2, 3, 5]), optional=True)
        await SUITE.exploration.workload(world, runtime, choose)
        for invariant in SUITE.exploration.invariants:
            invariant(world.history())

    class Brisk(driver):
        turn_deadline, turn_cap = 40, 80

    return judged(story, Brisk, [Gateway])


@pytest.mark.parametrize("seed", range(20))
def test_the_reference_keeps_the_invariants(seed):
    result = explore(ReferenceRooms, seed, faults=seed % 5)
    assert result["verdict"] == "passed", result["message"]


@pytest.mark.parametrize(
    "name",
    [
        "titles_by_name",
        "takes_no_lease",
        "never_releases",
        "lets_a_nudged_pass_hide_the_answer",
        "loses_the_late_reply",
        "posts_the_late_reply_twice",
        "prompts_a_busy_member",
        "mirrors_only_questions",
        "pins_the_model",
        "leaves_out_the_posts_text",
        "leaves_its_listener",
        "posts_its_answers_backwards",
        "goes_on_while_anyone_replies",
        "has_no_default_choices",
        "ignores_pushes",
        "disbands_only_in_memory",
    ],
)
@pytest.mark.slow
def test_the_workload_alone_catches(name):
    mutant = next(one for one in MUTANTS if one.name == name)
    with mutant.drivers() as drivers:
        driver = mutant.pick(drivers, SUITE)
        assert any(explore(driver, seed)["verdict"] == "violated" for seed in range(60))
