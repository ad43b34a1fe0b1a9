from pathlib import Path

import pytest
import yaml
from tally import commonest
from tally.cli import main

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text())


@pytest.mark.parametrize("case", CASES)
def test_counting(case):
    assert commonest(CASES[case]["text"], 2) == list(CASES[case]["counts"].items())


def test_a_file_becomes_a_chart(tmp_path, capsys):
    (tmp_path / "song.txt").write_text("la la land")
    main([str(tmp_path / "song.txt")])
    assert capsys.readouterr().out == "la   ** 2\nland * 1\n"
