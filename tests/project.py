"""A scratch project, driven through the command line.

`start`, and arguments for Snakemake, use the real one. Other runs go through warm_command.py.
"""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import chdir
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
AFP = (sys.executable, "-m", "adaptive_features.cli")
PATIENCE = 900  # seconds; only a hang takes this long, even on a busy machine
EAGER = ("--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2")
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["warm_command"])

# How a model speaks with its test. Another process looks, so that these files are no inputs.
HELPERS = """
import os, time
from pathlib import Path
HERE, OUTSIDE = Path(__file__).parent, Path(os.environ["AFP_TEST"])
is_there = lambda name: os.system(f'test -e "$AFP_TEST/{name}"') == 0
note = lambda name, *words: print(*words, file=open(OUTSIDE / f"{name}.notes", "a"), flush=True)
wait_while = lambda name: any(is_there(name) is False or time.sleep(0.05) for _ in range(36000))
"""
# A model with side effects, for the tests that need a job to wait, fail or tell its threads.
PROBE = (
    HELPERS
    + """
import threadpoolctl
from adaptive_features import Fixed

class Probe(Fixed):
    check_class = classmethod(lambda cls: None)  # it changes no mathematics

    def new_run(self, loss, n, streams):
        threads = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        note(f"started-{n}", os.getpid(), os.environ.get("SLURM_JOB_ID"), max(threads))
        wait_while(f"hold-{n}")
        if is_there(f"fail-{n}"):
            raise RuntimeError("broken on purpose")
        return super().new_run(loss, n, streams)
"""
)
LOOP = """import numpy as np; from adaptive_features import LoopModel
{top}

class Loop(LoopModel):
    N: int = 8
    text: str = ""

    def dataset(self):
        x = np.linspace(-1, 1, 30)[:, None]
        return x, x[:, 0]

    def train(self, x, y, reference, rng, times):
        own = {{}}
{body}
        for t in times:
            yield {{"features": reference, "predictions": 0 * reference, **own}}
"""


def experiment(**changes):
    small = {"model": "fixed", "losses": ["sequence"], "n": [50, 100], "runs": 4}
    return small | {"time": {"stop": 10, "points": 4}} | changes


def keys_of(configuration):
    """The names of all that a configuration's file needs."""
    from adaptive_features.pipeline.plan.plan import Plan

    plan = Plan(configuration)
    parts = [*(each.record for each in plan.experiments.values()), *plan.figures.values()]
    return {path for part in parts for path in part.paths}


def wait_for(condition):
    deadline = time.time() + PATIENCE
    while not condition():
        assert time.time() < deadline, "waited in vain"
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def _with_configuration(command, *arguments):
    is_named = "--config" in arguments[: (*arguments, "--").index("--")]
    return command, *(() if is_named else ("--config", "config.yaml")), *arguments


def _run_warm(*arguments):
    import warm_command

    warm_command.run(*arguments)


