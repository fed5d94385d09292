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
        catches=[f"turn.spending_stops_at_the_budget[{case}]" for case in ("turns", "unusable-replies")],
    ),
    Mutant(
        "renews_its_key_once",
        "keys.py",
        "        if self.key == refused:\n",
        "        if vars(self).setdefault('first', refused) == self.key:\n",
        catches=["turn.expired_key_is_renewed"],
    ),
    Mutant(
        "fails_the_turn_that_comes_second_to_a_renewal",
        "keys.py",
        "        if self.key == refused:\n",
        "        if self.key != refused:\n            return False\n        else:\n",
        catches=["turn.expired_key_is_renewed[two-users]"],
    ),
]
