import pytest
from heragent.agents.reading.ci import ci_commands, ci_inputs, ci_services, linux_jobs
from heragent.agents.reading.ci.expressions import expanded, may_hold
from heragent.agents.reading.ci.jobs import UNKNOWN
from support.trees import repository

WORKFLOW = """
env: {SHARED: one}
jobs:
  test:
    runs-on: ${{ matrix.os }}
    defaults: {run: {working-directory: ./server}}
    strategy:
      matrix:
        os: [windows-latest, ubuntu-latest]
        python: [3.9, 3.10, 3.11]
        exclude: [{python: 3.11}]
        include: [{os: macos-14, python: 3.12}, {python: 3.10, extra: libfoo-dev}]
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: apt-get install ${{ matrix.extra }}
        if: matrix.python == '3.10'
      - run: choco install foo
        if: runner.os == 'Windows'
      - run: brew install foo
        if: ${{ startsWith(matrix.os, 'macos') }}
      - run: pytest ${{ secrets.FLAGS }}
        env:
          OWN: ${{ env.SHARED }}-two
  windows:
    runs-on: windows-2022
    steps: [{run: nmake}]
"""
PYTEST = f"pytest {UNKNOWN}"  # Only GitHub has the secret.


def texts(files, **checkout):
    return [snippet.text.strip() for snippet in ci_commands(repository(files, **checkout))]


def test_only_what_runs_on_linux_is_read():
    assert set(texts({".github/workflows/ci.yml": WORKFLOW})) == {PYTEST, "apt-get install libfoo-dev"}


def test_a_command_keeps_its_variables_folder_and_line():
    snippet = ci_commands(repository({".github/workflows/ci.yml": WORKFLOW}))[0]
    assert (snippet.env, snippet.directory) == ({"SHARED": "one", "OWN": "one-two"}, "server")
    assert snippet.source.line == 22


def test_matrix_versions_stay_text():
    [found] = ci_inputs(repository({".github/workflows/ci.yml": WORKFLOW}))
    assert (found.action, found.values) == ("actions/setup-python", ("3.9", "3.10"))


def test_a_project_in_a_subfolder_sees_the_trees_workflows():
    assert PYTEST in texts({".github/workflows/ci.yml": WORKFLOW, "server/a.py": ""}, root="server")


def test_local_actions_are_followed_even_if_they_call_themselves():
    action = """
        inputs: {tool: {default: make}, library: {}}
        runs:
          steps:
            - run: apt-get install ${{ inputs.tool }} ${{ inputs.library }}
            - {uses: ./setup, with: {library: zlib}}
    """
    workflow = "jobs: {a: {steps: [{uses: ./setup, with: {library: zlib}}]}}"
    assert texts({".github/workflows/a.yml": workflow, "setup/action.yml": action}) == [
        "apt-get install make zlib"
    ]


def test_other_systems_are_read():
    files = {
        ".gitlab-ci.yml": "unit: {script: [gitlab]}\nwindows: {script: [nmake]}",
        ".travis.yml": "install: travis\njobs: {include: [{os: osx, script: brew}]}",
        ".circleci/config.yml": "jobs: {a: {steps: [checkout, {run: one}, {run: {command: two}}]}}",
    }
    assert sorted(texts(files)) == ["gitlab", "one", "travis", "two"]


def test_broken_and_oddly_shaped_files_give_nothing():
    files = {".github/workflows/a.yml": "jobs: [", ".github/workflows/b.yml": "jobs: {a: 1, b: {steps: x}}"}
    assert texts(files) == []


def test_a_nest_of_aliases_that_explodes_costs_only_its_file():
    nest = "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{x: *a{n}, y: *a{n}}}\n" for n in range(60))
    workflow = nest + "jobs: {a: {runs-on: *a60, services: {db: *a60}, steps: [{run: make, name: *a60}]}}"
    files = {
        ".github/workflows/a.yml": workflow.replace("name:", "if:"),
        ".travis.yml": "a: &a make\nscript: *a",
    }
    assert texts(files | {".gitlab-ci.yml": "a: " + "[" * 100_000}) == ["make"]


def jobs(files):
    return linux_jobs(repository(files))


def runs(job):
    return [step.run for step in job.steps if step.run]


