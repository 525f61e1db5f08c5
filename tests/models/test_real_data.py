"""Data sets and classifiers as people have them, and each seed's reference under an input law."""

import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import adaptive_features as af
from adaptive_features.core.errors import UserError

ROWS = np.arange(240.0)


def last(model, **options):
    runs = af.simulate(model, **{"n": 30, "runs": 1, "time": [1]} | options)
    assert (runs.status == "ok").all(), runs.stop_reason.values
    return runs.isel(step=-1).squeeze()


def seen(data, group=None, **options):
    """The inputs that a loop is given, for each of five seeds."""

    class Spy(af.LoopModel):
        N: int = 50

        def dataset(self):
            return data

        def groups(self):
            return group

        def train(self, x, reference, times):
            for _ in times:
                yield {"predictions": 0 * reference, "x": x, "held_out": reference}

    runs = last(Spy(), runs=5, **options)
    return list(zip(runs.x.values, runs.held_out.values, strict=True))


def test_a_data_sets_own_test_rows_are_the_reference():
    for count in (40, 100):
        training, test = ROWS[count:], ROWS[:count]
        each = seen(((training, training), (test, test)), n=len(training))
        for x, held_out in each:
            assert set(x) == set(training) and set(held_out) <= set(test)
            assert len(set(held_out)) == min(count, 50)
        assert len({frozenset(held_out) for _, held_out in each}) == (1 if count == 40 else 5)


