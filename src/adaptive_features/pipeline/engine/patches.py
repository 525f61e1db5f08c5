"""All our changes to Snakemake's settings.

They exist only once the graph is being built, and no flag gives these values.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from adaptive_features.pipeline import gpus

DEFAULT_RATE_LIMIT = (100, 1)  # Snakemake's, as jobs and seconds


def apply(workflow: Any, outputs: Collection[Path], most_gpus: int) -> None:
    _keep_no_backups(workflow.persistence, outputs)
    if any(name.startswith("pack") for name in workflow.group_settings.group_components):
        # Set here, since a user's --resources would replace those of the profile.
        workflow.register_resource("turn", 1)
        workflow.resource_scopes.update({"turn": "local"})
    if most_gpus and workflow.is_main_process and workflow.local_exec:
        # A job that finds too few says so itself, where Snakemake would wait for ever.
        workflow.register_resource("gpu", max(len(gpus.devices()), most_gpus))
    if not workflow.is_main_process:
        # Snakemake does not pass --keep-going on, and a group's members must not stop for one.
        workflow.execution_settings.keep_going = True
    # Under a rate limit, each finished job leaves a timer that wakes the scheduler every
    # second from then on. Some hundreds of them take a whole core.
    limit = getattr(workflow.scheduling_settings, "max_jobs_per_timespan", None)
    if limit and (limit.max_jobs, limit.timespan) == DEFAULT_RATE_LIMIT:
        workflow.scheduling_settings.max_jobs_per_timespan = None


def _keep_no_backups(persistence: Any, ours: Collection[Path]) -> None:
    """After a failure Snakemake would copy one over the live file, which is whole anyway.

    Files are still replaced in place: by `--force`, after a run has raised, and in `figures/`.
    """
    back_up, restore = persistence.backup_output, persistence.restore_output
    persistence.backup_output = lambda path: None if path in ours else back_up(path)
    # Snakemake deletes an output that it could not restore.
    persistence.restore_output = lambda path: path.exists() if path in ours else restore(path)
