"""Mistakes that show where a trouble meets an activity."""

from dataclasses import replace

from agentcontracts_suites.cross import SUITE

from . import Mutant, caller, depth, edges, histories, session, stream, turn

_KNOWN = {
    one.name: one
    for module in (caller, depth, edges, histories, session, stream, turn)
    for one in module.MUTANTS
}
_MET_AGAIN = {
    "retries_the_whole_turn": "passing_error[tool-rounds]",
    "starts_the_turn_again_after_a_400": "refused_request[parallel-calls]",
    "starts_the_turn_again_when_the_retries_run_out": "outage[parallel-calls]",
    "stores_a_reply_that_is_only_reasoning": "no_answer[tool-rounds]",
    "stores_a_call_with_no_name": "bad_call[approvals]",
    "starts_tools_as_their_calls_stream_in": "broken_stream[parallel-calls]",
    "appends_fragments_to_the_latest_call": "dialect[parallel-calls]",
    "retries_a_tool_that_raises": "failed_tool[sub-agent]",
    "retries_an_append": "failed_write[approvals]",
    "drops_a_prompt_while_busy": "second_prompt[compaction]",
    "saves_a_cancelled_call_without_a_result": "cancel[approvals]",
    "repairs_the_history_only_when_a_turn_ends": "crash[second-user]",
    "takes_the_callers_error_for_the_tools": "failing_caller[tool-rounds]",
}
"""Each has a contract of its own, and is found in another activity too."""

MUTANTS = [
    Mutant(
        "keeps_a_yes_under_the_id_of_its_call",
        "tools.py",
        "            await self._get_approval(tool, arguments)\n",
        '            approved = vars(self).setdefault("approved", set())\n'
        "            if (session.key, call.id, call.name) not in approved:\n"
        "                await self._get_approval(tool, arguments)\n"
        "                approved.add((session.key, call.id, call.name))\n",
        catches=["cross.reused_ids[approvals]"],
    ).also("session.py", "with_unique_ids(reply, self.messages)", "reply"),
    Mutant(
        "clears_its_record_and_then_writes_it_anew",
        "session.py",
        "            await self.store.put(self.key, json.dumps(self._record()).encode())\n",
        "            kept, self.messages = self.messages, []\n"
        "            await asyncio.sleep(0)\n"
        "            self.messages[:0] = kept\n"
        "            await self.store.put(self.key, json.dumps(self._record()).encode())\n",
        catches=["cross.cancel_at_an_await[answer]"],
    ),
    Mutant(
        "starts_a_slow_tool_a_second_time",
        "tools.py",
        "        return await tool.run(arguments)\n",
        "        first = asyncio.ensure_future(tool.run(arguments))\n"
        "        done, _ = await asyncio.wait([first], timeout=45)\n"
        "        return await (first if done else tool.run(arguments))\n",
        catches=["cross.slow_step[tool-rounds]"],
    ),
    Mutant(
        "drops_old_messages_before_it_has_their_summary",
        "agent.py",
        "                summary = await self._summarise(session.summary, old)\n",
        "                old, session.cut = session.messages[session.cut : -1], len(session.messages) - 1\n"
        "                summary = await self._summarise(session.summary, old)\n",
        catches=[f"cross.{name}[summarising]" for name in ("cancel", "outage")],
    ),
    Mutant(
        "has_room_for_one_summary",
        "agent.py",
        "            with suppress(ProviderError):\n",
        '            if session.summary:\n                raise OSError("The key exists already.")\n'
        "            with suppress(ProviderError):\n",
        catches=[
            f"{name}[summarising]" for name, one in SUITE.contracts.items() if "summarising" in one.cases
        ],
    ),
    replace(
        _KNOWN["keeps_the_last_so_many_messages"],
        name="keeps_the_last_two_messages",
        new="reply = await self.ask(messages[-2:] if cut else messages)",
        catches=["cross.overflow[parallel-calls]"],
    ),
    Mutant(
        "has_room_for_three_prompts",
        "session.py",
        "        self.messages.append(prompt)\n",
        '        if sum(message.role == "user" for message in self.messages) >= 3:\n'
        '            raise OSError("The value is too long for its column.")\n'
        "        self.messages.append(prompt)\n",
        catches=[f"{name}[parallel-calls]" for name in SUITE.contracts],
    ),
    Mutant(
        "stores_whatever_came_before_the_limit",
        "provider.py",
        """        raise ProviderError(f"The model's reply was cut off ({reply.cut_off}).")\n""",
        "        return reply.message\n",
        catches=["cross.cut_off[tool-rounds]"],
        wire="anthropic-messages",
    ).also("session.py", 'reasoning=tuple(record["reasoning"])', "reasoning=()"),
    *(
        replace(_KNOWN[name], name=f"{name}_meanwhile", catches=[f"cross.{case}"])
        for name, case in _MET_AGAIN.items()
    ),
]
