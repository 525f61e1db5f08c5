"""FEM under the sequence loss, without sampling.

A coordinate's weight grows with the size |z| of its observation. So it is above a threshold δ
exactly if |z| passes one root, which has a Gaussian chance. Summing over the coordinates gives the
expected error (3) at δ. docs/printed-rate.md has the method and its accuracy.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.special import ndtr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.fem import Spectrum
from adaptive_features.core.model import Model, start_afresh
from adaptive_features.models.diagonal.diagonal_model import Diagonal
from adaptive_features.models.diagonal.regression import CosineModel

ACCURACY = 0.01  # by which a finer quadrature may change the result
MAX_N, MAX_COORDINATES = 1e100, 200_000
ROUGH, FINE = 1, 8  # the quadrature's resolution, in the search and for the result
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(32)


def predict_fem(model: Model, n: ArrayLike, time: ArrayLike | None = None) -> Array:
    """The least expected error (3) over δ, under the sequence loss and gradient flow.

    It is an upper bound on the mean FEM, since each run may choose its own δ. `model` is a
    `Diagonal`, a `Fixed` or a variant of one. `n` and `time` broadcast, and `time` is by default
    the model's own last time. Settings at which the quadrature is not accurate are refused.
    """
    start_afresh(model)
    if not isinstance(model, CosineModel):
        raise UserError("`predict_fem` takes a Diagonal, a Fixed or a variant of one")
    model.check_class()
    sizes = np.asarray(n, dtype=float)
    if not ((sizes >= 1) & (sizes <= MAX_N)).all():
        raise UserError(f"`n` must lie between 1 and {MAX_N:g}")
    if time is None:
        time = np.vectorize(lambda size: model.default_time(size)[1], otypes=[float])(sizes)
    sizes, times = np.broadcast_arrays(sizes, np.asarray(time, dtype=float))
    if not (np.isfinite(times) & (times >= 0)).all():
        raise UserError("`time` must be finite, and not negative")
    return np.vectorize(_predict, otypes=[float], excluded={0})(model, sizes, times)


def _predict(model: CosineModel, n: int, time: float) -> float:
    if model.is_finite and model.truncation("sequence", n) > MAX_COORDINATES:
        raise UserError(f"`predict_fem` takes a finite model with J up to {MAX_COORDINATES:,}")
    if not isinstance(model, Diagonal) or not time:
        return _initial_fem(model, n)
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        error = ExpectedError(model, n, time)
        log_threshold, rough = _minimise(error, *error.useful_thresholds())
        fine = error(log_threshold, FINE)
    if not abs(rough / fine - 1) < ACCURACY and rough != fine:
        raise UserError(
            f"`predict_fem` is not accurate to {ACCURACY:.0%} at n={n:g} and t={time:g}: lower "
            "`time` or `n`, or give the model `J` and `cut_truth: true`"
        )
    return min(fine, error.total_energy)


def _initial_fem(model: CosineModel, n: int) -> float:
    if not model.is_finite:
        return model.initial_optimum(n)[1]
    space = model.coordinates(model.truncation("sequence", n))
    weights = space.where_present(space.weights)
    return float(Spectrum(weights, space.truth**2).error(model.noise_level(n)).total)


def _minimise(error: Callable[[float], float], low: float, high: float) -> tuple[float, float]:
    """The error jumps where a signal is lost, so we zoom in on each of a grid's lowest dips."""
    grid = np.linspace(low, high, 49)
    values = np.array([error(each) for each in grid])
    padded = np.pad(values, 1, constant_values=np.inf)
    dips = np.flatnonzero((values <= padded[:-2]) & (values <= padded[2:]))
    found = []
    for dip in dips[np.argsort(values[dips])][:2]:
        centre, least, width = grid[dip], values[dip], grid[1] - grid[0]
        while width > 2e-4:
            near = centre + width * np.array([-3, -2, -1, 1, 2, 3]) / 4
            least, centre = min([(least, centre), *((error(each), each) for each in near)])
            width /= 4
        found.append((least, centre))
    least, centre = min(found, default=(np.nan, low))
    return centre, least


