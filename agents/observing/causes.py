"""This module reads a failure into all of its causes, the things that its output says are missing."""

import re
from collections.abc import Iterable

from ...events.values import Cause
from .text import clipped_lines

MAX_CAUSES = 40
_NAME = r"([\w+][\w.+-]*)"
_QUOTED = rf"[`'‘\"]{_NAME}['’`\"]"
_HEADER = r"([\w+][\w./+-]*)"
# The first group of a pattern is the name of what is missing.
_NAMED = (
    ("header", rf"fatal error: {_HEADER}: No such file"),
    ("header", rf"fatal error: '{_HEADER}' file not found"),
    ("header", r"^\s*([\w/-]+\.proto): File not found"),
    ("header", rf"ERROR: .*[Hh]eader '{_HEADER}' not (?:found|usable)"),
    ("library", rf"(?:cannot find|unable to find library|library not found for) -l{_NAME}"),
    ("library", rf"ERROR: .*library '{_NAME}' not found"),
    ("shared object", r"\b(lib[\w.+-]+\.so[.\d]*): cannot open shared object file"),
    ("pkg-config module", rf"No package '{_NAME}' found"),
    ("pkg-config module", rf"Package '{_NAME}',? (?:required by '[^']*', )?not found"),
    ("pkg-config module", rf"Package {_NAME} was not found in the pkg-config search path"),
    ("pkg-config module", rf"ERROR: Dependency {_QUOTED} (?:not found|is required)"),
    ("pkg-config module", rf"ERROR: Dependency lookup for {_NAME} with"),
    ("pkg-config module", rf"The system library `{_NAME}` required by crate"),
    ("pkg-config module", rf"None of the required '{_NAME}"),
    ("pkg-config module", rf"\b{_NAME}\.pc (?:was )?not found"),
    ("CMake package", rf"^ +Could NOT find {_NAME}"),
    ("CMake package", rf"Could not find a package configuration file provided by\s+\"{_NAME}\""),
    ("m4 macro", r"(?:possibly undefined macro|undefined or overquoted macro): (\w+)"),
    ("m4 macro", r"macro '(\w+)' not found in library"),
    ("m4 macro", r"configure: line \d+: (?:`\s*)?([A-Z]+_[A-Z_\d]+)(?:\(|: command not found)"),
    ("typelib", r"(?:Namespace|Typelib file for namespace) '?(\w+)'?.{0,30} not (?:available|found)"),
    ("Perl module", r"Can't locate ([\w/]+\.pm) in @INC"),
    ("program", rf"(?:^|: ){_NAME}: (?:command )?not found$"),
    ("program", rf"\benv: {_QUOTED}: No such file"),
    ("program", rf"^g?make(?:\[\d+\])?: {_NAME}: (?:No such file|Command not found)"),
    ("program", rf"ERROR: Program '{_NAME}[^']*' not found"),
    ("program", rf"exec: \"{_NAME}\": executable file not found"),
    ("program", rf"(?:Cannot run program|Can't exec) \"{_NAME}\""),
    ("program", rf"\bspawn(?:Sync)? {_NAME} ENOENT"),
    ("program", r"(?:FileNotFoundError|OSError)\b.*No such file or directory: b?'([\w+-]+)'"),
    ("program", rf"(?:command|linker|tool) {_QUOTED} (?:failed: No such file|not found)"),
    ("program", rf"\b{_NAME}['’\"`]? (?:executable|binary|command|program) (?:was |is )?not found"),
    ("program", r"\b([A-Z][a-z\d]+)(?:Command|Executable|Binary)Not(?:Found|Installed)"),
    ("program", rf"failed to execute (?:PosixPath\()?'{_NAME}'"),
    ("program", rf"Is `{_NAME}` (?:not )?installed|Could not find (?:an? |the )?`{_NAME}`"),
    ("program", rf"/bin/{_NAME}['’\"]?: (?:bad interpreter|not found|No such file)"),
    (
        "shared object",
        r"(?i)(?:unable|failed|could not|cannot) (?:to )?(?:find|load) (?:library )?'?(lib[\w.+-]*\w)",
    ),
    ("library", rf"no library called \"{_NAME}\" was found|Unable to find {_NAME} shared library"),
    ("library", rf"(?i)\b{_NAME}'? (?:shared |C )?library (?:was )?not found"),
    ("Python module", r"No module named '?([\w.]+)"),
    ("Python distribution", r"Missing optional dependency '([\w-]+)'|Missing required plugins: ([\w-]+)"),
    (
        "Python distribution",
        r"(?:Error|Exception)\b(?:.*\n)?.*pip install (?:-U |--upgrade )?"
        r"[\"'`]?([A-Za-z][\w.-]*\w(?:\[[\w,-]+\])?)",
    ),
    (
        "pytest feature",
        r"fixture '(\w+)' not found|Unknown config option: (\w+)|'(\w+)' not found in `markers`",
    ),
    ("pytest feature", r"(?:pytest|__main__)\S*: error: unrecognized arguments: (--?[\w-]+)"),
    ("Node module", r"(?:Cannot find (?:module|package)|Failed to resolve \w+) ['\"]([^'\"\n]+)"),
    ("browser at", r"Executable doesn't exist at (/home/tester/\.cache/ms-playwright/chrom\w+-\d+/[\w/-]+)"),
    ("variable", r"(?:Error|Exception|Configured)\b.{0,200}?\b([A-Z][A-Z0-9_]*_(?:KEY|TOKEN|SECRET))\b"),
    (
        "service variable",
        r"(?:KeyError: '|(?i:\b(?:set|missing|required?|variable)\b).{0,40}?\b|\b(?=\w+\W? (?:is |must be )?"
        r"(?:not set|not defined|required|set\b)))"
        r"((?:[A-Z]+_)*(?:(?:POSTGRES|POSTGRESQL|MYSQL|MARIADB|REDIS|MONGO|MONGODB|DATABASE|DB)_|PG)"
        r"[A-Z_]*(?:UR[LI]|DSN|HOST|PORT|USER|NAME|PASSWORD|DB|DATABASE))\b",
    ),
    ("PostgreSQL role", r'role "([\w-]+)" does not exist'),
    ("PostgreSQL database", r'database "([\w-]+)" does not exist'),
    ("MariaDB database", r"Unknown database '([\w-]+)'"),
)


