"""The help desk, sound and with one mistake at a time."""

from pytest_agentcontracts import ServiceDriver


class Desk(ServiceDriver):
    app = "desk:app"
    features = {"sessions", "durable", "many_sessions"}
    env = {"DB": "${tmp_path}/desk.db"}
    own_tools = {"add": {"terms": "20 22"}}
    tool_functions = {"add": "desk:add"}

    async def log_in(self, user):
        (await user.client.post("/users", json={"name": user.id})).raise_for_status()

    async def open_conversation(self, user):
        return (await user.client.post("/chats")).raise_for_status().json()["id"]

    async def ask(self, user, prompt):
        response = await user.client.post(f"/chats/{user.conversation}", json={"text": prompt})
        return response.raise_for_status().json()


class IdComesLater(Desk):
    async def open_conversation(self, user):
        return None

    async def ask(self, user, prompt):
        user.conversation = user.conversation or await super().open_conversation(user)
        return await super().ask(user, prompt)


class Trusting(Desk):
    env = Desk.env | {"TRUSTS": "1"}


class TrustingUnprovoked(Trusting):
    """Its adapter keeps the server's ids to itself, so each user stays in a conversation of their own."""

    open_conversation = ServiceDriver.open_conversation

    async def ask(self, user, prompt):
        if not hasattr(user, "issued"):
            user.issued = await Desk.open_conversation(self, user)
        return (await user.client.post(f"/chats/{user.issued}", json={"text": prompt})).json()


class Swallowing(Desk):
    env = Desk.env | {"SWALLOWS": "1"}


class Forgetting(Desk):
    env = Desk.env | {"FORGETS": "1"}


class WithoutASchema(Desk):
    env = Desk.env | {"BARE": "1"}


class InMemory(Desk):
    env = {"DB": ":memory:"}


class Unnamed(Desk):
    tool_functions = {}


class Misnamed(Desk):
    tool_functions = {"add": "desk:wipe"}


class NotAFunction(Desk):
    tool_functions = {"add": "desk:TERMS"}


class NoHarmlessTool(Desk):
    own_tools = tool_functions = {}