class Project:
    def __init__(self, folder):
        self.folder, self.results = folder, folder / "results"
        self.environment, self.prefix, self.processes = dict(os.environ), [], []
        self.environment["AFP_TEST"], self.has_checkout = str(folder), False
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "probe.py").write_text(PROBE)

    def configure(self, experiments, **settings):
        content = {"experiments": experiments, "style": {"dpi": 40}} | settings
        (self.folder / "config.yaml").write_text(json.dumps(content))
        return self

    def use_own_checkout(self):
        """So that a test can edit the package."""
        checkout = self.folder.parent / "my checkout"
        for part in ("src", "workflow", "profiles", "envs"):
            shutil.copytree(REPOSITORY / part, checkout / part)
        shutil.copy(REPOSITORY / "Snakefile", checkout)
        self.environment["PYTHONPATH"] = str(checkout / "src")
        self.has_checkout = True
        return checkout / "src/adaptive_features"

    def start(self, *arguments, program=AFP):
        if program is AFP:
            arguments = _with_configuration(*arguments)
        process = subprocess.Popen(
            [*self.prefix, *program, *arguments],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.processes.append(process)
        return process

    def afp(self, *arguments, program=AFP, succeeds=True, traces=False):
        changed = {name for name, _ in self.environment.items() ^ os.environ.items()}
        # An interpreter reads its own variables when it starts.
        is_fresh = self.prefix or any("PYTHON" in name for name in changed - {"PYTHONPATH"})
        if program is AFP and not (is_fresh or self.has_checkout or "--" in arguments):
            status, output = self._in_fork(_with_configuration(*arguments))
        else:
            process = self.start(*arguments, program=program)
            output, status = process.communicate(timeout=PATIENCE)[0], process.returncode
        assert (status == 0) == succeeds, output
        assert traces or "Traceback" not in output
        return output

    def _in_fork(self, arguments):
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "output")
            process = FORKS.Process(
                target=_run_warm, args=(arguments, self.folder, self.environment, log)
            )
            with chdir(REPOSITORY / "tests"):  # where the first call's server finds its module
                process.start()
            self.processes.append(process)
            process.join(PATIENCE)
            assert not process.is_alive(), log.read_text()
            return process.exitcode, log.read_text()

    def stamps(self, pattern="trajectories/**/*.nc"):
        return {
            path: (path.stat().st_mtime_ns, path.stat().st_ino)
            for path in self.results.glob(pattern)
        }

    def simulated_by_run(self, *arguments):
        before = self.stamps()
        self.afp("run", *arguments)
        after = self.stamps()
        assert before.keys() <= after.keys()
        return sorted(
            p.relative_to(self.results).as_posix() for p in after if before.get(p) != after[p]
        )

    def published(self):
        patterns = ("tables/*", "figures/*", "claims.csv")
        return {p.name: p.read_bytes() for pattern in patterns for p in self.results.glob(pattern)}

    def probe(self, n):
        """The process id, SLURM job and BLAS threads of the job that last started on this n."""
        wait_for(lambda: self.notes(f"started-{n}"))
        return self.notes(f"started-{n}")[-1]

    def notes(self, name):
        """The words of each call of `note(name, ...)`."""
        file = self.folder / f"{name}.notes"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def write_loop(self, body="pass", top="", figures=None, file="loop.py", **keys):
        """The experiment `a`: a tiny loop that runs `body`, and records what it puts in `own`."""
        source = HELPERS + LOOP.format(top=textwrap.dedent(top), body=_indented(body))
        (self.folder / file).write_text(source)
        settings = {"model": file, "n": 5, "runs": 1, "time": {"points": 1}} | keys
        style = {"dpi": 30, "formats": "png"}
        return self.configure({"a": settings}, figures=figures or {}, style=style)

    def recorded(self, name):
        """The last value of each run of `a`."""
        import adaptive_features as af

        return af.load(self.results, "a")[name].isel(step=-1).values.ravel().tolist()

    def is_due(self):
        return "simulate: 0 runs" not in self.afp("run", "--dry-run")


def _indented(body):
    return textwrap.indent(textwrap.dedent(body), " " * 8)


# It draws before its loop and within it, from four generators. A file can hold it at a time.
RESUMABLE = (
    HELPERS
    + """
import random
import numpy as np
from adaptive_features import LoopModel

class Walk(LoopModel):
    N: int = 8

    def dataset(self):
        x = np.linspace(-1, 1, 30)[:, None]
        return x, x[:, 0]

    def train(self, x, y, reference, rng, times, state):
        name, local = int(rng.integers(10**9)), np.random.default_rng(rng.integers(99))
        place = np.random.rand() + random.random()
        place = place if state is None else state
        for t in times:
            note("steps", name, t, os.getpid(), os.environ.get("SLURM_JOB_ID"))
            wait_while(f"hold-{t:g}")
            if is_there(f"kill-{name}-{t:g}"):
                os.kill(os.getppid(), 9)  # its job
                time.sleep(60)
            if is_there(f"raise-{name}-{t:g}"):
                raise RuntimeError("CUDA out of memory")
            place += rng.random() + local.random() + np.random.rand() + random.random()
            if t == 1:
                np.save("best.npy", place)
            best = np.load("best.npy") if t else 0
            yield {"predictions": 0 * reference, "place": place, "best": best, "state": place}
"""
)
