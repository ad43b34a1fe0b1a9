import argparse
import sys
from pathlib import Path

from . import chart, commonest


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Show the commonest words of a text as a bar chart.")
    parser.add_argument("files", nargs="*", type=Path, help="standard input if there are none")
    parser.add_argument("--top", type=int, default=10, help="how many words to show")
    options = parser.parse_args(arguments)
    texts = [file.read_text(encoding="utf-8") for file in options.files] or [sys.stdin.read()]
    print(chart(commonest(" ".join(texts), options.top)), end="")
