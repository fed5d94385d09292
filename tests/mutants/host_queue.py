"""Hosts with one mistake each about a prompt that waits in the queue, or that the engine refuses."""

from mutants.host import CUSTODY, DISPATCHER, LEDGER, PROMPT, QUOTA, RUN, SESSION, mutant


def with_a_plain_counter(mutant):
    """The usual gauge: nothing stops a second release, and a floor at zero hides the result."""
    return mutant.also(QUOTA, "if self._released:", "if False:").also(
        QUOTA, "quota.in_use -= self._size", "quota.in_use = max(0, quota.in_use - self._size)"
    )


def never_forgetting(mutant):
    return mutant.also(DISPATCHER, "            self._forget_finished()\n", "")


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
        "only_an_acceptance_ends_the_preflight",
        SESSION,
        "if preflight := self._preflights.get(prompt.id):",
        "if not prompt.is_over and (preflight := self._preflights.get(prompt.id)):",
        "preflight_failure_reaches_the_client[never-started]",
        "preflight_failure_reaches_the_client[submission-fails]",
    ),
    mutant(
        "a_refused_prompt_keeps_its_reference",
        SESSION,
        "del self._references[prompt.reference]",
        "pass",
        "preflight_failure_reaches_the_client",
    ),
    mutant(
        "gives_a_receipt_when_the_submit_raises",
        DISPATCHER,
        'Report("failed")',
        'Report("accepted")',
        "preflight_failure_reaches_the_client[submit-raises]",
    ),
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
        "shows_the_engines_message_in_place_of_its_code",
        DISPATCHER,
        'report.code or "engine_error")\n                custody.submission_failed()',
        "report.message)\n                custody.submission_failed()",
        "failure_hides_the_engines_words[fails-with-a-code]",
    ),
    mutant(
        "shows_a_refusals_message",
        DISPATCHER,
        'report.code or "engine_error")\n                custody.declined()',
        "report.message)\n                custody.declined()",
        "failure_hides_the_engines_words[refused-with-a-code]",
        "failure_hides_the_engines_words[refused-without]",
    ),
    mutant(
        "drops_a_failed_runs_code",
        RUN,
        'end.code or "engine_error"',
        '"engine_error"',
        "failure_hides_the_engines_words[run-fails-with-a-code]",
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
    mutant(
        "any_return_forestalls_an_accepted_prompt",
        CUSTODY,
        "if self._signalled and not self._adopted:",
        "if not self._adopted:",
        "refusal_waits_for_the_submission[never-queued]",
    ),
    mutant(
        "a_second_refusal_kills_the_listener",
        CUSTODY,
        "            self.closed = True\n",
        "",
        "refusal_waits_for_the_submission",
    ),
    mutant(
        "shows_a_failed_runs_message",
        RUN,
        'end.code or "engine_error"',
        "end.code or end.message",
        "failure_hides_the_engines_words[run-fails-without]",
    ),
]

MUTANTS = [*QUEUED, *REFUSALS]
