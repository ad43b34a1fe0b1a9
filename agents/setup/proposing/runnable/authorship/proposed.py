"""The experiment on authorship, for a check that a model, an outside agent or a user has proposed.

Such a check is any bash, so nothing says beforehand what it starts or asks. It runs once more with the
tracers loaded, and its clients are given a proxy, `relay.sh`, which weighs each request as `ask.sh` does.
"""

import re

from msgspec.structs import replace

from ......events.values import Check
from ......projections.check_script import LISTENING, check_script
from .....reading.repository import Repository
from ...inlining import source_of
from . import is_named, tracers

_TRACING = """\
echo "$PWD" >"$TRACE_FOLDER/folder"
export TRACED_TREE=/app TRACE_FILE=$TRACE_FOLDER/trace
export PYTHONPATH=$TRACE_FOLDER/tracers${PYTHONPATH:+:$PYTHONPATH}
export NODE_OPTIONS="${NODE_OPTIONS:-} --require $TRACE_FOLDER/tracers/trace.cjs"
export RUBYOPT="${RUBYOPT:-} -r$TRACE_FOLDER/tracers/trace.rb"
export http_proxy=http://127.0.0.1:$RELAY_PORT no_proxy= NO_PROXY="""
# An HTTP server that the check names counts as stock unless some request is seen to get an answer of its own.
_PROBE = "curl -s -o /dev/null --max-time 60 http://localhost:{port}/no-such-route || true\n"


def ask_who_answered(check: Check, root: str, fixtures: str) -> Check:
    """Returns the question for a check. `fixtures` lists the ports that its negative control opened."""

    def traced(text: str) -> str:
        return text.replace("PYTHONPATH=", "PYTHONPATH=$TRACE_FOLDER/tracers:")

    server = check.server and replace(check.server, command=traced(check.server.command))
    probe = _PROBE.format(port=server.port or "$PORT") if server else ""
    before, command = f"{_TRACING}\n{traced(check.before)}", probe + traced(check.command)
    followed = replace(check, before=before, server=server, command=command)
    relay = [
        f"FIXTURES='{fixtures}'",
        LISTENING,
        *(source_of(__file__, name) for name in ("ask.sh", "relay.sh")),
    ]
    return Check(
        name=f"whose code answers {check.name}",
        kind=check.kind,
        command=source_of(__file__, "follow.sh"),
        source=check.source,
        outside=True,
        files={
            **tracers(),
            "check.sh": check_script(check.name, [followed], root, as_root=True),
            "accept.pl": source_of(__file__, "accept.pl"),
            "relay.sh": "\n".join(relay),
        },
    )


def stock_routes(repo: Repository, output: str) -> tuple[str, ...]:
    """Returns the routes that the check asked for, if the project's own code answered none of them."""
    findings: list[tuple[str, str]] = re.findall(r"(?m)^(own|named|stock)\t(\S+)$", output)
    if any(whose == "own" or (whose == "named" and is_named(repo, route)) for whose, route in findings):
        return ()
    routes = dict.fromkeys(route[:200] for _, route in findings)
    return tuple(route for route in routes if route != "/no-such-route" or len(routes) == 1)[:50]
