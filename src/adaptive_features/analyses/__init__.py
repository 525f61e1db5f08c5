"""Trajectories to tables and claims: one module for each kind of figure."""
