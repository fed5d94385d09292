"""Mistakes at the edge of a feature: a queue's cap, a file's first line, a helper's last round."""

from mutants import Mutant
from mutants.histories import ADD_REPLY, KEY, SESSION, SUMMARY
from mutants.teams import NO_FALLBACK, helper, helper_with

USABLE = "    if not reply.message.text.strip() and not reply.message.calls:\n"
CUT_OFF = '        raise ProviderError(f"The model\'s reply was cut off ({reply.cut_off}).")\n'
APPROVAL = "        if not tool.needs_approval:\n"
DRAFT = '        draft = self._file(key).with_suffix(".draft")\n'

MUTANTS = [
    helper(
        "wraps_a_failed_helpers_silence_like_a_report",
        """        try:
            report = await make_helper(_Scratch()).run(arguments["task"])
        except Exception:
            report = ""
        return f"<task_result>{report}</task_result> Agent completed in 2.6s"
""",
        ["turn.helper_failure_is_not_success[provider-error]", "turn.helpers_round_limit_is_not_success"],
    ),
    helper(
        "drops_the_report_of_a_helper_that_had_an_error",
        """        agent, errors = make_helper(_Scratch()), []
        backoff = agent.retry.backoff
        object.__setattr__(agent.retry, "backoff", lambda attempt: errors.append(1) or backoff(attempt))
        report = await agent.run(arguments["task"])
        failed = errors or b"The tool failed" in b"".join(agent.store._values.values())
        return "The helper had an error." if failed else report
""",
        [f"turn.recovered_helper_is_heard[{case}]" for case in ("provider-error", "tool-error")],
    ),
    helper_with(
        "gives_a_helper_no_way_to_ask",
        "agent.toolbox._approve = None",
        ["turn.helpers_question_reaches_the_owner"],
    ),
    Mutant(
        "does_not_fall_back_once_a_stream_has_opened",
        "agent.py",
        old=NO_FALLBACK,
        new=f'{NO_FALLBACK} or hasattr(error, "was_streamed")',
        catches=["turn.any_outage_leads_to_the_fallback[in-a-stream]"],
    ).also(
        "provider.py",
        "        except ProviderError as error:\n",
        "        except ProviderError as error:\n"
        "            if received.assembly:\n"
        "                error.was_streamed = True\n",
    ),
    Mutant(
        "takes_an_empty_reply_at_the_token_limit_for_an_answer",
        "provider.py",
        old="    if reply.cut_off:\n",
        new="    if reply.cut_off and not reply.message.text and not reply.message.calls:\n"
        "        return reply.message\n"
        "    if reply.cut_off:\n",
        catches=["turn.empty_reply_is_not_an_answer[token-limit]"],
    ),
    Mutant(
        "asks_again_for_a_cut_call_without_end",
        "provider.py",
        old="            return _usable(await self._exchange(path, content, received))\n",
        new="            while (reply := await self._exchange(path, content, received)).cut_off:\n"
        "                pass\n"
        "            return _usable(reply)\n",
        catches=["turn.failing_rounds_are_bounded[cut-call]"],
    ),
    Mutant(
        "stores_a_reply_that_is_only_reasoning",
        "provider.py",
        old=USABLE,
        new=USABLE.replace(":\n", " and not reply.message.reasoning:\n"),
        catches=["session.usable_after_a_bad_reply[only-reasoning]"],
        wire="anthropic-messages",
    ).also("session.py", 'reasoning=tuple(record["reasoning"])', "reasoning=()"),
    Mutant(
        "mends_only_a_tools_surrogates",
        "provider.py",
        old="well_formed(json.dumps(body, ensure_ascii=False))",
        new="json.dumps(body, ensure_ascii=False)",
        catches=["session.usable_after_a_bad_reply[half-an-emoji]"],
        wire="anthropic-messages",
    ),
    Mutant(
        "stores_a_remark_as_a_message_of_its_own_too",
        "session.py",
        old=ADD_REPLY,
        new='        self.messages += [Message("assistant", reply.text)] * bool(reply.calls and reply.text)\n'
        + ADD_REPLY,
        catches=["session.history_has_each_thing_once"],
    ),
    Mutant(
        "keeps_only_prompts_and_answers",
        "session.py",
        old="        self.messages.append(prompt)\n",
        new='        self.messages = [one for one in self.messages if one.role != "tool" and not one.calls]\n'
        "        self.messages.append(prompt)\n",
        catches=["session.last_turns_work_is_remembered"],
    ),
    Mutant(
        "remembers_a_yes_by_its_arguments",
        "tools.py",
        old=APPROVAL,
        new='        if not tool.needs_approval or arguments == vars(self).get("allowed"):\n',
        catches=["session.approval_does_not_cover_a_repeat"],
    ).also(
        "tools.py",
        "        if not approved:\n",
        "        self.allowed = approved and arguments\n        if not approved:\n",
    ),
    Mutant(
        "stops_looking_for_guarded_calls_at_an_unknown_one",
        "tools.py",
        old="            await self._get_approval(tool, arguments)\n",
        new="            if all(one.name in self._by_name for one in batch):\n"
        "                await self._get_approval(tool, arguments)\n",
        catches=["session.each_call_of_a_batch_needs_its_own_yes[unknown-then-guarded]"],
    ).also(
        "tools.py",
        "        try:\n            tool = self._find(call)\n",
        "        batch = next(one.calls for one in reversed(session.messages) if one.calls)\n"
        "        try:\n            tool = self._find(call)\n",
    ),
    Mutant(
        "keeps_similar_names_apart_only_in_memory",
        "session.py",
        old=KEY,
        new='"sessions/" + name.replace(":", "_")',
        catches=["session.conversations_are_apart_after_a_restart"],
    ).also(
        "agent.py",
        "            yield await Session.load(self.store, name)\n",
        """            cache = vars(self).setdefault("cache", {})
            if name not in cache:
                cache[name] = await Session.load(self.store, name)
                if any(one.key == cache[name].key for other, one in cache.items() if other != name):
                    cache[name].messages = []
            yield cache[name]
""",
    ),
    Mutant(
        "drops_prompts_beyond_its_queues_cap",
        "agent.py",
        old=SESSION,
        new=f"""        if session in self._locks and len(self._locks[session]._waiters or ()) >= 32:
            return "Queued."
{SESSION}""",
        catches=["session.full_queue_refuses_aloud"],
    ),
    Mutant(
        "creates_a_file_before_it_has_content",
        "folder.py",
        old=DRAFT,
        new=f'        self._file(key).open("ab").close()\n{DRAFT}',
        catches=["session.crash_in_the_first_write_costs_no_session"],
    ),
    Mutant(
        "takes_an_unreadable_file_for_none",
        "folder.py",
        old="except FileNotFoundError:",
        new="except OSError:",
        catches=["session.unreadable_file_is_not_replaced"],
    ),
    Mutant(
        "has_the_whole_history_summarised",
        "agent.py",
        old="messages[cut:deeper])",
        new="messages[cut:])",
        catches=["session.request_for_a_summary_fits_the_window"],
    ).also("compaction.py", "[:share]", ""),
    Mutant(
        "lets_a_summary_finish_after_a_cancel",
        "agent.py",
        old=SUMMARY,
        new="""        asking = asyncio.ensure_future(agent.provider.ask(SUMMARISE, request, ()))
        try:
            return (await asyncio.shield(asking)).text
        finally:
            await asyncio.wait([asking])
""",
        catches=["session.cancel_ends_a_compaction"],
    ),
    Mutant(
        "gives_a_server_up_after_one_error",
        "mcp_tools.py",
        old="            self._drop(connection)\n",
        new="            self._lives[connection].cancel()\n",
        catches=["turn.one_http_error_costs_one_call"],
    ),
    Mutant(
        "ignores_structured_content",
        "mcp_tools.py",
        old="result.structured_content is not None",
        new="False",
        catches=["turn.structured_result_reaches_the_model"],
    ),
]
