"""Gradient flow, and the solvers that models follow it with."""
