"""Mistakes in what a caller is shown, and in dealing with a caller that is slow, fails or leaves."""

from . import Mutant

_RETRACT = "            await self._tell(lambda caller: caller.retract())\n"
_ENDING = 'await its.end("failed" if isinstance(error, Exception) else "cancelled")'
_CALL = "        await screen().call(call.id, call.name)\n"
_RESULT = "        await screen().result(call.id)\n"
_TEXT = "            await self._tell(lambda caller: caller.text(piece))\n"
_DROPS_THE_CALLER = "                    self._caller = None\n"
_RETRIES = [f"caller.retry_is_shown_once[{case}]" for case in ("reset", "error-event", "other-words")]

MUTANTS = [
    Mutant("leaves_a_broken_attempt_on_the_screen", "screen.py", _RETRACT, "", catches=_RETRIES),
    Mutant(
        "starts_over_below_an_answer_that_was_cut_short",
        "provider.py",
        "raise ProviderError(f\"The model's reply was cut off",
        "raise TransientError(f\"The model's reply was cut off",
        catches=["caller.retry_is_shown_once[cut-short]"],
    ).also("screen.py", _RETRACT, ""),
    Mutant(
        "only_says_that_it_tries_again",
        "screen.py",
        _RETRACT,
        '            await self._tell(lambda caller: caller.text(" (Retrying.) "))\n',
        catches=["caller.retry_is_shown_once[reset]"],
    ),
    Mutant(
        "loses_its_listener_at_a_retry",
        "retry.py",
        "            attempt += 1\n",
        "            attempt += 1\n"
        "            from .screen import screen\n"
        "            screen().show = screen().keep = lambda text: asyncio.sleep(0)\n",
        catches=["caller.retry_is_shown_once[outage]"],
    ).also("agent.py", "on_text=screen().show", "on_text=lambda text: screen().show(text)"),
    Mutant(
        "shows_no_calls",
        "tools.py",
        _CALL,
        "",
        catches=["caller.work_is_shown"],
    ).also("tools.py", _RESULT, ""),
    Mutant(
        "shows_only_the_first_call_of_a_reply",
        "tools.py",
        _CALL,
        f"        if is_first := call == session.unanswered()[0]:\n    {_CALL}",
        catches=["caller.calls_are_shown_truly[parallel]"],
    ).also("tools.py", _RESULT, f"        if is_first:\n    {_RESULT}"),
    Mutant(
        "ticks_a_call_off_before_it_runs",
        "tools.py",
        _RESULT,
        "",
        catches=["caller.calls_are_shown_truly[slow]", "caller.guarded_call_is_shown_truly[approved]"],
    ).also("tools.py", _CALL, _CALL + _RESULT),
    Mutant(
        "shows_a_result_only_on_success",
        "tools.py",
        _RESULT,
        f'        if not result.startswith(("Not run", "The tool failed")):\n    {_RESULT}',
        catches=[
            *(f"caller.calls_are_shown_truly[{one}]" for one in ("failing", "unknown-tool", "bad-arguments")),
            "caller.guarded_call_is_shown_truly[denied]",
        ],
    ),
    Mutant(
        "ends_every_turn_as_completed",
        "screen.py",
        _ENDING,
        'await its.end("completed")',
        catches=["caller.failure_is_shown_truly[refused]"],
    ),
    Mutant(
        "sends_its_usual_ending_after_an_error",
        "screen.py",
        _ENDING,
        f'{_ENDING}; await its.end("completed")',
        catches=["caller.failure_is_shown_truly[in-the-text]"],
    ),
    Mutant("announces_no_failure", "screen.py", _ENDING, "pass", catches=["caller.failure_is_announced"]),
    Mutant(
        "sends_each_piece_from_a_task_of_its_own",
        "screen.py",
        _TEXT,
        "            asyncio.ensure_future(self._caller.text(piece)) if self._caller else None\n",
        catches=["caller.slow_caller_misses_nothing"],
    ),
    Mutant(
        "takes_the_callers_error_for_the_tools",
        "screen.py",
        _DROPS_THE_CALLER,
        "                    raise\n",
        catches=["caller.failing_caller_does_no_harm[once]"],
    ).also(
        "tools.py",
        "        session.answer(call, result)\n        await session.save()\n" + _RESULT,
        f"        try:\n    {_RESULT}"
        "        except Exception as error:\n"
        '            result = f"The tool failed: {error}"\n'
        "        session.answer(call, result)\n        await session.save()\n",
    ),
    Mutant(
        "waits_for_a_caller_that_has_gone",
        "screen.py",
        _DROPS_THE_CALLER,
        "                    await asyncio.Event().wait()\n",
        catches=["caller.failing_caller_does_no_harm[gone]"],
    ),
    Mutant(
        "waits_for_ever_to_say_that_it_was_cancelled",
        "screen.py",
        "asyncio.timeout(_LAST_EVENT)",
        "asyncio.timeout(None)",
        catches=["caller.stuck_caller_can_be_cancelled"],
    ),
    Mutant(
        "never_closes_a_stream_that_it_has_left",
        "provider.py",
        "            async with asyncio.timeout(self.patience) as deadline, request as response:\n",
        "            vars(self.client).setdefault('kept', []).append(request)\n"
        "            async with asyncio.timeout(self.patience) as deadline:\n"
        "                response = await request.__aenter__()\n",
        catches=["caller.provider_stream_is_closed"],
    ).also("screen.py", _DROPS_THE_CALLER, "                    raise\n"),
    Mutant(
        "stores_the_answer_after_the_last_event",
        "agent.py",
        "            session.turn_open = bool(reply.calls)\n",
        "            session.turn_open = bool(reply.calls)\n"
        "            if not reply.calls and screen().is_watched:\n"
        "                session.messages.pop()\n"
        '                await screen()._caller.end("completed")\n'
        "                screen()._caller = None\n"
        "                session.add_reply(reply)\n",
        catches=["caller.failing_caller_does_no_harm[once]"],
    ),
    Mutant(
        "finishes_a_run_after_its_error",
        "service/encoders.py",
        '"message": _FAILED})\n            return\n',
        '"message": _FAILED})\n',
        catches=["caller.failure_is_shown_truly[refused]"],
    ),
    Mutant(
        "merely_stops_when_a_run_fails",
        "service/encoders.py",
        '{"type": "error", "errorText": _FAILED} if',
        '{"type": "finish-step"} if',
        catches=["caller.failure_is_shown_truly[refused]"],
        driver="ReferenceVercelUi",
    ),
    Mutant(
        "sends_no_role",
        "service/encoders.py",
        'self._chunk({"role": "assistant"})',
        "self._chunk({})",
        catches=["caller.stream_suits_every_client"],
        driver="ReferenceOpenAI",
    ),
    Mutant(
        "sends_the_last_event_again_to_a_client_that_returns",
        "service/streams.py",
        'seen = int(headers.get(b"last-event-id", 0))',
        'seen = int(headers.get(b"last-event-id", 1)) - 1',
        catches=["caller.reattached_client_has_everything_once"],
    ),
    Mutant(
        "resumes_with_what_is_new_only",
        "service/streams.py",
        'seen = int(headers.get(b"last-event-id", 0))',
        'seen = len(run._log) if run and scope["method"] == "GET" else 0',
        catches=["caller.reattached_client_has_everything_once"],
        driver="ReferenceVercelUiResumed",
    ),
    Mutant(
        "replays_only_its_own_messages",
        "acp_server.py",
        'message.role in ("user", "assistant")',
        'message.role == "assistant"',
        catches=["caller.loaded_session_has_everything_once"],
    ),
]
