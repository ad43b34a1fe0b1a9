import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from heragent.agents.observing.causes import _IMPLIED
from heragent.agents.setup.proposing.debian import catalogue
from heragent.agents.setup.proposing.debian.catalogue import is_package_name, rows, usual_package
from heragent.agents.setup.proposing.services.kinds import KINDS
from heragent.events.values import Cause
from support import missing


def test_a_header_is_found_by_its_own_name_or_by_its_folder():
    assert usual_package(Cause(kind="header", name="zlib.h")) == "zlib1g-dev"
    assert usual_package(Cause(kind="header", name="openssl/ssl.h")) == "libssl-dev"
    assert usual_package(Cause(kind="header", name="oak/zlib.h")) is None


def test_a_program_is_not_the_development_package_of_its_namesake():
    assert usual_package(Cause(kind="program", name="curl")) is None
    assert usual_package(Cause(kind="program", name="curl-config")) == "libcurl4-openssl-dev"


@pytest.mark.parametrize("name", ["ZLIB", "zlib", "z"])
def test_a_library_is_found_under_any_of_its_names(name):
    assert usual_package(Cause(kind="CMake package", name=name)) == "zlib1g-dev"


@pytest.mark.parametrize("word", ["bash-", "$(id)", "-y", "a b", ""])
def test_what_apt_or_the_shell_would_read_as_an_order_is_no_package_name(word):
    assert not is_package_name(word)


@pytest.mark.parametrize("table", ["usual", "renamed"])
def test_no_row_hides_another(table):
    lines = Path(catalogue.__file__).with_name(f"{table}.txt").read_text().splitlines()
    firsts = Counter(line.split()[0] for line in lines if line and not line.startswith("#"))
    assert [name for name, count in firsts.items() if count > 1] == []


@pytest.mark.full
def test_every_package_in_the_tables_is_in_trixie(tmp_path):
    if not shutil.which("apt-get"):
        missing("apt")
    sites = subprocess.check_output(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"], text=True
    )
    mirror = next((site for site in sites.split() if site.endswith("/debian/")), None) or missing(
        "a Debian mirror"
    )
    (tmp_path / "lists" / "partial").mkdir(parents=True)
    (tmp_path / "sources.list").write_text(f"deb [trusted=yes] {mirror} trixie main\n")
    settings = {
        "Etc::SourceList": tmp_path / "sources.list",
        "Etc::SourceParts": "/dev/null",
        "State::Lists": tmp_path / "lists",
        "State::status": tmp_path / "status",
        "Cache": tmp_path / "cache",
    }
    (tmp_path / "cache").mkdir()
    (tmp_path / "status").touch()
    options = [f"-oDir::{name}={value}" for name, value in settings.items()]
    subprocess.run(["apt-get", *options, "update"], check=True, capture_output=True)
    index = subprocess.check_output(["apt-cache", *options, "dumpavail"], text=True)
    ours = {*rows("usual"), *(name for names in rows("renamed").values() for name in names)}
    ours |= {name for kind, names, _ in _IMPLIED if kind == "package" for name in names.split()}
    ours |= {name for kind in KINDS for name in kind.packages}
    assert ours - set(re.findall(r"(?m)^Package: (\S+)", index)) == set()
