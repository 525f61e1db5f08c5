"""The work of a `simulate` job: which of its file's runs to make, and a built-in model's runs."""

import time
from collections.abc import Sequence
from typing import Any

from adaptive_features.core.records import Numbers, gathered
from adaptive_features.models import ModelSource
from adaptive_features.pipeline.job_context import Attempt
from adaptive_features.pipeline.manifest import SimulateJob
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.recording import trained_run
from adaptive_features.store.blocks import (
    Description,
    block_of,
    describe,
    write_trajectory,
)
from adaptive_features.store.outcomes import Outcome, outcomes_in


class Trajectory:
    """A job's file. If it is there and sound, only its raised or forced runs are made again."""

    def __init__(self, attempt: Attempt, job: SimulateJob) -> None:
        self.store, self.name, self.owner = attempt.store, job.outputs[0], job.owner
        self.due, self.kept = list(job.seeds), dict[int, Outcome]()
        if self.store.exists(self.name) and self.store.is_sound(self.name, thorough=True):
            stored = outcomes_in(self.store, self.name)
            wanted = [seed for seed in job.seeds if seed < job.runs]
            raised = [seed for seed in wanted if stored[seed].has_raised]
            self.due = raised if raised and not attempt.is_forced else wanted
            self.kept = {seed: each for seed, each in stored.items() if seed not in self.due}

    def write(
        self, cell: Description, runs: Sequence[tuple[Numbers, Outcome]], **notes: Any
    ) -> None:
        """`runs` has an entry for each seed that is due."""
        records, outcomes = zip(*runs, strict=True)
        block = block_of(cell, self.due, gathered(records))
        if self.kept:
            import xarray as xr

            from adaptive_features.store.datasets import as_block, joined, only_seeds

            earlier = xr.load_dataset(self.store.root / self.name, engine="netcdf4")
            block = as_block(joined(only_seeds(earlier, list(self.kept)), xr.Dataset(*block)))
        by_seed = self.kept | dict(zip(self.due, outcomes, strict=True))
        write_trajectory(self.store, self.name, block, by_seed, experiment=self.owner, **notes)


def make_trajectory(attempt: Attempt, job: SimulateJob) -> None:
    attempt.code.require_unchanged()
    cell = Cell.of(job.cell, ModelSource(job.model).load())
    trajectory, runs = Trajectory(attempt, job), []
    for seed in trajectory.due:
        began = time.perf_counter()
        record = trained_run(cell, seed)
        runs.append((record, Outcome(seconds=time.perf_counter() - began)))
    attempt.code.require_unchanged()
    trajectory.write(describe(cell, job.model, attempt.code.fingerprint), runs)
