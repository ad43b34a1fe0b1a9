import contextlib
import random

from heragent.runtime.inputs.text import decode, numbered_lines

LINES = ("GITHUB_TOKEN=ghp_a1B2c3D4e5F6\n", "a/b v1\n", "K=x7$%^&*!!\n", "It is wrong.\n", "\n")
LETTERS = (*"éèñüßÅ€“—…°Ã→✓ąα", "日本語", "👩\u200d💻", "Ошибка", "─" * 20)


def test_text_reads_the_same_in_every_encoding_however_short_or_odd_it_is():
    chance = random.Random(1)
    for _ in range(200):
        line = chance.choice(LINES) * chance.choice((1, 30))
        at = chance.randrange(len(line))
        text = line[:at] + chance.choice(LETTERS) + line[at:]
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"):
            with contextlib.suppress(UnicodeEncodeError):
                assert decode(text.encode(encoding), "file") == text, encoding


def test_lines_keep_their_numbers_and_indents_with_any_line_ends():
    found = numbered_lines("a\r\n \r\n\tb\r\ufeffc\u2028d\n\n")
    assert list(found) == [(1, "a"), (3, "\tb"), (4, "c\u2028d")]
