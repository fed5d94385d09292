from mutants import Mutant

TAKE = "name = self._requests.pop(session, None)"
LAUNCH = "        return await _events(self._launch(session, name))\n"
OWN_RUNS = "runs = await self._workflows.runs(session)"


def mutant(name, old, new, *catches):
    return Mutant(name, "launch.py", old=old, new=new, catches=[f"launch.{one}" for one in catches])


MUTANTS = [
    mutant("never_consumes_the_request", TAKE, "name = self._requests.get(session)", "request_is_one_shot"),
    mutant(
        "refuses_with_no_terminal_event",
        "text, ok = str(cause), False",
        'return [Event("text", str(cause))]',
        "master_switch_refuses",
        "hidden_workflow_is_refused",
        "unknown_name_is_refused",
        "awaiting_run_refuses",
        "failure_still_ends_the_turn",
    ),
    mutant(
        "ends_a_launch_twice",
        LAUNCH,
        '        return [*await _events(self._launch(session, name)), Event("terminal")]\n',
        "runs_the_workflow",
    ),
    mutant(
        "blames_the_model",
        'start(session, name, "manual")',
        'start(session, name, "model")',
        "is_marked_manual",
    ),
    mutant(
        "asks_the_model_as_well",
        LAUNCH,
        "        await self.turn(session, text or name)\n" + LAUNCH,
        "bypasses_the_model",
    ),
    mutant(
        "launches_hidden_workflows", "if not workflow.invocable:", "if False:", "hidden_workflow_is_refused"
    ),
    mutant(
        "ignores_the_switch", "if not await self._workflows.enabled():", "if False:", "master_switch_refuses"
    ),
    mutant("ignores_waiting_runs", OWN_RUNS, "runs = []", "awaiting_run_refuses"),
    mutant(
        "guards_all_sessions_as_one", OWN_RUNS, "runs = await self._workflows.runs()", "guard_is_per_session"
    ),
    mutant(
        "takes_an_unknown_name_for_a_prompt",
        "if name is None:",
        "if name is None or not await self._workflows.lookup(name):",
        "unknown_name_is_refused",
    ),
    mutant(
        "takes_a_launch_for_the_answer",
        '            raise _Unsuccessful("A workflow in this session is waiting for your answer.")',
        '            await self._workflows.record(type(runs[0])(**vars(runs[0]) | {"status": "failed"}))\n'
        '            raise _Unsuccessful("Thank you for your answer.")',
        "awaiting_run_refuses",
    ),
    mutant(
        "has_one_excuse",
        "text, ok = str(cause), False",
        'text, ok = "This workflow cannot be run.", False',
        "refusals_differ",
    ),
    mutant(
        "takes_any_ending_for_success",
        'if run.status == "failed":',
        "if False:",
        "failure_still_ends_the_turn",
    ),
    mutant(
        "lets_an_exception_skip_the_terminal_event",
        'text, ok = f"The turn failed: {error}", False',
        "raise",
        "failure_still_ends_the_turn",
    ),
    mutant(
        "fails_in_silence",
        'run.text or f"The workflow {name} failed, and did not say why."',
        "run.text",
        "failure_is_explained",
    ),
    mutant(
        "fails_in_silence_after_a_progress_line",
        'run.text or f"The workflow {name} failed, and did not say why."',
        'f"Starting {name} as {run.id}. {run.text}"',
        "failure_is_explained",
    ).also("launch.py", "return answer", 'return f"Starting {name} as {run.id}. {answer}"'),
    mutant(
        "hides_the_result_when_the_disk_is_full",
        "suppress(OSError)",
        "suppress()",
        "result_survives_a_full_disk",
    ),
    mutant("drops_the_excuse", 'run.text or f"The', 'f"The', "last_words_reach_the_user[excuse]"),
    mutant(
        "shows_only_a_completed_runs_text",
        "run.text.strip() or",
        '(run.status == "completed" and run.text) or',
        "last_words_reach_the_user[question]",
    ),
    mutant("shares_one_history", "run(text, session=session)", "run(text)", "sessions_stay_apart"),
    mutant(
        "refuses_every_launch",
        "if not await self._workflows.enabled():",
        "if self._workflows.enabled is not True:",
        "hidden_workflow_is_refused",
        "master_switch_refuses",
        "unknown_name_is_refused",
    ),
    mutant(
        "takes_any_earlier_run_for_a_waiting_one",
        'any(run.status == "awaiting" for run in runs)',
        "runs",
        "awaiting_run_refuses",
    ),
    mutant(
        "keeps_one_request_for_all_sessions",
        TAKE,
        "name = self._requests.popitem()[1] if self._requests else None",
        "request_stays_in_its_session",
    ),
    mutant("records_no_launched_run", "await self._workflows.record(run)", "pass", "run_is_recorded"),
    mutant(
        "lets_any_turn_carry_the_request",
        "self._requests.pop(session, None)  # the user has moved on",
        "if session in self._requests:\n            return await self.launch_turn(session, text)",
        "stale_request_takes_no_other_turn",
    ),
    mutant(
        "takes_a_failed_read_for_no_runs",
        OWN_RUNS,
        f"runs = []\n        with suppress(OSError):\n            {OWN_RUNS}",
        "unreadable_guard_refuses",
    ),
    mutant(
        "consumes_a_stored_request_only_in_memory",
        TAKE,
        "store, key = self._agent.store, f'request/{session}'\n"
        "        if session in self._requests:\n"
        "            await store.put(key, self._requests[session].encode())\n"
        "        elif not vars(self).get('has_launched') and (stored := await store.get(key)):\n"
        "            self._requests[session] = stored.decode()\n"
        f"        self.has_launched = True\n        {TAKE}",
        "request_is_one_shot[after-restart]",
    ),
]
