"""One run of a user's model, with every generator seeded."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.records import Numbers, gathered
from adaptive_features.models.own.generators import seeded
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.loops.measure import Measurement, own_settings, settled
from adaptive_features.simulation.loops.progress import Progress
from adaptive_features.simulation.loops.run import LoopRun
from adaptive_features.simulation.recording import Ending, recorded, trained_run


def own_run(cell: Cell, seed: int, progress: Progress) -> Numbers:
    cell.model.load_data()
    with seeded(cell.streams(seed).global_generators(), cell.model, is_run=True):
        if not cell.model.has_own_loop:
            return trained_run(cell, seed)
        run, times = LoopRun(cell, seed, progress), cell.times
        failure = run.run(times)
    return loop_record(
        times, run.measured, failure, cell.model.variables, has_data=cell.model.has_data()
    )


@own_settings()
def loop_record(
    times: Array,
    measured: Sequence[Measurement],
    failure: str | None,
    variables: Mapping[str, Quantity],
    *,
    has_data: bool,
) -> Numbers:
    """All times of a loop's run, from those that it has measured."""
    records, reached = settled(measured), len(measured)
    ending = Ending("ok", "horizon", reached)
    later: Numbers = {"risk": np.array(np.nan)} if has_data else {}
    if failure:
        ending = Ending("failed", failure, reached)
    elif measured[-1].stops:
        later, ending = records[-1], Ending("ok", "stopped", len(times), times[reached - 1])
    numbers = gathered(records + [later] * (len(times) - reached))
    return recorded(times, numbers, ending, variables, has_data=has_data)


def simulate_block(cell: Cell, seeds: Iterable[int], progress: Progress | None = None) -> Numbers:
    """Simulate some seeds of any model in this process.

    Each variable has the runs along its first axis.
    """
    if cell.model.is_built_in():
        return gathered([trained_run(cell, seed) for seed in seeds])
    return gathered([own_run(cell, seed, progress or Progress()) for seed in seeds])
