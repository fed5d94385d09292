"""Mistakes from public bug reports."""

from mutants import Mutant

NEXT_REPLY = "            reply = await self.next_reply()\n"
BEGINS = "            return await Turn(self, history).begin(message)\n"
SUMMARISES = "                    summary = await self._summarise(summary, messages[cut:deeper])\n"
KEEPS_THE_CUT = "self.session.cut, self.session.summary = cut, summary"

MUTANTS = [
    Mutant(
        "lets_its_own_timeout_escape",
        "provider.py",
        'raise OutcomeUnknown(f"The provider sent no content for {self.patience:g} s.") from None',
        "raise",
        ["turn.timed_out_request_is_retried"],
    ),
    Mutant(
        "spends_its_rounds_on_useless_replies",
        "agent.py",
        NEXT_REPLY,
        "            try:\n"
        "                reply = await self.next_reply()\n"
        "            except ProviderError as error:\n"
        "                if 'is empty' in str(error) or 'cut off' in str(error):\n"
        "                    continue\n"
        "                raise\n",
        ["turn.useless_replies_are_given_up[empty]", "turn.useless_replies_are_given_up[all-spent]"],
    ),
    Mutant(
        "does_not_count_a_repeat",
        "agent.py",
        NEXT_REPLY,
        NEXT_REPLY + "            said = [(one.name, one.arguments) for one in reply.calls]\n"
        "            if said and said == getattr(self, 'said', None):\n"
        "                session.rounds -= 1\n"
        "                continue\n"
        "            self.said = said\n",
        ["turn.repeated_call_is_bounded"],
    ),
    Mutant(
        "tells_only_the_kind_of_a_tool_error",
        "tools.py",
        "{type(error).__name__}: {error}",
        "{type(error).__name__}",
        ["turn.tool_error_says_why"],
    ),
    Mutant(
        "sends_malformed_arguments_back",
        "wires/chat.py",
        "json.dumps(call.echo(), ensure_ascii=False)",
        "call.arguments",
        ["turn.malformed_arguments_are_not_sent_back"],
    ),
    Mutant(
        "keeps_the_instructions_with_the_summary",
        "agent.py",
        "provider.ask(agent.system, messages,",
        "provider.ask(agent.system * (1 + messages[0].text.startswith('So far')), messages,",
        ["session.compaction_repeats_no_instructions"],
    ),
    Mutant(
        "cuts_before_the_summary_is_there",
        "agent.py",
        SUMMARISES,
        "                    job = asyncio.create_task(self._summarise(summary, messages[cut:deeper]))\n"
        "                    job.add_done_callback(lambda t: setattr(self.session, 'summary', t.result()))\n",
        ["session.nothing_is_dropped_before_its_summary"],
    ).also("agent.py", KEEPS_THE_CUT, "self.session.cut = cut"),
    Mutant(
        "is_ready_before_the_turn_has_stopped",
        "agent.py",
        BEGINS,
        "            work = asyncio.create_task(Turn(self, history).begin(message))\n"
        "            try:\n"
        "                return await asyncio.shield(work)\n"
        "            finally:\n"
        "                work.cancel()\n",
        ["session.prompt_right_after_a_cancel_is_kept"],
    ),
    Mutant(
        "counts_a_cached_reply_again",
        "provider.py",
        "            return _usable(await self._exchange(path, content, received))\n",
        "            cache = vars(self.client).setdefault('cache', {})\n"
        "            if content not in cache:\n"
        "                cache[content] = _usable(await self._exchange(path, content, received)), received\n"
        "            message, received = cache[content]\n"
        "            return message\n",
        ["session.repeated_prompt_counts_what_it_cost"],
    ),
]
