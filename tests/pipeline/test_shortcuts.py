"""What makes a short run cheap changes no number, and lets no run or job reach another."""

import socket
import subprocess
import sys

import pytest
from project import HELPERS

import adaptive_features as af
from adaptive_features.pipeline.jobs.free_children import FreeChildren, next_client, say_free

LAW = """
import enum, tempfile
import numpy as np
from pydantic import field_validator
from adaptive_features import LoopModel
{top}

class Law(LoopModel):
    N: int = 8
    k: int = 1
    {members}

    def inputs(self, rng, count):
        return rng.random(count)

    def target(self, x):
        return {target}

    def train(self, reference):
        {body}
        yield {{"predictions": 0 * reference, "own": {own}}}
"""


def write_law(project, top="", members="", target="x", body="pass", own="0", **keys):
    parts = {"top": top, "members": members, "target": target, "body": body, "own": own}
    (project.folder / "law.py").write_text(HELPERS + LAW.format(**parts))
    settings = {"model": "law.py", "n": 5, "runs": 2, "parameters": {"k": [1, 2, 3]}} | keys
    return project.configure({"a": settings}, style={"dpi": 30, "formats": "png"})


@pytest.mark.parametrize(
    ("top", "members", "own"),
    [
        (
            "",
            "rate: float = 1; sizes: tuple[int, ...] = (2,); _rng = np.random.default_rng(0)",
            "type(self.rate) is float and self.sizes == (2,) and self._rng.random() > 0",
        ),
        (
            "Kind = enum.StrEnum('Kind', 'a b')",
            "kind: Kind = Kind.b; where: Path = Path('nowhere')",
            "self.kind is Kind.b and isinstance(self.where, Path)",
        ),
        (
            "SEEN = []",
            "noted = field_validator('k')(lambda k: SEEN.append(k) or k)",
            "SEEN == [self.k]",
        ),
    ],
    ids=["plain", "converted", "validated"],
)
def test_each_run_gets_its_parameters_as_validation_gives_them(project, top, members, own):
    write_law(project, top, members, own=own).afp("run")
    assert project.recorded("own") == [1] * 6


def address_of_numpy():
    return subprocess.check_output([sys.executable, "-c", "import numpy; print(id(numpy))"])


@pytest.mark.parametrize("seed", ["os.getpid()", "id(np)"])
def test_a_teacher_that_changes_with_the_process_is_refused_even_in_one_cell(project, seed):
    """Before Python 3.12, `hash(None)` is an address too. A fork of planning would share that."""
    if seed == "id(np)" and address_of_numpy() == address_of_numpy():
        pytest.skip("this machine gives every interpreter the same addresses")
    top = f"SLOPE = np.random.default_rng({seed}).random()"
    write_law(project, top, target="x * (SLOPE if self.k == 2 else 1)")
    assert "another teacher or data set" in project.afp("run", succeeds=False)
    statuses = af.load(project.results, "a").status.values.reshape(3, 2)
    assert statuses[:, 0].tolist() == ["ok", "absent", "ok"]


def test_jobs_share_a_process_and_their_runs_find_nothing_that_another_left(project):
    body = """found = len(os.listdir(tempfile.gettempdir()))
        found += len(os.popen("ls -A | grep left").read())
        note("runs", self.k, found, os.getpid(), os.getppid())
        Path(tempfile.gettempdir(), "left").touch()
        self.k == 1 and Path("left").touch()
        self.k == 2 and os.abort()"""
    write_law(project, body=body, block=2)
    said = project.start("run", "--cores", "1").communicate()[0]
    ks, found, runs, jobs = zip(*project.notes("runs"), strict=True)
    assert sorted(ks) == list("112233") and set(found) == {"0"}, said
    assert len(set(runs)) == 6 and len(set(jobs)) < 3
    statuses = af.load(project.results, "a").status.values.ravel().tolist()
    assert statuses == ["ok", "ok", "failed", "failed", "ok", "ok"]


def test_a_daemon_that_outlives_its_run_writes_into_no_later_one(project):
    """Each run leaves its folders empty, and a daemon that writes to both a little later."""
    top = """
def start_daemon():
    if not (child := os.fork()):
        os.setsid()
        if not os.fork():
            run_ended = time.time() + 0.3
            while time.time() < run_ended + 1:
                time.sleep(0.01)
                for folder in (".", tempfile.gettempdir()) * (time.time() > run_ended):
                    with contextlib.suppress(OSError):
                        Path(folder, "left").touch()
        os._exit(0)
    os.waitpid(child, 0)
"""
    body = """time.sleep(0.6)
        found = [Path(folder, "left").exists() for folder in (".", tempfile.gettempdir())]
        start_daemon()"""
    top = "import contextlib, time" + top
    law = write_law(project, top, body=body, own="sum(found)", runs=3, parameters={})
    law.start("run", "--cores", "1").communicate()
    assert project.recorded("own") == [0, 0, 0]


def test_only_a_living_free_child_is_given_a_job():
    free, (client, accepted) = FreeChildren(), socket.socketpair()
    busy, ended, waiting = (free.new_line() for _ in range(3))
    say_free(ended)
    ended.close()
    assert not free.give(accepted)
    say_free(waiting)
    assert free.give(accepted) and not free.give(accepted)
    with next_client(waiting) as taken:
        client.send(b"job")
        assert taken.recv(3) == b"job"
    say_free(waiting)
    free.dismiss()
    assert next_client(waiting) is None and len(free.lines) == 1
    free.forget()
    for each in (client, accepted, busy, waiting):
        each.close()


def test_a_temporary_folder_too_long_for_a_socket_still_serves(project, tmp_path):
    (long := tmp_path / ("long" * 30)).mkdir()
    project.environment["TMPDIR"] = str(long)
    process = write_law(project, own="self.k").start("run")
    assert "Done" in process.communicate()[0] and project.recorded("own") == [1, 1, 2, 2, 3, 3]


def test_snakemake_loads_pandas_only_for_slurms_efficiency_report():
    program = """if True:
    import sys
    from adaptive_features.pipeline.engine import process
    process._postpone_efficiency_report()
    import snakemake.cli, snakemake_executor_plugin_slurm as plugin
    assert "pandas" not in sys.modules
    plugin.create_efficiency_report()
    """
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "create_efficiency_report() missing" in said  # the plugin's own function answers
