import os
import signal
import tempfile

import pytest
from project import Project
from slurm_cluster import Cluster, obstacle

# Tests run side by side, each on one core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
# A shell that runs the tests in the background leaves SIGINT ignored, and programs inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# New for each call of pytest, so that they are never stale, and shared with all that it starts.
if "PYTEST_XDIST_WORKER" not in os.environ:
    SCRATCH = tempfile.TemporaryDirectory()
    for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME"):
        os.environ[name] = tempfile.mkdtemp(dir=SCRATCH.name)
os.environ.setdefault("AFP_SECRET", "of the tests")
os.environ.setdefault("AFP_TEST", os.devnull)
WITH_KERNELS = (
    "core/",
    "models/",
    "simulation/",
    "studies/",
    "training/",
    "test_docs",
    "test_fingerprints",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes these, so that kernels compile once, and small.yaml runs once."""
    for item in items:
        if any(f"/{part}" in item.nodeid.partition("::")[0] for part in WITH_KERNELS):
            item.add_marker(pytest.mark.xdist_group("kernels"))


@pytest.fixture
def project(tmp_path):
    """In a folder whose name would break an unquoted command or a wildcard."""
    project = Project(tmp_path / "données de l'été {x}")
    yield project
    for process in project.processes:
        process.kill()


@pytest.fixture(scope="session")
def _cluster():
    if reason := obstacle():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def slurm(_cluster, project):
    """The project's commands run on its login node."""
    project.prefix = _cluster.inside
    yield _cluster
    _cluster.cancel_all()
