"""A whole page is drawn, and counts the runs that failed, whichever they are."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import adaptive_features as af
from adaptive_features.figures.layout import Layout
from adaptive_features.figures.page import render
from adaptive_features.studies.analysis import tagged
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import SHARED
from adaptive_features.studies.general import curves, heatmap

FIGURES = {
    "along training": (curves, {"x": "time", "y": "risk", "hue": "n", "panel": "size"}),
    "against n": (curves, {"x": "n", "y": "risk", "hue": "size"}),
    "heatmap": (heatmap, {"x": "n", "y": "size", "value": "risk"}),
}


class Fragile(af.LoopModel):
    N: int = 20
    size: int = 1
    fails: str = ""

    def dataset(self):
        x = np.linspace(-1, 1, 200)[:, None]
        return x, 2 * x[:, 0]

    def train(self, reference, rng, times):
        is_unlucky = rng.random() < 0.5
        for t in times:
            has_failed = {
                "at once": True,
                "later": t > times[1],
                "at one size": self.size == 2,
                "by chance": is_unlucky and t > times[0],
            }
            if has_failed[self.fails] and self.size < 3:
                raise ValueError
            yield {"features": reference, "predictions": reference[:, 0] * t / 4}


@pytest.mark.parametrize("fails", ["at once", "later", "at one size", "by chance"])
@pytest.mark.parametrize("figure", FIGURES)
def test_a_page_is_drawn_whichever_runs_failed(tmp_path, figure, fails):
    with pytest.warns(UserWarning, match="runs failed"):
        runs = af.simulate(
            Fragile(fails=fails), n=[10, 20], runs=3, time=[1, 2, 3], parameters={"size": [1, 2, 3]}
        ).sel(size=[1, 2])  # `simulate` raises if every run does
    (study, options), findings = FIGURES[figure], Findings()
    with np.errstate(all="ignore"):
        study.analyse(findings, {"a": tagged(runs, "a")}, **options)
    table = tmp_path / "table.csv"
    table.write_text(findings.table(), encoding="utf-8")
    (note,) = pd.read_csv(table).query("mark == 'note' and runs == 12")["failed"]
    assert note == (runs.status != "ok").sum()
    (picture,), _ = render(table, SHARED, ["png"], Layout(2, 7, 2.1, 8, 30, False, True))
    assert imread(io.BytesIO(picture)).std() > 0
