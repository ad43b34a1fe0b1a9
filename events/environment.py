"""The environment: the value in which a set-up ends, and from which every other kind of run starts."""

import msgspec

from .base import Blob, Outcome, Request, Value
from .blobs import Load, Store
from .errors import BadInput
from .values import Check, Checkout, Image, Reached, Step, Target
from .wire import named

VERSION = 1


class Site(Value, frozen=True, kw_only=True):
    """A site is what a script's steps start from. With the steps, it decides the key of every snapshot."""

    target: Target
    checkout: Checkout
    image: Image
    root: str  # This is the project's folder inside the tree.
    day: str  # The set-up began on this day.


class Environment(Site, frozen=True, kw_only=True):
    """An environment is all that it takes to make a set-up's containers again.

    It names nothing else in the log.
    """

    version: int = VERSION
    level: Reached = "none"
    steps: tuple[Step, ...]
    passed: int  # This many of the steps passed.
    # These are the project's own suites, less any that passed with its code disabled.
    suites: tuple[Check, ...] = ()
    suite_seconds: float = 0  # The slowest suite took this long.
    disable: str = ""  # This command switches the project's own code off, for a negative control.
    plan: str = ""  # The steps were rendered from this plan, which is JSON.
    pins: str = ""  # This lists what was installed, as installed.txt does.
    # These are the scripts as they were certified, by file name.
    scripts: dict[str, str] = msgspec.field(default_factory=dict[str, str])

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def passed_steps(self) -> tuple[Step, ...]:
        return self.steps[: self.passed]

    def stored(self, store: Store) -> "StoredEnvironment":
        value = store(msgspec.json.encode(self))
        return StoredEnvironment(
            name=self.name, image=self.image, root=self.root, suites=self.suites, value=value
        )


class StoredEnvironment(Value, frozen=True, kw_only=True):
    """This names an environment by its hash, with the little that deciders need of it."""

    name: str  # The run of this project made the environment.
    image: Image
    root: str
    suites: tuple[Check, ...]
    value: Blob

    def load(self, load: Load) -> Environment:
        environment = msgspec.json.decode(load(self.value), type=Environment)
        if environment.version > VERSION:
            raise BadInput(f"the environment of {self.name} is of a later release. Upgrade HerAgent.")
        return environment


@named("environment.requested")
class EnvironmentRequested(Request, frozen=True, kw_only=True):
    """Asks for the set-up as it stands, as a value."""


@named("environment.stored")
class EnvironmentStored(Outcome, frozen=True, kw_only=True):
    environment: StoredEnvironment


@named("environment.wanted")
class EnvironmentWanted(Request, frozen=True, kw_only=True):
    """Asks for the files and the base image of an environment that another run made."""


@named("environment.opened")
class EnvironmentOpened(Outcome, frozen=True, kw_only=True):
    # This is the recorded image or, on a machine that lacks it, that machine's image of the same name.
    image: Image
