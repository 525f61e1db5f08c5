"""Plan what is asked of one user's file in a child process.

Importing PyTorch or a data set takes seconds, so the child's answer is kept in the results folder
for as long as nothing that it used has changed.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.config.requests import FunctionRequest, Request
from adaptive_features.pipeline.keys.fingerprints import OURS, Code, code_of
from adaptive_features.pipeline.keys.implicit_inputs import Missed, Named, find_named, texts_in
from adaptive_features.pipeline.keys.project import as_own_files, project_of, search_path_of
from adaptive_features.pipeline.keys.secret import signature
from adaptive_features.pipeline.user_code import guardian
from adaptive_features.simulation.outline import Outline
from adaptive_features.store.files import digest, read_json, write_json

CHILD = f"{OURS}.pipeline.user_code.inspecting.inspect_child"
_WITHOUT_GPU = {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}


@cache
def _reader() -> TypeAdapter[Outline]:
    return TypeAdapter(Outline)


def _run_and_load_ahead(command: list[str], **options: Any) -> None:
    with subprocess.Popen(command, **options) as child:
        try:
            import_module("xarray")  # which planning the figures needs next
            child.wait()
        finally:
            child.kill()


class Inspection:
    def __init__(
        self,
        requests: Sequence[Request] | Sequence[FunctionRequest],
        sources: Mapping[str, Path],
        folder: Path,
        limit: int,
        kept: Path | None,
    ) -> None:
        """The requests share their file and `sources`.

        A grid of more than `limit` cells is not listed.
        """
        self.requests, self.sources, self.folder, self.limit = requests, sources, folder, limit
        self.file, self.where = requests[0].file, requests[0].where
        given = (each.settings.parameters for each in requests if isinstance(each, Request))
        self.texts, search_path = sorted(set(texts_in(given))), search_path_of(self.file, sys.path)
        # Signed, since the answer says from where code is imported.
        question = signature(repr((requests, sources, folder, limit, search_path)).encode())
        is_control = getattr(requests[0], "is_control", False)
        self.kept = (
            kept and kept / f"{digest([self.file, list(sources), self.where, is_control])}.json"
        )
        self.answer = read_json(self.kept) if self.kept else {}
        if self.answer.get("question") != question or not self._is_still_right():
            self._take({"imported": {}, "search_path": search_path})
            self._take(self._ask_child())
            self.answer |= {"question": question, "inputs": self._inputs()}

    def _take(self, answer: dict[str, Any]) -> None:
        self.answer, self._named = answer, dict[frozenset[str], Named]()
        imported = {name: Path(file) for name, file in answer["imported"].items()}
        self.own = {name: file for name, file in imported.items() if str(file) != self.file}
        self.own = as_own_files(self.file) | self.own
        self.project = project_of(self.own, self.sources, self.folder, answer["search_path"])

    def code(self, modules: Sequence[str]) -> Code:
        ours = [name for name in modules if name.startswith(f"{OURS}.")]
        code = code_of(ours, self.own, self.sources, self.answer["search_path"])
        return replace(code, project=self.project)

    def named(self, parameters: Iterable[Any] = ()) -> Named:
        """The files and variables that the code names, and those that these values do."""
        if (texts := frozenset(texts_in(parameters))) not in self._named:
            try:
                self._named[texts] = find_named(self.project, texts)
            except UserError as error:
                raise UserError(f"{self.where}: {error}") from error
        return self._named[texts]

    def outline(self, request: Request) -> Outline:
        return _reader().validate_python(self.answer["found"][request.name])

    def keep(self) -> None:
        """An error is not kept, since it may be temporary."""
        if self.kept and not any(each.get("refusal") for each in self.answer["found"].values()):
            write_json(self.kept, self.answer)

    def _inputs(self) -> list[str]:
        return [self.code([CHILD]).fingerprint, self.named(self.texts).fingerprint]

    def _is_still_right(self) -> bool:
        if not all(Path(file).is_file() for file in self.answer["imported"].values()):
            return False
        self._take(self.answer)
        has_appeared = Missed(**self.answer["missed"]).appeared(self.project)
        return self._inputs() == self.answer["inputs"] and not has_appeared

    def _ask_child(self) -> dict[str, Any]:
        self.named(self.texts)  # which refuses a large file
        environment = os.environ | _WITHOUT_GPU | {"MPLBACKEND": "agg"}
        with tempfile.TemporaryDirectory(prefix="afp-") as name:
            folder, question = Path(name), (self.requests, self.project, self.texts, self.limit)
            (folder / "question").write_bytes(pickle.dumps(question))
            command = guardian.command(sys.executable, "-P", "-m", CHILD, name)
            with (folder / "output").open("wb") as output:
                streams: Any = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
                _run_and_load_ahead(command, env=environment, **streams)
            answer = read_json(folder / "answer")
            lines = (folder / "output").read_text(errors="replace").strip().splitlines()
        if "found" in answer:
            return answer
        ended = f"{self.where}: {self.file} ended its interpreter"
        said = f". Its last output: {lines[-1]}" if lines and answer.get("exited", True) else ""
        raise UserError(answer.get("error", ended) + said)
