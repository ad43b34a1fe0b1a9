"""Builds with Maven. The wrapper is passed over, so that projects can share one Maven."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ......events.values import Source
from .....reading.folders import absolute
from .....reading.poms import Pom, poms
from .....reading.repository import Repository
from .....reading.versions import Asked, jdk_feature, numbers
from ...ecosystem import Call, Program
from ...plan import Plan, Stage, command
from . import jdk
from .build import (
    CLASSPATH_FILE,
    SIDE_MODULE,
    STAGE,
    Build,
    Module,
    class_name,
    classpath,
    gathering,
    has_tests,
    main_class,
    main_sources,
    trusting,
)

TOOL = "maven=3.9"
# Maven ends before the optimising compiler has paid for itself. The JVMs that it forks for tests do not read
# this file, and a MAVEN_OPTS of the project's or the user's comes later and wins.
_QUICK_START = r'echo "MAVEN_OPTS=\"-XX:TieredStopAtLevel=1 \$MAVEN_OPTS\"" >/etc/mavenrc'
# Plugins that inspect, document or publish, and the property that switches each off.
SKIPS = {
    "checkstyle": "checkstyle.skip",
    "spotless": "spotless.skip",
    "spotbugs": "spotbugs.skip",
    "findbugs": "findbugs.skip",
    "maven-pmd": "pmd.skip",
    "apache-rat": "rat.skip",
    "maven-javadoc": "maven.javadoc.skip",
    "maven-gpg": "gpg.skip",
    "license-maven": "license.skip",
    "animal-sniffer": "animal.sniffer.skip",
    "japicmp": "japicmp.skip",
    "revapi": "revapi.skip",
    "jacoco": "jacoco.skip",
    "cyclonedx": "cyclonedx.skip",
    "spdx": "spdx.skip",
    "spring-javaformat": "spring-javaformat.skip",
    "fmt-maven": "fmt.skip",
    "formatter-maven": "formatter.skip",
    "impsort": "impsort.skip",
    "rewrite-maven": "rewrite.skip",
    "ktlint": "ktlint.skip",
    "dependency-check": "dependency-check.skip",
    "asciidoctor": "asciidoctor.skip",
    "dockerfile-maven": "dockerfile.skip",
    "docker-maven": "docker.skip",
    "jib-maven": "jib.skip",
}
# An organisation's parent POM often binds these, which can outlast the build or rewrite the sources.
_OFTEN_INHERITED = "checkstyle spotless apache-rat license-maven formatter-maven impsort rewrite-maven"
_LEVELS = (
    *(f"properties/maven.compiler.{name}" for name in ("release", "source", "target", "testRelease")),
    "properties/java.version",
    *(
        f"build//plugin[artifactId='maven-compiler-plugin']/configuration/{name}"
        for name in ("release", "source")
    ),
)
# Surefire fetches its provider only on finding test classes, so it is asked for a method that none has.
NO_TEST = "-Dtest='*Test*#none'"
_LENIENT = ("-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false", "-Dmaven.test.failure.ignore")
_FAILSAFE = "build/plugins/plugin[artifactId='maven-failsafe-plugin']"
_SPRING_BOOT = "spring-boot-maven-plugin"
_MAIN_CLASS = ("build//mainClass", "build//Main-Class", "properties/start-class", "properties/exec.mainClass")
# Failures must not stop later modules, so the status has to come from the reports.
_STATUS_OF_REPORTS = (
    """if grep -rqE '<testsuite [^>]*(failures|errors)="[1-9]' "$REPORTS"; then status=1; fi"""
)


def chosen_jdk(repo: Repository) -> Asked:
    levels = (
        jdk_feature(numbers(value)) for pom in poms(repo) for query in _LEVELS for value in pom.values(query)
    )
    return jdk.choose(repo, "pom.xml", levels, poms(repo)[0].values("build//requireJavaVersion/version"))


def read(repo: Repository, stated: Sequence[str]) -> Build:
    asked = chosen_jdk(repo)
    everything = poms(repo, asked.version[0])
    # Eclipse plug-ins take their dependencies from Eclipse's own sites.
    left_out = [pom for pom in everything[1:] if pom.value("packaging").startswith("eclipse-")]
    built = [pom for pom in everything if pom not in left_out and main_sources(repo, pom.folder)]
    scope = [folder for folder in repo.scoped_among(pom.folder for pom in everything) if folder]
    built = [pom for pom in built if pom.value("packaging") != "pom" and (pom.folder in scope or not scope)]
    built = [pom for pom in built if not SIDE_MODULE.search(pom.folder)] or built
    built.sort(key=lambda pom: -len(main_sources(repo, pom.folder)))
    texts = "".join(repo.text(pom.path) for pom in everything)
    own = {pom.value("artifactId") for pom in everything} | {"", "spring-boot-starter-parent"}
    if any(pom.value("parent/artifactId") not in own for pom in everything):
        texts += _OFTEN_INHERITED
    options = ["-B", "-ntp", "-Dmaven.repo.local=/home/tester/.m2/repository"]
    options += [f"-D{name}" for plugin, name in SKIPS.items() if plugin in texts]
    mvn = shlex.join(["mvn", *(word for pom in left_out for word in ("-pl", f"!{pom.folder}"))])
    mvn += f" --also-make -pl {shlex.quote(','.join(scope))}" * bool(scope)
    listing = f"dependency:build-classpath -DincludeScope=runtime -Dmdep.outputFile=target/{CLASSPATH_FILE}"
    modules = [_module(repo, pom) for pom in built]
    started = [
        found for pom, module in zip(built, modules, strict=True) for found in _program(repo, pom, module)
    ]
    build = command(mvn, *stated, "--quiet clean package", listing, NO_TEST, *_LENIENT, tag="mvn")
    why = "pom.xml" + "".join(f"; {pom.folder} is an Eclipse plug-in, and is left out" for pom in left_out)
    commands = (*trusting(build), *(command(link) for _, link in started if link))
    suite = gathering("maven", "pom.xml", command(mvn, *stated, "--offline", "test"), "surefire-reports")
    if sum(pom not in left_out and pom.value("packaging") != "pom" for pom in everything) > 1:
        # A module's tests may need another's jar.
        runner = suite.runner.without("test").adding("clean", "package", "-Dmaven.test.failure.ignore")
        suite = replace(suite, runner=runner, after=f"{suite.after}\n{_STATUS_OF_REPORTS}")
    return Build(
        manifest="pom.xml",
        toolchain=jdk.toolchain(asked, TOOL, command(_QUICK_START)),
        stage=Stage(
            name=STAGE, why=why, commands=commands, env={"MAVEN_ARGS": " ".join(options)}, is_build=True
        ),
        suite=replace(
            suite, excluded=tuple(pom.folder for pom in left_out if has_tests(repo, f"{pom.folder}/"))
        ),
        modules=tuple(modules),
        programs=tuple(program for program, _ in started),
    )


def with_integration_tests(repo: Repository, plan: Plan, tests: Sequence[Call]) -> Plan:
    """Adds Failsafe's suite if the build binds it, and the recipe goes as far as its phase."""
    reaching = (
        call for call in tests if {"verify", "install"} & set(call.words) and "skipIT" not in call.line
    )
    call = next(reaching, None)
    is_bound = any(map(_runs_failsafe, poms(repo)))
    has_classes = any(
        re.search(r"(^|/)src/test/.*(/IT[A-Z]\w*|IT|ITCase)\.\w+$", path) for path in repo.paths
    )
    if not (call and is_bound and has_classes and plan.suites) or repo.only:
        return plan
    mvn = plan.suites[0].runner.without(r"--offline|clean|package|test|-Dmaven\.test\.failure\.ignore")
    run = (NO_TEST, *_LENIENT, "-Dfailsafe.failIfNoSpecifiedTests=false", "-Dit.failIfNoSpecifiedTests=false")
    fetch = command(*mvn.words, "--quiet verify", "-Dit.test='*IT*#none'", *run)
    stage = Stage(
        name="jvm-integration-tests", why=call.source.place, commands=trusting(fetch), is_optional=True
    )
    suite = gathering("failsafe", "pom.xml", mvn.adding("--offline", "verify", *run), "failsafe-reports")
    return plan.using(stage).using(replace(suite, after=f"{suite.after}\n{_STATUS_OF_REPORTS}"))


