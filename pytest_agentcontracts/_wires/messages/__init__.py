"""Anthropic's Messages API, also as Vertex AI and Bedrock's InvokeModel serve it."""

from __future__ import annotations

from collections.abc import Mapping

from .api import MessagesApi
from .clouds import OnBedrock, OnVertex


class MessagesWire(MessagesApi):
    name = "anthropic-messages"
    sdk = "anthropic"
    variants = (OnVertex, OnBedrock)

    @classmethod
    def variables(cls, origin: str, api_key: str) -> Mapping[str, str | None]:
        return {
            "ANTHROPIC_BASE_URL": origin,
            "ANTHROPIC_VERTEX_BASE_URL": f"{origin}/v1",
            "ANTHROPIC_BEDROCK_BASE_URL": origin,
            "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": origin,
            "ANTHROPIC_API_KEY": api_key,
            "ANTHROPIC_AUTH_TOKEN": None,
        }
