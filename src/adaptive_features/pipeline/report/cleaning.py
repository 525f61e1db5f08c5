"""The stored files that a configuration does not need, by the experiment that they belong to."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.pipeline.keys import stored_code
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.user_code import checkpoints
from adaptive_features.pipeline.workspace import LAST_RUN, cached_files
from adaptive_features.store.files import FAILURE, SEAL, key_of, read_json
from adaptive_features.store.index import read_index, write_index

_FIGURES, _CODE = "Tables and figures", "Copies of code"


class Unneeded:
    def __init__(self, work: Work, experiments: Sequence[str] = ()) -> None:
        """With `experiments`, only their runs and checkpoints."""
        self.store = store = work.store
        self.index, self.configured = read_index(store.root), work.plan.experiments
        # What the last run made or was making, and what `load` would give.
        of_last_run = set(read_json(store.root / LAST_RUN).get("paths", []))
        of_last_run.update(path for each in self.index.current.values() for path in each.paths)
        results = sorted(self._ours() - work.paths)
        self.kept = len(of_last_run.intersection(results))
        self.owners = {
            key_of(p): name for name, r in self.index.experiments.items() for p in r.paths
        }
        self.results = [name for name in results if name not in of_last_run]
        needed = map(key_of, work.paths | of_last_run)
        self.keys = sorted(checkpoints.keys(store.root).difference(needed))
        self.groups: dict[str, list[str]] = defaultdict(list)
        for name in self.results:
            self.groups[self._owner(name)].append(name)
        for key in self.keys:
            saved = checkpoints.files_of(store.root, key)
            headers = checkpoints.headers(store.root, key).values()
            owner = self.owners.setdefault(
                key, next((h.experiment for h in headers), "") or "unknown"
            )
            self.groups[owner] += [str(file.relative_to(store.root)) for file in saved]
        if experiments:
            self._keep_only(experiments)
        self.code = self._unused_code()
        for folder in self.code:
            files = (file for file in sorted(folder.rglob("*")) if file.is_file())
            self.groups[_CODE] += [str(file.relative_to(store.root)) for file in files]
        self.sizes = {
            name: (store.root / name).stat().st_size if store.exists(name) else 0
            for names in self.groups.values()
            for name in names
        }

    def _ours(self) -> set[str]:
        """Files that the pipeline wrote, as their seals prove."""
        store, found = self.store, set()
        for suffix in (SEAL, FAILURE):
            for path in cached_files(store.root, f"*{suffix}"):
                name = path.relative_to(store.root).as_posix().removesuffix(suffix)
                if read_json(path).get("name") == name:
                    found.add(name)
        # A file that no longer matches its seal may be someone's own work under that name.
        return {n for n in found if not (store.exists(n) and store.damage(n, thorough=True))}

    def _owner(self, name: str) -> str:
        if not name.startswith("trajectories/"):
            return _FIGURES
        notes = self.store.seal(name) or self.store.failure(name)
        by_model = f"of the model {Path(name).parts[1]}"  # earlier releases noted no experiment
        return notes.get("experiment") or self.owners.get(key_of(name), by_model)

    def _keep_only(self, experiments: Sequence[str]) -> None:
        known = {*self.configured, *self.index.experiments, *self.groups} - {_FIGURES}
        for name in set(experiments) - known:
            raise UserError(unknown("experiment", name, sorted(known)))
        self.groups = defaultdict(list, {k: v for k, v in self.groups.items() if k in experiments})
        self.results = [name for name in self.results if self._owner(name) in experiments]
        self.keys = [key for key in self.keys if self.owners[key] in experiments]

    def _unused_code(self) -> list[Path]:
        """The copies of users' code that no result comes from, once these are gone."""
        root, removed = self.store.root, set(self.results)
        seals = (read_json(path) for path in cached_files(root, f"*{SEAL}"))
        used = {seal.get("code") for seal in seals if seal.get("name") not in removed}
        names = (
            f"{stored_code.FOLDER}/{each.name}" for each in root.glob(f"{stored_code.FOLDER}/*")
        )
        unused = (name for name in sorted(names) if name not in used)
        return [root / name for name in unused if stored_code.is_intact(self.store, name)]

    def listing(self, root: Path) -> Iterator[str]:
        """`root` is the results folder, as the user has named it."""
        if self.kept:
            yield f"{self.kept} files of the last run stay until another configuration runs here."
        for owner, names in self.groups.items():
            heading = owner if owner in (_FIGURES, _CODE) else f"Experiment {owner}"
            if owner not in (_FIGURES, _CODE):
                is_configured = owner in self.configured
                heading += ", with other code, settings or seeds" if is_configured else ""
            size = sum(map(self.sizes.__getitem__, names)) / 1e6
            yield f"{heading}: {len(names)} files, {size:,.1f} MB"
            yield from (f"  {root / name}" for name in names)

    def delete(self) -> None:
        store = self.store
        for name in self.results:
            store.remove(name)
        self._remove_logs()
        checkpoints.remove(store.root, self.keys)
        for folder in self.code:
            shutil.rmtree(folder)
        if self.index.key:
            records = self.index.experiments.items()
            whole = {name: each for name, each in records if all(map(store.exists, each.paths))}
            write_index(store.root, replace(self.index, experiments=whole))

    def _remove_logs(self) -> None:
        """Clusters limit the number of files, and each job leaves a log and Snakemake's notes."""
        root, removed = self.store.root, {Path(name).stem for name in self.results}
        for log in root.glob("logs/*/*.log"):
            if re.sub(".*-(?=seeds)", "", log.stem) in removed:
                log.unlink()
        for name in ("metadata", "incomplete", "log", "slurm_logs"):
            shutil.rmtree(root / ".snakemake" / name, ignore_errors=True)
        for folder in sorted(root.glob("trajectories/**/"), reverse=True):
            with suppress(OSError):  # unless it is empty
                folder.rmdir()
