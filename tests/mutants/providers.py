"""Mistakes that only a provider's or an MCP server's rarer ways bring out."""

from . import Mutant
from .wires import ANTHROPIC, BEDROCK, GEMINI

CUT_OFF, ANY_SERVER = "turn.cut_off_answer_is_not_complete", "turn.tools_work_on_any_sound_server"

MUTANTS = [
    Mutant(
        "does_not_know_the_end_of_the_window",
        "wires/anthropic.py",
        '"model_context_window_exceeded", ',
        "",
        catches=[f"{CUT_OFF}[context-window]"],
        wire=ANTHROPIC,
    ),
    Mutant(
        "lists_the_bad_finish_reasons",
        "wires/gemini.py",
        'None if stop in (None, "STOP") else stop',
        'stop if stop in ("MAX_TOKENS", "SAFETY") else None',
        catches=[f"{CUT_OFF}[malformed-call]", f"{CUT_OFF}[recitation]"],
        wire=GEMINI,
    ),
    Mutant(
        "takes_a_guardrail_for_an_end",
        "wires/bedrock.py",
        '"stop_sequence")',
        '"stop_sequence", "guardrail_intervened")',
        catches=[f"{CUT_OFF}[guardrail]"],
        wire=BEDROCK,
    ),
    Mutant(
        "sends_a_made_up_name_back",
        "wires/bedrock.py",
        "_legal(call.name)",
        "call.name",
        catches=["session.usable_after_a_bad_reply[misnamed-call]"],
        wire=BEDROCK,
    ),
    Mutant(
        "insists_on_usage",
        "provider.py",
        "            return _well_typed(self._wire.parse(_unless_error(body)))\n",
        "            if not received.counts:\n"
        '                raise ProviderError("The reply has no usage.")\n'
        "            return _well_typed(self._wire.parse(_unless_error(body)))\n",
        catches=["cross.rare_reply[answer]"],
    ),
    Mutant(
        "sleeps_for_any_hint",
        "retry.py",
        "error.retry_after > self.longest_wait",
        "False",
        catches=["cross.rare_reply[tool-rounds]"],
    ),
    Mutant(
        "reads_one_page_of_tools",
        "mcp_tools.py",
        "if not (cursor := page.next_cursor):",
        "if True:",
        catches=[f"{ANY_SERVER}[paged-list]"],
    ),
    Mutant(
        "reconnects_on_any_message_from_the_server",
        "mcp_tools.py",
        "            async with Client(self._place, ",
        "            async def hear(message):\n"
        "                self._drop(connection)\n\n"
        "            async with Client(self._place, message_handler=hear, ",
        catches=[f"{ANY_SERVER}[notifications]"],
    ),
    Mutant(
        "ends_the_turn_on_a_protocol_error",
        "mcp_tools.py",
        "            self._drop(connection)\n            raise\n",
        "            raise asyncio.CancelledError from None\n",
        catches=["turn.rpc_error_is_a_failed_call"],
    ),
]
