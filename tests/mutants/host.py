"""Hosts with one mistake each."""

from mutants import Mutant

CONNECTIONS = "host/connections.py"
CUSTODY = "host/custody.py"
DISPATCHER = "host/dispatcher.py"
HOST = "host/host.py"
LEDGER = "host/ledger.py"
PROMPT = "host/prompt.py"
QUOTA = "host/quota.py"
RUN = "host/run.py"
SESSION = "host/session.py"
UPLOADS = "host/uploads.py"


def mutant(name, file, old, new, *contracts):
    return Mutant(name, file, old=old, new=new, catches=[f"host.{contract}" for contract in contracts])


def with_a_plain_counter(mutant):
    """The usual gauge: nothing stops a second release, and a floor at zero hides the result."""
    return mutant.also(QUOTA, "if self._released:", "if False:").also(
        QUOTA, "quota.in_use -= self._size", "quota.in_use = max(0, quota.in_use - self._size)"
    )


def never_forgetting(mutant):
    return mutant.also(DISPATCHER, "            self._forget_finished()\n", "")


CAPABILITIES = [
    mutant(
        "replay_waits_for_the_hello",
        CONNECTIONS,
        "        self.grant(name, capabilities)\n",
        "        self.require(name)\n",
        "replay_capabilities_apply_at_once",
    ),
    mutant(
        "hello_replaces_the_capabilities",
        CONNECTIONS,
        ".capabilities.update(capabilities)",
        ".capabilities = set(capabilities)",
        "capabilities_only_grow",
    ),
    mutant(
        "sends_every_event_to_everyone",
        CONNECTIONS,
        "if connection.may_see(event):",
        "if True:",
        "gated_events_need_the_capability",
    ),
    mutant(
        "late_capabilities_reopen_a_connection",
        CONNECTIONS,
        "        self.require(name)\n",
        "        if name not in self._open:\n            self.open(name)\n",
        "closed_connection_stays_closed",
    ),
    mutant(
        "one_proof_is_enough_for_uploads",
        HOST,
        "transport.reports_closes and engine",
        "transport.reports_closes or engine",
        "uploads_need_ownership_proof",
    ),
]

STAGING = [
    mutant(
        "cuts_an_image_to_one_frame",
        UPLOADS,
        "bytes(upload.data))",
        "bytes(upload.data[: 256 * 1024]))",
        "large_image_arrives_intact",
    ),
    mutant(
        "trusts_the_declared_hash",
        UPLOADS,
        "if hashlib.sha256(upload.data).hexdigest() != upload.sha256.lower():",
        "if False:",
        "bad_upload_is_refused",
    ),
    mutant(
        "redeems_an_unfinished_upload",
        UPLOADS,
        "if not self._find(owner, upload_id).finished:",
        "if not self._find(owner, upload_id):",
        "bad_upload_is_refused",
    ),
    mutant(
        "weighs_each_upload_alone",
        QUOTA,
        "quota.in_use + size > quota.limit",
        "size > quota.limit",
        "quota_is_enforced",
    ),
    mutant(
        "anyone_may_redeem",
        UPLOADS,
        "if upload is None or upload.owner != owner:",
        "if upload is None:",
        "upload_belongs_to_its_connection",
    ),
    mutant(
        "redeeming_leaves_the_upload_staged",
        UPLOADS,
        "uploads = [self._take(upload_id) for",
        "uploads = [self._open[upload_id] for",
        "upload_is_one_shot",
        "abandoned_upload_expires",
    ),
    mutant(
        "redeems_before_validating",
        HOST,
        "        staged, charges = self._uploads.redeem(connection, request.uploads)\n",
        "        staged, charges = self._uploads.redeem(connection, request.uploads)\n"
        "        self._validate(request)\n",
        "rejected_prompt_keeps_the_upload",
    ).also(HOST, "        self._validate(request)\n        await", "        await"),
    mutant(
        "uploads_outlive_their_connection",
        HOST,
        "        self._uploads.drop_owned_by(connection)\n",
        "",
        "disconnect_drops_unredeemed_uploads",
    ),
    mutant(
        "redeems_one_by_one",
        UPLOADS,
        'is not finished.")\n        uploads = [self._take(upload_id) for upload_id in upload_ids]\n',
        'is not finished.")\n            uploads.append(self._take(upload_id))\n',
        "several_images_redeem_together",
    ).also(UPLOADS, 'or none."""\n', 'or none."""\n        uploads = []\n'),
    mutant(
        "finishing_ends_the_lease",
        UPLOADS,
        "        upload.finished = True\n",
        "        upload.finished = True\n        upload.expiry.cancel()\n",
        "abandoned_upload_expires",
    ),
]

REFERENCES = [
    mutant(
        "checks_the_uploads_before_the_reference",
        HOST,
        "        await self._session.refuse_repeat(request.reference)\n",
        "        for upload in request.uploads:\n"
        "            self._uploads._find(connection, upload)\n"
        "        await self._session.refuse_repeat(request.reference)\n",
        "repeated_reference_conflicts",
    ),
    mutant(
        "conflicts_before_the_first_receipt",
        SESSION,
        "if receipt is None:",
        "if True:",
        "repeated_reference_conflicts",
    ),
    mutant(
        "forgets_references_in_a_restart",
        SESSION,
        "if record.reference is not None:",
        "if False:",
        "repeated_reference_conflicts",
    ),
    mutant(
        "finds_the_latest_prompt_for_any_reference",
        SESSION,
        "self.result(self._references[reference])",
        "self.result([*self._references.values()][-1])",
        "result_is_found_by_reference",
    ),
    mutant(
        "gives_the_receipt_before_the_write",
        SESSION,
        "return await self._await_acceptance_write(prompt)",
        "return None",
        "receipt_follows_the_durable_write",
    ),
    mutant(
        "gives_a_receipt_although_the_write_failed",
        SESSION,
        "if prompt.id in self._ledger.landed:",
        "if True:",
        "receipt_follows_the_durable_write",
    ),
]

