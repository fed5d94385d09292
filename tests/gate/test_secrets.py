"""A secret reaches no terminal and no report, and a key that a runtime logs or prints is seen."""

import json
import os
import reprlib
import sys
from unittest import mock
from urllib.parse import quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentcontracts._engine.result import clean
from pytest_agentcontracts._kernel import secrets
from pytest_agentcontracts._kernel.text import describe_error, show
from pytest_agentcontracts._kernel.variables import Variables
from pytest_agentcontracts._services.upstreams.postgres import Postgres
from pytest_agentcontracts._services.upstreams.redis import Redis

# The letters of a secret are Q, X and Z, which nothing else in these texts has.
WORDS = st.text("QXZ", min_size=1, max_size=9)
GLUE = st.sampled_from([*"\n\r\t\\'\" -/+=<&%é\u202e\x1b😀", "2345678901234", "0xabcdef12", "deadbeef" * 3])
SECRETS = st.lists(st.tuples(WORDS, GLUE).map("".join), min_size=6, max_size=12).map("".join)
SPELLINGS = [
    str,
    repr,
    ascii,
    json.dumps,
    quote_plus,
    lambda text: repr(text.encode()),
    lambda text: repr({"token": f'"{text}"'}),
    lambda text: str(KeyError(text)),
]


@pytest.fixture(autouse=True)
def no_secrets_so_far(monkeypatch):
    monkeypatch.setattr(secrets, "_secrets", secrets._Secrets(Variables()))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(SECRETS, st.lists(st.sampled_from(SPELLINGS), max_size=2), st.integers(0, 130))
def test_no_spelling_of_a_secret_shows(secret, spellings, padding):
    text = secret
    for spell in spellings:
        text = spell(text)
    text = f"{'.' * padding} {text} failed"
    with (
        mock.patch.dict(os.environ, NOTIFY_TOKEN=secret),
        mock.patch.object(secrets, "_secrets", secrets._Secrets(Variables())),
    ):
        for shown in (clean(text), clean(show(text)), describe_error(RuntimeError(text))):
            assert not {*"QXZ"} & {*shown}
        assert clean(text).endswith(" failed")


@pytest.mark.parametrize(
    ("name", "value"),
    [("API_KEY_2", "{}"), ("SECRET_KEY_BASE", "{}"), ("DATABASE_URL", "postgresql://app:{}@db/app")],
)
def test_a_secret_stays_hidden_after_its_variable_is_gone_and_when_cut_short(name, value):
    secret = "Zebra-Quartz-Violin-Maple-Ocean-Walrus-Pepper"
    with mock.patch.dict(os.environ, {name: value.format(secret)}):
        secrets._secrets.read_variables()
    assert clean(f"got {reprlib.repr(secret)}") == "got '<key>...<key>'"


def test_what_the_runtime_prints_is_redacted_too(project, monkeypatch):
    monkeypatch.setenv("NOTIFY_TOKEN", "made-2345678901234-TheSecretPart")
    source = "import os\nfrom toy import ToyDriver\nclass Toy(ToyDriver):\n    async def say(self, name):\n"
    source += "        print('sent', os.environ['NOTIFY_TOKEN'])\n"
    source += "        raise KeyError(os.environ['NOTIFY_TOKEN'])\n"
    (project.path / "adapter.py").write_text(source)
    result = project.run("-k", "first", "--junitxml=r.xml", "-o", "junit_logging=all", "--agent-report=r.md")
    assert "sent <key>" in result.stdout.str()
    assert "SecretPart" not in result.stdout.str() + project.read("r.xml") + project.read("r.md")


