"""Slack's protocol is known, so the adapter has no code.

pip install slack-bolt aiohttp openai
pytest --agent-runtime agent_adapter.py
"""

from pytest_agentcontracts import SlackBot


class BoltBot(SlackBot):
    app = "slack_orders:app"
    own_tools = {"refund": {"order": "A1"}}
    upstreams = {"PAYMENTS_URL": {"POST /refunds": {"id": "re_1"}}}
