"""The agent: its models, its tools, and a second agent for questions of policy."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from fastmcp.client.transports import StdioTransport
from pydantic import BaseModel
from pydantic_ai import Agent, RunContext, UsageLimits
from pydantic_ai.capabilities import Hooks, ModelFallback, RaiseContentFilterError, RetryOnModelErrors
from pydantic_ai.exceptions import OutputTokenLimitExceeded, ToolFailed, UnexpectedModelBehavior
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings

from . import payments

LIMITS = UsageLimits(request_limit=int(os.environ.get("MAX_ROUNDS", "12")))
SETTINGS = ModelSettings(timeout=300, max_retries=0)


class Reply(BaseModel):
    text: str
    needs_a_person: bool


def model(name: str, base_url: str | None) -> OpenAIChatModel:
    return OpenAIChatModel(name, provider=OpenAIProvider(base_url=base_url))


async def refuse_broken(_: RunContext[None], /, *, response: ModelResponse, **__: object) -> ModelResponse:
    if response.finish_reason == "length":
        raise OutputTokenLimitExceeded("The reply stopped at the token limit.")
    if not all(call.tool_name for call in response.tool_calls):  # no provider would take it back
        raise UnexpectedModelBehavior("The reply has a call with no name.")
    return response


async def tell_the_model(_: RunContext[None], /, *, error: Exception, **__: object) -> NoReturn:
    raise ToolFailed(f"The tool failed with {type(error).__name__}. Its outcome is unknown.") from error


main_model = model(os.environ.get("MODEL", "gpt-5"), None)
fallback_model = model(os.environ.get("FALLBACK_MODEL", "gpt-5-mini"), os.environ.get("FALLBACK_URL"))
safeguards = [
    RetryOnModelErrors(),
    ModelFallback(fallback_model),
    RaiseContentFilterError(),
    Hooks(after_model_request=refuse_broken, tool_execute_error=tell_the_model),
]

orders_server = StdioTransport(
    sys.executable,
    [str(Path(__file__).with_name("orders_server.py"))],
    env={"ORDERS_URL": os.environ["ORDERS_URL"]},
    keep_alive=False,
)

orders = MCPToolset(orders_server, tool_error_behavior="failed", init_timeout=120)

policy_agent = Agent(
    main_model,
    instructions="You know the shop's policies.",
    toolsets=[orders],
    model_settings=SETTINGS,
    capabilities=safeguards,
)


async def ask_policy_agent(context: RunContext[None], question: str) -> str:
    """Ask the agent who knows the shop's policies."""
    return (await policy_agent.run(question, usage=context.usage, usage_limits=LIMITS)).output


agent = Agent(
    main_model,
    instructions="You help the customers of a shop.",
    output_type=Reply,
    tools=[payments.refund, ask_policy_agent],
    toolsets=[orders],
    model_settings=SETTINGS,
    capabilities=safeguards,
)
