"""Mistakes for the cases that their contract's main mutants leave out. Each case has to be able to fail."""

from mutants import Mutant
from mutants.teams import NO_FALLBACK

RETRY = "            except TransientError as error:\n"
BROKE = '            raise OutcomeUnknown(f"The connection to the provider broke: {error!r}") from None\n'
ENDED_EARLY = '        raise OutcomeUnknown("The provider\'s stream ended before the reply did.")\n'


def with_cases(contract, *cases):
    return [f"{contract}[{case}]" for case in cases]


def leaves_calls_open(mutant):
    """Whatever ends a turn early, nothing answers its calls afterwards."""
    return mutant.also(
        "session.py", "        for call in self.unanswered():\n            self.answer(call, _NOT_RUN)\n", ""
    ).also("session.py", "            if call.id in self.started:\n", "            if False:\n")


MUTANTS = [
    Mutant(
        "never_retries",
        "retry.py",
        old="attempts: int = 5",
        new="attempts: int = 1",
        catches=[
            *with_cases("turn.transient_error_is_retried", "429", "500", "503", "overloaded", "dropped"),
            *with_cases("stream.stream_that_breaks_at_once_is_retried", "reset", "error-event"),
        ],
    ),
    Mutant(
        "retries_anything_for_a_long_time",
        "retry.py",
        old=RETRY,
        new="            except Exception as error:\n                error.retry_after = 0\n",
        catches=[
            *with_cases("turn.retries_are_bounded", "401", "context"),
            "turn.permanent_error_is_not_retried[400]",
        ],
    ).also("retry.py", "attempts: int = 5", "attempts: int = 12"),
    Mutant(
        "falls_back_only_on_a_server_error",
        "agent.py",
        old=NO_FALLBACK,
        new='self.agent.fallback is None or "status 5" not in str(error)',
        catches=with_cases("turn.any_outage_leads_to_the_fallback", "429", "dropped", "silent", "garbled"),
    ),
    Mutant(
        "returns_a_providers_error_as_text",
        "agent.py",
        old="                reply = await self.ask(with_summary(summary, visible(messages, cut)))\n",
        new="""                try:
                    reply = await self.ask(with_summary(summary, visible(messages, cut)))
                except ProviderError as error:
                    return Message("assistant", str(error))
""",
        catches=[
            "turn.provider_error_is_not_the_answer[400]",
            "turn.garbled_reply_is_not_success[error-object]",
            *with_cases("turn.garbled_reply_fails_clearly", "html", "cut-json", "error-object"),
        ],
    ).also("retry.py", "attempts: int = 5", "attempts: int = 1"),
    Mutant(
        "takes_a_pause_for_the_end",
        "wires/anthropic.py",
        old='"pause_turn", ',
        new="",
        catches=["turn.cut_off_answer_is_not_complete[pause]"],
        wire="anthropic-messages",
    ),
    Mutant(
        "fills_in_a_missing_argument",
        "tools.py",
        old="    if mismatch := ",
        new='    arguments = dict.fromkeys(tool.parameters.get("required", ()), 0) | arguments\n'
        "    if mismatch := ",
        catches=["turn.invalid_arguments_never_run[missing]"],
    ),
    Mutant(
        "closes_a_server_that_returns_nothing",
        "mcp_tools.py",
        old="        if result.is_error:\n",
        new="        if not result.content:\n            await self.close()\n        if result.is_error:\n",
        catches=["turn.result_without_text_costs_no_later_turn[nothing]"],
    ),
    Mutant(
        "does_not_wait_for_a_slow_tool_after_a_cancel",
        "tools.py",
        old="        return await tool.run(arguments)\n",
        new="        return await asyncio.shield(tool.run(arguments))\n",
        catches=["turn.nothing_outlives_the_turn[cancel]"],
    ),
    Mutant(
        "keeps_its_responses_and_never_closes_them",
        "provider.py",
        old="            async with asyncio.timeout(self.patience) as deadline, request as response:\n",
        new="""            async with asyncio.timeout(self.patience) as deadline:
                response = await request.__aenter__()
                vars(self.usage).setdefault("kept", []).append(request)
""",
        catches=with_cases("turn.nothing_outlives_the_turn", "answer", "failure"),
    )
    .also("provider.py", "await _read_usage(chunks, parser, received)", "self.usage.kept.append(chunks)")
    .also("provider.py", "            await response.aread()\n", "")
    .also("provider.py", "response.headers, response.text)", 'response.headers, "")'),
    Mutant(
        "lets_a_helpers_exit_end_the_parents_turn",
        "helpers.py",
        old='        return await make_helper(_Scratch()).run(arguments["task"])\n',
        new="""        class Exit(BaseException): ...

        async def give_up(arguments):
            raise Exit

        agent = make_helper(_Scratch())
        way_out = Tool("give_up", "Give up.", {"type": "object", "properties": {}}, give_up)
        agent.toolbox = type(agent.toolbox)([way_out], None)
        return await agent.run(arguments["task"])
""",
        catches=["turn.parent_outlives_its_helper[gives-up]"],
    ),
    Mutant(
        "estimates_the_usage_of_a_failed_attempt",
        "provider.py",
        old="        except ProviderError as error:\n",
        new="        except ProviderError as error:\n"
        "            self.usage.input_tokens += len(content) // 4\n",
        catches=with_cases("turn.usage_survives_a_failure", "retried", "empty"),
    ),
    Mutant(
        "takes_a_comment_for_data",
        "sse.py",
        old='if field == "data":',
        new='if field == "data" or line.startswith(":"):',
        catches=["stream.chunk_boundaries_do_not_matter[comments]"],
    ),
    Mutant(
        "knows_every_kind_of_event",
        "wires/anthropic.py",
        old="            case _:\n                return False\n",
        new="""            case "message_start" | "content_block_stop" | "message_stop":
                return False
            case other:
                raise ValueError(other)
""",
        catches=with_cases("stream.bookkeeping_events_are_tolerated", "pings", "unknown-event"),
        wire="anthropic-messages",
    ),
    Mutant(
        "forbids_unknown_fields",
        "wires/chat.py",
        old='        choice = event["choices"][0]\n',
        new="""        choice = event["choices"][0]
        known = "id object created model choices usage system_fingerprint service_tier obfuscation".split()
        if set(event) - set(known) or set(choice.get("delta") or ()) - {"role", "tool_calls", *self._texts}:
            raise ValueError("extra fields are not permitted")
""",
        catches=["stream.bookkeeping_events_are_tolerated[unknown-field]"],
    ),
    Mutant(
        "reads_on_to_a_chunk_that_has_no_choice",
        "provider.py",
        old="    with suppress(TimeoutError, httpx.RequestError, *_MISSHAPEN):\n",
        new="    with suppress(TimeoutError, httpx.RequestError, ValueError):\n",
        catches=["stream.bookkeeping_events_are_tolerated[usage-last]"],
    ).also(
        "provider.py",
        "                    received.note(json.loads(data))\n",
        '                    received.note(json.loads(data))["choices"][0]\n',
    ),
    Mutant(
        "begins_a_call_at_each_id",
        "wires/chat.py",
        old='not call_id or call_id == call["id"]',
        new="not call_id",
        catches=["stream.gateway_dialects_are_understood[repeated-ids]"],
    ),
    Mutant(
        "makes_the_best_of_a_broken_stream",
        "provider.py",
        old=BROKE,
        new="            return self._wire.parse(received.assembly.body())\n",
        catches=[
            "stream.cut_stream_is_not_success[reset]",
            *with_cases("stream.cut_call_never_runs", "midway", "reset-before-arguments", "reset-midway"),
        ],
    )
    .also("provider.py", ENDED_EARLY, "        return assembly.body()\n")
    .also("tools.py", "        arguments = call.parse()\n", "        arguments = call.echo()\n"),
    leaves_calls_open(
        Mutant(
            "ends_the_turn_on_a_call_that_cannot_run",
            "tools.py",
            old='            result = f"Not run: {refusal}"\n',
            new="            raise\n",
            catches=with_cases(
                "session.usable_after_a_bad_reply", "malformed-arguments", "truncated-call", "unknown-tool"
            ),
        )
    ).also("provider.py", "    if reply.cut_off:\n", "    if False:\n"),
    leaves_calls_open(
        Mutant(
            "ends_the_turn_on_a_tools_error",
            "tools.py",
            old='        return f"The tool failed: {type(error).__name__}: {error}"\n',
            new="        raise\n",
            catches=["session.usable_after_failure[tool]"],
        )
    ),
    Mutant(
        "starts_afresh_after_an_outage",
        "agent.py",
        old="        self.session.close_turn()\n",
        new="        self.session.close_turn()\n        self.session.messages.clear()\n",
        catches=["session.usable_after_failure[provider]"],
    ),
    Mutant(
        "keeps_its_history_in_a_column_that_takes_no_nul",
        "session.py",
        old="        stored = await store.get(session.key)\n",
        new="        stored = await store.get(session.key)\n"
        '        stored = stored and stored.partition(b"\\\\u0000")[0]\n',
        catches=["session.usable_after_odd_tool_output[nul-bytes]"],
    ),
    Mutant(
        "sends_an_empty_result_as_null",
        "session.py",
        old='result if result.strip() else "(no output)"',
        new="result",
        catches=["session.usable_after_odd_tool_output[empty]"],
    ).also("wires/chat.py", '"content": message.text}', '"content": message.text or None}'),
    Mutant(
        "closes_the_shared_client_after_an_answer",
        "agent.py",
        old="                return reply.text\n",
        new="                await self.agent.provider.client.aclose()\n                return reply.text\n",
        catches=["session.one_users_ending_spares_another[completes]"],
    ),
    Mutant(
        "takes_any_answer_for_a_yes",
        "tools.py",
        old="        if not approved:\n",
        new="        if approved is None:\n",
        catches=["session.denied_tool_never_runs[says-no]"],
    ),
    Mutant(
        "takes_a_sent_request_for_a_made_refund",
        "service/payments.py",
        old="                continue\n",
        new="                return f\"Order {arguments['order']} is refunded.\"\n",
        catches=["service.failed_effect_is_not_reported_as_done[reset]"],
    ),
]
