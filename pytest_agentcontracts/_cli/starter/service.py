"""The adapter between the agent contracts and your service. docs/services.md explains each line.

pytest --agent-runtime service.py --agent-contract turn.answers
"""

from typing import Any

from pytest_agentcontracts import ServiceDriver, User


class MyService(ServiceDriver):
    app = "main:app"
    wire = "openai-chat"  # the API of your model client: docs/provider.md lists them
    max_rounds = 12  # the most requests to the model that your service makes in one turn

    # Add "sessions" if it keeps the history, "durable" if that outlives a restart, and "many_sessions" if it
    # has several users.
    features: set[str] = set()

    # The SDKs' own variables lead to the scripted model. Name any others: {"LLM_URL": "${base_url}"}
    env = {}

    # Your tools, with arguments that they accept: {"refund": {"order": "A1"}}. The first run lists them.
    # They really run. If none is harmless, leave it empty, and the service is judged without tools.
    # own_tools = {}

    # The function behind each tool that calls no service: {"add": "shop.tools:add"}
    tool_functions = {}

    # The variable or the origin of each service that you call, with its replies, or the kind of a database:
    # {"https://api.stripe.com": {"POST /v1/refunds": {"id": "re_1"}}, "DATABASE_URL": "postgres"}
    upstreams = {}

    # The command that makes the database's schema, such as "alembic upgrade head".
    migrate = ""

    async def ask(self, user: User, prompt: str) -> Any:
        """Send one prompt and return the answer. Raise if the turn has failed."""
        body = {"user": user.id, "conversation": user.conversation, "text": prompt}
        response = await user.client.post("/chat", json=body)
        return response.raise_for_status().json()["answer"]
