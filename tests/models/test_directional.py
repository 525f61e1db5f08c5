"""The index models against tensor Gauss–Hermite quadrature and literal sums."""

import itertools
import math

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermegauss, hermevander
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.special import eval_genlaguerre, factorial, poch

import adaptive_features as af
from adaptive_features.core.errors import UserError
from adaptive_features.core.fem import Spectrum
from adaptive_features.core.streams import Streams
from adaptive_features.models.directional import noise_field, polynomials

MODELS = [af.SingleIndex(d=3), *(af.MultiIndex(d=p + 1, p=p) for p in (1, 2, 3, 4))]


def gaussian_grid(d):
    nodes, weights = hermegauss(5)
    index = np.array(list(itertools.product(range(5), repeat=d)))
    return nodes[index].T, np.prod(weights[index] / weights.sum(), axis=1)


def tensor_hermite(x, exponents):
    values = hermevander(x, 4) / np.sqrt(factorial(range(5)))
    return np.array([np.prod(values[range(len(x)), :, m], axis=0) for m in exponents])


@pytest.mark.parametrize(("d", "degree"), [(1, 3), (3, 1), (4, 5), (7, 2)])
def test_the_noise_field_is_equation_82(d, degree):
    rng = np.random.default_rng(d)
    exponents = noise_field.exponents(d, degree)
    assert len({tuple(m) for m in exponents}) == math.comb(d + degree, degree)
    multinomials = factorial(exponents.sum(axis=1)) / factorial(exponents).prod(axis=1)
    assert_allclose(noise_field.normalisers(d, degree) ** 2, multinomials)

    field, w, link = (rng.normal(size=size) for size in (len(exponents), d, degree + 1))
    values, gradient = np.zeros(degree + 1), np.zeros(d)
    noise_field.add_field_and_gradient(values, gradient, field, w, link)
    assert_allclose(values, noise_field.literal_field(field, w, degree))
    steps = [
        link
        @ (
            noise_field.literal_field(field, w + h, degree)
            - noise_field.literal_field(field, w - h, degree)
        )
        for h in 1e-6 * np.eye(d)
    ]
    assert_allclose(gradient, np.array(steps) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("p", [1, 2, 3])
def test_the_radial_basis_is_laguerre(p):
    s, r = np.linspace(0, 6, 9), np.arange(6)[:, None]
    expected = (
        (-1) ** r * np.sqrt(factorial(r) / poch(p / 2, r)) * eval_genlaguerre(r, p / 2 - 1, s)
    )
    assert_allclose(polynomials.evaluate(s, *polynomials.radial(p, 5)[:2]), expected, atol=1e-12)


@pytest.mark.parametrize("model", MODELS, ids=lambda m: f"{type(m).__name__}{m.directions}")
def test_risk_noise_geometry_and_fem_equal_quadrature(model):
    flow = model.new_run("sequence", 30, Streams(0, "sequence", 30, 0))
    states = flow.solve(np.array([0, 0.5, 2]), 1e-8).states
    links, frames = flow.split(states)
    x, weights = gaussian_grid(model.d)
    values = np.array(
        [link @ flow.basis(frame, x) for link, frame in zip(links, frames, strict=True)]
    )
    truth = flow.link @ flow.basis(flow.truth, x)
    assert_allclose(flow.risk(links, frames), (values - truth) ** 2 @ weights, atol=1e-10)
    assert_allclose(
        model.inner_products(flow.coefficients(states)), values * weights @ values.T, atol=1e-10
    )

    noise = flow.observation / noise_field.normalisers(model.d, 4)
    observed = truth + noise @ tensor_hermite(x, noise_field.exponents(model.d, 4))
    losses = [flow.loss(flow.to_parameters(state)) for state in states]
    assert_allclose(np.diff(losses), np.diff((values - observed) ** 2 @ weights / 2), atol=1e-10)

    every = noise_field.exponents(model.directions, 4)
    energy = (tensor_hermite(frames[-1] @ x, every) * truth @ weights) ** 2
    literal = Spectrum(np.exp(-every.sum(axis=1)), energy, truth**2 @ weights - energy.sum())
    assert_allclose(flow.feature_error(states, 1e-3).total[-1], literal.error(1e-3).total)


@pytest.mark.parametrize("d", [2, 3, 40])
@pytest.mark.parametrize("loss", ["population", "sequence"])
def test_a_flow_solved_in_its_few_directions_follows_the_whole_flow(loss, d):
    flow = af.SingleIndex(d=d, degree=1).new_run(loss, d, Streams(0, loss, d, 0))
    times = np.array([0, 1, 5, 40.0])
    whole = solve_ivp(
        lambda _, u: flow.velocity(u), (0, 40), flow.start, "DOP853", times, rtol=1e-11, atol=1e-13
    )
    assert_allclose(flow.solve(times, 1e-10).states, whole.y.T, atol=1e-7)


def test_an_infinite_link_equals_a_very_long_one():
    model = af.SingleIndex(d=4, alpha=1, degree=6, gamma=2, infinite_link=True)
    runs = af.simulate(model, loss="sequence", n=1000, runs=1, time={"points": 3}).isel(seed=0)
    degrees = np.arange(1, 10**6)
    energy = degrees**-2.0 * 6 / np.pi**2
    for alignment, fem in zip(runs.alignment.values, runs.fem.values, strict=True):
        errors = 1 - np.cumsum(alignment**degrees * energy) + (degrees + 1) * 0.25 / 1000
        assert fem == pytest.approx(min(errors.min(), 1))


def test_an_infinite_link_has_the_risk_of_a_longer_one_at_any_time_that_it_accepts():
    def risk(degree, stop):
        model = af.SingleIndex(d=4, degree=degree, gamma=6, infinite_link=True)
        time = {"stop": stop, "points": 1}
        return af.simulate(model, loss="population", n=1000, runs=1, time=time).risk[0, -1]

    assert_allclose(risk(1, 320), risk(3, 320), rtol=0.004)
    with pytest.raises(ValueError, match="raise `degree`"):
        risk(1, 5000)  # it would be 4% too high


@pytest.mark.parametrize("model", [af.SingleIndex(start="common"), af.MultiIndex(start="common")])
def test_a_common_start_has_the_typical_overlap(model):
    runs = af.simulate(
        model, loss=["population", "empirical"], n=50, runs=2, time={"stop": 1, "points": 1}
    )
    assert_allclose(runs.alignment.isel(step=0), 1 / model.d)


def test_the_final_excess_is_the_parametric_one():
    runs = af.simulate(af.SingleIndex(), loss="sequence", n=10**5, runs=100, time={"points": 1})
    assert runs.excess_fem.isel(step=-1).median() == pytest.approx(0.25 * 9 / 10**5, rel=0.25)


def test_stuck_runs_are_flagged_and_kept():
    runs = af.simulate(af.SingleIndex(r0=3), loss="sequence", n=20, runs=20, time={"points": 1})
    assert 0 < runs.stuck.sum() == (runs.alignment.isel(step=-1) < 0.5).sum()
    assert runs.fem.notnull().all()


def test_a_huge_noise_field_is_refused_with_its_size_and_the_limit():
    with pytest.raises(UserError, match=r"1,705,904,746 coefficients.*limit is 20,000,000"):
        af.simulate(af.SingleIndex(d=100, degree=6), loss="sequence", n=100)
