"""What a built container says when it is asked. An observation guides proposals, and proves nothing."""

from .base import Value


class FoundProgram(Value, frozen=True, kw_only=True):
    name: str  # The name includes a subcommand, if the help is a subcommand's.
    command: str
    help: str = ""


class Answer(Value, frozen=True, kw_only=True):
    """An answer is a server's reply that has a status of success and a body."""

    port: int
    route: str
    shows_input: bool = False


class Launch(Value, frozen=True, kw_only=True):
    """A launch is what came of starting one call of a program."""

    key: str
    status: int | None = None  # The status is None if the program had to be stopped.
    output: str = ""
    ports: tuple[int, ...] = ()
    answers: tuple[Answer, ...] = ()


class Observation(Value, frozen=True, kw_only=True):
    programs: tuple[FoundProgram, ...] = ()
    libraries: tuple[str, ...] = ()
    launches: tuple[Launch, ...] = ()
