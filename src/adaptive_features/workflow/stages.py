"""Run one job: `python -m adaptive_features.workflow.stages PLAN THREADS STAGE KEY ATTEMPT`.

Each stage imports its libraries when it starts: after the thread counts are set, and only the
ones that it needs.
"""

import fcntl
import gc
import json
import os
import platform
import resource
import shutil
import sys
import time
import traceback
from contextlib import nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from adaptive_features.core.errors import describe_failure
from adaptive_features.store.files import DamagedFile, Store, replacing
from adaptive_features.workflow.slurm import await_files

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "GOTO_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NPROC",  # JAX
)
Json = dict[str, Any]


class Stages:
    def __init__(self, file: Path, threads: int) -> None:
        self.file, self.store = file, Store(file.parents[3])
        self.plan = json.loads(file.read_bytes())
        self.compiled: set[Path] = set()
        gc.set_threshold(50_000)  # the default costs a tenth of importing and drawing
        os.chdir(self.plan["folder"])
        sys.path[:] = self.plan["search_path"]
        os.environ |= dict.fromkeys(THREAD_VARIABLES, str(threads))
        os.environ.setdefault("JAX_PLATFORMS", "cpu")  # the job has asked for no GPU
        os.environ |= {
            "AFP_KERNEL_CACHE": str(self.store.root / self.plan["kernels"]),
            # Files are never changed in place, and HDF5's locks fail on some network file systems.
            "HDF5_USE_FILE_LOCKING": "FALSE",
            "MPLBACKEND": "agg",
        }

    def warm_up(self, stage: str, key: str) -> None:
        """Load what this job and its like need. It runs no user's code."""
        if stage == "draw":
            import_module("adaptive_features.figures.page").load_fonts()
        elif stage in ("simulate", "analyse"):
            from adaptive_features.store.blocks import load_libraries

            load_libraries()
            job = self.plan["jobs"][key]
            if stage == "analyse":
                import_module(f"adaptive_features.studies.{job['task']['kind']}")
            elif (model := self._built_in(key)) and self._compiled_mark(model).exists():
                self._compile(model)  # which now only loads

    def compile_ahead(self) -> None:
        for key in self.plan["to_compile"]:
            self._compile(self._built_in(key))

    def _built_in(self, key: str) -> Any:
        from adaptive_features.models import ModelSource

        job = self.plan["jobs"][key]
        source = self.plan["contexts"][job["owner"]]["source"]
        return not source["file"] and ModelSource(**source).load()(**job["task"]["cell"]["model"])

    def _compiled_mark(self, model: Any) -> Path:
        """numba keeps a copy for each kind of processor, so a mark holds for one machine."""
        return self.file.with_name(f"compiled-{type(model).__name__}-{platform.node()}")

    def _compile(self, model: Any) -> None:
        """One at a time, since numba's writers collide."""
        from adaptive_features.core.model import Model

        mark, folder = self._compiled_mark(model), self.store.root / self.plan["kernels"]
        if mark in self.compiled or type(model).compile is Model.compile:
            return
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("a") as lock:
            while not mark.exists():
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.05)
            model.compile()
            mark.touch()
        self.compiled.add(mark)

    def simulate(self, job: Json) -> None:
        from adaptive_features.core.simulation import Cell
        from adaptive_features.models import ModelSource
        from adaptive_features.store.blocks import block_dataset, write_trajectory
        from adaptive_features.training import load_trainer
        from adaptive_features.workflow.fingerprints import Code
        from adaptive_features.workflow.watch import only_using

        context, settings = self.plan["contexts"][job["owner"]], job["task"]["cell"]
        source, code = ModelSource(**context["source"]), Code(**context["code"])
        code.require_unchanged()
        with only_using(context["usable"]) if source.file else nullcontext():
            model, training = source.load()(**settings["model"]), dict(settings["trainer"])
            trainer = load_trainer(training.pop("method"))(**training)
            cell = Cell(**settings | {"model": model, "trainer": trainer})
            self._compile(cell.model)
            block = block_dataset(cell, range(*job["task"]["runs"]), source.name, code.fingerprint)
        code.require_unchanged()
        write_trajectory(self.store, job["outputs"][0], block)

    def analyse(self, job: Json) -> None:
        from adaptive_features.studies.common.findings import run_study
        from adaptive_features.workflow.fingerprints import Code

        task = dict(job["task"])
        code = Code(**task.pop("code"))
        code.require_unchanged()
        findings = run_study(self.store, **task)
        texts = findings.table(), json.dumps(findings.claims)
        code.require_unchanged()
        for name, text in zip(job["outputs"], texts, strict=True):
            with self.store.writing(name) as temporary:
                temporary.write_bytes(text.encode())

    def draw(self, job: Json) -> None:
        from adaptive_features.core.quantities import Quantity
        from adaptive_features.figures.page import Layout, render
        from adaptive_features.workflow.fingerprints import Code

        task, formats = job["task"], [name.rpartition(".")[2] for name in job["outputs"]]
        quantities = {name: Quantity(*fields) for name, fields in task["quantities"].items()}
        table = self.store.verified(job["inputs"][0])
        pictures, lacking = render(table, quantities, formats, Layout(**task["layout"]))
        Code(**task["code"]).require_unchanged()
        for name, picture in zip(job["outputs"], pictures, strict=True):
            with self.store.writing(name, lacking=lacking) as temporary:
                temporary.write_bytes(picture)

    def publish(self, name: str) -> None:
        await_files(lambda: self.store.is_sound(self.plan["copies"][name]))
        with replacing(self.store.root / name) as temporary:
            shutil.copyfile(self.store.verified(self.plan["copies"][name]), temporary)

    def summarise(self, _: str) -> None:
        from adaptive_features.workflow.publish import REPORTS, publish

        publish(self.store, self.plan["publication"])
        for name in REPORTS:  # even one whose bytes have stayed
            (self.store.root / name).touch()

    def _make(self, job: Json, attempt: int) -> None:
        # A retried group holds its finished members too. A forced job is a first attempt.
        if attempt > 1 and all(map(self.store.is_sound, job["outputs"])):
            return
        if (failure := self.store.failure(job["outputs"][0])).get("plan") == self.file.parent.name:
            sys.exit(f"Not tried again: {failure['error']}")
        try:
            await_files(lambda: all(map(self.store.is_sound, job["inputs"])))
            getattr(self, job["stage"])(job)
        except MemoryError:  # a retry gets more
            raise
        except (Exception, SystemExit) as error:
            source = self.plan["contexts"].get(job["owner"], {}).get("source", {})
            reason = describe_failure(error, source.get("file"))
            if isinstance(error, DamagedFile):
                self.store.remove(error.name)
            with suppress(OSError):  # the failure may be that nothing can be written there
                self.store.record_failure(
                    job["outputs"][0], plan=self.file.parent.name, error=reason
                )
            raise

    def run(self, stage: str, key: str, attempt: int) -> int:
        """The exit status."""
        try:
            with self.file.with_name("progress").open("a", buffering=1) as progress:
                if stage in ("publish", "summarise"):
                    getattr(self, stage)(key)
                else:
                    self._make(self.plan["jobs"][key], attempt)
                    print(key, file=progress)
        except BaseException:
            traceback.print_exc()
            return 1
        finally:
            usage = resource.getrusage(resource.RUSAGE_SELF)
            megabytes = usage.ru_maxrss / (1e6 if platform.system() == "Darwin" else 1e3)
            seconds = usage.ru_utime + usage.ru_stime
            print(f"{seconds:.2f} CPU s, {megabytes:.0f} MB at the peak", flush=True)
        return 0


if __name__ == "__main__":
    file, threads, stage, key, attempt = sys.argv[1:]
    sys.exit(Stages(Path(file), int(threads)).run(stage, key, int(attempt)))
