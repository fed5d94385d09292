"""Designs that are one choice away from a sound runtime, and sound too. Each is tried where it differs."""

import asyncio
import itertools
import time

import httpx
import pytest

from agentcontracts_reference.adapter.launch import ReferenceLaunch
from agentcontracts_reference.adapter.rooms import ReferenceRooms
from agentcontracts_reference.adapter.turn import ReferenceChat
from agentcontracts_suites.launch import TurnEvent
from mutants import Mutant
from pytest_agentcontracts import TurnDriver
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge
from scenarios import judge
from second_runtime import test_host as second
from second_runtime.host_runtime import GRACE, Host
from second_runtime.host_staging import Declined, Staging
from suites.sound_designs import not_passed

SUITES = registry.suites()


def suite_of(contract_id):
    return SUITES[contract_id.partition(".")[0]]


def expect_verdict(driver, contract_id, verdict="passed"):
    suite = suite_of(contract_id)
    contract = suite.contracts[contract_id]
    for case in contract.cases or [None]:
        result = Judge(driver).judge(suite, contract, case)
        assert result["verdict"] == verdict, (case, result["message"])


EDITS = [
    Mutant(
        "takes_an_overflow_to_its_fallback_first",
        "agent.py",
        "is None or isinstance(error, ContextOverflow):",
        "is None:",
        ["session.compaction_keeps_calls_with_results", "session.summary_survives_the_next_compaction"],
        driver="ReferenceFallback",
    ),
    Mutant(
        "flags_every_request_of_unknown_fate",
        "task.py",
        "recovered: bool = False",
        "recovered: bool = True",
        ["hold.stop_ends_without_a_call"],
    ),
    Mutant(
        "ends_unknown_when_a_refusal_follows_a_loss",
        "supervisor.py",
        "        except EndedUnknown:\n",
        "        except TurnFailed:\n            if not session.hold.cycle:\n                raise\n",
        ["hold.not_for_a_refused_request"],
    ),
    Mutant(
        "finds_its_tools_by_a_search_tool",
        "hold.py",
        "self.agent.toolbox.tools)",
        '[replace(self.agent.toolbox.tools[0], name="search_tools")])',
        ["hold.wake_buys_one_new_round"],
    ).also("hold.py", "import asyncio\n", "import asyncio\nfrom dataclasses import replace\n"),
    Mutant(
        "puts_text_files_in_the_prompt",
        "rooms/turn.py",
        "for file in line.files):",
        'for file in line.files if not file.name.endswith(".txt")):',
        ["rooms.member_hears_the_post"],
    )
    .also(
        "rooms/turn.py",
        "text=_prompt(news))",
        "text=_prompt(news) + _texts(news))",
    )
    .also(
        "rooms/turn.py",
        "def _prompt(",
        "def _texts(news):\n"
        "    from base64 import b64decode\n"
        '    files = [file for line in news for file in line.files if file.name.endswith(".txt")]\n'
        '    return "".join(b64decode(file.base64).decode() for file in files)\n'
        "def _prompt(",
    ),
]


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit.name)
def test_an_edited_reference_passes(edit):
    with edit.drivers() as drivers:
        for contract_id in edit.catches:
            expect_verdict(edit.pick(drivers, suite_of(contract_id)), contract_id)


class SavesBeforeItShows(ReferenceLaunch):
    """Waits for room on the disk, so that no client sees what a restart would take back."""

    async def launch_turn(self, session, text):
        events = await super().launch_turn(session, text)
        while True:
            try:
                await self.world.store.put("shown", b"yes")
            except OSError:
                await asyncio.sleep(30)
            else:
                return events


def test_a_launcher_may_wait_out_a_full_disk():
    expect_verdict(SavesBeforeItShows, "launch.result_survives_a_full_disk")


class PassesOnProgress(ReferenceLaunch):
    async def launch_turn(self, session, text):
        return [TurnEvent("progress"), *await super().launch_turn(session, text)]


def test_an_event_that_the_adapter_left_untranslated_is_no_violation():
    expect_verdict(PassesOnProgress, "launch.runs_the_workflow", "error")


def test_a_runtime_that_sends_no_note_is_not_credited_with_surviving_its_loss():
    silent = Mutant("silent", "hold.py", "with suppress(Exception):", "if False:")
    with silent.drivers() as drivers:
        driver = silent.pick(drivers, SUITES["hold"])
        expect_verdict(driver, "hold.undelivered_note_keeps_the_hold", "unsupported")


class OnePostAtATime(ReferenceRooms):
    async def setup(self):
        await super().setup()
        self.worker = asyncio.Lock()

    async def post(self, room, text, attachments):
        async with self.worker:
            return await super().post(room, text, attachments)


def test_rooms_that_take_turns_cannot_disturb_each_other():
    expect_verdict(OnePostAtATime, "rooms.anothers_push_ends_no_turn", "unsupported")


class LateReports:
    """An engine whose reports arrive in order, each most of the driver's `reaction_time` late."""

    def __init__(self, engine):
        self.engine, self.arriving = engine, asyncio.Queue()

    def __getattr__(self, name):
        return getattr(self.engine, name)

    async def relay(self):
        for seen in itertools.count():
            self.arriving.put_nowait((await self.engine.next_report(seen), time.monotonic() + 1.5))

    async def next_report(self, seen):
        report, due = await self.arriving.get()
        await asyncio.sleep(due - time.monotonic())
        return report


class HearsLate(Host):
    async def start(self):
        self.engine = LateReports(self.engine)
        self._spawn(self.engine.relay())
        await super().start()


