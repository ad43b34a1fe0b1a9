"""The examples that a statement takes from the failing tests."""

import pytest
from heragent.agents.tasks.statements.composing import composed, tidied
from heragent.agents.tasks.statements.examples import examples_of
from heragent.events.values import NEVER_RUN
from support.changes import change, plain


def statement(path, old, new, failures, message="Fix it", **more):
    made = change({path: old, "a.py": "x = 1\n"}, {path: new, "a.py": "x = inner_total\n"} | more)
    return composed(message, examples_of(made, failures), [])


def test_a_new_case_is_shown_with_its_set_up_and_what_it_gives_and_nothing_else():
    old = """
        import os
        from pond import Pond

        def test_count():
            other = Pond(9)
            assert other.count("newts") == 9
            pond = Pond(3)
            pond.drain()
    """
    new = old + '    # This needs inner_total.\n            assert pond.count("frogs") == 0\n'
    text = statement(
        "tests/test_a.py",
        old,
        new.replace("\n        # This", "\n            # This"),
        {"tests/test_a.py::test_count": "assert 3 == 0"},
    )
    assert (
        'from pond import Pond\n\npond = Pond(3)\npond.drain()\nassert pond.count("frogs") == 0\n```' in text
    )
    assert text.endswith("At present:\n\n```text\nassert 3 == 0\n```\n")
    assert "newts" not in text and "import os" not in text


def test_of_parametrised_cases_each_kind_that_fails_is_shown_and_near_copies_stay_unseen():
    def file(*rows):
        test = "def test_s(given, made):\n    assert s(given) == made\n"
        return f"@pytest.mark.parametrize('given, made', [{', '.join(rows)}])\n{test}"

    rows = [f"(['{word} x'], '{word}-x')" for word in ("old", "ash", "elm", "fir", "oak")] + ["(None, '')"]
    failures = {f"test_a.py::test_s[given{at}-x]": "" for at in range(1, 5)} | {
        "test_a.py::test_s[None-]": ""
    }
    text = statement("test_a.py", file(rows[0]), file(*rows), failures)
    assert [
        word for word in ("old", "ash", "elm", "fir", "oak", "None") if f"{word}" in text.partition("```")[2]
    ] == ["ash", "elm", "None"]


def test_a_go_table_keeps_its_failing_rows_and_no_message_tells_of_an_unseen_one():
    def file(*names):
        rows = "".join(f'\t\t{{"{name}", "{name}!"}},\n' for name in names)
        loop = "\tfor _, c := range cases {\n\t\tif Shout(c.in) != c.out {\n\t\t\tt.Error(c.in)\n\t\t}\n\t}\n"
        table = f"\tcases := []struct{{ in, out string }}{{\n{rows}\t}}\n"
        return f"package a\n\nfunc TestShout(t *testing.T) {{\n{table}{loop}}}\n"

    said = "=== RUN TestShout\n  a_test.go:9: wrong for ash\n  a_test.go:9: wrong for elm\n--- FAIL: X"
    text = statement("a_test.go", file("ivy"), file("ivy", "ash", "elm"), {"a::TestShout": said})
    assert '{"ash", "ash!"}' in text and "```text\nwrong for ash\n```" in text
    assert "elm" not in text and "ivy" not in text


@pytest.mark.parametrize(
    ("lines", "is_whole"),
    [
        (["for n in ROWS:", "    pond.add(n)"], True),
        (["sizes = ROWS", "for n in sizes:", "    pond.add(n)"], True),
        (["for n in ROWS:", "    pond.add(n)", "    assert n in pond"], True),
        (["for n in ROWS:", "    assert pond.fits(n)"], False),
    ],
)
def test_a_loop_that_a_later_check_depends_on_keeps_every_turn(lines, is_whole):
    rows = "(5, 20, 40, 60, 80)"
    body = "".join(f"    {line}\n" for line in ["pond = Pond()", *lines, "assert len(pond) == 5"])
    text = statement(
        "test_a.py", "", f"def test_f():\n{body}".replace("ROWS", rows), {"test_a.py::test_f": ""}
    )
    assert "(5, 20" in text and (rows in text) == is_whole


