"""A variant of a built-in model in the pipeline, and a user's own claims."""

import pandas as pd
import pytest

import adaptive_features as af

MODEL = """import numpy as np, adaptive_features as af

class Mine(af.Diagonal):
    J: int = 16

    def truth(self, j):
        return np.loadtxt("truth.txt")[j - 1]
"""


def test_a_variant_reads_a_file_gets_figures_and_is_not_held_to_a_theorem(project):
    (project.folder / "mine.py").write_text(MODEL)
    (project.folder / "line.py").write_text("def edge(n):\n    return n / 200\n")
    mine = {"model": "mine.py", "n": [50, 100, 200], "runs": 8, "time": {"points": 3}}
    heat = {"x": "n", "y": "sigma", "theory": {"edge": "line.py:edge"}}
    figures = {
        "paper_figure_2": {"experiments": ["my_own"], "title": "Two signals"},
        "convergence_rates": {"experiments": {"rates": ["my_own"]}},
        "heatmap": {"experiments": ["my_own"], **heat},
    }
    project.configure({"my_own": mine | {"parameters": {"sigma": [0.5, 1]}}}, figures=figures)
    for size in 1, 2:
        (project.folder / "truth.txt").write_text(f"0 {size}" + " 0" * 14)
        project.afp("run")
        assert (af.load(project.results, "my_own").risk.isel(step=0) == size**2).all()
    table = pd.read_csv(project.results / "tables/paper_figure_2.csv")
    assert table["panel"].dropna().str.startswith("my own").all()
    assert table["figure_title"].dropna().item() == "Two signals"
    line = pd.read_csv(project.results / "tables/heatmap.csv").query("mark == 'theory'")
    assert len(line) and line["y"].to_numpy() == pytest.approx(line["x"] / 200)
    claims = pd.read_csv(project.results / "claims.csv")
    assert set(claims["reason"]) == {"not judged, since the variant has its own truth"}
    assert not claims["hypotheses_met"].any()


def test_claims_on_a_paired_number_get_verdicts_and_cost_no_job(project):
    (project.folder / "m.py").write_text(
        "import adaptive_features as af\nclass M(af.LoopModel):\n    shift: float = 0\n"
        "    def train(self, rng):\n"
        "        yield dict(v=rng.normal() + self.shift * rng.uniform(0.9, 1.1))\n"
    )
    (project.folder / "an.py").write_text(
        "def gain(both):\n    return (both['b'].v - both['a'].v).mean('seed').squeeze()\n"
    )
    a = {"model": "m.py", "runs": 20}
    experiments = {"a": a, "b": a | {"parameters": {"shift": [0.1, 1]}}}

    def verdicts(*claims):
        gain = {"function": "an.py:gain", "experiments": ["a", "b"], "claim": list(claims)}
        project.configure(experiments, numbers={"gain": gain}).afp("run")
        rows = pd.read_csv(project.results / "claims.csv").query("source == 'Your claims'")
        return rows["verdict"].tolist()

    assert verdicts({"says": "It <helps>", "above": 0.5}) == ["not supported", "supported"]
    assert "It &lt;helps&gt;" in (project.results / "report.html").read_text()
    tables = {path: path.stat().st_mtime_ns for path in project.results.glob("cache/tables/*")}
    value = float(pd.read_csv(project.results / "numbers.csv")["value"][0])
    assert verdicts(
        {"says": "close", "between": [value, 1], "where": {"shift": 0.1}},
        {"says": "small", "below": 0.2, "where": {"shift": 0.1}},
        {"says": "absent", "below": 0.2, "where": {"shift": 3}},
    ) == ["inconclusive", "supported", "inconclusive"]
    assert tables == {path: path.stat().st_mtime_ns for path in tables}
