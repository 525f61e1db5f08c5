"""A variant's time beside the built-in model's, through `afp run`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

MODEL = """import numpy as np, adaptive_features as af
class Mine(af.Diagonal):
    def truth(self, j): return np.isin(j, [2, 7, 15]) / j
    def weights(self, j): return 1 / j
"""
CASES = {
    "Figures 2 to 4: J = 32, three n, 40 coupled runs": (
        "n: [100, 400, 1600], runs: 40, coupled: true, save: [coefficients], "
        "parameters: {J: 32, cut_truth: true}",
        [f"paper_figure_{number}" for number in (2, 3, 4)],
    ),
    "Sequence loss: J = 5,000, three n, 200 runs": (
        "n: [100, 400, 1600], runs: 200, losses: [sequence], "
        "parameters: {J: 5000, cut_truth: true}",
        ["curves"],
    ),
}


def seconds(model, settings, figures):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mine.py").write_text(MODEL)
        drawn = "".join(f"  {name}: {{experiments: [a]}}\n" for name in figures)
        configuration = f"experiments:\n  a: {{model: {model}, {settings}}}\nfigures:\n{drawn}"
        Path(folder, "config.yaml").write_text(configuration)
        command = [sys.executable, "-m", "adaptive_features.cli", "run", "--config", "config.yaml"]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start


def main():
    rows = []
    for case, arguments in CASES.items():
        # The least of two, since the first command may compile the kernels.
        own, built_in = (
            min(seconds(model, *arguments) for _ in range(2)) for model in ("mine.py", "diagonal")
        )
        rows.append({"Case": case, "Variant, s": f"{own:.1f}", "Built-in, s": f"{built_in:.1f}"})
    Path("results").mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv("results/variants.csv", index=False)
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
