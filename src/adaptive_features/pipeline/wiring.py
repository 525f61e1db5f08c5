"""What the Snakefile sees of a frozen plan."""

import json
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from adaptive_features.core.errors import UserError

# Names the frozen plan. SLURM jobs inherit it, so they never read the configuration again.
PLAN_VARIABLE = "AFP_PLAN"
_held_locks: list[IO[str]] = []


class Wiring:
    def __init__(
        self, settings: Mapping[str, Any], files: Sequence[Path], *, in_conda: bool
    ) -> None:
        """`settings` and `files` are Snakemake's --config and --configfile."""
        if PLAN_VARIABLE not in os.environ:
            try:
                os.environ[PLAN_VARIABLE] = str(_plan_for_plain_snakemake(settings, files))
            except UserError as error:
                sys.exit(f"error: {error}")
        file = Path(os.environ[PLAN_VARIABLE])
        frozen = json.loads(file.read_bytes())
        self.batches, self.threads, self.slurm = (
            frozen[k] for k in ("batches", "threads", "slurm")
        )
        root = Path(os.path.relpath(file.parents[3]))
        self.run, self.logs = str(root / frozen["run"]), str(root / "logs")
        self.targets = [self.receipt("publish") if self.batches else str(root / "index.json")]
        python = self._conda_python(file.parent) if in_conda else shlex.quote(sys.executable)
        self.worker = f"{python} -P -m adaptive_features.pipeline.worker"

    @staticmethod
    def _conda_python(run: Path) -> str:
        """The environment's Python, which gets this package and none of its neighbours."""
        link = run / "lib/adaptive_features"
        if not link.exists():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(Path(__file__).resolve().parents[1])
        return f"PYTHONPATH={shlex.quote(str(link.parent))} python"

    def receipt(self, batch: str) -> str:
        return f"{self.run}/{batch}.done"

    def log(self, batch: str) -> str:
        return f"{self.logs}/{batch}.log"

    def needs(self, wildcards: Any) -> list[str]:
        return [self.receipt(batch) for batch in self.batches[wildcards.batch]["needs"]]

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return self.batches[wildcards.batch]["mem_mb"] * 2 ** (attempt - 1)

    def minutes(self, wildcards: Any, attempt: int) -> int:
        return self.batches[wildcards.batch]["minutes"] * 2 ** (attempt - 1)


def _plan_for_plain_snakemake(settings: Mapping[str, Any], files: Sequence[Path]) -> Path:
    # Imported here, because jobs on a cluster read the Snakefile too and need none of it.
    from adaptive_features.pipeline import batches, configuration, jobs, plan, workspace
    from adaptive_features.results.files import Store

    known = ("preset", "out", "figures")
    for key in settings.keys() - known:
        raise UserError(f"--config: {configuration.unknown('key', key, known)}")
    if len(files) + ("preset" in settings) > 1:
        raise UserError("a configuration stands alone: give one --configfile or one preset")
    root = Path(str(settings.get("out", "results"))).resolve()
    planned = plan.Plan(Path(files[0]) if files else plan.preset_file(settings.get("preset")))
    figures = str(settings["figures"]).split(",") if "figures" in settings else []
    _held_locks.append(workspace.lock(root))
    workspace.clear_leftovers(root)
    return batches.freeze(jobs.Work(planned, Store(root), figures))
