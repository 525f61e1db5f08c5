"""`afp` in a fork of a process that has loaded the libraries, and without Snakemake's scheduler.

Starting those is most of the time of a small run. The due jobs run in order instead, each through
the command that its rule would run. In the cache's tests, Snakemake first builds its graph in a
dry run, and the command fails unless it finds the same jobs due as we do.
"""

import filecmp
import os
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from types import SimpleNamespace

import no_skipping
from snakemake.cli import main as snakemake

from adaptive_features import _PACKAGE, cli
from adaptive_features.figures.page import load_fonts
from adaptive_features.models import ModelSource
from adaptive_features.pipeline import workspace
from adaptive_features.pipeline.engine import launch
from adaptive_features.pipeline.jobs import run_job, services
from adaptive_features.pipeline.keys.fingerprints import content_hash
from adaptive_features.pipeline.manifest import Manifest
from adaptive_features.pipeline.user_code import guardian
from adaptive_features.store.datasets import load_libraries
from adaptive_features.studies.study import Study

for module in (
    "cli.commands",
    "pipeline.jobs.analyse",
    "pipeline.jobs.draw",
    "pipeline.engine.rules",
):
    import_module(f"adaptive_features.{module}")
import_module("scipy.special")
ModelSource("fixed").load()
Study("overview")
no_skipping.install()  # for every study that any test runs
load_libraries()
load_fonts("png", "pdf")
for file in _PACKAGE.rglob("*.py"):
    content_hash(file, is_code=True)
OF_THE_CACHE = re.compile(r"/test_(cache|staleness|seeds)\.py")
# That of a new interpreter, without the folders that pytest adds.
SEARCH_PATH = subprocess.check_output(
    [sys.executable, "-P", "-c", "import sys; print(*sys.path, sep='\\n')"], text=True
).splitlines()


def due_for_snakemake(arguments, plan):
    """The first output of each job that it would run."""
    with tempfile.TemporaryFile("w+") as output:
        if not (child := os.fork()):
            status = 1
            try:
                os.chdir(plan.parents[3])
                os.environ |= launch._environment(plan)
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
                snakemake([*arguments, "--dry-run"])
            except SystemExit as end:
                status = end.code
            finally:
                sys.stdout.flush()
                os._exit(status)
        status = os.waitpid(child, 0)[1]
        output.seek(0)
        printed = output.read()
    assert status == 0, printed
    return set(re.findall(r"^ +output: (.*?) \(update\)", printed, re.MULTILINE))


def require_the_same_jobs(arguments, plan, due):
    manifest, root = Manifest.read(plan), plan.parents[3]
    remade = {path for name in due for path in manifest.jobs[name].outputs}
    ours = {"report.html", *(manifest.jobs[name].outputs[0] for name in due)}
    for name, cached in manifest.copies.items():
        copy = root / name
        if cached in remade or not (copy.is_file() and filecmp.cmp(copy, root / cached, False)):
            ours.add(name)
    theirs = due_for_snakemake(arguments, plan)
    assert theirs == ours, f"Snakemake differs on {sorted(theirs ^ ours)}"


def run_in_order(engine, arguments, plan, due, log):
    manifest, root, unmade = Manifest.read(plan), plan.parents[3], set()
    if OF_THE_CACHE.search(os.environ.get("PYTEST_CURRENT_TEST", "")):
        require_the_same_jobs(arguments, plan, due)
    if "--forceall" in arguments:
        plan.with_name(workspace.FORCED).touch()

    def fails(job, stage, key, log):
        fresh = guardian.command(sys.executable, "-P", "-m", run_job.__name__, plan)
        threads = manifest.schedule[key].threads if job else 1
        command = [*(services.client(plan, manifest, key) or fresh), str(threads), stage, key]
        (root / log).parent.mkdir(parents=True, exist_ok=True)
        with (root / log).open("w") as output:
            return subprocess.call(command, stdout=output, stderr=output)

    for job in map(manifest.jobs.get, due):
        log = f"logs/{job.stage}/{job.name}.log"
        if not unmade.isdisjoint(job.inputs) or fails(job, job.stage, job.name, log):
            unmade.update(job.outputs)
    return bool(unmade) or fails(None, "summarise", "all", "logs/summarise.log")


def run(arguments, folder, environment, log):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = [*filter(None, environment.get("PYTHONPATH", "").split(":")), *SEARCH_PATH]
    with log.open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    start = services._start_ours
    services._start_ours = lambda plan, listener, *_: start(plan, listener, [], is_forked=True)
    launch.run_snakemake, cli.Engine = run_in_order, lambda: SimpleNamespace(close=lambda: None)
    sys.exit(cli.main(list(map(str, arguments))))