def _runs_failsafe(pom: Pom) -> bool:
    skips = (pom.values(f"{_FAILSAFE}//{name}") for name in ("skip", "skipITs", "skipTests"))
    return bool(pom.values(f"{_FAILSAFE}//goal")) and not any("true" in values for values in skips)


def _is_fat(pom: Pom) -> bool:
    """An assembly is made by `package` only where the build asks for it."""
    assembles = "jar-with-dependencies" in pom.values("build//descriptorRef") and "single" in pom.values(
        "build//goal"
    )
    return pom.uses(_SPRING_BOOT) or pom.uses("maven-shade-plugin") or assembles


def _module(repo: Repository, pom: Pom) -> Module:
    target = posixpath.join(pom.folder, "target")
    path = classpath(repo, [f"{target}/classes"], f"{target}/{CLASSPATH_FILE}")
    return Module(pom.folder, pom.value("artifactId") or "app", f"{target}/classes", path)


def _main_class(repo: Repository, pom: Pom) -> str:
    stated = (name for query in _MAIN_CLASS for name in pom.values(query) if re.fullmatch(r"[\w.]+", name))
    path = main_class(repo, pom.folder)
    return next(stated, class_name(repo, path) if path else "")


def _program(repo: Repository, pom: Pom, module: Module) -> Iterator[tuple[Program, str]]:
    """With the command, if any, that gives its jar a name without a version."""
    if not (main := _main_class(repo, pom)):
        return
    source = Source(path=pom.path, note="main class")
    if _is_fat(pom) and (pom.uses(_SPRING_BOOT) or any(map(pom.values, _MAIN_CLASS[:2]))):
        jar = shlex.quote(f"/opt/{posixpath.basename(module.name)}.jar")
        largest = (
            f"find {absolute(repo, pom.folder, 'target')} -maxdepth 1 -name '*.[jw]ar' -printf '%s %p\\n'"
            " | sort -n | tail -n 1 | cut -d ' ' -f 2-"
        )
        yield (
            Program(name=module.name, command=f"java -jar {jar}", source=source),
            f'ln -sf "$({largest})" {jar}',
        )
    else:
        yield (
            Program(
                name=module.name, command=f"java -cp {module.classpath} {shlex.quote(main)}", source=source
            ),
            "",
        )
