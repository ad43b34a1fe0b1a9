"""Packages that set-up is better without: heavy tools for other jobs, and copies of the project itself."""

import re

from ....reading.repository import Repository, once

_FOR_OTHER_JOBS = {
    "other compilers": r"(gcc|g\+\+|gfortran|cpp|libstdc\+\+|libgcc)-.*|(lib)?(clang|llvm|lld|lldb).*|mold"
    r"|libc\+\+.*|libomp.*|musl.*|tcc|emscripten|intel-.*|.*cuda.*|.*nvidia.*|libcudnn.*|rocm.*|hip.*"
    r"|s?ccache|distcc|icecc|bazel.*|lib[atl]san\d*|libubsan\d*|gobjc.*",
    "cross toolchains": r".*(mingw|multilib|-cross|-linux-gnu|-none-eabi|android).*|crossbuild-.*"
    r"|lib(x?32|64).*|.*-(i386|armhf|arm64)|qemu.*|wine.*|binfmt-support"
    r"|(linux|kernel)-(headers|image|modules|tools).*|dkms",
    "documentation": r"doxygen.*|.*sphinx.*|texlive.*|.*latex.*|pandoc.*|(ruby-)?asciidoc.*|docbook.*|xmlto"
    r"|fop|gtk-doc.*|.*-docs?|mkdocs.*|python3-breathe|plantuml|inkscape|libreoffice.*|man2html.*|fonts-noto.*",
    "lint, coverage and debugging": r"cppcheck|iwyu|valgrind.*|[lk]cov|gcovr|shellcheck|codespell|uncrustify"
    r"|astyle|indent|splint|sparse|flake8|pylint|yamllint|pre-commit|afl.*|abi-.*|abigail-tools|gdb|[sl]trace"
    r"|.*-dbg(sym)?|hyperfine|heaptrack",
    "packaging": r"debhelper.*|dh-.*|devscripts|dpkg.*|lintian|[ps]builder|equivs|dput|quilt|reprepro|rpm.*"
    r"|c?debootstrap|git-buildpackage|cdbs|checkinstall|alien|snap(d|craft)|flatpak.*|nsis|upx.*|createrepo.*"
    r"|apt(itude|-.*)?|software-properties-.*|python3?-software-properties|.*-keyring|dirmngr|ubuntu-.*",
    "editors and comforts": r"(neo)?vim.*|emacs.*|nano|mc|[hb]top|bash-completion|man(-db|pages.*)?|sudo|gosu"
    r"|tini|dumb-init|supervisor|cron|systemd(-sysv)?|gh|awscli|azure-cli|google-cloud-.*|language-pack-.*",
    "services and browsers": r"docker.*|containerd.*|podman|kube.*|nginx.*|apache2|openssh-server|mongodb.*"
    r"|postgresql(-\d.*|-contrib|-server.*|-client-\d+)?|postgis|(default-)?(mysql|mariadb)-server.*"
    r"|rabbitmq-server|elasticsearch|chromium.*|firefox.*|google-chrome.*|virtualbox.*|vagrant|xorg|ros-.*",
    "toolchains that ecosystems bring": r"nodejs.*|npm|yarn.*|golang.*|rust.*|cargo|(open|default-)j(dk|re).*"
    r"|maven|gradle|ant|mono-.*|dotnet.*|php.*|composer|ruby(\d.*|-full|-bundler)?|bundler|r-base.*|pypy.*"
    r"|(lib)?python[23]\.\d.*|python2.*|python-.*|python3-(pip|venv|virtualenv|wheel|distutils|all.*)|pipx|tox",
    "the base step's, or always there": r"ca-certificates|curl|git|procps|xz-utils|bash|coreutils|findutils"
    r"|diffutils|grep|sed|tar|gzip|util-linux|hostname|libc6|libc-bin",
}
_UNWANTED = re.compile("|".join(_FOR_OTHER_JOBS.values()))

_NATIVE_NAMES = {
    "CMakeLists.txt": r"(?im)^\s*project\s*\(\s*\"?([\w.+-]+)",
    "configure.ac": r"(?:AC_INIT\(|PRODUCT_TARNAME\],)\s*\[?([\w.+-]+)",
    "meson.build": r"\bproject\s*\(\s*'([\w.+-]+)'",
}
_OTHER_NAMES = {
    "pyproject.toml": r"(?m)^name\s*=\s*[\"']([\w.-]+)",
    "setup.cfg": r"(?m)^name\s*=\s*([\w.-]+)",
    "setup.py": r"\bname\s*=\s*[\"']([\w.-]+)",
    "Cargo.toml": r"(?m)^name\s*=\s*\"([\w.-]+)",
    "package.json": r"\"name\"\s*:\s*\"(?:@[\w.-]+/)?([\w.-]+)",
    "go.mod": r"(?m)^module\s+\S*?([\w.-]+)(?:/v\d+)?\s*$",
}


def is_for_another_job(package: str) -> bool:
    return _UNWANTED.fullmatch(package) is not None


def is_own_copy(repo: Repository, package: str) -> bool:
    """Debian's build of this very project, which could pass checks in the checkout's place."""
    return _own_packages(repo).fullmatch(package) is not None


@once
def _own_packages(repo: Repository) -> re.Pattern[str]:
    native, other = _names(repo, _NATIVE_NAMES), _names(repo, _OTHER_NAMES)
    if not other and repo.glob("*.c", "*.cpp", "*.cc") and not repo.glob("*.gemspec", "pom.xml"):
        native += [
            path.rpartition("/")[2].partition(".pc")[0]
            for path in repo.glob("*.pc.in")
            if path.count("/") < 2
        ]
        native += re.findall(r"\A\W*([\w+-]+)", repo.text(repo.first("README.md", "README") or ""))
    # A binding shares its name with the C library that it needs, so only a C project owns lib<name>-dev.
    patterns = [rf"(lib)?{_loosely(name)}([-\d.]*(t64)?)(-(dev|bin|tools?|utils))?" for name in native]
    patterns += [rf"(python3?-|node-|(lib)?rust-)?{_loosely(name)}" for name in other]
    patterns += map(re.escape, re.findall(r"(?m)^Package:\s*(\S+)", repo.text("debian/control")))
    return re.compile("|".join(patterns) or "(?!)")


def _names(repo: Repository, patterns: dict[str, str]) -> list[str]:
    return [found[1] for path, pattern in patterns.items() if (found := re.search(pattern, repo.text(path)))]


def _loosely(name: str) -> str:
    return "[-.]?".join(map(re.escape, re.split(r"[-_.]", name.lower().removeprefix("lib"))))
