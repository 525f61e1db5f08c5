"""The plan: every file that a configuration needs, under a name keyed by what determines it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from adaptive_features import _BUNDLE as BUNDLE
from adaptive_features.core.errors import UserError, unknown
from adaptive_features.store.files import checksum
from adaptive_features.workflow.configuration import read_configuration
from adaptive_features.workflow.experiments import Sweep
from adaptive_features.workflow.figures import PlannedFigure
from adaptive_features.workflow.fingerprints import Code
from adaptive_features.workflow.schema import Configuration, Figure


def presets() -> dict[str, Path]:
    files = sorted((BUNDLE / "workflow/presets").glob("*.yaml"))
    return {"papers": BUNDLE / "config.yaml"} | {file.stem: file for file in files}


def preset_file(name: str | None) -> Path:
    """A preset or, without a name, the current folder's config.yaml and else the papers'."""
    if name is None:
        return Path("config.yaml") if Path("config.yaml").is_file() else presets()["papers"]
    if name not in presets():
        raise UserError(unknown("preset", name, presets()))
    return presets()[name]


class Plan:
    def __init__(self, given: Path | Configuration) -> None:
        """Relative paths start at a file's folder, and else at the current one."""
        folder = given.resolve().parent if isinstance(given, Path) else Path.cwd()
        self.configuration = chosen = (
            read_configuration(given) if isinstance(given, Path) else given
        )
        self.sweeps = {
            name: Sweep(name, settings, chosen.seed, chosen.block, folder)
            for name, settings in chosen.experiments.items()
        }
        self._check_size()
        drawer = Code.of_ours("figures.page")
        self.figures = {
            name: PlannedFigure(name, settings, self.sweeps, chosen.style, drawer)
            for name, settings in self._settings().items()
        }
        self.sweeps |= {k: v for figure in self.figures.values() for k, v in figure.sweeps.items()}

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
        drawn = {name for figure in figures.values() for name in figure.names}
        for name in self.sweeps:
            if name not in drawn:
                free = f"{name}_overview" if name in figures else name
                figures[free] = Figure.model_validate({"kind": "overview", "experiments": name})
        seen: dict[str, str] = {}
        for name in figures:
            if seen.setdefault(name.casefold(), name) != name:
                raise UserError(
                    f"{name!r} and {seen[name.casefold()]!r} differ only in case: rename one"
                )
        return figures

    def select(self, names: Sequence[str]) -> dict[str, PlannedFigure]:
        """The figures named, or all of them."""
        for name in names:
            if name not in self.figures:
                raise UserError(unknown("figure", name, self.figures))
        return {name: self.figures[name] for name in names or self.figures}

    def paths(self) -> set[str]:
        simulated = {each.path for sweep in self.sweeps.values() for each in sweep.trajectories}
        return simulated.union(*(figure.paths for figure in self.figures.values()))

    def publication(self) -> dict[str, Any]:
        """What the last job needs in order to publish."""
        figures = {
            name: {
                "experiments": list(figure.sweeps),
                "caption": figure.study.caption,
                "title": figure.study.plate.title if figure.study.plate else "",
                "main": dict(figure.study.main),
                "untested": list(figure.study.untested),
                "png": figure.pictures["png"],
                **{key: getattr(figure, key) for key in ("table", "claims", "paths", "copies")},
            }
            for name, figure in self.figures.items()
        }
        template = checksum(Path(__file__).with_name("report.html"))
        return {
            "about": self.configuration.about,
            "experiments": {name: sweep.record for name, sweep in self.sweeps.items()},
            "figures": figures,
            "publisher": [Code.of_ours("workflow.publish").fingerprint, template],
        }
