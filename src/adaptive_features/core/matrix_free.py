"""SciPy's BDF method with GMRES in place of its LU factorisation, for very large stiff flows."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.integrate import BDF
from scipy.sparse.linalg import LinearOperator, aslinearoperator, gmres

from adaptive_features.core.arrays import Array

KRYLOV_DIMENSION = 300


class MatrixFreeSolver:
    """Steps like `scipy.integrate.ode`. Jacobian products are differences of the velocity."""

    def __init__(
        self,
        velocity: Callable[[Array], Array],
        start: Array,
        stop: float,
        rtol: float,
        atol: float,
    ) -> None:
        self.velocity, identity = velocity, sparse.eye_array(len(start), format="csc")
        self.bdf = BDF(lambda _, y: velocity(y), 0, start, stop, rtol=rtol, atol=atol, jac=identity)
        # BDF has no argument for a linear solver, but does all its linear algebra through these
        # attributes. They are undocumented, so a test holds this solver to LSODA.
        self.bdf.I = aslinearoperator(identity)
        self.bdf.J = LinearOperator(identity.shape, self._jacobian_times, dtype=float)
        self.bdf.lu = lambda system: system
        self.bdf.solve_lu = self._solve

    def _jacobian_times(self, direction: Array) -> Array:
        step = 1e-7 * (1 + np.linalg.norm(self.bdf.y)) / (np.linalg.norm(direction) or 1)
        return (self.velocity(self.bdf.y + step * direction) - self.last_velocity) / step

    def _solve(self, system: LinearOperator, right: Array) -> Array:
        # Newton's iteration checks its own convergence, so a rough solution only costs a repeat.
        return gmres(system, right, rtol=0.02, restart=KRYLOV_DIMENSION, maxiter=1)[0]

    def integrate(self, time: float) -> Array:
        while self.bdf.t < time and self.bdf.status == "running":
            self.last_velocity = self.velocity(self.bdf.y)
            self.bdf.step()
        return self.bdf.dense_output()(time) if self.successful() else self.bdf.y

    def successful(self) -> bool:
        return self.bdf.status != "failed"
