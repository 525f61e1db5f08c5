"""What is made from runs: a figure or a number. Either may call a user's functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.pipeline.config.paths import find_file
from adaptive_features.pipeline.config.requests import FunctionRequest
from adaptive_features.pipeline.config.schema import NumberSettings, Style
from adaptive_features.pipeline.keys.fingerprints import Code
from adaptive_features.pipeline.keys.implicit_inputs import find_named
from adaptive_features.pipeline.keys.project import joined
from adaptive_features.pipeline.manifest import NUMBER, Analysis, OwnCode, OwnFunction
from adaptive_features.pipeline.plan.planned_experiment import PlannedExperiment
from adaptive_features.pipeline.user_code.inspecting.inspection import Inspection
from adaptive_features.store.files import digest

Planner = Callable[[Sequence[FunctionRequest]], Inspection]


class PlannedFunctions:
    """A figure's theories, its own `draw`, or the function of a number."""

    def __init__(
        self,
        named: Mapping[str, str],
        where: str,
        folder: Path,
        seed: int,
        planner: Planner,
    ) -> None:
        """`named` holds FILE.py:FUNCTION by label."""
        requests = []
        for label, given in named.items():
            file, _, function = str(given).rpartition(":")
            try:
                if not (file.endswith(".py") and function.isidentifier()):
                    raise UserError(f"expected FILE.py:FUNCTION, but got {given!r}")
                requests.append(
                    FunctionRequest(label, where, str(find_file(file, folder)), function, seed)
                )
            except UserError as error:
                raise UserError(f"{where}: {error}") from error
        files = dict.fromkeys(request.file for request in requests)
        self.inspections = [planner([r for r in requests if r.file == file]) for file in files]
        # Each function's arguments, and whether it needs a value for them.
        self.arguments: dict[str, dict[str, bool]] = {
            request.name: inspection.answer["found"][request.name]["arguments"]
            for inspection in self.inspections
            for request in inspection.requests
        }
        code = Code.joined([inspection.code([]) for inspection in self.inspections])
        project = joined([inspection.project for inspection in self.inspections])
        functions = {r.name: OwnFunction(r.file, r.function) for r in requests}
        self.own = OwnCode(functions, replace(code, project=project), seed, find_named(project))
        called = [(r.name, list(files).index(r.file), r.function) for r in requests]
        self.fingerprint = digest([code.fingerprint, self.own.named.fingerprint, called, seed])


@dataclass(frozen=True)
class Context:
    """What the plan offers to each of its figures and numbers."""

    experiments: Mapping[str, PlannedExperiment]
    control_of: Callable[[str], PlannedExperiment]
    functions: Callable[[Mapping[str, str], str, Sequence[str]], PlannedFunctions]
    style: Style
    style_sheet: str


class Product:
    settings: dict[str, Any]
    tables: list[str]  # a CSV and a JSON file
    code: Code  # of its last job
    functions: PlannedFunctions | None = None

    def __init__(
        self, name: str, noun: str, experiments: Sequence[str], key: str, context: Context
    ) -> None:
        """The configuration names the `experiments` under this `key`."""
        self.name, self.noun, self.where, self.context = name, noun, f"{noun}s.{name}", context
        for each in (each for each in experiments if each not in context.experiments):
            raise UserError(
                f"{self.where}.{key}: {unknown('experiment', each, context.experiments)}"
            )
        self.experiments = {each: context.experiments[each] for each in experiments}
        self.records = {name: each.record for name, each in self.experiments.items()}

    @property
    def own(self) -> OwnCode | None:
        return self.functions.own if self.functions else None

    @property
    def codes(self) -> list[Code]:
        return [self.code]

    @property
    def paths(self) -> list[str]:
        return self.tables

    @property
    def first_made(self) -> list[str]:
        """The outputs of the job that reads its runs, and calls any function of the user's."""
        return self.tables or self.paths


class PlannedNumber(Product):
    """`estimate` of a user's function."""

    def __init__(self, name: str, settings: NumberSettings, context: Context) -> None:
        by_name = not settings.experiment  # then the function gets several experiments
        names = [settings.experiment] if settings.experiment else settings.experiments
        super().__init__(name, NUMBER, names, "experiments" if by_name else "experiment", context)
        if len({record.runs for record in self.records.values()}) > 1:
            raise UserError(
                f"{self.where}.experiments: their seeds are paired, so give them the same `runs`"
            )
        self.settings = settings.model_dump()
        self.claims = [claim.model_dump(mode="json") for claim in settings.claim]
        where = f"{self.where}.function"
        self.functions = context.functions({NUMBER: settings.function}, where, settings.sources)
        if not (arguments := self.functions.arguments[NUMBER]) or sum(arguments.values()) > 1:
            raise UserError(f"{where}: it must take the runs, and need no other argument")
        self.analysis = Analysis(NUMBER, {}, {"by_name": by_name}, self.records, {}, {})
        self.code = Code.of_ours("pipeline.jobs.number_table")
        runs = list(self.records.items() if by_name else self.records.values())
        key = digest([runs, self.code.fingerprint, self.functions.fingerprint])
        self.tables = [f"cache/tables/{NUMBER}_{key}.{suffix}" for suffix in ("csv", "json")]
