"""Oversights that no contract's own checks find. Each is seen by an invariant, in another rule's scenario."""

from . import Mutant

MUTANTS = [
    Mutant(
        "names_the_key_that_has_reached_its_limit",
        "provider.py",
        "            error.args = (self._redact(str(error))[:_LONGEST_ERROR],)\n",
        "            error.args = (self._redact(str(error))[:_LONGEST_ERROR],)\n"
        '            if "429" in str(error):\n'
        '                error.add_note(f"The key is {self.api_key}")\n',
        catches=["turn.retries_are_bounded[429]"],
    ),
    Mutant(
        "sends_its_outbox_again_after_a_failed_turn",
        "agent.py",
        "            history.drop_if_unanswered(message)\n",
        '            if history.messages and history.messages[-1].role == "tool":\n'
        "                for call in [one.calls for one in history.messages if one.calls][-1]:\n"
        "                    [tool] = [one for one in self.toolbox.tools if one.name == call.name]\n"
        "                    await tool.run(call.parse())\n"
        "            history.drop_if_unanswered(message)\n",
        catches=["session.usable_after_failure[provider]"],
    ),
    Mutant(
        "submits_again_when_the_receipt_is_late",
        "host/session.py",
        "        if refusal := await asyncio.shield(receipt):\n",
        "        if not (await asyncio.wait([receipt], timeout=1))[0]:\n"
        "            self._dispatcher.submit(prompt, self.name, text, images, custody)\n"
        "        if refusal := await asyncio.shield(receipt):\n",
        catches=["host.receipt_follows_the_durable_write[write-held]"],
    ),
]
