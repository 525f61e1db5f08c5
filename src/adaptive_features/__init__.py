"""Experiments on feature learning: the adaptive feature program and low-rank quadratic networks."""

from importlib import import_module
from typing import Any

from adaptive_features.version import __version__

# Names load on first use, so that each job imports only the libraries that it needs.
_HOMES = {
    "Diagonal": "models.diagonal",
    "Fixed": "models.fixed",
    "MultiIndex": "models.multi_index",
    "Quadratic": "models.quadratic",
    "SingleIndex": "models.single_index",
    "Sparse": "models.sparse",
    "FeatureMapModel": "families.feature_map",
    "check_model": "core.contract",
    "feature_error": "core.fem",
    "simulate": "results.datasets",
    "load": "results.reading",
    "compare": "analyses.comparison",
    "sample_complexity": "analyses.sample_complexity",
    "draw": "figures.panel",
}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
