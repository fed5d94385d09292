"""One service behind each kind of ready driver."""

import contextlib
import os
import sys

from starlette.applications import Starlette
from starlette.routing import Route

from pytest_agentcontracts import OpenAIService


class Compatible(OpenAIService):
    app = "shop:app"
    features = {"sessions", "durable"}
    env = {"SHOP_DB": "${tmp_path}/shop.db"}
    own_tools = {"refund": {"order": "A1"}}
    upstreams = {"PAYMENTS_URL": {"POST /refunds": {"id": "re_1"}}}


class Served(Compatible):
    app = None
    command = [sys.executable, "-m", "uvicorn", "shop:app", "--port", "${port}", "--log-level", "critical"]


class ServedWithoutAKey(Served):
    env = Served.env | {"SHOP_BUG": "1"}


class WithoutTools(Compatible):
    env = Compatible.env | {"SHOP_NO_TOOLS": "1"}
    own_tools, upstreams = {}, {}


class NotStreaming(Compatible):
    """A handler that does not stream is not cancelled when its client leaves."""

    async def ask(self, user, prompt):
        body = {"conversation": user.conversation, "text": prompt}
        response = await user.client.post("/chat", json=body, headers={"X-User": user.id})
        return response.raise_for_status().json()["answer"]


class Detached(NotStreaming):
    features = NotStreaming.features | {"detached"}


@contextlib.asynccontextmanager
async def broken_lifespan(app):
    raise LookupError("no settings")
    yield


class FailsToStart(Compatible):
    app = Starlette(lifespan=broken_lifespan)


class Exits(Served):
    command = [sys.executable, "-c", "raise SystemExit(7)"]


async def needs_a_password(request):
    raise PermissionError("wrong password")


class FailsInItsHandler(Compatible):
    app = Starlette(routes=[Route("/v1/chat/completions", needs_a_password, methods=["POST"])])


class LacksAVariable(Compatible):
    async def setup(self):
        self.address = os.environ["NO_SUCH_URL"]
