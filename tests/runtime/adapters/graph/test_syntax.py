import pytest
from heragent.runtime.adapters.graph.grammars import GRAMMARS
from heragent.runtime.adapters.graph.syntax import outline_of

# For each language: some source, the names that it defines, and the modules that it imports.
CASES = {
    "python": (
        "import a.b, c as d\nfrom ..e import f\n'import no'\nclass K:\n  def m(self):\n    import late\n",
        "K m",
        "a.b c ..e late",
    ),
    "javascript": (
        'import a from "a"; export * from "b"; const c = require("c"); import("d"); other("no");\n'
        "// require('no')\nexport const f = () => 1; class K { m() {} } function* g() {}",
        "f K m g",
        "a b c d",
    ),
    "typescript": (
        'import type {A} from "a"; import b = require("b"); interface I {} type T = 1; enum E {}',
        "I T E",
        "a b",
    ),
    "tsx": ('import R from "r"; function View() { return <a b={1} />; }', "View", "r"),
    "java": ("package p; import static a.B.c; import d.e.*; class K { void m() {} }", "K m", "a.B.c d.e"),
    "kotlin": (
        "package p\nimport a.B\nimport c.d.*\nobject O {\n  fun m() {}\n}\nclass K\n",
        "O m K",
        "a.B c.d",
    ),
    "c": (
        '#include <a.h>\n#ifdef X\n#include "b/c.h"\n#endif\nchar **f(void) { struct no *x; }\n'
        "typedef int (*T)(int);\nstruct S { int x; };\n",
        "f T S",
        "a.h b/c.h",
    ),
    "c++": ("#include <map>\nnamespace n { template <class T> class K {}; int &K::f() {} }", "K f", "map"),
    "c#": ("using A.B;\nusing X = C.D;\nnamespace N { class K { void M() {} } }", "K M", "A.B C.D"),
    "go": (
        'package p\nimport (\n"a"\nx `b/c`\n)\ntype T int\nfunc (T) M() {}\nfunc F() {}',
        "T M F",
        "a b/c",
    ),
    "rust": (
        "use a::b::{c, d};\nextern crate e;\nmod f;\nstruct S;\nimpl S { fn m() {} }",
        "S m",
        "a e ./f",
    ),
    "ruby": (
        'require "a/b"\nrequire_relative "c"\nrequire "x/#{no}"\nmodule M\n  def self.m; end\nend',
        "M m",
        "a/b ./c",
    ),
    "php": (
        "<?php\nuse A\\B as C;\nuse D\\{E, F};\nrequire __DIR__ . '/g.php';\nclass K { function m() {} }",
        "K m",
        "A\\B D ./g.php",
    ),
    "bash": ('source a.sh no\n. "$(dirname "$0")/lib/b.sh"\n. "$NO"\nf() { :; }', "f", "a.sh lib/b.sh"),
    "yaml": ("name: x\njobs:\n  unit:\n    os: y\n", "jobs unit", ""),
}


@pytest.mark.parametrize("language", GRAMMARS)
def test_each_language_yields_its_definitions_and_imports(language):
    source, defined, imported = CASES[language]
    outline = outline_of(language, source.encode(), 5)
    assert [definition.name for definition in outline.definitions] == defined.split()
    assert [found.module for found in outline.imports] == imported.split()


def test_a_syntax_error_costs_only_the_broken_part():
    outline = outline_of(
        "python", b"import a\ndef before(): pass\nx = = 1 $\ndef after(): pass\nimport b\n", 5
    )
    assert [(found.name, found.line) for found in outline.definitions] == [("before", 2), ("after", 4)]
    assert [found.module for found in outline.imports] == ["a", "b"]


def test_depth_limits_definitions_but_not_imports():
    outline = outline_of("python", b"class A:\n def b():\n  def c():\n   import d\ndef e(): pass", 2)
    assert [(found.name, found.depth) for found in outline.definitions] == [("A", 0), ("b", 1), ("e", 0)]
    assert [found.module for found in outline.imports] == ["d"]


def test_imports_that_the_code_can_do_without_are_marked():
    source = b"try:\n import a\nexcept E:\n pass\nif TYPE_CHECKING:\n import b\nelse:\n import c\nimport d"
    assert [found.optional for found in outline_of("python", source, 5).imports] == [True, True, False, False]
