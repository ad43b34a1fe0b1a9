import json

import pytest
from heragent.agents.reading.docs import code_blocks
from heragent.events.errors import BadInput
from support.plans import Plan
from support.recipes import unwrapped


def package(files=None, day="2025-06-01", **manifest):
    return Plan(
        {
            "package.json": json.dumps({"name": "pond", **manifest}),
            "index.js": "exports.a = 1",
            **(files or {}),
        },
        day,
    )


def suites(plan):
    return [unwrapped(check.command).splitlines()[-1] for check in plan.of("unit")]


def workflow(versions):
    steps = "steps: [{uses: actions/setup-node@v4, with: {node-version: '${{ matrix.node }}'}}]"
    job = f"{{runs-on: ubuntu-latest, strategy: {{matrix: {{node: {versions}}}}}, {steps}}}"
    return {".github/workflows/ci.yml": f"jobs:\n  test: {job}"}


@pytest.mark.parametrize(
    ("files", "manifest", "day", "major"),
    [
        ({}, {}, "2025-06-01", 22),
        ({}, {}, "2021-01-01", 14),
        ({".nvmrc": "v18.17.0\r\n"}, {}, "2025-06-01", 18),
        ({".nvmrc": "lts/*"}, {}, "2025-06-01", 22),
        ({".tool-versions": "ruby 3.3\nnodejs 20.1.0"}, {}, "2025-06-01", 20),
        ({}, {"engines": {"node": "^16 || ^18.2"}}, "2025-06-01", 18),
        ({}, {"engines": {"node": ">=24"}}, "2025-06-01", 24),
        (workflow("[12.x, 14.x, 16.x]"), {}, "2025-06-01", 16),
    ],
)
def test_node_is_the_version_that_the_repository_asks_for(files, manifest, day, major):
    assert f" nodejs={major}\n" in package(files, day, **manifest).steps["node"].command


@pytest.mark.parametrize(
    ("files", "manifest", "tool", "install"),
    [
        ({}, {}, "", "npm install --no-audit --before 2025-06-01T12:00:00Z"),
        ({"package-lock.json": "{}"}, {}, "", "npm ci --no-audit"),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, {}, "pnpm@8", "pnpm install --frozen-lockfile"),
        ({}, {"packageManager": "pnpm@10.4.1+sha512.ab"}, "pnpm@10.4.1", "pnpm install"),
        ({"yarn.lock": "# yarn lockfile v1"}, {}, "yarn@1", "yarn install --frozen-lockfile"),
        (
            {"yarn.lock": "#\n__metadata:\n  version: 8\n"},
            {},
            "@yarnpkg/cli-dist@4",
            "yarn install --immutable",
        ),
    ],
)
def test_the_lock_file_decides_the_package_manager(files, manifest, tool, install):
    steps = package(files, **manifest).steps
    assert steps["node-modules"].command.splitlines()[-1] == install
    assert [step.command.split()[-1] for step in steps.values() if "--global" in step.command] == [
        tool
    ] * bool(tool)


def test_electron_can_be_imported_without_its_binary():
    env = package(devDependencies={"electron": "37"}).steps["node-modules"].env
    assert {"ELECTRON_SKIP_BINARY_DOWNLOAD", "ELECTRON_OVERRIDE_DIST_PATH"} <= set(env)


def test_a_browser_is_not_downloaded_while_installing():
    assert (
        package(devDependencies={"cypress": "13"}).steps["node-modules"].env["CYPRESS_INSTALL_BINARY"] == "0"
    )


def test_a_package_is_built_only_if_it_needs_to_be():
    assert "node-build" not in package(scripts={"build": "rollup -c"}).steps
    built = package({"src/index.ts": ""}, main="lib/index.js", scripts={"build": "tsc"})
    assert built.steps["node-build"].command == "npm run build"
    assert "/app/lib/index.js" in built.of("install")[0].command


def test_lint_coverage_and_browser_steps_cannot_hide_unit_tests():
    scripts = {
        "pretest": "eslint .",
        "test": "run-s test:* && tsc --noEmit",
        "test:unit": "cross-env TZ=UTC nyc --check-coverage --lines 100 mocha -R spec --bail 'test/*.js'",
        "test:browser": "karma start",
    }
    plan = package(scripts=scripts, devDependencies={"mocha": "^10.2.0"})
    assert suites(plan) == [
        "TZ=UTC mocha 'test/*.js' --require \"$hook\" --exit --no-bail --reporter json"
        ' --reporter-option output="$REPORTS/mocha.json"'
    ]
    assert plan.of("unit")[0].excluded == ("test:browser (needs a browser)",)


