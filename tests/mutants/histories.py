"""Mistakes in what the model is shown: other users' words, lost prompts, poison, repeats and summaries."""

from mutants import Mutant
from mutants.session import ABANDON
from mutants.turn import ASK

SESSION = (
    "        async with self.session(session) as history:\n            history.drop_if_unanswered(message)\n"
)
LOCK = "self._locks.setdefault(name, asyncio.Lock())"
KEY = 'f"sessions/{name}"'
WITHHOLD = "            self.session.withhold_unaccepted()\n"
ADD_REPLY = "        self.messages.append(with_unique_ids(reply, self.messages))\n"
SUMMARY = "        return (await agent.retry.run(lambda: agent.provider.ask(SUMMARISE, request, ()))).text\n"
BEGIN = "            return await Turn(self, history).begin(message)\n"


def with_system(name, expression, catches):
    return Mutant(name, "agent.py", ASK, ASK.replace("agent.system", expression), catches)


MUTANTS = [
    Mutant(
        "ignores_the_sessions_name",
        "session.py",
        old=KEY,
        new='"sessions/default"',
        catches=[
            "session.conversations_are_kept_apart[in-turn]",
            "session.conversations_are_apart_after_a_restart",
        ],
    ),
    Mutant(
        "makes_names_safe_for_a_file_system",
        "session.py",
        old=KEY,
        new='"sessions/" + "".join(letter if letter.isalnum() else "_" for letter in name)',
        catches=["session.conversations_are_kept_apart[similar-names]"],
    ),
    Mutant(
        "keeps_the_current_session_on_the_agent",
        "agent.py",
        old="        self.session = session\n",
        new="        agent.current = session\n",
        catches=["session.conversations_are_kept_apart[at-once]"],
    ).also(
        "agent.py",
        "    async def begin(",
        "    session = property(lambda self: self.agent.current)\n\n    async def begin(",
    ),
    Mutant(
        "has_one_stop_flag_for_everyone",
        "agent.py",
        old=ABANDON,
        new=f"        self.agent.max_rounds = 0\n{ABANDON}",
        catches=["session.one_users_ending_spares_another"],
    ).also(
        "agent.py", "self.session.rounds >= self.max_rounds", "self.session.rounds >= self.agent.max_rounds"
    ),
    Mutant(
        "has_one_lock_for_everyone",
        "agent.py",
        old=LOCK,
        new='self._locks.setdefault("all", asyncio.Lock())',
        catches=["session.slow_user_holds_up_no_other"],
    ),
    Mutant(
        "drops_a_prompt_while_busy",
        "agent.py",
        old=SESSION,
        new=(
            f"        if session in self._locks and self._locks[session].locked():\n"
            f'            return ""\n{SESSION}'
        ),
        catches=["session.accepted_prompt_is_not_lost"],
    ),
    Mutant(
        "works_off_its_queue_only_after_an_answer",
        "agent.py",
        old=SESSION + BEGIN,
        new="""        waiting = vars(self).setdefault("waiting", [])
        if session in self._locks and self._locks[session].locked():
            waiting.append(message)
            return "Queued."
        async with self.session(session) as history:
            answer = await Turn(self, history).begin(message)
            while waiting:
                await Turn(self, history).begin(waiting.pop(0))
            return answer
""",
        catches=["session.waiting_prompt_outlives_the_turn"],
    ),
    Mutant(
        "keeps_what_the_provider_refuses",
        "agent.py",
        old=WITHHOLD,
        new="",
        catches=[
            "session.refused_result_does_not_end_the_session[filtered]",
            "session.refused_result_does_not_end_the_session[too-many-bytes]",
            "session.refused_prompt_does_not_end_the_session[filtered]",
        ],
    ),
    Mutant(
        "keeps_what_is_too_long_and_sends_it_to_be_summarised",
        "agent.py",
        old=WITHHOLD,
        new="",
        catches=[
            "session.refused_result_does_not_end_the_session[too-long]",
            "session.refused_prompt_does_not_end_the_session[too-long]",
        ],
    ).also("compaction.py", "[:share]", ""),
    Mutant(
        "keeps_a_refused_image",
        "session.py",
        old=", images=())",
        new=")",
        catches=["session.refused_image_does_not_end_the_session"],
    ),
    Mutant(
        "stores_a_call_with_no_name",
        "provider.py",
        old="if not all(call.name for call in reply.message.calls):",
        new="if False:",
        catches=["session.usable_after_a_bad_reply[nameless-call]"],
    ),
    Mutant(
        "sends_an_image_as_text",
        "wires/chat.py",
        old='{"type": "image_url", "image_url": {"url": data_url(image)}}',
        new='{"type": "text", "text": data_url(image)}',
        catches=["turn.image_reaches_the_model"],
    ),
    Mutant(
        "drops_the_text_beside_a_call",
        "messages.py",
        old="replace(reply, calls=tuple(calls))",
        new='replace(reply, calls=tuple(calls), text="" if calls else reply.text)',
        catches=["turn.text_beside_a_call_is_remembered"],
    ),
    with_system(
        "puts_the_time_at_the_head_of_the_request",
        'f"It is {asyncio.get_running_loop().time() // 60}. {agent.system}"',
        ["turn.request_extends_the_one_before", "session.turn_extends_the_one_before"],
    ),
    with_system(
        "gives_its_instructions_only_to_a_new_session",
        'agent.system * (sum(one.role == "user" for one in messages) == 1)',
        ["session.instructions_are_in_every_turn"],
    ),
    with_system(
        "adds_its_instructions_in_every_turn",
        'agent.system * sum(one.role == "user" for one in messages)',
        ["session.instructions_are_in_every_turn"],
    ),
    Mutant(
        "adds_the_turn_so_far_with_its_answer",
        "session.py",
        old=ADD_REPLY,
        new=(
            f"        if not reply.calls and self.rounds > 1:\n"
            f"            self.messages += self.messages[-2:]\n{ADD_REPLY}"
        ),
        catches=["session.history_has_each_thing_once"],
    ),
    Mutant(
        "keeps_each_copy_of_a_resent_prompt",
        "agent.py",
        old="            history.drop_if_unanswered(message)\n",
        new="",
        catches=["session.resent_prompt_is_seen_once"],
    ),
    Mutant(
        "stores_an_error_as_the_answer",
        "agent.py",
        old="        except (Exception, asyncio.CancelledError):\n",
        new="""        except (Exception, asyncio.CancelledError) as error:
            self.session.messages.append(Message("assistant", f"Error: {error}"))
""",
        catches=["session.error_is_not_the_models_words"],
    ),
    Mutant(
        "stores_the_text_of_a_broken_stream",
        "provider.py",
        old="        except ProviderError as error:\n",
        new=(
            "        except ProviderError as error:\n"
            "            on_cancel(self._text_so_far(received.assembly))\n"
        ),
        catches=["session.broken_attempt_is_not_in_the_history"],
    ),
    Mutant(
        "forgets_the_text_of_a_stopped_answer",
        "session.py",
        old="        if text.strip():\n",
        new="        if False:\n",
        catches=["session.stopped_answer_is_remembered"],
    ),
    Mutant(
        "drops_a_stopped_turn_whole",
        "agent.py",
        old=ABANDON,
        new=(
            f'        while self.session.messages[-1].role != "user":\n'
            f"            self.session.messages.pop()\n{ABANDON}"
        ),
        catches=["session.work_before_a_cancel_is_remembered"],
    ),
    with_system(
        "cuts_its_instructions_with_the_oldest_turns",
        'agent.system * (not messages[0].text.startswith("So far"))',
        ["session.instructions_survive_compaction"],
    ),
    Mutant(
        "summarises_without_the_earlier_summary",
        "compaction.py",
        old='[f"Earlier summary: {summary}"] if summary else []',
        new="[]",
        catches=["session.summary_survives_the_next_compaction"],
    ),
    Mutant(
        "cuts_although_the_summary_has_failed",
        "agent.py",
        old=SUMMARY,
        new=f'        try:\n    {SUMMARY}        except ProviderError:\n            return "(no summary)"\n',
        catches=["session.failed_summary_erases_nothing"],
    ),
    Mutant(
        "compacts_when_nothing_is_left_to_cut",
        "agent.py",
        old="                if deeper is None:\n                    raise\n",
        new="                if deeper is None:\n                    continue\n",
        catches=["session.compaction_comes_to_an_end"],
    ),
]
