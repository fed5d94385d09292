"""Mistakes in speaking one provider's API."""

from . import Mutant

GEMINI, BEDROCK = "gemini", "bedrock-converse"

MUTANTS = [
    Mutant(
        "drops_thought_signatures",
        "wires/gemini.py",
        old='signed = {} if position else {"thoughtSignature": signature or _UNSIGNED}',
        new="signed = {}",
        catches=["turn.reasoning_is_passed_back"],
        wire=GEMINI,
    ),
    Mutant(
        "always_sends_the_stand_in_signature",
        "wires/gemini.py",
        old="signature or _UNSIGNED",
        new="_UNSIGNED",
        catches=["turn.reasoning_is_passed_back"],
        wire=GEMINI,
    ),
    Mutant(
        "skips_the_text_beside_the_finish_reason",
        "wires/gemini.py",
        old="self._parts += parts",
        new="self._parts += [] if self._stop else parts",
        catches=["stream.chunk_boundaries_do_not_matter"],
        wire=GEMINI,
    ),
    Mutant(
        "knows_only_the_token_limit_among_finish_reasons",
        "wires/gemini.py",
        old='None if stop in (None, "STOP") else stop',
        new='stop if stop == "MAX_TOKENS" else None',
        catches=["turn.cut_off_answer_is_not_complete[content-filter]"],
        wire=GEMINI,
    ),
    Mutant(
        "looks_for_a_hint_only_in_the_headers",
        "failures.py",
        old="max(retry_after(headers), _hint_in(body))",
        new="retry_after(headers)",
        catches=["turn.retry_after_is_honoured[seconds]"],
        wire=GEMINI,
    ),
    Mutant(
        "takes_each_chunk_for_a_whole_message",
        "eventstream.py",
        old="self._buffer += chunk",
        new="self._buffer = chunk",
        catches=["stream.chunk_boundaries_do_not_matter[bytewise]"],
        wire=BEDROCK,
    ),
    Mutant(
        "reads_one_message_from_each_chunk",
        "eventstream.py",
        old="inside[headers_length:]))\n",
        new="inside[headers_length:]))\n            break\n",
        catches=["stream.chunk_boundaries_do_not_matter[one-chunk]"],
        wire=BEDROCK,
    ),
    Mutant(
        "skips_exceptions_in_an_event_stream",
        "eventstream.py",
        old='json.dumps({"error": {**headers, "message": payload.decode()}})',
        new='json.dumps({"messageStop": {"stopReason": "end_turn"}})',
        catches=["stream.error_event_is_not_success"],
        wire=BEDROCK,
    ),
    Mutant(
        "expects_text_in_each_reasoning_block",
        "wires/bedrock.py",
        old='if piece := delta.get("reasoningContent"):',
        new='if (piece := delta.get("reasoningContent")) and (block or "text" in piece):',
        catches=["turn.reasoning_is_passed_back"],
        wire=BEDROCK,
    ),
    Mutant(
        "ignores_the_stop_reason_of_converse",
        "wires/bedrock.py",
        old="None if stop in _FINISHED else stop",
        new="None",
        catches=["turn.cut_off_answer_is_not_complete"],
        wire=BEDROCK,
    ),
]
