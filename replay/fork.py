"""Prepares a fork: a copy of a run's first events under a new id, and the event at which it parts."""

from msgspec.structs import asdict, replace

from ..agents.kinds import rosters
from ..agents.setup.deciders.forking import objection_to
from ..events.blobs import Packed, pack
from ..events.chain import Chain, Row
from ..events.errors import BadInput
from ..events.masking import Masker
from ..events.reader import LogReader
from ..events.run import RunFinished, RunForked, RunSettings, RunStarted
from ..events.values import Step
from ..projections.kinds import OPENINGS, state_of
from ..projections.run import Run
from .edited_script import read_steps
from .integrity import blobs_in, rechained
from .redecide import opens_transaction
from .release import code_version, fingerprint

_OPENING = (RunStarted, *OPENINGS)  # These events are committed together.


class Prefix:
    """A prefix is a run's events to the end of the transaction that holds `at`, short of the run's last.

    Without `at`, it is as much as can be kept.
    """

    def __init__(self, log: LogReader, run_id: str, at: int | None) -> None:
        rows = list(log.rows(run_id))
        for before, row in zip([None, *rows], rows, strict=False):
            if not row.follows(before.hash if before else ""):
                raise BadInput(f"event {row.seq} of run {run_id} was altered. `heragent audit` says more.")
        records = list(log.records(run_id, until=rows[-1].position))
        # A log may end anywhere between transactions, and nowhere else.
        later = (record for record in records if not isinstance(record.event, _OPENING))
        ends = [record.seq - 1 for record in later if opens_transaction(record)] + [len(records)]
        finished = next((record.seq for record in records if isinstance(record.event, RunFinished)), None)
        ends = [end for end in ends if finished is None or end < finished]
        at = ends[-1] if at is None else at
        self.seq = next((end for end in ends if end >= at), ends[-1])
        self.rounding: str | None = None  # This says why `seq` is not `at`.
        if self.seq > at:
            self.rounding = f"event {at} was committed together with those up to {self.seq}"
        elif self.seq < at and finished:
            self.rounding = f"the run finishes in the transaction after event {self.seq}"
        elif self.seq < at:
            self.rounding = f"the run has only {self.seq} events so far"
        self.run = Run.of(records[: self.seq])
        self._whole = Run.of(records)
        self._rows = rows[: self.seq]
        self._log = log

    def steps_from(self, text: str, file: str) -> tuple[Step, ...]:
        """Returns the steps of the user's edit, which may start from any version of the parent's script."""
        known = [step for steps in (*self._whole.script.versions, self.run.script.steps) for step in steps]
        steps = read_steps(text, known, self.run.root, file)
        if reason := objection_to(self.run, steps):
            raise BadInput(f"{file} cannot be used at event {self.seq}: {reason}")
        return steps

    def parting(
        self, batch: str, settings: RunSettings, steps: tuple[Step, ...] | None, new_image: bool
    ) -> RunForked:
        """Returns the event with which the fork leaves its parent.

        With `new_image`, the image is prepared again even under the same name, since tags and files change.
        """
        old, new = asdict(self.run.settings), asdict(settings)
        changed = {name for name in new if new[name] != old[name]} - {"secrets"}
        return RunForked(
            parent=self.run.run_id,
            parent_head=self.run.head,
            batch=batch,
            # A list's image beats the settings', so it must give way too.
            target=replace(self.run.target, image=None) if new_image else self.run.target,
            settings=settings,
            changed=tuple(sorted(changed | ({"image"} if new_image else set()))),
            code=code_version(),
            fingerprint=fingerprint(),
            steps=steps,
        )

    def forked(self, run_id: str, parting: RunForked, masker: Masker) -> tuple[list[Row], list[Packed]]:
        """Returns the rows and blobs that the new log starts with.

        The id is new because containers are named after it.
        """
        rows = list(rechained(self._rows, run_id))
        chain = Chain(run_id, masker, self.seq, rows[-1].hash)
        run = state_of(row.record() for row in rows)
        rosters()[type(run)].react(run, parting, None, chain.seal)
        blobs = dict.fromkeys(blob for row in rows for blob in blobs_in(row))
        packed = [pack(self._log.load(blob)) for blob in blobs]
        if [found for found, _ in packed] != list(blobs):
            raise BadInput(f"a blob of run {self.run.run_id} was altered. `heragent audit` says more.")
        return rows + chain.take(), [stored for _, stored in packed]
