"""Hold a configured figure against its study, and name the files that it needs."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import create_model

from adaptive_features import _PACKAGE
from adaptive_features.core.errors import UserError, unknown
from adaptive_features.core.quantities import SHARED, by_name
from adaptive_features.core.study import Plate, Study
from adaptive_features.core.validation import validate
from adaptive_features.store.files import digest
from adaptive_features.studies import kinds, load_study
from adaptive_features.workflow.experiments import Sweep
from adaptive_features.workflow.fingerprints import Code
from adaptive_features.workflow.schema import NO_ROLE, Figure, Section, Style


class PlannedFigure:
    def __init__(
        self,
        name: str,
        settings: Figure,
        sweeps: Mapping[str, Sweep],
        control_of: Callable[[str], Sweep],
        style: Style,
        drawer: Code,
    ) -> None:
        self.name, self.where, self.kind = name, f"figures.{name}", settings.kind or name
        if self.kind not in kinds():
            raise UserError(f"{self.where}.kind: {unknown('kind of figure', self.kind, kinds())}")
        self.study: Study = load_study(self.kind).STUDY
        for each in settings.names:
            if each not in sweeps:
                raise UserError(f"{self.where}.experiments: {unknown('experiment', each, sweeps)}")
        self.sweeps = {each: sweeps[each] for each in settings.names}
        roles, options = self._roles(settings.experiments), self._options(settings)
        self._check(roles, options)
        self.controls = {n: control_of(n) for n in self.sweeps if self.study.simulates_control}

        code = Code.of_ours(f"studies.{self.kind}", "studies.common.findings")
        self.analysis: dict[str, Any] = {"kind": self.kind, "roles": roles, "options": options}
        self.analysis["records"] = self._records()
        self.sweeps |= {control.name: control for control in self.controls.values()}
        stem = f"cache/tables/{self.kind}_{digest([self.analysis, code.fingerprint])}"
        self.table, self.claims = f"{stem}.csv", f"{stem}.json"
        # A study also runs our models' code, for their L2 geometry and their theory.
        files = code.files | {k: v for s in self.sweeps.values() for k, v in s.code.files.items()}
        ours = {name: each for name, each in files.items() if Path(name).is_relative_to(_PACKAGE)}
        self.analysis["code"] = vars(Code(code.fingerprint, ours))

        self.drawing: dict[str, Any] = {
            "quantities": SHARED | by_name(*self.study.axes),
            "layout": self._layout(style),
        }
        stem = f"cache/figures/{self.kind}_{digest([self.table, self.drawing, drawer.fingerprint])}"
        self.drawing["code"] = vars(drawer)
        # Always with a PNG, for the report.
        self.pictures = {suffix: f"{stem}.{suffix}" for suffix in sorted({"png", *style.formats})}
        self.paths = [self.table, self.claims, *self.pictures.values()]
        self.copies = {f"tables/{name}.csv": self.table}
        self.copies |= {f"figures/{name}.{each}": self.pictures[each] for each in style.formats}

    def _layout(self, style: Style) -> dict[str, Any]:
        plate = self.study.plate or Plate("")
        return style.model_dump(exclude={"formats"}) | {
            "columns": self.study.columns,
            "width": plate.width * style.width,
            "panel_height": plate.height * style.panel_height,
            "shares_y": plate.shares_y,
            "has_footer": self.study.plate is None,
        }

    def _roles(self, given: Mapping[str, tuple[str, ...]]) -> dict[str, list[str]]:
        roles = self.study.roles
        if NO_ROLE not in given:
            for role in given.keys() - roles.keys():
                raise UserError(f"{self.where}.experiments: {unknown('role', role, roles)}")
            return {role: list(given.get(role, ())) for role in roles}
        listed = [sweep.outline for sweep in self.sweeps.values()]
        taken = {k: [e.name for e in listed if role.takes(e, listed)] for k, role in roles.items()}
        # One that no role takes is held against the first, which says what it lacks.
        idle = [name for name in self.sweeps if not any(name in each for each in taken.values())]
        taken[next(iter(roles))] += idle
        return taken

    def _options(self, settings: Figure) -> dict[str, Any]:
        given = {k: v for k, v in (settings.model_extra or {}).items() if v is not None}
        for key in given.keys() - self.study.options.keys():
            choices = ["kind", "experiments", *self.study.options]
            raise UserError(f"{self.where}.{key}: for {self.kind}, {unknown('key', key, choices)}")
        fields: dict[str, Any] = {key: (self.study.options[key], ...) for key in given}
        schema = create_model("Options", __base__=Section, **fields)
        return validate(schema, given, [self.where]).model_dump()

    def _check(self, roles: Mapping[str, list[str]], options: Mapping[str, Any]) -> None:
        outlines = {role: [self.sweeps[n].outline for n in names] for role, names in roles.items()}
        for role, found in outlines.items():
            for outline in found:
                if lacks := " and ".join(self.study.roles[role].lacks(outline)):
                    named = f" in the role `{role}`" * (len(roles) > 1)
                    raise UserError(
                        f"{self.where}.experiments: for {self.kind}, {outline.name!r}{named} "
                        f"needs {lacks}"
                    )
        try:
            if self.study.check:
                self.study.check(**outlines, **options)
        except UserError as error:
            raise UserError(f"{self.where}: {error}") from error

    def _records(self) -> list[dict[str, Any]]:
        """A panel's title is the model's name where that tells the experiments apart."""
        models, records = Counter(sweep.source.name for sweep in self.sweeps.values()), []
        for name, sweep in self.sweeps.items():
            by_model = not sweep.source.file and models[sweep.source.name] == 1
            title = (sweep.source.name if by_model else name).replace("_", " ")
            records.append(sweep.record | {"name": name, "title": title})
        for name, control in self.controls.items():
            records.append(
                control.record | {"name": control.name, "title": name, "control_of": name}
            )
        return records
