"""Maven's project files."""

import posixpath
import re
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from ...events.errors import BadInput
from .repository import Repository, once
from .versions import in_range

MAX_MODULES = 300


class Pom(NamedTuple):
    folder: str
    root: Element
    properties: dict[str, str]  # With those of the files above it.

    @property
    def path(self) -> str:
        return posixpath.join(self.folder, "pom.xml")

    def values(self, query: str) -> list[str]:
        """Returns the texts of the elements that an ElementTree path finds, with properties filled in."""
        texts = [(element.text or "").strip() for element in self.root.findall(query)]
        for _ in range(4):
            texts = [
                re.sub(r"\$\{([^}]+)\}", lambda found: self.properties.get(found[1], found[0]), text[:500])
                for text in texts
            ]
        return [text for text in texts if text and "${" not in text]

    def value(self, query: str) -> str:
        return "".join(self.values(query)[:1])

    def uses(self, plugin: str) -> bool:
        return plugin in self.values("build/plugins/plugin/artifactId")


@once
def poms(repo: Repository, jdk: int = 0) -> list[Pom]:
    """Returns the POMs, the top's first.

    With a `jdk`, the modules of the profiles that it switches on count too.
    """
    found: dict[str, Pom] = {}
    waiting: list[tuple[str, dict[str, str]]] = [("", {})]
    while waiting and len(found) < MAX_MODULES:
        folder, inherited = waiting.pop(0)
        if folder in found or not repo.has(path := posixpath.join(folder, "pom.xml")):
            continue
        root = _parsed(repo, path)
        own = {each.tag: (each.text or "").strip() for each in root.findall("properties/*")}
        found[folder] = Pom(folder, root, inherited | own)
        active = [
            profile
            for profile in root.findall("profiles/profile")
            if profile.findtext("activation/activeByDefault", "").strip() == "true"
            or (
                jdk
                and re.match(r"[\[(]", wanted := profile.findtext("activation/jdk", ""))
                and in_range(wanted, jdk)
            )
        ]
        for module in (each for parent in (root, *active) for each in parent.findall("modules/module")):
            inner = posixpath.normpath(
                posixpath.join(folder, (module.text or "").strip().removesuffix("/pom.xml"))
            )
            waiting.append((inner, inherited | own))
    return list(found.values())


def _parsed(repo: Repository, path: str) -> Element:
    # Maven accepts HTML's entities, which XML does not define.
    text = re.sub(r"<\?xml[^>]*>|&(?!(?:lt|gt|amp|quot|apos);)[A-Za-z]+;", "", repo.text(path)).strip()
    try:
        root = ElementTree.fromstring(text)
    except (ParseError, ValueError) as error:
        raise BadInput(f"{posixpath.join(repo.root, path)} is not valid XML: {error}") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root
