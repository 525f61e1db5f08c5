"""`simulate`: a grid of runs without the pipeline, as the dataset that `load` would give."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from pydantic import Field
from tqdm import tqdm

from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model, start_afresh
from adaptive_features.core.validation import validate
from adaptive_features.models import ModelSource, ancestor_of
from adaptive_features.simulation.grid import Grid
from adaptive_features.simulation.kernels import code_version, load_kernels, users_folder
from adaptive_features.simulation.loops.progress import Progress
from adaptive_features.simulation.own_runs import simulate_block
from adaptive_features.simulation.sweep import Sweep
from adaptive_features.store.blocks import block_of, describe
from adaptive_features.store.datasets import PlacedBlock, assemble

_VERSION = code_version()
_BAR_DELAY = 2  # seconds


class _Arguments(Sweep):
    seed: int = Field(ge=0)


class _Errors(Progress):
    first: BaseException | None = None
    count = 0

    def on_error(self, error: BaseException) -> None:
        self.first, self.count = self.first or error, self.count + 1


def simulate(
    model: Model,
    *,
    loss: str | Sequence[str] | None = None,
    n: int | Sequence[int] | Mapping[str, Any] | None = None,
    runs: int = 20,
    time: Mapping[str, Any] | Sequence[float] | None = None,
    parameters: Mapping[str, Any] | None = None,
    save: Sequence[str] = (),
    seed: int = 0,
    replicate: int = 0,
    tolerance: float | None = None,
    training: Mapping[str, Any] | None = None,
    coupled: bool = False,
) -> xr.Dataset:
    """Train `model` in this process, from the seeds that the pipeline would use.

    The pipeline gives each run of a loop a process of its own. Here the runs share yours, so a run
    that changes a global or a library's setting changes it for the next. Unless yours do that, the
    numbers are those that the pipeline would store.

    The arguments mean what they do in a configuration, and `parameters` change or sweep those of
    `model`. The result has the dimensions `seed` and `step`, and one for each list. A loop, or a
    model with only one loss, needs no `loss`, and a loop without data no `n`.

    Runs that fail give a warning. If every run raises,
    so does this function, with the first run's exception.

    >>> from adaptive_features import Diagonal, Sparse
    >>> runs = simulate(Diagonal(), loss="sequence", n=[250, 1000], runs=3)
    >>> dict(runs.fem.sizes)
    {'n': 2, 'seed': 3, 'step': 41}
    >>> sizes = {"ratio": [0.5, 2], "per": "d"}
    >>> simulate(Sparse(), loss="sequence", n=sizes, parameters={"d": [20, 40]}).n.values.tolist()
    [[10, 20], [40, 80]]
    """
    start_afresh(model)
    if loss is None and len(model.default_losses()) > 1:
        raise UserError(f"give `loss`: choose from {', '.join(model.offered_losses())}")
    given: dict[str, Any] = {
        "losses": loss,
        "n": n,
        "runs": runs,
        "time": time,
        "parameters": parameters,
    }
    given |= {"save": save, "seed": seed, "replicate": replicate, "tolerance": tolerance}
    given |= {"training": training, "coupled": coupled}
    asked = validate(_Arguments, _plain(given))
    grid = Grid(model, asked, asked.seed)
    for cell in grid.cells:
        cell.check()

    _load_kernels(type(model))
    name = ancestor_of(type(model)) if model.is_built_in() else type(model).__name__
    seeds, errors, blocks = range(asked.runs), _Errors(), []
    with _progress_bar(len(grid.cells) * asked.runs) as bar:
        for cell in grid.cells:
            recorded = simulate_block(cell, _counted(seeds, bar), errors)
            block = xr.Dataset(*block_of(describe(cell, name), seeds, recorded))
            blocks.append(PlacedBlock(cell.at, cell.following, block))
    found = assemble(blocks, grid.axes, asked.runs)
    if errors.first and errors.count == found.status.size:
        if isinstance(errors.first, UserError | SystemExit):  # ours, so it lacks the user's line
            raise UserError(found.stop_reason.values.flat[0]) from errors.first
        raise errors.first
    if reasons := Counter(found.stop_reason.values[found.status.values != "ok"].tolist()):
        causes = "; ".join(f"{count} {reason}" for reason, count in reasons.items())
        message = f"{reasons.total()} of {found.status.size} runs failed: {causes}"
        warnings.warn(message, stacklevel=2)
    single = (axis for axis, key in (("loss", "losses"), ("n", "n")) if np.ndim(given[key]) == 0)
    return found.squeeze([axis for axis in single if axis in grid.axes])


@cache
def _load_kernels(model: type[Model]) -> None:
    # After an upgrade on disk, this process may hold some code of each version.
    if model.has_kernels() and code_version() == _VERSION and (folder := users_folder(_VERSION)):
        load_kernels(ModelSource(ancestor_of(model)).load(), folder)


def _progress_bar(runs: int) -> tqdm:
    """It shows only in a terminal or a notebook."""
    hidden = False if "ipykernel" in sys.modules else None
    return _Bar(total=runs, unit="run", delay=_BAR_DELAY, leave=False, disable=hidden)


class _Bar(tqdm):
    monitor_interval = 0  # which would start a thread, and a loop may fork


def _counted(seeds: range, bar: tqdm) -> Iterator[int]:
    for seed in seeds:
        yield seed
        bar.update()


def _plain(value: Any) -> Any:
    """A range, an array, a table's column or a coordinate of other runs may stand for a list."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(each) for each in value]
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value
