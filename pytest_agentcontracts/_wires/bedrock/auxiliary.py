"""Bedrock's other endpoints: token counts, and the embedding models, which each have a body of their own."""

from __future__ import annotations

import json
from collections.abc import Callable

from ..embeddings import embed
from ..reading import Node
from ..writing import Json, tokens

_DIMENSIONS = 1024


def answer_for(model: str, operation: str) -> Callable[[Node], Json] | None:
    if operation == "count-tokens":
        return lambda body: {"inputTokens": tokens(len(json.dumps(body["input"].value)))}
    if operation == "invoke" and "titan-embed" in model:
        return _titan
    if operation == "invoke" and "cohere.embed" in model:
        return _cohere
    return None


def _titan(body: Node) -> Json:
    text = body["inputText"].text
    vector = embed(text, body.get("dimensions", _DIMENSIONS))
    return {"embedding": vector, "inputTextTokenCount": tokens(len(text))}


def _cohere(body: Node) -> Json:
    texts = [text.text for text in body["texts"]]
    vectors = [embed(text, body.get("output_dimension", _DIMENSIONS)) for text in texts]
    by_type = body.get("embedding_types").value is not None
    return {
        "id": "embeddings",
        "texts": texts,
        "embeddings": {"float": vectors} if by_type else vectors,
        "response_type": "embeddings_by_type" if by_type else "embeddings_floats",
    }
