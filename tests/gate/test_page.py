"""The HTML pages, in real Chromium."""

import os
import shutil
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from pytest_agentcontracts import check, says
from pytest_agentcontracts._cli import main
from pytest_agentcontracts._reports import write_report
from pytest_agentcontracts._reports.report import Report
from pytest_agentcontracts._reports.stored import read_report, to_json
from scenarios import driver, judge

STORED = Path(__file__).parent / "stored" / "report-v1.json"
HOSTILE = "\"'></title></svg></pre><script>window.broken = 1</script><img src=x onerror='window.broken = 1'>"


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("Chromium is not on PATH: install it, or set CHROMIUM to the program's path.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Also checks that the page fetches nothing, and that the browser has no complaint."""
    page, complaints = browser.new_page(offline=True), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))

    def visit(path):
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert complaints == []


@pytest.fixture
def page(visit, tmp_path):
    write_report(read_report(STORED), tmp_path / "r.html")
    return visit(tmp_path / "r.html")


def test_the_offending_step_is_drawn_on_its_lane(page):
    result = page.locator(".result", has_text="turn.retry_after_is_honoured[seconds]")
    assert result.locator(".lane text").all_text_contents() == ["runtime", "provider", "tools", "store"]
    expect(result.locator("g.offending")).to_be_visible()
    dot = result.locator("g.offending circle").bounding_box()
    lane = result.locator(".lane[data-lane=provider] line").bounding_box()
    assert dot["y"] < lane["y"] < dot["y"] + dot["height"]
    expect(result.locator("tr.offending")).to_contain_text("provider.request")
    expect(result).to_contain_text("wait at least as long as Retry-After says")


def test_filters_narrow_the_results(page):
    shown = page.locator(".result:visible")
    expect(shown).to_have_count(len(read_report(STORED).results))
    page.select_option("[name=verdict]", "violated")
    expect(shown).to_have_count(3)
    page.select_option("[name=baseline]", "known")
    expect(shown).to_have_count(1)
    page.select_option("[name=baseline]", "")
    page.get_by_label("Search").fill("NOT-AN-OBJECT")
    expect(shown).to_have_count(1)
    page.select_option("[name=suite]", "stream")
    expect(shown).to_have_count(0)


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.locator("html").evaluate("root => root.scrollWidth") == 375


@pytest.mark.parametrize("name", ["report.html", "compared.html"])
def test_a_runtimes_text_stays_text(visit, tmp_path, name):
    report = read_report(STORED)
    report.problems.append(HOSTILE)
    for result in report.results:
        result.update(driver=HOSTILE, message=HOSTILE, rule=HOSTILE, case=HOSTILE, step=HOSTILE)
        for line in result["timeline"]:
            line.update(point=HOSTILE, detail=HOSTILE)
    write_report(report, tmp_path / "report.html")
    (tmp_path / "r.json").write_text(to_json(report), encoding="utf-8")
    main(["compare", str(tmp_path / "r.json"), str(STORED), "-o", str(tmp_path / "compared.html")])
    page = visit(tmp_path / name)
    expect(page.locator("#summary")).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == (name == "report.html")
    assert page.evaluate("() => window.broken") is None


def test_a_step_opens_to_show_its_request_and_a_rules_code_is_code(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-Zebra-Quartz-Violin")

    def run(self, prompt):
        provider = self.world.provider
        messages = [{"role": "user", "content": f"{HOSTILE} tok-Zebra-Quartz-Violin"}]
        url, body = f"{provider.base_url}/chat/completions", {"model": provider.model, "messages": messages}
        return httpx.post(url, json=body, headers={"api-key": provider.api_key}).text

    async def story(world, runtime):
        world.provider.script(says("Hi"))
        await runtime.run("Hi")
        check(False, expected="better", observed="worse")

    found = judge(driver(run), story) | {"rule": "It keeps to `max_wait`."}
    write_report(Report(read_report(STORED).run, [], [found]), tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    expect(page.locator("dd code")).to_have_text("max_wait")
    page.click(".request summary")
    expect(page.locator(".request pre")).to_contain_text("<img src=x onerror='window.broken = 1'> <key>")
