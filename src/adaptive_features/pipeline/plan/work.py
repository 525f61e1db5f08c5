"""The jobs behind the chosen figures: what each is told, and what it costs."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Cost
from adaptive_features.pipeline.config.presets import presets
from adaptive_features.pipeline.keys.missed import Missed
from adaptive_features.pipeline.manifest import (
    AnalyseJob,
    Analysis,
    DrawJob,
    Job,
    Publication,
    SimulateJob,
)
from adaptive_features.pipeline.plan import reasons
from adaptive_features.pipeline.plan.cutting import Capacity, Files, Gap, runs_per_job
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.pipeline.plan.planned_experiment import PlannedCell, PlannedExperiment
from adaptive_features.pipeline.plan.planned_figure import PlannedFigure, StudyFigure
from adaptive_features.pipeline.plan.planned_number import PlannedNumber
from adaptive_features.pipeline.plan.timing import Timing, Timings
from adaptive_features.pipeline.workspace import LAST_RUN
from adaptive_features.store.files import Store, key_of, read_json, seeds_of, with_seeds
from adaptive_features.store.index import read_index
from adaptive_features.store.outcomes import outcomes_of

_BYTES_PER_STEP = 120  # of one run's recorded numbers, coefficients aside
_FILE_BYTES = 1e8  # unless `block` asks for more
TIME_MARGIN = 2  # a job must fit `execution.max_minutes` even if it is this much slower

Product = PlannedFigure | PlannedNumber


class WantedCell(NamedTuple):
    """A cell, for the experiment that wants the most seeds of it."""

    experiment: PlannedExperiment
    planned: PlannedCell
    cost: Cost  # of one run
    timing: Timing
    file_bytes: float  # for one run
    signature: list[float]


class Work:
    def __init__(
        self,
        plan: Plan,
        store: Store,
        figures: Sequence[str] = (),
        capacity: Capacity = Capacity(),  # noqa: B008
        *,
        is_forced: bool = False,
        under_way: Iterable[str] = (),
    ) -> None:
        """Raises a `UserError` if a cell cannot give true numbers.

        An earlier command's jobs are still making the files that are `under_way`.
        """
        self.plan, self.store, self.is_forced = plan, store, is_forced
        self.figures, self.numbers = plan.select(figures)
        self.products: list[Product] = [*self.figures.values(), *self.numbers.values()]
        self.experiments = {
            name: each for product in self.products for name, each in product.experiments.items()
        }
        self.aside_before, self.files = store.files_set_aside(), Files(store, under_way)
        self.changes = self._mark_outdated()
        self.cells = self._wanted_cells()
        self.new_files = self._cut(capacity)
        self.files.add(self.new_files)
        self.records = {name: self.files.holding(e.record) for name, e in plan.experiments.items()}
        paths = [path for name in self.experiments for path in self.records[name].paths]
        paths += [path for product in self.products for path in product.paths]
        self.required = list(dict.fromkeys(paths))
        # Files to make: those that are not sound, those in which a run raised, and what follows.
        self.missing = {path for path in self.required if not store.is_sound(path)}
        raised = {
            (file.path, seed)
            for name, experiment in self.experiments.items()
            if experiment.program.file
            for file, seed, outcome in outcomes_of(store, self.records[name])
            if outcome.has_raised and file.path not in self.missing
        }
        self.raised = Counter(path for path, _ in raised)
        self.missing.update(self.raised)
        for product in self.products:
            if not self.missing.isdisjoint([*self.inputs_of(product), *product.first_made]):
                self.missing.update(product.paths)

    def _mark_outdated(self) -> list[str]:
        """Tell the store of the results whose code looked in vain for something that now exists.

        Returns the causes.
        """
        plan, store = self.plan, self.store
        made_by_users = [
            (name, self.files.holding(each.record).paths, each.program.project)
            for name, each in plan.experiments.items()
            if each.program.project
        ]
        products: list[Product] = [*plan.figures.values(), *plan.numbers.values()]
        made_by_users += [
            (each.name, each.first_made, each.own.project) for each in products if each.own
        ]
        causes: dict[str, None] = {}
        for name, paths, project in made_by_users:
            for path in paths:
                if appeared := Missed(**store.seal(path).get("missed", {})).appeared(project):
                    store.outdated[path] = store.edition(path)
                    causes[f"{appeared} has appeared or changed, so {name!r} is out of date"] = None
        return list(causes)

    def _wanted_cells(self) -> dict[str, WantedCell]:
        """By key."""
        found, before = dict[str, WantedCell](), read_index(self.store.root).experiments
        for name, experiment in self.experiments.items():
            timings = Timings(self.store, self.files.holding(experiment.record), before.get(name))
            costs, signatures = experiment.expansion.costs, iter(experiment.expansion.signatures)
            for planned, cost in zip(experiment.cells, costs, strict=False):
                if isinstance(cost, str):
                    raise UserError(f"{_where(experiment, planned)}: {cost}")
                seconds, size = _needs_of_a_run(planned, cost)
                timing = timings.of(planned.file, seconds)
                wanted = WantedCell(experiment, planned, cost, timing, size, next(signatures, []))
                other = found.get(key := key_of(planned.file.path))
                if not other or other.experiment.settings.runs < experiment.settings.runs:
                    found[key] = wanted
        return found

    def _cut(self, capacity: Capacity) -> set[str]:
        """The files for the seeds that no file holds yet."""
        configuration, cells, gaps = self.plan.configuration, [], []
        most_seconds = 60 * (configuration.execution.max_minutes or 10**9) / TIME_MARGIN - 1
        most_bytes = min(_FILE_BYTES, 1e9 * configuration.limits.file_gb)
        for cell in self.cells.values():
            experiment, (seconds, is_known, _) = cell.experiment, cell.timing
            most_runs = int(min(most_bytes / cell.file_bytes, most_seconds / seconds))
            for seeds in self.files.gaps(cell.planned.file.path, experiment.settings.runs):
                cells.append(cell)
                gaps.append(Gap(seeds, seconds if is_known else None, experiment.block, most_runs))
        cut, counts = (
            list(zip(cells, gaps, runs_per_job(gaps, capacity), strict=True)),
            Counter[str](),
        )
        for cell, gap, size in cut:
            counts[cell.experiment.name] += len(gap.seeds[::size])
        self.plan.check_size(counts)
        return {
            with_seeds(cell.planned.file.path, gap.seeds[first : first + size])
            for cell, gap, size in cut
            for first in range(0, len(gap.seeds), size)
        }

    def only(self, trajectories: list[str], store: Store) -> "Work":
        """The work of making just these files, in another folder."""
        other = Work(self.plan, store)
        other.required, other.missing = trajectories, set(trajectories)
        other.figures, other.numbers, other.products = {}, {}, []
        return other

    def inputs_of(self, product: Product) -> list[str]:
        paths = (path for name in product.experiments for path in self.records[name].paths)
        return list(dict.fromkeys(paths))

    def wants(self, trajectory: str) -> bool:
        """Whether this command would use the file, if an earlier one's job made it."""
        key, first = key_of(trajectory), seeds_of(trajectory).start
        return not self.is_forced and first < self._configured_runs.get(key, 0)

    @cached_property
    def _configured_runs(self) -> dict[str, int]:
        """By key, whichever figures are chosen."""
        records = sorted(
            (each.record for each in self.plan.experiments.values()), key=lambda r: r.runs
        )
        return {key_of(path): record.runs for record in records for path in record.paths}

    @cached_property
    def paths(self) -> set[str]:
        """All that the configuration needs, whichever figures are chosen."""
        products: list[Product] = [*self.plan.figures.values(), *self.plan.numbers.values()]
        return {path for each in (*self.records.values(), *products) for path in each.paths}  # type: ignore[attr-defined]

    @cached_property
    def publication(self) -> Publication:
        return self.plan.publication(self.records)

    @cached_property
    def ingredients(self) -> dict[str, reasons.Ingredients]:
        """What goes into the keys of each chosen experiment, figure and number."""
        found, folder = {}, self.plan.folder
        for name, each in self.experiments.items():
            settings = each.settings.model_dump(exclude={"block", "resources", "sources"})
            settings["seed"] = each.request.seed
            found[name] = reasons.ingredients(settings, [each.program.code], each.named, folder)
        for product in self.products:
            own = [product.own] if product.own else []
            codes, named = [*product.codes, *(o.code for o in own)], [o.named for o in own]
            found[product.where] = reasons.ingredients(product.settings, codes, named, folder)
        return found

    def as_last_run(self) -> dict[str, Any]:
        """What the results folder remembers of this command."""
        file, earlier = self.plan.file, read_json(self.store.root / LAST_RUN).get("ingredients", {})
        is_own = file and file.resolve() not in presets().values()
        return {
            "paths": sorted(self.paths),
            "own_configuration": os.path.relpath(file) if file and is_own else None,
            "ingredients": earlier | self.ingredients,
        }

    @cached_property
    def own_files(self) -> list[str | None]:
        return list(dict.fromkeys(each.program.file for each in self.experiments.values()))

    @cached_property
    def jobs(self) -> list[Job]:
        """All jobs, since Snakemake may be told to run any. Some serve several figures."""
        jobs: list[Job] = [
            self.simulation(path) for path in self.required if key_of(path) in self.cells
        ]
        for figure in self.figures.values():
            jobs += self._figure_jobs(figure)
        jobs += map(self._number_job, self.numbers.values())
        distinct: dict[str, Job] = {}
        for job in jobs:
            distinct.setdefault(job.name, job)
        return list(distinct.values())

    @cached_property
    def due(self) -> list[Job]:
        return [
            job for job in self.jobs if self.is_forced or not self.missing.isdisjoint(job.outputs)
        ]

    def check(self) -> None:
        """Raise a `UserError` if a job is past a limit."""
        _ = self.jobs

    def runs_to_make(self, path: str) -> int:
        """Of a trajectory, if its job runs."""
        if path in self.raised and not self.is_forced:
            return self.raised[path]
        seeds, wanted = seeds_of(path), self.cells[key_of(path)].experiment.settings.runs
        is_sound = path in self.raised or path not in self.missing
        return len(range(seeds.start, min(seeds.stop, wanted)) if is_sound else seeds)

    def simulation(self, path: str) -> SimulateJob:
        experiment, planned, cost, timing, file_bytes, signature = self.cells[key_of(path)]
        seconds = 0.05 + self.runs_to_make(path) * timing.seconds
        size, where = len(seeds_of(path)) * file_bytes, _where(experiment, planned)
        memory = cost.memory + 3 * size
        stated = experiment.settings.resources  # which replace our estimates
        if path in self.missing:
            fewer = "Lower `block`" if experiment.stated_block else "Make the run smaller"
            if not stated.memory_gb:
                self._limit(where, "memory_gb", cost.memory, "Make the model or n smaller")
            self._limit(where, "file_gb", size, "Lower `block` or `time.points`, or save less")
            if not stated.memory_gb:
                self._limit(where, "memory_gb", memory, fewer)
            if stated.minutes:
                self._limit_time(
                    where, 60 * stated.minutes / TIME_MARGIN, "Lower `resources.minutes`"
                )
            else:
                self._limit_time(where, seconds, fewer)
        return SimulateJob(
            owner=experiment.name,
            inputs=[],
            outputs=[path],
            seconds=seconds,
            memory=memory,
            cell=planned.cell,
            runs=experiment.settings.runs,
            is_timed=timing.is_known,
            named=planned.named,
            signature=signature,
        )

    def _with_files(self, analysis: Analysis) -> Analysis:
        records, controls = (
            {name: self.files.holding(record) for name, record in planned.items()}
            for planned in (analysis.records, analysis.controls)
        )
        return replace(analysis, records=records, controls=controls)

    def _figure_jobs(self, figure: PlannedFigure) -> Iterator[Job]:
        cells = [each.cell for e in figure.experiments.values() for each in e.cells]
        recorded, inputs = _recorded_times(figure), self.inputs_of(figure)
        runs = max(each.settings.runs for each in figure.experiments.values())
        seconds, memory = 0.5 + 0.015 * len(inputs), 1e8 + 3 * _BYTES_PER_STEP * recorded
        own, pictures = figure.own, list(figure.pictures.values())
        drawing = partial(
            DrawJob, owner=figure.name, outputs=pictures, layout=figure.layout, code=figure.code
        )
        if not isinstance(figure, StudyFigure):
            yield drawing(
                inputs=inputs,
                seconds=seconds + 2.5,
                memory=memory,
                quantities={},
                own=own,
                records={name: self.records[name] for name in figure.records},
                reads_coefficients=figure.reads_coefficients,
                further=figure.further,
            )
            return
        if len({cell.loss for cell in cells}) > 1:
            seconds, memory = seconds + 1e-5 * recorded, memory + 5e4 * runs
            has_predictors = any("coefficients" in cell.save for cell in cells)
            if figure.study.look.compares_runs and has_predictors:
                seconds, memory = seconds + 2e-7 * recorded * runs, memory + 2e8 + 100 * runs**2
        if figure.tables[0] in self.missing:
            self._limit(figure.where, "memory_gb", memory, "Use fewer runs or times")
            self._limit_time(figure.where, seconds, "Use fewer runs or times")
        yield AnalyseJob(
            owner=figure.name,
            inputs=inputs,
            outputs=figure.tables,
            seconds=seconds,
            memory=memory,
            analysis=self._with_files(figure.analysis),
            code=figure.analysis_code,
            own=own,
        )
        yield drawing(
            inputs=figure.tables[:1], seconds=2.5, memory=2e8, quantities=figure.quantities
        )

    def _number_job(self, number: PlannedNumber) -> AnalyseJob:
        recorded, inputs = _recorded_times(number), self.inputs_of(number)
        return AnalyseJob(
            owner=number.name,
            inputs=inputs,
            outputs=number.tables,
            seconds=10 + 0.015 * len(inputs) + 2e-5 * recorded,
            memory=1e8 + 5 * _BYTES_PER_STEP * recorded,
            analysis=self._with_files(number.analysis),
            code=number.code,
            own=number.own,
        )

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


def _where(experiment: PlannedExperiment, planned: PlannedCell) -> str:
    cell = planned.cell
    return experiment.where + (f", {cell.loss} loss, n={cell.n}" if cell.n else "")


def _needs_of_a_run(planned: PlannedCell, cost: Cost) -> tuple[float, float]:
    """Its seconds, and its bytes in a file."""
    cell = planned.cell
    steps, seconds, size = cell.time.points + 1, cost.seconds, _BYTES_PER_STEP
    if "frozen_risk" in cell.save:
        seconds += 2e-7 * steps * cost.coefficients
    if cell.coupled:
        seconds += 5e-3
    if "coefficients" in cell.save:
        size += 4 * cost.coefficients
    return seconds, steps * size


def _recorded_times(product: Product) -> int:
    """Over all of its runs."""
    return sum(
        experiment.settings.runs * (each.cell.time.points + 1)
        for experiment in product.experiments.values()
        for each in experiment.cells
    )
