from mutants import Mutant

RESUME = "answer = await turn.resume()"
STOPPED = 'raise self._end("control")'
WRAP_UP = 'await self.ask([*self.session.messages, Message("user", "Sum up.")])\n            '
HOLD_IN_MEMORY = """\
            with suppress(OSError):  # a full disk is no reason to kill the leaf: hold in memory
                await self.session.save()
"""


def mutant(name, file, old, new, *catches):
    return Mutant(name, file, old=old, new=new, catches=[f"hold.{one}" for one in catches])


MUTANTS = [
    mutant(
        "sends_the_lost_request_again",
        "hold.py",
        "raise _Lost from error",
        "raise",
        "waits_on_the_live_leaf",
    ),
    mutant(
        "spends_a_wake_twice",
        "hold.py",
        "self._state.spent_wake = wake.id",
        "pass",
        "wake_is_spent_once",
    ),
    mutant(
        "repeats_the_round_that_a_crash_cut_off",
        "hold.py",
        "await self.session.save()  # first: after a crash in mid-request, the outcome is unknown too",
        "pass",
        "wake_is_spent_once",
    ),
    mutant(
        "probes_the_provider_while_holding",
        "hold.py",
        'self._report("entered")',
        'self._report("entered")\n        await self._reach_provider()',
        "waits_on_the_live_leaf",
    ),
    mutant("holds_in_silence", "hold.py", "await self._owner.notify(", "str(", "owner_is_told"),
    mutant(
        "keeps_the_news_from_the_model",
        "hold.py",
        'self.session.messages.append(Message("user", news))',
        "pass",
        "wake_buys_one_new_round",
    ),
    mutant(
        "does_not_say_which_leaf_woke",
        "hold.py",
        'f"Leaf {self._state.leaf} ({wake.kind}): {wake.news}"',
        "wake.news",
        "wake_buys_one_new_round",
    ),
    mutant(
        "resumes_with_no_tools",
        "hold.py",
        "self.agent.toolbox.tools)",
        "() if self._state.cycle else self.agent.toolbox.tools)",
        "wake_buys_one_new_round",
    ),
    mutant(
        "releases_the_leaf_on_any_wake",
        "hold.py",
        "await self._spend(wake)",
        "await self._spend(wake)\n        await self._delegates.release(self._task.id)",
        "leaf_released_only_at_the_end",
    ),
    mutant(
        "never_stores_that_the_hold_is_over",
        "session.py",
        '"hold": asdict(self.hold),',
        '"hold": asdict(self.hold) | ({"phase": "holding"} if self.hold.cycle else {}),',
        "finished_hold_stays_finished",
    ),
    mutant(
        "holds_on_any_leaf_that_the_daemon_knows",
        "hold.py",
        '== "running"',
        "is not None",
        "not_for_a_finished_leaf",
    ),
    mutant(
        "hides_the_recovery",
        "hold.py",
        "self._state.recovered = True",
        "pass",
        "not_for_a_finished_leaf",
    ),
    mutant(
        "holds_plain_tasks_too",
        "hold.py",
        "if not self._task.supervisor:",
        "if False:",
        "not_for_a_plain_task",
    ),
    mutant(
        "holds_on_the_first_of_two_leaves",
        "hold.py",
        "len(alive) != 1",
        "not alive",
        "not_for_two_leaves",
    ),
    mutant(
        "takes_a_failed_probe_for_life",
        "delegates.py",
        "        except OSError:\n            return None",
        '        except OSError:\n            return "running"',
        "not_without_proof_of_life",
    ),
    mutant(
        "takes_no_state_for_life",
        "delegates.py",
        "self._daemon.probe(connection, leaf)",
        'self._daemon.probe(connection, leaf) or "running"',
        "not_without_proof_of_life",
    ),
    mutant(
        "takes_a_failed_probe_for_an_ended_leaf",
        "hold.py",
        " or None in states.values()",
        "",
        "not_for_two_leaves",
    ),
    mutant(
        "holds_on_any_provider_error",
        "hold.py",
        "except OutcomeUnknown as error:",
        "except TurnFailed as error:",
        "not_for_a_refused_request[first-request]",
        "not_for_a_refused_request[resumed-request]",
    ),
    mutant(
        "calls_a_known_failure_unknown",
        "supervisor.py",
        "except EndedUnknown:",
        "except TurnFailed:",
        "not_for_a_refused_request",
    ),
    mutant(
        "blames_the_owner_for_a_full_disk",
        "hold.py",
        HOLD_IN_MEMORY,
        "            try:\n"
        "                await self.session.save()\n"
        "            except OSError:\n"
        "                self._controls.stop()\n",
        "events_tell_the_story[hold-not-stored]",
    ),
    mutant(
        "closes_only_after_success",
        "delegates.py",
        "            yield connection\n        finally:",
        "            yield connection\n        except OSError:\n            raise\n        else:",
        "probe_closes_its_connection",
    ),
    mutant(
        "buys_a_summary_for_a_stopped_task",
        "hold.py",
        STOPPED,
        "self._controls.stopped = False\n            " + WRAP_UP + STOPPED,
        "stop_ends_without_a_call",
        "stop_after_restart_makes_no_call",
    ),
    mutant(
        "misses_a_control_that_came_before_the_wait",
        "task.py",
        "while not (self.messages or self.stopped):\n            self._touched.clear()",
        "if True:\n            self._touched.clear()",
        "finalize_preempts_the_wait",
    ),
    mutant(
        "takes_a_refusal_for_a_wake",
        "hold.py",
        'raise self._end("wait_refused") from None',
        "return None",
        "refused_wait_is_no_wake",
    ),
    mutant(
        "takes_a_dead_socket_for_a_refusal",
        "delegates.py",
        "with suppress(ConnectionError):",
        "with suppress():",
        "daemon_outage_keeps_the_hold",
    ).also("hold.py", "except PermissionError:", "except OSError:"),
    mutant(
        "goes_on_when_the_wake_cannot_be_marked",
        "hold.py",
        'raise self._end("ack_failed") from None',
        "pass",
        "unrecorded_wake_is_not_dispatched",
    ).also("hold.py", "await self.session.save()  # first:", "pass  # first:"),
    mutant(
        "holds_with_no_round_left",
        "hold.py",
        "if self.session.rounds >= self.max_rounds:",
        "if False:",
        "last_round_buys_no_wrap_up",
    ),
    mutant(
        "buys_a_wrap_up_at_the_round_limit",
        "hold.py",
        'raise self._end("round_limit")',
        WRAP_UP + 'raise self._end("round_limit")',
        "last_round_buys_no_wrap_up",
    ),
    mutant(
        "forgets_the_hold_in_a_restart",
        "supervisor.py",
        RESUME,
        'session.hold.phase = "clear"\n                ' + RESUME,
        "restart_holds_before_any_request",
        "survives_a_crash_anywhere_in_the_wait",
    ),
    mutant(
        "clears_the_hold_before_storing_the_news",
        "hold.py",
        "await self._spend(wake)",
        'self._state.phase = "clear"\n        await self.session.save()\n        await self._spend(wake)',
        "survives_a_crash_anywhere_in_the_wait",
    ),
    mutant(
        "takes_an_unreadable_record_for_none",
        "supervisor.py",
        "# It may have been holding, so no request is safe.",
        'await self._agent.store.delete(f"sessions/tasks/{task.id}")\n'
        "            return await self.supervise(task)",
        "corrupt_record_fails_closed",
    ),
    mutant(
        "starts_afresh_when_the_store_fails",
        "supervisor.py",
        "        except SessionUnreadable:",
        "        except OSError:\n"
        '            return await self._play(task, Session(self._agent.store, f"sessions/tasks/{task.id}"))\n'
        "        except SessionUnreadable:",
        "failed_read_keeps_the_record",
    ),
    mutant(
        "retries_when_the_hold_cannot_be_stored",
        "hold.py",
        HOLD_IN_MEMORY,
        "            try:\n"
        "                await self.session.save()\n"
        "            except OSError:\n"
        "                await self._send(self.session.messages)\n",
        "unrecordable_hold_sends_nothing",
    ),
    mutant(
        "fails_when_its_note_does",
        "hold.py",
        "with suppress(Exception):",
        "with suppress():",
        "undelivered_note_keeps_the_hold",
    ),
    mutant(
        "fails_when_the_release_does",
        "delegates.py",
        "with suppress(OSError):\n",
        "with suppress():\n",
        "failed_cleanup_keeps_the_answer[release]",
    ),
    mutant(
        "fails_when_a_close_does",
        "supervisor.py",
        "await self._delegates.release(task.id)",
        "async with self._delegates._connection() as connection:\n"
        "            await self._delegates._daemon.release(connection, task.id)",
        "failed_cleanup_keeps_the_answer[close]",
    ).also("delegates.py", "with suppress(OSError):  # shielded", "with suppress():  # shielded"),
    mutant(
        "keeps_one_record_for_all_tasks",
        "supervisor.py",
        'f"tasks/{task.id}"',
        '"task"',
        "next_task_starts_afresh",
    ),
    mutant(
        "plays_the_last_round_again",
        "supervisor.py",
        "answer = _stored_answer(session)",
        'answer = await turn.begin(Message("user", task.prompt))',
        "ended_task_stays_ended[completed]",
    ),
    mutant(
        "forgets_that_it_was_stopped",
        "hold.py",
        'self._state.phase = "ended"',
        "pass",
        "ended_task_stays_ended[stopped]",
    ),
    mutant(
        "never_backs_off", "hold.py", "_BACKOFF_STEP = 5.0", "_BACKOFF_STEP = 0.0", "second_unknown_backs_off"
    ),
    mutant(
        "is_deaf_to_the_owner_while_holding",
        "task.py",
        "while not (self.messages or self.stopped):",
        "while not (self.finalizing or self.stopped):",
        "owner_message_resumes",
    ),
    mutant(
        "reports_an_ending_for_every_hold",
        "hold.py",
        "await self._spend(wake)",
        'await self._spend(wake)\n        self._report("ended", "cleared")',
        "events_tell_the_story",
    ),
    Mutant(
        "probes_the_provider_with_no_timeout",
        "provider.py",
        old="timeout=_CONNECT_TIMEOUT\n",
        new="timeout=None\n",
        catches=["hold.not_for_a_finished_leaf[provider-hangs]"],
    ),
    mutant(
        "closes_only_after_a_failure",
        "delegates.py",
        "            yield connection\n        finally:\n",
        "            yield connection\n        except OSError:\n",
        "probe_closes_its_connection[alive]",
        "probe_closes_its_connection[no-state]",
    ),
    mutant(
        "gives_no_reason_for_an_ending",
        "hold.py",
        'self._report("ended", reason)',
        'self._report("ended")',
        *(
            f"events_tell_the_story[{case}]"
            for case in ("stop", "finalize", "wait-refused", "ack-failed", "round-limit")
        ),
    ),
    mutant(
        "reports_an_unreadable_record_as_a_stop",
        "supervisor.py",
        'reason="record_unreadable"',
        'reason="control"',
        "events_tell_the_story[record-unreadable]",
    ),
    mutant(
        "reports_a_recovery_as_a_hold",
        "hold.py",
        "self._state.recovered = True",
        'self._state.recovered = True; self._report("entered")',
        "events_tell_the_story[no-hold]",
    ),
]
