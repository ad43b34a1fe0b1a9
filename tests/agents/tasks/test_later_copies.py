"""The search for later copies, on scratch folders that are laid out as installers leave an image."""

import difflib
import io
import os
import subprocess
import zipfile

import pytest
from heragent.agents.tasks.diffs import parse
from heragent.agents.tasks.later_copies import FOUND_FILE, later_copies_script
from support.trees import repository

BODY = "".join(f"setting_number_{n} = compute_the_setting({n})\n" for n in range(8))
EARLIER, BASE = BODY + "return first_attempt(line)\n", BODY + "return split_at_the_sign(line)\n"
FIXED, REWRITTEN = BODY + "return without_quotes(split(line))\n", BODY + "return parse_it_all_anew(line)\n"
OTHER = "print('something else altogether')\n"
SITE, MODULES = "opt/venv/lib/python3.11/site-packages", "app/node_modules"
GO, CARGO = "root/go/pkg/mod", "root/.cargo/registry"

# Each project has the file that the fix changes, and its other files.
PYTHON = (
    "src/shelf/core.py",
    {"src/shelf/__init__.py": "", "setup.py": 'setup(name="shelf", version="1.6.0")'},
)
TAGGED = "shelf/core.py", {"shelf/__init__.py": "", "pyproject.toml": '[project]\nname = "shelf"\n'}
LOOSE = "utils/core.py", {"utils/__init__.py": "", "setup.cfg": "[metadata]\nname = shelf\nversion = 1.6.0\n"}
NODE = "src/index.js", {"package.json": '{"name": "shelf", "version": "1.6.0"}'}
SCOPED = "packages/a/index.js", {"packages/a/package.json": '{"name": "@own/shelf", "version": "1.2.0"}'}
PRIVATE = "index.js", {"package.json": '{"name": "shelf", "version": "1.0.0", "private": true}'}
GOLANG = "text/core.go", {"go.mod": "module example.invalid/Own/shelf\n"}
BUMPED = "index.js", {"package.json": '{"author": {"name": "a"}, "name": "shelf", "version": "1.7.0"}'}
BROKEN = "index.js", {"package.json": "{"}
RUST = "src/lib.rs", {"Cargo.toml": '[package]\nname = "shelf"\nversion = "1.6.0"\n'}
PARENT = "<parent><artifactId>top</artifactId><version>1.7.0-SNAPSHOT</version></parent>"
POM = f"<project>{PARENT}<artifactId>core</artifactId></project>"
MAVEN = "core/src/main/java/org/own/Core.java", {"core/pom.xml": POM}
GRADLE = "core/src/main/java/org/own/Core.java", {"core/build.gradle": "plugins { id 'java' }\n"}
RUBY = "lib/shelf/core.rb", {"shelf.gemspec": 's.name = "shelf"\n'}
PHP = "src/Core.php", {"composer.json": '{"name": "own/shelf"}'}
C = "include/shelf/core.h", {}


def packed(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, OTHER)
    return data.getvalue()


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())


