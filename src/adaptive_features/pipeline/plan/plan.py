"""The plan: every file that a configuration needs, under a name keyed by what determines it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from adaptive_features import _PACKAGE
from adaptive_features.core.errors import UserError, unknown
from adaptive_features.pipeline.config.configuration import read_configuration
from adaptive_features.pipeline.config.paths import find_model, find_sources, style_sheet
from adaptive_features.pipeline.config.requests import Request
from adaptive_features.pipeline.config.schema import Configuration, FigureSettings
from adaptive_features.pipeline.keys.fingerprints import Code, code_of
from adaptive_features.pipeline.keys.source_code import remember_our_sources
from adaptive_features.pipeline.manifest import Publication
from adaptive_features.pipeline.plan.planned_experiment import PlannedExperiment
from adaptive_features.pipeline.plan.planned_figure import (
    OwnFigure,
    PlannedFigure,
    StudyFigure,
)
from adaptive_features.pipeline.plan.product import (
    Context,
    PlannedFunctions,
    PlannedNumber,
    Product,
)
from adaptive_features.pipeline.user_code.inspecting.inspection import Inspection
from adaptive_features.pipeline.workspace import INSPECTIONS
from adaptive_features.store.files import checksum
from adaptive_features.store.index import Record


class Plan:
    def __init__(self, given: Path | Configuration, root: Path | None = None) -> None:
        """Relative paths start at a file's folder, and else at the current one.

        The results folder `root` may hold what planning a user's file found last time.
        """
        self.folder = given.resolve().parent if isinstance(given, Path) else Path.cwd()
        self.configuration = chosen = (
            read_configuration(given) if isinstance(given, Path) else given
        )
        self.file = given if isinstance(given, Path) else None
        self.text = self.file.read_bytes() if self.file else chosen.model_dump_json().encode()
        self.root = root
        self.kept, self.inspections = root and root / INSPECTIONS, list[Inspection]()
        self.experiments = self._experiments([self._request(name) for name in chosen.experiments])
        self.check_size({name: each.least_jobs for name, each in self.experiments.items()})
        sheet = style_sheet(chosen.style.matplotlib, self.folder)
        context = Context(
            dict(self.experiments), cache(self._control_of), self._functions, chosen.style, sheet
        )
        self.figures: dict[str, PlannedFigure] = {}
        for name, settings in self._settings().items():
            is_own = ".py" in (settings.kind or "")
            self.figures[name] = (OwnFigure if is_own else StudyFigure)(name, settings, context)
        self.numbers = {k: PlannedNumber(k, v, context) for k, v in chosen.numbers.items()}
        self.products: list[Product] = [*self.figures.values(), *self.numbers.values()]
        self.experiments |= {
            k: v for figure in self.figures.values() for k, v in figure.experiments.items()
        }

    def _request(self, name: str) -> Request:
        settings = self.configuration.experiments[name]
        try:
            source = find_model(settings.model, self.folder)
        except UserError as error:
            raise UserError(f"experiments.{name}.model: {error}") from error
        if settings.resources.gpus and not source.file:
            raise UserError(f"experiments.{name}.resources.gpus: no built-in model uses a GPU")
        return Request(name, settings, source, self.configuration.seed)

    def _sources(self, listed: Sequence[str], where: str) -> dict[str, Path]:
        try:
            return find_sources(listed, self.folder, self.root)
        except UserError as error:
            # The description may say where to get the files.
            about = f"\n{self.configuration.about}".rstrip()
            raise UserError(f"{where}.sources: {error}{about}") from error

    def _functions(
        self, named: Mapping[str, str], where: str, listed: Sequence[str]
    ) -> PlannedFunctions:
        sources = self._sources(listed, where.rpartition(".")[0])
        planner = partial(Inspection, sources=sources, folder=self.folder, limit=0, kept=self.kept)
        return PlannedFunctions(named, where, self.folder, self.configuration.seed, planner)

    def _control_of(self, name: str) -> PlannedExperiment:
        """A wrong model for path equivalence: the sequence loss at twice the noise."""
        request = self.experiments[name].request
        settings = request.settings.model_copy(update={"losses": ("sequence",)})
        return self._experiments([replace(request, settings=settings, is_control=True)])[name]

    def _experiments(self, requests: list[Request]) -> dict[str, PlannedExperiment]:
        groups, experiments, chosen = defaultdict(list), {}, self.configuration
        for request in requests:
            groups[request.source.file, request.settings.sources].append(request)
        for (file, listed), group in groups.items():
            sources = self._sources(listed, group[0].where)
            limit = chosen.limits.jobs
            own = Inspection(group, sources, self.folder, limit, self.kept) if file else None
            self.inspections += [own] if own else []
            for request in group:
                outline = own.outline(request) if own else request.outline(limit)
                modules = outline.modules
                code = own.code(modules) if own else code_of(modules, {}, sources, ())
                experiments[request.name] = PlannedExperiment(
                    request, outline, code, chosen.block, own
                )
        return {request.name: experiments[request.name] for request in requests}

    def check_size(self, jobs: Mapping[str, int]) -> None:
        """`jobs` holds their number for each experiment."""
        if (total := sum(jobs.values())) > (limit := self.configuration.limits.jobs):
            largest = self.experiments[max(jobs, key=jobs.__getitem__)]
            raise UserError(
                f"{largest.where}: the plan has {total:,} jobs, counting each loss and parameter "
                f"point, and the limit is {limit:,}. Sweep less, or raise `block` or `limits.jobs`."
            )

    def _settings(self) -> dict[str, FigureSettings]:
        """The configured figures, and an overview of each experiment that none of them names."""
        figures = dict(self.configuration.figures)
        drawn = {name for figure in figures.values() for name in figure.names}
        for name in self.experiments:
            if name not in drawn:
                free = name
                while free in figures:
                    free += "_overview"
                figures[free] = FigureSettings.model_validate(
                    {"kind": "overview", "experiments": name}
                )
        seen: dict[str, str] = {}
        for name in figures:
            if seen.setdefault(name.casefold(), name) != name:
                raise UserError(
                    f"{name!r} and {seen[name.casefold()]!r} differ only in case: rename one"
                )
        return figures

    def keep(self) -> None:
        """Save what planning has found, for the next command. Call with the lock held."""
        functions = [each.functions for each in self.products if each.functions]
        for inspection in [*self.inspections, *(p for each in functions for p in each.inspections)]:
            with suppress(OSError):  # it only saves time, and the disk may be full
                inspection.keep()
        remember_our_sources()

    def select(
        self, names: Sequence[str]
    ) -> tuple[dict[str, PlannedFigure], dict[str, PlannedNumber]]:
        """The figures and the numbers that are named, or all of them."""
        for name in (name for name in names if name not in {*self.figures, *self.numbers}):
            raise UserError(unknown("figure", name, [*self.figures, *self.numbers]))
        figures = {
            name: self.figures[name] for name in names or self.figures if name in self.figures
        }
        return figures, {k: v for k, v in self.numbers.items() if k in names or not names}

    def publication(self, records: dict[str, Record]) -> Publication:
        template = checksum(_PACKAGE / "pipeline/report/report.html")
        return Publication(
            about=self.configuration.about,
            experiments=records,
            figures={name: figure.published for name, figure in self.figures.items()},
            numbers={name: number.paths for name, number in self.numbers.items()},
            claims={name: number.claims for name, number in self.numbers.items()},
            publisher=[Code.of_ours("pipeline.report.publish").fingerprint, template],
        )
