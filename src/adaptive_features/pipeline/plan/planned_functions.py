"""Plan a figure's use of a user's functions: its theories, or its own `draw`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.config.expansion import FunctionRequest
from adaptive_features.pipeline.keys.fingerprints import Code
from adaptive_features.pipeline.keys.implicit_inputs import find_named
from adaptive_features.pipeline.keys.sources import find_file, joined
from adaptive_features.pipeline.manifest import OwnCode, OwnFunction
from adaptive_features.pipeline.user_code.inspecting.inspection import OwnPlanning
from adaptive_features.store.files import digest

Planner = Callable[[Sequence[FunctionRequest]], OwnPlanning]


class PlannedFunctions:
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
        self.plannings = [planner([r for r in requests if r.file == file]) for file in files]
        # Each function's arguments, and whether it needs a value for them.
        self.arguments: dict[str, dict[str, bool]] = {
            request.name: planning.answer["found"][request.name]["arguments"]
            for planning in self.plannings
            for request in planning.requests
        }
        code = Code.joined([planning.code([]) for planning in self.plannings])
        project = joined([planning.project for planning in self.plannings])
        functions = {r.name: OwnFunction(r.file, r.function) for r in requests}
        self.own = OwnCode(functions, code, seed, project, find_named(project))
        called = [(r.name, list(files).index(r.file), r.function) for r in requests]
        self.fingerprint = digest([code.fingerprint, self.own.named.fingerprint, called, seed])
