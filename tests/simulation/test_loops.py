"""Loops with an input law, layers, classes and a state."""

import random
import tracemalloc

import jax.numpy as jnp
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import qmc
from sklearn.metrics import accuracy_score, brier_score_loss, log_loss

import adaptive_features as af

COMPILED_DRAW = numba.njit(lambda: np.random.random())  # noqa: NPY002
STEP, TIMES = 0.1, [0.5, 3]


class Law:
    def teacher(self, rng):
        return rng.standard_normal(3)

    def inputs(self, rng, count):
        return rng.standard_normal((count, 3))

    def target(self, x, teacher):
        return np.sin(x @ teacher)


class AsMap(Law, af.FeatureMapModel):
    def initialise(self, rng):
        return rng.standard_normal((3, 4))

    def features(self, theta, x):
        return jnp.tanh(x @ theta)

    def measure(self, theta, beta, teacher, start):
        return {"overlaps": teacher @ theta, "moved": jnp.linalg.norm(theta - start)}


class AsLoop(Law, af.LoopModel):
    def train(self, x, y, reference, rng, times, teacher):
        start = theta = rng.standard_normal((3, 4))
        beta = np.zeros(4)
        for steps in np.diff(np.rint(times / STEP), prepend=0).astype(int):
            for _ in range(steps):
                hidden = np.tanh(x @ theta)
                descent = STEP * (y - hidden @ beta) / len(y)
                theta, beta = (
                    theta + (x.T * descent) @ (1 - hidden**2) * beta,
                    beta + descent @ hidden,
                )
            features = np.tanh(reference @ theta)
            own = {"overlaps": teacher @ theta, "moved": np.linalg.norm(theta - start)}
            yield {"features": features, "predictions": features @ beta, **own}


@pytest.mark.parametrize("loss", ["population", "sequence"])
def test_plain_gradient_descent_is_the_feature_map(loss):
    shared = {
        "loss": loss,
        "n": 50,
        "runs": 3,
        "time": TIMES,
        "save": ["coefficients", "frozen_risk"],
    }
    loop = af.simulate(AsLoop(), **shared)
    mapped = af.simulate(AsMap(), training={"method": "gd", "step": STEP}, **shared)
    assert loop.overlaps.dims == ("seed", "step", "overlaps_index") and loop.moved.max() > 0.1
    for name in ("risk", "overlaps", "moved", "coefficients"):
        assert_allclose(loop[name], mapped[name], rtol=1e-6, atol=1e-9, err_msg=name)
    # The loop's FEM is an estimate from the 4,096 inputs, and the feature map's is exact on them.
    assert_allclose(loop.fem, mapped.fem, rtol=4 / 4096)
    assert_allclose(loop.frozen_risk, mapped.frozen_risk, rtol=0.01)  # a minimum over a grid


def test_on_samples_the_two_have_one_law():
    shared = {"loss": "empirical", "n": 50, "runs": 60, "time": TIMES}
    mapped = af.simulate(AsMap(), training={"method": "gd", "step": STEP}, **shared)
    gaps = (af.simulate(AsLoop(), **shared).risk - mapped.risk.values).isel(step=-1)
    assert abs(gaps.mean()) < 3 * gaps.std() / 60**0.5


class Peek(Law, af.LoopModel):
    def train(self, teacher, y, x, labels, times):
        for _ in times:
            noise = np.std(y - np.sin(x @ teacher))
            yield {"predictions": labels + 0.5, "first": teacher[0], "noise": noise, "rows": len(x)}


def test_a_seed_has_one_teacher_and_each_loss_its_labels():
    losses = ["population", "sequence", "empirical"]
    runs = af.simulate(Peek(sigma=0.3, N=4000), loss=losses, n=[1000, 4000], runs=3, time=[1])
    assert "fem" not in runs and runs.random_reference
    runs = runs.isel(step=1)
    assert (runs.first == runs.first[0, 0]).all() and len(set(runs.first[0, 0].values)) == 3
    assert_allclose(runs.risk, 0.25)  # against the target, free of noise
    assert_allclose(runs.noise.mean("seed"), [[0, 0], [0.6, 0.3], [0.3, 0.3]], atol=0.02)
    assert runs.rows[..., 0].values.tolist() == [[4000, 4000], [4000, 4000], [1000, 4000]]
    assert af.simulate(Peek(), n=5, runs=1, time=[1]).loss == "empirical"


class Blobs(af.ClassifierLoop):
    N: int = 60
    layers: tuple[str, ...] = ("narrow", "wide")
    fails: bool = False

    def dataset(self):
        classes = np.arange(120) % 3
        x = np.eye(3)[classes] + np.random.default_rng(0).standard_normal((120, 3))
        return x, np.array(["owl", "cat", "dog"])[classes]

    def train(self, x, y, reference, times, labels):
        assert self.classes == ["cat", "dog", "owl"] and set(y) == {0, 1, 2}
        every = {"narrow": reference[:, :1], "wide": np.c_[reference, reference**2]}
        for t in times:
            logits = np.full((60, 3), np.nan) if self.fails else t * reference[:, [1, 2, 0]]
            features = {name: every[name] for name in self.layers}
            own = {"labels": labels, "logits": logits.ravel(), "columns": reference.T.ravel()}
            yield {"features": features, "predictions": logits, **own}


