"""One run's progress, kept in its checkpoints."""

import hashlib
import io
import pickle
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from adaptive_features.core.records import Numbers
from adaptive_features.pipeline.job_context import Attempt
from adaptive_features.pipeline.keys.fingerprints import Project
from adaptive_features.pipeline.keys.implicit_inputs import Missed
from adaptive_features.pipeline.manifest import SimulateJob
from adaptive_features.pipeline.user_code import checkpoints, guardian
from adaptive_features.pipeline.user_code.checkpoints import DONE, LOG, PAUSED, Header
from adaptive_features.pipeline.user_code.sandbox.hooks import unguarded
from adaptive_features.pipeline.user_code.sandbox.session import Session
from adaptive_features.simulation.loops.measure import Measurement
from adaptive_features.simulation.loops.progress import Interruption, Paused, Progress, pickled


def _file(attempt: Attempt, seed: int, suffix: str) -> Path:
    assert isinstance(attempt.job, SimulateJob)
    return checkpoints.file_of(attempt.store.root, attempt.job.key, seed, suffix)


def read(attempt: Attempt, project: Project, seed: int, suffix: str) -> tuple[Header, bytes] | None:
    """A checkpoint, unless it is damaged, someone else's, or out of date."""
    if not (header := checkpoints.header_of(file := _file(attempt, seed, suffix))):
        return None
    if header.plan != attempt.plan_id and (attempt.is_forced or header.has_raised):
        return None
    content = checkpoints.content_of(file)
    return (
        None if content is None or Missed(**header.missed).appeared(project) else (header, content)
    )


def save_crash(attempt: Attempt, seed: int, record: Numbers) -> None:
    header = Header(attempt.plan_id, attempt.job.owner, 0, {}, has_raised=True)
    checkpoints.write(_file(attempt, seed, DONE), header, pickle.dumps(record), is_durable=False)


def measurements_in(file: Path) -> list[Measurement]:
    """What a run had measured when it crashed."""
    found = []
    with suppress(OSError, EOFError, pickle.UnpicklingError), file.open("rb") as opened:
        while True:
            found.append(pickle.load(opened))
    return found


class SavedProgress(Progress):
    is_kept = True

    def __init__(self, attempt: Attempt, session: Session, seed: int, measured: Path) -> None:
        """Each measurement also goes to the file `measured`, in case the run crashes."""
        self.attempt, self.session, self.seed = attempt, session, seed
        self.has_raised, self.logged, self.log_hash = False, 0, hashlib.sha256()
        self.log_bytes, self.log, self.began = 0, b"", time.perf_counter()
        self.paused: bytes | None = None
        if saved := read(attempt, session.tree.project, seed, PAUSED):
            self._go_on_from(*saved)
        self.measured = measured.open("wb", buffering=0)
        self.measured.write(self.log)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    def _go_on_from(self, header: Header, content: bytes) -> None:
        """The log may go on past the checkpoint, if the job was killed between the two writes."""
        logged, log_bytes, sha256 = pickle.loads(content)
        with suppress(OSError):
            log = _file(self.attempt, self.seed, LOG).read_bytes()[:log_bytes]
            if hashlib.sha256(log).hexdigest() == sha256:
                self.paused, self.log, self.log_hash = content, log, hashlib.sha256(log)
                self.logged, self.log_bytes = logged, log_bytes
                self.began -= header.seconds
                self.session.guard.missed |= Missed(**header.missed)
                self.session.warnings += header.warnings

    def saved(self) -> Paused | None:
        if not self.paused:
            return None
        print(f"Run {self.seed} goes on after {self.logged} recorded times.", flush=True)
        content, log = io.BytesIO(self.paused), io.BytesIO(self.log)
        _, paused = pickle.load(content), Unpickler(content).load()
        self.paused = None  # frees memory, since the state may be as large as the network
        return paused._replace(measured=[pickle.load(log) for _ in range(self.logged)])

    def on_yield(self, time: float, measurement: Measurement) -> None:
        self.session.require_no_misses()
        with suppress(OSError):
            self.measured.write(pickle.dumps(measurement))

    def on_error(self, error: BaseException) -> None:
        # If SLURM's signal has ended the loop, the run has not failed.
        guardian.exit_if_terminated()
        self.has_raised = True
        traceback.print_exception(error)

    def save(self, paused: Paused) -> None:
        state = pickled(paused._replace(measured=[]))
        new = b"".join(map(pickle.dumps, paused.measured[self.logged :]))
        try:
            (file := _file(self.attempt, self.seed, LOG)).parent.mkdir(parents=True, exist_ok=True)
            with file.open("ab") as log:
                log.truncate(self.log_bytes)
                log.write(new)
                checkpoints.send_to_disk(log)
        except OSError as error:
            raise Interruption(f"cannot write a checkpoint: {error}") from error
        self.logged, self.log_bytes = len(paused.measured), self.log_bytes + len(new)
        self.log_hash.update(new)
        of_log = pickle.dumps((self.logged, self.log_bytes, self.log_hash.hexdigest()))
        self._write(PAUSED, self.logged, of_log + state)

    def finish(self, record: Numbers) -> None:
        """Save the run's end.

        A run that has raised keeps its state, since the error may be temporary.
        """
        self.measured.close()
        self._write(DONE, 0, pickle.dumps(record))
        with unguarded():
            for suffix in () if self.has_raised else (PAUSED, LOG):
                _file(self.attempt, self.seed, suffix).unlink(missing_ok=True)

    def _write(self, suffix: str, times: int, content: bytes) -> None:
        missed, warnings = vars(self.session.missed), self.session.warnings
        header = Header(
            self.attempt.plan_id,
            self.attempt.job.owner,
            times,
            missed,
            self.has_raised,
            self.seconds,
            warnings,
        )
        try:
            with unguarded():
                file = _file(self.attempt, self.seed, suffix)
                checkpoints.write(file, header, content, is_durable=self.logged > 0)
        except OSError as error:
            raise Interruption(f"cannot write a checkpoint: {error}") from error


class Unpickler(pickle.Unpickler):
    """Reads a state also on a machine that lacks the device that it was saved on."""

    def find_class(self, module: str, name: str) -> Any:
        is_tensor_data = (module, name) == ("torch.storage", "_load_from_bytes")
        return _tensor_data if is_tensor_data else super().find_class(module, name)


def _tensor_data(content: bytes) -> Any:
    import torch

    def where_it_can_be(storage: Any, saved_on: str) -> Any:
        """Put a tensor's `storage` on the CPU if its device is missing.

        None leaves the choice to PyTorch.
        """
        if saved_on == "cpu":
            return None
        kind, _, index = saved_on.partition(":")
        backend = getattr(torch, kind, None)
        if not (backend and backend.is_available()):
            return storage
        return None if int(index or 0) < backend.device_count() else storage.to(device=kind)

    return torch.load(io.BytesIO(content), where_it_can_be, weights_only=False)
