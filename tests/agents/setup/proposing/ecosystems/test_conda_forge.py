from heragent.agents.judging.integrity.screen import refuse_step
from heragent.agents.setup.proposing.plan import Plan, Toolchain
from heragent.agents.setup.proposing.rendering import UV, steps_of
from support.python_projects import bash


def from_conda(name, *specs):
    return Toolchain(name=name, why="a file asks for it", conda=specs)


def test_a_toolchain_follows_the_shared_installer_and_goes_first_on_the_path():
    steps = steps_of(Plan(toolchains=(from_conda("node", "nodejs=18"),)))
    assert [step.name for step in steps] == ["base", "uv", "conda", "node"]
    assert (steps[-1].layer, steps[-1].env) == ("toolchain", {"PATH": "/opt/node/bin:$PATH"})
    assert steps[-1].command.endswith("-c conda-forge -p /opt/node nodejs=18\nrm -rf /opt/conda/pkgs")
    assert not any(map(refuse_step, steps))


def test_the_installer_is_the_same_for_every_project_and_comes_once():
    one = steps_of(Plan(toolchains=(from_conda("node", "nodejs=18"),)))
    more = steps_of(Plan(toolchains=(UV, from_conda("python", "python=3.9"), from_conda("rust", "rust"))))
    assert more[:3] == one[:3]
    assert [step.name for step in more[3:]] == ["python", "rust"]


def test_a_plan_without_such_a_toolchain_gets_no_installer():
    assert [step.name for step in steps_of(Plan(toolchains=(UV,)))] == ["base", "uv"]


def test_a_spec_from_a_repository_stays_one_word(tmp_path):
    spec = "nodejs>=18 'a' \"b\"\n$(touch made)"
    command = steps_of(Plan(toolchains=(from_conda("node", spec),)))[-1].command
    command = command.replace("/opt/conda/bin/micromamba", "printf '[%s]'").replace("/opt/conda", "conda")
    assert bash(command, tmp_path).stdout.endswith(f"[{spec}]")
    assert list(tmp_path.iterdir()) == []
