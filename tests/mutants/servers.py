from mutants import Mutant

FILE = "mcp_tools.py"
DROP = "            self._drop(connection)\n            raise\n"
JOIN = '"\\n".join(map(_text_of, result.content))'

MUTANTS = [
    Mutant(
        "offers_no_tools_once_a_call_has_failed",
        FILE,
        old=DROP,
        new="            self.is_dead = True\n            raise\n",
        catches=["turn.tools_return_after_a_restart[in-a-call]"],
    ).also(
        "adapter/servers.py",
        "        return await self.agent",
        "        if hasattr(self.server, 'is_dead'):\n"
        "            self.agent = Agent(self.agent.provider, self.world.store)\n"
        "        return await self.agent",
    ),
    Mutant(
        "does_without_a_server_that_was_down_at_the_start",
        FILE,
        old="        client, cursor = await asyncio.shield(self._connect()), None\n",
        new="        try:\n            client, cursor = await asyncio.shield(self._connect()), None\n"
        "        except OSError:\n            return []\n",
        catches=["turn.tools_arrive_after_a_failed_start"],
    ),
    Mutant(
        "reconnects_and_sends_the_call_again",
        FILE,
        old=DROP,
        new="            self._drop(connection)\n            return await self.call(name, arguments)\n",
        catches=["turn.server_death_ends_its_call"],
    ),
    Mutant(
        "keeps_a_dead_session",
        FILE,
        old=DROP,
        new="            raise\n",
        catches=[f"turn.tools_return_after_a_restart[{case}]" for case in ("between-turns", "in-a-call")],
    ),
    Mutant(
        "lists_tools_in_each_turn_with_no_timeout",
        FILE,
        old="PATIENCE = 600.0",
        new="PATIENCE = None",
        catches=["turn.stalled_server_is_given_up"],
    )
    .also(
        "adapter/servers.py",
        "        return await self.agent",
        "        await self.server.tools()\n        return await self.agent",
    )
    .also(FILE, "Client(self._place,", "Client(_without_a_timeout(self._place),")
    .also(
        FILE,
        "def _text_of(",
        "def _without_a_timeout(url):\n"
        "    import httpx2\n"
        "    from mcp.client.streamable_http import streamable_http_client\n"
        "    return streamable_http_client(url, http_client=httpx2.AsyncClient(timeout=None))\n"
        "def _text_of(",
    ),
    Mutant(
        "ignores_is_error",
        FILE,
        old="if result.is_error:",
        new="if False:",
        catches=["turn.error_result_is_not_a_success"],
    ),
    Mutant(
        "prefers_a_value_to_the_text_of_an_error",
        FILE,
        old="if not text and result.structured_content is not None:",
        new="if result.structured_content is not None:",
        catches=["turn.any_result_reaches_the_model"],
    ),
    Mutant(
        "takes_the_first_block",
        FILE,
        old=JOIN,
        new='"".join(map(_text_of, result.content[:1]))',
        catches=["turn.text_in_any_block_reaches_the_model"],
    ),
    Mutant(
        "closes_a_server_whose_result_it_cannot_read",
        FILE,
        old=f"        text = {JOIN}\n",
        new="        if not all(isinstance(block, types.TextContent) for block in result.content):\n"
        "            await self.close()\n"
        f"        text = {JOIN}\n",
        catches=["turn.result_without_text_costs_no_later_turn"],
    ),
]
