"""Start Snakemake on a frozen plan, show its progress, and say how it ended."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.batches import freeze
from adaptive_features.pipeline.jobs import Work
from adaptive_features.pipeline.plan import BUNDLE
from adaptive_features.pipeline.publish import is_published, publish, unfinished
from adaptive_features.pipeline.wiring import PLAN_VARIABLE

# glibc otherwise hands each large temporary array back to the system, and faults it in again.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}


def require_slurm() -> None:
    if missing := [name for name in ("sbatch", "squeue", "srun") if not shutil.which(name)]:
        raise UserError(f"--slurm needs a SLURM cluster, but {missing[0]} is not on the PATH")
    try:
        answer = subprocess.run(["sinfo", "--noheader"], capture_output=True, text=True, timeout=8)
    except subprocess.TimeoutExpired:
        raise UserError("--slurm needs a SLURM cluster, but `sinfo` gets no answer") from None
    if answer.returncode:
        reason = answer.stderr.strip().rpartition("\n")[2]
        raise UserError(f"--slurm needs a SLURM cluster, but `sinfo` says: {reason}")


def execute(work: Work, *, cores: int | None, slurm: bool, arguments: Sequence[str]) -> bool:
    """Do the work, with the folder's lock held. False if there was none, or none was asked for."""
    root, workflow = work.store.root, freeze(work)
    batches = json.loads(workflow.read_bytes())["batches"]
    if not batches and not arguments:
        return False
    command = ["--snakefile", str(BUNDLE / "Snakefile"), "--cores", str(cores or "all")]
    if slurm:
        command[-2:] = [
            "--profile",
            str(BUNDLE / "profiles/slurm"),
            "--local-cores",
            str(cores or 1),
        ]
    log = root / "logs/snakemake.log"
    log.parent.mkdir(exist_ok=True)
    failed = _run_snakemake([*command, *arguments], workflow, batches, log, quiet=not arguments)

    if failed:
        with suppress(OSError, UserError):  # what did finish, and nothing stale
            publish(work.store, work.plan.publication())
        lines = unfinished(work.store, work.required) or ["the run did not finish"]
        broken = [name for name in batches if _ended_badly(name, workflow, root)]
        for name in broken[:3] if len(lines) == 1 else []:
            lines.append(f"  log: {root / 'logs' / name}.log")
        if shutil.disk_usage(root).free < 10e6:
            lines.append("  The disk is full.")
        raise UserError("\n".join([*lines, f"Finished results are kept. Snakemake's log: {log}"]))
    return bool(batches) and is_published(work.store, work.plan.publication())


def _ended_badly(batch: str, workflow: Path, root: Path) -> bool:
    log = root / f"logs/{batch}.log"
    started = log.exists() and log.stat().st_mtime >= workflow.stat().st_mtime
    return started and (
        not workflow.with_name(f"{batch}.done").exists() or b"FAILED" in log.read_bytes()
    )


def _run_snakemake(
    arguments: list[str], workflow: Path, batches: dict[str, Any], log: Path, *, quiet: bool
) -> int:
    watched, lifeline = os.pipe()
    with log.open("w") as output:
        snakemake = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "adaptive_features.pipeline.engine",
                str(watched),
                *arguments,
            ],
            cwd=log.parents[1],
            env=_ALLOCATOR | dict(os.environ) | {PLAN_VARIABLE: str(workflow)},
            stdin=subprocess.DEVNULL,
            stdout=output if quiet else None,
            stderr=output if quiet else None,
            pass_fds=[watched],
            start_new_session=True,
        )
    os.close(watched)
    try:
        _show_progress(snakemake, workflow, batches, shown=quiet)
    except KeyboardInterrupt:
        os.killpg(snakemake.pid, signal.SIGINT)  # so that Snakemake cancels its SLURM jobs
        with suppress(subprocess.TimeoutExpired):
            snakemake.wait(20)
        raise
    finally:
        os.close(lifeline)
    return snakemake.returncode


def _show_progress(
    snakemake: "subprocess.Popen[bytes]", workflow: Path, batches: dict[str, Any], *, shown: bool
) -> None:
    total = sum(batch["jobs"] for batch in batches.values())
    layout = "{percentage:3.0f}% |{bar:30}| {n}/{total} jobs, {elapsed}"
    interval = 0.5 if sys.stderr.isatty() else 15
    with tqdm(
        total=total,
        bar_format=layout,
        mininterval=interval,
        miniters=0,
        disable=not (shown and total),
    ) as bar:
        while snakemake.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                snakemake.wait(0.5 + len(batches) / 2000)
            done = sum(batches[path.stem]["jobs"] for path in workflow.parent.glob("*.done"))
            bar.update(done - bar.n)
