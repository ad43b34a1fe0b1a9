import pytest
from heragent.agents.reading.versions import composer_allows, gem_allows, in_range, npm_allows, python_allows


@pytest.mark.parametrize(
    ("requirement", "allowed"),
    [
        ("", [14, 16, 18, 20]),
        (">= 18.3", [18, 20]),
        (">16 <20", [18]),
        ("^14.17 || 18.x", [14, 18]),
        ("14 - 16", [14, 16]),
        ("~16.2", [16]),
        ("18.17.1", [18]),
        ("20", [20]),
        (">=v18", [18, 20]),
        ("the latest - one", [14, 16, 18, 20]),
    ],
)
def test_an_npm_range_allows_a_series_by_its_last_release_or_one_that_it_names(requirement, allowed):
    assert [major for major in (14, 16, 18, 20) if npm_allows(requirement, (major,))] == allowed


@pytest.mark.parametrize(
    ("requirement", "allowed"),
    [
        (">=8.0 <8.4", ["8.0", "8.3"]),
        (">=7.4,<8.1", ["7.4", "8.0"]),
        ("^7.2|^8.3", ["7.4", "8.3", "8.4"]),
        ("~8.0", ["8.0", "8.3", "8.4"]),
        ("~8.0.1 || 8.3.*", ["8.0", "8.3"]),
        ("^8.3@dev", ["8.3", "8.4"]),
    ],
)
def test_composers_ranges(requirement, allowed):
    series = {"7.4": (7, 4), "8.0": (8, 0), "8.3": (8, 3), "8.4": (8, 4)}
    assert [name for name, one in series.items() if composer_allows(requirement, one)] == allowed


@pytest.mark.parametrize(
    ("requirement", "allowed"),
    [
        ("", [8, 9, 12]),
        (">=3.9,<3.12", [9]),
        ("~=3.9", [9, 12]),
        ("^3.9", [9, 12]),
        (">=2.7, !=3.8.*", [9, 12]),
        ("==3.9", [9]),
        ("==3.9.7", [9]),
        (">=3.9,<=3.12", [9, 12]),
        (">=3.9.*", [9, 12]),
        ("new enough", [8, 9, 12]),
    ],
)
def test_pythons_ranges(requirement, allowed):
    assert [minor for minor in (8, 9, 12) if python_allows(requirement, (3, minor))] == allowed


def test_the_ranges_of_rubygems():
    assert [minor for minor in range(4) if gem_allows(["~> 3.1", "< 3.3"], (3, minor))] == [1, 2]


@pytest.mark.parametrize(
    ("wanted", "allowed"),
    [
        ("[11,21)", [11, 17]),
        ("[1.8,)", [8, 11, 17, 21]),
        ("17", [17, 21]),
        ("(,1.8],[21]", [8, 21]),
        ("[17.0.2,17.1)", [17]),
    ],
)
def test_mavens_ranges(wanted, allowed):
    assert [jdk for jdk in (8, 11, 17, 21) if in_range(wanted, jdk)] == allowed
