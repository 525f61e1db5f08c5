"""`curves` on runs with gaps, layers and vectors: its table, and what is drawn of it."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from numpy.testing import assert_allclose

import adaptive_features as af
from adaptive_features.figures.layout import Layout
from adaptive_features.figures.page import render
from adaptive_features.studies.analysis import tagged
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import SHARED
from adaptive_features.studies.common.runs import each, trainer_of
from adaptive_features.studies.general import curves

LONG = "checkpoints/" + "wide_network_with_warm_up_and_weight_decay/" * 3


class Odd(af.LoopModel):
    N: int = 20
    d: int = 2
    weights: str | None = ""

    def dataset(self):
        x = np.linspace(-1, 1, 200)[:, None]
        return x, 2 * x[:, 0]

    def train(self, reference, rng, times):
        draw = rng.random()
        for i, t in enumerate(times):
            own = {
                "score": 5 + draw + t,
                "accuracy": 0.01 + 0.2 * i,
                "solved": t > 2,
                "powers": draw ** np.arange(3),
            }
            own |= {"pole": np.inf if i == 2 else 1 + draw, "some": 3 if draw > 0.5 else np.nan}
            own |= {"late": 5 + draw} if t == times[-1] else {}
            features = {"first": reference, "second": np.exp(t * reference)}
            yield {"features": features, "predictions": reference[:, 0] * t / 2, **own}


def simulated(runs=8, n=10, **parameters):
    return af.simulate(Odd(), n=n, runs=runs, time=[1, 2, 3, 4], parameters=parameters)


def table(runs, **options):
    findings = Findings()
    with np.errstate(all="ignore"):
        curves.analyse(findings, {"a": tagged(runs, "a")}, **options)
    return pd.read_csv(io.StringIO(findings.table()))


def axes(rows):
    return af.draw(rows, Figure().add_subplot())


def test_the_statistic_the_band_and_where():
    runs = simulated(d=[2, 3])
    rows = table(runs, y="score", where={"d": 3}, statistic="median", band="sd").iloc[:-1]
    assert_allclose(rows["y"], runs.score.sel(d=3).median("seed"), rtol=1e-6)
    assert_allclose(rows["high"] - rows["y"], runs.score.sel(d=3).std("seed", ddof=1), rtol=1e-4)
    rows = table(runs, x="d", y="score", where={"time": 2}, band="none").iloc[:-1]
    assert_allclose(rows["y"], runs.score.isel(step=2).mean("seed"), rtol=1e-6)
    assert rows["low"].isna().all()


def test_layers_vectors_and_paths_are_dimensions_like_any_other():
    runs = simulated()
    rows = table(runs).query("series == 'layer = second'")
    assert_allclose(rows["y"], runs.fem.sel(layer="second").mean("seed"), rtol=1e-6)
    assert table(runs, x="layer")["x_tick"].tolist()[:2] == ["first", "second"]
    assert len(table(runs, y="risk")) == 5 + 1  # once, for all layers
    rows = table(runs, x="powers_index", y="powers").iloc[:-1]
    assert_allclose(rows["y"], runs.powers.isel(step=-1).mean("seed"), rtol=1e-6)
    path = table(runs, x="risk", y="score").iloc[:-1]
    assert_allclose(
        path[["x", "y"]].T, [runs.risk.mean("seed"), runs.score.mean("seed")], rtol=1e-6, atol=1e-9
    )
    assert len(table(runs, x="risk", y="score", where={"step": -1})) == 1 + 1


def test_a_theory_is_drawn_densely_with_the_arguments_of_each_place():
    runs = simulated(n={"ratio": [0.5, 2], "per": "d"}, d=[20, 40])
    theory = {"mine": lambda n, d, time: time * d / (n - d)}
    rows = table(runs, x="n_ratio", y="risk", hue="d", theory=theory).query("line == 'mine'")
    assert len(rows) > 400 and rows["runs"].isna().all()
    away = rows[abs(rows["x"] - 1) > 0.01]
    assert_allclose(away["y"], 4 / (away["x"] - 1), rtol=1e-4)


def test_gaps_are_marked_and_never_bridged():
    runs = simulated()
    ax = axes(table(runs, y="pole"))
    curve, cross = ax.lines[0], ax.lines[-1]
    assert np.isnan(curve.get_ydata()).tolist() == [False, False, True, False, False]
    assert (cross.get_marker(), *cross.get_xdata()) == ("x", 2)

    ax = axes(table(runs, y="late"))
    assert ax.lines[-1].get_marker() == "o" and len(ax.collections[-2].get_segments()) == 1


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_a_number_that_some_runs_lack_has_no_estimate(statistic):
    rows = table(simulated(), y="some", statistic=statistic)
    assert rows[["y", "low", "high"]].isna().all(axis=None)
    assert "some is NaN in some runs" in rows["line"].iloc[-1]


def test_a_boolean_has_the_interval_of_a_share_and_a_risk_is_never_negative():
    runs = simulated(runs=12)
    rows = table(runs, y="solved").iloc[:-1]
    assert_allclose(rows[["y", "low", "high"]].iloc[-1], [1, 0.025 ** (1 / 12), 1], rtol=1e-6)
    assert_allclose(rows[["y", "low", "high"]].iloc[0], [0, 0, 1 - 0.025 ** (1 / 12)], rtol=1e-6)
    skewed = runs.assign(risk=runs.risk * 1000.0 ** (runs.seed == 0))
    assert table(skewed, y="risk")["low"].min() == 0


def test_where_takes_a_layers_number_and_steps_from_the_end():
    runs = simulated().assign_coords(layer=["0", "1"])
    rows = table(runs, where={"layer": 1, "step": [0, -2, -1]}).iloc[:-1]
    assert rows["x"].tolist() == [0, 3, 4]
    assert_allclose(rows["y"], runs.fem[:, [0, 3, 4], 1].mean("seed"), rtol=1e-6)


def test_null_beside_texts_has_its_place_on_the_axis():
    runs = simulated(weights=[None, "early"])
    assert table(runs, x="weights", y="score")["x"].tolist()[:2] == [0, 1]
    assert runs.sel(weights=None).score.dims == ("seed", "step")


def test_a_fem_that_is_only_a_bound_is_marked():
    class Wide(Odd):
        def train(self, reference, rng, times):
            for _ in times:
                yield {"predictions": reference, "features": rng.standard_normal((20, 50))}

    rows = table(af.simulate(Wide(), n=[5, 100], runs=2, time=[1]), x="n")
    assert rows["is_bound"].eq(True).tolist() == [False, True, False]
    assert "only an upper bound" in rows["line"].iloc[-1]
    marks = [line for line in axes(rows).lines if line.get_marker() == "v"]
    assert [line.get_xdata().tolist() for line in marks] == [[100]]


def test_axes_follow_the_user_and_an_accuracy_is_linear():
    runs = simulated()
    assert axes(table(runs, y="accuracy")).get_yscale() == "linear"
    ax = axes(table(runs, y="score", xlabel="$t$", title="Mine", yscale="log", ylim=(1, None)))
    assert (ax.get_xlabel(), ax.get_title(), ax.get_yscale(), ax.get_ylim()[0]) == (
        "$t$",
        "Mine",
        "log",
        1,
    )


@pytest.mark.parametrize("options", [{"hue": "seed"}, {"hue": "n"}])
def test_no_two_curves_look_the_same(options):
    runs = simulated(200) if options["hue"] == "seed" else simulated(1, d=list(range(12)))
    lines = axes(table(runs, y="score", **options)).lines
    looks = {repr((line.get_color(), line._unscaled_dash_pattern)) for line in lines}
    assert len(looks) == len(lines) == runs.status.size


@pytest.mark.parametrize("key", ["hue", "panel", "x"])
def test_long_labels_stay_on_the_page(tmp_path, key):
    runs = simulated(2, weights=[f"{LONG}first", f"{LONG}second"])
    table(runs, y="score", ylabel=LONG, **{key: "weights"}).to_csv(tmp_path / "t.csv", index=False)
    (picture,), _ = render(
        tmp_path / "t.csv", SHARED, ["png"], Layout(2, 7, 2.1, 8, 60, False, True)
    )
    pixels = imread(io.BytesIO(picture))[..., :3]
    assert pixels[:, [0, -1]].min() > 0.6 and pixels[[0, -1]].min() > 0.6


def test_a_median_of_few_runs_says_that_its_bar_covers_less():
    def note(runs):
        return table(simulated(runs), y="score", statistic="median")["line"].iloc[-1]

    assert "covers 94%" in note(5) and "covers 94%" not in note(6)


def test_a_lone_theory_has_the_colour_of_its_legend():
    ax = axes(table(simulated(), y="score", theory={"mine": lambda time: 5 + time}))
    (key,) = ax.get_legend().legend_handles
    theory = max(ax.lines, key=lambda line: len(line.get_xdata()))
    assert theory.get_color() == key.get_color() != ax.lines[0].get_color()


@pytest.mark.parametrize(("times", "scale"), [([1, 6, 11, 16], "linear"), ([1, 4, 16], "symlog")])
def test_an_evenly_spaced_axis_is_linear(times, scale):
    runs = af.simulate(af.Fixed(), loss="sequence", n=50, runs=2, time=times)
    assert axes(table(runs)).get_xscale() == scale
    assert axes(table(runs, xscale="log")).get_xscale() == "log"


def test_a_curve_shows_from_where_stopped_runs_are_repeated():
    class Stops(af.LoopModel):
        def train(self, times):
            for time in times:
                yield {"score": 1 / (1 + time), "stop": time >= 2}

    rows = table(af.simulate(Stops(), runs=2, time=[1, 2, 4, 8]), y="score")
    assert rows.query("mark == 'stop'")[["x", "y"]].values.tolist() == [[2, pytest.approx(1 / 3)]]


def test_a_flow_with_weight_decay_is_not_the_flow_of_the_theorems():
    def trainers(**training):
        runs = af.simulate(af.Sparse(), loss="sequence", n=9, runs=1, time=[1], training=training)
        runs = tagged(runs, "a")
        return [trainer_of(cell) for cell in each(runs)]

    assert trainers() == ["flow"] and trainers(weight_decay=0.1) == ["flow with weight decay"]
    assert trainers(weight_decay=[0, 0.1]) == ["flow", "flow with weight decay"]
    assert trainers(method="gd", step=0.1, weight_decay=0.1) == ["gd"]
