"""Checkpoints and GPUs on one machine. test_slurm.py has them on a cluster."""

import os

import pytest
import xarray as xr
from project import REPOSITORY, RESUMABLE, keys_of

import adaptive_features as af
from adaptive_features.pipeline.keys import secret
from adaptive_features.pipeline.plan.plan import Plan

WALK = {"model": "walk.py", "n": 5, "runs": 2, "block": 2, "time": [1, 2, 3]}


def interrupt(project, *arguments, by="kill"):
    """End the second run at t = 2, alone or with its job. Returns the times that were begun."""
    (project.folder / "steps.notes").unlink(missing_ok=True)
    (mark := project.folder / f"{by}-{project.second}-2").touch()
    project.afp("run", *arguments, succeeds=by == "raise")
    mark.unlink()
    return [float(step[1]) for step in project.notes("steps")]


def test_a_stopped_run_goes_on_unless_it_is_forced_changed_damaged_or_someone_elses(project):
    (project.folder / "walk.py").write_text(RESUMABLE + "os.environ.get('FLAVOUR')")
    project.configure({"a": WALK}).afp("run", "--out", "unbroken")
    project.second, afresh = project.notes("steps")[-1][0], [0, 1, 2, 3, 0, 1, 2]

    assert interrupt(project) == afresh
    assert "1 finished runs and 1 under way, at 2 of 4" in project.afp("status")
    assert interrupt(project) == [2]
    project.configure({"a": WALK | {"runs": 1, "block": 1}})
    assert "checkpoints hold 1 finished" in project.afp("status")  # they go by seed, not by job
    project.configure({"a": WALK})
    assert interrupt(project, "--force") == afresh
    project.environment["FLAVOUR"] = "other"
    assert interrupt(project) == afresh
    del project.environment["FLAVOUR"]
    project.environment["AFP_SECRET"] = "of another user"
    assert interrupt(project) == afresh
    for name, begun in (("0.done", [0, 1, 2, 3, 2]), ("1.log", [0, 1, 2])):
        for file in project.results.glob(f"checkpoints/*/{name}"):
            file.write_bytes(file.read_bytes()[:-1])
        assert interrupt(project) == begun
    assert interrupt(project, by="raise") == [2]

    (project.folder / "steps.notes").unlink()
    project.afp("run")
    assert [step[1] for step in project.notes("steps")] == ["2.0", "3.0"]
    resumed, unbroken = (af.load(project.folder / out, "a") for out in ("results", "unbroken"))
    xr.testing.assert_identical(resumed.drop_vars("files"), unbroken.drop_vars("files"))
    assert "0.done" in project.afp("clean", "--delete")  # of the other flavour
    assert not list(project.results.glob("checkpoints/*"))


def test_the_secret_is_kept_for_one_user(tmp_path, monkeypatch):
    def of(home):
        monkeypatch.delenv(secret.VARIABLE)
        monkeypatch.setenv("XDG_STATE_HOME", str(home))
        return secret.secret()

    assert of(tmp_path / "mine") == of(tmp_path / "mine") != of(tmp_path / "theirs")
    assert (tmp_path / "mine/adaptive-features/secret").stat().st_mode & 0o077 == 0
    assert of(os.devnull) != of(os.devnull)


def test_each_gpu_job_has_a_device_of_its_own(project):
    """The two jobs wait for each other, so they run side by side."""
    body = """
    (OUTSIDE / f"device-{len(x)}").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
    assert os.environ["JAX_PLATFORMS"].startswith("cuda")
    both = "until test -s device-5 -a -s device-6; do sleep 0.1; done"
    assert os.system(f'cd "$AFP_TEST"; ' + f"timeout 600 sh -c '{both}'") == 0
    """
    without = keys_of(project.write_loop(body, n=[5, 6]).folder / "config.yaml")
    project.write_loop(body, n=[5, 6], resources={"gpus": 1, "memory_gb": 2, "partition": "gpu"})
    assert keys_of(project.folder / "config.yaml") == without

    project.environment["CUDA_VISIBLE_DEVICES"] = ""
    assert "resources.gpus is 1, but" in project.afp("run", succeeds=False)
    assert not project.results.exists()
    project.environment["CUDA_VISIBLE_DEVICES"] = "3,GPU-8f6"
    project.afp("run", "--cores", "2", "--", "--quiet")
    assert {file.read_text() for file in project.folder.glob("device-*")} == {"3", "GPU-8f6"}


def test_the_networks_preset_says_what_it_needs(monkeypatch):
    monkeypatch.delenv("FASHION_MNIST", raising=False)
    with pytest.raises(ValueError, match=r"(?s)FASHION_MNIST is not set.*dataset-fashion-mnist"):
        Plan(REPOSITORY / "workflow/presets/networks.yaml")