CONTEXT = {"matrix": {"os": "ubuntu-24.04", "db": {"name": "pg"}, "slow": "false"}, "runner": {"os": "Linux"}}


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("runner.os == 'linux'", True),
        ("${{ runner.os != 'Linux' }}", False),
        ("matrix.slow", False),
        ("!matrix.absent", True),
        ("contains(matrix.os, 'ubuntu') && matrix.db.name == 'pg'", True),
        ('contains(fromJSON(\'["my", "lite"]\'), matrix.db.name)', False),
        ("!(endsWith(matrix.os, '04') || matrix.slow)", False),
        ("failure()", False),
        ("always()", True),
        ("steps.cache.outputs.hit != 'true'", True),
        ("secrets.KEY && runner.os == 'Windows'", False),
        ("secrets.KEY || runner.os == 'Windows'", True),
        ("((( ==", True),
    ],
)
def test_a_step_is_read_unless_its_condition_is_known_to_be_false(condition, holds):
    assert may_hold(condition, CONTEXT) is holds


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("matrix.absent || 'usual'", "usual"),
        ("runner.os == 'Linux' && 'a' || 'b'", "a"),
        ("format('{0}-{1}', runner.os, matrix.db.name)", "Linux-pg"),
        ("matrix.absent", ""),
        ("secrets.KEY", UNKNOWN),
        ("hashFiles('*.lock')", UNKNOWN),
    ],
)
def test_an_expression_is_filled_in_as_far_as_the_file_settles_it(expression, text):
    assert expanded(f"x ${{{{ {expression} }}}}", CONTEXT) == f"x {text}"


def test_each_linux_row_of_a_matrix_is_a_job():
    found = jobs({".github/workflows/ci.yml": WORKFLOW})
    assert [job.variant for job in found] == ["ubuntu-latest 3.9", "ubuntu-latest 3.10 libfoo-dev"]
    assert [len(runs(job)) for job in found] == [1, 2]


def test_a_huge_matrix_is_not_unfolded():
    axes = ", ".join(f"a{number}: [1, 2, 3, 4]" for number in range(30))
    workflow = f"jobs: {{a: {{strategy: {{matrix: {{{axes}}}}}, steps: [{{run: make}}]}}}}"
    assert texts({".github/workflows/a.yml": workflow}) == ["make"]


def test_a_reusable_workflow_is_read_with_its_caller_s_inputs_and_not_by_itself():
    called = """
        on: {workflow_call: {inputs: {goal: {default: unused}, flag: {default: -k}}}}
        jobs: {inner: {steps: [{run: "make ${{ inputs.flag }} ${{ inputs.goal }}"}]}}
    """
    caller = "jobs: {outer: {uses: ./.github/workflows/called.yml, with: {goal: check}}}"
    [job] = jobs({".github/workflows/called.yml": called, ".github/workflows/ci.yml": caller})
    assert (job.name, runs(job)) == ("outer / inner", ["make -k check"])


def test_a_workflow_that_calls_itself_comes_to_an_end():
    workflow = "on: push\njobs: {again: {uses: ./.github/workflows/a.yml}, own: {steps: [{run: make}]}}"
    assert set(texts({".github/workflows/a.yml": workflow})) == {"make"}


def test_a_variable_that_a_step_hands_to_github_reaches_only_later_steps():
    workflow = """
        jobs:
          a:
            steps:
              - run: echo "DEPTH=3" >> "$GITHUB_ENV"
              - run: make
    """
    [job] = jobs({".github/workflows/a.yml": workflow})
    assert [step.env for step in job.steps] == [{}, {"DEPTH": "3"}]


def test_steps_in_another_language_than_shell_are_not_read():
    steps = "[{run: dir, shell: pwsh}, {run: print(1), shell: python}, {run: make, shell: bash}]"
    assert texts({".github/workflows/a.yml": f"jobs: {{a: {{steps: {steps}}}}}"}) == ["make"]


def test_a_gitlab_job_inherits_through_defaults_anchors_and_extends():
    file = """
        variables: {A: top, B: top}
        default: {before_script: [prepare]}
        .database: &database {services: [{name: "postgres:16", alias: db}]}
        .base: {variables: {B: base, C: base}, script: [unused]}
        unit:
          <<: *database
          extends: .base
          variables: {C: own}
          script: [cd sub, [make, make check]]
    """
    [job] = jobs({".gitlab-ci.yml": file})
    assert runs(job) == ["prepare\ncd sub\nmake\nmake check"]
    assert job.steps[0].env == {"A": "top", "B": "base", "C": "own"}
    assert [(one.image, one.name) for one in ci_services(repository({".gitlab-ci.yml": file}))] == [
        ("postgres:16", "db")
    ]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("{run: pytest, working-directory: pond}", ("pytest", "")),
        ("{run: ls pond/a, working-directory: ./pond/src}", ("ls pond/a", "src")),
        ("{run: cd pond && pip install pond ./pond pond/extra}", ("cd . && pip install pond . ./extra", "")),
        ("{run: 'make -C $GITHUB_WORKSPACE/pond/c ./pond-old'}", ("make -C /app/c ./pond-old", "")),
    ],
)
def test_a_checkout_into_a_subfolder_is_our_tree(step, expected):
    other = "{uses: actions/checkout@v4, with: {repository: a/data}}"
    steps = f"[{other}, {{uses: actions/checkout@v4, with: {{path: pond}}}}, {step}]"
    [job] = jobs({".github/workflows/ci.yml": f"jobs: {{unit: {{runs-on: ubuntu-latest, steps: {steps}}}}}"})
    assert (job.steps[-1].run, job.steps[-1].directory) == expected


