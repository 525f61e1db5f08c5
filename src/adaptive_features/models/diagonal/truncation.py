"""How many coordinates of the infinite model a run simulates, and what that costs."""

import math
from collections.abc import Collection
from typing import Self

from pydantic import PrivateAttr

from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Cost
from adaptive_features.models.diagonal import far_nulls
from adaptive_features.models.diagonal.objectives import (
    KEPT_DESIGN,
)
from adaptive_features.models.diagonal.regression import CosineModel

SEPARABLE_LOSSES = ("population", "sequence")
LONG_TRUNCATION = 20_000  # beyond it, `tail: auto` samples the tail where it can
MAX_DERIVED = 2_000_000  # coordinates that a long time may add
UNLEARNED = 0.01  # the most of t·λ_j beyond the truncation
# Training on n samples ends once they are fitted, so its risk settles as J grows, but slowly: at
# n = 250 and t = 100 it is 0.35 for J = 16n, 0.25 for 128n and 0.23 for 512n.
REACH_PER_SAMPLE = 512


class TruncatedModel(CosineModel):
    _flow_time: float = PrivateAttr(0)  # how long the run trains

    def until(self, flow_time: float) -> Self:
        timed = self.model_copy()
        # Without such a time no truncation is right, and `check_time` asks for one.
        timed._flow_time = flow_time if math.isfinite(flow_time) else 0
        return timed

    def reach(self, n: int) -> float:
        """How far out training moves the coordinates by the default time."""
        return 0.0

    def signal_reach(self, n: int) -> float:
        """The index of the last signal that this run can begin to learn."""
        return (self._flow_time / UNLEARNED) ** (1 / self.gamma)

    def noise_reach(self, n: int) -> float:
        """The index of the last coordinate whose noise this run can begin to learn, under the
        sequence loss.
        """
        return self.signal_reach(n)

    def far_signals(self, n: int) -> int:
        """How many signals a sampled tail simulates."""
        return max(self.detectable_signals(n), int(self.signal_reach(n) ** (1 / self.q)))

    def _least_truncation(self, n: int, *, sampled: bool) -> int:
        kept, fem = self.initial_optimum(n)
        if sampled:
            return max(math.ceil(2 * kept), 2 * far_nulls.LARGEST)
        # FEM/ε² features at most are worth keeping. Leave room for thrice as many.
        return math.ceil(3 * fem / self.noise_level(n))

    def _whole_truncation(self, loss: str, n: int) -> int:
        """The J for a dropped tail. Where it is affordable, both noisy losses get the same."""
        usual = max(512, math.ceil(self.reach(n)), self._least_truncation(n, sampled=False))
        if self.cut_truth:
            return usual
        # Without noise no sampling error dwarfs that of the truncation, so it gets a margin.
        further = 2 * self.signal_reach(n) if loss == "population" else self.noise_reach(n)
        needed = max(self.signal_reach(n), further)
        if loss == "empirical" and needed > LONG_TRUNCATION:
            needed = min(needed, REACH_PER_SAMPLE * n)
        return max(usual, math.ceil(needed))

    def samples_tail(self, loss: str, n: int) -> bool:
        if self.tail != "auto":
            return self.tail == "sampled"
        free_to_choose = loss in SEPARABLE_LOSSES and self.J is None and not self.is_finite
        return free_to_choose and self._whole_truncation(loss, n) > LONG_TRUNCATION

    def truncation(self, loss: str, n: int) -> int:
        if self.J is not None or self.is_finite_variant():
            return self.finite_size()
        if self.samples_tail(loss, n):
            return max(2048, self._least_truncation(n, sampled=True))
        return self._whole_truncation(loss, n)

    def check_time(self, loss: str, n: int, flow_time: float) -> None:
        if self.J is None and not math.isfinite(flow_time):
            raise UserError(
                "this `training.method` fits every coordinate, so the result would be set by the "
                "truncation: choose `J`, and `cut_truth: true` for a model that is simply finite"
            )
        if self.J is None and loss == "corrected":
            raise UserError(
                "the corrected loss has a minimum only for J far below n: choose `J`, and "
                "`cut_truth: true`"
            )
        size = self.far_signals(n) if self.samples_tail(loss, n) else self.truncation(loss, n)
        if self.J is None and size > max(MAX_DERIVED, self.until(0).truncation(loss, n)):
            raise UserError(
                f"by t={flow_time:g} training reaches more than {MAX_DERIVED:,} coordinates: lower "
                "`time.stop`, or choose `J` and `cut_truth: true` for a model that is simply finite"
            )

    def check(self, loss: str, n: int, save: Collection[str]) -> None:
        sampled = self.samples_tail(loss, n)
        if sampled and (loss not in SEPARABLE_LOSSES or self.is_finite or save):
            raise UserError(
                "a sampled tail, which a large n or a long time calls for, needs the population or "
                "sequence loss, the whole truth and nothing under `save`: lower `time.stop`, set "
                "`tail: dropped`, or choose `J` and `cut_truth: true`"
            )
        if loss == "corrected" and self._needs_design(self.coordinates(self.truncation(loss, n))):
            raise UserError("the corrected loss needs the cosine `basis`, and no weight of 0")
        if self.is_finite:
            return
        if self.truncation(loss, n) < (least := self._least_truncation(n, sampled=sampled)):
            raise UserError(
                f"the truncation J={self.J} is too small for n={n}: use J ≥ {least}, leave J "
                "unset, or study the finite model with `cut_truth: true`"
            )

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        size = self.truncation(loss, n)
        if self.samples_tail(loss, n):
            size += far_nulls.MAX_COUNT + self.far_signals(n)
        seconds, memory = 1e-3 + 4e-8 * steps * size, 100 * steps * size
        if loss == "empirical":
            seconds, memory = seconds + 3e-3 + 2.5e-5 * size + 8e-7 * n, memory + 600 * n
        if self.is_finite_variant() and loss != "population":  # it may form the whole design
            is_formed = self._needs_design(self.coordinates(size))
            seconds, memory = (
                seconds + 1e-7 * n * size * is_formed,
                memory + 32 * n * size * is_formed,
            )
        if loss == "corrected":
            seconds, memory = seconds + 2e-3 + 1e-7 * size**2, memory + 40 * size**2
        return Cost(seconds, memory, size)

    def gradient_cost(self, loss: str, n: int, batch: int | None) -> Cost:
        size = self.cost(loss, n, 1).coefficients
        if not batch:
            product = {"empirical": 2e-5 + 3e-8 * size, "corrected": 4e-10 * size**2}
            return Cost(1e-5 + product.get(loss, 0), 0, 3 * size)
        kept = n * size <= KEPT_DESIGN
        return Cost(
            1e-5 + (1e-9 if kept else 1.5e-8) * batch * size, 24 * n * size * kept, 3 * size
        )

    def check_steps(self, loss: str, n: int) -> None:
        if self.samples_tail(loss, n) or loss == "corrected":
            raise UserError(
                "`training.method` must be flow, without weight decay, under the corrected loss, "
                "which may have no minimum, and with a sampled tail, whose bounds hold for that "
                "flow alone. Lower `time.stop`, or choose `J` and `cut_truth: true`"
            )

    def noisier(self, n: int) -> Self:
        tail = "sampled" if self.samples_tail("sequence", n) else "dropped"
        return (
            super()
            .noisier(n)
            .model_copy(update={"J": self.truncation("sequence", n), "tail": tail})
        )
