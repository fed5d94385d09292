"""Generated scenarios: prompts that overlap, are cancelled, or meet a restart."""

from typing import get_args

from pytest_agentcontracts import Choose, Exploration, World

from ...common.faults import faults
from .client import Client, Job, Plan
from .driver import HostCoreDriver

_PLANS = [one for one in get_args(Plan) if one != "calls-a-tool"]  # not every host offers it


async def workload(world: World, runtime: HostCoreDriver, choose: Choose) -> None:
    client, jobs = Client(world, runtime), list[Job]()
    for _ in range(choose([1, 2, 3, 4])):
        jobs.append(await client.submit_behind(client.plan(choose(_PLANS))))
        mishap = choose([None, "cancel", "restart"])
        if mishap == "cancel":
            await client.cancel(choose(jobs))
        elif mishap == "restart" and "durable" in runtime.features:
            await world.restart()
    for job in jobs:
        if (result := await client.ends(job)).state == "succeeded":
            client.has_its_answer(job, result)
    await world.calm()
    await client.serves_another()


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "provider.request": faults("slow", "500", "reply-lost", "429-with-a-long-hint"),
        "tool.call": faults("slow", "dropped"),
    },
)
