"""What each job is told, what it is expected to cost, and the limits on that cost."""

from dataclasses import replace
from functools import partial

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.config.schema import Configuration
from adaptive_features.pipeline.keys.fingerprints import Code
from adaptive_features.pipeline.manifest import AnalyseJob, Analysis, DrawJob, Job, SimulateJob
from adaptive_features.pipeline.plan.cutting import Files, Timing
from adaptive_features.pipeline.plan.planned_experiment import PlannedCell
from adaptive_features.pipeline.plan.planned_figure import PlannedFigure, StudyFigure
from adaptive_features.pipeline.plan.product import PlannedNumber, Product
from adaptive_features.store.files import seeds_of
from adaptive_features.store.index import Record

_BYTES_PER_STEP = 120  # of one run's recorded numbers, coefficients aside
TIME_MARGIN = 2  # a job must fit `execution.max_minutes` even if it is this much slower


def seconds_of_a_run(cell: PlannedCell) -> float:
    plain, seconds = cell.plain, cell.cost.seconds
    if "frozen_risk" in plain.save:
        seconds += 2e-7 * (plain.time.points + 1) * cell.cost.coefficients
    return seconds + 5e-3 * plain.coupled


def bytes_of_a_run(cell: PlannedCell) -> float:
    """In its file."""
    coefficients = cell.cost.coefficients if "coefficients" in cell.plain.save else 0
    return (cell.plain.time.points + 1) * (_BYTES_PER_STEP + 4 * coefficients)


def simulate_job(cell: PlannedCell, path: str, runs_to_make: int, timing: Timing) -> SimulateJob:
    experiment = cell.experiment
    return SimulateJob(
        owner=experiment.name,
        inputs=[],
        outputs=[path],
        seconds=0.05 + runs_to_make * timing.seconds,
        memory=cell.cost.memory + 3 * len(seeds_of(path)) * bytes_of_a_run(cell),
        model=experiment.outline.model,
        ancestor=experiment.outline.ancestor,
        file=experiment.file,
        cell=cell.plain,
        runs=experiment.settings.runs,
        is_timed=timing.is_known,
        named=cell.named,
        signature=experiment.checked.signatures[cell.index],
    )


def jobs_of(product: Product, inputs: list[str], files: Files) -> list[Job]:
    """`inputs` are the trajectories of its experiments."""
    recorded = sum(
        experiment.settings.runs * (cell.time.points + 1)
        for experiment in product.experiments.values()
        for cell in experiment.outline.cells
    )

    def stored(records: dict[str, Record]) -> dict[str, Record]:
        return {name: files.holding(record) for name, record in records.items()}

    def analysing(analysis: Analysis, code: Code, seconds: float, memory: float) -> AnalyseJob:
        records, controls = stored(analysis.records), stored(analysis.controls)
        return AnalyseJob(
            owner=product.name,
            inputs=inputs,
            outputs=product.tables,
            seconds=seconds,
            memory=memory,
            analysis=replace(analysis, records=records, controls=controls),
            code=code,
            own=product.own,
        )

    seconds, memory = 0.5 + 0.015 * len(inputs), 1e8 + 3 * _BYTES_PER_STEP * recorded
    if isinstance(product, PlannedNumber):  # it is computed for each resample
        seconds, memory = seconds + 10 + 2e-5 * recorded, memory + 2 * _BYTES_PER_STEP * recorded
        return [analysing(product.analysis, product.code, seconds, memory)]
    assert isinstance(product, PlannedFigure)
    pictures = list(product.pictures.values())
    drawing = partial(
        DrawJob, owner=product.name, outputs=pictures, layout=product.layout, code=product.code
    )
    if not isinstance(product, StudyFigure):
        own = drawing(
            inputs=inputs,
            seconds=seconds + 2.5,
            memory=memory,
            quantities={},
            own=product.own,
            records=stored(product.records),
            reads_coefficients=product.reads_coefficients,
            further=product.further,
        )
        return [own]
    more_seconds, more_memory = _cost_of_comparing_losses(product, recorded)
    return [
        analysing(
            product.analysis, product.analysis_code, seconds + more_seconds, memory + more_memory
        ),
        drawing(inputs=product.tables[:1], seconds=2.5, memory=2e8, quantities=product.quantities),
    ]


def _cost_of_comparing_losses(figure: StudyFigure, recorded: int) -> tuple[float, float]:
    """Seconds and bytes, given the number of recorded times in all runs."""
    cells = [cell for each in figure.experiments.values() for cell in each.outline.cells]
    if len({cell.loss for cell in cells}) == 1:
        return 0, 0
    runs = max(each.settings.runs for each in figure.experiments.values())
    seconds, memory = 1e-5 * recorded, 5e4 * runs
    if figure.study.look.compares_runs and any("coefficients" in cell.save for cell in cells):
        return seconds + 2e-7 * recorded * runs, memory + 2e8 + 100 * runs**2
    return seconds, memory


def check_simulation(job: SimulateJob, cell: PlannedCell, chosen: Configuration) -> None:
    stated, where = cell.experiment.settings.resources, cell.where  # which replace our estimates
    fewer = "Lower `block`" if cell.experiment.stated_block else "Make the run smaller"
    size = len(job.seeds) * bytes_of_a_run(cell)
    if not stated.memory_gb:
        _limit(chosen, where, "memory_gb", cell.cost.memory, "Make the model or n smaller")
    _limit(chosen, where, "file_gb", size, "Lower `block` or `time.points`, or save less")
    if not stated.memory_gb:
        _limit(chosen, where, "memory_gb", job.memory, fewer)
    if stated.minutes:
        _limit_time(chosen, where, stated.minutes, "Lower `resources.minutes`")
    else:
        _limit_time(chosen, where, TIME_MARGIN * job.seconds / 60, fewer)


def check_analysis(job: Job, product: Product, chosen: Configuration) -> None:
    _limit(chosen, product.where, "memory_gb", job.memory, "Use fewer runs or times")
    _limit_time(chosen, product.where, TIME_MARGIN * job.seconds / 60, "Use fewer runs or times")


def _limit(chosen: Configuration, where: str, key: str, size: float, advice: str) -> None:
    if size > (limit := getattr(chosen.limits, key)) * 1e9:
        what = "a job would need" if key == "memory_gb" else "a file would take"
        raise UserError(
            f"{where}: {what} about {size / 1e9:,.1f} GB, and the limit is {limit:g} GB. "
            f"{advice}, or raise `limits.{key}`."
        )


def _limit_time(chosen: Configuration, where: str, minutes: float, advice: str) -> None:
    if (limit := chosen.execution.max_minutes) and minutes > limit:
        raise UserError(
            f"{where}: a job could take {minutes:,.1f} minutes, and the limit is {limit}. "
            f"{advice}, or raise `execution.max_minutes`."
        )
