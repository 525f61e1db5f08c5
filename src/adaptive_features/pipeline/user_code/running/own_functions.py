"""A user's theories, figure or number within a job. They run as a model does."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from adaptive_features.pipeline.job_context import Attempt
from adaptive_features.pipeline.manifest import OwnCode


@contextmanager
def own_functions(
    attempt: Attempt, own: OwnCode | None, notes: dict[str, Any]
) -> Iterator[dict[str, Callable[..., Any]]]:
    """Yield the user's functions by their labels.

    Afterwards, `notes` also holds what the result's seal records.
    """
    if not own:
        yield {}
        return
    from adaptive_features.pipeline.user_code.sandbox.importing import seeded_for_functions

    def refuse(reason: str) -> None:
        print(reason, file=sys.stderr, flush=True)
        attempt.record_failure(reason)
        os.killpg(0, signal.SIGKILL)

    attempt.require_unchanged(own.code, own.named)
    session = attempt.session(attempt.tree(own.code, own.named), own.seed, refuse)
    functions: dict[str, Callable[..., Any]] = {}
    with attempt.working_in(session, "figure"), seeded_for_functions(own.seed):
        for file in dict.fromkeys(own.files):
            names = {label: each.name for label, each in own.functions.items() if each.file == file}
            functions |= zip(names, session.functions_of(file, list(names.values())), strict=True)
        yield {label: functions[label] for label in own.functions}
    attempt.require_unchanged(own.code, own.named)
    notes |= attempt.notes_of(session.tree, session.missed) | {"warnings": session.warnings}
