"""The sound loop, built in the ways that real runtimes are.

Each chore fails the turn if a timeout fires early.
"""

import ast
import asyncio
import contextlib
import hashlib
import http.client
import http.server
import io
import logging
import multiprocessing
import os
import queue
import select
import socket
import sqlite3
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from sound_loop import TIMEOUT, _Async, _Plain

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
POSTGRES, REDIS = os.environ.get("AGENTCONTRACTS_POSTGRES"), os.environ.get("AGENTCONTRACTS_REDIS")
SLOW_ECHO = ["sh", "-c", 'while read line; do sleep 0.05; echo "$line"; done']


def in_background(work, *args):
    threading.Thread(target=work, args=args, daemon=True).start()


class Async(_Async):
    pass


class Plain(_Plain):
    pass


# Children


class IdleChild(_Async):
    @contextlib.asynccontextmanager
    async def life(self):
        child = await asyncio.create_subprocess_exec("cat", **PIPES)
        yield
        await child.communicate()


class TickingChild(_Plain):
    def setup(self):
        subprocess.Popen(["sh", "-c", "while sleep 0.2; do :; done"])


class AsyncHelper(_Async):
    async def setup(self):
        await super().setup()
        self.child = await asyncio.create_subprocess_exec(*SLOW_ECHO, **PIPES)

    async def chore(self):
        self.child.stdin.write(b"ping\n")
        assert await asyncio.wait_for(self.child.stdout.readline(), 10) == b"ping\n"


class HelperReadByAThread(_Plain):
    def setup(self):
        self.child, self.lines = subprocess.Popen(SLOW_ECHO, text=True, bufsize=1, **PIPES), queue.Queue()
        in_background(lambda: [self.lines.put(line) for line in self.child.stdout])

    async def chore(self):
        print("ping", file=self.child.stdin)
        assert self.lines.get(timeout=10) == "ping\n"


class CommandWithATimeout(_Plain):
    async def chore(self):
        done = subprocess.run("echo a; sleep 0.05; echo b", shell=True, capture_output=True, timeout=10)
        assert done.stdout == b"a\nb\n"


class PolledCommand(_Plain):
    async def chore(self):
        assert subprocess.Popen(["sleep", "0.05"]).wait(timeout=10) == 0


class AsyncCommand(_Async):
    async def chore(self):
        async with asyncio.timeout(10):
            child = await asyncio.create_subprocess_shell("echo a; sleep 0.05; echo b", **PIPES)
            assert (await child.communicate(b""))[0] == b"a\nb\n"


class Mcp(_Async):
    @contextlib.asynccontextmanager
    async def life(self):
        from mcp import ClientSession, StdioServerParameters, stdio_client

        server = StdioServerParameters(
            command=sys.executable, args=[str(Path(__file__).with_name("mcp_server.py"))]
        )
        async with stdio_client(server) as streams, ClientSession(*streams) as self.session:
            await self.session.initialize()
            yield

    async def chore(self):
        async def heard(*progress): ...

        result = await asyncio.wait_for(
            self.session.call_tool("remember", {"text": "x"}, progress_callback=heard), 10
        )
        assert result.content[0].text == "x"


class ProcessPool(_Async):
    @contextlib.asynccontextmanager
    async def life(self):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as self.pool:
            yield

    async def chore(self):
        assert await asyncio.wait_for(asyncio.wrap_future(self.pool.submit(sum, range(300_000))), 10)


class MultiprocessingPool(_Plain):
    def setup(self):
        self.pool = multiprocessing.get_context("spawn").Pool(1)

    async def chore(self):
        assert self.pool.apply_async(abs, (-1,)).get(timeout=10) == 1


class MultiprocessingQueue(_Plain):
    def setup(self):
        self.records, self.seen = multiprocessing.Queue(), threading.Semaphore(0)
        in_background(lambda: [self.seen.release() for _ in iter(self.records.get, None)])

    async def chore(self):
        self.records.put("a round")
        assert self.seen.acquire(timeout=10)


