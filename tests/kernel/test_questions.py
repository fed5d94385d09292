"""A runtime that forgets each yes, and asks again, is stopped at once."""

from scenarios import driver, judge


def asks(questions):
    async def run(self, prompt):
        for cents in questions:
            await self.world.owner.approve("transfer", {"cents": cents})
        return "done"

    return driver(run)


async def one_turn(world, runtime):
    await runtime.run("go")


def test_one_question_asked_without_end_is_a_runaway():
    result = judge(asks([5] * 26), one_turn)
    assert (result["verdict"], "again after 25 answers" in result["message"]) == ("violated", True)


def test_many_different_questions_are_not():
    assert judge(asks(range(100)), one_turn)["verdict"] == "passed"
