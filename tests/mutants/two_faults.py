"""Mistakes that show only when two faults meet. No fixed contract sees them, and exploration does."""

from mutants import Mutant
from mutants.turn import ASK

MUTANTS = [
    Mutant(
        "keeps_the_first_errors_hint",  # a 500, and then a 429 with a wait
        "retry.py",
        old="                await asyncio.sleep(max(self.backoff(attempt), error.retry_after))\n",
        new="""                if attempt == 1:
                    hint = error.retry_after
                await asyncio.sleep(max(self.backoff(attempt), hint))
""",
    ),
    Mutant(
        "blames_a_failed_request_on_a_tools_error",  # a tool works and raises, and then a request fails
        "agent.py",
        old=ASK,
        new="""
        async def request():
            try:
                return await provider.ask(agent.system, messages, tools, on_cancel)
            except Exception:
                if messages[-1].text.startswith("The tool failed"):
                    while messages.pop().role == "tool":
                        pass
                raise

        return await agent.retry.run(request)
""",
    ),
    Mutant(
        "resumes_once_to_avoid_a_crash_loop",  # a crash, and then another while the resumed turn runs a tool
        "agent.py",
        old="        self.session.answer_interrupted()\n",
        new="        self.session.answer_interrupted()\n        self.session.turn_open = False\n",
    )
    .also("agent.py", "session.turn_open = bool(reply.calls)", "session.turn_open &= bool(reply.calls)")
    .also(
        "session.py",
        "        self.close_turn()  # a crash may have left one open\n",
        "        if self.turn_open:\n            self.close_turn()\n",
    ),
]

SUITES = {
    "keeps_the_first_errors_hint": "turn",
    "blames_a_failed_request_on_a_tools_error": "turn",
    "resumes_once_to_avoid_a_crash_loop": "session",
}
