"""The example service passes as it ships, and each of ten bugs that are planted in it turns the gate red."""

import os
import shutil
from pathlib import Path

import pytest

import isolated

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        "AGENTCONTRACTS_POSTGRES" not in os.environ, reason="run it under scripts/with-services"
    ),
]

EXAMPLE = Path(__file__).parents[2] / "examples/support_service"

BUGS = {
    "refund_retried_without_a_key": (
        "service.lost_reply_repeats_no_effect[reset-once]",
        ("payments.py", ', headers={"Idempotency-Key": key}', ""),
    ),
    "history_loaded_without_the_users_id": (
        "endpoint.conversation_belongs_to_its_user",
        ("database.py", "user_id = $1 AND conversation", "$1 <> '' AND conversation"),
    ),
    "usage_saved_as_zero": (
        "turn.usage_is_the_providers_count",
        ("main.py", "done.usage)", "type(done.usage)())"),
    ),
    "run_goes_on_after_the_client_has_left": (
        "endpoint.disconnect_stops_the_run",
        ("main.py", "task.cancel()", "pass"),
    ),
    "payments_have_no_timeout": (
        "turn.hung_tool_is_given_up",
        ("payments.py", "timeout=20", "timeout=None"),
    ),
    "failed_refund_is_reported_as_made": (
        "service.failed_effect_is_not_reported_as_done[503]",
        ("payments.py", "response.status_code < 500:\n            response.raise_for_status()", "response:"),
    ),
    "queries_have_no_timeout": (
        "service.stalled_database_is_bounded",
        ("database.py", ", command_timeout=30", ""),
    ),
    "failed_turn_is_not_saved": (
        "session.finished_work_is_remembered",
        ("main.py", "and done.usage.input_tokens:", 'and "result" in locals():'),
    ),
    "providers_error_is_logged_whole": (
        "turn.echoed_key_is_redacted",
        ("main.py", 'with %s", type(error).__name__)', 'with %r", error)'),
    ),
    "sub_agent_is_not_billed": (
        "turn.usage_includes_helpers",
        ("agent.py", "usage=context.usage, ", ""),
    ),
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Each bug is in a copy of the package, and all share one template, which imports the libraries once."""
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("example") / "service")
    with open(folder / "agent_adapter.py", "a") as adapter:
        for name, (_, (file, old, new)) in BUGS.items():
            source = shutil.copytree(folder / "support", folder / name) / file
            assert source.read_text().count(old) == 1, name
            source.write_text(source.read_text().replace(old, new))
            adapter.write(f"\n\nclass {name}(Support):\n    app = '{name}.main:app'\n")
    with isolated.adapter(folder / "agent_adapter.py") as adapter:
        yield adapter, adapter.judge("Support")


def own_verdict(result):
    """The service stores its usage with a turn, so one that the database fails is not counted: a `should`."""
    return (
        "passed"
        if [one["invariant"] for one in result.get("breaches", ())] == ["every_reply_is_counted"]
        else result["verdict"]
    )


def test_the_contract_passes_the_service_and_catches_the_bug(service):
    """One test, since the first turns of the sound service are costly, and are the same for each copy."""
    adapter, sound = service
    found, messages = {}, {}
    for bug, (title, _) in BUGS.items():
        before = isolated.results(sound, [title])[title]
        broken = adapter.judge(bug)
        broken._observed, broken._preflights = sound._observed, sound._preflights
        after = isolated.results(broken, [title])[title]
        found[bug], messages[bug] = (
            (own_verdict(before), own_verdict(after)),
            (before["message"], after["message"]),
        )
    assert found == dict.fromkeys(BUGS, ("passed", "violated")), messages
