"""Hosts with one mistake each in how an abort, a stop or a deadline ends a prompt."""

from mutants.host import CONNECTIONS, CUSTODY, DISPATCHER, HOST, PROMPT, RUN, SESSION, mutant

SHUTDOWN = [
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

MUTANTS = [*SHUTDOWN, *DEADLINES]