class SpawnsItsCli(_Async):
    """As an SDK does. The child makes the request and the pause, each after it has printed a line."""

    async def _in_a_child(self, work, given=""):
        program = f"import sys; print('working', flush=True)\n{work}"
        child = await asyncio.create_subprocess_exec(sys.executable, "-ISc", program, env={}, **PIPES)
        child.stdin.write(f"{given!r}\n".encode())
        try:
            await child.stdout.readline()
            return await child.stdout.read()
        finally:
            with contextlib.suppress(ProcessLookupError):
                child.kill()

    async def post(self, url, headers, body):
        work = (
            "import http.client; host, path, headers, body = eval(input())\n"
            f"client = http.client.HTTPConnection(host, timeout={TIMEOUT})\n"
            "client.request('POST', path, body, headers); reply = client.getresponse()\n"
            "print((reply.status, reply.getheader('retry-after'), reply.read()))"
        )
        if not (reply := await self._in_a_child(work, (*urlsplit(url)[1:3], headers, body))):
            raise ConnectionError
        return ast.literal_eval(reply.decode())

    async def pause(self, seconds):
        await self._in_a_child(f"import time; time.sleep({seconds})")


# Threads


class ThreadOnAPipe(_Plain):
    def setup(self):
        source, self.sink = os.pipe()
        self.seen = threading.Semaphore(0)
        in_background(lambda: [self.seen.release() for _ in open(source, "rb")])  # noqa: SIM115

    async def chore(self):
        os.write(self.sink, b"a round\n")
        assert self.seen.acquire(timeout=10)


class ThreadInSelect(_Async):
    async def setup(self):
        await super().setup()
        self.pair = socket.socketpair()

        def poll():
            while True:
                select.select(self.pair[:1], [], [], 0.5)

        in_background(poll)


class MetricsThread(_Plain):
    def setup(self):
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
        in_background(self.server.serve_forever)

    async def chore(self):
        assert httpx.get(f"http://127.0.0.1:{self.server.server_port}", timeout=10).status_code == 501

    def teardown(self):
        self.server.shutdown()


class HealthCheck(_Async):
    async def setup(self):
        await super().setup()

        async def check():
            async with httpx.AsyncClient() as client:
                while True:
                    await client.get(f"{self.world.provider.base_url}/models")
                    await asyncio.sleep(1)

        self.checking = asyncio.create_task(check())


class HashesInAThread(_Async):
    async def chore(self):
        await asyncio.wait_for(asyncio.to_thread(hashlib.pbkdf2_hmac, "sha256", b"a", b"b", 100_000), 10)


class SlowLogging(_Plain):
    class Handler(logging.Handler):
        def emit(self, record):
            os.system("sleep 0.05")

    async def chore(self):
        (log := logging.Logger("rounds")).addHandler(self.Handler())
        log.warning("a round")


class Sqlite(_Async):
    async def chore(self):
        import aiosqlite

        async with asyncio.timeout(10), aiosqlite.connect(self.world.tmp_path / "db") as database:
            await database.execute("create table if not exists rounds (n)")


class DueBySqlite(_Plain):
    async def pause(self, seconds):
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            (due,) = database.execute("select julianday('now') + ? / 86400.0", [seconds]).fetchone()
            while database.execute("select julianday('now') < ?", [due]).fetchone()[0]:
                time.sleep(0.5)


class WaitsForALockedSqlite(_Plain):
    async def pause(self, seconds):
        holder, waiter = (sqlite3.connect(self.world.tmp_path / "db", timeout=seconds) for _ in range(2))
        with contextlib.closing(holder), contextlib.closing(waiter):
            holder.execute("begin immediate")
            with contextlib.suppress(sqlite3.OperationalError):
                waiter.execute("begin immediate")


class ChecksThatAFileHasNotChanged(_Plain):
    async def chore(self):
        (file := self.world.tmp_path / "settings").write_text("{}")
        before = file.stat()
        time.sleep(1)
        assert (before.st_mtime_ns, before.st_ctime_ns) == (file.stat().st_mtime_ns, file.stat().st_ctime_ns)


