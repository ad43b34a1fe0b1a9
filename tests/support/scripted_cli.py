"""The real command line and real checkouts, on a scripted sandbox. Run it as a module, or call `main`."""

import contextlib
import logging
import sys
from unittest import mock

from heragent.agents.ports.graph import Graphs
from heragent.agents.ports.sandbox import Sandbox
from heragent.runtime.batch import batch
from heragent.runtime.cli import console
from heragent.runtime.cli import main as cli

from support.scripted import EmptyGraphs, ScriptedSandbox, repaired, roster_for


def main(arguments, sandbox=None):
    """Returns the exit code."""
    scenario, usual = repaired(), batch.open_ports
    sandbox = sandbox or ScriptedSandbox(scenario.behave)

    @contextlib.asynccontextmanager
    async def open_ports(*given, **more):
        async with usual(*given, **more) as ports:
            yield ports | {Sandbox: sandbox, Graphs: EmptyGraphs()}

    with (
        mock.patch.multiple(batch, open_ports=open_ports, built_in=lambda: roster_for(scenario)),
        # The command sets these for the rest of its process.
        mock.patch.dict(vars(logging.getLogger("heragent"))),
        mock.patch.dict(vars(console)),
        mock.patch("sys.argv", ["heragent", *map(str, arguments)]),
    ):
        try:
            cli.main()
        except SystemExit as ending:
            return ending.code or 0
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
