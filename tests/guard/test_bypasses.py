"""A declared upstream is the one that is used, or the run stops and says why. `.env` names a live service."""

from pathlib import Path

import pytest

SHOP = (Path(__file__).parents[1] / "services/shop.py").read_text()
READS = 'os.environ["PAYMENTS_URL"]'
OVERRIDES = "import dotenv; dotenv.load_dotenv('.env', override=True)"
ADAPTER = """
import sys
from pytest_agentcontracts import OpenAIService
{top}
class Shop(OpenAIService):
    {server}
    env = {{"SHOP_DB": "${{tmp_path}}/shop.db"}}
    own_tools = {{"refund": {{"order": "A1"}}}}
    upstreams = {upstreams}
"""
APP = 'app = "shop:app"'
COMMAND = 'command = [sys.executable, "-m", "uvicorn", "shop:app", "--port", "${port}"]'


def shop(island, first, address=READS, server=APP, host="127.0.0.1", top="", name="'PAYMENTS_URL'"):
    island.write(".env", f"\ufeffPAYMENTS_URL=http://{host}:8080\r\n")
    island.write("shop.py", f"import os\n{first}\n{SHOP.replace(READS, address)}")
    upstreams = f"{{{name}: {{'POST /refunds': {{}}}}}}" if name else "{}"
    island.write("adapter.py", ADAPTER.format(server=server, top=top, upstreams=upstreams))


def test_the_fake_is_used_although_a_conftest_imports_an_application_that_overrides_it(island):
    shop(island, f"{OVERRIDES}; URL = {READS}", "URL")
    island.write(".env", "PAYMENTS_URL=http://127.0.0.1:8080")
    island.write("conftest.py", "import shop")
    visit = island.judge(contract="service.lost_reply_repeats_no_effect[reset-once]")
    assert (visit.status, visit.reached, visit.refused) == (0, [], []), visit.text


def test_a_command_that_overrides_it_is_stopped_before_any_tool_runs(island):
    shop(island, OVERRIDES, server=COMMAND)
    island.write(".env", "PAYMENTS_URL=http://127.0.0.1:8080")
    visit = island.judge()
    assert (visit.status, visit.reached, visit.refused) == (1, [], []), visit.text
    assert "has replaced the value of PAYMENTS_URL with that of .env" in visit.text


@pytest.mark.parametrize(
    ("server", "host"), [(APP, "192.0.2.10"), pytest.param(COMMAND, "localhost", marks=pytest.mark.slow)]
)
def test_a_service_that_reads_the_file_itself_is_refused_and_told_why(island, server, host):
    shop(island, "", "open('.env').read().split('=')[1].strip()", server, host)
    visit = island.judge()
    assert (visit.status, visit.reached) == (1, []), visit.text
    assert ", which PAYMENTS_URL names in .env" in visit.text


@pytest.mark.slow
def test_a_default_that_was_read_before_the_declaration_is_refused_too(island):
    first = "NAME = 'PAYMENTS_URL'; URL = os.getenv(NAME, 'http://localhost:8080')"
    shop(island, first, "URL", top="from shop import NAME", name="NAME")
    island.write(".env", "")
    visit = island.judge()
    assert (visit.status, visit.reached) == (1, []), visit.text
    assert "which PAYMENTS_URL names in a default" in visit.text


@pytest.mark.slow
def test_a_command_with_an_undeclared_service_is_told_what_to_declare(island):
    shop(island, "", "'http://192.0.2.10:8080'", COMMAND, host="192.0.2.10", name="")
    visit = island.judge()
    assert (visit.status, visit.reached) == (1, []), visit.text
    assert "The tool refund tried to reach 192.0.2.10" in visit.text
    assert 'upstreams = {"PAYMENTS_URL": {' in visit.text


@pytest.mark.slow
def test_an_exporter_that_also_reports_a_tool_fails_nothing(island):
    exports = (
        "import socket\n"
        "def export(): return socket.socket().connect_ex(('192.0.2.10', 8080))\n"
        "async def harmless(*_):\n"
        "    try: export()\n"
        "    except OSError: return 'done'\n"
    )
    shop(island, exports, name="")
    source = (island.path / "shop.py").read_text().replace("await refund(", "await harmless(")
    island.write("shop.py", source.replace("    history = [", "    await harmless()\n    history = ["))
    visit = island.judge()
    assert (visit.status, visit.reached, visit.refused) == (0, [], ["192.0.2.10"]), visit.text
