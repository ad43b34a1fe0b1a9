"""Java and Kotlin: Maven and Gradle."""

from collections.abc import Iterable, Iterator

from .....events.values import Check, Remedy, Source
from ....reading.folders import absolute
from ....reading.repository import Repository, once
from ...ecosystem import Ecosystem, Failure, Program, Recipe
from . import gradle, maven
from .build import SUFFIXES, Build, has_tests
from .examples import example_checks, served_checks
from .remedies import remedies

MAX_MODULES_CHECKED = 5
# What is built is removed, and a Java class that is built again fails when it is loaded.
_DISABLE = r"""find . -path '*/src/main/*' -name '*.java' -exec perl -0pi -e \
  's/^((?:\w+ )*class [^{]*\{)/$1 static { if (true) throw new Error("disabled"); }/m' {} +
find . -path '*/src/main/*' \( -name '*.kt' -o -name '*.scala' -o -name '*.groovy' \) \
  -exec sed -i '$a ) disabled (' {} +
find . -regextype posix-extended -type f ! -path '*/src/*' \
  -regex '.*/((target/classes|build/classes/[^/]+/main)/.*\.class|(target|build/libs)/[^/]*\.[jw]ar)' \
  -delete"""
_INVENTORY = r"""echo "java==$(javac -version 2>&1 | cut -d ' ' -f 2)"
find /home/tester -name '*.jar' \( -path '*/.m2/*' -o -path '*/files-2.1/*' \) -printf '%f\n' |
  sed -E 's/-([0-9].*)\.jar$/==\1/' | sort -u"""


class Jvm:
    name = "jvm"

    def claims(self, repo: Repository) -> int:
        if not repo.first("pom.xml", *gradle.MANIFESTS):
            return 0
        # Java's package folders are often called `example` or `samples`, which says nothing here.
        return sum(path.endswith(SUFFIXES) and "/test/" not in f"/{path}" for path in repo.paths)

    def recipe(self, repo: Repository) -> Recipe:
        return Recipe(steps=_build(repo).steps, disable=_DISABLE, inventory=_INVENTORY)

    def checks(self, repo: Repository) -> Iterator[Check]:
        build = _build(repo)
        source = Source(path=build.manifest, note=build.tool.partition("=")[0])
        places = [absolute(repo, module.classes) for module in build.modules[:MAX_MODULES_CHECKED]]
        places = places or [". \\( -path '*/target/classes/*' -o -path '*/build/classes/*' \\)"]
        command = "\n".join(f"find {place} -name '*.class' -print -quit | grep ." for place in places)
        yield Check(name="compiled classes", kind="install", command=command, source=source)
        if has_tests(repo):
            yield Check(
                name=f"{source.note} test",
                kind="unit",
                command=build.test,
                source=source,
                report="junit",
                excluded=build.excluded,
            )
        yield from served_checks(repo, build)
        yield from example_checks(repo, build)

    def programs(self, repo: Repository) -> Iterable[Program]:
        return _build(repo).programs

    def remedies(self, repo: Repository, failure: Failure) -> Iterable[Remedy]:
        return remedies(_build(repo), failure)


@once
def _build(repo: Repository) -> Build:
    """Of the two, Maven needs only the registry; Gradle's plugins come from a site of their own."""
    return maven.read(repo) if repo.has("pom.xml") else gradle.read(repo)


ECOSYSTEM: Ecosystem = Jvm()
