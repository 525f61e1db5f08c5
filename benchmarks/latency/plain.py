"""The sweep of sweep.yaml, and its figure, as a plain script with one thread in each process."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import itertools
import sys
from multiprocessing import Pool

import numpy as np
import pandas as pd
import seaborn
from descent import path

TIMES = np.array([0, 10, 30, 100, 300]) * int(sys.argv[1] if sys.argv[1:] else 1)


def run(n, width, rate, seed):
    rng = np.random.default_rng(seed)
    x, reference = rng.standard_normal((n, 8)), rng.standard_normal((1000, 8))
    y = np.tanh(2 * x[:, 0]) + 0.2 * rng.standard_normal(n)
    *_, last = path(x, y, reference, rng, width, rate, TIMES)
    return n, width, rate, np.mean((last - np.tanh(2 * reference[:, 0])) ** 2)


if __name__ == "__main__":
    grid = itertools.product([50, 100, 200], [8, 16, 32], [0.1, 0.2, 0.4, 0.8], range(10))
    with Pool(2) as pool:
        table = pd.DataFrame(pool.starmap(run, grid), columns=["n", "width", "rate", "risk"])
    page = seaborn.relplot(table, x="rate", y="risk", hue="width", col="n", kind="line", height=2.3)
    page.savefig("plain.pdf")
    page.savefig("plain.png", dpi=150)