# Only a command that is set apart from its sentence can be trusted to hold nothing but names.
_PIP_COMMAND = re.compile(
    r"(?m)(?:Error|Exception)\b(?:.*\n)?(?:.*[`'\":])?\s*pip install ((?:[A-Za-z][\w-]* ){1,7}[A-Za-z][\w-]*)"
    r"(?:[`'\"]|\s*$)"
)


def _refused(port: int) -> str:
    return rf"(?i:(?:refused|connect).{{0,120}}\b{port}\b|\b{port}\b.{{0,120}}refused)"


# Messages that name nothing, and what they show to be missing.
_IMPLIED = (
    ("service", "PostgreSQL", _refused(5432) + r"|\.s\.PGSQL\.5432"),
    ("service", "MariaDB", _refused(3306) + r"|Can't connect to (local )?(MySQL )?server (on|through)"),
    ("service", "Redis", _refused(6379)),
    ("service", "MongoDB", _refused(27017) + r"|(?i:download).{0,40}/mongodb-linux-"),
    ("service", "a display", r"(?i)(can.?t|cannot|could ?n.t|unable to|failed to) (open|connect to)"
     r"( X11?| the)? display|no \$DISPLAY environment|No X11 DISPLAY variable|Missing X server"
     r"|\bDISPLAY\b.{0,30} (not set|is missing)|could not load the Qt platform"
     r"|\b(gtk|glfw)\W?init\w*\W{0,3}failed|Gtk couldn.t be initialized|No available video device"
     r"|session not created: (Chrome instance exited|DevToolsActivePort)"),
    ("service", "a browser", r"No binary for Chrom\w+ browser|Could not find (expected browser|Chrom)"
     r"|cannot find Chrome binary|chromedriver.{0,20} needs to be in PATH"
     r"|Executable doesn't exist at \S*chrom"
     r"|Unable to (obtain|locate) (driver for chrome|chromedriver)"),
    ("setting", "git identity", r"Author identity unknown|unable to auto-detect email address|empty ident"),
    ("pytest feature", "asyncio", r"async def functions are not natively supported"),
    ("package", "locales-all", r"[Ll]ocale.{0,40} not (available|installed|supported)"
     r"|unsupported locale setting|locale::facet::_S_create_c_locale"),
    ("package", "tzdata tzdata-legacy", r"ZoneInfoNotFoundError|No time zone found|unknown time zone"
     r"|/usr/share/zoneinfo\S*:? |TZInfo::DataSourceNotFound"),
    ("package", "netbase", r"(protocol|service/proto) not found|Servname not supp|/etc/(services|protocols)"),
    ("package", "media-types", r"/etc/mime\.types"),
    ("package", "wamerican", r"/usr/share/dict/words"),
    ("package", "fontconfig fonts-dejavu-core", r"Fontconfig (error|head is null)|cannot open resource"),
    ("package", "ncurses-term", r"could not find terminal|unknown terminal type"),
    ("package", "python3-tk", r"No module named '_?tkinter'"),
    ("package", "gstreamer1.0-plugins-good", r"no element \"\w+\"|missing a plug-in"),
    ("package", "build-essential", r"No CMAKE_C(XX)?_COMPILER could be found|no acceptable C compiler"
     r"|Unknown compiler\(s\): \[\['c[c+]|cannot execute .cc1plus|requires cgo|C compiler \S+ not found"),
    ("package", "default-jre-headless", r"Java gateway process exited|JAVA_HOME is not set"),
    ("program", "gfortran", r"No CMAKE_Fortran_COMPILER|Unknown compiler\(s\): \[\['gfortran"),
    ("program", "nasm", r"No CMAKE_ASM_NASM_COMPILER|nasm/yasm not found"),
    ("program", "pkg-config", r"pkg-config (script could not be|not) found|Could NOT find PkgConfig"
     r"|Pkg-config (binary )?for machine.* not found|Did not find pkg-config|pkg-config command could"),
    ("program", "ninja", r"unable to find a build program corresponding to \"Ninja|Could not detect Ninja"),
    ("pkg-config module", "openssl", r"Could not find directory of OpenSSL installation"),
    ("shared object", "libclang.so", r"Unable to find libclang"),
)  # fmt: skip
_CUES = re.compile(
    r"(?i)no[t n]|n't|fail|error|unable|macro|ENOENT|configure:|refused|unknown|missing|pip |/etc/|^\s+\""
)
# What the project itself skips, it can do without. And a test that passed may have any error in its title.
_HARMLESS = re.compile(r"SKIPPED|XFAIL|\s*(?:\(pass\)|[✓✔√]|ok \d+|--- PASS:|PASS(?:ED)?:?) ")
# What a configure script last looked for in vain, by the way in which it says so.
_SOUGHT = (
    ("library", rf"checking for \S+ in -l{_NAME}\.\.\. no$"),
    ("header", r"checking (?:for )?([\w./+-]+\.h)\b.*\.\.\. no$"),
    ("dependency", rf"checking for {_NAME}(?: >?= \S+)?\.\.\. (?:no|not found)$"),
    ("dependency", rf"-- Could NOT find {_NAME}|-- +Package '{_NAME}'.* not found"),
    ("dependency", rf"(?:dependency|Program|Library) {_NAME} found: NO"),
)


