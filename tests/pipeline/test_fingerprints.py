"""A key holds all the code that a job runs, and none of its wording."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from adaptive_features.models import built_in_modules
from adaptive_features.pipeline.keys.fingerprints import WITHOUT_EFFECT, Code, with_imports
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.simulation import kernels
from adaptive_features.studies import kinds

SOURCE = '''"""A module."""
def scale(x, name="a"):
    """A function."""
    if x < 0:
        raise ValueError(f"{name} is negative")  # a comment
    return 2 * x
'''


def fingerprint(tmp_path, source):
    file = tmp_path / f"{len(list(tmp_path.iterdir()))}.py"
    file.write_text(source)
    return Code.of({"module": file}).fingerprint


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("A module", "Mine", True),
        ('    """A function."""\n', "", True),
        ("a comment", "why", True),
        ("2 * x", "(\n2*x\n)", True),
        ("2 * x", "2.0 * x", False),
        ("x < 0", "x <= 0", False),
        ('name="a"', 'name="b"', False),
        ("ValueError", "StopIteration", False),
    ],
)
def test_only_meaning_counts(tmp_path, old, new, same):
    assert (
        fingerprint(tmp_path, SOURCE.replace(old, new)) == fingerprint(tmp_path, SOURCE)
    ) == same


@pytest.mark.parametrize(
    "source",
    [
        "gap = relativeError('TEXT', 3)",
        "length = Quantity(5, 'TEXT')",
        "scale = Field(1, scale='TEXT', description='TEXT')",
        "raise Stop('TEXT')",
        "assert False, 'TEXT'",
        "warnings.warn('TEXT')",
        "f'{options.update(norm=\"TEXT\")}'",
        "'TEXT'\noptions = docopt(__doc__)",
    ],
)
def test_any_other_text_of_a_users_file_counts(tmp_path, source):
    assert fingerprint(tmp_path, source) != fingerprint(tmp_path, source.replace("TEXT", "other"))


def really_imported(statements):
    program = f"import sys, json\n{statements}\nprint(json.dumps(list(sys.modules)))"
    names = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    return {name for name in names if name.startswith("adaptive_features")} - WITHOUT_EFFECT


@pytest.mark.parametrize("model", built_in_modules())
def test_the_key_holds_what_a_simulation_imports(tmp_path, model):
    (tmp_path / "a.yaml").write_text(f"experiments: {{a: {{model: {model}, n: 50}}}}")
    imported = really_imported(
        "from adaptive_features.models import ModelSource\n"
        "from adaptive_features.simulation.cell import Cell\n"
        "from adaptive_features.store.blocks import block_of, describe\n"
        "from adaptive_features.simulation.plain_cell import Times\n"
        "time = Times(0.1, 0.1, 1)\n"
        "import os; os.environ['NUMBA_DISABLE_JIT'] = '1'\n"
        f"cell = Cell(ModelSource({model!r}).load()(), 'empirical', 20, time, 1e-3)\n"
        "from adaptive_features.core.records import gathered\n"
        "from adaptive_features.simulation.recording import trained_run\n"
        "block_of(describe(cell, ''), range(1), gathered([trained_run(cell, 0)]))"
    )
    keyed = Plan(tmp_path / "a.yaml").experiments["a"].code.files
    assert {str(with_imports([name])[name]) for name in imported} <= keyed.keys()


def test_the_keys_of_a_users_code_hold_what_seeds_it_and_what_builds_its_table(project):
    (project.folder / "mean.py").write_text("def mean(runs):\n    return runs.risk.mean()")
    number = {"mean": {"function": "mean.py:mean", "experiment": "a"}}
    project.write_loop().configure({"a": {"model": "loop.py", "n": 5}}, numbers=number)
    plan = Plan(project.folder / "config.yaml")

    def names(code):
        return {Path(file).stem for file in code.files}

    seeding = {"importing", "generators", "streams"}
    assert seeding | {"plain_cell", "measure"} <= names(plan.experiments["a"].code)
    assert seeding <= names(plan.numbers["mean"].own.code)
    assert {"number_table", "estimation", "labels"} <= names(plan.numbers["mean"].code)


def test_a_built_in_models_key_holds_no_version_and_nothing_that_runs_users_code(tmp_path):
    (tmp_path / "a.yaml").write_text("experiments: {a: {model: fixed, n: 50}}")
    code = Plan(tmp_path / "a.yaml").experiments["a"].code
    assert code.libraries == {}
    assert not [file for file in code.files if re.search("/(own|pipeline)/|loop", file)]


def test_the_walk_holds_what_the_studies_and_figures_import():
    modules = list(kinds().values())
    modules.append("adaptive_features.figures.page")
    assert really_imported(f"import {', '.join(modules)}") <= with_imports(modules).keys()


def test_relative_imports_are_followed_at_any_depth(tmp_path):
    files = {
        "a/__init__": "",
        "a/b/c/d": "from ... import e\nfrom .f import X",
        "a/e": "",
        "a/b/c/f": "",
    }
    for name, text in (files | {"a/unused": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.py").write_text(text)
    assert set(with_imports(["a.b.c.d"], search_path=[tmp_path])) == {
        "a",
        "a.b.c.d",
        "a.e",
        "a.b.c.f",
    }


def test_an_edit_to_any_file_with_kernels_compiles_them_anew(tmp_path, monkeypatch):
    package = shutil.copytree(kernels._PACKAGE, tmp_path / "package")
    monkeypatch.setattr(kernels, "_PACKAGE", package)
    with_kernels = [file for file in package.rglob("*.py") if "@kernel" in file.read_text()]
    folders = {kernels.code_version()}
    for file in [*with_kernels, package / "figures/style.py"]:
        file.write_text(file.read_text() + "EDITED = 1\n")
        folders.add(kernels.code_version())
    assert with_kernels and len(folders) == 1 + len(with_kernels)


def test_a_loops_warm_process_loads_no_library_that_would_slow_each_fork():
    module = "adaptive_features.pipeline.user_code.running.own_simulation"
    program = f"import sys, {module}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    heavy = {"scipy.linalg", "scipy.special", "xarray", "pandas", "matplotlib", "numba"}
    assert module in loaded and not heavy & loaded
