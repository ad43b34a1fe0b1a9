"""What the controls need to know of each language: its node kinds, and a few forms to write."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath

NEVER = "(?!)"


def kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


@dataclass(frozen=True)
class Language:
    grammar: str
    functions: frozenset[str]
    callbacks: frozenset[str]
    blocks: frozenset[str]
    calls: frozenset[str]
    members: frozenset[str]
    strings: frozenset[str]
    containers: frozenset[str]
    bindings: frozenset[str]
    loops: frozenset[str]
    # The first row that matches the test's heading, or an `#include` of its file, gives the plain failure.
    failures: tuple[tuple[str, str], ...]
    # A scope runs its body once, unless it has a handler.
    scopes: frozenset[str] = frozenset()
    exits: frozenset[str] = kinds("return_statement break_statement continue_statement goto_statement")
    test_name: str = NEVER
    test_mark: str = NEVER
    test_call: str = NEVER
    subtests: bool = False
    negation: str = "!({})"
    null: str = "null"
    idle_callback: str = ""
    # The first group of a mask is overwritten with the padded filler, so that the grammar can read a macro.
    masks: tuple[tuple[str, str], ...] = ()
    # These grammars misread sound files, so an error spoils only the test that holds it.
    misreads: bool = False
    # A `return` in a callback of these languages may leave the test.
    callbacks_return: bool = False
    # Some frameworks of these languages put an assertion's message first.
    message_may_lead: bool = False
    # A file of these languages may be a test with no function in it.
    scripts: bool = False


PYTHON = Language(
    grammar="tree_sitter_python:language",
    functions=kinds("function_definition"),
    callbacks=kinds("lambda"),
    blocks=kinds("block module"),
    calls=kinds("call"),
    members=kinds("attribute"),
    strings=kinds("string"),
    containers=kinds("list tuple set dictionary"),
    bindings=kinds("assignment"),
    loops=kinds("for_statement"),
    scopes=kinds("with_statement try_statement"),
    failures=(("", 'raise AssertionError("{word}");'),),
    test_name="test|runTest$",
    negation="not ({})",
    null="None",
    idle_callback="lambda: None",
    scripts=True,
)
JAVASCRIPT = Language(
    grammar="tree_sitter_javascript:language",
    functions=kinds("function_declaration generator_function_declaration method_definition"),
    callbacks=kinds("arrow_function function_expression generator_function"),
    blocks=kinds("statement_block program"),
    calls=kinds("call_expression"),
    members=kinds("member_expression"),
    strings=kinds("string template_string"),
    containers=kinds("array object"),
    bindings=kinds("variable_declarator"),
    loops=kinds("for_in_statement"),
    scopes=kinds("try_statement"),
    # TypeScript checks unreachable code by other rules, so the failure must not look certain.
    failures=(("", 'if ("{word}".length) throw new Error("{word}");'),),
    test_call=r"(?:(?:t|t2|tt|tap|ctx|QUnit|Deno)\.)?(?:f?it|test|specify)"
    r"(?:\.(?:only|each|for|concurrent|serial|sequential|skipIf|runIf|failing|fails|todo))*",
    subtests=True,
    idle_callback="() => {}",
    scripts=True,
)
GO = Language(
    grammar="tree_sitter_go:language",
    functions=kinds("function_declaration method_declaration"),
    callbacks=kinds("func_literal"),
    blocks=kinds("block statement_list"),
    calls=kinds("call_expression"),
    members=kinds("selector_expression"),
    strings=kinds("interpreted_string_literal raw_string_literal"),
    containers=kinds("composite_literal literal_value"),
    bindings=kinds("short_var_declaration var_spec"),
    loops=kinds("for_statement"),
    failures=(
        (r"\b(?P<t>[a-zA-Z]\w*) \*(?:testing\.T|(?:check\.)?C)\s*\)\s*$", '{t}.Fatal("{word}");'),
        ("", 'panic("{word}");'),
    ),
    test_name="Test(?!Main$)|Example",
    test_call=r"(?:[ts]|tt|suite)\.Run|It",
    subtests=True,
    null="nil",
    idle_callback="func() {}",
)
RUST = Language(
    grammar="tree_sitter_rust:language",
    functions=kinds("function_item"),
    callbacks=kinds("closure_expression"),
    blocks=kinds("block"),
    calls=kinds("call_expression"),
    members=kinds("field_expression scoped_identifier"),
    strings=kinds("string_literal raw_string_literal"),
    containers=kinds("array_expression tuple_expression range_expression"),
    bindings=kinds("let_declaration const_item"),
    loops=kinds("for_expression"),
    scopes=kinds("unsafe_block"),
    exits=kinds("return_expression break_expression continue_expression return break continue"),
    failures=(("", 'assert!(false, "{word}");'),),
    test_mark=r"#\[(?:\w+::)*(?:\w*test|test_case)\b",
    masks=(
        (r"\b(?:(?:debug_)?assert(?:_eq|_ne|_str_eq)?|panic)(!)\(", " "),
        (r"(?<=[ (&])(vec!\[)", "["),
    ),
)
JAVA = Language(
    grammar="tree_sitter_java:language",
    functions=kinds("method_declaration"),
    callbacks=kinds("lambda_expression method_reference"),
    blocks=kinds("block"),
    calls=kinds("method_invocation"),
    members=kinds("field_access"),
    strings=kinds("string_literal"),
    containers=kinds("array_creation_expression array_initializer"),
    bindings=kinds("variable_declarator"),
    loops=kinds("enhanced_for_statement"),
    scopes=kinds("try_statement try_with_resources_statement synchronized_statement"),
    # The compiler refuses statements after a bare `throw`.
    failures=(("", 'if (true) throw new java.lang.AssertionError("{word}");'),),
    test_mark=r"@(?:\w+\.)*(?:\w*Test|Theory)\b|public\s+void\s+test\w*\(\)",
    idle_callback="() -> {}",
    message_may_lead=True,
)
KOTLIN = Language(
    grammar="tree_sitter_kotlin:language",
    functions=kinds("function_declaration"),
    callbacks=kinds("lambda_literal anonymous_function"),
    blocks=kinds("block lambda_literal"),
    calls=kinds("call_expression"),
    members=kinds("navigation_expression"),
    strings=kinds("string_literal"),
    containers=kinds("collection_literal range_expression"),
    bindings=kinds("property_declaration"),
    loops=kinds("for_statement"),
    exits=kinds("return_expression"),
    failures=(("", 'if ("{word}".length > 0) throw AssertionError("{word}");'),),
    test_mark=JAVA.test_mark,
    test_call="it|test|should",
    idle_callback="{}",
    masks=((r"\bassert(?:FailsWith|Throws)(<[\w.]+>)", " "),),
    misreads=True,
    callbacks_return=True,
    message_may_lead=True,
)
C = Language(
    grammar="tree_sitter_c:language",
    functions=kinds("function_definition"),
    callbacks=kinds("lambda_expression"),
    blocks=kinds("compound_statement"),
    calls=kinds("call_expression"),
    members=kinds("field_expression qualified_identifier"),
    strings=kinds("string_literal"),
    containers=kinds("initializer_list"),
    bindings=kinds("init_declarator"),
    loops=kinds("for_range_loop"),
    failures=(
        (r"\bint\s+main\s*\([^()]*\)\s*$", "return {status};"),
        (r"(?m)^\s*#\s*include.*\bg(?:test|mock)\.h", 'FAIL() << "{word}";'),
        (r"(?m)^\s*#\s*include.*\b(?:catch\w*|doctest)\.h", 'FAIL("{word}");'),
        (r"(?m)^\s*#\s*include.*\bunity(?:_fixture)?\.h", 'TEST_FAIL_MESSAGE("{word}");'),
        (r"(?m)^\s*#\s*include.*\bcmocka\.h", "fail();"),
        ("", "__builtin_trap();"),
    ),
    test_name="main$",
    test_mark=r"^\s*(?:[A-Z_]*TEST[A-Z_]*|SCENARIO|Test)\s*\(",
    null="NULL",
    idle_callback="(void)0",
    masks=(
        (r'(?m)^[ \t]*((?:TEST_CASE\w*|SCENARIO)\s*\((?:[^"(){};]|"[^"\n]*")*\))\s*\{', "void f()"),
        (r'\b((?:SECTION|SUBCASE|GIVEN|WHEN|THEN)\s*\("[^"\n]*"\))\s*\{', " "),
    ),
    misreads=True,
)
CPP = replace(C, grammar="tree_sitter_cpp:language")
RUBY = Language(
    grammar="tree_sitter_ruby:language",
    functions=kinds("method"),
    callbacks=kinds("block do_block lambda"),
    blocks=kinds("body_statement block_body program"),
    calls=kinds("call"),
    members=kinds("scope_resolution"),
    strings=kinds("string"),
    containers=kinds("array hash string_array"),
    bindings=kinds("assignment"),
    loops=frozenset(),
    exits=kinds("return next break"),
    failures=(("", 'raise "{word}";'),),
    test_name="test_",
    test_call="it|specify|example|scenario|test|should",
    null="nil",
    idle_callback="{}",
    callbacks_return=True,
    scripts=True,
)
PHP = Language(
    grammar="tree_sitter_php:language_php",
    functions=kinds("method_declaration function_definition"),
    callbacks=kinds("anonymous_function arrow_function"),
    blocks=kinds("compound_statement"),
    calls=kinds("function_call_expression member_call_expression scoped_call_expression"),
    members=kinds("member_access_expression"),
    strings=kinds("string encapsed_string"),
    containers=kinds("array_creation_expression"),
    bindings=kinds("assignment_expression"),
    loops=kinds("foreach_statement"),
    scopes=kinds("try_statement"),
    failures=(("", "throw new \\Exception('{word}');"),),
    test_name="test",
    test_mark=r"@test\b|#\[(?:[\w\\]*\\)?Test\]",
    test_call="it|test",
)
BASH = Language(
    grammar="tree_sitter_bash:language",
    functions=kinds("function_definition"),
    callbacks=frozenset(),
    blocks=kinds("compound_statement program"),
    calls=kinds("command"),
    members=frozenset(),
    strings=kinds("string raw_string"),
    containers=frozenset(),
    bindings=frozenset(),
    loops=frozenset(),
    failures=((r"^\s*(?:@test|function|\w+\s*\(\))", "return {status};"), ("", "exit {status};")),
    test_name="test",
    test_mark=r"^\s*@test\b",
    masks=((r"(?m)^[ \t]*(@test .*\S)[ \t]+\{[ \t\r]*$", "f()"),),
    misreads=True,
    message_may_lead=True,
    scripts=True,
)

_BY_SUFFIX = {
    suffix: language
    for suffixes, language in (
        (".py", PYTHON),
        (".js .jsx .mjs .cjs", JAVASCRIPT),
        (".ts .mts .cts", replace(JAVASCRIPT, grammar="tree_sitter_typescript:language_typescript")),
        (".tsx", replace(JAVASCRIPT, grammar="tree_sitter_typescript:language_tsx")),
        (".go", GO),
        (".rs", RUST),
        (".java", JAVA),
        (".kt", KOTLIN),
        (".c", C),
        (".cc .cpp .cxx", CPP),
        (".rb", RUBY),
        (".php", PHP),
        (".sh .bash .bats", BASH),
    )
    for suffix in suffixes.split()
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix)
