"""Stored runs as the studies see them: experiment → series (point, loss) → runs (one n)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import equation, join
from adaptive_features.models.own.stand_in import stand_in
from adaptive_features.store.files import Store
from adaptive_features.store.reading import coefficient_steps, read_block


def _values(block: xr.Dataset, name: str) -> Array:
    """A user's loop that failed has named none of its own numbers."""
    return block.variables[name].values if name in block else np.full(block["risk"].shape, np.nan)


@dataclass(eq=False)
class Runs:
    """All seeds at one n. Variables have the runs along their first axis."""

    series: "Series"
    n: int
    files: list[dict[str, Any]]

    @cached_property
    def _variables(self) -> dict[str, Array]:
        experiment = self.series.experiment
        blocks = [read_block(experiment.store, experiment.record, file) for file in self.files]
        joined = {
            str(name): np.concatenate([_values(block, str(name)) for block in blocks])
            for name in {name: None for block in blocks for name in block.data_vars}
        }
        return joined | {"time": blocks[0].variables["time"].values}

    def __getitem__(self, name: str) -> Array:
        """NaN for a user's own number that none of these runs gave."""
        if name not in self._variables and name in self.series.experiment.variables:
            return np.full(self["risk"].shape, np.nan)
        return self._variables[name]

    @property
    def names(self) -> list[str]:
        return list(self._variables)

    @property
    def time(self) -> Array:
        return self["time"]

    @property
    def finished(self) -> Array:
        return self["status"] == "ok"

    @property
    def label(self) -> str:
        return equation("n", self.n)

    @property
    def counted(self) -> Array:
        """The runs in every estimate. An indefinite loss is rejected before any training."""
        return self["status"] != "indefinite"

    def curves(self, name: str) -> Array:
        """The runs along the last axis, as the estimators take them. Failed ones stay in."""
        return self[name][self.counted].T

    def of_teachers(self, name: str) -> Array:
        """A variable of the truth, with the runs along the last axis. A failed run has none."""
        return self[name][self.finished].T

    def coefficient_steps(self) -> Iterator[Array]:
        """The counted runs' predictors at each time."""
        counted = self.counted  # reading this also verifies the files
        root = self.series.experiment.store.root
        for step in coefficient_steps([root / file["path"] for file in self.files]):
            yield step[counted].astype(float)


class Series:
    """One parameter point under one loss, at each n in ascending order."""

    def __init__(
        self,
        experiment: "Experiment",
        point: dict[str, Any],
        loss: str,
        files: dict[int, list[dict[str, Any]]],
    ) -> None:
        self.experiment, self.point, self.loss = experiment, point, loss
        axes = experiment.record["training_axes"]
        swept = {key: value for key, value in point.items() if key not in axes}
        self.model: Any = stand_in(experiment.record["ancestor"], experiment.parameters | swept)
        self.method = point["trainer"] if "trainer" in axes else experiment.record["method"]
        self.has_own_loop = self.model.has_own_loop
        self.coupled = experiment.record["coupled"]
        self.runs = [Runs(self, n, files[n]) for n in sorted(files)]
        self.n = np.array(sorted(files), dtype=float)

    def label(self, *without: str) -> str:
        return join(*(equation(k, v) for k, v in self.point.items() if k not in without))

    def title(self, *without: str) -> str:
        return join(self.experiment.title, self.label(*without))

    def stack(self, name: str, step: int | None = None) -> Array:
        """A variable at one step, of the shape (n, runs)."""
        return np.array([runs[name] if step is None else runs[name][:, step] for runs in self.runs])

    @property
    def all_finished(self) -> bool:
        return all(runs.finished.all() for runs in self.runs)

    @property
    def control(self) -> "Series | None":
        others = self.experiment.control.series() if self.experiment.control else []
        return next((each for each in others if each.point == self.point), None)

    def under(self, loss: str) -> "Series | None":
        """The same point under another loss."""
        return next(
            (each for each in self.experiment.series(loss) if each.point == self.point), None
        )


class Experiment:
    def __init__(self, store: Store, record: dict[str, Any]) -> None:
        self.store, self.record, self.title, self.name = (
            store,
            record,
            record["title"],
            record["name"],
        )
        self.model_name = record["model"]
        self.parameters, self.save = record["parameters"], record["save"]
        self.control: Experiment | None = None  # the runs of a wrong model, if the study has one
        files: dict[tuple[Any, ...], dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for file in record["files"]:
            point = tuple((k, v) for k, v in file["at"].items() if k not in ("loss", "n"))
            files[point, file["at"]["loss"]][file["at"]["n"]].append(file)
        self._series = [
            Series(self, dict(point), loss, by_n) for (point, loss), by_n in files.items()
        ]

    @cached_property
    def variables(self) -> list[str]:
        return list({n: None for each in self._series for runs in each.runs for n in runs.names})

    def series(self, *losses: str) -> list[Series]:
        return [each for each in self._series if not losses or each.loss in losses]


def all_series(experiments: Iterable[Experiment], *losses: str) -> list[Series]:
    return [each for experiment in experiments for each in experiment.series(*losses)]


def loss_pairs(experiments: Iterable[Experiment]) -> list[tuple[Series, Series]]:
    """Each point under the sequence loss and under the empirical one."""
    pairs = ((each, each.under("empirical")) for each in all_series(experiments, "sequence"))
    return [(sequence, empirical) for sequence, empirical in pairs if empirical is not None]


def sweeps_over(series: Iterable[Series], *keys: str) -> list[list[Series]]:
    """Group series that differ only in the parameters `keys`."""
    groups = defaultdict(list)
    for each in series:
        groups[each.experiment.name, each.loss, each.label(*keys)].append(each)
    return list(groups.values())
