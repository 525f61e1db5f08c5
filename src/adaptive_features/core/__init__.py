"""The mathematics that every model shares. It knows nothing of files or Snakemake."""
