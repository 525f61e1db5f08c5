"""A configured number: `estimate` of a user's function on one experiment."""

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.store.files import digest
from adaptive_features.workflow.frozen import NUMBER, Analysis
from adaptive_features.workflow.planning.planned_figure import Context
from adaptive_features.workflow.planning.schema import NumberSettings
from adaptive_features.workflow.tracking.fingerprints import Code


class PlannedNumber:
    def __init__(self, name: str, settings: NumberSettings, context: Context) -> None:
        self.name, self.where = name, f"numbers.{name}"
        if settings.experiment not in context.experiments:
            problem = unknown("experiment", settings.experiment, context.experiments)
            raise UserError(f"{self.where}.experiment: {problem}")
        experiment = context.experiments[settings.experiment]
        self.experiments, self.settings = {settings.experiment: experiment}, settings.model_dump()
        where = f"{self.where}.function"
        self.functions = context.functions({NUMBER: settings.function}, where, settings.sources)
        if not (arguments := self.functions.arguments[NUMBER]) or sum(arguments.values()) > 1:
            raise UserError(f"{where}: it must take the runs, and need no other argument")
        self.own = self.functions.own
        self.analysis = Analysis(NUMBER, {}, {}, {settings.experiment: experiment.record}, {}, {})
        self.code = Code.of_ours("workflow.running.number_table")
        self.codes = [self.code]
        key = digest([experiment.record, self.code.fingerprint, self.functions.fingerprint])
        stem = f"cache/tables/{NUMBER}_{key}"
        self.tables = self.paths = self.first_made = [f"{stem}.csv", f"{stem}.json"]
