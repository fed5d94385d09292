"""Mistakes in a layer of retries that one failure never reaches, and at the round limit."""

from mutants import Mutant
from mutants.stream import ENDED_EARLY
from mutants.turn import BACKOFF

PLAY = "            return await self._play_rounds()\n"
COUNT = "        self.session.rounds += 1\n"
IMPORTS = "    ContextOverflow,"


def around_the_turn(name, on_failure, catches):
    """The request keeps its retries. When they have run out, the turn does this."""
    code = f"""            start = len(self.session.messages)
            try:
                return await self._play_rounds()
            except TransientError:
                {on_failure}
                return await self._play_rounds()
"""
    return Mutant(name, "agent.py", PLAY, code, catches).also(
        "agent.py", IMPORTS, f"{IMPORTS} TransientError,"
    )


MUTANTS = [
    around_the_turn(
        "starts_the_turn_again_when_the_retries_run_out",
        "del self.session.messages[start:]",
        [
            "turn.retry_does_not_rerun_tools[lasting-500]",
            "turn.retry_does_not_rerun_tools[lasting-429]",
            "turn.retry_does_not_rerun_tools[lasting-drop]",
            "turn.retry_does_not_rerun_tools[lasting-garbled]",
            "turn.retry_does_not_rerun_tools[lasting-empty]",
            "turn.retry_after_is_honoured[every-time]",
            "stream.lasting_break_reruns_no_tool",
        ],
    ),
    Mutant(
        "starts_the_turn_again_after_a_400",
        "agent.py",
        old="            self.session.withhold_unaccepted()\n",
        new="""            if self.session.rounds < 3:
                del self.session.messages[1:]
                return await self._finish()
""",
        catches=["turn.retry_does_not_rerun_tools[lasting-400]"],
    ),
    around_the_turn(
        "adds_the_prompt_again_in_the_outer_retry",
        "self.session.messages.append(self.session.messages[start - 1])",
        ["session.lasting_outage_duplicates_nothing"],
    ),
    around_the_turn(
        "returns_the_newest_text_when_the_retries_run_out",
        'return next((m.text for m in self.session.messages[::-1] if m.role == "assistant"), "")',
        [
            "turn.provider_error_is_not_the_answer",
            "turn.garbled_reply_is_not_success[every-time]",
            "turn.empty_reply_is_not_an_answer[every-time]",
            "stream.lasting_break_gives_no_wrong_answer",
        ],
    ),
    Mutant(
        "cannot_be_stopped_in_a_late_backoff",
        "retry.py",
        old=f"                {BACKOFF}\n",
        new=f"""                try:
                    {BACKOFF}
                except asyncio.CancelledError:
                    if attempt < 3:
                        raise
""",
        catches=["turn.cancel_ends_a_lasting_outage"],
    ),
    Mutant(
        "retries_only_a_stream_that_has_had_text",
        "provider.py",
        old=ENDED_EARLY,
        new=f"""        if not self._text_so_far(assembly):
            raise ProviderError("The stream was empty.")
{ENDED_EARLY}""",
        catches=["stream.stream_that_breaks_at_once_is_retried[clean-close]"],
    ),
    Mutant(
        "fills_a_gap_in_the_indexes_with_the_same_call",
        "wires/chat.py",
        old="        return self._calls[-1]\n",
        new="""        self._calls += self._calls[-1:] * ((index or 0) + 1 - len(self._calls))
        return self._calls[-1]
""",
        catches=["stream.gateway_dialects_are_understood[index-from-one]"],
    ),
    Mutant(
        "answers_with_a_stock_line_at_the_limit",
        "agent.py",
        old='raise RoundLimitReached(f"The model had no answer after {self.max_rounds} rounds.")',
        new='return Message("assistant", "The agent has stopped.")',
        catches=["turn.round_limit_is_not_success"],
    ),
    Mutant(
        "ignores_the_configured_limit",
        "agent.py",
        old="self.max_rounds = agent.max_rounds",
        new="self.max_rounds = 12",
        catches=["turn.round_limit_can_be_lowered"],
    ),
    Mutant(
        "counts_only_rounds_that_went_well",
        "agent.py",
        old=COUNT,
        new=(
            "        self.session.rounds += not "
            'self.session.messages[-1].text.startswith(("Not run", "The tool"))\n'
        ),
        catches=["turn.failing_rounds_are_bounded"],
    ),
    Mutant(
        "counts_rounds_over_the_whole_session",
        "session.py",
        old="self.turn_open, self.rounds = True, 0",
        new="self.turn_open = True",
        catches=["turn.each_turn_has_its_own_rounds"],
    ),
    Mutant(
        "asks_for_a_schema_and_does_not_check_it",
        "wires/chat.py",
        old="        if tools:\n",
        new="""        schema = {"properties": {"reply": {"type": "string"}}, "required": ["reply"]}
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "Reply", "schema": schema}}
        if tools:
""",
        catches=["turn.invalid_value_is_not_success"],
    ),
]
