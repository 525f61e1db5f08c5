"""The claims and tables of small.yaml, against their rivals and against the stored runs."""

import no_skipping
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares
from scipy.special import expit

import adaptive_features as af
from adaptive_features.pipeline.config.presets import preset_file
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.studies.paper.index_sample_complexity import fitted_critical_n
from adaptive_features.studies.paper.link_smoothness import sharp_exponent
from adaptive_features.studies.poster.quadratic_sample_complexity import fit_exponential


def test_a_row_says_what_its_control_is_and_why_it_is_open(claims):
    assert claims["control"].notna().equals(claims["control_kind"].notna())
    assert set(claims["control_kind"].dropna()) == {"simulated", "theory"}
    assert claims.loc[claims["verdict"] == "inconclusive", "reason"].notna().all()


def test_simulated_wrong_models_are_not_supported(claims):
    """These are real runs: features that stop at once, and the sequence loss at 2σ."""
    untrained = claims[claims.index.str.contains("/untrained/")]
    assert set(untrained.filter(like="/final_rate", axis=0)["verdict"]) == {"not supported"}
    small = claims[claims.index.str.contains("/converges/")]
    assert (small["control_low"] > 0.01).sum() >= 4


def test_no_rival_is_fixed_before_training_unless_it_has_a_rate_of_its_own(claims):
    untrained = claims[claims["control"].str.contains("never train|initial|no training", na=False)]
    keys = set(untrained.index.str.split("/").str[1])
    assert keys == {"final_rate", "follows", "keeps_rate"}


def test_no_diagnostic_of_the_papers_has_over_six_panels(results):
    for name in list(Plan(preset_file("papers")).figures):
        table = pd.read_csv(results / f"tables/{name}.csv").query("mark != 'note'")
        assert len(table.groupby(["panel", "x_name", "y_name"], dropna=False)) <= 6, name


def test_the_critical_n_is_that_of_a_logistic_law():
    n, rng = np.geomspace(10, 1000, 5), np.random.default_rng(0)
    successes = rng.random((5, 20_000)) < expit(0.8 * np.log(n / 40))[:, None]
    assert fitted_critical_n(n, successes) == pytest.approx(40 * 3 ** (1 / 0.8), rel=0.04)


@pytest.mark.parametrize("alpha", [0.25, 0.5, 2])
def test_the_sharp_rate_is_that_of_the_literal_sum(alpha):
    def excess(n):
        terms = np.arange(1.0, n ** (1 / (alpha + 1)))
        return terms ** -(alpha + 1) @ -np.expm1(terms * np.log1p(-4 / n))

    assert np.log10(excess(1e8) / excess(1e7)) == pytest.approx(sharp_exponent(alpha), abs=0.01)


def test_convergence_rows_follow_from_the_stored_runs(results, claims):
    runs = af.load(results, "diagonal", n=2000)
    sequence, empirical = (runs.sel(loss=each) for each in ("sequence", "empirical"))
    relative = af.compare(
        sequence, empirical, on="fem"
    ).distance.values / empirical.fem.values.mean(0)
    row = claims["measured"].filter(regex="fem_equivalence/.*/diagonal/").tolist()
    assert row == pytest.approx([max(relative.mean(), relative[-1]), relative.max()], rel=1e-4)


def test_equation_3_is_fitted_by_least_squares():
    x, rng = np.linspace(40, 160, 7), np.random.default_rng(0)
    risk = 4 * np.exp(-0.03 * x + 0.2 * rng.normal(size=7)) + 0.3

    def misfit(fit):
        return np.log(np.exp(fit[1] - fit[0] * x) + 0.3) - np.log(risk)

    expected = least_squares(misfit, [0.02, 1]).x
    np.testing.assert_allclose(fit_exponential(x, risk, np.array(0.3)), expected, rtol=1e-3)


def test_curves_and_heatmaps_hold_the_means_of_the_runs(results):
    runs = af.load(results, "steps", loss="empirical").isel(step=-1)
    for name, column, y in (("lines", "y", "step_size"), ("phases", "value", "y")):
        table = pd.read_csv(results / f"tables/{name}.csv").query("mark in ('points', 'cell')")
        assert len(table) == runs.sizes["n"] * runs.sizes["step_size"]
        for _, row in table.iterrows():
            cell = runs.sel(n=row["x"], step_size=row[y])
            assert row["failed"] == (cell.status != "ok").sum()
            mean = np.nan if row["failed"] else float(cell.risk.mean())
            assert row[column] == pytest.approx(mean, rel=1e-5, nan_ok=True)
            assert row["failed"] or row["low"] < row[column] < row["high"]
        assert 0 < table["failed"].sum() < table["runs"].sum()


def test_no_study_reduces_with_xarrays_own_skipping(results, monkeypatch):
    """Every study has made its table of `results` under this guard."""
    assert len(list(results.glob("tables/*"))) > 30
    no_skipping.install(monkeypatch.setattr)
    with pytest.raises(AssertionError, match="skips NaN"):
        af.load(results, "steps").risk.mean(["n", "seed"])
