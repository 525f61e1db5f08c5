"""The jobs behind the chosen figures: what each is told, and what it costs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Cost
from adaptive_features.store.files import Store
from adaptive_features.workflow.expansion import PlainCell
from adaptive_features.workflow.experiments import Sweep, Trajectory, description
from adaptive_features.workflow.figures import PlannedFigure
from adaptive_features.workflow.plan import Plan
from adaptive_features.workflow.surroundings import Answers

_BYTES_PER_STEP = 120  # of one run's recorded numbers, coefficients aside
TIME_MARGIN = 2  # a job must fit `execution.max_minutes` even if it is this much slower


@dataclass
class Job:
    """One trajectory file, one table or one figure."""

    stage: str
    owner: str  # its experiment or figure
    inputs: list[str]
    outputs: list[str]
    task: dict[str, Any]
    seconds: float
    memory: float


def mark_outdated(plan: Plan, store: Store) -> list[str]:
    """Tell `store` of the runs whose surroundings have changed. Returns a line on each cause."""
    causes: dict[str, None] = {}
    for sweep in (each for each in plan.sweeps.values() if each.source.file):
        for path in (each.path for each in sweep.trajectories):
            answers = Answers(**store.seal(path).get("answers", {}))
            if changed := answers.changed(str(sweep.source.file), sweep.code.search_path):
                store.outdated[path] = store.edition(path)
                causes[f"{changed} has changed, so {sweep.name!r} is out of date"] = None
    return list(causes)


class Work:
    def __init__(self, plan: Plan, store: Store, figures: Sequence[str] = ()) -> None:
        self.plan, self.store, self.figures = plan, store, plan.select(figures)
        self.sweeps = {k: v for figure in self.figures.values() for k, v in figure.sweeps.items()}
        paths = [each.path for sweep in self.sweeps.values() for each in sweep.trajectories]
        paths += [path for figure in self.figures.values() for path in figure.paths]
        self.required = list(dict.fromkeys(paths))
        self.changes, self.aside_before = mark_outdated(plan, store), store.files_set_aside()
        # Files to make: those that are not sound, those in which a run raised, and what follows.
        self.missing = {path for path in self.required if not store.is_sound(path)}
        own = (e.path for s in self.sweeps.values() if s.source.file for e in s.trajectories)
        self.raised = {path for path in own if store.seal(path).get("raised")} - self.missing
        self.missing |= self.raised
        for figure in self.figures.values():
            inputs = (each.path for sweep in figure.sweeps.values() for each in sweep.trajectories)
            if not self.missing.isdisjoint([*inputs, figure.table, figure.claims]):
                self.missing.update(figure.paths)

    @cached_property
    def jobs(self) -> list[Job]:
        """All of them, since Snakemake may be told to run any. Some serve several owners."""
        jobs = [job for sweep in self.sweeps.values() for job in self._simulations(sweep)]
        jobs += [job for figure in self.figures.values() for job in self._figure_jobs(figure)]
        return list({job.outputs[0]: job for job in reversed(jobs)}.values())[::-1]

    def check(self) -> None:
        """Raise a `UserError` if a job cannot give true numbers, or is past a limit."""
        _ = self.jobs

    def contexts(self) -> dict[str, Any]:
        """What the jobs of each experiment share."""
        return {
            name: {"source": asdict(s.source), "code": vars(s.code)}
            for name, s in self.sweeps.items()
        }

    def _simulations(self, sweep: Sweep) -> Iterator[Job]:
        costs = iter(sweep.expansion.costs)
        for each in sweep.trajectories:
            if each.runs.start == 0:
                where, cost = f"{sweep.where}, {each.cell.loss} loss, n={each.cell.n}", next(costs)
                if isinstance(cost, str):
                    raise UserError(f"{where}: {cost}")
                needs = self._needs_of_one_run(each.cell, cost)
            yield self._simulation(sweep, each, where, *needs)

    def _needs_of_one_run(self, cell: PlainCell, cost: Cost) -> tuple[float, float, float]:
        """Seconds, memory and stored bytes."""
        steps = cell.time[2] + 1
        frozen = 2e-7 * steps * cost.coefficients * ("frozen_risk" in cell.save)
        coefficients = cost.coefficients * ("coefficients" in cell.save)
        return (
            cost.seconds + frozen + 5e-3 * cell.coupled,
            cost.memory,
            steps * (_BYTES_PER_STEP + 4 * coefficients),
        )

    def _simulation(
        self, sweep: Sweep, each: Trajectory, where: str, seconds: float, memory: float, size: float
    ) -> Job:
        seconds, size = 0.15 + len(each.runs) * seconds, len(each.runs) * size
        if each.path in self.missing:
            self._limit(where, "memory_gb", memory, "Make the model or n smaller")
            self._limit(where, "file_gb", size, "Lower `block` or `time.points`, or save less")
            self._limit(where, "memory_gb", memory + 3 * size, "Lower `block`")
            self._limit_time(where, seconds, "Lower `block`")
        task = description(each.cell, each.runs)
        return Job("simulate", sweep.name, [], [each.path], task, seconds, memory + 3 * size)

    def _figure_jobs(self, figure: PlannedFigure) -> Iterator[Job]:
        files = [each for sweep in figure.sweeps.values() for each in sweep.trajectories]
        recorded = sum(len(each.runs) * (each.cell.time[2] + 1) for each in files)
        runs = max(sweep.settings.runs for sweep in figure.sweeps.values())
        seconds, memory = 0.5 + 0.015 * len(files), 1e8 + 3 * _BYTES_PER_STEP * recorded
        if len({each.cell.loss for each in files}) > 1:
            seconds, memory = seconds + 1e-5 * recorded, memory + 5e4 * runs
            if figure.study.compares_runs and any("coefficients" in e.cell.save for e in files):
                seconds, memory = seconds + 2e-7 * recorded * runs, memory + 2e8 + 100 * runs**2
        if figure.table in self.missing:
            self._limit(figure.where, "memory_gb", memory, "Use fewer runs or times")
            self._limit_time(figure.where, seconds, "Use fewer runs or times")
        inputs, tables = list(dict.fromkeys(e.path for e in files)), [figure.table, figure.claims]
        yield Job("analyse", figure.name, inputs, tables, figure.analysis, seconds, memory)
        pictures = list(figure.pictures.values())
        yield Job("draw", figure.name, [figure.table], pictures, figure.drawing, 2.5, 2e8)

    def _limit(self, where: str, key: str, size: float, advice: str) -> None:
        limit = getattr(self.plan.configuration.limits, key)
        if size > limit * 1e9:
            what = "a job would need" if key == "memory_gb" else "a file would take"
            raise UserError(
                f"{where}: {what} about {size / 1e9:,.1f} GB, and the limit is {limit:g} GB. "
                f"{advice}, or raise `limits.{key}`."
            )

    def _limit_time(self, where: str, seconds: float, advice: str) -> None:
        limit, minutes = self.plan.configuration.execution.max_minutes, TIME_MARGIN * seconds / 60
        if limit and minutes > limit:
            raise UserError(
                f"{where}: a job could take {minutes:,.1f} minutes, and the limit is {limit}. "
                f"{advice}, or raise `execution.max_minutes`."
            )
