"""Energy distances between two sets of runs: of their predictors in L2, or of their FEM."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.models import built_in_modules
from adaptive_features.questions.selection import (
    require_finite,
    stored_model,
    variable,
    without_single_values,
)
from adaptive_features.statistics.energy import (
    PERMUTATIONS,
    Distances,
    EnergyPath,
    OfFunctions,
    OfNumbers,
    Resampled,
    energy_path,
)

InnerProducts = Callable[[Array], Array]
_OF_COORDINATES = ("d", "p", "degree")  # the parameters on which inner products depend
_ATTRIBUTES = ("ancestor", "root_seed", "replicate", "random_truth", "euclidean")


class Pairing(NamedTuple):
    """What the runs of one seed in two sets have in common."""

    is_paired: bool  # their draws, so that they are compared as pairs
    shares_truth: bool  # only a teacher or a reference

    @classmethod
    def of(cls, first: xr.Dataset, second: xr.Dataset) -> "Pairing":
        def agree(name: str) -> bool:
            values = [each[name].item() for each in (first, second) if name in each.coords]
            return len(set(values)) < 2

        def both(attribute: str) -> bool:
            return bool(first.attrs.get(attribute) and second.attrs.get(attribute))

        same_root = first.attrs["root_seed"] == second.attrs["root_seed"]
        same_streams = same_root and first.attrs["replicate"] == second.attrs["replicate"]
        # Two points of a sweep, or two trainers, share their draws as coupled runs do.
        shares_draws = first.attrs.get("coupled") or second.attrs.get("coupled") or agree("loss")
        has_partners = same_streams and agree("n") and np.isin(first.seed, second.seed).any()
        # Results of earlier releases call a random reference a random truth.
        has_references = all(
            each.attrs["random_truth"] or each.attrs.get("random_reference")
            for each in (first, second)
        )
        shares_truth = (same_root and both("random_truth")) or (same_streams and has_references)
        return cls(bool(has_partners and shares_draws), bool(shares_truth))


def compare_steps(
    steps: Iterable[tuple[Array, Array]],
    seeds: tuple[Array, Array],
    inner_products: InnerProducts | None,
    pairing: Pairing,
    *,
    permutations: int = PERMUTATIONS,
    stream: int = 0,
) -> EnergyPath:
    """`steps` yields, at each time, both sets' runs of these ascending `seeds`.

    Two runs that share only their truth are not independent, which would bias D downwards. Such a
    seed counts in the first set if it is even, and else in the second. Once a run has failed, D is
    unknown.
    """
    paired, in_both = pairing.is_paired, [np.isin(seeds[0], seeds[1]), np.isin(seeds[1], seeds[0])]
    first, second = (
        in_both[side] if paired else (own % 2 == side) | ~(in_both[side] & pairing.shares_truth)
        for side, own in enumerate(seeds)
    )
    sizes = int(first.sum()), int(second.sum())
    if min(sizes) < 2:
        blank = np.full(sum(1 for _ in steps), np.nan)
        undefined = Resampled(blank, blank[None], 0)
        return EnergyPath(undefined, undefined, blank, undefined if paired else None)

    is_known: list[bool] = []

    def distances() -> Iterator[Distances]:
        for left, right in steps:
            pooled = np.concatenate([left[first], right[second]], dtype=float)
            is_known.append(bool(np.isfinite(left).all() and np.isfinite(right).all()))
            pooled = pooled if is_known[-1] else np.ones_like(pooled)
            yield OfFunctions(inner_products(pooled)) if inner_products else OfNumbers(pooled)

    path = energy_path(distances(), *sizes, paired=paired, permutations=permutations, stream=stream)
    return path if all(is_known) else path.only_where(np.array(is_known))


def compare(first: xr.Dataset, second: xr.Dataset, *, on: str = "coefficients") -> xr.Dataset:
    """The energy distance between two sets of runs, at each recorded time.

    Each set has the dimensions `seed` and `step`. `on="coefficients"` compares the predictors in
    L2, and needs `save=["coefficients"]`; any other variable, such as "fem", is compared as a
    number. The result holds `distance` (D), `scale_free` (H), their bootstrap deviations, and a
    permutation `p_value` that is adjusted for testing at every time.

    Runs that share their draws, as coupled ones and two points of a sweep do, are compared as
    pairs, and the attribute `statistic` says so. They have no permutation test, so `p_value` is
    NaN, and `squared_gap` is the partners' mean squared distance.

    From the time at which a run has failed, all of these are NaN: the survivors alone could look
    like a sound method. Runs with an indefinite corrected loss never train, and are left out.
    """
    first, second = (_trained(runs, on) for runs in (first, second))
    if first.time.shape != second.time.shape or not np.allclose(first.time, second.time, atol=0):
        raise UserError(
            "the two sets were recorded at different times: give both the same `time`. Each step "
            "size rounds it to its own iterations: then pick times that agree, with `.isel(step=…)`"
        )
    left, right = (runs[on].transpose("step", "seed", ...).values for runs in (first, second))
    if left.shape[2:] != right.shape[2:]:
        raise UserError("the predictors have different coordinates: give both the same J, d or N")
    geometry = None
    if on == "coefficients":
        left, right, geometry = _unpadded(left), _unpadded(right), _geometry(first, second)
    for values, runs in ((left, first), (right, second)):
        require_finite(on, *(values[:, run] for run in np.flatnonzero(runs.status == "ok")))

    pairing = Pairing.of(first, second)
    path = compare_steps(
        zip(left, right, strict=True),
        (first.seed.values, second.seed.values),
        geometry,
        pairing,
    )
    variables = {
        "distance": path.distance.value,
        "distance_sd": path.distance.deviation,
        "scale_free": path.scale_free.value,
        "scale_free_sd": path.scale_free.deviation,
        "p_value": path.p_value,
    }
    if gap := path.squared_gap:
        variables |= {"squared_gap": gap.value, "squared_gap_sd": gap.deviation}
    return xr.Dataset(
        {name: ("step", values) for name, values in variables.items()},
        {"time": ("step", first.time.values)},
        {"statistic": "paired" if pairing.is_paired else "independent"},
    )


def _trained(runs: xr.Dataset, on: str) -> xr.Dataset:
    if on == "coefficients" and isinstance(runs, xr.Dataset) and on not in runs:
        raise UserError(
            "the runs have no 'coefficients': simulate with save=['coefficients'], and `load` with "
            "coefficients=True. Or compare on='fem'"
        )
    variable(runs, on)
    runs = without_single_values(runs)
    if "step" not in runs.dims and "time" in runs.coords:  # one time was picked
        runs = runs.assign({on: runs[on].expand_dims("step")})
        runs = runs.assign_coords(time=runs.time.variable.set_dims("step"))
    if "step" not in runs[on].dims:
        raise UserError(f"{on} is not recorded along time; it has {runs[on].dims}")
    if set(runs[on].dims) - {"coefficient"} != {"seed", "step"}:
        raise UserError(f"select one loss, n and parameter point first; {on} has {runs[on].dims}")
    if not runs.attrs.keys() >= set(_ATTRIBUTES):
        raise UserError("the runs have lost their attributes, which say whether they are paired")
    if not runs.get_index("seed").is_unique:
        raise UserError("a seed occurs twice in one set: simulate more runs at once instead")
    if (runs.status == "absent").any():
        raise UserError("some of these runs are absent: they lie outside the grid, or are not made")
    order = np.argsort(runs.seed.values)
    kept = order[runs.status.values[order] != "indefinite"]
    # Indexing would copy all predictors.
    return runs if np.array_equal(kept, np.arange(len(order))) else runs.isel(seed=kept)


def _unpadded(coefficients: Array) -> Array:
    """A grid over n pads shorter vectors with NaN, in the same last places of every run."""
    if not np.isnan(coefficients[..., -1]).all():
        return coefficients
    padding = np.logical_and.accumulate(np.isnan(coefficients[..., ::-1]).all(axis=(0, 1)))[::-1]
    return coefficients if padding.all() else np.where(padding, 0, coefficients)


def _geometry(runs: xr.Dataset, other: xr.Dataset) -> InnerProducts:
    models = {each.attrs["ancestor"] for each in (runs, other)}
    if runs.attrs["euclidean"] and other.attrs["euclidean"]:
        if models - built_in_modules().keys() and runs.root_seed != other.root_seed:
            raise UserError(
                "another root seed draws other reference inputs, so the predictors cannot be "
                "compared: change `replicate` instead"
            )
        return lambda coefficients: coefficients @ coefficients.T
    if len(models) > 1:
        raise UserError(f"the predictors of {' and '.join(sorted(models))} have other coordinates")
    if (ancestor := models.pop()) not in built_in_modules():
        raise UserError(f"`compare` cannot look up the distances between predictors of {ancestor}")
    first, second = (stored_model(each, _OF_COORDINATES) for each in (runs, other))
    if any(getattr(first, key, 0) != getattr(second, key, 0) for key in _OF_COORDINATES):
        raise UserError("the predictors have different coordinates: give both one d, p and degree")
    return first.inner_products
