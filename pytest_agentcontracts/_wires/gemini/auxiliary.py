"""Gemini's other endpoints: models, token counts and embeddings."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping

from ..embeddings import embed
from ..neutral import Response
from ..reading import Node
from ..writing import Json, tokens, whole
from .members import member, repeated

_DIMENSIONS = 3072


def models(path: str, model: str) -> Response | None:
    found = re.search(r"/v1(?:beta|alpha)?/models(?:/([^/]+))?/?$", path)
    if found is None:
        return None
    return whole(_model(found[1]) if found[1] else {"models": [_model(model)]})


def _model(name: str) -> Json:
    return {
        "name": f"models/{name}",
        "displayName": name,
        "inputTokenLimit": 1_048_576,
        "outputTokenLimit": 65_536,
        "supportedGenerationMethods": ["generateContent", "countTokens"],
    }


def _count_tokens(body: Node) -> Json:
    """Runtimes count parts of a history, so its pairing is not judged here."""
    contents = repeated(member(body, "generateContentRequest", body.value), "contents")
    parts = [part for content in contents for part in repeated(content, "parts")]
    return {"totalTokens": sum(tokens(len(part.get("text", json.dumps(part.value)).text)) for part in parts)}


def _embedding(request: Node) -> Json:
    text = " ".join(part.get("text", "").text for part in repeated(request["content"], "parts"))
    settings = member(request, "embedContentConfig", request.value)
    return {"values": embed(text, member(settings, "outputDimensionality", _DIMENSIONS))}


def _predictions(body: Node) -> Json:
    """Vertex AI's form of a batch."""
    size = member(body.get("parameters", {}), "outputDimensionality", _DIMENSIONS)
    texts = [instance["content"].text for instance in body["instances"]]
    embeddings = [
        {"values": embed(text, size), "statistics": {"token_count": tokens(len(text))}} for text in texts
    ]
    return {"predictions": [{"embeddings": one} for one in embeddings]}


METHODS: Mapping[str, Callable[[Node], Json]] = {
    "countTokens": _count_tokens,
    "embedContent": lambda body: {"embedding": _embedding(body)},
    "batchEmbedContents": lambda body: {"embeddings": [_embedding(one) for one in body["requests"]]},
    "predict": _predictions,
}
