"""Estimates with intervals, on plain arrays."""