def causes_in(texts: Iterable[str]) -> tuple[Cause, ...]:
    """Returns the causes in `texts`, which are a command's output and the messages of its failed tests."""
    lines = dict.fromkeys(line for text in texts for line in clipped_lines(text))
    telling = "\n".join(line for line in lines if _CUES.search(line) and not _HARMLESS.match(line))
    found = _matches(_NAMED, telling)
    for names in (text.split() for text in _PIP_COMMAND.findall(telling)):
        if {"to", "or", "and", "if", "for", "first"}.isdisjoint(names):
            found += [Cause(kind="Python distribution", name=name) for name in names]
    # A server that names a missing account is up, whatever its other addresses answered.
    is_up = {cause.kind.split()[0] for cause in found}
    found += [
        Cause(kind=kind, name=name)
        for kind, name, pattern in _IMPLIED
        if name not in is_up and re.search(pattern, telling)
    ]
    if stop := next((line for line in lines if "configure: error:" in line), None):
        found += sought_before(list(lines), stop)
    return tuple(dict.fromkeys(found))[:MAX_CAUSES]


def sought_before(lines: list[str], line: str) -> list[Cause]:
    """Returns what a build system looked for just before it said a line, or in that very line."""
    at = next(
        (at for at, other in enumerate(lines) if " ".join(other.split()).startswith(line.strip()[:80])), 0
    )
    return _matches(_NAMED, line) or _matches(_SOUGHT, "\n".join(lines[max(at - 3, 0) : at + 1]))[-2:]


def _matches(patterns: Iterable[tuple[str, str]], text: str) -> list[Cause]:
    return [
        Cause(kind=kind, name=name)
        for kind, pattern in patterns
        for found in re.finditer(pattern, text, re.MULTILINE)
        if (name := "".join(filter(None, found.groups())))
    ]
