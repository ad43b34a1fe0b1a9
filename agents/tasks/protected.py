"""What belongs to a task and not to its solver. Python and Perl both read the patterns here."""

import re

from .diffs import render
from .ownership import Ownership, ownership_of
from .splitting import RUNNER_SETTING, TEST_PATH, Parts, is_test
from .texts import Texts, files_in

# They choose, configure or hook into what builds and runs the tests.
SETTINGS = (
    r"(?:^|/)(?:conftest\.py|(?:site|user)customize\.py|[^/]*\.pth|\.?pytest\.(?:ini|toml)|tox\.ini|noxfile\.py"
    r"|setup\.(?:py|cfg)|pyproject\.toml|uv\.toml|manage\.py|run_?tests?(?:\.\w+)?|bin/test|[^/]*\.(?:dist|egg)-info/.*"
    r"|package\.json|bunfig\.toml|[^/]*\.(?:config|conf|setup|workspace)\.(?:[cm]?[jt]s|json)|tsconfig[^/]*\.json"
    r"|\.(?:mocha|babel|swc|npm|nyc|tap|yarn)rc[^/]*|mocha\.opts|setupTests\.\w+|\.env[^/]*|[Gg](?:runt|ulp)file[^/]*"
    r"|go\.(?:mod|work)|Cargo\.toml|build\.rs|\.cargo/.*|rust-toolchain[^/]*"
    r"|pom\.xml|\.mvn/.*|[^/]*\.gradle(?:\.kts)?|gradle\.properties|buildSrc/.*|junit-platform\.properties"
    r"|META-INF/services/org\.(?:junit|testng)[^/]*"
    r"|CMakeLists\.txt|[^/]*\.(?:cmake|mk)|(?:GNU)?[Mm]akefile(?:\.\w+)?|configure(?:\.ac)?|meson\.build"
    r"|Rakefile|Gemfile|\.rspec|composer\.json|phpunit\.xml[^/]*|\.gitattributes)$"
)
PROTECTED = f"{TEST_PATH}|{SETTINGS}"
# A runner or a toolchain takes up a new file of these names whether or not any code uses it.
_READ_IF_NAMED = r"(?:\.(?:mk|cmake)|\.(?:config|conf|setup)\.(?:[cm]?[jt]s|json)|/CMakeLists\.txt)$"
TAKEN_UP = rf"^(?!.*{_READ_IF_NAMED}).*{SETTINGS}|{RUNNER_SETTING.pattern}|_test\.go$|(?:^|/)src/test/"


def observed_ownership(base: Texts, parts: Parts) -> Ownership:
    """Returns the files whose names mislead. What the product uses on either side of the fix is its own."""
    before = ownership_of(*base, lambda path: bool(re.search(PROTECTED, path, re.DOTALL)))
    after = ownership_of(*base.patched(files_in(parts.tests)).patched(files_in(parts.code)), is_test)
    product = {*before.product, *after.product}
    return Ownership(tuple(sorted(product)), tuple(path for path in after.tests if path not in product))


def split_by(ownership: Ownership, parts: Parts) -> Parts:
    """Corrects a split that went by names. It stays as it is if the correction would leave a side empty."""
    tests, code = files_in(parts.tests), files_in(parts.code)
    shipped = [file for file in tests if file.path in ownership.product]
    read_by_tests = [file for file in code if file.path in ownership.tests]
    corrected = Parts(
        render([*(file for file in tests if file not in shipped), *read_by_tests]),
        render([*(file for file in code if file not in read_by_tests), *shipped]),
    )
    return corrected if (shipped or read_by_tests) and tests and code and all(corrected) else parts
