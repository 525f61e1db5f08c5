import os
import tempfile

import pytest
from project import Project

# Tests run side by side, each on one core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
# New for each worker, so that it is never stale, and shared with the programs that tests start.
KERNELS = tempfile.TemporaryDirectory()
os.environ["AFP_KERNEL_CACHE"] = KERNELS.name


@pytest.fixture
def project(tmp_path):
    """In a folder whose name would break an unquoted command or a wildcard."""
    project = Project(tmp_path / "données de l'été {x}")
    yield project
    for process in project.processes:
        process.kill()
