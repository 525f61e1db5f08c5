"""Pack what a referee needs to see the results, and to make them again."""

import json
import os
import re
import shlex
import stat
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from adaptive_features.core.errors import UserError
from adaptive_features.installed import is_installed
from adaptive_features.pipeline.keys.fingerprints import Project, entries_within, files_within
from adaptive_features.pipeline.keys.implicit_inputs import Named, spellings, texts_in
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.report.inventory import reasons
from adaptive_features.pipeline.report.publish import is_published
from adaptive_features.store.files import SEAL, checksum, digest
from adaptive_features.store.index import read_index, write_index
from adaptive_features.version import __version__

MOST_SOURCE_BYTES = 100e6  # of all packed sources together
_PLAIN_FILE = stat.S_IFREG | 0o644
_MOST_LISTED = 20  # files of one source. More get one checksum together
_OUR_DISTRIBUTION = "adaptive-features"


class Archive:
    """The files to pack.

    They mirror the tree below the common parent of the configuration, the code and its files.
    """

    def __init__(self, work: Work) -> None:
        self.work, self.store, self.folder = work, work.store, work.plan.folder
        is_whole = all(self.store.is_sound(path, thorough=True) for path in work.required)
        if not (is_whole and is_published(self.store, work.publication)):
            raise UserError(
                "\n".join(["the results are not up to date: run `afp run` first", *reasons(work)])
            )
        used = list(_inputs(work))
        self.projects, self.named = [project for project, _ in used], [named for _, named in used]
        self._refuse_absolute_inputs()
        sources = {k: Path(v) for project in self.projects for k, v in project.sources.items()}
        self.packed_sources = self._sources_that_fit(sources)
        self.other_sources = {k: v for k, v in sources.items() if k not in self.packed_sources}

        code = {Path(file) for project in self.projects for file in project.code}
        code = {f for f in code if not any(map(f.is_relative_to, self.other_sources.values()))}
        self.code = code
        self.links = dict(self._linked_code())
        sheet = self.folder / str(work.plan.configuration.style.matplotlib)
        data = {Path(file) for each in self.named for file in each.copied} - code
        data |= {
            entry for path in self.packed_sources.values() for entry in entries_within(path)
        } - code
        originals = {
            Path(os.path.normpath(f)) for f in (*code, *data, *filter(Path.is_file, [sheet]))
        }
        tops = (folder for project in self.projects for folder in project.top_folders)
        self.root = Path(os.path.commonpath([self.folder, *tops, *originals, *self.links]))
        # A hidden file may hold keys, and a link may lead to data that are not the author's to
        # give.
        hidden = {file for file in originals if self._is_hidden(file)}
        linked = {file for file in data if file.resolve() not in originals - hidden}
        self.left_out = sorted(hidden | linked)
        self.originals = sorted(originals - hidden - linked)
        is_taken = (
            usual := self.folder / "config.yaml"
        ) in originals and usual.read_bytes() != work.plan.text
        self.configuration = work.plan.file.name if is_taken and work.plan.file else usual.name

    def _linked_code(self) -> Iterator[tuple[Path, Path]]:
        """The names in the configuration that lead to a file of code elsewhere."""
        for text in texts_in([self.work.plan.configuration.model_dump()]):
            named = Path(os.path.normpath(self.folder / re.sub(r"(?<=\.py):\w+$", "", text)))
            if named.suffix == ".py" and named.resolve() in self.code and named not in self.code:
                yield named, named.resolve()

    def _is_hidden(self, file: Path) -> bool:
        parts = Path(os.path.relpath(file, self.folder)).parts
        return any(part.startswith(".") and part != ".." for part in parts)

    def _refuse_absolute_inputs(self) -> None:
        settings = self.work.plan.configuration.experiments.values()
        given = [
            *(name for each in self.projects for name in each.sources),
            *(s.model for s in settings),
        ]
        given += [name for each in self.named for name in each.in_place]
        for name in (name for name in given if name.startswith("/")):
            raise UserError(
                f"{name} is named by its absolute path, which nobody else has. Name it from the "
                "configuration's folder, or under `sources` as ${VARIABLE}, and run again"
            )

    def _sources_that_fit(self, sources: dict[str, Path]) -> dict[str, Path]:
        """The sources under the configuration's folder that fit the limit, taken smallest first."""
        here = {
            k: v for k, v in sources.items() if k[0] not in "$~" and v.is_relative_to(self.folder)
        }
        sizes = {k: sum(file.stat().st_size for file in files_within(v)) for k, v in here.items()}
        fitting, total = {}, 0
        for name in sorted(here, key=sizes.__getitem__):
            if (total := total + sizes[name]) <= MOST_SOURCE_BYTES:
                fitting[name] = here[name]
        return fitting

    def _place(self, original: Path) -> str:
        return original.relative_to(self.root).as_posix()

    def _results(self) -> Iterator[tuple[str, bytes]]:
        """The results to pack.

        Logs, checkpoints and runs' own files are left out, since they tell of this machine.
        """
        store, index, copies = self.store, read_index(self.store.root), set[str]()
        for name in self.work.required:
            seal = store.seal(name)
            if "missed" in seal:
                seal["missed"]["paths"] = [p for p in seal["missed"]["paths"] if p[0] != "/"]
            copies.add(seal.get("code", ""))
            yield name, (store.root / name).read_bytes()
            yield name + SEAL, json.dumps(seal, indent=1).encode()
        stored = (
            file for name in sorted(copies - {""}) for file in files_within(store.root / name)
        )
        # A copy's configuration may hold experiments that have since been taken out.
        for file in (each for each in stored if each.suffix not in (".yaml", ".yml")):
            if "/." not in (name := file.relative_to(store.root).as_posix()):
                yield name, file.read_bytes()
        for name in index.published:
            yield name, (store.root / name).read_bytes()
        with tempfile.TemporaryDirectory() as folder:
            write_index(Path(folder), replace(index, experiments=index.current, earlier=[]))
            yield "index.json", Path(folder, "index.json").read_bytes()

    def _members(self) -> Iterator[tuple[str, bytes, int]]:
        """Each name, with its content and its mode."""
        libraries = {name for project in self.projects for name in project.libraries}
        configuration = self._place(self.folder / self.configuration)
        written = {
            "README.md": self._readme().encode(),
            "requirements.txt": pinned(libraries).encode(),
        }
        typed = [self.work.plan.text]
        for file in (each for each in self.originals if self._place(each) != configuration):
            # The user's file of this name is part of a key, so ours gets another name.
            if (place := self._place(file)) in written:
                written[f"ARCHIVE-{place}"] = written.pop(place)
            content = b"" if file.is_dir() else file.read_bytes()
            typed += [content] if file in self.code else []
            yield place + "/" * file.is_dir(), content, file.stat().st_mode
        for link, file in self.links.items():
            yield (
                self._place(link),
                os.fsencode(os.path.relpath(file, link.parent)),
                stat.S_IFLNK | 0o777,
            )
        for name, content in (written | {configuration: self.work.plan.text}).items():
            yield name, content, _PLAIN_FILE
        # Errors and warnings are stored without these values, but a user's code may record one.
        named = {name for each in self.named for name in each.variables.keys() - each.locations}
        forms = {form.encode(): name for name in named for form in spellings(os.environ[name])}
        secrets = {form: name for form, name in forms.items() if not any(form in t for t in typed)}
        for name, content in self._results():
            for variable in (secrets[form] for form in secrets if form in content):
                raise UserError(
                    f"results/{name} holds the value of the variable {variable}. If that is no "
                    "secret, write it in the configuration, such as in `about`"
                )
            yield self._place(self.folder / "results" / name), content, _PLAIN_FILE

    def write(self, file: Path) -> list[str]:
        """Returns what it has packed, for the user to read."""
        private = {Path.home(), self.folder, self.store.root, *self.other_sources.values()}
        private = {path for path in private if len(path.parts) > 1}
        names = []
        with file.open("xb") as opened:
            try:
                with zipfile.ZipFile(opened, "w") as packed:
                    for name, content, mode in self._members():
                        _refuse_private(name, content, private)
                        member = zipfile.ZipInfo(name)
                        member.external_attr = mode << 16
                        packed.writestr(member, content, zipfile.ZIP_DEFLATED)
                        names.append(name)
            except BaseException:
                file.unlink()
                raise
        results = self._place(self.folder / "results")
        own = [name for name in names if not name.startswith(f"{results}/")]
        others = [*self.other_sources, *map(self._place, self.left_out[:_MOST_LISTED])]
        left_out = [f"Left out, and named in its README: {name}" for name in others]
        return [*own, f"{results}/ ({len(names) - len(own)} files)", *left_out]

    def _readme(self) -> str:
        here, configuration = self._place(self.folder), self.work.plan.configuration
        entries = (Path(each).absolute() for each in sys.path if not is_installed(each))
        folders = {e for e in entries for f in self.code if f.is_relative_to(e)}
        path = [os.path.relpath(e, self.folder) for e in folders if e.is_relative_to(self.root)]
        path = sorted(set(path) - {"."})
        run = "afp run" + f" --config {shlex.quote(self.configuration)}" * (
            self.configuration != "config.yaml"
        )
        commands = [
            "pip install -r requirements.txt",
            *([f"cd {shlex.quote(here)}"] if here != "." else []),
            *([f"export PYTHONPATH={shlex.quote(os.pathsep.join(path))}"] if path else []),
            f"{run}            # finds everything up to date",
            f"{run} --force    # computes it all again",
        ]
        report = self._place(self.folder / "results/report.html")
        lines = ["# Results, and how to make them again", "", configuration.about, ""]
        lines += [f"Open `{report}` to see the figures and the numbers.", ""]
        lines += [f"To repeat them, install adaptive-features {__version__} under Python"]
        lines[-1] += f" {sys.version_info.major}.{sys.version_info.minor}. Then:"
        lines += ["", "```sh", *commands, "```"]
        if variables := sorted({name for each in self.named for name in each.variables}):
            lines += ["", "The results depend on these environment variables. Their values are not"]
            lines += ["in this archive, so ask its authors:", "", *(f"- `{n}`" for n in variables)]
        if self.other_sources:
            lines += [
                "",
                "These sources are not in this archive. Put each where its name says, from",
            ]
            lines += ["the configuration's folder. The checksums are SHA-256.", ""]
            lines += [line for each in self.other_sources.items() for line in _checksums(*each)]
        if files := [file for file in self.left_out if file.is_file()]:
            lines += [
                "",
                "These files are hidden, or lie behind a link, and are not in this archive. Ask",
            ]
            lines += ["its authors for them. The checksums are SHA-256.", ""]
            lines += _listed({self._place(file): checksum(file) for file in files}, "such files")
        if self.work.raised:
            lines += ["", "Some runs ended in an error, so `afp run` tries those again."]
        return "\n".join(lines).replace("\n\n\n\n", "\n\n") + "\n"


