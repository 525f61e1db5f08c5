"""The plan: every file that a configuration needs, under a name keyed by what determines it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.configuration import read_configuration, unknown
from adaptive_features.pipeline.experiments import Sweep
from adaptive_features.pipeline.fingerprints import PACKAGE, fingerprint, module_file, with_imports
from adaptive_features.pipeline.kinds import KINDS
from adaptive_features.pipeline.schema import Figure
from adaptive_features.results.files import digest

# The workflow lies in the package when it is installed from a wheel, and else in the checkout.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle/Snakefile").is_file() else PACKAGE.parents[1]


def preset_file(name: str | None) -> Path:
    """A preset or, without a name, the current folder's config.yaml and else the papers'."""
    presets = {"papers": BUNDLE / "config.yaml"}
    presets |= {path.stem: path for path in sorted((BUNDLE / "workflow/presets").glob("*.yaml"))}
    if name is None:
        return Path("config.yaml") if Path("config.yaml").is_file() else presets["papers"]
    if name not in presets:
        raise UserError(unknown("preset", name, presets))
    return presets[name]


@dataclass(frozen=True)
class FigureFiles:
    kind: str
    experiments: tuple[str, ...]
    table: str
    claims: str
    pictures: dict[str, str]  # by format; always with a PNG, for the report
    analysis: dict[str, Any]  # what the two jobs are told
    drawing: dict[str, Any]

    @property
    def paths(self) -> list[str]:
        return [self.table, self.claims, *self.pictures.values()]


class Plan:
    def __init__(self, file: Path) -> None:
        self.configuration = read_configuration(file)
        self.sweeps = {
            name: Sweep(name, self.configuration, file.resolve().parent)
            for name in self.configuration.experiments
        }
        self._check_size()
        self.trajectories = {name: sweep.trajectories() for name, sweep in self.sweeps.items()}
        self.records = {
            name: sweep.record(self.trajectories[name]) for name, sweep in self.sweeps.items()
        }
        self.figures = {name: self._figure(name, each) for name, each in self._settings().items()}

    def _check_size(self) -> None:
        total, limit = (
            sum(sweep.size for sweep in self.sweeps.values()),
            self.configuration.limits.jobs,
        )
        if total > limit:
            largest = max(self.sweeps.values(), key=lambda sweep: sweep.size)
            raise UserError(
                f"{largest.where}: the plan has {total:,} jobs, counting each loss and parameter "
                f"point, and the limit is {limit:,}. Sweep less, or raise `block` or `limits.jobs`."
            )

    def _settings(self) -> dict[str, Figure]:
        """The configured figures, and an overview of each experiment that none of them names."""
        figures = dict(self.configuration.figures)
        drawn = {name for figure in figures.values() for name in figure.experiments}
        for name in self.sweeps:
            if name not in drawn:
                free = f"{name}_overview" if name in figures else name
                figures[free] = Figure(kind="overview", experiments=(name,))
        seen: dict[str, str] = {}
        for name in figures:
            if seen.setdefault(name.casefold(), name) != name:
                raise UserError(
                    f"{name!r} and {seen[name.casefold()]!r} differ only in case: rename one"
                )
        return figures

    def _figure(self, name: str, figure: Figure) -> FigureFiles:
        kind = figure.kind or name
        options = figure.model_dump(exclude={"kind", "experiments"}, exclude_none=True)
        self._check_figure(f"figures.{name}", kind, figure.experiments, options)

        records = [{"name": each} | self.records[each] for each in figure.experiments]
        code = with_imports([module_file(f"analyses.{kind}"), module_file("analyses.findings")])
        analysis = {"kind": kind, "options": options, "experiments": records}
        stem = f"cache/tables/{kind}_{digest([analysis, fingerprint(code)])}"
        sources = [asdict(self.sweeps[each].source) for each in figure.experiments]
        # The analysis also runs the models' code, for their L2 geometry and their theory.
        code = sorted(
            {*code, *(file for each in figure.experiments for file in self.sweeps[each].code)}
        )
        analysis |= {"sources": sources, "code": code, "fingerprint": fingerprint(code)}

        style = self.configuration.style
        code = with_imports([module_file("figures.page")])
        drawing = {
            "table": f"{stem}.csv",
            "columns": KINDS[kind].columns,
            "style": style.model_dump(exclude={"formats"}),
            "fingerprint": fingerprint(code),
        }
        picture = f"cache/figures/{kind}_{digest(drawing)}"
        pictures: dict[str, str] = {
            suffix: f"{picture}.{suffix}" for suffix in sorted({"png", *style.formats})
        }
        return FigureFiles(
            kind,
            figure.experiments,
            f"{stem}.csv",
            f"{stem}.json",
            pictures,
            analysis,
            drawing | {"code": code},
        )

    def _check_figure(
        self, where: str, kind: str, experiments: Sequence[str], options: dict[str, Any]
    ) -> None:
        if kind not in KINDS:
            raise UserError(f"{where}.kind: {unknown('kind of figure', kind, KINDS)}")
        needs = KINDS[kind]
        for option in options.keys() - needs.options:
            raise UserError(f"{where}.{option}: {kind} has no such setting")
        for name in experiments:
            if name not in self.sweeps:
                raise UserError(f"{where}.experiments: {unknown('experiment', name, self.sweeps)}")
            sweep = self.sweeps[name]
            lacks = [
                *(f"the {loss} loss" for loss in needs.losses if loss not in sweep.settings.losses),
                *(f"`save: [{each}]`" for each in needs.save if each not in sweep.settings.save),
                *(f"a sweep over {each}" for each in needs.sweeps if each not in sweep.swept),
            ]
            offers = {*sweep.settings.losses, *sweep.settings.save}
            if needs.either and not any(offers.issuperset(each) for each in needs.either):
                choices = ", or ".join(" and ".join(each) for each in needs.either)
                lacks.append(f"under `losses` or `save`: {choices}")
            if needs.models and sweep.source.name not in needs.models:
                lacks = [f"the model {' or '.join(needs.models)}"]
            if lacks:
                raise UserError(
                    f"{where}.experiments: for {kind}, {name!r} needs {' and '.join(lacks)}"
                )
        if needs.shared_grid:
            self._check_shared_grid(f"{where}.experiments", experiments)

    def _check_shared_grid(self, where: str, experiments: Sequence[str]) -> None:
        grids = defaultdict(set)
        replicates: dict[str, list[int]] = defaultdict(list)
        for name in experiments:
            sweep = self.sweeps[name]
            for cell in (each.cell for each in self.trajectories[name]):
                width = cell.model.cost(cell.loss, cell.n, 1).coefficients
                grids[sweep.source.name, cell.n].add((cell.time, width))
            empirical = "empirical" in sweep.settings.losses
            replicates[sweep.source.name] += [sweep.settings.replicate] * empirical
        if any(len(found) > 1 for found in grids.values()):
            raise UserError(f"{where}: give those of one model the same `time` and J")
        if not all(replicates.values()):
            raise UserError(f"{where}: each model needs runs under the empirical loss")
        if any(first in others for first, *others in replicates.values()):
            raise UserError(
                f"{where}: a second experiment under the empirical loss shares the draws of the "
                "first. Give it another `replicate`."
            )

    def select(self, names: Sequence[str]) -> dict[str, FigureFiles]:
        """The figures named, or all of them."""
        for name in names:
            if name not in self.figures:
                raise UserError(unknown("figure", name, self.figures))
        return {name: self.figures[name] for name in names or self.figures}

    def paths(self) -> set[str]:
        simulated = {each.path for found in self.trajectories.values() for each in found}
        return simulated.union(*(figure.paths for figure in self.figures.values()))

    def publication(self) -> dict[str, Any]:
        """What the last job needs in order to publish."""
        figures = {
            name: {
                key: getattr(each, key)
                for key in ("kind", "experiments", "table", "claims", "pictures")
            }
            for name, each in self.figures.items()
        }
        code = [
            *with_imports([module_file("pipeline.publish")]),
            str(PACKAGE / "pipeline/report.html"),
        ]
        return {
            "experiments": self.records,
            "figures": figures,
            "formats": self.configuration.style.formats,
            "publisher": fingerprint(code),
        }
