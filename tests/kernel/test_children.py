"""An hour's wait in an unmodified program costs nothing, and the program sees that the hour has passed."""

import contextlib
import functools
import operator
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from pytest_agentcontracts._clock import preload, subprocesses, system
from pytest_agentcontracts._clock.outside import Outside
from pytest_agentcontracts._clock.page import Page
from pytest_agentcontracts._clock.processes import Family
from pytest_agentcontracts._clock.tree import Tree
from scenarios import driver, judge, run_once

pytestmark = pytest.mark.skipif(preload.obstacle() is not None, reason="needs the clock's library")

SOURCE = Path(__file__).with_name("timed_calls.c")
PYTHON = [sys.executable, "-IS", "-c"]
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
LATE_KERNEL = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/timerfd.h>
int timerfd_settime(int file, int flags, const struct itimerspec *t, struct itimerspec *old) {
  struct itimerspec later = {t->it_interval, {t->it_value.tv_sec, t->it_value.tv_nsec + 50000000}};
  return ((__typeof__(timerfd_settime) *)dlsym(RTLD_NEXT, "timerfd_settime"))(file, flags, &later, old);
}
"""


def status_and_time(*command, **options):
    status, now = run_once(lambda self, prompt: subprocess.run(command, **options).returncode)
    return status, round(now)


def compiled(folder, *flags):
    subprocess.run(["cc", *flags, "-pthread", "-o", folder / "wait", SOURCE, "-lrt"], check=True)
    return folder / "wait"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("c"), "-O1", "-D_FORTIFY_SOURCE=2")


@pytest.mark.parametrize("way", sorted(set(re.findall(r'WAY\("(.+?)"', SOURCE.read_text())) - {"pause"}))
def test_each_timed_call_of_libc(program, way):
    assert status_and_time(program, way) == (0, 3600)


def test_time_waits_for_a_timer_whose_interrupt_is_late(tmp_path):
    library = tmp_path / "late.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-o", library, "-"], input=LATE_KERNEL, text=True, check=True
    )
    assert status_and_time(compiled(tmp_path, "-Wl,--no-as-needed", library), "timerfd") == (0, 3600)


@pytest.mark.parametrize(
    "command",
    [
        ["env", "-i", shutil.which("sleep"), "3600"],
        ["sh", "-c", "timeout 3600 sleep 9999; test $? = 124"],
        ["sh", "-c", "(sleep 3600; echo done) & sleep 1"],
    ],
    ids=["scrubbed", "two-timers", "orphan"],
)
def test_what_a_child_starts_lives_by_the_same_clock(command):
    assert status_and_time(*command, env={"PATH": "/usr/bin:/bin"}, capture_output=True) == (0, 3600)


def test_a_poller_may_wake_late_but_no_other_timer_does():
    poller = "threading.Thread(target=lambda: [time.sleep(0.02) for _ in iter(int, 1)], daemon=True).start()"
    assert status_and_time(*PYTHON, f"import threading, time; {poller}; time.sleep(3600)") == (0, 3600)


@pytest.mark.parametrize("runtime", ["node", "bun"])
def test_javascript(runtime):
    assert status_and_time(shutil.which(runtime) or pytest.skip(f"no {runtime}"), "-e", JAVASCRIPT) == (
        0,
        3600,
    )


@pytest.mark.slow
def test_rust(tmp_path):
    (source := tmp_path / "wait.rs").write_text(RUST)
    subprocess.run([shutil.which("rustc") or pytest.skip("no rustc"), source], cwd=tmp_path, check=True)
    assert status_and_time(tmp_path / "wait") == (0, 3600)


def test_a_child_is_seen_although_one_of_the_harness_has_had_its_pid(monkeypatch):
    newest, most = system.newest_pid(), int(Path("/proc/sys/kernel/pid_max").read_text())
    monkeypatch.setattr(
        subprocesses, "_harness_children", {(newest + n) % most for n in range(1, 5000)} - {0}
    )
    assert status_and_time("sleep", "3600") == (0, 3600)


def test_a_childs_work_takes_no_time_so_its_parents_timeout_does_not_fire():
    assert status_and_time(*PYTHON, "sum(range(3_000_000))", timeout=0.01) == (0, 0)


def test_a_child_sees_a_file_as_its_parent_does():
    def run(self, prompt):
        def ages():
            date = [*PYTHON, "import os, sys; print(os.stat(sys.argv[1]).st_mtime_ns)", file]
            assert int(subprocess.check_output(date)) == file.stat().st_mtime_ns == file.stat().st_mtime_ns
            return round(time.time() - file.stat().st_mtime)

        time.sleep(1000)
        subprocess.run(["touch", file := self.world.tmp_path / "file"], check=True)
        new, stamp = ages(), file.stat().st_mtime_ns
        time.sleep(600)
        return new, ages(), file.stat().st_mtime_ns == stamp

    assert run_once(run)[0] == (0, 600, True)


def test_a_server_outside_the_scenario_gets_real_time_to_answer_a_child():
    server = socket.create_server(("127.0.0.1", 0))

    def serve():
        with server, server.accept()[0] as connection:
            connection.recv(10)
            time.sleep(0.1)
            connection.sendall(b"pong")

    threading.Thread(target=serve, daemon=True).start()
    client = f"s = socket.create_connection({server.getsockname()}, 5); s.send(b'ping'); assert s.recv(4)"
    assert status_and_time(*PYTHON, f"import socket; {client}")[0] == 0


@pytest.mark.parametrize(("flags", "verdict"), [([], "violated"), (["-static"], "unsupported")])
def test_a_hang_is_violated_only_if_nothing_in_the_tree_could_have_a_deadline(tmp_path, flags, verdict):
    children = []

    def run(self, prompt):
        children.append(subprocess.Popen([waiter, "pause"]))
        return children[-1].wait()

    async def one_turn(world, runtime):
        await runtime.run("go")

    waiter = compiled(tmp_path, *flags)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(lambda: [child.kill() for child in children])
        result = judge(driver(run), one_turn)
    assert result["verdict"] == verdict, result["message"]
    assert ("it hangs" if verdict == "violated" else "the process `wait pause`") in result["message"]


def test_a_child_that_is_killed_in_its_wait_and_never_reaped_does_not_hold_the_clock():
    def run(self, prompt):
        self.child = subprocess.Popen(["sleep", "60"])
        time.sleep(1)
        self.child.kill()
        time.sleep(600)

    assert round(run_once(run)[1]) == 601


def test_the_threads_of_a_killed_child_are_gone_though_the_machine_has_started_no_process_since():
    with subprocess.Popen([*PYTHON, "import threading; threading.Timer(60, print).start()"]) as child:
        family = Family(child.pid)
        while not family.sleeps() or len(family.threads) < 2:
            time.sleep(0.01)
        assert family.sleeps(lambda: 7) and family.has_not_run()
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert family.sleeps(lambda: 7)
        assert family.threads == {}  # or their deadlines would be due for ever


@pytest.fixture
def tree():
    with contextlib.closing(Page()) as page:
        (tree := Tree(page, Outside(), is_real=False)).open()
        yield tree


@pytest.fixture
def forker():
    """A sleeping process, and a function that has it start a child which computes."""
    script = "read line; (while :; do :; done) & echo forked; read line"
    with subprocess.Popen(["sh", "-c", script], stdin=-1, stdout=-1, bufsize=0, process_group=0) as parent:

        def await_its_sleep():
            while system.sleep_of(parent.pid, parent.pid)[1] != "read":
                time.sleep(0.001)

        @functools.cache
        def fork():
            parent.stdin.write(b"\n")
            parent.stdout.readline()
            await_its_sleep()

        await_its_sleep()
        yield parent.pid, fork
        os.killpg(parent.pid, signal.SIGKILL)


def test_a_child_is_seen_that_is_forked_just_after_the_newest_pid_was_read(tree, forker, monkeypatch):
    pid, fork = forker
    tree.programs.add(pid)
    monkeypatch.setattr(system, "newest_pid", lambda: 7)
    while tree.is_at_work((), ()):
        time.sleep(0.001)
    readings = iter([7, 7])  # for this process's own children, and for the program's

    def read_as_it_forks():
        newest = next(readings, 8)
        if not operator.length_hint(readings):
            fork()
        return newest

    monkeypatch.setattr(system, "newest_pid", read_as_it_forks)
    assert [tree.is_at_work((), ()) for _ in range(3)] == [True] * 3


def test_a_list_of_threads_is_kept_only_from_a_look_that_proved_rest(forker):
    pid, fork = forker
    family = Family(pid)
    assert family.sleeps(lambda: 7)
    fork()  # it had its number already
    assert not family.sleeps(lambda: 7)


def test_a_child_is_seen_whose_number_was_taken_before_the_last_look(tree, forker, monkeypatch):
    monkeypatch.setattr(system, "newest_pid", lambda: 7)
    tree.is_at_work((), busy := [threading.get_native_id()])
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as child:
        is_at_work = tree.is_at_work((), busy), tree.runner
        child.kill()
    assert is_at_work == (True, child.pid)
