"""What one job's work needs to know of the run that it belongs to."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adaptive_features.pipeline.keys import stored_code
from adaptive_features.pipeline.keys.fingerprints import Code, require_unchanged
from adaptive_features.pipeline.keys.implicit_inputs import Missed, Named
from adaptive_features.pipeline.manifest import Job, Manifest, Scheduling, SimulateJob
from adaptive_features.pipeline.user_code import checkpoints
from adaptive_features.pipeline.user_code.sandbox.folder import RunFolder, Tree
from adaptive_features.pipeline.user_code.sandbox.hooks import unguarded
from adaptive_features.pipeline.workspace import FORCED
from adaptive_features.store.files import Store, digest, run_folder

if TYPE_CHECKING:  # these load NumPy, which must wait until the job has set its threads
    from adaptive_features.pipeline.user_code.sandbox.session import Session


class Killed(Exception):
    """A child of the job was killed. A retry gets more memory, and goes on from the checkpoints."""


@dataclass
class Attempt:
    store: Store
    job: Job
    manifest: Manifest
    plan_folder: Path
    has_gpu: bool = False

    @property
    def plan_id(self) -> str:
        return self.plan_folder.name

    @property
    def code(self) -> Code:
        job = self.job
        return self.manifest.codes[job.owner] if isinstance(job, SimulateJob) else job.code

    @property
    def scheduling(self) -> Scheduling:
        return self.manifest.schedule[self.job.name]

    @property
    def is_forced(self) -> bool:
        return (self.plan_folder / FORCED).exists()

    @property
    def is_done(self) -> bool:
        """Whether this job has finished already.

        Snakemake repeats such jobs when it retries their group, or a forced run.
        """
        is_new = self.store.edition(self.job.outputs[0]) != self.scheduling.edition
        return is_new and all(map(self.store.is_sound, self.job.outputs))

    def record_failure(self, reason: str) -> None:
        with suppress(OSError):  # the failure may be that nothing can be written there
            self.store.record_failure(
                self.job.outputs[0], plan=self.plan_id, error=reason, experiment=self.job.owner
            )

    def tree(self, code: Code, named: Named | None) -> Tree:
        project = code.project
        assert project and named
        texts = stored_code.read(self.store, project, self.manifest.stored_code[digest(project)])
        return Tree(project, named, texts)

    def session(self, tree: Tree, seed: int, refuse: Callable[[str], None]) -> "Session":
        """Call in a process that ends with the user's code."""
        from adaptive_features.pipeline.user_code.sandbox.session import Session

        ours = [self.store.root / name for name in (checkpoints.FOLDER, "trajectories", ".afp")]
        return Session(tree, seed, refuse, ours)

    def working_in(
        self, session: "Session", part: str, *, goes_on: bool = False
    ) -> AbstractContextManager[Any]:
        """Work in the run's folder.

        Unless the run `goes_on`, the folder starts empty and its earlier files are set aside.
        """
        place = self.store.root / (name := run_folder(self.job.outputs[0], part))
        with unguarded():
            if not goes_on and place.exists():
                RunFolder(place, session.tree).keep_only_what_the_run_wrote()
                if place.exists():
                    self.store.set_aside(name)
        return session.working_in(place, spare=self.plan_folder / f"spare{os.getppid()}")

    def require_unchanged(self, code: Code, named: Named) -> None:
        with unguarded():
            code.require_unchanged()
            require_unchanged(named.copied | named.in_place)

    def notes_of(self, tree: Tree, missed: Missed) -> dict[str, Any]:
        """What a result's seal records about the user's code that made it."""
        return {"code": self.manifest.stored_code[digest(tree.project)], "missed": asdict(missed)}
