"""What a command's output says is missing from the system."""

import re

from .catalogue import Kind, Need, library_called, provider

MAX_LINE = 600

_NAME = r"([\w+][\w.+-]*)"
_QUOTED = rf"[`'‘\"]{_NAME}['’`\"]"
_HEADER = r"([\w+][\w./+-]*)"
# Messages that can mean only one thing. For these a package may be guessed.
_CERTAIN: tuple[tuple[Kind, str], ...] = (
    ("header", rf"fatal error: {_HEADER}: No such file"),
    ("header", rf"fatal error: '{_HEADER}' file not found"),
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
)
# Messages that may be about any file or thing. They count only for names in the tables.
_POSSIBLE: tuple[tuple[Kind, str], ...] = (
    ("program", rf"No such file or directory: b?'{_NAME}'"),
    ("program", rf"/bin/{_NAME}['’\"]?: (?:bad interpreter|not found|No such file)"),
    ("program", rf"(?:command|linker|tool) {_QUOTED} (?:failed: No such file|not found)"),
    ("program", rf"\b{_NAME}['’\"`]? (?:executable|binary|command|program) (?:was |is )?not found"),
    ("program", rf"failed to execute (?:PosixPath\()?'{_NAME}'"),
    ("program", rf"Is `{_NAME}` (?:not )?installed"),
    ("program", rf"The {_NAME} command could not be found"),
    ("header", r"(?i)error:.*?\b([\w/+-]+\.h)\b.*(?:not found|missing|required)"),
    ("header", r"(?i)error:.*(?:find|missing|need|requires?) .*?\b([\w/+-]+\.h)\b"),
    (
        "shared object",
        r"(?i)(?:unable|failed|could not|cannot) (?:to )?(?:find|load) (?:library )?'?(lib[\w.+-]*\w)",
    ),
    ("library", rf"no library called \"{_NAME}\" was found"),
    ("library", rf"(?i)\b{_NAME} (?:shared |C )?library (?:was )?not found"),
    ("library", rf"Unable to find {_NAME} shared library"),
)
# Messages that name no package, and what they call for.
SYMPTOMS: tuple[tuple[str, str, tuple[str, ...]], ...] = (
    ("a locale", r"unsupported locale setting|[Ll]ocale.{0,40} not (available|installed|supported)"
     r"|locale::facet::_S_create_c_locale", ("locales-all",)),
    ("time zone data", r"ZoneInfoNotFoundError|No time zone found|unknown time zone|/usr/share/zoneinfo\S*:? "
     r"|TZInfo::DataSourceNotFound", ("tzdata", "tzdata-legacy")),
    ("/etc/services", r"(protocol|service/proto) not found|Servname not supported|/etc/(services|protocols)",
     ("netbase",)),
    ("/etc/mime.types", r"/etc/mime\.types", ("media-types",)),
    ("a word list", r"/usr/share/dict/words", ("wamerican",)),
    ("a font", r"Fontconfig (error|head is null)|OSError: cannot open resource",
     ("fontconfig", "fonts-dejavu-core")),
    ("terminal descriptions", r"could not find terminal|unknown terminal type", ("ncurses-term",)),
    ("a C compiler", r"No CMAKE_C(XX)?_COMPILER could be found|no acceptable C compiler"
     r"|Unknown compiler\(s\): \[\['c[c+]|cannot execute .cc1plus", ("build-essential",)),
    ("a Fortran compiler", r"No CMAKE_Fortran_COMPILER|Unknown compiler\(s\): \[\['gfortran", ("gfortran",)),
    ("an assembler", r"No CMAKE_ASM_NASM_COMPILER|nasm/yasm not found", ("nasm",)),
    ("pkg-config", r"pkg-config (script could not be|not) found|Could NOT find PkgConfig"
     r"|Pkg-config (binary )?for machine.* not found|Did not find pkg-config", ("pkgconf",)),
    ("Ninja", r"unable to find a build program corresponding to \"Ninja|Could not detect Ninja",
     ("ninja-build",)),
    ("OpenSSL", r"Could not find directory of OpenSSL installation", ("libssl-dev", "pkgconf")),
    ("MySQL's client library", r"Can not find valid pkg-config name",
     ("default-libmysqlclient-dev", "pkgconf")),
    ("GStreamer plug-ins", r"no element \"\w+\"|missing a plug-in", ("gstreamer1.0-plugins-good",)),
)  # fmt: skip
_COMPLAINT = re.compile(
    r"(?i)not (?:be )?(?:found|installed|available|in path|on path)|n[o']t (?:find|locate)"
    r"|unable to (?:find|locate)|unavailable|missing"
    r"|\brequire[sd]?\b|\bneed(?:s|ed)?\b|\binstall\b|\bno \S+ (?:found|available|installed)"
)
# Names in the tables that are also everyday words, or that no message means as a package.
_EVERYDAY = re.compile(
    r"as|ar|ld|cc|c|l|z|cpp|make|check|file|time|patch|less|tree|screen|expect|convert|identify|strings|strip"
    r"|column|free|man|ip|dot|parallel|python3?|node|java|jar|pytest|config|event|archive|magic|security|linux"
    r"|date|unicode|benchmark|mount|input|edit|notify|panel|term|history|tag|raw|net|db|sql|limits|wrap|audit"
    r"|secret|expected|attr|acl|range|prove|doctest|git|curl|cmake|autoconf|automake|gcc|clang|meson|ninja|dev"
)


def certain_needs(output: str) -> list[Need]:
    return _matches(_CERTAIN, output)


def possible_needs(output: str) -> list[Need]:
    return [need for need in _matches(_POSSIBLE, output) if provider(need)]


def complaints(text: str) -> list[str]:
    """The lines that say, in anyone's words, that something is lacking."""
    return [line for line in clipped(text).splitlines() if _COMPLAINT.search(line)]


def mentioned(line: str, *kinds: Kind) -> list[Need]:
    """The programs or libraries of the tables that a line of prose names; the earlier kind wins."""
    found: list[Need] = []
    for word in re.findall(r"(?<![\w/.+-])[A-Za-z][\w+/-]*(?:\.[\w+-]+)*", line):
        word = re.sub(r"-dev(el)?$|^-l", "", word)
        if word.endswith(".h"):
            found.append(Need("header", word))
        elif not _EVERYDAY.fullmatch(word.lower()):
            known = {"program": provider(Need("program", word.lower())), "library": library_called(word)}
            found += [Need(kind, word.lower()) for kind in kinds if known.get(kind)][:1]
    return [need for need in dict.fromkeys(found) if provider(need)]


def clipped(output: str) -> str:
    """Without colours, and with lines short enough that no pattern can take long on one."""
    lines = re.sub(r"\x1b\[[\d;]*[mK]", "", output).splitlines()
    return "\n".join(line[:MAX_LINE] for line in lines)


def _matches(patterns: tuple[tuple[Kind, str], ...], output: str) -> list[Need]:
    lines = "\n".join(
        filter(
            re.compile(r"(?i)no[t n]|n't|fail|error|unable|macro|ENOENT|configure:|^\s+\"").search,
            clipped(output).splitlines(),
        )
    )
    found = (Need(kind, name) for kind, pattern in patterns for name in re.findall(pattern, lines, re.M))
    return list(dict.fromkeys(found))
