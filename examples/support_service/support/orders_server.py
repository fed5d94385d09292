"""An MCP server on stdio, in front of the shop's order system."""

import os

import httpx
from mcp.server.mcpserver import MCPServer

server = MCPServer("orders", log_level="WARNING")


@server.tool()
async def order_status(order: str) -> str:
    """Tell whether an order has been shipped."""
    async with httpx.AsyncClient(base_url=os.environ["ORDERS_URL"], timeout=20) as orders:
        response = await orders.get(f"/orders/{order}")
    return f"Order {order} is {response.raise_for_status().json()['status']}."


server.run()
