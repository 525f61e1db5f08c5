"""A run's folder looks like the project, and whatever may be read there is hashed."""

import shutil
import subprocess
import sysconfig

import pytest

EXTENSION = """#include <Python.h>
static PyObject *one(PyObject *self, PyObject *none) { return PyLong_FromLong(1); }
static PyMethodDef methods[] = {{"one", one, METH_NOARGS, 0}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "NAME", 0, -1, methods};
PyMODINIT_FUNC PyInit_NAME(void) { return PyModule_Create(&module); }
"""


def put(project, files):
    for name, text in files.items():
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_text(text)


def test_walks_and_programs_find_the_sources_and_litter_is_no_input(project):
    names = ["data/a.txt", "data/cats/b.txt", "data/get.py", "pets/x/c.txt", "pets/y/d.txt"]
    put(project, dict.fromkeys(names, "1") | {"solver": "#!/bin/sh\nfind data -name '*.txt'"})
    put(project, {f"pets/x/{index}": "" for index in range(1001)})
    (project.folder / "solver").chmod(0o755)
    body = """
    own["walked"] = sum(f.endswith(".txt") for *_, files in os.walk("pets") for f in files)
    own["globbed"] = len(list(Path("data").rglob("*.txt")))
    own["found"] = len(subprocess.check_output(["./solver"]).split())
    """
    project.write_loop(body, "import subprocess", sources=["data", "pets/x", "pets/y"]).afp("run")
    assert [project.recorded(name) for name in ("walked", "globbed", "found")] == [[2]] * 3
    litter = [".DS_Store", ".a.txt.swp", "a.txt~", ".ipynb_checkpoints/a-checkpoint.txt"]
    put(project, {f"data/{name}": "" for name in litter})
    assert not project.is_due()
    (project.folder / "data/dogs").mkdir()
    assert "data/dogs is new" in project.afp("run", "--dry-run")


def test_another_results_folder_is_read_only_if_it_is_hashed(project):
    put(project, {"old/baseline/.afp/lock": "", "old/baseline/numbers.csv": "2"})
    body = "own['v'] = float(Path('old/baseline/numbers.csv').read_text())"
    assert "`sources`" in project.write_loop(body, sources="old").afp("run", succeeds=False)
    project.write_loop(body, sources="old/baseline").afp("run")
    put(project, {"old/baseline/numbers.csv": "4"})
    assert project.recorded("v") == [2] and project.is_due()
    assert "this run's results" in project.write_loop(sources="results").afp("run", succeeds=False)


@pytest.mark.parametrize("package", ["lab", "lab/models", "loop"])
def test_a_model_within_a_package(project, package):
    put(project, {f"{package}/layers.py": "K = 4", f"{package}/late.py": "K = 2"})
    put(project, {f"{package.split('/')[0]}/__init__.py": "", f"{package}/__init__.py": ""})
    top = f"from .layers import K\nimport {package.replace('/', '.')}.layers as same"
    project.write_loop(
        "from . import late\nown['v'] = K + same.K + late.K", top, file=f"{package}/loop.py"
    )
    project.afp("run")
    put(project, {f"{package}/late.py": "K = 3"})
    assert project.recorded("v") == [10] and project.is_due()


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_two_compiled_extensions(project):
    for name in ("fast", "quick"):
        output = project.folder / (name + sysconfig.get_config_var("EXT_SUFFIX"))
        command = ["cc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-xc", "-"]
        source = EXTENSION.replace("NAME", name)
        subprocess.run([*command, "-o", output], input=source, text=True, check=True)
    project.write_loop("own['v'] = fast.one() + quick.one()", "import fast, quick").afp("run")
    assert project.recorded("v") == [2]


def test_a_program_that_misses_the_repository_is_told_of_the_folder(project):
    top = "import subprocess\nsubprocess.check_output(['git', 'describe', '--always'])"
    assert "folder of its own" in project.write_loop(top=top).afp("run", succeeds=False)
