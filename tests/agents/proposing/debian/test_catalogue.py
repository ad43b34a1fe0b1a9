import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from heragent.agents.proposing.debian import catalogue
from heragent.agents.proposing.debian.catalogue import Need, guesses, provider, rows
from heragent.agents.proposing.debian.needs import SYMPTOMS
from support import missing


def test_the_longest_header_folder_and_the_exact_file_win():
    assert provider(Need("header", "X11/Xlib.h")) == "libx11-dev"
    assert provider(Need("header", "X11/Xft/Xft.h")) == "libxft-dev"
    assert provider(Need("header", "X11/extensions/Xrandr.h")) == "libxrandr-dev"


@pytest.mark.parametrize("name", ["ZLIB", "zlib", "z", "libz"])
def test_a_library_is_found_under_any_of_its_names(name):
    assert provider(Need("CMake package", name)) == "zlib1g-dev"


def test_a_guess_is_always_a_safe_package_name():
    assert guesses(Need("program", "bash-")) == guesses(Need("program", "$(id)")) == []


@pytest.mark.parametrize("table", ["libraries", "programs", "renamed"])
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
    ours = {*rows("libraries"), *rows("programs")}
    ours |= {name for names in (*rows("renamed").values(), *(row[2] for row in SYMPTOMS)) for name in names}
    assert ours - set(re.findall(r"(?m)^Package: (\S+)", index)) == set()
