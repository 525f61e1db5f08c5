"""Run a user's file before it is known which of their modules it imports."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from adaptive_features.core.errors import UserError
from adaptive_features.installed import own_modules
from adaptive_features.pipeline.keys.fingerprints import Project
from adaptive_features.pipeline.keys.implicit_inputs import find_named
from adaptive_features.pipeline.keys.project import with_code
from adaptive_features.pipeline.user_code.guardian import TEMPORARY
from adaptive_features.pipeline.user_code.sandbox.folder import Tree
from adaptive_features.pipeline.user_code.sandbox.hooks import unguarded
from adaptive_features.pipeline.user_code.sandbox.session import Session


class Trial(Session):
    """Runs the file as a job would, but in a temporary folder.

    A module that it imports joins the project.
    """

    def __init__(
        self, project: Project, texts: Sequence[str], seed: int, refuse: Callable[[str], None]
    ) -> None:
        """`texts` are those among the configuration's parameters."""
        self.file, self.texts = project.code[0], texts
        super().__init__(self._tree_of(project), seed, refuse)

    def _tree_of(self, project: Project) -> Tree:
        code = {file: Path(file).read_bytes() for file in project.code}
        return Tree(project, find_named(project, self.texts), code, root="/")

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.working_in(TEMPORARY / "trial"):
            yield

    def on_unknown_code(self, original: Path) -> None:
        project = replace(self.tree.project, search_paths={self.file: self.search_path()})
        try:
            self.tree = self._tree_of(with_code(project, {original.stem: original}))
        except UserError as error:
            self.guard.refuse(str(error))
        self.guard.declare(self.tree)
        for folder in self.guard.folders:
            folder.tree = self.tree
            folder.fill()

    def _original(self, path: str) -> str:
        folder, given = self.guard.folders[0], Path(path).absolute()
        return str(folder.original_of(given) if given.is_relative_to(folder.place) else given)

    def search_path(self) -> list[str]:
        """The import path as the file has left it, without the temporary folders."""
        entries = dict.fromkeys(map(self._original, sys.path))
        return [entry for entry in entries if not Path(entry).is_relative_to(TEMPORARY)]

    def imported_files(self) -> dict[str, str]:
        with unguarded():
            files = {name: vars(each).get("__file__") for name, each in own_modules().items()}
            originals = {name: self._original(file) for name, file in files.items() if file}
            return {
                name: file for name, file in originals.items() if file in self.tree.project.code
            }
