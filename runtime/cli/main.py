"""The `heragent` command. It imports only the subcommand that is asked for, so that it starts at once."""

import importlib
import operator
import re
import sys
from pathlib import Path

import click

from ...events.errors import BadInput, HerAgentError, first_of
from .streams import ending_with_its_reader, write

_COMMANDS = Path(__file__).with_name("commands")
BELOW_REQUIREMENT, BAD_INPUT, INFRASTRUCTURE, INTERRUPTED = 1, 2, 3, 130


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with ending_with_its_reader():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with ending_with_its_reader():
            return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(path.stem for path in _COMMANDS.glob("[a-z]*.py"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__package__}.commands.{cmd_name}").command
        if not any(option.name == "debug" for option in command.params):
            command.params.append(_debug_option())
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Lists the commands.

        A module's docstring is its command's summary, and is read without importing it.
        """
        sources = {name: (_COMMANDS / f"{name}.py").read_text("utf-8") for name in self.list_commands(ctx)}
        with formatter.section("Commands"):
            formatter.write_dl([(name, re.split(r'"""|\n', text)[1]) for name, text in sources.items()])


def _debug_option() -> click.Option:
    return click.Option(["--debug"], is_flag=True, expose_value=False, help="Show tracebacks.")


@click.group(
    cls=_Commands,
    params=[_debug_option()],
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 110,
        "token_normalize_func": operator.methodcaller("replace", "_", "-"),
    },
)
@click.version_option(package_name="heragent")
def heragent() -> None:
    """Turns a repository into a short Docker set-up script, with proof of how far it gets."""


def main() -> None:
    try:
        sys.exit(heragent.main(prog_name="heragent", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(INTERRUPTED)
    except Exception as raised:
        if "--debug" in sys.argv:
            raise
        sys.exit(_report(first_of(raised)))


def _report(error: BaseException) -> int:
    from ...agents.observing.text import printable

    message = str(error)
    if not isinstance(error, HerAgentError | OSError):
        message = f"a bug in HerAgent: {type(error).__name__}: {error} (--debug shows where)"
    write(f"heragent: {printable(message)}", err=True)
    return BAD_INPUT if isinstance(error, BadInput) else INFRASTRUCTURE
