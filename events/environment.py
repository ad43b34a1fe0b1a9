"""The environment: the value in which a set-up ends, and from which every other kind of run starts."""

import msgspec

from .base import Blob, Outcome, Request, Value
from .blobs import Load, Store
from .errors import BadInput
from .values import Check, Checkout, Image, Reached, Step, Target
from .wire import named

VERSION = 1


class Site(Value, frozen=True, kw_only=True):
    """What a script's steps start from. With the steps, it decides the key of every snapshot."""

    target: Target
    checkout: Checkout
    image: Image
    root: str  # The project's folder inside the tree.
    day: str  # On which the set-up began.


class Environment(Site, frozen=True, kw_only=True):
    """All that it takes to make a set-up's containers again. It names nothing else in the log."""

    version: int = VERSION
    level: Reached = "none"
    steps: tuple[Step, ...]
    passed: int  # How many of the steps passed.
    suites: tuple[Check, ...] = ()  # The project's own, less any that passed with its code disabled.
    suite_seconds: float = 0  # The longest that one of them took.
    disable: str = ""  # Switches the project's own code off, for a negative control.
    plan: str = ""  # JSON: what the steps were rendered from.
    pins: str = ""  # What was installed, as in installed.txt.
    scripts: dict[str, str] = msgspec.field(default_factory=dict[str, str])  # As certified, by file name.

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
    """An environment by its hash, with the little that deciders need of it."""

    name: str  # The project whose run made it.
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
    image: Image  # The recorded one or, on a machine that lacks it, that machine's of the same name.
