from mutants import Mutant

LOST_RACE = """            if await transaction.step(task, step, agent) is None:
                raise _Rejected(Result("invalid_state", _REFETCH))
"""
DECLINE = 'raise _Rejected(Result("declined"))'
STEPS = "await self._take_steps(transaction, task, agent)"

MUTANTS = [
    Mutant(
        "carries_on_with_a_missing_value",
        "verbs.py",
        old=LOST_RACE,
        new="            task = (await transaction.step(task, step, agent)).id\n",
        catches=[
            "verbs.lost_race_is_invalid_state",
            "verbs.one_winner",
            "verbs.missing_task_is_invalid_state",
        ],
    ),
    Mutant(
        "ignores_the_last_steps_answer",
        "verbs.py",
        old=DECLINE,
        new="pass",
        catches=["verbs.last_step_may_decline[rival]", "verbs.last_step_may_decline[own-guard]"],
    ),
    Mutant(
        "hides_its_crash_behind_a_catch_all",
        "verbs.py",
        old=LOST_RACE,
        new="            (await transaction.step(task, step, agent)).id\n",
        catches=["verbs.lost_race_is_invalid_state", "verbs.rejection_says_to_refetch"],
    ).also(
        "verbs.py",
        "            return rejection.result\n",
        "            return rejection.result\n        except Exception as error:\n"
        '            return Result("invalid_state", f"{error}: retry")\n',
    ),
    Mutant(
        "looks_only_at_the_last_step",
        "verbs.py",
        old=LOST_RACE,
        new="            await transaction.step(task, step, agent)\n",
        catches=["verbs.later_steps_do_not_run", "verbs.lost_race_is_invalid_state"],
    ),
    Mutant(
        "never_takes_the_last_step",
        "verbs.py",
        old="*leading, last = self.steps",
        new="*leading, last = self.steps[:-1]",
        catches=["verbs.steps_run_in_order"],
    ),
    Mutant(
        "claims_in_nobodys_name",
        "verbs.py",
        old="step(task, step, agent) is None",
        new="step(task, step, None) is None",
        catches=["verbs.steps_run_in_order"],
    ),
    Mutant(
        "rejects_with_no_hint",
        "verbs.py",
        old='raise _Rejected(Result("invalid_state", _REFETCH))',
        new='raise _Rejected(Result("invalid_state"))',
        catches=["verbs.rejection_says_to_refetch"],
    ),
    Mutant(
        "has_no_hint_for_a_missing_task",
        "verbs.py",
        old='return Result("invalid_state", _REFETCH)',
        new='return Result("invalid_state")',
        catches=["verbs.missing_task_is_invalid_state[before-the-verb]"],
    ),
    Mutant(
        "returns_the_rejection_from_inside_the_savepoint",
        "verbs.py",
        old=STEPS,
        new=f"""try:
                    {STEPS}
                except _Rejected as rejection:
                    return rejection.result""",
        catches=[
            "verbs.earlier_steps_roll_back",
            "verbs.reissue_succeeds",
            "verbs.declined_verb_leaves_no_writes",
        ],
    ),
    Mutant(
        "takes_an_error_for_the_end_of_the_steps",
        "verbs.py",
        old=STEPS,
        new=f"""try:
                    {STEPS}
                except OSError:
                    return Result("declined")""",
        catches=["verbs.all_or_nothing"],
    ),
    Mutant(
        "commits_each_step_by_itself",
        "adapter/verbs.py",
        old="self.board.step(task, step, agent, self.tx)",
        new="self.board.step(task, step, agent)",
        catches=["verbs.all_or_nothing", "verbs.earlier_steps_roll_back"],
    ),
    Mutant(
        "fires_the_effect_before_the_commit",
        "adapter/verbs.py",
        old="self.board.after_commit(effect, task, self.tx)",
        new="self.board.fire(effect, task)",
        catches=["verbs.no_effect_from_a_lost_verb"],
    ),
    Mutant(
        "queues_the_effect_outside_the_savepoint",
        "verbs.py",
        old="        except _Rejected as rejection:\n",
        new="        except _Rejected as rejection:\n"
        "            await transaction.after_commit(self.effect, task)\n",
        catches=["verbs.no_effect_from_a_lost_verb"],
    ),
    Mutant(
        "trusts_its_check_over_the_steps",
        "verbs.py",
        old="            return rejection.result\n",
        new="            pass\n",
        catches=["verbs.one_winner"],
    ),
]
