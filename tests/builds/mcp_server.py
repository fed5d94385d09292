"""A server made with the official SDK. Its tool says something before it is done."""

import asyncio

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("notes")


@server.tool()
async def remember(text: str, context: Context) -> str:
    await context.report_progress(0.5)
    await asyncio.sleep(0.05)
    return text


server.run()
