"""A planned experiment: its cells, and the files that hold them."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from adaptive_features.core.model import ALTERED
from adaptive_features.core.study import Outline
from adaptive_features.models import ModelSource
from adaptive_features.models.own.stand_in import stand_in
from adaptive_features.store.files import FORMAT_VERSION, digest
from adaptive_features.workflow.expansion import Expansion, PlainCell, Request
from adaptive_features.workflow.fingerprints import Code
from adaptive_features.workflow.own_planning import Expanded


@dataclass(frozen=True)
class Trajectory:
    path: str
    at: dict[str, Any]  # its place in the experiment's grid
    cell: PlainCell
    runs: range


def description(cell: PlainCell, runs: range) -> dict[str, Any]:
    """All that determines a trajectory, apart from the code."""
    return {"cell": vars(cell), "runs": [runs.start, runs.stop]}


class Sweep:
    """One experiment. Its size is known before `trajectories` spells it out."""

    def __init__(
        self, request: Request, expansion: Expansion | Expanded, code: Code, block: int
    ) -> None:
        self.request, self.expansion, self.code = request, expansion, code
        self.settings, self.where, self.shape = request.settings, request.where, expansion.shape
        self.name = f"{request.name} (control)" if request.is_control else request.name
        self.source = ModelSource(self.shape.model, request.source.file)
        self.block = self.settings.block or block
        self.size = self.shape.size * -(-self.settings.runs // self.block)

    @cached_property
    def trajectories(self) -> list[Trajectory]:
        """Cell by cell."""
        seeds, model, found = range(self.settings.runs), self.source.name, []
        for at, cell in self.expansion.cells:
            for runs in (seeds[i : i + self.block] for i in seeds[:: self.block]):
                key = digest(
                    [FORMAT_VERSION, model, self.code.fingerprint, description(cell, runs)]
                )
                name = f"{model}/{cell.loss}/n{cell.n}/seeds{runs[0]}-{runs[-1]}_{key}.nc"
                found.append(Trajectory(f"trajectories/{name}", at, cell, runs))
        return found

    @cached_property
    def outline(self) -> Outline:
        settings, shape = self.settings, self.shape
        cells = [
            (stand_in(shape.ancestor, cell.model), cell.loss, cell.n, (*cell.time,))
            for _, cell in self.expansion.cells
        ]
        offers = tuple(shape.grid["loss"]), settings.save, tuple(shape.swept)
        return Outline(self.name, shape.model, *offers, settings.replicate, cells, shape.grid)

    @cached_property
    def record(self) -> dict[str, Any]:
        """The experiment as index.json and the studies know it."""
        settings, shape, first = self.settings, self.shape, self.trajectories[0].cell
        varying = {*shape.swept, *(ALTERED if self.request.is_control else ())}
        return {
            "model": shape.model,
            "built_in": self.source.file is None,
            "ancestor": shape.ancestor,
            "parameters": {k: v for k, v in first.model.items() if k not in varying},
            "grid": shape.grid,
            "runs": settings.runs,
            "seed": self.request.seed,
            "replicate": settings.replicate,
            "is_control": self.request.is_control,
            "coupled": settings.coupled,
            "method": first.trainer["method"],
            "training": json.loads(json.dumps(settings.training)),
            "training_axes": [a for a in shape.grid if a not in ("loss", "n", *shape.swept)],
            "time": settings.time.model_dump(exclude_none=True),
            "tolerance": first.tolerance,
            "save": sorted(settings.save),
            "code_fingerprint": self.code.fingerprint,
            "files": [{"path": each.path, "at": each.at} for each in self.trajectories],
        }
