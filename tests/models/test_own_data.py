"""A user's data set and training loop, and FEM of features that are known only on a sample."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import adaptive_features as af
from adaptive_features.core.errors import UserError
from adaptive_features.statistics import estimates

SETTINGS = {"loss": "empirical", "n": 100, "runs": 2, "time": {"stop": 50, "points": 3}}


def table(count=1500, outputs=2):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((count, 3))
    return x, x[:, :outputs] + 0.5 * rng.standard_normal((count, outputs))


class Linear(af.LoopModel):
    """The flow of linear regression, in closed form."""

    N: int = 1000
    fault: str = ""

    def dataset(self):
        return table()

    def train(self, x, y, reference, rng, times):
        values, vectors = np.linalg.eigh(x.T @ x / len(x))
        for t in times[: -1 if self.fault == "early" else None]:
            beta = vectors * (-np.expm1(-t * values) / values) @ vectors.T @ x.T @ y / len(x)
            result = {"features": reference, "predictions": reference @ beta}
            if t and self.fault == "raises":
                result = {}["oops"]
            if t and self.fault == "shape":
                result["predictions"] = result["predictions"].T
            if t and self.fault == "nan":
                result["features"] = np.nan * reference
            if t and self.fault == "huge":
                result["predictions"] += 1e8
            noise = np.random.default_rng().random() * (self.fault == "unseeded")
            yield result | {"size": np.sum(beta**2) + noise}


class LinearMap(af.FeatureMapModel):
    N: int = 1000

    def dataset(self):
        return table()

    def initialise(self, rng):
        return np.ones(3)

    def features(self, theta, x):
        return theta * x

    def measure(self, theta, beta):
        return {"size": np.sum(beta**2)}


def test_a_loop_and_a_feature_map_agree_on_one_problem():
    loop = af.simulate(Linear(), **SETTINGS)
    flow = af.simulate(LinearMap(frozen=True), tolerance=1e-9, **SETTINGS)
    for name in ("risk", "fem", "size"):
        assert_allclose(loop[name], flow[name], rtol=1e-5)
    # Summed over two outputs: signal and noise at first, and the noise at the end.
    assert_allclose(loop.risk[:, [0, -1]], [[2.5, 0.5]] * 2, rtol=0.12)
    assert_allclose(loop.fem, 0.5 / (1 - 3 / 100), rtol=0.12)
    assert af.compare(loop, flow, on="size").squared_gap.max() < 1e-8


def test_a_loop_needs_no_loss_and_names_no_trainer_of_ours():
    runs = af.simulate(Linear(), n=100, runs=1, time={"stop": 1, "points": 1})
    assert runs.loss == "empirical" and "own loop" in runs.attrs["training"]


def test_each_seed_has_one_reference_and_never_trains_on_it():
    seen = []

    class Spy(Linear):
        def train(self, x, y, reference, rng, times):
            seen.append((set(x[:, 0]), set(reference[:, 0])))
            yield from super().train(x, y, reference, rng, times)

    for n, parameters in ((400, {}), (100, {"sigma": 2})):
        af.simulate(Spy(**parameters), **SETTINGS | {"n": n})
    assert all(len(held) == 1000 and not x & held for x, held in seen)
    assert seen[0][1] == seen[2][1] != seen[1][1] == seen[3][1]
    with pytest.raises(UserError, match="own reference"):
        af.simulate(Linear(), save=["coefficients"], **SETTINGS)


def test_an_interval_over_seeds_covers_the_whole_data_sets_risk():
    def covers(seed):
        runs = af.simulate(Linear(N=50), n=10, runs=15, seed=seed, time={"points": 1})
        low, high = estimates.mean(runs.risk.values[:, 0])[1:3]
        return low <= np.sum(table()[1] ** 2) / 1500 <= high

    assert sum(map(covers, range(20))) >= 17


@pytest.mark.parametrize("base", [Linear, LinearMap])
def test_fem_on_a_data_set_derives_its_noise_level_unless_one_is_given(base):
    class Tiny(base):
        def dataset(self):
            return X, 1e-3 * Y

    settings = SETTINGS | {"time": {"stop": 1e-9, "points": 1}, "save": ["frozen_risk"]}
    derived, usual = (af.simulate(model(), **settings) for model in (Tiny, base))
    assert_allclose(derived.fem, 1e-6 * usual.fem)
    assert_allclose(derived.frozen_risk, 1e-6 * usual.frozen_risk)
    assert (usual.fem_variance > 0).all()
    assert_allclose(usual.fem_variance[:, 0], usual.fem[:, 0] * 4 / 100)  # with the intercept
    for given in ({"sigma": 1}, {"eps2": 0.01}):
        assert_allclose(af.simulate(base(**given), **settings).fem_variance, 2 * 3 / 100)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("raises", r"test_own_data.py, line \d+: KeyError"),
        ("early", r"test_own_data.py, line \d+: the loop ended early, after \d of \d"),
        ("shape", r"line \d+: `predictions` must have the shape \(1000, 2\)"),
        ("nan", "diverged"),
        ("huge", "diverged"),
    ],
)
def test_a_broken_loop_fails_its_run_and_says_where(fault, words):
    with pytest.warns(match=words):
        runs = af.simulate(Linear(), parameters={"fault": ["", fault]}, **SETTINGS).sel(fault=fault)
    assert (runs.status == "failed").all() and np.isposinf(runs.risk[:, -1]).all()
    with pytest.raises(AssertionError, match=words):
        af.check_model(Linear(fault=fault))


def test_check_model_covers_data_and_loops():
    af.check_model(Linear())
    af.check_model(LinearMap())
    with pytest.raises(AssertionError, match="size differs"):
        af.check_model(Linear(fault="unseeded"))


X, Y = table()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ((X[:1050], Y[:1050]), "n=100 is too large.*leaves 50"),
        ((X[:900], Y[:900]), "Set a smaller N, such as 300"),
        ((X, Y[1:]), "same length"),
        ((X, np.where(np.arange(1500)[:, None] == 7, np.nan, Y)), "labels.*row 7 holds NaN"),
        ((X.astype(str), Y), "inputs.*not text"),
        (X, "return x, y"),
    ],
)
@pytest.mark.parametrize("base", [Linear, LinearMap])
def test_bad_data_is_refused(base, data, words):
    class Bad(base):
        def dataset(self):
            return data

    with pytest.raises(UserError, match=words):
        af.simulate(Bad(), **SETTINGS)


@pytest.mark.parametrize("width", [20, 400, 1000])
def test_no_number_of_features_gives_a_falsely_good_fem(width):
    """Only the five strongest features hold signal: FEM is 1 (not spanned) + ¼ (noise) + 5ε²."""
    rng, found = np.random.default_rng(0), []
    for _ in range(12):
        z = rng.standard_normal((400, width + 2))
        scales = np.where(np.arange(width) < 5, 30, 1)
        labels = z[:, :5].sum(axis=1) + z[:, -1] + z[:, -2] / 2
        found.append(af.feature_error(z[:, :width] * scales, labels, eps2=0.01, split=True).total)
    assert np.mean(found) == pytest.approx(1.3, rel=0.07)


def test_several_outputs_share_one_threshold():
    x = (np.arange(400) + 0.5) / 400
    basis = np.sqrt(2) * np.cos(np.pi * np.outer(x, [1, 2, 3]))
    target = basis @ np.array([[1, 0], [0, 0.5], [0.1, 0]])
    error = af.feature_error(basis * [3, 2, 1], target, eps2=0.02, split=False)
    assert_allclose([error.variance, error.bias], [2 * 2 * 0.02, 0.01])


@pytest.mark.parametrize("width", [3, 300])
@pytest.mark.parametrize(
    ("size", "kind"), [(1.7e9, "float64"), (1.7e18, "float64"), (1e7, "float32"), (2000, "float16")]
)
def test_one_huge_column_hides_no_other(size, kind, width):
    """A Unix time, a price, a year. The target is the strongest of the rest, so FEM is near 2ε²."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, width)) * np.where(np.arange(width), 0.01, 1)
    features = np.column_stack([x, size * (1 + 0.01 * rng.random(400))]).astype(kind)
    error = af.feature_error(features, x[:, 0], eps2=0.01, split=True)
    assert error.total == pytest.approx(0.02, abs=1e-3)


