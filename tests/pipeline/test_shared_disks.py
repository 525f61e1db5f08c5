"""Results folders that several people use, and machines unlike this one."""

import os
import shutil
import subprocess
from importlib import metadata

import pytest
from project import experiment

import adaptive_features as af
from adaptive_features.pipeline.engine.process import require_snakemake


def test_a_results_folder_can_be_zipped_and_cleaning_frees_its_logs(project, tmp_path):
    project.configure({"a": experiment()}).afp("run")
    project.configure({"a": experiment(), "b": experiment(n=70)}).afp("run")
    assert shutil.make_archive(tmp_path / "results", "zip", project.results)
    assert len(list(project.results.glob("logs/simulate/*"))) == len(project.stamps())
    project.configure({"a": experiment()}).afp("run")
    project.afp("clean", "--delete")
    assert not list(project.results.rglob("*n70*"))
    assert len(list(project.results.glob("logs/simulate/*"))) == len(project.stamps()) > 0
    assert not (project.results / ".snakemake/metadata").exists()
    assert "Nothing to do" in project.afp("run")


@pytest.mark.skipif(os.geteuid() or not shutil.which("setpriv"), reason="needs root and setpriv")
def test_a_second_member_of_a_group_can_run_in_the_same_folder(project):
    """Without its capabilities, root is an ordinary user to a file that another one owns."""
    as_a_member = 'umask 002; exec setpriv --bounding-set=-all --inh-caps=-all "$@"'
    project.prefix = ["sh", "-c", as_a_member, "sh"]
    project.configure({"a": experiment()}).afp("run")
    subprocess.run(["chown", "-R", "4321", project.results], check=True)
    next(project.results.rglob("*.nc")).touch()  # as in a copy, so its table looks outdated
    project.configure({"a": experiment(), "b": experiment(n=70)}).afp("run")
    assert {"a.png", "b.png"} <= project.published().keys()


def test_a_long_tmpdir_leaves_room_for_a_socket(project, tmp_path):
    (long := tmp_path / ("t" * 60)).mkdir()
    project.environment["TMPDIR"] = str(long)
    (project.folder / "m.py").write_text(
        "import multiprocessing, adaptive_features as af\nclass M(af.LoopModel):\n"
        "    def train(self):\n        with multiprocessing.Manager() as manager:\n"
        "            yield {'v': manager.Value('i', 3).value}\n"
    )
    project.configure({"a": {"model": "m.py", "runs": 1}}).afp("run")
    assert af.load(project.results, "a").v.item() == 3


def test_another_version_of_snakemake_is_refused_by_name(monkeypatch):
    require_snakemake()
    real = metadata.version
    monkeypatch.setattr(metadata, "version", lambda k: "9.13.7" if k == "snakemake" else real(k))
    with pytest.raises(ValueError, match=r"snakemake 9\.13\.7 is installed.*pip install"):
        require_snakemake()
