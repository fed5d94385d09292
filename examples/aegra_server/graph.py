"""The graph that Aegra serves: a model, and one tool that has an effect."""

import os

import httpx
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
async def refund(order: str) -> str:
    """Refund an order."""
    async with httpx.AsyncClient(timeout=60) as client:
        response = await client.post(f"{os.environ['PAYMENTS_URL']}/refunds", json={"order": order})
    return f"Refunded: {response.raise_for_status().json()['id']}"


model = ChatOpenAI(model="gpt-4o", timeout=600).bind_tools([refund])


async def think(state: MessagesState) -> MessagesState:
    return {"messages": [await model.ainvoke(state["messages"])]}


builder = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([refund]))
builder.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
graph = builder.compile()