def search(tmp_path, project, image, fixed=FIXED, described="v1.6.0-3-gabcdef0"):
    (path, others), root = project, tmp_path / "the root"
    app, files = root / "app", {**others, path: BASE}
    write(app, {**files, path: EARLIER})
    subprocess.run("git init -q && git add -A", shell=True, cwd=app, check=True)
    write(app, files)
    write(root, image)
    (tmp_path / "out").mkdir()
    diff = difflib.unified_diff(BASE.splitlines(True), fixed.splitlines(True), f"a/{path}", f"b/{path}")
    fix = parse("".join(diff).encode())
    script = later_copies_script(repository(files, describe=described), fix, str(root), str(app))
    done = subprocess.run(
        ["bash"], input=script, env=os.environ | {"JOB": str(tmp_path)}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return [
        line.removeprefix(f"{root}/") for line in (tmp_path / "out" / FOUND_FILE).read_text().splitlines()
    ]


def images(version):
    """Returns projects, each with an image that holds this release of it, at the first path."""
    manifest, jar = f'{{"name": "shelf", "version": "{version}"}}', packed("org/own/Core.class")
    address = f'0a\t{{"key":"request-cache:https://example.invalid/%s/-/shelf-{version}.tgz","size":1}}'
    installed = f'{{"name": "own/shelf",\n "version": "v{version}"}}'
    vendored = f"{SITE}/pip/_vendor"
    return [
        (PYTHON, {f"{vendored}/shelf/core.py": OTHER, f"{vendored}/vendor.txt": f"shelf=={version}\n"}),
        (PYTHON, {f"{vendored}/shelf": None, f"{vendored}/shelf/__init__.py": f'__version__ = "{version}"'}),
        (TAGGED, {f"{SITE}/shelf/core.py": OTHER, f"{SITE}/Shelf-{version}.dist-info/RECORD": ""}),
        (LOOSE, {f"{SITE}/utils/core.py": REWRITTEN, f"{SITE}/shelf-{version}.egg-info/PKG-INFO": ""}),
        (PYTHON, {f"usr/share/python-wheels/shelf-{version}-py3-none-any.whl": ""}),
        (PYTHON, {"root/.cache/pip/http-v2/a/b.body": packed("a.py", f"shelf-{version}.dist-info/RECORD")}),
        (
            NODE,
            {
                f"{MODULES}/a/node_modules/shelf": None,
                f"{MODULES}/a/node_modules/shelf/package.json": manifest,
            },
        ),
        (NODE, {"root/.npm/_cacache/index-v5/a/b": address % "shelf"}),
        (NODE, {f"app/.yarn/cache/shelf-npm-{version}-0123456789-abcdef0123.zip": ""}),
        (SCOPED, {f"{MODULES}/@own/shelf/index.js": OTHER, f"{MODULES}/@own/shelf/package.json": manifest}),
        (SCOPED, {"root/.npm/_cacache/index-v5/a/b": address % "@own/shelf"}),
        (GOLANG, {f"{GO}/example.invalid/!own/shelf@v{version}/text/core.go": OTHER}),
        (GOLANG, {f"{GO}/cache/download/example.invalid/!own/shelf/@v/v{version}.zip": ""}),
        (
            GOLANG,
            {
                "usr/go/src/vendor/example.invalid/Own/shelf/text/core.go": OTHER,
                "usr/go/src/vendor/modules.txt": f"# example.invalid/Own/shelf v{version}\n",
            },
        ),
        (RUST, {f"{CARGO}/src/index/shelf-{version}/src/lib.rs": OTHER}),
        (RUST, {f"{CARGO}/cache/index/shelf-{version}.crate": ""}),
        (MAVEN, {f"root/.m2/repository/org/own/core/{version}/core-{version}.jar": jar}),
        (GRADLE, {f"root/.gradle/caches/org.own/core/{version}/0a/core-{version}-sources.jar": jar}),
        (RUBY, {f"var/lib/gems/3.1.0/gems/shelf-{version}/lib/shelf/core.rb": OTHER}),
        (PHP, {"app/vendor/own/shelf/src/Core.php": OTHER, "app/vendor/composer/installed.json": installed}),
    ]


def files_of(image):
    return {path: content for path, content in image.items() if content is not None}


@pytest.mark.parametrize(("project", "image"), images("1.10.0"))
def test_a_later_release_is_found_wherever_it_is_installed(tmp_path, project, image):
    assert search(tmp_path, project, files_of(image))[:1] == list(image)[:1]


@pytest.mark.parametrize(("project", "image"), images("1.2.0"))
def test_an_older_release_is_harmless(tmp_path, project, image):
    assert search(tmp_path, project, files_of(image)) == []


@pytest.mark.parametrize(
    ("project", "path", "content"),
    [
        (PYTHON, "usr/lib/python3.11/renamed/core.py", FIXED.replace("\n", "\r\n")),
        (PYTHON, f"{SITE}/tool/_vendor/shelf/core.py", OTHER),
        (RUST, f"{CARGO}/src/index/shelf-1.6.0/src/lib.rs", FIXED),
        (BROKEN, f"{MODULES}/shelf/index.js", FIXED),
        (C, "usr/include/shelf/core.h", REWRITTEN),
        (MAVEN, "root/.m2/core-1.7.0.jar", packed("org/own/Core.class")),
    ],
)
def test_a_copy_is_later_if_it_holds_the_fix_or_nothing_shows_it_older(tmp_path, project, path, content):
    assert search(tmp_path, project, {path: content}) == [path]


@pytest.mark.parametrize(
    ("project", "image"),
    [
        # These are the project's own builds, and copies that lack the fix.
        (PYTHON, {f"{SITE}/shelf/core.py": BASE, f"{SITE}/shelf-2.0.dist-info/RECORD": ""}),
        (PYTHON, {f"{SITE}/shelf/core.py": EARLIER}),
        (PYTHON, {f"{SITE}/pip/_vendor/shelf/core.py": "from pip._vendor import six\n" + BASE}),
        (PYTHON, {"app/build/lib/shelf/core.py": REWRITTEN, "app/dist/shelf-2.0-py3-none-any.whl": ""}),
        (TAGGED, {f"{SITE}/shelf-2.0.dist-info/direct_url.json": '{"url": "file:///app"}'}),
        (TAGGED, {"var/cache/shelf-1.6.1.dev3+gabcdef0-py3-none-any.whl": ""}),
        (GRADLE, {"root/.m2/core-1.7.0-SNAPSHOT.jar": packed("org/own/Core.class")}),
        (RUST, {f"{CARGO}/src/index/shelf-1.6.1/src/lib.rs": BASE, f"{CARGO}/cache/shelf-1.6.1.crate": ""}),
        (PYTHON, {"root/.cache/pip/http-v2/a/b.body": '<a href="/files/shelf-9.0-py3-none-any.whl">'}),
        # These only have the same name.
        (
            PYTHON,
            {f"{SITE}/tool/plugins/shelf/core.py": OTHER, f"{SITE}/book_shelf-9.0.dist-info/RECORD": ""},
        ),
        (PYTHON, {f"{SITE}/tool/core.py": OTHER + FIXED.splitlines()[-1]}),
        (PYTHON, {f"{MODULES}/shelf/package.json": '{"version": "9.0.0"}'}),
        (LOOSE, {f"{SITE}/utils/core.py": OTHER}),
        (
            NODE,
            {f"{MODULES}/a/src/index.js": OTHER, f"{MODULES}/@types/shelf/package.json": '{"version": "9"}'},
        ),
        (
            NODE,
            {"root/.npm/_cacache/index-v5/a/b": '{"key":"https://a.invalid/@types/shelf/-/shelf-9.0.0.tgz"}'},
        ),
        (
            PRIVATE,
            {f"{MODULES}/shelf/index.js": OTHER, f"{MODULES}/shelf/package.json": '{"version": "9.0.0"}'},
        ),
        (RUST, {f"{CARGO}/src/index/shelf-macros-9.0.0/src/lib.rs": OTHER}),
        (MAVEN, {"root/.m2/repository/org/else/core/9.0/core-9.0.jar": packed("org/else/Core.class")}),
    ],
)
def test_what_cannot_give_the_fix_away_is_not_found(tmp_path, project, image):
    assert search(tmp_path, project, image) == []


def test_the_release_that_a_manifest_names_ahead_of_its_tag_is_later(tmp_path):
    image = {f"{MODULES}/shelf/index.js": REWRITTEN, f"{MODULES}/shelf/package.json": '{"version": "1.7.0"}'}
    assert search(tmp_path / "ahead", BUMPED, image) == [f"{MODULES}/shelf/index.js"]
    assert search(tmp_path / "tagged", BUMPED, image, described="v1.7.0-9-gabcdef0") == []


def test_many_lines_of_the_fix_are_enough_by_themselves_and_ten_paths_are_listed(tmp_path):
    added = "".join(f"check_the_new_condition({n})\n" for n in range(5))
    image = {f"opt/copy {n:02}/core.py": added for n in range(12)}
    assert search(tmp_path, PYTHON, image, fixed=BASE + added) == list(image)[:10]
