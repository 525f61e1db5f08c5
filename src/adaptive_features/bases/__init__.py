"""Orthonormal bases, and fast ways to work in them."""
