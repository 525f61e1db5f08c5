"""The poster's teacher–student problem: a rank-r quadratic network learns a correlated one."""

import math
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from adaptive_features.core.arrays import Array
from adaptive_features.core.fem import FeatureError
from adaptive_features.core.model import Cost
from adaptive_features.core.problem import Problem
from adaptive_features.core.quantities import Quantity, by_name
from adaptive_features.core.streams import Streams
from adaptive_features.core.variants import BuiltIn, checked
from adaptive_features.models.quadratic import theory
from adaptive_features.models.quadratic.flow import QuadraticFlow, Stopping, has_dense_jacobian
from adaptive_features.models.quadratic.losses import MatrixLoss, SampleLoss, SequenceLoss


class Quadratic(BuiltIn):
    """A low-rank quadratic network W = W₁W₂ᵀ, with a 2D AR(1) teacher."""

    replaceable: ClassVar[tuple[str, ...]] = ("teacher", "noise")
    tolerance: ClassVar[float] = 3e-5
    has_factor: ClassVar[bool] = True

    variables: ClassVar[dict[str, Quantity]] = by_name(
        Quantity("training_loss", "the loss that is being minimised"),
        Quantity("teacher_variance", "Var f*", dims=()),
        Quantity("teacher_spectrum", "eigenvalues of A*, descending", dims=("eigenvalue",)),
        Quantity("plateau", "risk of the optimal student of this rank", dims=()),
        Quantity("tail_constant", "predicted limit of n × (risk − plateau)", dims=()),
        Quantity("truncated_risk", "final risk when cut to rank 1, 2, …", dims=("kept_rank",)),
        Quantity("shifted_risk", "the same, with the trace shift of (2)", dims=("kept_rank",)),
    )

    sigma: float = Field(0, ge=0, le=1e6, description="standard deviation of the label noise")
    d: int = Field(20, ge=1, le=10_000, description="input dimension")
    m: int | None = Field(None, ge=1, description="the student's neurons; unset: d")
    m_star: int = Field(12, ge=1, le=10_000, description="the teacher's neurons")
    r: int = Field(4, ge=1, description="the student's rank, at most min(d, m)")
    phi: float = Field(0.5, ge=0, lt=1, description="correlation of the teacher's weights")
    scale: float = Field(0.01, gt=0, description="W₁, W₂ start with deviation (scale/r)^¼")
    stop_early: bool = Field(True, description="stop once fitted or stationary")
    budget: int = Field(1_000_000, ge=1, description="stop after this many velocity evaluations")
    tangent_fem: bool = Field(True, description="measure FEM, at r⁴ memory; if not, it is NaN")
    precision: Literal["double", "single"] | None = Field(
        None,
        description="of the products with the samples, in training by steps; unset: single for "
        "scaled_lbfgs, else double",
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.r > min(self.d, self.neurons):
            raise ValueError(f"r={self.r} exceeds min(d, m) = {min(self.d, self.neurons)}")
        return self

    @classmethod
    def has_teacher(cls) -> bool:
        return True

    @property
    def neurons(self) -> int:
        return self.m or self.d

    @property
    def trained_parameters(self) -> int:
        """The poster's degrees of freedom, r(d+m), against dm without the factorisation."""
        return self.r * (self.d + self.neurons)

    @property
    def degrees_of_freedom(self) -> int:
        """Of the student. A configuration may name it, as in `per: degrees_of_freedom`."""
        return theory.degrees_of_freedom(self.d, self.r)

    @property
    def is_low_rank(self) -> bool:
        """r < dm/(d+m): the factorisation saves parameters."""
        return self.trained_parameters < self.d * self.neurons

    @property
    def is_full_rank(self) -> bool:
        return self.r == min(self.d, self.neurons)

    @property
    def is_below_teacher_rank(self) -> bool:
        """Then the student cannot represent the teacher, and its risk has a plateau."""
        return self.r < min(self.d, self.m_star)

    @property
    def hard_threshold(self) -> int:
        return theory.hard_threshold(self.d, self.m_star)

    def default_time(self, n: int) -> tuple[float, float, int]:
        return 0.01, 1e7, 28

    def teacher(self, rng: np.random.Generator) -> Array:
        """W*, with a row for each of its m* neurons."""
        return theory.correlate(rng.standard_normal((self.m_star, self.d)), self.phi)

    def draw_teacher(self, streams: Streams) -> Array:
        """A*. The AR(1) teacher is rescaled to the trace d, and a variant's is not."""
        neurons = self.teacher(streams.truth(per_run=True))
        teacher = theory.network_matrix(checked("teacher", neurons, (self.m_star, self.d)))
        return teacher if "teacher" in self.own_methods() else teacher * (self.d / teacher.trace())

    def check_mathematics(self, n: int) -> None:
        super().check_mathematics(n)
        if "teacher" in self.own_methods():
            self.draw_teacher(Streams(0, "population", n, 0))

    def observe(self, teacher: Array, loss: str, n: int, streams: Streams) -> MatrixLoss:
        noise = streams.data("noise")
        if loss == "empirical":
            x = streams.data("inputs").standard_normal((n, self.d))
            y = np.vecdot(x @ teacher, x) + self.label_noise(streams, n)
            precisions = {"single": np.float32, "double": np.float64, None: None}
            return SampleLoss(x, y, precisions[self.precision])
        # Each L2 coordinate (tr A, √2 A_ii, 2 A_ij) gets noise of variance σ²/n.
        noise_scale = self.sigma / math.sqrt(n) if loss == "sequence" else 0.0
        z0 = teacher.trace() + noise_scale * noise.standard_normal()
        gaussian = noise.standard_normal((self.d, self.d))
        return SequenceLoss(teacher + noise_scale * (gaussian + gaussian.T) / math.sqrt(8), z0)

    def new_run(self, loss: str, n: int, streams: Streams) -> Problem:
        teacher = self.draw_teacher(streams)
        gaussian = streams.start().standard_normal((self.neurons + self.d, self.r))
        w1, w2 = np.split((self.scale / self.r) ** 0.25 * gaussian, [self.neurons])
        return StudentFlow(self, teacher, w1, w2, self.observe(teacher, loss, n, streams))

    def gradient_cost(self, loss: str, n: int, batch: int | None) -> Cost:
        rows, size = batch or (n if loss == "empirical" else self.d), self.trained_parameters
        product = (6e-11 if self.precision == "single" else 1.2e-10) * rows * self.d * (self.r + 8)
        return Cost(8e-5 + product + 1e-7 * size, 0, size)

    def compile(self) -> None:
        for precision in (np.float32, np.float64):
            SampleLoss(np.eye(2), np.ones(2), precision).factor(np.eye(2)).renew()

    def most_gradients(self) -> float:
        return self.budget

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        size, entries = self.d * self.r, self.d * (self.d + 1) // 2
        samples = n if loss == "empirical" else self.d
        memory = 24 * samples * self.d + 40 * steps * self.d**2
        if has_dense_jacobian(self.d, self.r):
            seconds = 0.02 + 1.2e-6 * size**2 + 2e-7 * samples * size
            memory += 30 * size * self.d**2 + 24 * entries * (samples + entries)
        else:
            seconds, memory = 0.02 + 3e-6 * samples * size, memory + 200 * size
        block = self.r * (self.r + 1) // 2 * self.tangent_fem
        return Cost(seconds + 3e-10 * steps * block**3, memory + 80 * block**2, entries + 1)


class StudentFlow(QuadraticFlow):
    """The flow, with the poster's plateau and the other risks to compare it with."""

    def __init__(
        self, model: Quadratic, teacher: Array, w1: Array, w2: Array, objective: MatrixLoss
    ) -> None:
        super().__init__(teacher, w1, w2, objective, Stopping(model.stop_early, model.budget))
        self.model = model

    def feature_error(self, states: Array, eps2: float) -> FeatureError:
        if self.model.tangent_fem:
            return super().feature_error(states, eps2)
        return FeatureError(*np.full((len(FeatureError._fields), len(states)), np.nan))

    def measure(self, states: Array, error: FeatureError, eps2: float) -> dict[str, Array]:
        spectrum = np.linalg.eigvalsh(self.teacher)[::-1].copy()
        spectrum[self.model.m_star :] = 0
        return super().measure(states, error, eps2) | {
            "teacher_variance": 2 * spectrum @ spectrum,
            "teacher_spectrum": spectrum,
            "plateau": np.asarray(theory.plateau(spectrum, self.model.r)),
            "tail_constant": np.asarray(
                theory.tail_constant(spectrum, self.model.r, self.model.sigma)
            ),
            **self._compressed_risks(self.matrices(states[-1])),
        }

    def _compressed_risks(self, student: Array) -> dict[str, Array]:
        """Compression after training, to each rank up to the student's own."""
        values, vectors = np.linalg.eigh(student)
        values, vectors = values[::-1], vectors[:, ::-1]
        target = np.vecdot(vectors.T, vectors.T @ self.teacher)  # A*'s diagonal in that basis
        off_diagonal = 2 * max(np.sum(self.teacher**2) - target @ target, 0)

        def risk(diagonals: Array) -> Array:
            misfit = diagonals - target
            return off_diagonal + 2 * np.sum(misfit**2, axis=1) + np.sum(misfit, axis=1) ** 2

        kept = np.tri(self.model.r, self.model.d)
        shifts = (1 - kept) @ values / (kept.sum(axis=1) + 2)
        return {
            "truncated_risk": risk(kept * values),
            "shifted_risk": risk(kept * (values + shifts[:, None])),
        }
