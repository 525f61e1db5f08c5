"""FEM with an interval, beside a probe and its rivals, for the layers of any network."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.probes import PROBES, eigenlearning, ridge_risk
from adaptive_features.core.quantities import RECORDED
from adaptive_features.questions.feature_error import (
    FeatureSample,
    checked_sample,
    checked_sizes,
    require_independent_rows,
    warn_if_copies_decide,
)
from adaptive_features.questions.feature_interval import fem_with_interval

_LONG_NAMES = {
    "fem": RECORDED["fem"].long_name,
    "fem_low": "lower end of FEM's 95% interval",
    "fem_high": "upper end of FEM's 95% interval",
    "fem_is_bound": RECORDED["fem_is_bound"].long_name,
    "probe_risk": PROBES["probe_risk"].long_name,
    "eigenlearning": PROBES["eigenlearning"].long_name,
    "baseline": "risk with no features, of the mean of n labels",
}


def score_features(
    features: ArrayLike | Mapping[Any, ArrayLike],
    labels: ArrayLike,
    *,
    n: ArrayLike,
    classes: bool = False,
    groups: Any = None,
) -> xr.Dataset:
    """How well a linear fit to `n` samples would do on each layer's features.

    `features` is an N×k array, or a dict of those by layer. `labels`, `classes` and `groups` are
    as for `feature_error`. The Dataset has the dimensions `layer` and `n`, and holds:

    - `fem`, with its 95% interval from `fem_low` to `fem_high`. Where `fem_is_bound`, the rows are
      too few to judge all the features that could help, and the interval starts at 0.
    - `probe_risk`, the held-out risk of ridge regression on n of the rows. It is NaN if n > N/2.
    - `eigenlearning`, that risk as Simon, Dickens, Karkada and DeWeese predict it.
    - `baseline`, the risk with no features.

    >>> x = np.random.default_rng(0).standard_normal((2000, 3))
    >>> scores = score_features({"first": x[:, :1], "all": x}, x[:, 0] + x[:, 1], n=[100])
    >>> scores.fem.round(1).values.tolist(), scores.baseline.round(0).values.tolist()
    ([[1.0], [0.0]], [[2.0], [2.0]])
    """
    layers = features if isinstance(features, Mapping) else {"features": features}
    names = [str(name) for name in layers]
    if not names or len(set(names)) < len(names):
        raise UserError(f"give at least one layer, and each its own name, but got {names}")
    sizes = np.atleast_1d(checked_sizes(n))
    if not np.allclose(sizes, np.rint(sizes), rtol=1e-9, atol=0) or sizes.min() < 2:
        raise UserError(f"n must be whole numbers of samples, from 2 on, but got {n!r}")
    sizes = np.rint(sizes).astype(int)
    samples = [
        checked_sample(values, labels, groups, classes=classes, what=f"the features {name!r}")
        for name, values in zip(names, layers.values(), strict=True)
    ]
    require_independent_rows(samples[0])
    scores = [_scores(sample.shuffled(), sizes) for sample in samples]
    variables = {
        name: (("layer", "n"), np.stack([layer[name] for layer in scores]), {"long_name": text})
        for name, text in _LONG_NAMES.items()
    }
    return xr.Dataset(variables, {"layer": names, "n": sizes})


def _scores(given: FeatureSample, sizes: Array) -> dict[str, Array]:
    def fem_of(rows: FeatureSample) -> Array:
        return rows.fits(intercept=True).spectrum.errors_from_samples(sizes).total

    sample = given.with_copies_grouped()
    assert sample.groups is not None
    spectrum, error, low, high = fem_with_interval(sample, sizes)
    warn_if_copies_decide(given, fem_of, error.total)
    probes = [ridge_risk(sample.features, sample.labels, n, sample.groups) for n in sizes]
    return {
        "fem": error.total,
        "fem_low": low,
        "fem_high": high,
        "fem_is_bound": error.is_bound,
        "probe_risk": np.array(probes),
        "eigenlearning": np.array([eigenlearning(spectrum, n) for n in sizes]),
        "baseline": (spectrum.energy.sum() + spectrum.projection) / (1 - 1 / sizes),
    }
