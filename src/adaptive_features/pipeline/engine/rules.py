"""What the Snakefile sees: the manifest, as functions of a rule's wildcards."""

import _thread
import atexit
import os
import re
import shlex
import sys
import tempfile
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.settings.types import DeploymentMethod

from adaptive_features import _PACKAGE
from adaptive_features.core.errors import UserError
from adaptive_features.installed import CONDA, PYTHON
from adaptive_features.pipeline import gpus, workspace
from adaptive_features.pipeline.engine import patches
from adaptive_features.pipeline.engine.process import require_snakemake
from adaptive_features.pipeline.jobs import services
from adaptive_features.pipeline.manifest import SUMMARY, Manifest, Scheduling
from adaptive_features.pipeline.slurm import commands, orphans, partitions, queue, state_files
from adaptive_features.pipeline.user_code import guardian


class Rules:
    def __init__(self, workflow: Any, config: Mapping[str, Any], *, is_module: bool) -> None:
        self.workflow, self.refusal = workflow, ""  # why no job may run
        try:
            self._find_plan(config, is_module)
        except UserError as error:
            sys.exit(f"error: {error}")
        state_files.await_files(self.file.exists)
        self.manifest = manifest = Manifest.read(self.file)
        self.copies, self.slurm = manifest.copies, manifest.slurm
        self.most_gpus = max(scheduling.gpus for scheduling in manifest.schedule.values())
        pictures = next((job.outputs for job in manifest.jobs.values() if job.stage == "draw"), [])
        self.formats = [Path(path).suffix[1:] for path in pictures] or ["png"]
        # A deleted intermediate is made again only if it is a target.
        self.cached = [self.at(path) for job in manifest.jobs.values() for path in job.outputs]
        self.published = [self.at(name) for name in self.copies]
        self.published_names = "|".join(map(re.escape, self.copies)) or "no figure"
        self.in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
        self.has_begun = False
        if workflow.is_main_process:
            commands.put_scripts_in_front(self.file.parent)

    def _find_plan(self, config: Mapping[str, Any], is_module: bool) -> None:
        given = self.workflow.config_settings
        settings = config if is_module else _as_typed(given.config)
        self.by_afp = by_afp = not is_module and workspace.plan_variable("") in os.environ
        if by_afp and (given.config or given.configfiles):
            raise UserError(
                "--config and --configfile after -- would have no effect: edit the configuration, "
                "or name another with `afp run --config FILE`"
            )
        out = "" if by_afp else str(Path(str(settings.get("out", "results"))).expanduser())
        if re.search(r"[{}]", out):
            raise UserError(
                "Snakemake misreads a brace in `out`: choose another name, or use `afp run --out`"
            )
        self.prefix = f"{out}/" if out not in ("", ".") else ""
        if self.workflow.is_main_process and not by_afp:
            # Imported here, because jobs on a cluster read the Snakefile too and need none of it.
            from adaptive_features.pipeline.engine.standalone import plan_here
            from adaptive_features.pipeline.plan.cutting import Capacity

            require_snakemake()
            files = [] if is_module else given.configfiles
            resources = self.workflow.resource_settings
            capacity = Capacity(resources.nodes or resources.cores or 1, bool(resources.nodes))
            file, self.refusal = plan_here(Path(out).resolve(), settings, files, capacity)
            os.environ[workspace.plan_variable(out)] = str(file)
        self.file = Path(os.environ[workspace.plan_variable(out)])
        if by_afp and Path.cwd() != self.file.parents[3]:
            raise UserError("--directory after -- would misplace the results: use `afp run --out`")

    def at(self, path: str) -> str:
        return self.prefix + path

    def stamp(self, name: str) -> str:
        return self.at(f"{workspace.STAMPS}/{name}")

    def _scheduling(self, wildcards: Any) -> Scheduling:
        if (name := _job_name(wildcards)) not in self.manifest.schedule:
            raise UserError(f"this configuration needs no file {name}")
        return self.manifest.schedule[name]

    def inputs(self, wildcards: Any) -> list[str]:
        is_redone = self._scheduling(wildcards).is_redone
        if not self.has_begun:
            self._begin()
        inputs = [self.at(path) for path in self.manifest.jobs[_job_name(wildcards)].inputs]
        return [*inputs, self.stamp("again")] if is_redone else inputs

    def _begin(self) -> None:
        """Called when Snakemake starts to build its graph."""
        self.has_begun, workflow, forcing = True, self.workflow, self.workflow.dag_settings
        outputs = [*self.cached, *self.published, *map(self.at, workspace.REPORTS)]
        patches.apply(workflow, set(map(Path, outputs)), self.most_gpus)
        if self.by_afp and workflow.is_main_process:
            for rule in (rule for rule in workflow.rules if rule.shellcmd):
                patches.call_servers_directly(rule, _job_name)
        is_forced = bool(forcing.forceall or forcing.forcerun or forcing.forcetargets)
        if workflow.is_main_process and workflow.executor_plugin and not workflow.dryrun:
            self._prepare_for_jobs(is_forced)
        if workflow.is_main_process and is_forced:
            self.file.with_name(workspace.FORCED).touch()

    def _prepare_for_jobs(self, is_forced: bool) -> None:
        if self.refusal:
            sys.exit(f"error: {self.refusal}")
        folder = self.file.parent
        state_files.add_line(
            folder / workspace.RETRIES, str(self.workflow.execution_settings.retries)
        )
        needed = {path for job in self.manifest.jobs.values() for path in job.outputs}
        orphans.settle(folder.parent, lambda path: path in needed and not is_forced, but=folder)
        if not self.workflow.local_exec and state_files.VARIABLE in os.environ:
            partitions.write_note(folder)
            threading.Thread(target=queue.watch, args=(folder, self._end_run), daemon=True).start()

    def _end_run(self) -> None:
        print(*queue.refusal(self.file.parent), sep="\n", file=sys.stderr, flush=True)
        queue.cancel(self.file.parent)
        _thread.interrupt_main()

    def original(self, wildcards: Any) -> str:
        return self.at(self.copies[wildcards.name])

    def figure(self, wildcards: Any) -> str:
        return Path(wildcards.name).stem

    def caption(self, wildcards: Any, output: Any) -> str:
        caption = self.manifest.publication.figures[self.figure(wildcards)].caption
        return re.sub(r"([*`_|\\])", r"\\\1", caption)

    def group(self, wildcards: Any) -> str | None:
        return self._scheduling(wildcards).group

    def turn(self, wildcards: Any) -> int:
        """A resource that makes a SLURM group's jobs run one after another, so that it needs only
        one job's cores and memory.
        """
        return int(self.group(wildcards) is not None)

    def priority(self, wildcards: Any) -> int:
        return self._scheduling(wildcards).priority

    def threads(self, wildcards: Any) -> int:
        return self._scheduling(wildcards).threads

    @property
    def of_simulations(self) -> dict[str, Any]:
        """Resources that some experiment asks for. Others are left to `--default-resources`."""
        resources: dict[str, Any] = dict(self.slurm)
        if self.most_gpus:
            resources["gpu"] = lambda wildcards: self._gpus(wildcards)
            resources["gpu_model"] = lambda wildcards: (
                self._scheduling(wildcards).gpu_model if self._gpus(wildcards) else None
            )
            # Without this, SLURM could put a job's GPUs on two nodes.
            resources["nodes"] = lambda wildcards: 1 if self._gpus(wildcards) else None
        if any(scheduling.partition for scheduling in self.manifest.schedule.values()):
            resources["slurm_partition"] = lambda wildcards: self._partition(wildcards)
        return resources

    def _partition(self, wildcards: Any) -> str | None:
        default = self.workflow.resource_settings.default_resources
        other = default.get("slurm_partition").raw if default else None
        return self._scheduling(wildcards).partition or other

    def _gpus(self, wildcards: Any) -> int:
        if not (scheduling := self._scheduling(wildcards)).gpu_is_optional:
            return scheduling.gpus
        if offered := partitions.read_note(self.file.parent):
            return int(partitions.most_generous(offered, self._partition(wildcards)).has_gpus)
        return int(self.workflow.local_exec and self._has_local_gpu)

    @cached_property
    def _has_local_gpu(self) -> bool:
        return bool(gpus.devices())

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        scheduling = self._scheduling(wildcards)
        return min(scheduling.mem_mb * 2 ** (attempt - 1), scheduling.max_mem_mb)

    def minutes(self, wildcards: Any, attempt: int) -> int:
        scheduling = self._scheduling(wildcards)
        return min(scheduling.minutes * 2 ** (attempt - 1), scheduling.max_minutes)

    def command(self, wildcards: Any, output: Any) -> str:
        """The command before a job's arguments.

        Snakemake ignores changes to a parameter function that takes `output`.
        """
        job = self.manifest.jobs.get(name := _job_name(wildcards))
        client = None
        if self.workflow.is_main_process and not self.in_conda:
            client = services.client(self.file, self.manifest, name)
        elif job and self.group(wildcards) and self.workflow.local_exec and not self.in_conda:
            client = services.client(self.file, self.manifest, name, self._sockets_of_group)
        if client:
            return shlex.join(client)
        if job and self.manifest.own_files(job):
            return shlex.join(guardian.command(*self._fresh_interpreter))
        return shlex.join(self._fresh_interpreter)

    @cached_property
    def _sockets_of_group(self) -> str:
        """The members of one SLURM job share their imports, as the jobs on one machine do."""
        folder = tempfile.mkdtemp(prefix="afp-")
        jobs = list(self.manifest.jobs.values())
        atexit.register(services.start(self.file, jobs, sockets=folder).close)
        return folder

    @cached_property
    def _fresh_interpreter(self) -> list[str]:
        module = ["-P", "-m", "adaptive_features.pipeline.jobs.run_job", str(self.file)]
        if not self.in_conda:
            return [sys.executable, *module]
        # That Python gets this package, and none of its neighbours.
        link = self.file.with_name("lib") / _PACKAGE.name
        if not link.exists():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(_PACKAGE)
        return ["env", f"PYTHONPATH={link.parent}", f"{CONDA}={PYTHON}", "python", *module]


def _job_name(wildcards: Any) -> str:
    if not wildcards.get("key"):  # the last two rules have none
        return wildcards.get("name") or SUMMARY
    return f"{wildcards.get('kind') or 'seeds' + wildcards.seeds}_{wildcards.key}"


def _as_typed(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Snakemake reads `--config out=2026_01` as the number 202601."""
    typed = dict(argument.split("=", 1) for argument in sys.argv if "=" in argument)
    return {k: v if isinstance(v, str) else typed.get(k, v) for k, v in settings.items()}
