"""Checks for calls whose output the docs do not show. Each proves that the result depends on the input."""

import re
import shlex
from collections.abc import Iterator, Sequence

from ....events.values import Check, Expectation, Source
from ...reading.docs import doc_files
from ...reading.repository import Repository
from ..ecosystem import Program
from .invocations import Invocation, bounded
from .placeholders import Filled, filled
from .samples import FILE_NAME, MARKER, SAMPLES, extension, readme, subject
from .shown import COMPLAINT

# Alternating the inputs keeps a clock or a random greeting from passing for a dependence on them.
_EXPERIMENT = """\
export LC_COLLATE=C
observe() {{  # What the program prints and writes when given the input in folder $1.
  rm -rf work && cp -a "$1" work && cd work
  {call} 2>> ../messages || {{ cat "../$run" ../messages >&2; exit 1; }}
  find . -type f | sort | while read -r file; do
    if cmp -s "$file" "../$1/$file"; then continue; fi
    if [ -f "../$1/$file" ]; then old=../$1/$file; else old=/dev/null; fi
    comm -13 <(sort "$old") <(sort "$file") > ../new  # Lines that were there already show nothing.
    echo "wrote $file: $(cksum < ../new) $(grep -aom1 {marker} ../new)"
  done
  cd ..
}}
for run in first.1 other.1 first.2 other.2; do observe "${{run%.*}}" > "$run" < /dev/null; done
head -c 1500 first.1 messages | cat -v"""
_DEPENDS_ON_INPUT = (
    f"test -s first.1 && ! grep -aEiq '{COMPLAINT}' first.1 messages && "
    f"{{ grep -aq {MARKER} first.1 || "
    "{ cmp -s first.1 first.2 && cmp -s other.1 other.2 && ! cmp -s first.1 other.1; }; }"
)
_CONFIRMS = {"-y", "--yes", "--no-input", "--non-interactive", "--batch"}
_GENERATES = re.compile(r"-{0,2}(gen(erate)?-?\w*|keygen|new|create|scaffold|startproject)")


def experiment_checks(repo: Repository, calls: Sequence[Invocation]) -> Iterator[Check]:
    """One for each subcommand and type of input, in its plainest documented form."""
    best: dict[tuple[str, str, str], tuple[tuple[bool, int], Check]] = {}
    for call in calls:
        if call.is_work and (given := filled(repo, call, _subject(repo, call.program, calls))):
            words = given.arguments.split()
            key = (
                call.program.name,
                words[0] if words[0].isalpha() and words[0] in call.words else "",
                extension(given.path),
            )
            rank = _CONFIRMS.isdisjoint(words), sum(word.startswith("-") for word in words)
            if key not in best or rank < best[key][0]:
                best[key] = rank, _experiment(call.program, given, call.line.source)
    return (check for _, check in best.values())


def guessed_checks(repo: Repository, program: Program, calls: Sequence[Invocation]) -> Iterator[Check]:
    """The two usual ways to hand a program a file. The proof is as strict as for a documented call."""
    kind = _subject(repo, program, calls)
    for arguments in (f"sample.{kind}", f"< sample.{kind}"):
        given = Filled(arguments=arguments, path=f"sample.{kind}", text=SAMPLES[kind], others={})
        yield _experiment(program, given, program.source)


def round_trip_checks(repo: Repository, program: Program) -> Iterator[Check]:
    """A compressor or encoder with a documented way back must give the input again."""
    if not re.search(r"(?i)compress|encod", readme(repo)[:1500]):
        return
    for path in doc_files(repo)[:20]:
        text = repo.text(path).replace("\\-", "-")
        found = re.search(r"(?i)(?<![\w-])(-d)\b\W{1,12}(de(compress|code))|(--de(compress|code))\b", text)
        if found and program.name in text:
            yield Check(
                name=f"{program.name} round trip",
                kind="cli",
                command=f"{program.command} < original > packed\n"
                f"{program.command} {found[1] or found[4]} < packed > restored\n"
                "wc -c original packed restored",
                source=Source(path=path, line=text.count("\n", 0, found.start()) + 1, note="docs"),
                expect=Expectation(
                    effect="test -s packed && ! cmp -s original packed && cmp -s original restored"
                ),
                outside=True,
                files={"original": SAMPLES["txt"] * 20},
            )
            return


def generator_checks(calls: Sequence[Invocation]) -> Iterator[Check]:
    """A documented call that makes the file or project that it names, such as a key or a scaffold."""
    for call in calls:
        words = call.words
        if not call.is_work or len(words) < 2 or call.feed or call.rest or not _GENERATES.fullmatch(words[0]):
            continue
        is_named = FILE_NAME.fullmatch(words[-1]) or re.fullmatch(r"[a-z][\w-]*", words[-1])
        if is_named and all(
            re.fullmatch(r"[\w.=-]+", word) and not re.search("conf|settings", word) for word in words
        ):
            made = f"find {words[-1]} -type f -size +63c"
            yield Check(
                name=f"{call.program.name} makes {words[-1]}",
                kind="cli",
                command=f"{call.text} < /dev/null\n{made} -printf 'made %p, %s bytes\\n'",
                source=call.line.source,
                expect=Expectation(effect=f'test -e {words[-1]} && test -n "$({made})"'),
                outside=True,
            )


def _subject(repo: Repository, program: Program, calls: Sequence[Invocation]) -> str:
    def first_file(call: Invocation) -> str:
        words = call.words
        pairs = zip(["", *words], words, strict=False)
        return next(
            (word for before, word in pairs if extension(word) and not re.match(r"-(?!i$|-input)", before)),
            "",
        )

    key = ("subject", program.name)
    if key not in repo.remembered:
        repo.remembered[key] = subject(repo, [first_file(call) for call in calls if call.program == program])
    return repo.remembered[key]


def _experiment(program: Program, given: Filled, source: Source) -> Check:
    files = {f"{folder}/{path}": text for folder in ("first", "other") for path, text in given.others.items()}
    files |= {f"first/{given.path}": given.text, f"other/{given.path}": given.text.replace(MARKER, "fern")}

    return Check(
        name=f"{program.name} {given.arguments}",
        kind="cli",
        command=_EXPERIMENT.format(
            call=f"{bounded(program, 25)} {given.arguments}", marker=shlex.quote(MARKER)
        ),
        source=source,
        expect=Expectation(effect=_DEPENDS_ON_INPUT),
        outside=True,
        files=files,
    )
