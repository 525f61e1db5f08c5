"""`afp` in a fork of a process that has imported it and has parsed our code for its fingerprints.

That is most of the time of a dry run. Snakemake and the jobs start as they always do.
"""

import os
import subprocess
import sys

from adaptive_features import _PACKAGE, cli
from adaptive_features.models import ModelSource
from adaptive_features.studies.study import Study
from adaptive_features.workflow.tracking.fingerprints import content_hash

ModelSource("fixed").load()
Study("overview")
for file in _PACKAGE.rglob("*.py"):
    content_hash(file, is_code=True)
# That of a new interpreter, without the folders that pytest adds.
SEARCH_PATH = subprocess.check_output(
    [sys.executable, "-P", "-c", "import sys; print(*sys.path, sep='\\n')"], text=True
).splitlines()


def run(arguments, folder, environment, log):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = SEARCH_PATH
    with log.open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.exit(cli.main(list(map(str, arguments))))