@pytest.mark.parametrize(
    ("script", "report", "start"),
    [
        (
            "jest --coverage --bail",
            "jest",
            'jest --reporters=default --reporters="$hook" --ci --coverage=false',
        ),
        ("node --no-warnings node_modules/jest/bin/jest.js", "jest", "node --no-warnings node_modules/jest"),
        ("vitest --coverage", "jest", "vitest --run --no-coverage"),
        ("c8 node --test --test-reporter spec t.js", "tap", "node --test --test-reporter=tap t.js"),
        ("xo && ava && tsd", "tap", "ava --tap"),
        ("tape test/*.js | tap-spec", "tape", "tape test/*.js"),
        ("tap --100 test/*.js", "tap", "tap test/*.js --reporter=tap"),
        ("istanbul cover _mocha -- -R dot", "junit", '_mocha --require "$hook" --exit --reporter xunit'),
        ("node test/run.js", "auto", "node test/run.js"),
        ("./check-everything", "auto", "npm test"),
    ],
)
def test_each_runner_reports_its_tests(script, report, start):
    plan = package(scripts={"test": script})
    assert [check.report for check in plan.of("unit")] == [report]
    assert suites(plan)[0].startswith(start)


@pytest.mark.parametrize("runner", ["mocha", "jest"])
def test_a_project_that_reads_its_arguments_does_not_see_our_options(runner):
    (check,) = package(scripts={"test": f"{runner} 'a b' --depth=3"}).of("unit")
    assert 'process.argv.splice(2, Infinity, ...["a b", "--depth=3"])' in check.command
    assert check.command.count('"$hook"') == 2


@pytest.mark.parametrize(
    "script", ['echo "Error: no test specified" && exit 1', "eslint .", "npm test", "tsc"]
)
def test_a_test_script_that_tests_nothing_is_no_suite(script):
    assert package(scripts={"test": script}).of("unit") == []


def test_scripts_that_all_call_each_other_come_to_an_end():
    scripts = {f"part{number}": "run-s part*" for number in range(60)} | {"test": "run-s part* && jest"}
    assert len(package(scripts=scripts).of("unit")) == 1


def test_a_task_runners_mocha_is_started_directly():
    tasks = "mochaTest: {all: {src: ['test/node/*.js']}, options: {timeout: 9000}}, watch: ['test/**']"
    files = {"Gruntfile.js": tasks, "test/node/a.js": ""}
    plan = package(files, scripts={"test": "grunt test"}, devDependencies={"mocha": "8"})
    assert suites(plan)[0].startswith("mocha 'test/node/*.js' --timeout=9000 ")


@pytest.mark.parametrize(
    ("version", "is_told"), [("2.2.4", False), ("^3.5", False), (">=2", True), ("^4", True)]
)
def test_a_mocha_before_4_is_not_told_to_exit(version, is_told):
    [suite] = suites(package(scripts={"test": "mocha"}, devDependencies={"mocha": version}))
    assert (" --exit " in suite) == is_told


@pytest.mark.parametrize(
    ("listed", "kept"),
    [
        ('$(shell find spec/lib -name "*.js")', '$(find spec/lib -name "*.js")'),
        ("$(wildcard spec/lib/*.js)", "'spec/lib/*.js'"),
    ],
)
def test_a_suite_keeps_the_files_that_make_lists_for_it(listed, kept):
    files = {
        ".travis.yml": "script: make test",
        "Makefile": f"FILES := spec/first.js {listed}\ntest:\n\t@mocha $(FILES)\n",
        "spec/first.js": "",
        "spec/lib/second.js": "",
    }
    [suite] = suites(package(files, devDependencies={"mocha": "10"}))
    assert suite.startswith(f"mocha spec/first.js {kept} --require")


def test_each_package_of_a_workspace_is_loaded_and_tested():
    member = json.dumps({"name": "reed", "scripts": {"test": "jest"}})
    top = json.dumps({"private": True, "workspaces": ["packages/*"], "scripts": {"test": "turbo run test"}})
    plan = Plan({"package.json": top, "packages/reed/package.json": member, "packages/reed/index.js": ""})
    assert "/app/packages/reed/index.js" in plan.of("install")[0].command
    assert [check.name for check in plan.of("unit")] == ["unit:packages/reed: test"]


