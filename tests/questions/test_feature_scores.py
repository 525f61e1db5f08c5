import numpy as np
import pytest
from numpy.testing import assert_allclose

import adaptive_features as af

SIZES = [10, 60]


def power_law(rng, rows, width):
    scores, index = rng.standard_normal((rows, width)), np.arange(1.0, width + 1)
    return scores / index, 3 + scores @ (1 / index) + 0.3 * rng.standard_normal(rows)


@pytest.mark.parametrize("width", [20, 1500])
def test_the_interval_covers_the_closed_form_and_is_not_vacuous(width):
    left = 0.09 + np.append(np.cumsum(np.arange(width, 0.0, -1) ** -2)[::-1], 0)
    truth = [min(left[m] / (1 - (m + 1) / n) for m in range(min(n - 1, width + 1))) for n in SIZES]
    rng = np.random.default_rng(width)
    each = [af.score_features(*power_law(rng, 150, width), n=SIZES) for _ in range(40)]
    low, high = (np.concatenate([one[end] for one in each]) for end in ("fem_low", "fem_high"))
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
    assert np.median(high / low) < 3


def test_each_layer_has_its_scores():
    features, labels = power_law(np.random.default_rng(0), 400, 300)
    layers = {"all": features, 2: features[:, :2], "none": np.ones((400, 1))}
    scores = af.score_features(layers, labels, n=[30, 100, 1000])
    assert scores.layer.values.tolist() == ["all", "2", "none"]
    assert_allclose(scores.fem[0], af.feature_error(features, labels, n=[30, 100, 1000]).total)
    assert_allclose(scores.baseline[0], labels.var(ddof=1) / (1 - 1 / scores.n))
    assert_allclose(scores.fem[2], scores.baseline[2])
    assert scores.fem_is_bound.values.tolist() == [[0, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert scores.fem_low[0, 2] == 0 and scores.probe_risk[:, 2].isnull().all()
    assert_allclose(scores.eigenlearning[:, :2], scores.probe_risk[:, :2], rtol=0.25)


def test_the_probe_is_measured_on_other_groups():
    rng, patient = np.random.default_rng(0), np.arange(400) // 10
    features = rng.standard_normal((40, 60))[patient] + 0.01 * rng.standard_normal((400, 60))
    coins = rng.choice([-1.0, 1.0], 40)[patient]
    assert af.score_features(features, coins, n=150).probe_risk.item() < 0.2
    assert af.score_features(features, coins, n=150, groups=patient).probe_risk.item() > 0.7


def test_the_interval_covers_under_skewed_noise():
    covered = 0
    for trial in range(100):
        rng = np.random.default_rng([39, trial])
        x = rng.standard_normal((200, 3)) * [3, 2, 1]
        noise = (rng.lognormal(0, 1, 200) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
        scores = af.score_features(x, x.sum(1) + noise, n=[50])
        covered += bool(scores.fem_low <= 1 / (1 - 4 / 50) <= scores.fem_high)
    print(covered)
    assert covered >= 85
