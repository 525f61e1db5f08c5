"""Run a user's loop."""

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError, brief, describe_failure
from adaptive_features.models.own import generators
from adaptive_features.models.own.generator_search import generators_in, top_level_generators
from adaptive_features.models.own.loop import LoopModel, arguments_of, draw_data
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.loops.measure import Diverged, Measurer, require_one_reading
from adaptive_features.simulation.loops.progress import Interruption, Paused, Progress
from adaptive_features.simulation.loops.resume import frames_of, on_reaching, resuming_point

_END: Any = object()


class LoopRun:
    def __init__(self, cell: Cell, seed: int, progress: Progress) -> None:
        assert isinstance(cell.model, LoopModel)
        self.model, self.progress, self.paused = cell.model, progress, progress.saved()
        self.data = draw_data(self.model, cell.loss, cell.n, cell.streams(seed), cell.save)
        self.rng, self.arguments = cell.streams(seed).start(), arguments_of(self.model)
        self.measured = list(self.paused.measured) if self.paused else []
        self.measurer = Measurer(cell, self.data)
        self.code = inspect.unwrap(self.model.train).__code__
        self.line = self.code.co_firstlineno  # of the latest yield
        self.searched: dict[str, tuple[Any, dict[str, Any]]] = {}  # locals, and their generators

    def run(self, times: Array) -> str | None:
        """Fill `measured`. Returns why the run failed, if it did."""
        try:
            if len(self.measured) < len(times):
                self._follow(self._start(times[len(self.measured) :].copy()), times)
            require_one_reading(self.measured)
        except (MemoryError, Interruption):
            raise  # so that the job is tried again
        except Diverged:
            return "diverged"
        except (Exception, SystemExit) as error:
            self.progress.on_error(error)
            file = self.code.co_filename
            reason = describe_failure(error, file)
            return reason if reason.startswith(file) else f"{file}, line {self.line}: {reason}"
        return None

    def _start(self, times: Array) -> Iterator[Any]:
        training, reference = self.data.training, self.data.reference
        offered = {"x": training.x, "y": training.y, "reference": reference.x, "rng": self.rng}
        offered |= {"times": times, "teacher": self.data.teacher, "labels": reference.y.copy()}
        offered["state"] = self.paused.state if self.paused else None
        return iter(self.model.train(**{name: offered[name] for name in self.arguments}))

    def _follow(self, loop: Iterator[Any], times: Array) -> None:
        if self.paused:
            with on_reaching(self.paused.point, self._restore_generators):
                yielded = next(loop, _END)
        else:
            yielded = next(loop, _END)
        while yielded is not _END:
            frames = frames_of(loop)
            self.line = next((f.f_lineno for f in frames if f.f_code is self.code), self.line)
            if len(self.measured) == len(times):
                if len(times) == 1:
                    raise UserError("a loop without `times` must yield only once")
                raise UserError(f"the loop yields more than once for each of {len(times)} times")
            self._measure(yielded, times[len(self.measured)])
            if self.measured[-1].stops:
                getattr(loop, "close", bool)()  # which runs its `finally`
                return
            if "state" in yielded:
                self._save(yielded["state"], frames)
            del yielded  # or two sets of features would be in memory at once
            yielded = next(loop, _END)
        if (reached := len(self.measured)) < len(times):
            raise UserError(f"the loop ended early, after {reached} of {len(times)} times")

    def _measure(self, yielded: Any, time: float) -> None:
        if not isinstance(yielded, dict):
            raise UserError(f"the loop must yield a dict, but has yielded {brief(yielded)}")
        if "state" in yielded and "state" not in self.arguments:
            raise UserError("the loop yields a `state`, so `train` must have an argument `state`")
        self.measured.append(self.measurer.measure(yielded, next(iter(self.measured), None)))
        self.progress.on_yield(time, self.measured[-1])

    def _generators(self, frame: FrameType | None) -> dict[str, Any]:
        """A local variable is searched only when it has a new value, since it may be large."""
        found = {"rng": self.rng.bit_generator, **top_level_generators(self.model)}
        for name, value in dict(frame.f_locals).items() if frame else ():
            if name not in self.searched or self.searched[name][0] is not value:
                self.searched[name] = value, generators_in({f"train/{name}": value})
            found |= self.searched[name][1]
        return found

    def _save(self, state: Any, frames: list[FrameType]) -> None:
        generators.reseed_numba()
        if self.progress.is_kept and frames:
            frame, point = resuming_point(frames)
            states = generators.states_of(self._generators(frame))
            self.progress.save(Paused(state, states, point, self.measured))

    def _restore_generators(self, frame: FrameType | None) -> None:
        assert self.paused
        generators.restore(self.paused.generators, self._generators(frame))
        self.searched = {}  # the loop may still fill its containers
