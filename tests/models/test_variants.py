"""Built-in models with a user's own mathematics, against the literal equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import adaptive_features as af
from adaptive_features.core.fem import Spectrum
from adaptive_features.core.streams import Streams
from adaptive_features.models.diagonal import cosine

TRUTH = np.zeros(32)
TRUTH[[1, 6, 14]] = 1, 0.5, 0.25


def variant(base=af.Diagonal, **methods):
    return type("Mine", (base,), {"__module__": __name__, **methods})


Mine = variant(truth=lambda _, j: TRUTH[j - 1], weights=lambda _, j: np.exp(-0.3 * (j - 1)))


def gaussian_basis(model, rng, count):
    return rng.standard_normal((count, model.J))


@pytest.mark.parametrize("decay", [0, 0.05])
@pytest.mark.parametrize("depth", [0, 2])
@pytest.mark.parametrize("size", [32, 150])  # LSODA, and the solver without a Jacobian
def test_a_variant_follows_the_literal_flow(decay, depth, size):
    weights = 1 / np.arange(1, size + 1) ** 6.0 * (np.arange(size) != 6)
    truth = np.pad(TRUTH, (0, size - 32))
    model = variant(
        truth=lambda _, j: truth[j - 1],
        weights=lambda _, j: j**-6 * (j != 7),
        basis=gaussian_basis,
    )(J=size, depth=depth, b0=0.8)
    x = gaussian_basis(model, Streams(0, "empirical", 60, 0).data("inputs"), 60)
    y = x @ truth + Streams(0, "empirical", 60, 0).data("noise").standard_normal(60)

    def velocity(_, state):
        beta, theta, b = state.reshape(3, -1)
        pull = (y - x @ (beta * theta * b**depth)) @ x / 60 * b**depth
        return (pull * np.array([theta, beta, depth * beta * theta / b])).ravel() - decay * state

    start = np.concatenate([np.zeros(size), np.sqrt(weights), np.full(size, 0.8)])
    path = integrate.solve_ivp(velocity, (0, 20), start, t_eval=[0, 5, 20], rtol=1e-10, atol=1e-16)
    beta, theta, b = np.split(path.y.T, 3, axis=1)
    training = {"method": "flow", "weight_decay": decay}
    runs = af.simulate(model, loss="empirical", n=60, runs=1, time=[5, 20], training=training)
    assert_allclose(runs.risk[0], ((beta * theta * b**depth - truth) ** 2).sum(1), rtol=2e-3)
    assert_allclose(runs.fem[0], Spectrum((theta * b**depth) ** 2, truth**2).error(1 / 60).total)


@pytest.mark.parametrize(
    "model",
    [
        af.Fixed(J=16, cut_truth=True),
        af.Sparse(d=12),
        af.SingleIndex(d=4),
        af.MultiIndex(d=4),
        af.Quadratic(d=4, m_star=2, r=2, scale=1, stop_early=False),
    ],
)
def test_the_flow_with_decay_is_the_limit_of_small_steps(model):
    def risk(**training):
        settings = {"loss": "empirical", "n": 50, "runs": 1, "time": [2], "training": training}
        return af.simulate(model, **settings).risk[0, -1].item()

    flow, steps = risk(weight_decay=0.3), risk(method="gd", step=1e-3, weight_decay=0.3)
    assert flow == pytest.approx(steps, rel=1e-3) and flow != pytest.approx(risk(), rel=1e-3)


def test_fem_and_the_span_dimension_are_exact():
    runs = af.simulate(Mine(J=32, sigma=0.1), loss="population", n=1600, runs=1, time=[50])
    assert_allclose(runs.fem[0] * 1600 / 0.1**2, [15, 7])
    assert runs.span_dimension[0].values.tolist() == [15, 7]


@pytest.mark.parametrize("seed", range(20))
def test_the_span_dimension_is_its_definition(seed):
    rng = np.random.default_rng(seed)
    weights, energy, eps2 = rng.random(40), rng.random(40) ** 8, 10 ** rng.uniform(-3, 0)
    ordered = energy[np.argsort(-weights)]
    least = next(k for k in range(999) if ordered[k:].sum() + 0.01 <= k * eps2)
    assert Spectrum(weights, energy, 0.01).error(eps2).span_dimension == least


@pytest.mark.parametrize("base", [af.Diagonal, af.Fixed])
@pytest.mark.parametrize("method", ["truth", "weights", "basis"])
def test_a_variant_that_changes_nothing_has_the_built_in_numbers(base, method):
    same = variant(base, **{method: lambda *given: getattr(base, method)(*given)})
    settings = {"loss": ["sequence", "empirical"], "n": 90, "runs": 2, "time": [9], "coupled": True}
    own, built_in = (af.simulate(m, **settings) for m in (same(J=40), base(J=40, cut_truth=True)))
    assert_allclose(own.risk, built_in.risk, rtol=1e-5)
    assert_allclose(own.fem, built_in.fem)


def test_the_cosine_series_is_its_sum():
    x, f = np.random.default_rng(0).random((2, 33))
    assert_allclose(cosine.series(x, f), cosine.design(x, np.arange(1, 34)) @ f, atol=1e-9)


def test_a_gaussian_basis_ends_at_least_squares_and_is_coupled():
    model = variant(af.Fixed, basis=gaussian_basis)(J=8, gamma=0)
    settings = {"n": 24, "runs": 600, "time": [1e4], "coupled": True}
    final = af.simulate(model, loss=["empirical", "sequence"], **settings).risk.isel(step=-1)
    assert final.sel(loss="empirical").mean() == pytest.approx(8 / (24 - 8 - 1), rel=0.1)
    assert final.sel(loss="sequence").mean() == pytest.approx(8 / 24, rel=0.08)
    assert stats.spearmanr(*final.transpose("loss", "seed").values).statistic > 0.4


def student(_, rng, count):
    return rng.standard_t(3, count) / 3**0.5


def test_own_noise_keeps_its_law_and_follows_the_gaussian_draws():
    streams = [Streams(0, "empirical", 3, seed) for seed in range(10_000)]
    own, gaussian = (
        np.array([model.label_noise(each, 3) for each in streams])
        for model in (variant(noise=student)(), af.Diagonal())
    )
    assert stats.kstest(own[:, 0] * 3**0.5, stats.t(3).cdf).pvalue > 0.01
    assert abs(stats.spearmanr(own[:, 0], own[:, 1]).statistic) < 0.05
    assert (own.argsort() == gaussian.argsort()).all()


@pytest.mark.parametrize("base", [af.Fixed, af.Sparse, af.SingleIndex, af.MultiIndex, af.Quadratic])
def test_own_noise_reaches_the_labels_of_every_model(base):
    own, built_in = (
        af.simulate(m(sigma=1), loss=["sequence", "empirical"], n=50, runs=1, time=[1]).risk
        for m in (variant(base, noise=student), base)
    )
    assert (own == built_in).isel(step=-1).squeeze().to_series().to_dict() == {
        "sequence": True,
        "empirical": False,
    }


def test_a_sparse_truth_and_a_teacher_are_the_users():
    sparse = variant(af.Sparse, truth=lambda _, j: 3.0 * (j == 4))(d=4, sigma=0)
    risk = af.simulate(sparse, loss="empirical", n=50, runs=1, time=[50]).risk
    assert_allclose(risk[0], [9, 0], atol=1e-6)
    steep = variant(af.Quadratic, teacher=lambda *_: 3**0.5 * np.eye(3, 6) * [[2], [1], [0.5]])
    runs = af.simulate(steep(d=6, m_star=3, r=1), loss="population", n=9, runs=1)
    assert runs.risk[0, -1] == pytest.approx(2 * (1 + 0.25**2) + 2 * 1.25**2 / 3, rel=1e-2)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"signals": lambda *_: 0}, "replaces `signals`"),
        ({"new_run": lambda *_: 0}, "replaces `new_run`"),
        ({"teacher": lambda *_: 0}, "replaces `teacher`"),
        ({"truth": lambda _, j: j[1:]}, r"`truth` must return .* \(8,\)"),
        ({"truth": lambda _, j: None}, "`truth` must return"),
        ({"weights": lambda _, j: 3 - j}, "weight 8 is -5"),
        ({"weights": lambda _, j: np.nan * j}, "`weights` returned a number that is not finite"),
        ({"basis": lambda _, rng, count: rng.random((count, 8))}, "`basis`.*mean square 0.3"),
        ({"basis": lambda _, rng, count: np.ones((count, 8))}, "`basis`.*inner product 1"),
        ({"basis": lambda _, rng, count: np.ones((8, count))}, "`basis` must return"),
        ({"noise": lambda _, rng, count: rng.standard_t(5, count)}, "`noise`.*variance 1.6"),
        ({"noise": lambda _, rng, count: rng.standard_cauchy(count)}, "`noise` must have"),
        ({"noise": lambda _, rng, count: rng.exponential(size=count)}, "`noise`.*has mean 1"),
    ],
)
def test_wrong_mathematics_is_refused_by_name(methods, message):
    with pytest.raises(ValueError, match=message):
        af.simulate(
            variant(af.Fixed, **methods)(J=8, cut_truth=True), loss="empirical", n=9, runs=1
        )


def test_only_a_finite_variant_takes_any_gamma_and_it_needs_its_size():
    with pytest.raises(ValueError, match="give it `J`"):
        af.simulate(Mine(gamma=0), loss="empirical", n=9, runs=1)
    with pytest.raises(ValueError, match="greater than 1"):
        variant(noise=student)(gamma=1)


@pytest.mark.parametrize(
    "methods",
    [
        {"basis": lambda _, rng, k: 30**0.5 * np.eye(30)[rng.integers(30, size=k)]},
        {
            "basis": lambda _, rng, k: (
                special.eval_hermitenorm(range(30), rng.normal(size=(k, 1)))
                / np.sqrt(special.factorial(range(30)))
            )
        },
        {"noise": lambda _, rng, count: rng.standard_t(2.5, count) / 5**0.5},
        {"noise": lambda _, rng, count: ((rng.random(count) < 1e-3) - 1e-3) / 0.000999**0.5},
    ],
)
def test_heavy_tails_and_local_bases_pass_the_trial(methods):
    runs = af.simulate(
        variant(af.Fixed, **methods)(J=30, cut_truth=True), loss="empirical", n=9, runs=1
    )
    assert (runs.status == "ok").all()


def test_a_variants_predictors_are_compared_as_its_models_are():
    settings = {"loss": "sequence", "n": 50, "runs": 5, "time": [3], "save": ["coefficients"]}
    own, built_in, other = (
        af.simulate(model, **settings)
        for model in (
            variant(af.SingleIndex, noise=student)(),
            af.SingleIndex(),
            af.SingleIndex(sigma=2),
        )
    )
    assert af.compare(own, other).equals(af.compare(built_in, other))