class Tensor:
    """Like PyTorch's with a gradient: `size` is a method, and NumPy refuses it until detached."""

    def __init__(self, values, is_attached=True):
        self.values, self.is_attached = np.asarray(values), is_attached

    def size(self):
        return self.values.shape

    def detach(self):
        return Tensor(self.values, is_attached=False)

    def cpu(self):
        return self

    def __array__(self, dtype=None, copy=None):
        if self.is_attached:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad")
        return self.values


@pytest.mark.parametrize("kind", [Tensor, sparse.csr_matrix, sparse.coo_array, np.ndarray.tolist])
def test_arrays_as_people_have_them_give_the_numbers_of_plain_ones(kind):
    class Converted(Linear):
        def dataset(self):
            return tuple(map(kind, table()))

        def train(self, **arguments):
            for each in super().train(**arguments):
                yield {name: kind(np.atleast_2d(value)) for name, value in each.items()}

    found, plain = (af.simulate(model, **SETTINGS) for model in (Converted(), Linear()))
    for name in ("fem", "risk", "size"):
        assert_allclose(found[name], plain[name])
    assert af.feature_error(kind(X), kind(Y), eps2=0.01) == af.feature_error(X, Y, eps2=0.01)


@pytest.mark.parametrize("kind", [np.uint8, np.int64])
def test_class_labels_reach_a_loop_as_indices(kind):
    class Classifier(af.LoopModel):
        N: int = 20

        def dataset(self):
            classes = np.arange(200) % 3
            return np.eye(3)[classes], classes.astype(kind)

        def groups(self):
            return range(200)

        def train(self, x, y, reference, rng, times):
            guess = (reference @ x.T @ np.eye(3)[y]).argmax(axis=1)
            for _ in times:
                yield {"features": reference, "predictions": guess, "least": (y - 1).min()}

    runs = af.simulate(Classifier(), **SETTINGS)
    assert (runs.risk == 0).all() and (runs.least == -1).all()


@pytest.mark.parametrize("split", [False, True])
def test_bfloat16_features_gain_no_rank_from_their_rounding(split):
    features, target = X @ np.random.default_rng(1).standard_normal((3, 30)), np.sin(3 * X[:, 0])
    exact, short = (
        af.feature_error(each, target + X.sum(axis=1), eps2=1e-5, split=split)
        for each in (features, jnp.asarray(features, jnp.bfloat16))
    )
    assert short.selected == 3 and short.total == pytest.approx(exact.total, rel=0.01)
