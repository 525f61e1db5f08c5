"""A configured number: `estimate` of a user's function on one experiment."""

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.pipeline.config.schema import NumberSettings
from adaptive_features.pipeline.keys.fingerprints import Code
from adaptive_features.pipeline.manifest import NUMBER, Analysis
from adaptive_features.pipeline.plan.planned_figure import Context
from adaptive_features.store.files import digest


class PlannedNumber:
    def __init__(self, name: str, settings: NumberSettings, context: Context) -> None:
        self.name, self.where = name, f"numbers.{name}"
        names = [settings.experiment] if settings.experiment else settings.experiments
        for each in (each for each in names if each not in context.experiments):
            problem = unknown("experiment", each, context.experiments)
            raise UserError(f"{self.where}.experiment{'s' * bool(settings.experiments)}: {problem}")
        self.experiments = {each: context.experiments[each] for each in names}
        records = {key: each.record for key, each in self.experiments.items()}
        if len({record.runs for record in records.values()}) > 1:
            raise UserError(
                f"{self.where}.experiments: their seeds are paired, so give them the same `runs`"
            )
        self.settings = settings.model_dump()
        self.claims = [claim.model_dump(mode="json") for claim in settings.claim]
        where = f"{self.where}.function"
        self.functions = context.functions({NUMBER: settings.function}, where, settings.sources)
        if not (arguments := self.functions.arguments[NUMBER]) or sum(arguments.values()) > 1:
            raise UserError(f"{where}: it must take the runs, and need no other argument")
        self.own = self.functions.own
        self.analysis = Analysis(
            NUMBER, {}, {"by_name": bool(settings.experiments)}, records, {}, {}
        )
        self.code = Code.of_ours("pipeline.jobs.number_table")
        self.codes = [self.code]
        key = digest(
            [
                list(records.items() if settings.experiments else records.values()),
                self.code.fingerprint,
                self.functions.fingerprint,
            ]
        )
        stem = f"cache/tables/{NUMBER}_{key}"
        self.tables = self.paths = self.first_made = [f"{stem}.csv", f"{stem}.json"]
