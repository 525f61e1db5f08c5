"""The lists of requirements cannot drift apart."""

import subprocess
import sys
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from project import REPOSITORY
from ruamel.yaml import YAML

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
REQUIRED = [Requirement(line) for line in PROJECT["dependencies"]]


def pins(name):
    lines = (REPOSITORY / "envs" / name).read_text().splitlines()
    listed = [Requirement(line) for line in lines if line and not line.startswith(("#", "-"))]
    return {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in listed}


def test_the_pins_meet_the_requirements():
    runtime, development = pins("requirements.txt"), pins("requirements-dev.txt")
    assert all(each.specifier.contains(runtime[canonicalize_name(each.name)]) for each in REQUIRED)
    assert runtime.items() <= development.items()
    # PyTorch is too large for every developer, so it has a file of its own.
    optional = dict(PROJECT["optional-dependencies"])
    torch, _ = map(Requirement, optional.pop("networks"))
    assert torch.specifier.contains(pins("requirements-torch.txt")["torch"])
    extras = [Requirement(line) for lines in optional.values() for line in lines]
    assert {canonicalize_name(each.name) for each in extras} - development.keys() == {
        PROJECT["name"]
    }


def test_the_conda_environment_has_what_the_jobs_need():
    environment = YAML(typ="safe").load(REPOSITORY / "envs/environment.yaml")
    assert environment["channels"] == ["conda-forge"]
    listed = [
        line
        for entry in environment["dependencies"]
        for line in (entry["pip"] if isinstance(entry, dict) else [entry])
    ]
    found = {Requirement(line.replace("-base", "")) for line in listed if line != "pip"}
    # Snakemake starts the jobs from outside the environment.
    needed = {each for each in REQUIRED if not each.name.startswith("snakemake")}
    assert found == needed | {Requirement("python" + PROJECT["requires-python"])}


def test_a_job_sets_its_threads_before_any_numerical_library_loads():
    """BLAS reads the count once. Later is too late, and each job would spin on every core."""
    program = "import sys, adaptive_features.pipeline.jobs.run_job; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "json" in loaded and not {"numpy", "scipy", "numba"} & set(loaded)
