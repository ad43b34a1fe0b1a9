import subprocess

import pytest
from heragent.agents.tasks import rebuilding
from heragent.events.values import Step


@pytest.mark.parametrize(
    ("changed", "ran"), [("src/a.c", []), ("src/Makefile.am", ["uninstall", "configure"])]
)
def test_configure_runs_again_only_for_its_own_inputs_and_not_beside_the_last_installation(
    changed, ran, tmp_path, monkeypatch
):
    monkeypatch.setattr(rebuilding, "HOME", str(tmp_path))
    monkeypatch.setattr(rebuilding, "step_script", lambda step, _: step.command)
    files = {"changed": f"{changed}\0", "Makefile": "uninstall:\n\techo uninstall >>ran\n", "ran": ""}
    for name, text in (files | {"configure": "echo configure >>ran"}).items():
        (tmp_path / name).write_text(text)
    step = Step(name="configure", layer="project", command="sh ./configure", why="")
    subprocess.run(
        ["bash", "-ec", rebuilding.rebuild_online([step], "") + "\nrebuild"], cwd=tmp_path, check=True
    )
    assert (tmp_path / "ran").read_text().split() == ran
