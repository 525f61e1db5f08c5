"""Start Snakemake on a manifest, show its progress, and say how it ended."""

import argparse
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from adaptive_features import _BUNDLE, SNAKEFILE
from adaptive_features.pipeline import gpus, workspace
from adaptive_features.pipeline.engine.driver import Driver
from adaptive_features.pipeline.engine.process import Engine, require_snakemake
from adaptive_features.pipeline.manifest import SimulateJob
from adaptive_features.pipeline.plan.cutting import SLURM_JOBS, Capacity
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.slurm import queue, state_files
from adaptive_features.pipeline.user_code import checkpoints

LOG = "logs/snakemake.log"


def execute(driver: Driver, engine: Engine, *, cores: int | None, arguments: Sequence[str]) -> bool:
    """Call once the driver has the folder. Returns whether Snakemake has succeeded."""
    require_snakemake()
    work, on_slurm = driver.work, driver.capacity.is_cluster
    command = ["--snakefile", SNAKEFILE, *["--forceall"] * work.is_forced]
    if on_slurm:
        command += ["--profile", str(_BUNDLE / "profiles/slurm"), "--local-cores", str(cores or 1)]
    else:
        command += ["--cores", str(cores or "all")]
    (log := driver.root / LOG).parent.mkdir(exist_ok=True)
    seconds = {job.name: job.seconds for job in work.due}
    manifest_file = driver.start(runs_as_planned=not arguments)
    while True:
        reached, shown = _reached(work), None if arguments else log
        if not run_snakemake(engine, [*command, *arguments], manifest_file, seconds, shown):
            return True
        # Snakemake gives a job up after its retries, even one that only needs more time.
        may_go_on = on_slurm and not queue.refusal(manifest_file.parent)
        if not (may_go_on and _has_advanced(driver, manifest_file, reached)):
            return False
        manifest_file.with_name(state_files.CLOSED).unlink(missing_ok=True)
        engine = Engine()


def capacity(cores: int | None, *, on_slurm: bool, arguments: Sequence[str] = ()) -> Capacity:
    """`arguments` are those for Snakemake."""
    if on_slurm:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--jobs", "-j", default="")
        jobs = parser.parse_known_args(arguments)[0].jobs
        return Capacity(int(jobs) if jobs.isdecimal() else SLURM_JOBS, is_cluster=True)
    available = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return Capacity(cores or available or 1)


def require_gpus(work: Work) -> None:
    """For a run on this machine."""
    for name in {job.owner for job in work.due if job.stage == "simulate"}:
        if (asked := work.experiments[name].settings.resources.gpus) != "auto":
            gpus.require(asked, name)


def _reached(work: Work) -> set[tuple[str, int, str, int]]:
    """How far each run that has a checkpoint has come, after its key and its seed."""
    root = work.store.root
    return {
        (key, int(file.stem), header.plan + file.suffix, header.times)
        for key in checkpoints.keys(root) & work.cells.keys()
        for file, header in checkpoints.headers(root, key).items()
    }


def _has_advanced(
    driver: Driver, manifest_file: Path, before: set[tuple[str, int, str, int]]
) -> bool:
    """Whether an unfinished job has come further, and has met no error."""
    moved = {(key, seed) for key, seed, *_ in _reached(driver.work) - before}
    return any(
        driver.work.store.failure(job.outputs[0]).get("plan") != manifest_file.parent.name
        for job in driver.unfinished()
        if isinstance(job, SimulateJob) and any((job.key, seed) in moved for seed in job.seeds)
    )


def _environment(manifest_file: Path) -> dict[str, str]:
    # A site's profile is meant for other workflows. One can still be named after `--`.
    environment = {key: value for key, value in os.environ.items() if key != "SNAKEMAKE_PROFILE"}
    # Snakemake changes folder, so a relative entry would lose its meaning.
    if entries := environment.get("PYTHONPATH"):
        absolute = (str(Path(entry).absolute()) for entry in entries.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    cache = Path(environment.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
    existing = next(folder for folder in (cache, *cache.parents) if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        environment["XDG_CACHE_HOME"] = str(manifest_file.parents[2] / "cache")
    return environment | {workspace.plan_variable(""): str(manifest_file)}


def run_snakemake(
    engine: Engine,
    arguments: list[str],
    manifest_file: Path,
    seconds: dict[str, float],
    log: Path | None,
) -> int:
    snakemake = engine.process
    engine.begin(arguments, manifest_file.parents[3], _environment(manifest_file), log)
    try:
        show_progress(snakemake, manifest_file.parent, seconds if log else {})
    finally:
        if snakemake.poll() is None:
            queue.stop_submitting(manifest_file.parent)
        engine.close()  # every file is whole or absent, so there is nothing else to wait for
        if snakemake.returncode:
            queue.cancel(manifest_file.parent)
        else:
            manifest_file.with_name(state_files.ENDED).touch()
    return snakemake.returncode


def show_progress(
    snakemake: "subprocess.Popen[bytes]", notes: Path, seconds: dict[str, float]
) -> None:
    """Until Snakemake ends, or SLURM has refused a job.

    The bar counts the jobs' estimated `seconds`, so that its forecast holds.
    """
    left, bytes_read = dict(seconds), 0
    # `wait` with a timeout polls, and so would notice the end late.
    (waiting := threading.Thread(target=snakemake.wait, daemon=True)).start()
    with tqdm(
        total=sum(seconds.values()),
        bar_format="{percentage:3.0f}% |{bar:20}| {desc}, {elapsed}, {remaining} to go{postfix}",
        desc=f"0/{len(seconds)} jobs",
        mininterval=0.5 if sys.stderr.isatty() else 15,
        miniters=0,
        smoothing=0,
        disable=not seconds,
    ) as bar:
        while waiting.is_alive() and not (notes / state_files.REFUSED).exists():
            waiting.join(0.5)
            with suppress(FileNotFoundError), (notes / state_files.PROGRESS).open("rb") as finished:
                finished.seek(bytes_read)
                for line in (line for line in finished if line.endswith(b"\n")):
                    bytes_read += len(line)
                    seconds_done = left.pop(line.decode(errors="replace").strip(), 0)
                    bar.n = min(bar.n + seconds_done, bar.total or 0)
            bar.set_description_str(f"{len(seconds) - len(left)}/{len(seconds)} jobs", False)
            bar.set_postfix_str("; ".join(state_files.what_is_awaited(notes)), refresh=False)
            bar.update(0)
