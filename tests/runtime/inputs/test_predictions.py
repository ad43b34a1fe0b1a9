import json
import math
from datetime import date

import pytest
from heragent.events.errors import BadInput
from heragent.runtime.inputs.predictions import Prediction, checked_predictions, read_predictions

ROW = {"instance_id": "a", "model_name_or_path": "m", "model_patch": "+Crème brûlée\n"}
TEXT = json.dumps(ROW, ensure_ascii=False)


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "rows").write_bytes(content)
        return read_predictions(tmp_path / "rows")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", [f"{TEXT}\r\n\r\n", f"[{TEXT}]", f'{{"a": {TEXT}}}', json.dumps({"a": ROW}, indent=2)]
)
def test_every_form_gives_the_same_prediction(read, text, encoding):
    assert read(text.encode(encoding)) == [Prediction("a", "m", "+Crème brûlée\n".encode())]


def test_a_file_in_another_encoding_is_refused_rather_than_misread(read):
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        read(TEXT.encode("cp1252"))


def test_the_bytes_of_a_patch_that_is_not_utf_8_come_back_as_they_were(read):
    row = ROW | {"model_patch": b"+Cr\xe8me\n".decode(errors="surrogateescape")}
    assert read(json.dumps(row).encode())[0].patch == b"+Cr\xe8me\n"


def test_a_patch_over_the_limit_is_refused(read):
    content = json.dumps(ROW | {"model_patch": "+a line of text\n" * 1_700_000}).encode()
    with pytest.raises(BadInput, match='line 1: the patch for "a" is larger than the limit of 16 MiB'):
        read(content)


def test_a_file_of_lines_that_are_not_json_is_refused_at_its_first_faults(read):
    with pytest.raises(BadInput, match="line 1: this is not valid JSON") as refusal:
        read(b"not json at all\n" * 400_000)
    assert "The rest was not read" in str(refusal.value)


def test_a_predictions_other_keys_become_plain_json_up_to_a_depth():
    row = {
        "instance_id": "a",
        "model_patch": "",
        "n": 7,
        "day": date(2024, 5, 1),
        "odd": ["\ud83d", math.nan],
    }
    [found] = checked_predictions([("row 1", row)], "predictions")
    assert json.loads(found.own_keys) == {"n": 7, "day": "2024-05-01", "odd": ["?", None]}
    with pytest.raises(BadInput, match="more than 50 levels"):
        checked_predictions([("row 1", row | {"deep": json.loads("[" * 60 + "]" * 60)})], "predictions")
