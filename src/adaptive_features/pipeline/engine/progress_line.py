"""The line that shows how far a run has come, and what it waits for."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from adaptive_features.pipeline.slurm import state_files as files


def show_progress(
    snakemake: "subprocess.Popen[bytes]", notes: Path, seconds: dict[str, float]
) -> None:
    """Until Snakemake ends, or SLURM has refused a job.

    The bar counts the jobs' estimated `seconds`, so that its forecast holds.
    """
    left, bytes_read = dict(seconds), 0
    with tqdm(
        total=sum(seconds.values()),
        bar_format="{percentage:3.0f}% |{bar:20}| {desc}, {elapsed}, {remaining} to go{postfix}",
        desc=f"0/{len(seconds)} jobs",
        mininterval=0.5 if sys.stderr.isatty() else 15,
        miniters=0,
        smoothing=0,
        disable=not seconds,
    ) as bar:
        while snakemake.poll() is None and not (notes / files.REFUSED).exists():
            with suppress(subprocess.TimeoutExpired):
                snakemake.wait(0.5)
            with suppress(FileNotFoundError), (notes / "progress").open("rb") as finished:
                finished.seek(bytes_read)
                for line in (line for line in finished if line.endswith(b"\n")):
                    bytes_read += len(line)
                    seconds_done = left.pop(line.decode(errors="replace").strip(), 0)
                    bar.n = min(bar.n + seconds_done, bar.total or 0)
            bar.set_description_str(f"{len(seconds) - len(left)}/{len(seconds)} jobs", False)
            bar.set_postfix_str("; ".join(files.what_is_awaited(notes)), refresh=False)
            bar.update(0)