def test_a_workspace_of_many_packages_has_all_their_suites():
    files = {"package.json": json.dumps({"private": True, "workspaces": ["packages/*"]})}
    for name in "abcdefghijkl":
        files[f"packages/{name}/package.json"] = json.dumps({"name": name, "scripts": {"test": "jest"}})
        files[f"packages/{name}/index.js"] = ""
    assert len(Plan(files).of("unit")) == 12


@pytest.mark.parametrize(
    "path", ["node_modules/jest/bin/jest.js", "$(npm bin)/jest", "$(yarn bin jest)", "`which jest`"]
)
def test_a_runner_is_known_however_node_is_given_its_path(path):
    (suite,) = package(scripts={"test": f"node --experimental-vm-modules {path}"}).plan.suites
    assert suite.report == "jest" and path in suite.runner.words


def test_an_application_is_not_started_but_must_find_its_imports():
    files = {
        "index.js": "const fs = require('fs')\nrequire('./routes')",
        "routes.js": "const a = require('left/pad')",
    }
    (check,) = package(files, scripts={"start": "node index.js"}).of("install")
    assert check.command.endswith("' left") and "node --check index.js" in check.command


def test_without_an_entry_every_sources_imports_must_be_found_declared_or_not():
    manifest = json.dumps({"name": "pond", "bin": {"pond": "tool"}, "dependencies": {"left": "1"}})
    files = {
        "package.json": manifest,
        "ports/tv.js": "require('tv-sdk')\nrequire('left')",
        "tool": "#!/bin/sh",
    }
    (check,) = Plan(files, "2025-06-01").of("install")
    assert check.command.endswith("' left tv-sdk")


@pytest.mark.parametrize(
    ("opening", "interpreter"),
    [
        ("", "node"),
        ("#!/usr/bin/env node", "node"),
        ("#!/bin/sh -e", "bash"),
        ("#!/usr/bin/env python3", "python"),
    ],
)
def test_a_bin_is_a_program(opening, interpreter):
    plan = package({"cli.js": opening}, name="@a/pond", bin="./cli.js")
    assert plan.programs == {"pond": f"{interpreter} /app/cli.js"}


def test_a_documented_server_is_asked_for_its_answer():
    code = "import pond from 'pond'\nconst app = pond()\n"
    code += "app.get('/', (q, r) => r.send('still water'))\napp.listen(4100)"
    (check,) = package({"README.md": f"```js\n{code}\n```"}).of("server")
    assert (check.server.port, list(check.files)) == (4100, ["example.mjs"])
    assert "still water" in check.expect.effect


@pytest.mark.parametrize(("kind", "count"), [("devDependencies", 1), ("dependencies", 0)])
def test_only_a_development_tool_is_left_out_when_its_host_cannot_be_reached(kind, count):
    locked = {
        "node_modules/kit": {
            "resolved": "https://example.com/kit/-/kit-1.tgz",
            "dependencies": {"fork": "*"},
        },
        "node_modules/fork": {"resolved": "https://example.com/fork/tarball/v1"},
    }
    plan = package({"package-lock.json": json.dumps({"packages": locked})}, **{kind: {"kit": "1"}})
    repairs = plan.repaired("node-modules", "getaddrinfo ENOTFOUND example.com")
    assert sum("npm uninstall --no-save kit --no-audit" in text for text in repairs) == count


@pytest.mark.parametrize(
    ("day", "option"), [("2025-06-01", "--replace-registry-host=always"), ("2020-01-01", "--no-package-lock")]
)
@pytest.mark.parametrize("conflict", ["", "\n<<<<<<< ours\n"])
def test_a_lock_files_own_registry_gives_way_to_the_usual_one(day, option, conflict):
    lock = '{"resolved": "https://mirror.example.com/kit/-/kit-1.tgz"' + conflict + "}"
    plan = package({"package-lock.json": lock}, day)
    assert option in plan.repaired("node-modules", "getaddrinfo ENOTFOUND mirror.example.com")[0]
    assert not plan.repaired("node-modules", "getaddrinfo ENOTFOUND other.example.com")


def test_a_broken_manifest_is_named():
    with pytest.raises(BadInput, match=r"package\.json is not valid JSON"):
        Plan({"package.json": "{", "index.js": ""})