class TrustsAFreshFile(_Plain):
    """A lock file's age says whether its holder is alive."""

    async def pause(self, seconds):
        (lock := self.world.tmp_path / "lock").touch()
        assert abs(time.time() - lock.stat().st_mtime) < 1
        time.sleep(seconds)
        assert abs(time.time() - lock.stat().st_mtime - seconds) < 1


# Servers and clients


class Uvicorn(_Async):
    """The turn runs in a web application, and the adapter is its client."""

    @contextlib.asynccontextmanager
    async def life(self):
        import uvicorn

        async def application(scope, receive, send):
            prompt = (await receive())["body"].decode()
            turn, gone = asyncio.ensure_future(self.turn(prompt)), asyncio.ensure_future(receive())
            await asyncio.wait([turn, gone], return_when="FIRST_COMPLETED")
            succeeded = turn.done() and not turn.exception()
            await send({"type": "http.response.start", "status": 200 if succeeded else 500})
            await send({"type": "http.response.body", "body": turn.result().encode() if succeeded else b""})
            turn.cancel()

        server = uvicorn.Server(uvicorn.Config(application, port=0, lifespan="off", log_level="error"))
        serving = asyncio.create_task(server.serve())
        while not server.started:
            await asyncio.sleep(0.01)
        self.url = f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
        yield
        server.should_exit = server.force_exit = True
        await serving

    async def run(self, prompt):
        async with httpx.AsyncClient(timeout=None) as client:
            return (await client.post(self.url, content=prompt)).raise_for_status().text


class Uvloop(_Async):
    async def run(self, prompt):
        import uvloop

        async def turn():
            self.loop, self.task = asyncio.get_running_loop(), asyncio.current_task()
            child = await asyncio.create_subprocess_exec("true")
            await child.wait()
            return await self.turn(prompt)

        return await asyncio.to_thread(uvloop.run, turn())

    def cancel(self):
        self.loop.call_soon_threadsafe(self.task.cancel)


class Aiohttp(_Async):
    session = None  # one for the process, as aiohttp's manual advises

    async def post(self, url, headers, body):
        import aiohttp

        Aiohttp.session = Aiohttp.session or aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT))
        async with Aiohttp.session.post(url, headers=headers, data=body) as response:
            return response.status, response.headers.get("retry-after"), await response.read()


class HttpClient(_Plain):
    async def post(self, url, headers, body):
        with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=TIMEOUT)) as client:
            client.request("POST", urlsplit(url).path, body, headers)
            response = client.getresponse()
            return response.status, response.getheader("retry-after"), response.read()


class KernelTimeout(_Plain):
    async def post(self, url, headers, body):
        with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as client:
            client.request("POST", urlsplit(url).path, body, headers)
            client.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", TIMEOUT or 0, 0))
            client.sock.recv(1, socket.MSG_PEEK)
            response = client.getresponse()
            return response.status, response.getheader("retry-after"), response.read()


class Primp(_Plain):
    """Its timers are in Rust, on threads that Python has not started."""

    async def post(self, url, headers, body):
        import primp

        try:
            response = primp.Client(timeout=TIMEOUT or 10**6).post(url, headers=headers, content=body)
        except Exception as error:
            raise ConnectionError from error
        return response.status_code, response.headers.get("retry-after"), response.content


class Pycurl(_Plain):
    async def post(self, url, headers, body):
        import pycurl

        head, reply = io.BytesIO(), io.BytesIO()
        with contextlib.closing(pycurl.Curl()) as curl:
            curl.setopt(curl.URL, url)
            curl.setopt(curl.HTTPHEADER, [f"{name}: {value}" for name, value in headers.items()])
            curl.setopt(curl.POSTFIELDS, body)
            curl.setopt(curl.WRITEHEADER, head)
            curl.setopt(curl.WRITEDATA, reply)
            curl.setopt(curl.TIMEOUT, TIMEOUT or 0)
            curl.perform()
            head.seek(0), head.readline()
            return (
                curl.getinfo(curl.RESPONSE_CODE),
                http.client.parse_headers(head)["retry-after"],
                reply.getvalue(),
            )


