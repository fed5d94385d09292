"""Hosts with one mistake each in how an abort, a stop or a deadline ends a prompt."""

from mutants.host import CONNECTIONS, CUSTODY, DISPATCHER, HOST, LEDGER, PROMPT, RUN, SESSION, mutant

ENDINGS = [
    mutant(
        "any_end_is_a_success",
        RUN,
        'prompt.fire(Trigger.RUN_FAILED, end.code or "engine_error")',
        "prompt.fire(Trigger.RUN_SUCCEEDED)",
        "prompt_ends_as_its_run_does[failed]",
    ),
    mutant(
        "one_failed_write_ends_the_writer",
        LEDGER,
        "await asyncio.sleep(pause)",
        "raise",
        "announced_end_is_on_record[writes-fail-for-a-while]",
    ),
    mutant(
        "tells_of_an_end_before_writing_it",
        LEDGER,
        "        self._unwritten.append((record, then))\n",
        "        if record.is_terminal:\n            then()\n            then = lambda: None\n"
        "        self._unwritten.append((record, then))\n",
        "announced_end_is_on_record[crash-mid-write]",
    ),
    mutant(
        "recovery_leaves_records_open",
        SESSION,
        "if not record.is_terminal:",
        "if False:",
        "crash_leaves_no_prompt_open[accepted]",
        "crash_leaves_no_prompt_open[queued]",
        "crash_leaves_no_prompt_open[running]",
    ),
    mutant(
        "abort_tells_the_engine_nothing",
        DISPATCHER,
        "        self._run.abort()\n",
        "",
        "abort_stops_the_run",
    ),
    mutant(
        "abort_cancels_the_queue_without_a_signal",
        SESSION,
        'self._dispatcher.withdraw(prompt, "aborted")\n',
        'self._dispatcher.withdraw(prompt, "aborted")\n            prompt.fire(Trigger.WITHDRAW)\n',
        "abort_stops_the_run[with-a-queue]",
    ),
    mutant(
        "lets_an_ended_prompts_run_go_on",
        DISPATCHER,
        'if report.kind == "run_started" and submissions and not wanted:',
        "if False:",
        "withdrawn_prompt_does_not_run_on[abort]",
        "withdrawn_prompt_does_not_run_on[stop]",
        "unstarted_prompt_meets_its_deadline[promoted]",
    ),
    mutant(
        "stop_leaves_the_run_going",
        SESSION,
        "        await self._dispatcher.end_run(grace)\n",
        "",
        "stop_aborts_the_run",
    ),
    mutant(
        "takes_prompts_after_its_stop",
        HOST,
        "        self._require_service(connection)\n        staged",
        "        staged",
        "stop_aborts_the_run",
    ),
    mutant(
        "replays_the_last_session",
        HOST,
        "        self._connections.forget_history()\n",
        "",
        "new_session_starts_afresh",
    ),
    mutant(
        "waits_for_a_proof_that_cannot_come",
        RUN,
        "if self._settled is False:",
        "if False:",
        "unprovable_run_still_ends_its_prompt[quarantined]",
        "unprovable_run_still_ends_its_prompt[no-run-handle]",
    ),
    mutant(
        "takes_prompts_while_it_stops",
        HOST,
        "        self._serving = False\n        self._uploads",
        "        self._uploads",
        "stop_aborts_the_run",
    ),
    mutant(
        "recovery_leaves_the_deadline_to_a_dead_timer",
        SESSION,
        "if not record.is_terminal:",
        "if not record.is_terminal and not record.code:",
        "crash_leaves_no_prompt_open[overdue]",
    ),
    mutant(
        "stop_waits_for_every_socket",
        HOST,
        "self._connections.drain(), self.limits.stop_grace",
        "self._connections.drain(), None",
        "stalled_client_holds_up_nobody",
    ),
]

