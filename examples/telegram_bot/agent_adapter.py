"""Telegram's protocol is known, so the adapter has no code.

pip install python-telegram-bot fastapi openai
pytest --agent-runtime agent_adapter.py
"""

from pytest_agentcontracts import TelegramBot


class PtbBot(TelegramBot):
    app = "telegram_chat:app"
    features = {"sessions", "many_sessions"}
