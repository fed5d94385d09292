"""Google's Agent Development Kit at its default settings, on Gemini's own API.

pip install -r requirements.txt
pytest --agent-runtime adapter.py
"""

from collections.abc import Iterable

from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.apps import App, ResumabilityConfig
from google.adk.events import Event
from google.adk.models import Gemini
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import FunctionTool
from google.genai.types import Content, FunctionCall, Part

from pytest_agentcontracts import Caller, TurnDriver

APP, USER, SESSION = "shop", "customer", "chat"
QUESTION = "adk_request_confirmation"


class GoogleADK(TurnDriver):
    """Streams, keeps a resumable session in SQLite, and has guarded tools confirmed."""

    wire = "gemini"
    features = {
        "streaming",
        "sessions",
        "durable",
        "resume",
        "approvals",
        "many_sessions",
        "images",
        "events",
    }

    async def setup(self) -> None:
        endpoint = self.world.provider
        agent = LlmAgent(
            name="clerk",
            model=Gemini(
                model=endpoint.model, base_url=endpoint.base_url, client_kwargs={"api_key": endpoint.api_key}
            ),
            tools=[
                FunctionTool(one.function, require_confirmation=one.needs_approval)
                for one in self.world.tools
            ],
        )
        self.runner = Runner(
            app=App(name=APP, root_agent=agent, resumability_config=ResumabilityConfig(is_resumable=True)),
            session_service=SqliteSessionService(str(self.world.tmp_path / "adk.sqlite")),
            auto_create_session=True,
        )

    async def teardown(self) -> None:
        await self.runner.close()

    async def run(
        self, prompt: str, caller: Caller, session: str = SESSION, images: Iterable[bytes] = ()
    ) -> str:
        pictures = [Part.from_bytes(data=one, mime_type="image/png") for one in images]
        return await self.invoke(session, [Part(text=prompt), *pictures], caller)

    async def resume(self) -> str | None:
        session = await self.runner.session_service.get_session(
            app_name=APP, user_id=USER, session_id=SESSION
        )
        last = session.events[-1] if session and session.events else None
        if last is None or last.actions.end_of_agent:
            return None
        return await self.invoke(SESSION, [], None, last.invocation_id)

    async def invoke(
        self, session: str, parts: list[Part], caller: Caller | None, invocation_id: str | None = None
    ) -> str:
        """ADK pauses an invocation to ask for confirmations. The answers continue it."""
        stream = self.runner.run_async(
            user_id=USER,
            session_id=session,
            invocation_id=invocation_id,
            new_message=Content(role="user", parts=parts) if parts else None,
            run_config=RunConfig(streaming_mode=StreamingMode.SSE, max_llm_calls=self.world.max_rounds),
        )
        events = []
        async for event in stream:
            events += [] if event.partial else [event]
            if caller is not None:
                await show(caller, event)
        calls = [call for event in events for call in event.get_function_calls()]
        if questions := [call for call in calls if call.name == QUESTION]:
            return await self.invoke(
                session, [await self.confirm(one) for one in questions], caller, events[-1].invocation_id
            )
        return answer_in(events)

    async def confirm(self, question: FunctionCall) -> Part:
        guarded = question.args["originalFunctionCall"]
        confirmed = await self.world.owner.approve(guarded["name"], guarded["args"])
        return Part(
            function_response={"id": question.id, "name": question.name, "response": {"confirmed": confirmed}}
        )


async def show(caller: Caller, event: Event) -> None:
    """Text comes in partial events. The whole one that follows repeats it, and has the calls."""
    for part in event.content.parts or () if event.content else ():
        if event.partial:
            await caller.text("" if part.thought else part.text or "")
        elif part.function_call and part.function_call.name != QUESTION:
            await caller.call(part.function_call.id, part.function_call.name)
        elif (
            part.function_response
            and part.function_response.id not in event.actions.requested_tool_confirmations
        ):
            await caller.result(part.function_response.id)


def answer_in(events: list[Event]) -> str:
    """ADK reports a failure by an event's `error_code`."""
    for event in reversed(events):
        if event.error_code:
            raise RuntimeError(f"{event.error_code}: {event.error_message}")
        if event.content and event.content.parts and event.is_final_response():
            return "".join(part.text or "" for part in event.content.parts if not part.thought)
    return ""
