"""The work of a `simulate` job of a user's model. It starts the children that run the model."""

import fcntl
import pickle
import shutil
import signal
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.records import Numbers
from adaptive_features.installed import own_modules
from adaptive_features.models.own.loop import LoopModel
from adaptive_features.pipeline.job_context import Attempt, Killed
from adaptive_features.pipeline.keys.implicit_inputs import Missed, data_of
from adaptive_features.pipeline.manifest import SimulateJob
from adaptive_features.pipeline.slurm import state_files
from adaptive_features.pipeline.trajectories import Trajectory
from adaptive_features.pipeline.user_code import checkpoints, guardian
from adaptive_features.pipeline.user_code.running import saved_progress
from adaptive_features.pipeline.user_code.running.own_child import (
    OUT_OF_MEMORY,
    Child,
    Prepared,
    prepared_ahead,
)
from adaptive_features.pipeline.user_code.sandbox import compile_caches, warming
from adaptive_features.pipeline.user_code.sandbox.children import Task, in_child
from adaptive_features.pipeline.user_code.sandbox.folder import RunFolder
from adaptive_features.pipeline.workspace import LOCKS, RETRIES
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.loops.progress import Progress
from adaptive_features.simulation.own_runs import loop_record, own_run
from adaptive_features.simulation.plain_cell import TIMELESS
from adaptive_features.store.blocks import describe
from adaptive_features.store.files import run_folder
from adaptive_features.store.outcomes import Outcome

_KILLED = (-signal.SIGKILL, OUT_OF_MEMORY)  # how a lack of memory shows


@contextmanager
def _child_of(attempt: Attempt, job: SimulateJob) -> Iterator[Child]:
    # Not a TemporaryDirectory, which the exit handlers of each run would remove.
    scratch = Path(tempfile.mkdtemp(dir=guardian.TEMPORARY))
    try:
        yield Child(attempt, job, attempt.tree(attempt.code, job.named), scratch)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def warm_up(attempt: Attempt, job: SimulateJob, expected: Iterable[SimulateJob] = ()) -> None:
    """Import the model's libraries in this process, while a trial finds out which they are.

    The `expected` jobs, of the same model, will be forked from it.
    """
    compile_caches.keep_in(guardian.TEMPORARY / "compiled")
    if not warming.has_begun():
        warming.begin()
        alike = (e for e in expected if (e.named, e.cell.seed) == (job.named, job.cell.seed))
        cells = list({each.key: each for each in alike}.values())
        with _child_of(attempt, job) as child:
            in_child(partial(child.trial, cells), child.scratch, meanwhile=warming.catch_up)
        _rehearse()
        attempt.code.require_unchanged()  # which reads the lists of installed libraries
        warming.give_back_free_memory()
    warming.catch_up()


def _rehearse() -> None:
    """Python and our own libraries set much up at their first use, which each run would repeat."""

    class Rehearsal(LoopModel):
        N: int = 2

        def inputs(self, rng: np.random.Generator, count: int) -> Array:
            return rng.standard_normal(count)

        def target(self, x: Array) -> Array:
            return x

        def train(self, reference: Array) -> Iterator[dict[str, Any]]:  # type: ignore[override]
            yield {"predictions": reference, "number": 0}

    cell = Cell.of(Cell(Rehearsal(), "empirical", 2, TIMELESS, 1e-6).plain(), Rehearsal)
    describe(cell, "")
    own_run(cell, 0, Progress())
    own_modules()


def simulate(attempt: Attempt, job: SimulateJob) -> None:
    (lock_file := attempt.store.root / LOCKS / job.key).parent.mkdir(exist_ok=True)
    with lock_file.open("a") as lock, _child_of(attempt, job) as child:
        # A killed command's job may still be running some of these seeds on a cluster.
        fcntl.lockf(lock, fcntl.LOCK_EX, len(job.seeds), job.seeds.start)
        if not attempt.is_done:
            OwnSimulation(child).run()
        for seed in job.seeds:  # the states of runs that have raised stay
            checkpoints.file_of(attempt.store.root, job.key, seed, checkpoints.DONE).unlink(True)


