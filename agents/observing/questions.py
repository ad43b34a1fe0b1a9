"""Questions for a built container, as bash, and their answers as facts.

A question prints records: a line that starts with a mark and holds fields apart by tabs, and then text. The
text is the project's, so each of its lines is indented, and cannot pass for a record.
"""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...events.observations import Answer, FoundProgram, Launch, Observation
from ...events.values import Check, Source
from ...projections.check_script import LISTENING

MAX_PROGRAMS = 8
MAX_HELP_BYTES = 12_000
HELP_SECONDS = 15
LAUNCH_SECONDS = 10
SERVER_SECONDS = 60
ALL_LAUNCHES_SECONDS = 200
_MARK = "@@"
_SAY = f"""set +e +o pipefail
record() {{ local IFS=$'\\t'; printf '{_MARK}%s\\n' "$*"; }}
shown() {{ head -c "$1" | awk '{{ print " " $0 }}'; }}"""
_PROGRAM = f"""asked=()
library() {{ record library "$1"; }}
program() {{  # Its name, and the command that starts it.
  [[ ${{#asked[@]}} -lt {MAX_PROGRAMS} && " ${{asked[*]}} " != *" ${{1// /+}} "* ]] || return
  asked+=("${{1// /+}}")
  record program "$1" "$2"
  for option in --help -h; do
    timeout -k 1 {HELP_SECONDS} bash -c "exec env $2 $option" > help 2>&1 < /dev/null
    [ $? != 124 ] || return
    ! grep -aqiE 'usage|options|flags|commands' help || break
  done
  shown {MAX_HELP_BYTES} < help
}}"""
_LAUNCH = f"""{LISTENING}
others=$(listening)
opened() {{ listening | grep -vxF "${{others:-0}}"; }}
waits=0
launch() {{  # Its key, which names its folder; its time limit; the command; and the routes to ask for.
  [[ $SECONDS -lt {ALL_LAUNCHES_SECONDS} && ( $waits -lt 4 || $2 -gt {LAUNCH_SECONDS} ) ]] || return
  local start=$SECONDS status="" ports
  mkdir -p "$1" && touch output
  (cd "$1" && exec setsid bash -euo pipefail -c "$3") > output 2>&1 < /dev/null &
  local child=$!
  # A slow starter shows that it is alive by printing, so the limit is one of silence, up to three times over.
  until ports=$(opened) || ((SECONDS - start >= 3 * $2 || $(date +%s) - $(date +%s -r output) >= $2)); do
    kill -0 $child 2> /dev/null || {{ wait $child; status=$?; break; }}
    sleep 0.05
  done
  [ -z "$ports" ] || {{ sleep 2; ports=$(opened); }}  # It may open more than one.
  [ -n "$status$ports" ] || waits=$((waits + 1))
  record launch "$1" "$status" "${{ports//$'\\n'/ }}"
  tail -c 1500 output | shown 1500
  for port in $ports; do
    for route in "${{@:4}}"; do
      curl -fsSL --max-time 15 -o answer "http://localhost:$port$route" 2> /dev/null
      case $? in 0) ;; 22) continue ;; *) break ;; esac  # Any other error: this port speaks no HTTP.
      [ ! -s answer ] || record answer "$port" "$route" "$(grep -acF "$marker" answer)"
      rm -f answer
    done
  done
  kill -KILL -- -$child 2> /dev/null
  wait $child 2> /dev/null
  others=$(listening)
}}"""


class Start(NamedTuple):
    """A call to try. It may end by itself, or turn out to be a server."""

    key: str  # Letters and digits.
    command: str
    files: dict[str, str]
    routes: Sequence[str]
    is_slow: bool = False  # It is likely to be a server, and those take their time to start.


def ask_for_programs(declared: Iterable[tuple[str, str]], discovery: str, name: str) -> Check:
    """`discovery` is bash that calls `program NAME COMMAND` and `library PATH` for what the build made."""
    lines = [f"program {shlex.join(program)}" for program in declared]
    return _question(name, [_PROGRAM, *lines, discovery], {})


def ask_what_happens(starts: Sequence[Start], marker: str, services: str) -> Check:
    """Each call is started, and stopped as soon as it has answered on a port or has had its time."""
    files = {posixpath.join(start.key, path): text for start in starts for path, text in start.files.items()}
    lines = [
        f"launch {start.key} {SERVER_SECONDS if start.is_slow else LAUNCH_SECONDS} "
        + shlex.join([start.command, *start.routes])
        for start in starts
    ]
    return _question("what each call does", [_LAUNCH, f"marker={marker}", *lines], files, services)


def _question(name: str, parts: list[str], files: dict[str, str], before: str = "") -> Check:
    """It runs just as a check would, so that what it finds holds for the checks."""
    command = "\n".join([_SAY, *parts, "exit 0"])
    source = Source(note="observation")
    return Check(
        name=name,
        kind="integration",
        command=command,
        source=source,
        outside=True,
        files=files,
        before=before,
    )


def observation_in(output: str) -> Observation:
    programs: list[FoundProgram] = []
    libraries: list[str] = []
    launches: list[Launch] = []
    answers: dict[str, list[Answer]] = {}
    for fields, text in _records(output):
        match fields:
            case ["program", name, command]:
                programs.append(FoundProgram(name=name, command=command, help=text))
            case ["library", path]:
                libraries.append(path)
            case ["launch", key, status, ports] if re.fullmatch(r"[\d ]*", status + ports):
                numbers = tuple(map(int, ports.split()))
                launches.append(
                    Launch(key=key, status=int(status) if status else None, output=text, ports=numbers)
                )
            case ["answer", port, route, marks] if launches and port.isdigit():
                found = Answer(port=int(port), route=route, shows_input=marks != "0")
                answers.setdefault(launches[-1].key, []).append(found)
            case _:
                pass
    answered = (replace(launch, answers=tuple(answers.get(launch.key, ()))) for launch in launches)
    return Observation(programs=tuple(programs), libraries=tuple(libraries), launches=tuple(answered))


def summary(seen: Observation) -> str:
    ports = sorted({port for launch in seen.launches for port in launch.ports})
    parts = {
        "programs": ", ".join(program.name for program in seen.programs),
        "libraries": ", ".join(map(posixpath.basename, seen.libraries)),
        "calls that exit 0": seen.launches
        and f"{sum(one.status == 0 for one in seen.launches)} of {len(seen.launches)}",
        "ports": ", ".join(map(str, ports)),
    }
    return (
        "; ".join(f"{title}: {found}" for title, found in parts.items() if found)[:300] or "nothing was found"
    )


def _records(output: str) -> Iterator[tuple[list[str], str]]:
    for record in re.split(rf"(?m)^{_MARK}", output)[1:]:
        head, *rest = record.split("\n")
        yield head.split("\t"), "\n".join(line[1:] for line in rest).strip("\n")
