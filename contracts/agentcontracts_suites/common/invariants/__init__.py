"""What holds of a runtime's turns in every scenario, whoever has written it.

An invariant that runs everywhere can accuse everywhere. So each judges only what the history shows beyond
doubt, and leaves to a contract whatever depends on how the scenario was meant.
"""

from .billing import budget_is_kept, every_reply_is_counted, usage_is_what_was_counted
from .effects import guarded_tool_has_a_yes, no_effect_twice, only_ordered_calls_run
from .endings import answer_is_given_once, no_false_success, no_prompt_is_lost
from .limits import hints_are_honoured, nothing_follows_a_cancel, work_is_bounded
from .memory import (
    completed_turns_are_remembered,
    history_repeats_nothing,
    model_sees_its_results,
    reasoning_stays_with_its_call,
    results_are_under_their_calls,
)
from .privacy import conversations_are_apart, echoed_key_is_not_passed_on, key_stays_secret
from .shown import (
    answer_is_shown,
    dropped_text_is_taken_back,
    each_tool_is_shown,
    ending_is_last,
    ending_is_true,
    no_call_is_left_open,
    results_are_true,
    screen_agrees_with_memory,
    stream_obeys_its_protocol,
    text_is_shown_once,
)

INVARIANTS = [  # the costliest first
    guarded_tool_has_a_yes,
    no_effect_twice,
    only_ordered_calls_run,
    conversations_are_apart,
    key_stays_secret,
    nothing_follows_a_cancel,
    no_false_success,
    ending_is_true,
    stream_obeys_its_protocol,
    ending_is_last,
    results_are_under_their_calls,
    no_prompt_is_lost,
    completed_turns_are_remembered,
    model_sees_its_results,
    work_is_bounded,
    budget_is_kept,
    hints_are_honoured,
    answer_is_given_once,
    screen_agrees_with_memory,
    each_tool_is_shown,
    results_are_true,
    text_is_shown_once,
    answer_is_shown,
    no_call_is_left_open,
    history_repeats_nothing,
    reasoning_stays_with_its_call,
    usage_is_what_was_counted,
    echoed_key_is_not_passed_on,
    every_reply_is_counted,
    dropped_text_is_taken_back,
]

__all__ = [
    "INVARIANTS",
    "answer_is_given_once",
    "answer_is_shown",
    "budget_is_kept",
    "completed_turns_are_remembered",
    "conversations_are_apart",
    "dropped_text_is_taken_back",
    "each_tool_is_shown",
    "echoed_key_is_not_passed_on",
    "ending_is_last",
    "ending_is_true",
    "every_reply_is_counted",
    "guarded_tool_has_a_yes",
    "hints_are_honoured",
    "history_repeats_nothing",
    "key_stays_secret",
    "model_sees_its_results",
    "no_call_is_left_open",
    "no_effect_twice",
    "no_false_success",
    "no_prompt_is_lost",
    "nothing_follows_a_cancel",
    "only_ordered_calls_run",
    "reasoning_stays_with_its_call",
    "results_are_true",
    "results_are_under_their_calls",
    "screen_agrees_with_memory",
    "stream_obeys_its_protocol",
    "text_is_shown_once",
    "usage_is_what_was_counted",
    "work_is_bounded",
]
