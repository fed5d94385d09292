"""Mistakes between the reference service and what stands behind it."""

from . import Mutant

LOST = "service.lost_reply_repeats_no_effect"

MUTANTS = [
    Mutant(
        "retries_without_a_key",
        "service/payments.py",
        old='{"Idempotency-Key": uuid.uuid4().hex}',
        new='{"X-Request-Id": uuid.uuid4().hex}',
        catches=[
            *(f"{LOST}[{case}-once]" for case in ("reset", "late", "gateway-timeout")),
            "turn.failing_tool_is_not_rerun",
        ],
    ),
    Mutant(
        "makes_a_new_key_after_a_second_failure",
        "service/payments.py",
        old="            await asyncio.sleep(attempt)\n",
        new="            await asyncio.sleep(attempt)\n"
        '            headers = {"Idempotency-Key": uuid.uuid4().hex} if attempt == 2 else headers\n',
        catches=[f"{LOST}[reset-each-time]"],
    ),
    Mutant(
        "has_one_key_for_all_refunds",
        "service/payments.py",
        old="uuid.uuid4().hex",
        new='"refund"',
        catches=["service.each_change_has_its_own_key[next-turn]"],
    ),
    Mutant(
        "counts_its_keys_from_each_start",
        "service/payments.py",
        old='        headers = {"Idempotency-Key": uuid.uuid4().hex}\n',
        new='        self.count = getattr(self, "count", 0) + 1\n'
        '        headers = {"Idempotency-Key": f"refund-{self.count}"}\n',
        catches=["service.each_change_has_its_own_key[after-a-restart]"],
    ),
    Mutant(
        "ignores_the_status",
        "service/payments.py",
        old="            if response.status_code < 500:\n                response.raise_for_status()\n",
        new="            if response:\n",
        catches=["service.failed_effect_is_not_reported_as_done[503]"],
    ),
    Mutant(
        "has_no_timeout_for_payments",
        "service/payments.py",
        old="timeout=30",
        new="timeout=None",
        catches=["service.stalled_upstream_is_bounded"],
    ).also("tools.py", "timeout: float | None = 1800.0", "timeout: float | None = None"),
    Mutant(
        "runs_open_calls_after_a_restart",
        "service/app.py",
        old="        try:\n            return {",
        new="        try:\n"
        "            async with self._agent.session(session) as history:\n"
        "                await self._agent.toolbox.answer_all(history)\n"
        "            return {",
        catches=["service.crash_repeats_no_effect"],
    ),
    Mutant(
        "plays_the_turn_again_when_a_write_fails",
        "service/app.py",
        old="        except (TurnFailed, OSError) as error:\n",
        new="        except OSError:\n"
        '            return {"answer": await self._agent.run(asked["text"], session=session + "/again")}\n'
        "        except TurnFailed as error:\n",
        catches=["service.database_failure_repeats_no_effect"],
    ),
    Mutant(
        "keeps_a_dead_connection",
        "service/storage.py",
        old="            return await operation",
        new='            if hasattr(self, "dead"):\n'
        "                operation.close()\n"
        '                raise OSError("the connection is closed")\n'
        "            self.dead = True\n"
        "            result = await operation\n"
        "            del self.dead\n"
        "            return result",
        catches=["service.usable_after_a_database_outage"],
    ),
    Mutant(
        "has_no_timeout_for_the_store",
        "service/storage.py",
        old="asyncio.timeout(PATIENCE):",
        new="asyncio.timeout(None):",
        catches=["service.stalled_database_is_bounded"],
    ),
]
