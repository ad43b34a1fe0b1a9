import pytest
from heragent.agents.setup.proposing.debian.packages import MAX_PACKAGES, named_packages
from support import recipes
from support.trees import repository


def names(files):
    return [package.name for package in named_packages(repository(files), None)]


def workflow(command):
    return f"jobs:\n  test:\n    steps:\n      - run: |\n          {command}\n"


def in_ci(command, **files):
    return names({".github/workflows/ci.yml": workflow(command)} | files)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sudo apt-get update && sudo apt-get -y install libfoo-dev tmux", ["libfoo-dev", "tmux"]),
        ("apt install -t backports -o A=b libfoo-dev=1.2 jq/stable", ["libfoo-dev", "jq"]),
        ('deps="jq bc"; deps+=" zip"; apt-get install $deps $OTHER', ["jq", "bc", "zip"]),
        ('deps=(jq bc); apt-get install "${deps[@]}"', ["jq", "bc"]),
        ("apt-get install libgl1-mesa-glx libboost1.71-dev", ["libgl1", "libboost-dev"]),
        ("apt-get install clang-15 g++-12 gcc-mingw-w64 doxygen lcov debhelper vim nodejs jq", ["jq"]),
        ("apt-get install ./local.deb libc6:i386 bash- 'a;b' jq", ["jq"]),
        ("apt-get remove jq; pip install bc; echo install zip", []),
    ],
)
def test_install_commands_give_the_packages_that_set_up_needs(command, expected):
    assert in_ci(command) == expected


def test_each_package_says_which_file_named_it():
    files = {
        "apt.txt": "# tools\njq\n",
        "Dockerfile": "FROM debian\nRUN apt-get install -y \\\n  bc\n",
        "debian/control": "Source: a\nBuild-Depends: debhelper (>= 9),\n libfoo-dev [linux-any] | other\n",
        ".travis.yml": "addons:\n  apt:\n    packages: [zip]\n",
        ".github/workflows/ci.yml": """
            jobs:
              test:
                steps:
                  - uses: someone/cache-apt-pkgs-action@v1
                    with: {packages: sox lame, version: v2}
        """,
    }
    assert {package.name: package.why for package in named_packages(repository(files), None)} == {
        "jq": "apt.txt",
        "bc": "Dockerfile",
        "libfoo-dev": "debian/control",
        "zip": ".travis.yml",
        "sox": ".github/workflows/ci.yml",
        "lame": ".github/workflows/ci.yml",
    }


def test_names_in_a_job_s_variables_are_read():
    job = "jobs:\n  test:\n    env: {EXTRA: jq bc}\n    steps:\n      - run: apt-get install zip ${EXTRA}\n"
    assert names({".github/workflows/ci.yml": job}) == ["zip", "jq", "bc"]


def test_release_and_documentation_jobs_are_not_read():
    assert names({".github/workflows/release.yml": workflow("apt-get install jq")}) == []


def test_a_distribution_s_copy_of_the_project_is_never_installed():
    project = {"CMakeLists.txt": "project(Frob C)"}
    assert in_ci("apt-get install frob libfrob-dev libfrob2 libfrobnicate-dev", **project) == [
        "libfrobnicate-dev"
    ]
    assert names(project | {"README.md": "    apt install frob frob-extras\n"}) == []


def test_a_binding_keeps_the_library_that_it_is_named_after():
    project = {"pyproject.toml": '[project]\nname = "frob"\n'}
    assert in_ci("apt-get install libfrob-dev frob", **project) == ["libfrob-dev"]


def test_only_a_plain_c_project_is_named_by_its_readme():
    project = {"README.md": "# frob for everyone", "frob.c": ""}
    assert in_ci("apt-get install libfrob-dev", **project) == []
    assert in_ci("apt-get install libfrob-dev", **project, **{"frob.gemspec": ""}) == ["libfrob-dev"]


def test_a_python_project_gets_none_of_debian_s_modules():
    command = "apt-get install python3-yaml python3-cairo"
    assert in_ci(command, **{"setup.py": ""}) == []
    assert in_ci(command) == ["python3-yaml", "python3-cairo"]


def test_an_endless_list_is_cut():
    assert len(names({"apt.txt": " ".join(f"libn{n}-dev" for n in range(500))})) == MAX_PACKAGES


def test_the_job_that_tests_is_believed_before_other_jobs_and_lists():
    others = {"apt.txt": "bc", ".github/workflows/other.yml": workflow("apt-get install zip")}
    planned = recipes.python_project(others, recipes.workflow("sudo apt-get install -y jq", "pytest suite"))
    assert [package.name for package in planned.plan.packages] == ["jq"]
