"""A job's runs hand on an empty folder, since removing one may wait for the disk."""

import os
from contextlib import suppress
from pathlib import Path

from adaptive_features.pipeline.user_code.sandbox.ending import has_started_a_process


def take(spare: Path | str, place: Path | str) -> None:
    """Make the folder `place`, unless it exists."""
    try:
        os.rename(spare, place)  # noqa: PTH104
    except OSError:
        os.makedirs(place, exist_ok=True)  # noqa: PTH103


def hand_on(place: Path | str, spare: Path | str) -> bool:
    """Whether `place` has become the spare. It does not if a daemon might still write there."""
    with suppress(OSError):
        if not (os.listdir(place) or has_started_a_process()):  # noqa: PTH208
            os.rename(place, spare)  # noqa: PTH104
            return True
    return False
