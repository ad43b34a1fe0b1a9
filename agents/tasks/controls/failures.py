"""The last resort: a plain failure as a test's first statement."""

import re
from random import Random

from .assertions import Change, Strength
from .finding import Test
from .languages import PYTHON, C
from .syntax import Edit, Source, bare
from .values import word


def _failure(source: Source, test: Test, random: Random) -> str:
    for pattern, form in source.language.failures:
        found = re.search(pattern, test.heading) or (
            "include" in pattern and re.search(pattern, source.whole)
        )
        if found:
            return form.format(word=word(random), status=random.randint(1, 9), **found.groupdict())
    raise AssertionError("The last row of a language's failures matches every test.")


def plain_failure(source: Source, test: Test, random: Random) -> Change | None:
    failure, body = _failure(source, test, random), test.body
    statements = source.statements(body)
    if source.language is PYTHON:
        # A docstring may be part of a test's name, and nothing may come before an import from `__future__`.
        code = [each for each in statements if bare(each).type not in ("string", "future_import_statement")]
        if not code:
            return None
        if any(
            each.type in ("block", "function_definition", "class_definition") for each in code[0].children
        ):
            # No statement can share a line with a compound one, so the failure takes the body's place.
            edits = (source.overwrite(code[0].start_byte, code[-1].end_byte, failure.rstrip(";")),)
        else:
            edits = source.before(code[0], failure)
    elif source.language is C:
        # C89 allows declarations only at the start of a block.
        start, end = body.start_byte + 1, body.end_byte
        edits = (Edit(start, start, f" {failure} {{"), Edit(end, end, " }"))
    elif source.text(body).startswith("{") and body.type in (
        "block",
        "compound_statement",
        "statement_block",
    ):
        edits = (Edit(body.start_byte + 1, body.start_byte + 1, f" {failure}"),)
    elif statements:
        edits = source.before(statements[0], failure)
    else:
        return None
    return Change(Strength.PLAIN_FAILURE, edits)
