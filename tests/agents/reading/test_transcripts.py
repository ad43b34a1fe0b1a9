import pytest
from heragent.agents.reading.transcripts import documented_lines
from support.trees import repository


def lines(block):
    return [
        (line.tokens, line.shown)
        for line in documented_lines(repository({"README.md": f"```\n{block}\n```"}))
    ]


@pytest.mark.parametrize("prompt", ["", "$ ", "% ", "(venv) me@pond:~$ "])
def test_a_prompt_is_no_part_of_the_command(prompt):
    assert lines(f"{prompt}pip install '.[test]'") == [(("pip", "install", "'.[test]'"), ())]


def test_output_that_starts_with_a_slash_is_output():
    assert lines("$ pond where\n/usr/lib/frogs") == [(("pond", "where"), ("/usr/lib/frogs",))]
