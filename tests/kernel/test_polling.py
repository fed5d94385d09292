"""A poller's long silence is made cheap, and nothing that it can observe changes."""

import asyncio
import subprocess
import threading
import time

import pytest

from pytest_agentcontracts._clock.outside import Outside
from scenarios import run_once


def poll(times):
    for _ in range(times):
        time.sleep(0.01)


def in_a_thread(self, prompt):
    poll(20_000)
    return "gave up"


async def on_a_loop(self, prompt):
    for _ in range(20_000):
        await asyncio.sleep(0.01)
    return "gave up"


@pytest.mark.parametrize("run", [in_a_thread, on_a_loop])
def test_each_poll_takes_its_time_but_the_clock_looks_around_after_few_of_them(run, monkeypatch):
    looks, look = [], Outside.look
    monkeypatch.setattr(Outside, "look", lambda self: looks.append(1) or look(self))
    assert run_once(run) == ("gave up", 200)
    assert len(looks) < 8_000  # of which 6,000 are in the first minute


def test_another_threads_timer_fires_on_time_among_the_polls():
    def run(self, prompt):
        began, fired = time.monotonic(), []
        threading.Timer(70.135, lambda: fired.append(time.monotonic() - began)).start()
        while not fired:
            poll(1)
        return round(fired[0], 3)

    assert run_once(run) == (70.135, 70.14)


@pytest.mark.parametrize("polls", [6_103, 6_111])
def test_a_child_that_is_started_among_the_polls_is_waited_for(polls):
    def run(self, prompt):
        poll(polls)
        with subprocess.Popen(["sleep", "0.01"]) as child:
            poll(2)
            return child.poll()

    assert run_once(run)[0] == 0