def _inputs(work: Work) -> Iterator[tuple[Project, Named]]:
    inputs = [(each.code, named) for each in work.experiments.values() for named in each.named]
    inputs += [(each.own.code, each.own.named) for each in work.products if each.own]
    return ((code.project, named) for code, named in inputs if code.project)


def _checksums(name: str, path: Path) -> list[str]:
    files = {
        os.path.normpath(f"{name}/{f.relative_to(path)}"): checksum(f) for f in files_within(path)
    }
    files = {
        key if key.startswith(name.rstrip("/")) else f"{name}: {key}": files[key] for key in files
    }
    return _listed(files, f"in `{name}`")


def _listed(files: dict[str, str], others: str) -> list[str]:
    if len(files) <= _MOST_LISTED:
        return [f"- `{key}`: {sha256}" for key, sha256 in files.items()]
    first = [f"- `{key}`: {files[key]}" for key in list(files)[:_MOST_LISTED]]
    return [*first, f"- and {len(files) - _MOST_LISTED:,} more {others}: {digest(files)}"]


def _refuse_private(name: str, content: bytes, folders: set[Path]) -> None:
    for folder in folders:
        if os.fsencode(f"{folder}/") in content or f"/{name}".startswith(f"{folder}/"):
            raise UserError(
                f"{name} holds the path {folder}, which tells of this machine or of its user. "
                "Use a relative path there, and run again"
            )


def pinned(modules: Iterable[str]) -> str:
    """A requirements file: of ours, of the libraries with these modules, and of all they need."""
    providers = metadata.packages_distributions()
    waiting = [Requirement(name) for module in modules for name in providers.get(module, [])]
    waiting.append(Requirement(_OUR_DISTRIBUTION))
    versions, seen = {}, set[str]()
    while waiting:
        wanted = waiting.pop()
        seen.add(str(wanted))
        with suppress(metadata.PackageNotFoundError):
            found = metadata.distribution(wanted.name)
            # 2.1+cpu and 2.1+cu126 are one release, built for two machines.
            versions[canonicalize_name(found.name)] = found.version.partition("+")[0]
            for each in map(Requirement, found.requires or ()):
                extras = ({"extra": extra} for extra in ("", *wanted.extras))
                if str(each) not in seen and (
                    not each.marker or any(map(each.marker.evaluate, extras))
                ):
                    waiting.append(each)
    return "".join(
        f"{name}=={versions[name]}\n" for name in sorted(versions) if name != _OUR_DISTRIBUTION
    )
