"""What `upstreams` and `own_tools` accept."""

import os
from urllib.parse import urlsplit

import pytest

from pytest_agentcontracts import AgUiService, TurnDriver
from pytest_agentcontracts._engine.early_upstreams import set_upstream_variables
from pytest_agentcontracts._http import endpoint
from pytest_agentcontracts._kernel.verdicts import Misuse
from pytest_agentcontracts._services.upstreams.declaration import declared
from pytest_agentcontracts._services.upstreams.postgres import Postgres
from pytest_agentcontracts._services.upstreams.redis import Redis


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@db.example.invalid/shop",
        "postgresql://localhost/shop?host=db.example.invalid",
        "postgresql://localhost/shop?hostaddr=192.0.2.1",
        "postgresql://localhost:5432,db.example.invalid:5432/shop",
        "postgresql://localhost@db.example.invalid/shop",
        "postgresql://[2001:db8::1]/shop",
        "rediss://db.example.invalid:6380",
        "http://localhost.example.invalid",
    ],
)
def test_another_machine_is_refused(url):
    with pytest.raises(Misuse, match="not this machine") as refusal:
        declared({"DB": url})
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "address", "proxied"),
    [
        ("postgresql+asyncpg://a:b@localhost/c?ssl=require&x=1", ("localhost", 5432), "//a:b@{}/c?x=1"),
        ("postgres://localhost/c?options=-c%20a%3Db&x=", ("localhost", 5432), "//{}/c?options=-c%20a%3Db&x="),
        ("postgres://localhost/c?sslmode=disable", ("localhost", 5432), "//{}/c?sslmode=disable"),
        ("postgres://localhost/c?sslmode=require", ("localhost", 5432), "//{}/c?sslmode=disable"),
        ("postgres://[::1]:6000/c", ("::1", 6000), "//{}/c"),
        ("postgresql:///c?host=/run/pg&port=7", "/run/pg/.s.PGSQL.7", "//{}/c"),
        (" redis://:secret@127.0.0.1/2\r\n", ("127.0.0.1", 6379), "//:secret@{}/2"),
        ("http://localhost:81/v1", ("localhost", 81), "//{}/upstream-DB/v1"),
    ],
)
def test_the_proxys_url_differs_only_in_its_address(url, address, proxied):
    found = declared({"DB": url})
    assert found.real["DB"].address == address
    assert found.variables()["DB"].partition(":")[2] == proxied.format(f"127.0.0.1:{endpoint.port()}")
    assert declared(found.variables()).real["DB"].address == address  # as when it reads the variable back


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"upstreams": ["PAYMENTS_URL"]}, "maps variables to services"),
        ({"upstreams": {"a b": {}}}, "names of environment variables"),
        ({"upstreams": {"API": None}}, "is NoneType"),
        ({"upstreams": {"API": {"/refunds": {}}}}, "a method and a path"),
        ({"upstreams": {"API": {"GET /a": {1, 2}}}}, "is not JSON"),
        ({"upstreams": {"DB": "mysql://localhost/a"}}, "has to begin with"),
        ({"upstreams": {"DB": "redis://localhost:port"}}, "cannot be read"),
        ({"upstreams": {"A": "redis://localhost:1", "B": "redis://localhost:2"}}, "two servers of one kind"),
        ({"upstreams": {"API": {"POST /a (read)": {}}}}, "the brackets take"),
        ({"upstreams": {"API": {"POST /a (reads, key: body.id)": {}}}}, "the brackets take"),
        ({"upstreams": {"API": {"POST /a (key: id)": {}}}}, "the brackets take"),
        ({"upstreams": {"https://slack.com/api": {}}}, "Its path belongs into each route"),
        ({"upstreams": {"https://slack.com": "redis"}}, "Give the origin"),
        ({"upstreams": {"http://localhost:9000": {}}}, "is on this machine"),
        ({"env": {"HOST": "${postgres_host}"}}, "needs a server"),
        ({"tool_functions": {"add": len}}, "maps tools to their functions"),
        ({"tool_functions": {"add": "tools:add"}}, "not in `own_tools`"),
        ({"log_in": lambda self, user: None}, "must be an `async def`"),
        ({"own_tools": ["refund"]}, "maps each tool's name"),
        ({"own_tools": {"refund": "A1"}}, "needs a dict of arguments"),
        ({"own_tools": {"refund": {"order": object()}}}, "are not JSON"),
        ({"app": None}, "Set either `app`"),
        ({"command": "serve"}, "Set either `app`"),
        ({"app": "main"}, "module:name"),
        ({"env": {"URL": "${baseurl}"}}, "Did you mean 'base_url'"),
        ({"features": {"detached"}}, "builds on 'sessions'"),
    ],
)
def test_a_wrong_declaration_names_its_cause(members, message):
    with pytest.raises(Misuse, match=message):
        type("Mine", (AgUiService,), {"app": "main:app", **members}).validate()
    assert TurnDriver.upstreams == TurnDriver.own_tools == {}


