"""Builds with Gradle. Its scripts are programs, so only what they plainly spell out is read."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from ......events.values import Source
from .....reading.folders import ASIDE
from .....reading.repository import Repository
from .....reading.versions import Asked, in_range, jdk_feature, numbers
from ...ecosystem import Program
from ...inlining import fed, source_of
from ...plan import Stage, command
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
    main_class,
    main_sources,
    trusting,
)

MANIFESTS = ("build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle")
# The JDKs that each major version runs on. The wrapper would download Gradle from outside the registries.
_RUNS_ON = {5: "[8,11]", 6: "[8,11]", 7: "[8,17]", 8: "[8,21]", 9: "[17,25]"}
_LEVEL = re.compile(
    r"(?:(?:source|target)Compatibility|jvmTarget|release)\W{1,8}(?:set\W+)?(?:Java\w+\.VERSION_|JvmTarget\.JVM_)?(?:1[._])?(\d+)"
)
_TOOLCHAIN = re.compile(r"(?:JavaLanguageVersion\.of|jvmToolchain)\(\W?(\d+)")
_MAIN_CLASS = re.compile(r"""(?:mainClass(?:Name)?|Main-Class)\W{1,8}?(?:set\(|to )?["']([\w.]+)["']""")


def read(repo: Repository, options: Sequence[str]) -> Build:
    manifest = repo.first(*MANIFESTS) or MANIFESTS[0]
    scripts = [path for path in repo.glob("*.gradle", "*.gradle.kts") if not ASIDE.search(path)][:300]
    text = "\n".join(map(repo.text, scripts))
    wrapper = re.search(r"gradle-(\d+)\.", repo.text("gradle/wrapper/gradle-wrapper.properties"))
    major = min(max(int(wrapper[1]), min(_RUNS_ON)), max(_RUNS_ON)) if wrapper else 8
    if exact := [int(found) for found in _TOOLCHAIN.findall(text) if int(found) in jdk.RELEASES]:
        asked = Asked((max(exact),), manifest)
    else:
        asked = jdk.choose(
            repo, manifest, (jdk_feature(numbers(found)) for found in _LEVEL.findall(text)), [_RUNS_ON[major]]
        )
    major = min(
        (each for each, jdks in _RUNS_ON.items() if in_range(jdks, asked.version[0])),
        key=lambda each: abs(each - major),
        default=major,
    )
    gradle = "gradle --no-daemon --console=plain" + " --no-configuration-cache" * (major >= 7)
    fetch = command(gradle, *options, "--init-script /opt/fetch.gradle fetchForTests")
    script = fed("cat >/opt/fetch.gradle", source_of(__file__, "fetch.gradle"), "GRADLE")
    env = {"GRADLE_USER_HOME": "/home/tester/.gradle"}
    stage = Stage(
        name=STAGE, why=manifest, commands=(command(script), *trusting(fetch)), env=env, is_build=True
    )
    test = command(gradle, *options, "--offline --no-build-cache --continue cleanTest test")
    folders = [
        folder
        for folder in dict.fromkeys(["", *map(posixpath.dirname, scripts)])
        if is_included(repo, folder)
    ]
    folders = sorted(
        filter(lambda folder: main_sources(repo, folder), folders),
        key=lambda folder: -len(main_sources(repo, folder)),
    )
    modules = [_module(repo, folder) for folder in folders if not SIDE_MODULE.search(folder)]
    return Build(
        manifest=manifest,
        toolchain=jdk.toolchain(asked, f"gradle={major}"),
        stage=stage,
        suite=gathering("gradle", manifest, test, "test-results"),
        modules=tuple(modules),
        programs=tuple(program for module in modules if (program := _program(repo, module))),
    )


def _settings(repo: Repository) -> str:
    return repo.text("settings.gradle.kts") or repo.text("settings.gradle")


def is_included(repo: Repository, folder: str) -> bool:
    included = re.sub(r"(?m)^\s*(//|includeBuild).*", "", _settings(repo))
    return not folder or bool(re.search(rf"""["':/]{re.escape(posixpath.basename(folder))}["']""", included))


def _module(repo: Repository, folder: str) -> Module:
    stated = re.search(r"""rootProject\.name\s*=\s*["']([\w.-]+)""", _settings(repo))
    name = posixpath.basename(folder) or (stated[1] if stated else "app")
    build = posixpath.join(folder, "build")
    return Module(
        folder,
        name,
        f"{build}/classes",
        classpath(repo, [f"{build}/classes/java/main"], f"{build}/{CLASSPATH_FILE}"),
    )


def _program(repo: Repository, module: Module) -> Program | None:
    script = repo.first(*(posixpath.join(module.folder, name) for name in MANIFESTS)) or ""
    stated, path = _MAIN_CLASS.search(repo.text(script)), main_class(repo, module.folder)
    if not stated and not path:
        return None
    main = stated[1] if stated else class_name(repo, path)
    source = Source(path=script if stated else path, note="main class")
    return Program(
        name=module.name, command=f"java -cp {module.classpath} {shlex.quote(main)}", source=source
    )
