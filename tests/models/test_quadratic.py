import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

import adaptive_features as af
from adaptive_features.core.fem import Spectrum, merge_ties
from adaptive_features.core.streams import Streams
from adaptive_features.models.quadratic import flow as quadratic_flow
from adaptive_features.models.quadratic import theory
from adaptive_features.models.quadratic.losses import SampleLoss

ENDS = {"points": 1}


def trained(model, loss="empirical", n=40):
    flow = model.new_run(loss, n, Streams(0, loss, n, 0))
    return flow, flow.solve(np.array([0, 0.7]), 1e-8).states[-1]


def test_the_teacher_has_the_separable_covariance():
    impulses = np.array([theory.correlate(e.reshape(3, 4), 0.6).ravel() for e in np.eye(12)])
    rows, columns = (0.6 ** abs(np.subtract.outer(range(k), range(k))) for k in (3, 4))
    assert_allclose(impulses.T @ impulses, np.kron(rows, columns))


@pytest.mark.parametrize("loss", af.Quadratic.losses)
def test_the_jacobian_equals_finite_differences(loss):
    flow, state = trained(af.Quadratic(d=5, m=7, m_star=3, r=3, sigma=1), loss)
    columns = [flow.velocity(state + h) - flow.velocity(state - h) for h in 1e-6 * np.eye(15)]
    assert_allclose(flow.jacobian(state), np.array(columns).T / 2e-6, atol=1e-6)


def test_a_large_network_trains_alike_without_the_dense_jacobian(monkeypatch):
    settings = {"loss": "empirical", "n": 200, "runs": 2, "time": {"stop": 20}, "tolerance": 1e-8}
    model = af.Quadratic(d=8, m_star=4, r=2, stop_early=False)
    dense = af.simulate(model, **settings)
    monkeypatch.setattr(quadratic_flow, "has_dense_jacobian", lambda d, rank: False)
    monkeypatch.setattr(quadratic_flow.QuadraticFlow, "jacobian", None)
    assert_allclose(af.simulate(model, **settings).risk, dense.risk, rtol=1e-5)


@pytest.mark.parametrize("rank", [1, 2, 5])
def test_tangent_fem_equals_the_svd_of_the_literal_features(rank):
    flow, state = trained(af.Quadratic(d=5, m=6, m_star=3, r=rank))
    w1, w2 = np.split(flow.to_parameters(state).reshape(-1, rank), [6])
    point = np.vstack([ortho_group.rvs(6, random_state=0) @ w1, w2])  # rotating the neurons

    def network(factors):
        return theory.l2_coordinates(theory.network_matrix(factors[:6] @ factors[6:].T))

    nudges = 1e-4 * np.eye(point.size).reshape(-1, *point.shape)
    features = np.array([network(point + h) - network(point - h) for h in nudges]).T / 2e-4
    basis, singular, _ = np.linalg.svd(features, full_matrices=False)
    kept, truth = singular > 1e-6, theory.l2_coordinates(flow.teacher)
    energy = (truth @ basis[:, kept]) ** 2
    literal = Spectrum(merge_ties(singular[kept] ** 2), energy, truth @ truth - energy.sum())
    for eps2 in (1e-4, 0.03, 0.3, 3):
        found, expected = flow.feature_error(state[None], eps2), literal.error(eps2)
        assert_allclose(np.ravel(found), expected, rtol=1e-6, atol=1e-9)


def test_sequence_noise_is_white_in_l2():
    model, teacher = af.Quadratic(d=3, r=1, sigma=2), np.zeros((3, 3))
    losses = [model.observe(teacher, "sequence", 4, Streams(0, "", 4, run)) for run in range(3000)]
    noise = [[loss.z0, *theory.l2_coordinates(loss.z)[1:]] for loss in losses]
    assert_allclose(np.cov(noise, rowvar=False), np.eye(7), atol=0.1)


def test_the_tail_constant_predicts_the_excess_risk():
    model = af.Quadratic(d=5, m_star=4, r=2, sigma=1, phi=0.6)
    runs = af.simulate(model, loss="empirical", n=8000, runs=50, time=ENDS)
    ratio = 8000 * (runs.risk.isel(step=-1) - runs.plateau) / runs.tail_constant
    ratio = ratio.values
    assert ratio.mean() == pytest.approx(1, abs=4 * ratio.std() / np.sqrt(50))
    assert ratio.std() < 1


