"""Check a configured figure against its study or its file, and name the files that it needs."""

import itertools
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from adaptive_features import _PACKAGE
from adaptive_features.core.errors import UserError, unknown
from adaptive_features.core.quantities import by_name
from adaptive_features.core.validation import validate
from adaptive_features.figures.layout import Layout
from adaptive_features.pipeline.config.schema import NO_ROLE, FigureSettings
from adaptive_features.pipeline.keys.fingerprints import OURS, Code, with_imports
from adaptive_features.pipeline.manifest import Analysis, PublishedFigure
from adaptive_features.pipeline.plan.product import Context, PlannedFunctions, Product
from adaptive_features.store.files import digest
from adaptive_features.studies import kinds
from adaptive_features.studies.common.labels import SHARED, check_mathematics
from adaptive_features.studies.study import BOTH, Look, Plate, Study


class PlannedFigure(Product):
    """What a study's figure and a user's own have in common."""

    pictures: dict[str, str]
    layout: Layout
    published: PublishedFigure
    reads_coefficients = False
    further: str | None = None  # holds the other files that a user's own figure writes

    def __init__(self, name: str, settings: FigureSettings, context: Context) -> None:
        super().__init__(name, "figure", settings.names, "experiments", context)
        self.settings = settings.model_dump() | {"style": context.style.model_dump()}

    @property
    def paths(self) -> list[str]:
        return [*self.tables, *self.pictures.values(), *filter(None, [self.further])]

    @property
    def copies(self) -> dict[str, str]:
        formats = self.context.style.formats
        copies = {f"tables/{self.name}.csv": table for table in self.tables[:1]}
        return copies | {f"figures/{self.name}.{each}": self.pictures[each] for each in formats}

    def _name_pictures(self, kind: str, key: str) -> None:
        formats = sorted({"png", *self.context.style.formats})  # the report needs a PNG
        self.pictures = {suffix: f"cache/figures/{kind}_{key}.{suffix}" for suffix in formats}

    def _layout(self, look: Look) -> Layout:
        style, plate = self.context.style, look.plate or Plate("")
        return Layout(
            columns=look.columns,
            width=plate.width * style.width,
            panel_height=plate.height * style.panel_height,
            font_size=style.font_size,
            dpi=style.dpi,
            shares_y=plate.shares_y,
            has_footer=style.footer and look.plate is None,
            style_sheet=self.context.style_sheet,
            is_one_chart=look.is_one_chart,
        )

    def _published(self, caption: str, look: Look) -> PublishedFigure:
        table, claims = self.tables or (None, None)
        return PublishedFigure(
            experiments=list(self.experiments),
            caption=caption,
            title=str(self.settings.get("title") or look.plate.title) if look.plate else "",
            png=self.pictures["png"],
            table=table,
            claims=claims,
            paths=self.paths,
            copies=self.copies,
            further=self.further,
            is_diagnostic=look.is_diagnostic,
        )


class OwnFigure(PlannedFigure):
    """Drawn by the function `draw` in a user's file, from the runs themselves."""

    def __init__(self, name: str, settings: FigureSettings, context: Context) -> None:
        super().__init__(name, settings, context)
        options = dict(settings.model_extra or {})
        self.reads_coefficients = options.pop("coefficients", False)
        if not isinstance(self.reads_coefficients, bool):
            raise UserError(f"{self.where}.coefficients: it must be true or false")
        for key in options:
            problem = unknown("key", key, [*FigureSettings.model_fields, "coefficients"])
            raise UserError(f"{self.where}.{key}: for a figure of your own, {problem}")
        given = str(settings.kind)
        named = {"draw": f"{given}:draw" if given.endswith(".py") else given}
        self.functions = context.functions(named, f"{self.where}.kind", settings.sources)
        if not (arguments := self.functions.arguments["draw"]) or sum(arguments.values()) > 1:
            raise UserError(f"{self.where}.kind: write it as `def draw(experiments)`")
        self.tables, self.layout = [], self._layout(Look())
        self.code = Code.of_ours("figures.own_figure", "store.reading")
        code = [self.functions.fingerprint, self.code.fingerprint, self.reads_coefficients]
        self._name_pictures("own", digest([list(self.records.items()), self.layout, code]))
        self.further = str(Path(self.pictures["png"]).with_suffix(".zip"))
        self.published = self._published(f"Drawn by {Path(given).name}.", Look())


