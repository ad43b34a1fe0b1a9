import re
import subprocess

import pytest
from heragent.agents.observing.questions import SERVER_SECONDS
from heragent.agents.setup.proposing.runnable.mining import mine
from heragent.events.errors import BadInput
from heragent.events.observations import Answer, FoundProgram, Launch, Observation
from support.plans import Plan

CLASS = "package org.pond;\npublic class Pond {}"
MAIN = "package org.example;\npublic class PondApplication { public static void main(String[] a) {} }"
SOURCES = {"src/main/java/org/pond/Pond.java": CLASS, "src/test/java/org/pond/PondTest.java": ""}


def pom(inner=""):
    declaration = '<?xml version="1.0" encoding="ISO-8859-1"?>'
    return f'{declaration}<project xmlns="urn:pom"><artifactId>pond</artifactId>{inner}</project>'


def plugin(name, configuration=""):
    inner = f"<artifactId>{name}</artifactId><configuration>{configuration}</configuration>"
    return f"<build><plugins><plugin>{inner}</plugin></plugins></build>"


def level(version):
    return f"<properties><v>{version}</v><maven.compiler.source>${{v}}</maven.compiler.source></properties>"


def maven(inner="", files=None, day="2025-06-01"):
    return Plan({"pom.xml": pom(inner), **SOURCES, **(files or {})}, day)


@pytest.mark.parametrize(
    ("inner", "files", "day", "jdk"),
    [
        (level("17"), {}, "2025-06-01", "openjdk=21"),
        (level("1.8"), {}, "2020-01-01", "openjdk=11"),
        (level("1.5"), {}, "2025-06-01", "openjdk=8"),
        (level("24"), {}, "2025-06-01", "openjdk=25"),
        ("", {".sdkmanrc": "java=17.0.2-tem"}, "2025-06-01", "openjdk=17"),
        ("", {".travis.yml": "jdk: [openjdk8]"}, "2025-06-01", "openjdk=8"),
        (
            plugin("e", "<requireJavaVersion><version>[11,21)</version></requireJavaVersion>"),
            {},
            "2025-06-01",
            "openjdk=17",
        ),
    ],
)
def test_the_jdk_fits_the_build_and_its_time(inner, files, day, jdk):
    assert jdk in maven(inner, files, day).steps["jdk"].command


def test_the_hosts_authorities_are_trusted_for_one_command_only():
    command = maven().steps["jvm-build"].command
    assert "${SSL_CERT_FILE:-" in command and command.endswith("rm /tmp/trusted.p12")
    assert (
        "trustStore=/tmp/trusted.p12" in command and "JAVA_TOOL_OPTIONS" not in maven().steps["jvm-build"].env
    )


def test_maven_starts_quickly_and_the_users_options_still_win(tmp_path):
    [line] = [line for line in maven().steps["jdk"].command.split("\n") if "/etc/mavenrc" in line]
    script = f'{line.replace("/etc/", "")}; MAVEN_OPTS=-Xmx2g; . ./mavenrc; echo "$MAVEN_OPTS"'
    said = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True).stdout
    assert said == "-XX:TieredStopAtLevel=1 -Xmx2g\n"


def test_plugins_that_only_inspect_are_switched_off():
    arguments = maven(plugin("maven-checkstyle-plugin") + "<name>Ren&eacute;</name>").steps["jvm-build"].env
    assert "-Dcheckstyle.skip" in arguments["MAVEN_ARGS"] and "spotbugs" not in arguments["MAVEN_ARGS"]


def test_a_failing_module_does_not_stop_the_next_and_test_modules_are_no_programs():
    profile = "<activation><jdk>[17,)</jdk></activation><modules><module>ide</module></modules>"
    modules = "<modules><module>core</module><module>smoke-tests</module></modules>"
    plan = Plan(
        {
            "pom.xml": pom(
                f"<packaging>pom</packaging>{modules}<profiles><profile>{profile}</profile></profiles>"
            ),
            **{f"core/{path}": text for path, text in {"pom.xml": pom(), **SOURCES}.items()},
            "smoke-tests/pom.xml": pom(),
            "smoke-tests/src/main/java/PondApplication.java": MAIN,
            "ide/pom.xml": pom("<packaging>eclipse-plugin</packaging>"),
            "ide/src/test/java/IdeTest.java": "",
        }
    )
    (unit,) = plan.of("unit")
    assert "-pl '!ide' --offline clean package -Dmaven.test.failure.ignore" in unit.command
    assert (unit.excluded, plan.programs) == (("ide",), {})


