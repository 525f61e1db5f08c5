"""What the children of a `simulate` job do. Only they execute the user's model."""

import os
import pickle
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from adaptive_features.core.errors import UserError, describe_failure
from adaptive_features.core.model import Model
from adaptive_features.models import ModelSource
from adaptive_features.models.own import data_set
from adaptive_features.models.own.base import OwnModel
from adaptive_features.models.own.signature import are_alike, signature
from adaptive_features.pipeline import gpus
from adaptive_features.pipeline.job_context import Attempt
from adaptive_features.pipeline.keys.implicit_inputs import Missed
from adaptive_features.pipeline.manifest import SimulateJob
from adaptive_features.pipeline.user_code.guardian import TEMPORARY
from adaptive_features.pipeline.user_code.running.saved_progress import SavedProgress
from adaptive_features.pipeline.user_code.sandbox import compile_caches, ending, hooks, shared_data
from adaptive_features.pipeline.user_code.sandbox.folder import Tree
from adaptive_features.pipeline.user_code.sandbox.session import Session
from adaptive_features.pipeline.user_code.sandbox.warming import ImportLog
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.own_runs import own_run
from adaptive_features.store.blocks import Description, describe
from adaptive_features.store.files import replacing

OUT_OF_MEMORY = 99  # an exit status
_PREPARING_AHEAD = 1  # seconds, for which the jobs wait
_NOTABLE_COMPILING = 0.1  # seconds in each run


class Prepared(NamedTuple):
    """What the job learns of its cell before the first run."""

    description: Description
    has_data: bool
    needs_validating: bool
    missed: Missed
    warnings: list[str]


def prepared_ahead(job: SimulateJob) -> Path:
    return TEMPORARY / f"prepared {job.key}"


