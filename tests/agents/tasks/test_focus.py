"""No suite that has the fix's tests may drop out of the narrowed ones."""

from heragent.agents.setup.proposing.rendering import check_of
from heragent.agents.tasks.focus import focused
from heragent.agents.tasks.texts import files_in
from heragent.events.environment import Environment
from msgspec.structs import replace
from support.python_projects import planned, project

PATCH = b"--- /dev/null\n+++ b/tests/test_new.py\n@@ -0,0 +1 @@\n+def test_new(): pass\n"


def focus(**changes):
    plan = planned(project()).plan
    suite = replace(check_of(plan, plan.suites[0]), **changes)
    fields = dict.fromkeys(("passed", "target", "checkout", "image", "day", "steps"))
    return suite, list(focused(Environment(**fields, root="", suites=(suite,)), plan, files_in(PATCH), str))


def test_a_suite_whose_services_differ_from_the_plans_is_narrowed_and_keeps_them():
    _, [check] = focus(before="start-it")
    assert check.command.endswith("tests/test_new.py") and check.before == "start-it"


def test_a_suite_that_the_rules_did_not_write_stays_whole():
    suite, checks = focus(command="./check-all")
    assert checks == [suite]
