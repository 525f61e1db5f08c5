"""All our changes to Snakemake's settings.

They exist only once the graph is being built, and no flag gives these values.
"""

import os
import shlex
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError

from adaptive_features.pipeline import gpus
from adaptive_features.pipeline.jobs import client

DEFAULT_RATE_LIMIT = (100, 1)  # Snakemake's, as jobs and seconds
_LONGEST_ADDRESS = 100  # bytes, of a socket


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


def call_servers_directly(rule: Any, job_name: Callable[[Any], str]) -> None:
    """Where a rule's command is only `jobs/client.py`, do its work in Snakemake's own thread.

    A shell and a Python cost as much as a short run. Such a thread cannot be interrupted, so this
    is only for `afp`, which ends Snakemake's whole process.
    """
    in_a_shell = rule.run_func

    def run(*arguments: Any) -> None:
        _, _, params, wildcards, threads, _, log, *_ = arguments
        words = shlex.split(params.job)
        address = "/".join(words[-2:])
        if client.__file__ not in words or len(os.fsencode(address)) > _LONGEST_ADDRESS:
            in_a_shell(*arguments)
            return
        request = [str(threads), rule.name, job_name(wildcards)]
        with Path(log[0]).open("wb") as output:
            if client.status_of_job(address, request, output.fileno()):
                raise WorkflowError(f"the job has failed: see {log[0]}")

    rule.run_func = run
