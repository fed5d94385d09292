"""Mistakes about a budget, and about a key that expires."""

from . import Mutant

_ASKS = "        self.usage.expect_room()\n"
_RUNS = '        message = Message("user", prompt, images=tuple(images))\n'

MUTANTS = [
    Mutant(
        "looks_at_its_budget_when_a_run_starts",
        "provider.py",
        _ASKS,
        "",
        catches=[
            f"turn.spending_stops_at_the_budget[{case}]" for case in ("tool-rounds", "sub-agent", "fallback")
        ],
    ).also("agent.py", _RUNS, "        self.provider.usage.expect_room()\n" + _RUNS),
    Mutant(
        "looks_at_its_budget_only_between_rounds",
        "provider.py",
        _ASKS,
        '        if messages[-1].role == "tool":\n    ' + _ASKS,
        catches=[
            f"turn.spending_stops_at_the_budget[{case}]" for case in ("turns", "users", "unusable-replies")
        ],
    ),
    Mutant(
        "renews_its_key_once",
        "keys.py",
        "        if self.key == refused:\n",
        "        if vars(self).setdefault('first', refused) == self.key:\n",
        catches=["turn.expired_key_is_renewed"],
    ),
    Mutant(
        "gives_a_helper_the_first_key",
        "adapter/turn.py",
        "_agent_on(world, provider, store, fallback=fallback)",
        "_agent_on(world, replace(provider, keyring=None), store, fallback=fallback)",
        catches=["turn.expired_key_is_renewed[sub-agent]"],
    ),
    Mutant(
        "reports_a_spent_budget_as_the_answer",
        "agent.py",
        "            return await self._run(prompt, session, images)\n",
        "            with suppress(TurnFailed):\n"
        "                return await self._run(prompt, session, images)\n"
        "            return 'I have to stop here.'\n",
        catches=["turn.spending_stops_at_the_budget[tool-rounds]"],
    ),
    Mutant(
        "fails_the_turn_that_comes_second_to_a_renewal",
        "keys.py",
        "        if self.key == refused:\n",
        "        if self.key != refused:\n            return False\n        else:\n",
        catches=["turn.expired_key_is_renewed[two-users]"],
    ),
]
