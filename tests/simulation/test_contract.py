"""One suite over every built-in model and loss, and proof that each check can fail."""

import numpy as np
import pytest

import adaptive_features as af
from adaptive_features.core.fem import Spectrum
from adaptive_features.models import built_in_modules
from adaptive_features.models.diagonal.fixed_model import FixedFlow
from adaptive_features.training.flow import integrator

CUT = {"J": 12, "cut_truth": True}
MODELS = [
    af.Fixed(**CUT),
    *(af.Diagonal(depth=depth, **CUT) for depth in (0, 1, 2)),
    af.Sparse(d=20),
    af.SingleIndex(d=5),
    af.SingleIndex(d=4, r0=2, degree=5, start="common"),
    *(af.MultiIndex(d=p + 2, p=p) for p in (1, 2, 3)),
    af.Quadratic(d=5, m=6, m_star=3, r=2, sigma=0.3),
    af.Quadratic(d=4, m_star=6, r=4, sigma=0.3),
]


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        pytest.param(model, loss, id=f"{type(model).__name__}{i}-{loss}")
        for i, model in enumerate(MODELS)
        for loss in model.losses
    ],
)
def test_contract(model, loss):
    assert af.check_model(model, loss=loss) is None


def test_every_model_is_covered():
    assert {type(model).__module__ for model in MODELS} == set(built_in_modules().values())


def with_flow(flow_class):
    class Broken(af.Fixed):
        check_class = classmethod(lambda cls: None)  # it stands for a new built-in model

        def new_run(self, loss, n, streams):
            return flow_class(*self.observe(loss, n, streams))

    return Broken(**CUT)


class TooFast(FixedFlow):
    def velocity(self, state):
        return 1.01 * super().velocity(state)


class WrongFormula(FixedFlow):
    def closed_form(self, times, tolerance):
        return super().closed_form(1.01 * times, tolerance)


class FalseInvariant(FixedFlow):
    def invariants(self, parameters):
        return parameters[:1]


class OverstatedProjection(FixedFlow):
    def spectrum(self, states):
        return Spectrum(self.weights(states), self.coordinates.truth**2, 5.0)


class Unseeded(FixedFlow):
    def __init__(self, coordinates, objective):
        objective.z += np.random.default_rng().normal(size=len(objective.z))
        super().__init__(coordinates, objective)


@pytest.mark.parametrize(
    ("flow_class", "complaint"),
    [
        (TooFast, "not minus the gradient"),
        (WrongFormula, "does not follow the velocity"),
        (FalseInvariant, "invariant"),
        (OverstatedProjection, "projection error"),
        (Unseeded, "differs between blocks"),
    ],
)
def test_a_broken_model_is_caught(flow_class, complaint):
    with pytest.raises(AssertionError, match=complaint):
        af.check_model(with_flow(flow_class), loss="sequence")


def test_a_failed_integration_keeps_its_start_and_is_then_the_worst(monkeypatch):
    monkeypatch.setattr(integrator, "MAX_STEPS", 2)
    with pytest.warns(match="2 of 2 runs failed"):
        runs = af.simulate(af.Diagonal(), loss="empirical", n=50, runs=2, save=["coefficients"])
    assert (runs.status == "failed").all() and (runs.stop_reason == "stalled").all()
    assert all(np.isfinite(runs[name][:, 0]).all() for name in ("fem", "risk", "coefficients"))
    assert np.isposinf([runs.fem[:, -1], runs.risk[:, -1]]).all()
    assert runs.coefficients[:, -1].isnull().all()


def test_a_flow_that_blows_up_fails():
    path = integrator.integrate(np.square, np.ones(1), np.array([0, 0.5, 2]), rtol=1e-6, atol=1e-6)
    assert path.status == "failed"


def test_an_indefinite_gram_matrix_is_a_status():
    with pytest.warns(match="3 indefinite"):
        runs = af.simulate(af.Fixed(J=128, cut_truth=True), loss="corrected", n=[30, 4000], runs=3)
    assert runs.status.values.tolist() == [["indefinite"] * 3, ["ok"] * 3]
    assert runs.risk.sel(n=30).isnull().all()
