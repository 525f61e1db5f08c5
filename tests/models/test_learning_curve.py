"""The predicted risk against its literal equations, its limits and trained networks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import adaptive_features as af
from adaptive_features.core.errors import UserError

SPECTRUM = np.append(np.geomspace(6, 0.2, 15), np.zeros(9))


def literal_risk(spectrum, r, tau, draws=300):
    rng, d, teacher, risks = np.random.default_rng(1), len(spectrum), np.diag(spectrum), []
    for _ in range(draws):
        g = rng.standard_normal((d, d))
        values, vectors = np.linalg.eigh(teacher + tau * (g + g.T) / np.sqrt(8))
        values, vectors = values[::-1], vectors[:, ::-1]
        z0 = spectrum.sum() + tau * rng.standard_normal()
        for k in range(r, 0, -1):
            kept = values[:k] + (z0 - values[:k].sum()) / (k + 2)
            if kept.min() > 0:
                break
        error = vectors[:, :k] * kept @ vectors[:, :k].T - teacher
        risks.append(2 * np.sum(error**2) + error.trace() ** 2)
    return np.mean(risks)


@pytest.mark.parametrize(
    ("r", "n", "sigma"), [(3, 200, 0), (8, 400, 0), (24, 200, 0), (15, 900, 2)]
)
def test_it_solves_the_literal_equation(r, n, sigma):
    def gap(tau):
        return n * tau**2 - sigma**2 - literal_risk(SPECTRUM, r, tau)

    expected = n * brentq(gap, 0.01, 3, rtol=1e-3) ** 2 - sigma**2
    found = af.predict_quadratic_risk(SPECTRUM, r=r, n=n, sigma=sigma)
    assert found == pytest.approx(expected, rel=0.03)


def test_at_the_posters_size_it_matches_an_independent_prototype():
    """The prototype had another teacher. It predicted up to 12% more than it trained to."""
    weights = np.random.default_rng(0).standard_normal((120, 200))
    spectrum = np.linalg.eigvalsh(weights.T @ weights * 200 / np.sum(weights**2))
    sizes = [14_500, 16_940, 20_000, 27_000]

    def relative(r, n=sizes):
        return af.predict_quadratic_risk(spectrum, r=r, n=n) / (2 * spectrum @ spectrum)

    assert_allclose(relative(20), [2.93, 2.82, 2.72, 2.53], rtol=0.02)
    middle = relative(60)
    assert_allclose(middle, [0.482, 0.395, 0.318, 0.223], rtol=0.1)
    assert_allclose(middle, [0.466, 0.362, 0.284, 0.212], rtol=0.05)  # what it trained to
    full = relative(200, [16_940, 17_600, 18_600, 19_500])
    assert full[0] > full[1] > 1e-4 and full[2] == full[3] == 0


@pytest.mark.parametrize("r", [1, 5, 14])
def test_it_falls_to_the_plateau(r):
    rest = SPECTRUM[r:]
    plateau = 2 * rest @ rest + 2 * rest.sum() ** 2 / (r + 2)
    risk = af.predict_quadratic_risk(SPECTRUM, r=r, n=np.geomspace(100, 1e12, 30))
    assert np.all(np.diff(risk) <= 1e-6 * plateau)
    assert risk[-1] == pytest.approx(plateau, rel=1e-4)


def test_it_is_zero_beyond_recovery_and_that_of_least_squares_with_noise():
    n_c = 24 * 16 - 15 * 16 // 2
    risk = af.predict_quadratic_risk(SPECTRUM, r=15, n=[0.8 * n_c, 1.05 * n_c, 1e9])
    assert risk[0] > 0 and risk[1] == risk[2] == 0
    freedom = 24 * 15 - 15 * 14 // 2
    noisy = af.predict_quadratic_risk(SPECTRUM, r=15, n=1e6, sigma=0.5)
    assert noisy == pytest.approx(0.25 * freedom / (1e6 - freedom), rel=0.02)


def test_it_does_not_apply_where_the_student_can_fit_the_data():
    risk = af.predict_quadratic_risk(SPECTRUM, r=8, n=[100, 300], extrapolate=False)
    assert np.isnan(risk).tolist() == [True, False]  # the student has 164 degrees of freedom


def test_it_predicts_trained_networks_far_better_than_their_plateau_does():
    model, sizes = af.Quadratic(d=50, m_star=30, r=15, tangent_fem=False), [1100, 2500]
    settings = {"time": {"points": 1}, "training": {"method": "scaled_lbfgs"}}
    for _, run in af.simulate(model, loss="empirical", n=sizes, runs=2, **settings).groupby("seed"):
        run = run.squeeze("seed")
        predicted = af.predict_quadratic_risk(run.teacher_spectrum[0], r=15, n=sizes)
        assert_allclose(run.risk[:, -1], predicted, rtol=0.2)
        assert (run.risk[:, -1] > 1.4 * run.plateau).all()


@pytest.mark.parametrize("seed", range(3))
def test_it_scales_with_the_teacher_and_ignores_the_order(seed):
    rng = np.random.default_rng(seed)
    spectrum, scale, n = rng.exponential(size=20), 10 ** rng.uniform(-4, 4), [[200, 900]]
    risk = af.predict_quadratic_risk(spectrum, r=4, n=n, sigma=1)
    other = af.predict_quadratic_risk(scale * rng.permutation(spectrum), r=4, n=n, sigma=scale)
    assert risk.shape == (1, 2)
    assert_allclose(other, scale**2 * risk, rtol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spectrum": np.ones((2, 3))}, "one teacher's"),
        ({"spectrum": np.ones(5000)}, "up to 2000"),
        ({"spectrum": [1, -1]}, "negative"),
        ({"r": 25}, "from 1 to d"),
        ({"r": 1.5}, "whole number"),
        ({"n": [0, 5]}, "positive"),
        ({"sigma": -1}, "sigma"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(UserError, match=message):
        af.predict_quadratic_risk(**{"spectrum": SPECTRUM, "r": 1, "n": 100} | change)
