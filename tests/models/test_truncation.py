"""No default truncation sets a result: it follows the run, or the run is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import zeta

import adaptive_features as af


def final(model, name, loss="sequence", n=250, stop=100, runs=8, **options):
    found = af.simulate(
        model, loss=loss, n=n, runs=runs, time={"stop": stop, "points": 1}, **options
    )
    return found[name].isel(step=-1).mean().item()


def test_past_the_default_time_fem_is_that_of_the_whole_model():
    whole = final(af.Diagonal(tail="sampled"), "fem")
    assert final(af.Diagonal(), "fem") == whole > 2 * final(af.Diagonal(J=4096), "fem")


@pytest.mark.parametrize("stop", [1e4, 1e6, 1e9])
def test_fixed_features_have_the_risk_of_equation_5_at_any_time(stop):
    ranks, indices = np.arange(1.0, 10**4), np.arange(1.0, 2 * 10**6)
    bias = np.sum(np.exp(-2 * stop * ranks**-6) * ranks**-3) + zeta(3, 10**4)
    variance = np.sum(np.expm1(-stop / indices**2) ** 2) / 250
    assert_allclose(final(af.Fixed(), "risk", "population", stop=stop, runs=1), bias, rtol=0.02)
    assert_allclose(final(af.Fixed(), "risk", stop=stop, runs=30), bias + variance, rtol=0.06)


def test_the_population_flow_learns_signals_far_below_the_noise_level_of_n():
    few, many = (final(af.Diagonal(), "risk", "population", n, 1e5, 1) for n in (100, 10**9))
    assert few == pytest.approx(many, rel=0.01)


def test_momentum_counts_as_a_longer_time():
    steps = {"method": "gd", "step": 0.5}
    assert final(af.Diagonal(), "risk", stop=25, runs=1, training=steps) < 1
    with pytest.raises(ValueError, match=r"Lower `time\.stop`, or choose `J`"):
        final(af.Diagonal(), "risk", stop=25, training=steps | {"momentum": 0.9})


@pytest.mark.parametrize(
    ("model", "options", "key"),
    [
        (af.Diagonal(), {"training": {"method": "adam", "step": 0.1}}, "`J`"),
        (af.Fixed(), {"training": {"method": "lbfgs"}, "loss": "empirical"}, "`J`"),
        (af.Fixed(), {"loss": "corrected"}, "`J`"),
        (af.Diagonal(), {"save": ["coefficients"]}, "`time.stop`"),
        (af.Diagonal(tail="dropped"), {}, "`time.stop`"),
        (af.SingleIndex(infinite_link=True), {}, "`degree`"),
    ],
)
def test_where_the_infinite_model_has_no_answer_the_key_is_named(model, options, key):
    with pytest.raises(ValueError, match=key):
        final(model, "risk", **options)


def test_long_training_on_samples_has_the_risk_of_a_much_larger_model():
    def risk(model):
        return final(model, "risk", "empirical", n=40, runs=2, tolerance=1e-4)

    default = risk(af.Diagonal())
    assert default == pytest.approx(risk(af.Diagonal(J=80_000)), rel=0.03)
    assert risk(af.Diagonal(J=512)) > 1.2 * default
