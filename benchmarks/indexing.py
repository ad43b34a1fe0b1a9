"""How long the knowledge graph takes to build, against bare tree-sitter parsing of the same files.

    python benchmarks/indexing.py [FOLDER] [--lines N] [--rounds N] [--json]

Exits 1 if indexing takes more than 3 times as long as parsing, or more than 500 MB. Linux only.
"""

import json
import multiprocessing
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import anyio
import click
import tree_sitter
from heragent.runtime.adapters.graph import contents
from heragent.runtime.adapters.graph.stores import GraphOptions, open_graphs
from heragent.runtime.adapters.graph.syntax import grammar

MAX_RATIO = 3
MAX_MEGABYTES = 500

# For each language: an import, and a function.
TEMPLATES = {
    ".py": (
        "from part{part} import file{file}\nimport {a}\n",
        'def {a}_{b}({c}, limit={n}):\n    """Return the {a} of each {b}."""\n    found = []\n'
        "    for item in {c}:\n        if item.{d} > limit:\n"
        '            found.append((item.{a}, "{b} {d}"))\n    return found\n\n\n',
    ),
    ".ts": (
        'import {{ {a} }} from "../part{part}/file{file}";\nimport {b} from "{b}";\n',
        "// Return the {a} of each {b}.\nexport function {a}_{b}({c}: Item[], limit = {n}) {{\n"
        "  const found = [];\n  for (const item of {c}) {{\n"
        '    if (item.{d} > limit) found.push([item.{a}, "{b} {d}"]);\n  }}\n  return found;\n}}\n\n',
    ),
    ".c": (
        '#include <stdio.h>\n#include "{a}.h"\n',
        "/* Count the {a} of each {b}. */\nint {a}_{b}(struct item *{c}) {{\n  int found = 0;\n"
        "  for (int i = 0; i < {n}; i++) {{\n"
        '    if ({c}[i].{d} > 0) found += printf("{b} {d} %d", i);\n  }}\n  return found;\n}}\n\n',
    ),
}


class Folder(NamedTuple):
    folder: Path
    paths: list[str]

    def read(self, path: str, limit: int) -> bytes:
        with (self.folder / path).open("rb") as file:
            return file.read(limit)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


def generate(folder: Path, lines: int) -> None:
    draw = random.Random(0)
    words = ["".join(draw.choices("bcdgklmprstvaeiou", k=draw.randint(6, 10))) for _ in range(20_000)]

    def fill(template: str) -> str:
        names = dict(zip("abcd", draw.choices(words, k=4), strict=True))
        other = draw.randrange(lines // 300 + 1)
        return template.format(**names, n=draw.randrange(1000), part=other // 50, file=other)

    written = number = 0
    while written < lines:
        suffix = list(TEMPLATES)[number % len(TEMPLATES)]
        imports, function = TEMPLATES[suffix]
        text = "".join(map(fill, [imports] * 4 + [function] * 32))
        path = folder / f"part{number // 50}" / f"file{number}{suffix}"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        written, number = written + text.count("\n"), number + 1


def sources(folder: Path, wanted: int) -> tuple[Folder, int]:
    """The first files that the graph parses whole, so that both sides parse the same lines."""
    tree, lines = Folder(folder, []), 0
    for path in (str(path.relative_to(folder)) for path in sorted(folder.rglob("*")) if path.is_file()):
        if lines < wanted and contents.language_of(path, "") and not contents.INSTALLED.search(path):
            text, remark = contents.read(tree, path)
            if not remark:
                tree.paths.append(path)
                lines += text.count("\n")
    return tree, lines


def now() -> Cost:
    return Cost(time.perf_counter(), sum(os.times()[:4]))  # Child processes that have ended count too.


def since(start: Cost) -> Cost:
    return Cost(*(after - before for after, before in zip(now(), start, strict=True)))


def parse(tree: Folder) -> Cost:
    """Nothing but parsing: the files are in memory and the parsers are made beforehand."""
    languages = [contents.language_of(path, "") or "" for path in tree.paths]
    parsers = {language: tree_sitter.Parser(grammar(language)) for language in set(languages)}
    files = [tree.read(path, -1) for path in tree.paths]
    start = now()
    for language, content in zip(languages, files, strict=True):
        parsers[language].parse(content)
    return since(start)


def index(tree: Folder) -> tuple[Cost, dict[str, int]]:
    async def build(home: Path) -> dict[str, int]:
        async with open_graphs(GraphOptions(home=home)) as graphs:
            size = await graphs.index("benchmark", tree)
        on_disk = sum(path.stat().st_size for path in home.rglob("*.db"))
        return {"nodes": size.nodes, "edges": size.edges, "disk_mb": on_disk >> 20}

    with tempfile.TemporaryDirectory() as home:
        start = now()
        facts = anyio.run(build, Path(home))
        cost = since(start)
    peaks = (resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return cost, facts | {"peak_mb": sum(peaks) >> 10}


def measure(tree: Folder, rounds: int) -> dict[str, float]:
    """Each side runs in a new process, turn about, and all of them on one core."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = [
            (pool.submit(parse, tree).result(), *pool.submit(index, tree).result()) for _ in range(rounds)
        ]
    medians = {
        "parse_cpu_seconds": [bare.cpu_seconds for bare, _, _ in runs],
        "index_cpu_seconds": [whole.cpu_seconds for _, whole, _ in runs],
        "cpu_ratio": [whole.cpu_seconds / max(bare.cpu_seconds, 0.01) for bare, whole, _ in runs],
        "wall_ratio": [whole.seconds / bare.seconds for bare, whole, _ in runs],
    }
    biggest = max((facts for _, _, facts in runs), key=lambda facts: facts["peak_mb"])
    return {name: round(statistics.median(values), 2) for name, values in medians.items()} | biggest


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--lines", type=click.IntRange(1), default=1_000_000, show_default=True)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option("--json", "as_json", is_flag=True)
def main(folder: Path | None, lines: int, rounds: int, as_json: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if folder is None:
            generate(Path(scratch), lines)
        tree, counted = sources(folder or Path(scratch), lines)
        if not counted:
            raise click.UsageError(f"{folder} holds no source in a language that the graph parses.")
        figures = {"files": len(tree.paths), "lines": counted} | measure(tree, rounds)
    table = "\n".join(f"{name:<18}{value:>12,}" for name, value in figures.items())
    click.echo(json.dumps(figures) if as_json else table)
    too_slow = max(figures["cpu_ratio"], figures["wall_ratio"]) > MAX_RATIO
    sys.exit(1 if too_slow or figures["peak_mb"] >= MAX_MEGABYTES else 0)


if __name__ == "__main__":
    main()
