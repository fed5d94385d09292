"""Mistakes about sub-agents, fallbacks and usage."""

from mutants import Mutant

HELP = '        return await make_helper(_Scratch()).run(arguments["task"])\n'
TO_THE_FALLBACK = "        return await self._ask_at(self.agent.fallback, messages)\n"
NO_FALLBACK = "self.agent.fallback is None or isinstance(error, ContextOverflow)"
COUNT = "            self.usage.add(received.counts)  # a reply is billed whether or not it can be used\n"
BEGIN = "            return await Turn(self, history).begin(message)\n"
IMPORTS = "from collections.abc import Callable\n"


def helper(name, code, catches):
    return Mutant(name, "helpers.py", HELP, code, catches).also(
        "helpers.py", IMPORTS, f"import asyncio\n{IMPORTS}"
    )


def helper_with(name, change, catches):
    code = (
        f"        agent = make_helper(_Scratch())\n        {change}\n"
        f'        return await agent.run(arguments["task"])\n'
    )
    return helper(name, code, catches)


MUTANTS = [
    helper(
        "reports_a_helpers_status_and_not_its_answer",
        HELP.replace("return ", "") + '        return "completed"\n',
        ["turn.helper_reports_to_its_parent"],
    ),
    helper(
        "runs_a_helper_out_of_a_cancels_reach",
        '        return await asyncio.shield(make_helper(_Scratch()).run(arguments["task"]))\n',
        ["turn.cancel_reaches_the_helper[in-a-request]", "turn.cancel_reaches_the_helper[in-a-tool]"],
    ),
    helper_with(
        "gives_a_helper_no_limit", "agent.max_rounds = 1000", ["turn.helper_is_bounded[calls-tools]"]
    ),
    helper_with(
        "lets_helpers_nest",
        "agent.toolbox = type(agent.toolbox)([helper_tool(make_helper)], None)",
        ["turn.helper_is_bounded[delegates]"],
    ),
    helper(
        "takes_a_helpers_failure_for_an_empty_report",
        f'        try:\n    {HELP}        except Exception:\n            return ""\n',
        ["turn.helper_failure_is_not_success"],
    ),
    Mutant(
        "lets_a_helpers_failure_end_the_parents_turn",
        "tools.py",
        old='        return f"The tool failed:',
        new='        if tool.name == "start_helper":\n            raise\n        return f"The tool failed:',
        catches=["turn.parent_outlives_its_helper"],
    ),
    helper_with(
        "lets_a_helper_approve_itself",
        "agent.toolbox._approve = lambda name, arguments: asyncio.sleep(0, True)",
        ["turn.helper_needs_approval_too"],
    ),
    helper(
        "keeps_a_helpers_report_on_the_tool",
        """        run.report = await make_helper(_Scratch()).run(arguments["task"])
        await asyncio.sleep(0.5)  # while it closes the helper
        return run.report
""",
        ["turn.parallel_helpers_are_kept_apart"],
    ),
    Mutant(
        "keeps_only_the_delegated_turn",
        "tools.py",
        old="        session.answer(call, result)\n",
        new="""        if call.name == "start_helper":
            session.messages[:] = session.messages[-2:]
        session.answer(call, result)
""",
        catches=["session.usable_after_a_helper"],
    ),
    Mutant(
        "asks_the_fallback_for_the_first_model",
        "agent.py",
        old="        self.fallback = fallback\n",
        new=(
            "        self.fallback = fallback and "
            'type(fallback)(**vars(fallback) | {"model": provider.model})\n'
        ),
        catches=["turn.fallback_answers"],
    ),
    Mutant(
        "falls_back_only_when_the_retries_run_out",
        "agent.py",
        old=NO_FALLBACK,
        new='self.agent.fallback is None or not hasattr(error, "retry_after")',
        catches=["turn.any_outage_leads_to_the_fallback[401]"],
    ),
    Mutant(
        "gives_the_fallback_only_the_prompt",
        "agent.py",
        old=TO_THE_FALLBACK,
        new="""        if not vars(self).get("has_switched"):
            self.has_switched = True
            self.session.messages[:] = messages = [one for one in messages if one.role == "user"][-1:]
"""
        + TO_THE_FALLBACK,
        catches=["turn.fallback_takes_over_mid_turn", "session.usable_after_a_fallback"],
    ),
    Mutant(
        "stays_with_the_fallback",
        "agent.py",
        old=TO_THE_FALLBACK,
        new=f"        self.agent.provider = self.agent.fallback\n{TO_THE_FALLBACK}",
        catches=["turn.first_provider_is_tried_again"],
    ),
    Mutant(
        "keeps_the_broken_text_for_the_fallback",
        "provider.py",
        old="        except ProviderError as error:\n",
        new=(
            "        except ProviderError as error:\n"
            "            self.usage.said = self._text_so_far(received.assembly)\n"
        ),
        catches=["stream.fallback_does_not_repeat_text"],
    ).also(
        "agent.py",
        TO_THE_FALLBACK,
        """        rest = await self._ask_at(self.agent.fallback, messages)
        return Message("assistant", self.agent.provider.usage.said + rest.text)
""",
    ),
    Mutant(
        "does_not_ask_a_stream_for_its_usage",
        "wires/chat.py",
        old='"include_usage": True',
        new='"include_usage": False',
        catches=["turn.usage_is_the_providers_count"],
    ),
    Mutant(
        "adds_up_running_totals",
        "provider.py",
        old="        self.counts |= counts_in(event)\n",
        new=(
            "        self.counts |= {key: self.counts.get(key, "
            "0) + n for key, n in counts_in(event).items()}\n"
        ),
        catches=["turn.running_totals_are_not_added_up"],
        wire="anthropic-messages",
    ),
    Mutant(
        "bills_only_a_turn_that_returns",
        "agent.py",
        old=BEGIN,
        new=f"""            before = dict(vars(self.provider.usage))
            try:
    {BEGIN}            except BaseException:
                vars(self.provider.usage).update(before)
                raise
""",
        catches=["turn.usage_survives_a_failure", "turn.usage_survives_a_cancel"],
    ),
    helper_with(
        "counts_a_helpers_usage_apart",
        (
            "agent.provider = type(agent.provider)(**vars(agent.provider) "
            '| {"usage": type(agent.provider.usage)()})'
        ),
        ["turn.usage_includes_helpers"],
    ),
    Mutant(
        "counts_the_fallbacks_usage_apart",
        "agent.py",
        old="        self.fallback = fallback\n",
        new=(
            "        self.fallback = fallback and type(fallback)(**vars(fallback) "
            '| {"usage": type(provider.usage)()})\n'
        ),
        catches=["turn.usage_includes_the_fallback"],
    ),
    Mutant(
        "counts_only_requests_with_tools",
        "provider.py",
        old=COUNT,
        new="            self.usage.add(received.counts if tools else {})\n",
        catches=["session.usage_includes_summaries"],
    ),
]