@dataclass
class Child:
    attempt: Attempt
    job: SimulateJob
    tree: Tree
    scratch: Path

    def __post_init__(self) -> None:
        # Where the children leave things for the job, and for each other.
        self.error, self.prepared = self.scratch / "error", self.scratch / "prepared"
        self.measured, self.data = self.scratch / "measured", self.scratch / "data"
        self.session = self.attempt.session(self.tree, self.job.cell.seed, self._fail)

    def __reduce__(self) -> tuple[Any, ...]:
        """A new interpreter makes its own session."""
        return Child, (self.attempt, self.job, self.tree, self.scratch)

    @property
    def shared_part(self) -> str:
        """Names the folder for the code that runs outside a run."""
        return f"shared{self.job.seeds[0]}"

    def trial(self, others: Sequence[SimulateJob]) -> None:
        """List the libraries, which the warm process follows, and prepare cells for their jobs.

        That saves those jobs a process each. A job whose cell is not ready in time, or meets an
        error, prepares it for itself.
        """
        for stream in (1, 2):  # the job's next child says the same
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        session = self._session(is_trial=True)
        with session.working_in(self.scratch / "trial"):
            kind = self._model_class(session)
            if issubclass(kind, OwnModel) and kind.has_dataset():
                return
            session.on_library = ImportLog(is_trial=False)
            deadline = time.monotonic() + _PREPARING_AHEAD
            for job in takewhile(lambda _: time.monotonic() < deadline, others):
                prepared = self._prepared(job, *self._planned_cell(job, kind))
                with hooks.unguarded(), replacing(prepared_ahead(job)) as temporary:
                    temporary.write_bytes(pickle.dumps(prepared))

    def prepare(self) -> None:
        with self._reporting_errors():
            session = self._session()
            with self.attempt.working_in(session, self.shared_part):
                cell, needs_validating = self._planned_cell(self.job, self._model_class(session))
                model = cell.model
                if isinstance(model, OwnModel) and model.has_dataset():
                    self._share_data(model, session)
                uses_jax = "jax" in self.tree.project.libraries or not model.has_own_loop
                if self.attempt.has_gpu and uses_jax:
                    gpus.require_jax_on_gpu(self.job.owner)
                prepared = self._prepared(self.job, cell, needs_validating)
                session.settle_misses()
                prepared = prepared._replace(missed=session.missed, warnings=session.warnings)
                self.prepared.write_bytes(pickle.dumps(prepared))

    def _prepared(self, job: SimulateJob, cell: Cell, needs_validating: bool) -> Prepared:
        # Planning has no GPU, and a GPU draws other numbers from the same seed.
        if not (self.attempt.has_gpu or are_alike(signature(cell.model), job.signature)):
            raise UserError(
                f"{job.file} gives this job another teacher or data set than it gave when it was "
                "planned. Draw them from a generator with a fixed seed, and not by the clock or "
                "the process"
            )
        description = describe(cell, job.model, self.attempt.code.fingerprint)
        return Prepared(description, cell.model.has_data(), needs_validating, Missed(), [])

    def _share_data(self, model: OwnModel, session: Session) -> None:
        with hooks.unguarded():
            found = shared_data.find(model, self.data)
        if found:
            session.guard.missed |= found.missed
            session.warnings += found.warnings
            return
        globals_ = shared_data.Globals(model)
        data = data_set.load(model)
        if changed := globals_.changed():
            session.warnings.append(
                f"`dataset` changes {changed[0]}, so each run has to call it. It is called only "
                "once if it returns all that the runs need"
            )
            return
        session.settle_misses()
        read = {name: model.plain_value(name) for name in data_set.parameters_behind(model)}
        loading = shared_data.Loading(read, session.missed, session.warnings)
        with hooks.unguarded():
            shared_data.store(data, loading, self.data)

    def train_loop(self, seed: int, *, validates: bool) -> None:
        with self._reporting_errors():
            session = self._session()
            with self._run(session, seed, lambda: self._cell(session, validates=validates)):
                ending.wait_for_threads()

    def train_together(self, seeds: list[int]) -> None:
        """Our own code drives the runs of a feature map or a variant, so they share a process."""
        with self._reporting_errors():
            session = self._session()
            with self.attempt.working_in(session, self.shared_part, goes_on=True):
                cell = self._cell(session, validates=True)
                for seed in seeds:
                    with self._run(session, seed, lambda: cell):
                        pass
                ending.wait_for_threads()

    @contextmanager
    def _run(self, session: Session, seed: int, cell: Callable[[], Cell]) -> Iterator[None]:
        """The block comes after the run is saved, and before its folder is left."""
        progress = SavedProgress(self.attempt, session, seed, self.measured)
        goes_on = bool(progress.paused)
        with self.attempt.working_in(session, f"seed{seed}", goes_on=goes_on):
            record = own_run(cell(), seed, progress)
            if progress.has_raised:
                record["stop_reason"] = np.array(session.for_others(record["stop_reason"].item()))
            session.settle_misses()
            compiling = compile_caches.UNCACHED_SECONDS
            slowest = max(compiling, key=compiling.__getitem__, default="")
            is_most = sum(compiling.values()) > max(progress.seconds / 2, _NOTABLE_COMPILING)
            if is_most and self.job.ancestor == "loop":
                session.warnings.append(
                    f"most of each run goes into compiling `{slowest}`. With "
                    "`numba.njit(cache=True)`, the runs share that work"
                )
            progress.finish(record)
            yield

    def _session(self, *, is_trial: bool = False) -> Session:
        self.session.on_library = ImportLog(is_trial=is_trial)
        return self.session

    def _model_class(self, session: Session) -> type[Model]:
        return ModelSource(self.job.model, self.job.file).load(session.module(str(self.job.file)))

    def _planned_cell(self, job: SimulateJob, kind: type[Model]) -> tuple[Cell, bool]:
        """The cell, and whether each run has to validate its parameters again.

        pydantic builds a validator for each new class, which is a tenth of a short run. Most change
        none of the planned values, and call none of the user's code.
        """
        executed, profiler = set[str](), sys.getprofile()
        sys.setprofile(lambda frame, *_: executed.add(frame.f_code.co_filename))
        try:
            cell = Cell.of(job.cell, kind)
        finally:
            sys.setprofile(profiler)
        if not executed.isdisjoint(map(str, self.tree.code)):
            return cell, True
        return cell, _values(cell) != _values(Cell.of(job.cell, kind, validates=False))

    def _cell(self, session: Session, *, validates: bool) -> Cell:
        """With any data set that `prepare` has stored."""
        cell = Cell.of(self.job.cell, self._model_class(session), validates=validates)
        with hooks.unguarded():
            if isinstance(cell.model, OwnModel) and self.data.exists():
                shared_data.use(cell.model, self.data)
        return cell

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        """An error outside a loop's `train` would meet every run, and so ends the job."""
        try:
            yield
        except MemoryError:
            traceback.print_exc()
            sys.stdout.flush()
            os._exit(OUT_OF_MEMORY)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            self._fail(describe_failure(error, self.job.file))

    def _fail(self, reason: str) -> NoReturn:
        """It may be called in one of the run's own workers."""
        self.error.write_bytes(pickle.dumps(reason))
        sys.stdout.flush()
        os.killpg(0, signal.SIGKILL)
        os._exit(1)


def _values(cell: Cell) -> list[tuple[type, str]]:
    """Unlike `==`, these tell 1 from 1.0, and a member of an enum from its value."""
    return [(type(value), repr(value)) for _, value in cell.model]
