"""A program written against the first release, which printed program.json. Never edit either."""

import json

import numpy as np

import adaptive_features as af

models = [af.Fixed(), af.Diagonal(depth=1), af.Sparse(), af.SingleIndex(d=4), af.MultiIndex(d=4)]
found = {}
for model in [*models, af.Quadratic(d=5, m_star=3, r=2)]:
    times = {"start": 0.5, "stop": 8, "points": 2}
    runs = af.simulate(
        model, loss=["sequence", "empirical"], n=[60, 90], runs=4, time=times, seed=3
    )
    found[type(model).__name__] = runs.risk.mean("seed").values.ravel().tolist()
pair = [runs.sel(loss=loss, n=60) for loss in ("sequence", "empirical")]
found["compare"] = af.compare(*pair, on="risk").distance.values.tolist()
found["samples"] = af.sample_complexity(runs.sel(loss="empirical"), 1e9).n
x = np.linspace(-1, 1, 99)
found["fem"] = float(af.feature_error(np.c_[x, x**2], np.exp(x), eps2=0.01).total)
found["load"] = af.load(".", "ragged", n=16, d=8).fem.values.ravel().tolist()
print(json.dumps(found))
