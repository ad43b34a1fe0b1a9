import gzip

import pytest
from heragent.events.errors import BadInput
from heragent.replay.published import Spellings
from heragent.runtime.inputs.published import read_published


@pytest.mark.parametrize(
    ("ours", "published", "is_same"),
    [
        ("a/test_b.py::test_c", "test_c", True),
        ("a/test_b.py::test_c_d", "test_c", False),
        ("a/test_b.py::test_c[one two]", "a/test_b.py::test_c[one", True),
        ("a/test_b.py::test_c[1]", "a/test_b.py::test_c[2]", False),
        ("b.test.js::Set keeps order", "Set > keeps order", True),
        ("example.com/a::TestLexer/heredoc", "TestLexer", True),
        ("a.Case.test_b", "test_b (a.Case)", True),
        ("a.Other.test_b", "test_b (a.Case)", False),
    ],
)
def test_ids_match_in_spite_of_their_spelling(ours, published, is_same):
    assert bool(Spellings([ours]).named(published)) == is_same


def test_lists_may_be_json_in_strings_and_compressed_and_counts_a_table(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(
        gzip.compress(b'{"instance_id": "a-1", "FAIL_TO_PASS": "[\\"t\\"]"}\r\n')
    )
    assert read_published(tmp_path / "a.jsonl.gz")["a-1"].lists == (["t"], [])
    (tmp_path / "b.tsv").write_text("\ufeffRepo;minutes; Passed\r\n;;\r\na/b;2;81\r\n")
    assert read_published(tmp_path / "b.tsv")["a/b"].passed == 81


@pytest.mark.parametrize("content", ["", '{"instance_id": "a"}', '{"FAIL_TO_PASS": "oops"}', "not json"])
def test_a_file_without_results_is_refused(tmp_path, content):
    (tmp_path / "a.jsonl").write_text(content)
    with pytest.raises(BadInput, match=r"a\.jsonl"):
        read_published(tmp_path / "a.jsonl")
