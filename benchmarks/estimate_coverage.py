"""How often `estimate` covers a known truth: `python benchmarks/estimate_coverage.py [TRIALS]`.

The trials are one more dimension of the runs, so a single call judges them all.
"""

import sys

import numpy as np
import xarray as xr
from scipy import stats
from tables import save

import adaptive_features as af

SEEDS = (2, 3, 5, 10, 20, 50)
TIMES = np.geomspace(0.02, 8, 60)


def as_runs(values, times=(0.0,)):
    """`values` has the dimensions trial, setting, seed and step."""
    dims = ["trial", "setting", "seed", "step"]
    coordinates = {axis: range(size) for axis, size in zip(dims[:3], values.shape, strict=False)}
    variables = {"y": (dims, values), "status": (dims[:3], np.full(values.shape[:3], "ok"))}
    return xr.Dataset(variables, coordinates | {"time": ("step", list(times))})


def mean(values):
    return values.mean([axis for axis in values.dims if axis != "trial"])


def of_law(law, truth, function=lambda runs: mean(runs.y)):
    return lambda rng, trials, seeds: (
        as_runs(law.rvs((trials, 1, seeds, 1), random_state=rng)),
        function,
        truth,
    )


def share(chance):
    return of_law(stats.uniform(), chance, lambda runs: mean(runs.y < chance))


def median_crossing(rng, trials, seeds):
    """Exponential times, of which a tenth never come."""
    shape = (trials, 1, seeds, 1)
    crossing = np.where(rng.random(shape) < 0.1, np.inf, rng.exponential(size=shape))

    def median(runs):
        return af.first_crossing(runs, "y", 0.5, falling=False).median(["setting", "seed"])

    truth = TIMES[np.searchsorted(TIMES, -np.log(1 - 0.5 / 0.9))]
    return as_runs(1.0 * (crossing <= TIMES), TIMES), median, truth


def at_the_best(means):
    """`means` are in standard errors, and the least is 0."""

    def case(rng, trials, seeds):
        noise = rng.standard_normal((trials, len(means), seeds, 1))
        runs = as_runs(5 + means[:, None, None] / np.sqrt(seeds) + noise)
        return runs, lambda runs: mean(af.best(runs, "y", over="setting").y), 5

    return case


CASES = {
    "The mean of a normal law": of_law(stats.norm(), 0),
    "The mean of a lognormal law, σ = 0.5": of_law(stats.lognorm(0.5), np.exp(0.125)),
    "The mean of a lognormal law, σ = 1": of_law(stats.lognorm(1), np.exp(0.5)),
    "The square of a mean": of_law(stats.norm(2), 4, lambda runs: mean(runs.y) ** 2),
    "A share of 0.02": share(0.02),
    "A share of 0.5": share(0.5),
    "A share of 0.95": share(0.95),
    "The median time of a crossing that a tenth of the runs never make": median_crossing,
    "At the `best` of five settings, whose neighbours are close": at_the_best(
        np.arange(-2, 3) ** 2
    ),
    "At the `best` of thirty like settings": at_the_best(np.zeros(30)),
}


def coverage(case, trials, seeds):
    """Among the trials that have an interval."""
    runs, function, truth = case(np.random.default_rng([39, seeds]), trials, seeds)
    found = af.estimate(runs, function)
    known = int((found.low.notnull() & found.high.notnull()).sum())
    covered = int(((found.low <= truth) & (truth <= found.high)).sum())
    return f"{covered / known:.0%}" if known else "unknown"


def rows(trials):
    for name, case in CASES.items():
        yield {"Estimate": name} | {f"{k} seeds": coverage(case, trials, k) for k in SEEDS}


if __name__ == "__main__":
    save("estimate_coverage", rows(int(sys.argv[1]) if sys.argv[1:] else 1000))
