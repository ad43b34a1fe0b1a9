import json

import pytest
from support.cli import project, set_up
from support.plans import Plan

RAKEFILE = """
Rake::TestTask.new(:speed) do |t|
  t.pattern = "speed/*.rb"
end
Rake::TestTask.new(:test) do |t|
  t.test_files = FileList["test/**/tc_*.rb"]
end
"""


def gem(files=None):
    return Plan(
        {"still-pond.gemspec": "", "Gemfile": "gemspec", "lib/still/pond.rb": "module Still", **(files or {})}
    )


def composer(files=None, **manifest):
    manifest = {"autoload": {"psr-4": {"Still\\": "src/"}}, **manifest}
    sources = {"src/Pond.php": "<?php\nnamespace Still;\nfinal class Pond {}", "tests/PondTest.php": ""}
    return Plan({"composer.json": json.dumps(manifest), **sources, **(files or {})})


def test_a_gem_must_load_from_this_checkout():
    (check,) = gem().of("install")
    assert check.outside and "/app/lib/still/pond.rb" in check.command


def test_the_registry_is_asked_only_for_gems_that_ruby_lacks():
    assert gem({"Gemfile": "gem 'rake'"}).steps["gems"].command == "bundle install --local"
    assert gem({"Gemfile": "gem 'rack'", "Gemfile.lock": ""}).steps["gems"].command == "bundle install"
    assert (
        gem().repaired("gems", "Could not find gem 'minitest (~> 4)'")[0].strip().endswith("bundle install")
    )


@pytest.mark.parametrize(
    ("files", "toolchain"),
    [
        ({".ruby-version": "3.3.1"}, "ruby-bundler"),
        ({".ruby-version": "ruby-3.1.4"}, "ruby=3.1 "),
        ({"Gemfile": 'ruby "3.2.2"'}, "ruby=3.2.2 "),
        ({"Gemfile": 'ruby "~> 3.1"'}, "ruby-bundler"),
        ({"Gemfile": 'ruby "~> 3.1.0"'}, "'ruby 3.1.*' "),
        ({"still-pond.gemspec": 's.required_ruby_version = [">= 2.7", "< 3.1"]'}, "'ruby 3.0.*|2.7.*' "),
    ],
)
def test_ruby_is_the_version_that_the_repository_asks_for(files, toolchain):
    assert toolchain in gem(files).steps["ruby"].command


@pytest.mark.parametrize(
    ("files", "report"),
    [
        ({"spec/pond_spec.rb": "RSpec.describe"}, "rspec"),
        ({"spec/pond_spec.rb": "require 'minitest/autorun'"}, "minitest"),
        ({"test/test_pond.rb": "require 'test/unit'"}, "auto"),
    ],
)
def test_each_ruby_runner_is_recognised(files, report):
    assert [check.report for check in gem(files).of("unit")] == [report]


def test_a_gems_development_scripts_are_no_programs():
    script = "#!/usr/bin/env ruby"
    assert list(gem({"exe/pond": script, "bin/console": script}).programs) == ["pond"]


@pytest.mark.parametrize(
    ("wanted", "command"),
    [
        ({"phpunit/phpunit": "^10 || ^11"}, "dump-autoload"),
        ({"phpunit/phpunit": "^9"}, "install"),
        ({"psr/log": "*"}, "install"),
    ],
)
def test_the_registry_is_asked_only_for_packages_that_debian_lacks(wanted, command):
    assert composer(require=wanted).steps["composer-install"].command.split()[1] == command


def test_php_and_its_extensions_follow_composer_json():
    assert "php" not in composer(require={"php": ">=7.4"}).steps
    assert "'php 7.4.*|7.3.*'" in composer(require={"php": "^7.2"}).steps["php"].command
    assert "php-intl" in composer(require={"ext-intl": "*"}).steps["packages"].command
    assert (
        "php-gd" in composer().repaired("composer-install", "a/b 1.0 requires ext-gd * -> it is missing")[0]
    )


def test_a_php_snippet_gets_the_autoloader_and_its_imports():
    (check,) = composer({"README.md": "```php\n$p = new Pond(3);\necho $p->depth(); // 3\n```"}).of("example")
    assert check.files["example.php"].startswith(
        "<?php\nrequire '/app/vendor/autoload.php';\nuse Still\\Pond;"
    )


def test_a_project_with_rspec_and_minitest_is_judged_on_both():
    files = {"spec/pond_spec.rb": "RSpec.describe", "test/test_pond.rb": "require 'minitest/autorun'"}
    rspec, minitest = gem(files).of("unit")
    assert (rspec.report, minitest.report, "spec}/" in minitest.command) == ("rspec", "minitest", False)


@pytest.mark.docker
@pytest.mark.full
def test_a_gems_extension_is_compiled_and_the_tests_that_its_rakefile_names_count(tmp_path):
    test = (
        "require 'minitest/autorun'\nrequire 'pond'\nclass %s < Minitest::Test\ndef test_a = assert(%s)\nend"
    )
    files = {
        "pond.gemspec": "Gem::Specification.new { |s| s.extensions = ['ext/pond/extconf.rb'] }",
        "ext/pond/extconf.rb": "require 'mkmf'\ncreate_makefile('pond/depth')",
        "ext/pond/depth.c": '#include <ruby.h>\nvoid Init_depth(void) { rb_define_module("Depth"); }',
        "lib/pond.rb": "require 'pond/depth'",
        "Rakefile": RAKEFILE,
        "test/test_usual.rb": test % ("Usual", "Depth"),
        "test/tc_other.rb": test % ("Other", "false"),
    }
    result = set_up(tmp_path, project(tmp_path / "pond", files))["pond"]
    found = result["level"], result["tests"]["passed"], result["tests"]["found"]
    assert found == ("installable", 1, 2), result["levels"]


def test_the_files_of_the_rakefiles_test_task_are_run_and_not_those_of_another_task():
    [check] = gem({"Rakefile": RAKEFILE, "test/tc_pond.rb": "", "speed/a.rb": ""}).of("unit")
    assert '"test/**/tc_*.rb"' in check.command and "speed" not in check.command


def test_without_a_lock_file_bundler_takes_the_commits_date_until_that_fails():
    planned = gem({"Gemfile": "gem 'rack'"})
    assert "bundle install --cooldown=" in planned.steps["gems"].command
    assert planned.after("gems", "bundler requires Ruby >= 3.2").steps["gems"].command == "bundle install"