class OwnSimulation:
    def __init__(self, child: Child) -> None:
        self.child, self.attempt, self.job = child, child.attempt, child.job
        self.store, self.missed = child.attempt.store, Missed()
        self.ends = {
            seed: checkpoints.file_of(self.store.root, self.job.key, seed, checkpoints.DONE)
            for seed in self.job.seeds
        }

    def run(self) -> None:
        self._require_unchanged()
        trajectory = Trajectory(self.attempt, self.job)
        if trajectory.kept:
            self.missed |= Missed(**self.store.seal(trajectory.name)["missed"])
        prepared = self._prepare()
        left = [seed for seed in trajectory.due if not self._is_saved(seed)]
        if self.job.ancestor == "loop":
            for seed in left:
                self._loop(seed, prepared)
        elif left:
            task = partial(self.child.train_together, left)
            status = self._do(task, self.child.shared_part, *(f"seed{seed}" for seed in left))
            for seed in (seed for seed in left if not self.ends[seed].exists()):
                raise self._error(status, f"the run of seed {seed} at n={self.job.cell.n}")
        for seed in (seed for seed in left if not self.ends[seed].exists()):
            raise Killed(f"The run of seed {seed} was killed. A retry gets more memory.")
        self._require_unchanged()
        runs = [self._finished(seed, prepared) for seed in trajectory.due]
        of_code = self.attempt.notes_of(self.child.tree, self.missed)
        trajectory.write(
            prepared.description, runs, data=data_of(self.attempt.code, self.job.named), **of_code
        )

    def _prepare(self) -> Prepared:
        if warming.can_fork() and (file := prepared_ahead(self.job)).exists():
            return pickle.loads(file.read_bytes())
        file = self.child.prepared
        status = self._do(self.child.prepare, self.child.shared_part)
        if not file.exists() and status not in _KILLED and warming.can_fork():
            warming.forbid_forks()  # on macOS, some libraries crash in a fork
            status = self._do(self.child.prepare, self.child.shared_part)
        if not file.exists():
            raise self._error(status, f"loading {self.job.file}")
        prepared: Prepared = pickle.loads(file.read_bytes())
        self.missed |= prepared.missed
        if not warming.can_fork() and self.job.ancestor == "loop":
            prepared.warnings.append(
                "each run has to import its libraries anew, since one of them starts a thread or "
                "uses the GPU as soon as it is imported, or crashes in a fork"
            )
        return prepared

    def _loop(self, seed: int, prepared: Prepared) -> None:
        """It saves the run's end, unless the run was killed and Snakemake will try again."""
        (measured := self.child.measured).unlink(missing_ok=True)
        task = partial(self.child.train_loop, seed, validates=prepared.needs_validating)
        try:
            status = self._do(task, f"seed{seed}")
        except UserError:  # it may come from an exit handler, after the run was saved
            self.ends[seed].unlink(missing_ok=True)
            raise
        if self.ends[seed].exists():
            return
        guardian.exit_if_terminated()
        print(f"Run {seed} {_how_it_ended(status)}.", flush=True)
        if status in _KILLED and self._will_be_retried(seed):
            return
        times, variables, _ = prepared.description
        so_far, reason = (
            saved_progress.measurements_in(measured),
            f"the run {_how_it_ended(status)}",
        )
        record = loop_record(times, so_far, reason, variables, has_data=prepared.has_data)
        saved_progress.save_crash(self.attempt, seed, record)

    def _do(self, task: Task, *parts: str) -> int:
        """The child's exit status. It works in the folders of these `parts`."""
        warming.catch_up()
        status = in_child(task, self.child.scratch)
        for part in parts if status else ():
            place = self.store.root / run_folder(self.job.outputs[0], part)
            RunFolder(place, self.child.tree).keep_only_what_the_run_wrote()
        guardian.exit_if_terminated(may_lag=bool(status))
        if self.child.error.exists():
            raise UserError(pickle.loads(self.child.error.read_bytes()))
        return status

    def _is_saved(self, seed: int) -> bool:
        """Whether an earlier job has ended this run. An end that no longer counts is removed."""
        if saved_progress.read(self.attempt, self.child.tree.project, seed, checkpoints.DONE):
            return True
        self.ends[seed].unlink(missing_ok=True)
        return False

    def _finished(self, seed: int, prepared: Prepared) -> tuple[Numbers, Outcome]:
        file = self.ends[seed]
        header, content = checkpoints.header_of(file), checkpoints.content_of(file)
        if not (header and content):
            raise UserError(f"{file} is damaged: run the same command again")
        self.missed |= Missed(**header.missed)
        warnings = [*dict.fromkeys(prepared.warnings + header.warnings)]
        return pickle.loads(content), Outcome(header.seconds, warnings)

    def _will_be_retried(self, seed: int) -> bool:
        kills = self.attempt.plan_folder / f"killed-{self.job.key}-{seed}"
        state_files.add_line(kills, str(count := len(state_files.lines(kills)) + 1))
        return count <= max(
            map(int, state_files.lines(self.attempt.plan_folder / RETRIES)), default=0
        )

    def _error(self, status: int, what: str) -> Exception:
        return (Killed if status in _KILLED else UserError)(f"{what} {_how_it_ended(status)}")

    def _require_unchanged(self) -> None:
        try:
            self.attempt.require_unchanged(self.attempt.code, self.child.tree.named)
        except UserError:  # what it has saved may rest on the changed files
            checkpoints.remove(self.store.root, [self.job.key])
            raise


def _how_it_ended(status: int) -> str:
    if status == OUT_OF_MEMORY:
        return "ran out of memory"
    if status == -signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    if status < 0:
        return f"crashed: {signal.strsignal(-status)}"
    return f"ended its process, with the status {status}"
