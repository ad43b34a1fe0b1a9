"""A container engine that outlives each process, and that loses things."""

from heragent.events.errors import InfrastructureError, Interrupted
from support.scripted import ScriptedSandbox


class Containers(ScriptedSandbox):
    def __init__(self, behave, random, ledger, mishaps):
        super().__init__(behave)
        self.process = None
        self._random, self._ledger, self._mishaps = random, ledger, mishaps
        self._files = {}  # By job: the snapshot that its container gives, once a process sees it end.

    async def run(self, job):
        await self.process.turn()
        started, had = job.name in self.containers, job.snapshot in self.snapshots
        result = await super().run(job)
        if result.cached:
            return result
        if not started:
            self._ledger.executed(job.name)
            if not had and job.snapshot in self.snapshots:
                self._files[job.name] = self.snapshots.pop(job.snapshot)
        await self.process.turn()
        if self._random.random() < self._mishaps:
            self._ledger.excuse(job.name)
            self._lose(job.name)
            raise self._random.choice([Interrupted("it was removed"), InfrastructureError("the engine died")])
        if job.name in self._files:
            self.snapshots[job.snapshot] = self._files[job.name]
        return result

    async def start_early(self, job):
        await self.process.turn()
        is_possible = job.name not in self.containers and job.parent in self.snapshots
        if is_possible and self._random.random() < 0.5:
            await super().run(job)
            self._ledger.executed(job.name)

    async def knows(self, name):
        self.process.check_alive()
        return await super().knows(name)

    async def forget(self, name):
        await self.process.turn()
        await super().forget(name)

    async def release(self, batch, run):
        for name in [name for name, (owner, _) in self.containers.items() if owner == run]:
            await self.process.turn()
            self._lose(name)

    def decay(self):
        """What happens while no process runs: often nothing, sometimes a tidying, sometimes a reboot."""
        containers, snapshots = self._random.choice([(0, 0)] * 8 + [(0.5, 0), (1, 0), (0, 0.5), (1, 1)])
        for name in list(self.containers):
            if self._random.random() < containers:
                self._lose(name)
        for key in list(self.snapshots):
            if self._random.random() < snapshots:
                del self.snapshots[key]

    def _lose(self, name):
        self.containers.pop(name, None)
        self._ledger.lost(name)
