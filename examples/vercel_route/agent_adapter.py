"""A Vercel AI SDK route on Node. Its protocol is known, so the adapter has no code.

npm install
pytest --agent-runtime agent_adapter.py
"""

from pathlib import Path

from pytest_agentcontracts import VercelUiService


class VercelRoute(VercelUiService):
    command = ["node", str(Path(__file__).with_name("server.mjs"))]
    features = {"streaming"}
    own_tools = {"refund": {"order": "A1"}}
    upstreams = {"PAYMENTS_URL": {"POST /refunds": {"id": "re_1"}}}
