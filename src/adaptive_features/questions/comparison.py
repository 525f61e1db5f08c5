"""Energy distances between two sets of runs: of their predictors in L2, or of their FEM."""

import json
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model
from adaptive_features.models import ModelSource, built_in_modules
from adaptive_features.statistics.energy import (
    PERMUTATIONS,
    EnergyPath,
    Resampled,
    distances_from_products,
    energy_path,
)

InnerProducts = Callable[[Array], Array]


def compare_steps(
    steps: Iterable[tuple[Array, Array]],
    finished: tuple[Array, Array],
    inner_products: InnerProducts | None,
    *,
    shared_truths: bool = False,
    permutations: int = PERMUTATIONS,
) -> EnergyPath:
    """`steps` yields both sets' finished runs at each time: numbers, or rows of coefficients.

    Where each seed has its own truth, runs of one seed are not independent, which would bias D
    downwards. Then even seeds are compared with odd ones.
    """
    first, second = (
        (np.flatnonzero(mask) % 2 == parity) | (not shared_truths)
        for parity, mask in enumerate(finished)
    )
    sizes = int(first.sum()), int(second.sum())
    if min(sizes) < 2:
        blank = np.full(sum(1 for _ in steps), np.nan)
        undefined = Resampled(blank, blank[None], 0)
        return EnergyPath(undefined, undefined, blank)

    def matrices() -> Iterator[Array]:
        for left, right in steps:
            pooled = np.concatenate([left[first], right[second]], dtype=float)
            if inner_products is None:
                yield np.abs(pooled[:, None] - pooled)
            else:
                yield distances_from_products(inner_products(pooled))

    return energy_path(matrices(), *sizes, permutations=permutations)


def compare(first: xr.Dataset, second: xr.Dataset, *, on: str = "coefficients") -> xr.Dataset:
    """The energy distance between two independent sets of runs, at each recorded time.

    Each set has the dimensions `seed` and `step`. `on="coefficients"` compares the predictors in
    L2, and needs `save=["coefficients"]`; any other variable, such as "fem", is compared as a
    number. The result holds `distance` (D), `scale_free` (H), their bootstrap deviations, and a
    permutation `p_value` that is adjusted for testing at every time. Failed runs are left out.
    """
    for runs in (first, second):
        if on not in runs:
            hint = ": simulate with save=['coefficients'], or compare on='fem'"
            raise UserError(f"the runs have no {on!r}{hint if on == 'coefficients' else ''}")
        if set(runs[on].dims) - {"coefficient"} != {"seed", "step"}:
            raise UserError(
                f"select one loss, n and parameter point first; {on} has {runs[on].dims}"
            )
    if first.time.shape != second.time.shape or not np.allclose(first.time, second.time):
        raise UserError("the two sets were recorded at different times: give both the same `time`")
    finished = (first.status.values == "ok", second.status.values == "ok")
    left, right = (
        runs[on].transpose("step", "seed", ...).values[:, mask]
        for runs, mask in zip((first, second), finished, strict=True)
    )
    if left.shape[2:] != right.shape[2:]:
        raise UserError("the predictors have different coordinates: give both the same J, d or N")
    geometry = None
    if on == "coefficients":
        # A grid over n pads shorter coefficient vectors with NaN.
        left, right, geometry = np.nan_to_num(left), np.nan_to_num(right), _geometry(first)
    path = compare_steps(
        zip(left, right, strict=True), finished, geometry, shared_truths=bool(first.random_truth)
    )
    variables = {
        "distance": path.distance.value,
        "distance_sd": path.distance.deviation,
        "scale_free": path.scale_free.value,
        "scale_free_sd": path.scale_free.deviation,
        "p_value": path.p_value,
    }
    coordinates = {"time": ("step", first.time.values)}
    return xr.Dataset({name: ("step", values) for name, values in variables.items()}, coordinates)


def _geometry(runs: xr.Dataset) -> InnerProducts:
    if runs.attrs["euclidean"]:
        return lambda coefficients: coefficients @ coefficients.T
    if runs.attrs["model"] not in built_in_modules():
        raise UserError(
            f"{runs.attrs['model']} has its own L2 geometry: compare it in the pipeline"
        )
    model: type[Model] = ModelSource(runs.attrs["model"]).load()
    swept = {key: runs[key].item() for key in model.model_fields if key in runs.coords}
    return model(**json.loads(runs.attrs["parameters"]) | swept).inner_products
