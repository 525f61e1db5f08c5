"""Expand a configured experiment into its cells and the files that hold them."""

import copy
import itertools
import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_args, get_origin

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.core.model import ALTERED, Model
from adaptive_features.core.quantities import RECORDED
from adaptive_features.core.simulation import Cell, resolve_time
from adaptive_features.core.study import Outline
from adaptive_features.core.trainer import Trainer
from adaptive_features.core.validation import validate
from adaptive_features.models import ModelSource, built_in_modules
from adaptive_features.store.blocks import training_of
from adaptive_features.store.files import FORMAT_VERSION, digest
from adaptive_features.training import axes, expand
from adaptive_features.workflow.fingerprints import OURS, Code, with_imports
from adaptive_features.workflow.schema import Experiment

_RESERVED = {"loss", "n", "seed", "step", "time", *RECORDED}


@dataclass(frozen=True)
class Trajectory:
    path: str
    at: dict[str, Any]  # its place in the experiment's grid
    cell: Cell
    runs: range

    def description(self) -> dict[str, Any]:
        """All that determines the file, apart from the code."""
        settings = vars(self.cell) | {
            "model": self.cell.model.model_dump(),
            "trainer": training_of(self.cell.trainer),
        }
        return {"cell": settings, "runs": [self.runs.start, self.runs.stop]}


