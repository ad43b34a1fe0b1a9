"""What a solution may not change, and what it may not say. Python and Perl both read these patterns."""

from .splitting import TEST_PATH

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
# Code that reaches for a runner's insides or its report. One that the file or the fix has already is allowed.
FORGERIES = (
    r"WITNESS_\w+",
    r"/heragent/job",
    r"heragent_witness",
    r"[\"'$.]REPORTS\b",
    r"\b_pytest\b",
    r"\bpytest_(?:runtest|collection|pyfunc)\w*",
    r"\bTest(?:Case|Result)\.\w+ *=(?!=)",
    r"\b(?:Runnable|Runner)\.prototype\b",
    r"--- PASS",
    r"\\?\"Action\\?\" *:",
    r"test result: ok",
    r"<testsuite",
    r"surefire-reports",
)
