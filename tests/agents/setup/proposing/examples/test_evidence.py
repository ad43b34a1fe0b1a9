import subprocess

import pytest
from heragent.agents.reading.listings import Listing
from heragent.agents.setup.proposing.ecosystems.jvm.examples import JAVA
from heragent.agents.setup.proposing.ecosystems.node.examples import JAVASCRIPT
from heragent.agents.setup.proposing.examples.evidence import ASSERTED, PRINTED, SHOWN, checkable
from heragent.events.values import Source


def example(code, *shown):
    found = checkable(Listing(f"const pond = require('pond')\n{code}", Source(), shown), JAVASCRIPT, {"pond"})
    return found[0] if found else None


def matches(pattern, line):
    return subprocess.run(["grep", "-qE", "-e", pattern], input=line, text=True).returncode == 0


@pytest.mark.parametrize(
    ("code", "right", "wrong"),
    [
        ("pond.depth(2) // => 14", "14", "141"),
        ("console.log(pond.name('a//b')); // 'a/b'", '"a/b"', '"a"'),
        ("const a = pond.fish({\n  n: 1,\n})\n//=> { pike: [1, 2] }", '{"pike":[1,2]}', '{"pike":[1]}'),
        ("const p = new pond.Pond()\np\n  .fill(3)\n  .isFull() // returns true", "true", "false"),
    ],
)
def test_a_stated_result_is_expected_whatever_its_quotes_and_spaces(code, right, wrong):
    found = example(code)
    assert found.rank == SHOWN and found.code.count("result: ") == 1
    assert matches(found.expect.pattern, f"result: {right}")
    assert not matches(found.expect.pattern, f"result: {wrong}")


def test_shown_output_beats_an_assertion_which_beats_a_printed_value():
    assert example("console.log(pond.draw())", "lily pads").expect.output == ("lily pads",)
    assert example("console.log(pond.draw())\nassert.equal(pond.depth(), 3)").rank == ASSERTED
    assert example("console.log(pond.draw())").rank == PRINTED


@pytest.mark.parametrize(
    "code",
    [
        "console.log(1 + 1) // => 2",
        "console.log(pond)",
        "console.log(pond.version) // => '1.0.0'",
        "console.log(pond.getVersion()) // => '1.0.0'",
        "console.log('pond.depth()')",
        "let a = new pond.Pond()\na = 2\nconsole.log(a) // => 2",
        "const p = new pond.Pond(3)",
        "const app = pond.createApp()",
        "console.assert(pond.depth() > 1)",
        "console.log(pond.get('https://example.com'))",
    ],
)
def test_what_shows_no_result_of_the_library_is_no_example(code):
    assert example(code) is None


@pytest.mark.parametrize(
    "code", ["console.log(`Depth: ${pond.depth()} m`)", "console.log('Depth:', pond.depth('a'), 'm')"]
)
def test_a_print_of_words_and_values_must_hold_a_value(code):
    pattern = example(code).expect.pattern
    assert matches(pattern, "Depth: 3 m") and not matches(pattern, "Depth:  m")


def test_a_comment_in_prose_is_no_stated_result():
    assert example("const sum = pond.price(2) // returns the total price").rank > ASSERTED
    assert example("console.log(pond.greet()) // prints hello there world").rank == SHOWN


def test_a_variable_may_be_named_val():
    assert '"result: %j", val)' in example("val = pond.depth(2) // => 14").code


def test_a_list_of_versions_is_no_evidence_although_another_call_stands_beside_it():
    found = example("pond.setLevel('quiet')\npond.showVersions()", "Node version: 20", "Pond version: 1.2")
    assert found is None


@pytest.mark.parametrize("code", ["pond.builder().depth(3).get()", "pond.DEFAULT.withDepth(3)"])
def test_settings_that_were_only_put_together_are_no_result(code):
    assert example(code) is None


@pytest.mark.parametrize(
    ("code", "is_a_result"),
    [
        ('Pond pond = new Pond("Walden");', False),
        ("Pond<Fish> pond = new Pond<>(3);", False),
        ('String name = new Pond("Walden").name();', True),
    ],
)
def test_an_object_that_new_has_just_made_is_no_result(code, is_a_result):
    assert bool(checkable(Listing(code, Source()), JAVA, {"Pond"})) == is_a_result


@pytest.mark.parametrize("code", ["const a = pond.open('x')", "console.log(pond.open('x'))"])
@pytest.mark.parametrize(
    ("shown", "is_a_result"),
    [
        ("pond.Client()", False),
        ("Client {}", False),
        ("map[]", False),
        ("[]", False),
        ("Fish(name='pike')", True),
        ("Pond { fish: [] }", True),
    ],
)
def test_an_object_that_shows_only_its_class_is_no_result(tmp_path, code, shown, is_a_result):
    (tmp_path / "said").write_text(f"result: {shown}\n")
    done = subprocess.run(["bash", "-c", f"OUTPUT=said; {example(code).expect.effect}"], cwd=tmp_path)
    assert (done.returncode == 0) == is_a_result
