"""The fast paths and the truncations of the fixed and diagonal models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp
from scipy.special import exprel

import adaptive_features as af
from adaptive_features.core.errors import UserError
from adaptive_features.core.streams import Streams
from adaptive_features.models.diagonal import cosine, far_nulls
from adaptive_features.models.diagonal.fixed_basis import Coordinates
from adaptive_features.models.diagonal.flow import DiagonalFlow
from adaptive_features.models.diagonal.objectives import CosineSamples, Sequence
from adaptive_features.training.flow import linear as linear_flow


def within_sampling_error(first, second):
    error = np.sqrt(
        first.var("seed") / first.sizes["seed"] + second.var("seed") / second.sizes["seed"]
    )
    return (abs(first.mean("seed") - second.mean("seed")) <= 4 * error + 1e-12).all()


@pytest.mark.parametrize("size", [7, cosine.DENSE_LIMIT + 1, 1000])
def test_fft_products_equal_the_design_matrix(size):
    rng = np.random.default_rng(size)
    x, y, f = rng.random(300), rng.normal(size=300), rng.normal(size=size)
    design = np.column_stack(
        [np.ones(300), np.sqrt(2) * np.cos(np.pi * np.outer(x, range(1, size)))]
    )
    assert_allclose(
        CosineSamples(x, y, size).descent(f), design.T @ (y - design @ f) / 300, atol=1e-8
    )


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_the_diagonal_jacobian_is_exact_at_zero_residual(depth):
    u, lam = np.array([0.3, -1.0, 2.0]), np.array([1, 0.1, 0.01])
    flow = DiagonalFlow(Coordinates(lam, u), Sequence(u), depth, 0.4)
    flow.objective = Sequence(flow.coefficients(u))
    differences = (flow.velocity(u + 1e-6) - flow.velocity(u - 1e-6)) / 2e-6
    assert_allclose(flow.jacobian_diagonal(u), differences, rtol=1e-6)


@pytest.mark.parametrize("depth", [0, 2])
def test_coordinates_solved_apart_follow_the_whole_flow(depth):
    z = np.random.default_rng(0).normal(size=60) * 0.05 * (np.arange(60) % 3 > 0)
    flow = DiagonalFlow(Coordinates(np.arange(1, 61) ** -2.0, z), Sequence(z), depth, 0.4)
    times = np.array([0, 10, 100, 300.0])
    assert flow.closed_form(times, 1e-10) is not None
    whole = solve_ivp(
        lambda _, u: flow.velocity(u), (0, 300), flow.start, "DOP853", times, rtol=1e-11, atol=1e-13
    )
    assert_allclose(flow.solve(times, 1e-10).states, whole.y.T, atol=1e-7)


@pytest.mark.parametrize("n", [30, 2000])
def test_lanczos_equals_the_eigendecomposition_and_its_fallback(n, monkeypatch):
    flow = af.Fixed(J=400, cut_truth=True).new_run("empirical", n, Streams(0, "empirical", n, 0))
    times, root = np.array([0, 1, 100, 1e4]), np.sqrt(flow.coordinates.weights)
    features = cosine.design(flow.objective.x, np.arange(1, 401)) * root
    values, vectors = np.linalg.eigh(features.T @ features / n)
    gains = times[:, None] * exprel(-np.outer(times, values))
    expected = root * (gains * (flow.objective.y @ features @ vectors / n) @ vectors.T)
    assert_allclose(flow.closed_form(times, 1e-8), expected, atol=1e-7)
    monkeypatch.setattr(linear_flow, "MAX_DIMENSION", 5)
    assert flow.closed_form(times, 1e-8) is None
    assert_allclose(flow.solve(times, 1e-10).states, expected, atol=1e-7)


def test_the_tail_counts_in_risk_and_fem():
    runs = af.simulate(af.Fixed(p=1, q=2), loss="population", n=250, runs=1).isel(seed=0, step=0)
    assert runs.risk == pytest.approx(np.pi**2 / 6)
    assert runs.fem_projection == pytest.approx(np.pi**2 / 6 - np.sum(np.arange(1.0, 23) ** -2))


def test_labels_come_from_the_whole_truth():
    model = af.Fixed(p=1, q=3, sigma=0, eps2=0.01)
    _, y = model.draw_samples(200_000, 2, Streams(0, "empirical", 1, 0))
    assert np.mean(y**2) == pytest.approx(np.pi**2 / 6, rel=0.01)


def test_fixed_features_have_the_risk_of_equation_5():
    runs = af.simulate(af.Fixed(J=64, cut_truth=True), loss="sequence", n=100, runs=400)
    truth = np.zeros(64)
    truth[[0, 7, 26, 63]] = np.arange(1.0, 5) ** -1.5
    unlearned = np.exp(-runs.time.values[:, None] / np.arange(1, 65) ** 2)
    expected = np.sum((1 - unlearned) ** 2 / 100 + (unlearned * truth) ** 2, axis=1)
    assert np.all(abs(runs.risk.mean("seed") - expected) <= 4 * runs.risk.std("seed") / 20 + 1e-12)


@pytest.mark.parametrize(("p", "q"), [(2, 3), (0.6, 2), (4, 1), (1, 1.5)])
def test_the_initial_optimum_is_the_simulated_one(p, q):
    model = af.Fixed(p=p, q=q)
    runs = af.simulate(model, loss="population", n=700, runs=1, time={"points": 1})
    assert model.initial_optimum(700)[1] == pytest.approx(runs.fem[0, 0].item())


@pytest.mark.parametrize("loss", ["sequence", "empirical", "corrected"])
def test_doubling_the_truncation_extends_the_draws(loss):
    short, long = (
        af.Diagonal(J=size, cut_truth=True, q=8).new_run(loss, 900, Streams(0, loss, 900, 3))
        for size in (20, 40)
    )
    assert_allclose(long.velocity(long.start)[:20], short.velocity(short.start), atol=1e-11)


def test_streams_separate_what_they_should():
    def draw(**changed):
        labels = {"seed": 0, "loss": "sequence", "n": 10, "run": 0, "replicate": 0} | changed
        streams = Streams(**labels)
        each = streams.truth(), streams.start(common=True), streams.start(), streams.data("noise")
        return np.array([rng.random() for rng in each])

    assert len(set(draw())) == 4
    assert_array_equal(draw(seed=1) == draw(), False)
    for changed in ({"loss": "empirical"}, {"n": 11}, {"run": 1}, {"replicate": 1}):
        assert_array_equal(draw(**changed) == draw(), [True, True, False, False])


def test_far_nulls_have_the_moments_of_their_blocks():
    draws = [far_nulls.draw_far_nulls(256, np.random.default_rng(seed)) for seed in range(300)]
    for power, moment in ((0, 1), (2, 1), (8, 105)):
        sums = [(d.multiplicity * d.noise**power)[d.indices <= 2**14].sum() for d in draws]
        assert np.mean(sums) == pytest.approx(moment * (2**14 - 256), rel=0.05)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_weight_grows_with_its_start_and_its_noise(depth):
    lam, z = np.meshgrid(np.geomspace(1e-9, 1e-2, 12), np.linspace(0, 0.1, 12))
    flow = DiagonalFlow(Coordinates(lam.ravel(), z.ravel()), Sequence(z.ravel()), depth, 0.3)
    weights = flow.weights(flow.solve(np.array([0, 10, 300, 1e4]), 1e-10).states).reshape(4, 12, 12)
    assert all(np.diff(np.log(weights), axis=axis).min() > -1e-7 for axis in (1, 2))


def test_a_sampled_tail_equals_a_long_truncation():
    settings = {"loss": "sequence", "n": 2000, "runs": 60, "time": {"start": 40, "points": 3}}
    sampled = af.simulate(af.Diagonal(c=5, J=128 * 3, tail="sampled"), **settings)
    brute = af.simulate(af.Diagonal(c=5, J=100_000), replicate=1, **settings)
    assert within_sampling_error(sampled.fem, brute.fem)
    assert within_sampling_error(sampled.risk, brute.risk)


def test_a_short_truncation_is_an_error():
    with pytest.raises(UserError, match="J=5000 is too small for n=100000000"):
        af.simulate(af.Diagonal(J=5000), loss="sequence", n=10**8)
    with pytest.raises(UserError, match="truncation is too small"):
        af.simulate(
            af.Diagonal(p=1, q=2, c=10), loss="sequence", n=10**8, runs=1, time={"points": 1}
        )


def test_the_corrected_loss_has_the_empirical_covariance():
    model = af.Fixed(J=8, cut_truth=True, sigma=0.3)

    def covariance(loss):
        flows = (model.new_run(loss, 500, Streams(0, loss, 500, run)) for run in range(1500))
        return 500 * np.cov([flow.objective.descent(flow.start) for flow in flows], rowvar=False)

    empirical = covariance("empirical")
    assert abs(covariance("corrected") - empirical).max() < 0.25
    assert abs(covariance("sequence") - empirical).max() > 1
