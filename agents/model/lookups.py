"""Answers the model's questions about the repository and the web."""

from typing import cast

import anyio.to_thread

from ...events.models import LookupAnswered, LookupRequested, SearchRequested, SurveyRequested
from ...projections.state import RunState
from ..context import Context
from ..execution.checkouts import open_tree
from ..ports.graph import Graphs, QueryKind
from ..ports.search import Search, SearchFailed
from ..reading.repository import Repository
from ..roster import EVERY_RUN
from .prompting import SECTION_BREAK
from .survey import Section, of_hits, questions, readings

MAX_HITS = 40
MAX_PASSAGES = 4
MAX_SECTION_CHARACTERS = 12_000
MAX_PAGE_CHARACTERS = 2000


@EVERY_RUN.worker(SurveyRequested)
async def survey(context: Context[RunState], request: SurveyRequested) -> LookupAnswered:
    repo, graphs = await _indexed(context)
    sections = await anyio.to_thread.run_sync(list, readings(repo, request.topic, request.error))
    for title, kind, text in questions(request.topic, request.error):
        limit = MAX_PASSAGES if kind == "search" else MAX_HITS
        sections.append(of_hits(title, await graphs.query(repo.checkout.tree, kind, text, limit)))
    return _answer(context, sections)


@EVERY_RUN.worker(LookupRequested)
async def query_graph(context: Context[RunState], request: LookupRequested) -> LookupAnswered:
    repo, graphs = await _indexed(context)
    kind = cast("QueryKind", request.kind)
    text = request.query.removeprefix("/app/") if kind != "search" else request.query
    return _answer(context, [of_hits(kind, await graphs.query(repo.checkout.tree, kind, text, MAX_HITS))])


@EVERY_RUN.worker(SearchRequested, resumable=False)
async def search_web(context: Context[RunState], request: SearchRequested) -> LookupAnswered:
    settings = context.run.settings.model
    try:
        if settings is None or settings.web_search is None:
            raise SearchFailed("this fork has no web search")
        pages = await context.port(Search).search(request.query)
    except SearchFailed as error:
        return _answer(context, [Section("The search failed", str(error))])
    found = [Section(page.url, f"{page.title}\n{page.content}", (page.url[:500],)) for page in pages]
    return _answer(context, found, MAX_PAGE_CHARACTERS)


async def _indexed(context: Context[RunState]) -> tuple[Repository, Graphs]:
    run, graphs = context.run, context.port(Graphs)
    assert run.checkout
    tree = await open_tree(context)
    await graphs.index(run.checkout.tree, tree)
    return Repository(tree, run.checkout, run.root), graphs


def _answer(
    context: Context[RunState], sections: list[Section], limit: int = MAX_SECTION_CHARACTERS
) -> LookupAnswered:
    texts = (f"# {each.title}\n{each.text}".replace("\f", "") for each in sections if each.text.strip())
    # The text is masked first, since the cut could leave half a secret that no mask would know.
    kept = (context.masker.mask(text.encode(errors="replace")).decode()[:limit] for text in texts)
    result = SECTION_BREAK.join(kept) or "Nothing was found."
    sources = dict.fromkeys(source for each in sections for source in each.sources)
    return LookupAnswered(result=context.store(result.encode()), sources=tuple(sources))
