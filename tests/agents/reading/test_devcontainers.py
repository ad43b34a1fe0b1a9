import pytest
from heragent.agents.reading.devcontainers import devcontainer_commands
from support.trees import repository


def commands(text):
    return devcontainer_commands(repository({".devcontainer/devcontainer.json": text}))


def test_hooks_of_every_shape_are_read_in_their_order_past_comments_and_trailing_commas():
    found = commands("""{
        // What runs last.
        "postCreateCommand": {"one": "make a//b", "two": ["make", "c d"],},
        /* What runs first. */ "onCreateCommand": "prepare",
        "postStartCommand": "serve",
        "containerEnv": {"DEPTH": 3},
    }""")
    assert [one.text for one in found] == ["prepare", "make a//b", "make 'c d'"]
    assert (found[0].env, found[0].source.line) == ({"DEPTH": "3"}, 4)


@pytest.mark.parametrize("text", ["{", "[]", "", '{"postCreateCommand": null}'])
def test_a_broken_file_gives_nothing(text):
    assert commands(text) == []
