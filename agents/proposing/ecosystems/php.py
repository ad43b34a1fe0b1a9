"""PHP: Composer packages and applications; PHPUnit and Pest."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from ....events.values import Check, Remedy, Source, Step
from ...reading.folders import absolute, own_sources
from ...reading.repository import Repository, strings, table
from ...reading.versions import allows, dotted
from ..ecosystem import (
    APT_INSTALL,
    Ecosystem,
    Failure,
    Package,
    Program,
    Recipe,
    change_step,
    install_packages,
)
from ..runnable.snippets import Dialect, best, checkable, example_check, example_files, listings
from .conda_forge import toolchain_step

MANIFEST = "composer.json"
STEP = "composer-install"
VERSIONS = ((8, 4), (8, 3), (8, 2), (8, 1), (8, 5), (7, 4))  # Debian's first.
DEBIAN_PHPUNIT = (11, 5)
PHP = Dialect(
    ("php",),
    "//",
    r"(?:echo|print|print_r|var_dump|var_export)\b\s*(.+)",
    'echo "\\nresult: ", json_encode(EXPRESSION, JSON_UNESCAPED_UNICODE), "\\n";',
)
_DEBIAN_PHP = Step(
    name="composer",
    layer="system",
    command=f"{APT_INSTALL} composer php-cli php-mbstring php-xml unzip",
    why="Debian's PHP and Composer",
    env={"COMPOSER_ALLOW_SUPERUSER": "1"},
)
# Extensions that Debian packs apart from PHP itself.
_PACKAGE_OF = {
    **{
        name: f"php-{name}"
        for name in ("curl", "gd", "intl", "zip", "bcmath", "gmp", "soap", "ldap", "redis")
    },
    **dict.fromkeys(("sqlite3", "pdo_sqlite"), "php-sqlite3"),
    **dict.fromkeys(("mysqli", "pdo_mysql"), "php-mysql"),
    **dict.fromkeys(("pgsql", "pdo_pgsql"), "php-pgsql"),
}
# A statement at the end of a file runs whenever the file is loaded, and upsets no `declare` or `namespace`.
_DISABLE = r"""find . \( -name vendor -o -iname 'test*' -o -name 'example*' -o -name .git \) -prune \
  -o -type f \( -name '*.php' -o -path './bin/*' \) \
  -exec perl -0pi -e 's/(\?>)?\s*\z/\nthrow new \\Error("disabled");\n/' {} +"""


class Php:
    name = "php"

    def claims(self, repo: Repository) -> int:
        return len(own_sources(repo, ".php")) if repo.has(MANIFEST) else 0

    def recipe(self, repo: Repository) -> Recipe:
        wanted = _requirements(repo)
        version = next((each for each in VERSIONS if allows(wanted.get("php", ""), each)), VERSIONS[0])
        steps = [_DEBIAN_PHP]
        if version != VERSIONS[0]:
            steps += toolchain_step(
                "php", [f"php={dotted(version)}"], f"{MANIFEST}: PHP {dotted(version)}", "/opt/php"
            )
        packages = [
            Package(_PACKAGE_OF[name[4:]], f"{name} in {MANIFEST}")
            for name in wanted
            if name[:4] == "ext-" and name[4:] in _PACKAGE_OF
        ]
        if _needs_no_registry(repo):
            command = "composer dump-autoload --no-interaction"
            packages += [Package("phpunit", MANIFEST)] * _has_tests(repo)
        else:
            command = "composer install --no-interaction --no-progress"
        env = {"PATH": f"{repo.folder}/vendor/bin:$PATH"}
        steps.append(
            Step(
                name=STEP,
                layer="project",
                command=command,
                why=repo.first("composer.lock") or MANIFEST,
                env=env,
            )
        )
        inventory = (
            'php -r \'echo "php==", PHP_VERSION, "\\n";\'\ncomposer show | awk \'{ print $1 "==" $2 }\''
        )
        return Recipe(steps=tuple(steps), packages=tuple(packages), disable=_DISABLE, inventory=inventory)

    def checks(self, repo: Repository) -> Iterator[Check]:
        source = Source(path=MANIFEST, note="composer")
        loads = "".join(f" new ReflectionClass({name}::class);" for name in list(_classes(repo).values())[:3])
        command = f"php -r {shlex.quote(f'require {_autoloader(repo)!r};{loads}')}"
        yield Check(name="classes load", kind="install", command=command, source=source, outside=True)
        if _has_tests(repo):
            runner = "pest" if "pestphp/pest" in _requirements(repo) else "phpunit"
            folder = "tests" if repo.glob("tests/*") else "test"
            place = "" if repo.glob("phpunit*.xml*") else f" --bootstrap vendor/autoload.php {folder}"
            command = f'{runner} --no-coverage --log-junit "$REPORTS/phpunit.xml"{place}'
            yield Check(name=runner, kind="unit", command=command, source=source, report="junit")
        yield from best(_examples(repo))

    def programs(self, repo: Repository) -> Iterator[Program]:
        for path in strings(repo.json(MANIFEST).get("bin")):
            source = Source(path=MANIFEST, line=repo.line_of(MANIFEST, '"bin"'), note="bin")
            yield Program(name=posixpath.basename(path), command=f"php {absolute(repo, path)}", source=source)

    def remedies(self, repo: Repository, failure: Failure) -> Iterator[Remedy]:
        step = failure.step
        if step is None or step.name != STEP or failure.passed:
            return
        missing = re.findall(r"requires? (?:PHP extension )?ext-(\w+)", failure.output)
        if packages := [_PACKAGE_OF[name] for name in missing if name in _PACKAGE_OF]:
            yield install_packages(failure, packages, "a dependency needs a PHP extension")
        if re.search(r"your php version .* does not satisfy", failure.output):
            yield change_step(
                step, "a dependency predates this PHP", f"{step.command} --ignore-platform-req=php+"
            )


def _requirements(repo: Repository) -> dict[str, str]:
    listed = table(repo.json(MANIFEST), "require-dev") | table(repo.json(MANIFEST), "require")
    return {name: str(wanted) for name, wanted in listed.items()}


def _needs_no_registry(repo: Repository) -> bool:
    """Whether it asks for nothing but a PHPUnit that Debian has."""
    return not repo.has("composer.lock") and all(
        "/" not in name or (name == "phpunit/phpunit" and allows(wanted, DEBIAN_PHPUNIT))
        for name, wanted in _requirements(repo).items()
    )


def _has_tests(repo: Repository) -> bool:
    return bool(repo.glob("test*Test.php", "phpunit*.xml*"))


def _autoloader(repo: Repository) -> str:
    return f"{repo.folder}/vendor/autoload.php"


def _classes(repo: Repository) -> dict[str, str]:
    """The whole name of each class that Composer loads, by its short name."""
    autoload = table(repo.json(MANIFEST), "autoload")
    stated = [
        *table(autoload, "psr-4").values(),
        *table(autoload, "psr-0").values(),
        autoload.get("classmap"),
    ]
    folders = tuple(folder.removeprefix("./") for each in stated for folder in strings(each))
    found: dict[str, str] = {}
    for path in [path for path in own_sources(repo, ".php") if path.startswith(folders)][:300]:
        name, text = posixpath.basename(path).removesuffix(".php"), repo.text(path)
        space = re.search(r"(?m)^namespace ([\w\\]+);", text)
        if name.isidentifier() and re.search(rf"(?m)^(\w+ )*class {name}\b", text):
            found.setdefault(name, f"{space[1]}\\{name}" if space else name)
    return found


def _examples(repo: Repository) -> Iterator[tuple[int, Check]]:
    classes = _classes(repo)
    names = {*classes, *(whole.partition("\\")[0] for whole in classes.values())}
    for listing in (*listings(repo, PHP), *example_files(repo, ".php")):
        code = re.sub(r"<\?php|\?>|declare\(.*|(require|include).*autoload\.php.*", "", listing.code)
        if example := checkable(listing._replace(code=code), PHP, names):
            unnamed = (
                name
                for name in classes
                if re.search(rf"(?<![\w\\]){name}\b", code) and f"\\{name};" not in code
            )
            uses = "".join(f"use {classes[name]};\n" for name in unnamed if "\\" in classes[name])
            whole = f"<?php\nrequire {_autoloader(repo)!r};\n{uses}{example.code}"
            command = "timeout 60 php -d zend.assertions=1 example.php"
            yield example_check(listing.source, example._replace(code=whole), "example.php", command)


ECOSYSTEM: Ecosystem = Php()
