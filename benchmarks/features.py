"""FEM of sampled features: its bias on a case with a known answer, and its cost."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import resource
import time

import numpy as np
from tables import save, with_interval

import adaptive_features as af
from adaptive_features.core.sampled_fem import sampled_spectrum
from adaptive_features.statistics import estimates

COUNT, EPS2 = 400, 1e-3


def bias(width):
    """Five strong features hold the signal. 1 lies outside the span, and the noise adds ¼."""
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        z = rng.standard_normal((COUNT, width + 2))
        features = z[:, :width] * np.where(np.arange(width) < 5, 30, 1)
        labels = z[:, :5].sum(axis=1) + z[:, -1] + z[:, -2] / 2
        split = af.feature_error(features, labels, eps2=EPS2)
        found.append([sampled_spectrum(features, labels).error(EPS2).total, split.total])
    plain, split = (with_interval(estimates.mean(each), ".2f") for each in np.transpose(found))
    return {"Features": width, "True FEM": 1.25 + 5 * EPS2, "On one sample": plain, "Split": split}


def cost():
    rng = np.random.default_rng(0)
    features, labels = rng.standard_normal((10_000, 2000)), rng.standard_normal((10_000, 10))
    began = time.perf_counter()
    af.feature_error(features, labels, eps2=EPS2)
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    began = time.perf_counter()
    np.linalg.svd(features, full_matrices=False)
    return {
        "2,000 features at N = 10,000": f"{seconds:.1f} s",
        "Process": f"{peak / 1e3:.0f} MB",
        "NumPy's SVD of them": f"{time.perf_counter() - began:.1f} s",
    }


if __name__ == "__main__":
    save("feature_bias", map(bias, (20, 100, 400, 1000)))
    save("feature_cost", [cost()])