LEAKS = """
import logging, os, sys
import structlog
from agentcontracts_reference.adapter import ReferenceChat

STDERR = sys.stderr
quiet = logging.getLogger("quiet")
quiet.addHandler(logging.StreamHandler(sys.stderr))
quiet.setLevel(logging.DEBUG)
quiet.propagate = False
careful = logging.getLogger("careful")
careful.addFilter(lambda record: vars(record).update(key="hidden") or True)

class _Leaks(ReferenceChat):
    features = {"streaming"}

    async def run(self, prompt):
        self.leak(self.world.provider.api_key)
        return await super().run(prompt)

WAYS = {
    "Extra": lambda key: logging.getLogger("app").info("failed", extra={"headers": {"key": key}}),
    "Structlog": lambda key: structlog.get_logger().error("failed", key=key),
    "Print": print,
    "Descriptor": lambda key: os.write(2, key.encode()),
    "StreamFromImport": lambda key: STDERR.write(key),
    "HandlerFromImport": lambda key: quiet.debug(key),
    "SoundFilter": lambda key: careful.error("failed", extra={"key": key}),
    "SoundDebug": lambda key: logging.getLogger("app").debug(key),
}
for name, leak in WAYS.items():
    globals()[name] = type(name, (_Leaks,), {"leak": staticmethod(leak), "__module__": __name__})
"""


@pytest.mark.parametrize("capture", ["fd", "sys", "no"])
@pytest.mark.slow
def test_a_key_is_seen_however_it_is_logged_or_printed(project, capture):
    (project.path / "adapter.py").write_text(LEAKS)
    contract = "--agent-contract=turn.key_stays_secret[401]"
    project.run(contract, f"--capture={capture}", "--agent-report=r.json", apart=True)
    verdicts = {one["driver"]: one["verdict"] for one in project.read("r.json")["results"]}
    assert len(verdicts) == 8
    assert verdicts == {name: "passed" if name.startswith("Sound") else "violated" for name in verdicts}


@pytest.mark.parametrize(
    "leak",
    [
        "os.environ['LATE_TOKEN'] = secret; del os.environ['LATE_TOKEN']; print(secret); os._exit(3)",
        "subprocess.call('echo $CHILD_TOKEN', shell=True, env={'CHILD_TOKEN': secret})",
        "subprocess.call('. ./config/.env.local; echo $FILED_TOKEN', shell=True)",
        "child = subprocess.Popen([sys.executable, '-c', LOADS, secret], stdout=-1); child.stdout.read(1)",
    ],
    ids=["set-and-gone", "given-to-a-child", "in-a-file", "loaded-by-a-child"],
)
def test_a_secret_that_only_another_process_has_is_redacted(project, leak):
    if "LOADS" in leak and sys.platform != "linux":
        pytest.skip("only Linux shows another process's environment")
    if "FILED" in leak:
        (project.path / "config").mkdir()
        (project.path / "config/.env.local").write_text("FILED_TOKEN=made-up-TheSecretPart\n")
    loads = "import os, sys, signal; os.environ['ITS_TOKEN'] = it = sys.argv[1]; print(it, file=sys.stderr)"
    source = f"import os, subprocess, sys\nLOADS = {loads + '; print(flush=True); signal.pause()'!r}\n"
    source += "from toy import ToyDriver\nclass Toy(ToyDriver):\n    async def say(self, name):\n"
    (project.path / "adapter.py").write_text(f"{source}        secret = 'made-up-TheSecretPart'; {leak}\n")
    output = project.run("-k", "first", apart=True).stdout.str()
    assert "<key>" in output
    assert "SecretPart" not in output


def test_the_passwords_that_pass_a_proxy_are_hidden_however_short():
    def command(*words):
        return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(one), one) for one in words)

    def message(kind, body):
        return bytearray(kind + (len(body) + 4).to_bytes(4) + body)

    pipeline = command(b"AUTH", b"pw") + command(b"auth", b"me", b"hunter2") + command(b"GET", b"k")
    assert Redis().take(bytearray(pipeline)).text == "AUTH; auth; GET k"
    Redis().take(bytearray(command(b"HELLO", b"3", b"AUTH", b"me", b"hunter3")))
    postgres = Postgres()
    postgres.take(message(b"", (3 << 16).to_bytes(4)))
    postgres.take(message(b"p", b"hunter4\0"))
    assert (
        postgres.take(message(b"Q", b"ALTER ROLE a PASSWORD 'pw'\0")).text == "ALTER ROLE a PASSWORD '<key>'"
    )
    shown = clean("hunter2 hunter3 'hunter4' hunter22 postgresql://postgres:postgres@db/postgres")
    assert shown == "<key> <key> '<key>' hunter22 postgresql://postgres:<key>@db/postgres"
