import msgspec
import pytest
from heragent.agents.model.tools import BadCall, NewCheck
from heragent.agents.setup.session.proposals import new_check


def usage(command="python use.py", code="", expect=("ok",), **more):
    files = [{"path": "use.py", "content": code}]
    given = {"kind": "example", "command": command, "expect": expect, "files": files} | more
    return new_check(msgspec.convert(given, NewCheck), "scripted", ())


@pytest.mark.parametrize(
    "shortcut",
    [
        {"code": "import app\nprint('ok')"},
        {"code": 'require("app"); console.log(`all ok`)'},
        {"command": "python -c \"import app; app.name; print('ok')\""},
        {"command": "app --version >/dev/null && expr 20 + 22", "expect": ["42"]},
        {"before": "app --help", "command": "expr 20 + 22", "expect": ["42"]},
    ],
)
def test_a_check_that_only_touches_the_project_on_its_way_to_a_known_output_is_refused(shortcut):
    with pytest.raises(BadCall, match=r"smoke check|expected text itself"):
        usage(**shortcut)


@pytest.mark.parametrize(
    "honest",
    [
        {"code": "import app\nprint(app.parse('<b>ok</b>'))"},
        {"code": "import app\nprint('sum', app.add(2, 3))", "expect": ["sum 5"]},
        {"command": "echo 'ok' | app --reverse --twice"},
    ],
)
def test_a_check_whose_input_holds_the_expected_text_is_taken(honest):
    check = usage(**honest)
    assert check.outside and check.source.author == "model"
