"""Clients of the clouds' forms of an API, and of the provider's own state and tools, get true verdicts."""

import functools

import pytest

from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge
from wires import clients


@functools.cache
def judge_of(name):
    return Judge(getattr(clients, name))


def result_of(name, title):
    contract, _, case = title.removesuffix("]").partition("[")
    suite = registry.suites()[contract.partition(".")[0]]
    return judge_of(name).judge(suite, suite.contracts[contract], case or None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "title", "verdict", "words"),
    [
        *(
            (name, title, "passed", "")
            for name in ("OnVertex", "OnBedrock", "Interacts", "InteractsInStreams", "Compacts")
            for title in ["session.remembers"]
        ),
        ("OnBedrock", "cross.broken_stream[answer]", "passed", ""),
        ("OnBedrock", "turn.retry_after_is_honoured[seconds]", "unsupported", "InvokeModel"),
        ("OnVertex", "turn.cut_off_answer_is_not_complete[context-window]", "passed", ""),
        ("CompactsOnAnOverflow", "session.usage_includes_summaries", "passed", ""),
        ("CompactsOnAnOverflow", "session.conversation_outgrows_the_window", "passed", ""),
        ("CompactsOnAnOverflow", "session.failed_summary_erases_nothing[error]", "passed", ""),
        ("CompactsOnAnOverflow", "session.failed_summary_erases_nothing[empty]", "unsupported", "no text"),
        ("CompactsForFree", "session.usage_includes_summaries", "violated", "usage()"),
        ("ForgetsIfCompactionFails", "session.failed_summary_erases_nothing[error]", "violated", "neither"),
        ("CountsEmbeddings", "turn.answers", "passed", ""),
        ("Resumes", "cross.broken_stream[answer]", "passed", ""),
        ("Searches", "cross.rare_reply[tool-rounds]", "violated", "a-huge-hint"),
        ("Searches", "cross.no_answer[answer]", "passed", ""),
        ("Searches", "cross.cut_off[answer]", "passed", ""),
        ("KeepsWhatWasCutOff", "cross.cut_off[answer]", "violated", "without a corresponding"),
        ("GivesUpOnAPause", "cross.no_answer[answer]", "violated", "without a corresponding"),
        ("KeepsOnlyTheCitations", "cross.rare_reply[answer]", "violated", "citation index"),
        ("LosesTheCompaction", "cross.rare_reply[tool-rounds]", "violated", "compacted"),
        ("Chained", "cross.rare_reply[tool-rounds]", "passed", ""),
        ("TrustsTheChain", "cross.rare_reply[answer]", "violated", "Previous response"),
        ("Interacts", "cross.rare_reply[answer]", "violated", "not found"),
        ("InteractsInStreams", "turn.parallel_calls_are_all_answered", "passed", ""),
        ("Moderates", "turn.answers", "passed", ""),
        ("Moderates", "session.remembers", "unsupported", "POST /v1/moderations"),
        ("AlwaysModerates", "turn.answers", "unsupported", "POST /v1/moderations"),
        ("TriesToModerate", "cross.rare_reply[answer]", "violated", "Previous response"),
    ],
)
def test_the_verdict(name, title, verdict, words):
    result = result_of(name, title)
    assert result["verdict"] == verdict, (result["step"], result["message"])
    assert words in f"{result['step']} {result['message']}"