def test_a_step_that_runs_in_an_image_gives_its_command():
    steps = "[{uses: 'docker://browsers:1', with: {args: npm test}}]"
    [job] = jobs({".github/workflows/ci.yml": f"jobs: {{unit: {{runs-on: ubuntu-latest, steps: {steps}}}}}"})
    assert [step.run for step in job.steps] == ["npm test"]


def test_a_circleci_job_is_followed_through_commands_parameters_and_executors():
    file = """
        executors: {usual: {docker: [{image: cimg/base, environment: {A: one}}, {image: "redis:7"}]}}
        commands:
          build:
            parameters: {goal: {default: all}, flag: {default: -k}}
            steps:
              - run:
                  command: make << parameters.flag >> << parameters.goal >>
                  working_directory: ~/repo/sub
        jobs:
          unit: {executor: usual, steps: [checkout, {build: {goal: check}}]}
          apple: {macos: {xcode: 15}, steps: [{run: xcodebuild}]}
    """
    [job] = jobs({".circleci/config.yml": file})
    assert [(step.run, step.directory, step.env) for step in job.steps] == [
        ("make -k check", "sub", {"A": "one"})
    ]
    assert job.services == [("", {"image": "redis:7"})]


def test_circleci_unescapes_a_here_document_and_runs_no_step_that_waits_for_a_failure():
    file = r"""
        jobs:
          unit:
            steps:
              - run: |
                  cat > settings \<<'END'
                  on
                  END
              - run: {command: ./again.sh, when: on_fail}
    """
    [job] = jobs({".circleci/config.yml": file})
    assert [step.run for step in job.steps] == ["cat > settings <<'END'\non\nEND\n"]


def test_each_row_of_travis_variables_is_a_job_whose_phases_share_a_shell():
    file = """
        env:
          global: [A=1, {secure: abc}]
          jobs: ["B=2 C='x y'", B=3]
        script: make check
        before_install: cd sub
        after_success: upload
    """
    first, second = jobs({".travis.yml": file})
    assert runs(first) == ["cd sub\nmake check"]
    assert first.steps[-1].env == {"A": "1", "B": "2", "C": "x y"}
    assert second.steps[-1].env == {"A": "1", "B": "3"}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (
            ".github/workflows/a.yml",
            "jobs: {a: {strategy: {matrix: {x: {y: z}, include: 1}}, steps: [1, []]}}",
        ),
        (".github/workflows/a.yml", "on: 1\nenv: [a]\njobs: {a: {uses: [b], with: c, services: d}}"),
        (".github/workflows/a.yml", "- a\n- b"),
        (".gitlab-ci.yml", "a: {extends: a, script: {b: c}}\ndefault: x"),
        (".travis.yml", 'env: [{a: b}, "C=\'open"]\njobs: {include: [1, [2]]}\nscript: {a: b}'),
        (".circleci/config.yml", "commands: {a: {steps: [a]}}\njobs: {b: {docker: x, steps: [a, []]}, c: 1}"),
    ],
)
def test_a_file_of_the_wrong_shape_gives_no_command_and_no_error(path, text):
    assert texts({path: text}) == []


def test_the_steps_of_a_parallel_group_are_read_in_their_place():
    workflow = """
        on: push
        jobs:
          test:
            runs-on: ubuntu-latest
            defaults: {run: {working-directory: app}}
            steps:
              - parallel:
                  - run: echo MODE=ci >> $GITHUB_ENV
                  - {uses: actions/setup-go@v6, with: {go-version: "1.25"}}
                  - {run: choco install make, if: runner.os == 'Windows'}
              - {run: ./serve, id: server, background: true}
              - parallel: [{run: make test, env: {DEPTH: "2"}}]
              - cancel: server
    """
    repo = repository({".github/workflows/ci.yml": workflow})
    found = ci_commands(repo)
    assert [one.text for one in found] == ["echo MODE=ci >> $GITHUB_ENV", "./serve", "make test"]
    assert (found[-1].env, found[-1].directory) == ({"MODE": "ci", "DEPTH": "2"}, "app")
    assert [one.values for one in ci_inputs(repo)] == [("1.25",)]
