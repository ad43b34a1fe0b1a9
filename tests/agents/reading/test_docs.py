import pytest
from heragent.agents.reading.docs import code_blocks
from support.trees import repository


@pytest.mark.parametrize(
    ("path", "text", "language", "line"),
    [
        ("README.md", "# Use\n\nRun it:\n\n```Bash\ntool a\n```\n", "bash", 6),
        ("README.md", "# Use\n\n- Run it:\n\n  ```sh\n  tool a\n  ```\n", "sh", 6),
        ("README.md", "# Use\n\nRun it:\n\n    tool a\n", "", 5),
        ("README.md", b"\xef\xbb\xbf# Use\r\n<details>\r\n```\r\ntool a\r\n```\r\n", "", 4),
        (
            "README.rst",
            "Use\n===\n\n.. code-block:: console\n   :linenos:\n\n   tool a\n\nMore.\n",
            "console",
            7,
        ),
        ("README.rst", "Use\n===\n\nRun it::\n\n    tool a\n\nMore.\n", "", 6),
        ("README.rst", "Use\n===\n\n.. note::\n\n   Run it::\n\n      tool a\n", "", 8),
        ("README.adoc", "== Use\n\n[source,sh]\n----\ntool a\n----\n", "sh", 5),
        ("INSTALL", "Use\n---\n\nRun it:\n\n\ttool a\n", "", 6),
    ],
)
def test_a_block_has_its_language_heading_and_line(path, text, language, line):
    [block] = code_blocks(repository({path: text}))
    assert (block.text, block.language, block.heading, block.source.line) == (
        "tool a\n",
        language,
        "Use",
        line,
    )


def test_the_readme_comes_first_and_histories_and_test_data_are_left_out():
    paths = ["docs/api.md", "docs/usage.md", "CHANGELOG.md", "tests/case.md", "README.md"]
    blocks = code_blocks(repository(dict.fromkeys(paths, "```\nx\n```")))
    assert [block.source.path for block in blocks] == ["README.md", "docs/usage.md", "docs/api.md"]


@pytest.mark.parametrize(
    ("intro", "is_output"),
    [
        ("This code prints", True),
        ("It gives the following example output", True),
        ("The following code uses it to print each name", False),
    ],
)
def test_a_block_that_is_introduced_as_code_is_not_the_output_of_the_one_before(intro, is_output):
    text = f"Use\n===\n\nFirst::\n\n    shelf = open_shelf()\n\n{intro}::\n\n    names of books\n"
    assert bool(code_blocks(repository({"README.rst": text}))[0].shown) == is_output