def test_a_databases_parts_are_placeholders():
    found = declared({"DB": "postgresql://me:p%40ss@localhost/shop", "CACHE": "redis"})
    parts = found.placeholders(found.variables())
    expected = "127.0.0.1", str(endpoint.port()), "me", "p@ss", "shop"
    assert tuple(parts[f"postgres_{one}"] for one in ("host", "port", "user", "password", "name")) == expected
    assert (parts["redis_user"], parts["redis_name"]) == ("", "0")


def test_variables_are_set_without_running_the_adapter(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"DB": "redis://localhost:7", "FAR": "redis://db.example.invalid"})
    (tmp_path / "base.py").write_text("class Base:\n    upstreams = {'API': {}}\n")
    source = (
        "import os\nimport no_such_application\nfrom base import Base\nNAME = 'DB'\n"
        "class First(Base):\n    app = no_such_application\n    upstreams = {NAME: os.environ[NAME]}\n"
        "class Second(First):\n    upstreams = {**First.upstreams, 'FAR': os.environ['FAR']}\n"
    )
    (tmp_path / "adapter.py").write_text(source, encoding="utf-8-sig", newline="\r\n")
    set_upstream_variables(tmp_path / "adapter.py")
    assert {name: urlsplit(url).port for name, url in os.environ.items()} == dict.fromkeys(
        ("API", "DB", "FAR"), endpoint.port()
    )
    with pytest.raises(Misuse, match="not this machine"):
        declared({"FAR": os.environ["FAR"]})


def message(kind, body):
    return kind + (len(body) + 4).to_bytes(4) + body


@pytest.mark.parametrize(
    ("sql", "operation", "durable"),
    [
        ("select * from turns where text = 'insert into x' for update", "get", False),
        ("/* who */ INSERT INTO turns VALUES (1)", "put", True),
        ("with gone as (delete from a returning *) select * from gone", "put", True),
        ("BEGIN; update a set b = 1", "put", False),
        ("BEGIN; update a set b = 1; COMMIT", "commit", True),
        ("TRUNCATE turns", "put", True),
        ("PREPARE save (text) AS INSERT INTO turns VALUES ($1); EXECUTE save('a')", "put", True),
        ("PREPARE load AS SELECT * FROM turns; EXECUTE load", "get", False),
        ("ROLLBACK", None, False),
        ("SELECT 1", None, False),
        ("CREATE TABLE IF NOT EXISTS a (b int REFERENCES c ON UPDATE CASCADE)", None, False),
    ],
)
def test_postgres_statements_are_told_apart(sql, operation, durable):
    dialect, sent = Postgres(), message(b"Q", sql.encode() + b"\0")
    dialect.take(bytearray(message(b"", (3 << 16).to_bytes(4))))
    dialect.hear(message(b"Z", b"I"))
    assert dialect.take(bytearray(sent[:-1])) is None
    query = dialect.take(bytearray(sent))
    assert (query.operation, query.durable, dialect.is_owed) == (operation, durable, True)


def test_a_redis_pipeline_is_one_exchange_and_a_password_is_not_kept():
    def command(*words):
        return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(one), one) for one in words)

    dialect = Redis()
    assert dialect.take(bytearray(command(b"AUTH", b"hunter2"))).text == ""
    query = dialect.take(bytearray(command(b"MULTI") + command(b"RPUSH", b"k", b"a\r\nb") + command(b"EXEC")))
    assert (query.operation, query.durable, query.text) == ("commit", True, "MULTI; RPUSH k; EXEC")
    for byte in b"+OK\r\n+OK\r\n+QUEUED\r\n>2\r\n+invalidate\r\n_\r\n*1\r\n:1\r\n":
        assert dialect.is_owed
        dialect.hear(bytes([byte]))
    assert not dialect.is_owed