def test_what_sets_a_listener_off_is_kept_and_a_test_of_the_same_title_elsewhere_is_not():
    def file(new):
        return f"""
            const Bell = require('../bell')
            describe('Gong', () => {{
              it('rings', () => {{ assert.ok(gong()) }})
            }})
            describe('Bell', () => {{
              let bell
              beforeEach(() => {{ bell = new Bell() }})
              {new}
            }})
        """

    new = "it('rings', (done) => { bell.on('ring', (n) => { assert.equal(n, 2); done() }); bell.strike(2) })"
    text = statement(
        "test/a.js", file(""), file(new), {"test/a.js::Bell rings": "1 == 2\n    at x (a.js:1:1)"}
    )
    assert all(
        part in text for part in ("### Bell rings", "new Bell()", "bell.strike(2)", "```text\n1 == 2\n```")
    )
    assert "gong" not in text


@pytest.mark.parametrize(
    ("path", "form", "line", "id"),
    [
        (
            "src/test/ATest.java",
            "class ATest {{\n@Test void dives() {{\n{}\n}}\n}}\n",
            "assertEquals(2, A.dive(1));",
            "ATest#dives",
        ),
        ("tests/a.rs", "#[test]\nfn dives() {{\n{}\n}}\n", "assert_eq!(dive(1), 2);", "a::dives"),
        ("tests/a.c", "int main(void) {{\n{}\n}}\n", "assert(dive(1) == 2);", "tests/a"),
        ("test/a.js", "test('dives', function (t) {{\n{}\n}})\n", "t.equal(dive(1), 2)", "dives > equal"),
        ("t/a.t", "use Test::More;\n{}\n", "is(dive(1), 2);", "t/a.t"),
    ],
)
def test_a_test_that_never_ran_still_has_its_behaviour_stated(path, form, line, id):
    text = statement(path, form.format(""), form.format(line), {id: NEVER_RUN})
    assert f"\n{line}\n```" in text and "At present" not in text


def test_old_tests_that_only_failed_to_load_are_no_examples():
    old = "def test_old():\n    assert f('old')\n"
    ids = dict.fromkeys(("test_a.py::test_old", "test_a.py::test_new"), "")
    text = statement("test_a.py", old, f"{old}\ndef test_new():\n    assert g('new')\n", ids)
    assert "g('new')" in text and "old" not in text.partition("###")[2]


def test_new_data_is_shown_where_no_test_is_new():
    test = plain({"": "def test_all():\n    assert check('data')\n"})[""]
    made = change({"tests/test_a.py": test, "tests/data/c.txt": "a\n"}, {"tests/data/c.txt": "a\nb => ```\n"})
    text = composed("Fix it", examples_of(made, {"tests/test_a.py::test_all": "no"}), [])
    assert "With this in `tests/data/c.txt`\n\n````txt\na\nb => ```\n````" in text


def test_a_message_that_gives_the_case_gets_no_example():
    message, test = "f('a b') should give 'a-b'\n", "def test_f():\n    assert f('a b') == 'a-b'\n"
    assert statement("test_a.py", "\n", test, {"test_a.py::test_f": "no"}, message) == message


@pytest.mark.parametrize(
    ("message", "tidy"),
    [
        (
            "Mend `f` (#12)\n\n* Mend f\n\n* fixup! x\n\nFixes #3, #4\n\n-----\n\nCo-authored-by: A\n",
            "Mend `f`",
        ),
        (
            "Merge pull request #1 from a/b\n\nMend f\n\nAdd a test\nSigned-off-by: A\n",
            "Mend f\n\nAdd a test",
        ),
        ("Fixes #3 by sorting first\n", "Fixes #3 by sorting first"),
        ("Fixes #3\n", "Fixes #3"),
    ],
)
def test_a_message_loses_only_its_boilerplate(message, tidy):
    assert tidied(message) == tidy


def test_a_new_test_is_shown_although_an_old_title_stands_in_the_id_of_an_assertion():
    old = "test('equal', (t) => { t.ok(old()) })\n"
    said = "expected: 2\nat: Test.x (/app/a.js:1:1)\nstack: |-\n  Error: deep"
    failures = {"should be equal": "", "should throw": said}
    text = statement("test/a.js", old, f"{old}test('dives', (t) => {{ t.throws(dive) }})\n", failures)
    assert text.endswith("t.throws(dive)\n```\n\nAt present:\n\n```text\nexpected: 2\n```\n")


def test_a_new_helper_of_another_test_file_is_shown_and_that_files_other_tests_are_not():
    other = "package a\n\nfunc deep() int { return 40 }\n\nfunc TestOther(t *testing.T) { t.Skip() }\n"
    test = "package a\n\nfunc TestDive(t *testing.T) {\n\tassert.True(t, Dive(deep()))\n}\n"
    text = statement("a_test.go", "package a\n", test, {"a::TestDive": ""}, **{"b_test.go": other})
    assert "func deep() int { return 40 }" in text and "TestOther" not in text