@pytest.mark.parametrize(
    ("where", "output", "repair"),
    [
        ("node-modules", "npm error code ERESOLVE", "--legacy-peer-deps"),
        ("node-modules", "package.json and package-lock.json or npm-shrinkwrap.json are in sync", "--before"),
        ("node-modules", "gyp ERR! find Python", "build-essential"),
        ("node-modules", "npm error command failed", "npm ci --no-audit --ignore-scripts"),
        ("unit", "Error: error:0308010C code: 'ERR_OSSL_EVP_UNSUPPORTED'", "nodejs=16"),
        ("unit", "Error [ERR_REQUIRE_ESM]", "nodejs=24"),
        ("unit", "Cannot find module '../out/a.js'", "npm run build"),
        ("unit", "Exceeded timeout of 5000 ms", "--testTimeout"),
        ("install", "ReferenceError: window is not defined", "chromium --headless"),
    ],
)
def test_a_known_failure_has_a_repair(where, output, repair):
    scripts = {"test": "jest", "build": "rollup -c"}
    plan = package({"package-lock.json": "{}"}, scripts=scripts, peerDependencies={"react": "*"})
    assert any(repair in text for text in plan.repaired(where, output))
    assert plan.repaired(where, "expected 2 to equal 3") == []


def test_the_version_that_only_publishes_is_not_the_one_that_tests():
    steps = [{"uses": "actions/setup-node@v4", "with": {"node-version": 14}}]
    publishing = json.dumps({"on": "push", "jobs": {"send": {"runs-on": "ubuntu-latest", "steps": steps}}})
    files = {"package.json": "{}", "index.js": "", ".github/workflows/publish.yml": publishing}
    assert Plan(files).plan.toolchain("node").version == "22"


@pytest.mark.parametrize(("line", "is_used"), [("npm i -g @reeds/frog", True), ("npm i frog", False)])
def test_a_missing_program_that_ci_installs_globally_is_installed(line, is_used):
    ci = (
        f"on: push\njobs: {{test: {{runs-on: ubuntu-latest, steps: [{{run: '{line}'}}, {{run: npm test}}]}}}}"
    )
    plan = package({".github/workflows/ci.yml": ci}, scripts={"test": "frog"})
    repaired = "".join(plan.repaired("unit", "sh: 1: frog: not found"))
    assert ("npm install --global --before 2025-06-01T23:59:59Z @reeds/frog" in repaired) == is_used


@pytest.mark.parametrize(("lock", "runtime"), [("bun.lock", "bun"), ("yarn.lock", "node")])
def test_a_package_is_loaded_by_the_runtime_that_it_is_written_for(lock, runtime):
    assert package({lock: ""}, main="index.js").of("install")[0].command.split()[2] == runtime


def test_a_warning_about_peers_is_not_taken_for_the_cause():
    said = "npm warn ERESOLVE overriding peer dependency\nnpm error code 1"
    planned = Plan({"package.json": '{"name": "pond", "dependencies": {"reed": "1"}}', "index.js": ""})
    assert "--legacy-peer-deps" not in "".join(planned.repaired("node-modules", said))


@pytest.mark.parametrize(
    ("calls", "run"),
    [
        (["npx jest src/1", "npx jest src/2"], ["jest src/1", "jest src/2"]),
        (["npm test -- src/1", "npm test -- src/2"], ["jest src/1", "jest src/2"]),
        (["npx jest src/1", "npx jest"], ["jest src/1", "jest"]),
        (["npx jest", "npx jest src/1"], ["jest"]),
        (["npx jest src/1", "npx jest ./src/1 --silent"], ["jest src/1"]),
        ([f"npx jest src/{number}" for number in range(9)], ["jest"]),
    ],
)
def test_a_suite_that_ci_runs_in_parts_is_not_judged_by_its_first_part(calls, run):
    job = {"runs-on": "ubuntu-latest", "steps": [{"run": call} for call in ("npm install", *calls)]}
    files = {f"src/{number}/a.test.js": "" for number in range(9)}
    files[".github/workflows/ci.yml"] = json.dumps({"on": "push", "jobs": {"test": job}})
    plan = package(files, scripts={"test": "jest"}, devDependencies={"jest": "29"})
    assert [line.partition(" --reporters")[0] for line in suites(plan)] == run


def test_a_lock_file_with_a_merge_conflict_is_left_to_npm_install():
    lock = '{\n<<<<<<< ours\n"version": "1"\n=======\n"version": "2"\n>>>>>>> theirs\n}'
    assert package({"package-lock.json": lock}).steps["node-modules"].command.startswith("npm install")


def test_a_block_that_goes_on_calling_the_library_is_not_the_output_of_the_one_before():
    readme = (
        "```js\npond.fill()\n```\nGive a function that returns true:\n"
        "```js\n// By a rule\npond.fill(() => true)\n```"
    )
    assert [block.shown for block in code_blocks(package({"README.md": readme}).repo)] == [(), ()]
