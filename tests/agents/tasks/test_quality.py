import pytest
from heragent.agents.tasks.comparison import Rounds, Suite, conclude
from heragent.agents.tasks.diffs import adding, parse
from heragent.agents.tasks.focus import words_changed
from heragent.agents.tasks.quality import quality_of
from heragent.events.values import TestResult as Result

FIX = parse(b"""--- a/pond.py
+++ b/pond.py
@@ -1,2 +1,3 @@
-    return frogs.count()
+    return frogs.tally(alive=True)
+def drain_pond():
 pass
--- a/CHANGES.md
+++ b/CHANGES.md
@@ -1 +1 @@
-a
+b
""")
TESTS = parse(adding({"tests/test_pond.py": "assert drain_pond() is None\n"}))


@pytest.mark.parametrize(
    ("statement", "unnamed", "leak"),
    [
        ("Dead frogs are counted.", ("drain_pond",), ""),
        ("Dead frogs are counted, and there is no `drain_pond`.", (), ""),
        ("drain_pond. Use tally instead of count.", (), "it says to write tally for count"),
        ("drain_pond. It should be frogs.tally(alive = True)", (), "it quotes the new line"),
    ],
)
def test_a_statement_may_say_too_little_or_too_much(statement, unnamed, leak):
    found = quality_of(FIX, TESTS, statement, lambda path: "return frogs.count()")
    assert (found.unnamed, found.fix_files, found.fix_lines) == (unnamed, 1, 3)
    assert found.leak.startswith(leak) and bool(found.leak) == bool(leak)


def suite(**statuses):
    return Suite({id: Result(id=id, status=status) for id, status in statuses.items()}, True)


def test_the_fixs_own_tests_stand_apart_from_those_that_only_share_their_build():
    patch = b"""--- a/a_test.go
+++ b/a_test.go
@@ -5,4 +5,5 @@ func TestEarlier(t *testing.T) {
 }
 func TestTable(t *testing.T) {
+\tcheck(NewThing())
 }
 func TestLater(t *testing.T) {
"""
    after = suite(**{f"p::{name}": "passed" for name in ("TestEarlier", "TestTable/row", "TestLater")})
    rounds = [Rounds([suite(p="errored")], [after], is_compiled=True)]
    found = conclude(rounds, [], True, words_changed(parse(patch)))
    assert (found.fail_to_pass, found.is_unloaded) == (("p::TestTable/row",), True)
    assert found.pass_to_pass == found.shared_build == ("p::TestEarlier", "p::TestLater")


def test_a_test_that_behaves_otherwise_when_run_alone_is_flaky_and_one_beyond_the_focus_is_noticed():
    whole = [Rounds([suite(a="failed", b="failed", c="failed")], [suite(a="passed", b="passed", c="passed")])]
    focus = [Rounds([suite(a="failed", b="passed")], [suite(a="passed", b="passed")])]
    found = conclude(whole, focus, True, ())
    assert (found.fail_to_pass, found.flaky, found.is_beyond_focus) == (("a", "c"), ("b",), True)
