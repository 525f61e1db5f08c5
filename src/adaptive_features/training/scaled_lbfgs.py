"""L-BFGS for a matrix A = VVᵀ, scaled so that A's small eigenvalues converge as its large ones do.

The scaling is that of scaled gradient descent (Tong, Ma and Chi), with the damping of
preconditioned gradient descent (Zhang, Fattahi and Zhang). Time counts iterations.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model
from adaptive_features.core.problem import Factor, Problem, Solution
from adaptive_features.training.stepping import Converging, has_levelled_off

PAIRS = 10  # of past steps that L-BFGS remembers
RENEWAL = 50  # iterations after which the residuals are computed afresh
# A share of the first loss, just above the rounding of single precision. Near the threshold of
# recovery the risk is far above the training loss, so an earlier stop would hide a recovery.
FITTED = 1e-13


class ScaledLBFGS(Converging):
    """For quadratic networks: L-BFGS on V, with A = VVᵀ. Time counts iterations."""

    method: ClassVar[str] = "scaled_lbfgs"
    typical_iterations: ClassVar[int] = 400

    def check(self, model: Model, loss: str, n: int, times: Array) -> None:
        if not model.has_factor:
            raise UserError(
                "`training.method` scaled_lbfgs trains the quadratic model alone: choose lbfgs"
            )
        super().check(model, loss, n, times)

    def descend(
        self, problem: Problem, times: Array, tolerance: float, batches: np.random.Generator
    ) -> Solution:
        states, factor, losses = np.tile(problem.start, (len(times), 1)), problem.factor(), []
        for done, loss in enumerate(_iterate(factor)):
            if not np.isfinite(loss):
                return Solution(states[times < done], "failed", "diverged")
            losses.append(loss)
            if has_levelled_off(losses, tolerance, min(problem.fitted, FITTED)):
                break
            if done and done in times:
                states[times == done] = problem.state_of_factor(factor.v)
            if done == times[-1]:
                return Solution(states)
        states[times >= max(done, 1)] = problem.state_of_factor(factor.v)
        return Solution(states, "ok", "converged", done)


class _Pair(NamedTuple):
    """One past step and the change of the gradient over it, both flattened."""

    step: Array
    gradient_change: Array
    curvature: float  # their inner product


def _iterate(factor: Factor) -> Iterator[float]:
    """Move `factor`, and yield its loss after 0, 1, 2, … steps. It ends where no step descends.

    This file calls BLAS and LAPACK directly, since NumPy's wrappers double a small run's time.
    """
    gradient, pairs, done = factor.renew(), deque[_Pair](maxlen=PAIRS), 0
    d, identity = len(factor.v), np.eye(factor.v.shape[1])
    while True:
        squared_residual = float(factor.residuals @ factor.residuals)
        yield squared_residual / 2
        damped = factor.v.T @ factor.v + math.sqrt(squared_residual / d) * identity
        _, _, scaling, _ = lapack.dgesv(damped, identity)
        direction = -_inverse_hessian_times(gradient, pairs, scaling)
        if not np.vdot(direction, gradient) < 0:
            return
        length = _best_length(factor.residuals, *factor.aim(direction))
        previous, gradient, done = gradient, factor.move(length), done + 1
        step, change = length * direction.ravel(), (gradient - previous).ravel()
        if (curvature := blas.ddot(step, change)) > 0:
            pairs.append(_Pair(step, change, curvature))
        if done % RENEWAL == 0:
            gradient = factor.renew()


def _inverse_hessian_times(gradient: Array, pairs: Sequence[_Pair], scaling: Array) -> Array:
    """The two-loop recursion. Its initial matrix multiplies by `scaling` on the right."""

    def scaled(flat: Array) -> Array:
        return (flat.reshape(gradient.shape) @ scaling).ravel()

    vector, shares = gradient.flatten(), []
    for step, change, curvature in reversed(pairs):
        shares.append(blas.ddot(step, vector) / curvature)
        vector = blas.daxpy(change, vector, a=-shares[-1])
    vector = scaled(vector)
    if pairs:
        _, change, curvature = pairs[-1]
        vector *= curvature / (change @ scaled(change))
    for (step, change, curvature), share in zip(pairs, reversed(shares), strict=True):
        vector = blas.daxpy(step, vector, a=share - blas.ddot(change, vector) / curvature)
    return vector.reshape(gradient.shape)


def _best_length(e: Array, a: Array, b: Array) -> float:
    """The t that minimises the quartic ‖e + t·a + t²·b‖², or NaN if that has overflowed."""
    c4, c3, c2, c1 = map(float, (b @ b, 2 * (a @ b), a @ a + 2 * (e @ b), 2 * (e @ a)))
    if not math.isfinite(c4 + c3 + c2 + c1):
        return math.nan
    if c4 == 0:
        return -c1 / (2 * c2) if c2 else 0
    # The roots of its derivative are the eigenvalues of this matrix. The minimum is at a real
    # one, so the real parts of complex ones never beat it.
    first_row = [-0.75 * c3 / c4, -0.5 * c2 / c4, -0.25 * c1 / c4]
    if not math.isfinite(sum(first_row)):
        return math.nan
    companion = [first_row, [1, 0, 0], [0, 1, 0]]
    roots = lapack.dgeev(companion, compute_vl=False, compute_vr=False)[0].tolist()
    return min([*roots, 0], key=lambda t: t * (c1 + t * (c2 + t * (c3 + t * c4))))


TRAINER = ScaledLBFGS
