import pytest
from heragent.agents.reading.makefiles import makefile_in, recipes_of
from support.trees import repository


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("$(shell find test -name '*.js')", "$(find test -name '*.js')"),
        ("$(wildcard test/*.js)", "test/*.js"),
        ("$$(nproc)", "$(nproc)"),
        ("$(filter-out slow.js,$(shell ls test))", "$UNKNOWN"),
        ("$(shell ls $(firstword a b))", "$UNKNOWN"),
    ],
)
def test_a_function_of_make_is_put_in_the_shells_words_or_else_is_unknown(written, said):
    makefile = makefile_in(repository({"Makefile": f"test:\n\trun {written}\n"}), "")
    assert [text for _, text in recipes_of(makefile, "test")] == [f"( run {said}\n)"]