def test_compressed_risks_are_those_of_the_truncated_matrices():
    flow, state = trained(af.Quadratic(d=5, m_star=3, r=5))
    student, found = flow.matrices(state), flow.measure(state[None], None, 1)
    left, singular, right = np.linalg.svd(student)
    truncated = left[:, :2] * singular[:2] @ right[:2]
    assert found["truncated_risk"][1] == pytest.approx(
        theory.squared_norm(truncated - flow.teacher)
    )
    shifted = theory.optimal_student(student, 2)
    assert found["shifted_risk"][1] == pytest.approx(theory.squared_norm(shifted - flow.teacher))


@pytest.mark.parametrize(
    ("changed", "n", "reason", "stuck"),
    [
        ({"r": 6}, 10, "fitted", False),
        ({"r": 1}, 200, "stationary", False),
        ({"r": 6, "budget": 5}, 30, "budget", True),
        ({"r": 1, "stop_early": False}, 200, "horizon", False),
    ],
)
def test_the_reason_for_stopping_is_recorded(changed, n, reason, stuck):
    runs = af.simulate(
        af.Quadratic(d=6, m_star=3, **changed), loss="empirical", n=n, runs=2, time=ENDS
    )
    assert (runs.stop_reason == reason).all()
    assert (runs.stuck == stuck).all()


def test_a_rest_near_a_saddle_is_not_stationary():
    """With m = r = d, components of a full-rank teacher are learned after long plateaus."""
    model = af.Quadratic(d=6, r=6, m_star=12, phi=0)
    runs = af.simulate(model, loss="empirical", n=40, runs=10, time=ENDS)
    assert (runs.stop_reason == "fitted").all()


def test_degrees_of_freedom_are_the_rank_of_the_tangent_features():
    model = af.Quadratic(d=6, m_star=5, r=2)
    flow, state = trained(model)
    spectrum = flow.spectrum(state[None])
    assert spectrum.counts @ (spectrum.weights[0] > 0) == model.degrees_of_freedom == 11
    assert [af.Quadratic(r=r).is_low_rank for r in (9, 10)] == [True, False]


def test_sample_complexity_is_the_last_crossing():
    n = np.array([10, 20, 30, 40, 50])
    curve = np.array([1, 0.1, 0.8, 0.2, 0.15])[:, None] * np.linspace(0.9, 1.1, 11)
    runs = xr.Dataset(
        {
            "risk": (("n", "seed", "step"), curve[..., None]),
            "plateau": (("n", "seed"), np.full((5, 11), 0.05)),
            "status": (("n", "seed"), np.full((5, 11), "ok")),
        },
        {"n": n},
    )
    found = af.sample_complexity(runs, 0.4)
    assert found.status == "reached"
    # The curve may cross anywhere between n = 30 and 40.
    assert found.n == pytest.approx(35) and 28 < found.low < 31 and 39 < found.high < 42
    statuses = [af.sample_complexity(runs, target).status for target in (0.04, 0.07, 2)]
    assert statuses == ["unreachable", "beyond the largest n", "below the smallest n"]
    assert af.sample_complexity(runs, 0.07)[:3] == (np.inf, 50, np.inf)
    assert af.sample_complexity(runs, 2)[:3] == (0, 0, 10)


@pytest.mark.parametrize(("d", "m"), [(60, 5), (60, 30)])
def test_the_statistical_dimension_is_that_of_a_sampled_cone(d, m):
    """The squared distance of a Gaussian matrix from the scaled subdifferential of the trace."""
    rng, tau = np.random.default_rng(0), np.linspace(0, 12, 200)[:, None]
    distances = []
    for _ in range(200):
        noise = rng.standard_normal((d, d))
        g = (noise + noise.T) / 2
        inside = np.sum(g[:m, :m] ** 2) - 2 * tau[:, 0] * g[:m, :m].trace() + m * tau[:, 0] ** 2
        outside = np.sum(np.maximum(np.linalg.eigvalsh(g[m:, m:]) - tau, 0) ** 2, axis=1)
        distances.append(inside + 2 * np.sum(g[m:, :m] ** 2) + outside)
    expected = np.mean(distances, axis=0).min()
    assert theory.trace_minimisation_threshold(d, m) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("n", [1, 64, 65, 2100])
@pytest.mark.parametrize(("d", "r"), [(5, 2), (130, 125)])
def test_the_tiled_gradient_is_the_literal_one(n, d, r):
    rng = np.random.default_rng(n)
    x, y, factor = (rng.standard_normal(shape) for shape in ((n, d), n, (d, r)))
    residuals = np.sum((x @ factor) ** 2, axis=1) - y
    expected = (x.T * residuals) @ x @ factor / n
    for batch in (None, rng.permutation(n)):
        loss, pulled = SampleLoss(x, y).at_factor(factor, batch)
        assert loss == pytest.approx(np.mean(residuals**2) / 2)
        np.testing.assert_allclose(pulled, expected, atol=1e-11 * np.abs(expected).max())
