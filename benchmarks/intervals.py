"""How often each kind of 95% interval covers a known truth: `python benchmarks/intervals.py`.

Runs are drawn from skewed laws, as risks are: gamma(2), or log-normal with the deviation ½.
"""

from functools import partial

import numpy as np
from scipy import special, stats
from tables import save, with_interval

from adaptive_features.questions.scaling import estimate_samples
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import critical_n
from adaptive_features.statistics.energy import OfNumbers, energy_path
from adaptive_features.studies.common import equivalence
from adaptive_features.studies.paper.index_sample_complexity import fitted_critical_n

N = np.array([40.0, 60, 80, 100, 140, 200, 300])


def skewed(rng, *shape):
    """With the mean 1."""
    return rng.gamma(2, 0.5, shape)


def risks(rng, runs):
    """At each of N, with the mean 1. A teacher's own size is part of all its runs."""
    return np.exp(0.35 * (rng.normal(size=runs) + rng.normal(size=(len(N), runs))) - 0.35**2)


def mean(rng, runs):
    return estimates.mean(skewed(rng, runs)), 1


def median(rng, runs):
    return estimates.median(skewed(rng, runs)), stats.gamma(2, scale=0.5).median()


def share(rng, runs):
    rate = rng.uniform(0.5, 1)
    return estimates.share(rng.random(runs) < rate), rate


def ratio_of_means(rng, runs):
    samples = skewed(rng, 2, runs)
    return estimates.bootstrap(lambda a, b: a.mean(-1) / b.mean(-1), *samples, paired=False), 1


def slope_of_means(rng, runs):
    return estimates.exponent(N, risks(rng, runs) / N[:, None]), -1


def slope_of_medians(rng, runs):
    return estimates.exponent(N, risks(rng, runs) / N[:, None], np.median), -1


def worst_factor(rng, runs):
    """The largest misfit, which noise biases upwards."""
    misfit = np.exp(0.3 * np.sin(np.arange(len(N))))

    values = risks(rng, runs) * misfit[:, None]
    return estimates.worst_factor(lambda v: np.log(v.mean(axis=-1)), values), np.exp(
        -np.log(misfit).min()
    )


def samples_needed(rng, runs):
    """A curve that bends between the grid points, and crosses anywhere."""
    truth, steepness = rng.uniform(70, 180), rng.choice([2, 30])
    curve = 2 * special.expit(steepness * np.log(truth / N))
    found = estimate_samples(N, curve[:, None] * risks(rng, runs), np.zeros(1), 1)
    return estimates.Estimate(*found[:3]), truth


def critical_size(rng, runs, rate):
    truth, steepness = rng.uniform(70, 180), rng.choice([5, 50])
    rates = special.expit(steepness * np.log(N / truth) + special.logit(rate))
    successes = rng.random((len(N), runs)) < rates[:, None]
    return estimates.bootstrap(partial(critical_n, N, rate=rate), successes, crossing=True), truth


def fitted_size(rng, runs):
    """A share that rises slowly from a half, and so is not logistic."""
    truth, n = rng.uniform(0.7, 3), np.array([0.2, 0.8, 3.2, 12.8])
    rates = 1 - np.arctan(np.sqrt(truth / n)) / np.pi
    successes = rng.random((len(n), runs)) < rates[:, None]
    return estimates.bootstrap(partial(fitted_critical_n, n), successes), truth


def misfit_difference(rng, runs):
    """Of two curves from one set of points, by root mean square."""
    first, second = np.outer([0.1, -0.2], np.sin(np.arange(len(N))))

    def difference(log_values):
        gaps = (log_values.mean(axis=-1) - curve for curve in (first, second))
        return np.subtract(*(np.sqrt(np.mean(gap**2, axis=-1)) for gap in gaps))

    log_values = 0.2 * (skewed(rng, len(N), runs) - 1)
    return estimates.bootstrap(difference, log_values), difference(np.zeros((len(N), 1)))


def normal_distance(shift):
    """D between N(0, 1) and N(shift, 1), from the mean of a folded normal law."""
    return 2 * np.sqrt(2) * (stats.foldnorm(shift / np.sqrt(2)).mean() - np.sqrt(2 / np.pi))


def _distances(rng, runs, shift, paired, stream=0):
    x, other = rng.normal(size=(2, runs))
    y = shift + (0.98 * x + np.sqrt(1 - 0.98**2) * other if paired else other)
    steps = [OfNumbers(np.append(x, y))]
    return energy_path(steps, runs, runs, paired=paired, permutations=0, stream=stream)


def energy_distance(rng, runs, paired):
    shift = 0.15 if paired else 0.7
    return _distances(rng, runs, shift, paired).distance.estimate(), normal_distance(shift)


def energy_ratio(rng, runs):
    top, bottom = (_distances(rng, runs, s, True, k).distance for k, s in enumerate((0.1, 0.3)))
    found = equivalence.ratio(top.time_average(), bottom.time_average())
    return found, normal_distance(0.1) / normal_distance(0.3)


def largest_distance(rng, runs):
    """Over five times, from the band that holds at all of them together."""
    shifts = np.linspace(0, 0.5, 5)
    steps = (OfNumbers(np.append(rng.normal(size=runs), rng.normal(s, size=runs))) for s in shifts)
    return energy_path(steps, runs, runs, permutations=0).distance.maximum(), normal_distance(0.5)


KINDS = {  # with the fewest runs on which the default figures and the presets use each
    "mean": (mean, 10),
    "median": (median, 10),
    "share": (share, 10),
    "ratio of means": (ratio_of_means, 10),
    "slope of means": (slope_of_means, 10),
    "slope of medians": (slope_of_medians, 10),
    "worst factor off a fit": (worst_factor, 10),
    "samples needed": (samples_needed, 10),
    "n from which half recover": (partial(critical_size, rate=0.5), 10),
    "n from which three in four succeed, fitted": (fitted_size, 60),
    "difference of two misfits": (misfit_difference, 10),
    "D, independent": (partial(energy_distance, paired=False), 100),
    "D, paired": (partial(energy_distance, paired=True), 200),
    "ratio of paired D": (energy_ratio, 200),
    "largest D over time": (largest_distance, 100),
}


def covered(kind, trials):
    (draw, runs), rng = KINDS[kind], np.random.default_rng(0)
    with np.errstate(all="ignore"):
        draws = (draw(rng, runs) for _ in range(trials))
        return np.array(
            [np.all((each.low <= truth) & (truth <= each.high)) for each, truth in draws]
        )


def rows():
    for kind, (_, runs) in KINDS.items():
        coverage = with_interval(estimates.share(covered(kind, 2000)), ".1%")
        yield {"Interval": kind, "Runs": runs, "Coverage in 2,000 trials": coverage}


if __name__ == "__main__":
    save("intervals", rows())
