"""The distributions that a project names outside its manifests, as in its docs or its examples."""

import re

from ..repository import Repository, once
from .environments import conda_environment
from .requirements import from_registry, name_of, requirements_file

MAX_FILES = 2000
_LIST = re.compile(r"(^|/)[\w.-]*requirements[\w./-]*\.(txt|in)$")
_MAY_TELL = re.compile(r"\.(md|rst|py|sh|ya?ml|toml|ini|cfg|ipynb)$|(^|/)(Dockerfile|Makefile)[\w.-]*$")
_COMMAND = re.compile(
    r"\bpip3? install ([^\n`;&|#]+?)(?= (?:and|or|to|for|if|in|with|before|first) |[\n`;&|#]|$)"
)


@once
def mentioned(repo: Repository) -> frozenset[str]:
    """Returns canonical names. Some are stray words, so they only bear out a name that an import suggests."""
    lists = (requirements_file(repo, path).lines for path in repo.paths if _LIST.search(path))
    lines = [*conda_environment(repo).pip, *(line for lines in lists for line in lines)]
    for path in sorted(filter(_MAY_TELL.search, repo.paths), key=lambda path: path.count("/"))[:MAX_FILES]:
        for words in _COMMAND.findall(repo.text(path)):
            # What follows an option such as -r or -e is a file or a folder.
            lines += re.sub(r"""["',]|\.?\\n.*|\.$|(?<!\S)-[rec] *\S+""", " ", words).split()
    return frozenset(name_of(line) for line in lines if from_registry(line)) - {""}
