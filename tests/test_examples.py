"""Published results, from the examples' own models and configurations."""

import re
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from project import REPOSITORY
from ruamel.yaml import YAML

import adaptive_features as af
from adaptive_features.pipeline.plan.plan import Plan

pytestmark = pytest.mark.slow


def simulated(example, name, **changes):
    folder = REPOSITORY / "examples" / example
    assert Plan(folder / "config.yaml").figures
    (settings,) = YAML(typ="safe").load(folder / "config.yaml")["experiments"].values()
    model = runpy.run_path(str(folder / settings.pop("model")))[name]
    return af.simulate(model(), loss=settings.pop("losses", None), **settings | changes)


def test_double_descent_lies_on_the_formula():
    n = {"ratio": [0.5, 0.85, 1, 1.15, 2], "per": "d"}
    risk = simulated("double_descent", "Ridgeless", n=n).risk.isel(step=-1).median("seed")
    formula = np.vectorize(
        runpy.run_path(str(REPOSITORY / "examples/double_descent/theory.py"))["risk"]
    )
    away = risk.drop_sel(n_ratio=1).isel(d=-1)
    assert_allclose(away, formula(away.n, away.d, 0.5), rtol=0.12)
    assert (risk.idxmax("n_ratio") == 1).all() and risk.sel(n_ratio=1).diff("d").min() > 0


def test_fem_falls_in_rich_training_and_stays_in_lazy_training():
    runs = simulated("lazy_training", "Scaled")
    last, first = (runs.isel(step=step).mean("seed") for step in (-1, 0))
    assert (last.risk < first.risk / 5).all() and (last.movement.diff("alpha") < 0).all()
    gain = last.fem / first.fem
    assert gain[0] < 0.5 and abs(gain[-1] - 1) < 0.05


def test_one_large_step_makes_a_spike_that_points_to_the_teacher():
    runs = simulated("one_step", "OneStep").squeeze("n_ratio")
    before, after = (runs.isel(step=step).mean("seed") for step in (0, 1))
    edge = 1 + np.sqrt(90 / 60)  # of the Marchenko–Pastur bulk
    small, large = after.isel(eta_ratio=0), after.sel(eta_ratio=1)
    assert small.spectrum[0] < edge and small.overlap < 0.1
    assert large.spectrum[0] > 1.5 * edge > 1.5 * large.spectrum[1] and large.overlap > 0.7
    assert large.fem < 0.8 * before.fem.sel(eta_ratio=1)
    draw = runpy.run_path(str(REPOSITORY / "examples/one_step/figure.py"))["draw"]
    assert len(draw({"one_step": runs.expand_dims(["loss", "n_ratio"])}).axes) == 3


def numbers_of(example, project):
    project.afp("run", "--config", REPOSITORY / "examples" / example / "config.yaml")
    return pd.read_csv(project.results / "numbers.csv").set_index("name")


def test_the_frontier_of_one_pass_sgd_lies_below_every_width(project):
    frontier = numbers_of("scaling_law", project).loc["frontier"]
    losses = af.load(project.results, "power_law").loss.mean("seed").isel(step=slice(4, None))
    fitted = np.polyfit(np.log(losses.time_ratio), np.log(losses.min("width")), 1)[0]
    assert frontier["low"] < frontier["value"] == pytest.approx(fitted) and frontier["high"] < 0
    assert len(set(losses.idxmin("width").values)) >= 3


def test_the_escape_time_grows_like_the_square_of_the_dimension(project):
    found = numbers_of("escape_time", project)
    assert 1.5 < found.loc["exponent", "low"] < 2 < found.loc["exponent", "high"] < 3
    assert 0 < found.loc["never", "low"] < found.loc["never", "high"] < 0.5


def test_the_best_rate_transfers_under_mu_p_alone(project):
    found = numbers_of("learning_rate", project)
    assert found.loc["exponent/scheme=standard", "high"] < -0.5
    assert (
        -0.5
        < found.loc["exponent/scheme=μP", "low"]
        <= found.loc["exponent/scheme=μP", "high"]
        < 0.5
    )


def test_the_architectures_preset_on_a_small_grid(project):
    presets = REPOSITORY / "workflow/presets"
    shutil.copytree(presets / "architectures", project.folder / "architectures")
    text = (presets / "architectures.yaml").read_text()
    text = re.sub(r"n: \[(25|3200), .*\]", "n: [25, 50]", re.sub(r"runs: \d+", "runs: 4", text))
    (project.folder / "config.yaml").write_text(re.sub(r"N: \d+", "N: 400", text))
    project.afp("run")
    found = pd.read_csv(project.results / "numbers.csv").set_index("name")["value"]
    assert len(list(project.results.glob("figures/architectures_*.png"))) == 3
    assert (found.filter(like="of=fem") < 1).sum() == 4
    risk = af.load(project.results, "attention by n").risk.isel(step=-1).mean("seed")
    rival = risk.sel(loss="empirical", n=50) / risk.sel(loss="sequence", n=25)
    assert found["attention by n/of=rival"] == pytest.approx(rival.item(), rel=1e-5)


def test_heavy_tails_leave_the_two_losses_close(project):
    project.afp("run", "--config", REPOSITORY / "examples/heavy_tails/config.yaml")
    claims = pd.read_csv(project.results / "claims.csv")
    distances = claims[claims["control"].notna()]
    assert len(distances) == 4 and (distances["high"] < distances["control_low"] / 10).all()
    assert (claims["source"] == "Your claims").sum() == 2


def test_training_shortens_the_span_of_a_sparse_truth():
    span = simulated("span_dimension", "Scattered").span_dimension
    assert (span.isel(step=0) == 600).all() and (span.median("seed").min("step") < 10).all()


def test_a_steeper_teacher_is_learned_better_and_as_predicted(project):
    project.afp("run", "--config", REPOSITORY / "examples/power_law_teacher/config.yaml")
    table = pd.read_csv(project.results / "tables/power_law_teacher.csv").query("x == 1500")
    trained, predicted = (
        table[table["line"] == line].set_index(["r", "alpha"])["y"].sort_index()
        for line in ("trained", "prediction")
    )
    assert_allclose(trained, predicted, rtol=0.15)
    assert (trained.unstack().diff(axis=1).iloc[:, 1:] < 0).all(axis=None)
