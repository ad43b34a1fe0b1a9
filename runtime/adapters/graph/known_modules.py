"""Lists what comes with each language, and which declared package provides which module."""

import re

from ....agents.reading.python import distributions

# Python 2's names and other systems' modules, which code still imports as a fallback.
_OTHER_PYTHONS = """
binhex dummy_threading formatter msilib nis ossaudiodev spwd __builtin__ _typeshed BaseHTTPServer
ConfigParser Cookie HTMLParser Queue SimpleHTTPServer SocketServer StringIO Tkinter _winreg cPickle
cStringIO commands cookielib copy_reg htmlentitydefs httplib thread urllib2 urlparse xmlrpclib
"""
_NODE = """
assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns
domain events fs http http2 https inspector module net os path perf_hooks process punycode querystring
readline repl stream string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads zlib
"""
_RUBY = """
English abbrev base64 benchmark bigdecimal bundler cgi coverage csv date delegate did_you_mean digest drb
erb etc fcntl fiber fiddle fileutils find forwardable io ipaddr irb json logger mkmf monitor mutex_m net
objspace observer open-uri open3 openssl optparse ostruct pathname pp prettyprint pstore psych pty rbconfig
rdoc readline reline resolv ripper rubygems securerandom set shellwords singleton socket stringio strscan
syslog tempfile thread time timeout tmpdir tsort uri weakref yaml zlib
"""
# C, POSIX and the compiler's own, and then those of systems for which there is nothing to install.
_C = """
aio alloca ar assert byteswap complex cpio cpuid crypt ctype cxxabi dirent dlfcn elf endian err errno error
execinfo fcntl features fenv float fnmatch fts ftw getopt glob grp iconv ifaddrs inttypes iso646 langinfo
libgen libintl limits link locale malloc math memory mntent mqueue netdb nl_types omp paths poll pthread pty
pwd regex resolv sched search semaphore setjmp shadow signal spawn stdalign stdarg stdatomic stdbool stddef
stdint stdio stdlib stdnoreturn string strings syscall sysexits syslog tar termios tgmath threads time uchar
ucontext unistd unwind utime utmp utmpx wait wchar wctype wordexp arpa asm bits experimental ext gnu linux
net netinet netinet6 netpacket sanitizer sys tr1 values availabilitymacros basetsd conio crtdbg direct io
iphlpapi libc mach mach-o machine process shellapi shlobj shlwapi targetconditionals tchar winbase wincrypt
windef windows winerror winioctl winsock winsock2 ws2tcpip
"""
STANDARD = {
    "python": distributions.STANDARD | frozenset(_OTHER_PYTHONS.split()),
    "node": frozenset(_NODE.split()),
    "ruby": frozenset(_RUBY.split()),
    "c": frozenset(_C.split()),
    "rust": frozenset(("std", "core", "alloc", "proc_macro", "test")),
}
STANDARD_NAMESPACES = re.compile(
    r"(java|jdk|sun|com\.sun|org\.w3c\.dom|org\.xml\.sax|kotlin|System|Microsoft\.(Win32|CSharp)"
    r"|javax\.(annotation\.processing|crypto|imageio|lang|management|naming|net|print|script|security|sound|sql"
    r"|swing|tools|xml))(\.|$)"
)

# Modules whose package cannot be guessed from their name. `distributions` has the usual ones for Python.
_PROVIDERS = """
cv2:opencv-python cv2:opencv-contrib-python win32api:pywin32 win32con:pywin32
active_support:rails active_record:rails action_controller:rails
com.google.common:com.google.guava:guava org.hamcrest:junit:junit
"""
PROVIDERS = [tuple(row.split(":", 1)) for row in _PROVIDERS.split()]
_VAGUE = frozenset(("com", "org", "net", "io", "api", "core", "github", "apache", "google", "java", "python"))


def squeezed(name: str) -> str:
    return re.sub(r"[-_.]", "", name.lower())


def names_provided(family: str, package: str) -> set[str]:
    """Returns the `squeezed` names of the modules that a declared package is taken to provide."""
    names = {package, *(module for module, provider in PROVIDERS if squeezed(provider) == squeezed(package))}
    lower = package.lower()
    if family == "python":  # python-dateutil, PyYAML, psycopg2-binary, django-filter, zope.interface
        bare = re.sub(r"^(python3?[-_]|py[-_]?|django[-_])|[-_.]?(python|py|\d+)$", "", lower)
        names |= {bare, f"{lower}s", re.sub(r"[-_](binary|cffi|cpu|gpu|headless|ng|py|python)$", "", lower)}
        names |= set(
            re.findall(r"^(\w+(?=\.)|google|azure|opentelemetry|sphinxcontrib|paho|llama.index)", lower)
        )
    elif family == "node" and package.startswith("@types/"):
        names.add(package.removeprefix("@types/"))
    elif family in ("ruby", "php"):
        names.update(re.split(r"[-/]", package))
    elif family == "c":
        names |= {lower.removeprefix("lib"), re.split(r"[-_]", lower)[0]}
    elif family == "jvm":
        group, _, artifact = lower.partition(":")
        names |= {group, *group.split("."), artifact.partition("-")[0]} - _VAGUE
    elif family == "dotnet":
        names.add(".".join(package.split(".")[:2]))
    return set(map(squeezed, names))
