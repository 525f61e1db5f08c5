"""A cell: one model under one loss, at one n."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.fem import FeatureError, Spectrum
from adaptive_features.core.model import Model
from adaptive_features.core.problem import Run
from adaptive_features.core.settings import hashable
from adaptive_features.core.streams import Streams
from adaptive_features.core.trainer import Trainer
from adaptive_features.simulation.plain_cell import PlainCell, Times
from adaptive_features.training import load_trainer, training_of
from adaptive_features.training.flow import GradientFlow


@cache
def _trainer(training: Mapping[str, Any]) -> Trainer:
    settings = dict(training)
    return load_trainer(settings.pop("method"))(**settings)


@dataclass(frozen=True)
class Cell:
    """Everything that determines a run, apart from its index."""

    model: Model
    loss: str
    n: int
    time: Times
    tolerance: float
    seed: int = 0  # the root seed
    replicate: int = 0
    save: tuple[str, ...] = ()
    coupled: bool = False
    trainer: Trainer = field(default_factory=GradientFlow)
    # Its place in a grid: the value of each dimension, and of each number that is given as a ratio.
    at: dict[str, Any] = field(default_factory=dict, compare=False)
    following: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", self.model.until(self.flow_time))

    @classmethod
    def of(cls, plain: PlainCell, model: type[Model], *, validates: bool = True) -> "Cell":
        settings, trainer = dict(vars(plain)), _trainer(hashable(plain.training))
        del settings["parameters"], settings["training"]
        if validates:
            return cls(model(**plain.parameters), trainer=trainer, **settings)
        return cls(model.model_construct(**hashable(plain.parameters)), trainer=trainer, **settings)

    def plain(self) -> PlainCell:
        settings = {k: v for k, v in vars(self).items() if k not in ("model", "trainer")}
        parameters = self.model.model_dump(mode="json")
        return PlainCell(parameters=parameters, training=training_of(self.trainer), **settings)

    @property
    def flow_time(self) -> float:
        return self.trainer.flow_time(self.time.stop)

    @property
    def times(self) -> Array:
        return self.trainer.reachable(np.array(self.time.asked))

    def check(self) -> None:
        self.model.check_class()
        self.model.check_mathematics(self.n)
        if self.loss not in self.model.offered_losses():
            raise UserError(
                f"no loss {self.loss!r}: choose from {', '.join(self.model.offered_losses())}"
            )
        if "probes" in self.save and not self.model.has_own_loop:
            raise UserError("`save: [probes]` judges the `features` that a loop yields")
        if self.coupled and not (self.model.can_couple and self.loss != "corrected"):
            raise UserError(
                "`coupled` is built for the fixed, diagonal and single-index models, under the "
                "empirical, sequence and population losses"
            )
        self.trainer.check(self.model, self.loss, self.n, self.times)
        self.model.check_time(self.loss, self.n, self.flow_time)
        self.model.check(self.loss, self.n, self.save)

    def streams(self, seed: int) -> Streams:
        return Streams(self.seed, self.loss, self.n, seed, self.replicate, self.coupled)

    def new_run(self, seed: int) -> Run:
        return self.model.new_run(self.loss, self.n, self.streams(seed))

    def feature_error(self, run: Run, states: Array) -> FeatureError:
        if self.model.derives_noise:
            return self.error_of(run.spectrum(states))
        return run.feature_error(states, self.model.noise_level(self.n))

    def error_of(self, spectrum: Spectrum) -> FeatureError:
        if self.model.derives_noise:
            return spectrum.error_from_samples(self.n)
        return spectrum.error(self.model.noise_level(self.n))

    def fem_variables(
        self, error: FeatureError, spectrum: Callable[[], Spectrum]
    ) -> dict[str, Array]:
        """FEM, its parts and any `frozen_risk`, which alone needs the spectrum."""
        found = {
            "fem": error.total,
            "fem_projection": error.projection,
            "fem_variance": error.variance,
            "fem_bias": error.bias,
            "fem_threshold": error.threshold,
            "span_dimension": error.span_dimension,
        }
        if self.model.records_own_numbers:  # then FEM may come from a sample
            found["fem_is_bound"] = np.asarray(error.is_bound, dtype=float)
        if "frozen_risk" in self.save:
            features = spectrum()
            derived = np.atleast_1d(error.total)[:, None] / (features.outputs * self.n)
            eps2 = derived if self.model.derives_noise else self.model.noise_level(self.n)
            found["frozen_risk"] = features.best_frozen_risk(eps2)
        return found