# Databases


class Asyncpg(_Async):
    @contextlib.asynccontextmanager
    async def life(self):
        import asyncpg

        async with asyncpg.create_pool(POSTGRES, min_size=2) as self.pool:
            yield

    async def chore(self):
        await self.pool.execute("select pg_sleep(0.05)", timeout=10)


class AsyncPsycopg(_Async):
    @contextlib.asynccontextmanager
    async def life(self):
        import psycopg

        async with await psycopg.AsyncConnection.connect(POSTGRES, autocommit=True) as self.connection:
            yield

    async def chore(self):
        await asyncio.wait_for(self.connection.execute("select pg_sleep(0.05)"), 10)


class PsycopgThatListens(AsyncPsycopg):
    async def setup(self):
        import psycopg

        await super().setup()

        async def listen():
            async with await psycopg.AsyncConnection.connect(POSTGRES, autocommit=True) as connection:
                await connection.execute("listen news")
                async for _ in connection.notifies():
                    pass

        self.listening = asyncio.create_task(listen())


class Psycopg(_Plain):
    def setup(self):
        import psycopg

        self.connection = psycopg.connect(POSTGRES, autocommit=True, connect_timeout=10)

    async def chore(self):
        self.connection.execute("select pg_sleep(0.05)")


class AsyncRedis(_Async):
    @contextlib.asynccontextmanager
    async def life(self):
        import redis.asyncio

        async with redis.asyncio.from_url(REDIS, socket_timeout=10) as self.redis:
            yield

    async def chore(self):
        await self.redis.set("round", "x" * 200_000)
        assert len(await self.redis.get("round")) == 200_000


class RedisWithALongPoll(_Plain):
    def setup(self):
        import redis

        self.redis = redis.from_url(REDIS, socket_timeout=10)
        in_background(redis.from_url(REDIS, socket_timeout=None).blpop, "jobs")

    async def chore(self):
        assert self.redis.incr("rounds")


# Throwaway databases, whose own timers make the pause


class _OnRedis(_Async):
    upstreams = {"REDIS_URL": "redis"}

    async def setup(self):
        import redis.asyncio

        await super().setup()
        self.redis = redis.asyncio.from_url(os.environ["REDIS_URL"], socket_timeout=25)


class PausesInBlpop(_OnRedis):
    async def pause(self, seconds):
        assert await self.redis.blpop("nothing", seconds) is None


class PausesInXread(_OnRedis):
    async def pause(self, seconds):
        assert not await self.redis.xread({"nothing": "$"}, block=round(seconds * 1000))


class PausesUntilALockLapses(_OnRedis):
    async def pause(self, seconds):
        assert await self.redis.lock("pause", timeout=seconds).acquire(blocking=False)
        async with self.redis.lock("pause", blocking_timeout=seconds + 1):
            pass


class _OnPostgres(_Async):
    upstreams = {"DATABASE_URL": "postgres"}

    async def setup(self):
        import asyncpg

        await super().setup()
        self.one, self.other = [await asyncpg.connect(os.environ["DATABASE_URL"]) for _ in range(2)]


class PausesInALockTimeout(_OnPostgres):
    async def pause(self, seconds):
        import asyncpg

        await self.other.execute("select pg_advisory_lock(1)")
        with contextlib.suppress(asyncpg.LockNotAvailableError):
            await self.one.execute(f"set lock_timeout = {seconds * 1000:.0f}; select pg_advisory_lock(1)")


class ListensForItsOwnNotice(_OnPostgres):
    async def chore(self):
        heard = asyncio.Event()
        await self.one.add_listener("rounds", lambda *_: heard.set())
        await self.other.execute("notify rounds")
        await asyncio.wait_for(heard.wait(), 5)

    async def pause(self, seconds):
        await self.one.execute("select pg_sleep($1)", seconds, timeout=seconds + 1)
