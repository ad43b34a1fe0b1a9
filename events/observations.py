"""What a built container says when it is asked. An observation guides proposals, and proves nothing."""

from .base import Value


class FoundProgram(Value, frozen=True, kw_only=True):
    name: str  # With its subcommand, if the help is that of one.
    command: str
    help: str = ""


class Answer(Value, frozen=True, kw_only=True):
    """A server's reply with a status of success and a body."""

    port: int
    route: str
    shows_input: bool = False


class Launch(Value, frozen=True, kw_only=True):
    """What came of starting one call."""

    key: str
    status: int | None = None  # None if it had to be stopped.
    output: str = ""
    ports: tuple[int, ...] = ()
    answers: tuple[Answer, ...] = ()


class Observation(Value, frozen=True, kw_only=True):
    programs: tuple[FoundProgram, ...] = ()
    libraries: tuple[str, ...] = ()
    launches: tuple[Launch, ...] = ()
