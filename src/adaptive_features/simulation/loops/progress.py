"""What a loop tells of its progress. A job keeps that in files, and `simulate` nowhere."""

import pickle
from typing import Any, NamedTuple

from adaptive_features.core.errors import UserError
from adaptive_features.simulation.loops.measure import Measurement


class Paused(NamedTuple):
    """A loop at one of its yields."""

    state: Any
    generators: dict[str, Any]  # their states
    point: tuple[str, int]  # the place in `train` from which those states hold
    measured: list[Measurement]  # at each time so far


class Progress:
    is_kept = False

    def saved(self) -> Paused | None:
        """Where an earlier attempt at this run has stopped."""
        return None

    def on_yield(self, time: float, measurement: Measurement) -> None:
        """Called before any `save`."""

    def save(self, paused: Paused) -> None:
        """Called only if progress `is_kept`."""

    def on_error(self, error: BaseException) -> None:
        """The loop has raised it, and its run fails."""


class Interruption(Exception):
    """An error in saving the progress, such as a full disk. It is no failure of the run."""


def pickled(content: Any) -> bytes:
    try:
        return pickle.dumps(content)
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
        raise UserError(f"`state` must hold only what pickle can store: {error}") from error
