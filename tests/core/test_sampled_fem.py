"""FEM from a sample, against the literal regressions and against FEM from many rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

import adaptive_features as af


@pytest.mark.parametrize(("rows", "width"), [(60, 8), (40, 35), (30, 300)])
@pytest.mark.parametrize("n", [4, 12, 500])
def test_it_is_the_best_of_the_principal_component_regressions(rows, width, n):
    rng = np.random.default_rng([rows, n])
    features = 3 + rng.standard_normal((rows, width)) / np.arange(1, width + 1)
    labels = 5 + features @ rng.standard_normal((width, 2)) + 0.1 * rng.standard_normal((rows, 2))
    components = PCA(svd_solver="full").fit_transform(features)

    def left(m):
        x = np.column_stack([np.zeros(rows), components[:, :m]])
        return np.sum((labels - LinearRegression().fit(x, labels).predict(x)) ** 2) / (rows - 1 - m)

    cuts = range(min(rows // 2, width, n - 2) + 1)
    found = af.feature_error(features, labels, n=n)
    assert found.total == pytest.approx(min(left(m) / (1 - (m + 1) / n) for m in cuts))
    assert found.is_bound == (width > rows // 2 and n > rows // 2 + 2)


def test_a_given_noise_level_has_no_intercept_and_is_a_bound_only_if_it_is_small():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((40, 100))
    assert af.feature_error(features, np.full(40, 10.0), eps2=10).total == pytest.approx(100)
    # 21 features, the first cut that 40 rows cannot judge, cost 21 ε².
    labels = rng.choice([-1.0, 1.0], 40)
    assert af.feature_error(features, labels, eps2=0.02).is_bound
    assert not af.feature_error(features, labels, eps2=0.05).is_bound


def test_a_hundred_classes_from_three_rows_of_each():
    """From 12,000 rows it is 0.082."""
    rng, classes = np.random.default_rng(0), np.arange(300) % 100
    features = rng.standard_normal((100, 400))[classes] + 0.5 * rng.standard_normal((300, 400))
    found = af.feature_error(features, classes, n=1000, classes=True)
    assert found.total == pytest.approx(0.082, rel=0.2) and found.is_bound


def test_standardised_features_are_not_blamed_for_the_mean_of_the_labels():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2000, 5))
    y = 10 + x[:, 0] + 0.1 * rng.standard_normal(2000)
    found = af.feature_error(x, y, n=200).total
    assert found == pytest.approx(0.01 / (1 - 6 / 200), rel=0.1)
    shifted = np.column_stack([x + 1e6, np.full(2000, 0.1)])
    assert af.feature_error(shifted, y - 1e4, n=200).total == pytest.approx(found)


def test_a_huge_column_hides_no_other():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 3))
    y = x[:, 1] + 0.1 * rng.standard_normal(500)
    graded = x * [1e9, 1e-3, 1e-6] + [1.7e12, 0, 0]
    expected = af.feature_error(x * [1e4, 1, 1e-4], y, n=100).total
    assert af.feature_error(graded, y, n=100).total == pytest.approx(expected, rel=1e-4)


def test_copies_count_once_and_are_named():
    rng = np.random.default_rng(0)
    features, coins = rng.standard_normal((100, 100)), rng.choice([-1.0, 1.0], 100)
    copies, expected = (np.tile(features, (4, 1)), np.tile(coins, 4)), (features, coins)
    with pytest.warns(UserWarning, match="300 of 400 rows repeat another.*copies.*`groups`"):
        found = af.feature_error(*copies, n=1000).total
    assert found == pytest.approx(af.feature_error(*expected, n=1000).total)
    assert af.feature_error(*copies, n=1000, groups=np.arange(400) % 100).total == pytest.approx(
        found
    )
    assert af.feature_error(*copies, n=1000, groups=range(400)).total < 0.01


@pytest.mark.filterwarnings("error")
def test_the_values_of_a_discrete_law_are_no_copies():
    values = np.random.default_rng(0).integers(8, size=800)
    parity = np.array([(-1.0) ** each.bit_count() for each in values.tolist()])
    assert af.feature_error(np.eye(8)[values], parity, n=100).total < 1e-20


@pytest.mark.parametrize("shared", [0, 0.5, 1])
def test_features_that_only_recognise_the_patient_get_no_credit(shared):
    """Of the labels' variance 1, the part `shared` is the patient's."""
    rng, patient, found = np.random.default_rng(0), np.arange(600) // 6, []
    for _ in range(12):
        features = rng.standard_normal((100, 150))[patient] + 0.1 * rng.standard_normal((600, 150))
        labels = np.sqrt(shared) * rng.standard_normal(100)[patient]
        labels += np.sqrt(1 - shared) * rng.standard_normal(600)
        found.append(af.feature_error(features, labels, n=5000, groups=patient).total)
    assert np.mean(found) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("missing", [-100, np.nan, None])
def test_rows_without_a_class_are_left_out(missing):
    rng, classes = np.random.default_rng(0), np.arange(120) % 3
    features = np.eye(3)[classes] + 0.3 * rng.standard_normal((120, 3))
    labels = [missing if row < 30 else each for row, each in enumerate(classes)]
    with pytest.warns(UserWarning, match="30 of 120 rows are left out"):
        found = af.feature_error(features[:, :, None, None], labels, n=50, classes=True)
    assert_allclose(found, af.feature_error(features[30:], classes[30:], n=50, classes=True))


@pytest.mark.parametrize(
    ("groups", "words"),
    [(range(29), "each of 30 rows"), ([None, *range(29)], "row 0"), ([1, 2] * 15, "2 groups")],
)
def test_wrong_groups_are_named(groups, words):
    with pytest.raises(ValueError, match=words):
        af.feature_error(np.arange(30.0)[:, None], np.ones(30), n=5, groups=groups)
