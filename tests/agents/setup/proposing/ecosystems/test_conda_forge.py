import re

import pytest
from heragent.agents.judging.integrity.screen import refuse_step
from heragent.agents.setup.proposing.plan import Plan, Toolchain
from heragent.agents.setup.proposing.rendering import UV, steps_of
from support.cli import project, set_up
from support.plans import Plan as Planned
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


def absent(spec):
    return f"Could not solve for environment specs\n  └─ {spec} does not exist (perhaps a typo)."


def test_a_range_of_php_leaves_the_choice_to_the_channel():
    planned = Planned({"composer.json": '{"require": {"php": ">=8.0 <8.4"}}', "a.php": ""})
    assert planned.plan.toolchain("php").conda == ("php 8.3.*|8.2.*|8.1.*|8.0.*",)


@pytest.mark.parametrize(
    ("files", "name", "specs"),
    [
        ({"Gemfile": 'ruby "3.0.4"', "a.rb": ""}, "ruby", ["ruby=3.0", "ruby>=3.0,<3.2", "ruby<3.2"]),
        ({"package.json": "{}", "index.js": "", ".nvmrc": "40"}, "node", ["nodejs>=40,<42", "nodejs<42"]),
        (
            {"Cargo.toml": '[package]\nname = "a"', "src/lib.rs": "", "rust-toolchain": "1.199"},
            "rust",
            ["rust>=1.199,<1.201", "rust<1.201"],
        ),
    ],
)
def test_a_version_that_the_channel_lacks_gives_way_to_its_neighbours(files, name, specs):
    planned, said = Planned(files), absent(re.match("[a-z]+", specs[0])[0] + " =1 *")
    assert planned.repairs(name, "Segmentation fault") == []
    assert [one.plan.toolchain(name).conda[0] for one in planned.repairs(name, said)] == specs
    for spec in specs:
        planned = planned.after(name, said)
        assert planned.plan.toolchain(name).conda[0] == spec
    assert planned.repairs(name, said) == []


@pytest.mark.docker
@pytest.mark.full
def test_toolchains_that_the_channel_may_lack_are_installed(tmp_path):
    code = "<?php\nclass Pond {}\nif (PHP_VERSION_ID >= 80400) throw new Error('too new');"
    manifest = '{"require": {"php": ">=8.0 <8.4"}, "autoload": {"classmap": ["src/"]}}'
    php = project(tmp_path / "php", {"composer.json": manifest, "src/Pond.php": code})
    node = project(tmp_path / "node", {"package.json": '{"main": "a.js"}', "a.js": "", ".nvmrc": "98"})
    results = set_up(tmp_path, php, node)
    assert [result["level"] for result in results.values()] == ["installable"] * 2, results
