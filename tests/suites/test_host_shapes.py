"""An adapter that hands over the wrong shape is told so. Its host is not accused, and no traceback shows."""

from dataclasses import replace

import pytest

from agentcontracts_reference.adapter.host import ReferenceHost
from agentcontracts_suites.host import SUITE, HostEvent, Refused, Result
from pytest_agentcontracts._engine.judge import Judge

READ_BY = {
    "hello": "large_image_arrives_intact",
    "replay": "replay_capabilities_apply_at_once",
    "prompt": "upload_is_one_shot",
    "result": "removed_prompt_is_cancelled",
    "find": "result_is_found_by_reference",
    "abort": "preflight_abort_keeps_the_bytes",
    "begin": "upload_is_one_shot",
    "quota_in_use": "upload_is_one_shot",
}


def error_of(driver, contract):
    result = Judge(driver).judge(SUITE, SUITE.contracts[f"host.{contract}"], None)
    assert result["verdict"] == "error", result["message"]
    return result["message"]


def returning(method, translate):
    async def miswired(self, *args):
        return translate(await getattr(ReferenceHost, method)(self, *args))

    return type("Miswired", (ReferenceHost,), {method: miswired})


@pytest.mark.parametrize(
    ("method", "value"),
    [
        *((method, None) for method in READ_BY if method not in ("result", "find")),
        ("hello", "begin"),
        ("replay", [{"kind": "tool"}]),
        ("replay", [HostEvent("tool", text=None)]),
        ("prompt", ""),
        ("result", "accepted"),
        ("result", Result("p", "failed", code=500)),
        ("find", Result("p", "failed", text=None)),
        ("quota_in_use", "12"),
    ],
)
def test_a_wrong_return_value_names_its_method(method, value):
    message = error_of(returning(method, lambda _: value), READ_BY[method])
    assert f"{method}() returned {value!r}. It must return " in message


def test_a_state_that_the_preflight_never_sees_is_checked_too():
    def misspell(result):
        return replace(result, state=result.state.replace("cancelled", "canceled"))

    message = error_of(returning("result", misspell), READ_BY["result"])
    assert "'canceled'" in message
    assert "'failed' | 'cancelled'" in message


def test_a_refusal_in_the_hosts_own_words_is_no_violation():
    class Unmapped(ReferenceHost):
        async def prompt(self, connection, prompt):
            try:
                return await super().prompt(connection, prompt)
            except Refused:
                raise Refused("E_NO_UPLOAD") from None

    assert "'E_NO_UPLOAD'. Map it to one of invalid_input" in error_of(Unmapped, "upload_is_one_shot")


class SendsDicts(ReferenceHost):
    async def setup(self):
        await super().setup()
        self.host._transport.send = lambda to, event: self.world.transport.send(to, vars(event))


class SubmitsBytes(ReferenceHost):
    async def setup(self):
        await super().setup()
        self.host._dispatcher._engine.submit = self.submit

    async def submit(self, submission, session, text, images):
        await self.world.engine.submit(submission, text, [image.data for image in images])


class SubmitsParts(SubmitsBytes):
    async def submit(self, submission, session, text, images):
        await self.world.engine.submit(submission, [{"text": text}], ())


@pytest.mark.parametrize(
    ("driver", "hint"),
    [(SendsDicts, "takes HostEvent(kind"), (SubmitsBytes, "a list of Image"), (SubmitsParts, "takes str")],
)
def test_a_wrong_argument_names_the_operation(driver, hint):
    assert hint in error_of(driver, "sibling_failure_hides_no_end")
