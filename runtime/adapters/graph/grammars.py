"""For each language: its files, its tree-sitter grammar, and the syntax that the graph keeps.

A query captures `@name` inside a `@definition`, what an `@import` names, and the file's `@package`.
"""

from typing import NamedTuple


class Grammar(NamedTuple):
    family: str  # Languages of one family import each other's files.
    suffixes: str
    loader: str  # `module:function`
    query: str


def _named(kinds: str, field: str = "name") -> str:
    return "".join(f"({kind} {field}: (_) @name) @definition\n" for kind in kinds.split())


_PYTHON = _named("function_definition class_definition") + (
    """
    (import_statement name: [(dotted_name) @import (aliased_import name: (_) @import)])
    (import_from_statement module_name: (_) @import)
    """
)
_JAVASCRIPT = _named(
    "function_declaration generator_function_declaration class_declaration method_definition"
) + (
    """
    (variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @definition
    (import_statement source: (string) @import)
    (export_statement source: (string) @import)
    (call_expression function: (import) arguments: (arguments . (string) @import))
    (call_expression function: (identifier) @call arguments: (arguments . (string) @import .)
        (#eq? @call "require"))
    """
)
_TYPESCRIPT = (
    _JAVASCRIPT
    + _named("interface_declaration type_alias_declaration enum_declaration abstract_class_declaration")
    + "(import_require_clause source: (string) @import)"
)
_C = (
    _named("function_definition type_definition", "declarator")
    + _named("preproc_function_def")
    + """
    (struct_specifier name: (_) @name body: (_)) @definition
    (enum_specifier name: (_) @name body: (_)) @definition
    (preproc_include path: [(string_literal) (system_lib_string)] @import)
    """
)
_CPP = _C + "(class_specifier name: (_) @name body: (_)) @definition"
_JAVA = (
    _named("class_declaration interface_declaration enum_declaration record_declaration method_declaration")
    + _named("annotation_type_declaration")
    + "(import_declaration (scoped_identifier) @import)"
    + "(package_declaration [(scoped_identifier) (identifier)] @package)"
)
_KOTLIN = (
    _named("class_declaration object_declaration function_declaration")
    + "(import (qualified_identifier) @import) (package_header (qualified_identifier) @package)"
)
_C_SHARP = (
    _named("class_declaration interface_declaration struct_declaration enum_declaration record_declaration")
    + _named("method_declaration")
    + """
    (using_directive [(qualified_name) (identifier)] @import .)
    (namespace_declaration name: (_) @package)
    (file_scoped_namespace_declaration name: (_) @package)
    """
)
_GO = _named("function_declaration method_declaration type_spec") + "(import_spec path: (_) @import)"
_RUST = _named("function_item struct_item enum_item trait_item type_item macro_definition") + (
    """
    (mod_item name: (_) @name body: (_)) @definition
    (mod_item !body) @import
    (use_declaration argument: (_) @import)
    (extern_crate_declaration name: (_) @import)
    """
)
_RUBY = _named("method singleton_method class module") + (
    """
    (call !receiver method: (identifier) @call arguments: (argument_list . (string) @import .)
        (#any-of? @call "require" "require_relative"))
    """
)
_PHP = (
    _named("function_definition method_declaration class_declaration interface_declaration")
    + _named("trait_declaration enum_declaration")
    + """
    (namespace_use_declaration (namespace_name) @import)
    (namespace_use_clause (qualified_name) @import)
    [(require_expression) (require_once_expression) (include_expression) (include_once_expression)] @import
    (namespace_definition name: (_) @package)
    """
)
_BASH = _named("function_definition") + (
    '(command name: (command_name) @call . argument: (_) @import (#any-of? @call "source" "."))'
)
_YAML = "(block_mapping_pair key: (_) @name value: (block_node)) @definition"

GRAMMARS = {
    "python": Grammar("python", ".py .pyi", "tree_sitter_python:language", _PYTHON),
    "javascript": Grammar("node", ".js .jsx .mjs .cjs", "tree_sitter_javascript:language", _JAVASCRIPT),
    "typescript": Grammar("node", ".ts .mts .cts", "tree_sitter_typescript:language_typescript", _TYPESCRIPT),
    "tsx": Grammar("node", ".tsx", "tree_sitter_typescript:language_tsx", _TYPESCRIPT),
    "java": Grammar("jvm", ".java", "tree_sitter_java:language", _JAVA),
    "kotlin": Grammar("jvm", ".kt", "tree_sitter_kotlin:language", _KOTLIN),
    "c": Grammar("c", ".c", "tree_sitter_c:language", _C),
    "c++": Grammar("c", ".h .cc .cpp .cxx .hh .hpp .hxx .inl .ipp", "tree_sitter_cpp:language", _CPP),
    "c#": Grammar("dotnet", ".cs", "tree_sitter_c_sharp:language", _C_SHARP),
    "go": Grammar("go", ".go", "tree_sitter_go:language", _GO),
    "rust": Grammar("rust", ".rs", "tree_sitter_rust:language", _RUST),
    "ruby": Grammar("ruby", ".rb .rake .ru", "tree_sitter_ruby:language", _RUBY),
    "php": Grammar("php", ".php", "tree_sitter_php:language_php", _PHP),
    "bash": Grammar("shell", ".sh .bash .bats", "tree_sitter_bash:language", _BASH),
    "yaml": Grammar("yaml", ".yml .yaml", "tree_sitter_yaml:language", _YAML),
}
LANGUAGE_OF_SUFFIX = {
    suffix: language for language, grammar in GRAMMARS.items() for suffix in grammar.suffixes.split()
}
LANGUAGE_OF_INTERPRETER = {
    "python": "python",
    "node": "javascript",
    "ruby": "ruby",
    "php": "php",
    "bash": "bash",
    "sh": "bash",
}