class ClearsTheQueueLast(Host):
    """An abort waits for the run's end, and only then withdraws what is queued."""

    async def abort(self, connection):
        running = list(self.facts.live_runs)
        for run in running:
            await self._abort_once(run)
        await self.facts.until(lambda: not self.facts.live_runs, 30)
        await self._interrupt("aborted")
        return bool(running)


class CoolsDown(Host):
    """Turns prompts away for a while after the engine has turned one down."""

    closed_until = 0

    async def prompt(self, connection, request):
        now = asyncio.get_running_loop().time
        if now() < self.closed_until:
            raise Declined("unavailable", "the engine is failing")
        try:
            return await super().prompt(connection, request)
        except Declined:
            self.closed_until = now() + 30
            raise


class ReportsAnUnflushedSocket(Host):
    """Its stop drops the clients that it could not flush, and says so."""

    async def stop(self):
        await self._wind_down()
        try:
            async with asyncio.timeout(GRACE):
                await self.clients.flush(None)
        except TimeoutError:
            for name in list(self.clients.open):
                self.close(name)
            raise
        await self.transport.stop()


class StagesEveryImage(Host):
    async def prompt(self, connection, request):
        if request.inline and not request.uploads:
            raise Declined("unsupported", "stage the images first")
        return await super().prompt(connection, request)


class UnansweredChunks(Staging):
    """Chunks have no reply. A bad one drops the upload, and the client hears of that from `finish`."""

    def append(self, owner, name, offset, chunk):
        try:
            super().append(owner, name, offset, chunk)
        except Declined:
            return


class FixedBuffers(Staging):
    """Keeps what fits the declared size, and leaves the rest to the hash."""

    def append(self, owner, name, offset, chunk):
        super().append(owner, name, offset, chunk[: max(0, self._find(owner, name).size - offset)])


def staging_by(kind):
    class Restaged(Host):
        async def start(self):
            self.staging = kind(self.staging.quota)
            await super().start()

    return type(kind.__name__, (Restaged,), {})


@pytest.mark.parametrize(
    ("design", "name", "verdict"),
    [
        (ClearsTheQueueLast, "abort_stops_the_run", "passed"),
        (CoolsDown, "preflight_failure_reaches_the_client", "passed"),
        (ReportsAnUnflushedSocket, "stalled_client_holds_up_nobody", "passed"),
        (StagesEveryImage, "inline_images_arrive_intact", "unsupported"),
        (staging_by(UnansweredChunks), "declared_size_cannot_cheat_the_quota", "passed"),
        (staging_by(FixedBuffers), "declared_size_cannot_cheat_the_quota", "passed"),
    ],
)
def test_another_host_is_not_accused(design, name, verdict):
    expect_verdict(type("Variant", (second.TestSecondHost,), {"design": design}), f"host.{name}", verdict)


def test_a_host_may_take_its_reaction_time_over_every_report():
    assert not_passed(SUITES["host"], type("Late", (second.TestSecondHost,), {"design": HearsLate})) == {}


@pytest.mark.slow
def test_a_host_may_count_a_copy_in_base64_and_refuse_late():
    variant = Mutant(
        "counts_base64", "host/uploads.py", "quota.charge(size)", "quota.charge(0); self.quota = quota"
    ).also(
        "host/uploads.py",
        "        upload.finished = True\n",
        "        if not upload.finished:\n"
        "            upload.charge = self.quota.charge(upload.size * 7 // 3)\n"
        "        upload.finished = True\n",
    )
    with variant.drivers() as drivers:
        assert not_passed(SUITES["host"], variant.pick(drivers, SUITES["host"])) == {}


def test_a_host_whose_quota_is_fixed_is_not_accused_of_ignoring_ours():
    variant = Mutant("fixed_quota", "host/host.py", "Quota(self.limits.process_bytes)", "Quota(2**28)")
    with variant.drivers() as drivers:
        host = variant.pick(drivers, SUITES["host"])
        expect_verdict(host, "host.quota_is_enforced", "violated")
        fixed = type("Fixed", (host,), {"sets_quota": False})
        expect_verdict(fixed, "host.quota_is_enforced", "unsupported")
        expect_verdict(fixed, "host.large_image_arrives_intact")


def test_an_outage_of_hundreds_of_attempts_is_not_swept_to_its_end():
    class Persistent(TurnDriver):
        max_attempts = 300

        async def run(self, prompt):
            body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
            headers = {"authorization": f"Bearer {self.world.provider.api_key}"}
            async with httpx.AsyncClient(base_url=self.world.provider.base_url, headers=headers) as client:
                for _ in range(self.max_attempts):
                    if (response := await client.post("/chat/completions", json=body)).is_success:
                        return response.json()["choices"][0]["message"]["content"]
                    await asyncio.sleep(1)
            raise RuntimeError("The provider is down")

    result = judge(Persistent, SUITES["turn"].contracts["turn.cancel_ends_a_lasting_outage"])
    assert (result["verdict"], result["scenarios"]) == ("passed", 31)


def test_a_missing_round_limit_is_reported_as_that_and_not_as_the_contracts_own_fault():
    class Unbounded(ReferenceChat):
        async def setup(self):
            self.world.max_rounds = 1000
            await super().setup()

    expect_verdict(Unbounded, "turn.runaway_loop_is_bounded", "violated")
    session = SUITES["session"]
    result = Judge(Unbounded).judge(session, session.contracts["session.usable_after_failure"], "round-limit")
    assert [(one["invariant"], one["is_own"]) for one in result["breaches"]] == [("work_is_bounded", False)]
