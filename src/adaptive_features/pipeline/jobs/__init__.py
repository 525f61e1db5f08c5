"""What a job does once Snakemake has started it, and the warm processes that it forks from."""
