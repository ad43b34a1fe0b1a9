"""Maven and Gradle say "not found" of a repository that they could not reach."""

import os
import subprocess

import pytest
from heragent.agents.judging.evidence import Facts
from heragent.agents.judging.verdicts import judge_step
from heragent.agents.observing.indexes import questions_after, was_asked
from heragent.agents.ports.sandbox import JobResult
from heragent.events.values import Step
from support.cli import project

PLUGIN = """* What went wrong:
Plugin [id: 'org.pond.depth', version: '1.0'] was not found in any of the following sources:

- Gradle Core Plugins (plugin is not in 'org.gradle' namespace)
- Plugin Repositories (could not resolve plugin artifact 'org.pond.depth:org.pond.depth.gradle.plugin:1.0')
  Searched in the following repositories:
    %s
"""
RANGE = (
    "[ERROR] Failed to execute goal on project a: Failed to"
    " collect dependencies at org.pond:%s:jar:[1,2): No versions available for org.pond:%s:jar:[1,2)"
)
PORTAL = '  public static final java.lang.String PLUGIN_PORTAL_DEFAULT_URL = "https://portal.invalid/m2";'
OWN = "pluginManagement { repositories { maven { url = 'https://plugins.invalid/m2/' } } }"


def verdict(tmp_path, files, output, status="000"):
    """A stand-in for curl answers with `status`, so nothing is sent anywhere."""
    project(tmp_path, files | {"bin/curl": f"#!/bin/sh\nprintf {status}", "out/.keep": ""})
    project(tmp_path, {"bin/javap": f"#!/bin/sh\necho '{PORTAL}'"})
    (tmp_path / "bin/curl").chmod(0o755)
    env = {"JOB": str(tmp_path), "PATH": f"{tmp_path}/bin:{os.defpath}"}
    question = questions_after("gradle build")["index-repositories"]
    subprocess.run(
        ["bash", "-o", "pipefail", "-c", question, "", "app", "m2", "bin"], cwd=tmp_path, env=env, check=True
    )
    answers = {"unreachable": (tmp_path / "out/unreachable").read_bytes(), "index-repositories": b"0"}
    assert not was_asked(answers)
    result = Facts(JobResult(exit_code=1, output=output.encode(), files=answers)).outcome
    return judge_step(Step(name="build", layer="project", command="gradle", why=""), result).verdict


@pytest.mark.parametrize(("status", "expected"), [("000", "blocked"), ("403", "blocked"), ("404", "failed")])
@pytest.mark.parametrize(
    ("settings", "searched"),
    [("", "Gradle Central Plugin Repository"), (OWN, "maven(https://plugins.invalid/m2/)")],
)
def test_a_plug_in_is_blocked_only_if_its_repository_does_not_answer(
    settings, searched, status, expected, tmp_path
):
    assert verdict(tmp_path, {"app/settings.gradle": settings}, PLUGIN % searched, status) == expected


def test_another_failure_is_not_put_down_to_a_repository(tmp_path):
    assert verdict(tmp_path, {"app/settings.gradle": OWN}, "A.java:1: error: ';' expected") == "failed"


@pytest.mark.parametrize(("missed", "expected"), [("depth", "blocked"), ("width", "failed")])
def test_a_range_is_blocked_if_its_own_list_of_versions_could_not_be_fetched(missed, expected, tmp_path):
    kept = (
        r"maven-metadata-own.xml.error=Could not transfer metadata org.pond\:depth/maven-metadata.xml"
        r" from/to own (https\://m2.invalid)\: transfer failed"
    )
    files = {"m2/org/pond/depth/resolver-status.properties": kept + "\n"}
    assert verdict(tmp_path, files, RANGE % (missed, missed)) == expected
