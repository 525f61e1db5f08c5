"""One command's use of a results folder. `afp run` and plain `snakemake` both go through here.

The steps are: find the work, take the folder, start the servers, let Snakemake run, and finish.
"""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline import workspace
from adaptive_features.pipeline.engine.write_manifest import write_manifest
from adaptive_features.pipeline.jobs import services
from adaptive_features.pipeline.manifest import NUMBER, AnalyseJob, Job, Manifest
from adaptive_features.pipeline.plan.cutting import Capacity
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.report import inventory
from adaptive_features.pipeline.report.publish import is_published, publish
from adaptive_features.pipeline.slurm import orphans, queue, state_files
from adaptive_features.pipeline.user_code import checkpoints
from adaptive_features.store.files import Store, read_json, write_json

MOST_REASONS = 3  # that are given for failed jobs


class Driver:
    def __init__(
        self,
        plan: Plan,
        root: Path,
        figures: Sequence[str],
        capacity: Capacity,
        *,
        is_forced: bool = False,
    ) -> None:
        """It writes nothing yet, so that a refused plan leaves nothing behind."""
        self.plan, self.root, self.plans = plan, root, root / workspace.PLANS
        self.figures, self.capacity, self.is_forced = figures, capacity, is_forced
        self.work, self.servers = self._find_work(), ExitStack()
        self.manifest: Path | None = None
        self.runs_as_planned = False
        # Once it has finished: the unfinished jobs, why jobs have failed, and the cells in which
        # every run has raised.
        self.left, self.errors, self.broken_cells = list[Job](), list[str](), list[str]()

    def _find_work(self) -> Work:
        self.index_then = self._index_now()
        store, under_way = Store(self.root), orphans.under_way(self.plans)
        work = Work(
            self.plan,
            store,
            self.figures,
            self.capacity,
            is_forced=self.is_forced,
            under_way=under_way,
        )
        work.check_limits()
        return work

    def _index_now(self) -> int | None:
        """Every command that runs a job rewrites the index."""
        index = self.root / "index.json"
        return index.stat().st_mtime_ns if index.exists() else None

    def take_folder(self, *, waits: bool) -> ExitStack:
        """Closing the returned stack finishes the command, however that ends, and frees the folder.

        It `waits` for an earlier command's SLURM jobs, or not. If those or another command have
        made files since it planned, it finds its work anew.
        """
        with workspace.lock(self.root) as held:
            has_waited = waits and orphans.settle(self.plans, self.work.wants)
            if has_waited or self._index_now() != self.index_then:
                self.work = self._find_work()
            if not orphans.with_jobs(self.plans):  # those need their files
                workspace.clear_leftovers(self.root)
            held.callback(self._finish)
            return held.pop_all()

    def is_up_to_date(self) -> bool:
        work = self.work
        return not (work.missing or self.is_forced) and is_published(work.store, work.publication)

    def skip_snakemake(self) -> None:
        """It would take a second to find that nothing is due."""
        self.work.store.remember_checks()
        if read_json(self.root / workspace.LAST_RUN) != (now := self.work.as_last_run()):
            write_json(self.root / workspace.LAST_RUN, now)

    def start(self, *, runs_as_planned: bool) -> Path:
        """Get all ready for Snakemake, and return the manifest.

        Snakemake `runs_as_planned` if `afp` starts it with no argument of the user's.
        """
        self.manifest, self.runs_as_planned = write_manifest(self.work), runs_as_planned
        self.servers = services.start(
            self.manifest,
            self.work.due,
            loads_ahead=runs_as_planned and not self.capacity.is_cluster,
            may_fork=runs_as_planned,  # only `afp` knows that, and its libraries have one thread
        )
        return self.manifest

    @property
    def has_run_a_job(self) -> bool:
        """Snakemake's arguments may have made it a dry run, or the like."""
        return bool(self.manifest and self.manifest.with_name(state_files.PROGRESS).exists())

    def unfinished(self) -> list[Job]:
        """The jobs that were due, and have left no new, sound file."""
        assert self.manifest
        store = Store(self.root, self.work.store.outdated)
        schedule = Manifest.read(self.manifest).schedule
        return [
            job
            for job in self.work.due
            if store.edition(job.outputs[0]) == schedule[job.name].edition
            or not all(map(store.is_sound, job.outputs))
        ]

    def _finish(self) -> None:
        self.servers.close()
        self.plan.keep()
        if self.manifest:
            self.errors = queue.refusal(self.manifest.parent)
        if self.manifest and (self.runs_as_planned or self.has_run_a_job):
            self.left = self.unfinished()
            self._publish_what_is_finished()
            self.errors += self._failures(self.manifest)
            self.broken_cells = inventory.broken_cells(self.work)
        for line in [*inventory.set_aside(self.work), *inventory.warnings(self.work)]:
            print(line, file=sys.stderr, flush=True)

    def _publish_what_is_finished(self) -> None:
        store, publication = Store(self.root, self.work.store.outdated), self.work.publication
        with suppress(OSError, UserError):
            if not is_published(store, publication):
                publish(store, publication)
        checkpoints.remove_empty_folders(self.root)

    def _failures(self, manifest: Path) -> list[str]:
        """Why jobs have failed, each reason with a log."""
        store, reasons = self.work.store, dict[str, Path]()
        unmade = {path for job in self.left for path in job.outputs}
        for job in self.work.jobs:
            failure = store.failure(job.outputs[0])
            error = failure["error"] if failure.get("plan") == manifest.parent.name else None
            if error:
                unmade.update(job.outputs)
            elif self.errors or unmade.isdisjoint(job.outputs) or not unmade.isdisjoint(job.inputs):
                continue  # we have cancelled it, it is done, or it never started
            log = inventory.log_of(store, job.outputs[0]) if len(reasons) < MOST_REASONS else None
            if log and (error or log.stat().st_mtime >= manifest.stat().st_mtime):
                cause = error or "its job was killed or ran out of memory, time or disk"
                owner = "experiment" if job.stage == "simulate" else "figure"
                owner = (
                    NUMBER if isinstance(job, AnalyseJob) and job.analysis.kind == NUMBER else owner
                )
                reasons.setdefault(f"{owner} {job.owner!r}: {cause}", log)
        return [f"{why}\n  log: {log}" for why, log in reasons.items()]
