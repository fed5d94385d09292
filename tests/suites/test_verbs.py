import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcontracts_reference.adapter.verbs import ReferenceVerbs
from agentcontracts_suites.verbs import SUITE, Board, BoardError, VerbResult
from suites.compensating_verbs import CompensatingVerbs
from suites.sound_designs import documented, not_passed, play


def test_the_manuals_adapter_passes():
    assert not_passed(SUITE, documented("suites/verbs.md", "TakeTicket")) == {}


def test_a_runtime_that_compensates_passes():
    assert not_passed(SUITE, CompensatingVerbs) == {"verbs.no_effect_from_a_lost_verb": "unsupported"}


def test_a_runtime_with_one_status_for_every_refusal_passes():
    class OneRefusal(ReferenceVerbs):
        async def run_verb(self, verb, task, agent):
            try:
                result = await super().run_verb(verb, task, agent)
            except OSError as error:
                return VerbResult("invalid_state", f"{error}: retry")
            return result if result.status == "done" else VerbResult("invalid_state", result.hint or "No.")

    assert not_passed(SUITE, OneRefusal) == {}


@pytest.mark.parametrize(("marker", "verdict"), [("", "unsupported"), ("fetch it again", "violated")])
def test_a_catch_all_that_says_to_retry_never_passes(marker, verdict):
    class CatchAll(ReferenceVerbs):
        refetch_marker = marker

        async def run_verb(self, verb, task, agent):
            try:
                result = await super().run_verb(verb, task, agent)
            except OSError as error:
                return VerbResult("invalid_state", f"{error}: retry")
            return VerbResult(result.status, "'NoneType' object has no attribute 'id': retry")

    about_the_hint = "verbs.lost_race_is_invalid_state", "verbs.rejection_says_to_refetch"
    assert not_passed(SUITE, CatchAll) == dict.fromkeys(about_the_hint, verdict)


def test_without_a_marker_a_crash_at_a_later_step_is_still_found():
    class ChecksOnlyItsFirstStep(ReferenceVerbs):
        refetch_marker = ""

        async def run_verb(self, verb, task, agent):
            for step in self.steps:
                moved = await self.world.board.step(task, step, agent)
                if step == self.steps[0] and moved is None:
                    return VerbResult("invalid_state", "Look again.")
                task = moved.id
            return VerbResult("done")

    assert not_passed(SUITE, ChecksOnlyItsFirstStep)["verbs.rejection_says_to_refetch"] == "violated"


@pytest.mark.parametrize("steps", ["claim", ("claim",), ("claim", "claim"), None])
def test_steps_that_make_no_verb_are_refused(steps):
    with pytest.raises(Exception, match="`steps` must be"):
        type("Wrong", (ReferenceVerbs,), {"steps": steps}).validate()


MOVES = st.tuples(st.sampled_from(["step", "savepoint", "rollback_to", "release"]), st.integers(0, 2))


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(MOVES, min_size=8, max_size=20), st.sampled_from(["commit", "rollback"]))
def test_the_boards_savepoints_behave_as_sqlites(moves, ending):
    async def story(world, runtime):
        board, savepoints = world[Board], []
        board.add("task", ("step",) * len(moves))
        tx = await board.begin()
        for move, which in moves:
            if move == "step":
                await board.step("task", "step", "agent", tx)
                database.execute("INSERT INTO steps VALUES (1)")
            elif move == "savepoint":
                savepoints.append(await board.savepoint(tx))
                database.execute(f"SAVEPOINT s{savepoints[-1]}")
            elif savepoints:
                savepoint = savepoints[which % len(savepoints)]
                try:
                    database.execute(f"{move.replace('_', ' ')} s{savepoint}")
                except sqlite3.OperationalError:
                    assert await refused(getattr(board, move)(tx, savepoint))
                else:
                    await getattr(board, move)(tx, savepoint)
            assert len((await board.fetch("task", tx)).steps) == rows()
            assert (await board.fetch("task")).steps == ()
        await getattr(board, ending)(tx)
        database.execute(ending)
        assert len(board.tasks["task"].steps) == rows()

    async def refused(operation):
        try:
            await operation
        except BoardError:
            return True
        return False

    def rows():
        return database.execute("SELECT count(*) FROM steps").fetchone()[0]

    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.executescript("CREATE TABLE steps (taken); BEGIN")
        play(story, ReferenceVerbs, [Board])