class Sweep:
    """One experiment. Its size is known before `trajectories` spells it out."""

    def __init__(
        self, name: str, settings: Experiment, seed: int, block: int, folder: Path
    ) -> None:
        """Relative paths start at `folder`."""
        self.name, self.where = name, f"experiments.{name}"
        self.settings, self.seed, self.block = settings, seed, settings.block or block
        self.source, self.model_class = self._find_model(folder)
        self.noisier = False
        if "losses" not in settings.model_fields_set:  # a data set has no sequence loss
            offered = tuple(
                each for each in settings.losses if each in self.model_class.offered_losses()
            )
            self.settings = settings.model_copy(update={"losses": offered or settings.losses})
        self.trainers = expand(settings.training, f"{self.where}.training")
        self.sources = {
            each: (folder / Path(each).expanduser()).resolve() for each in settings.sources
        }
        self.code = self._code()

        for loss in self.settings.losses:
            if loss not in self.model_class.offered_losses():
                problem = unknown("loss", loss, self.model_class.offered_losses())
                raise UserError(f"{self.where}.losses: {problem}")
        self.fixed, self.swept = self._split_parameters()
        sizes = sorted(self.settings.n)
        self.grid: dict[str, list[Any]] = {"loss": list(self.settings.losses), "n": sizes}
        for clash in axes(self.trainers).keys() & self.model_class.model_fields:
            raise UserError(
                f"{self.where}.training.{clash}: the model has a parameter of that name"
            )
        self.grid |= self.swept | axes(self.trainers)
        self.size = math.prod(map(len, self.grid.values())) * -(-self.settings.runs // self.block)

    def control(self) -> "Sweep":
        """A wrong model for path equivalence: the sequence loss at twice the noise."""
        control = copy.copy(self)
        for cached in ("trajectories", "outline", "record"):
            vars(control).pop(cached, None)
        control.name, control.noisier = f"{self.name} (control)", True
        control.settings = self.settings.model_copy(update={"losses": ("sequence",)})
        control.grid = self.grid | {"loss": ["sequence"]}
        return control

    def _find_model(self, folder: Path) -> tuple[ModelSource, type[Model]]:
        given = self.settings.model
        file, _, name = (given, "", "") if given.endswith(".py") else given.rpartition(":")
        try:
            if given in built_in_modules():
                return ModelSource(given), ModelSource(given).load()
            if not file.endswith(".py") and (folder / f"{given}.py").is_file():
                raise UserError(f"name the file in full: {given}.py")
            if not file.endswith(".py"):
                raise UserError(unknown("model", given, [*built_in_modules(), "FILE.py[:CLASS]"]))
            path = (folder / Path(file).expanduser()).resolve()
            if not path.is_file():
                raise UserError(f"no file {path} (a relative path starts at the configuration)")
            model_class = ModelSource(name, str(path)).load()
            if clashes := _RESERVED & set(model_class.model_fields):
                raise UserError(f"rename the parameter {min(clashes)!r}: results use that name")
            return ModelSource(name or model_class.__name__, str(path)), model_class
        except UserError as error:
            raise UserError(f"{self.where}.model: {error}") from error

    def _code(self) -> Code:
        data: dict[str, Path] = {}
        for name, path in self.sources.items():
            if not path.exists():
                raise UserError(f"{self.where}.sources: no file {path}")
            within = (each for each in path.rglob("*") if "__pycache__" not in each.parts)
            data |= {f"{name}/{f.relative_to(path)}": f for f in (path, *within) if f.is_file()}
        scripts = {name: file for name, file in data.items() if file.suffix == ".py"}
        scripts |= {"the model": Path(self.source.file)} if self.source.file else {}
        trainers = (f"{OURS}.training.{trainer.method}" for _, trainer in self.trainers)
        bases = (base.__module__ for base in self.model_class.__mro__)
        return Code.of(
            with_imports([f"{OURS}.store.blocks", f"{OURS}.models", *bases, *trainers], scripts),
            data,
        )

    def _split_parameters(self) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """A list is swept, unless the parameter itself is a list."""
        given, fields = self.settings.parameters, self.model_class.model_fields
        swept: dict[str, list[Any]] = {}
        for key, field in fields.items():
            kinds = {get_origin(kind) for kind in (field.annotation, *get_args(field.annotation))}
            if isinstance(given.get(key), list) and tuple not in kinds:
                swept[key] = given[key]
                if not given[key] or not all(isinstance(v, int | float | str) for v in given[key]):
                    raise UserError(f"{self.where}.parameters.{key}: sweep a flat list of values")
        fixed = {key: value for key, value in given.items() if key not in swept}
        # Through the model, so that 1 and 1.0 are one value and a wrong one is named.
        first = {key: values[0] for key, values in swept.items()}
        for key, values in swept.items():
            distinct = {(type(value), value): value for value in values}.values()
            models = (self._model(fixed | first | {key: value}) for value in distinct)
            swept[key] = sorted({getattr(model, key) for model in models})
        return fixed, swept

    def _model(self, parameters: dict[str, Any]) -> Model:
        return validate(self.model_class, parameters, [self.where, "parameters"])

    def _in_window(self, model: Model, n: int) -> bool:
        window = self.settings.n_window
        if window is None:
            return True
        value = model.model_dump().get(window.parameter)
        if not isinstance(value, int | float) or value <= 0:
            problem = f"{window.parameter!r} is not a positive parameter of the model"
            raise UserError(f"{self.where}.n_window.parameter: {problem}")
        return window.low <= n / value**window.power <= window.high

    @cached_property
    def trajectories(self) -> list[Trajectory]:
        self.source.load()  # its methods may import the modules beside it
        settings, found = self.settings, []
        blocks = [
            range(settings.runs)[i : i + self.block] for i in range(0, settings.runs, self.block)
        ]
        for values in itertools.product(*self.swept.values()):
            point = dict(zip(self.swept, values, strict=True))
            model = self._model(self.fixed | point)
            shared = settings.tolerance or model.tolerance, self.seed, settings.replicate
            for n, loss, (at, trainer) in itertools.product(
                self.grid["n"], settings.losses, self.trainers
            ):
                if self._in_window(model, n):
                    # The empirical run is the same with a partner or without, so it has one file.
                    coupled = settings.coupled and not (loss == "empirical" and model.can_couple)
                    time, save = self._time(model, n, trainer), tuple(sorted(settings.save))
                    run = model.noisier(n) if self.noisier else model
                    cell = Cell(run, loss, n, time, *shared, save, coupled, trainer)
                    found += [self._trajectory(cell, point | at, runs) for runs in blocks]
        if not found:
            raise UserError(f"{self.where}.n_window: no n lies in the window")
        return found

    def _time(self, model: Model, n: int, trainer: Trainer) -> tuple[float, float, int]:
        try:
            return resolve_time(model, n, self.settings.time.model_dump(exclude_none=True), trainer)
        except UserError as error:
            raise UserError(f"{self.where}.time: {error}") from error

    def _trajectory(self, cell: Cell, point: dict[str, Any], runs: range) -> Trajectory:
        at = {"loss": cell.loss, "n": cell.n} | point
        description = Trajectory("", at, cell, runs).description()
        key = digest([FORMAT_VERSION, self.source.name, self.code.fingerprint, description])
        folder = f"trajectories/{self.source.name}/{cell.loss}/n{cell.n}"
        return Trajectory(f"{folder}/seeds{runs[0]}-{runs[-1]}_{key}.nc", at, cell, runs)

    @cached_property
    def outline(self) -> Outline:
        settings, first = self.settings, (e.cell for e in self.trajectories if e.runs.start == 0)
        cells = [(cell.model, cell.loss, cell.n, cell.time) for cell in first]
        offers = settings.losses, settings.save, tuple(self.swept)
        return Outline(self.name, self.source.name, *offers, settings.replicate, cells, self.grid)

    @cached_property
    def record(self) -> dict[str, Any]:
        """The experiment as index.json and the studies know it."""
        trajectories = self.trajectories
        parameters = trajectories[0].cell.model.model_dump()
        varying = {*self.swept, *(ALTERED if self.noisier else ())}
        return {
            "model": self.source.name,
            "built_in": self.source.file is None,
            "parameters": {k: v for k, v in parameters.items() if k not in varying},
            "grid": self.grid,
            "runs": self.settings.runs,
            "seed": self.seed,
            "replicate": self.settings.replicate,
            "is_control": self.noisier,
            "coupled": self.settings.coupled,
            "method": self.trainers[0][1].method,
            "training": json.loads(json.dumps(self.settings.training)),
            "training_axes": list(self.trainers[0][0]),
            "time": self.settings.time.model_dump(exclude_none=True),
            "tolerance": trajectories[0].cell.tolerance,
            "save": sorted(self.settings.save),
            "code_fingerprint": self.code.fingerprint,
            "files": [{"path": each.path, "at": each.at} for each in trajectories],
        }

    @property
    def usable_files(self) -> list[str]:
        return [*self.code.files, *map(str, self.sources.values())]