def test_a_spring_boot_jar_is_a_program_and_its_routes_are_asked():
    files = {"src/main/java/org/example/PondApplication.java": MAIN + '\n@GetMapping("/frogs")'}
    plan = maven("<groupId>org.springframework.boot</groupId>" + plugin("spring-boot-maven-plugin"), files)
    assert plan.programs == {"pond": "java -jar /opt/pond.jar"}
    seen = [Observation(programs=(FoundProgram(name="pond", command=plan.programs["pond"]),))]
    question = mine(plan.repo, plan.plan, seen).question.command
    (key,) = re.findall(rf"(?m)^launch (\w+) {SERVER_SECONDS} .*pond\.jar' /frogs", question)
    launch = Launch(key=key, ports=(8080,), answers=(Answer(port=8080, route="/frogs"),))
    seen.append(Observation(launches=(launch,)))
    assert " 8080 named " in mine(plan.repo, plan.plan, seen).question.command
    first_is_own = Launch(key=key, answers=(Answer(port=8080, route="0"),))
    checks = mine(plan.repo, plan.plan, [*seen, Observation(launches=(first_is_own,))]).checks
    assert any("8080/frogs" in check.command for check in checks if check.kind == "server")


def test_a_snippet_gets_the_imports_and_the_class_that_it_lacks():
    (check,) = maven(files={"README.md": "```java\nnew Pond().depth(2); // ==> 14\n```"}).of("example")
    assert "import org.pond.Pond;" in check.files["Example.java"] and "14" in check.expect.pattern


@pytest.mark.parametrize(
    ("wrapper", "script", "specs"),
    [
        ("8.5", "", "openjdk=21 gradle=8"),
        ("6.9", "", "openjdk=11 gradle=6"),
        ("8.5", "kotlin { jvmToolchain(17) }", "openjdk=17 gradle=8"),
        ("8.14", "JavaLanguageVersion.of(25)", "openjdk=25 gradle=9"),
    ],
)
def test_gradle_and_its_jdk_go_together(wrapper, script, specs):
    properties = {"gradle/wrapper/gradle-wrapper.properties": f"distributionUrl=x/gradle-{wrapper}-bin.zip"}
    assert specs in Plan({"build.gradle.kts": script, **properties, **SOURCES}).steps["jdk"].command


def test_a_gradle_application_is_a_program():
    plan = Plan(
        {
            "settings.gradle": "include 'cli'",
            "cli/build.gradle": "application { mainClass = 'org.pond.Pond' }",
            **{f"cli/{path}": text for path, text in SOURCES.items()},
        }
    )
    assert plan.programs["cli"].endswith('/app/cli/build/classpath.txt)" org.pond.Pond')
    assert "--offline" in plan.of("unit")[0].command and "--continue" in plan.of("unit")[0].command


def test_a_broken_pom_is_named():
    with pytest.raises(BadInput, match=r"pom\.xml is not valid XML"):
        maven("<name>")


@pytest.mark.parametrize(
    ("where", "output", "repair"),
    [
        ("jvm-build", "error: release version 25 not supported", "openjdk=25"),
        ("jvm-build", "package javax.xml.bind does not exist", "openjdk=8"),
        ("unit", "java.lang.reflect.InaccessibleObjectException", "openjdk=11"),
        ("jvm-build", "Failed to execute goal org.apache.rat:apache-rat-plugin:0.15:check", "-Drat.skip"),
        ("unit", "Cannot access central in offline mode", "classpath.txt \\\n  -DfailIfNoTests"),
    ],
)
def test_a_known_failure_has_a_repair(where, output, repair):
    assert repair in maven().repaired(where, output)[0]
    assert maven().repaired(where, "expected: <2> but was: <3>") == []


@pytest.mark.parametrize(
    ("parent", "is_skipped"), [("acme-parent", True), ("spring-boot-starter-parent", False)]
)
def test_the_inspections_that_a_parent_from_elsewhere_may_bind_are_switched_off(parent, is_skipped):
    plan = maven(f"<parent><artifactId>{parent}</artifactId></parent>")
    assert ("-Dlicense.skip" in plan.script) == ("-Dformatter.skip" in plan.script) == is_skipped