class Terms(NamedTuple):
    """Coordinates, each of which stands for `counts` like ones."""

    log_weights: Array  # log λ_j
    sizes: Array  # |f*_j|
    counts: Array


class ExpectedError:
    """E (3), as a function of log δ. Here δ and the weights are divided by b0^2D."""

    def __init__(self, model: Diagonal, n: int, time: float) -> None:
        self.model, self.time, self.depth, self.b0 = model, time, model.depth, model.initial_b(n)
        self.eps2, self.deviation = model.noise_level(n), max(model.sigma / math.sqrt(n), 1e-300)
        self.initial = _initial_fem(model, n)
        if model.is_finite:
            space = model.coordinates(model.truncation("sequence", n))
            present = space.where_present(space.weights) > 0
            sizes = np.abs(space.truth[present])
            whole = Terms(np.log(space.weights[present]), sizes, np.ones(len(sizes)))
            self.terms = dict.fromkeys((ROUGH, FINE), whole)
            self.never_kept = float(np.sum(space.truth[~present] ** 2))
        else:
            last = round(1000 * min(self.eps2, 1) ** (-1 / (model.p + 1)))
            self.terms = {each: self._signals(last, each) for each in (ROUGH, FINE)}
            self.never_kept = model.energy_beyond(last)
        _, sizes, counts = self.terms[FINE]
        self.total_energy = float(counts @ sizes**2) + self.never_kept

    def _signals(self, last: int, resolution: int) -> Terms:
        ranks, counts = _counted_up_to(last, 4000 * resolution)
        log_indices = self.model.q * np.log(ranks)
        is_small = log_indices < 30
        log_indices[is_small] = np.log(np.round(ranks[is_small] ** self.model.q))
        return Terms(-self.model.gamma * log_indices, ranks ** (-(self.model.p + 1) / 2), counts)

    def useful_thresholds(self) -> tuple[float, float]:
        """Below the first, the features kept from the start cost more than the initial FEM, and
        no weight reaches the second.
        """
        log_weights, sizes, _ = self.terms[ROUGH]
        low = log_weights.min()
        if not self.model.is_finite:
            low = -self.model.gamma * math.log(self.initial / self.eps2 + 1)
        # f = βθb^D is at least β²·b0^D, and it stays below |z|.
        beta_squared = (sizes.max() + 8 * self.deviation) / self.b0**self.depth
        if self.depth:
            beta_squared = min(beta_squared, 1 + sizes.max() + 8 * self.deviation)
        log_theta_squared = math.log(math.exp(log_weights.max()) + beta_squared)
        return low, log_theta_squared + self.depth * math.log1p(
            self.depth * beta_squared / self.b0**2
        )

    def __call__(self, log_threshold: float, resolution: int = ROUGH) -> float:
        log_weights, sizes, counts = self.terms[resolution]
        nulls = self._further_nulls(log_threshold, resolution)
        gaps = log_threshold - np.append(log_weights, nulls.log_weights)
        needed, of_nulls = np.split(
            self._least_sizes(gaps, log_threshold, resolution), [len(sizes)]
        )
        dropped = ndtr((needed - sizes) / self.deviation) - ndtr((-needed - sizes) / self.deviation)
        kept = counts @ (1 - dropped)
        if not self.model.is_finite:
            # Every index counts as a null coordinate, so the signals' own are taken out again.
            kept += nulls.counts @ self._passes(of_nulls) - counts @ self._passes(needed)
        return float(self.eps2 * kept + counts @ (sizes**2 * dropped) + self.never_kept)

    def _passes(self, needed: Array) -> Array:
        """The chance that noise alone is that large."""
        return 2 * ndtr(-needed / self.deviation)

    def _further_nulls(self, log_threshold: float, resolution: int) -> Terms:
        """All indices. The first term stands for those that are kept from the start.

        The finer quadrature also reaches further, so a sum that has not converged is refused.
        """
        if self.model.is_finite:
            return Terms(*np.zeros((3, 0)))
        gamma = self.model.gamma
        kept = np.floor(np.exp(-log_threshold / gamma))
        reach = np.exp((300 if resolution == ROUGH else 400) / gamma)
        beyond, counts = _counted_up_to(max(kept, 1) * min(reach, 1e200), 2000 * resolution)
        log_weights = np.append(log_threshold, -gamma * np.log(kept + beyond))
        return Terms(log_weights, 0 * log_weights, np.append(kept, counts))

    def _least_sizes(self, gaps: Array, log_threshold: float, resolution: int) -> Array:
        """The |z| that closes each gap log(δ/λ) in time. It is smooth, so it is interpolated."""
        nodes = np.linspace(math.log(1e-9), math.log(max(gaps.max(), 1)), 200 * resolution)
        nodes = nodes[(nodes > -4) | (np.arange(len(nodes)) % 8 == 0)]
        exact = least_sizes(np.exp(nodes), log_threshold, self.time, self.depth, self.b0)
        if not np.isfinite(exact).all() or not exact.all():
            return np.full(len(gaps), np.nan)
        between = CubicSpline(nodes, np.log(exact))(np.log(np.maximum(gaps, 1e-9)))
        return np.where(gaps > 0, np.exp(between), 0)


