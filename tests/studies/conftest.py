import os
from pathlib import Path

import pandas as pd
import pytest
from project import Project

SMALL = Path(__file__).with_name("small.yaml")


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """The results of small.yaml. SMALL_RESULTS names a folder that keeps them between calls."""
    project = Project(Path(os.environ.get("SMALL_RESULTS") or tmp_path_factory.mktemp("small")))
    project.afp("run", "--config", SMALL)
    return project.results


@pytest.fixture(scope="session")
def claims(results):
    return pd.read_csv(results / "claims.csv", index_col="id")
