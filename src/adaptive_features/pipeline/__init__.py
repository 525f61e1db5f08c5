"""From a configuration to Snakemake's jobs, and from finished jobs to a report."""
