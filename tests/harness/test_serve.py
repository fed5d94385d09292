import re
import signal
import subprocess
import sys
from pathlib import Path

import anthropic
import openai
import pytest

from pytest_agentcontracts._cli import main

COMMAND = Path(sys.executable).with_name("agentcontracts")
PAGE = Path(__file__).parents[2] / "docs/provider.md"


def test_the_documented_script_is_served_to_both_sdks(tmp_path):
    (script := tmp_path / "script.py").write_text(re.search(r"(?s)```python\n(.*?)```", PAGE.read_text())[1])
    interruptible = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(
        [COMMAND, "serve", script], stdout=subprocess.PIPE, text=True, preexec_fn=interruptible
    ) as server:
        try:
            given = {}
            while not given.keys() >= {"OPENAI_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"}:
                given.update([server.stdout.readline().split()[1].split("=")])
            question = {"model": "any", "messages": [{"role": "user", "content": "Hi"}]}
            with openai.OpenAI(base_url=given["OPENAI_BASE_URL"], api_key=given["OPENAI_API_KEY"]) as client:
                assert client.chat.completions.create(**question).choices[0].message.content == "Hello."
            with anthropic.Anthropic(
                base_url=given["ANTHROPIC_BASE_URL"], api_key=given["ANTHROPIC_API_KEY"]
            ) as client:
                assert client.messages.create(**question, max_tokens=9).content[0].text == "Hello."
        finally:
            server.send_signal(signal.SIGINT)
        assert "429 rate limit, retry-after 1" in server.stdout.read()
    assert server.returncode == 0


@pytest.mark.parametrize(
    ("text", "words"), [(None, "is no file"), ("1 / 0", "failed"), ("", "has to set SCRIPT")]
)
def test_a_bad_script_names_the_cause(tmp_path, capsys, text, words):
    if text is not None:
        (tmp_path / "script.py").write_text(text)
    assert main(["serve", str(tmp_path / "script.py")]) == 2
    assert words in capsys.readouterr().err
