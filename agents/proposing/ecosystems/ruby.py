"""Ruby: gems and Bundler applications; Minitest, RSpec and test-unit."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from ....events.values import Check, Remedy, Source, Step
from ...reading.folders import absolute, own_sources
from ...reading.repository import Repository
from ...reading.versions import Asked, dotted, numbers, pinned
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

DEBIAN_RUBY = (3, 3)
STEP = "gems"
RUBY = Dialect(("ruby", "rb"), "#", r"(?:puts|pp?)\b\s*(.+)", 'puts "result: #{(EXPRESSION).inspect}"')
_COMES_WITH_RUBY = {"rake", "minitest", "test-unit", "bundler"}
_COMPILERS = ("build-essential", "ruby-dev", "libyaml-dev", "pkgconf")
_GEM = re.compile(r"""(?m)^\s*(?:gem|\w+\.add_\w*dependency)[ (]+["']([\w.-]+)""")
_EVERY_TEST = """ruby -Ilib -Itest -Ispec -e 'Dir["{test,spec}/**/{test_*,*_test,*_spec}.rb"].sort
  .each { |file| require "./#{file}" }' -- -v"""
_INVENTORY = """ruby -e 'puts "ruby==#{RUBY_VERSION}"
  Gem::Specification.each { |gem| puts "#{gem.name}==#{gem.version}" }'"""
# A gemspec reads the version file, and Bundler has to go on working.
_DISABLE = r"""find . -type f \( -path './lib/*.rb' -o -path './app/*.rb' -o -path './exe/*' \
  -o -regex '\./[^/]*\.r[bu]' \) ! -name version.rb ! -name '*test*' ! -name '*spec*' \
  -exec perl -0pi -e 's/\A(#!.*\n)?/$1abort "disabled"\n/' {} +"""


class Ruby:
    name = "ruby"

    def claims(self, repo: Repository) -> int:
        """A Gemfile beside another language's code is there for its docs or its tests."""
        sources = [path for path in own_sources(repo, ".rb") if re.match(r"(lib|app|config)/|[^/]*$", path)]
        return len(sources) if _manifest(repo) else 0

    def recipe(self, repo: Repository) -> Recipe:
        is_local = _gems(repo) <= _COMES_WITH_RUBY
        if repo.has("Gemfile"):
            command = "bundle install" + " --local" * is_local
            env = {"BUNDLE_GEMFILE": f"{repo.folder}/Gemfile"}
        else:
            command = "" if is_local else f"gem install --conservative {shlex.join(sorted(_gems(repo)))}"
            env = {"RUBYLIB": f"{repo.folder}/lib"}
        step = Step(name=STEP, layer="project", command=command, why=_manifest(repo), env=env)
        return Recipe(
            steps=(*_toolchain(repo), step),
            packages=tuple(Package(name, "gems may be compiled") for name in _COMPILERS if not is_local),
            disable=_DISABLE,
            inventory=_INVENTORY,
        )

    def checks(self, repo: Repository) -> Iterator[Check]:
        source, run = Source(path=_manifest(repo), note="ruby"), _run(repo)
        if feature := _feature(repo):
            path = posixpath.join(repo.folder, "lib", f"{feature}.rb")
            # `require` gives false for a file that is loaded already, so this is the copy that was found.
            code = "require ARGV[0]; exit !require(ARGV[1])"
            command = f"{_ruby(repo)} -e {shlex.join([code, feature, path])}"
            yield Check(name="gem loads", kind="install", command=command, source=source, outside=True)
        elif repo.has("config/environment.rb"):
            command = f"RAILS_ENV=test {run}ruby -e 'require \"./config/environment\"'"
            yield Check(name="application loads", kind="install", command=command, source=source)
        else:
            lines = ["bundle check"] * bool(run) + [
                f"ruby -c {shlex.quote(path)}" for path in own_sources(repo, ".rb")[:5]
            ]
            yield Check(name="gems are found", kind="install", command="\n".join(lines), source=source)
        yield from _suites(repo, source)
        yield from best(_examples(repo, feature)) if feature else ()

    def programs(self, repo: Repository) -> Iterator[Program]:
        for path in repo.glob("exe/*", "bin/*") if repo.glob("*.gemspec") else ():
            name = posixpath.basename(path)
            if "ruby" in repo.text(path).partition("\n")[0] and name not in (
                "console",
                "setup",
                "rake",
                "rspec",
                "test",
            ):
                yield Program(
                    name=name,
                    command=f"{_ruby(repo)} {absolute(repo, path)}",
                    source=Source(path=path, note="executable"),
                )

    def remedies(self, repo: Repository, failure: Failure) -> Iterator[Remedy]:
        step = failure.step
        if step is None or step.name != STEP or failure.passed:
            return
        if "--local" in step.command:
            yield change_step(
                step, "the gems that come with Ruby do not fit", step.command.replace(" --local", "")
            )
        if "Failed to build gem native extension" in failure.output:
            yield install_packages(failure, _COMPILERS, "a gem is compiled")


def _manifest(repo: Repository) -> str:
    return next((path for path in (*repo.glob("*.gemspec"), *repo.glob("Gemfile")) if "/" not in path), "")


def _gems(repo: Repository) -> set[str]:
    return {
        name
        for path in repo.glob("*.gemspec", "Gemfile")
        if "/" not in path
        for name in _GEM.findall(repo.text(path))
    }


def _toolchain(repo: Repository) -> tuple[Step, ...]:
    stated = re.search(r"""(?m)^ruby[ (]+["'](\d[\d.]+)""", repo.text("Gemfile"))
    asked = Asked(numbers(stated[1]), "Gemfile") if stated else pinned(repo, "ruby", ".ruby-version")
    # Bundler insists on the very version that a Gemfile names.
    if asked and (stated or asked.version[:2] != DEBIAN_RUBY):
        version = dotted(asked.version if stated else asked.version[:2])
        return toolchain_step(
            "ruby",
            [f"ruby={version}", "c-compiler", "cxx-compiler"],
            f"{asked.why}: Ruby {version}",
            "/opt/ruby",
        )
    return (
        Step(name="ruby", layer="toolchain", command=f"{APT_INSTALL} ruby ruby-bundler", why="Debian's Ruby"),
    )


def _run(repo: Repository) -> str:
    return "bundle exec " * repo.has("Gemfile")


def _ruby(repo: Repository) -> str:
    return f"{_run(repo)}ruby -I {absolute(repo, 'lib')}"


def _feature(repo: Repository) -> str:
    """What a user of the gem requires."""
    name = _manifest(repo).removesuffix(".gemspec")
    path = repo.first(*(f"lib/{each}.rb" for each in (name, name.replace("-", "/"), name.replace("-", "_"))))
    shallow = [path for path in repo.glob("lib/*.rb") if path.count("/") == 1 and name != "Gemfile"]
    return (path or "".join(shallow[:1])).removeprefix("lib/").removesuffix(".rb")


def _suites(repo: Repository, source: Source) -> Iterator[Check]:
    tests = repo.glob("test/*_test.rb", "test/*test_*.rb", "spec/*_spec.rb")
    opening = "".join(
        repo.text(path)[:2000] for path in [*repo.glob("*_helper.rb", "*/helper.rb"), *tests][:8]
    )
    if repo.glob("spec/*_spec.rb") and "minitest" not in opening:
        command = (
            f'{_run(repo)}rspec --no-fail-fast --format progress --format json --out "$REPORTS/rspec.json"'
        )
        yield Check(name="rspec", kind="unit", command=command, source=source, report="rspec")
    elif tests and repo.has("bin/rails"):
        command = f"RAILS_ENV=test {_run(repo)}rails db:prepare\n{_run(repo)}rails test -v"
        yield Check(name="rails test", kind="unit", command=command, source=source, report="minitest")
    elif tests:
        report = "auto" if re.search(r"test[/-]unit", opening) else "minitest"
        yield Check(
            name="ruby tests", kind="unit", command=_run(repo) + _EVERY_TEST, source=source, report=report
        )


def _examples(repo: Repository, feature: str) -> Iterator[tuple[int, Check]]:
    texts = (repo.text(path) for path in repo.glob("lib/*.rb")[:200])
    names = {name for text in texts for name in re.findall(r"(?m)^(?:module|class) ([A-Z]\w*)", text)}
    for listing in (*listings(repo, RUBY), *example_files(repo, ".rb")):
        if example := checkable(listing, RUBY, names):
            command = f"timeout 60 {_ruby(repo)} -r {shlex.quote(feature)} example.rb"
            yield example_check(listing.source, example, "example.rb", command)


ECOSYSTEM: Ecosystem = Ruby()
