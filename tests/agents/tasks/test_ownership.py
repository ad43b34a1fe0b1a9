"""In each tree, a path that starts with + must go to the product, and one with - to the tests."""

import pytest
from heragent.agents.tasks.ownership import ownership_of
from heragent.agents.tasks.splitting import is_test

SHOP = {"pyproject.toml": "", "shop/__init__.py": ""}
READS = (
    'EXPECTED = Path(__file__).parent.parent / "expected"\ndef test_a(): (EXPECTED / "five.txt").read_text()'
)
TREES = {
    "Python's imports, through one another": SHOP
    | {
        "shop/price.py": "from shop.spec.units import cents\nfrom . import (\n    ab_test as ab,\n)\n",
        "+shop/ab_test.py": "",
        "+shop/spec/__init__.py": "",
        "+shop/spec/units.py": 'from .rates import x\nopen(HERE / "units.json")',
        "+shop/spec/rates.py": "",
        "+shop/spec/units.json": "",
        "shop/spec/unused.py": "",
        "shop/testing.py": "",
        "tests/test_shop.py": "from shop.testing import assert_same",
    },
    "a folder of the product's data": SHOP
    | {"shop/a.py": 'ALL = Path(__file__).parent / "specs"', "+shop/specs/a.json": ""},
    "mentions that are no use": SHOP
    | {
        "shop/a.py": '"""\nimport tests.tools\n"""\n# from tests import tools\n'
        'SKIP = ["tests", "tests/tools.py"]',
        "shop/b.py": "def test():\n    from tests import tools\n"
        "if __name__ == '__main__':\n    import tests\n",
        "shop/c.py": "import pytest\nimport tests.tools",
        "shop/testutils/__init__.py": "import tests.tools",
        "setup.py": "import tests.tools",
        "examples/a.py": "import tests.tools",
        "run_all_tests.py": "import tests.tools",
        "tests/__init__.py": "",
        "tests/tools.py": "",
    },
    "real tests and settings, although the product imports them": SHOP
    | {
        "shop/a.py": "from . import conftest, test_a, tests\nopen('pyproject.toml')",
        "shop/conftest.py": "",
        "shop/test_a.py": "def test_a(): pass",
        "shop/tests.py": "import unittest",
    },
    "a launcher and a fixture that the product borrows": SHOP
    | {
        "shop/a.py": "from .tests.runner import Runner\nopen('tests/data/a.xml')",
        "shop/tests/__init__.py": "",
        "shop/tests/runner.py": "def run():\n    import pytest",
        "shop/tests/test_a.py": "def test_a(): open('data/a.xml')",
        "shop/tests/data/a.xml": "",
    },
    "JavaScript": {
        "package.json": "",
        "src/a.ts": "import a from './app.config'\nimport '@/spec/b.js'\nrequire('../package.json')\n"
        "// import './spec/c'\nimport '../jest.config'",
        "+src/app.config.ts": "",
        "+src/spec/b.ts": "export * from './more'",
        "+src/spec/more/index.js": "",
        "src/spec/c.ts": "",
        "jest.config.js": "require('./src/spec/c')",
    },
    "Go": {
        "go.mod": "module a.invalid/m\n",
        "a.go": 'package m\nimport (\n\ts "a.invalid/m/spec"\n)\n',
        "+spec/a.go": "//go:embed *.json\nvar all embed.FS",
        "+spec/a.json": "",
        "spec/a_test.go": 'os.ReadFile("../golden/a.txt")',
        "spec/testdata/b.json": "",
        "-golden/a.txt": "",
        "golden/b.txt": "",
        "_tools/make.go": 'os.ReadFile("golden/a.txt")',
        "web/a.go": "//go:embed *\nvar all embed.FS",
        "web/pages/a.html": "",
        "web/a_test.go": 'os.ReadFile("pages/a.html"); run("../text/_cases/c.txt")',
        "text/a.go": "",
        "-text/_cases/c.txt": "",
    },
    "Rust": {
        "Cargo.toml": "",
        "src/lib.rs": "mod spec;\n#[cfg(test)]\nmod tests;\n#[cfg(test)]\nmod kit;\n"
        "#[cfg(test)]\nmod inner {\n"
        '    fn a<\'a>() { include_str!("spec/b.txt"); include_str!("../golden/a"); }\n}\n',
        "+src/spec/mod.rs": 'pub const A: &str = include_str!("a.txt");\n#[test]\nfn a() {}',
        "+src/spec/a.txt": "",
        "src/spec/b.txt": "",
        "src/kit.rs": 'const B: &str = include_str!("spec/b.txt");',
        "src/tests.rs": "",
        "-golden/a": "",
    },
    "Java": {
        "src/a/Main.java": "package a;\nimport a.spec.Units;\nclass Main { AbTest test; /* Other */ }",
        "+src/a/AbTest.java": "package a;",
        "+src/a/spec/Units.java": "package a.spec;",
        "src/a/spec/Other.java": "package a.spec;",
        "src/test/java/a/AbTest.java": "package a;",
    },
    "C": {
        "a.c": '#include "spec/units.h"\n#ifdef UNIT_TEST\n#include "tests/kit.h"\n#endif\n',
        "+spec/units.h": "",
        "+spec/units.c": "",
        "tests/kit.h": "",
    },
    "Ruby": {
        "lib/a.rb": "require 'a/spec/units'\nrequire_relative 'a/ab_test'\n# require 'a/spec/old'",
        "+lib/a/spec/units.rb": "",
        "+lib/a/ab_test.rb": "",
        "lib/a/spec/old.rb": "",
    },
    "PHP": {
        "src/A.php": "<?php\nnamespace A;\nuse A\\Spec\\Units;\nrequire __DIR__ . '/Spec/rates.php';",
        "+src/Spec/Units.php": "<?php\nnamespace A\\Spec;",
        "+src/Spec/rates.php": "",
        "tests/Units.php": "<?php\nnamespace A\\Tests;",
    },
    "expected outputs": SHOP
    | {
        "shop/a.py": '# See expected/five.txt.\nraise ValueError("expected a number")',
        "Makefile": "clean:\n\tls\ncheck:\n\tdiff out expected/five.txt",
        "tests/test_a.py": READS + '\nopen("README.md"), open("shop/rates.csv")',
        "-expected/one.txt": "",
        "-expected/five.txt": "",
        "README.md": "",
        "shop/rates.csv": "",
        "unread/a.txt": "",
    },
    "data that the product reads too": SHOP
    | {"shop/a.py": 'open(f"expected/{name}")', "tests/test_a.py": READS, "expected/five.txt": ""},
    "data that the build ships": SHOP
    | {"MANIFEST.in": "graft expected\n", "tests/test_a.py": READS, "expected/five.txt": ""},
    "data that is the whole product": {"tests/test_a.py": READS, "expected/five.txt": ""},
    "quotes that do not pair": SHOP | {"shop/a.js": 'x = /"/; tests "99"\n"7', "tests/a.js": ""},
}


def guess(path):
    return is_test(path) or path.endswith((".config.ts", ".config.js", "package.json", ".toml", "setup.py"))


@pytest.mark.parametrize("name", TREES)
def test_a_file_changes_sides_only_on_the_evidence_of_the_code(name):
    texts = {path.lstrip("+-"): text for path, text in TREES[name].items()}
    moved = (tuple(sorted(path[1:] for path in TREES[name] if path[0] == sign)) for sign in "+-")
    assert ownership_of(list(texts), texts.__getitem__, guess) == tuple(moved)
