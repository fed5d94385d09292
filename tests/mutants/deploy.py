"""Runtimes that are sound as one process which is never deployed."""

from mutants import Mutant

AGENT, LEASES, JOBS = (f"replicated/{name}.py" for name in ("agent", "leases", "jobs"))

LOAD = "yield await Session.load(lease, name)"
IS_HELD = "(held := await _read(records, name)) and held.until > time.time()"
IS_FENCED = "self.is_given_up or not await self._own_claim(records)"
GIVES_UP = "                    is_stopping = self._worker.cancel()\n        self.give_up()"
NEVER_GIVES_UP = "                    is_stopping = self._worker.cancel()"
READS_STATUS = "return await _read(self._store, id)"


def mutant(name, file, old, new, *catches):
    return Mutant(name, file, old, new, list(catches))


MUTANTS = [
    mutant(
        "trusts_its_copy_of_the_session",
        AGENT,
        LOAD,
        "mine = vars(self).setdefault(f'cached {name}', await Session.load(lease, name)); "
        "mine.store = lease; yield mine",
        "deploy.turns_alternate",
    ),
    mutant(
        "keeps_a_history_for_each_process",
        AGENT,
        LOAD,
        "yield await Session.load(lease, name + str(id(self)))",
        "deploy.holds_on_two_replicas",
    ),
    mutant(
        "keeps_the_session_after_a_failure",
        LEASES,
        "            yield\n        except asyncio",
        "            yield\n        except TurnFailed:\n"
        "            self._give_back = lambda: _write(self._store, self._name, _Claim('', 1e12))\n"
        "            raise\n        except asyncio",
        "deploy.holds_on_two_replicas[usable_after_failure-provider]",
    ),
    mutant(
        "locks_only_its_own_process",
        LEASES,
        IS_HELD,
        "False",
        "deploy.racing_turns_lose_nothing",
        "deploy.orphan_is_recovered_once",
        "deploy.newcomer_leaves_a_live_turn_alone",
        "host_core.newcomer_leaves_a_live_run_alone",
        "host_core.orphan_is_recovered_once",
    ).also(LEASES, "claim if claim and claim.token == self._claim.token else None", "self._claim"),
    mutant(
        "stops_only_its_own_turns",
        AGENT,
        "await self.leases.ask_to_stop(session)",
        "pass",
        "deploy.stop_reaches_the_other_replica",
    ),
    mutant(
        "works_on_without_its_lease",
        LEASES,
        IS_FENCED,
        "False",
        "deploy.stale_replica_does_no_harm[paused]",
        "deploy.stale_replica_does_no_harm[cut-off]",
        "host_core.stale_replica_does_no_harm[paused]",
        "host_core.stale_replica_does_no_harm[cut-off]",
    ).also(LEASES, GIVES_UP, NEVER_GIVES_UP),
    mutant(
        "saves_its_history_as_it_lets_go",
        LEASES,
        IS_FENCED,
        "False",
        "deploy.stale_replica_does_no_harm[paused]",
    ),
    mutant(
        "checks_its_lease_before_the_transaction",
        LEASES,
        "        async with self._store.transaction() as records:\n"
        "            if self.is_given_up or not await self._own_claim(records):",
        "        is_lost = self.is_given_up or not await self._own_claim(self._store)\n"
        "        async with self._store.transaction() as records:\n            if is_lost:",
        "deploy.late_write_erases_no_turn",
        "host_core.late_write_changes_no_end",
    )
    .also("service/storage.py", "PATIENCE = 30", "PATIENCE = 3000")
    .also(LEASES, GIVES_UP, NEVER_GIVES_UP),
    mutant(
        "drops_what_arrives_during_the_drain",
        JOBS,
        "        id = uuid.uuid4().hex\n",
        "        id = uuid.uuid4().hex\n        if self._agent.is_closing:\n            return id\n",
        "host_core.receipt_during_a_drain_is_honoured",
    ),
    mutant(
        "takes_a_lease_and_forgets_it",
        LEASES,
        IS_FENCED,
        "False",
        "deploy.stale_replica_does_no_harm[slow]",
        "host_core.stale_replica_does_no_harm[slow]",
    ).also(LEASES, "asyncio.create_task(self._beat())", "asyncio.create_task(asyncio.sleep(0))"),
    mutant(
        "takes_a_shutdown_for_a_stop",
        AGENT,
        "lease.give_up()",
        "lease._worker.cancel()",
        "deploy.deploy_loses_no_more_than_a_crash",
        "deploy.usable_after_a_deploy[past-the-grace]",
        "deploy.usable_after_a_deploy[successor-first-past-the-grace]",
    ),
    mutant(
        "cancels_its_turns_on_sigterm",
        AGENT,
        "        self.is_closing = True\n",
        "        self.is_closing = True\n        [turn.cancel() for turn in self._turns.values()]\n",
        "deploy.usable_after_a_deploy[within-the-grace]",
        "deploy.usable_after_a_deploy[successor-first]",
        "deploy.work_that_fits_the_grace_is_finished",
    ),
    mutant(
        "resumes_for_ever",
        "agent.py",
        "self.session.resumes > MOST_RESUMES",
        "False",
        "deploy.fatal_turn_is_not_resumed_for_ever",
    ),
    mutant(
        "notes_each_recovery_in_the_history",
        "agent.py",
        "            if not history.turn_open:\n",
        "            if not history.turn_open:\n"
        "                history.messages.append(Message('user', '(The service has restarted.)'))\n"
        "                await history.save()\n",
        "deploy.restarts_do_not_add_up",
    ),
    mutant(
        "knows_only_its_own_jobs",
        JOBS,
        READS_STATUS,
        "return await _read(self._store, id) if id in vars(self) else None",
        "host_core.holds_on_two_replicas",
    ).also(JOBS, "        id = uuid.uuid4().hex\n", "        vars(self)[id := uuid.uuid4().hex] = True\n"),
    mutant(
        "only_marks_a_job_cancelled",
        JOBS,
        "await revoke(records, id)",
        "pass",
        "host_core.cancel_reaches_the_other_replica",
    ),
    mutant(
        "looks_for_orphans_only_at_the_start",
        JOBS,
        "await asyncio.sleep(POLL)",
        "return",
        "host_core.survivor_ends_the_prompts_of_the_dead",
    ),
    mutant(
        "cancels_its_jobs_on_sigterm",
        JOBS,
        "        await self._agent.shut_down()\n",
        "        for id in list(self._working):\n            await self.cancel(id)\n",
        "host_core.deploy_is_no_cancel",
        "host_core.work_that_fits_the_grace_is_finished",
    ),
    mutant(
        "fails_the_jobs_that_outlast_the_drain",
        JOBS,
        "        await self._agent.shut_down()\n",
        "        left = list(self._working)\n"
        "        await self._agent.shut_down()\n"
        "        for id in left:\n"
        "            if (job := await self.status(id)).state == 'accepted':\n"
        "                await _write(self._store, id, replace(job, state='failed'))\n",
        "host_core.deploy_loses_no_more_than_a_crash",
    ),
    mutant(
        "counts_no_attempt_at_a_job",
        JOBS,
        "await turn.resume()",
        "session.resumes = 0; await turn.resume()",
        "host_core.fatal_prompt_is_not_retried_for_ever",
    ),
    mutant(
        "queues_the_open_jobs_again_at_each_start",
        JOBS,
        "        while True:\n",
        "        for key in await self._store.keys(_OPEN):\n"
        "            await self.submit((await self.status(key.removeprefix(_OPEN))).text)\n"
        "        while True:\n",
        "host_core.restarts_do_not_add_up",
    ),
]