QUEUED = [
    mutant(
        "reports_a_queued_prompt_as_finished",
        DISPATCHER,
        "                custody.submission_returned()\n",
        "                custody.submission_returned()\n"
        "                if self._run is None and prompt.fire(Trigger.START):\n"
        "                    prompt.fire(Trigger.RUN_SUCCEEDED)\n",
        "queued_is_not_finished",
    ),
    mutant(
        "any_runs_end_releases_the_queue",
        DISPATCHER,
        "                    if submission.prompt.phase is Phase.QUEUED:\n",
        "                    if submission.prompt.phase is Phase.QUEUED:\n"
        "                        submission.custody.declined()\n",
        "bytes_follow_the_consuming_run",
    ),
    mutant(
        "removal_ends_nothing",
        DISPATCHER,
        '                prompt.fire(Trigger.WITHDRAW, "removed")\n',
        "",
        "removed_prompt_is_cancelled",
        "follow_up_has_a_durable_terminal",
    ),
    mutant(
        "removal_leaks_the_bytes",
        DISPATCHER,
        '"removed")\n                custody.declined()\n',
        '"removed")\n',
        "removed_prompt_is_cancelled",
    ),
    mutant(
        "deadline_counts_time_in_the_queue",
        DISPATCHER,
        "if prompt.phase is Phase.QUEUED and self._run is not None:",
        "if False:",
        "queued_follow_up_outlives_its_deadline",
    ),
    mutant(
        "keeps_ends_in_memory",
        LEDGER,
        "                await self._store.put(",
        "                if not record.is_terminal:\n                    await self._store.put(",
        "follow_up_has_a_durable_terminal",
    ),
]

REFUSALS = [
    mutant(
        "a_refusal_fails_the_whole_queue",
        DISPATCHER,
        "            for submission in known:\n",
        '            everyone = report.kind == "never_started"\n'
        "            for submission in self._submissions.values() if everyone else known:\n",
        "refused_queued_prompt_fails_alone",
    ),
    mutant(
        "shows_the_engines_message_for_want_of_a_code",
        DISPATCHER,
        'report.code or "engine_error")\n                custody.submission_failed()',
        "report.code or report.message)\n                custody.submission_failed()",
        "failure_hides_the_engines_words",
    ),
    mutant(
        "releases_on_the_refusal_alone",
        CUSTODY,
        "return self._submission_over and self._will_not_start",
        "return self._will_not_start",
        "refusal_waits_for_the_submission",
    ),
    never_forgetting(
        with_a_plain_counter(
            mutant(
                "releases_twice",
                CUSTODY,
                "if self._is_proven() and not self.closed:",
                "if self._is_proven():",
                "refusal_waits_for_the_submission",
                "later_run_cannot_revive_a_failed_prompt",
            )
        )
    ),
    mutant(
        "a_stale_refusal_fails_a_running_prompt",
        PROMPT,
        "    Phase.RUNNING: {\n",
        "    Phase.RUNNING: {\n        Trigger.REJECT: Phase.FAILED,\n",
        "refusal_after_start_is_ignored",
    ),
    mutant(
        "a_stale_refusal_releases_a_running_prompts_bytes",
        CUSTODY,
        "        if self._started:\n            return self._settled\n",
        "        if self._settled:\n            return True\n",
        "refusal_after_start_is_ignored",
    ),
    mutant(
        "releases_on_a_lookalike_error",
        DISPATCHER,
        "                custody.submission_failed()\n",
        "                custody.submission_failed()\n"
        '                if "No model" in report.message:\n'
        "                    custody.declined()\n",
        "lookalike_error_is_no_proof",
        "late_refusal_keeps_the_first_error",
    ),
    mutant(
        "forgets_a_prompt_when_it_fails",
        DISPATCHER,
        "if submission.prompt.is_over and submission.custody.closed:",
        "if submission.prompt.is_over:",
        "late_refusal_keeps_the_first_error",
    ),
    mutant(
        "the_last_error_wins",
        PROMPT,
        "phase = TRANSITIONS.get(self.phase, {}).get(trigger)",
        "phase = TRANSITIONS.get(self.phase, {Trigger.REJECT: self.phase}).get(trigger)",
        "late_refusal_keeps_the_first_error",
    ),
    mutant(
        "a_start_revives_an_ended_prompt",
        PROMPT,
        "phase = TRANSITIONS.get(self.phase, {}).get(trigger)",
        "phase = TRANSITIONS.get(self.phase, {Trigger.START: Phase.RUNNING}).get(trigger)",
        "later_run_cannot_revive_a_failed_prompt",
    ),
]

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

MUTANTS = [*CAPABILITIES, *STAGING, *REFERENCES, *QUEUED, *REFUSALS, *SHUTDOWN, *DEADLINES]
