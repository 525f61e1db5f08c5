"""What is due: the files that the chosen figures and numbers need, and that a folder lacks."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from adaptive_features.pipeline.config.presets import presets
from adaptive_features.pipeline.keys.implicit_inputs import Missed
from adaptive_features.pipeline.manifest import (
    Job,
    Publication,
)
from adaptive_features.pipeline.plan import reasons
from adaptive_features.pipeline.plan.cutting import (
    Capacity,
    Files,
    Gap,
    Timing,
    Timings,
    runs_per_job,
)
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.pipeline.plan.planned_experiment import PlannedCell
from adaptive_features.pipeline.plan.planned_jobs import (
    TIME_MARGIN,
    bytes_of_a_run,
    check_analysis,
    check_simulation,
    jobs_of,
    seconds_of_a_run,
    simulate_job,
)
from adaptive_features.pipeline.plan.product import Product
from adaptive_features.pipeline.workspace import LAST_RUN
from adaptive_features.store.files import Store, key_of, read_json, seeds_of, with_seeds
from adaptive_features.store.index import read_index
from adaptive_features.store.outcomes import outcomes_of

_FILE_BYTES = 1e8  # unless `block` asks for more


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
        # By key, each for the experiment that wants the most seeds of it.
        self.cells, self.timings = dict[str, PlannedCell](), dict[str, Timing]()
        self._find_cells()
        self.files.add(self._cut(capacity))
        self.records = {name: self.files.holding(e.record) for name, e in plan.experiments.items()}
        paths = [path for name in self.experiments for path in self.records[name].paths]
        paths += [path for product in self.products for path in product.paths]
        self.required = list(dict.fromkeys(paths))
        # Files to make: those that are not sound, those in which a run raised, and what follows.
        self.missing = {path for path in self.required if not store.is_sound(path)}
        raised = {
            (file.path, seed)
            for name, experiment in self.experiments.items()
            if experiment.file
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
            (name, self.files.holding(each.record).paths, each.code.project)
            for name, each in plan.experiments.items()
            if each.code.project
        ]
        made_by_users += [
            (each.name, each.first_made, each.own.code.project)
            for each in plan.products
            if each.own and each.own.code.project
        ]
        causes: dict[str, None] = {}
        for name, paths, project in made_by_users:
            for path in paths:
                if appeared := Missed(**store.seal(path).get("missed", {})).appeared(project):
                    store.outdated[path] = store.edition(path)
                    causes[f"{appeared} has appeared or changed, so {name!r} is out of date"] = None
        return list(causes)

    def _find_cells(self) -> None:
        before = read_index(self.store.root).experiments
        for name, experiment in self.experiments.items():
            timings = Timings(self.store, self.files.holding(experiment.record), before.get(name))
            for cell in experiment.cells:
                timing = timings.of(cell.plain.at, seconds_of_a_run(cell))
                other = self.cells.get(key := key_of(cell.path))
                if not other or other.experiment.settings.runs < experiment.settings.runs:
                    self.cells[key], self.timings[key] = cell, timing

    def _cut(self, capacity: Capacity) -> set[str]:
        """The files for the seeds that no file holds yet."""
        configuration, cells, gaps = self.plan.configuration, [], []
        most_seconds = 60 * (configuration.execution.max_minutes or 10**9) / TIME_MARGIN - 1
        most_bytes = min(_FILE_BYTES, 1e9 * configuration.limits.file_gb)
        for key, cell in self.cells.items():
            experiment, (seconds, is_known, _) = cell.experiment, self.timings[key]
            most_runs = int(min(most_bytes / bytes_of_a_run(cell), most_seconds / seconds))
            for seeds in self.files.gaps(cell.path, experiment.settings.runs):
                cells.append(cell)
                gaps.append(Gap(seeds, seconds if is_known else None, experiment.block, most_runs))
        cut = list(zip(cells, gaps, runs_per_job(gaps, capacity), strict=True))
        counts = Counter[str]()
        for cell, gap, size in cut:
            counts[cell.experiment.name] += len(gap.seeds[::size])
        self.plan.check_size(counts)
        return {
            with_seeds(cell.path, gap.seeds[first : first + size])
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
        paths = {path for record in self.records.values() for path in record.paths}
        return paths | {path for product in self.plan.products for path in product.paths}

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
            found[name] = reasons.ingredients(settings, [each.code], each.named, folder)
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
        return list(dict.fromkeys(each.file for each in self.experiments.values()))

    @cached_property
    def jobs(self) -> list[Job]:
        """All jobs, since Snakemake may be told to run any. Some serve several figures."""
        jobs, configuration = dict[str, Job](), self.plan.configuration
        for path in (path for path in self.required if key_of(path) in self.cells):
            cell, timing = self.cells[key_of(path)], self.timings[key_of(path)]
            job = simulate_job(cell, path, self.runs_to_make(path), timing)
            jobs[job.name] = job
            if path in self.missing:
                check_simulation(job, cell, configuration)
        for product in self.products:
            for each in jobs_of(product, self.inputs_of(product), self.files):
                jobs.setdefault(each.name, each)
                if (
                    product.noun == "figure"
                    and each.stage == "analyse"
                    and each.outputs[0] in self.missing
                ):
                    check_analysis(each, product, configuration)
        return list(jobs.values())

    @cached_property
    def due(self) -> list[Job]:
        return [
            job for job in self.jobs if self.is_forced or not self.missing.isdisjoint(job.outputs)
        ]

    def check_limits(self) -> None:
        """Listing the jobs raises a `UserError` if one for a missing file is past a limit."""
        if self.missing:
            _ = self.jobs

    def runs_to_make(self, path: str) -> int:
        """Of a trajectory, if its job runs."""
        if path in self.raised and not self.is_forced:
            return self.raised[path]
        seeds, wanted = seeds_of(path), self.cells[key_of(path)].experiment.settings.runs
        is_sound = path in self.raised or path not in self.missing
        return len(range(seeds.start, min(seeds.stop, wanted)) if is_sound else seeds)
