"""The child process that imports a user's file for planning: `python -m THIS FOLDER`."""

import gc
import inspect
import json
import os
import pickle
import signal
import sys
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

from adaptive_features.core.errors import UserError, describe_failure
from adaptive_features.pipeline.config.requests import (
    FunctionRequest,
    Request,
)
from adaptive_features.pipeline.user_code import guardian
from adaptive_features.pipeline.user_code.inspecting.trial import Trial
from adaptive_features.store.files import write_json


def _answer(folder: Path) -> None:
    requests, project, texts, limit = pickle.loads((folder / "question").read_bytes())
    request, found = requests[0], {}

    def refuse(reason: str) -> None:
        write_json(folder / "answer", {"error": f"{request.where}: {reason}", "exited": False})
        os.killpg(0, signal.SIGKILL)

    guardian.detach_from_terminal()
    trial = Trial(project, texts, request.seed, refuse)
    try:
        with trial.running():
            if isinstance(request, FunctionRequest):
                found = _arguments(requests, trial)
            else:
                module = _imported(request, trial)
                for request in requests:
                    found[request.name] = asdict(request.outline(limit, module))
            answer = {"imported": trial.imported_files(), "search_path": trial.search_path()}
        answer |= {"found": found, "missed": asdict(trial.missed)}
        text = json.dumps(answer, default=_plain_number)
    except (Exception, SystemExit) as error:
        reason = describe_failure(error, request.file)
        reason = reason if isinstance(error, UserError) else f"{request.where}: {reason}"
        text = json.dumps({"error": reason, "exited": "sys.exit" in reason})
    (folder / "answer").write_text(text)


def _imported(request: Request, trial: Trial) -> ModuleType:
    try:
        return trial.module(request.file)
    except UserError as error:
        raise UserError(f"{request.where}.model: {error}") from error


def _arguments(requests: list[FunctionRequest], trial: Trial) -> dict[str, Any]:
    """Each name that each function takes, and whether it needs a value for it."""
    try:
        functions = trial.functions_of(requests[0].file, [each.function for each in requests])
    except UserError as error:
        raise UserError(f"{requests[0].where}: {error}") from error
    found = {}
    for request, function in zip(requests, functions, strict=True):
        given = inspect.signature(function).parameters.values()
        named = (p for p in given if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        found[request.name] = {"arguments": {p.name: p.default is p.empty for p in named}}
    return found


def _plain_number(value: Any) -> Any:
    if not hasattr(value, "item"):
        raise TypeError(f"a parameter must be a number, text or a tuple, but one is {value!r}")
    return value.item()


if __name__ == "__main__":
    gc.freeze()  # or the end of the user's program would search all our libraries for garbage
    _answer(Path(sys.argv[1]))
    guardian.exit_soon(0)
