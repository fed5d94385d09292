"""pytest --agent-runtime agent_adapter.py"""

import json

from pytest_agentcontracts import ServiceDriver, User, server_sent_events


class Support(ServiceDriver):
    app = "support.main:app"
    features = {"sessions", "many_sessions", "durable", "usage", "fallback", "delegation"}
    delegate_tool = "ask_policy_agent"
    env = {"MODEL": "${model}", "FALLBACK_MODEL": "${fallback_model}", "FALLBACK_URL": "${fallback_url}"}
    env |= {"MAX_ROUNDS": "${max_rounds}"}
    own_tools = {"refund": {"order": "A1"}, "order_status": {"order": "A1"}}
    upstreams = {
        "PAYMENTS_URL": {"POST /refunds": {"id": "re_1"}},
        "ORDERS_URL": {"GET /orders/{id}": {"status": "shipped"}},
        "DATABASE_URL": "postgres",
    }

    async def ask(self, user: User, prompt: str) -> object:
        path, headers = f"/conversations/{user.conversation}/messages", {"X-User": user.id}
        async with user.client.stream("POST", path, json={"text": prompt}, headers=headers) as response:
            events = {name: json.loads(data) async for name, data in server_sent_events(response)}
        if "answer" not in events:
            raise RuntimeError(f"The turn has failed: {events.get('error')}")
        return events["answer"]

    async def usage(self) -> tuple[int, int]:
        bills = [await one.client.get("/usage", headers={"X-User": one.id}) for one in self.users.values()]
        return sum(bill.json()[0] for bill in bills), sum(bill.json()[1] for bill in bills)
