"""Hosts with one mistake each that a client can see. Those in the turn engine are beyond the `host` suite."""

from mutants import Mutant
from mutants.host import LEDGER, SESSION

ENGINE = "host/turn_engine.py"


def mutant(name, file, old, new, *catches):
    return Mutant(name, file, old, new, [f"host_core.{one}" for one in catches])


MUTANTS = [
    mutant(
        "drops_the_answer",
        ENGINE,
        ", answer=turn.result())",
        ")",
        "prompt_ends_as_its_run_does[succeeded]",
    ),
    mutant(
        "takes_any_end_for_a_success",
        ENGINE,
        'outcome="failed"',
        'outcome="succeeded"',
        "prompt_ends_as_its_run_does[failed]",
    ),
    mutant(
        "ends_the_queue_with_the_turn",
        ENGINE,
        "        self._report(_ending(self._run, turn))\n",
        '        self._report(Report("joined", tuple(self._queue), run=self._run))\n'
        "        self._queue.clear()\n"
        "        self._report(_ending(self._run, turn))\n",
        "queued_is_not_finished[first-succeeds]",
    ),
    mutant(
        "stalls_its_queue_after_a_failure",
        ENGINE,
        "        if self._queue:\n",
        "        if self._queue and (turn.cancelled() or not turn.exception()):\n",
        "queued_is_not_finished[first-fails]",
    ).also("host/host.py", "deadline: float = 1800.0", "deadline: float = 1e6"),
    mutant(
        "only_says_that_it_has_cancelled",
        ENGINE,
        "self._turn.cancel()",
        'self._report(Report("run_ended", run=run, outcome="cancelled"))',
        "cancel_stops_the_run[before-a-tool]",
        "cancel_stops_the_run[before-a-retry]",
    ),
    mutant(
        "leaves_a_cancelled_prompt_in_the_queue",
        ENGINE,
        "if self._queue.pop(submission, None):",
        "if False:",
        "withdrawn_prompt_does_not_run_on",
    ).also("host/dispatcher.py", "and submissions and not wanted:", "and False:"),
    mutant(
        "cancels_the_run_ahead_too",
        SESSION,
        'self._dispatcher.withdraw(prompt, code="aborted")',
        'self._dispatcher.withdraw(prompt, code="aborted"), self._dispatcher.abort_run()',
        "withdrawn_prompt_does_not_run_on",
    ),
    mutant(
        "applies_a_late_cancel_to_the_next_prompt",
        SESSION,
        'raise Refused("conflict", "No prompt with this id is open.")',
        "self._dispatcher.abort_run(); return",
        "late_cancel_changes_nothing",
    ),
    mutant(
        "marks_a_finished_prompt_cancelled",
        SESSION,
        'raise Refused("conflict", "No prompt with this id is open.")',
        'return self._ledger.append(Record(prompt_id, None, "cancelled"))',
        "late_cancel_changes_nothing",
    ),
    mutant(
        "recovers_only_what_was_queued",
        SESSION,
        "if not record.is_terminal:",
        'if record.state == "accepted":',
        "crash_leaves_no_prompt_open[running]",
    ),
    mutant(
        "recovers_only_what_was_running",
        SESSION,
        "if not record.is_terminal:",
        'if record.state == "in_flight":',
        "crash_leaves_no_prompt_open[queued]",
    ),
    mutant(
        "answers_from_memory_and_writes_later",
        LEDGER,
        "        self._unwritten.append((record, then))\n",
        "        self._unwritten.append((record, then))\n        self.landed[record.prompt] = record\n",
        "announced_end_is_on_record[succeeded]",
        "announced_end_is_on_record[cancelled]",
    ),
    mutant(
        "forgets_failed_prompts",
        LEDGER,
        "                record = _decode(key, value)\n",
        '                if (record := _decode(key, value)).state == "failed":\n'
        "                    continue\n",
        "announced_end_is_on_record[failed]",
    ),
    mutant(
        "gives_the_receipt_before_the_write",
        SESSION,
        "return await self._await_acceptance_write(prompt)",
        "return None",
        "receipt_follows_the_durable_write",
    ),
    mutant(
        "starts_an_interrupted_prompt_afresh",
        SESSION,
        'self._ledger.append(replace(record, state="failed", code=record.code or "interrupted"))',
        "again = Prompt(record.prompt, None, self._record); again.text = record.answer; "
        'self._dispatcher.submit(again, "afresh", again.text, (), Custody([]))',
        "recovery_repeats_no_effect",
    )
    .also(SESSION, "self._open[prompt.id] = prompt\n", "self._open[prompt.id], prompt.text = prompt, text\n")
    .also(SESSION, "prompt.code, prompt.answer)", "prompt.code, prompt.answer or prompt.text)"),
]
