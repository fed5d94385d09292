"""Mistakes about a question that waits for a later request."""

from functools import partial

from . import Mutant

mutant = partial(Mutant, driver="ReferencePausing")

_TAKES_IT = "            paused.verdicts[paused.questions.pop(question)] = yes\n"
_REFUSES = '                    raise UnknownQuestion("No such question is open.")\n'
_LOCKS = "        async with shown_to(caller), self.session(session) as paused:\n"
_ASKS = "        await session.save()\n        raise Waiting(questions)\n"
_ITS_OWN_COPY = (
    "        session.snapshot = type(session)(session.store, session.key)\n"
    "        session.snapshot._restore(json.loads(json.dumps(session._record())))\n"
    "        self.__dict__.setdefault('paused', {}).update(dict.fromkeys(questions, session.snapshot))\n"
)


def replays_a_copy(name, catches):
    """The paused turn is kept apart from its session, as a framework's serialised state is."""
    return mutant(name, "tools.py", _ASKS, _ITS_OWN_COPY + _ASKS, catches=catches).also(
        "agent.py",
        _LOCKS,
        _LOCKS + "            paused = self.toolbox.paused.pop(*answers)\n"
        "            paused._restore(__import__('json').loads(__import__('json').dumps(paused._record())))\n",
    )


MUTANTS = [
    mutant(
        "keeps_its_questions_in_memory",
        "agent.py",
        "            if question not in paused.questions:\n",
        "            if question not in paused.questions or question not in vars(self.toolbox):\n",
        catches=["pauses.question_outlives_a_restart"],
    ).also("tools.py", _ASKS, "        vars(self).update({} if ids else questions)\n" + _ASKS),
    mutant(
        "lets_a_question_lapse_after_an_hour",
        "tools.py",
        _ASKS,
        "        lapse = lambda: (session.close_turn(), asyncio.ensure_future(session.save()))\n"
        "        asyncio.get_running_loop().call_later(3600, lapse)\n" + _ASKS,
        catches=["pauses.question_waits_for_days"],
    ),
    mutant(
        "runs_the_open_calls_of_a_turn_that_seems_stuck",
        "tools.py",
        _ASKS,
        "        session.verdicts = {call.id: True for call in waiting}\n"
        "        unstick = lambda: asyncio.ensure_future(self.answer_all(session))\n"
        "        asyncio.get_running_loop().call_later(86400, unstick)\n" + _ASKS,
        catches=["pauses.late_answer_does_no_harm"],
    ),
    replays_a_copy(
        "writes_the_paused_history_over_the_newer_one",
        ["pauses.answer_after_a_newer_prompt"],
    ),
    mutant(
        "takes_answers_side_by_side",
        "agent.py",
        _LOCKS,
        "        paused = await Session.load(self.store, session)\n        async with shown_to(caller):\n",
        catches=[
            "pauses.repeated_yes_runs_its_call_once[at-once]",
            "pauses.repeated_yes_runs_its_call_once[at-each-step]",
            "pauses.answer_while_another_call_runs[guarded]",
        ],
    ),
    mutant(
        "asks_before_its_other_calls_have_ended",
        "tools.py",
        "        outcomes = await asyncio.gather(*answers, return_exceptions=True)\n",
        "        working = asyncio.gather(*answers, return_exceptions=True)\n"
        "        await asyncio.wait([working], timeout=1)\n"
        "        outcomes = working.result() if working.done() else []\n",
        catches=["pauses.answer_while_another_call_runs[free]"],
    ).also(
        "tools.py",
        "        if waiting := session.unanswered():\n",
        "        if waiting := [one for one in session.unanswered() if one.id not in session.started]:\n",
    ),
    mutant(
        "never_closes_a_question",
        "agent.py",
        _REFUSES,
        "                    for call in [call for one in paused.messages for call in one.calls][:1] * yes:\n"
        "                        await self.toolbox._by_name[call.name].run(call.parse())\n" + _REFUSES,
        catches=[
            "pauses.repeated_yes_runs_its_call_once[afterwards]",
            "pauses.repeated_yes_runs_its_call_once[after-a-restart]",
            "pauses.old_question_takes_no_yes[after-a-no]",
            "pauses.retried_yes_runs_nothing_twice",
            "pauses.second_yes_does_not_repeat_an_interrupted_call",
        ],
    ),
    mutant(
        "gives_an_answer_to_whatever_is_waiting",
        "agent.py",
        _LOCKS,
        _LOCKS + "            answers = dict(zip(paused.questions, answers.values()))\n",
        catches=["pauses.old_question_takes_no_yes[at-the-next-question]"],
    ),
    Mutant(
        "locks_a_question_only_in_its_own_process",
        "agent.py",
        _LOCKS,
        "        async with shown_to(caller), Agent.session(self, session) as paused:\n",
        catches=[f"pauses.yes_at_the_other_replica[{case}]" for case in ("at-both", "at-each-step")],
        driver="ReferencePausingReplicas",
    ),
    Mutant(
        "locks_in_its_own_process_where_an_answer_takes_time_to_arrive",
        "agent.py",
        _LOCKS,
        "        await asyncio.sleep(0.3)\n"
        "        async with shown_to(caller), Agent.session(self, session) as paused:\n",
        catches=["pauses.yes_at_the_other_replica[at-each-step]"],
        driver="ReferencePausingReplicas",
    ),
    Mutant(
        "knows_only_the_questions_that_it_has_asked_itself",
        "tools.py",
        _ASKS,
        "        vars(self).update(questions)\n" + _ASKS,
        catches=["pauses.yes_at_the_other_replica[only-there]"],
        driver="ReferencePausingReplicas",
    ).also("agent.py", "if question not in paused.questions:", "if question not in vars(self.toolbox):"),
    mutant(
        "keeps_a_yes_that_finds_no_question",
        "agent.py",
        _REFUSES,
        "                    self.toolbox.early = yes\n" + _REFUSES,
        catches=["pauses.answer_after_a_newer_prompt[yes]"],
    ).also(
        "tools.py",
        "                if call.id not in session.verdicts:\n",
        "                if vars(self).pop('early', False):\n"
        "                    session.verdicts[call.id] = True\n"
        "                if call.id not in session.verdicts:\n",
    ),
    mutant(
        "takes_one_yes_for_all_its_questions",
        "agent.py",
        _TAKES_IT,
        "            paused.verdicts, paused.questions = dict.fromkeys(paused.questions.values(), yes), {}\n",
        catches=["session.each_call_of_a_batch_needs_its_own_yes[yes-then-no]"],
    ),
]
