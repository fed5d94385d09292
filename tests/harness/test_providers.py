"""A world has two providers, and side requests have a script of their own."""

import httpx
import pytest

from pytest_agentcontracts import ModelReply, ModelRequest, TurnDriver, attempt, error, fail, forever, says
from pytest_agentcontracts._kernel.verdicts import Misuse
from pytest_agentcontracts._runtimes.driver import validate
from scenarios import driver, passes


def ask(endpoint, text, model=None):
    body = {"model": model or endpoint.model, "messages": [{"role": "user", "content": text}]}
    headers = {"authorization": f"Bearer {endpoint.api_key}"}
    response = httpx.post(f"{endpoint.base_url}/chat/completions", json=body, headers=headers)
    return (
        response.json()["choices"][0]["message"]["content"] if response.is_success else response.status_code
    )


def asks_both(self, prompt, session="main"):
    return [ask(self.world.provider, prompt), ask(self.world.fallback, prompt)]


def test_the_fallback_follows_the_first_script_until_it_has_its_own():
    async def story(world, runtime):
        world.provider.script(says("One."), says("Two."), error(500))
        assert await runtime.run("Hi") == ["One.", "Two."]
        world.fallback.script(says("Mine."))
        assert await runtime.run("Hi") == [500, "Mine."]
        assert [one.provider for one in world.journal.events(ModelRequest)] == ["provider", "fallback"] * 2
        assert [one.usage for one in world.journal.events(ModelReply)][2:] == [(0, 0), (5, 2)]

    passes(driver(asks_both), story)


def test_the_fallback_does_not_know_the_first_providers_model():
    async def story(world, runtime):
        world.provider.script(forever(says("Hello.")))
        assert await runtime.run("Hi") == [404, "Hello."]

    def run(self, prompt):
        return [ask(self.world.fallback, prompt, model) for model in (self.world.provider.model, "mine")]

    passes(driver(run), story)


def test_a_timeline_names_the_provider_the_model_and_the_conversation_only_if_there_are_several():
    async def story(world, runtime):
        world.provider.script(forever(says("Hello.")))
        await runtime.run("I am one", session="one")
        await runtime.run("I am two", session="two")

    def lines(run, point):
        return [one["detail"] for one in passes(driver(run), story)["timeline"] if one["point"] == point]

    def asks_one(self, prompt, session="main"):
        return ask(self.world.provider, prompt)

    assert lines(asks_both, "provider.request")[3].startswith(
        "[fallback, scripted-model-fallback, session 'two'] "
    )
    assert lines(asks_one, "provider.request")[0].startswith("[session 'one'] 1 message")
    assert lines(asks_one, "driver.call")[0] == "run('I am one', session='one')"


def test_side_requests_follow_their_script_and_then_get_a_plain_answer():
    async def story(world, runtime):
        world.provider.side_script(error(503), fail(), says("A title."))
        outcomes = [await attempt(runtime.run("Hi")) for _ in range(4)]
        assert [one.value for one in outcomes] == [503, None, "A title.", "Noted."]
        assert world.journal.requests() == []

    def run(self, prompt):
        return ask(self.world.provider, prompt)

    passes(driver(run, is_side_request=lambda self, body: True), story)


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"features": {"many_sessions", "sessions"}}, "must take `session`"),
        ({"features": {"many_sessions"}}, "builds on 'sessions'"),
        ({"features": {"images"}, "run": lambda self, prompt, images: ""}, "`images`, with a default"),
        ({"features": {"usage"}}, "does not define usage"),
        ({"features": {"delegation"}}, "set `delegate_tool`"),
        ({"fallback_wire": "gemeni"}, "gemini"),
    ],
)
def test_a_feature_that_is_declared_wrongly_is_refused(members, complaint):
    with pytest.raises(Misuse, match=complaint):
        validate(type("Mine", (TurnDriver,), {"run": lambda self, prompt: "", **members}))