SHUTDOWN = [
    mutant(
        "a_failed_question_counts_as_proof",
        RUN,
        "await asyncio.sleep(_PAUSE_BEFORE_ASKING_AGAIN)",
        "return True",
        "unprovable_run_keeps_the_bytes[asking-fails]",
    ),
    mutant(
        "releases_on_the_signal",
        CUSTODY,
        "        self._signalled = True\n",
        "        self._submission_over = True\n        self.declined()\n",
        "preflight_abort_keeps_the_bytes",
        "shutdown_keeps_unadopted_bytes",
        "failed_terminal_write_fails_the_stop",
    ),
    mutant(
        "withdraws_without_a_signal",
        DISPATCHER,
        "            self._signal(self._submissions[prompt.id])\n",
        "            pass\n",
        "preflight_abort_keeps_the_bytes",
        "shutdown_keeps_unadopted_bytes",
    ),
    mutant(
        "a_stop_forestalls_a_promoted_prompt",
        CUSTODY,
        "if self._signalled and not self._adopted:",
        "if self._signalled:",
        "promotion_survives_shutdown",
    ),
    mutant(
        "stops_listening_at_the_stop",
        HOST,
        "        self._connections.close_all()\n",
        "        self._connections.close_all()\n        await self.aclose()\n",
        "promotion_survives_shutdown",
        "forced_end_is_no_proof",
    ),
    mutant(
        "releases_on_a_forced_end",
        RUN,
        "            if self._settled:\n",
        "            if self._settled or self._end:\n",
        "forced_end_is_no_proof",
        "unprovable_run_keeps_the_bytes",
    ),
    mutant(
        "tires_of_waiting_for_proof",
        RUN,
        "        self._settled = await self._ask_for_proof()\n",
        "        proof = asyncio.ensure_future(self._ask_for_proof())\n"
        "        await asyncio.wait([proof], timeout=600)\n"
        "        self._settled = proof.result() if proof.done() else True\n",
        "forced_end_is_no_proof",
    ),
    mutant(
        "takes_any_answer_for_proof",
        RUN,
        "            if self._settled:\n",
        "            if self._settled is not None:\n",
        "unprovable_run_keeps_the_bytes",
    ),
    mutant(
        "stop_succeeds_although_its_terminal_write_failed",
        SESSION,
        '"interrupted")\n        await self._ledger.flush()\n',
        '"interrupted")\n        with suppress(OSError):\n            await self._ledger.flush()\n',
        "failed_terminal_write_fails_the_stop",
    ),
    mutant(
        "a_new_session_gets_a_new_quota",
        HOST,
        "        await self._stop_session()\n        await self._open_session(session)\n",
        "        await self._stop_session()\n"
        "        self.quota = Quota(self.limits.process_bytes)\n"
        "        await self._open_session(session)\n",
        "failed_terminal_write_fails_the_stop",
    ),
    mutant(
        "counts_a_failed_stop_as_done",
        HOST,
        '        """\n        await self._stop_session()\n',
        '        """\n        if not self._serving:\n            return\n'
        "        await self._stop_session()\n",
        "failed_stop_can_be_retried",
    ),
]

DEADLINES = [
    mutant(
        "the_clock_stays_stopped_after_the_queue",
        DISPATCHER,
        "if submission.prompt.phase is Phase.QUEUED:",
        "if False:",
        "unstarted_prompt_meets_its_deadline[left-in-the-queue]",
    ),
    mutant(
        "gives_up_without_a_signal",
        DISPATCHER,
        "            self._signal(submission)\n",
        "            pass\n",
        "unstarted_prompt_meets_its_deadline[accepted]",
    ),
    mutant(
        "knows_of_one_tool_at_a_time",
        RUN,
        "self._tools -= 1",
        "self._tools = 0",
        "deadline_waits_for_the_tool_boundary[two-tools]",
    ),
    mutant(
        "only_a_tools_end_looks_at_the_deadline",
        RUN,
        "        self._abort_wanted = True\n        self._review()\n",
        "        self._abort_wanted = True\n",
        "deadline_waits_for_the_tool_boundary[no-tool]",
    ),
    mutant(
        "publishes_an_unproven_end",
        RUN,
        "if self._tools and not self._settled:",
        "if False:",
        "unproven_end_stays_private",
    ),
    mutant(
        "recovery_assumes_success",
        SESSION,
        'state="failed", code=record.code or "interrupted"',
        'state="succeeded"',
        "unproven_end_is_recoverable",
    ),
    mutant(
        "recovery_submits_again",
        SESSION,
        'self._ledger.append(replace(record, state="failed", code=record.code or "interrupted"))',
        'self._background.spawn(self.admit(None, "Go on.", (), Custody(())))',
        "unproven_end_is_recoverable",
    ),
    mutant(
        "deadline_cuts_a_tool_off",
        RUN,
        "if self._abort_wanted and not self._tools:",
        "if self._abort_wanted:",
        "deadline_waits_for_the_tool_boundary",
    ),
    mutant(
        "forgets_the_deadline_during_a_tool",
        RUN,
        "        self._abort_wanted = True\n",
        "        self._abort_wanted = not self._tools\n",
        "deadline_waits_for_the_tool_boundary",
    ),
    mutant(
        "deadline_does_not_look_again_after_its_write",
        PROMPT,
        "    Phase.RUNNING: {\n",
        "    Phase.RUNNING: {\n        Trigger.GIVE_UP: Phase.FAILED,\n",
        "deadline_races_the_start",
    ),
    mutant(
        "a_failed_send_drops_the_rest",
        CONNECTIONS,
        "name, exc_info=True)\n",
        "name, exc_info=True)\n                return\n",
        "sibling_failure_hides_no_end",
    ),
]

MUTANTS = [*ENDINGS, *SHUTDOWN, *DEADLINES]
