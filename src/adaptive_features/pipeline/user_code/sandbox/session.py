"""A user's code in this process: its folder, its imports and its warnings."""

import inspect
import multiprocessing
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial, wraps
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.installed import is_installed, own_modules, search_path_here
from adaptive_features.models.own.generators import after_executing
from adaptive_features.pipeline.keys.implicit_inputs import BESIDE_CODE, Missed, without_values
from adaptive_features.pipeline.keys.libraries import version_of
from adaptive_features.pipeline.user_code.guardian import TEMPORARY
from adaptive_features.pipeline.user_code.sandbox import (
    compile_caches,
    ending,
    hooks,
    importing,
    spare_folders,
)
from adaptive_features.pipeline.user_code.sandbox.folder import RunFolder, Tree
from adaptive_features.pipeline.user_code.sandbox.guard import Guard
from adaptive_features.simulation.kernels import users_cache

_MOST_WARNINGS = 20  # distinct ones, since each may hold another number


class Session:
    """Each process works in one at most once, and ends soon after."""

    def __init__(
        self, tree: Tree, seed: int, refuse: Callable[[str], None], free: Sequence[Path] = ()
    ) -> None:
        """`refuse` and `free` are the guard's."""
        self.tree, self.seed, self.warnings = tree, seed, list[str]()
        free = [TEMPORARY, *free]
        with suppress(RuntimeError):  # a variant, or a call of `simulate`, loads kernels from there
            free.append(users_cache())
        self.refuse, self.guard = refuse, Guard(tree, self._refuse, free)
        self.current, self.modules = "", dict[str, dict[str, ModuleType]]()  # by file
        # It is told the name and the file of each library's module that is about to be imported.
        self.on_library: Callable[[str, str], None] | None = None
        self.holding_code = {
            e for path in tree.project.search_paths.values() for e in path if self._holds_code(e)
        }
        self.get_ready()

    def get_ready(self) -> None:
        """All that a child's first steps would do alike, and that executes none of the code."""
        _prefer_forks()
        compile_caches.keep_in(TEMPORARY / "compiled")
        os.environ |= self.tree.named.locations
        hooks.install()
        if "numba" in sys.modules:
            compile_caches.mend_numba()
        for file, text in self.tree.code.items():
            if file.suffix != ".py":
                continue
            with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                is_installed(str(file))
                importing.compiled(text, str(file))

    def _refuse(self, reason: str) -> None:
        for folder in self.guard.folders:
            folder.keep_only_what_the_run_wrote()
        self.refuse(reason)

    @property
    def missed(self) -> Missed:
        return self.guard.missed

    @contextmanager
    def working_in(self, place: Path, spare: Path | None = None) -> Iterator[RunFolder]:
        """The user's program ends with the outermost of these blocks."""
        folder = RunFolder(place, self.tree, spare)
        with ExitStack() as undo:
            with hooks.unguarded():
                folder.fill()
                undo.callback(self._leave, folder, os.getcwd())  # noqa: PTH109
                os.chdir(folder.copy_of(self.tree.project.folder))
            self.guard.folders.append(folder)
            if len(self.guard.folders) == 1:
                undo.enter_context(_own_temporary_folder())
                sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
                undo.callback(sys.meta_path.remove, self)
                undo.enter_context(hooks.guarded_by(self.guard))
                undo.callback(setattr, warnings, "showwarning", warnings.showwarning)
                warnings.showwarning = partial(self._on_warning, warnings.showwarning)
                undo.push(_end_unless_raised)
            undo.callback(self.settle_misses)
            yield folder

    def _on_warning(
        self,
        show: Callable[..., None],
        message: Any,
        kind: type,
        file: str,
        line: int,
        *others: Any,
    ) -> None:
        with hooks.unguarded():
            show(message, kind, file, line, *others)
            text = str(message).strip().partition("\n")[0]
            if not is_installed(file):
                text = f"{file}, line {line}: {text}"
            text = self.for_others(text)
        if text not in self.warnings and len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(text)

    def for_others(self, text: str) -> str:
        """An error's or a warning's text as a result keeps it: with no path, and no secret."""
        with hooks.unguarded():
            named = {k: v for k, v in os.environ.items() if self.guard.may_be_secret(k)}
        return without_values(self.guard.folders[-1].without_absolute_paths(text), named)

    def require_no_misses(self) -> None:
        if self.guard.wanted:
            with hooks.unguarded():
                self.guard.require_wanted_folders()

    def settle_misses(self) -> None:
        """Call at the end of a run, before `missed` is recorded."""
        self.require_no_misses()
        with hooks.unguarded():
            self.guard.forget_missed_folders_that_were_made()

    def _leave(self, folder: RunFolder, previous: str) -> None:
        with hooks.unguarded():
            self.guard.folders.pop()
            os.chdir(previous)
            folder.keep_only_what_the_run_wrote()

    def _put_modules_aside(self) -> None:
        own = {name: module for name, module in own_modules().items() if _can_run_again(module)}
        self.modules[self.current] = {name: sys.modules.pop(name) for name in own}

    def _switch_to(self, file: str) -> None:
        """Make this file's modules the current ones.

        Two files may each have a helper module of the same name.
        """
        if file != self.current:
            if self.current:
                self._put_modules_aside()
            sys.modules.update(self.modules.get(file, {}))
            folder, self.current = self.guard.folders[0], file
            sys.argv = [str(folder.copy_of(file))]
            sys.path[:] = [
                str(folder.copy_of(entry)) if entry in self.holding_code else entry
                for entry in search_path_here(self.tree.project.search_paths[file])
            ]

    def _holds_code(self, entry: str) -> bool:
        is_own = not is_installed(entry) and Path(entry).is_relative_to(self.tree.root)
        return is_own and any(file.is_relative_to(entry) for file in self.tree.code)

    def module(self, file: str) -> ModuleType:
        """Execute the user's file."""
        self._switch_to(file)
        name = self.tree.project.packaged.get(file) or importing.module_name(file)
        module = importing.import_file(name, self._loader(file), self.seed)
        with hooks.unguarded():
            place = self.guard.folders[0].place
            importing.import_alike_in_children(module, own_modules(), self.seed, place)
        return module

    def functions_of(self, file: str, names: Sequence[str]) -> list[Callable[..., Any]]:
        """Each can be called at any time within the block, whatever else has been imported."""
        module = self.module(file)

        def switching(function: Callable[..., Any]) -> Callable[..., Any]:
            @wraps(function)
            def called(*arguments: Any, **options: Any) -> Any:
                self._switch_to(file)
                return function(*arguments, **options)

            return called

        for name in (name for name in names if not callable(getattr(module, name, None))):
            own = [key for key, each in vars(module).items() if inspect.isfunction(each)]
            raise UserError(f"{file}: {unknown('function', name, own or ['none is defined'])}")
        return [switching(getattr(module, name)) for name in names]

    def _loader(self, original: str | Path) -> importing.OwnLoader:
        copy = self.guard.folders[0].copy_of(original)
        return importing.OwnLoader(str(copy), str(original))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Python's import hook: a module of the user's comes from the run's folder."""
        is_users = hooks.called_by_user(sys._getframe(1))
        with hooks.unguarded():
            folder, entries = self.guard.folders[0], list(sys.path if path is None else path)
            spec = PathFinder.find_spec(name, entries)
            if not spec:  # it may lie in the project, and not be known as code
                own = (entry for entry in entries if Path(entry).is_relative_to(folder.place))
                spec = PathFinder.find_spec(name, [str(folder.original_of(each)) for each in own])
            if not (spec and spec.origin) or is_installed(spec.origin):
                if is_users and path is None:
                    self._note_computed_import(name)
                if (
                    self.on_library
                    and spec
                    and spec.origin
                    and hooks.is_importing(sys._getframe(1))
                ):
                    self.on_library(name, spec.origin)
                if spec and name == "numba":
                    after_executing(spec, compile_caches.mend_numba)
                return spec
            origin = Path(os.path.abspath(spec.origin))  # noqa: PTH100
            is_copy = origin.is_relative_to(folder.place)
            original = folder.original_of(origin) if is_copy else origin
            if original not in self.tree.code and not is_copy:
                self.on_unknown_code(original)
            loader = self._loader(original)
            is_source = original.suffix == ".py"
            return spec_from_file_location(name, loader.path, loader=loader if is_source else None)

    def on_unknown_code(self, original: Path) -> None:
        self.guard.refuse_unlisted(original)

    def _note_computed_import(self, name: str) -> None:
        if name not in self.tree.project.libraries and name not in sys.stdlib_module_names:
            version = {name: version_of(name, sys.path)}
            self.guard.missed |= Missed([f"{BESIDE_CODE}/{name}.py"], modules=version)


def _prefer_forks() -> None:
    """From Python 3.14 on, a pool's workers would come from a server, which has no guard.

    `set_start_method` can be called only once, and that call belongs to the user.
    """
    if sys.platform == "linux":
        default: Any = multiprocessing.context._default_context
        default._default_context = multiprocessing.get_context("fork")


def _can_run_again(module: ModuleType) -> bool:
    """A compiled extension cannot."""
    return not str(vars(module).get("__file__")).endswith((".so", ".pyd"))


@contextmanager
def _own_temporary_folder() -> Iterator[None]:
    """Otherwise one run could read what another has left."""
    folder, spare = f"{TEMPORARY}/{os.urandom(4).hex()}", f"{TEMPORARY}/spare{os.getppid()}"
    spare_folders.take(spare, folder)
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    try:
        yield
    finally:
        os.environ["TMPDIR"] = tempfile.tempdir = str(TEMPORARY)
        if not spare_folders.hand_on(folder, spare):
            shutil.rmtree(folder, ignore_errors=True)


def _end_unless_raised(error: type[BaseException] | None, *_: Any) -> None:
    """After an error, a debugger may still want the globals."""
    ending.end_program(keeps_globals=error is not None)
