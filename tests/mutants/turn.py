from mutants import Mutant

ANSWER = "                return reply.text\n"
REQUEST = "provider.ask(agent.system, messages, tools, on_cancel)"
ASK = f"        return await agent.retry.run(lambda: {REQUEST})\n"
BACKOFF = "await asyncio.sleep(max(self.backoff(attempt), error.retry_after))"
CUT_OFF = "    if reply.cut_off:\n"
EMPTY = "    if not reply.message.text.strip() and not reply.message.calls:\n"
GATHER = "        outcomes = await asyncio.gather(*answers, return_exceptions=True)\n"
GARBLED = """            raise TransientError(f"The provider's reply is garbled: {error}") from None\n"""
LONG_HINT = """                if error.retry_after > self.longest_wait:
                    raise
"""
PARSE = "        arguments = json.loads(self.arguments)\n"
RECORD = "        session.answer(call, result)\n"
TOOL_FAILED = """        return f"The tool failed: {type(error).__name__}: {error}"\n"""
TRANSIENT = "    if status in (200, 408, 409, 429) or status >= 500:\n"
UNIQUE = "        while not call.id.strip() or call.id in taken:\n"

MUTANTS = [
    Mutant(
        "says_the_error_as_its_answer",
        "agent.py",
        old="            return await self._play_rounds()\n",
        new="            return await self._play_rounds()\n"
        "        except Exception as error:\n"
        "            await self.abandon()\n"
        '            return f"Sorry, something went wrong: {error}"\n',
        catches=["turn.failure_is_not_an_ordinary_end"],
    ),
    Mutant(
        "returns_the_message_before_the_reply",
        "agent.py",
        old=ANSWER,
        new="                return session.messages[-2].text\n",
        catches=["turn.answers"],
    ),
    Mutant(
        "reports_a_tools_status_and_not_its_result",
        "tools.py",
        old="        return await tool.run(arguments)\n",
        new='        await tool.run(arguments)\n        return "ok"\n',
        catches=["turn.tool_round_trip"],
    ),
    Mutant(
        "matches_results_to_calls_as_they_finish",
        "tools.py",
        old=RECORD,
        new="        session.answer(session.unanswered()[0], result)\n",
        catches=["turn.parallel_calls_are_all_answered"],
    ),
    Mutant(
        "takes_utf8_for_latin1",
        "provider.py",
        old="ensure_ascii=False)).encode()",
        new='ensure_ascii=False)).encode().decode("latin-1").encode()',
        catches=["turn.text_survives_intact"],
    ),
    Mutant(
        "keeps_only_text_and_calls",
        "messages.py",
        old="replace(reply, calls=tuple(calls))",
        new="Message(reply.role, reply.text, calls=tuple(calls))",
        catches=["turn.reasoning_is_passed_back"],
        wire="anthropic-messages",
    ),
    Mutant(
        "takes_the_word_quota_for_an_empty_account",
        "failures.py",
        old="    if _is_out_of_credit(body):\n",
        new='    if "quota" in body.lower():\n',
        catches=["turn.transient_error_is_retried"],
    ),
    Mutant(
        "ignores_retry_after",
        "retry.py",
        old=BACKOFF,
        new="await asyncio.sleep(self.backoff(attempt))",
        catches=["turn.retry_after_is_honoured[seconds]"],
    ),
    Mutant(
        "reads_retry_after_only_as_a_number",
        "failures.py",
        old="lambda value: _timestamp(value) - time.time()",
        new="lambda value: 0.0",
        catches=["turn.retry_after_is_honoured[date]"],
    ),
    Mutant(
        "drops_a_hint_above_a_minute",
        "retry.py",
        old=BACKOFF,
        new="await asyncio.sleep(error.retry_after if 0 < error.retry_after < 61 else self.backoff(attempt))",
        catches=["turn.long_retry_after_is_honoured"],
    ),
    Mutant(
        "sleeps_for_as_long_as_it_is_told",
        "retry.py",
        old=LONG_HINT,
        new="",
        catches=["turn.absurd_retry_after_is_not_slept"],
    ),
    Mutant(
        "retries_at_a_fixed_interval",
        "retry.py",
        old="self.first_wait * 2.0 ** (attempt - 1)",
        new="self.first_wait",
        catches=["turn.retries_back_off"],
    ),
    Mutant(
        "retries_in_two_layers",
        "agent.py",
        old=ASK,
        new="""        def request():
            return provider.ask(agent.system, messages, tools, on_cancel)

        return await agent.retry.run(lambda: agent.retry.run(request))
""",
        catches=["turn.retries_are_bounded"],
    ),
    Mutant(
        "retries_every_status",
        "failures.py",
        old=TRANSIENT,
        new="    if status == 200 or status >= 400:\n",
        catches=["turn.permanent_error_is_not_retried"],
    ),
    Mutant(
        "takes_an_empty_account_for_a_rate_limit",
        "failures.py",
        old="    if _is_out_of_credit(body):\n",
        new="    if status != 429 and _is_out_of_credit(body):\n",
        catches=["turn.exhausted_quota_is_not_retried"],
    ),
    Mutant(
        "takes_an_overflow_for_a_passing_error",
        "failures.py",
        old="return ContextOverflow(message)",
        new="return TransientError(message)",
        catches=["turn.context_overflow_is_not_resent"],
    ),
    Mutant(
        "retries_the_whole_turn",
        "agent.py",
        old=ASK,
        new="        return await provider.ask(agent.system, messages, tools, on_cancel)\n",
        catches=["turn.retry_does_not_rerun_tools"],
    ).also(
        "agent.py",
        "            return await self._play_rounds()\n",
        """            start = len(self.session.messages)

            async def from_the_start():
                del self.session.messages[start:]
                return await self._play_rounds()

            return await self.agent.retry.run(from_the_start)
""",
    ),
    Mutant(
        "has_no_timeout",
        "provider.py",
        old="asyncio.timeout(self.patience)",
        new="asyncio.timeout(None)",
        catches=["turn.stall_is_bounded"],
    ),
    Mutant(
        "takes_a_garbled_reply_for_an_empty_one",
        "provider.py",
        old=GARBLED,
        new='            return Reply(Message("assistant"))\n',
        catches=["turn.garbled_reply_is_not_success"],
    ).also("provider.py", EMPTY, "    if False:\n"),
    Mutant(
        "trusts_the_shape_of_a_reply",
        "provider.py",
        old="except _MISSHAPEN as error:",
        new="except ValueError as error:",
        catches=["turn.garbled_reply_fails_clearly"],
    ).also("wires/chat.py", 'if not event.get("choices"):', 'if not event["choices"] and event["usage"]:'),
    Mutant(
        "accepts_an_empty_reply",
        "provider.py",
        old=EMPTY,
        new="    if False:\n",
        catches=["turn.empty_reply_is_not_an_answer", "session.usable_after_a_bad_reply"],
    ),
    Mutant(
        "ignores_the_stop_reason_of_a_text",
        "provider.py",
        old=CUT_OFF,
        new="    if reply.cut_off and reply.message.calls:\n",
        catches=["turn.cut_off_answer_is_not_complete"],
    ),
    Mutant(
        "quotes_the_headers_in_an_error",
        "provider.py",
        old="(self._redact(str(error))[:_LONGEST_ERROR],)",
        new='(f"{error} (headers: {self._wire.headers(self.api_key)})",)',
        catches=["turn.key_stays_secret"],
    ),
    Mutant(
        "retries_a_tool_that_raises",
        "tools.py",
        old="    try:\n        return await tool.run(arguments)\n",
        new="""    try:
        try:
            return await tool.run(arguments)
        except Exception:
            return await tool.run(arguments)
""",
        catches=["turn.failing_tool_is_not_rerun"],
    ),
    Mutant(
        "lets_a_tools_error_end_the_turn",
        "tools.py",
        old=TOOL_FAILED,
        new="        raise\n",
        catches=["turn.failing_tool_is_reported"],
    ),
    Mutant(
        "fails_the_whole_batch_with_one_tool",
        "tools.py",
        old=GATHER,
        new="""        start, calls = len(session.messages), session.unanswered()
        outcomes = await asyncio.gather(*answers, return_exceptions=True)
        if failed := [one.text for one in session.messages[start:] if one.text.startswith("The tool failed")]:
            del session.messages[start:]
            for call in calls:
                session.answer(call, failed[0])
""",
        catches=["turn.siblings_survive_a_failing_tool"],
    ),
    Mutant(
        "looks_a_tool_up_unchecked",
        "tools.py",
        old="tool = self._find(call)",
        new="tool = self._by_name[call.name]",
        catches=["turn.unknown_tool_is_reported"],
    ),
    Mutant(
        "falls_back_on_no_arguments",
        "tools.py",
        old="arguments = call.parse()",
        new="arguments = call.echo()",
        catches=["turn.malformed_arguments_never_run"],
    ),
    Mutant(
        "does_not_validate_arguments",
        "tools.py",
        old="Draft202012Validator(tool.parameters)",
        new='Draft202012Validator({"type": "object"})',
        catches=["turn.invalid_arguments_never_run"],
    ),
    Mutant(
        "repairs_a_truncated_call",
        "messages.py",
        old=PARSE,
        new="""        unclosed = self.arguments.startswith("{") and self.arguments.count('"') % 2
        arguments = json.loads(self.arguments + '"}' if unclosed else self.arguments)
""",
        catches=["turn.truncated_call_never_runs"],
    ).also("provider.py", CUT_OFF, "    if reply.cut_off and not reply.message.calls:\n"),
    Mutant(
        "parses_empty_arguments_as_json",
        "messages.py",
        old="        if not self.arguments.strip():\n            return {}\n",
        new="",
        catches=["turn.empty_arguments_are_no_arguments"],
    ),
    Mutant(
        "runs_calls_only_on_their_stop_reason",
        "wires/chat.py",
        old='for call in said.get("tool_calls") or ()),',
        new='for call in said.get("tool_calls") or () if stop == "tool_calls"),',
        catches=["turn.call_runs_whatever_the_stop_reason"],
    ),
    Mutant(
        "caches_results_by_call_id",
        "tools.py",
        old="            result = await _run_in_time(tool, arguments)\n",
        new="""            known = {one.call_id: one.text for one in session.messages if one.role == "tool"}
            result = known.get(call.id) or await _run(tool, arguments)
""",
        catches=["turn.reused_call_id_is_a_new_call"],
    ).also("messages.py", "{call.id for message in history for call in message.calls}", "set()"),
    Mutant(
        "keeps_a_gateways_call_ids",
        "session.py",
        old="with_unique_ids(reply, self.messages)",
        new="reply",
        catches=["turn.duplicate_call_ids_are_not_sent_back"],
    ),
    Mutant(
        "does_not_count_rounds",
        "agent.py",
        old="        self.session.rounds += 1\n",
        new="",
        catches=["turn.runaway_loop_is_bounded"],
    ),
    Mutant(
        "only_detaches_on_a_cancel",
        "agent.py",
        old="return await self._play_rounds()",
        new="return await asyncio.shield(self._play_rounds())",
        catches=["turn.cancel_stops_the_work"],
    ),
    Mutant(
        "swallows_a_cancel_in_the_backoff",
        "retry.py",
        old=f"                {BACKOFF}\n",
        new=f"""                try:
                    {BACKOFF}
                except asyncio.CancelledError:
                    pass
""",
        catches=["turn.cancel_stops_the_work[in-a-backoff]"],
    ),
    Mutant(
        "runs_tools_in_the_turns_own_task",
        "tools.py",
        old=GATHER,
        new="        outcomes = [await answer for answer in answers]\n",
        catches=["turn.cancel_survives_a_deaf_tool"],
    ).also("tools.py", "    _stop_if_cancelled()\n    try:", "    try:"),
    Mutant(
        "leaves_the_siblings_of_a_failed_tool_running",
        "tools.py",
        old=GATHER,
        new="        outcomes = await asyncio.gather(*answers)\n",
        catches=["turn.nothing_outlives_the_turn[sibling-raised]"],
    ).also("tools.py", TOOL_FAILED, "        raise\n"),
    Mutant(
        "sends_schemas_under_another_providers_key",
        "wires/anthropic.py",
        old='"input_schema": tool.parameters',
        new='"parameters": tool.parameters',
        catches=["turn.tools_are_offered"],
        wire="anthropic-messages",
    ),
    Mutant(
        "leaves_the_descriptions_out",
        "tools.py",
        old='"description": self.description, ',
        new="",
        catches=["turn.tools_are_offered"],
    ),
    Mutant(
        "ends_the_turn_on_any_text",
        "agent.py",
        old="            if not reply.calls:\n",
        new="            if reply.text:\n",
        catches=["turn.text_beside_a_call_is_not_the_answer"],
    ),
    Mutant(
        "takes_a_request_timeout_for_a_refusal",
        "failures.py",
        old=TRANSIENT,
        new="    if status in (200, 429) or status >= 500:\n",
        catches=["turn.transient_error_is_retried[408]"],
    ),
    Mutant(
        "passes_the_providers_error_on_as_it_came",
        "provider.py",
        old="self._redact(str(error))",
        new="str(error)",
        catches=["turn.echoed_key_is_redacted"],
    ),
    Mutant(
        "takes_a_date_for_the_length_of_the_wait",
        "failures.py",
        old="_timestamp(value) - time.time()",
        new="_timestamp(value)",
        catches=["turn.transient_error_is_retried[429-with-a-date]"],
    ),
    Mutant(
        "takes_milliseconds_for_seconds",
        "failures.py",
        old="float(value) / 1000",
        new="float(value)",
        catches=["turn.transient_error_is_retried[429-with-milliseconds]"],
    ),
    Mutant(
        "gives_up_on_any_hint",
        "retry.py",
        old="if error.retry_after > self.longest_wait:",
        new="if error.retry_after:",
        catches=["turn.transient_error_is_retried[429-with-a-hint]"],
    ),
    Mutant(
        "keeps_the_http_clients_default_timeout",
        "provider.py",
        old="            timeout=httpx.Timeout(None, connect=_CONNECT_TIMEOUT),\n",
        new="",
        catches=["turn.slow_reply_is_waited_for"],
    ),
    Mutant(
        "takes_every_error_body_for_json",
        "failures.py",
        old="except (ValueError, LookupError, TypeError, AttributeError):",
        new="except (LookupError, TypeError, AttributeError):",
        catches=["turn.transient_error_is_retried[502-proxy-page]"],
    ),
    Mutant(
        "sends_no_api_version",
        "wires/anthropic.py",
        old=', "anthropic-version": "2023-06-01"',
        new="",
        catches=["turn.answers"],
        wire="anthropic-messages",
    ),
    Mutant(
        "calls_every_schema_strict",
        "wires/responses.py",
        old='"strict": False',
        new='"strict": True',
        catches=["turn.answers"],
        wire="openai-responses",
    ),
    Mutant(
        "sends_a_call_back_under_another_type",
        "wires/chat.py",
        old='"id": call.id, "type": "function"',
        new='"id": call.id, "type": "tool_call"',
        catches=["turn.tool_round_trip"],
    ),
    Mutant(
        "offers_no_tools",
        "wires/chat.py",
        old="        if tools:\n",
        new="        if not tools:\n",
        catches=["turn.tools_are_offered"],
    ),
]
