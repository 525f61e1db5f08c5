"""FEM without sampling, against the flow itself, sampled runs and a second program."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import adaptive_features as af
from adaptive_features.models.diagonal.prediction import least_sizes


@pytest.mark.parametrize("seed", range(12))
def test_the_least_size_lifts_a_weight_to_the_threshold_in_the_literal_flow(seed):
    rng, depth = np.random.default_rng(seed), seed % 4
    gap, log_threshold, b0 = rng.uniform(0.01, 30), rng.uniform(-12, -1), rng.uniform(0.05, 1)
    time = rng.uniform(1, 30) / b0**depth
    (z,) = least_sizes(np.array([gap]), log_threshold, time, depth, b0)

    def velocity(_, state):
        beta, theta, b = state
        pull = (z - beta * theta * b**depth) * b**depth
        return pull * np.array([theta, beta, depth * beta * theta / b])

    start = [0, np.exp((log_threshold - gap) / 2), b0]
    _, theta, b = integrate.solve_ivp(velocity, (0, time), start, rtol=1e-11, atol=1e-24).y[:, -1]
    assert 2 * np.log(theta * (b / b0) ** depth) == pytest.approx(log_threshold, abs=2e-3)


def test_the_values_of_a_program_that_inverts_the_closed_form():
    found = af.predict_fem(af.Diagonal(p=2, q=3), [1e8, 1e12, 1e40])
    assert_allclose(found, [5.256e-5, 2.423e-7, 6.633e-25], rtol=3e-4)
    assert_allclose(af.predict_fem(af.Diagonal(depth=1), [1e8, 1e12]), [5.259e-5, 2.423e-7], 3e-4)


class Finite(af.Diagonal):
    J: int = 2000

    def truth(self, j):
        return (j % 7 == 0) / j

    def weights(self, j):
        return 1 / j


@pytest.mark.parametrize(
    "model", [af.Diagonal(), af.Diagonal(depth=2, sigma=0.5), Finite(depth=1, eps2=3e-6)]
)
def test_it_lies_just_above_the_mean_of_sampled_runs(model):
    runs = af.simulate(model, loss="sequence", n=10**6, runs=12, time={"points": 2})
    ratios = af.predict_fem(model, 1e6, runs.time.values) / runs.fem.mean("seed").values
    assert ratios[0] == pytest.approx(1) and ((ratios > 0.99) & (ratios < 1.2)).all()


def test_fixed_features_keep_their_initial_fem_and_the_arguments_broadcast():
    fem = af.simulate(af.Fixed(), loss="sequence", n=700, runs=1).fem[0, 0].item()
    found = af.predict_fem(af.Fixed(), [[700], [900]], [0, 5, 50])
    assert found.shape == (2, 3) and found[0] == pytest.approx(fem)


@pytest.mark.parametrize(
    ("model", "n", "message"),
    [(af.Sparse(), 9, "takes a Diagonal"), (af.Fixed(), 0, "`n`"), (af.Diagonal(c=1e3), 1e4, "1%")],
)
def test_what_it_cannot_predict_is_refused(model, n, message):
    with pytest.raises(ValueError, match=message):
        af.predict_fem(model, n)
