"""Seeded projects whose set-up takes every turn: repairs, fallbacks, questions and controls."""

from heragent.events.values import Insert, Repair
from support.scripted import Scenario, check, failed, healthy, installing, ok, step, suite
from support.tasks import applied, buggy, bugs_of, ending


def scenario_from(random):
    steps = (step("tools", layer="system"), step("compiler", layer="toolchain"), step("fetch"), step("build"))
    steps = tuple(one for one in steps if one.name == "build" or random.random() < 0.5)
    checks = [check("install"), check("unit", report=random.choice(["junit", "auto"]))]
    if random.random() < 0.3:
        checks.append(check("cli", "hollow"))  # It passes without the project, so its control discards it.
    if random.random() < 0.8:
        checks.append(check("cli"))
    places = {one.command: one.name for one in steps} | {
        one.command: f"{one.kind}:{one.name}" for one in checks if one.name != "hollow"
    }
    broken = [command for command in places if random.random() < 0.3]

    def behave(call):
        if "install -y nonesuch" in call.text:
            return failed("E: Unable to locate package nonesuch", 100)
        if "do-hollow" in call.text:
            return ok("3 words")
        if "do-install" in call.text and "install -y harmful" in call.done:
            return failed("error: conflicting versions")
        for command in broken:
            fixed = _package(command) in call.done or "--fixed" in call.text
            if command in call.text and not fixed and not call.control:
                return (
                    suite(1, failed=4) if command == "do-unit" else failed(f"error: {command} lacks a file")
                )
        return healthy(call)

    repairs = {places[command]: _repairs(random, command, steps, checks) for command in broken}
    stock = (*steps[:-1], step("stock")), (check("install"), check("unit", "plain", report="auto"))
    return Scenario(
        behave=behave,
        steps=steps,
        checks=tuple(checks),
        repairs=repairs,
        stock=stock if random.random() < 0.5 else (),
        question=check("integration", "look") if random.random() < 0.5 else None,
    )


def history_from(random):
    """Returns a scenario, and a harvest's candidates. Some of the later ones are no task."""
    bugs = bugs_of(["2024-05-01", "2024-05-20", "2024-06-01"][: random.choice([2, 3])], harvested=True)
    fixes = [b"FIX", *random.choices([b"FIX", b"FIX", b"OTHER", b"UNBUILT"], k=2)]

    def behave(call):
        if "do-build" in call.text and "task.status" not in call.text and "install -y libz" not in call.done:
            return failed("fatal error: zlib.h: No such file or directory")
        word = next((one for one in (b"UNAPPLIED", b"UNBUILT") if one in applied(call.text)), None)
        return ending(word.decode().lower()) if word else buggy(call)

    scenario = Scenario(behave=behave, repairs={"build": [installing("libz")]})
    return scenario, [bug._replace(patch=fix) for bug, fix in zip(bugs, fixes, strict=False)]


def _package(command):
    return command.replace("do-", "lib")


def _repairs(random, command, steps, checks):
    """Some that lead nowhere, and then usually one that works."""
    package = _package(command)
    early = next((one for one in steps if one.command == command and one.layer != "project"), None)

    def adding(name, *packages):
        install = "\n".join(f"apt-get install -y {one}" for one in packages)
        new = step(name, install, early.layer if early else "toolchain")
        return (Insert(step=new, before=early and early.name),)

    useless = [
        installing("nonesuch", key=f"{package}-fails"),
        installing("unrelated", key=f"{package}-no-help"),
        installing(package, key=f"{package}-only-in-trial", edits=adding(f"other-{package}", "other")),
        installing(package, key=f"{package}-harms", edits=adding(f"harm-{package}", package, "harmful")),
        Repair(key=f"{package}-hides", reason="r", edits=(Insert(step=step("cheat", "make || true")),)),
    ]
    edits = adding(package, package)
    working = [
        installing(package, edits=edits),
        installing(package, edits=edits, proof="test -e /usr/lib"),
        installing(package, edits=edits, trial=""),
    ]
    if command == "do-unit":
        revised = check("unit", "unit:unit", command="do-unit --fixed", report=checks[1].report)
        working.append(Repair(key=package, reason="another invocation", check=revised))
    return random.sample(useless, random.randint(0, 2)) + random.sample(working, random.random() < 0.85)