def test_a_classifiers_numbers_are_scikit_learns():
    runs = af.simulate(Blobs(), n=30, runs=1, time=[2]).squeeze("seed")
    assert runs.accuracy[0] == pytest.approx(1 / 3)  # all logits tie
    last = runs.isel(step=1)
    labels, logits = last.labels.values.astype(int), last.logits.values.reshape(60, 3)
    chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    expected = [accuracy_score(labels, logits.argmax(1)), log_loss(labels, chances)]
    assert_allclose([last.accuracy, last.cross_entropy], expected)
    assert last.risk == pytest.approx(brier_score_loss(labels, chances, scale_by_half=False))


def test_layers_keep_their_names_across_a_sweep_and_a_failure():
    parameters = {"layers": [["wide"], ["narrow", "wide"]], "fails": [False, True]}
    runs = af.simulate(Blobs(), n=30, runs=2, time=[2], parameters={"layers": parameters["layers"]})
    both, alone = runs.fem.isel(layers=0), runs.fem.isel(layers=1)
    assert both.dims == ("seed", "step", "layer") and "layer" not in runs.risk.dims
    assert_array_equal(both.sel(layer="wide"), alone.sel(layer="wide"))
    assert alone.sel(layer="narrow").isnull().all()
    assert (both.sel(layer="wide") != both.sel(layer="narrow")).all()
    with pytest.warns(UserWarning, match="4 of 8 runs failed"):
        runs = af.simulate(Blobs(), n=30, runs=2, time=[2], parameters=parameters)
    assert np.isposinf(runs.fem.sel(fails=True)).all()


def test_memory_does_not_grow_with_the_recorded_times():
    class Wide(Law, af.LoopModel):
        def train(self, reference, times):
            for t in times:
                yield {
                    "features": np.cos(reference[:, :1] * (t + np.arange(20))),
                    "predictions": reference[:, 0] + t,
                }

    def peak(points):
        tracemalloc.start()
        af.simulate(Wide(), n=5, runs=1, time={"points": points})
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(60) - peak(3) < 10 * 4096 * 8  # less than ten sets of predictions


class Resumes(Law, af.LoopModel):
    N: int = 8
    forgets: bool = False

    def train(self, reference, rng, times, state):
        fixed, local = rng.random() + np.random.rand(), random.Random(int(rng.integers(99)))  # noqa: NPY002
        total = 0 if state is None or self.forgets else state
        yield from self.steps(total + 0 * fixed, fixed, local, reference, rng, times)

    def steps(self, total, fixed, local, reference, rng, times):
        for _ in times:
            total += fixed + rng.random() + local.random() + np.random.rand()  # noqa: NPY002
            yield {"predictions": reference[:, 0], "total": total, "state": total}


def test_check_model_resumes_from_every_yield():
    af.check_model(Resumes(), n=5, loss="empirical")
    with pytest.raises(AssertionError, match="total differs after resuming"):
        af.check_model(Resumes(forgets=True), n=5, loss="empirical")


@pytest.mark.parametrize(
    "loop",
    [
        "for _ in times:",
        "while (times := times[1:] if 'total' in dir() else times).size:",
        "for _ in zip(\n            times,\n        ):",
    ],
)
def test_a_loop_without_a_source_file_resumes_with_every_generator(loop):
    source = f"""
class Walk(Law, af.LoopModel):
    def train(self, reference, rng, times, state):
        try:
            sampler = qmc.LatinHypercube(1, rng=int(rng.integers(2**31)))
        except ValueError:
            pass
        start, draw = rng.random(), random.Random(int(rng.integers(99))).random
        place = start if state is None else state
        {loop}
            total = place = place + sampler.random(1).item() + draw() + rng.random() + compiled()
            yield dict(predictions=reference[:, 0], total=total, state=place)
"""
    names = globals() | {"qmc": qmc, "compiled": COMPILED_DRAW}
    exec(compile(source, "<timed exec>", "exec"), names)
    af.check_model(names["Walk"](N=8), n=5, loss="empirical")


def test_all_arguments_go_by_name():
    class Named(Law, af.LoopModel):
        def train(self, times, y, x, reference, rate=0.5):
            for t in times:
                yield {"predictions": reference[:, 0], "count": len(y) * rate * t}

    assert af.simulate(Named(), n=7, runs=1, time=[10])["count"].max() == 35


def test_simulate_raises_the_loops_own_exception_only_if_every_run_does():
    class Raises(Law, af.LoopModel):
        def train(self, x, reference, times):
            for _ in times:
                yield {"predictions": reference[:, 0], "number": {5: 1}[len(x)]}

    with pytest.raises(KeyError, match="6"):
        af.simulate(Raises(), n=[6, 7], runs=2, time=[1])
    with pytest.warns(UserWarning, match="2 of 4 runs failed"):
        af.simulate(Raises(), n=[5, 6], runs=2, time=[1])


def test_a_clash_or_a_misspelt_argument_is_named():
    with (
        pytest.raises(ValueError, match="rename the parameter 'teacher'"),
        pytest.warns(match="shadows"),
    ):

        class Clashes(af.LoopModel):
            teacher: int = 3

    class Misspelt(Law, af.LoopModel):
        def train(self, x, y, reference, rng, times, techer):
            yield

    class Both(Law, Blobs):
        pass

    class Untaught(af.LoopModel):
        inputs, target, train = Law.inputs, Law.target, Peek.train

    for model, message in (
        (Misspelt, "Did you mean 'teacher'"),
        (Both, "both `dataset` and `inputs`"),
    ):
        with pytest.raises(ValueError, match=message):
            af.simulate(model(), n=5)
    with pytest.raises(ValueError, match=r"must define `teacher\(self, rng\)`"):
        af.simulate(Untaught(), n=5)
