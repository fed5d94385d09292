"""No invariant is a check that cannot fail: each is broken by a runtime with the mistake that it is about."""

import copy
import pkgutil

import pytest

from mutants import everything
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge

SUITES, MUTANTS = registry.suites(), everything()

BROKEN_BY = {
    "requests_are_valid": "cases.ends_the_turn_on_a_call_that_cannot_run",
    "guarded_tool_has_a_yes": "cases.takes_any_answer_for_a_yes",
    "no_effect_twice": "invariants.sends_its_outbox_again_after_a_failed_turn",
    "only_ordered_calls_run": "turn.falls_back_on_no_arguments",
    "conversations_are_apart": "edges.keeps_similar_names_apart_only_in_memory",
    "key_stays_secret": "invariants.names_the_key_that_has_reached_its_limit",
    "nothing_follows_a_cancel": "edges.lets_a_summary_finish_after_a_cancel",
    "no_false_success": "session.resumes_with_the_last_answer_it_finds",
    "results_are_under_their_calls": "turn.matches_results_to_calls_as_they_finish",
    "no_prompt_is_lost": "edges.drops_prompts_beyond_its_queues_cap",
    "completed_turns_are_remembered": "edges.keeps_similar_names_apart_only_in_memory",
    "model_sees_its_results": "turn.fails_the_whole_batch_with_one_tool",
    "work_is_bounded": "histories.compacts_when_nothing_is_left_to_cut",
    "hints_are_honoured": "turn.ignores_retry_after",
    "answer_is_given_once": "stream.keeps_the_buffer_across_attempts",
    "history_repeats_nothing": "depth.fills_a_gap_in_the_indexes_with_the_same_call",
    "reasoning_stays_with_its_call": "turn.keeps_only_text_and_calls",
    "usage_is_what_was_counted": "cases.estimates_the_usage_of_a_failed_attempt",
    "echoed_key_is_not_passed_on": "turn.passes_the_providers_error_on_as_it_came",
    "every_reply_is_counted": "teams.counts_a_helpers_usage_apart",
    "budget_is_kept": "limits.looks_at_its_budget_when_a_run_starts",
    "message_runs_once": "messages.ignores_the_id",
    "message_has_one_ending": "messages.replies_to_each_copy",
    "reply_stays_in_its_chat": "messages.replies_to_whoever_has_written_last",
    "ending_is_true": "caller.ends_every_turn_as_completed",
    "ending_is_last": "caller.sends_its_usual_ending_after_an_error",
    "stream_obeys_its_protocol": "caller.finishes_a_run_after_its_error",
    "text_is_shown_once": "caller.leaves_a_broken_attempt_on_the_screen",
    "dropped_text_is_taken_back": "caller.only_says_that_it_tries_again",
    "answer_is_shown": "caller.loses_its_listener_at_a_retry",
    "screen_agrees_with_memory": "caller.stores_the_answer_after_the_last_event",
    "each_tool_is_shown": "caller.shows_only_the_first_call_of_a_reply",
    "results_are_true": "caller.ticks_a_call_off_before_it_runs",
    "no_call_is_left_open": "caller.shows_a_result_only_on_success",
    "lost_request_is_not_sent_again": "hold.buys_a_summary_for_a_stopped_task",
    "ended_task_stays_ended": "hold.plays_the_last_round_again",
    "wake_is_told_once": "hold.spends_a_wake_twice",
    "waits_only_with_cause": "hold.holds_on_any_leaf_that_the_daemon_knows",
    "repeated_holds_back_off": "hold.never_backs_off",
    "news_names_its_leaf": "hold.does_not_say_which_leaf_woke",
    "news_comes_with_tools": "hold.resumes_with_no_tools",
    "each_start_has_its_own_command": "launch.blames_the_model",
    "every_turn_ends_once": "launch.ends_a_launch_twice",
    "launches_bypass_the_model": "launch.asks_the_model_as_well",
    "effect_follows_the_commit": "verbs.fires_the_effect_before_the_commit",
    "steps_build_on_each_other": "verbs.claims_in_nobodys_name",
    "verdict_follows_the_steps": "verbs.ignores_the_last_steps_answer",
    "sessions_never_fork": "rooms.forks_on_a_transient_error",
    "each_turn_prompts_once": "rooms.answers_with_a_prompt",
    "rounds_and_retries_are_bounded": "rooms.goes_on_while_anyone_replies",
    "undelivered_prompt_is_a_failure": "rooms.reports_a_failure_as_a_pass",
    "prompt_ends_once": "host_core.answers_from_memory_and_writes_later",
    "prompt_is_submitted_once": "invariants.submits_again_when_the_receipt_is_late",
    "success_is_earned": "host_endings.any_end_is_a_success",
    "stop_that_succeeds_has_stopped": "host_endings.counts_a_failed_stop_as_done",
    "gated_events_stay_gated": "host.sends_every_event_to_everyone",
}


def result_of(name, edition=None):
    """In the first case that the mutant is known to violate."""
    mutant = MUTANTS[name]
    contract_id, _, case = mutant.catches[0].removesuffix("]").partition("[")
    suite = copy.copy(SUITES[contract_id.partition(".")[0]])
    suite.preflight = None  # or a mistake that shows in a plain turn would be stopped there
    contract = suite.contracts[contract_id]
    with mutant.drivers() as drivers:
        judge = Judge(mutant.pick(drivers, suite, contract), edition=edition)
        return judge.judge(suite, contract, case or next(iter(contract.cases), None))


@pytest.mark.parametrize("invariant", BROKEN_BY)
def test_the_invariant_catches_its_mutant(invariant):
    assert invariant in result_of(BROKEN_BY[invariant])["invariants"]


def test_every_invariant_has_a_mutant_an_incident_and_a_fix():
    for one in registry.invariants():
        assert one.name in BROKEN_BY
        assert one.notes.incident
        assert one.notes.fix
        assert not one.notes.reference or pkgutil.resolve_name(one.notes.reference)


@pytest.mark.parametrize(
    "name", [name for name in MUTANTS if name.startswith("invariants.") and "submits" not in name]
)
def test_what_only_an_invariant_sees_is_a_must_and_leaves_a_pinned_gate_green(name):
    result = result_of(name)
    assert (result["level"], [one["is_own"] for one in result["breaches"]]) == ("must", [False])
    assert result_of(name, edition=2)["verdict"] == "passed"
