"""Refuse, by name, any file or variable that a user's code asks for and its result's key does not
cover.

The run's folder already lacks all of it. The guard only sees to it that no miss passes in silence,
and that nothing is read by an absolute path instead.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from adaptive_features.installed import is_of_the_system
from adaptive_features.pipeline.keys.fingerprints import is_litter, is_scratch
from adaptive_features.pipeline.keys.implicit_inputs import (
    BESIDE_CODE,
    OF_THE_MACHINE,
    Missed,
    absolute,
    variables_named,
)
from adaptive_features.pipeline.user_code.sandbox.folder import RunFolder, Tree

_AT_THE_START = dict(os.environ)


def _is_within(path: Path, folders: Sequence[Path]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


class Guard:
    def __init__(self, tree: Tree, refuse: Callable[[str], None], free: Sequence[Path]) -> None:
        """`refuse` ends the process, since the user's code could catch an exception.

        The folders in `free` are ours, such as those of checkpoints and of temporary files.
        """
        self.refuse, self.free, self.missed = refuse, free, Missed()
        self.folders: list[RunFolder] = []  # that are in use. The last is the current one
        # Missing folders that the run has asked about, and may be about to make.
        self.wanted: set[Path] = set()
        # Missing paths that the run has asked about without listing them.
        self.asked_about: dict[str, Path] = {}
        self.declare(tree)

    def declare(self, tree: Tree) -> None:
        self.tree, texts = tree, [*tree.project.texts, *tree.named.texts]
        given = [*tree.sources, *map(Path, tree.named.in_place)]
        self.inputs = [*given, *(path.resolve() for path in given)]
        self.literal_paths = {absolute(text) for text in texts if text.startswith(("/", "~"))}
        self.is_named = variables_named(texts).fullmatch

    def _is_own(self, path: Path) -> bool:
        return _is_within(path, [folder.place for folder in self.folders])

    def _is_input(self, path: Path) -> bool:
        """A source does not include the results or the repository that lie within it."""
        for source in (each for each in self.inputs if _is_within(path, [each])):
            between = [path, *path.parents][: len(path.parts) - len(source.parts)]
            if not any(is_scratch(each) and not is_litter(each) for each in between):
                return True
        return False

    def _is_free(self, path: Path) -> bool:
        if self._is_own(path):
            return False
        return _is_within(path, self.free) or is_of_the_system(str(path))

    def _original(self, path: Path) -> Path:
        """What a path in a run's folder, or one that climbs out of it, means in the project."""
        holding = (each for each in self.folders if path.is_relative_to(each.place))
        return next(holding, self.folders[-1]).original_of(path)

    def on_read(self, name: str, *, is_users: bool = True) -> None:
        """Check a path that is read, or that is asked about, as by `exists`."""
        path = absolute(f"./{name}" if name[:1] == "~" else name)
        if path in self.tree.code or self._is_input(path) or self._is_free(path):
            return
        real = Path(os.path.realpath(name))
        if self._is_own(path) or not Path(name).is_absolute():
            original = self._original(path)
            if self._is_input(original) or (self._is_own(real) and real.exists()):
                return
            if original.is_dir():
                self.wanted.add(path)
            elif os.path.lexists(original) or (real.exists() and not _is_within(real, self.inputs)):
                self.refuse_unlisted(original if os.path.lexists(original) else real)
            elif not real.exists():
                self.asked_about[self._note_missed(name, original)] = path
        elif not any(each.is_relative_to(path) for each in (self.folders[-1].place, *self.inputs)):
            if path.exists() and not self._is_input(real):
                self.refuse_unlisted(path)
            elif is_users and not path.exists():
                self.missed |= Missed([str(path)])

    def on_library_question(self, name: str) -> None:
        """Check a path that a library asks about.

        Libraries probe many, so only a file of the project counts.
        """
        if self._is_own(path := absolute(name)) and not self._original(path).is_dir():
            self.on_read(name)

    def on_list(self, name: str, *, is_users: bool) -> None:
        path = absolute(name)
        if is_users or not path.exists():  # libraries list folders for their own ends, too
            self.on_read(name, is_users=is_users)
        if is_users and self._is_own(path) and not self._is_input(self._original(path)):
            original = self._original(path)
            if not original.is_dir():
                self.asked_about.pop(self._note_missed(name, original), None)
            elif not all(
                os.path.lexists(path / e.name) or is_litter(e) for e in original.iterdir()
            ):
                self.refuse_unlisted(original)

    def on_change(self, name: str) -> None:
        path, real = absolute(name), Path(os.path.realpath(name))
        if self._is_own(real) or self._is_free(real):
            return
        if _is_within(real, self.inputs) or real in self.tree.code:
            self.refuse(f"the code changes {real}, which is an input: write to another path")
        elif path in self.literal_paths or (name[:1] != "/" and not self._is_own(path)):
            self.refuse(
                f"the code writes {name}, and so would every other run. Write to a path within "
                "the configuration's folder: each run has its own, which is kept under files/"
            )

    def may_be_secret(self, variable: str) -> bool:
        """One that the code names, or has set itself, as from a .env file."""
        is_users = self.is_named(variable) or variable not in _AT_THE_START
        return bool(is_users) and not OF_THE_MACHINE.fullmatch(variable)

    def on_variable(self, name: str) -> None:
        if self.is_named(name) or OF_THE_MACHINE.fullmatch(name):
            return
        if name not in _AT_THE_START:
            self.missed |= Missed(variables=[name])
        elif os.environ.get(name) == _AT_THE_START[name]:
            self.refuse(
                f"the code reads the variable {name} by a computed name, and a change to it would "
                f"go unseen: write {name!r} in the code"
            )

    def require_wanted_folders(self) -> None:
        """Refuse if the run asked about a folder that it then did not make, as `if not
        exists(folder): makedirs(folder)` does.
        """
        for path in self.wanted:
            if not (self._is_own(path) and path.exists()):
                self.refuse_unlisted(self._original(path))
        self.wanted = set()

    def forget_missed_folders_that_were_made(self) -> None:
        """Folders that the run has made are its outputs, and not missing inputs, unless it has also
        listed them.
        """
        made = {name for name, path in self.asked_about.items() if path.is_dir()}
        self.missed.paths = [name for name in self.missed.paths if name not in made]
        self.asked_about = {}

    def refuse_unlisted(self, original: Path) -> None:
        self.refuse(
            f"the code asks for {original}, and a change to it would go unseen: list it under "
            "`sources`. If it is only an earlier output, move it away"
        )

    def _note_missed(self, name: str, original: Path) -> str:
        noted = os.path.relpath(original, self.tree.project.folder)
        if Path(name).is_absolute():  # as it is if it starts from `__file__`
            home = Path(self.tree.project.code[0]).parent
            noted = f"{BESIDE_CODE}/{os.path.relpath(original, home)}"
        self.missed |= Missed([noted])
        return noted
