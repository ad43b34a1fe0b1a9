import pytest
from heragent.runtime.adapters.graph.known_modules import names_provided, squeezed
from heragent.runtime.adapters.graph.manifests import manifests
from support.trees import repository


def declared(path, text, kind="dependency"):
    found = manifests(repository({path: text}), [path])
    return [fact.name for manifest in found for _, fact in manifest.facts if fact.kind == kind]


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        (
            "pyproject.toml",
            "[project.optional-dependencies]\nx = ['a[b]>1']\n[dependency-groups]\ny = ['c']",
            "a c",
        ),
        ("pyproject.toml", "[tool.poetry.group.x.dependencies]\npython = '3'\na = {version = 'v1'}", "a"),
        (
            "pyproject.toml",
            "[build-system]\nrequires = ['a']\n[tool.hatch.envs.x]\ndependencies = ['b']",
            "a b",
        ),
        ("dev-requirements.in", "# no\n--pre\na==1 \\\n  --hash=x\n-e git+ssh://h/r#egg=b\n./c\n", "a b"),
        ("setup.py", "REQUIRES = ['a']\nsetup(keywords=['no'], tests_require=('b',))", "a b"),
        (
            "setup.cfg",
            "[options]\ninstall_requires =\n  a\nzip_safe = no\n[options.extras_require]\nx = b",
            "a b",
        ),
        ("tox.ini", "[testenv]\ndeps =\n  a\n  py3: b>1\ncommands = no", "a b"),
        ("Pipfile", "[dev-packages]\na = '*'", "a"),
        ("environment.yml", "dependencies:\n- a=1\n- pip:\n  - b", "a b"),
        ("web/package.json", '{"devDependencies": {"a": "1"}}', "a"),
        ("go.mod", "module m\ngo 1.22\nrequire a.b/c v1.0.0\n", "a.b/c"),
        ("x.gemspec", "s.add_development_dependency('a', '>1')", "a"),
        ("build.gradle", "api group: 'a.b', name: 'c', version: '1'", "a.b:c"),
        ("gradle/libs.versions.toml", 'x = { module = "a.b:c", version.ref = "x" }', "a.b:c"),
        ("conanfile.txt", "[requires]\nzlib/1.3\n", "zlib"),
        ("tests/fixtures/package.json", '{"dependencies": {"no": "1"}}', ""),
    ],
)
def test_dependencies_are_read(path, text, names):
    assert declared(path, text) == names.split()


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("setup.py", "setup(entry_points={'console_scripts': ['go = a.b:main']})"),
        ("setup.cfg", "[options.entry_points]\nconsole_scripts =\n  go = a.b:main"),
        ("package.json", '{"name": "@s/go", "bin": "cli.js"}'),
        ("Cargo.toml", "[[bin]]\nname = 'go'"),
        ("Procfile", "go: gunicorn a:app"),
    ],
)
def test_entry_points_are_read(path, text):
    assert declared(path, text, "entry_point") == ["go"]


@pytest.mark.anyio
async def test_broken_manifests_cost_only_themselves_and_stay_searchable(indexed):
    ask = await indexed(
        {
            "package.json": '{"walrus": ',
            "setup.py": "print 'old'",
            "pyproject.toml": "project = 3\n[tool]\npoetry = [1]",
            "Cargo.toml": "bin = 1\ndependencies = 2",
            "composer.json": '{"require": {"\\ud800\\u0000": []}, "bin": 1}',
            "requirements.txt": "seal",
        }
    )
    assert sorted(hit.name for hit in await ask("dependencies")) == ["??", "seal"]
    assert [hit.path for hit in await ask("search", "walrus")] == ["package.json"]


@pytest.mark.parametrize(
    ("package", "module", "provided"),
    [
        ("PyJWT", "jwt", True),
        ("django-filter", "django_filters", True),
        ("ruamel.yaml", "ruamel", True),
        ("google-cloud-storage", "google", True),
        ("opencv-python", "cv2", True),
        ("requests-mock", "requests", False),
        ("pytest-mock", "mock", False),
        ("pytest-django", "django", False),
        ("types-PyYAML", "yaml", False),
    ],
)
def test_a_python_package_provides_the_module_it_is_known_by(package, module, provided):
    assert (squeezed(module) in names_provided("python", package)) is provided
