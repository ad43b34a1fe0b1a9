"""The user's own checks, which take the place of the mined ones and are judged by the same rules."""

from collections.abc import Sequence

from ....events.run import RunSettings
from ....events.values import Check, Source


def with_user_checks(mined: Sequence[Check], settings: RunSettings) -> tuple[Check, ...]:
    checks = list(mined)
    # The services that the mined suite needs are as much needed by the user's.
    services = next((check.before for check in mined if check.kind == "unit"), "")
    if settings.test_command:
        source = Source(author="user", note="--test-command")
        own = Check(
            name="user",
            kind="unit",
            command=settings.test_command,
            source=source,
            report="auto",
            before=services,
        )
        checks = [check for check in checks if check.kind != "unit"] + [own]
    if settings.run_command:
        # Its exit status is the stated expectation, as for an end-to-end suite.
        source = Source(author="user", note="--run-command")
        own = Check(
            name="user", kind="integration", command=settings.run_command, source=source, before=services
        )
        checks = [check for check in checks if check.level != "runnable"] + [own]
    return tuple(checks)
