"""Imports in each family of languages, against that family's manifests."""

import pytest

pytestmark = pytest.mark.anyio

# Files; the imports that nobody declares; an entry point; the other modules and files that it needs.
PROJECTS = {
    "python": (
        {
            "requirements/base.txt": "-r x.txt\npython-dateutil  # dates\nPillow>=9\npsycopg2-binary\n",
            "setup.py": "setup(name='tool', extras_require={'x': ['scikit-learn']})",
            "tool/__init__.py": "import dateutil.tz, PIL, psycopg2, sklearn, asyncore, tool._built",
            "tool/__main__.py": "from tool.deep import job\nimport docker, requests, redis",
            "tool/redis.py": "",
            "tool/deep/job.py": "from .. import redis",
            "docker/build.py": "import sibling",
            "docker/sibling.py": "",
            "tests/fixtures/requests.py": "import sample_only",
            "tests/helpers.py": "import plugins",
            "plugins/a.py": "from plugins import b",
            "plugins/b.py": "",
            "tests/unit/test_a.py": "import helpers, tool",
        },
        "docker redis requests",
        "tool/__main__.py",
        "PIL __init__.py dateutil job.py psycopg2 redis.py sklearn",
    ),
    "node": (
        {
            "package.json": '{"name": "@a/tool", "bin": "./dist/main.js", "dependencies": {"@s/x": "1"}}',
            "tsconfig.json": '{ // note\n"compilerOptions": {"paths": {"core/*": ["src/*"]}}}',
            "src/main.ts": 'import "node:test"; import "fs/promises"; import "@s/x/y"; import "@s/z";'
            'import "./a.js"; import "./b"; import "core/c"; import "left-pad/x";',
            "src/a.ts": "",
            "src/b/index.js": "",
            "src/c.ts": "",
        },
        "@s/z left-pad",
        "tool",
        "@s/x a.ts c.ts index.js main.ts",
    ),
    "go": (
        {
            "go.mod": "module example.com/tool\n\nrequire (\n\texample.org/a/v2 v2.0.0 // indirect\n)\n",
            "main.go": 'package main\nimport ("net/http"; "example.com/tool/in")\nfunc main() {}\n',
            "flags.go": 'package main\nimport "example.org/b/c/d"\n',
            "in/in.go": 'package in\nimport "example.org/a/v2/sub"\n',
            "in/in_test.go": "package in\n",
        },
        "example.org/b/c",
        "main.go",
        "example.org/a/v2 flags.go in.go",
    ),
    "rust": (
        {
            "Cargo.toml": "[package]\nname = 'my-tool'\n[target.'cfg(unix)'.dependencies]\nserde-json = '1'",
            "src/main.rs": "use std::io;\nuse io::Read;\nmod a;\nuse a::X;\nuse my_tool::Y;\nfn main() {}",
            "src/a.rs": "mod b;\nuse Colour::*;\nuse rand::Rng;",
            "src/a/b/mod.rs": "use serde_json::json;",
            "src/lib.rs": "",
        },
        "rand",
        "src/main.rs",
        "a.rs lib.rs mod.rs serde_json",
    ),
    "jvm": (
        {
            "build.gradle.kts": 'implementation("com.google.guava:guava:33.0")',
            "pom.xml": "<dependency>\n<groupId>junit</groupId>\n<artifactId>junit</artifactId>",
            "src/org/a/App.java": "package org.a; import java.util.List; import org.a.b.B;"
            "import static org.junit.Assert.fail; class App { public static void main(String[] x) {} }",
            "src/org/a/b/B.kt": "package org.a.b\nimport com.google.common.io.Files\n"
            "import org.slf4j.Logger\n",
        },
        "org.slf4j",
        "src/org/a/App.java",
        "B.kt com.google.common org.junit",
    ),
    "dotnet": (
        {
            "App.csproj": '<PackageReference Include="Newtonsoft.Json" Version="13" />',
            "App.cs": "using System.IO; using App.Core; using Serilog; class P { static void Main() {} }",
            "Core.cs": "using Newtonsoft.Json.Linq;\nnamespace App.Core;",
        },
        "Serilog",
        "App.cs",
        "Core.cs Newtonsoft.Json",
    ),
    "ruby": (
        {
            "Gemfile": "gem 'rack-test'\n# gem 'pg'\n",
            "exe/tool": "#!/usr/bin/env ruby\nrequire 'tool'\nrequire 'json'\n",
            "lib/tool.rb": "require_relative 'tool/db'\nrequire 'rack/test'",
            "lib/tool/db.rb": "require 'pg'",
        },
        "pg",
        "exe/tool",
        "db.rb rack tool.rb",
    ),
    "php": (
        {
            "composer.json": '{"require": {"monolog/monolog": "^3"}, "bin": ["run.php"]}',
            "run.php": "<?php use App\\Db\\Pool; use Monolog\\Logger; require 'boot.php';",
            "boot.php": "",
            "src/Db/Pool.php": "<?php namespace App\\Db; use Doctrine\\DBAL\\Connection;",
        },
        "Doctrine",
        "run.php",
        "Monolog Pool.php boot.php run.php",
    ),
    "c": (
        {
            "vcpkg.json": '{"dependencies": ["fmt", {"name": "libpng"}]}',
            "src/main.cc": "#include <vector>\n#include <sys/stat.h>\n#include <tool/a.h>\n"
            '#include "made.h"\n#include "config.h"\nint main() {}',
            "include/tool/a.h": "#include <fmt/core.h>\n#include <png.h>\n#include <openssl/ssl.h>\n",
            "made.h.in": "",
        },
        "openssl",
        "src/main.cc",
        "a.h fmt made.h.in png.h",
    ),
    "shell": ({"bin/go": '#!/bin/sh\n. "$ROOT/lib/a.sh"\n', "lib/a.sh": ""}, "", "bin/go", "a.sh"),
}


@pytest.mark.parametrize("family", PROJECTS)
async def test_imports_are_told_apart_and_followed(indexed, family):
    files, undeclared, entry, needed = PROJECTS[family]
    ask = await indexed(files)
    assert sorted(hit.name for hit in await ask("undeclared")) == undeclared.split()
    assert entry in [hit.name for hit in await ask("entry_points")]
    assert sorted(hit.name for hit in await ask("needs", entry)) == sorted(f"{needed} {undeclared}".split())


async def test_an_undeclared_module_is_shown_where_it_matters_most(indexed):
    tried = "try:\n    import walrus, seal\nexcept ImportError:\n    pass\n"
    ask = await indexed({"a.py": tried, "b.py": "import walrus", "test_a.py": "import walrus"})
    assert [(hit.path, hit.text) for hit in await ask("undeclared")] == [
        ("b.py", "import walrus  (undeclared; in 3 files)"),
        ("a.py", "import walrus, seal  (optional)  (undeclared; in 1 file)"),
    ]
