"""This module says whether a command asks a question, builds, runs tests or does next to nothing."""

import re

from ...reading.shell.commands import Command

_PYTHON = r"(?:python|pypy)[\d.]*(?: -[A-Za-z]+| -[WX] \S+)*"
_QUESTION = re.compile(
    r"(?:test|\[|command -[vV]|which|type|hash|[ef]?grep|id|getent|cmp|diff|ls|stat|pgrep|mountpoint"
    r"|dpkg -[sl]|dpkg-query"
    r"|read|readelf|file|nm|kill -0|apt-cache|pkg-config|pkgconf|locale|pg_isready|nc|(?:uv )?pip3? show"
    r"|git (?:rev-parse|describe|diff|cat-file)"
    rf"|{_PYTHON} -c (?:import|from)|\S+ (?:--version|-V))(?: |$)"
)
_BUILD = re.compile(
    rf"(?:{_PYTHON} -m )?(?:apt(?:-get)?|dpkg|pip[\d.]*|pipx|uv (?:pip|sync|venv|python|tool install"
    r"|build|export)|venv|virtualenv"
    r"|ensurepip|build|(?:poetry|pdm|pipenv|hatch|flit|maturin) (?:install|sync|build|develop|env)"
    r"|(?:micro)?mamba|conda"
    rf"|{_PYTHON} setup\.py|g?make|cmake|ninja|meson|scons|bazel build|configure|config|autoreconf"
    r"|autoconf|automake|aclocal"
    r"|autoheader|libtoolize|(?:(?:ba)?sh (?:\./)?)?(?:autogen|bootstrap|buildconf|configure)(?:\.sh)?"
    r"|cargo (?:build|fetch|install)"
    r"|rustup|go (?:build|install|generate|mod download)|mvnw?|gradlew?|corepack|bundle|gem install"
    r"|composer install"
    r"|(?:npm|pnpm|yarn|bun) (?:ci|i|install|rebuild|(?:run )?(?:build|compile|prepare)\S*)|yarn(?= -|$)|tsc"
    r"|git submodule|ldconfig|locale-gen|update-alternatives|update-ca-certificates)(?: |$)"
)
# With these, a build tool does what the command line says rather than what the project says.
_REDIRECTED = re.compile(
    r"^g?make .*(?:-f|--file|--makefile|--eval)\b|^cmake .*-[EP]\b|[ =]/(?:var/)?tmp/|\$\(cat|::"
    r"|^g?make .*-C ?/(?!app)"
    r"| (?:format|fmt|fix|lint-fix|spotless\S*|update-\w+)(?: |$)"
)
_RUNNER = re.compile(
    rf"(?:{_PYTHON} -m )?(?:coverage run (?:-\S+ )*?-m )?(?:py\.?test|unittest|nose2|tox|nox|ctest|jest"
    r"|vitest|mocha|rspec|prove|bats"
    rf"|(?:go|cargo|meson|django|django-admin|(?:{_PYTHON} )?(?:\S*/)?manage\.py|npm|yarn|pnpm|npm run"
    r"|rake) test|node --test"
    r"|(?:g?make|ninja|mvnw?|gradlew?)(?= (?:.* )?(?:check|tests?|verify)(?: |$)))(?= |$)"
)
_IDLE = frozenset(
    {
        "",
        ":",
        "true",
        "echo",
        "printf",
        "cat",
        "ls",
        "pwd",
        "sleep",
        "cd",
        "pushd",
        "popd",
        "set",
        "date",
        "mkdir",
        "wait",
    }
    | {"head", "tail", "tee", "exit", "return", "continue", "break", "nproc", "uname", "umask", "trap"}
)
_INTERPRETER = re.compile(r"(?:python|pypy|node|nodejs|ruby|perl|php)[\d.]*")


def is_question(command: Command) -> bool:
    """Tells whether a command's failure is an answer, as in `[ -d x ] || …`."""
    return bool(_QUESTION.match(command.line))


def is_build(command: Command) -> bool:
    return bool(_BUILD.match(command.line))


def is_plain_build(command: Command) -> bool:
    """Tells whether all that a command changes is chosen by the project's build or a package manager."""
    return is_build(command) and not _REDIRECTED.search(command.line[:2000])


def is_idle(command: Command) -> bool:
    return command.program in _IDLE


def runner_arguments(command: Command) -> tuple[str, ...] | None:
    """Returns what a test runner is given, or None for any other command."""
    found = _RUNNER.match(command.line[:2000])
    return command.words[len(found[0].split()) :] if found else None


def inline_code(command: Command) -> str:
    """Returns the program that an interpreter is given on its command line or its input."""
    if not _INTERPRETER.fullmatch(command.program):
        return ""
    for flag, code in zip(command.words[1:], command.words[2:], strict=False):
        if flag == "-m" or not flag.startswith("-"):
            break
        if re.fullmatch(r"-[A-Za-z]*[ce]|-[pr]|--eval", flag):
            return code
    return command.fed if all(word.startswith("-") for word in command.words[1:2]) else ""
