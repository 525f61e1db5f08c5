"""The rules that turn an estimate into a verdict. docs/claims.md explains the constants."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.statistics.estimates import Estimate, share

SUPPORTED, NOT_SUPPORTED, INCONCLUSIVE = "supported", "not supported", "inconclusive"
_WORST_FIRST = (NOT_SUPPORTED, INCONCLUSIVE, SUPPORTED)
HIGH_PROBABILITY = 0.9
RATE_TOLERANCE = 0.05  # on an exponent of n
BOUND_TOLERANCE = 0.02  # on the exponent of a bound whose two readings are only 0.05 apart
DIMENSION_TOLERANCE = 0.25  # on an exponent of d, whose range is far shorter
EXPONENT_TOLERANCE = 0.5  # on an exponent of d whose rivals differ from it by 1 or more


class Judgement(NamedTuple):
    predicted: str
    estimate: Estimate
    verdict: str
    reason: str = ""  # where the verdict does not follow from the interval alone
    room: float = 0  # from the interval to the nearest limit; negative if it passes that limit
    limits: tuple[float, float] = (-np.inf, np.inf)

    @property
    def standing(self) -> tuple[int, float]:
        """Sorts the least favourable judgement first."""
        return _WORST_FIRST.index(self.verdict), self.room


def _judge(estimate: Estimate, least: float, most: float, predicted: str) -> Judgement:
    """Supported if the whole interval agrees, and not supported if none of it does."""
    verdict, (value, low, high) = INCONCLUSIVE, map(float, estimate[:3])
    if estimate.decisive and not np.isnan([value, low, high]).any():
        if least <= low and high <= most:
            verdict = SUPPORTED
        elif high < least or most < low:
            verdict = NOT_SUPPORTED
    room = np.nan_to_num(np.fmin(low - least, most - high), nan=-np.inf)
    return Judgement(predicted, estimate, verdict, room=float(room), limits=(least, most))


def at_most(estimate: Estimate, bound: float, tolerance: float = 0) -> Judgement:
    predicted = f"≤ {bound:.3g}" + (f" + {tolerance:g}" if tolerance else "")
    return _judge(estimate, -np.inf, bound + tolerance, predicted)


def below(estimate: Estimate, bound: float) -> Judgement:
    """The value must lie strictly below the bound, so that no effect at all does not pass."""
    return _judge(estimate, -np.inf, bound - 1e-9 * (abs(bound) or 1e-290), f"< {bound:.3g}")


def at_least(estimate: Estimate, bound: float) -> Judgement:
    return _judge(estimate, bound, np.inf, f"≥ {bound:.3g}")


def above(estimate: Estimate, bound: float) -> Judgement:
    return _judge(estimate, bound + 1e-9 * (abs(bound) or 1e-290), np.inf, f"> {bound:.3g}")


def between(estimate: Estimate, least: float, most: float) -> Judgement:
    return _judge(estimate, least, most, f"{least:.3g} to {most:.3g}")


def both(first: Judgement, second: Judgement, name: str) -> Judgement:
    """The first one's estimate, with the worse of the two verdicts. `name` names the second."""
    verdict = min(first.verdict, second.verdict, key=_WORST_FIRST.index)
    value, low, high = second.estimate[:3]
    reason = f"{name} is {value:.2g} [{low:.2g}, {high:.2g}], and should be {second.predicted}"
    reason = first.reason if verdict == first.verdict else reason
    predicted = f"{first.predicted}, and {name} {second.predicted}"
    return first._replace(predicted=predicted, verdict=verdict, reason=reason)


def best(judgements: Iterable[Judgement]) -> Judgement:
    return max(judgements, key=lambda judgement: judgement.standing)


def at_one_constant(judgement: Judgement) -> Judgement:
    """A theorem that leaves a constant open is not refuted at one value of it."""
    if judgement.verdict != NOT_SUPPORTED:
        return judgement
    reason = "it fails at our value of a constant that the theorem leaves open"
    return judgement._replace(verdict=INCONCLUSIVE, reason=reason)


def outdoes(own: Estimate, rival: Estimate, difference: Estimate) -> tuple[Judgement, Judgement]:
    """Judge the claim that our misfit is less than a rival's on the same runs, and the opposite
    claim.

    The two move together from resample to resample, so their `difference` decides.
    """
    value, low, high = difference[:3]
    reason = f"the difference is {value:.2g} [{low:.2g}, {high:.2g}]"
    claim, counterclaim = (
        judgement._replace(predicted=predicted, reason=reason)
        for judgement, predicted in (
            (below(difference, 0), "less than the rival's"),
            (at_least(difference, 0), "the smaller misfit"),
        )
    )
    return claim._replace(estimate=own), counterclaim._replace(estimate=rival)


def equals(estimate: Estimate, value: float, tolerance: float) -> Judgement:
    return _judge(estimate, value - tolerance, value + tolerance, f"{value:.3g} ± {tolerance:g}")


def usually(successes: Array, known: Array) -> Judgement:
    """For a statement that holds with high probability.

    A run whose outcome is not `known`, such as a failed one, widens the interval both ways.
    """
    estimate = share(successes & known)._replace(high=share(successes | ~known).high)
    return at_least(estimate, HIGH_PROBABILITY)


def always(successes: Array, known: Array) -> Judgement:
    """For a statement that holds with probability one: one counterexample refutes it."""
    judgement = usually(successes, known)
    verdict = judgement.verdict
    if not known.all():
        verdict = INCONCLUSIVE
    if judgement.estimate.decisive and (known & ~successes).any():
        verdict = NOT_SUPPORTED
    return judgement._replace(predicted="every run", verdict=verdict)
