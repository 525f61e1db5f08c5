"""Run one job: `python -m THIS MANIFEST THREADS STAGE NAME`.

Each stage imports its libraries when it starts: after the thread counts are set, and only the
ones that it needs.
"""

import gc
import os
import platform
import resource
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path

from adaptive_features.core.errors import UserError, describe_failure
from adaptive_features.installed import search_path_here
from adaptive_features.pipeline import gpus
from adaptive_features.pipeline.job_context import Attempt, Killed
from adaptive_features.pipeline.jobs.threads import use_threads
from adaptive_features.pipeline.keys.secret import signature
from adaptive_features.pipeline.manifest import (
    SUMMARY,
    AnalyseJob,
    DrawJob,
    Job,
    Manifest,
    SimulateJob,
)
from adaptive_features.pipeline.report import numbers
from adaptive_features.pipeline.slurm.state_files import PROGRESS, await_files
from adaptive_features.pipeline.user_code import checkpoints, guardian
from adaptive_features.pipeline.workspace import FORCED, KERNELS, LAST_RUN, REPORTS
from adaptive_features.simulation.kernels import load_kernels, users_folder
from adaptive_features.store.files import DamagedFile, Store
from adaptive_features.store.index import begin_index
from adaptive_features.studies import study_file


class JobRunner:
    def __init__(self, file: Path, threads: int) -> None:
        self.file, self.manifest = file, Manifest.read(file)
        self.store = Store(file.parents[3], self.manifest.outdated)
        self.with_kernels = set[str]()  # the models whose kernels are loaded
        gc.set_threshold(50_000)  # the default costs a tenth of importing and drawing
        os.chdir(self.store.root)
        sys.path[:] = search_path_here(self.manifest.search_path)
        use_threads(threads)
        os.environ |= {
            # Files are never changed in place, and HDF5's locks fail on some network file systems.
            "HDF5_USE_FILE_LOCKING": "FALSE",
            "MPLBACKEND": "agg",
        }

    def warm_up(self, name: str) -> bool:
        """Load what this job and its like need. Returns whether it is still safe to fork."""
        job = self.manifest.jobs.get(name)
        is_own = isinstance(job, SimulateJob) and self.manifest.own_files(job)
        with suppress(Exception):  # the job meets the same error, and reports it
            if isinstance(job, SimulateJob) and is_own:
                gpus.claim(0, job.owner, self.file.parent)
                self._load_model(self._attempt(job), job, self._due_beside(job))
            elif job:
                self._load_for(job)
            else:
                import_module("adaptive_features.pipeline.report.publish")
                if name == SUMMARY:
                    import_module("adaptive_features.pipeline.report.report").template()
        if not is_own:
            return True
        from adaptive_features.pipeline.user_code.sandbox.warming import can_fork

        return can_fork()

    def _load_for(self, job: Job) -> None:
        if isinstance(job, DrawJob):
            from adaptive_features.pipeline.jobs.draw import page

            page.load_fonts(*(Path(name).suffix[1:] for name in job.outputs))
            return
        if isinstance(job, AnalyseJob):
            from adaptive_features.store.datasets import load_libraries
            from adaptive_features.studies.study import Study

            load_libraries()
            import_module("scipy.special")
            import_module("adaptive_features.pipeline.jobs.draw")  # which takes longer than a table
            import_module("adaptive_features.pipeline.jobs.analyse")
            Study(job.analysis.kind)
            return
        from adaptive_features.models import ModelSource
        from adaptive_features.store.blocks import library_versions

        library_versions()
        import_module("scipy.integrate")
        import_module("adaptive_features.pipeline.trajectories")
        ModelSource(job.model).load()
        if self._mark_of_kernels(job.model).exists():
            self._load_kernels(job.model)

    def _due_beside(self, job: SimulateJob) -> Iterator[SimulateJob]:
        """The jobs that its warm process will serve. Within a SLURM job, that is not known."""
        manifest, server = self.manifest, self.manifest.server_of(job.name)
        for name, each in {} if "SLURM_JOB_ID" in os.environ else manifest.jobs.items():
            is_alike = manifest.schedule[name].is_due and manifest.server_of(name) == server
            if is_alike and isinstance(each, SimulateJob):
                yield each

    def _load_model(
        self, attempt: Attempt, job: SimulateJob, expected: Iterable[SimulateJob] = ()
    ) -> None:
        """The libraries of a user's model, and never the model itself."""
        from adaptive_features.pipeline.user_code.running import own_simulation

        own_simulation.warm_up(attempt, job, expected)
        self._load_kernels(job.ancestor)

    def _mark_of_kernels(self, model: str) -> Path:
        """numba compiles for each kind of processor, so it holds for one machine."""
        return self.file.with_name(f"compiled-{model}-{platform.node()}")

    def _load_kernels(self, name: str) -> None:
        from adaptive_features.models import ModelSource, built_in_modules

        if name in self.with_kernels or name not in built_in_modules():
            return
        if (model := ModelSource(name).load()).has_kernels():
            load_kernels(model, self.kernel_folder, self._mark_of_kernels(name))
        self.with_kernels.add(name)

    @cached_property
    def kernel_folder(self) -> Path:
        """A cluster's nodes keep theirs with the results, since home folders are small there."""
        shared = None if "SLURM_JOB_ID" in os.environ else users_folder(self.manifest.kernels)
        # Signed, since numba unpickles what it finds there.
        name = signature(self.manifest.kernels.encode())[:16]
        return shared or self.store.root / KERNELS / name / platform.node()

    def compile_ahead(self) -> None:
        for model in self.manifest.to_compile:
            self._load_kernels(model)

    def _attempt(self, job: Job) -> Attempt:
        return Attempt(self.store, job, self.manifest, self.file.parent)

    def _work(self, attempt: Attempt) -> None:
        job, scheduling = attempt.job, attempt.scheduling
        attempt.has_gpu = gpus.claim(
            scheduling.gpus, job.owner, self.file.parent, is_optional=scheduling.gpu_is_optional
        )
        if isinstance(job, AnalyseJob):
            from adaptive_features.pipeline.jobs.analyse import make_table

            make_table(attempt, job)
        elif isinstance(job, DrawJob):
            from adaptive_features.pipeline.jobs.draw import make_pictures

            make_pictures(attempt, job)
        elif self.manifest.own_files(job):
            from adaptive_features.pipeline.user_code.running.own_simulation import simulate

            self._load_model(attempt, job)
            simulate(attempt, job)
        else:
            from adaptive_features.pipeline.trajectories import make_trajectory

            self._load_kernels(job.model)
            make_trajectory(attempt, job)

    def publish(self, name: str) -> None:
        from adaptive_features.pipeline.report.publish import PublishedFiles

        cached = self.manifest.copies[name]
        await_files(lambda: self.store.is_sound(cached))
        PublishedFiles(self.store).put(name, self.store.verified(cached).read_bytes())

    def summarise(self, _: str) -> None:
        from adaptive_features.pipeline.report.publish import publish

        publish(self.store, self.manifest.publication)
        for name in REPORTS:  # even one whose bytes have stayed
            (self.store.root / name).touch()

    def _make(self, job: Job) -> None:
        attempt = self._attempt(job)
        if attempt.is_done:
            return
        if (failure := self.store.failure(job.outputs[0])).get("plan") == attempt.plan_id:
            sys.exit(f"Not tried again: {failure['error']}")
        try:
            await_files(lambda: all(map(self.store.is_sound, job.inputs)))
            self._work(attempt)
        except (MemoryError, Killed):  # a retry gets more memory
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, DamagedFile) and self.store.exists(error.name):
                self.store.set_aside(error.name)
            files = self.manifest.own_files(job)
            if isinstance(job, AnalyseJob) and not files and not isinstance(error, UserError):
                files = [str(study_file(job.analysis.kind))]  # for whoever is writing a study
            attempt.record_failure(describe_failure(error, *files))
            raise

    def _become_last_run(self) -> None:
        (self.store.root / LAST_RUN).parent.mkdir(exist_ok=True)
        try:
            self.file.with_name(Path(LAST_RUN).name).replace(self.store.root / LAST_RUN)
        except FileNotFoundError:  # another job was first
            return
        begin_index(self.store, self.manifest.publication.experiments)
        numbers.withdraw(self.store)
        # Even if this run ends before their jobs start, the next must not go on from these.
        if self.file.with_name(FORCED).exists():
            jobs = (job for job in self.manifest.jobs.values() if isinstance(job, SimulateJob))
            wanted = {job.key: job.runs for job in jobs}
            for key in wanted.keys() & checkpoints.keys(self.store.root):
                for file, header in checkpoints.headers(self.store.root, key).items():
                    if header.plan != self.file.parent.name and int(file.stem) < wanted[key]:
                        file.unlink(missing_ok=True)

    def run(self, stage: str, name: str) -> int:
        """The exit status."""
        before, _ = _usage()
        try:
            self._become_last_run()
            with self.file.with_name(PROGRESS).open("a", buffering=1) as progress:
                if stage in ("publish", "summarise"):
                    getattr(self, stage)(name)
                else:
                    self._make(self.manifest.jobs[name])
                    print(name, file=progress)
        except BaseException:
            traceback.print_exc()
            return 1
        finally:
            seconds, megabytes = _usage()
            sys.stderr.flush()
            print(f"{seconds - before:.2f} CPU s, {megabytes:.0f} MB at the peak", flush=True)
        return 0


def _usage() -> tuple[float, float]:
    """CPU seconds and peak megabytes so far, of this process and its children."""
    usages = list(map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)))
    seconds = sum(each.ru_utime + each.ru_stime for each in usages)
    peak = max(each.ru_maxrss for each in usages)
    return seconds, peak / (1e6 if platform.system() == "Darwin" else 1e3)


if __name__ == "__main__":
    file, threads, stage, name = sys.argv[1:]
    guardian.detach_from_terminal()
    guardian.exit_soon(JobRunner(Path(file), int(threads)).run(stage, name))
