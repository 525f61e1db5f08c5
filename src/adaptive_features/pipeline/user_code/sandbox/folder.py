"""A run's own folder: a copy of the project's tree that holds only the code and the inputs."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from adaptive_features.pipeline.keys.fingerprints import Project, is_litter, is_scratch
from adaptive_features.pipeline.keys.implicit_inputs import Named
from adaptive_features.pipeline.user_code.sandbox import spare_folders

_MOST_MIRRORED = 1000  # entries of a source that could also be one link


class Tree:
    """What each run is given, by the paths of the originals."""

    def __init__(
        self, project: Project, named: Named, code: Mapping[str, bytes], root: str | None = None
    ) -> None:
        """The `root` is by default the common parent of all that has a relative name."""
        self.project, self.named = project, named
        self.code = {Path(file): text for file, text in code.items()}
        self.modes = {file: file.stat().st_mode & 0o777 for file in self.code if file.exists()}
        self.copies = [Path(file) for file in named.copied if file not in code]
        self.sources = [Path(path) for path in project.sources.values()]
        relative = (v for k, v in project.sources.items() if not k.startswith(("/", "~", "$")))
        self.root = Path(
            root or os.path.commonpath([*project.top_folders, *code, *self.copies, *relative])
        )
        self.folders, self.links = [Path(project.folder)], list[Path]()
        for source in (each for each in sorted(self.sources) if each.is_relative_to(self.root)):
            # What lies within a link is there already.
            if set(self.links).isdisjoint([source, *source.parents]):
                self._add(source)
        self.links = list(dict.fromkeys(self.links))
        files = [*self.code, *self.copies, *self.links]
        self.folders = list({*self.folders, *(file.parent for file in files)})
        self.places = dict[str, str]()
        for each in (*self.folders, *files):  # once for all runs
            self.place_of(each)

    def place_of(self, original: Path | str) -> str:
        """Relative to the root."""
        if (original := str(original)) not in self.places:
            self.places[original] = os.path.relpath(original, self.root)
        return self.places[original]

    def _add(self, source: Path) -> None:
        """Walks and programs pass over a link to a folder. So a source's folders are real ones.

        One link stands for a large source, unless that would make a difference to Python.
        """
        entries = list(self._mirrored(source))
        can_be_link = not (self._holds_own(source) or self._can_be_listed(source.parent))
        if can_be_link and len(entries) > _MOST_MIRRORED and all(kind for _, kind in entries):
            entries = [(source, "link")]
        self.folders += [path for path, kind in entries if kind == "folder"]
        self.links += [path for path, kind in entries if kind == "link" and path not in self.code]

    def _mirrored(self, path: Path) -> Iterator[tuple[Path, str]]:
        """Each entry as a "folder", a "link", or "" if it must stay hidden."""
        if not path.is_dir() or (path.is_symlink() and not self._holds_own(path)):
            yield path, "link"
            return
        yield path, "folder"
        for entry in path.iterdir():
            if not is_scratch(entry):
                yield from self._mirrored(entry)
            elif not is_litter(entry):
                yield entry, ""

    def _holds_own(self, path: Path) -> bool:
        """Whether the code lies or runs in it."""
        own = (Path(self.project.folder), *self.code)
        return path.is_dir() and any(each.is_relative_to(path) for each in own)

    def _can_be_listed(self, folder: Path) -> bool:
        """The guard lets a run list a folder if all that is in it is there."""
        given = [*self.code, *self.copies, *self.sources]
        there = {each for path in given for each in (path, *path.parents)}
        return all(entry in there or is_litter(entry) for entry in folder.iterdir())


class RunFolder:
    def __init__(self, place: Path, tree: Tree, spare: Path | None = None) -> None:
        """`place` stands for the tree's root. If left empty, it waits at `spare` for another."""
        self.place, self.tree, self.spare = place, tree, spare

    def copy_of(self, original: Path | str) -> Path:
        return Path(self._within(original))

    def _within(self, original: Path | str) -> str:
        """`copy_of` as text, which is far quicker."""
        return f"{self.place}/{self.tree.place_of(original)}"

    def original_of(self, path: Path | str) -> Path:
        return Path(os.path.normpath(self.tree.root / os.path.relpath(path, self.place)))

    def without_absolute_paths(self, text: str) -> str:
        """The text for a result, which others will read.

        Each path is made relative to the configuration, or cut short.
        """
        home = Path(self.tree.project.folder)
        places = {self.copy_of(home): ".", home: ".", Path.home(): "~"}
        places |= {
            each: os.path.relpath(self.tree.root, home) for each in (self.place, self.tree.root)
        }
        places |= {Path(path): name for name, path in self.tree.project.sources.items()}
        for folder in sorted(places, key=lambda folder: -len(str(folder))):
            if folder != folder.parent:
                text = text.replace(f"{folder}/", f"{places[folder]}/".removeprefix("./"))
        return re.sub(r"""(?<![^\s'"(=])/(?:[^/\s'"]+/)+""", "…/", text)

    def fill(self) -> None:
        """Put the code and the inputs into the folder.

        What a resumed run has written there stays. No file is rewritten, since it may be loaded.
        """
        tree = self.tree
        if self.spare:
            spare_folders.take(self.spare, self.place)
        for folder in tree.folders:
            os.makedirs(self._within(folder).removesuffix("/."), exist_ok=True)  # noqa: PTH103
        for original, text in tree.code.items():
            if os.path.lexists(copy := self._within(original)):
                if os.path.exists(copy) and Path(copy).read_bytes() == text:  # noqa: PTH110
                    continue
                os.unlink(copy)  # noqa: PTH108
            with open(copy, "wb") as file:  # noqa: PTH123
                file.write(text)
                os.fchmod(file.fileno(), tree.modes.get(original, 0o644))
        for original in tree.copies:
            if not os.path.lexists(copy := self._within(original)):
                shutil.copy(original, copy)
        for original in tree.links:
            if os.path.lexists(link := self._within(original)):  # the project may have moved
                os.unlink(link)  # noqa: PTH108
            os.symlink(original, link)  # noqa: PTH211

    def keep_only_what_the_run_wrote(self) -> None:
        tree = self.tree
        for original in (*tree.code, *tree.copies, *tree.links):
            with suppress(OSError):
                copy = self._within(original)
                if original not in tree.copies or filecmp.cmp(original, copy, shallow=False):
                    os.unlink(copy)  # noqa: PTH108
        if self.spare and spare_folders.hand_on(self.place, self.spare):
            return
        for folder, _, _ in os.walk(self.place, topdown=False):
            if folder.endswith("/__pycache__"):
                shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                os.rmdir(folder)  # noqa: PTH106
