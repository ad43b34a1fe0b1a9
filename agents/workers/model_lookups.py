"""Answers the model's questions about the repository and the web."""

from typing import cast

import anyio.to_thread

from ...events.models import LookupAnswered, LookupRequested, SearchRequested, SurveyRequested
from ...projections.run import Run
from ..context import Context
from ..ports.graph import Graphs, QueryKind
from ..ports.search import Search, SearchFailed
from ..reading.repository import Repository
from ..roster import worker
from ..setup.proposing.model.prompting import SECTION_BREAK
from ..setup.proposing.model.survey import Section, of_hits, questions, readings
from .checkouts import open_tree

MAX_HITS = 40
MAX_PASSAGES = 4
MAX_SECTION_CHARACTERS = 12_000
MAX_PAGE_CHARACTERS = 2000


@worker(SurveyRequested)
async def survey(context: Context[Run], request: SurveyRequested) -> LookupAnswered:
    repo, graphs = await _indexed(context)
    sections = await anyio.to_thread.run_sync(list, readings(repo, request.topic, request.error))
    for title, kind, text in questions(request.topic, request.error):
        limit = MAX_PASSAGES if kind == "search" else MAX_HITS
        sections.append(of_hits(title, await graphs.query(repo.checkout.tree, kind, text, limit)))
    return _answer(context, sections)


@worker(LookupRequested)
async def query_graph(context: Context[Run], request: LookupRequested) -> LookupAnswered:
    repo, graphs = await _indexed(context)
    kind = cast("QueryKind", request.kind)
    text = request.query.removeprefix("/app/") if kind != "search" else request.query
    return _answer(context, [of_hits(kind, await graphs.query(repo.checkout.tree, kind, text, MAX_HITS))])


@worker(SearchRequested, resumable=False)
async def search_web(context: Context[Run], request: SearchRequested) -> LookupAnswered:
    settings = context.run.settings.model
    try:
        if settings is None or settings.web_search is None:
            raise SearchFailed("this fork has no web search")
        pages = await context.port(Search).search(request.query)
    except SearchFailed as error:
        return _answer(context, [Section("The search failed", str(error))])
    found = [Section(page.url, f"{page.title}\n{page.content}", (page.url[:500],)) for page in pages]
    return _answer(context, found, MAX_PAGE_CHARACTERS)


async def _indexed(context: Context[Run]) -> tuple[Repository, Graphs]:
    run, graphs = context.run, context.port(Graphs)
    assert run.checkout
    tree = await open_tree(context)
    await graphs.index(run.checkout.tree, tree)
    return Repository(tree, run.checkout, run.root), graphs


def _answer(
    context: Context[Run], sections: list[Section], limit: int = MAX_SECTION_CHARACTERS
) -> LookupAnswered:
    texts = (f"# {each.title}\n{each.text}".replace("\f", "") for each in sections if each.text.strip())
    # Masked before the cut, which could otherwise leave half a secret that no mask would know.
    kept = (context.masker.mask(text.encode(errors="replace")).decode()[:limit] for text in texts)
    result = SECTION_BREAK.join(kept) or "Nothing was found."
    sources = dict.fromkeys(source for each in sections for source in each.sources)
    return LookupAnswered(result=context.store(result.encode()), sources=tuple(sources))
