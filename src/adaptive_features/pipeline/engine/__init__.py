"""Snakemake: what it is told, how it is started, and what its rules ask of us."""
