"""Where an input has two readings we ask, and FEM under an input law is that of the law."""

import numpy as np
import pytest

import adaptive_features as af


class Classifier(af.ClassifierLoop):
    N: int = 300
    form: str = "logit"
    share: float = 0.5

    def dataset(self):
        rng = np.random.default_rng(0)
        y = 1 * (rng.random(1000) < self.share)
        return 3 * y[:, None] + rng.standard_normal((1000, 1)), y

    def train(self, x, y, reference):
        fit = np.polyval(np.polyfit(x[:, 0], y, 1), reference[:, 0])
        columns = np.clip([1 - fit, fit], 0, 1).T
        yield {"predictions": {"fit": fit, "logit": 3 * reference - 4.5, "two": columns}[self.form]}


@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_a_fit_to_zeros_and_ones_is_not_taken_for_a_logit(share):
    with pytest.raises(ValueError, match="column for each class"):
        af.simulate(Classifier(form="fit", share=share), n=200, runs=2)
    runs = af.simulate(
        Classifier(share=share), n=200, runs=2, parameters={"form": ["logit", "two"]}
    )
    assert (runs.accuracy > 0.9).all()


def test_minus_one_beside_other_classes_is_refused():
    x = np.random.default_rng(0).standard_normal((90, 2))
    with pytest.raises(ValueError, match="-100 or NaN"):
        af.score_features(x, np.arange(90) % 3 - 1, n=10, classes=True)


def test_an_oversampled_class_needs_groups():
    rng = np.random.default_rng(0)
    names = np.append(np.arange(1000), 1000 + np.arange(1000) // 20)
    x, y = rng.standard_normal((1050, 5))[names], 1 * (names >= 1000)

    class Memoriser(af.ClassifierLoop):
        N: int = 400

        def dataset(self):
            return x, y

        def train(self, x, y, reference):
            nearest = ((reference[:, None] - x) ** 2).sum(-1).argmin(1)
            yield {"predictions": np.eye(2)[y[nearest]]}

    class Grouped(Memoriser):
        def groups(self):
            return names

    with pytest.raises(ValueError, match="`groups`"):
        af.simulate(Memoriser(), n=1000, runs=1)
    assert af.simulate(Grouped(), n=1000, runs=5).accuracy.mean() < 0.65


WEIGHTS = np.exp(-0.15 * np.arange(16))


class Law:
    """Seven features hold the target, so at low noise FEM is exactly 7σ²/n."""

    def inputs(self, rng, count):
        return rng.standard_normal((count, 16))

    def target(self, x):
        return x[:, 1] + x[:, 6] / 2


class Map(Law, af.FeatureMapModel):
    frozen: bool = True

    def initialise(self, rng):
        return WEIGHTS

    def features(self, theta, x):
        return theta * x


class Loop(Law, af.LoopModel):
    def train(self, reference):
        yield {"predictions": reference[:, 0], "features": WEIGHTS * reference}


def test_a_feature_map_draws_the_inputs_that_its_fem_needs_and_a_loop_says_if_it_lacks_them():
    settings = {"n": 1600, "runs": 8, "parameters": {"sigma": [0.02, 0.2, 1]}}
    runs = af.simulate(Map(), loss="population", time=[1], **settings).isel(step=-1)
    ratio = (runs.fem / (7 * runs.sigma**2 / 1600)).mean("seed")
    assert 1 <= ratio.sel(sigma=1) < 1.04 and not runs.fem_is_bound.sel(sigma=1).any()
    assert 1 <= ratio.sel(sigma=0.2) < 1.06
    assert runs.fem_is_bound.sel(sigma=0.02).all()
    assert af.simulate(Loop(), **settings).fem_is_bound.all()
    assert not af.simulate(Loop(sigma=10), n=1600, runs=2).fem_is_bound.any()