def _counted_up_to(last: float, points: int) -> tuple[Array, Array]:
    """1 … last, and how many integers each stands for: after the first 300, by a midpoint rule in
    the logarithm.
    """
    near = np.arange(1.0, 301)
    edges, step = np.linspace(math.log(300.5), math.log(last + 0.5), points + 1, retstep=True)
    far = np.exp(edges[1:] - step / 2)
    return np.append(near, far), np.append(np.ones(300), far * step)


def least_sizes(gaps: Array, log_threshold: float, time: float, depth: int, b0: float) -> Array:
    """The |z| that lifts the weight λ = δ·exp(−gap) to δ by this time.

    With β = √λ sinh u, the flow is u′ = b^D (z − f) for f = λ sinh u cosh u b^D. So the time to
    the u at which the weight is δ is an integral, which falls as z rises.
    """

    def along(u: Array, log_start: Array) -> tuple[Array, Array, Array]:
        """log(weight), b^D and f."""
        larger, ratio = np.exp(u + log_start / 2) / 2, np.exp(-2 * u)
        beta, theta = larger * -np.expm1(-2 * u), larger * (1 + ratio)
        log_growth = depth * np.log1p(depth * (beta / b0) ** 2)
        gain = b0**depth * np.exp(log_growth / 2)
        return 2 * np.log(theta) + log_growth, gain, beta * theta * gain

    log_start = log_threshold - gaps
    end = gaps / 2 + np.log1p(np.sqrt(-np.expm1(-gaps)))  # at depth 0, where cosh² u = δ/λ
    if depth:
        end = _bisect(lambda u: along(u, log_start)[0] < log_threshold, 0 * end, end, 44)
    _, last_gain, last_f = along(end, log_start)
    rate = np.log(last_f / along(end * (1 - 1e-6), log_start)[2]) / (1e-6 * end)  # (log f)′

    # Until shortly before the end, b and f are still at their start. The nodes crowd at the end.
    moving = np.minimum(end, 14 + np.log(last_gain / b0**depth) / max(depth, 1))
    share = (_NODES[:, None] + 1) / 2
    before, widths = moving * share**2, moving * share * _NODE_WEIGHTS[:, None]
    _, gain, f = along(end - before, log_start)
    # The integrand has a pole at f = z. A curve with the same pole is integrated exactly.
    like_f = last_f * np.exp(-rate * before)

    def is_late(log_excess: Array) -> Array:
        z = last_f + (excess := np.exp(log_excess))
        pole = (moving + np.log1p(-last_f * np.expm1(-rate * moving) / excess) / rate) / z
        rest = np.sum(widths * (1 / (gain * (z - f)) - 1 / (last_gain * (z - like_f))), axis=0)
        return (end - moving) / (b0**depth * z) + pole / last_gain + rest > time

    most = np.log(end / (b0**depth * time))  # suffices even at the least speed
    return last_f + np.exp(_bisect(is_late, np.minimum(np.log(last_f) - 16, most), most, 28))


def _bisect(is_too_low: Callable[[Array], Array], low: Array, high: Array, steps: int) -> Array:
    for _ in range(steps):
        middle = (low + high) / 2
        is_low = is_too_low(middle)
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return (low + high) / 2
