"""Chat with a model: each line of standard input is a turn, and its answer goes to standard output."""

import argparse
import asyncio
import io
import os
import re
import sys
from collections.abc import Coroutine
from contextlib import ExitStack, closing
from datetime import datetime
from typing import Any, TextIO

import httpx

from .agent import Agent
from .errors import TurnFailed
from .messages import Json, well_formed
from .provider import Provider
from .sqlite import SqliteStore
from .tools import Tool
from .wires import WIRES

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


async def _current_time(arguments: Json) -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


async def _wait(arguments: Json) -> str:
    _show(f"Waiting for {arguments['seconds']} s.", sys.stderr)
    await asyncio.sleep(arguments["seconds"])
    return "The time is up."


_SECONDS = {"type": "number", "minimum": 0, "maximum": 600}
_TOOLS = (
    Tool(
        "current_time", "Tell the local date and time.", {"type": "object", "properties": {}}, _current_time
    ),
    Tool(
        "wait",
        "Wait for a number of seconds.",
        {"type": "object", "properties": {"seconds": _SECONDS}, "required": ["seconds"]},
        _wait,
    ),
)


def main() -> int:
    options = _parse_options()
    with asyncio.Runner() as runner, ExitStack() as stack:
        client = httpx.AsyncClient()
        stack.callback(lambda: runner.run(client.aclose()))
        try:
            provider = _provider(client, options)
            store = stack.enter_context(closing(SqliteStore(options.db)))
        except (OSError, ValueError) as error:
            _show(f"error: {error}", sys.stderr)
            return 2
        try:
            if options.acp:
                return _serve(runner, provider, store, options)
            return _chat(
                runner, Agent(provider, store, _TOOLS, max_rounds=options.max_rounds), options.session
            )
        except KeyboardInterrupt:
            return 130


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m agentcontracts_reference",
        description=__doc__,
        epilog="The key, if any, is read from the wire's variable: "
        + ", ".join(f"{wire.key_variable} for {name}" for name, wire in WIRES.items()),
    )
    parser.add_argument("--base-url", required=True, help="for example http://localhost:8080/v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--db", default="sessions.db", help="the SQLite file (default: %(default)s)")
    parser.add_argument("--session", default="default", help="the conversation to start or continue")
    parser.add_argument("--wire", choices=WIRES, default="openai-chat")
    parser.add_argument("--no-stream", action="store_true", help="ask for whole replies")
    parser.add_argument("--max-rounds", type=int, default=12, help="of one turn (default: %(default)s)")
    parser.add_argument("--acp", action="store_true", help="serve an editor over ACP, with its MCP tools")
    parser.add_argument(
        "--ask", action="append", default=[], metavar="TOOL", help="with --acp: this tool needs permission"
    )
    return parser.parse_args()


def _provider(client: httpx.AsyncClient, options: argparse.Namespace) -> Provider:
    return Provider(
        client=client,
        base_url=options.base_url,
        model=options.model,
        api_key=os.environ.get(WIRES[options.wire].key_variable, "").strip(),
        wire=options.wire,
        stream=not options.no_stream,
    )


def _serve(
    runner: asyncio.Runner, provider: Provider, store: SqliteStore, options: argparse.Namespace
) -> int:
    try:
        from .acp_server import AcpServer
    except ImportError as error:
        _show(f"error: --acp needs the extra `acp`, with version 2 of `mcp`: {error}", sys.stderr)
        return 2
    runner.run(AcpServer(provider, store, options.ask, options.max_rounds).serve())
    return 0


def _chat(runner: asyncio.Runner, agent: Agent, session: str) -> int:
    """The exit status is 1 if any turn failed."""
    succeeded = [_play(runner, agent.resume(session=session))]
    for line in io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="replace"):
        if prompt := line.strip():
            succeeded.append(_play(runner, agent.run(prompt, session=session)))
    return 0 if all(succeeded) else 1


def _play(runner: asyncio.Runner, turn: Coroutine[Any, Any, str | None]) -> bool:
    try:
        answer = runner.run(turn)
    except (TurnFailed, OSError) as error:
        _show(f"error: {error}", sys.stderr)
        return False
    if answer is not None:
        _show(answer, sys.stdout)
    return True


def _show(text: str, file: TextIO) -> None:
    """A model's words must not act on the terminal."""
    plain = _CONTROL_CHARACTERS.sub("\ufffd", well_formed(text).replace("\r\n", "\n"))
    print(plain.encode(file.encoding, "replace").decode(file.encoding), file=file, flush=True)


if __name__ == "__main__":
    sys.exit(main())
