import pytest
from heragent.agents.observing.text import printable, readable


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("héllo\tworld\n".encode(), "héllo\tworld\n"),
        (b"a\xffb\x00c\xc3", "a\ufffdb\ufffdc\ufffd"),
        (b"\x1b[1;31merror\x1b[0m\x1b(B: x", "error: x"),
        (b"\x1b]0;title\x07\x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\", "link"),
        (b"\x1b]0;never closed\nerror: kept\x07", "0;never closed\nerror: kept"),
        (b" 10%\r 50%\r100%\r\ndone\r\n", "100%\ndone\n"),
        (b"1/2\x1b[2K\x1b[1G2/2\n", "2/2\n"),
        (b"error: x\r     \r\n", "error: x\n"),
        (b"b\x08bo\x08old", "bold"),
    ],
)
def test_output_reads_as_a_terminal_would_leave_it(data, text):
    assert readable(data) == text


def test_control_and_direction_characters_are_shown_not_obeyed():
    assert printable("a\x1b[2J\r\x9b\u202eb\udcff") == r"a\x1b[2J\r\x9b\u202eb\udcff"


def test_ordinary_text_is_printed_as_it_is():
    assert printable("né\t日本語 \\n\n") == "né\t日本語 \\n\n"
