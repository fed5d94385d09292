"""An hour's wait in an unmodified program is skipped, and the program sees that the hour has passed."""

import shlex
import shutil
import subprocess
import sys

import pytest

from pytest_agentcontracts._clock import preload
from pytest_agentcontracts._clock.outside import Pace
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.scripts import Case
from pytest_agentcontracts._engine.venue import Order, perform
from pytest_agentcontracts._kernel.timeouts import Timeouts
from pytest_agentcontracts._runtimes.acp import recipe

WAITS = {
    "sleep": "time.sleep(3600)",
    "event": "threading.Event().wait(3600)",
    "select": "select.select([], [], [], 3600)",
    "beside-a-poller": "threading.Thread(target=lambda: [time.sleep(0.02) for _ in iter(int, 1)], "
    "daemon=True).start(); time.sleep(3600)",
    "timer-file": "c = ctypes.CDLL(None); file = c.timerfd_create(1, 0); "
    "c.timerfd_settime(file, 0, (ctypes.c_long * 4)(1200, 0, 1200, 0), None); "
    "[os.read(file, 8) for _ in range(3)]",
}
JAVASCRIPT = "const t = Date.now(); setTimeout(() => process.exit(Date.now() - t > 3599e3 ? 0 : 1), 3600e3)"
RUST = """
fn main() {
    let (start, half) = (std::time::Instant::now(), std::time::Duration::from_secs(1800));
    let (_sender, receiver) = std::sync::mpsc::channel::<()>();
    assert!(receiver.recv_timeout(half).is_err());
    std::thread::sleep(half);
    assert!(start.elapsed() >= 2 * half);
}
"""


def assert_takes_an_hour(agents, *command):
    from pytest_agentcontracts._runtimes.acp.launcher import OverAcp, driver_for

    agent = recipe.load(agents.toy(f"first={shlex.join(command)}"), agents.folder)
    launcher = OverAcp(driver_for(agent, ()), agent, preload.library())
    order = Order(Case("turn.answers", None), "toy", Timeouts(), Pace())
    played = perform(launcher, registry.suites()["turn"], order)
    assert played.verdict == "passed", played.result["message"] + played.logs
    assert 3600 <= played.unshortened < 3700


@pytest.mark.parametrize("wait", WAITS)
def test_python(agents, wait):
    program = (
        "import ctypes, os, select, threading, time; start = time.time(); "
        f"{WAITS[wait]}; assert time.time() - start > 3599"
    )
    assert_takes_an_hour(agents, sys.executable, "-IS", "-c", program)


@pytest.mark.parametrize("runtime", ["node", "bun"])
def test_javascript(agents, runtime):
    assert_takes_an_hour(agents, shutil.which(runtime) or pytest.skip(f"no {runtime}"), "-e", JAVASCRIPT)


def test_rust(agents):
    (source := agents.folder / "wait.rs").write_text(RUST)
    subprocess.run([shutil.which("rustc") or pytest.skip("no rustc"), source], cwd=agents.folder, check=True)
    assert_takes_an_hour(agents, str(agents.folder / "wait"))
