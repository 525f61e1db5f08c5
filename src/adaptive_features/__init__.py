"""Experiments on feature learning: the adaptive feature program and low-rank quadratic networks."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from adaptive_features.version import __version__

# Names load on first use, so that each job imports only the libraries that it needs.
_HOMES = {
    "Diagonal": "models.diagonal.diagonal_model",
    "Fixed": "models.diagonal.fixed_model",
    "Sparse": "models.diagonal.sparse_model",
    "SingleIndex": "models.directional.single_index_model",
    "MultiIndex": "models.directional.multi_index_model",
    "Quadratic": "models.quadratic.quadratic_model",
    "FeatureMapModel": "models.own.feature_map",
    "LoopModel": "models.own.loop",
    "ClassifierLoop": "models.own.loop",
    "check_model": "simulation.contract",
    "feature_error": "questions.feature_error",
    "score_features": "questions.feature_scores",
    "simulate": "store.in_memory",
    "load": "store.reading",
    "compare": "questions.comparison",
    "sample_complexity": "questions.scaling",
    "slope": "questions.scaling",
    "first_crossing": "questions.choices",
    "best": "questions.choices",
    "estimate": "questions.estimation",
    "predict_fem": "models.diagonal.prediction",
    "predict_quadratic_risk": "models.quadratic.learning_curve",
    "draw": "figures.notebook",
}
__all__ = ["SNAKEFILE", "__version__", *_HOMES]

# The workflow lies in the package when it is installed from a wheel, and else in the checkout.
_PACKAGE = Path(__file__).resolve().parent
_BUNDLE = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parents[1]
SNAKEFILE = str(_BUNDLE / "Snakefile")
"""The workflow, for Snakemake's `module` or `--snakefile`."""

if TYPE_CHECKING:  # what an editor shows
    from adaptive_features.figures.notebook import draw as draw
    from adaptive_features.models.diagonal.diagonal_model import Diagonal as Diagonal
    from adaptive_features.models.diagonal.fixed_model import Fixed as Fixed
    from adaptive_features.models.diagonal.prediction import predict_fem as predict_fem
    from adaptive_features.models.diagonal.sparse_model import Sparse as Sparse
    from adaptive_features.models.directional.multi_index_model import MultiIndex as MultiIndex
    from adaptive_features.models.directional.single_index_model import SingleIndex as SingleIndex
    from adaptive_features.models.own.feature_map import FeatureMapModel as FeatureMapModel
    from adaptive_features.models.own.loop import ClassifierLoop as ClassifierLoop
    from adaptive_features.models.own.loop import LoopModel as LoopModel
    from adaptive_features.models.quadratic.learning_curve import (
        predict_quadratic_risk as predict_quadratic_risk,
    )
    from adaptive_features.models.quadratic.quadratic_model import Quadratic as Quadratic
    from adaptive_features.questions.choices import best as best
    from adaptive_features.questions.choices import first_crossing as first_crossing
    from adaptive_features.questions.comparison import compare as compare
    from adaptive_features.questions.estimation import estimate as estimate
    from adaptive_features.questions.feature_error import feature_error as feature_error
    from adaptive_features.questions.feature_scores import score_features as score_features
    from adaptive_features.questions.scaling import sample_complexity as sample_complexity
    from adaptive_features.questions.scaling import slope as slope
    from adaptive_features.simulation.contract import check_model as check_model
    from adaptive_features.store.in_memory import simulate as simulate
    from adaptive_features.store.reading import load as load
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
