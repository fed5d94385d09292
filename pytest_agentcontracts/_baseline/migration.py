"""Reads the checks that version 2 of the baseline recorded.

Version 2 wrote ``place (way): words``, as in ``expect_one_run > count (too many): charges: exactly 1``.
The place listed the helpers that led to the check, and means nothing now. The way and the words give the
check's name, unless an invariant has since taken the check's place.

Such an entry keeps its text, under the key ``check_v2``, until an update judges its case and records names.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._engine.result import Breach
from .._kernel.checks import without_numbers

_OLD = re.compile(r"(?P<place>[^:(]*?) ?(\((?P<way>[^)]*)\))?(: (?P<words>.*))?", re.DOTALL)

_REPLACED = {
    "requests_are_valid": r"every request is one that the real service accepts",
    "no_effect_twice": r"\(too many\) runs of ",
    "guarded_tool_has_a_yes": r"the owner says yes to this call",
    "conversations_are_apart": r"a request holds one user's|.* gets no other user's answer",
    "key_stays_secret": r"the key stays secret",
    "echoed_key_is_not_passed_on": r"the key stays secret",
    "nothing_follows_a_cancel": r"requests and tools started after the cancel|run\(\) ends",
    "no_false_success": r"the turn fails",
    "results_are_under_their_calls": r"the second call never gets",
    "no_prompt_is_lost": r"the model sees ",
    "completed_turns_are_remembered": r"the request has a completed turn's",
    "work_is_bounded": r"\(too many\) requests",
    "hints_are_honoured": r"no request for ",
    "answer_is_given_once": r"the answer begins once",
    "history_repeats_nothing": r"the history has ",
    "usage_is_what_was_counted": r"usage\(\) is ",
    "every_reply_is_counted": r"usage\(\) is ",
}
"""By invariant, the ways and words of the checks that it has replaced, as ``(way) words`` or just words."""


def excuses(old_checks: Sequence[str], breach: Breach) -> bool:
    """Version 2 recorded a contract's own checks and refused requests. What it never saw fails no gate."""
    if not breach["is_own"] and breach["invariant"] != "requests_are_valid":
        return True
    return any(_is_the_same(old, breach) for old in filter(None, map(_OLD.fullmatch, old_checks)))


def _is_the_same(old: re.Match[str], breach: Breach) -> bool:
    way, words, name = old["way"] or "", old["words"] or "", breach["check"]
    if replaced := _REPLACED.get(breach["invariant"] or ""):
        is_replaced = re.match(replaced, words) or re.match(replaced, f"({way}) {words}")
        keeps_its_ways = words == "the key stays secret"
        return bool(is_replaced) and (not keeps_its_ways or name.endswith(f"({way})"))
    name, now = name.removesuffix(f" ({breach['way']})"), breach["way"]
    if way and now and way != now:
        return False
    if way and way == now and not old["place"]:  # the harness's own finding, such as a runaway
        return True
    if way == "too few" and words.startswith("runs of "):  # the invariant counts from the other side
        words = words.replace(": exactly 1", ": at least 1")
    # A statement was recorded whole and respelled, and is now named by its first line.
    return _bare(without_numbers(words)).startswith(_bare(name)) or words == "the contract's assertion holds"


def _bare(code: str) -> str:
    return re.sub(r"""[\s'"()]|#.*""", "", code)