class StudyFigure(PlannedFigure):
    def __init__(self, name: str, settings: FigureSettings, context: Context) -> None:
        if (kind := settings.kind or name) not in kinds():
            problem = unknown("kind of figure", kind, [*kinds(), "FILE.py"])
            raise UserError(f"figures.{name}.kind: {problem}")
        super().__init__(name, settings, context)
        self.study = Study(kind)
        roles, options = self._roles(settings.experiments), self._options(settings)
        self._check(roles, options)
        if theories := options.pop("theory", None):
            self.functions = context.functions(theories, f"{self.where}.theory", settings.sources)
            self._check_theories(self.functions, options["x"])
        elif settings.sources:
            raise UserError(
                f"{self.where}.sources: only a theory, or a figure of your own, reads files"
            )

        compared = (roles[role] for role, needs in self.study.roles.items() if needs.losses == BOTH)
        controls = {
            name: context.control_of(name)
            for name in itertools.chain(*compared)
            if self.study.needs_controls
        }
        records = {name: each.record for name, each in controls.items()}
        self.analysis = Analysis(kind, roles, options, self.records, self._titles(), records)
        self.experiments |= {control.name: control for control in controls.values()}
        self.analysis_code = self._analysis_code()
        code = [self.analysis_code.fingerprint, self.functions and self.functions.fingerprint]
        stem = f"cache/tables/{kind}_{digest([self.analysis, code])}"
        self.tables = [f"{stem}.csv", f"{stem}.json"]

        look = self.study.look
        self.quantities, self.layout = SHARED | by_name(*look.axes), self._layout(look)
        self.code = Code.of_ours("figures.page")
        self._name_pictures(
            kind, digest([stem, self.quantities, self.layout, self.code.fingerprint])
        )
        self.published = self._published(self.study.caption, look)

    @property
    def codes(self) -> list[Code]:
        return [self.code, self.analysis_code]

    def _check_theories(self, theories: PlannedFunctions, x: str) -> None:
        for outline in (experiment.outline for experiment in self.experiments.values()):
            parameters = type(outline.models[0]).model_fields
            known = dict.fromkeys(
                [
                    *["n"] * ("loss" in outline.grid),
                    "time",
                    *parameters,
                    *outline.grid,
                    *outline.following,
                    x,
                ]
            )
            for label, arguments in theories.arguments.items():
                for name in (name for name in arguments if arguments[name] and name not in known):
                    problem = unknown("argument", name, known)
                    raise UserError(f"{self.where}.theory.{label}: for {outline.name!r}, {problem}")

    def _analysis_code(self) -> Code:
        code = Code.of(with_imports([self.study.module.__name__, f"{OURS}.studies.analysis"]))
        # A study also runs our models' code, for their L2 geometry and their theory.
        files = dict(code.files)
        for experiment in self.experiments.values():
            files |= experiment.code.files
        ours = {name: each for name, each in files.items() if Path(name).is_relative_to(_PACKAGE)}
        return Code(code.fingerprint, ours)

    def _roles(self, given: Mapping[str, tuple[str, ...]]) -> dict[str, list[str]]:
        roles = self.study.roles
        if NO_ROLE in given and len(roles) > 1:
            example = ", ".join(f"{role}: …" for role in roles)
            raise UserError(
                f"{self.where}.experiments: {self.study.kind} gives its experiments roles. Name "
                f"them, as in `experiments: {{{example}}}`"
            )
        if NO_ROLE in given:
            return {role: list(given[NO_ROLE]) for role in roles}
        for role in given.keys() - roles.keys():
            raise UserError(f"{self.where}.experiments: {unknown('role', role, roles)}")
        return {role: list(given.get(role, ())) for role in roles}

    def _options(self, settings: FigureSettings) -> dict[str, Any]:
        given = {k: v for k, v in (settings.model_extra or {}).items() if v is not None}
        known = self.study.options.model_fields
        for key in given.keys() - known.keys():
            problem = unknown("key", key, ["kind", "experiments", *known])
            raise UserError(f"{self.where}.{key}: for {self.study.kind}, {problem}")
        return dict(validate(self.study.options, given, [self.where]))

    def _check(self, roles: Mapping[str, list[str]], options: Mapping[str, Any]) -> None:
        outlines = {
            role: [self.experiments[name].outline for name in names]
            for role, names in roles.items()
        }
        for role, found in outlines.items():
            for outline in found:
                if "loss" not in outline.grid and not self.study.look.is_one_chart:
                    raise UserError(
                        f"{self.where}.experiments: {self.study.kind} needs FEM, and the loop of "
                        f"{outline.name!r} has no data"
                    )
                if lacks := " and ".join(self.study.roles[role].lacks(outline)):
                    named = f" in the role `{role}`" if len(roles) > 1 else ""
                    raise UserError(
                        f"{self.where}.experiments: for {self.study.kind}, {outline.name!r}{named} "
                        f"needs {lacks}"
                    )
        try:
            check_mathematics(options.get("title"))
            self.study.check(**outlines, **options)
        except UserError as error:
            raise UserError(f"{self.where}: {error}") from error

    def _titles(self) -> dict[str, str]:
        """A panel's title is the model's name where that tells the experiments apart."""
        uses, titles = Counter(each.outline.ancestor for each in self.experiments.values()), {}
        for name, each in self.experiments.items():
            by_model = not each.file and uses[each.outline.ancestor] == 1
            titles[name] = (each.outline.model if by_model else name).replace("_", " ")
        return titles
