"""`afp debug`, a forgotten `--config`, and `load` while a run is under way."""

import subprocess
import sys

import numpy as np
import pytest
from project import AFP, PATIENCE, experiment, wait_for

import adaptive_features as af
from adaptive_features.pipeline.config import presets

BREAKS = """
print("n is", len(x))
if len(x) == 6 and rng.random() < 0.5:
    {}
"""


def debug(project, *arguments, typed=""):
    options = {"cwd": project.folder, "env": project.environment, "timeout": PATIENCE}
    return subprocess.run(
        [*AFP, "debug", *arguments], input=typed, capture_output=True, text=True, **options
    )


def test_it_runs_the_first_run_or_the_first_failed_one_and_stores_nothing(project):
    project.write_loop(BREAKS.format("1 / 0"), n=[5, 6], runs=8)
    done = debug(project)
    assert done.returncode == 0 and "n is 5" in done.stdout and "t = 0: risk" in done.stdout
    assert not project.results.exists()

    project.afp("run")
    failed = np.isinf(project.recorded("risk")[8:]).argmax()
    before = project.stamps("**/*")
    done = debug(project)
    assert done.returncode == 1 and f"n = 6, seed {failed}" in done.stdout
    assert f'"{project.folder}/loop.py", line' in done.stderr and "ZeroDivision" in done.stderr

    project.write_loop(BREAKS.format("breakpoint(); pass"), n=[5, 6], runs=8)
    done = debug(project, typed="p 7 * len(x)\ncontinue\n")
    assert done.returncode == 0 and "(Pdb) 42" in done.stdout
    assert project.stamps("**/*") == before
    assert "use `afp debug`" in project.afp("run")


def test_it_repeats_the_run_that_is_named(project):
    body = "own['v'] = len(x) + rng.random()\nprint('drew', own['v'])"
    project.write_loop(body, n=[5, 6], runs=3, parameters={"text": ["1", "b c"]}).afp("run")
    stored = af.load(project.results, "a", n=6, text="1").v.sel(seed=2).values.flat[0]
    assert f"drew {stored}" in debug(project, "a", "--seed", "2", "--where", "n=6", "text=1").stdout
    assert "n is one of [5, 6]" in debug(project, "--where", "n=7").stderr


def test_a_forgotten_config_starts_no_jobs_of_the_papers(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    (project.folder / "environment.yml").write_text("dependencies: [numpy]")
    assert presets.default_file(project.results) == presets.preset_file("papers")
    project.configure({"a": experiment(n=50)})
    (project.folder / "config.yaml").rename("mine.yaml")
    with pytest.raises(ValueError, match=r"--config mine\.yaml"):
        presets.default_file(project.results)

    (project.folder / "sweeps").mkdir()
    (project.folder / "mine.yaml").rename("sweeps/mine.yaml")
    project.afp("run", "--config", "sweeps/mine.yaml")
    said = project.afp("run", program=[sys.executable, *AFP[1:]], succeeds=False)
    assert "--config sweeps/mine.yaml" in said and "--preset papers" in said


def test_load_gives_the_cells_of_the_run_under_way_and_never_the_old_codes(project, tmp_path):
    project.write_loop("own['number'] = 1", n=[5, 6]).afp("run")
    body = "own['number'] = 2\nnote('begun')\nwait_while(f'hold-{len(x)}')"
    (project.folder / "hold-6").touch()
    (scratch := tmp_path / "scratch").mkdir()
    project.environment["TMPDIR"] = str(scratch)
    run = project.write_loop(body, n=[5, 6]).start("run", "--cores", "2")
    wait_for(lambda: len(project.stamps()) == 3 and len(project.notes("begun")) == 2)
    snakemake = (sys.executable, "-m", "snakemake", "-c1", "-s", af.SNAKEFILE)
    assert "rule simulate" in project.afp("-n", program=snakemake)  # a look needs no lock
    assert "another run is using" in project.afp(program=snakemake, succeeds=False)
    np.testing.assert_array_equal(project.recorded("number"), [2, np.nan])
    run.terminate()
    assert "Interrupted" in run.communicate(timeout=PATIENCE)[0]
    np.testing.assert_array_equal(project.recorded("number"), [2, np.nan])
    assert not list(scratch.glob("afp-*"))

    project.configure({"other": experiment(n=50)}).afp("run")
    np.testing.assert_array_equal(project.recorded("number"), [2, np.nan])
