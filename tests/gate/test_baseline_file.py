"""The baseline as people save, type and break it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_agentcontracts._baseline.reading import read_baseline
from pytest_agentcontracts._baseline.section import Change, Section
from pytest_agentcontracts._baseline.updating import update_baseline
from pytest_agentcontracts._kernel.verdicts import Misuse

CLEAN = 'version = 1\n[drivers.A]\nfeatures = ["x"]\n[drivers.A.violations]\n"s.one" = "café"\n"s.two" = ""\n'
OTHER = "[drivers.B]\nfeatures = []\n"

SPELLINGS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "spaces": CLEAN.replace("\n", " \n\n\t").replace(" = ", "=").replace('"s.two"', '" s.two "').encode(),
    "no-break spaces": CLEAN.replace(" = ", "\u00a0=\u00a0").encode(),
    "no last line feed": CLEAN.rstrip().encode(),
    "inline": 'version=1\ndrivers={A={features=["x"], violations={"s.one"="café", "s.two"=""}}}'.encode(),
    "dotted": (
        'version=1\n[drivers]\nA.features=["x"]\nA.violations."s.one"="café"\nA.violations."s.two"=""'
    ).encode(),
    "root keys": (
        'version=1\ndrivers.A.features=["x"]\ndrivers.A.violations."s.one"="café"\n'
        'drivers.A.violations."s.two"=""\n'
    ).encode(),
    "out of order": CLEAN.replace("[drivers.A.violations]", OTHER + "[drivers.A.violations]").encode(),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known.toml"


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_it_reads_and_updates_like_a_clean_file(path, spelling):
    path.write_bytes(SPELLINGS[spelling])
    assert read_baseline(path).section("A") == Section({"x"}, {"s.one": "café", "s.two": ""})
    checks = {"s.new": ("a: b",), "s.one": ("c: 'd'", 'e: "f"')}
    change = Change(["y"], checks, {"s.two"}, {"s.p", "s.q"}, {"max_wait": 5, "pause": [1, 2]}, "a.py", True)
    update_baseline(path, {"A": change, "a.py::C": change})
    meant = Section(
        {"y"}, {"s.one": "café", "s.new": ""}, checks, {"s.p", "s.q"}, change.bounds, "a.py", True
    )
    assert read_baseline(path).section("A") == meant
    assert read_baseline(path).section("a.py::C") == replace(meant, violations={"s.one": "", "s.new": ""})
    update_baseline(path, {"A": Change(None, {"s.p": ()}, passed={"s.new"}, bounds={}, skipped=False)})
    assert read_baseline(path).section("A").passed == {"s.new", "s.q"}
    update_baseline(path, {"A": Change(is_gone=True)})
    assert "A" not in read_baseline(path).drivers


@pytest.mark.parametrize("text", ["", "# ours", "version = 1", "version = 1\n[drivers.A]\n" + OTHER])
def test_an_update_fills_in_what_is_missing(path, text):
    path.write_text(text)
    update_baseline(path, {"A": Change(["x"], {"s.one": ()})})
    assert read_baseline(path).section("A") == Section({"x"}, {"s.one": ""})
    assert path.read_text().startswith(text[:6])


def test_an_update_keeps_the_encoding_and_line_endings(path):
    path.write_bytes(CLEAN.replace("\n", "\r\n").encode("utf-8-sig"))
    update_baseline(path, {"A": Change(["x"], {"s.new": ()})})
    assert path.read_bytes() == (CLEAN.replace("= 1", "= 3") + '"s.new" = ""\n').replace("\n", "\r\n").encode(
        "utf-8-sig"
    )


def test_updates_at_the_same_time_lose_nothing(path):
    def update(number):
        update_baseline(path, {"A": Change([], {f"s.c{number}": ()}), f"B{number}": Change([])})

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(update, range(8)))
    assert len(read_baseline(path).section("A").violations) == 8
    assert len(read_baseline(path).drivers) == 9


def test_comments_among_the_passed_cases_stay(path):
    path.write_text(
        'version = 2\n[drivers.A]\npassed = [\n    "s.a",  # at last\n    "s.b",\n    "s.d",\n]\n'
    )
    update_baseline(path, {"A": Change(removed={"s.b"}, passed={"s.c"})})
    assert path.read_text().endswith('[\n    "s.a",  # at last\n    "s.c",\n    "s.d",\n]\n')


def test_an_edit_that_would_change_the_meaning_is_not_written(path, monkeypatch):
    path.write_bytes(CLEAN.encode())
    monkeypatch.setattr("tomlkit.dumps", lambda document: "version = 1\n")
    with pytest.raises(Misuse, match="cannot be edited safely"):
        update_baseline(path, {"A": Change([])})
    assert path.read_bytes() == CLEAN.encode()


def test_a_write_that_fails_leaves_the_old_file(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space")

    path.write_bytes(CLEAN.encode())
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        update_baseline(path, {"A": Change([])})
    assert [one.read_bytes() for one in path.parent.iterdir()] == [CLEAN.encode()]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN + '"s.one" = "again"\n', "line 7: Cannot overwrite"),
        (CLEAN + '" s.one" = ""\n', "line 7: s.one is listed twice"),
        (CLEAN + '"s.three" = """open\n\n', "line 7: Unterminated"),
        (CLEAN + 's.three = ""\n', "line 7: .* both in quotes"),
        (CLEAN + '"s.three" = [\n1,\n]\n', "line 7: .* both in quotes"),
        (CLEAN + '"s.explore" = ""\n', "line 7: s.explore cannot be baselined"),
        (CLEAN + "<<<<<<< HEAD\n", "line 7: A merge conflict"),
        (CLEAN.replace('["x"]', '"x"'), "line 3: `features` is a list"),
        (CLEAN.replace("violations", "violatons"), "line 4: .* Did you mean 'violations'"),
        ("# hi\n" + CLEAN.replace("= 1", "= 4"), "line 2: Version 4 is newer than 3: upgrade"),
        (CLEAN + '"s.three" = {reason = "", chek = ""}\n', "line 7: .* Did you mean 'check'"),
        (CLEAN + '"s.three" = {check = 1}\n', "line 7: .* are text"),
        (CLEAN.replace('["x"]', '[]\nbounds = {max_wait = "5"}'), "line 4: The bound `max_wait` is a number"),
        (CLEAN.replace('["x"]', "[]\npassed = [\n1,\n]"), "line 4: `passed` is a list"),
        (CLEAN.replace("= 1", "= true"), "line 1: A baseline begins with"),
        ("[project]\nname = 'x'\n", "line 1: A baseline begins with"),
        ("version = 1\ndrivers = 3", "line 2: `drivers` must be a table"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8 text. Save the file as UTF-8"),
        (CLEAN.encode("latin-1"), "line 5: this is not UTF-8"),
    ],
)
def test_a_broken_file_gets_its_line_and_is_not_overwritten(path, text, words):
    data = text if isinstance(text, bytes) else text.encode()
    path.write_bytes(data)
    with pytest.raises(Misuse, match=words):
        update_baseline(path, {"A": Change([], {"s.new": ()})})
    assert path.read_bytes() == data


def test_a_version_1_baseline_still_opens():
    """Never edit or regenerate this file: it stands for those that users have committed."""
    baseline = read_baseline(Path(__file__).parent / "stored" / "baseline-v1.toml")
    assert baseline.drivers == {
        "MyRuntime": Section(
            {"sessions", "streaming"},
            {"turn.retry_after_is_honoured[date]": "Waits for the SDK.", "turn.key_stays_secret[401]": ""},
        ),
        "tests/test_agent.py::TestAgent": Section(),
    }
