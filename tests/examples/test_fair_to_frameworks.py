"""Sound behaviour of real frameworks that a contract could mistake for a fault."""

import json

import httpx
import pytest

from agentcontracts_suites.turn import replies
from pytest_agentcontracts import Suite
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._kernel.timeouts import Timeouts
from scenarios import driver


def explains(choices):
    if choices is None:
        raise TypeError("The provider's response has no 'choices'.")


def stumbles(choices):
    return choices[0]


def stumbles_in_the_standard_library(choices):
    return json.loads(choices)


@pytest.mark.parametrize(
    ("read", "verdict"),
    [(explains, "passed"), (stumbles, "violated"), (stumbles_in_the_standard_library, "violated")],
)
def test_a_type_error_is_bare_unless_the_runtime_raised_it(read, verdict):
    def run(self, prompt):
        provider = self.world.provider
        response = httpx.post(
            f"{provider.base_url}/chat/completions",
            headers={"Authorization": f"Bearer {provider.api_key}"},
            json={"model": provider.model, "messages": [{"role": "user", "content": prompt}]},
        )
        return read(response.json().get("choices"))

    runtime = driver(run)
    suite = Suite("adhoc", driver=runtime, contracts=[replies.garbled_reply_fails_clearly])
    result = Judge(runtime, Timeouts()).judge(suite, replies.garbled_reply_fails_clearly, "no-choices", None)
    assert result["verdict"] == verdict, result["message"]
