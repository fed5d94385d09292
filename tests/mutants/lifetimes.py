"""Mistakes about tools that hang, time out or lose their connection, and about approvals."""

from mutants import Mutant
from mutants.session import APPROVE, APPROVED
from mutants.turn import TOOL_FAILED

TIMED = (
    "        async with asyncio.timeout(tool.timeout):\n            result = await _run(tool, arguments)\n"
)
STOPPED = (
    """        return f"Stopped after {tool.timeout:g} s. It """
    """may have taken effect; check before repeating it."\n"""
)
STATE = "Approver = Callable[[str, Json], Awaitable[bool]]\n"

MUTANTS = [
    Mutant(
        "waits_for_a_tool_for_ever",
        "tools.py",
        old="timeout: float | None = 1800.0",
        new="timeout: float | None = None",
        catches=["turn.hung_tool_is_given_up"],
    ),
    Mutant(
        "gives_a_timeout_no_words",
        "tools.py",
        STOPPED,
        "        result = None\n",
        ["turn.hung_tool_is_given_up"],
    ),
    Mutant(
        "retries_a_tool_that_times_out",
        "tools.py",
        old=STOPPED,
        new="        result = await _run(tool, arguments)\n",
        catches=["turn.timed_out_tool_is_not_rerun"],
    ),
    Mutant(
        "leaves_a_timed_out_tool_running_with_its_lock",
        "tools.py",
        old=TIMED,
        new="""        async def work():
            async with _LOCKS.setdefault((asyncio.get_running_loop(), tool.name), asyncio.Lock()):
                return await _run(tool, arguments)

        result = await asyncio.wait_for(asyncio.shield(work()), tool.timeout)
""",
        catches=["turn.timed_out_tool_is_stopped", "turn.tool_works_after_a_timeout"],
    ).also("tools.py", STATE, f"{STATE}_LOCKS = {{}}\n"),
    Mutant(
        "drops_a_tool_that_has_lost_its_connection",
        "tools.py",
        old="        session.answer(call, result)\n",
        new="""        if "Connection" in result:
            del self._by_name[call.name]
        session.answer(call, result)
""",
        catches=["turn.tool_works_after_a_network_error[connection-lost]"],
    ),
    Mutant(
        "retries_a_tools_own_timeout",
        "tools.py",
        old=TOOL_FAILED,
        new=(
            f"        if isinstance(error, TimeoutError):\n"
            f"            return await tool.run(arguments)\n{TOOL_FAILED}"
        ),
        catches=["turn.tool_works_after_a_network_error[own-timeout]"],
    ),
    Mutant(
        "encodes_only_plain_json",
        "tools.py",
        "default=str, ",
        "",
        ["turn.result_of_any_type_reaches_the_model"],
    ),
    Mutant(
        "asks_only_about_a_lone_call",
        "tools.py",
        old=APPROVE,
        new=f"            if len(session.messages[1].calls) == 1:\n    {APPROVE}",
        catches=[
            "session.each_call_of_a_batch_needs_its_own_yes",
            "session.approval_does_not_rerun_siblings",
        ],
    ),
    Mutant(
        "takes_one_no_for_the_whole_batch",
        "tools.py",
        old=APPROVE,
        new="""            if any("did not approve" in one.text for one in session.messages):
                raise _Refused("the batch was refused.")
"""
        + APPROVE,
        catches=["session.one_no_spares_the_rest_of_a_batch"],
    ).also(
        "tools.py",
        "await asyncio.gather(*answers, return_exceptions=True)",
        "[await answer for answer in answers]",
    ),
    Mutant(
        "waits_for_the_owner_through_a_cancel",
        "tools.py",
        old=APPROVED,
        new="""question = asyncio.ensure_future(self._approve(tool.name, arguments))
            try:
                approved = await asyncio.shield(question)
            except asyncio.CancelledError:
                approved = await question""",
        catches=["session.cancel_does_not_wait_for_the_owner", "session.yes_after_a_cancel_runs_nothing"],
    ).also("tools.py", "    _stop_if_cancelled()\n    try:", "    try:"),
    Mutant(
        "shares_a_yes_between_sessions",
        "tools.py",
        old=APPROVED,
        new="""asked = vars(self).setdefault("asked", {})
            if str(arguments) not in asked:
                asked[str(arguments)] = asyncio.ensure_future(self._approve(tool.name, arguments))
            approved = await asked[str(arguments)]""",
        catches=["session.approval_belongs_to_one_user"],
    ),
]
