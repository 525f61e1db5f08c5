"""Gradient flow, and the solvers that models follow it with."""

from adaptive_features.core.trainer import GradientFlow

TRAINER = GradientFlow
