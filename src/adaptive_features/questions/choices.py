"""When each run crosses a level, and which setting is best."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import cast

import numpy as np
import xarray as xr

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.questions.selection import final, place_of, variable


class Choices:
    """What `best` chooses during one call of a function, or is told to choose."""

    def __init__(self, told: Sequence[xr.Variable] = ()) -> None:
        self.told, self.made = list(told), list[xr.Variable]()

    def again(self) -> "Choices":
        return Choices(self.made)


# `estimate` sets it, in order to judge a choice on other seeds than those that made it.
CHOICES: ContextVar[Choices | None] = ContextVar("choices", default=None)


def first_crossing(
    runs: xr.Dataset, name: str, level: float, *, falling: bool | None = None
) -> xr.DataArray:
    """For each run, the first recorded time at which `name` has reached `level`.

    It is infinite if the run never does, or fails before. So such runs count as the slowest, and a
    median survives them. If the runs start above the level, the number has to fall to it, and if
    below, to rise. Where they start on both sides, `falling` must say which.

    >>> from adaptive_features import Sparse, simulate
    >>> runs = simulate(Sparse(), loss="population", n=100, runs=1, time=[1, 10, 100])
    >>> first_crossing(runs, "risk", 1e-3).item(), first_crossing(runs, "risk", -1).item()
    (10.0, inf)
    """
    values = variable(runs, name)
    if "step" not in values.dims or "time" not in runs.coords:
        raise UserError(f"{name} is not recorded along time, so it crosses nothing")
    if np.ndim(level) or not np.isfinite(level):
        raise UserError(f"the level must be one finite number, but got {level!r}")
    numbers = values.variable.where(np.isfinite(values.variable))  # a failure is no crossing
    if falling is None:
        start = numbers.isel(step=numbers.notnull().argmax("step"))
        falling = bool((start > level).any())
        if falling and (start < level).any():
            raise UserError(
                f"{name} starts above {level:g} in some runs and below in others. Say which way it "
                "has to cross, with `falling=True` or `falling=False`"
            )
    has_reached = numbers <= level if falling else numbers >= level
    times = runs.time.variable.set_dims(has_reached.sizes).where(has_reached, np.inf).min("step")
    times = times.where(runs.status.variable != "absent")
    coordinates = {key: each for key, each in values.coords.items() if "step" not in each.dims}
    return xr.DataArray(times, coordinates, name="first_crossing")


def best(runs: xr.Dataset, name: str, *, over: str, highest: bool = False) -> xr.Dataset:
    """The runs at that value of the dimension `over` where the mean final `name` is best.

    It is chosen anew for each value of the other dimensions, and `over` becomes a coordinate that
    tells the choices. A value where any run has failed, or has no finite number, is never chosen.

    >>> from adaptive_features import Diagonal, simulate
    >>> runs = simulate(Diagonal(), loss="sequence", n=[250, 1000], runs=3, time=[10])
    >>> best(runs, "fem", over="n").n.item()
    1000
    """
    finals = final(variable(runs, name))
    swept = [str(axis) for axis in runs.status.dims if axis != "seed"]
    if over not in swept:
        raise UserError(unknown("dimension", over, swept or ["none: sweep one first"]))
    if (is_absent := (runs.status.variable == "absent").any("seed")).any():
        places = [
            dict(zip(is_absent.dims, at, strict=True)) for at in np.argwhere(is_absent.values)
        ]
        named = "; ".join(place_of(runs, place).removeprefix(", ") for place in places[:5])
        raise UserError(
            f"the best {over} is not known yet, since runs are absent at {named}"
            f"{'; …' * (len(places) > 5)}. Finish them, or select the others"
        )
    if (choices := CHOICES.get()) and choices.told:
        return runs.isel({over: choices.told.pop(0)})
    is_sound = np.isfinite(finals.variable) & (runs.status.variable == "ok")
    scores = (-finals.variable.astype(float) if highest else finals.variable).where(
        is_sound, np.inf
    )
    means = scores.mean("seed", skipna=False)
    if (is_open := np.isinf(means).all(over)).any():
        where = place_of(runs, is_open)
        raise UserError(f"some run has failed or has no finite {name} at every {over}{where}")
    chosen = cast(xr.Variable, means.argmin(over))
    if choices:
        choices.made.append(chosen)
    return runs.isel({over: chosen})
