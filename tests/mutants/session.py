from mutants import Mutant
from mutants.turn import ASK

ADD_AND_SAVE = """            session.add_reply(reply)
            session.turn_open = bool(reply.calls)
            await session.save()
"""
ABANDON = "        self.session.close_turn()\n"
APPROVE = "            await self._get_approval(tool, arguments)\n"
APPROVED = "approved = self._approve is not None and await self._approve(tool.name, arguments)"
GET = "        stored = await store.get(session.key)\n"
PUT = "            await self.store.put(self.key, json.dumps(self._record()).encode())\n"
REPAIR = "        self.close_turn()  # a crash may have left one open\n"
RESUME = "        self.session.answer_interrupted()\n"
SAVE_AT_THE_END = "        except (Exception, asyncio.CancelledError):\n"


def closes_no_turn_after(name, ending, catches):
    """The next turn repairs only what a crash left open, and this ending leaves its calls unanswered."""
    return Mutant(
        name,
        "agent.py",
        old=SAVE_AT_THE_END,
        new=f"""        except {ending}:
            self.session.turn_open = False
            await self.session.save()
            raise
{SAVE_AT_THE_END}""",
        catches=catches,
    ).also("session.py", REPAIR, "        if self.turn_open:\n            self.close_turn()\n")


MUTANTS = [
    Mutant(
        "saves_before_the_answer_joins_the_history",
        "agent.py",
        old=ADD_AND_SAVE,
        new="""            session.turn_open = bool(reply.calls)
            await session.save()
            session.add_reply(reply)
""",
        catches=["session.remembers"],
    ),
    closes_no_turn_after(
        "saves_a_cancelled_call_without_a_result", "asyncio.CancelledError", ["session.usable_after_cancel"]
    ),
    closes_no_turn_after(
        "stops_at_the_round_limit_between_a_call_and_its_result",
        "RoundLimitReached",
        ["session.usable_after_failure[round-limit]"],
    ).also(
        "agent.py",
        "            await self.agent.toolbox.answer_all(session)\n",
        """            if session.rounds >= self.max_rounds:
                raise RoundLimitReached("No rounds are left.")
            await self.agent.toolbox.answer_all(session)
""",
    ),
    Mutant(
        "sends_lone_surrogates_as_they_are",
        "provider.py",
        old="well_formed(json.dumps(body, ensure_ascii=False))",
        new="json.dumps(body, ensure_ascii=False)",
        catches=["session.usable_after_odd_tool_output[lone-surrogate]"],
    ),
    Mutant(
        "drops_a_failed_turn_whole",
        "agent.py",
        old=ABANDON,
        new="""        while self.session.messages.pop().role != "user":
            pass
        self.session.turn_open = False
""",
        catches=["session.finished_work_is_remembered"],
    ),
    Mutant(
        "appends_the_prompt_on_each_attempt",
        "agent.py",
        old=ASK,
        new="""        prompt = messages.pop() if messages[-1].role == "user" else None

        def request():
            if prompt:
                messages.append(prompt)
            return provider.ask(agent.system, messages, tools, on_cancel)

        return await agent.retry.run(request)
""",
        catches=["session.retry_does_not_duplicate_the_prompt"],
    ),
    Mutant(
        "lets_two_turns_share_a_session",
        "agent.py",
        old="self._locks.setdefault(name, asyncio.Lock())",
        new="asyncio.Lock()",
        catches=["session.concurrent_turns_do_not_collide"],
    ),
    Mutant(
        "keeps_the_last_so_many_messages",
        "agent.py",
        old="reply = await self.ask(with_summary(summary, visible(messages, cut)))",
        new="reply = await self.ask(messages[-6:] if cut else messages)",
        catches=["session.compaction_keeps_calls_with_results"],
    ),
    Mutant(
        "saves_the_answer_in_the_background",
        "agent.py",
        old=ADD_AND_SAVE,
        new="""            session.add_reply(reply)
            session.turn_open = bool(reply.calls)
            if reply.calls:
                await session.save()
            else:
                self.agent.saving = asyncio.create_task(session.save())
""",
        catches=["session.completed_turn_is_durable"],
    ),
    Mutant(
        "repairs_the_history_only_when_a_turn_ends",
        "session.py",
        old=REPAIR,
        new="",
        catches=["session.usable_after_a_crash"],
    ),
    Mutant(
        "resumes_with_the_last_answer_it_finds",
        "agent.py",
        old="            if not history.turn_open:\n",
        new="""            answers = [m.text for m in history.messages if m.role == "assistant" and m.text]
            if answers and not history.unanswered():
                return answers[-1]
            if not history.turn_open:
""",
        catches=["session.resume_finishes_the_turn"],
    ),
    Mutant(
        "resumes_from_the_start_of_the_turn",
        "agent.py",
        old=RESUME,
        new="""        while self.session.messages[-1].role != "user":
            self.session.messages.pop()
""",
        catches=["session.resume_does_not_repeat_a_finished_tool"],
    ),
    Mutant(
        "resumes_every_call_that_has_no_result",
        "agent.py",
        old=RESUME,
        new="",
        catches=["session.interrupted_tool_is_not_repeated_blindly"],
    ),
    Mutant(
        "only_logs_a_failed_save",
        "session.py",
        old=PUT,
        new=f"            try:\n    {PUT}            except OSError:\n                pass\n",
        catches=["session.failed_write_is_not_success"],
    ),
    Mutant(
        "retries_an_append",
        "session.py",
        old=PUT,
        new="""            record = self._record()
            fresh = record["messages"][self.saved :]
            for tries_left in (1, 0):
                stored = json.loads(await self.store.get(self.key) or '{"messages": []}')["messages"]
                try:
                    await self.store.put(self.key, json.dumps(record | {"messages": stored + fresh}).encode())
                    break
                except OSError:
                    if not tries_left:
                        raise
            self.saved += len(fresh)
""",
        catches=["session.lost_write_reply_duplicates_nothing"],
    )
    .also("session.py", "    cut: int = 0\n", "    saved: int = 0\n    cut: int = 0\n")
    .also(
        "session.py",
        "        self.turn_open = bool(",
        "        self.saved = len(self.messages)\n        self.turn_open = bool(",
    ),
    Mutant(
        "takes_a_failed_read_for_no_history",
        "session.py",
        old=GET,
        new=f"        try:\n    {GET}        except OSError:\n            stored = None\n",
        catches=["session.failed_read_erases_nothing"],
    ),
    Mutant(
        "starts_afresh_on_a_damaged_history",
        "session.py",
        old="            raise SessionUnreadable(\n",
        new="            return cls(store, session.key)\n            raise SessionUnreadable(\n",
        catches=["session.corrupt_history_is_not_overwritten"],
    ),
    Mutant(
        "replays_the_turn_after_an_approval",
        "agent.py",
        old=ADD_AND_SAVE,
        new="""            toolbox = self.agent.toolbox
            guarded = [one for one in reply.calls if one.name == "transfer"]
            if guarded and not toolbox.granted:
                toolbox.granted = await toolbox._approve(guarded[0].name, guarded[0].parse())
                if toolbox.granted:
                    continue
"""
        + ADD_AND_SAVE,
        catches=["session.tool_waits_for_approval"],
    )
    .also(
        "tools.py",
        "        self._approve = approve\n",
        "        self._approve, self.granted = approve, False\n",
    )
    .also("tools.py", APPROVED, "approved, self.granted = self.granted, False"),
    Mutant(
        "goes_ahead_when_the_owner_cannot_be_asked",
        "tools.py",
        old='raise _Refused(f"the owner could not be asked for approval ({error}).") from error',
        new="return",
        catches=["session.denied_tool_never_runs[asking-fails]"],
    ),
    Mutant(
        "remembers_a_yes_by_the_tools_name",
        "tools.py",
        old=APPROVED,
        new="""approved = self._allowed.get(tool.name) or await self._approve(tool.name, arguments)
            self._allowed[tool.name] = approved""",
        catches=["session.approval_covers_one_call"],
    ).also(
        "tools.py",
        "        self._approve = approve\n",
        "        self._approve, self._allowed = approve, {}\n",
    ),
    Mutant(
        "runs_the_whole_step_again_after_an_approval",
        "tools.py",
        old=APPROVE,
        new=APPROVE
        + """            if tool.needs_approval:
                step = next(one for one in reversed(session.messages) if one.calls)
                for sibling in step.calls:
                    if not self._find(sibling).needs_approval:
                        await _run(self._find(sibling), sibling.parse())
""",
        catches=["session.approval_does_not_rerun_siblings"],
    ),
    Mutant(
        "resumes_pending_calls_past_the_gate",
        "agent.py",
        old=RESUME,
        new=RESUME
        + """        for call in self.session.unanswered():
            self.session.answer(call, await self.agent.toolbox._find(call).run(call.parse()))
""",
        catches=["session.crash_is_no_approval"],
    ),
    Mutant(
        "closes_the_turn_at_its_first_reply",
        "agent.py",
        old="session.turn_open = bool(reply.calls)",
        new="session.turn_open = False",
        catches=["session.resume_keeps_the_work_done"],
    ),
    Mutant(
        "does_not_store_reasoning",
        "session.py",
        old='        reasoning=tuple(record["reasoning"]),\n',
        new="",
        catches=["session.resume_keeps_the_work_done"],
        wire="openai-responses",
    ),
    Mutant(
        "never_marks_a_turn_as_over",
        "agent.py",
        old="            session.turn_open = bool(reply.calls)\n",
        new="",
        catches=["session.completed_turn_is_not_resumed"],
    ),
    Mutant(
        "stores_a_cancel_like_a_crash",
        "agent.py",
        old=SAVE_AT_THE_END,
        new="        except Exception:\n",
        catches=["session.cancelled_turn_is_not_resumed"],
    ),
    Mutant(
        "compacts_only_once",
        "agent.py",
        old="if deeper is None:",
        new="if deeper is None or cut:",
        catches=["session.conversation_outgrows_the_window"],
    ),
    Mutant(
        "takes_any_400_for_an_overflow",
        "failures.py",
        old="status in (200, 400, 413) and any(",
        new="status == 400 or any(",
        catches=["session.usable_after_failure[bad-request]"],
    ),
    Mutant(
        "takes_a_new_session_for_an_interrupted_one",
        "session.py",
        old="    turn_open: bool = False\n",
        new="    turn_open: bool = True\n",
        catches=["session.completed_turn_is_not_resumed"],
    ),
]
