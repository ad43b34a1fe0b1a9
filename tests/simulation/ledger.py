"""What really happened, kept outside every process, and the promises that it must bear out."""

import json
from collections import Counter

from heragent.events import wire
from heragent.events.base import Outcome, Request
from heragent.events.commands import CommandRequested, SnapshotNotFound
from heragent.events.run import RequestInterrupted


class Ledger:
    def __init__(self):
        self.fault = None  # The first broken promise. Raised on the spot, the engine would catch it.
        self.progress = Counter()  # By run: the requests that have a real answer.
        self.seen = Counter()  # What the trial went through, by name.
        self._open = set()
        self._restoring = set()  # Requests that make a lost snapshot again, which is no progress.
        self._intact = set()  # Jobs that ran, and whose containers only HerAgent can have removed.
        self._promised = set()  # Hashes of events that were committed, or shown to the user.
        self._position = 0
        self._announced = {}
        self._asked_for = {}

    def require(self, holds, otherwise):
        if not holds:
            self.fault = self.fault or otherwise

    def committed(self, rows):
        for row in rows:
            kind = wire.kinds()[row.type]
            self._promised.add(row.hash)
            self.seen[row.type] += 1
            if issubclass(kind, Request):
                self._open.add((row.run_id, row.seq))
                if kind is CommandRequested:
                    self._commanded(row, json.loads(row.payload))
            elif issubclass(kind, Outcome):
                self._answered(kind, (row.run_id, row.cause))

    def _commanded(self, row, payload):
        if payload["purpose"] == "restore":
            self._restoring.add((row.run_id, row.seq))
        waiting = self._announced.setdefault(row.run_id, {})
        if job := waiting.pop(_what_runs(payload), None):
            self._asked_for[job] = row.seq
        for place, later in enumerate(payload.get("ahead", ())):
            job = waiting.setdefault(_what_runs(later), f"{row.run_id}-{row.seq}-ahead{place}")
            self._asked_for[job] = row.seq

    def _request_of(self, job):
        """An announced job belongs to the last request that announced it, until one asks for it."""
        run_id, seq, *_ = job.split("-")
        return run_id, self._asked_for.get(job, int(seq))

    def _answered(self, kind, request):
        self.require(request in self._open, f"request {request[1]} has a second outcome")
        self._open.discard(request)
        if kind is RequestInterrupted:
            own = self._intact - set(self._announced.get(request[0], {}).values())
            could_go_on = any(self._request_of(job) == request for job in own)
            self.require(not could_go_on, f"request {request[1]} was given up, yet no container was lost")
        elif kind is not SnapshotNotFound and request not in self._restoring:
            self.progress[request[0]] += 1
            self.seen["answers"] += 1

    def shown(self, run, records):
        self._promised.update(record.hash for record in records)

    def check_open(self, run_id, seq):
        self.require((run_id, seq) in self._open, f"request {seq} was worked on while not open in the log")

    def executed(self, job):
        self.check_open(*self._request_of(job))
        if self._request_of(job) in self._restoring:
            self.seen["rebuilt snapshot"] += 1
        self.require(job not in self._intact, f"request {self._request_of(job)[1]} was executed twice")
        self._intact.add(job)

    def lost(self, job):
        self._intact.discard(job)

    def excuse(self, job):
        """The request may be given up, whatever other containers it has."""
        self._intact = {other for other in self._intact if self._request_of(other) != self._request_of(job)}

    def check_survived(self, log):
        for row in log.rows(after=self._position):
            self._promised.discard(row.hash)
            self._position = row.position
        self.require(not self._promised, f"{len(self._promised)} committed events were lost")

    def check_all_answered(self):
        self.require(not self._open, f"{len(self._open)} requests have no outcome")


def _what_runs(payload):
    return json.dumps({name: value for name, value in payload.items() if name not in ("ahead", "listed")})
