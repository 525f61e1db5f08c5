"""The quick preset and the example, from the command line to the report."""

import re
import shutil

import pandas as pd
from project import AFP, REPOSITORY, experiment

import adaptive_features as af
from adaptive_features.workflow.plan import Plan, preset_file


def test_the_quick_preset_makes_every_figure(project):
    project.afp("run", "--preset", "quick", program=list(AFP))
    published = project.published()
    for name in Plan(preset_file("papers")).figures:
        assert published[f"{name}.png"].startswith(b"\x89PNG")
        assert (
            b"/FontFile2" in published[f"{name}.pdf"] and b"/Type3" not in published[f"{name}.pdf"]
        )

    claims = pd.read_csv(project.results / "claims.csv")
    released = "id,source,claim,hypotheses_met,predicted,measured,low,high,verdict"
    assert ",".join(claims).startswith(f"{released},control,")
    assert claims["id"].is_unique and set(claims["verdict"]) == {"inconclusive"}
    theorems = {f"Theorem {k}" for k in (3, 4, 5, 6, 7, 9, 10, 11, 12)}
    assert theorems | {"Corollary 8", "Equation (8)", "Poster, (1)", "Ours"} <= set(
        claims["source"]
    )

    table = pd.read_csv(project.results / "tables/fem_decay.csv")
    drawn = table.query(
        "experiment == 'diagonal' and loss == 'empirical' and n == 250 and line == 'mean'"
    )
    fem = af.load(project.results, "diagonal").fem.sel(loss="empirical", n=250)
    assert abs(drawn["y"] / fem.mean("seed") - 1).max() < 1e-6
    student = 2.3646 * fem.std("seed", ddof=1) / 8**0.5
    assert (drawn["high"] - drawn["y"] > student - 1e-6).all()

    report = (project.results / "report.html").read_text()
    assert report.index("<img") < report.index("<table") < report.index('id="runs"')
    assert report.count("too few finished runs") == len(claims)
    assert not re.search(r'(src|href)="(?!data:|#)', report)


def test_the_two_layer_example(project):
    shutil.copy(REPOSITORY / "examples/two_layer.py", project.folder)
    configuration = (REPOSITORY / "examples/two_layer.yaml").read_text()
    (project.folder / "config.yaml").write_text(configuration.replace("runs: 24", "runs: 3"))
    project.afp("run")
    fem = af.load(project.results, "two_layer").fem
    assert (fem.sel(frozen=False, step=-1) < fem.sel(frozen=False, step=0) / 2).all()
    assert (fem.sel(frozen=True, step=-1) == fem.sel(frozen=True, step=0)).all()
    assert "energy_distance" in set(pd.read_csv(project.results / "tables/two_layer.csv")["y_name"])


def test_users_text_stays_text(project):
    text = r"<script>$\nonsense{$ | x"
    source = "from adaptive_features import Fixed\nclass Tagged(Fixed):\n    tag: str = ''\n"
    (project.folder / "tagged.py").write_text(source)
    tagged = experiment(model="tagged.py", n=50, parameters={"tag": [text]})
    project.configure({"été 2": tagged}, style={"formats": ["svg"]}).afp("run")
    assert "&lt;script&gt;$\\nonsense{$" in project.published()["été 2.svg"].decode()
    report = (project.results / "report.html").read_text()
    assert "<script>" not in report and "&lt;script&gt;" in report


def test_failed_runs_are_announced_and_counted(project):
    cut = {"J": 128, "cut_truth": True}
    project.configure({"few": experiment(losses="corrected", n=[30, 4000], parameters=cut)})
    for _ in ("computed", "cached"):
        output = project.afp("run")
        assert "4 of the 8 runs of 'few' failed" in output and "4 had an indefinite" in output
    assert "4 failed (left out)" in project.published()["few.csv"].decode()
