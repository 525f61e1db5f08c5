"""The jobs that a plan still needs, with their costs, held against the limits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model
from adaptive_features.core.user_code import describe_failure
from adaptive_features.pipeline.experiments import Sweep, Trajectory
from adaptive_features.pipeline.kinds import KINDS
from adaptive_features.pipeline.plan import FigureFiles, Plan
from adaptive_features.results.files import Store

_BYTES_PER_STEP = 120  # of one run's recorded numbers, coefficients aside


@dataclass
class Job:
    """One (experiment, n, block of seeds), one table or one figure."""

    stage: str
    label: str
    seconds: float
    memory: float
    tasks: list[dict[str, Any]]  # each makes its `outputs` from its `inputs`, or fails alone
    context: dict[str, Any]  # what the tasks share
    compiles: list[dict[str, Any]] = field(default_factory=list)  # models with kernels


class Work:
    """What is missing from `store` for the chosen figures."""

    def __init__(self, plan: Plan, store: Store, figures: Sequence[str] = ()) -> None:
        self.plan, self.store, self.figures = plan, store, plan.select(figures)
        needed = {name for figure in self.figures.values() for name in figure.experiments}
        self.experiments = [name for name in plan.sweeps if name in needed]
        self.required = list(
            dict.fromkeys(
                [each.path for name in self.experiments for each in plan.trajectories[name]]
                + [path for figure in self.figures.values() for path in figure.paths]
            )
        )
        self.missing = {path for path in self.required if not store.is_sound(path)}
        self.damaged = sorted(path for path in self.missing if store.exists(path))

        self._unclaimed = set(self.missing)  # experiments and figures may share files
        self.jobs = [job for name in self.experiments for job in self._simulations(name)]
        for name, figure in self.figures.items():
            self.jobs += self._figure_jobs(name, figure)

    def _claim(self, *paths: str) -> bool:
        unclaimed = not self._unclaimed.isdisjoint(paths)
        self._unclaimed.difference_update(paths)
        return unclaimed

    def _simulations(self, name: str) -> list[Job]:
        sweep, grouped = self.plan.sweeps[name], defaultdict(list)
        sweep.source.load()  # its checks may import the modules beside it
        for each in self.plan.trajectories[name]:
            if self._claim(each.path):
                grouped[each.cell.n, each.runs].append(each)
        jobs = []
        for (n, runs), files in grouped.items():
            seconds, memory = zip(*(self._cost(sweep, each) for each in files), strict=True)
            tasks = [each.description() | {"inputs": [], "outputs": [each.path]} for each in files]
            label = f"{sweep.source.name}-n{n}-seeds{runs[0]}-{runs[-1]}"
            job = Job("simulate", label, sum(seconds), max(memory), tasks, sweep.job_context())
            if sweep.model_class.compile is not Model.compile:
                job.compiles = [
                    {"source": job.context["source"], "model": files[0].cell.model.model_dump()}
                ]
            jobs.append(job)
        return jobs

    def _cost(self, sweep: Sweep, trajectory: Trajectory) -> tuple[float, float]:
        cell, runs = trajectory.cell, len(trajectory.runs)
        steps, where = cell.time[2] + 1, f"{sweep.where}, {cell.loss} loss, n={cell.n}"
        try:
            cell.check()
            cost = cell.model.cost(cell.loss, cell.n, steps)
        except Exception as error:  # a user's model may raise anything
            raise UserError(f"{where}: {describe_failure(error, sweep.source.file)}") from error
        coefficients = cost.coefficients * ("coefficients" in cell.save)
        size = runs * steps * (_BYTES_PER_STEP + 4 * coefficients)
        self._check_limit(where, "memory_gb", cost.memory, "Make the model or n smaller")
        self._check_limit(where, "file_gb", size, "Lower `block` or `time.points`, or save less")
        self._check_limit(where, "memory_gb", cost.memory + 3 * size, "Lower `block`")
        frozen = 2e-7 * steps * cost.coefficients * ("frozen_risk" in cell.save)
        return 0.02 + runs * (cost.seconds + frozen), cost.memory + 3 * size

    def _check_limit(self, where: str, key: str, size: float, advice: str) -> None:
        limit = getattr(self.plan.configuration.limits, key)
        if size > limit * 1e9:
            what = "a job would need" if key == "memory_gb" else "a file would take"
            raise UserError(
                f"{where}: {what} about {size / 1e9:,.1f} GB, and the limit is {limit:g} GB. "
                f"{advice}, or raise `limits.{key}`."
            )

    def _figure_jobs(self, name: str, figure: FigureFiles) -> list[Job]:
        jobs = []
        if self._claim(figure.table, figure.claims):
            files = [each for e in figure.experiments for each in self.plan.trajectories[e]]
            recorded = sum(len(each.runs) * (each.cell.time[2] + 1) for each in files)
            runs = max(self.plan.sweeps[each].settings.runs for each in figure.experiments)
            seconds, memory = 0.5 + 0.015 * len(files), 1e8 + 3 * _BYTES_PER_STEP * recorded
            if KINDS[figure.kind].compares_runs and len({each.cell.loss for each in files}) > 1:
                seconds, memory = seconds + 3e-7 * recorded * runs, memory + 2e8 + 100 * runs**2
            self._check_limit(f"figure {name}", "memory_gb", memory, "Use fewer runs or times")
            task = {
                "inputs": [each.path for each in files],
                "outputs": [figure.table, figure.claims],
            }
            jobs.append(Job("analyse", figure.kind, seconds, memory, [task], figure.analysis))
        if self._claim(*figure.pictures.values()):
            task = {"inputs": [figure.table], "outputs": list(figure.pictures.values())}
            jobs.append(Job("draw", figure.kind, 2.5, 2e8, [task], figure.drawing))
        return jobs
