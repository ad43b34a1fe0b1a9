"""Repairs for a dependency that is installed, but in a version that the code was not written for."""

import datetime
import re
from collections.abc import Iterator

from .....events.values import Remedy
from ....reading.python.distributions import distribution_for
from ....reading.python.layout import local_names
from ....reading.repository import Repository
from ...ecosystem import Failure
from . import recipe
from .amendments import add_requirements, found_in
from .install_remedies import without_date
from .interpreter import commit_day
from .needs import declared_as

# Breaks that many projects met, and the last versions before them.
KNOWN_BREAKS = {
    r"numpy\.dtype size changed|compiled using NumPy 1\.x|was removed in the NumPy 2": "numpy<2",
    r"module 'numpy' has no attribute '(float|int|bool|object|str)'": "numpy<1.24",
    r"No module named 'pkg_resources'|pkg_resources is deprecated": "setuptools<67.5",
    r"`BaseSettings` has been moved|PydanticUserError": "pydantic<2",
    r"Descriptors cannot (not )?be created directly": "protobuf<3.21",
    r"cannot import name 'soft_unicode'": "markupsafe<2.1",
    r"cannot import name 'url_(quote|encode|decode)' from 'werkzeug": "werkzeug<3",
    r"cannot import name '(escape|Markup|contextfilter)' from 'jinja2'": "jinja2<3.1",
    r"__init__\(\) got an unexpected keyword argument '(proxies|app)'": "httpx<0.28",
    r"unexpected keyword argument 'mix_stderr'": "click<8.2",
    r"cannot import name 'cached_download'": "huggingface-hub<0.26",
    r"No module named 'moviepy\.editor'": "moviepy<2",
    r"APIRemovedInV1|No module named 'openai\.error'": "openai<1",
    r"'CallSpec2' object has no attribute 'funcargs'": "pytest<8",
    r"module 'bcrypt' has no attribute '__about__'": "bcrypt<4.1",
    r"lxml\.html\.clean module is now a separate project": "lxml-html-clean",
}
_CHANGED = r"cannot import name '\w+' from '(\w+)|module '(\w+)[\w.]*' has no attribute"


def drift_remedies(repo: Repository, failure: Failure, text: str, missing: list[str]) -> Iterator[Remedy]:
    for pattern, line in KNOWN_BREAKS.items():
        if re.search(pattern, text):
            yield add_requirements(repo, failure, [line], f"the code needs {line}")
    if failure.passed:
        return
    modules = [first or second for first, second in re.findall(_CHANGED, text)]
    modules += [module.partition(".")[0] for module in missing if "." in module]
    names = [
        name
        for module in dict.fromkeys(modules)
        if module not in local_names(repo) and (name := distribution_for(module))
    ]
    day = commit_day(repo) or datetime.date.max
    for name in names[:2]:
        line = declared_as(repo, name)
        for years in (1, 2) if day != datetime.date.max else ():
            earlier = day - datetime.timedelta(days=365 * years)
            options = f"--reinstall-package {name} --exclude-newer-package {name}={earlier}"
            yield add_requirements(
                repo, failure, [line], f"the code was written for an older {name}", options=options
            )
        options = f"--upgrade-package {name} --exclude-newer-package {name}=false"
        yield add_requirements(
            repo, failure, [line], f"the code was written for a newer {name}", options=options
        )
    step = failure.step_named(recipe.STEP)
    if (
        step
        and recipe.AS_OF in step.env
        and recipe.LOCKED not in step.command
        and (names or found_in(text, r"pluggy\S*Error"))
    ):
        yield without_date(step, "the versions of the commit's date do not work together")