def test_no_group_and_no_copy_lies_on_both_sides():
    for x, held_out in seen((ROWS, ROWS), [f"patient {row // 7}" for row in ROWS], n=180):
        assert len(held_out) == 50 and set(x // 7).isdisjoint(held_out // 7)
    with pytest.warns(UserWarning, match="160 of the 240 rows.*copies.*`groups`"):
        each = seen((ROWS % 80, ROWS % 80), n=180)
    assert all(set(x).isdisjoint(held_out) for x, held_out in each)


@pytest.mark.parametrize(
    ("data", "group", "n", "words"),
    [
        (((ROWS, ROWS), (ROWS, ROWS)), (ROWS, ROWS + 239), 9, "1 of the `groups` have both"),
        (((ROWS, ROWS), (ROWS, ROWS)), range(480), 241, "240 training examples"),
        (((ROWS, ROWS), (ROWS[:, None], ROWS)), None, 9, "differ in more than their length"),
        ((ROWS, ROWS), ROWS // 40, 161, "in whole `groups`, which leaves 160"),
        ((ROWS, ROWS), ROWS[1:], 9, "each of 240 rows"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(data, group, n, words):
    with pytest.raises(UserError, match=words):
        seen(data, group, n=n)


def classifier(predict, labels=None, count=3):
    """`predict` gets each reference row's one-hot class, and the time."""
    classes = np.arange(240) % count

    class Classifier(af.ClassifierLoop):
        N: int = 60

        def dataset(self):
            return np.eye(count)[classes], classes if labels is None else labels(classes)

        def groups(self):
            return range(240)

        def train(self, reference, times):
            for t in times:
                yield {"predictions": predict(reference, t), "count": len(self.classes)}

    return Classifier()


@pytest.mark.parametrize(
    ("count", "predict", "chance"),
    [
        (3, lambda x, t: 5 * x, softmax([5, 0, 0])[0]),
        (3, lambda x, t: softmax(5 * x, axis=1).astype(np.float16), softmax([5, 0, 0])[0]),
        (3, lambda x, t: np.where(x > 0, 0, -np.inf), 1),
        (3, lambda x, t: np.where(x > 0, 0, -1e9 * t), 1),
        (2, lambda x, t: t * (6 * x[:, 1] - 3), expit(3)),
        (2, lambda x, t: np.where(x[:, 1:] > 0, np.inf, -np.inf), 1),
        (2, lambda x, t: 0.1 + 0.8 * x[:, 1], 0.9),
    ],
)
def test_logits_and_probabilities_give_the_chance_of_the_right_class(count, predict, chance):
    found = last(classifier(predict, count=count))
    risk = (1 - chance) ** 2 * count / (count - 1)
    expected = [1, -math.log(chance), risk]
    assert_allclose([found.accuracy, found.cross_entropy, found.risk], expected, rtol=1e-2)


def test_one_logit_that_starts_within_zero_and_one_is_still_a_logit():
    model = classifier(lambda x, t: 0.2 + t * (6 * x[:, 1] - 3), count=2)
    start = af.simulate(model, n=30, runs=1, time=[1]).isel(step=0)
    share = start.accuracy.item()  # of the second class
    expected = -share * np.log(expit(0.2)) - (1 - share) * np.log(expit(-0.2))
    assert start.cross_entropy.item() == pytest.approx(expected)


@pytest.mark.parametrize("ignored", [-100, np.nan])
def test_rows_without_a_class_are_on_neither_side(ignored):
    model = classifier(lambda x, t: 5 * x, lambda y: np.where(ROWS % 4 == 0, ignored, y))
    with pytest.warns(UserWarning, match="60 of 240 rows are left out"):
        found = last(model)
    assert (found.accuracy, found["count"]) == (1, 3)


class Hermite:
    """Its target has the norm 1, and tails so heavy that 4,096 inputs often miss that by 40%."""

    def inputs(self, rng, count):
        return rng.standard_normal((count, 1))

    def target(self, x):
        return (x[:, 0] ** 4 - 6 * x[:, 0] ** 2 + 3) / math.sqrt(24)


class Loop(Hermite, af.LoopModel):
    def train(self, reference, times):
        for t in times:
            yield {"predictions": t * reference[:, 0], "features": reference[:, :, None, None]}


class Relu(Hermite, af.FeatureMapModel):
    def initialise(self, rng):
        return rng.standard_normal((2, 4))

    def features(self, theta, x):
        return jax.nn.relu(x * theta[0] + theta[1])


@pytest.mark.parametrize("model", [Loop(), Relu(frozen=True)])
def test_each_seed_has_its_own_reference_at_every_n(model):
    risks = af.simulate(model, loss="empirical", n=[10, 20], runs=60, time=[1e-3]).risk[..., 0]
    assert_array_equal(risks[0], risks[1])
    assert len(set(risks[0].values)) == 60
    assert risks.mean() == pytest.approx(1, abs=3 * float(risks.std()) / math.sqrt(60))


def test_predictors_are_compared_on_inputs_that_all_seeds_share():
    plain, saved = (last(Loop(), runs=3, save=save) for save in ([], ["coefficients"]))
    assert_array_equal(saved[["risk", "fem"]].to_array(), plain[["risk", "fem"]].to_array())
    assert (saved.coefficients == saved.coefficients[0]).all()
    assert np.sum(saved.coefficients[0] ** 2) == pytest.approx(1, abs=0.1)


def test_inputs_with_a_seed_of_their_own_are_refused():
    class Seeded(Loop):
        def inputs(self, rng, count):
            return np.random.default_rng(0).standard_normal((count, 1))

    with pytest.raises(UserError, match="same rows for every `rng`"):
        last(Seeded())


def test_a_relu_trains_with_the_defaults_and_follows_small_steps():
    options = {"loss": "empirical", "n": 50, "runs": 2}
    assert (af.simulate(Relu(), **options).status == "ok").all()
    flow = af.simulate(Relu(), time=[1, 10], **options)
    steps = af.simulate(Relu(), time=[1, 10], training={"method": "gd", "step": 2e-4}, **options)
    assert_allclose(flow.risk, steps.risk, rtol=0.01)


def test_the_cell_that_makes_a_column_text_is_named():
    column = np.array(["1.5", "-2e3", "−3", *map(str, ROWS[3:])], dtype=object)
    with pytest.raises(UserError, match="row 2 holds '−3'"):
        seen((column, ROWS))
