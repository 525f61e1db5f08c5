"""The CPU time of one trivial run of a loop, for each library, beside a bare fork.

It is the difference between sweeps of many and of few seeds, so it leaves out all that is paid
once. The peer forks a process that has done the same run before, and executes the same file.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tables import save

FEW, MANY = 20, 170
MODEL = """import adaptive_features as af
{}
class Trivial(af.LoopModel):
    def train(self, rng):
        yield {{"value": float(value())}}
"""
LIBRARIES = {
    "NumPy": "import numpy as np\ndef value(): return np.ones(3).sum()",
    "PyTorch, one step of Adam": """import torch
def value():
    net = torch.nn.Linear(5, 1)
    net(torch.ones(4, 5)).sum().backward()
    torch.optim.Adam(net.parameters()).step()
    return net.bias.item()""",
    "JAX, one `jit`": "import jax\nvalue = jax.jit(lambda: jax.numpy.ones(3).sum())",
    "numba, `njit(cache=True)`": "import numba\n@numba.njit(cache=True)\ndef value(): return 1.0",
    "numba, plain `njit`": "import numba\n@numba.njit\ndef value(): return 1.0",
}
PEER = """import gc, importlib, os, sys
import library
if "jax" not in sys.modules:  # whose threads would not survive a fork
    library.value()
gc.freeze()
for _ in range(int(sys.argv[1])):
    if not os.fork():
        importlib.reload(library).value()
        os._exit(0)
    os.wait()
print(sum(os.times()[2:4]), "CPU s")
"""


def ours(folder, runs):
    """By the jobs' logs, which count their children."""
    (folder / "config.yaml").write_text(f"experiments: {{a: {{model: m.py, runs: {runs}}}}}")
    command = [sys.executable, "-m", "adaptive_features.cli", "run", "--cores=1", f"--out={runs}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return seconds_in("".join(log.read_text() for log in folder.glob(f"{runs}/logs/simulate/*")))


def peer(folder, runs):
    variables = {"OMP_NUM_THREADS": "1", "NPROC": "1", "JAX_COMPILATION_CACHE_DIR": "compiled"}
    variables |= os.environ | {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    command = [sys.executable, "-c", PEER, str(runs)]
    return seconds_in(subprocess.check_output(command, cwd=folder, env=variables, text=True))


def seconds_in(text):
    return sum(map(float, re.findall(r"([\d.]+) CPU s", text)))


def rows():
    for name, source in LIBRARIES.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder, row = Path(temporary), {"The run uses": name}
            (folder / "library.py").write_text(source)
            (folder / "m.py").write_text(MODEL.format(source))
            for column, side in (("Ours", ours), ("A bare fork", peer)):
                seconds = (side(folder, MANY) - side(folder, FEW)) / (MANY - FEW)
                row[column] = f"{1000 * seconds:.0f} ms"
            yield row


if __name__ == "__main__":
    save("run_cost", rows())
