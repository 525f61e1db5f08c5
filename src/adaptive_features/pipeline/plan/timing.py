"""How long one run takes, by what the results folder has measured."""

from collections import defaultdict
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from adaptive_features.core.hashing import hashable
from adaptive_features.store.files import Store
from adaptive_features.store.index import Record, StoredFile
from adaptive_features.store.outcomes import outcomes_in


class Timing(NamedTuple):
    seconds: float
    # Only the same code at the same settings counts: after an edit, a trial's seconds may be hours.
    is_known: bool
    is_a_guess: bool = False  # nothing like this run has been timed


class Timings:
    """Of one experiment. `now` has the files under today's keys, and `before` the last run's."""

    def __init__(self, store: Store, now: Record, before: Record | None) -> None:
        self.store, self.now, self.before = store, now, before

    def _by_cell(self, record: Record | None) -> dict[Any, float]:
        seconds = defaultdict(list)
        for file in record.files if record else ():
            for each in outcomes_in(self.store, file.path).values():
                if each.seconds and not each.failure:  # a failed run may have ended at once
                    seconds[hashable(file.at)].append(each.seconds)
        return {at: fmean(each) for at, each in seconds.items()}

    @cached_property
    def _measured(self) -> dict[Any, float]:
        return self._by_cell(self.now)

    @cached_property
    def _similar(self) -> dict[Any, float]:
        return self._by_cell(self.before) | self._measured

    @cached_property
    def _mean(self) -> float:
        return fmean(self._similar.values())

    def of(self, cell: StoredFile, estimate: float) -> Timing:
        """The `estimate` is the model's, and only a guess for a loop or a feature map."""
        if (at := hashable(cell.at)) in self._measured:
            return Timing(self._measured[at], is_known=True)
        if self.now.ancestor not in ("loop", "feature_map"):
            return Timing(estimate, is_known=True)
        if self._similar:
            return Timing(self._similar.get(at, self._mean), is_known=False)
        return Timing(estimate, is_known=False, is_a_guess=True)
