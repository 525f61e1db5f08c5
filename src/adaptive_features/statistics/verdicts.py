"""The rules that turn an estimate into a verdict. docs/claims.md explains the constants."""

from typing import NamedTuple

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.statistics.estimates import Estimate, share

SUPPORTED, NOT_SUPPORTED, INCONCLUSIVE = "supported", "not supported", "inconclusive"
HIGH_PROBABILITY = 0.9
RATE_TOLERANCE = 0.05  # on an exponent of n
DIMENSION_TOLERANCE = 0.25  # on an exponent of d, whose range is far shorter


class Judgement(NamedTuple):
    predicted: str
    estimate: Estimate
    verdict: str


def _judge(estimate: Estimate, least: float, most: float, predicted: str) -> Judgement:
    """Supported if the whole interval agrees, and not supported if none of it does."""
    verdict = INCONCLUSIVE
    if estimate.decisive and not np.isnan([estimate.value, estimate.low, estimate.high]).any():
        if least <= estimate.low and estimate.high <= most:
            verdict = SUPPORTED
        elif estimate.high < least or most < estimate.low:
            verdict = NOT_SUPPORTED
    return Judgement(predicted, estimate, verdict)


def at_most(estimate: Estimate, bound: float, tolerance: float = 0) -> Judgement:
    predicted = f"≤ {bound:.3g}" + (f" + {tolerance:g}" if tolerance else "")
    return _judge(estimate, -np.inf, bound + tolerance, predicted)


def at_least(estimate: Estimate, bound: float) -> Judgement:
    return _judge(estimate, bound, np.inf, f"≥ {bound:.3g}")


def equals(estimate: Estimate, value: float, tolerance: float) -> Judgement:
    return _judge(estimate, value - tolerance, value + tolerance, f"{value:.3g} ± {tolerance:g}")


def usually(successes: Array) -> Judgement:
    """For a statement that holds with high probability."""
    return at_least(share(successes), HIGH_PROBABILITY)


def always(successes: Array, finished: Array) -> Judgement:
    """For a statement that holds with probability one: one finished counterexample refutes it."""
    _, estimate, verdict = usually(successes)
    if not finished.all():
        verdict = INCONCLUSIVE
    if estimate.decisive and (finished & ~successes).any():
        verdict = NOT_SUPPORTED
    return Judgement("every run", estimate, verdict)
