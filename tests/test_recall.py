"""The recall study: its page says what its results say, and each of its mistakes is one."""

import importlib
import json
from collections import Counter
from pathlib import Path

import pytest


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module


def test_the_page_is_made_from_the_results(load):
    pages = load("recall_page")
    results = json.loads(pages.RESULTS.read_text(encoding="utf-8"))
    assert pages.PAGE.read_text(encoding="utf-8") == pages.page(results), "run benchmarks/recall.py page"


def test_the_first_result_stands(load):
    first = json.loads(load("recall_page").RESULTS.read_text(encoding="utf-8"))["first"]
    assert Counter(map(bool, first.values())) == {True: 23, False: 17}


@pytest.mark.slow
def test_each_trigger_tells_its_mistake_from_the_sound_loop(load, tmp_path):
    study = load("recall_reports")
    sound = study.build(tmp_path / "sound")
    for report in study.reports():
        assert study.survives(sound, report), report.name
        assert not study.survives(study.build(tmp_path / report.name, report), report), report.name
