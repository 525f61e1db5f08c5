"""What the surroundings do: a user's environment, and a cluster's without the cluster."""

import errno
import fcntl
import os
import re
import sys
import threading

import pytest
from project import AFP, REPOSITORY, experiment

from adaptive_features.pipeline import workspace
from adaptive_features.pipeline.engine import write_manifest
from adaptive_features.pipeline.slurm import state_files
from adaptive_features.simulation import kernels


def test_a_file_that_shows_late_is_awaited(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    threading.Timer(0.2, (tmp_path / "late").touch).start()
    state_files.await_files((tmp_path / "late").exists)
    assert (tmp_path / "late").exists()


def test_a_file_system_without_locks_is_named(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(ValueError, match=r"no `flock`.*--out"):
        workspace.lock(tmp_path)


def test_a_run_on_another_machine_is_seen_without_flock(tmp_path):
    other = tmp_path / workspace.HOSTS / "login2"
    other.parent.mkdir(parents=True)
    other.touch()
    with pytest.raises(ValueError, match=r"another run is using .*, on login2"):
        workspace.lock(tmp_path)
    os.utime(other, (1, 1))
    with workspace.lock(tmp_path):
        assert len(list(other.parent.iterdir())) == 2
    assert list(other.parent.iterdir()) == [other]


def test_a_job_needs_no_which_and_gets_its_threads_and_no_gpu(project, tmp_path):
    for name in ("bash", "sh"):
        (tmp_path / name).symlink_to(f"/bin/{name}")
    project.environment |= {"PATH": str(tmp_path)}
    project.environment.pop("JAX_PLATFORMS", None)
    with (project.folder / "probe.py").open("a") as source:
        source.write("note('platform', os.environ['JAX_PLATFORMS'])\n")
    project.configure({"a": experiment(model="probe.py", n=50)}, execution={"threads": 2})
    project.afp("run", "--cores", "2", program=list(AFP))
    assert project.notes("platform")[-1] == ["cpu"]
    assert int(project.probe(50)[2]) == min(2, len(os.sched_getaffinity(0)))


def test_the_profile_declares_the_plans_groups():
    profile = (REPOSITORY / "profiles/slurm/config.yaml").read_text()
    assert re.search(
        re.escape(f"({write_manifest.GROUP_LANES}) for size in {write_manifest.GROUP_SIZES}"),
        profile,
    )


def test_a_users_environment_changes_nothing(project):
    """All at once: no home, a notebook, a site's profile, a plain terminal and awkward names."""
    (project.folder / "site").mkdir()
    (project.folder / "site/config.yaml").write_text("dry-run: true\n")
    for name in (
        "XDG_CACHE_HOME",
        "XDG_CONFIG_HOME",
        "XDG_STATE_HOME",
        "MPLCONFIGDIR",
        "AFP_SECRET",
    ):
        project.environment.pop(name, None)
    project.environment |= {
        "HOME": str(project.folder / "probe.py/home"),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "SNAKEMAKE_PROFILE": str(project.folder / "site"),
        "PYTHONIOENCODING": "ascii",
    }
    output = project.configure({"日本": experiment(n=50)}).afp(
        "run", "--out", "a {c}", program=list(AFP)
    )
    assert (project.folder / "a {c}/figures/日本.png").is_file() and "no glyph" in output
    assert "backslash" in project.afp("run", "--out", "a\\b", succeeds=False)
    assert "GREEK SMALL LETTER SIGMA" in project.afp("list", program=list(AFP))


@pytest.mark.slow
def test_kernels_are_compiled_once_for_the_library_and_for_every_results_folder(project):
    cache = project.folder / "cache"
    project.environment["XDG_CACHE_HOME"] = str(cache)
    call = "af.simulate(af.Diagonal(), loss='sequence', n=50, runs=1).risk.item(-1)"

    def in_the_library():
        script = f"import adaptive_features as af; print({call})"
        return float(project.afp(program=(sys.executable, "-c", script)))

    def compiled():
        return {file: file.stat().st_mtime_ns for file in cache.rglob("*.nbc")}

    first, files = in_the_library(), compiled()
    assert files and in_the_library() == first
    project.configure({"a": {"model": "diagonal", "losses": "sequence", "n": 50, "runs": 1}})
    project.afp("run")
    project.write_loop(f"own['risk_'] = {call}", top=f"import adaptive_features as af; {call}")
    project.afp("run")
    assert project.recorded("risk_") == [first]
    assert compiled() == files and not list(project.results.rglob("*.nbc"))


def test_kernels_are_not_kept_in_a_home_folder_that_has_no_locks(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    assert kernels.users_folder("version").is_dir()
    monkeypatch.setattr(fcntl, "flock", flock)
    assert kernels.users_folder("version") is None
